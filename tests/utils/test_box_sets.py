import numpy as np

from docspot.utils.box_sets import find_intersecting_pairs, group_linked_indices
from docspot.utils.boxes import compute_box_overlaps


def test_find_intersecting_pairs_agrees_with_all_pairs():
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 500, (600, 2))
    first, second = np.split(np.hstack([corners, corners + rng.uniform(1, 40, (600, 2))]), 2)
    expected = np.nonzero(compute_box_overlaps(first, second).intersection)
    assert sorted(zip(*find_intersecting_pairs(first, second), strict=True)) == list(
        zip(*expected, strict=True)
    )


def test_group_linked_indices_follows_chains():
    groups = group_linked_indices(7, np.array([5, 3, 6, 1]), np.array([6, 5, 0, 4]))
    assert [group.tolist() for group in groups] == [[0, 3, 5, 6], [1, 4], [2]]
