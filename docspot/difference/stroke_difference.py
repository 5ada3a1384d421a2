"""The strokes that only one sheet of a pair has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from docspot.difference.alignment import AlignedPair, AlignedSheet, align_sheets
from docspot.difference.centerlines import Centerlines
from docspot.difference.moved_parts import MovedPart, explain_moved_parts
from docspot.difference.noise_filter import (
    find_faint_points,
    find_significant_points,
    is_equally_dark,
    is_near_page_edge,
)
from docspot.difference.sheet_image import SheetImage
from docspot.difference.text_layer import clear_equal_words, flag_edited_words, pair_words
from docspot.registration.homography import compute_enclosing_box, list_box_corners, project_box
from docspot.utils.array_types import BoolArray, Box, FloatArray, IntArray
from docspot.utils.boxes import compute_box_areas, compute_iou, contains_box_centers

_MAX_PEN_TOLERANCE = 2  # px
_MIN_PEN_EXCESS = 0.25  # px of mean radius; two plots with the same pens differ by less
_BOX_TOLERANCE = 3  # px; covers a pair's position and pen tolerances
_MIN_DISPLACED_FRACTION = 0.1  # of the strokes in a box; fewer are scan noise
_MAX_LONE_PART_RATIO = 4  # of a part's area to a box's; such a part is the box's content and its label

type _PointMapping = Callable[[FloatArray], FloatArray]


class BoxCorrespondence(NamedTuple):
    """Where a box of one sheet lies on the other, and how the strokes there differ."""

    box: Box  # in the other sheet's page units
    missing_fraction: float  # of the box's strokes, which the other sheet lacks
    extra_fraction: float  # of the other sheet's strokes there, which the box lacks
    is_moved_alone: bool  # whether its content is a moved part by itself


@dataclass(frozen=True, eq=False)
class Difference:
    """An aligned pair, with a flag for each centerline point."""

    pair: AlignedPair
    parts: list[MovedPart]
    is_removed: BoolArray  # for each point of the old sheet
    is_added: BoolArray  # for each point of the new sheet

    def map_old_pixels(self, points: FloatArray) -> FloatArray:
        """Map old pixels, shape (N, 2), to the new sheet. A point in a moved part moves with it."""
        mapped = self.pair.warp.map_to_target(points)
        for part in reversed(self.parts):
            is_inside = ((points >= part.old_box[:2]) & (points <= part.old_box[2:])).all(axis=1)
            mapped[is_inside] = part.warp.map_to_target(points[is_inside])
        return mapped

    def locate_old_box(self, box: Box) -> BoxCorrespondence:
        """Find the counterpart on the new sheet of a box in the old sheet's page units."""
        parts = [(part.old_box, part.warp.map_to_target) for part in self.parts]
        old, new = (self.pair.old, self.is_removed), (self.pair.new, self.is_added)
        return _locate_box(box, old, new, self.pair.warp.map_to_target, parts)

    def locate_new_box(self, box: Box) -> BoxCorrespondence:
        """Find the counterpart on the old sheet of a box in the new sheet's page units."""
        parts = [(part.new_box, part.warp.map_to_source) for part in self.parts]
        old, new = (self.pair.old, self.is_removed), (self.pair.new, self.is_added)
        return _locate_box(box, new, old, self.pair.warp.map_to_source, parts)


def compute_difference(old: SheetImage, new: SheetImage, matrix: FloatArray) -> Difference:
    """Compare two sheets. `matrix` roughly maps the page units of `old` to those of `new`."""
    pair = align_sheets(old, new, matrix)
    is_removed = _find_unmatched_points(pair, pair.old, pair.new, pair.warp.map_to_target)
    is_added = _find_unmatched_points(pair, pair.new, pair.old, pair.warp.map_to_source)
    difference = Difference(pair, explain_moved_parts(pair, is_removed, is_added), is_removed, is_added)
    word_pairs = pair_words(pair, [pair.warp, *(part.warp for part in difference.parts)])
    clear_equal_words(pair, word_pairs, is_removed, is_added)
    for lines, is_unmatched in (pair.old.lines, is_removed), (pair.new.lines, is_added):
        if pair.is_noisy:
            is_unmatched &= ~find_faint_points(lines, is_unmatched)
        rows = np.flatnonzero(is_unmatched)
        is_unmatched[rows] = find_significant_points(lines.points[rows], lines.radii[rows], pair.is_noisy)
    flag_edited_words(pair, word_pairs, is_removed, is_added)
    return difference


def _find_unmatched_points(
    pair: AlignedPair, sheet: AlignedSheet, other: AlignedSheet, map_points: _PointMapping
) -> BoolArray:
    """Return a mask of the points of `sheet` at which `other`, the pair's other sheet, has no stroke."""
    points = sheet.lines.points
    mapped = map_points(points)
    pen_tolerance = _compute_pen_tolerance(sheet.lines, other.lines)
    if pair.is_exact and not pen_tolerance:
        is_unmatched = ~other.lines.match_points_rigidly(mapped)
    else:
        is_unmatched = ~other.lines.match_points(mapped, pair.tolerance + pen_tolerance)
    rows = np.flatnonzero(is_unmatched)
    is_explained = is_equally_dark(sheet, rows, other, mapped[rows])
    if pair.is_noisy:
        is_explained |= is_near_page_edge(points[rows], sheet.lines.size)
        is_explained |= is_near_page_edge(mapped[rows], other.lines.size)
    is_unmatched[rows[is_explained]] = False
    return is_unmatched


def _compute_pen_tolerance(lines: Centerlines, other: Centerlines) -> int:
    """Return the px by which the pen of `lines` is heavier. It merges adjacent lines into one."""
    if not (len(lines.points) and len(other.points)):
        return 0
    excess = lines.radii.mean() - other.radii.mean()
    return int(np.clip(np.ceil(excess - _MIN_PEN_EXCESS), 0, _MAX_PEN_TOLERANCE))


def _locate_box(
    box: Box,
    source: tuple[AlignedSheet, BoolArray],
    target: tuple[AlignedSheet, BoolArray],
    map_sheet_points: _PointMapping,
    parts: Sequence[tuple[Box, _PointMapping]],
) -> BoxCorrespondence:
    """Map `box` by the transform, of the sheet or of a part around the box, that best matches its strokes."""
    (sheet, is_flagged), (other, is_other_flagged) = source, target
    pixel_box = np.array(project_box(sheet.to_pixels, box))
    rows = sheet.lines.find_rows_in_box(pixel_box)
    candidates = [part for part in parts if contains_box_centers(part[0], pixel_box[None])[0]]
    # Of equally good transforms, a part's is preferred: blank paper inside a part moves with it.
    part_box, map_points = max(
        [*candidates, (None, map_sheet_points)],
        key=lambda candidate: other.lines.match_points(candidate[1](sheet.lines.points[rows]), 1).sum(),
    )
    other_box = compute_enclosing_box(map_points(list_box_corners(tuple(pixel_box))))
    box_area, part_area = compute_box_areas(np.array([pixel_box, part_box or pixel_box]))
    is_missing = is_flagged[rows]
    if compute_iou(pixel_box[None], np.array([part[0] for part in parts]).reshape(-1, 4)).any():
        # Strokes that moved relative to the box are explained on the sheet, but are missing from the box.
        is_displaced = ~other.lines.match_points(map_points(sheet.lines.points[rows]), _BOX_TOLERANCE)
        if is_displaced.sum() > _MIN_DISPLACED_FRACTION * len(rows):
            is_missing |= is_displaced
    other_rows = other.lines.find_rows_in_box(np.array(other_box))
    return BoxCorrespondence(
        box=other.convert_to_page(other_box),
        missing_fraction=_compute_flagged_fraction(sheet, rows, is_missing),
        extra_fraction=_compute_flagged_fraction(other, other_rows, is_other_flagged[other_rows]),
        is_moved_alone=bool(part_box and part_area < _MAX_LONE_PART_RATIO * box_area),
    )


def _compute_flagged_fraction(sheet: AlignedSheet, rows: IntArray, is_flagged: BoolArray) -> float:
    areas = np.square(2.0 * sheet.lines.radii[rows] - 1)
    return float(areas[is_flagged].sum() / max(areas.sum(), 1))
