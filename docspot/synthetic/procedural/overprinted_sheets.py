"""Sheets on which families of near-identical classes are clean, or overprinted by lines, text or hatching.

They pose the score's hardest choice: whether an extra stroke is clutter or the mark of another symbol.
"""

from collections.abc import Iterator
from itertools import product
from random import Random

import numpy as np

from docspot.synthetic.canvas import Sheet
from docspot.synthetic.procedural.hard_negatives import generate_distinct_classes
from docspot.synthetic.procedural.sampling import sample_log_uniform
from docspot.synthetic.shapes import Point, make_line, transform_shape

_GRID_SIZE = 10  # cells along each side
_PITCH = 20.0  # mm
_SCALE = 2.7  # mm for each design unit
_STROKE_WIDTH_RANGE = 0.1, 0.6  # mm
_SHEET_SCALE_RANGE = 0.6, 1.4
_BLUR_RATIO = 0.06
_OVERPRINT_PROBABILITY = 0.5
_HATCH_INTERVAL = 4  # one sheet in so many is hatched


def generate_overprinted_sheets(
    seed: int, sheet_count: int, vary_style: bool = False, class_count: int = 64
) -> Iterator[Sheet]:
    """Yield sheets that share their classes. The first has one clean instance of each, like a legend.

    With `vary_style`, each sheet has its own pen and symbol size, as a legend and its plans often do.
    """
    rng = Random(seed)
    designs = [designs[0] for designs in generate_distinct_classes(rng, class_count, _BLUR_RATIO, 0)]
    shapes = [
        transform_shape(design.shape, (0, 0), scale=_SCALE * design.relative_size) for design in designs
    ]
    coordinates = [_PITCH * (index + 1) for index in range(_GRID_SIZE)]
    positions = list(product(coordinates, coordinates))
    side = _PITCH * (_GRID_SIZE + 1)
    for sheet_index in range(sheet_count):
        sheet = Sheet((side, side))
        scale = 1.0
        if vary_style:
            sheet.stroke_width = sample_log_uniform(rng, *_STROKE_WIDTH_RANGE)
            scale = sample_log_uniform(rng, *_SHEET_SCALE_RANGE)
        if sheet_index % _HATCH_INTERVAL == _HATCH_INTERVAL - 1:
            offsets = np.arange(0, 2 * side, rng.uniform(2, 4)).tolist()
            sheet.draw_strokes(*(make_line(x, 0, x - side, side) for x in offsets), weight=0.5)
        class_ids = rng.choices(range(class_count), k=len(positions)) if sheet_index else range(class_count)
        for class_id, position in zip(class_ids, positions, strict=False):
            sheet.add_symbol(
                f"class-{class_id}", shapes[class_id], position, 90 * rng.randrange(4), scale=scale
            )
            if sheet_index and rng.random() < _OVERPRINT_PROBABILITY:
                _overprint_symbol(sheet, rng, position)
        yield sheet


def _overprint_symbol(sheet: Sheet, rng: Random, center: Point) -> None:
    """Draw a wire, a wall or a word through the symbol at `center`."""
    position = center[0] + rng.uniform(-1.5, 1.5), center[1] + rng.uniform(-1.5, 1.5)
    angle = rng.choice((0, 90, rng.uniform(0, 180)))
    offsets = rng.choice(((), (0,), (0,), (-1, 1)))
    if offsets:
        lines = [make_line(-0.45 * _PITCH, y, 0.45 * _PITCH, y) for y in offsets]
        sheet.draw_strokes(
            *transform_shape(lines, position, angle), weight=rng.uniform(0.7, 1 + len(offsets) / 2)
        )
    else:
        sheet.draw_text(
            rng.choice(("STORAGE 104", "LOBBY AREA", "2X4 AT 600")), position, align=0.5, angle=angle
        )
