"""Decides which strokes in a query's box belong to the symbol, from their extent and their drawing order."""

from typing import NamedTuple

import cv2
import numpy as np

from docspot.readers.page import PEN_FILLED, PEN_TEXT, PixelWindow
from docspot.spotting.vector_matching.geometry import PathGeometry
from docspot.utils.array_types import Array, BoolArray, FloatArray, GrayImage, IntArray
from docspot.utils.distance_transform import compute_distance_to

OVERHANG_FRACTION = 0.15  # of the box's width or height: how far a symbol may extend beyond it
MAX_GAP_FRACTION = 0.3  # of the box's longer side, between dashes or letters; legend rows lie farther apart
MIN_INNER_FRACTION = 0.8  # of a secondary group's length: a box cuts its own symbol only slightly
MAX_CONTACT_DISTANCE = 2.0  # pixels between strokes that touch
MAX_CLUTTER_RATIO = 2.0  # of the contained length; with more, the long lines are what the box is about
_WHOLE_FRACTION = 0.999  # of a stroke's length, allowing for rounding errors
_SUBPIXEL_BITS = 4  # of the coordinates that OpenCV draws


class StrokeSelection(NamedTuple):
    """The role of each stroke of `geometry`. Each array has shape (S,)."""

    geometry: PathGeometry
    group_ids: IntArray  # equal for contained strokes that are drawn consecutively, and -1 for the others
    is_lead: BoolArray  # leaves the box, but ends at the symbol or is drawn with it
    is_clutter: BoolArray  # a line that crosses the box, or a part of a neighbor that the box clips


def select_strokes(geometry: PathGeometry, window: PixelWindow) -> StrokeSelection | None:
    """Classify the strokes around the box `window`. Return None if it contains none."""
    strokes = geometry.strokes
    if not len(strokes.starts):
        return None
    box = np.array(window, float)
    box_size = max(box[2:] - box[:2])
    inner_lengths = _measure_lengths_in_box(geometry, box)
    fits = _measure_lengths_in_box(geometry, compute_reach(window)) > _WHOLE_FRACTION * strokes.lengths
    is_consecutive = strokes.starts[1:] - strokes.stops[:-1] <= 1
    is_joined = strokes.starts[1:] == strokes.stops[:-1]
    # A side of an outline that lies just outside the box is joined to a side that enters it.
    is_contained = fits & (inner_lengths > 0)
    is_contained |= fits & _has_flagged_neighbor(is_contained, is_joined)
    if not is_contained.any():
        return None

    is_group_start = is_contained & ~np.r_[False, is_contained[:-1] & is_consecutive]
    group_ids = np.where(is_contained, np.cumsum(is_group_start) - 1, -1)
    is_main = group_ids == np.argmax(np.bincount(group_ids[is_contained], inner_lengths[is_contained]))

    def flag_other_groups(is_flagged: BoolArray) -> BoolArray:
        return np.isin(group_ids, group_ids[is_flagged & is_contained & ~is_main])

    # A group that continues outside the box in a short step is a word, a dashed line or a neighbor. It is
    # erased only if the box visibly cuts it.
    gaps = np.abs(geometry.points[strokes.starts[1:] - 1] - geometry.points[strokes.stops[:-1] - 1])
    is_short_step = is_consecutive & (gaps < MAX_GAP_FRACTION * box_size)
    is_continued = flag_other_groups(_has_flagged_neighbor(~is_contained, is_short_step))
    is_cut = _has_flagged_neighbor(~is_contained, is_joined) | (
        inner_lengths < _WHOLE_FRACTION * strokes.lengths
    )
    is_clipped = is_continued & flag_other_groups(is_cut)
    # A group that lies largely outside the box is a neighbor, whatever is drawn next.
    surpluses = inner_lengths - MIN_INNER_FRACTION * strokes.lengths
    is_clipped |= flag_other_groups(np.bincount(group_ids + 1, surpluses)[group_ids + 1] < 0)
    group_ids[is_continued | is_clipped] = -1

    is_crossing = ~is_contained & (inner_lengths > 0)
    is_lead = is_crossing & (
        _has_flagged_neighbor(is_main, is_joined) | _ends_at(geometry, group_ids >= 0, window)
    )
    is_clutter = is_clipped | (is_crossing & ~is_lead)
    if inner_lengths[is_clutter].sum() > MAX_CLUTTER_RATIO * inner_lengths[group_ids >= 0].sum():
        is_clutter[:] = False
    return StrokeSelection(geometry, group_ids, is_lead, is_clutter)


def compute_reach(window: PixelWindow) -> IntArray:
    """Return the box, shape (4,), within which a symbol that `window` cuts is completed."""
    box = np.array(window)
    overhang = np.ceil(OVERHANG_FRACTION * (box[2:] - box[:2])).astype(int)
    return box + np.r_[-overhang, overhang]


def list_segments(geometry: PathGeometry, is_selected: BoolArray) -> tuple[IntArray, IntArray]:
    """Return the segments of the strokes that are flagged in `is_selected`, and the stroke of each."""
    strokes = geometry.strokes
    counts = (strokes.stops - strokes.starts) * is_selected
    stroke_indices = np.repeat(np.arange(len(counts)), counts)
    return np.arange(counts.sum()) + (strokes.stops - np.cumsum(counts))[stroke_indices], stroke_indices


def draw_segments(starts: Array, ends: Array, shape: tuple[int, ...]) -> GrayImage:
    """Return a mask of `shape` that is 1 on the segments between the complex `starts` and `ends`."""
    mask = np.zeros(shape, np.uint8)
    lines = _to_fixed_point(np.column_stack([starts, ends]))
    cv2.polylines(mask, list(lines), False, (1,), shift=_SUBPIXEL_BITS)
    return mask


def draw_strokes(geometry: PathGeometry, is_selected: BoolArray, shape: tuple[int, ...]) -> GrayImage:
    """Return a mask of `shape` that is 1 on the strokes that are flagged in `is_selected`."""
    segments, _ = list_segments(geometry, is_selected)
    return draw_segments(geometry.points[segments - 1], geometry.points[segments], shape)


def draw_areas(selection: StrokeSelection, shape: tuple[int, ...]) -> GrayImage:
    """Return a mask of `shape` that covers the text objects and the symbol's filled paths."""
    points, pens = selection.geometry[:2]
    segments, _ = list_segments(selection.geometry, selection.group_ids >= 0)
    filled = segments[pens[segments] & PEN_FILLED > 0]
    mask = draw_fills(points[filled - 1], points[filled], shape)
    for i in np.flatnonzero(pens == PEN_TEXT):
        first, second = _to_fixed_point(points[i - 1 : i + 1]).tolist()
        cv2.rectangle(mask, first, second, (1,), cv2.FILLED, shift=_SUBPIXEL_BITS)
    return mask


def draw_fills(starts: Array, ends: Array, shape: tuple[int, ...]) -> GrayImage:
    """Return a mask of `shape` that is 1 inside each chain of connected segments."""
    mask = np.zeros(shape, np.uint8)
    for chain in np.split(np.arange(len(starts)), np.flatnonzero(starts[1:] != ends[:-1]) + 1):
        if len(chain):
            polygon = _to_fixed_point(np.r_[starts[chain[0]], ends[chain]])
            cv2.fillPoly(mask, [polygon], (1,), shift=_SUBPIXEL_BITS)
    return mask


def _to_fixed_point(points: Array) -> IntArray:
    """Convert complex points to OpenCV's coordinates, in which a pixel's center is whole."""
    return np.rint((np.stack([points.real, points.imag], -1) - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)


def _has_flagged_neighbor(is_flagged: BoolArray, is_linked: BoolArray) -> BoolArray:
    """Return which strokes follow or precede a flagged one. `is_linked[i]` links strokes i and i + 1."""
    return np.r_[False, is_flagged[:-1] & is_linked] | np.r_[is_flagged[1:] & is_linked, False]


def _ends_at(geometry: PathGeometry, is_target: BoolArray, window: PixelWindow) -> BoolArray:
    """Return which strokes have an end inside `window` that touches a stroke flagged in `is_target`."""
    x0, y0, x1, y1 = window
    target_mask = draw_strokes(geometry, is_target, (y1, x1))
    distances = compute_distance_to(target_mask)
    ends = geometry.points[np.stack([geometry.strokes.starts - 1, geometry.strokes.stops - 1])]
    columns, rows = ends.real.astype(int), ends.imag.astype(int)
    is_inside = (columns >= x0) & (columns < x1) & (rows >= y0) & (rows < y1)
    is_touching = is_inside & (distances[rows * is_inside, columns * is_inside] <= MAX_CONTACT_DISTANCE)
    return np.asarray(is_touching.any(axis=0))


def _measure_lengths_in_box(geometry: PathGeometry, box: Array) -> FloatArray:
    """Return the length of each stroke inside `box`, by Liang-Barsky clipping."""
    stroke_count = len(geometry.strokes.starts)
    segments, stroke_indices = list_segments(geometry, np.ones(stroke_count, bool))
    coordinates = np.column_stack([geometry.points.real, geometry.points.imag]).astype(float)
    starts = coordinates[segments - 1]
    directions = coordinates[segments] - starts
    crossings = (box.reshape(2, 1, 2) - starts) / np.where(directions == 0, 1e-9, directions)
    fractions = crossings.max(axis=0).min(axis=1).clip(0, 1) - crossings.min(axis=0).max(axis=1).clip(0, 1)
    return np.bincount(stroke_indices, fractions.clip(0) * np.hypot(*directions.T), stroke_count)
