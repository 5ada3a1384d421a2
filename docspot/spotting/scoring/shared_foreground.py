"""Foreground that two detections share. Such detections are parts of a larger symbol, like a double sink."""

import math

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.spotting.template.model import Template
from docspot.spotting.verification.residuals import HULL_DISTANCE_PLANE, IMAGE_PLANE
from docspot.utils.affine import apply_inverse_pose, apply_linear_part, compute_scale
from docspot.utils.array_types import FloatArray

MIN_DISTANCE = 0.2  # of the symbol's size; closer detections compete for one location
MAX_COST_EXCESS = 0.08  # by which the other detection's match cost may be higher
INSET_FACTOR = 0.8  # a point must lie in the other when scaled by this; one on a common border does not


def compute_shared_foreground(template: Template, poses: FloatArray, costs: FloatArray) -> FloatArray:
    """Return the largest fraction of each detection that one other of similar size and cost also covers."""
    order = np.argsort(poses[:, 2], kind="stable")
    fractions = np.empty(len(poses))
    fractions[order] = _compute_sorted_fractions(
        poses[order],
        costs[order].astype(float),
        template.orientation_points,
        template.planes,
        template.origin,
        template.size,
    )
    return fractions


@compile_inline_kernel
def _sample_plane(pose: FloatArray, x: float, y: float, plane: FloatArray, origin: FloatArray) -> float:
    """Return the value of a posed template plane at page coordinates, clamped to its border."""
    u, v = apply_inverse_pose(pose, x, y)
    u, v = u + origin[0], v + origin[1]
    return plane[min(max(int(v), 0), plane.shape[0] - 1), min(max(int(u), 0), plane.shape[1] - 1)]


@compile_kernel
def _compute_sorted_fractions(
    poses: FloatArray,
    costs: FloatArray,
    points: FloatArray,
    planes: FloatArray,
    origin: FloatArray,
    size: float,
) -> FloatArray:
    """Compute fractions for `poses` sorted by x. Rows 0, 1 and 3 of `points` are u, v, weight."""
    fractions = np.zeros(len(poses))
    image = planes[IMAGE_PLANE + 1]
    hull_distances = planes[HULL_DISTANCE_PLANE]
    for i, pose in enumerate(poses):
        radius = size * compute_scale(pose)
        for direction in (-1, 1):
            j = i + direction
            while 0 <= j < len(poses) and abs(poses[j, 2] - pose[2]) < radius:
                other = poses[j]
                distance = math.hypot(other[2] - pose[2], other[5] - pose[5]) / radius
                has_same_size = 0.9 < compute_scale(other) / compute_scale(pose) < 1.1
                is_comparable = has_same_size and costs[j] < costs[i] + MAX_COST_EXCESS
                fraction = 0.0
                for k in range(points.shape[1] * (is_comparable and MIN_DISTANCE < distance < 1)):
                    dx, dy = apply_linear_part(pose, points[0, k], points[1, k])
                    inset_x, inset_y = pose[2] + INSET_FACTOR * dx, pose[5] + INSET_FACTOR * dy
                    is_inside = _sample_plane(other, inset_x, inset_y, hull_distances, origin) == 0
                    weight = points[3, k] * is_inside
                    fraction += weight * _sample_plane(other, pose[2] + dx, pose[5] + dy, image, origin)
                fractions[i] = max(fractions[i], fraction)
                j += direction
    return fractions
