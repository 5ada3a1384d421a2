"""Non-maximum suppression of poses, which also clusters them by location."""

from typing import NamedTuple

import numpy as np

from docspot.jit.array_ops import argsort_stable
from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.jit.simd import LANE_COUNT, count_trailing_zeros, load, make_ramp, maximum, to_bitmask
from docspot.utils.affine import compute_determinant, compute_scale
from docspot.utils.array_types import FloatArray, IntArray

LINEAR_TOLERANCE = 0.2  # poses at one location are duplicates if their axes differ by less, relatively
LOCATION_RADIUS = 0.12  # fraction of the symbol's size within which proposed poses share a location
MAX_POSES_PER_LOCATION = 8  # proposed poses; as many as a square has symmetries
_MIN_AREA_RATIO = 0.7  # of the determinants of two poses at one location
_MAX_AREA_RATIO = 1.43


class PoseClusters(NamedTuple):
    """The poses that remain after suppression, best first. Each array has shape (K,)."""

    indices: IntArray  # into the input poses
    location_ids: IntArray  # the index of the best input pose at the same location
    support_counts: IntArray  # the pose itself and the duplicates that it suppressed


@compile_kernel
def suppress_poses(
    poses: FloatArray, costs: FloatArray, symmetries: FloatArray, radius: float, max_per_location: int
) -> PoseClusters:
    """Visit the poses by ascending cost, and let each suppress its later duplicates.

    Args:
        poses: Shape (N, 6).
        costs: Shape (N,), float32. Lower is better.
        symmetries: Shape (S, 2, 2). Poses that differ by one of these transforms are duplicates.
        radius: In template pixels. Poses of similar scale whose centers are this close share a location.
        max_per_location: The maximum number of distinct poses that are kept at one location.
    """
    pose_count = len(poses)
    sorted_x = np.empty(pose_count, np.float32)
    sorted_y = np.zeros(pose_count + LANE_COUNT, np.float32)  # in the order of `sorted_x`
    for i in range(pose_count):
        sorted_x[i] = poses[i, 2]
    x_order = argsort_stable(sorted_x)
    x_ranks = np.empty(pose_count, np.int64)
    location_ids = np.empty(pose_count, np.int64)
    competitor_counts = np.zeros(pose_count, np.int64)  # better poses at the same location
    for rank, i in enumerate(x_order):
        x_ranks[i] = rank
        location_ids[i] = i
        sorted_x[rank], sorted_y[rank] = poses[i, 2], poses[i, 5]

    kept = np.ones((3, pose_count), np.int64)  # a row for each field of `PoseClusters`
    kept_count = 0
    for i in argsort_stable(costs):
        if competitor_counts[i] >= max_per_location:
            continue
        kept[0, kept_count] = i
        kept[1, kept_count] = location_ids[i]
        area = compute_scale(poses[i]) ** 2
        page_radius = radius * compute_scale(poses[i])
        start = stop = x_ranks[i]
        while start > 0 and poses[i, 2] - sorted_x[start - 1] < page_radius:
            start -= 1
        while stop < pose_count and sorted_x[stop] - poses[i, 2] < page_radius:
            stop += 1
        for rank in range(start, stop, LANE_COUNT):
            dy = load(sorted_y, rank) - poses[i, 5]
            neighbor_mask = to_bitmask((maximum(dy, 0 - dy) <= page_radius) & (make_ramp(rank) < stop))
            while neighbor_mask:
                j = x_order[rank + count_trailing_zeros(neighbor_mask)]
                neighbor_mask &= neighbor_mask - 1
                other_area = abs(_get_determinant(poses, j))
                is_later = (costs[j], j) > (costs[i], i)
                if is_later and _MIN_AREA_RATIO * area < other_area < _MAX_AREA_RATIO * area:
                    is_duplicate = _is_duplicate(poses, i, j, symmetries, 2 * LINEAR_TOLERANCE**2 * area)
                    kept[2, kept_count] += is_duplicate
                    location_ids[j] = location_ids[j] if competitor_counts[j] else location_ids[i]
                    competitor_counts[j] += max_per_location if is_duplicate else 1
        kept_count += 1
    return PoseClusters(kept[0, :kept_count], kept[1, :kept_count], kept[2, :kept_count])


@compile_inline_kernel
def _get_determinant(poses: FloatArray, index: int) -> float:
    """Return the determinant of `poses[index]`. Slicing in the caller would update a reference count."""
    return compute_determinant(poses[index])


@compile_inline_kernel
def _is_duplicate(
    poses: FloatArray, i: int, j: int, symmetries: FloatArray, max_squared_distance: float
) -> bool:
    """Return whether the linear parts of poses `i` and `j` nearly coincide under one of `symmetries`."""
    for s in range(len(symmetries)):
        squared_distance = 0.0
        for row in (0, 3):
            for column in range(2):
                element = (
                    poses[i, row] * symmetries[s, 0, column] + poses[i, row + 1] * symmetries[s, 1, column]
                )
                squared_distance += (element - poses[j, row + column]) ** 2
        if squared_distance < max_squared_distance:
            return True
    return False
