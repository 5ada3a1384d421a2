"""Clusters of points, by the connected cells of a grid."""

import cv2
import numpy as np

from docspot.utils.array_types import FloatArray, IntArray


def label_clusters(points: FloatArray, cell_size: float) -> IntArray:
    """Label `points`, shape (N, 2), from 0. Those in equal or adjacent cells share a label."""
    if not len(points):
        return np.empty(0, int)
    cells = np.floor(points / cell_size).astype(int)
    # Empty rows and columns are collapsed, so that the grid's size depends on the points and not on the page.
    columns, rows = (_collapse_gaps(cells[:, axis]) for axis in (0, 1))
    grid = np.zeros((rows.max() + 1, columns.max() + 1), np.uint8)
    grid[rows, columns] = 1
    return np.asarray(cv2.connectedComponents(grid)[1][rows, columns] - 1, int)


def compute_cluster_boxes(points: FloatArray, labels: IntArray) -> FloatArray:
    """Return the box around each label's points, shape (L, 4)."""
    boxes = np.full((labels.max(initial=-1) + 1, 4), [np.inf, np.inf, -np.inf, -np.inf])
    for axis in 0, 1:
        coordinates = points[:, axis].astype(float)
        np.minimum.at(boxes[:, axis], labels, coordinates)
        np.maximum.at(boxes[:, axis + 2], labels, coordinates)
    return boxes


def _collapse_gaps(indices: IntArray) -> IntArray:
    """Renumber `indices` from 0, so that each run of unused values has length 1."""
    values, inverse = np.unique(indices, return_inverse=True)
    return np.asarray(np.cumsum(np.diff(values, prepend=values[0]).clip(max=2))[inverse])
