"""Symbol designs from draw.io's stencil files, grouped into families of similar symbols."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from defusedxml import ElementTree
from fontTools.pens.recordingPen import RecordingPen
from fontTools.svgLib.path import parse_path

from docspot.synthetic.procedural.hard_negatives import SymbolLibrary
from docspot.synthetic.procedural.symbol_generators import SymbolDesign
from docspot.synthetic.shapes import (
    Stroke,
    compute_bounds,
    make_circle,
    make_rectangle,
    paint_shape,
    transform_shape,
)
from docspot.utils.array_types import FloatArray

FAMILY_SIZE = 6
MAX_POINT_COUNT = 500  # a more detailed stencil is an illustration
MIN_EXTENT = 0.2  # design units, of the shorter side
CURVE_STEPS = 8
THUMBNAIL_SIZE = 32  # pixels; designs are compared at this size

_SVG_COMMANDS = {
    "move": "M {x} {y}",
    "line": "L {x} {y}",
    "quad": "Q {x1} {y1} {x2} {y2}",
    "curve": "C {x1} {y1} {x2} {y2} {x3} {y3}",
    "arc": "A {rx} {ry} {x-axis-rotation} {large-arc-flag} {sweep-flag} {x} {y}",
    "close": "Z",
}
_DARK_FILLS = {"#000000", "stroke"}


@cache
def load_stencil_library(directory: Path) -> SymbolLibrary:
    """Return a family for each stencil under `directory`: itself, then the most similar ones of its file."""
    families = []
    for path in sorted(directory.rglob("*.xml")):
        designs = [
            design for shape in ElementTree.parse(path).iter("shape") if (design := _read_design(shape))
        ]
        thumbnails = np.array([_render_thumbnail(design) for design in designs])
        for thumbnail in thumbnails:
            nearest = np.argsort(-thumbnails @ thumbnail, kind="stable")[:FAMILY_SIZE]
            families.append([designs[index] for index in nearest])
    return families


def _read_design(shape: Any) -> SymbolDesign | None:
    """Return a stencil as a design 2 units long. Its leads become pins. None if it is no simple symbol."""
    strokes = list(_read_strokes(shape))
    size = np.array([float(shape.get(name, 100)) for name in "wh"])
    terminals = [size * (float(item.get("x")), float(item.get("y"))) for item in shape.iter("constraint")]
    pins = []
    for stroke in list(strokes):
        for outer, inner in (stroke.points, stroke.points[::-1]) if len(stroke.points) == 2 else ():
            direction = np.sign(np.round(outer - inner))
            is_terminal = any(abs(outer - terminal).max() < 1 for terminal in terminals)
            if is_terminal and abs(direction).sum() == 1 and abs(outer - inner).max() < 0.45 * size.max():
                strokes.remove(stroke)
                pins.append((inner, direction))
                break
    if not 0 < sum(len(stroke.points) for stroke in strokes) <= MAX_POINT_COUNT:
        return None
    low, high = np.reshape(compute_bounds(strokes, 0), (2, 2))
    if (high - low).min() * 2 <= MIN_EXTENT * (high - low).max():
        return None
    scale = 2 / (high - low).max()
    center = (low + high) / 2
    return SymbolDesign(
        [replace(stroke, points=(stroke.points - center) * scale) for stroke in strokes],
        tuple((*((position - center) * scale), *direction) for position, direction in pins),
    )


def _read_strokes(shape: Any) -> Iterator[Stroke]:
    pending: list[Stroke] = []
    has_dark_fill = False
    for element in shape.iterfind("*/*"):
        if element.tag == "path":
            commands = (_SVG_COMMANDS[step.tag].format_map(step.attrib) for step in element)
            pending = list(_flatten_path(" ".join(commands)))
        elif element.tag in ("rect", "roundrect", "ellipse"):
            x, y, width, height = (float(element.get(name, 0)) for name in "xywh")
            pending = [make_rectangle(x, y, x + width, y + height)] if width and height else []
            if pending and element.tag == "ellipse":
                pending = [make_circle(x + width / 2, y + height / 2, width / 2, height / width)]
        elif element.tag in ("fillcolor", "restore"):
            has_dark_fill = element.get("color") in _DARK_FILLS
        elif element.tag in ("stroke", "fillstroke") or (element.tag == "fill" and has_dark_fill):
            is_filled = has_dark_fill and element.tag != "stroke"
            yield from (Stroke(stroke.points, is_filled and len(stroke.points) > 2) for stroke in pending)
            pending = []


def _flatten_path(svg_path: str) -> Iterator[Stroke]:
    pen = RecordingPen()
    parse_path(svg_path, pen)
    points: list[Any] = []
    for operator, operands in pen.value:
        if operator in ("moveTo", "lineTo"):
            points += operands
        elif operator in ("curveTo", "qCurveTo"):
            points += list(_evaluate_bezier(np.array([points[-1], *operands])))
        else:
            if len(points) > 1:
                yield Stroke(np.array(points + points[:1] * (operator == "closePath"), float))
            points = []


def _evaluate_bezier(controls: FloatArray) -> FloatArray:
    """Return CURVE_STEPS points of a Bézier curve, without its start, by De Casteljau's algorithm."""
    fractions = np.linspace(0, 1, CURVE_STEPS + 1)[1:, None]
    points = controls[:, None]
    while len(points) > 1:
        points = (1 - fractions) * points[:-1] + fractions * points[1:]
    return points[0]


def _render_thumbnail(design: SymbolDesign) -> FloatArray:
    """Return a blurred image of `design` as a unit vector."""
    image = np.zeros((THUMBNAIL_SIZE, THUMBNAIL_SIZE), np.uint8)
    center = THUMBNAIL_SIZE / 2
    paint_shape(image, transform_shape(design.shape, (center, center), scale=0.9 * center), 1)
    thumbnail = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 1.5).ravel()
    return thumbnail / np.linalg.norm(thumbnail)
