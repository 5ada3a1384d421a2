"""A page's strokes, and a uniform grid that finds its segments by position.

Segment `i` runs from point `i - 1` to point `i`. A stroke is a maximal sequence of connected segments without
a corner: a line, an arc or a circle. Unlike a segment, it does not depend on how finely a curve is flattened.
"""

import math
from typing import NamedTuple

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.readers.page import PEN_TEXT, PEN_UP
from docspot.utils.array_types import Array, FloatArray, IntArray, UInt8Array

CELL_SIZE = 16.0  # pixels; about the smallest symbols, so that a cell holds few segments
MIN_SMOOTH_COSINE = math.cos(math.radians(52))  # a small circle is flattened to an octagon, never a hexagon
MIN_PARALLEL_COSINE = math.cos(math.radians(28))  # the chords of two flattenings of a circle differ by less
MAX_LOOP_GAP = 0.2  # of a stroke's length; ends that are closer give no reliable direction


class Strokes(NamedTuple):
    """Strokes in drawing order. Each array has shape (S,).

    Two key points fix a stroke's pose: its ends, or for a loop its centroid and its start.
    """

    starts: IntArray  # the first segment
    stops: IntArray  # one past the last segment
    lengths: FloatArray
    origins: Array  # the first key point
    axes: Array  # from the first key point to the second
    is_loop: Array


class PathGeometry(NamedTuple):
    """Paths with their strokes and their grid. The grid also lists the diagonals that stand for text."""

    points: Array  # shape (N,), complex64
    pens: UInt8Array  # shape (N,)
    strokes: Strokes
    column_count: int
    row_count: int
    cell_offsets: IntArray  # shape (cells + 1,): each cell's range in `cell_segments`, in row-major order
    cell_segments: IntArray


def build_path_geometry(points: Array, pens: UInt8Array, shape: tuple[int, ...]) -> PathGeometry:
    """Index the paths of an image of `shape`. `points` is complex, with shape (N,)."""
    row_count, column_count = (math.ceil(side / CELL_SIZE) for side in shape)
    pens = pens.copy()  # numba compiles kernels a second time for read-only arrays
    cell_offsets, cell_segments = _build_grid(points, pens, column_count, row_count)
    strokes = _extract_strokes(points, pens)
    return PathGeometry(points, pens, strokes, column_count, row_count, cell_offsets, cell_segments)


@compile_inline_kernel
def compute_dot(a: complex, b: complex) -> float:
    """Return the scalar product of two vectors."""
    return a.real * b.real + a.imag * b.imag


@compile_inline_kernel
def compute_norm(vector: complex) -> float:
    """Return the length of `vector`. `abs` guards against overflow, and is several times slower."""
    return math.sqrt(compute_dot(vector, vector))


@compile_inline_kernel
def find_cell_range(low: float, high: float, cell_count: int) -> tuple[int, int]:
    """Return the start and stop of the cells from `low` to `high` pixels on one axis, within the grid."""
    start = min(max(int(low * (1 / CELL_SIZE)), 0), cell_count - 1)
    return start, min(max(int(high * (1 / CELL_SIZE)), 0), cell_count - 1) + 1


@compile_inline_kernel
def passes_through(start: complex, end: complex, point: complex, tangent: complex, tolerance: float) -> bool:
    """Return whether a segment lies within `tolerance` pixels of `point`, and is parallel to `tangent`."""
    direction, offset = end - start, point - start
    squared_length = compute_dot(direction, direction)
    across = offset.real * direction.imag - offset.imag * direction.real
    if across**2 > tolerance**2 * squared_length:
        return False
    along = compute_dot(offset, direction)
    beyond = max(max(-along, along - squared_length), 0.0)
    is_near = across**2 + beyond**2 <= tolerance**2 * squared_length
    min_product = MIN_PARALLEL_COSINE**2 * squared_length * compute_dot(tangent, tangent)
    return is_near & (compute_dot(direction, tangent) ** 2 > min_product)


@compile_inline_kernel
def has_segment_at(geometry: PathGeometry, point: complex, tangent: complex, tolerance: float) -> bool:
    """Return whether any segment `passes_through` `point`."""
    points, offsets = geometry.points, geometry.cell_offsets
    left, right = find_cell_range(point.real - tolerance, point.real + tolerance, geometry.column_count)
    top, bottom = find_cell_range(point.imag - tolerance, point.imag + tolerance, geometry.row_count)
    for row in range(top, bottom):
        first_cell = row * geometry.column_count
        for entry in range(offsets[first_cell + left], offsets[first_cell + right]):
            i = geometry.cell_segments[entry]
            is_match = passes_through(points[i - 1], points[i], point, tangent, tolerance)
            if is_match and geometry.pens[i] != PEN_TEXT:
                return True
    return False


@compile_kernel
def _extract_strokes(points: Array, pens: UInt8Array) -> Strokes:
    starts = np.empty(len(points), np.int32)
    stops = np.empty(len(points), np.int32)
    count = 0
    for i in range(1, len(points)):
        if pens[i] == PEN_UP or pens[i] == PEN_TEXT:
            continue
        is_continued = i > 1 and pens[i - 1] == pens[i]
        if is_continued:
            before, after = points[i - 1] - points[i - 2], points[i] - points[i - 1]
            is_continued = compute_dot(before, after) >= MIN_SMOOTH_COSINE * compute_norm(before * after)
        if not is_continued:
            starts[count] = i
            count += 1
        stops[count - 1] = i + 1

    lengths = np.empty(count, np.float32)
    origins = np.empty(count, np.complex64)
    axes = np.empty(count, np.complex64)
    is_loop = np.empty(count, np.bool_)
    for stroke in range(count):
        first, last = points[starts[stroke] - 1], points[stops[stroke] - 1]
        length = 0.0
        moment = 0j
        for i in range(starts[stroke], stops[stroke]):
            segment_length = compute_norm(points[i] - points[i - 1])
            length += segment_length
            moment += 0.5 * segment_length * (points[i] + points[i - 1])
        lengths[stroke] = length
        is_loop[stroke] = compute_norm(last - first) < MAX_LOOP_GAP * length
        origins[stroke] = moment * (1 / length) if is_loop[stroke] else first
        axes[stroke] = (first if is_loop[stroke] else last) - origins[stroke]
    return Strokes(starts[:count].copy(), stops[:count].copy(), lengths, origins, axes, is_loop)


@compile_kernel
def _build_grid(
    points: Array, pens: UInt8Array, column_count: int, row_count: int
) -> tuple[IntArray, IntArray]:
    """List each segment in every cell that it crosses, by counting sort: one pass counts, the other fills."""
    offsets = np.zeros(column_count * row_count + 2, np.int32)
    segments = np.empty(0, np.int32)
    for is_filling in (False, True):
        for i in range(1, len(points)):
            if pens[i] == PEN_UP:
                continue
            upper, lower = points[i - 1], points[i]
            if upper.imag > lower.imag:
                upper, lower = lower, upper
            top, bottom = find_cell_range(upper.imag, lower.imag, row_count)
            entry_x = upper.real
            for row in range(top, bottom):
                exit_x = lower.real
                if row < bottom - 1:
                    fraction = ((row + 1) * CELL_SIZE - upper.imag) / (lower.imag - upper.imag)
                    exit_x = upper.real + fraction * (lower.real - upper.real)
                left, right = find_cell_range(min(entry_x, exit_x), max(entry_x, exit_x), column_count)
                for cell in range(row * column_count + left, row * column_count + right):
                    if is_filling:
                        segments[offsets[cell + 1]] = i
                        offsets[cell + 1] += 1
                    else:
                        offsets[cell + 2] += 1
                entry_x = exit_x
        if not is_filling:
            for cell in range(1, len(offsets)):
                offsets[cell] += offsets[cell - 1]
            segments = np.empty(offsets[-1], np.int32)
    return offsets[:-1], segments
