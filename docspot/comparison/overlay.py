"""An image of a pair, in which each pixel is a stroke class and an intensity."""

from enum import IntEnum

import cv2
import numpy as np
import zstandard

from docspot.comparison.results import Overlay
from docspot.difference.centerlines import MIN_STROKE_INTENSITY, Centerlines
from docspot.difference.stroke_difference import Difference
from docspot.utils.array_types import Array, BoolArray, GrayImage, IntArray
from docspot.utils.compression import get_decompressor

LEVEL_COUNT = 8  # intensities of each class; a pixel is `LEVEL_COUNT * stroke_class + level`
_LEVELS = np.round(np.sqrt(np.arange(256) / 255) * (LEVEL_COUNT - 1) - 0.5).clip(0).astype(np.uint8)
_LEVELS[-32:] = LEVEL_COUNT - 1


class StrokeClass(IntEnum):
    UNCHANGED = 0
    REMOVED = 1
    ADDED = 2


def build_overlay(difference: Difference) -> Overlay:
    """Draw the new sheet, with its added strokes and the old sheet's removed strokes in their own classes."""
    old, new = difference.pair.old.lines, difference.pair.new.lines
    codes: Array = cv2.LUT(new.image, _LEVELS)
    rows, columns = _find_stroke_pixels(old, difference.is_removed)
    mapped = difference.map_old_pixels(np.column_stack([columns, rows]) + 0.5)
    is_inside = ((mapped >= 0) & (mapped < new.size)).all(axis=1)
    new_columns, new_rows = mapped[is_inside].astype(int).T
    old_levels = _LEVELS[old.image[rows, columns]][is_inside]
    codes[new_rows, new_columns] = LEVEL_COUNT * StrokeClass.REMOVED + old_levels
    rows, columns = _find_stroke_pixels(new, difference.is_added)
    codes[rows, columns] = LEVEL_COUNT * StrokeClass.ADDED + _LEVELS[new.image[rows, columns]]
    return Overlay(codes.shape, zstandard.compress(codes.data, 1))


def decode_overlay(overlay: Overlay) -> GrayImage:
    """Return the overlay's pixels, as a read-only array."""
    return np.frombuffer(get_decompressor().decompress(overlay.data), np.uint8).reshape(overlay.shape)


def _find_stroke_pixels(lines: Centerlines, is_flagged: BoolArray) -> tuple[IntArray, IntArray]:
    """Return the rows and columns of the strokes around the flagged centerline points, with repeats."""
    pixel_parts = [np.empty((0, 2), np.int32)]
    for radius in np.unique(lines.radii[is_flagged]).tolist():
        offsets = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1).T.astype(np.int32)
        centers = lines.points[is_flagged & (lines.radii == radius)].astype(np.int32)
        pixel_parts.append((centers[:, None] + offsets[np.hypot(*offsets.T) < radius + 0.4]).reshape(-1, 2))
    columns, rows = np.vstack(pixel_parts).clip(0, np.subtract(lines.size, 1)).T
    is_stroke = lines.image[rows, columns] > MIN_STROKE_INTENSITY
    return rows[is_stroke], columns[is_stroke]
