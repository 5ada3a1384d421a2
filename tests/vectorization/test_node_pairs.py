import numpy as np
import pytest

from docspot.vectorization.neighbors import MAX_SEARCH_RADIUS, SEARCH_RADIUS_FACTOR, link_neighbors
from docspot.vectorization.node_table import (
    ANGLE,
    ARC,
    BLOB,
    FACE,
    KIND,
    LENGTH,
    SEGMENT,
    TEXT,
    WIDTH,
    compute_directions,
    scale_nodes,
)
from docspot.vectorization.pair_features import FEATURE_NAMES, FRAME_HANDEDNESS, describe_pairs


def make_segments(*rows):
    """Build segment nodes from rows of x, y, angle and length."""
    return np.array([(*row, 1, SEGMENT, 0) for row in rows], np.float32)


def make_random_nodes(seed, count=200, kinds=(SEGMENT, SEGMENT, FACE, BLOB)):
    rng = np.random.default_rng(seed)
    nodes = make_segments(*rng.uniform((0, 0, 0, 6), (300, 200, np.pi, 70), (count, 4)))
    nodes[:, KIND] = rng.choice(kinds, count)
    nodes[:, TEXT] = rng.random(count) < 0.2
    nodes[:, WIDTH] = nodes[:, LENGTH] * rng.uniform(0.1, 0.8, count)
    return nodes


def transform_nodes(nodes, angle, scale, handedness):
    """Mirror `nodes` top to bottom if `handedness` is -1, then rotate, scale and translate them."""
    matrix = scale * np.array(
        [[np.cos(angle), -handedness * np.sin(angle)], [np.sin(angle), handedness * np.cos(angle)]]
    )
    transformed = scale_nodes(nodes, scale)
    transformed[:, :2] = nodes[:, :2] @ matrix.T + (700, 900)
    transformed[:, ANGLE] = (handedness * nodes[:, ANGLE] + angle) % np.pi
    return transformed, matrix


def link_neighbors_brute_force(nodes, neighbor_count):
    pairs = {(i, i) for i in np.flatnonzero(nodes[:, KIND] != SEGMENT).tolist()}
    is_segment = nodes[:, KIND] == SEGMENT
    lengths = nodes[:, LENGTH]
    for i, node in enumerate(nodes):
        offsets = node[:2] - nodes[:, :2]
        projections = (
            (offsets * compute_directions(nodes))
            .sum(axis=1)
            .clip(-is_segment.astype(int) * lengths / 2, is_segment * lengths / 2)
        )
        distances = np.hypot(*(offsets - projections[:, None] * compute_directions(nodes)).T)
        is_eligible = (lengths >= 0.8 * node[LENGTH]) & (is_segment | (lengths <= 6 * node[LENGTH]))
        is_eligible &= distances < min(SEARCH_RADIUS_FACTOR * node[LENGTH] + 2, MAX_SEARCH_RADIUS)
        nearest = [j for j in np.argsort(distances).tolist() if is_eligible[j] and j != i]
        for j in nearest[: neighbor_count // 2 if node[TEXT] else neighbor_count]:
            pairs.add((i, j) if lengths[i] > lengths[j] else (j, i))
    return pairs


@pytest.mark.parametrize("seed", range(3))
def test_link_neighbors_matches_brute_force_for_regions(seed):
    nodes = make_random_nodes(seed, kinds=(FACE, BLOB))
    assert sorted(map(tuple, link_neighbors(nodes, 4).tolist())) == sorted(
        link_neighbors_brute_force(nodes, 4)
    )


@pytest.mark.parametrize("seed", range(3))
def test_link_neighbors_approximates_brute_force_for_segments(seed):
    """The grid misses a segment that only clips the corner of a cell."""
    nodes = make_random_nodes(seed)
    actual = set(map(tuple, link_neighbors(nodes, 4).tolist()))
    expected = link_neighbors_brute_force(nodes, 4)
    assert len(actual ^ expected) <= 0.02 * len(expected)


def test_link_neighbors_links_short_segment_to_end_of_long_line():
    assert link_neighbors(make_segments((1980, 55, 1.5, 10), (1000, 50, 0, 2000)), 4).tolist() == [[1, 0]]


def test_link_neighbors_pairs_circle_but_not_segment_with_itself():
    assert link_neighbors(np.array([[50, 50, 0, 20, 20, ARC, 0]], np.float32), 4).tolist() == [[0, 0]]
    assert link_neighbors(make_segments((50, 50, 0, 20)), 4).shape == (0, 2)


def test_describe_pairs_computes_features_of_right_angle():
    nodes = make_segments((10, 0, 0, 20), (20, 5, np.pi / 2, 10))
    (features,), _ = describe_pairs(nodes, np.array([[0, 1]], np.int32))
    size = np.sqrt(15**2 + 10**2 + 2 * (7.5**2 + 5**2))  # only the near 15 px of the longer line count
    assert dict(zip(FEATURE_NAMES, features, strict=True)) == pytest.approx(
        {
            "kinds": 0, "length_resemblance": 10 / 15, "along": 1.5 * 7.5 / size, "across": 1.5 * 5 / size,
            "parallel": -0.5, "slant": 0, "large_slim": 1, "small_slim": 1,
        },
        abs=1e-5,
    )  # fmt: skip


def test_describe_pairs_is_invariant_to_lead_length():
    pair = np.array([[0, 1]], np.int32)
    short, long = (make_segments((100 - length / 2, 0, 0, length), (100, 3, 1, 10)) for length in (30, 90))
    assert describe_pairs(short, pair)[0] == pytest.approx(describe_pairs(long, pair)[0])


@pytest.mark.parametrize(
    ("angle", "scale", "handedness"), [(0.7, 1, 1), (0, 2.5, 1), (0, 1, -1), (4, 0.6, -1)]
)
def test_describe_pairs_has_invariant_features_and_covariant_frames(angle, scale, handedness):
    nodes = make_random_nodes(0)
    pairs = link_neighbors(nodes, 4)
    transformed, matrix = transform_nodes(nodes, angle, scale, handedness)
    features, frames = describe_pairs(nodes, pairs)
    new_features, new_frames = describe_pairs(transformed, pairs)
    # A pair that is symmetric under a 180-degree rotation or a reflection has several equivalent frames.
    is_asymmetric = (features[:, 2:4] > 1e-3).all(axis=1)
    assert is_asymmetric.sum() > 200
    assert new_features[is_asymmetric] == pytest.approx(features[is_asymmetric], abs=1e-3)
    assert np.abs(new_features) == pytest.approx(np.abs(features), abs=1e-3)
    assert new_frames[:, :2] == pytest.approx(frames[:, :2] @ matrix.T + (700, 900), abs=0.01)
    assert new_frames[is_asymmetric, 2:4] == pytest.approx(frames[is_asymmetric, 2:4] @ matrix.T, abs=0.01)
    assert np.array_equal(
        new_frames[is_asymmetric, FRAME_HANDEDNESS], handedness * frames[is_asymmetric, FRAME_HANDEDNESS]
    )
