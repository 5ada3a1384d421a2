import numpy as np
import pytest

from docspot.spotting.page_index.tiles import pack_image
from docspot.spotting.template.builder import build_template
from docspot.spotting.template.symmetry import correct_poses
from docspot.spotting.verification.alignment import MISSING_FRACTION, refine_poses
from docspot.synthetic.shapes import make_circle, make_line, make_polygon, make_rectangle, paint_shape
from docspot.utils.affine import SQUARE_SYMMETRIES

HALF_PERIOD = 10  # pixels from a peak of the zigzag to the next valley
ZIGZAG = [make_line(20, 40, 25, 28, 35, 52, 45, 28, 55, 52, 65, 28, 75, 52, 80, 40)]


def render_foreground(shape):
    foreground = np.zeros((80, 100), np.uint8)
    paint_shape(foreground, shape, 2)
    return foreground


@pytest.fixture(scope="module")
def template(vocabulary):
    return build_template(255 - render_foreground(ZIGZAG)[20:60, 12:88], vocabulary)


def make_axis_aligned_pose(template, symmetry_index, x):
    return np.c_[SQUARE_SYMMETRIES[symmetry_index] / template.scale, (x, 40)].ravel()


def align_on_zigzag(template, poses):
    """Return the refined poses, their missing fractions and their point residuals."""
    poses = np.array(poses, np.float32)
    image = pack_image(render_foreground(ZIGZAG))
    metrics, residuals = refine_poses(
        image, template.point_columns, template.size / 2, poses, np.arange(len(poses)), 1.0
    )
    return poses, metrics[:, MISSING_FRACTION], residuals[:, : len(template.points)].copy()


@pytest.mark.parametrize("shift", [-HALF_PERIOD, HALF_PERIOD])
@pytest.mark.parametrize("symmetry_index", [4, 6], ids=["left-right reflection", "top-bottom reflection"])
def test_correct_poses_recovers_a_reflected_and_shifted_zigzag(template, symmetry_index, shift):
    initial_pose = make_axis_aligned_pose(template, symmetry_index, 50 + shift)
    poses, missing, residuals = align_on_zigzag(template, [initial_pose])
    assert 0.1 < missing[0] < 0.35
    corrected = correct_poses(template.near_symmetries, poses, residuals, tried_poses=poses)
    assert len(correct_poses(template.near_symmetries, poses, residuals, tried_poses=corrected + 0.1)) == 0
    poses, missing, _ = align_on_zigzag(template, corrected)
    assert missing.min() < 0.04
    assert poses[missing.argmin(), [2, 5]] == pytest.approx([50, 40], abs=1.5)


def test_correct_poses_ignores_a_correct_pose(template):
    poses, missing, residuals = align_on_zigzag(template, [make_axis_aligned_pose(template, 0, 50)])
    assert missing[0] < 0.04
    assert len(correct_poses(template.near_symmetries, poses, residuals, tried_poses=poses[:0])) == 0


def test_find_near_symmetries_excludes_exact_symmetries(vocabulary):
    circle = build_template(255 - render_foreground([make_circle(50, 40, 25)])[8:72, 18:82], vocabulary)
    assert len(circle.near_symmetries.corrections) == 0


@pytest.mark.parametrize(
    ("shape", "expected_angles"),
    [
        ([make_rectangle(41, 36, 59, 44)], [0, 180]),
        ([make_rectangle(30, 32, 70, 48)], [0, 180]),
        ([make_rectangle(40, 30, 60, 50)], [0, 90, 180, 270]),
        ([make_polygon(50, 24, 63.86, 48, 36.14, 48)], [0, 120, 240]),
    ],
    ids=["small rectangle", "rectangle", "square", "triangle"],
)
def test_find_symmetries_returns_only_the_true_rotations(vocabulary, shape, expected_angles):
    symmetries = build_template(255 - render_foreground(shape), vocabulary).symmetries
    rotations = symmetries[np.linalg.det(symmetries) > 0]
    angles = np.rint(np.degrees(np.arctan2(rotations[:, 1, 0], rotations[:, 0, 0]))) % 360
    assert sorted(angles) == pytest.approx(expected_angles, abs=2)
