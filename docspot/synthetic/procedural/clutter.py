"""The objects around and across the symbol instances of a training page. Lengths are in pixels."""

import itertools
import math
import string
from dataclasses import dataclass
from random import Random

import numpy as np

from docspot.synthetic.canvas import Sheet
from docspot.synthetic.procedural.sampling import sample_log_uniform
from docspot.synthetic.procedural.styles import COMMON_WORDS, ClassStyle, PageStyle
from docspot.synthetic.procedural.symbol_generators import generate_design, sample_small_figure
from docspot.synthetic.shapes import (
    Point,
    Stroke,
    fill_stroke,
    make_arc,
    make_arrowhead,
    make_circle,
    make_line,
    make_rectangle,
    transform_point,
    transform_shape,
)
from docspot.utils.array_types import FloatArray


@dataclass(frozen=True)
class InstanceGeometry:
    """The oriented box and the pins of one instance, in page coordinates."""

    center: FloatArray  # (2,)
    half_axes: FloatArray  # (2, 2); each row runs from the center to one side of the box
    pin_positions: FloatArray  # (pin_count, 2)
    lead_tips: FloatArray  # (pin_count, 2)
    pin_directions: FloatArray  # (pin_count, 2), unit vectors

    @property
    def size(self) -> float:
        """The longer side of the box."""
        return 2 * float(np.hypot(*self.half_axes.T).max())

    def to_page_point(self, x: float, y: float) -> Point:
        """Convert box coordinates, in which the sides are at ±1, to page coordinates."""
        return tuple((self.center + (x, y) @ self.half_axes).tolist())


def draw_background(sheet: Sheet, rng: Random, style: PageStyle) -> None:
    """Draw a grid, hatching or gray outlines under part of the page. Most pages get none."""
    selector = rng.random()
    page_size = sheet.size[0]
    pitch = max(style.symbol_size * sample_log_uniform(rng, 0.15, 0.8), 7 * style.stroke_width)
    gray = rng.uniform(0.5, 0.85)
    color = (gray if rng.random() < 0.7 else 0,) * 3
    max_y = page_size * rng.uniform(0.4, 1.1)
    offsets = np.arange(0, 2 * page_size, pitch).tolist()
    if selector < 0.025:
        lines = [make_line(x, 0, x, max_y) for x in offsets]
        lines += [make_line(0, y, page_size, y) for y in offsets if y < max_y]
        sheet.draw_strokes(*lines, weight=0.6, color=color)
    elif selector < 0.05:
        sheet.draw_strokes(*(make_line(x, 0, x - max_y, max_y) for x in offsets), weight=0.5, color=color)
    elif selector < 0.11:
        for _ in range(int((page_size / style.symbol_size) ** 2 / 5)):
            position = rng.uniform(0, page_size), rng.uniform(0, page_size)
            figure = sample_small_figure(
                rng, position, style.symbol_size * sample_log_uniform(rng, 0.3, 3), 0
            )
            sheet.draw_strokes(*figure, weight=sample_log_uniform(rng, 0.6, 2), color=(gray,) * 3)


def draw_distractor(sheet: Sheet, rng: Random, style: PageStyle, position: Point) -> None:
    """Draw an object that belongs to no class at `position`."""
    draw_object = rng.choice((_draw_note, _draw_note, _draw_table, _draw_connector, _draw_wire_cluster))
    draw_object(sheet, rng, style, position)


def draw_instance_context(
    sheet: Sheet, rng: Random, style: PageStyle, class_style: ClassStyle, geometry: InstanceGeometry
) -> None:
    """Draw one instance's wires, text, walls, cables and crossing objects."""
    pins = zip(geometry.pin_positions, geometry.lead_tips, geometry.pin_directions, strict=True)
    for pin_position, lead_tip, direction in pins:
        _draw_pin_wire(sheet, rng, style, lead_tip, direction, geometry.size)
        if class_style.has_pin_numbers:
            offset = style.text_height * (0.4 * direction + 0.65 * direction[::-1] * (1, -1))
            position = tuple((pin_position + lead_tip) / 2 + offset)
            _draw_text_block(
                sheet, style, rng.choice("1234ABEGKS"), position, 0.75, 90 * (abs(direction[1]) > 0.7)
            )
    if class_style.tag_pattern and rng.random() < class_style.tag_probability:
        _draw_tag(sheet, rng, style, class_style.tag_pattern, geometry)
    if class_style.label_pattern and rng.random() < 0.9:
        _draw_label(sheet, rng, style, class_style, geometry)
    if rng.random() < class_style.wall_probability:
        _draw_walls(sheet, rng, style, geometry)
    for probability_ratio in 1, 0.4:
        if rng.random() < probability_ratio * class_style.cable_probability:
            _draw_cable(sheet, rng, style, geometry)
    for _ in range(3):
        if rng.random() > style.clutter_probability:
            break
        _draw_crossing_object(sheet, rng, style, geometry)


def _expand_text_pattern(rng: Random, pattern: str) -> str:
    """Replace each A in `pattern` with a random uppercase letter, and each 9 with a random digit."""
    alphabets = {"A": string.ascii_uppercase, "9": string.digits}
    return "".join(rng.choice(alphabets.get(character, character)) for character in pattern)


def _draw_text_block(
    sheet: Sheet, style: PageStyle, text: str, center: Point, size: float = 1, angle: float = 0
) -> None:
    """Draw each word of `text` on its own line. `angle` is counterclockwise, in degrees."""
    words = text.split()
    for index, word in enumerate(words):
        offset = 1.45 * size * style.text_height * (index - (len(words) - 1) / 2)
        x = center[0] + offset * math.sin(math.radians(angle))
        y = center[1] + offset * math.cos(math.radians(angle))
        if style.font:
            sheet.draw_font_text(word, (x, y), style.font, size, -angle)
        else:
            sheet.draw_text(word.upper(), (x, y), size, 0.5, -angle)


def _draw_note(sheet: Sheet, rng: Random, style: PageStyle, center: Point) -> None:
    words = [rng.choice((*COMMON_WORDS, "AAAAA", "A9A9-99")) for _ in range(3)]
    text = _expand_text_pattern(rng, " ".join(words).lower().replace("a", "A"))
    _draw_text_block(
        sheet, style, text, center, sample_log_uniform(rng, 0.8, 1.8), 90 * (rng.random() < 0.25)
    )


def _draw_table(sheet: Sheet, rng: Random, style: PageStyle, center: Point) -> None:
    half_size = 1.1 * style.symbol_size
    row_count = rng.randint(2, 6)
    column_count = rng.randint(1, 4)
    xs = np.linspace(center[0] - half_size, center[0] + half_size, column_count + 1).tolist()
    ys = np.linspace(center[1] - half_size, center[1] + half_size, row_count + 1).tolist()
    sheet.draw_strokes(
        *(make_line(x, ys[0], x, ys[-1]) for x in xs), *(make_line(xs[0], y, xs[-1], y) for y in ys)
    )
    if rng.random() < 0.7:
        text_size = min(1.1 * half_size / row_count, 0.6 * half_size / column_count) / style.text_height
        for x, y in itertools.product(xs[1:], ys[1:]):
            text = _expand_text_pattern(rng, rng.choice(("A9", "AAA", "99")))
            _draw_text_block(
                sheet, style, text, (x - half_size / column_count, y - half_size / row_count), text_size
            )


def _draw_connector(sheet: Sheet, rng: Random, style: PageStyle, center: Point) -> None:
    """Draw a rectangle with a row of pins, which may have contact figures and numbers."""
    half_size = 1.1 * style.symbol_size
    pin_count = rng.randint(2, 5)
    angle = 90 * rng.randrange(4)
    radius = min(style.symbol_size * sample_log_uniform(rng, 0.08, 0.2), 0.8 * half_size / pin_count)
    contact_x = rng.choice((-radius, sample_log_uniform(rng, 1.2, 5) * radius))
    has_pin_numbers = rng.random() < 0.6
    contact = rng.choice(([], *[[make_circle(0, 0, radius)]] * 2, sample_small_figure(rng, (0, 0), radius)))
    weight = rng.choice((1, style.wire_weight, sample_log_uniform(rng, 1.5, 2.5)))
    housing = make_rectangle(
        0, -half_size, max(contact_x, 0) + sample_log_uniform(rng, 1.5, 5) * radius, half_size
    )
    sheet.draw_strokes(*transform_shape([housing], center, angle))
    for y in (np.arange(pin_count) * 2 + 1 - pin_count) * half_size / pin_count:
        wire = make_line(-half_size, y, contact_x - radius, y)
        sheet.draw_strokes(*transform_shape([wire], center, angle), weight=weight)
        sheet.draw_strokes(*transform_shape(transform_shape(contact, (contact_x, y)), center, angle))
        if has_pin_numbers:
            position = transform_point((-3 * radius, y - 0.7 * style.text_height), center, angle)
            _draw_text_block(sheet, style, _expand_text_pattern(rng, "9"), position, 0.8, angle % 180)


def _draw_wire_cluster(sheet: Sheet, rng: Random, style: PageStyle, center: Point) -> None:
    half_size = 0.9 * style.symbol_size
    for _ in range(rng.randint(3, 7)):
        x0, y0, x1, y1 = (
            coordinate + half_size * rng.randint(-4, 4) / 4 for coordinate in (*center, *center)
        )
        wire = rng.choice((make_line(x0, y0, x0, y1, x1, y1), make_line(x0, y0, x1, y0)))
        sheet.draw_strokes(wire, weight=style.wire_weight)
        if rng.random() < 0.3:
            sheet.draw_strokes(fill_stroke(make_circle(x0, y0, style.junction_radius)), weight=0.1)


def _draw_tag(sheet: Sheet, rng: Random, style: PageStyle, pattern: str, geometry: InstanceGeometry) -> None:
    """Draw text that fits inside the instance."""
    shorter_side, longer_side = sorted(2 * np.hypot(*geometry.half_axes.T))
    words = pattern.split()
    height = min(0.55 * shorter_side / len(words) ** 1.1, 1.05 * longer_side / max(2.3, *map(len, words)))
    is_vertical = np.abs(geometry.half_axes[:, 1]).sum() > 1.2 * np.abs(geometry.half_axes[:, 0]).sum()
    if rng.random() >= 0.8:
        pattern = pattern[:-1] + "9A"[: rng.randint(1, 2)]
    text = _expand_text_pattern(rng, pattern)
    text_size = height / style.text_height * rng.choice((0.9, 0.9, rng.uniform(0.6, 1.05)))
    _draw_text_block(sheet, style, text, geometry.to_page_point(0, 0), text_size, 90 * is_vertical)


def _draw_label(
    sheet: Sheet, rng: Random, style: PageStyle, class_style: ClassStyle, geometry: InstanceGeometry
) -> None:
    """Draw text beside the instance, most often at the class's offset. It may overlap the instance."""
    if rng.random() < 0.7:
        x, y = class_style.label_offset
    else:
        x, y = rng.uniform(-1.6, 1.6), rng.choice((-1.2, 1.2))
    text = _expand_text_pattern(rng, class_style.label_pattern)
    is_vertical = rng.random() < 0.25
    words = text.split()
    half_extent = np.array([0.4 * max(map(len, words)), 0.7 * len(words)]) * style.text_height
    if is_vertical:
        half_extent = half_extent[::-1]
    offset = np.subtract(geometry.to_page_point(x, y), geometry.center)
    clearance_ratio = rng.uniform(0.3, 1) if rng.random() < class_style.label_overlap_probability else 1
    position = geometry.center + offset + clearance_ratio * offset / np.abs(offset).max() * half_extent
    _draw_text_block(sheet, style, text, tuple(position), 1, 90 * is_vertical)


def _draw_pin_wire(
    sheet: Sheet,
    rng: Random,
    style: PageStyle,
    lead_tip: FloatArray,
    direction: FloatArray,
    instance_size: float,
) -> None:
    """Draw what is connected to one pin. It is built along the x axis, then rotated to `direction`."""
    branch_x = instance_size * rng.choice((0, 0, 0.1, 0.25, 0.5)) * rng.uniform(0.7, 1.3)
    length = 0.85 * style.symbol_size
    branch_y = length * rng.choice((-1, 1))
    selector = rng.random()
    wires = [make_line(0, 0, length, 0)]
    figures = []
    junction = [fill_stroke(make_circle(branch_x, 0, style.junction_radius))]
    if selector < 0.14:  # a corner
        wires = [make_line(0, 0, branch_x, 0, branch_x, branch_y)]
    elif selector < 0.26:  # ends on a perpendicular wire
        wires = [make_line(0, 0, branch_x, 0), make_line(branch_x, -length, branch_x, length)]
        figures = junction if selector < 0.22 else []
    elif selector < 0.38:  # a branch
        wires.append(make_line(branch_x, 0, branch_x, branch_y))
        figures = junction if selector < 0.35 else []
    elif selector < 0.41:  # an adjacent component
        size = style.symbol_size * rng.uniform(0.1, 0.25)
        wires = [make_line(0, 0, branch_x + size, 0)]
        figures = [*sample_small_figure(rng, (branch_x + 2.2 * size, 0), 1.2 * size)]
    elif selector < 0.44:  # a no-connect cross
        size = rng.uniform(1, 1.8) * style.junction_radius
        wires = [make_line(-size, -size, size, size), make_line(-size, size, size, -size)]
    elif selector < 0.46:
        figures = [fill_stroke(make_arrowhead((branch_x, 0), 180, 4 * style.junction_radius))]
    elif selector < 0.49:
        wires = []
    angle = math.degrees(math.atan2(direction[1], direction[0]))
    sheet.draw_strokes(*transform_shape(wires, tuple(lead_tip), angle), weight=style.wire_weight)
    sheet.draw_strokes(*transform_shape(figures, tuple(lead_tip), angle), weight=0.8)


def _draw_cable(sheet: Sheet, rng: Random, style: PageStyle, geometry: InstanceGeometry) -> None:
    """Draw a straight or curved, solid or dashed line from the instance's center, at any angle."""
    length = geometry.size / 2 + 0.8 * style.symbol_size
    cable = rng.choice((make_line(0, 0, length, 0), make_arc(0, 3 * length, 3 * length, 270, 290)))
    dashes = (round(0.45 * geometry.size, 1), round(0.15 * geometry.size, 1)) if rng.random() < 0.25 else ()
    strokes = transform_shape([cable], geometry.to_page_point(0, 0), rng.uniform(0, 360))
    sheet.draw_strokes(*strokes, weight=sample_log_uniform(rng, 0.6, 1.2), dashes=dashes)


def _draw_walls(sheet: Sheet, rng: Random, style: PageStyle, geometry: InstanceGeometry) -> None:
    """Draw a black, gray or outlined wall along one or two sides. It may have an opening, as for a door."""
    half_axes = geometry.half_axes[:: rng.choice((1, 1, -1))] * rng.choice((1, 1, 1, -1))
    wall_count = 1 + (rng.random() < 0.25)
    for normal, tangent in (half_axes, half_axes[::-1])[:wall_count]:
        half_depth = np.hypot(*normal)
        half_length = np.hypot(*tangent)
        near_face = half_depth + rng.choice((0, 0, rng.uniform(0, 0.15) * geometry.size))
        far_face = near_face + style.symbol_size * sample_log_uniform(rng, 0.08, 0.35)
        wall_end = half_length + 0.6 * style.symbol_size
        spans_with_opening = [(-wall_end, -half_length), (half_length, wall_end)]
        spans = rng.choice(([(-wall_end, wall_end)],) * 3 + (spans_with_opening,))
        if spans is spans_with_opening:
            near_face -= far_face - near_face
        if half_depth < 0.35 * half_length and rng.random() < 0.6:  # embedded in the wall, like a window
            near_face = -half_depth * rng.uniform(0.7, 1.4)
            far_face = half_depth
            spans = spans_with_opening
        unit_axes = np.array([normal / half_depth, tangent / half_length])
        selector = rng.random()
        for start, end in spans:
            points = make_rectangle(near_face, start, far_face, end).points @ unit_axes + geometry.center
            wall = Stroke(points, filled=selector < 0.5)
            sheet.draw_strokes(wall, weight=rng.choice((1, 1, 2)), color=(0.6 * (selector < 0.1),) * 3)


def _draw_crossing_object(sheet: Sheet, rng: Random, style: PageStyle, geometry: InstanceGeometry) -> None:
    """Draw text, a small symbol or lines across or next to the instance."""
    position = geometry.to_page_point(rng.uniform(-1.3, 1.3), rng.uniform(-1.3, 1.3))
    length = geometry.size / 2 + 0.7 * style.symbol_size
    angle = rng.choice((0, 90, 180, 270, rng.uniform(0, 360))) + math.degrees(style.skew)
    selector = rng.random()
    gap = style.symbol_size * sample_log_uniform(rng, 0.06, 0.4)
    if selector < 0.3:
        text = _expand_text_pattern(
            rng, rng.choice(("A99", "AAAAAA", "AAAAAAAA", "9999", "AAAA A99", "AA99_A"))
        )
        position = rng.choice((position, tuple((geometry.center + position) / 2)))
        _draw_text_block(
            sheet, style, text, position, sample_log_uniform(rng, 0.7, 1.3), rng.choice((0, 0, 90))
        )
        return
    if selector < 0.4:
        offset = rng.choice((-1, 1)) * (1 + rng.uniform(0.9, 1.2) * 0.7 * style.symbol_size / geometry.size)
        x, y = (offset, rng.uniform(-1, 1))[:: rng.choice((-1, 1))]
        shape = generate_design(rng).shape
        sheet.draw_strokes(
            *transform_shape(shape, geometry.to_page_point(x, y), angle, scale=0.35 * style.symbol_size)
        )
        return
    straight_line = make_line(-length, 0, length, 0)
    candidates = (
        [straight_line],
        [straight_line],
        [straight_line, make_line(-length, gap, length, gap)],
        [make_line(-length, 0, 0, 0, 0, length)],
        [make_arc(0, 1.5 * length, 1.5 * length, 230, 310)],
        [make_line(0, 0, length, 0)],
    )
    strokes = transform_shape(rng.choice(candidates), position, angle)
    is_dashed = rng.random() < 0.15
    dashes = (round(gap + 2 * style.stroke_width, 1), round(3 * style.stroke_width, 1)) if is_dashed else ()
    color = (rng.choice((0, 0, rng.uniform(0, 0.7))),) * 3
    sheet.draw_strokes(*strokes, weight=sample_log_uniform(rng, 0.6, 2), color=color, dashes=dashes)
