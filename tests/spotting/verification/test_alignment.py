import cv2
import numpy as np
import pytest

from docspot.spotting.page_index.tiles import pack_image
from docspot.spotting.template.builder import build_template
from docspot.spotting.verification.alignment import (
    MAX_MISSING_FRACTION,
    MISSING_FRACTION,
    STROKE_INTENSITY,
    refine_poses,
)
from docspot.utils.affine import transform_points
from tests.support.images import FLAG_POINTS, draw_polyline, make_blank_image, make_pose


@pytest.fixture(scope="module")
def template(vocabulary):
    return build_template(draw_polyline(make_blank_image(), *FLAG_POINTS), vocabulary)


def render_instance(template, pose):
    """Return the foreground of a page that has the template's drawing at `pose`."""
    foreground = 255 - draw_polyline(make_blank_image(), *FLAG_POINTS)
    x, y, width, height = cv2.boundingRect((foreground > 128).astype(np.uint8))
    center = np.array([x + width / 2, y + height / 2])
    matrix = pose.reshape(2, 3)
    linear_part = matrix[:, :2] * template.scale
    translation = matrix[:, 2] - linear_part @ (center - 0.5) - 0.5
    return cv2.warpAffine(foreground, np.c_[linear_part, translation], (240, 240))


def refine_pose(template, foreground, initial_pose):
    """Return the refined pose, with shape (1, 6), and its alignment metrics."""
    poses = initial_pose[None].copy()
    metrics, _ = refine_poses(
        pack_image(foreground), template.point_columns, template.size / 2, poses, np.arange(1), 0.0
    )
    return poses, metrics[0]


@pytest.mark.parametrize(
    ("degrees", "scale", "mirrored"), [(0, 1, False), (37, 1.25, False), (250, 0.9, True)]
)
def test_refine_poses_converges_to_true_pose(template, degrees, scale, mirrored):
    true_pose = make_pose(120.3, 110.6, degrees, scale, mirrored)
    initial_pose = make_pose(122, 109, degrees + 4, scale * 1.04, mirrored)
    refined_pose, metrics = refine_pose(template, render_instance(template, true_pose), initial_pose)
    points = template.points[:, :2]
    expected = transform_points(true_pose, points)
    assert np.abs(transform_points(initial_pose, points) - expected).max() > 2.5
    assert np.abs(transform_points(refined_pose, points) - expected).max() < 0.8
    assert metrics[MISSING_FRACTION] < 0.05


def test_refine_poses_matches_faint_instance_and_measures_its_intensity(template):
    pose = make_pose(120, 120)
    foreground = render_instance(template, pose)
    _, dark_metrics = refine_pose(template, foreground, pose)
    _, faint_metrics = refine_pose(template, foreground // 2, pose)
    assert faint_metrics[MISSING_FRACTION] < 0.05
    assert faint_metrics[STROKE_INTENSITY] / dark_metrics[STROKE_INTENSITY] == pytest.approx(0.5, abs=0.08)


def test_refine_poses_reports_erased_part_as_missing(template):
    pose = make_pose(120, 120)
    foreground = render_instance(template, pose)
    foreground[round(120 + 0.15 * template.size) :] = 0
    _, metrics = refine_pose(template, foreground, pose)
    assert 0.05 < metrics[MISSING_FRACTION] < MAX_MISSING_FRACTION


@pytest.mark.parametrize(
    "initial_pose",
    [make_pose(120, 120, 90), make_pose(30, 30), make_pose(-500, 1e6), make_pose(120, 120, 0, 50)],
)
def test_refine_poses_discards_pose_without_instance(template, initial_pose):
    _, metrics = refine_pose(template, render_instance(template, make_pose(120, 120)), initial_pose)
    assert metrics[MISSING_FRACTION] >= MAX_MISSING_FRACTION
