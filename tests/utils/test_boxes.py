import numpy as np
import pytest

from docspot.utils.boxes import compute_box_overlaps, compute_iou, compute_pair_overlap, contains_box_centers


@pytest.mark.parametrize(
    ("first_box", "second_box", "expected"),
    [
        ((0, 0, 4, 2), (0, 0, 4, 2), 1),
        ((0, 0, 4, 2), (2, 0, 6, 2), 1 / 3),
        ((0, 0, 4, 2), (1, 0, 2, 2), 1 / 4),
        ((0, 0, 4, 2), (4, 0, 8, 2), 0),
        ((0, 0, 4, 2), (9, 9, 12, 12), 0),
        ((1, 1, 1, 1), (1, 1, 1, 1), 0),
    ],
)
def test_compute_iou_returns_exact_value(first_box, second_box, expected):
    assert compute_iou(np.array([first_box], float), np.array([second_box], float)).tolist() == [[expected]]


def test_compute_iou_accepts_empty_input():
    assert compute_iou(np.empty((0, 4)), np.ones((3, 4))).shape == (0, 3)


def test_compute_pair_overlap_equals_vectorized_form():
    corners = np.random.default_rng(0).uniform(0, 10, (8, 2, 2))
    boxes = np.sort(corners, axis=1).reshape(-1, 4)
    expected = np.dstack(compute_box_overlaps(boxes, boxes))
    for first, second in np.ndindex(8, 8):
        assert compute_pair_overlap(boxes, first, second) == tuple(expected[first, second])


def test_contains_box_centers_includes_only_the_lower_border():
    boxes = np.array([(-1, -1, 1, 1), (4, 4, 6, 6), (9, 4, 11, 6)], float)
    assert contains_box_centers((0, 0, 10, 10), boxes).tolist() == [True, True, False]
