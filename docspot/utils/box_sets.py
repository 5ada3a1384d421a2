"""Operations on large sets of boxes, given as x0, y0, x1, y1."""

from collections.abc import Sequence

import numpy as np

from docspot.utils.array_types import Box, FloatArray, IntArray

SWEEP_BATCH_SIZE = 128  # boxes


def expand_boxes(boxes: FloatArray, x_margin: FloatArray | float, y_margin: FloatArray | float) -> FloatArray:
    """Move each side of `boxes`, shape (N, 4), outwards. A margin is a number or has shape (N,)."""
    x0, y0, x1, y1 = boxes.T
    return np.column_stack([x0 - x_margin, y0 - y_margin, x1 + x_margin, y1 + y_margin])


def compute_enclosing_box(boxes: FloatArray | Sequence[Box]) -> Box:
    """Return the smallest box that contains one or more `boxes`, shape (N, 4)."""
    array = np.asarray(boxes, float)
    (x0, y0), (x1, y1) = array[:, :2].min(axis=0).tolist(), array[:, 2:].max(axis=0).tolist()
    return x0, y0, x1, y1


def find_intersecting_pairs(first_boxes: FloatArray, second_boxes: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the indices into `first_boxes`, shape (N, 4), and `second_boxes`, (M, 4), of intersecting pairs.

    It sweeps down the page in batches, and so never builds an array of shape (N, M).
    """
    order = np.argsort(first_boxes[:, 1], kind="stable")
    pairs = [np.empty((2, 0), np.intp)]
    for start in range(0, len(order), SWEEP_BATCH_SIZE):
        batch = order[start : start + SWEEP_BATCH_SIZE]
        first = first_boxes[batch, None]
        nearby = np.flatnonzero(
            (second_boxes[:, 1] < first[..., 3].max()) & (second_boxes[:, 3] > first[..., 1].min())
        )
        x0, y0, x1, y1 = second_boxes[nearby].T
        rows, columns = np.nonzero(
            (first[..., 0] < x1) & (first[..., 2] > x0) & (first[..., 1] < y1) & (first[..., 3] > y0)
        )
        pairs.append(np.array([batch[rows], nearby[columns]]))
    first_indices, second_indices = np.hstack(pairs)
    return first_indices, second_indices


def group_linked_indices(count: int, first: IntArray, second: IntArray) -> list[IntArray]:
    """Return the connected components of `count` nodes, with an edge from each of `first` to `second`.

    SciPy's `connected_components` would add its import time to every indexing process.
    """
    if not count:
        return []
    labels = np.arange(count)
    while (labels[first] != labels[second]).any():
        roots = np.sort([labels[first], labels[second]], axis=0)
        np.minimum.at(labels, roots[1], roots[0])
        while (labels != labels[labels]).any():
            labels = labels[labels]
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
