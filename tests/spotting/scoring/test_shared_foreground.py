import numpy as np
import pytest

from docspot.spotting.scoring.shared_foreground import compute_shared_foreground
from docspot.spotting.template.builder import build_template
from tests.support.images import draw_polyline, make_blank_image, make_pose


@pytest.fixture(scope="module")
def sink_template(vocabulary):
    """Return a sink with a basin on the left and a drainer on the right."""
    image = draw_polyline(make_blank_image(60, 100), (10, 10), (90, 10), (90, 50), (10, 50), closed=True)
    draw_polyline(image, (18, 18), (42, 18), (42, 42), (18, 42), closed=True)
    for y in (20, 30, 40):
        draw_polyline(image, (56, y), (84, y))
    return build_template(image, vocabulary)


def compute_pair_fractions(template, distance, costs=(0.0, 0.0)):
    """Return the shared fractions of an instance and of its mirror image `distance` pixels to the right."""
    scale = 1 / template.scale
    poses = np.array([make_pose(200, 100, 0, scale), make_pose(200 + distance, 100, 0, scale, True)])
    return compute_shared_foreground(template, poses, np.array(costs))


def test_compute_shared_foreground_counts_drainer_of_double_sink(sink_template):
    assert (compute_pair_fractions(sink_template, 40) > 0.35).all()


def test_compute_shared_foreground_ignores_adjacent_instances(sink_template):
    assert compute_pair_fractions(sink_template, 80).max() < 0.02


def test_compute_shared_foreground_ignores_detection_with_higher_cost(sink_template):
    low_cost_fraction, high_cost_fraction = compute_pair_fractions(sink_template, 40, costs=(0.0, 0.2))
    assert low_cost_fraction == 0 < high_cost_fraction
