import numpy as np
import pytest

from docspot.utils import affine
from tests.support.images import make_pose

NO_SYMMETRY = np.eye(2, dtype=np.float32)[None]
RECTANGLE_SYMMETRIES = np.array(
    [np.diag(signs) for signs in [(1, 1), (-1, -1), (-1, 1), (1, -1)]], np.float32
)
SHEARED_POSE = np.array([2, 1, 10, -1, 3, 20], np.float32)


def test_compute_determinant_is_negative_for_a_reflection():
    assert affine.compute_determinant(SHEARED_POSE) == 7
    assert affine.compute_determinant(make_pose(5, 7, 30, 2, mirrored=True)) == pytest.approx(-4)


def test_apply_pose_adds_the_translation_to_the_linear_part():
    assert affine.apply_linear_part(SHEARED_POSE, 1.0, 2.0) == (4, 5)
    assert affine.apply_pose(SHEARED_POSE, 1.0, 2.0) == (14, 25)


def test_apply_inverse_pose_undoes_apply_pose():
    assert affine.apply_adjugate(SHEARED_POSE, 4.0, 5.0) == (7, 14)
    assert affine.apply_inverse_pose(SHEARED_POSE, 14.0, 25.0) == pytest.approx((1, 2))


def test_compose_poses_applies_the_inner_pose_first():
    composed = np.empty(6, np.float32)
    affine.compose_poses(SHEARED_POSE, np.array([0, -1, 1, 1, 0, 2], np.float32), composed)
    assert composed.tolist() == [1, -2, 14, 3, 1, 25]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [10, 90, 200, 357])
def test_decomposition_recovers_angle_scale_and_reflection(degrees, mirrored):
    poses = np.array([make_pose(5, 7, degrees, 1.7, mirrored)])
    (angle,), (is_mirrored,) = affine.compute_canonical_angles(poses, NO_SYMMETRY)
    assert (angle, is_mirrored) == (pytest.approx(degrees, abs=1e-3), mirrored)
    assert affine.compute_scales(poses) == pytest.approx([1.7])
    assert affine.compute_distortions(poses) == pytest.approx([0], abs=1e-6)


def test_compute_canonical_angles_prefers_no_reflection_and_the_smallest_angle():
    poses = np.array([make_pose(0, 0, 210), make_pose(0, 0, 270, mirrored=True), make_pose(0, 0, 179)])
    angles, mirrored = affine.compute_canonical_angles(poses, RECTANGLE_SYMMETRIES)
    assert angles == pytest.approx([30, 90, 359], abs=1e-3)
    assert not mirrored.any()


def test_compute_distortions_measures_stretch_and_shear():
    poses = np.array([[1.1, 0, 0, 0, 1, 0], [1, 0.1, 0, 0, 1, 0]], np.float32)
    assert affine.compute_distortions(poses) == pytest.approx([0.1, 0.1], abs=0.006)


def test_compute_bounding_boxes_encloses_the_transformed_points():
    points = np.array([[-1, -2], [4, 0], [0, 3]], np.float32)
    poses = np.array([make_pose(100, 50, 90, 2), make_pose(0, 0, mirrored=True)])
    expected = np.array([[94, 48, 104, 58], [-4, -2, 1, 3]])
    assert affine.compute_bounding_boxes(poses, points) == pytest.approx(expected)
