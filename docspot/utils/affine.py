"""Affine transforms: apply, invert, compose and decompose.

A pose is a float32 row `a, b, x, c, d, y`. It maps the template point `(u, v)`, measured from the template's
center, to the page point `(a u + b v + x, c u + d v + y)`. Its linear part is the matrix `[[a, b], [c, d]]`.

A parameter `pose` has shape (6,), and its function can be called from kernels. A parameter `poses` has shape
(N, 6).
"""

import math

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.utils.array_types import BoolArray, FloatArray

IDENTITY_POSE = np.array([1, 0, 0, 0, 1, 0], np.float32)

_RIGHT_ANGLE_ROTATIONS = np.array(
    [[[1, 0], [0, 1]], [[0, -1], [1, 0]], [[-1, 0], [0, -1]], [[0, 1], [-1, 0]]], np.float32
)
# Shape (8, 2, 2). The four right-angle rotations, then the same after a left-right reflection.
SQUARE_SYMMETRIES = np.concatenate(
    [_RIGHT_ANGLE_ROTATIONS, _RIGHT_ANGLE_ROTATIONS * np.array([-1, 1], np.float32)]
)

_ANGLE_TOLERANCE = 5  # degrees; an angle this far below 360 still ranks as a small rotation


@compile_inline_kernel
def compute_determinant(pose: FloatArray) -> float:
    """Return the determinant of the linear part, which is negative if the pose reflects."""
    return pose[0] * pose[4] - pose[1] * pose[3]


@compile_inline_kernel
def compute_scale(pose: FloatArray) -> float:
    """Return the page pixels per template pixel."""
    return math.sqrt(abs(compute_determinant(pose)))


@compile_inline_kernel
def apply_pose(pose: FloatArray, u: float, v: float) -> tuple[float, float]:
    """Map a template point to the page. `u` and `v` are scalars or SIMD vectors."""
    return pose[0] * u + pose[1] * v + pose[2], pose[3] * u + pose[4] * v + pose[5]


@compile_inline_kernel
def apply_linear_part(pose: FloatArray, u: float, v: float) -> tuple[float, float]:
    """Map a template direction to the page. `u` and `v` are scalars or SIMD vectors."""
    return pose[0] * u + pose[1] * v, pose[3] * u + pose[4] * v


@compile_inline_kernel
def apply_adjugate(pose: FloatArray, dx: float, dy: float) -> tuple[float, float]:
    """Map a page direction to the template, times the determinant.

    A caller that maps many points multiplies the result by a precomputed reciprocal of the determinant.
    """
    return pose[4] * dx - pose[1] * dy, pose[0] * dy - pose[3] * dx


@compile_inline_kernel
def apply_inverse_pose(pose: FloatArray, x: float, y: float) -> tuple[float, float]:
    """Map a page point to the template."""
    u, v = apply_adjugate(pose, x - pose[2], y - pose[5])
    determinant = compute_determinant(pose)
    return u / determinant, v / determinant


@compile_inline_kernel
def compose_poses(outer: FloatArray, inner: FloatArray, result: FloatArray) -> None:
    """Write to `result` the pose that applies `inner`, then `outer`. All have shape (6,)."""
    for row in (0, 3):
        for column in range(3):
            result[row + column] = outer[row] * inner[column] + outer[row + 1] * inner[3 + column]
        result[row + 2] += outer[row + 2]


def compute_scales(poses: FloatArray) -> FloatArray:
    """Return the page pixels per template pixel of each pose, with shape (N,)."""
    return np.sqrt(np.abs(poses[:, 0] * poses[:, 4] - poses[:, 1] * poses[:, 3]))


def compute_distortions(poses: FloatArray) -> FloatArray:
    """Return the combined stretch and shear of each pose, with shape (N,).

    A similarity transform has 0. A pose that scales one axis by a tenth more than the other has about 0.1.
    """
    u_scales = np.hypot(poses[:, 0], poses[:, 3])
    v_scales = np.hypot(poses[:, 1], poses[:, 4])
    shears = (poses[:, 0] * poses[:, 1] + poses[:, 3] * poses[:, 4]) / (u_scales * v_scales)
    return np.hypot(np.log(u_scales / v_scales), shears)


def compute_canonical_angles(poses: FloatArray, symmetries: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Decompose each pose into a rotation and an optional reflection.

    Of the equivalent poses of a symmetric symbol, the unreflected one with the smallest rotation is used.

    Args:
        poses: Shape (N, 6).
        symmetries: Shape (S, 2, 2). The linear transforms that leave the symbol unchanged.

    Returns:
        The clockwise rotations in degrees, and whether a left-right reflection precedes each. Shape (N,).
    """
    (a, b), (c, d) = (poses.reshape(-1, 1, 2, 3)[..., :2] @ symmetries).transpose(2, 3, 0, 1)
    mirrored = a * d < b * c
    handedness = np.where(mirrored, -1, 1)
    angles = np.degrees(np.arctan2(handedness * c - b, handedness * a + d))
    best_symmetries = np.argmin((angles + _ANGLE_TOLERANCE) % 360 + 360 * mirrored, axis=1)
    pose_indices = np.arange(len(poses))
    return angles[pose_indices, best_symmetries] % 360, mirrored[pose_indices, best_symmetries]


def transform_points(poses: FloatArray, points: FloatArray) -> FloatArray:
    """Map template points of shape (M, 2) to the page under each pose. The result has shape (N, M, 2)."""
    matrices = poses.reshape(-1, 2, 3)
    return points @ matrices[:, :, :2].transpose(0, 2, 1) + matrices[:, None, :, 2]


@compile_kernel
def compute_bounding_boxes(poses: FloatArray, points: FloatArray) -> FloatArray:
    """Return the box around the template points under each pose.

    Args:
        poses: Shape (N, 6).
        points: Shape (M, 2 or more). The first two columns are u and v.

    Returns:
        Shape (N, 4), as x0, y0, x1, y1 in page pixels.
    """
    boxes = np.empty((len(poses), 4), np.float32)
    for n, pose in enumerate(poses):
        for axis in range(2):
            low, high = np.inf, -np.inf
            for i in range(len(points)):
                coordinate = pose[3 * axis] * points[i, 0] + pose[3 * axis + 1] * points[i, 1]
                low, high = min(low, coordinate), max(high, coordinate)
            boxes[n, axis] = low + pose[3 * axis + 2]
            boxes[n, axis + 2] = high + pose[3 * axis + 2]
    return boxes
