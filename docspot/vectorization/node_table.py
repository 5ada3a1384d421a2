"""The nodes of a page: a float32 array of shape (N, COLUMN_COUNT), one row for each primitive or region.

| KIND    | X, Y     | ANGLE (radians, modulo pi) | LENGTH     | WIDTH        |
|---------|----------|----------------------------|------------|--------------|
| SEGMENT | midpoint | direction                  | length     | stroke width |
| ARC     | center   | 0                          | diameter   | diameter     |
| FACE    | centroid | of the major axis          | major axis | minor axis   |
| BLOB    | centroid | of the major axis          | major axis | minor axis   |

Positions and lengths are in px. A face is background enclosed by foreground, and a blob is solid foreground.
A segment of width 0 is part of a blob's contour. TEXT is 1 in text, NEAR_TEXT where a line of text may
continue, and 0 elsewhere.

A node table is the transposed layout for SIMD kernels, with two more rows, COS and SIN.
"""

import math

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.jit.simd import LANE_COUNT
from docspot.utils.array_types import FloatArray

COLUMN_COUNT = 7
X, Y, ANGLE, LENGTH, WIDTH, KIND, TEXT = range(COLUMN_COUNT)
COS, SIN = COLUMN_COUNT, COLUMN_COUNT + 1
SEGMENT, ARC, FACE, BLOB = range(4)
KIND_NAMES = ("segment", "arc", "face", "blob")
NEAR_TEXT = 0.5


def compute_directions(nodes: FloatArray) -> FloatArray:
    """Return each node's direction as a unit vector, shape (N, 2)."""
    return np.stack([np.cos(nodes[:, ANGLE]), np.sin(nodes[:, ANGLE])], 1)


def compute_endpoints(nodes: FloatArray) -> FloatArray:
    """Return the two endpoints of each node's major axis, shape (N, 2, 2) with x, y last."""
    half_axes = compute_directions(nodes) * nodes[:, LENGTH, None] / 2
    return np.stack([nodes[:, :2] - half_axes, nodes[:, :2] + half_axes], 1)


def scale_nodes(nodes: FloatArray, factor: float) -> FloatArray:
    """Return a copy of `nodes` with positions and lengths multiplied by `factor`."""
    return nodes * np.array([factor, factor, 1, factor, factor, 1, 1], np.float32)


@compile_inline_kernel
def write_node(
    row: FloatArray, x: float, y: float, angle: float, length: float, width: float, kind: float
) -> None:
    """Fill `row` with one node that is not text."""
    row[X] = x
    row[Y] = y
    row[ANGLE] = angle % math.pi
    row[LENGTH] = length
    row[WIDTH] = width
    row[KIND] = kind
    row[TEXT] = 0.0


@compile_kernel
def allocate_node_table(node_count: int) -> FloatArray:
    """Allocate a node table. Only the padding columns are initialized, as faces of size 0."""
    table = np.empty((SIN + 1, -(-node_count // LANE_COUNT) * LANE_COUNT), np.float32)
    for column in range(node_count, table.shape[1]):
        for row in range(len(table)):
            table[row, column] = FACE * (row == KIND)
    return table


def build_node_table(nodes: FloatArray) -> FloatArray:
    """Return the node table of `nodes`, shape (SIN + 1, N rounded up to a multiple of LANE_COUNT)."""
    table = allocate_node_table(len(nodes))
    table[:COS, : len(nodes)] = nodes.T
    table[COS:, : len(nodes)] = compute_directions(nodes).T
    return table
