"""Separates a symbol from what else its box holds, so that the template does not depend on how it was drawn.

The page around the box shows which foreground continues far beyond it, as a wall or a neighbor does, and
which ends just outside, as a symbol does that the box cuts.
"""

from typing import NamedTuple

import cv2
import numpy as np

from docspot.readers.page import PixelWindow
from docspot.spotting.template.example import SymbolExample
from docspot.spotting.vector_matching.selection import (
    StrokeSelection,
    compute_reach,
    draw_areas,
    draw_strokes,
)
from docspot.utils.array_types import BoolArray, FloatArray, GrayImage, IntArray
from docspot.utils.distance_transform import compute_distance_to
from docspot.utils.image import compute_quantile, make_square_kernel
from docspot.vectorization.binarization import (
    BACKGROUND_KERNEL_SIZE,
    MIN_FOREGROUND,
    binarize_foreground,
    estimate_stroke_width,
    extract_foreground,
    normalize_polarity,
)

MARGIN_FRACTION = 0.12  # of the symbol's longer side: the margin of the result, as in a typical box
MIN_MARGIN = 4  # pixels; with less, a blurred symbol looks like an image that was trimmed to it
CLUSTER_RADIUS = 1.0  # stroke widths: half the widest gap between the letters of a word
PERIPHERY_FRACTION = 0.22  # of each side of the box: walls and neighbors reach no deeper into it
MIN_CORE_FRACTION = 0.4  # of the box's foreground; a larger piece is the symbol's wherever it lies
MAX_CUT_FRACTION = 0.2  # of a peripheral cluster; if more is outside the box, it is a neighbor's
MIN_WALL_COVERAGE = 0.92  # of a row through the box and WALL_OVERHANG beyond one of its sides
WALL_OVERHANG = 0.35  # of the box's longer side
MIN_SOLID_WALL_WIDTH = 2.5  # stroke widths; no symbol shows across a wider wall
MAX_STRADDLE_FRACTION = 0.08  # of the foreground; with more beyond a line, the line crosses the symbol
MAX_CLUTTER_RADIUS = 2.0  # stroke widths around a path that is erased
PAPER_QUANTILE = 0.7  # of the box's gray levels: above those of a bold symbol
FRINGE_WIDTH = 2  # pixels of blur around the foreground's mask
KERNEL_STROKE_WIDTHS = 7  # the background kernel's side, if that exceeds BACKGROUND_KERNEL_SIZE


class IsolatedSymbol(NamedTuple):
    """A crop that holds the symbol and its leads on a white background."""

    image: GrayImage
    offset: tuple[int, int]  # of its top-left corner in `SymbolExample.image`


class _Parts(NamedTuple):
    """Masks of the foreground that is kept."""

    core: BoolArray  # the pieces that reach or enclose the middle of the box, completed beyond it
    satellites: BoolArray  # the other pieces in the box, unless they continue outside it
    leads: BoolArray  # the long continuations of the core outside the box


def isolate_symbol(example: SymbolExample, selection: StrokeSelection | None) -> IsolatedSymbol:
    """Return the symbol in the box of `example`. `selection` classifies its strokes, if it has any."""
    unchanged = IsolatedSymbol(example.crop, example.window[:2])
    if example.crop.shape == example.image.shape:
        return unchanged
    image = normalize_polarity(example.image)
    in_box = _draw_window(example.window, image.shape)
    foreground = extract_foreground(image, max(BACKGROUND_KERNEL_SIZE, max(example.crop.shape) // 2) | 1)
    stroke_width = estimate_stroke_width(binarize_foreground(foreground) * in_box)
    foreground = extract_foreground(
        image, max(BACKGROUND_KERNEL_SIZE, int(KERNEL_STROKE_WIDTHS * stroke_width)) | 1
    )

    on_paths = is_erased = np.zeros(image.shape, bool)
    if selection is not None:
        on_paths = draw_strokes(selection.geometry, selection.group_ids >= 0, image.shape) > 0
        is_erased = _find_clutter_pixels(selection, image.shape, stroke_width)
        foreground[is_erased] = 0
    mask = binarize_foreground(foreground) > 0
    limits = _find_walls(mask, on_paths, example.window, stroke_width)
    is_within_limits = _draw_window(limits, image.shape)
    mask &= is_within_limits

    # A tinted area leaves fragments of its outline in the mask, which the area itself connects.
    paper_level = compute_quantile(image[in_box], PAPER_QUANTILE)
    is_tinted = is_within_limits & (image < paper_level - MIN_FOREGROUND) & ~_dilate(is_erased, FRINGE_WIDTH)
    core, satellites, leads = _select_components(mask | is_tinted, on_paths, example.window, stroke_width)
    parts = _Parts(core & mask, satellites & mask, leads)
    if not parts.core.any():
        return unchanged
    kept_mask = (core | satellites | leads) & mask
    foreground[_dilate(mask & ~kept_mask, FRINGE_WIDTH) & ~_dilate(kept_mask, 1)] = 0
    x0, y0, x1, y1 = _compute_crop_window(parts, example.window, limits)
    return IsolatedSymbol(255 - foreground[y0:y1, x0:x1], (x0, y0))


def _draw_window(window: PixelWindow | IntArray, shape: tuple[int, ...]) -> BoolArray:
    x0, y0, x1, y1 = window
    mask = np.zeros(shape, bool)
    mask[max(y0, 0) : y1, max(x0, 0) : x1] = True
    return mask


def _dilate(mask: BoolArray, radius: int) -> BoolArray:
    return cv2.dilate(mask.astype(np.uint8), make_square_kernel(2 * radius + 1)) > 0


def _label_components(mask: BoolArray) -> IntArray:
    return np.asarray(cv2.connectedComponents(mask.astype(np.uint8))[1], np.intp)


def _find_clutter_pixels(
    selection: StrokeSelection, shape: tuple[int, ...], stroke_width: float
) -> BoolArray:
    """Return the pixels that belong to the clutter's strokes, and not to the symbol, its leads or text."""
    geometry = selection.geometry
    clutter_distances = compute_distance_to(draw_strokes(geometry, selection.is_clutter, shape))
    symbol_distances = compute_distance_to(
        draw_strokes(geometry, (selection.group_ids >= 0) | selection.is_lead, shape)
    )
    is_clutter = (clutter_distances < symbol_distances) & (
        clutter_distances < MAX_CLUTTER_RADIUS * stroke_width + 1
    )
    return is_clutter & (symbol_distances > stroke_width / 2 + 0.5) & (draw_areas(selection, shape) == 0)


def _find_walls(
    mask: BoolArray, on_paths: BoolArray, window: PixelWindow, stroke_width: float
) -> PixelWindow:
    """Return the window between the nearest walls around the symbol, or else the image's sides."""
    x0, y0, x1, y1 = window
    height, width = mask.shape
    bottom = _find_wall_below(mask, on_paths, window, stroke_width)
    right = _find_wall_below(mask.T, on_paths.T, (y0, x0, y1, x1), stroke_width)
    top = _find_wall_below(mask[::-1], on_paths[::-1], (x0, height - y1, x1, height - y0), stroke_width)
    left = _find_wall_below(mask.T[::-1], on_paths.T[::-1], (y0, width - x1, y1, width - x0), stroke_width)
    return width - left, height - top, right, bottom


def _find_wall_below(mask: BoolArray, on_paths: BoolArray, window: PixelWindow, stroke_width: float) -> int:
    """Return the first row of a long horizontal line under the symbol, or else the image's height."""
    x0, y0, x1, y1 = window
    overhang = round(WALL_OVERHANG * max(x1 - x0, y1 - y0))
    is_wall = np.zeros(len(mask), bool)
    for start, stop in (x0 - overhang, x1), (x0, x1 + overhang):
        if start >= 0 and stop <= mask.shape[1]:
            is_wall |= mask[:, start:stop].mean(axis=1) >= MIN_WALL_COVERAGE
    row_areas = mask[:y1, x0:x1].sum(axis=1) * ~is_wall[:y1]
    first_row = y1 - round(PERIPHERY_FRACTION * (y1 - y0))
    for start, stop in np.flatnonzero(np.diff(is_wall, prepend=False, append=False)).reshape(-1, 2).tolist():
        is_solid = stop - start >= MIN_SOLID_WALL_WIDTH * stroke_width
        is_straddled = row_areas[stop + 1 :].sum() > MAX_STRADDLE_FRACTION * row_areas[y0:start].sum()
        has_own_side = on_paths[start:, x0:x1].sum() > (x1 - x0) / 3
        if start >= first_row and (is_solid or not is_straddled) and not has_own_side:
            return int(start) - 1
    return len(mask)


def _select_components(
    mask: BoolArray, on_paths: BoolArray, window: PixelWindow, stroke_width: float
) -> _Parts:
    """Divide the foreground in and around the box `window` into the symbol's parts, and omit the rest."""
    x0, y0, x1, y1 = window
    in_box = _draw_window(window, mask.shape)
    inner_labels = _label_components(mask & in_box)
    inner_areas = np.bincount(inner_labels.ravel())
    is_core = inner_areas >= MIN_CORE_FRACTION * inner_areas[1:].sum()
    rows, columns = np.nonzero(inner_labels)
    positions = np.column_stack([(columns + 0.5 - x0) / (x1 - x0), (rows + 0.5 - y0) / (y1 - y0)])
    positions = positions[np.argsort(inner_labels[rows, columns])]
    for label, piece in enumerate(np.split(positions, np.cumsum(inner_areas[1:]))[:-1], 1):
        is_core[label] |= _reaches_middle(piece)
    is_core[0] = False
    core_mask = is_core[inner_labels]

    outer_labels = _label_components(mask & ~in_box)
    is_attached = np.isin(outer_labels, outer_labels[_dilate(core_mask, 1)]) & (outer_labels > 0)
    is_long = np.isin(outer_labels, outer_labels[~_draw_window(compute_reach(window), mask.shape)])

    # The other pieces are clustered, so that a letter goes with its word.
    other_mask = mask & ~core_mask & ~is_attached
    cluster_labels = _label_components(_dilate(other_mask, round(CLUSTER_RADIUS * stroke_width)))
    areas = np.bincount(cluster_labels[other_mask], minlength=cluster_labels.max() + 1)
    outer_areas = np.bincount(cluster_labels[other_mask & ~in_box], minlength=len(areas))
    is_neighbor = (outer_areas > MAX_CUT_FRACTION * areas)[cluster_labels]
    is_neighbor &= ~np.isin(inner_labels, inner_labels[on_paths & mask])
    return _Parts(
        core_mask | (is_attached & ~is_long), other_mask & in_box & ~is_neighbor, is_attached & is_long
    )


def _reaches_middle(positions: FloatArray) -> bool:
    """Return whether the convex hull of `positions`, shape (N, 2) relative to the box, meets its middle."""
    hull = cv2.convexHull(positions.astype(np.float32))
    return cv2.pointPolygonTest(hull, (0.5, 0.5), True) >= PERIPHERY_FRACTION - 0.5


def _compute_crop_window(parts: _Parts, window: PixelWindow, limits: PixelWindow) -> PixelWindow:
    """Return the box around the symbol within `limits`, with a margin on each side that no lead crosses.

    A satellite gets a margin only within `window`: lying on the border is a sign of not belonging.
    """
    x0, y0, x1, y1 = core_box = _compute_bounding_box(parts.core)
    symbol_box = _compute_bounding_box(parts.core | parts.satellites)
    margin = max(round(MARGIN_FRACTION * max(symbol_box[2:] - symbol_box[:2])), MIN_MARGIN)
    padded = np.pad(_dilate(parts.leads, 1), 1)
    columns, rows = slice(x0 + 1, x1 + 1), slice(y0 + 1, y1 + 1)
    sides = padded[rows, x0], padded[y0, columns], padded[rows, x1 + 1], padded[y1 + 1, columns]
    margins = np.array([0 if side.any() else margin for side in sides])
    outward = np.array([-1, -1, 1, 1])  # makes each side's coordinate grow away from the symbol
    extents = np.maximum(
        outward * core_box + margins, np.minimum(outward * symbol_box + margin, outward * window)
    )
    x0, y0, x1, y1 = (outward * np.minimum(extents, outward * limits)).tolist()
    return x0, y0, x1, y1


def _compute_bounding_box(mask: BoolArray) -> IntArray:
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([x, y, x + width, y + height])
