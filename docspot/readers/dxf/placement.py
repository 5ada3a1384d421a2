"""Selects the scale of a plot, and the position of each part of the drawing on the sheet.

Model space has no paper size, so the scale is derived from the sizes of the drawing's shapes. If a stray
entity or a second plan lies far away, the empty space between the parts is left out.
"""

import math
from typing import NamedTuple

import numpy as np

from docspot.utils.array_types import FloatArray, IntArray

DETAIL_SIZE_MM = 3.0  # plotted size of the lower quartile of the shapes: about that of text
MIN_SHEET_SIDE_MM = 50.0
MAX_SHEET_SIDE_MM = 1189.0  # the longer side of A0
MAX_STRIP_LENGTH_MM = 2600.0  # of a narrow sheet, whose area is at most that of a square of MAX_SHEET_SIDE_MM
MARGIN_MM = 5.0
MIN_GAP_MM = 100.0  # at the scale of DETAIL_SIZE_MM; a narrower gap never separates parts
MIN_SCALE_GAIN = 1.5  # parts are rearranged only if that enlarges the plot by this factor
MAX_OVERSIZED_COUNT = 16  # shapes; more of them are the drawing's structure, and not strays
MIN_OVERSIZE_RATIO = 8.0  # of an oversized shape's side to that of the next smaller shape

NO_PART = -1  # the part index of an oversized shape, which is clipped to each part


class Part(NamedTuple):
    box: FloatArray  # shape (4,), in drawing units, with y upwards
    position_mm: FloatArray  # shape (2,); of the corner x0, y1 on the sheet, with y downwards


class Placement(NamedTuple):
    sheet_size_mm: FloatArray  # shape (2,)
    mm_per_unit: float
    parts: list[Part]
    part_indices: IntArray  # shape (N,); the part of each shape, or NO_PART
    detail_size_mm: float  # the plotted size of the lower quartile of the shapes


def compute_placement(boxes: FloatArray) -> Placement:
    """Lay out the shapes with the finite bounding `boxes`, shape (N, 4), of which one must have a size."""
    sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    detail_size = float(np.quantile(sides[sides > 0], 0.25))
    ideal_scale = DETAIL_SIZE_MM / detail_size
    bounds = _merge_boxes(boxes)
    extent = bounds[2:] - bounds[:2]
    scale = float(np.clip(extent.max() * ideal_scale, MIN_SHEET_SIDE_MM, MAX_SHEET_SIDE_MM) / extent.max())
    if ideal_scale >= MIN_SCALE_GAIN * scale:
        packed = _pack_parts(boxes, sides, detail_size)
        if packed.mm_per_unit >= MIN_SCALE_GAIN * scale:
            return packed
    sheet_size = np.ceil(extent * scale + 2 * MARGIN_MM)
    part = Part(bounds, (sheet_size - extent * scale) / 2)
    return Placement(sheet_size, scale, [part], np.zeros(len(boxes), np.int64), detail_size * scale)


def _pack_parts(boxes: FloatArray, sides: FloatArray, detail_size: float) -> Placement:
    """Arrange the separate parts of the drawing in rows, the tallest first."""
    ideal_scale = DETAIL_SIZE_MM / detail_size
    max_side = _find_max_regular_side(sides, MAX_SHEET_SIDE_MM / ideal_scale)
    min_gap = max(MIN_GAP_MM / ideal_scale, max_side)  # wider than any shape, so that no symbol is split
    groups = _split_at_gaps(boxes, np.flatnonzero(sides <= max_side), min_gap)
    groups.sort(key=lambda group: boxes[group, 1].min() - boxes[group, 3].max())
    part_boxes = np.array([_merge_boxes(boxes[group]) for group in groups])
    padding = min_gap * MARGIN_MM / MIN_GAP_MM
    sizes = part_boxes[:, 2:] - part_boxes[:, :2] + 2 * padding
    part_boxes += (-padding, -padding, padding, padding)

    row_width = max(sizes[:, 0].max(), math.sqrt(sizes.prod(axis=1).sum()))
    positions = np.zeros_like(sizes)
    x = top = bottom = 0.0
    for position, (width, height) in zip(positions, sizes, strict=True):
        if x + width > row_width:
            x, top = 0.0, bottom
        position[:] = x, top
        x, bottom = x + width, max(bottom, top + height)
    extent = (positions + sizes).max(axis=0)
    scale = float(
        min(ideal_scale, MAX_STRIP_LENGTH_MM / extent.max(), MAX_SHEET_SIDE_MM / math.sqrt(extent.prod()))
    )

    part_indices = np.full(len(boxes), NO_PART, np.int64)
    for index, group in enumerate(groups):
        part_indices[group] = index
    parts = [
        Part(box, position * scale + MARGIN_MM) for box, position in zip(part_boxes, positions, strict=True)
    ]
    return Placement(np.ceil(extent * scale + 2 * MARGIN_MM), scale, parts, part_indices, detail_size * scale)


def _find_max_regular_side(sides: FloatArray, sheet_side: float) -> float:
    """Return the largest of `sides`, except a few that exceed `sheet_side` and all others by far.

    Those are construction lines, or lines with a stray vertex. They do not connect the parts that they cross.
    """
    largest = np.sort(sides[sides > 0])[-MAX_OVERSIZED_COUNT - 1 :]
    is_jump = (largest[1:] >= MIN_OVERSIZE_RATIO * largest[:-1]) & (largest[1:] > sheet_side)
    return float(largest[np.flatnonzero(is_jump)[-1]] if is_jump.any() else largest[-1])


def _split_at_gaps(boxes: FloatArray, indices: IntArray, min_gap: float) -> list[IntArray]:
    """Partition `indices` by recursive XY cuts at the gaps between their `boxes` that exceed `min_gap`."""
    groups, pending = [], [indices]
    while pending:
        group = pending.pop()
        for axis in (0, 1):
            ordered = group[np.argsort(boxes[group, axis], kind="stable")]
            gaps = boxes[ordered[1:], axis] - np.maximum.accumulate(boxes[ordered[:-1], axis + 2])
            if (gaps > min_gap).any():
                pending += reversed(np.split(ordered, np.flatnonzero(gaps > min_gap) + 1))
                break
        else:
            groups.append(group)
    return groups


def _merge_boxes(boxes: FloatArray) -> FloatArray:
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])
