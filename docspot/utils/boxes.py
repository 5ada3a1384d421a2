"""Overlap and containment of axis-aligned boxes, given as x0, y0, x1, y1."""

from typing import NamedTuple

import numpy as np

from docspot.utils.array_types import BoolArray, Box, FloatArray


class BoxOverlaps(NamedTuple):
    """Areas for every pair of N boxes and M boxes. Each array has shape (N, M)."""

    intersection: FloatArray
    union: FloatArray
    smaller_area: FloatArray

    @property
    def iou(self) -> FloatArray:
        """Return the intersection over union, which is 0 where the union has no area."""
        zeros = np.zeros(self.intersection.shape)
        return np.divide(self.intersection, self.union, out=zeros, where=self.union > 0)


def compute_box_overlaps(first_boxes: FloatArray, second_boxes: FloatArray) -> BoxOverlaps:
    """Compute the overlap of each of `first_boxes`, shape (N, 4), with each of `second_boxes`, (M, 4)."""
    top_left = np.maximum(first_boxes[:, None, :2], second_boxes[:, :2])
    bottom_right = np.minimum(first_boxes[:, None, 2:], second_boxes[:, 2:])
    intersection = (bottom_right - top_left).clip(0).prod(axis=2)
    first_areas = compute_box_areas(first_boxes)[:, None]
    second_areas = compute_box_areas(second_boxes)
    union = first_areas + second_areas - intersection
    return BoxOverlaps(intersection, union, np.minimum(first_areas, second_areas))


def compute_pair_overlap(boxes: FloatArray, first: int, second: int) -> tuple[float, float, float]:
    """Return the intersection, union and smaller area of two rows of `boxes`, shape (N, 4).

    This is the scalar form of `compute_box_overlaps`. A kernel's module compiles it with
    `compile_inline_kernel`; it is not decorated here, so that importing this module does not load numba.
    """
    width = min(boxes[first, 2], boxes[second, 2]) - max(boxes[first, 0], boxes[second, 0])
    height = min(boxes[first, 3], boxes[second, 3]) - max(boxes[first, 1], boxes[second, 1])
    intersection = max(width, 0) * max(height, 0)
    first_area = (boxes[first, 2] - boxes[first, 0]) * (boxes[first, 3] - boxes[first, 1])
    second_area = (boxes[second, 2] - boxes[second, 0]) * (boxes[second, 3] - boxes[second, 1])
    return intersection, first_area + second_area - intersection, min(first_area, second_area)


def compute_iou(first_boxes: FloatArray, second_boxes: FloatArray) -> FloatArray:
    """Return the intersection over union, shape (N, M), of boxes of shapes (N, 4) and (M, 4)."""
    return compute_box_overlaps(first_boxes, second_boxes).iou


def compute_box_sizes(boxes: FloatArray) -> FloatArray:
    """Return the width and height, shape (N, 2), of `boxes`, shape (N, 4)."""
    return boxes[:, 2:] - boxes[:, :2]


def compute_box_areas(boxes: FloatArray) -> FloatArray:
    """Return the areas, shape (N,), of `boxes`, shape (N, 4)."""
    return np.asarray(compute_box_sizes(boxes).prod(axis=1))


def compute_box_centers(boxes: FloatArray) -> FloatArray:
    """Return the x and y of the centers, shape (N, 2), of `boxes`, shape (N, 4)."""
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def contains_box_centers(region: Box, boxes: FloatArray) -> BoolArray:
    """Return a mask, shape (N,), of the `boxes` whose center lies in `region`, excluding x1 and y1."""
    centers = compute_box_centers(boxes)
    return np.asarray(((centers >= region[:2]) & (centers < region[2:])).all(axis=1))


def compute_box_gaps(box: Box, boxes: FloatArray) -> FloatArray:
    """Return the distance, shape (N,), from `box` to each of `boxes`. It is 0 where they overlap."""
    gaps = np.maximum(box[:2] - boxes[:, 2:], boxes[:, :2] - box[2:]).clip(0)
    return np.asarray(np.hypot(gaps[:, 0], gaps[:, 1]))


def expand_box(box: Box, margin: float) -> Box:
    """Move each side of `box` outwards by `margin`."""
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin
