"""Registers two sheets, and measures how much of their content, beyond a title block, they share."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from docspot.registration.estimation import MIN_SUPPORT, Registration, register_features, verify_transform
from docspot.registration.features import LocalFeatures
from docspot.registration.homography import make_scale_matrix
from docspot.utils.array_types import BoolArray, FloatArray

_MAX_ASPECT_ERROR = 0.002  # relative; pages within it may have the same frame
_MAX_TRANSFORM_COUNT = 4  # the frame, and views that were moved independently
_CONCLUSIVE_SIMILARITY = 0.6  # further transforms are not searched for
_CELL_COUNT = 32  # along the longer side
_FRAME_MARGIN = 0.04  # fraction of the features' extent; holds the border and its zone labels
_TITLE_STRIP_WIDTH = 0.25  # fraction of the features' extent; holds a title block, a legend or a key plan
_MIN_CELL_COUNT = 8  # fewer occupied cells outside a strip say nothing about a sheet


@dataclass(frozen=True, eq=False)
class SheetMatch:
    """The relation between an old and a new sheet."""

    matrix: FloatArray  # shape (3, 3); from old page units to new ones
    similarity: float  # from 0 to 1


def match_sheets(old: LocalFeatures, new: LocalFeatures) -> SheetMatch | None:
    """Register two sheets, or return None if they share nothing, not even a title block."""
    if not (len(old) or len(new)):  # two blank pages
        return SheetMatch(make_scale_matrix(*np.divide(new.page_size, old.page_size)), 1.0)
    is_old_matched = np.zeros(len(old), bool)
    is_new_matched = np.zeros(len(new), bool)
    match = None
    registration = _register_in_place(old, new) or register_features(old, new)
    old_rows, new_rows = np.arange(len(old)), np.arange(len(new))
    for transform_count in range(1, _MAX_TRANSFORM_COUNT + 1):
        if registration is None:
            break
        is_old_matched[old_rows[registration.source_indices]] = True
        is_new_matched[new_rows[registration.target_indices]] = True
        coverages = _compute_coverage(old, is_old_matched), _compute_coverage(new, is_new_matched)
        # The larger coverage dominates, so that a sheet still pairs after much was added or removed.
        similarity = 0.75 * max(coverages) + 0.25 * min(coverages)
        match = SheetMatch(match.matrix if match else registration.matrix, similarity)
        if similarity >= _CONCLUSIVE_SIMILARITY or transform_count == _MAX_TRANSFORM_COUNT:
            break
        old_rows, new_rows = np.flatnonzero(~is_old_matched), np.flatnonzero(~is_new_matched)
        registration = register_features(
            old.select(old_rows), new.select(new_rows), allow_mirror=registration.mirrored
        )
    return match


def _register_in_place(old: LocalFeatures, new: LocalFeatures) -> Registration | None:
    """Return the transform from page to page if enough features agree with it.

    It takes precedence, so that a plan is reported as moved within its frame and not the reverse, and so that
    a symmetric or repetitive drawing is not matched with a rotated or shifted version of itself.
    """
    x_scale, y_scale = np.divide(new.page_size, old.page_size)
    if abs(x_scale / y_scale - 1) > _MAX_ASPECT_ERROR:
        return None
    registration = verify_transform(old, new, make_scale_matrix(x_scale, y_scale))
    inlier_fraction = len(registration.source_indices) / max(min(len(old), len(new)), 1)
    is_supported = inlier_fraction >= (0.1 if registration.support >= MIN_SUPPORT else 0.5)
    return registration if is_supported else None


def _compute_coverage(features: LocalFeatures, is_matched: BoolArray) -> float:
    """Return the fraction of the occupied cells that have a match, wherever the title block may be.

    That is the minimum over the sheet without each side strip, and without each two adjacent strips.
    """
    low, high = features.points.min(axis=0), features.points.max(axis=0)
    positions = (features.points - low) / (high - low).clip(1e-6)
    cells = (features.points * _CELL_COUNT / max(features.page_size)).astype(int) @ (1, _CELL_COUNT + 1)
    bounds = (
        (_FRAME_MARGIN, 1 - _FRAME_MARGIN),
        (_TITLE_STRIP_WIDTH, 1 - _FRAME_MARGIN),
        (_FRAME_MARGIN, 1 - _TITLE_STRIP_WIDTH),
    )
    coverage = len(np.unique(cells[is_matched])) / len(np.unique(cells))
    for (x0, x1), (y0, y1) in product(bounds, repeat=2):
        is_inside = ((positions > (x0, y0)) & (positions < (x1, y1))).all(axis=1)
        if (cell_count := len(np.unique(cells[is_inside]))) >= _MIN_CELL_COUNT:
            coverage = min(coverage, len(np.unique(cells[is_inside & is_matched])) / cell_count)
    return coverage
