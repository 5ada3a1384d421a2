"""Finds a template's symmetries, and corrects poses that are trapped in one of its near-symmetries.

A near-symmetry is a wrong pose in which the symbol nearly matches itself: a zigzag reflected and shifted by
one period, or a transistor with its arrow on the wrong lead. Each leaves a characteristic set of points
unmatched, so the point residuals of a detection identify it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from docspot.jit.decorators import compile_gil_kernel, compile_inline_kernel
from docspot.spotting.page_index.tiles import pack_image
from docspot.spotting.proposal.pose_nms import LINEAR_TOLERANCE, suppress_poses
from docspot.spotting.template.foreground import UNLIKELY_FOREGROUND_WEIGHT
from docspot.spotting.verification.alignment import MISSING_FRACTION, AlignmentPoints, refine_poses
from docspot.spotting.verification.edge_search import ENDPOINT_CHECK, FOREGROUND_WEIGHT, ROLE
from docspot.utils.affine import SQUARE_SYMMETRIES, compose_poses, compute_canonical_angles, compute_scale
from docspot.utils.array_types import Array, BoolArray, FloatArray, GrayImage
from docspot.utils.image import make_square_kernel

ROTATION_COUNT = 16  # rotations that are tested as symmetries, each with and without a reflection
MAX_SNAP_ANGLE = 5.0  # degrees; a symmetry this close to one of those rotations is that rotation
# Increases over the identity's missing fraction or point residual (0 to 255).
MAX_SYMMETRY_MISSING_INCREASE = 0.025
MISMATCH_RESIDUAL_INCREASE = 160.0  # two such points rule out a symmetry

MIN_SELF_CORRELATION = 0.6  # of the symbol under a near-symmetry, relative to the identity
MAX_NEAR_SYMMETRIES = 6
SAME_POSE_RADIUS = 0.06  # fraction of the symbol's size within which the centers of two poses coincide
MIN_SIGNATURE_COSINE = 0.7  # between the residuals of a detection and those of a near-symmetry
_CORRELATION_SIZE = 64  # pixels; the side of the images in which the symbol is correlated with itself


class NearSymmetries(NamedTuple):
    """The K near-symmetries of a template whose point columns have length M."""

    corrections: FloatArray  # shape (K, 6): the transform, in template pixels, that undoes each
    signatures: FloatArray  # shape (K, M): the weighted point residuals of each, as a unit vector
    point_weights: FloatArray  # shape (M,)
    radius: float  # template pixels within which the centers of two poses coincide


def find_symmetries(image: GrayImage, points: AlignmentPoints, origin: FloatArray, size: float) -> FloatArray:
    """Align the template with its own `image` under rotations and reflections.

    `origin` is the symbol's center in `image`, and `size` its longer side.

    Returns:
        Shape (S, 2, 2): the transforms under which every significant point matches, the identity first.
    """
    steps = np.arange(2 * ROTATION_COUNT)
    matrices = _build_matrices(steps * 2 * np.pi / ROTATION_COUNT, steps >= ROTATION_COUNT)
    centroid = np.average(points.control[:2], axis=1, weights=points.control[FOREGROUND_WEIGHT] ** 2)
    poses = np.dstack([matrices, origin + centroid - matrices @ centroid]).reshape(-1, 6).astype(np.float32)
    metrics, residuals = refine_poses(pack_image(image), points, size / 2, poses, np.arange(len(poses)), 0.0)
    missing = metrics[:, MISSING_FRACTION]

    has_weight = points.checked[FOREGROUND_WEIGHT] > UNLIKELY_FOREGROUND_WEIGHT
    residuals = residuals[:, has_weight & (points.checked[ROLE] != ENDPOINT_CHECK)]
    mismatch_counts = (residuals > residuals[0] + MISMATCH_RESIDUAL_INCREASE).sum(axis=1)
    is_symmetry = (
        (missing < missing[0] + MAX_SYMMETRY_MISSING_INCREASE) & (missing < 1) & (mismatch_counts < 2)
    )
    is_symmetry[0] = True
    poses[0] = 1, 0, origin[0], 0, 1, origin[1]
    return _extract_symmetries(poses[is_symmetry])


def _extract_symmetries(poses: FloatArray) -> FloatArray:
    """Return the distinct rotations and reflections of refined `poses`, in order, with shape (S, 2, 2).

    Refinement can turn a pose by more than the step between the initial ones, so those are no symmetries.
    """
    angles, is_mirrored = compute_canonical_angles(poses, SQUARE_SYMMETRIES[:1])
    step = 360 / ROTATION_COUNT
    nearest = np.rint(angles / step) * step
    angles = np.radians(np.where(abs(angles - nearest) < MAX_SNAP_ANGLE, nearest, angles))
    matrices = _build_matrices(angles, is_mirrored)
    distances = np.linalg.norm(matrices[:, None] - matrices, axis=(2, 3))
    is_duplicate = np.tril(distances < LINEAR_TOLERANCE, -1).any(axis=1)
    return matrices[~is_duplicate].astype(np.float32)


def _build_matrices(angles: FloatArray, is_mirrored: BoolArray) -> FloatArray:
    """Return rotations by `angles` radians, each after a left-right reflection where `is_mirrored`."""
    cos, sin, handedness = np.cos(angles), np.sin(angles), np.where(is_mirrored, -1, 1)
    return np.array([[handedness * cos, -sin], [handedness * sin, cos]]).transpose(2, 0, 1)


def find_near_symmetries(
    image: GrayImage, weights: FloatArray, points: AlignmentPoints, size: float, symmetries: FloatArray
) -> NearSymmetries:
    """Find the near-symmetries of the symbol at the center of `image`, whose pixels have these `weights`."""
    corrections = _find_self_matches((image * weights**2).astype(np.float32), size, symmetries)
    # The linear parts are orthogonal, so the transpose is the inverse.
    inverses = corrections.reshape(-1, 2, 3)[..., :2].transpose(0, 2, 1)
    translations = np.divide(image.shape[::-1], 2)[:, None] - inverses @ corrections[:, 2::3, None]
    poses = np.dstack([inverses, translations]).reshape(-1, 6).astype(np.float32)
    pose_indices = np.arange(len(poses))
    metrics, residuals = refine_poses(pack_image(image), points, size / 2, poses, pose_indices, 1.0)

    checked = points.checked
    point_weights = checked[FOREGROUND_WEIGHT] * (checked[ROLE] != ENDPOINT_CHECK) / np.float32(255)
    signatures = residuals * point_weights
    norms = np.linalg.norm(signatures, axis=1)
    keep_mask = (metrics[:, MISSING_FRACTION] < 1) & (norms > 1) & (pose_indices > 0)  # 0 is the identity
    unit_signatures = signatures[keep_mask] / norms[keep_mask, None]
    return NearSymmetries(corrections[keep_mask], unit_signatures, point_weights, SAME_POSE_RADIUS * size)


def _find_self_matches(image: FloatArray, size: float, symmetries: FloatArray) -> FloatArray:
    """Return the distinct axis-aligned poses at which `image` correlates best with itself, best first."""
    scale = min(0.6 * _CORRELATION_SIZE / size, 1)
    blurred = cv2.GaussianBlur(image, (0, 0), 0.7 / scale)
    center = (np.array(image.shape[::-1]) - 1) / 2
    half_size = _CORRELATION_SIZE // 2
    matrices = (np.c_[scale * linear, half_size - scale * linear @ center] for linear in SQUARE_SYMMETRIES)
    spectra = [
        cv2.dft(cv2.warpAffine(blurred, matrix, (_CORRELATION_SIZE, _CORRELATION_SIZE)))
        for matrix in matrices
    ]
    products = (cv2.mulSpectrums(spectra[0], spectrum, 0, conjB=True) for spectrum in spectra)
    correlations = np.fft.fftshift(np.stack([cv2.idft(product) for product in products]), (1, 2))

    local_maxima = np.stack([cv2.dilate(plane, make_square_kernel(5)) for plane in correlations])
    is_peak = (correlations == local_maxima) & (correlations > MIN_SELF_CORRELATION * correlations.max())
    orientations, y, x = np.nonzero(is_peak)
    translations = (np.c_[x, y] - half_size) / scale
    poses = np.dstack([SQUARE_SYMMETRIES[orientations], translations]).reshape(-1, 6).astype(np.float32)
    costs = -correlations[orientations, y, x].astype(np.float32)
    clusters = suppress_poses(poses, costs, symmetries, SAME_POSE_RADIUS * size, len(SQUARE_SYMMETRIES))
    return poses[clusters.indices[: 1 + MAX_NEAR_SYMMETRIES]]


@compile_gil_kernel
def correct_poses(
    near_symmetries: NearSymmetries, poses: FloatArray, point_residuals: Array, tried_poses: FloatArray
) -> FloatArray:
    """Return a corrected pose for each detection and near-symmetry whose residuals resemble each other.

    Args:
        near_symmetries: Those of the template.
        poses: Shape (N, 6). The detections' poses.
        point_residuals: Shape (N, points). The detections' residuals.
        tried_poses: Shape (T, 6). Corrected poses that coincide with one of these are left out.
    """
    corrections, signatures, point_weights, radius = near_symmetries
    corrected_poses = np.empty((len(poses) * len(corrections), 6), np.float32)
    count = 0
    weighted_residuals = np.empty(point_residuals.shape[1], np.float32)
    for n in range(len(poses)):
        squared_norm = np.float32(0)
        for i in range(len(weighted_residuals)):
            weighted_residuals[i] = point_residuals[n, i] * point_weights[i]
            squared_norm += weighted_residuals[i] * weighted_residuals[i]
        for k, correction in enumerate(corrections):
            dot_product = np.float32(0)
            for i in range(len(weighted_residuals)):
                dot_product += weighted_residuals[i] * signatures[k, i]
            if dot_product > MIN_SIGNATURE_COSINE * max(np.sqrt(squared_norm), 1):
                compose_poses(poses[n], correction, corrected_poses[count])
                count += not _contains_pose(tried_poses, corrected_poses[count], radius)
    return corrected_poses[:count]


@compile_inline_kernel
def _contains_pose(poses: FloatArray, pose: FloatArray, radius: float) -> bool:
    """Return whether one of `poses` has nearly the linear part of `pose`, within `radius` template pixels."""
    scale = compute_scale(pose)
    for n in range(len(poses)):
        column = 0
        while column < 6 and abs(poses[n, column] - pose[column]) < scale * (
            radius if column % 3 == 2 else LINEAR_TOLERANCE
        ):
            column += 1
        if column == 6:
            return True
    return False
