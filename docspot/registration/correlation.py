"""Checks a transform on the pixels, by correlating the strokes of two images cell by cell."""

from typing import NamedTuple

import cv2
import numpy as np

from docspot.registration.homography import (
    compute_local_scale,
    convert_to_pixel_indices,
    make_scale_matrix,
    project_points,
)
from docspot.registration.refinement import refine_transform
from docspot.registration.stroke_image import extract_strokes
from docspot.utils.array_types import Array, FloatArray, GrayImage
from docspot.utils.image import make_square_kernel, resize_to_size, scale_size

CORRELATION_SIDE = 768  # px; resolves a sheet number when the source is a ninth of the sheet

_CELL_SIZE = 24  # px; holds a few strokes, whose arrangement another drawing rarely repeats
_MAX_STROKE_WIDTH = 5  # px
_BLUR_SIGMA = 1.5  # px; makes the correlation tolerate another pen, and an offset of a pixel
_EDGE_MARGIN = 4  # px along the source's edge that are ignored, because its strokes are cut there
_MAX_ANCHOR_COUNT = 48
_MIN_CELL_CONTRAST = 0.15  # standard deviation, as a fraction of that of the image's darkest cells
_MAP_STEP = 8  # px between the points at which the refined transform is evaluated


class CellCorrelations(NamedTuple):
    """The N cells of the target, inside the source's outline, where either image has strokes."""

    centers: FloatArray  # shape (N, 2); fractions of the target's width and height
    values: FloatArray  # shape (N,); from 0 to 1


def correlate_cells(source: GrayImage, target: GrayImage, matrix: FloatArray) -> CellCorrelations:
    """Compare two images with dark strokes, at the resolution of the coarser one.

    Args:
        source: An image of the area that `target` shows, or of more.
        target: An image.
        matrix: From `source` to `target`, in pixels. It must be right to about 1% of the target's size.
    """
    source_center = project_points(np.linalg.inv(matrix), np.array([target.shape[::-1]]) / 2)[0]
    source_scale = compute_local_scale(matrix, source_center)
    scale = min(CORRELATION_SIDE / max(target.shape), 1 / source_scale, 1)
    target, to_reduced_target = _reduce_image(target, scale)
    source, to_reduced_source = _reduce_image(source, min(scale * source_scale, 1))
    matrix = convert_to_pixel_indices(to_reduced_target @ matrix @ np.linalg.inv(to_reduced_source))
    size = target.shape[::-1]
    mask = cv2.warpPerspective(np.ones_like(source), matrix, size, flags=cv2.INTER_NEAREST)
    mask = cv2.erode(mask, make_square_kernel(2 * _EDGE_MARGIN + 1), borderValue=(0,))
    source = np.asarray(cv2.warpPerspective(source, matrix, size, borderMode=cv2.BORDER_REPLICATE), np.uint8)
    source, target = (extract_strokes(image, _MAX_STROKE_WIDTH) for image in (source, target))
    source = _align_strokes(source, target, mask)
    return _compute_correlations(*(_blur_strokes(image) * mask for image in (source, target)))


def _reduce_image(image: GrayImage, scale: float) -> tuple[GrayImage, FloatArray]:
    """Return the resized image, and the matrix from `image` to it."""
    size = scale_size(image.shape[1::-1], scale)
    return resize_to_size(image, size), make_scale_matrix(*np.divide(size, image.shape[::-1]))


def _align_strokes(source: GrayImage, target: GrayImage, mask: Array) -> Array:
    """Remove the remaining offsets of `source`, which curled paper and coarse features leave."""
    corners = cv2.goodFeaturesToTrack(target, _MAX_ANCHOR_COUNT, 0.01, 2 * _CELL_SIZE, mask=mask)
    if corners is None:
        return source
    warp = refine_transform(source, target, np.eye(3), corners.reshape(-1, 2).astype(float), is_flexible=True)
    if warp is None:
        return source
    height, width = target.shape
    ys, xs = np.mgrid[-_MAP_STEP : height + _MAP_STEP : _MAP_STEP, -_MAP_STEP : width + _MAP_STEP : _MAP_STEP]
    nodes = np.column_stack([xs.ravel(), ys.ravel()]) + _MAP_STEP / 2
    coarse_map = np.float32(warp.map_to_source(nodes) - 0.5).reshape(*xs.shape, 2)
    pixel_map = cv2.resize(coarse_map, None, fx=_MAP_STEP, fy=_MAP_STEP)[_MAP_STEP:, _MAP_STEP:]
    return cv2.remap(source, pixel_map[:height, :width], None, cv2.INTER_LINEAR)  # type: ignore


def _blur_strokes(strokes: Array) -> Array:
    """Blur the square root of the darkness, so that a stroke's presence matters more than its weight."""
    return cv2.GaussianBlur(np.sqrt(strokes, dtype=np.float32), (0, 0), _BLUR_SIGMA)


def _compute_correlations(source: Array, target: Array) -> CellCorrelations:
    row_count, column_count = (max(1, round(side / _CELL_SIZE)) for side in target.shape)

    def average_cells(image: Array) -> Array:
        return cv2.resize(image, (column_count, row_count), interpolation=cv2.INTER_AREA)

    source_means, target_means = average_cells(source), average_cells(target)
    source_deviations = np.sqrt((average_cells(source**2) - source_means**2).clip(1e-6))
    target_deviations = np.sqrt((average_cells(target**2) - target_means**2).clip(1e-6))
    covariances = average_cells(source * target) - source_means * target_means
    contrasts = np.maximum(*(values / values.max() for values in (source_deviations, target_deviations)))
    rows, columns = np.nonzero(contrasts >= _MIN_CELL_CONTRAST)
    correlations = (covariances / (source_deviations * target_deviations)).clip(0, 1)
    centers = (np.column_stack([columns, rows]) + 0.5) / (column_count, row_count)
    return CellCorrelations(centers, correlations[rows, columns])
