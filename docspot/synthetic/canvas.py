"""A drawing surface that collects PDF operators and one annotation per symbol instance."""

import math
from dataclasses import dataclass, field

from docspot.synthetic.shapes import (
    Point,
    Shape,
    Stroke,
    compute_bounds,
    fill_stroke,
    make_rectangle,
    transform_shape,
)
from docspot.synthetic.stroke_font import CAP_HEIGHT, GLYPH_ADVANCE, compute_text_width, format_glyph_path
from docspot.utils.array_types import Box

type Color = tuple[float, float, float]  # red, green and blue, in [0, 1]

BLACK: Color = (0, 0, 0)
GRAY: Color = (0.7, 0.7, 0.7)
WHITE: Color = (1, 1, 1)
A3 = (420.0, 297.0)
A4 = (297.0, 210.0)
MM_PER_INCH = 25.4
FONTS = "Helvetica", "Helvetica", "Helvetica-Bold", "Times-Roman", "Times-Bold", "Times-Italic", "Courier"
_GLYPH_STROKE_WIDTH = 0.95  # font grid units: an eighth of the cap height, as with drafting pens
_COURIER_ADVANCE_RATIO = 0.6  # of the font size
_CAP_HEIGHT_RATIO = 0.7  # of the font size


@dataclass(frozen=True)
class Annotation:
    """The ground truth of one symbol instance."""

    label: str
    box: Box  # mm; includes the stroke width
    angle: float  # degrees, clockwise
    mirrored: bool

    def to_pixel_box(self, dpi: float) -> Box:
        """Convert the box to pixels at `dpi`. A `dpi` of 72 gives PDF points."""
        x0, y0, x1, y1 = (coordinate * dpi / MM_PER_INCH for coordinate in self.box)
        return x0, y0, x1, y1


@dataclass
class Sheet:
    """One page of PDF operators with its annotations. Coordinates are millimeters from the top left."""

    size: tuple[float, float]  # width, height
    stroke_width: float = 0.2  # mm, at a weight of 1
    text_height: float = 1.6  # mm, at a text size of 1
    annotations: list[Annotation] = field(default_factory=list)
    operators: list[str] = field(default_factory=list)
    fonts: set[str] = field(default_factory=set)  # those used by `draw_font_text`

    def draw_strokes(
        self, *strokes: Stroke, weight: float = 1, color: Color = BLACK, dashes: tuple[float, ...] = ()
    ) -> None:
        """Draw `strokes` with a width of `weight` times `stroke_width`. `dashes` is a PDF dash array."""
        dash_array = " ".join(map(str, dashes))
        self.operators.append(f"{_format_color(color)} {weight * self.stroke_width:.3f} w [{dash_array}] 0 d")
        for stroke in strokes:
            path_format = "%.2f %.2f m" + " %.2f %.2f l" * (len(stroke.points) - 1)
            path = path_format % tuple(stroke.points.ravel().tolist())
            self.operators.append(path + (" b" if stroke.filled else " S"))

    def erase_box(self, box: Box) -> None:
        """Fill `box` with the background color."""
        self.draw_strokes(fill_stroke(make_rectangle(*box)), weight=0.01, color=WHITE)

    def draw_text(
        self,
        text: str,
        position: Point,
        size: float = 1,
        align: float = 0,
        angle: float = 0,
        color: Color = BLACK,
    ) -> None:
        """Draw one line in the stroke font, over invisible text for the PDF's text layer.

        Args:
            text: Characters of the stroke font.
            position: The anchor point, at half the cap height.
            size: A multiple of `text_height`.
            align: The anchor's fraction of the line's width: 0 is left, 0.5 center and 1 right.
            angle: Clockwise, in degrees.
            color: The stroke color.
        """
        height = size * self.text_height
        cos = math.cos(math.radians(angle))
        sin = math.sin(math.radians(angle))
        anchor_offset = align * compute_text_width(text, height)
        baseline_offset = height / 2
        unit = height / CAP_HEIGHT
        x = position[0] - anchor_offset * cos - baseline_offset * sin
        y = position[1] - anchor_offset * sin + baseline_offset * cos
        matrix = " ".join(f"{value:.4f}" for value in (unit * cos, unit * sin, unit * sin, -unit * cos, x, y))
        font_size = GLYPH_ADVANCE / _COURIER_ADVANCE_RATIO
        invisible_text = f"BT 3 Tr /Text {font_size:g} Tf -1 1 Td <{text.encode().hex()}> Tj ET"
        paths = "".join(map(format_glyph_path, text))
        self.operators.append(
            f"q {_format_color(color)} {matrix} cm {_GLYPH_STROKE_WIDTH} w [] 0 d {invisible_text} {paths}Q"
        )

    def draw_font_text(
        self, text: str, position: Point, font: str, size: float = 1, angle: float = 0
    ) -> None:
        """Draw one line in `font`, one of `FONTS`, approximately centered on `position`."""
        font_size = size * self.text_height / _CAP_HEIGHT_RATIO
        cos = font_size * math.cos(math.radians(angle))
        sin = font_size * math.sin(math.radians(angle))
        matrix = " ".join(f"{value:.3f}" for value in (cos, sin, sin, -cos, *position))
        offset = f"{-_COURIER_ADVANCE_RATIO * len(text) / 2:.2f} {-_CAP_HEIGHT_RATIO / 2} Td"
        self.fonts.add(font)
        self.operators.append(
            f"{_format_color(BLACK)} BT /{font} 1 Tf {matrix} Tm {offset} <{text.encode().hex()}> Tj ET"
        )

    def add_symbol(
        self,
        label: str,
        shape: Shape,
        position: Point,
        angle: float = 0,
        mirrored: bool = False,
        *,
        scale: float = 1,
        weight: float = 1,
        color: Color = BLACK,
        opaque: bool = False,
    ) -> Annotation:
        """Draw and annotate one instance of `shape`. If `opaque`, erase its bounding box first."""
        strokes = transform_shape(shape, position, angle, mirrored, scale)
        if opaque:
            self.erase_box(compute_bounds(strokes, 0))
        self.draw_strokes(*strokes, weight=weight, color=color)
        box = compute_bounds(strokes, weight * self.stroke_width / 2)
        annotation = Annotation(label, box, angle % 360, mirrored)
        self.annotations.append(annotation)
        return annotation

    def has_clearance(
        self, shape: Shape, position: Point, angle: float = 0, mirrored: bool = False, clearance: float = 1
    ) -> bool:
        """Return whether an instance of `shape` would be `clearance` mm or more from every annotation."""
        x0, y0, x1, y1 = compute_bounds(transform_shape(shape, position, angle, mirrored), clearance)
        boxes = (annotation.box for annotation in self.annotations)
        return not any(box[0] < x1 and x0 < box[2] and box[1] < y1 and y0 < box[3] for box in boxes)


def _format_color(color: Color) -> str:
    """Return the PDF operators that set both the stroke color and the fill color."""
    components = " ".join(f"{component:g}" for component in color)
    return f"{components} RG {components} rg"
