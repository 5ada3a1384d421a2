"""Fits primitives to polylines: straight segments, and circular arcs through consecutive segments."""

import math

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.utils.array_types import FloatArray, GrayImage, IntArray
from docspot.vectorization.node_table import (
    ANGLE,
    ARC,
    COLUMN_COUNT,
    KIND,
    LENGTH,
    SEGMENT,
    WIDTH,
    X,
    Y,
    write_node,
)
from docspot.vectorization.skeleton import Polylines

MIN_SEGMENT_LENGTH = 2.5  # px; a shorter segment has no reliable direction
MIN_ARC_RADIUS = 4.0  # px; below this, a corner and an arc are indistinguishable
MIN_ARC_ANGLE = 1.2  # radians; a flatter arc does not determine its center
# Douglas-Peucker takes quadratic time on a zigzag. After MAX_SCAN_COUNT times a polyline's points have been
# scanned, the rest is bisected into spans of at most MAX_SPAN_POINTS points.
MAX_SCAN_COUNT = 256
MAX_SPAN_POINTS = 512


def fit_primitives(polylines: Polylines, stroke_width: float) -> FloatArray:
    """Return the nodes of `polylines`, shape (N, COLUMN_COUNT).

    Segments cover each polyline completely and in order. Arcs are added to the segments that they span.
    """
    tolerance = max(1.25, 0.33 * stroke_width)  # px by which a pixel chain deviates from the drawn line
    return _fit_polylines(polylines.points, polylines.starts, tolerance)


@compile_inline_kernel
def _find_farthest_point(points: FloatArray, first: int, last: int) -> tuple[int, float]:
    """Return the index and distance of the point between `first` and `last` farthest from their chord."""
    dx, dy = points[last, 0] - points[first, 0], points[last, 1] - points[first, 1]
    inverse_squared_length = 1 / max(dx * dx + dy * dy, 1e-9)
    farthest_index = first
    max_squared_distance = 0.0
    for i in range(first + 1, last):
        x, y = points[i, 0] - points[first, 0], points[i, 1] - points[first, 1]
        t = min(max((x * dx + y * dy) * inverse_squared_length, 0.0), 1.0)
        squared_distance = (x - t * dx) ** 2 + (y - t * dy) ** 2
        if squared_distance > max_squared_distance:
            farthest_index = i
            max_squared_distance = squared_distance
    return farthest_index, math.sqrt(max_squared_distance)


@compile_inline_kernel
def _find_corners(points: FloatArray, tolerance: float, corners: IntArray, stack: IntArray) -> int:
    """Write the Douglas-Peucker vertices, except redundant ones, to `corners`, and return their count.

    `stack` is scratch space.
    """
    corners[0] = 0
    stack[0] = len(points) - 1
    corner_count = depth = 1
    scan_budget = MAX_SCAN_COUNT * len(points)
    while depth:
        first = corners[corner_count - 1]
        last = stack[depth - 1]
        scan_budget -= last - first
        if scan_budget < 0 and last - first > MAX_SPAN_POINTS:
            split_index = (first + last) // 2
            distance = math.inf
        else:
            split_index, distance = _find_farthest_point(points, first, last)
        if distance > tolerance:
            stack[depth] = split_index
            depth += 1
            continue
        depth -= 1
        if (
            corner_count > 1
            and _find_farthest_point(points, corners[corner_count - 2], stack[depth])[1] <= 1.2 * tolerance
        ):
            corner_count -= 1
        corners[corner_count] = stack[depth]
        corner_count += 1
    return corner_count


@compile_kernel
def _rotate_to_corner(loop: FloatArray) -> None:
    """Rotate a closed polyline in place to start farthest from its centroid, so that no side is split."""
    x, y = loop[:, 0].mean(), loop[:, 1].mean()
    start = 0
    max_squared_distance = 0.0
    for i in range(len(loop)):
        squared_distance = (loop[i, 0] - x) ** 2 + (loop[i, 1] - y) ** 2
        if squared_distance > max_squared_distance:
            start = i
            max_squared_distance = squared_distance
    original = loop.copy()
    for i in range(len(loop)):
        for axis in range(2):
            loop[i, axis] = original[(start + i) % len(loop), axis]


@compile_inline_kernel
def _fit_segment(points: FloatArray, node: FloatArray) -> None:
    """Write the least-squares segment to `node`. The fit omits the end points, which curve into corners."""
    trim_count = min(len(points) // 6, 3)
    sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
    count = len(points) - 2 * trim_count
    for i in range(trim_count, trim_count + count):
        x, y = points[i, 0] - points[0, 0], points[i, 1] - points[0, 1]
        sum_x += x
        sum_y += y
        sum_xx += x * x
        sum_xy += x * y
        sum_yy += y * y
    mean_x, mean_y = sum_x / count, sum_y / count
    angle = 0.5 * math.atan2(
        2 * (sum_xy / count - mean_x * mean_y),
        sum_xx / count - mean_x * mean_x - sum_yy / count + mean_y * mean_y,
    )
    ux, uy = math.cos(angle), math.sin(angle)
    length = (points[-1, 0] - points[0, 0]) * ux + (points[-1, 1] - points[0, 1]) * uy
    shift = length / 2 - mean_x * ux - mean_y * uy
    x, y = points[0, 0] + mean_x + shift * ux, points[0, 1] + mean_y + shift * uy
    write_node(node, x, y, angle, abs(length), 0.0, float(SEGMENT))


@compile_kernel
def _fit_circle(points: FloatArray) -> tuple[float, float, float, float]:
    """Return the center x, center y, radius and RMS error, in px, of the algebraic least-squares circle."""
    mean_x, mean_y = np.float64(points[:, 0].mean()), np.float64(points[:, 1].mean())
    sum_xx = sum_xy = sum_yy = sum_xz = sum_yz = 0.0
    for i in range(len(points)):
        x, y = points[i, 0] - mean_x, points[i, 1] - mean_y
        z = x * x + y * y
        sum_xx += x * x
        sum_xy += x * y
        sum_yy += y * y
        sum_xz += x * z
        sum_yz += y * z
    denominator = max(2 * (sum_xx * sum_yy - sum_xy * sum_xy), 1e-9)
    center_x = (sum_xz * sum_yy - sum_yz * sum_xy) / denominator
    center_y = (sum_yz * sum_xx - sum_xz * sum_xy) / denominator
    radius = math.sqrt(center_x * center_x + center_y * center_y + (sum_xx + sum_yy) / len(points))
    squared_error = 0.0
    for i in range(len(points)):
        distance = math.sqrt(
            (points[i, 0] - mean_x - center_x) ** 2 + (points[i, 1] - mean_y - center_y) ** 2
        )
        squared_error += (distance - radius) ** 2
    return mean_x + center_x, mean_y + center_y, radius, math.sqrt(squared_error / len(points))


@compile_kernel
def _fit_arcs(points: FloatArray, corners: IntArray, tolerance: float, nodes: FloatArray) -> int:
    """Write an arc to `nodes` for each run of two or more segments on one circle, and return their count."""
    arc_count = first = 0
    while first + 2 < len(corners):
        last = first + 1
        x = y = radius = 0.0
        while last + 1 < len(corners):
            fit_x, fit_y, fit_radius, error = _fit_circle(points[corners[first] : corners[last + 1] + 1])
            if error > min(0.36 * tolerance + 0.004 * fit_radius, 0.075 * fit_radius):
                break
            x, y, radius = fit_x, fit_y, fit_radius
            last += 1
        arc_angle = 1.1 * (corners[last] - corners[first]) / max(radius, 1.0)
        if radius >= MIN_ARC_RADIUS and arc_angle >= MIN_ARC_ANGLE * (1.5 if last == first + 2 else 1.0):
            write_node(nodes[arc_count], x, y, 0.0, 2 * radius, 2 * radius, float(ARC))
            arc_count += 1
            first = last
        else:
            first += 1
    return arc_count


@compile_kernel
def _fit_polylines(points: FloatArray, starts: IntArray, tolerance: float) -> FloatArray:
    nodes = np.empty((len(points) + 1, COLUMN_COUNT), np.float32)
    corners = np.empty(len(points) + 1, np.int64)
    stack = np.empty(len(points) + 1, np.int64)
    node_count = 0
    for index in range(len(starts) - 1):
        polyline = points[starts[index] : starts[index + 1]]
        if len(polyline) < 3:
            continue
        if (
            len(polyline) > 12
            and math.hypot(polyline[0, 0] - polyline[-1, 0], polyline[0, 1] - polyline[-1, 1]) < 1.5
        ):
            _rotate_to_corner(polyline)
        corner_count = _find_corners(polyline, tolerance, corners, stack)
        for i in range(corner_count - 1):
            _fit_segment(polyline[corners[i] : corners[i + 1] + 1], nodes[node_count])
            node_count += nodes[node_count, LENGTH] >= MIN_SEGMENT_LENGTH
        node_count += _fit_arcs(polyline, corners[:corner_count], tolerance, nodes[node_count:])
    return nodes[:node_count].copy()


@compile_kernel
def measure_segment_widths(nodes: FloatArray, mask: GrayImage) -> None:
    """Set each segment's WIDTH in place to the median of three perpendicular run lengths in `mask`."""
    run_lengths = np.empty(3)
    for node in nodes:
        if node[KIND] != SEGMENT:
            continue
        ux, uy = math.cos(node[ANGLE]), math.sin(node[ANGLE])
        for sample_index in range(3):
            offset = (sample_index - 1) * 0.25 * node[LENGTH]
            run_lengths[sample_index] = 1.0
            for side in (-1.0, 1.0):
                for step in range(1, 64):
                    x = int(node[X] + offset * ux - side * step * uy)
                    y = int(node[Y] + offset * uy + side * step * ux)
                    if not (0 <= x < mask.shape[1] and 0 <= y < mask.shape[0] and mask[y, x]):
                        break
                    run_lengths[sample_index] += 1
        node[WIDTH] = run_lengths.sum() - run_lengths.min() - run_lengths.max()
