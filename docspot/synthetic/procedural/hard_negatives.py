"""Families of random symbol classes that differ by one small part, and so are mutual hard negatives."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np

from docspot.synthetic.procedural.distinctness import DesignRaster
from docspot.synthetic.procedural.sampling import sample_log_uniform
from docspot.synthetic.procedural.symbol_generators import SymbolDesign, generate_design, sample_small_figure
from docspot.synthetic.shapes import (
    Shape,
    Stroke,
    compute_bounds,
    fill_stroke,
    make_arrowhead,
    make_circle,
    make_line,
    make_rectangle,
    transform_shape,
)
from docspot.synthetic.stroke_font import make_glyph_shape
from docspot.utils.array_types import FloatArray

# One class: its canonical design, then designs with the same parts in jittered proportions.
type SymbolClass = list[SymbolDesign]
# Families of designs that were not generated: a design, then similar ones.
type SymbolLibrary = Sequence[Sequence[SymbolDesign]]

_MAX_DESIGNS_PER_CLASS = 5
_LIBRARY_PROBABILITY = 0.35  # of a family that is taken from the library
_PART_PROBABILITY = 0.2  # of a family with a member that is only a part of another
_MIN_DESIGN_EXTENT = 0.12  # design units, of the shorter side


class _JitteredRandom(Random):
    """Repeats the discrete choices of `seed`, but adds noise from `jitter_rng` to each `uniform` value."""

    def __init__(self, seed: int, jitter: float, jitter_rng: Random) -> None:
        super().__init__(seed)
        self._jitter = jitter
        self._jitter_rng = jitter_rng

    def uniform(self, a: float, b: float) -> float:
        offset = self._jitter * min(abs(b - a), 0.35) * self._jitter_rng.uniform(-1, 1)
        return min(max(super().uniform(a, b) + offset, min(a, b)), max(a, b))


def generate_distinct_classes(
    rng: Random, class_count: int, blur_ratio: float, proportion_jitter: float, library: SymbolLibrary = ()
) -> list[SymbolClass]:
    """Generate classes in families, no two of which match under rotation, reflection or stretching.

    Args:
        rng: The source of randomness.
        class_count: The length of the result.
        blur_ratio: The fraction of the typical symbol size within which two lines merge.
        proportion_jitter: The strength of the variation among a class's designs. 0 gives one design each.
        library: The source of some families, if it is not empty.
    """
    classes: list[SymbolClass] = []
    rasters: list[DesignRaster] = []
    while len(classes) < class_count:
        family_start = len(classes)
        if library and rng.random() < _LIBRARY_PROBABILITY:
            family = [[design] for design in _sample_library_family(rng, library)]
            family_start = class_count + len(family)  # its members do not share their strokes
        else:
            family = _generate_jittered_family(rng, proportion_jitter)
        for symbol_class in family:
            low, high = symbol_class[0].extent
            if (high - low).min() < _MIN_DESIGN_EXTENT:
                continue
            raster = DesignRaster(symbol_class[0], blur_ratio)
            if all(raster.differs_from(other, index >= family_start) for index, other in enumerate(rasters)):
                classes.append(symbol_class)
                rasters.append(raster)
    return classes[:class_count]


def _generate_jittered_family(rng: Random, proportion_jitter: float) -> list[SymbolClass]:
    """Generate one family several times with jitter, and drop each run whose discrete choices diverged."""
    seed = rng.getrandbits(32)
    families = []
    fingerprints = []
    for index in range(_MAX_DESIGNS_PER_CLASS if proportion_jitter else 1):
        jittered_rng = _JitteredRandom(seed, proportion_jitter * (index > 0), rng)
        family = _generate_family(jittered_rng)
        families.append(family)
        fingerprints.append((jittered_rng.getstate(), [len(design.shape) for design in family]))
    consistent_families = [
        family
        for family, fingerprint in zip(families, fingerprints, strict=True)
        if fingerprint == fingerprints[0]
    ]
    return [list(designs) for designs in zip(*consistent_families, strict=True)]


def _generate_family(rng: Random) -> list[SymbolDesign]:
    """Generate one design per class: some of a base design's variants, then mutations of those."""
    base = generate_design(rng)
    if not base.variants and rng.random() < 0.4:
        base = _add_strokes(base, _sample_decoration(rng, base))
    variants = rng.sample(base.variants, min(rng.randint(2, 4), len(base.variants)))
    members = [_add_strokes(base, variant) for variant in variants] or [base]
    mutation_count = rng.choice((0, 0, 0, 1) if variants else (0, 1, 1, 2, 2))
    for _ in range(mutation_count):
        members.append(_mutate_design(rng, rng.choice(members[:2])))
    if rng.random() < _PART_PROBABILITY:
        members.append(_extract_part(rng, members[0]))
    return members


def _sample_library_family(rng: Random, library: SymbolLibrary) -> list[SymbolDesign]:
    """Return a design of `library`, some similar ones, and sometimes a mutation or a part of it."""
    base, *similar = rng.choice(library)
    members = [base, *rng.sample(similar, min(rng.randint(1, 3), len(similar)))]
    if rng.random() < 0.4:
        members.append(_mutate_design(rng, base))
    if rng.random() < _PART_PROBABILITY:
        members.append(_extract_part(rng, base))
    relative_size = sample_log_uniform(rng, 0.9, 1.6)
    return [replace(member, relative_size=relative_size) for member in members]


def _extract_part(rng: Random, design: SymbolDesign) -> SymbolDesign:
    """Return a few consecutive strokes of `design` as a class: it also matches inside the whole symbol."""
    start = rng.randrange(len(design.shape))
    strokes = design.shape[start : start + rng.randint(1, 3)]
    if sum(len(stroke.points) for stroke in strokes) < 4:  # a line or a corner is no symbol
        return design
    center = np.reshape(compute_bounds(strokes, 0), (2, 2)).mean(axis=0)
    return SymbolDesign(transform_shape(strokes, tuple(-center)), relative_size=design.relative_size)


def _add_strokes(design: SymbolDesign, strokes: Shape) -> SymbolDesign:
    return replace(design, shape=[*design.shape, *strokes])


def _mutate_design(rng: Random, design: SymbolDesign) -> SymbolDesign:
    """Return `design` with one part added, removed, filled or unfilled."""
    if rng.random() < 0.22:
        return _add_minimal_detail(rng, design)
    selector = rng.random()
    shape = list(design.shape)
    index = rng.randrange(len(shape))
    stroke = shape[index]
    if selector < 0.12 and np.allclose(stroke.points[0], stroke.points[-1]):
        shape[index] = Stroke(stroke.points, not stroke.filled)
        return replace(design, shape=shape, has_tag=False)
    if 0.12 < selector < 0.22 and len(shape) > 2:
        return replace(design, shape=shape[:index] + shape[index + 1 :])
    if 0.22 < selector < (0.6 if design.relative_size < 0.7 else 0.28):
        return _add_strokes(design, _sample_composite_parts(rng, design))
    if selector > 0.88 and not design.pins and not design.has_tag:  # the same figure as a wire's terminal
        x, y = max(design.shape[0].points.tolist(), key=lambda point: point[1] - abs(point[0]))
        return replace(_add_strokes(design, [make_line(x, y, x, y + 1)]), pins=((x, y + 1, 0, 1),))
    return _add_strokes(design, _sample_decoration(rng, design))


def _add_minimal_detail(rng: Random, design: SymbolDesign) -> SymbolDesign:
    """Add a bubble at a pin, a hook at the end of a line, or an arrowhead on a line."""
    selector = rng.random()
    length = rng.uniform(0.2, 0.4)
    point_order = rng.choice((-1, 1))
    if selector < 0.3 and design.pins:
        index = rng.randrange(len(design.pins))
        x, y, dx, dy = design.pins[index]
        bubble = make_circle(x + length * dx / 2, y + length * dy / 2, length / 2)
        pins = (*design.pins[:index], (x + length * dx, y + length * dy, dx, dy), *design.pins[index + 1 :])
        return replace(_add_strokes(design, [bubble]), pins=pins)
    stroke = min(rng.choices(design.shape, k=2), key=lambda candidate: len(candidate.points))
    points = stroke.points[::point_order]
    angle = _compute_segment_angle(points[-2], points[-1])
    # A hook at a pin would look like a corner of the wire.
    ends_at_pin = any(np.allclose(points[-1], pin[:2]) for pin in design.pins)
    if selector < 0.75 and not ends_at_pin:
        hook = [make_line(0, 0, length, 0), make_line(length, 0, length, 0.7 * length)][
            : rng.choice((1, 1, 2))
        ]
        hook_angle = angle + rng.choice((-90, -50, 50, 90))
        return _add_strokes(design, transform_shape(hook, tuple(points[-1]), hook_angle))
    arrowhead = make_arrowhead(tuple(points[-2:].mean(axis=0)), angle, 1.3 * length, rng.uniform(0.25, 0.5))
    return _add_strokes(design, [fill_stroke(arrowhead)])


def _compute_segment_angle(start: FloatArray, end: FloatArray) -> float:
    """Return the direction from `start` to `end`, in degrees."""
    dx, dy = end - start
    return float(np.degrees(np.arctan2(dy, dx)))


def _sample_composite_parts(rng: Random, design: SymbolDesign) -> Shape:
    """Sample the other parts of a larger symbol that contains `design`, as a switch contains a contact."""
    (x0, y0), (x1, y1) = design.extent
    gap_y = rng.uniform(0.5, 1.8)
    gap_x = rng.uniform(0.25, 0.7)
    pitch = x1 - x0 + gap_x
    reflection = [
        Stroke(stroke.points * (1, -1) + (0, 2 * y0 - gap_y), stroke.filled) for stroke in design.shape
    ]
    neighbor = transform_shape(design.shape, (pitch, 0))
    candidates = (
        [*reflection, make_line((x0 + x1) / 2, y0, x1 + gap_x, y0 - gap_y - 0.4)],
        [*reflection, make_rectangle(x1 + gap_x, y0 + 0.6, x1 + gap_x + 0.2, y0 - gap_y - 0.6)],
        [
            *neighbor,
            *transform_shape(neighbor, (pitch, 0)),
            make_rectangle(x0 - gap_x, y0 - gap_x, 3 * (x1 + gap_x) - 2 * x0, y1 - gap_x),
        ],
        [make_circle((x0 + x1) / 2, (y0 + y1) / 2, float(np.hypot(x1 - x0, y1 - y0)) / 2 + gap_x / 2)],
        [*neighbor, make_rectangle(x0 - gap_x, y0 - gap_x, 2 * x1 - x0 + 2 * gap_x, (y0 + y1) / 2 + gap_x)],
        [
            make_line(0, y0, 0, y0 - gap_y),
            *sample_small_figure(rng, (0, y0 - gap_y - 0.8), rng.uniform(0.8, 1.3)),
        ],
    )
    return rng.choice(candidates)


def _sample_decoration(rng: Random, design: SymbolDesign) -> Shape:
    """Sample a small addition to `design`. If the design has a tag, its interior stays free for the text."""
    low, high = design.extent
    center = (low + high) / 2
    # The sides of the bounding box, relative to its center.
    right, bottom = ((high - low) / 2).tolist()
    left, top = -right, -bottom
    inner_radius = min(right, bottom)
    outline = design.shape[0].points - center
    size = sample_log_uniform(rng, 0.15, 0.4)
    sign = rng.choice((-1, 1))
    # A point on a random segment of a random stroke.
    points = rng.choice(design.shape).points - center
    index = rng.randrange(len(points) - 1)
    start, end = points[index], points[index + 1]
    x, y = (start + rng.choice((0, 0.5, rng.random())) * (end - start)).tolist()
    angle = _compute_segment_angle(start, end)
    diagonal_ratio = rng.choice((1, 0.707))
    diagonal_x, diagonal_y = diagonal_ratio * right, diagonal_ratio * bottom
    stem_length = rng.choice((0, rng.uniform(0.2, 0.8)))
    wave_xs = np.linspace(-0.6, 0.6, rng.choice((5, 9, 25)))
    tag_safe_decorations = (
        [make_line(left, 0, right, 0)],
        [make_line(left, offset, right, offset) for offset in (-0.08, 0.08)],
        [Stroke(outline * rng.choice((0.85, 1.18)))],
        [make_circle(0, 0, float(np.hypot(right, bottom)))],
        [make_rectangle(left, top, right, bottom)],
        [fill_stroke(make_circle(sign * (right + 1.2 * size), 0, 1.2 * size))],
        transform_shape([make_line(0, -size * (stem_length > 0), 0, 1.4 * size)], (x, y), angle),
        [fill_stroke(make_arrowhead((x, y), angle + 90 * (1 + sign), 1.3 * size))],
        [
            make_line(0, top, 0, top - stem_length),
            *sample_small_figure(rng, (0, top - stem_length - 1.3 * size), 1.3 * size),
        ],
        [*sample_small_figure(rng, (sign * (right + size), 0), size)],
        [make_line(sign * (right + size), top, sign * (right + size), bottom)],
        [make_line(sign * right * (1 - size), top, sign * right * (1 - size), bottom)],
        [
            make_line(right - size, top - 1.5 * size, right + size, top - 1.5 * size),
            make_line(right, top - 2.5 * size, right, top - size / 2),
        ],
    )
    interior_decorations = (
        [make_line(0, top, 0, bottom)],
        [make_line(-diagonal_x, diagonal_y, diagonal_x, -diagonal_y)],
        [make_line(-diagonal_x, slope * diagonal_y, diagonal_x, -slope * diagonal_y) for slope in (-1, 1)],
        [
            make_line(left - stem_length, 0, right + stem_length, 0),
            make_line(0, top - stem_length, 0, bottom + stem_length),
        ],
        [make_line(1.2 * left, ratio * bottom, 1.1 * right, ratio * bottom) for ratio in (-0.35, 0.35)],
        [make_circle(0, 0, inner_radius * rng.uniform(0.2, 0.7))],
        [fill_stroke(make_circle(0, 0, inner_radius * rng.uniform(0.15, 0.55)))],
        sample_small_figure(rng, (0, 0), inner_radius * rng.uniform(0.3, 0.75)),
        sample_small_figure(
            rng, (rng.uniform(-0.6, 0.6) * right, rng.uniform(-0.5, 0.5) * bottom), size * inner_radius
        ),
        [fill_stroke(Stroke(np.minimum(outline, rng.choice(((0, 9), (9, 0), (0, 0))))))],  # a half or quarter
        [
            make_line(ratio * right, 0.6 * top, ratio * right, 0.6 * bottom)
            for ratio in np.linspace(-0.6, 0.6, rng.randint(2, 5))
        ],
        [
            Stroke(
                np.column_stack(
                    [wave_xs * right, 0.35 * bottom * np.sin(wave_xs * np.pi / rng.choice((0.3, 0.6)))]
                )
            )
        ],
        [
            make_line(0.6 * left, 0, 0.6 * right, 0),
            fill_stroke(make_arrowhead((0.6 * right, 0), 0, 0.5 * inner_radius)),
        ],
        transform_shape(
            make_glyph_shape(rng.choice("AEFGHJKMPRSTVW")), (0, 0), scale=inner_radius * rng.uniform(0.9, 1.3)
        ),
    )
    candidates = tag_safe_decorations if design.has_tag else tag_safe_decorations + interior_decorations
    return transform_shape(rng.choice(candidates), tuple(center))
