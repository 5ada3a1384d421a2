"""Matches the local features of two pages, and fits a transform to the matches.

A drawing repeats its symbols and letters, so a feature's nearest neighbor is often another instance, and a
ratio test would discard it. Instead, each feature keeps several matches. Each match implies a similarity
transform, and the best supported ones are grown into homographies (locally optimized RANSAC).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from docspot.registration.features import DETECTION_SIDE, LocalFeatures
from docspot.registration.homography import (
    compute_enclosing_box,
    compute_jacobians,
    list_box_corners,
    project_points,
)
from docspot.utils.array_types import Array, BoolArray, FloatArray, IntArray

MIN_SUPPORT = 12  # grid cells with an inlier; a word or a symbol that two drawings share fills fewer

_NEIGHBOR_COUNT = 3  # matches per source feature
_MIN_CORRELATION = 0.7  # of two descriptors; a lower value is a chance match
_HYPOTHESIS_COUNT = 300  # the most distinctive matches, each of which seeds a transform
_GROWN_HYPOTHESIS_COUNT = 5
_MAX_ANGLE_ERROR = np.radians(20)  # between a match's rotation and the transform's
_MAX_LOG_SCALE_ERROR = 0.35  # likewise for the scale
_SEED_RELATIVE_ERROR = 0.15  # of the distance from the seed; the error of one keypoint's angle and size
_POSITION_TOLERANCE = 2.0  # px at DETECTION_SIDE; a keypoint's error under another pen or resolution
_GROWTH_TOLERANCES = 4, 3, 2, 1.5, 1  # multiples of the position tolerance, one per round of fitting
_MIN_HOMOGRAPHY_INLIERS = 12  # fewer do not constrain perspective
_MIN_HOMOGRAPHY_GAIN = 1.1  # the inlier ratio by which a homography must exceed a similarity transform
_MAX_ANISOTROPY = 1.8  # ratio of a transform's principal scales; a photo from 55 degrees off axis
_MAX_SCALE_VARIATION = 3.0  # between the corners of the matched area
_SUPPORT_CELL_COUNT = 64  # along a page's longer side


@dataclass(frozen=True, eq=False)
class Registration:
    """A transform from a source page to a target page, with the M feature matches that agree with it."""

    matrix: FloatArray  # shape (3, 3); from the units of the source's features to those of the target's
    mirrored: bool
    source_indices: IntArray  # shape (M,); each feature occurs once
    target_indices: IntArray  # shape (M,)
    support: int  # grid cells with an inlier, on the page that has fewer; ranks registrations


class _Matches(NamedTuple):
    """Tentative matches, most distinctive first. Points are complex numbers `x + iy`. Shapes are (M,)."""

    source_indices: IntArray
    target_indices: IntArray
    source_points: Array
    target_points: Array
    log_factors: Array  # complex; the logarithm of the scale, and the rotation, of each match


def register_features(
    source: LocalFeatures, target: LocalFeatures, *, allow_mirror: bool = True, min_support: int = MIN_SUPPORT
) -> Registration | None:
    """Find the best supported transform from `source` to `target`, or None if they share no drawing.

    Either may be a part of the other. Two sheets of one project can register by their title block alone, so
    a caller that needs the same drawing also checks where the inliers lie.
    """
    if min(len(source), len(target)) < max(min_support, _NEIGHBOR_COUNT + 1):
        return None
    best = _fit_best_transform(source, target)
    is_conclusive = best is not None and 4 * len(best.source_indices) > min(len(source), len(target))
    if allow_mirror and not is_conclusive:
        mirrored = _fit_best_transform(source.mirror(), target)
        if mirrored and (best is None or mirrored.support > best.support):
            reflection = np.array([[-1, 0, source.page_size[0]], [0, 1, 0], [0, 0, 1]])
            best = replace(mirrored, matrix=mirrored.matrix @ reflection, mirrored=True)
    return best if best and best.support >= min_support else None


def verify_transform(source: LocalFeatures, target: LocalFeatures, matrix: FloatArray) -> Registration:
    """Return the matches that agree with a known `matrix`, which must not mirror. Its support may be 0."""
    tolerance = _POSITION_TOLERANCE * max(target.page_size) / DETECTION_SIDE
    projected = project_points(matrix, source.points).astype(np.float32)
    target_points = target.points.astype(np.float32)
    source_indices, target_indices = np.nonzero(abs(projected[:, :1] - target_points[:, 0]) < tolerance)
    is_near = abs(projected[source_indices, 1] - target_points[target_indices, 1]) < tolerance
    source_indices, target_indices = source_indices[is_near], target_indices[is_near]
    products = (
        source.compute_unit_descriptors()[source_indices] * target.compute_unit_descriptors()[target_indices]
    )
    correlations = products.sum(axis=1)
    rows = np.argsort(-correlations, kind="stable")[: np.count_nonzero(correlations >= _MIN_CORRELATION)]
    return _build_registration(matrix, source, target, source_indices[rows], target_indices[rows])


def fit_transform(
    source_points: FloatArray, target_points: FloatArray, tolerance: float, *, is_affine: bool = False
) -> tuple[FloatArray, BoolArray] | None:
    """Robustly fit a similarity transform, or a homography if that explains clearly more points.

    Args:
        source_points: Shape (N, 2).
        target_points: Shape (N, 2).
        tolerance: An inlier's maximum error, in the units of `target_points`.
        is_affine: Whether to fit an affine transform instead of a similarity, for a scanner's unequal axes.

    Returns:
        The matrix, shape (3, 3), and the inlier mask, shape (N,). None if the points are degenerate.
    """
    if len(source_points) < 3:
        return None
    estimate = cv2.estimateAffine2D if is_affine else cv2.estimateAffinePartial2D
    affine, inliers = estimate(source_points, target_points, ransacReprojThreshold=tolerance, maxIters=200)
    if affine is None or not np.linalg.det(affine[:, :2]) > 0:
        return None
    matrix = np.vstack([affine, [0, 0, 1]])
    if len(source_points) >= max(_MIN_HOMOGRAPHY_INLIERS, _MIN_HOMOGRAPHY_GAIN * inliers.sum()):
        homography, homography_inliers = cv2.findHomography(
            source_points, target_points, cv2.USAC_FAST, tolerance, maxIters=200
        )
        if (
            homography is not None
            and homography_inliers.sum() >= _MIN_HOMOGRAPHY_GAIN * inliers.sum()
            and _is_camera_view(np.asarray(homography, float), source_points)
        ):
            matrix, inliers = homography, homography_inliers
    return matrix, inliers.ravel().astype(bool)


def _is_camera_view(matrix: FloatArray, points: FloatArray) -> bool:
    """Return whether a camera or a scanner could produce `matrix` on the area around `points`."""
    jacobians = compute_jacobians(matrix, list_box_corners(compute_enclosing_box(points)))
    if not (np.linalg.det(jacobians) > 0).all():
        return False
    scales = np.linalg.svd(jacobians, compute_uv=False)
    is_isotropic = np.median(scales[:, 0] / scales[:, 1]) <= _MAX_ANISOTROPY
    return bool(is_isotropic and scales[:, 0].max() <= _MAX_SCALE_VARIATION * scales[:, 0].min())


def _fit_best_transform(source: LocalFeatures, target: LocalFeatures) -> Registration | None:
    matches = _match_descriptors(source, target)
    if not len(matches.source_indices):
        return None
    source_tolerance, target_tolerance = (
        _POSITION_TOLERANCE * max(features.page_size) / DETECTION_SIDE for features in (source, target)
    )
    seed_factors = np.exp(matches.log_factors[:_HYPOTHESIS_COUNT])
    tolerances = np.maximum(target_tolerance, source_tolerance * abs(seed_factors))
    seed_inliers = _find_seed_inliers(matches, tolerances)
    votes = seed_inliers.sum(axis=1)
    best = None
    for _ in range(_GROWN_HYPOTHESIS_COUNT):
        seed = int(votes.argmax())
        if votes[seed] < 4 or (best and 2 * votes[seed] < best.support):
            break
        is_explained = seed_inliers[seed].copy()
        if grown := _grow_transform(matches, seed_inliers[seed], float(tolerances[seed])):
            matrix, inliers = grown
            is_explained |= inliers
            registration = _build_registration(
                matrix, source, target, matches.source_indices[inliers], matches.target_indices[inliers]
            )
            if best is None or registration.support > best.support:
                best = registration
        votes[is_explained[: len(votes)]] = 0
    return best


def _match_descriptors(source: LocalFeatures, target: LocalFeatures) -> _Matches:
    """Match each source feature with its nearest target features."""
    correlations = source.compute_unit_descriptors() @ target.compute_unit_descriptors().T
    rows = np.arange(len(source))
    neighbors = np.empty((_NEIGHBOR_COUNT + 1, len(source)), int)
    scores = np.empty(neighbors.shape, np.float32)
    for rank in range(_NEIGHBOR_COUNT + 1):  # several times faster than `argpartition`
        neighbors[rank] = correlations.argmax(axis=1)
        scores[rank] = correlations[rows, neighbors[rank]]
        correlations[rows, neighbors[rank]] = -1
    distance_ratios = (1.001 - scores[:-1]) / (1.001 - scores[-1])
    ranks, source_indices = np.nonzero(scores[:-1] >= _MIN_CORRELATION)
    order = np.argsort(distance_ratios[ranks, source_indices] + ranks, kind="stable")
    ranks, source_indices = ranks[order], source_indices[order]
    target_indices = neighbors[ranks, source_indices]
    log_scales = np.log(target.sizes[target_indices] / source.sizes[source_indices])
    rotations = target.angles[target_indices] - source.angles[source_indices]
    return _Matches(
        source_indices,
        target_indices,
        source.points[source_indices] @ (1, 1j),
        target.points[target_indices] @ (1, 1j),
        log_scales + 1j * rotations,
    )


def _agree_in_pose(log_factors: Array, expected_log_factors: Array) -> BoolArray:
    """Return where two arrays of complex logarithms have nearly the same scale and rotation."""
    scale_errors = np.abs(log_factors.real.astype(np.float32) - expected_log_factors.real.astype(np.float32))
    angle_errors = log_factors.imag.astype(np.float32) - expected_log_factors.imag.astype(np.float32)
    return np.asarray(
        (scale_errors < _MAX_LOG_SCALE_ERROR) & (np.cos(angle_errors) > np.cos(_MAX_ANGLE_ERROR))
    )


def _find_seed_inliers(matches: _Matches, tolerances: FloatArray) -> BoolArray:
    """Return a mask, shape (S, M), of the matches that roughly agree with each of the first S matches."""
    inliers = _agree_in_pose(matches.log_factors, matches.log_factors[: len(tolerances), None])
    seeds, columns = np.nonzero(inliers)
    source_offsets = matches.source_points[columns] - matches.source_points[seeds]
    target_offsets = matches.target_points[columns] - matches.target_points[seeds]
    errors = abs(source_offsets * np.exp(matches.log_factors[: len(tolerances)])[seeds] - target_offsets)
    inliers[seeds, columns] = errors < tolerances[seeds] + _SEED_RELATIVE_ERROR * abs(target_offsets)
    return inliers


def _grow_transform(
    matches: _Matches, inliers: BoolArray, tolerance: float
) -> tuple[FloatArray, BoolArray] | None:
    """Alternately fit a transform to `inliers` and collect its inliers, with a shrinking tolerance."""
    source_points = np.column_stack([matches.source_points.real, matches.source_points.imag])
    target_points = np.column_stack([matches.target_points.real, matches.target_points.imag])
    for multiple in _GROWTH_TOLERANCES:
        fit = fit_transform(source_points[inliers], target_points[inliers], tolerance)
        if fit is None:
            return None
        matrix = fit[0]
        errors = np.linalg.norm(project_points(matrix, source_points) - target_points, axis=1)
        inliers = errors < multiple * tolerance
        (a, b), (c, d) = compute_jacobians(matrix, source_points[inliers]).transpose(1, 2, 0)
        inliers[inliers] = _agree_in_pose(matches.log_factors[inliers], np.log((a + d + 1j * (c - b)) / 2))
    return matrix, inliers


def _build_registration(
    matrix: FloatArray,
    source: LocalFeatures,
    target: LocalFeatures,
    source_indices: IntArray,
    target_indices: IntArray,
) -> Registration:
    """Keep the first match of each feature, and count the support."""
    rows = np.arange(len(source_indices))
    for indices in source_indices, target_indices:
        rows = rows[np.sort(np.unique(indices[rows], return_index=True)[1])]
    source_indices, target_indices = source_indices[rows], target_indices[rows]
    support = min(
        _count_occupied_cells(source, source_indices), _count_occupied_cells(target, target_indices)
    )
    return Registration(matrix, False, source_indices, target_indices, support)


def _count_occupied_cells(features: LocalFeatures, indices: IntArray) -> int:
    cells = (features.points[indices] * _SUPPORT_CELL_COUNT / max(features.page_size)).astype(int)
    return len(np.unique(cells @ (1, _SUPPORT_CELL_COUNT + 1)))
