"""The box that is reported for a detection: around the symbol's strokes, without the crop's clutter."""

import numpy as np

from docspot.jit.decorators import compile_gil_kernel
from docspot.spotting.detections import Detections
from docspot.spotting.template.foreground import LIKELY_FOREGROUND_WEIGHT, UNLIKELY_FOREGROUND_WEIGHT
from docspot.spotting.template.model import Template
from docspot.spotting.verification.edge_search import ENDPOINT_CHECK, FOREGROUND_WEIGHT, ROLE
from docspot.utils.affine import apply_pose
from docspot.utils.array_types import FloatArray, UInt8Array

MAX_PRESENT_RESIDUAL = 127  # of 255


def compute_hit_boxes(template: Template, detections: Detections) -> FloatArray:
    """Return shape (N, 4) in page pixels. A point of uncertain weight counts only where the page has it."""
    return _compute_boxes(detections.poses, template.points, detections.point_residuals)


@compile_gil_kernel
def _compute_boxes(poses: FloatArray, points: FloatArray, point_residuals: UInt8Array) -> FloatArray:
    boxes = np.empty((len(poses), 4), np.float32)
    for row, pose in enumerate(poses):
        x0 = x1 = pose[2]
        y0 = y1 = pose[5]
        for i, point in enumerate(points):
            is_present = point_residuals[row, i] <= MAX_PRESENT_RESIDUAL
            min_weight = UNLIKELY_FOREGROUND_WEIGHT if is_present else LIKELY_FOREGROUND_WEIGHT
            if point[FOREGROUND_WEIGHT] > min_weight and point[ROLE] != ENDPOINT_CHECK:
                x, y = apply_pose(pose, point[0], point[1])
                x0, x1 = min(x0, x), max(x1, x)
                y0, y1 = min(y0, y), max(y1, y)
        boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3] = x0, y0, x1, y1
    return boxes
