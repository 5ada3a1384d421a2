"""The random drawing parameters of a training page and of each symbol class on it. Lengths are in pixels."""

from dataclasses import dataclass, replace
from random import Random

import numpy as np

from docspot.synthetic.canvas import FONTS
from docspot.synthetic.procedural.sampling import sample_log_uniform
from docspot.synthetic.procedural.symbol_generators import SymbolDesign
from docspot.synthetic.shapes import Point

COMMON_WORDS = (
    "VCC",
    "GND",
    "+5V",
    "+3.3V",
    "10k",
    "100nF",
    "OUT",
    "ROOM",
    "CLO",
    "Vdd",
    "4k7",
    "10uF",
    "DOOR",
)
# In a text pattern, A stands for any uppercase letter and 9 for any digit.
_TAG_PATTERNS = "AA 999", "AAA 999", "AAA 9999A", "99", "A99", "9 A999", "99A", "AAAA_9"
_LABEL_PATTERNS = "", "A9", "A99", "A99 999A", "AA-9999"


@dataclass(frozen=True)
class PageStyle:
    """The parameters that everything on one page shares."""

    symbol_size: float  # of a typical symbol
    stroke_width: float  # at a weight of 1
    text_height: float
    font: str  # empty for the stroke font
    wire_weight: float  # of wires and pipes, as a multiple of `stroke_width`
    junction_radius: float
    clutter_probability: float  # that an object crosses an instance
    free_rotation_probability: float  # that an instance's angle is not a multiple of 90 degrees
    skew: float  # radians
    legend_scale: float  # of the first instance of each class
    snap_step: float  # vertices are rounded to this grid, as in a screenshot; 0 disables it
    # The strengths of the variation among the instances of one class:
    scale_jitter: float
    proportion_jitter: float
    aspect_jitter: float
    coarse_warp: float
    fine_warp: float
    weight_jitter: float
    fade_probability: float  # that an instance is drawn in gray


@dataclass(frozen=True)
class ClassStyle:
    """The parameters that all instances of one class share. Gray levels run from 0 (black) to 1 (white)."""

    weight: float  # a multiple of the page's stroke width
    stroke_gray: float
    fill_gray: float  # 0 for no fill
    is_dashed: bool
    lead_length: float  # design units
    tag_pattern: str  # of the text inside the symbol; empty for none
    tag_probability: float
    label_pattern: str  # of the text beside the symbol; empty for none
    label_overlap_probability: float
    label_offset: Point  # in half sides of the symbol's box
    has_pin_numbers: bool
    wall_probability: float  # that an instance is adjacent to a wall
    cable_probability: float  # that a cable ends at an instance's center, as for lights on a wiring plan
    row_probability: float  # that an instance is repeated in a row
    series_probability: float  # that such a row is connected in series
    row_pitch: float  # a multiple of the symbol's extent along the row
    context_seeds: tuple[int, ...]  # of clutter that recurs, as when a detail is pasted many times
    repeated_context_probability: float  # that an instance's clutter comes from one of `context_seeds`


def sample_page_style(rng: Random) -> PageStyle:
    """Sample the style of the first page of a set."""

    def sample_optional(probability: float, low: float, high: float) -> float:
        """Sample uniformly from `low` to `high` with `probability`, and return 0 otherwise."""
        return rng.uniform(low, high) * (rng.random() < probability)

    symbol_size = sample_log_uniform(rng, 22, 100)
    stroke_width = float(np.clip(symbol_size / sample_log_uniform(rng, 13, 48), rng.uniform(0.8, 1.3), 5))
    is_hand_drawn = rng.random() < 0.35
    return PageStyle(
        symbol_size=symbol_size,
        stroke_width=stroke_width,
        text_height=max(symbol_size * sample_log_uniform(rng, 0.17, 0.45), 4 * stroke_width, 5),
        font=rng.choice(("",) * 4 + FONTS),
        wire_weight=rng.choice((1, 1, 1, sample_log_uniform(rng, 0.6, 1.3), sample_log_uniform(rng, 1, 2.8))),
        junction_radius=stroke_width * rng.uniform(1.6, 3.6),
        clutter_probability=rng.choice((0.02, 0.02, 0.05, 0.05, 0.12, 0.25, 0.5)),
        free_rotation_probability=sample_optional(0.25, 0, 1),
        skew=sample_optional(0.25, -0.025, 0.025),
        legend_scale=1 + sample_optional(0.08, 0.2, 1),
        snap_step=sample_optional(0.14, 1, min(max(stroke_width, 1.2), symbol_size / 14)),
        scale_jitter=is_hand_drawn * sample_optional(0.7, 0.01, 0.13),
        proportion_jitter=is_hand_drawn * sample_optional(0.6, 0.2, 0.9),
        aspect_jitter=is_hand_drawn * sample_optional(0.7, 0.03, 0.36),
        coarse_warp=is_hand_drawn * sample_optional(0.45, 0.005, 0.05),
        fine_warp=is_hand_drawn * sample_optional(0.25, 0.01, 0.04),
        weight_jitter=sample_optional(0.6 if is_hand_drawn else 0.12, 0.05, 0.35),
        fade_probability=sample_optional(0.1, 0.1, 0.5),
    )


def perturb_page_style(rng: Random, style: PageStyle) -> PageStyle:
    """Sample the style of another page of the same set, whose scale, stroke width and font may differ."""
    scale = sample_log_uniform(rng, 0.7, 1.4) if rng.random() < 0.3 else 1
    stroke_scale = sample_log_uniform(rng, 0.55, 1.9) if rng.random() < 0.45 else 1
    if rng.random() < 0.1:  # plotted at another scale, with the same pen
        scale = sample_log_uniform(rng, max(0.4, 20 / style.symbol_size), min(2.5, 140 / style.symbol_size))
        stroke_scale = 1 / scale
    symbol_size = scale * style.symbol_size
    return replace(
        style,
        symbol_size=symbol_size,
        stroke_width=float(np.clip(scale * stroke_scale * style.stroke_width, 0.8, symbol_size / 11)),
        text_height=scale * style.text_height * rng.choice((1, sample_log_uniform(rng, 0.8, 1.25))),
        font=rng.choice((style.font, style.font, rng.choice(FONTS))),
        skew=-style.skew * rng.random(),
        legend_scale=1,
    )


def sample_class_style(rng: Random, style: PageStyle, design: SymbolDesign) -> ClassStyle:
    """Sample the style of the class whose canonical design is `design`."""
    label_offset = rng.choice((-1, 1)) * rng.uniform(0.8, 1.8)
    return ClassStyle(
        weight=rng.choice((1, 1, sample_log_uniform(rng, 0.7, 1.8))),
        stroke_gray=rng.choice((0, 0, 0, rng.uniform(0, 0.4))),
        fill_gray=rng.uniform(0.75, 0.92) * (rng.random() < 0.07),
        is_dashed=rng.random() < 0.02 and style.symbol_size > 25 * style.stroke_width,
        lead_length=rng.choice((0, 0, rng.uniform(0.1, 0.6), rng.uniform(0.3, 1.3) / design.relative_size)),
        tag_pattern=rng.choice(_TAG_PATTERNS) * design.has_tag,
        tag_probability=rng.choice((0.95, 0.95, 0.7, 0.4)),
        label_overlap_probability=rng.choice((0.1, 0.1, 0.1, 0.1, 0.6)),
        label_pattern=rng.choice((*_LABEL_PATTERNS, rng.choice(COMMON_WORDS).lower())),
        label_offset=rng.choice(((label_offset, 0), (0, label_offset), (label_offset, -0.8), (0.9, 0.1))),
        has_pin_numbers=rng.random() < 0.15,
        wall_probability=rng.choice((0, 0.5, 0.9)) * (not design.pins),
        cable_probability=rng.choice((0, 0, 0, 0.4, 0.7)) * (not design.pins),
        row_probability=rng.choice((0, 0, 0.1, 0.4)),
        series_probability=rng.choice((0, 1, 1)),
        row_pitch=rng.choice((1.2 if design.pins else 1.0, rng.uniform(1.08, 1.6))),
        context_seeds=tuple(rng.getrandbits(32) for _ in range(rng.randint(2, 4))),
        repeated_context_probability=rng.choice((0, 0.5, 0.8, 1, 1)),
    )
