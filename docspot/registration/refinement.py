"""Improves a transform to a fraction of a pixel, by correlating patches of two stroke images."""

from dataclasses import dataclass

import cv2
import numpy as np

from docspot.registration.estimation import fit_transform
from docspot.registration.homography import (
    convert_to_pixel_indices,
    is_reflection,
    make_scale_matrix,
    make_translation_matrix,
    project_points,
)
from docspot.utils.array_types import Array, BoolArray, FloatArray, GrayImage

_PATCH_RADIUS = 32  # px; a patch holds a few letters or a symbol
_SEARCH_RADIUS = 10  # px; covers the error of a transform from coarse features, and a scanner's distortion
_PATCH_BLUR_SIGMA = 1.0  # px; gives the correlation peak a parabolic top
_MIN_CORRELATION = 0.6  # of two patches that show the same strokes with different pens
_MIN_PEAK_CURVATURE = 0.01  # per px squared, in the flattest direction; a lone line fixes only one axis
_INLIER_TOLERANCE = 1.0  # px
_MIN_PATCH_COUNT = 4
_FIELD_CELL_SIZE = 16  # px; the displacement is constant within a cell
_FIELD_NODE_COUNT = 40  # along the longer side
_FIELD_NEIGHBOR_COUNT = 12  # patches that determine the displacement at a point
_MAX_FIELD_ERROR = 1.5  # px; a patch that differs more from its neighbors lies on something that was moved


@dataclass(frozen=True, eq=False)
class Warp:
    """A transform from source pixels to target pixels: a homography, then a smooth displacement."""

    matrix: FloatArray  # shape (3, 3)
    field: FloatArray | None = None  # shape (rows, columns, 2); px, for each cell of the target image

    def map_to_target(self, points: FloatArray) -> FloatArray:
        """Map source `points`, shape (N, 2), to the target."""
        projected = project_points(self.matrix, points)
        return projected if self.field is None else projected + _sample_field(self.field, projected)

    def map_to_source(self, points: FloatArray) -> FloatArray:
        """Map target `points`, shape (N, 2), to the source."""
        corrected = points if self.field is None else points - _sample_field(self.field, points)
        return project_points(np.linalg.inv(self.matrix), corrected)


def refine_transform(
    source: GrayImage,
    target: GrayImage,
    matrix: FloatArray,
    anchors: FloatArray,
    *,
    is_flexible: bool = False,
) -> Warp | None:
    """Refine `matrix`, which must be right to within 10 px. Return None if too few patches correlate.

    Args:
        source: A stroke image.
        target: A stroke image of about the same resolution.
        matrix: From `source` to `target`, in pixels.
        anchors: Shape (N, 2). Target points with strokes around them, at which patches are compared.
        is_flexible: Whether to model the smooth distortion of paper and scanners, too.
    """
    anchors = np.round(anchors).astype(float)
    offsets, is_measured = measure_offsets(source, target, matrix, anchors)
    # `fit_transform` does not mirror, so a mirrored source is reflected first.
    reflection = make_scale_matrix(-1 if is_reflection(matrix) else 1, 1)
    source_points = project_points(reflection @ np.linalg.inv(matrix), (anchors - offsets)[is_measured])
    target_points = anchors[is_measured]
    is_flexible = is_flexible and len(target_points) > _FIELD_NEIGHBOR_COUNT
    fit = fit_transform(source_points, target_points, _INLIER_TOLERANCE, is_affine=is_flexible)
    if fit is None or fit[1].sum() < _MIN_PATCH_COUNT:
        return None
    if not is_flexible:
        return Warp(fit[0] @ reflection)
    residuals = target_points - project_points(fit[0], source_points)
    return Warp(fit[0] @ reflection, _fit_displacement_field(target_points, residuals, target.shape))


def measure_offsets(
    source: GrayImage, target: GrayImage, matrix: FloatArray, anchors: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Return how far the target lies from the transformed source at each anchor, and where that is known."""
    offsets = np.zeros(anchors.shape)
    is_measured = np.zeros(len(anchors), bool)
    for index, anchor in enumerate(anchors):
        patch = _extract_patch(target, np.eye(3), anchor, _PATCH_RADIUS)
        window = _extract_patch(source, matrix, anchor, _PATCH_RADIUS + _SEARCH_RADIUS)
        peak = _locate_peak(cv2.matchTemplate(window, patch, cv2.TM_CCOEFF_NORMED))
        if peak is not None:
            offsets[index] = _SEARCH_RADIUS - peak
            is_measured[index] = True
    return offsets, is_measured


def _extract_patch(image: GrayImage, matrix: FloatArray, center: FloatArray, radius: int) -> Array:
    """Return the blurred square around `center` of `image` as transformed by `matrix`."""
    to_patch = convert_to_pixel_indices(make_translation_matrix(*(radius - center)) @ matrix)
    patch = cv2.warpPerspective(image, to_patch, (2 * radius, 2 * radius))
    return cv2.GaussianBlur(patch.astype(np.float32), (0, 0), _PATCH_BLUR_SIGMA)


def _locate_peak(correlations: Array) -> FloatArray | None:
    """Return the subpixel x and y of the maximum, or None if it is weak, flat or on the border."""
    _, maximum, _, (x, y) = cv2.minMaxLoc(correlations)
    if maximum < _MIN_CORRELATION or not 0 < min(x, y) <= max(x, y) < len(correlations) - 1:
        return None
    (top_left, top, top_right), (left, _, right), (bottom_left, bottom, bottom_right) = correlations[
        y - 1 : y + 2, x - 1 : x + 2
    ].tolist()
    mixed = (top_right + bottom_left - top_left - bottom_right) / 4
    curvature = np.array([[2 * maximum - left - right, mixed], [mixed, 2 * maximum - top - bottom]])
    if np.linalg.eigvalsh(curvature)[0] < _MIN_PEAK_CURVATURE:
        return None
    step = np.linalg.solve(curvature, [(right - left) / 2, (bottom - top) / 2])
    return np.asarray(np.add((x, y), step.clip(-1, 1)))


def _fit_displacement_field(points: FloatArray, residuals: FloatArray, shape: tuple[int, ...]) -> FloatArray:
    """Interpolate `residuals`, shape (N, 2), over an image of `shape`, without those that are not smooth."""
    for tolerance in 2 * _MAX_FIELD_ERROR, _MAX_FIELD_ERROR:
        predicted = _regress_locally(points, residuals, points, skips_nearest=True)
        is_smooth = np.linalg.norm(predicted - residuals, axis=1) < tolerance
        if is_smooth.sum() > _FIELD_NEIGHBOR_COUNT:
            points, residuals = points[is_smooth], residuals[is_smooth]
    node_counts = np.ceil(np.array(shape) * _FIELD_NODE_COUNT / max(shape)).astype(int)
    ys, xs = ((np.arange(count) + 0.5) * side / count for count, side in zip(node_counts, shape, strict=True))
    nodes = np.stack(np.meshgrid(xs, ys), axis=2)
    coarse_field = _regress_locally(points, residuals, nodes.reshape(-1, 2)).reshape(nodes.shape)
    cell_counts = [-(-side // _FIELD_CELL_SIZE) for side in shape[::-1]]
    return np.asarray(cv2.resize(coarse_field.astype(np.float32), cell_counts), np.float32)


def _regress_locally(
    points: FloatArray, values: FloatArray, queries: FloatArray, *, skips_nearest: bool = False
) -> FloatArray:
    """Predict `values`, shape (N, 2), at `queries`, shape (Q, 2), by a weighted plane through neighbors."""
    distances = abs((queries @ (1, 1j))[:, None] - points @ (1, 1j))
    neighbors = np.argsort(distances, axis=1)[:, int(skips_nearest) : _FIELD_NEIGHBOR_COUNT + 1]
    radii = np.take_along_axis(distances, neighbors[:, -1:], axis=1).clip(1)
    offsets = (points[neighbors] - queries[:, None]) / radii[..., None]
    design = np.concatenate([np.ones((*neighbors.shape, 1)), offsets], axis=2)
    weighted = (design * np.exp(-3 * np.square(offsets).sum(axis=2, keepdims=True))).transpose(0, 2, 1)
    ridge = np.diag([0, 0.05, 0.05])  # flattens the plane where it extrapolates
    return np.asarray(np.linalg.solve(weighted @ design + ridge, weighted @ values[neighbors])[:, 0])


def _sample_field(field: FloatArray, points: FloatArray) -> FloatArray:
    columns = (points[:, 0] / _FIELD_CELL_SIZE).clip(0, field.shape[1] - 1).astype(np.int32)
    rows = (points[:, 1] / _FIELD_CELL_SIZE).clip(0, field.shape[0] - 1).astype(np.int32)
    return np.asarray(field.reshape(-1, 2).take(rows * field.shape[1] + columns, axis=0))
