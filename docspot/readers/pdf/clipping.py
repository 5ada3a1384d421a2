"""Clips the objects of a PDF page against their clip paths. Points are complex numbers, x + iy.

A clip path is flattened to a polygon: a range of the list `edges`, which holds two points for each edge.
PDFium does not expose its fill rule. The nonzero rule is assumed, because it never excludes a visible point.
"""

import numpy as np

from docspot.jit.decorators import compile_kernel
from docspot.jit.native_call import call_native_function
from docspot.readers.page import PEN_UP
from docspot.readers.pdf.native import (
    BEZIER_SEGMENT,
    COUNT_CLIP_PATHS,
    COUNT_CLIP_SEGMENTS,
    GET_CLIP,
    GET_CLIP_SEGMENT,
    GET_POINT,
    GET_SEGMENT_TYPE,
    MOVE_SEGMENT,
    Transform,
)
from docspot.utils.array_types import Array, FloatArray, IntArray

CLIP_TOLERANCE = 1.0  # px; a line on the boundary is still half visible, as with a form's tight BBox
CLIP_CURVE_STEPS = 16  # edges per curve; a quarter circle of 800 px radius stays within the tolerance

# The address of the clip path's first segment, which identifies it, and its range in `edges`.
type Polygon = tuple[int, int, int]


@compile_kernel
def load_clip_polygons(
    functions: IntArray,
    handle: int,
    transform: Transform,
    buffer: FloatArray,
    edges: list[complex],
    polygons: list[Polygon],
    inherited_count: int,
) -> int:
    """Store an object's clip paths in `polygons`, after the `inherited_count` of its enclosing forms.

    Consecutive objects share their clip paths, so an entry that is already present is not flattened again.

    Returns:
        The number of leading entries of `polygons` that apply to the object.
    """
    clip = call_native_function(functions[GET_CLIP], (handle,))
    polygon_count = inherited_count
    path_count = np.int32(call_native_function(functions[COUNT_CLIP_PATHS], (clip,)))
    for path_index in range(np.int64(path_count)):
        key = call_native_function(functions[GET_CLIP_SEGMENT], (clip, path_index, 0))
        if polygon_count == len(polygons):
            polygons.append((-1, 0, 0))
        if polygons[polygon_count][0] != key:
            start = len(edges)
            _flatten_clip_path(functions, clip, path_index, transform, buffer, edges)
            polygons[polygon_count] = key, start, len(edges)
        polygon_count += 1
    return polygon_count


@compile_kernel
def _flatten_clip_path(
    functions: IntArray,
    clip: int,
    path_index: int,
    transform: Transform,
    buffer: FloatArray,
    edges: list[complex],
) -> None:
    """Append the edges of a clip path to `edges`, and close each subpath."""
    address = np.int64(buffer.ctypes.data)
    control_count = 0
    first = current = control1 = control2 = 0j
    segment_count = np.int32(call_native_function(functions[COUNT_CLIP_SEGMENTS], (clip, path_index)))
    for index in range(segment_count + 1):
        point = first
        segment_type = MOVE_SEGMENT
        if index < segment_count:
            segment = call_native_function(functions[GET_CLIP_SEGMENT], (clip, path_index, index))
            call_native_function(functions[GET_POINT], (segment, address, address + 4))
            point = transform[0] * buffer[0] + transform[1] * buffer[1] + transform[2]
            segment_type = np.int32(call_native_function(functions[GET_SEGMENT_TYPE], (segment,)))
        if segment_type == BEZIER_SEGMENT and control_count < 2:
            control1, control2 = control2, point
            control_count += 1
            continue
        if segment_type == MOVE_SEGMENT:
            if current != first:
                edges.append(current)
                edges.append(first)
            first = point
        else:
            step_count = CLIP_CURVE_STEPS if control_count else 1
            previous = current
            for step in range(1, step_count + 1):
                edges.append(previous)
                previous = evaluate_curve(current, control1, control2, point, step / step_count)
                edges.append(previous)
        current = point
        control_count = 0


@compile_kernel
def evaluate_curve(start: complex, control1: complex, control2: complex, end: complex, t: float) -> complex:
    """Return the point of a cubic Bezier curve at `t`, from 0 to 1."""
    return (1 - t) ** 3 * start + 3 * t * (1 - t) * (control1 + t * (control2 - control1)) + t**3 * end


@compile_kernel
def _compute_cross_product(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real


@compile_kernel
def is_inside_polygon(edges: list[complex] | Array, start: int, stop: int, point: complex) -> bool:
    """Return whether `point` is inside the polygon `edges[start:stop]`, or within CLIP_TOLERANCE of it."""
    winding_number = 0
    for i in range(start, stop, 2):
        a, b = edges[i] - point, edges[i + 1] - point
        if min(a.imag, b.imag) > CLIP_TOLERANCE or max(a.imag, b.imag) < -CLIP_TOLERANCE or a == b:
            continue
        if abs(a + (b - a) * min(max((a / (a - b)).real, 0.0), 1.0)) <= CLIP_TOLERANCE:
            return True
        if a.imag <= 0 < b.imag and _compute_cross_product(a, b) > 0:
            winding_number += 1
        elif b.imag <= 0 < a.imag and _compute_cross_product(a, b) < 0:
            winding_number -= 1
    return winding_number != 0


@compile_kernel
def may_cross_boundary(edges: list[complex], start: int, stop: int, center: complex, radius: float) -> bool:
    """Return whether the bounding box of an edge in `edges[start:stop]` is within `radius` of `center`."""
    for i in range(start, stop, 2):
        a, b = edges[i] - center, edges[i + 1] - center
        if max(min(a.real, b.real), -max(a.real, b.real), min(a.imag, b.imag), -max(a.imag, b.imag)) < radius:
            return True
    return False


@compile_kernel
def clip_lines(
    edges: list[complex],
    start: int,
    stop: int,
    first_index: int,
    points: list[complex],
    pens: list[int],
) -> None:
    """Remove the parts outside the polygon `edges[start:stop]` from the lines at and after `first_index`."""
    line_ends = points[first_index:]
    line_pens = pens[first_index:]
    b = points[first_index - 1] if first_index else 0j
    for _ in range(len(line_ends)):
        points.pop()
        pens.pop()
    for index, pen in enumerate(line_pens):
        a, b = b, line_ends[index]
        if pen == PEN_UP:
            continue
        piece_start = 0.0  # of the visible piece that is not appended yet, as a fraction of the line
        t = 0.0
        while t < 1:
            next_t = _find_next_crossing(edges, start, stop, a, b, t)
            is_visible = is_inside_polygon(edges, start, stop, a + (b - a) * (t + next_t) / 2)
            piece_stop = next_t if is_visible else t
            if piece_stop > piece_start and (next_t == 1 or not is_visible):
                piece_origin = a + (b - a) * piece_start
                if not points or points[-1] != piece_origin:
                    points.append(piece_origin)
                    pens.append(PEN_UP)
                points.append(b if piece_stop == 1 else a + (b - a) * piece_stop)
                pens.append(pen)
            if not is_visible:
                piece_start = next_t
            t = next_t


@compile_kernel
def _find_next_crossing(
    edges: list[complex], start: int, stop: int, a: complex, b: complex, min_t: float
) -> float:
    """Return the first fraction after `min_t` at which the line from `a` to `b` crosses an edge, or 1."""
    next_t = 1.0
    tolerance = CLIP_TOLERANCE * abs(b - a)  # so that a line along an edge is cut at the adjacent edges
    for i in range(start, stop, 2):
        c, d = edges[i] - a, edges[i + 1] - a
        c_side, d_side = _compute_cross_product(b - a, c), _compute_cross_product(b - a, d)
        if c_side != d_side and min(c_side, d_side) <= tolerance and max(c_side, d_side) >= -tolerance:
            t = _compute_cross_product(c, d - c) / (d_side - c_side)
            if min_t < t < next_t:
                next_t = t
    return next_t
