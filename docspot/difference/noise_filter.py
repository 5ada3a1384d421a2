"""Separates changes from the unmatched strokes that scanning and rasterization cause."""

import cv2
import numpy as np

from docspot.difference.alignment import AlignedSheet
from docspot.difference.centerlines import Centerlines
from docspot.difference.point_clusters import compute_cluster_boxes, label_clusters
from docspot.utils.array_types import BoolArray, FloatArray, IntArray, UInt8Array
from docspot.utils.boxes import compute_box_sizes
from docspot.utils.image import sample_at_points

_CLUSTER_CELL_SIZE = 3  # px; joins the pieces of a stroke, but few neighboring specks
_MIN_RENDERED_AREA = 4  # px; the stroke that tells a small 3 from an 8
_MAX_SPECK_SIZE = 6  # px; 0.8 mm at 200 dpi
_MAX_SPECK_POINT_COUNT = 9  # centerline points of two adjacent specks

_INTENSITY_BIN_WIDTH = 8  # of 255
_MAX_LOST_INTENSITY = 144  # of 255, in the mean of 3 x 3 px; every scanner keeps a darker stroke
_MIN_BIN_POINT_COUNT = 50  # fewer give no reliable rate
_MIN_LOSS_RATE = 0.2  # of the faintest strokes, above the rate of the others; shows a limit of visibility
_MAX_DROPOUT_RATE = 0.002  # likewise; from here on, strokes are visible
_MIN_LOSS_CELL_COUNT = 8  # of 16 x 16; an edit of faint strokes is confined to fewer

_MIN_FILL_DARKNESS = 0.1  # from 0 to 1; less is the paper's unevenness
_MIN_FILL_RADIUS = 3  # px; a stroke this wide may itself be the fill that was measured under it
_MAX_FILL_CONTRAST = 0.3  # fraction of a stroke's darkness by which a noisy scan of a fill exceeds the fill
_EDGE_MARGIN = 0.012  # fraction of the longer side; holds a scan's dark edge and the shadow of the paper
_MAX_CLIPPED_MARGIN = 0.06  # fraction of the longer side; a skewed scan loses this much of the corners


def find_significant_points(points: FloatArray, radii: UInt8Array, is_noisy: bool) -> BoolArray:
    """Return a mask of the unmatched `points`, shape (N, 2), whose cluster is larger than noise."""
    labels = label_clusters(points, _CLUSTER_CELL_SIZE)
    widths = 2.0 * radii - 1
    if not is_noisy:
        return (np.bincount(labels, widths**2) >= _MIN_RENDERED_AREA)[labels]
    is_long = compute_box_sizes(compute_cluster_boxes(points, labels)).max(axis=1) >= _MAX_SPECK_SIZE
    is_wide = np.bincount(labels, widths > _MAX_SPECK_SIZE) > 0
    return np.asarray(is_wide | (is_long & (np.bincount(labels) > _MAX_SPECK_POINT_COUNT)))[labels]


def find_faint_points(lines: Centerlines, is_unmatched: BoolArray) -> BoolArray:
    """Return a mask of the points that are too faint to be compared with the other sheet.

    A scanner loses the faintest strokes all over a sheet, and fewer the darker they are. The limit is the
    intensity at which that loss ends.
    """
    intensities = sample_at_points(cv2.blur(lines.image, (3, 3)), lines.points)
    bins = intensities.clip(max=_MAX_LOST_INTENSITY) // _INTENSITY_BIN_WIDTH
    totals = np.bincount(bins, minlength=_MAX_LOST_INTENSITY // _INTENSITY_BIN_WIDTH + 1)
    rates = np.bincount(bins[is_unmatched], minlength=len(totals)) / totals.clip(1)
    measured_bins = np.flatnonzero(totals >= _MIN_BIN_POINT_COUNT)
    is_faint = np.zeros(len(bins), bool)
    if len(measured_bins):
        excess_rates = rates[measured_bins] - np.quantile(rates[measured_bins], 0.25)
        if excess_rates[0] >= _MIN_LOSS_RATE:
            is_faint = bins <= measured_bins[np.argmax(excess_rates <= _MAX_DROPOUT_RATE)]
            is_faint &= intensities < _MAX_LOST_INTENSITY
    lost_cells = (16 * lines.points[is_faint & is_unmatched] // lines.size) @ (1, 16)
    return is_faint & (len(np.unique(lost_cells)) >= _MIN_LOSS_CELL_COUNT)


def is_equally_dark(
    sheet: AlignedSheet, rows: IntArray, other: AlignedSheet, other_points: FloatArray
) -> BoolArray:
    """Return a mask of the points `rows` of `sheet` at which `other` has no stroke, but is about as dark.

    A faint line does not count as a stroke beside a heavy one. Noise turns a fill into strokes, and a bar may
    be a stroke on one sheet and a fill on the other. A bilevel scan turns any gray into black or into dots.
    """
    other_darkness = _sample_fill_darkness(other, other_points)
    points = sheet.lines.points[rows]
    contrast = sample_at_points(sheet.lines.image, points) / 255
    fill_darkness = _sample_fill_darkness(sheet, points)
    is_own_fill = sheet.lines.radii[rows] >= _MIN_FILL_RADIUS
    darkness = np.where(
        is_own_fill, np.maximum(contrast, fill_darkness), 1 - (1 - contrast) * (1 - fill_darkness)
    )
    is_as_dark = other_darkness >= (1 - _MAX_FILL_CONTRAST) * darkness
    is_on_fill = (other_darkness >= _MIN_FILL_DARKNESS) & (is_as_dark | sheet.source.is_bilevel)
    other_contrast = sample_at_points(other.lines.image, other_points) / 255
    return np.asarray(is_on_fill | (other_contrast >= (1 - _MAX_FILL_CONTRAST) * contrast))


def is_near_page_edge(points: FloatArray, size: tuple[int, int]) -> BoolArray:
    """Return a mask of the `points`, shape (N, 2), just inside or outside the edge of an image of `size`."""
    depths = np.minimum(points, size - points).min(axis=1) / max(size)
    return np.asarray((depths < _EDGE_MARGIN) & (depths > -_MAX_CLIPPED_MARGIN))


def _sample_fill_darkness(sheet: AlignedSheet, points: FloatArray) -> FloatArray:
    fills = sheet.source.fills
    return sample_at_points(fills, points * np.divide(fills.shape[::-1], sheet.lines.size)) / 255
