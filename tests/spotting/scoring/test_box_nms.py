import numpy as np
import pytest

from docspot.spotting.scoring.box_nms import CONTAINMENT_THRESHOLD, IOU_THRESHOLD, find_suppressors
from docspot.utils.boxes import compute_box_overlaps


def find_suppressors_exhaustively(page_indices, boxes, scores, class_ids):
    overlaps = compute_box_overlaps(boxes, boxes)
    competes = (overlaps.iou > IOU_THRESHOLD) | (
        overlaps.intersection > CONTAINMENT_THRESHOLD * overlaps.smaller_area
    )
    suppressors = np.full(len(boxes), -1)
    for i in np.argsort(-scores):
        if suppressors[i] < 0:
            is_eligible = (suppressors < 0) & (page_indices == page_indices[i]) & (class_ids != class_ids[i])
            suppressors[competes[i] & is_eligible] = i
            suppressors[i] = i
    return suppressors


@pytest.mark.parametrize("class_count", [None, 3])
def test_find_suppressors_matches_exhaustive_comparison(class_count):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 600, (300, 2))
    boxes = np.c_[corners, corners + rng.uniform(10, 120, (300, 2))]
    page_indices = rng.integers(0, 2, 300)
    scores = rng.random(300)
    class_ids = class_count and rng.integers(0, class_count, 300)
    expected = find_suppressors_exhaustively(
        page_indices, boxes, scores, np.arange(300) if class_ids is None else class_ids
    )
    assert (expected != np.arange(300)).sum() > 10
    assert np.array_equal(find_suppressors(page_indices, boxes, scores, class_ids), expected)


def test_find_suppressors_accepts_empty_input():
    assert len(find_suppressors(np.empty(0, int), np.empty((0, 4)), np.empty(0))) == 0
