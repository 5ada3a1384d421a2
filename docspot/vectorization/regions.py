"""Extracts regions from a mask: the contours of its components and holes, and their moments."""

import math

import cv2
import numpy as np

from docspot.jit.decorators import compile_kernel
from docspot.utils.array_types import FloatArray, GrayImage, IntArray
from docspot.vectorization.node_table import COLUMN_COUNT, write_node
from docspot.vectorization.skeleton import Polylines

MIN_REGION_AREA = 14.0  # square px; the moments of a smaller region are noise


def find_contours(mask: GrayImage) -> Polylines:
    """Return the closed contours of `mask`, through the centers of its boundary pixels."""
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    points = np.concatenate([np.empty((0, 1, 2), np.int32), *contours]).reshape(-1, 2)
    return Polylines(points.astype(np.float32) + 0.5, np.cumsum([0, *map(len, contours)]))


@compile_kernel
def compute_signed_areas(points: FloatArray, starts: IntArray) -> FloatArray:
    """Return each contour's area in square px: positive for a hole, negative for a foreground component.

    `points` and `starts` are the fields of `Polylines`.
    """
    areas = np.zeros(len(starts) - 1)
    for contour in range(len(areas)):
        for i in range(starts[contour], starts[contour + 1]):
            j = i + 1 if i + 1 < starts[contour + 1] else starts[contour]
            areas[contour] += (
                np.float64(points[i, 0]) * points[j, 1] - np.float64(points[j, 0]) * points[i, 1]
            ) / 2
    return areas


@compile_kernel
def fit_regions(points: FloatArray, starts: IntArray, areas: FloatArray, kind: float) -> FloatArray:
    """Return a node of `kind` for each contour whose entry in `areas` is at least MIN_REGION_AREA.

    The node is the ellipse with the same second moments. `points` and `starts` are the fields of `Polylines`.
    """
    nodes = np.empty((len(areas), COLUMN_COUNT), np.float32)
    node_count = 0
    for index in range(len(areas)):
        if areas[index] < MIN_REGION_AREA:
            continue
        contour = points[starts[index] : starts[index + 1]]
        # Raw moments by Green's theorem, relative to the contour's first point.
        m00 = m10 = m01 = m20 = m11 = m02 = x0 = y0 = 0.0
        for i in range(1, len(contour)):
            x1, y1 = np.float64(contour[i, 0] - contour[0, 0]), np.float64(contour[i, 1] - contour[0, 1])
            cross = x0 * y1 - x1 * y0
            m00 += cross / 2
            m10 += cross * (x0 + x1) / 6
            m01 += cross * (y0 + y1) / 6
            m20 += cross * (x0 * x0 + x0 * x1 + x1 * x1) / 12
            m02 += cross * (y0 * y0 + y0 * y1 + y1 * y1) / 12
            m11 += cross * (2 * x0 * y0 + x0 * y1 + x1 * y0 + 2 * x1 * y1) / 24
            x0, y0 = x1, y1
        x, y = m10 / m00, m01 / m00
        variance_x = m20 / m00 - x * x
        covariance = m11 / m00 - x * y
        variance_y = m02 / m00 - y * y
        half_eigengap = math.hypot((variance_x - variance_y) / 2, covariance)
        major_sigma = math.sqrt((variance_x + variance_y) / 2 + half_eigengap)
        minor_sigma = math.sqrt(max((variance_x + variance_y) / 2 - half_eigengap, 0.0))
        angle = 0.5 * math.atan2(2 * covariance, variance_x - variance_y)
        center_x, center_y = contour[0, 0] + x, contour[0, 1] + y
        write_node(nodes[node_count], center_x, center_y, angle, 4 * major_sigma, 4 * minor_sigma, kind)
        node_count += 1
    return nodes[:node_count].copy()
