"""Lengths, transforms and viewports of SVG, and the outlines of its basic shapes."""

import math
import re
from contextlib import suppress
from functools import lru_cache
from xml.etree.ElementTree import Element

from fontTools.misc.transform import Identity, Transform
from fontTools.pens.basePen import BasePen
from fontTools.svgLib.path import parse_path

from docspot.readers.page import PageSize
from docspot.readers.path_builder import Subpath, compute_bounding_box
from docspot.readers.svg.renderer import CSS_DPI, DEFAULT_FONT_SIZE, MM_PER_INCH
from docspot.utils.array_types import Box

SHAPE_TAGS = frozenset({"path", "rect", "circle", "ellipse", "line", "polyline", "polygon"})

_NUMBER_PATTERN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(_NUMBER_PATTERN)
_DIMENSION = re.compile(rf"({_NUMBER_PATTERN})([a-z%]*)")
# The surplus characters of numbers such as 007 and 7. The group skips arcs, whose flags need no separator.
_IRREGULAR_NUMBER = re.compile(r"([Aa][\d\s,.+-]*)|(?<![\d.])0+(?=\d)|(?<=\d)\.(?!\d)")
_PIXELS_PER_UNIT = {
    "": 1,
    "px": 1,
    "pt": CSS_DPI / 72,
    "pc": 16,
    "mm": CSS_DPI / MM_PER_INCH,
    "cm": CSS_DPI / 2.54,
    "in": CSS_DPI,
    "rem": DEFAULT_FONT_SIZE,
}
_DEGREES_PER_UNIT = {"rad": 180 / math.pi, "turn": 360, "grad": 0.9}
_POSITION_KEYWORDS = {"left": "0", "top": "0", "center": "50%", "right": "100%", "bottom": "100%"}

type _Point = tuple[float, float]


def parse_numbers(text: str) -> list[float]:
    """Return every number in `text`."""
    return [float(number) for number in _NUMBER.findall(text)]


def parse_lengths(
    text: str | None, reference: float = 0, font_size: float = DEFAULT_FONT_SIZE
) -> list[float]:
    """Convert a list of CSS lengths to user units. 100% is `reference`, and an unknown unit is 0."""
    relative_units = {"%": reference / 100, "em": font_size, "ex": font_size / 2}
    return [
        float(number) * (_PIXELS_PER_UNIT.get(unit) or relative_units.get(unit, 0))
        for number, unit in _DIMENSION.findall((text or "").lower())
    ]


def parse_length(
    text: str | None, reference: float = 0, font_size: float = DEFAULT_FONT_SIZE, default: float = 0
) -> float:
    """Convert one CSS length as `parse_lengths` does. Return `default` if `text` holds none."""
    return next(iter(parse_lengths(text, reference, font_size)), default) if text else default


def parse_view_box(element: Element) -> Box | None:
    """Return x, y, width and height of the viewBox, or None if it is missing or invalid."""
    match parse_numbers(element.get("viewBox", "")):
        case [x, y, width, height] if width > 0 and height > 0:
            return x, y, width, height
    return None


@lru_cache(maxsize=1024)
def parse_transform(text: str, origin: str, viewport: PageSize) -> Transform:
    """Parse a `transform` in the syntax of the attribute or of CSS, about the `transform-origin` `origin`."""
    positions = [*origin.split(), "center"][:2] if origin.strip() else ["0", "0"]
    if positions[0] in ("top", "bottom") or positions[1] in ("left", "right"):
        positions.reverse()
    x, y = (
        parse_length(_POSITION_KEYWORDS.get(p, p), side) for p, side in zip(positions, viewport, strict=True)
    )
    transform = Identity.translate(x, y)
    for name, arguments in re.findall(r"(\w+)\s*\(([^)]*)\)", text.lower()):
        transform = transform.transform(_parse_transform_function(name, arguments))
    return transform.translate(-x, -y)


def compute_viewport_transform(element: Element, size: PageSize) -> Transform:
    """Return the transform that fits the viewBox of `element` in a viewport of `size` at the origin."""
    view_box = parse_view_box(element)
    if view_box is None:
        return Identity
    x, y, width, height = view_box
    alignment = element.get("preserveAspectRatio", "")
    x_scale, y_scale = size[0] / width, size[1] / height
    if "none" not in alignment:
        x_scale = y_scale = max(x_scale, y_scale) if "slice" in alignment else min(x_scale, y_scale)
    x_fraction = 0 if "xMin" in alignment else 1 if "xMax" in alignment else 0.5
    y_fraction = 0 if "YMin" in alignment else 1 if "YMax" in alignment else 0.5
    offset = (size[0] - width * x_scale) * x_fraction, (size[1] - height * y_scale) * y_fraction
    return Identity.translate(*offset).scale(x_scale, y_scale).translate(-x, -y)


def compute_mean_scale(transform: Transform) -> float:
    """Return the geometric mean of the scales along the principal axes of `transform`."""
    return math.sqrt(abs(transform.xx * transform.yy - transform.xy * transform.yx))


def transform_subpaths(subpaths: list[Subpath], transform: Transform) -> list[Subpath]:
    """Apply `transform` to every point."""
    xx, xy, yx, yy, dx, dy = transform
    x_axis, y_axis, origin = complex(xx, xy), complex(yx, yy), complex(dx, dy)
    return [
        [
            tuple([x_axis * point.real + y_axis * point.imag + origin for point in segment])
            for segment in subpath
        ]
        for subpath in subpaths
    ]


def transform_box(box: Box, transform: Transform) -> Box:
    """Return the bounding box of `box` after `transform`."""
    corners = tuple(complex(x, y) for x in box[::2] for y in box[1::2])
    return compute_bounding_box(transform_subpaths([[corners]], transform))


def intersect_boxes(first: Box, second: Box) -> Box:
    """Return the intersection. If it is empty, x0 exceeds x1 or y0 exceeds y1."""
    return (
        max(first[0], second[0]),
        max(first[1], second[1]),
        min(first[2], second[2]),
        min(first[3], second[3]),
    )


def build_outline(element: Element, viewport: PageSize, font_size: float) -> list[Subpath]:
    """Return the subpaths of an element of SHAPE_TAGS in user units, up to the first error in its data."""
    pen = _SubpathPen()
    with suppress(ValueError, IndexError):
        parse_path(_get_path_data(element, viewport, font_size), pen)
    return [subpath for subpath in pen.subpaths if len(subpath) > 1]


class _SubpathPen(BasePen):
    """Records a path as subpaths. The method names are those of fontTools' pen protocol."""

    def __init__(self) -> None:
        super().__init__()
        self.subpaths: list[Subpath] = []

    def _moveTo(self, point: _Point) -> None:
        self.subpaths.append([(complex(*point),)])

    def _lineTo(self, point: _Point) -> None:
        self.subpaths[-1].append((complex(*point),))

    def _curveToOne(self, control1: _Point, control2: _Point, end: _Point) -> None:
        self.subpaths[-1].append((complex(*control1), complex(*control2), complex(*end)))


def _get_path_data(element: Element, viewport: PageSize, font_size: float) -> str:
    """Return the path that the SVG specification defines as equivalent to a basic shape."""

    def get_point(x_name: str, y_name: str) -> _Point:
        x = parse_length(element.get(x_name), viewport[0], font_size)
        return x, parse_length(element.get(y_name), viewport[1], font_size)

    if element.tag == "path":
        return _IRREGULAR_NUMBER.sub(r"\1", element.get("d", ""))  # fontTools would split those numbers
    if element.tag == "line":
        return "M{} {} {} {}".format(*get_point("x1", "y1"), *get_point("x2", "y2"))
    if element.tag in ("polyline", "polygon"):
        return f"M{_IRREGULAR_NUMBER.sub('', element.get('points', ''))}{'Z' * (element.tag == 'polygon')}"
    rx, ry = get_point("rx", "ry")
    rx, ry = rx if "rx" in element.attrib else ry, ry if "ry" in element.attrib else rx
    if element.tag == "rect":
        (x, y), (width, height) = get_point("x", "y"), get_point("width", "height")
        if min(width, height) <= 0:
            return ""
        rx, ry = min(rx, width / 2), min(ry, height / 2)
        if min(rx, ry) <= 0:
            return f"M{x} {y}h{width}v{height}H{x}Z"
        arc = f"a{rx} {ry} 0 0 1 "
        return (
            f"M{x + rx} {y}H{x + width - rx}{arc}{rx} {ry}V{y + height - ry}{arc}{-rx} {ry}"
            f"H{x + rx}{arc}{-rx} {-ry}V{y + ry}{arc}{rx} {-ry}Z"
        )
    if element.tag == "circle":
        rx = ry = parse_length(element.get("r"), math.hypot(*viewport) / math.sqrt(2), font_size)
    x, y = get_point("cx", "cy")
    arc = f"a{rx} {ry} 0 0 1 "
    arcs = f"{arc}{-rx} {ry}{arc}{-rx} {-ry}{arc}{rx} {-ry}{arc}{rx} {ry}"
    return f"M{x + rx} {y}{arcs}Z" if min(rx, ry) > 0 else ""


def _parse_transform_function(name: str, arguments: str) -> Transform:
    if name.startswith("translate"):
        values = parse_lengths(arguments)
    else:
        values = [float(n) * _DEGREES_PER_UNIT.get(unit, 1) for n, unit in _DIMENSION.findall(arguments)]
    match name, values:
        case "matrix", [_, _, _, _, _, _]:
            return Transform(*values)
        case (("translate" | "translatex"), [x]):
            return Identity.translate(x, 0)
        case "translatey", [y]:
            return Identity.translate(0, y)
        case (("translate" | "translate3d"), [x, y, *_]):
            return Identity.translate(x, y)
        case "scale", [_] | [_, _]:
            return Identity.scale(*values)
        case "scalex", [x]:
            return Identity.scale(x, 1)
        case "scaley", [y]:
            return Identity.scale(1, y)
        case "rotate", [angle]:
            return Identity.rotate(math.radians(angle))
        case "rotate", [angle, x, y]:
            return Identity.translate(x, y).rotate(math.radians(angle)).translate(-x, -y)
        case "skewx", [angle]:
            return Identity.skew(math.radians(angle), 0)
        case "skewy", [angle]:
            return Identity.skew(0, math.radians(angle))
    return Identity
