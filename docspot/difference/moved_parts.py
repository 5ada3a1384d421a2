"""Finds the parts of a sheet, such as views and schedules, that were moved as a whole."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from docspot.difference.alignment import AlignedPair, AlignedSheet, select_anchors
from docspot.difference.point_clusters import label_clusters
from docspot.registration.estimation import register_features
from docspot.registration.homography import (
    compute_enclosing_box,
    is_reflection,
    list_box_corners,
    make_translation_matrix,
)
from docspot.registration.refinement import Warp, refine_transform
from docspot.utils.array_types import BoolArray, Box, FloatArray, IntArray

_CELL_COUNT = 100  # along the longer side; the resolution of a part's extent
_MIN_CHANGED_FRACTION = 0.15  # of the strokes around a feature; a shift along a line leaves that line matched
_MIN_SUPPORT = 5  # see `register_features`; the strokes verify a part, so less suffices than for a sheet
_MIN_EXPLAINED_FRACTION = 0.6  # of the unmatched strokes in a cell of the part
_MIN_MATCHED_FRACTION = 0.5  # of all strokes in a part's box; with fewer, the area did not move as a whole
_MIN_PART_CELL_COUNT = 8  # fewer are a label or a symbol, which is reported as a changed region
_MIN_PART_POINT_COUNT = 400
_MAX_ANCHOR_COUNT = 60  # patches that refine a part's transform
_SEARCH_CELL_COUNT = 6  # the distance within which a part without features is searched for
_CORRELATION_PIXEL_SIZE = 4  # px
_MIN_OVERLAP = 0.35  # fraction of a cluster's coarse pixels; rounding alone loses about a third

type _Proposal = tuple[FloatArray, FloatArray]
"""A rough matrix from old pixels to new pixels, and points of the new sheet, shape (N, 2), that it fits."""


@dataclass(frozen=True, eq=False)
class MovedPart:
    """A part of the old sheet that lies elsewhere on the new one."""

    warp: Warp  # from old pixels to new pixels
    old_box: Box  # px
    new_box: Box  # px


def explain_moved_parts(pair: AlignedPair, is_removed: BoolArray, is_added: BoolArray) -> list[MovedPart]:
    """Register the unmatched areas of `pair` by themselves, until no transform explains more of them.

    Args:
        pair: The aligned sheets.
        is_removed: For each old centerline point, whether it is unmatched. Updated in place.
        is_added: Likewise for the new sheet.
    """
    parts: list[MovedPart] = []
    for propose_transforms in _propose_by_features, _propose_by_correlation:
        for matrix, seeds in propose_transforms(pair, is_removed, is_added):
            anchors = select_anchors(seeds, _get_cell_size(pair.new))
            anchors = anchors[:: len(anchors) // _MAX_ANCHOR_COUNT + 1]
            images = pair.old.lines.image, pair.new.lines.image
            warp = refine_transform(*images, matrix, anchors, is_flexible=pair.is_noisy)
            if warp is None:  # for example, parallel lines that merely coincide
                continue
            for box in _find_extents(pair, warp, seeds, is_added):
                if _compute_matched_fraction(pair, warp, box) >= _MIN_MATCHED_FRACTION:
                    parts.append(_apply_part(pair, warp, box, is_removed, is_added))
    return parts


def _propose_by_features(
    pair: AlignedPair, is_removed: BoolArray, is_added: BoolArray
) -> Iterator[_Proposal]:
    """Register the features of the unmatched areas. This finds large parts at any distance and scale."""
    is_old_unused = np.ones(len(pair.old.features), bool)
    is_new_unused = np.ones(len(pair.new.features), bool)
    while is_removed.any() and is_added.any():
        old_rows = np.flatnonzero(is_old_unused & _find_changed_features(pair.old, is_removed))
        new_rows = np.flatnonzero(is_new_unused & _find_changed_features(pair.new, is_added))
        new_features = pair.new.features.select(new_rows)
        registration = register_features(
            pair.old.features.select(old_rows),
            new_features,
            allow_mirror=is_reflection(pair.warp.matrix),
            min_support=_MIN_SUPPORT,
        )
        if registration is None:
            return
        is_old_unused[old_rows[registration.source_indices]] = False
        is_new_unused[new_rows[registration.target_indices]] = False
        yield registration.matrix, new_features.points[registration.target_indices]


def _propose_by_correlation(
    pair: AlignedPair, is_removed: BoolArray, is_added: BoolArray
) -> Iterator[_Proposal]:
    """Correlate each cluster of added strokes with the removed ones near it. This needs no features."""
    removed = pair.warp.map_to_target(pair.old.lines.points[is_removed])
    added = pair.new.lines.points[is_added]
    labels = label_clusters(added, _get_cell_size(pair.new))
    search_radius = _SEARCH_CELL_COUNT * _get_cell_size(pair.new)
    for label in np.flatnonzero(np.bincount(labels) >= _MIN_PART_POINT_COUNT):
        cluster = added[labels == label]
        origin = cluster.min(axis=0)
        size = cluster.max(axis=0) - origin
        template = _rasterize_points(cluster - origin, size)
        window = _rasterize_points(removed - origin + search_radius, size + 2 * search_radius)
        _, overlap, _, location = cv2.minMaxLoc(cv2.matchTemplate(window, template, cv2.TM_CCORR))
        if overlap > _MIN_OVERLAP * template.sum():
            shift = search_radius - _CORRELATION_PIXEL_SIZE * np.array(location)
            yield make_translation_matrix(*shift) @ pair.warp.matrix, cluster


def _rasterize_points(points: FloatArray, size: FloatArray) -> FloatArray:
    """Return a coarse image of `size` px that is 1 at `points`, shape (N, 2), of which some lie outside."""
    width, height = (size // _CORRELATION_PIXEL_SIZE).astype(int) + 1
    is_inside = (points >= 0) & (points <= size)
    columns, rows = (points[is_inside[:, 0] & is_inside[:, 1]] // _CORRELATION_PIXEL_SIZE).astype(int).T
    image = np.zeros((height, width), np.float32)
    image[rows, columns] = 1
    return image


def _get_cell_size(sheet: AlignedSheet) -> float:
    return max(sheet.lines.size) / _CELL_COUNT


def _compute_cell_indices(sheet: AlignedSheet, points: FloatArray) -> IntArray:
    cells = (points / _get_cell_size(sheet)).astype(np.int32).clip(0, _CELL_COUNT - 1)
    return np.asarray(cells[:, 1] * _CELL_COUNT + cells[:, 0])


def _count_points_per_cell(sheet: AlignedSheet, points: FloatArray) -> FloatArray:
    return np.bincount(_compute_cell_indices(sheet, points), minlength=_CELL_COUNT**2).astype(np.float32)


def _find_changed_features(sheet: AlignedSheet, is_unmatched: BoolArray) -> BoolArray:
    """Return a mask of the features around which many strokes are unmatched."""
    stride = 4  # sampling suffices for a fraction
    points = sheet.lines.points[::stride]
    totals, unmatched = (
        cv2.blur(_count_points_per_cell(sheet, subset).reshape(_CELL_COUNT, -1), (3, 3)).ravel()
        for subset in (points, points[is_unmatched[::stride]])
    )
    is_changed = unmatched > _MIN_CHANGED_FRACTION * totals
    return np.asarray(is_changed[_compute_cell_indices(sheet, sheet.features.points)])


def _find_extents(pair: AlignedPair, warp: Warp, seeds: FloatArray, is_added: BoolArray) -> list[Box]:
    """Return the box of each connected area of the new sheet that `warp` explains and that holds a seed."""
    points = pair.new.lines.points[is_added]
    is_explained = pair.old.lines.match_points(warp.map_to_source(points), pair.tolerance)
    explained_counts = _count_points_per_cell(pair.new, points[is_explained])
    is_part_cell = explained_counts > _MIN_EXPLAINED_FRACTION * _count_points_per_cell(pair.new, points)
    part_points = points[is_explained & is_part_cell[_compute_cell_indices(pair.new, points)]]
    labels = label_clusters(np.vstack([seeds, part_points]), 1.5 * _get_cell_size(pair.new))
    clusters = (part_points[labels[len(seeds) :] == label] for label in np.unique(labels[: len(seeds)]))
    return [
        compute_enclosing_box(cluster)
        for cluster in clusters
        if len(cluster) >= _MIN_PART_POINT_COUNT
        and np.count_nonzero(_count_points_per_cell(pair.new, cluster)) >= _MIN_PART_CELL_COUNT
    ]


def _compute_matched_fraction(pair: AlignedPair, warp: Warp, new_box: Box) -> float:
    points = pair.new.lines.points[pair.new.lines.find_rows_in_box(np.array(new_box))]
    return float(pair.old.lines.match_points(warp.map_to_source(points), pair.tolerance).mean())


def _apply_part(
    pair: AlignedPair, warp: Warp, new_box: Box, is_removed: BoolArray, is_added: BoolArray
) -> MovedPart:
    """Clear the flags of the points in and around `new_box` that match under `warp`."""
    old_box = compute_enclosing_box(warp.map_to_source(list_box_corners(new_box)))
    margin = _get_cell_size(pair.new) * np.array([-1, -1, 1, 1])
    for sheet, other, box, is_unmatched, map_points in (
        (pair.old, pair.new, old_box, is_removed, warp.map_to_target),
        (pair.new, pair.old, new_box, is_added, warp.map_to_source),
    ):
        rows = sheet.lines.find_rows_in_box(box + margin)
        rows = rows[is_unmatched[rows]]
        is_unmatched[rows] = ~other.lines.match_points(map_points(sheet.lines.points[rows]), pair.tolerance)
    return MovedPart(warp, old_box, new_box)
