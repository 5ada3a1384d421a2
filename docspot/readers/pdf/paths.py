"""Extracts the visible paths of a PDF page in drawing order.

A sheet may have millions of points, so the loop is compiled and calls PDFium's functions by address.
Points are complex numbers, x + iy.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium

from docspot.jit.decorators import compile_kernel
from docspot.jit.native_call import call_native_function
from docspot.readers.page import (
    CURVE_STEP_FACTOR,
    MAX_CURVE_STEPS,
    MAX_FILL_BRIGHTNESS,
    MAX_JOIN_DISTANCE,
    MAX_LINE_LENGTH,
    MAX_STROKE_BRIGHTNESS,
    MIN_LINE_LENGTH,
    PEN_COLOR_COUNT,
    PEN_DASHED,
    PEN_FILLED,
    PEN_TEXT,
    PEN_UP,
    PageSize,
    VectorPaths,
)
from docspot.readers.pdf.clipping import (
    clip_lines,
    evaluate_curve,
    is_inside_polygon,
    load_clip_polygons,
    may_cross_boundary,
)
from docspot.readers.pdf.native import (
    BEZIER_SEGMENT,
    COUNT_FORM_OBJECTS,
    COUNT_MARKS,
    COUNT_PAGE_OBJECTS,
    COUNT_SEGMENTS,
    FORM_OBJECT,
    FUNCTION_ADDRESSES,
    GET_BOUNDS,
    GET_DASH_COUNT,
    GET_DRAW_MODE,
    GET_FILL_COLOR,
    GET_FORM_OBJECT,
    GET_MARK,
    GET_MARK_VALUE_TYPE,
    GET_MATRIX,
    GET_OBJECT_TYPE,
    GET_PAGE_OBJECT,
    GET_POINT,
    GET_SEGMENT,
    GET_SEGMENT_TYPE,
    GET_STROKE_COLOR,
    GET_TEXT_MODE,
    HIDDEN_LAYER_KEY,
    INVISIBLE_TEXT,
    MOVE_SEGMENT,
    PATH_OBJECT,
    SET_IS_ACTIVE,
    TEXT_OBJECT,
    Transform,
    get_address,
    get_display_transform,
)
from docspot.utils.array_types import Array, FloatArray, IntArray, UInt8Array

_HIDDEN_LAYER_KEY_BYTES = np.array([*HIDDEN_LAYER_KEY.encode(), 0], np.uint8)


class TextClips(NamedTuple):
    """The clip paths that may cut through text objects."""

    ranges: dict[int, list[tuple[int, int]]]  # by a text object's address: each polygon's range in `edges`
    edges: Array  # complex; see `docspot.readers.pdf.clipping`
    transform: Transform  # from user space to the coordinates of `edges`

    def is_visible(self, text_object: int, point: complex) -> bool:
        """Return whether `point`, in user space, is inside all clip paths of `text_object`."""
        x_axis, y_axis, origin = self.transform
        point = origin + x_axis * point.real + y_axis * point.imag
        return all(is_inside_polygon(self.edges, *span, point) for span in self.ranges.get(text_object, ()))


def extract_paths(page: pdfium.PdfPage, size: PageSize) -> tuple[VectorPaths, TextClips]:
    """Return the paths of `page`, in the coordinates of the displayed page scaled to `size`.

    Objects on hidden layers or outside their clip paths are deactivated, which removes their text from
    text pages that are loaded afterwards.
    """
    transform = get_display_transform(page, size)
    points, pens, edges, clipped_texts = _traverse_objects(
        FUNCTION_ADDRESSES, _HIDDEN_LAYER_KEY_BYTES.ctypes.data, get_address(page.raw), transform
    )
    ranges = defaultdict(list)
    for text_object, start, stop in clipped_texts:
        ranges[text_object].append((start, stop))
    return VectorPaths(points, pens), TextClips(ranges, edges, transform)


@compile_kernel
def _traverse_objects(
    functions: IntArray, hidden_key_address: int, page_handle: int, page_transform: Transform
) -> tuple[FloatArray, UInt8Array, Array, list[tuple[int, int, int]]]:
    """Visit the page's objects depth first, descending into forms.

    Returns:
        The fields of `VectorPaths`; the edges of all clip polygons; and for each polygon that may cut a text
        object, that object's handle and the polygon's range in the edges.
    """
    points = [0j][:0]  # an empty list whose item type numba can infer
    pens = [0][:0]
    edges = [0j][:0]
    polygons = [(0, 0, 0)][:0]
    cutting_polygons = [(0, 0, 0)][:0]
    clipped_texts = [(0, 0, 0)][:0]
    float_buffer = np.zeros(6, np.float32)  # receives PDFium's output parameters
    int_buffer = float_buffer.view(np.int32)
    address = np.int64(float_buffer.ctypes.data)
    page_object_count = call_native_function(functions[COUNT_PAGE_OBJECTS], (page_handle,))
    # Each entry is a handle, the next index, the object count and the number of clip polygons.
    containers = [(page_handle, 0, np.int64(np.int32(page_object_count)), 0)]
    transforms = [page_transform]
    while containers:
        container, index, object_count, inherited_count = containers[-1]
        x_axis, y_axis, origin = transforms[-1]
        if index >= object_count:
            containers.pop()
            transforms.pop()
            continue
        containers[-1] = container, index + 1, object_count, inherited_count
        getter = functions[GET_PAGE_OBJECT if len(containers) == 1 else GET_FORM_OBJECT]
        handle = call_native_function(getter, (container, index))
        object_type = np.int32(call_native_function(functions[GET_OBJECT_TYPE], (handle,)))
        if object_type not in (TEXT_OBJECT, PATH_OBJECT, FORM_OBJECT):
            continue

        call_native_function(functions[GET_BOUNDS], (handle, address, address + 4, address + 8, address + 12))
        lower_left = origin + x_axis * float_buffer[0] + y_axis * float_buffer[1]
        upper_right = origin + x_axis * float_buffer[2] + y_axis * float_buffer[3]
        center = (lower_left + upper_right) / 2
        radius = max(
            abs(upper_right - center),
            abs(origin + x_axis * float_buffer[0] + y_axis * float_buffer[3] - center),
        )
        polygon_count = load_clip_polygons(
            functions, handle, transforms[-1], float_buffer, edges, polygons, inherited_count
        )
        is_visible = not _is_on_hidden_layer(functions, hidden_key_address, handle)
        cutting_polygons.clear()
        for polygon_index in range(polygon_count):
            _, start, stop = polygons[polygon_index]
            if may_cross_boundary(edges, start, stop, center, radius):
                cutting_polygons.append(polygons[polygon_index])
            elif not is_inside_polygon(edges, start, stop, center):
                is_visible = False
        if not is_visible:
            call_native_function(functions[SET_IS_ACTIVE], (handle, 0))
            continue

        if object_type == TEXT_OBJECT:
            is_drawn = np.int32(call_native_function(functions[GET_TEXT_MODE], (handle,))) != INVISIBLE_TEXT
            for _, start, stop in cutting_polygons:
                clipped_texts.append((handle, start, stop))
                is_drawn &= is_inside_polygon(edges, start, stop, center)
            if is_drawn:
                for corner, pen in ((lower_left, PEN_UP), (upper_right, PEN_TEXT)):
                    points.append(corner)
                    pens.append(pen)
            continue
        call_native_function(functions[GET_MATRIX], (handle, address))
        transform = (
            x_axis * float_buffer[0] + y_axis * float_buffer[1],
            x_axis * float_buffer[2] + y_axis * float_buffer[3],
            x_axis * float_buffer[4] + y_axis * float_buffer[5] + origin,
        )
        if object_type == PATH_OBJECT:
            first_index = len(points)
            path_pen = _get_path_pen(functions, handle, int_buffer)
            _flatten_path(functions, handle, transform, path_pen, float_buffer, points, pens)
            for _, start, stop in cutting_polygons:
                clip_lines(edges, start, stop, first_index, points, pens)
        else:
            form_object_count = call_native_function(functions[COUNT_FORM_OBJECTS], (handle,))
            containers.append((handle, 0, np.int64(np.int32(form_object_count)), polygon_count))
            transforms.append(transform)
    point_array = np.empty((len(points), 2), np.float32)
    pen_array = np.empty(len(pens), np.uint8)
    for i, point in enumerate(points):
        point_array[i, 0], point_array[i, 1] = point.real, point.imag
        pen_array[i] = pens[i]
    return point_array, pen_array, np.array(edges), clipped_texts


@compile_kernel
def _is_on_hidden_layer(functions: IntArray, hidden_key_address: int, handle: int) -> bool:
    mark_count = np.int32(call_native_function(functions[COUNT_MARKS], (handle,)))
    for index in range(np.int64(mark_count)):
        mark = call_native_function(functions[GET_MARK], (handle, index))
        if np.int32(call_native_function(functions[GET_MARK_VALUE_TYPE], (mark, hidden_key_address))):
            return True
    return False


@compile_kernel
def _get_color_pen(color_getter: int, handle: int, buffer: IntArray, max_brightness: int) -> int:
    """Return the pen, without flags, for an object's color, or PEN_UP if it exceeds `max_brightness`."""
    address = np.int64(buffer.ctypes.data)
    buffer[:] = 0  # a pattern has no single color, and counts as black
    call_native_function(color_getter, (handle, address, address + 4, address + 8, address + 12))
    if min(buffer[0], buffer[1], buffer[2]) > max_brightness:
        return PEN_UP
    return 4 + 4 * ((buffer[0] + 11 * buffer[1] + 29 * buffer[2]) % PEN_COLOR_COUNT)


@compile_kernel
def _get_path_pen(functions: IntArray, handle: int, buffer: IntArray) -> int:
    """Return the pen of a path's fill if that is visible, else of its stroke, else PEN_UP."""
    address = np.int64(buffer.ctypes.data)
    call_native_function(functions[GET_DRAW_MODE], (handle, address, address + 4))
    is_filled = buffer[0] != 0
    is_stroked = buffer[1] != 0
    fill_pen = _get_color_pen(functions[GET_FILL_COLOR], handle, buffer, MAX_FILL_BRIGHTNESS)
    stroke_pen = _get_color_pen(functions[GET_STROKE_COLOR], handle, buffer, MAX_STROKE_BRIGHTNESS)
    if is_filled and fill_pen != PEN_UP:
        return fill_pen + PEN_FILLED
    if is_stroked and stroke_pen != PEN_UP:
        dash_count = np.int32(call_native_function(functions[GET_DASH_COUNT], (handle,)))
        return stroke_pen + PEN_DASHED if dash_count > 0 else stroke_pen
    return PEN_UP


@compile_kernel
def _flatten_path(
    functions: IntArray,
    handle: int,
    transform: Transform,
    pen: int,
    buffer: FloatArray,
    points: list[complex],
    pens: list[int],
) -> None:
    """Append the lines of a path to `points` and `pens`, except those shorter than MIN_LINE_LENGTH.

    PDFium lists the line that closes a subpath as an ordinary segment.
    """
    address = np.int64(buffer.ctypes.data)
    control_count = 0
    current = control1 = control2 = 0j
    segment_count = np.int32(call_native_function(functions[COUNT_SEGMENTS], (handle,)))
    for index in range(segment_count * (pen != PEN_UP)):
        segment = call_native_function(functions[GET_SEGMENT], (handle, index))
        call_native_function(functions[GET_POINT], (segment, address, address + 4))
        point = transform[0] * buffer[0] + transform[1] * buffer[1] + transform[2]
        segment_type = np.int32(call_native_function(functions[GET_SEGMENT_TYPE], (segment,)))
        if segment_type == BEZIER_SEGMENT and control_count < 2:
            control1, control2 = control2, point
            control_count += 1
            continue
        length = abs(point - current) + (abs(control1 - current) + abs(control2 - point)) * (
            control_count > 0
        )
        if segment_type != MOVE_SEGMENT and length < MIN_LINE_LENGTH:
            point = current
        elif segment_type != MOVE_SEGMENT and length < MAX_LINE_LENGTH:
            if not points or abs(points[-1] - current) > MAX_JOIN_DISTANCE:
                points.append(current)
                pens.append(PEN_UP)
            step_count = (
                min(math.ceil(CURVE_STEP_FACTOR * math.sqrt(length)), MAX_CURVE_STEPS) if control_count else 1
            )
            for step in range(1, step_count + 1):
                points.append(evaluate_curve(current, control1, control2, point, step / step_count))
                pens.append(pen)
        current = point
        control_count = 0
