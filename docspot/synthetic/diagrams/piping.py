"""Piping and instrumentation diagrams: vessels, pipes, valves and tagged instruments."""

from itertools import batched, pairwise
from random import Random
from typing import NamedTuple

from docspot.synthetic.canvas import A3, WHITE, Sheet
from docspot.synthetic.diagrams.symbol_library import PIPING_SYMBOLS
from docspot.synthetic.diagrams.title_block import draw_frame
from docspot.synthetic.shapes import (
    Point,
    fill_stroke,
    make_circle,
    make_line,
    make_polygon,
    make_rounded_rectangle,
)
from docspot.utils.array_types import Box

_FITTING_WEIGHTS = {  # relative sampling frequencies
    "gate-valve": 6,
    "closed-valve": 1.5,
    "globe-valve": 2.5,
    "ball-valve": 2.5,
    "check-valve": 2,
    "control-valve": 2,
    "reducer": 1.5,
    "strainer": 1,
    "flow-arrow": 3,
}
_INSTRUMENT_LABELS = "instrument", "instrument", "panel-instrument", "shared-display"
_INSTRUMENT_FUNCTIONS = "PI", "PT", "TI", "TT", "FT", "FIC", "LT", "PSV"
_SERVICE_CODES = "CW", "HPS", "LPS", "PA", "FW", "DR"
_PIPE_SPACING = 30.0  # mm between horizontal pipes: enough for an instrument bubble and its stem
_PIPE_WEIGHT = 1.7


class _HorizontalPipe(NamedTuple):
    left: float
    right: float
    y: float


def generate_piping_diagram(rng: Random) -> Sheet:
    """Generate an A3 diagram of three vessels, with horizontal pipes that risers connect."""
    sheet = Sheet(A3, stroke_width=rng.uniform(0.16, 0.28), text_height=rng.uniform(1.5, 1.8))
    drawing_area = draw_frame(sheet, rng, "PIPING DIAGRAM", [*_FITTING_WEIGHTS, *_INSTRUMENT_LABELS[1:]])
    x0, y0, x1, y1 = drawing_area
    pipe_ys = [y0 + 24 + _PIPE_SPACING * index for index in range(int((y1 - y0 - 8) / _PIPE_SPACING))]
    vessels = _draw_vessels(sheet, rng, drawing_area, pipe_ys)
    pipes = []
    for y in pipe_ys:
        crossed_vessels = sorted(vessel for vessel in vessels if vessel[1] < y < vessel[3])
        end_xs = [x0 + 20, *(x for vessel in crossed_vessels for x in (vessel[0], vessel[2])), x1 - 20]
        pipes += [_HorizontalPipe(left, right, y) for left, right in batched(end_xs, 2, strict=True)]
        _draw_off_page_connector(sheet, rng, (x0, y))
        _draw_off_page_connector(sheet, rng, (x1 - 20, y))
    for pipe in pipes:
        sheet.draw_strokes(make_line(pipe.left, pipe.y, pipe.right, pipe.y), weight=_PIPE_WEIGHT)
    tees: list[Point] = []
    for top, bottom in pairwise(pipe_ys):
        for _ in range(rng.randint(1, 3)):
            x = rng.uniform(x0 + 26, x1 - 26)
            crossing_ys = {pipe.y for pipe in pipes if pipe.left + 6 < x < pipe.right - 6}
            if top in crossing_ys and bottom in crossing_ys:
                _add_riser(sheet, rng, x, top, bottom)
                tees += [(x, top), (x, bottom)]
    for pipe in pipes:
        _populate_pipe(sheet, rng, pipe, [x for x, y in tees if y == pipe.y])
    return sheet


def _draw_vessels(sheet: Sheet, rng: Random, drawing_area: Box, pipe_ys: list[float]) -> list[Box]:
    """Draw three vessels that each span two or three pipes, and return their boxes."""
    x0, _, x1, _ = drawing_area
    vessels = []
    for x_fraction in (0.25, 0.5, 0.75):
        x = x0 + (x_fraction + rng.uniform(-0.05, 0.05)) * (x1 - x0)
        half_width = rng.uniform(11, 16)
        left, right = x - half_width, x + half_width
        first_index = rng.randrange(len(pipe_ys) - 2)
        top = pipe_ys[first_index] - 14
        bottom = pipe_ys[first_index + rng.randint(1, 2)] + 14
        vessels.append((left, top, right, bottom))
        sheet.draw_strokes(make_rounded_rectangle(left, top, right, bottom, 10), weight=2.2)
        sheet.draw_strokes(*(make_line(left, y, right, y) for y in (top + 10, bottom - 10)))
        trays = [make_line(left, y, right, y) for y in range(int(top) + 28, int(bottom) - 12, 7)]
        sheet.draw_strokes(*trays, weight=0.8, dashes=(1.6, 1))
        sheet.draw_text(f"V-{rng.randint(100, 999)}", (x, top + 18), size=1.7, align=0.5)
    return vessels


def _draw_off_page_connector(sheet: Sheet, rng: Random, position: Point) -> None:
    x, y = position
    sheet.draw_strokes(make_polygon(x, y - 2.5, x + 17, y - 2.5, x + 20, y, x + 17, y + 2.5, x, y + 2.5))
    sheet.draw_text(f"PID-{rng.randint(100, 999)}", (x + 2, y))
    sheet.draw_text(f"{rng.choice(_SERVICE_CODES)} HEADER", (x, y + 5))


def _add_riser(sheet: Sheet, rng: Random, x: float, top: float, bottom: float) -> None:
    """Add a vertical pipe with one fitting, if the fitting has clearance."""
    label = _sample_fitting_label(rng)
    shape = PIPING_SYMBOLS[label]
    y = (top + bottom) / 2
    if sheet.has_clearance(shape, (x, y), 90, clearance=12):
        sheet.draw_strokes(make_line(x, top, x, bottom), weight=_PIPE_WEIGHT)
        sheet.add_symbol(label, shape, (x, y), rng.choice([90, 270]), opaque=label != "flow-arrow")
        sheet.draw_text(f"HV-{rng.randint(100, 999)}", (x + 7, y), align=0.5, angle=-90)


def _sample_fitting_label(rng: Random) -> str:
    return rng.choices(list(_FITTING_WEIGHTS), list(_FITTING_WEIGHTS.values()))[0]


def _populate_pipe(sheet: Sheet, rng: Random, pipe: _HorizontalPipe, tee_xs: list[float]) -> None:
    """Add fittings, instruments, equipment and line numbers along `pipe`, from left to right."""
    x = pipe.left + rng.uniform(9, 16)
    y = pipe.y
    mirrored = rng.random() < 0.3
    while x < pipe.right - 10:
        if any(-8 < x - tee_x < 13 for tee_x in tee_xs):  # would overlap a riser or its tag
            x += 2
            continue
        selector = rng.random()
        if selector < 0.55:
            label = _sample_fitting_label(rng)
            sheet.add_symbol(
                label, PIPING_SYMBOLS[label], (x, y), mirrored=mirrored, opaque=label != "flow-arrow"
            )
            if "valve" in label:
                sheet.draw_text(f"HV-{rng.randint(100, 999)}", (x, y + 4), align=0.5)
            if label == "control-valve":
                _add_instrument(sheet, rng, (x, y - 5.2), y - 16, dashes=(1.2, 0.8))
        elif selector < 0.78:
            _add_instrument(sheet, rng, (x, y), y - rng.uniform(11, 16))
        elif selector < 0.85:
            label = rng.choice(["pump", "heat-exchanger"])
            sheet.draw_strokes(fill_stroke(make_circle(x, y, 5 if label == "pump" else 6)), color=WHITE)
            sheet.add_symbol(label, PIPING_SYMBOLS[label], (x, y), mirrored=mirrored)
            sheet.draw_text(f"{label[0].upper()}-{rng.randint(100, 999)}", (x, y + 9.5), size=1.2, align=0.5)
        else:
            line_number = f'{rng.choice("23468")}"-{rng.choice(_SERVICE_CODES)}-{rng.randint(1000, 9999)}'
            sheet.draw_text(line_number, (x, y - 2), align=0.5)
        x += rng.uniform(15, 21)


def _add_instrument(
    sheet: Sheet, rng: Random, tap_point: Point, y: float, dashes: tuple[float, ...] = ()
) -> None:
    """Add a tagged instrument bubble at `y`, above `tap_point`, if it has clearance."""
    label = rng.choice(_INSTRUMENT_LABELS)
    x = tap_point[0]
    if sheet.has_clearance(PIPING_SYMBOLS[label], (x, y), clearance=2):
        sheet.draw_strokes(make_line(*tap_point, x, y + 4.6), weight=0.8, dashes=dashes)
        sheet.add_symbol(label, PIPING_SYMBOLS[label], (x, y), opaque=True)
        sheet.draw_text(rng.choice(_INSTRUMENT_FUNCTIONS), (x, y - 1.7), align=0.5)
        sheet.draw_text(str(rng.randint(100, 999)), (x, y + 1.7), align=0.5)
