"""The alignment metrics of poses that are known exactly, so that only the stroke width is fitted."""

import numpy as np

from docspot.jit.decorators import compile_kernel
from docspot.spotting.page_index.tiles import PackedImage
from docspot.spotting.verification.alignment import (
    ALIGNMENT_METRIC_COUNT,
    MAX_STROKE_OFFSET,
    MIN_EDGE_HEIGHT,
    MIN_STROKE_OFFSET,
    MISSING_FRACTION,
    STROKE_INTENSITY,
    STROKE_OFFSET,
    AlignmentPoints,
    compute_point_residuals,
    estimate_stroke_intensity,
)
from docspot.spotting.verification.edge_search import (
    EDGE_HEIGHT,
    EDGE_OFFSET,
    FOREGROUND_WEIGHT,
    allocate_edge_buffers,
    compute_step_length,
    find_edges,
    to_float32,
    to_int64,
    transform_columns,
)
from docspot.utils.array_types import FloatArray, UInt8Array

MAX_MISSING_FRACTION = 0.99  # 1 would mark the pose as discarded


@compile_kernel
def measure_alignment(
    image: PackedImage, points: AlignmentPoints, poses: FloatArray
) -> tuple[FloatArray, UInt8Array]:
    """Return what `refine_poses` does, but neither move nor discard any of `poses`."""
    metrics = np.zeros((len(poses), ALIGNMENT_METRIC_COUNT), np.float32)
    point_residuals = np.empty((len(poses), points.checked.shape[1]), np.uint8)
    buffers = allocate_edge_buffers()
    table = buffers.table
    control_count, checked_count = points.control.shape[1], points.checked.shape[1]
    for i, pose in enumerate(poses):
        transform_columns(points.control, control_count, pose, to_float32(0), table)
        find_edges(image, control_count, to_int64(3), buffers)
        metrics[i, STROKE_INTENSITY] = estimate_stroke_intensity(points.control, control_count, table)
        total_offset = edge_count = 0.0
        for point in range(control_count):
            if table[EDGE_HEIGHT + point] >= MIN_EDGE_HEIGHT and points.control[FOREGROUND_WEIGHT, point]:
                total_offset += table[EDGE_OFFSET + point]
                edge_count += 1
        offset = total_offset / max(edge_count, 1.0) * compute_step_length(pose)
        metrics[i, STROKE_OFFSET] = min(max(offset, MIN_STROKE_OFFSET), MAX_STROKE_OFFSET)

        transform_columns(points.checked, checked_count, pose, metrics[i, STROKE_OFFSET], table)
        find_edges(image, checked_count, to_int64(2), buffers)
        missing = compute_point_residuals(
            image, points.checked, checked_count, metrics[i], buffers, point_residuals[i]
        )
        metrics[i, MISSING_FRACTION] = min(missing, MAX_MISSING_FRACTION)
    return metrics, point_residuals
