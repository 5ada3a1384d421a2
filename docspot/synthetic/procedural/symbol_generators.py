"""Generators of random symbol designs in the styles of several trades.

A design is about two units long and lies around the origin. Its variants are the small additions that
distinguish the classes of one family.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import numpy as np

from docspot.synthetic.diagrams.symbol_library import SYMBOLS
from docspot.synthetic.procedural.sampling import sample_log_uniform
from docspot.synthetic.shapes import (
    Point,
    Shape,
    Stroke,
    compute_bounds,
    fill_stroke,
    join_strokes,
    make_arc,
    make_arrowhead,
    make_circle,
    make_line,
    make_polygon,
    make_rectangle,
    make_rounded_rectangle,
    transform_shape,
)
from docspot.synthetic.stroke_font import make_glyph_shape
from docspot.utils.array_types import FloatArray

type Pin = tuple[float, float, float, float]  # x, y of a wire's connection, then the wire's direction dx, dy


@dataclass(frozen=True, eq=False)
class SymbolDesign:
    """The geometry of one symbol class, or the common base of a family of classes."""

    shape: Shape
    pins: tuple[Pin, ...] = ()
    variants: tuple[Shape, ...] = ()  # adding one of these to `shape` gives one class of the family
    has_tag: bool = False  # whether each instance contains its own text
    relative_size: float = 1  # a multiple of the page's typical symbol size

    @property
    def extent(self) -> tuple[FloatArray, FloatArray]:
        """The minimum and maximum corners of the bounding box, each of shape (2,)."""
        box = np.array(compute_bounds(self.shape, 0))
        return box[:2], box[2:]


def generate_design(rng: Random) -> SymbolDesign:
    """Generate a design with a generator that is sampled by `_GENERATOR_WEIGHTS`."""
    generator = rng.choices(list(_GENERATOR_WEIGHTS), list(_GENERATOR_WEIGHTS.values()))[0]
    return generator(rng)


def sample_small_figure(rng: Random, position: Point, radius: float, fill_probability: float = 0.3) -> Shape:
    """Sample a closed outline of half width `radius` at `position`, rotated by a multiple of 90 degrees."""
    outline = _sample_outline(rng, rng.choice((1, 1, rng.uniform(0.4, 1))))
    if rng.random() < fill_probability:
        outline = fill_stroke(outline)
    return transform_shape([outline], position, 90 * rng.randrange(4), scale=radius)


def _sample_outline(rng: Random, half_height: float) -> Stroke:
    """Sample a closed outline that spans x from -1 to 1 and y from -`half_height` to `half_height`."""
    top, bottom = -half_height, half_height
    chamfer = min(half_height * rng.uniform(0.5, 1.2), 0.8)
    factories: list[Callable[[], Stroke]] = [
        *[lambda: make_rectangle(-1, top, 1, bottom)] * 4,
        *[lambda: make_circle(0, 0, 1, half_height)] * (5 if half_height > 0.5 else 1),
        lambda: make_rounded_rectangle(-1, top, 1, bottom, half_height * rng.uniform(0.15, 0.6)),
        lambda: make_rounded_rectangle(-1, top, 1, bottom, half_height * 0.99),
        lambda: make_polygon(-1, top, 1, 0, -1, bottom),
        lambda: make_polygon(-1, 0, 0, top, 1, 0, 0, bottom),
        lambda: make_polygon(
            -1, 0, chamfer - 1, top, 1 - chamfer, top, 1, 0, 1 - chamfer, bottom, chamfer - 1, bottom
        ),
        lambda: make_polygon(-1, top, 1 - chamfer, top, 1, 0, 1 - chamfer, bottom, -1, bottom),
        lambda: make_polygon(-1, top, 1, top * chamfer / 1.5, 1, bottom * chamfer / 1.5, -1, bottom),
        lambda: join_strokes(
            make_line(-1, bottom, -1, top), make_arc(1 - half_height, 0, half_height, -90, 90)
        ),
        lambda: join_strokes(make_arc(0, bottom, 1, 180, 360, 2 * half_height)),
        lambda: _sample_perturbed_ellipse(rng, half_height),
    ]
    return rng.choice(factories)()


def _sample_perturbed_ellipse(rng: Random, half_height: float) -> Stroke:
    angles = np.linspace(0, 2 * np.pi, 49)
    radii = 1 + sum(rng.uniform(-0.13, 0.13) * np.cos(harmonic * angles) for harmonic in (1, 2, 3, 4))
    return Stroke(np.column_stack([np.cos(angles) * radii, half_height * np.sin(angles) * radii]))


def _sample_arrowhead_factory(rng: Random, length: float) -> Callable[[Point, float], Shape]:
    """Sample an arrowhead style, and return a function that applies it to a tip and an angle."""
    half_width_ratio = rng.uniform(0.2, 0.5)
    is_filled = rng.random() < 0.75
    is_open = rng.random() < 0.15

    def make_head(tip: Point, angle: float) -> Shape:
        points = make_arrowhead(tip, angle, length, half_width_ratio).points
        return [Stroke(points[:3]) if is_open else Stroke(points, is_filled)]

    return make_head


def _make_inline_pins(x: float = 1) -> tuple[Pin, ...]:
    """Return a left and a right pin at ±`x` on the x axis."""
    return (-x, 0, -1, 0), (x, 0, 1, 0)


def _generate_enclosure(rng: Random) -> SymbolDesign:
    """Generate a single outline, with optional pins and tag."""
    half_height = rng.choice((1, 1, sample_log_uniform(rng, 0.25, 1), sample_log_uniform(rng, 0.1, 1)))
    side_pins = (*_make_inline_pins(), (0, -half_height, 0, -1), (0, half_height, 0, 1))
    input_ys = np.linspace(-0.55, 0.55, rng.randint(2, 3)).tolist()
    input_pins = tuple((-1, y * half_height, -1, 0) for y in input_ys)
    pins = rng.choice(
        (
            (),
            (),
            side_pins[:1],
            side_pins[:2],
            side_pins[:2],
            side_pins[2:],
            side_pins,
            (*input_pins, side_pins[1]),
        )
    )
    has_tag = rng.random() < 0.5
    size = (
        sample_log_uniform(rng, 0.9, 1.5) / half_height**0.3
        if has_tag
        else sample_log_uniform(rng, 0.45, 1.3)
    )
    return SymbolDesign([_sample_outline(rng, half_height)], pins, has_tag=has_tag, relative_size=size)


def _generate_small_outline(rng: Random) -> SymbolDesign:
    """Generate a hole or a ceiling light. The variants with a stem are terminals or wall lights."""
    tip_x = rng.uniform(1.8, 4.5)
    stem = make_line(1, 0, tip_x, 0)
    variants: tuple[Shape, ...] = [], [], [], [stem], [stem], [stem, make_line(-1, 0, -tip_x, 0)]
    outline = rng.choice((make_circle(0, 0, 1),) * 2 + (_sample_outline(rng, 1),))
    return SymbolDesign([outline], variants=variants, relative_size=sample_log_uniform(rng, 0.25, 0.55))


def _generate_inline_box(rng: Random) -> SymbolDesign:
    """Generate a narrow rectangle with two pins, which may contain a value."""
    half_height = rng.uniform(0.25, 0.45)
    shape = [make_rectangle(-1, -half_height, 1, half_height)]
    variants: tuple[Shape, ...] = [], [], [make_line(-1, 0, 1, 0)], [make_line(-0.9, 0.8, 0.9, -0.8)]
    size = sample_log_uniform(rng, 0.8, 1.4)
    return SymbolDesign(shape, _make_inline_pins(), variants, has_tag=True, relative_size=size)


def _generate_instrument_bubble(rng: Random) -> SymbolDesign:
    """Generate an outline that contains a tag. The variants add dividing lines or a square frame."""
    outline = rng.choice((make_circle(0, 0, 1), make_circle(0, 0, 1), _sample_outline(rng, 1)))
    half_gap = rng.uniform(0.04, 0.09)
    divider = make_line(-1, 0, 1, 0)
    frame = make_rectangle(-1, -1, 1, 1)
    double_divider = [make_line(-1, y, 1, y) for y in (-half_gap, half_gap)]
    variants: tuple[Shape, ...] = [], [], [divider], [divider], double_divider, [frame], [frame, divider]
    pins = rng.choice(((), _make_inline_pins(), ((0, 1, 0, 1),), ((0, 1, 0, 1), (0, -1, 0, -1))))
    size = sample_log_uniform(rng, 0.9, 1.5)
    return SymbolDesign([outline], pins, variants, has_tag=True, relative_size=size)


def _generate_meter(rng: Random) -> SymbolDesign:
    """Generate a source or a meter: an outline whose variants add a waveform, an arrow or a letter."""
    half_width = rng.uniform(0.35, 0.7)
    amplitude = rng.uniform(0.15, 0.4)
    xs = np.linspace(-1, 1, 41)
    waveforms = (
        np.sin(np.pi * xs),
        np.sign(np.sin(1.5 * np.pi * xs + 1.6)),
        xs % 1 * 2 - 1,
        np.sin(13 * xs) * (1 - xs**2),
    )
    dash_y = amplitude / 3
    direct_current_sign = [
        make_line(-half_width, -dash_y, half_width, -dash_y),
        *(make_line(x * half_width, dash_y, (x + 0.4) * half_width, dash_y) for x in (-1, -0.2, 0.6)),
    ]
    variants = (
        *([Stroke(np.column_stack([half_width * xs, amplitude * waveform]))] for waveform in waveforms),
        direct_current_sign,
        [make_line(0, 0.5, 0, -0.4), *_sample_arrowhead_factory(rng, 0.35)((0, -0.45), -90)],
        transform_shape(make_glyph_shape(rng.choice("AGJMSV")), (0, 0), scale=rng.uniform(0.6, 1.1)),
        [],
    )
    shape = [rng.choice((make_circle(0, 0, 1),) * 3 + (_sample_outline(rng, 1),))]
    if rng.random() < 0.4:  # a plus sign
        shape += [make_line(-0.15, -0.65, 0.15, -0.65), make_line(0, -0.8, 0, -0.5)]
    pins = rng.choice(((), *[((0, 1, 0, 1), (0, -1, 0, -1))] * 2))
    return SymbolDesign(shape, pins, variants, relative_size=sample_log_uniform(rng, 0.8, 1.3))


def _generate_flow_arrow(rng: Random) -> SymbolDesign:
    half_height = rng.uniform(0.3, 0.9)
    triangle = make_polygon(-1, -half_height, 1, 0, -1, half_height)
    variants: tuple[Shape, ...] = [fill_stroke(triangle)], [fill_stroke(triangle)], []
    pins = rng.choice((_make_inline_pins(), _make_inline_pins()[:1]))
    return SymbolDesign([triangle], pins, variants, relative_size=sample_log_uniform(rng, 0.35, 0.7))


def _generate_furniture(rng: Random) -> SymbolDesign:
    """Generate an outline with up to five details, most of which are mirrored about the x axis."""
    half_height = sample_log_uniform(rng, 0.3, 1)
    outline = _sample_outline(rng, half_height)
    shape = [outline]
    for _ in range(rng.randint(1, 5)):
        x = rng.uniform(-1, 1)
        y = rng.choice((0, rng.uniform(0, half_height)))
        sign = rng.choice((-1, 1))
        details = (
            [Stroke(outline.points * rng.uniform(0.55, 0.9) + (rng.choice((0, 0.08)), 0))],
            sample_small_figure(
                rng, (0.7 * x, 0.7 * y), half_height * sample_log_uniform(rng, 0.08, 0.6), 0.08
            ),
            sample_small_figure(
                rng, (x, half_height * 1.1), half_height * sample_log_uniform(rng, 0.15, 0.5), 0.05
            ),
            [make_rounded_rectangle(sign, -half_height, sign * 1.3, half_height, 0.03 * sign)],
            [make_line(x, -half_height, x, half_height)],
            [make_line(x, -half_height, sign, y)],
        )
        detail = rng.choice(details)
        shape += detail
        if rng.random() < 0.7:
            shape += [Stroke(stroke.points * (1, -1), stroke.filled) for stroke in detail]
    return SymbolDesign(shape, has_tag=rng.random() < 0.1, relative_size=sample_log_uniform(rng, 1, 1.9))


def _generate_door(rng: Random) -> SymbolDesign:
    leaf_thickness = rng.choice((0.001, rng.uniform(0.04, 0.14)))
    shape = [make_rectangle(-1, -1, -1 + leaf_thickness, 1), make_arc(-1, 1, 2, -90, 0)]
    return SymbolDesign(shape, variants=([], [make_line(-1, 1, 1, 1)]), relative_size=1.4)


def _generate_valve(rng: Random) -> SymbolDesign:
    half_height = rng.uniform(0.4, 0.7)
    ball_radius = rng.uniform(0.2, 0.42)
    stem_top = -rng.uniform(0.8, 1.5)
    port = make_polygon(0, 0, -1, -half_height, -1, half_height)
    ports = [port, *transform_shape([port], (0, 0), rng.choice((180, 180, 180, 180, 270)))]
    check_valve = [make_line(-1, half_height, -1, -half_height, 1, half_height, 1, -half_height)]
    bodies = ports, ports, ports, [fill_stroke(stroke) for stroke in ports], check_valve
    stem = make_line(0, 0, 0, stem_top)
    variants: tuple[Shape, ...] = (
        [],
        [make_circle(0, 0, ball_radius)],
        [fill_stroke(make_circle(0, 0, ball_radius))],
        [fill_stroke(port)],
        [make_line(0, -half_height, 0, half_height)],
        transform_shape([port], (0, 0), 90),
        [stem, make_line(-0.5, stem_top, 0.5, stem_top)],
        [stem, join_strokes(make_arc(0, stem_top, 0.7, 180, 360, 0.8))],
        [stem, make_rectangle(-0.45, stem_top - 0.9, 0.45, stem_top)],
        [make_arc(0, 0.3, 1.2, 215, 325)],
    )
    return SymbolDesign(rng.choice(bodies), _make_inline_pins(), variants)


def _generate_resistor_or_inductor(rng: Random) -> SymbolDesign:
    peak_count = rng.randint(5, 9)
    amplitude = rng.uniform(0.2, 0.5)
    if rng.random() < 0.65:
        xs = np.r_[-1, (np.arange(peak_count) + 0.5) / peak_count * 2 - 1, 1]
        ys = np.r_[0, amplitude * (-1) ** np.arange(peak_count), 0]
        shape = [Stroke(np.column_stack([xs, ys]))]
    else:
        loop_count = peak_count // 2
        shape = [
            make_arc((2 * index + 1) / loop_count - 1, 0, 1 / loop_count, 180, 360, 0.7 + 2 * amplitude)
            for index in range(loop_count)
        ]
    variants: tuple[Shape, ...] = (
        [],
        [],
        [make_line(-0.7, 0.7, 0.7, -0.7), make_arrowhead((0.7, -0.7), -45, 0.3)],
        [make_line(-1, -amplitude - 0.25, 1, -amplitude - 0.25)],
        [make_rectangle(-1, -1.3 * amplitude, 1, 1.3 * amplitude)],
    )
    return SymbolDesign(shape, _make_inline_pins(), variants, relative_size=sample_log_uniform(rng, 0.7, 1.2))


def _generate_capacitor(rng: Random) -> SymbolDesign:
    """Generate the left plate of a capacitor or battery. The variants add the right plate."""
    half_gap = rng.uniform(0.15, 0.45)
    thickness = rng.choice((0, 0, rng.uniform(0.08, 0.35)))
    plate = fill_stroke(make_rectangle(half_gap, -1, half_gap + thickness, 1))
    plus_sign = [
        make_line(-half_gap - 0.85, -0.65, -half_gap - 0.35, -0.65),
        make_line(-half_gap - 0.6, -0.9, -half_gap - 0.6, -0.4),
    ]
    curved_plate = make_arc(half_gap + 1.7, 0, 1.7, 144, 216)
    variants = (
        [plate],
        [plate],
        [plate, *plus_sign],
        [curved_plate],
        [curved_plate, *plus_sign],
        [make_line(half_gap, -0.5, half_gap, 0.5)],
        [make_rectangle(half_gap, -1, half_gap + 0.4, 1)],
    )
    shape = transform_shape([plate], (0, 0), 180)
    size = sample_log_uniform(rng, 0.55, 1)
    return SymbolDesign(shape, _make_inline_pins(half_gap), variants, relative_size=size)


def _generate_diode(rng: Random) -> SymbolDesign:
    bottom = rng.uniform(0.8, 1.2)
    top = -bottom
    hook = rng.uniform(0.25, 0.55)  # the length of a hook at an end of the cathode
    anode = Stroke(make_polygon(-1, top, 1, 0, -1, bottom).points, filled=rng.random() < 0.5)
    light_ray = [make_line(0, 0, 0.8, 0.8), *_sample_arrowhead_factory(rng, 0.45)((0.8, 0.8), 45)]
    ray_x = rng.uniform(-0.6, 1.4)
    min_ray_y = rng.uniform(0.9, 1.5)
    light_rays = [
        stroke
        for x in (ray_x, ray_x + 0.8)
        for stroke in transform_shape(light_ray, (x, max(min_ray_y, 1.4 - x)))
    ]
    variants: tuple[Shape, ...] = (
        [],
        [],
        [],
        light_rays,
        [make_line(1, top, 1 - hook, top)],
        [make_line(1, top, 1 - hook, top - hook / 2), make_line(1, bottom, 1 + hook, bottom + hook / 2)],
        [
            make_line(1, top, 1 - hook, top, 1 - hook, top + hook),
            make_line(1, bottom, 1 + hook, bottom, 1 + hook, bottom - hook),
        ],
        transform_shape([anode], (2, 0), 180),
    )
    shape = [anode, make_line(1, top, 1, bottom)]
    if rng.random() < 0.4:
        shape.append(make_line(-1, 0, 1, 0))
    return SymbolDesign(shape, _make_inline_pins(), variants, relative_size=sample_log_uniform(rng, 0.5, 0.9))


def _generate_bipolar_transistor(rng: Random) -> SymbolDesign:
    """Generate a transistor whose two variants differ in the direction of the emitter's arrowhead."""
    base_half_height = rng.uniform(0.55, 0.9)
    emitter_y = rng.uniform(0.1, 0.4)  # where the emitter meets the base
    terminal_x = rng.uniform(0.7, 1.3)
    head_length = rng.uniform(0.3, 0.65)
    emitter_dy = 0.9 - emitter_y
    emitter_angle = math.degrees(math.atan2(emitter_dy, terminal_x))
    make_head = _sample_arrowhead_factory(rng, head_length)
    inward_fraction = rng.uniform(0.05, 0.35)  # each fraction locates a tip along the emitter
    base_thickness = rng.choice((0, rng.uniform(0.03, 0.14)))
    shape = [
        fill_stroke(make_rectangle(-base_thickness, -base_half_height, 0, base_half_height)),
        *(make_line(0, sign * emitter_y, terminal_x, sign * 0.9, terminal_x, sign * 1.1) for sign in (-1, 1)),
    ]
    if rng.random() < 0.4:
        shape.append(make_circle(terminal_x * 0.35, 0, 1.15))
    shape.append(make_line(-0.6, 0, 0, 0))
    head_fraction = head_length / math.hypot(terminal_x, emitter_dy)
    outward_fraction = rng.choice((1, 1, rng.uniform(0.7, 1)))
    inward_fraction = rng.choice((inward_fraction, max(outward_fraction - head_fraction, 0.05)))
    variants = tuple(
        make_head((fraction * terminal_x, emitter_y + fraction * emitter_dy), emitter_angle + rotation)
        for fraction, rotation in ((outward_fraction, 0), (inward_fraction, 180))
    )
    pins = (-0.6, 0, -1, 0), (terminal_x, -1.1, 0, -1), (terminal_x, 1.1, 0, 1)
    return SymbolDesign(shape, pins, variants)


def _generate_field_effect_transistor(rng: Random) -> SymbolDesign:
    """Generate a transistor whose two variants differ in an arrowhead's direction or in a gate bubble."""
    gate_gap = rng.uniform(0.15, 0.35)
    source_y = rng.uniform(0.45, 0.75)
    terminal_x = rng.uniform(0.5, 1.1)
    channel_half_height = source_y * rng.uniform(1, 1.4)
    thickness = rng.choice((0, rng.uniform(0.03, 0.1)))
    head_length = rng.uniform(0.28, min(0.8, terminal_x))
    bubble_radius = rng.uniform(0.12, 0.26)
    make_head = _sample_arrowhead_factory(rng, head_length)
    gate_half_height = source_y * rng.uniform(0.7, 1.1)
    outward_tip_x = rng.choice(
        (terminal_x, rng.uniform(head_length, terminal_x), (terminal_x + head_length) / 2)
    )
    inward_tip_x = rng.choice(
        (0.08, outward_tip_x - head_length, outward_tip_x - head_length, terminal_x - outward_tip_x)
    )
    gate_x = -gate_gap - thickness
    shape = [
        fill_stroke(make_rectangle(0, -channel_half_height, thickness, channel_half_height)),
        fill_stroke(make_rectangle(gate_x, -gate_half_height, -gate_gap, gate_half_height)),
        *(
            make_line(0, sign * source_y, terminal_x, sign * source_y, terminal_x, sign * 1.1)
            for sign in (-1, 1)
        ),
    ]
    variants: tuple[Shape, ...]
    selector = rng.random()
    gate_pin_x = gate_x
    if selector < 0.25:  # arrowhead on the body terminal
        shape.append(make_line(0, 0, terminal_x, 0, terminal_x, source_y * (selector < 0.2)))
        variants = make_head((outward_tip_x, 0), 0), make_head((inward_tip_x, 0), 180)
    elif selector < 0.6:  # bubble on the gate
        bubble_half_width = bubble_radius * rng.choice((1, 1, rng.uniform(0.5, 1)))
        gate_pin_x -= 2 * bubble_half_width
        bubble = make_circle(
            gate_x - bubble_half_width, 0, bubble_half_width, bubble_radius / bubble_half_width
        )
        variants = [make_line(gate_x, 0, gate_pin_x, 0)], [bubble]
    else:  # arrowhead on the source
        variants = make_head((outward_tip_x, source_y), 0), make_head((inward_tip_x, source_y), 180)
    has_envelope = selector < 0.15
    if has_envelope:
        envelope = make_circle(terminal_x * 0.4, 0, 1.2)
        body_diode_wire = make_line(terminal_x, -0.8, 1.2, -0.8, 1.2, 0.8, terminal_x, 0.8)
        shape += [envelope, body_diode_wire][: rng.randint(1, 2)]
    pins = (gate_pin_x, 0, -1, 0), (terminal_x, -1.1, 0, -1), (terminal_x, 1.1, 0, 1)
    return SymbolDesign(shape, pins, variants, relative_size=1 + 0.4 * has_envelope)


def _generate_terminal(rng: Random) -> SymbolDesign:
    """Generate a stem whose variants add the head of a supply, a ground or a test point."""
    radius = rng.uniform(0.35, 0.9)
    height = rng.uniform(0.5, 1)
    triangle = make_polygon(-radius, 0, radius, 0, 0, -height)
    semicircle = make_arc(0, -radius, radius, 0, 180)
    earth_ground = [
        make_line(-radius * step / 3, (step - 3) * height / 2.5, radius * step / 3, (step - 3) * height / 2.5)
        for step in (1, 2, 3)
    ]
    chassis_ground = [
        make_line(-radius, 0, radius, 0),
        *(make_line(x * radius, 0, x * radius - 0.25, -0.5) for x in (-1, -0.33, 0.33, 1)),
    ]
    variants = (
        [make_circle(0, -0.45, 0.45)],
        [make_circle(0, -0.45, 0.45)],
        [make_line(0, 0, 0, -height), make_line(-radius, -height, radius, -height)],
        [triangle],
        [fill_stroke(triangle)],
        [make_line(0, 0, 0, -1), make_line(-0.6 * radius, height - 1, 0, -1, 0.6 * radius, height - 1)],
        [make_polygon(0, 0, -radius, -height / 2, 0, -height, radius, -height / 2)],
        earth_ground,
        chassis_ground,
        [semicircle],
        [fill_stroke(join_strokes(semicircle))],
        sample_small_figure(rng, (0, -radius), radius),
    )
    size = sample_log_uniform(rng, 0.4, 0.8)
    return SymbolDesign([make_line(0, 0, 0, 1)], ((0, 1, 0, 1),), variants, relative_size=size)


def _generate_outlet(rng: Random) -> SymbolDesign:
    """Generate a circular or semicircular outlet whose variants add prongs, bars and fills."""
    radius = rng.uniform(0.5, 0.8)
    prong_offset = rng.uniform(0.3, 0.55)  # in radii
    prong_length = rng.uniform(0.5, 1.2)
    is_circle = rng.random() < 0.5
    body = make_circle(0, 0, radius) if is_circle else join_strokes(make_arc(0, 0, radius, 180, 360))
    if rng.random() < (0.1 if is_circle else 0.5):
        body = fill_stroke(body)
    root_sign = rng.choice((-1, 1, 1)) if is_circle else -1  # 1 if the prongs cross the body

    def make_prongs(*offsets: float) -> Shape:
        return [
            make_line(
                x * radius, root_sign * radius * math.sqrt(1 - x * x), x * radius, -radius - prong_length
            )
            for x in offsets
        ]

    prong_pair = make_prongs(-prong_offset, prong_offset)
    crossbars = (
        transform_shape(prong_pair, (0, 0), 90)
        if is_circle
        else [make_line(-radius, 0.3 * radius, radius, 0.3 * radius)]
    )
    right_half = join_strokes(
        make_arc(0, 0, radius, 270, 450 if is_circle else 360), make_line(0, 0, 0, -radius)
    )
    variants: tuple[Shape, ...] = (
        make_prongs(0),
        prong_pair,
        prong_pair,
        make_prongs(-prong_offset, 0, prong_offset),
        [*prong_pair, make_line(-1.3 * radius, -radius, 1.3 * radius, -radius)],
        [*prong_pair, *crossbars],
        [*prong_pair, fill_stroke(right_half)],
        [*prong_pair, make_rectangle(-radius, -radius, radius, radius * is_circle)],
    )
    return SymbolDesign([body], (), variants, relative_size=sample_log_uniform(rng, 0.55, 1))


def _generate_gate(rng: Random) -> SymbolDesign:
    """Generate an amplifier or a logic gate."""
    half_height = rng.uniform(0.7, 1.1)
    bubble_radius = rng.uniform(0.1, 0.2)
    front_arc = make_arc(0, 0, 1, -90, 90, half_height)
    triangle = make_polygon(-1, -half_height, 1, 0, -1, half_height)
    and_gate = join_strokes(make_line(-1, half_height, -1, -half_height), front_arc)
    or_gate = join_strokes(front_arc, Stroke(make_arc(-1, 0, 0.4, -90, 90, half_height / 0.4).points[::-1]))
    body = rng.choice((triangle, triangle, triangle, and_gate, or_gate))
    polarity_signs = [make_line(-0.8, y * half_height, -0.5, y * half_height) for y in (-0.4, 0.4)]
    polarity_signs.append(make_line(-0.65, 0.4 * half_height - 0.15, -0.65, 0.4 * half_height + 0.15))
    input_ys = rng.choice(((0,), (-0.4, 0.4), (-0.4, 0.4)))
    output_x = 1 + 2 * bubble_radius
    pins: tuple[Pin, ...] = (*((-1, y * half_height, -1, 0) for y in input_ys), (output_x, 0, 1, 0))
    if body is triangle and rng.random() < 0.5:  # supply pins
        pins += (0, -half_height / 2, 0, -1), (0, half_height / 2, 0, 1)
    output_lead = make_line(1, 0, output_x, 0)
    variants = (
        [output_lead],
        [make_circle(1 + bubble_radius, 0, bubble_radius)],
        [output_lead, *polarity_signs],
        [output_lead, make_arc(-1.25, 0, 0.3, -90, 90, half_height / 0.3)],
    )
    has_tag = rng.random() < 0.25
    return SymbolDesign([body], pins, variants, has_tag, relative_size=sample_log_uniform(rng, 0.9, 1.7))


def _generate_random_walk(rng: Random) -> SymbolDesign:
    """Generate lines, arcs and figures along a random walk on a grid, with an optional symmetry."""
    grid = -1, -0.5, 0, 0.5, 1
    position = 0.0, 0.0
    shape = [make_line(-0.5, 0, 0, 0)]
    for _ in range(rng.randint(2, 6)):
        target = rng.choice(((position[0], rng.choice(grid)), (rng.choice(grid), position[1])))
        if rng.random() >= 0.7:
            target = rng.choice(grid), rng.choice(grid)
        start_angle = 90 * rng.randrange(4)
        segment = make_line(*position, *target)
        figure = sample_small_figure(rng, target, rng.uniform(0.2, 0.5))
        arc = make_arc(
            *position, rng.uniform(0.4, 0.9), start_angle, start_angle + rng.choice((90, 180, 360))
        )
        shape += rng.choice(([segment], [segment], [segment, *figure], [arc]))
        if rng.random() < 0.6:
            position = target
    symmetry_order = 1 + rng.choice((0, 0, 1, 1, 2, 3))
    if symmetry_order == 2:
        repeats = transform_shape(shape, (0, 0), mirrored=True)
    else:
        angles = (360 * step / symmetry_order for step in range(1, symmetry_order))
        repeats = [stroke for angle in angles for stroke in transform_shape(shape, (0, 0), angle)]
    return SymbolDesign([*shape, *repeats])


def _generate_library_symbol(rng: Random) -> SymbolDesign:
    """Normalize a symbol of the fixed library, with a random aspect ratio."""
    shape = rng.choice(list(SYMBOLS.values()))
    low, high = SymbolDesign(shape).extent
    scales = 2 / (high - low).max() * np.array([1, sample_log_uniform(rng, 0.8, 1.25)])
    shape = [Stroke((stroke.points - (low + high) / 2) * scales, stroke.filled) for stroke in shape]
    max_x = SymbolDesign(shape).extent[1][0]
    return SymbolDesign(shape, rng.choice(((), _make_inline_pins(max_x))))


_GENERATOR_WEIGHTS: dict[Callable[[Random], SymbolDesign], float] = {
    _generate_enclosure: 18,
    _generate_small_outline: 4,
    _generate_inline_box: 5,
    _generate_instrument_bubble: 6,
    _generate_meter: 6,
    _generate_flow_arrow: 2,
    _generate_furniture: 10,
    _generate_door: 2,
    _generate_valve: 8,
    _generate_resistor_or_inductor: 8,
    _generate_capacitor: 6,
    _generate_diode: 13,
    _generate_bipolar_transistor: 13,
    _generate_field_effect_transistor: 24,
    _generate_terminal: 10,
    _generate_outlet: 6,
    _generate_gate: 4,
    _generate_random_walk: 7,
    _generate_library_symbol: 7,
}
