"""Converts the shapes of an SVG or DXF page to `VectorPaths`, by the rules that apply to a PDF page.

Points are complex numbers, x + iy.
"""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from docspot.readers.page import (
    CURVE_STEP_FACTOR,
    MAX_CURVE_STEPS,
    MAX_FILL_BRIGHTNESS,
    MAX_JOIN_DISTANCE,
    MAX_STROKE_BRIGHTNESS,
    MIN_LINE_LENGTH,
    PEN_COLOR_COUNT,
    PEN_DASHED,
    PEN_FILLED,
    PEN_TEXT,
    PEN_UP,
    Page,
    VectorPaths,
)
from docspot.utils.array_types import Box

type Color = tuple[int, int, int]  # red, green and blue, from 0 to 255
# The first item holds the start point. Each further item is a line, as (end,), or a cubic Bezier curve, as
# (control1, control2, end).
type Subpath = list[tuple[complex, ...]]

WHITE = (255, 255, 255)
BLACK = (0, 0, 0)


class Shape(NamedTuple):
    """A painted path, in page units."""

    subpaths: list[Subpath]
    fill: Color | None = None
    stroke: Color | None = None
    is_dashed: bool = False
    is_text: bool = False  # `subpaths` is then the diagonal of the text's bounding box
    clip_box: Box | None = None  # within the page; None selects the full page


def build_vector_paths(shapes: Iterable[Shape], page: Page, background: Color = WHITE) -> VectorPaths:
    """Flatten and clip the `shapes` that contrast with `background`, in the working pixels of `page`."""
    x_scale, y_scale = page.pixel_size[0] / page.size[0], page.pixel_size[1] / page.size[1]
    points: list[complex] = []
    pens: list[int] = []
    for shape in shapes:
        pen = PEN_TEXT if shape.is_text else select_pen(shape.fill, shape.stroke, shape.is_dashed, background)
        if pen == PEN_UP:
            continue
        clip_box = shape.clip_box or (0, 0, *page.size)
        for subpath in shape.subpaths:
            for start, end in _clip_lines(_flatten_subpath(subpath, x_scale), clip_box):
                if not points or shape.is_text or abs(points[-1] - start) * x_scale > MAX_JOIN_DISTANCE:
                    points.append(start)
                    pens.append(PEN_UP)
                points.append(end)
                pens.append(pen)
    coordinates = np.array(points, np.complex128).view(np.float64).reshape(-1, 2) * (x_scale, y_scale)
    return VectorPaths(coordinates.astype(np.float32), np.array(pens, np.uint8))


@lru_cache(maxsize=1024)
def select_pen(fill: Color | None, stroke: Color | None, is_dashed: bool, background: Color) -> int:
    """Return the pen of `fill` if that contrasts with `background`, else of `stroke`, else PEN_UP."""
    for color, max_brightness, flags in (
        (fill, MAX_FILL_BRIGHTNESS, PEN_FILLED),
        (stroke, MAX_STROKE_BRIGHTNESS, PEN_DASHED * is_dashed),
    ):
        if color is not None:
            red, green, blue = (255 - abs(a - b) for a, b in zip(color, background, strict=True))
            if min(red, green, blue) <= max_brightness:
                return 4 + 4 * ((red + 11 * green + 29 * blue) % PEN_COLOR_COUNT) + flags
    return PEN_UP


def build_text_shape(box: Box, color: Color | None = None) -> Shape:
    """Return the shape that stands for text in `box`."""
    return Shape([[(complex(box[0], box[3]),), (complex(box[2], box[1]),)]], color, is_text=True)


def compute_bounding_box(subpaths: Iterable[Subpath]) -> Box:
    """Return the box around the end points and control points of `subpaths`, which must not be empty."""
    points = [point for subpath in subpaths for segment in subpath for point in segment]
    xs, ys = [point.real for point in points], [point.imag for point in points]
    return min(xs), min(ys), max(xs), max(ys)


def format_path_data(subpaths: Iterable[Subpath]) -> str:
    """Return the `d` attribute of an SVG path. A subpath that ends at its start is closed."""
    commands = []
    for subpath in subpaths:
        for index, segment in enumerate(subpath):
            commands.append("M" if index == 0 else "L" if len(segment) == 1 else "C")
            commands += (f"{point.real:.3f} {point.imag:.3f}" for point in segment)
        if len(subpath) > 2 and subpath[0][0] == subpath[-1][-1]:
            commands.append("Z")
    return " ".join(commands)


def _flatten_subpath(subpath: Subpath, pixels_per_unit: float) -> Iterator[tuple[complex, complex]]:
    """Yield the lines of `subpath`. A segment shorter than MIN_LINE_LENGTH is merged into the next."""
    current = subpath[0][0]
    for *controls, end in subpath[1:]:
        length = abs(end - current)
        if controls:
            length += abs(controls[0] - current) + abs(controls[1] - end)
        length *= pixels_per_unit
        if not MIN_LINE_LENGTH <= length < math.inf:
            continue
        previous = current
        if controls:
            step_count = min(math.ceil(CURVE_STEP_FACTOR * math.sqrt(length)), MAX_CURVE_STEPS)
            for step in range(1, step_count):
                t = step / step_count
                control_term = 3 * t * (1 - t) * (controls[0] + t * (controls[1] - controls[0]))
                point = (1 - t) ** 3 * current + control_term + t**3 * end
                yield previous, point
                previous = point
        yield previous, end
        current = end


def _clip_lines(lines: Iterable[tuple[complex, complex]], box: Box) -> Iterator[tuple[complex, complex]]:
    """Yield the part of each line that lies in `box`, by the Liang-Barsky algorithm."""
    x0, y0, x1, y1 = box
    for start, end in lines:
        if (
            x0 <= start.real <= x1
            and y0 <= start.imag <= y1
            and x0 <= end.real <= x1
            and y0 <= end.imag <= y1
        ):
            yield start, end
            continue
        delta = end - start
        entry, exit_ = 0.0, 1.0
        for position, step, low, high in (start.real, delta.real, x0, x1), (start.imag, delta.imag, y0, y1):
            if step:
                first, second = (low, high) if step > 0 else (high, low)
                entry, exit_ = max(entry, (first - position) / step), min(exit_, (second - position) / step)
            elif not low <= position <= high:
                exit_ = 0.0
        if entry < exit_:
            yield start + entry * delta, start + exit_ * delta
