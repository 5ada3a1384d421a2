import numba
import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from docspot.jit.simd import LANE_COUNT, reduce_sum, to_float32
from docspot.spotting.page_index.tiles import pack_image
from docspot.spotting.verification.edge_search import (
    DX,
    DY,
    EDGE_HEIGHT,
    EDGE_OFFSET,
    EDGE_PEAK,
    MAX_SEARCH_RADIUS,
    X,
    Y,
    allocate_edge_buffers,
    find_edges,
    sample_bilinear,
)


@numba.njit
def sample_point(packed_image, x, y):
    return reduce_sum(sample_bilinear(packed_image, to_float32(x), to_float32(y))) / LANE_COUNT


def find_edge(x, *bars, step=1.0):
    """Return the offset, height and peak of the edge near `x` among vertical `bars`, each (x0, x1)."""
    columns = np.arange(60)
    row = sum(np.clip(np.minimum(columns + 1, x1) - np.maximum(columns, x0), 0, 1) for x0, x1 in bars)
    image = np.tile(200 * row, (9, 1)).round().astype(np.uint8)
    buffers = allocate_edge_buffers()
    buffers.table[[X, Y, DX, DY]] = x, 4.5, step, 0
    find_edges(pack_image(image), 1, MAX_SEARCH_RADIUS, buffers)
    return tuple(buffers.table[[EDGE_OFFSET, EDGE_HEIGHT, EDGE_PEAK]])


def test_sample_bilinear_matches_scipy():
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (9, 12), np.uint8)
    points = rng.uniform(0.5, (11.5, 8.5), (100, 2))
    expected = map_coordinates(image.astype(float), points.T[::-1] - 0.5, order=1)
    assert [sample_point(pack_image(image), x, y) for x, y in points] == pytest.approx(expected, abs=2)


@pytest.mark.parametrize(
    "point", [(-0.1, 4), (4, -3), (12.1, 4), (4, 9.1), (1e12, 4), (4, -1e30), (np.nan, 4)]
)
def test_sample_bilinear_returns_zero_outside_image(point):
    assert sample_point(pack_image(np.full((9, 12), 255, np.uint8)), *map(float, point)) == 0


@pytest.mark.parametrize("edge_x", [25.0, 30.0, 31.3, 33.75])
def test_find_edges_has_subpixel_accuracy(edge_x):
    offset, height, peak = find_edge(30.0, (edge_x - 5, edge_x))
    assert offset == pytest.approx(edge_x - 30, abs=0.15)
    assert (height, peak) == pytest.approx((200, 200), abs=1)


def test_find_edges_selects_nearest_edge_that_falls_along_normal():
    bars = (21, 24), (29, 32)
    assert find_edge(30.0, *bars)[0] == pytest.approx(2, abs=0.1)
    assert find_edge(30.0, *bars, step=-1.0)[0] == pytest.approx(1, abs=0.1)


def test_find_edges_finds_none_inside_filled_area():
    assert find_edge(30.0, (0, 60)) == (0, 0, 0)
