import numpy as np
import pytest

from docspot.archive.review.hit_matching import find_superseded_decisions, match_boxes
from docspot.storage.review_repository import Decision, PageKey


def test_match_boxes_accepts_shifted_box_but_not_adjacent_one():
    row = np.array([[10.0 * index, 0, 10 * index + 10, 10] for index in range(6)])
    shifted = row + np.random.default_rng(0).uniform(-1.5, 1.5, row.shape)
    assert match_boxes(row, shifted).tolist() == [0, 1, 2, 3, 4, 5]
    assert match_boxes(row[2:3], np.delete(shifted, 2, axis=0)).tolist() == [-1]


@pytest.mark.parametrize(
    ("hit_boxes", "expected"),
    [
        ([(0, 0, 10, 10), (3, 0, 13, 10)], False),
        ([(0, 0, 10, 10)], True),
        ([(3, 0, 13, 10)], True),
        ([], True),
    ],
)
def test_find_superseded_decisions_keeps_decision_on_another_overlapping_hit(hit_boxes, expected):
    key = PageKey("a.pdf", 1, "digest", (100, 100))
    acceptance = Decision("accept", 1, key, (0, 0, 10, 10))
    rejection = Decision("reject", 1, key, (3, 0, 13, 10))
    boxes_by_symbol = {1: np.array(hit_boxes, float).reshape(-1, 4)}
    assert find_superseded_decisions([acceptance], [rejection], boxes_by_symbol).tolist() == [expected]
