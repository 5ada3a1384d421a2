from itertools import pairwise

import numpy as np
import pytest
from skimage.measure import euler_number, label
from skimage.morphology import thin

from docspot.vectorization import skeleton
from docspot.vectorization.binarization import estimate_stroke_width
from docspot.vectorization.skeleton import extract_centerlines
from tests.support.images import (
    draw_polyline,
    image_to_mask,
    make_blank_image,
    make_random_mask,
)

CHECKERBOARD = np.pad(np.indices((20, 20)).sum(axis=0) % 2, 1).astype(np.uint8)
MASKS = [
    CHECKERBOARD,
    *(make_random_mask(seed, blur=blur) for seed, blur in enumerate([0.1, 0.1, 0.6, 1.2, 2.5, 5])),
]


def compute_neighbor_offsets(mask):
    return np.array([-1, -1, 0, 1, 1, 1, 0, -1]) * mask.shape[1] + [0, 1, 1, 1, 0, -1, -1, -1]


def thin_copy(mask):
    flat_mask = mask.ravel().copy()
    skeleton._thin_mask(
        flat_mask,
        np.flatnonzero(flat_mask).astype(np.int32),
        compute_neighbor_offsets(mask),
        skeleton._DELETION_TABLE,
    )
    return (flat_mask > 0).reshape(mask.shape).astype(np.uint8)


def draw_and_extract(*polylines):
    image = make_blank_image()
    for points in polylines:
        draw_polyline(image, *points)
    centerlines = extract_centerlines(image_to_mask(image), estimate_stroke_width(image_to_mask(image)))
    return [centerlines.points[start:stop] for start, stop in pairwise(centerlines.starts)]


def list_endpoints(centerlines):
    """Return the two endpoints of each centerline, rounded to 10 px."""
    return sorted(sorted(map(tuple, points[[0, -1]].round(-1).tolist())) for points in centerlines)


@pytest.mark.parametrize("mask", MASKS)
def test_thin_mask_preserves_topology_and_converges(mask):
    thinned = thin_copy(mask)
    assert (thinned <= mask).all()
    assert label(thinned).max() == label(mask).max()
    assert euler_number(thinned) == euler_number(mask)
    assert np.array_equal(thin(thinned), thinned)


@pytest.mark.parametrize("mask", MASKS)
def test_thin_mask_matches_full_image_iteration(mask):
    expected = mask.ravel().copy()
    for subiteration in [0, 1] * len(mask):
        pixels = np.flatnonzero(expected)
        codes = expected[pixels[:, None] + compute_neighbor_offsets(mask)] @ (1 << np.arange(8))
        expected[pixels[skeleton._DELETION_TABLE[subiteration, codes]]] = 0
    assert np.array_equal(thin_copy(mask).ravel(), expected)


@pytest.mark.parametrize("mask", MASKS)
def test_trace_chains_visits_every_link_once(mask):
    flat_mask = thin_copy(mask).ravel()
    width = mask.shape[1]
    pixels = np.flatnonzero(flat_mask).astype(np.int32)
    links = [(p, p + offset) for p in pixels for offset in (1, width) if flat_mask[p + offset]]
    for side in (-1, 1):
        links += [
            (p, p + width + side)
            for p in pixels
            if flat_mask[p + width + side] > flat_mask[p + side] + flat_mask[p + width]
        ]
    points, starts = skeleton._trace_chains(
        flat_mask, pixels, compute_neighbor_offsets(mask), skeleton._ADJACENCY_TABLE, skeleton._POPCOUNT_TABLE
    )
    traced_links = [
        tuple(sorted(link)) for start, stop in pairwise(starts) for link in pairwise(points[start:stop])
    ]
    assert sorted(traced_links) == sorted(links)


def test_prune_short_chains_contracts_bridges_and_drops_spurs():
    bridges, spur = [(2, 3), (1, 2), (0, 1)], [(3, 4)]
    arms = [(0, 5), (0, 6), (1, 7), (2, 8), (3, 9)]
    lengths = np.array([2] * 4 + [30] * 5)
    junction_ids, keep_mask = skeleton._prune_short_chains(np.array(bridges + spur + arms), lengths, 3.0)
    assert keep_mask.tolist() == [False] * 4 + [True] * 5
    assert junction_ids.reshape(-1, 2)[keep_mask].tolist() == [[0, vertex] for vertex in range(5, 10)]


@pytest.mark.parametrize("other", [[(60, 10), (60, 110)], [(40, 10), (80, 110)]])
def test_extract_centerlines_keeps_crossing_lines_intact(other):
    wire = [(10, 60), (110, 60)]
    assert list_endpoints(draw_and_extract(wire, other)) == [wire, other]


def test_extract_centerlines_ends_branch_at_through_line():
    wire, branch = [(10, 60), (110, 60)], [(60, 60), (60, 110)]
    assert list_endpoints(draw_and_extract(wire, branch)) == [wire, branch]


def test_extract_centerlines_splits_junction_without_collinear_chains():
    assert len(draw_and_extract([(60, 60), (60, 110)], [(60, 60), (17, 35)], [(60, 60), (103, 35)])) == 3


def test_extract_centerlines_returns_closed_loop_as_one_polyline():
    (loop,) = draw_and_extract([(20, 20), (100, 20), (100, 90), (20, 90), (20, 20)])
    assert np.hypot(*(loop[0] - loop[-1])) < 6
    assert len(loop) == pytest.approx(300, rel=0.06)
