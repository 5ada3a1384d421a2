from itertools import pairwise

import numpy as np
import pytest

from docspot.jit.simd import LANE_COUNT
from docspot.spotting.verification.clutter import (
    ATTACHED_STROKE,
    CROSSING_STROKE,
    OBJECT_STROKE,
    SEGMENT_COLUMN_COUNT,
    TEXT_STROKE,
    collect_nearby_segments,
    compute_segment_bounds,
    label_segments,
    rasterize_labels,
)
from docspot.vectorization.node_table import FACE, SEGMENT, build_node_table
from tests.support.images import make_pose

# The symbol is a 40 x 40 square at the center of a 60 x 60 plane.
SYMBOL_SIZE = 40.0
ORIGIN = np.array([30, 30], np.float32)
HULL_DISTANCES = np.hypot(*(np.abs(np.indices((60, 60)) - 29.5) - 19.5).clip(0)).astype(np.float32)


def label_polylines(*polylines, text_flag=0):
    rows = [(*start, *end, 1, text_flag, -1) for polyline in polylines for start, end in pairwise(polyline)]
    segments = np.array(rows, float)
    label_segments(segments, HULL_DISTANCES, ORIGIN, SYMBOL_SIZE)
    return segments


def collect_segments(nodes, pose, downsample_factor, radius):
    table = build_node_table(nodes)
    segments = np.zeros((len(nodes) + 1, SEGMENT_COLUMN_COUNT))
    count = collect_nearby_segments(
        table, compute_segment_bounds(table), pose, downsample_factor, radius, segments
    )
    return segments[:count]


@pytest.mark.parametrize(
    ("polyline", "expected"),
    [
        pytest.param([(-10, -10), (10, 10)], OBJECT_STROKE, id="inner line"),
        pytest.param([(-24, 0), (24, 0)], OBJECT_STROKE, id="bar with short overhang"),
        pytest.param([(19, 0), (40, 0)], OBJECT_STROKE, id="short stem"),
        pytest.param([(19, 0), (300, 0)], ATTACHED_STROKE, id="attached wire"),
        pytest.param([(-300, 5), (300, 5)], CROSSING_STROKE, id="crossing wire"),
        pytest.param([(-300, 26), (300, 26)], CROSSING_STROKE, id="adjacent wall"),
        pytest.param([(-70, 20), (-12, 0), (12, 0), (70, 20)], CROSSING_STROKE, id="crossing curve"),
    ],
)
def test_label_segments_labels_polyline_by_its_endpoints(polyline, expected):
    assert set(label_polylines(polyline)[:, -1]) == {expected}


def test_label_segments_splits_polyline_at_sharp_corner():
    assert label_polylines([(-200, 0), (0, 0), (0, 15)])[:, -1].tolist() == [ATTACHED_STROKE, OBJECT_STROKE]


def test_label_segments_labels_text_at_any_position():
    assert set(label_polylines([(0, 0), (5, 5)], [(-300, 5), (300, 5)], text_flag=1)[:, -1]) == {TEXT_STROKE}


def test_rasterize_labels_draws_only_clutter():
    labels = np.full(60 * 60 + LANE_COUNT, 9, np.float32)
    rasterize_labels(label_polylines([(-300, 5), (300, 5)], [(0, -15), (0, -5)]), ORIGIN, 60, 60, labels)
    expected = np.full((60, 60), OBJECT_STROKE)
    expected[32:38] = CROSSING_STROKE
    assert np.array_equal(labels[:-LANE_COUNT], expected.ravel())


def test_collect_nearby_segments_returns_template_coordinates():
    rows = [(200, 110, 0, 40, 4, SEGMENT, 0), (900, 110, 0, 40, 4, SEGMENT, 0), (200, 100, 0, 9, 9, FACE, 0)]
    segments = collect_segments(np.array(rows, np.float32), make_pose(100, 50, 90), 2.0, 30.0)
    assert len(segments) == 1
    assert segments[0, :5] == pytest.approx([5, 10, 5, -10, 1], abs=1e-4)


@pytest.mark.parametrize("node_count", [0, 1, LANE_COUNT**2, 1000])
def test_collect_nearby_segments_finds_all_within_radius(node_count):
    nodes = np.zeros((node_count, 7), np.float32)
    nodes[:, :2] = np.random.default_rng(0).uniform(-100, 100, (node_count, 2))
    nodes[:, 3] = 20
    nodes[:, 5] = SEGMENT
    expected = nodes[(np.abs(nodes[:, :2]) < (60, 50)).all(axis=1)]
    assert collect_segments(nodes, make_pose(0, 0), 1.0, 50.0)[:, 1] == pytest.approx(expected[:, 1])
