"""Non-maximum suppression of boxes, within each page."""

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.utils.array_types import BoolArray, FloatArray, IntArray
from docspot.utils.boxes import compute_pair_overlap

IOU_THRESHOLD = 0.45
CONTAINMENT_THRESHOLD = 0.8  # boxes also compete if this fraction of the smaller lies in the larger

_compute_pair_overlap = compile_inline_kernel(compute_pair_overlap)


def find_suppressors(
    page_indices: IntArray, boxes: FloatArray, scores: FloatArray, class_ids: IntArray | None = None
) -> IntArray:
    """Return the index of the box that suppresses each box, or its own index if it is kept.

    Args:
        page_indices: Shape (N,). The page of each box.
        boxes: Shape (N, 4), as x0, y0, x1, y1 in page pixels.
        scores: Shape (N,). A box is suppressed by an overlapping box with a higher score.
        class_ids: Shape (N,). If given, boxes of one class do not suppress each other.
    """
    if class_ids is None:
        class_ids = np.arange(len(page_indices))
    x_order = np.lexsort((boxes[:, 0], page_indices))
    score_order = np.argsort(-scores[x_order], kind="stable")
    sorted_suppressors = _suppress_sorted_boxes(
        page_indices[x_order], boxes[x_order].astype(float), class_ids[x_order], score_order
    )
    suppressors = np.empty(len(page_indices), np.int64)
    suppressors[x_order] = x_order[sorted_suppressors]
    return suppressors


def compute_nms_mask(page_indices: IntArray, boxes: FloatArray, scores: FloatArray) -> BoolArray:
    """Return True for each box that `find_suppressors` keeps."""
    return find_suppressors(page_indices, boxes, scores) == np.arange(len(page_indices))


@compile_kernel
def _suppress_sorted_boxes(
    page_indices: IntArray, boxes: FloatArray, class_ids: IntArray, score_order: IntArray
) -> IntArray:
    """Find the suppressors of `boxes` that are sorted by page and x0."""
    suppressors = np.full(len(boxes), -1)
    max_width = 0.0
    for box in boxes:
        max_width = max(max_width, box[2] - box[0])
    for i in score_order:
        if suppressors[i] >= 0:
            continue
        suppressors[i] = i
        for direction in (-1, 1):
            j = i + direction
            while (
                0 <= j < len(boxes)
                and page_indices[j] == page_indices[i]
                and abs(boxes[j, 0] - boxes[i, 0]) < max_width
            ):
                intersection, union, smaller_area = _compute_pair_overlap(boxes, i, j)
                overlaps = (
                    intersection > IOU_THRESHOLD * union
                    or intersection > CONTAINMENT_THRESHOLD * smaller_area
                )
                if overlaps and suppressors[j] < 0 and class_ids[j] != class_ids[i]:
                    suppressors[j] = i
                j += direction
    return suppressors
