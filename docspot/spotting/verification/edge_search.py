"""Sampling a page under a posed template, and searching for edges along the normals of its points.

A template's points are float32 rows with the attributes `U` to `ROLE`, in template pixels. The kernels take
them transposed (see `to_point_columns`) and process all points at once. Their results go to one flat float32
table whose rows start at constant offsets, so the compiler can prove that rows do not overlap and vectorize.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.jit.simd import (
    LANE_COUNT,
    MAX_LANE_COUNT,
    SimdVector,
    gather,
    load,
    maximum,
    minimum,
    store,
    to_int32,
    where,
)
from docspot.jit.simd import to_float32 as to_float32_vector
from docspot.spotting.page_index.tiles import PackedImage
from docspot.utils.affine import apply_linear_part, apply_pose, compute_scale
from docspot.utils.array_types import FloatArray

# Attributes of a template point.
U, V = 0, 1  # position, from the symbol's center
NORMAL_U, NORMAL_V = 2, 3  # unit normal
FOREGROUND_WEIGHT = 4  # 0 to 1: the confidence that the point belongs to the symbol
CONTRAST = 5  # 0 to 1: the height of its edge in the template's own image
ROLE = 6  # one of the next three values

EDGE_POINT = 0  # the foreground ends here, in the direction of the normal
FILL_POINT = 1  # inside a filled shape
ENDPOINT_CHECK = 2  # background just past the end of a line that runs along the normal

MAX_POINT_COUNT = 528
MAX_SEARCH_RADIUS = 8  # steps along the normal, in each direction

# Row offsets in `EdgeBuffers.table`. `transform_columns` writes the first four, and `find_edges` the others.
X, Y = 0, MAX_POINT_COUNT  # the point's position in the image
DX, DY = 2 * MAX_POINT_COUNT, 3 * MAX_POINT_COUNT  # one step along its normal
EDGE_OFFSET = 4 * MAX_POINT_COUNT  # signed steps from the point to the edge
EDGE_SLOPE = 5 * MAX_POINT_COUNT  # drop in intensity over the two steps around the edge
EDGE_HEIGHT = 6 * MAX_POINT_COUNT  # total drop in intensity
EDGE_PEAK = 7 * MAX_POINT_COUNT  # highest intensity just before the edge

# Scalar casts that fix the width of a number for numba. A type checker sees plain floats and ints.
to_float32 = cast(Callable[[Any], float], np.float32)
to_int64 = cast(Callable[[Any], int], np.int64)


class EdgeBuffers(NamedTuple):
    """Scratch memory of the edge search: flat float32 arrays with rows of `MAX_POINT_COUNT` items."""

    table: FloatArray  # the rows `X` to `EDGE_PEAK`
    profiles: FloatArray  # one row of intensities for each step along the normals


def to_point_columns(points: FloatArray) -> FloatArray:
    """Transpose (N, 7) `points` to (7, M), padded with zero-weight points to full SIMD vectors."""
    padded_count = -(-len(points) // MAX_LANE_COUNT) * MAX_LANE_COUNT
    columns = np.zeros((ROLE + 1, padded_count), np.float32)
    columns[CONTRAST] = 1
    columns[:, : len(points)] = points.T
    return columns


@compile_kernel
def allocate_edge_buffers() -> EdgeBuffers:
    table = np.zeros(8 * MAX_POINT_COUNT, np.float32)
    profiles = np.empty((2 * MAX_SEARCH_RADIUS + 5) * MAX_POINT_COUNT, np.float32)
    return EdgeBuffers(table, profiles)


@compile_inline_kernel
def linear_step(values: SimdVector, low: float, high: float) -> SimdVector:
    """Map `values` to 0 below `low`, to 1 above `high`, and linearly in between."""
    return minimum(maximum((values - low) * (1 / (high - low)), 0), 1)


@compile_inline_kernel
def compute_step_length(pose: FloatArray) -> float:
    """Return the template pixels in one step along a normal: 1, or more if the image's pixels are coarser."""
    return to_float32(max(1.0, 0.8 / compute_scale(pose)))


@compile_inline_kernel
def transform_columns(
    columns: FloatArray, point_count: int, pose: FloatArray, stroke_offset: float, table: FloatArray
) -> None:
    """Write the rows `X` to `DY` of `table` for the first `point_count` points of (7, M) `columns`.

    Each point first moves `stroke_offset` template pixels along its normal.
    """
    step_length = compute_step_length(pose)
    stride = columns.shape[1]
    for i in range(0, point_count, LANE_COUNT):
        normal_u = load(columns, NORMAL_U * stride + i)
        normal_v = load(columns, NORMAL_V * stride + i)
        u = load(columns, U * stride + i) + stroke_offset * normal_u
        v = load(columns, V * stride + i) + stroke_offset * normal_v
        x, y = apply_pose(pose, u, v)
        store(table, X + i, x)
        store(table, Y + i, y)
        normal_x, normal_y = apply_linear_part(pose, normal_u, normal_v)
        store(table, DX + i, step_length * normal_x)
        store(table, DY + i, step_length * normal_y)


@compile_inline_kernel
def sample_bilinear(image: PackedImage, x: SimdVector, y: SimdVector) -> SimdVector:
    """Return the interpolated intensity (0 to 255) at image coordinates, and 0 outside the image."""
    height, width = image.shape
    x, y = x - 0.5, y - 0.5
    column = to_int32(minimum(maximum(x, 0), width - 2))
    row = to_int32(minimum(maximum(y, 0), height - 2))
    x_fraction, y_fraction = x - column, y - row
    corners = gather(image, row * width + column)  # 2 x 2 pixels, one in each byte
    upper = to_float32_vector(corners & 255)
    lower = to_float32_vector(corners >> 8 & 255)
    upper += x_fraction * ((corners >> 16 & 255) - upper)
    lower += x_fraction * ((corners >> 24 & 255) - lower)
    # Also false if a coordinate is NaN.
    is_inside = (minimum(y_fraction, x_fraction) >= 0) & (maximum(x_fraction, y_fraction) <= 1)
    return where(is_inside, upper + y_fraction * (lower - upper), 0)


@compile_inline_kernel
def sample_at_pose(image: PackedImage, pose: FloatArray, u: SimdVector, v: SimdVector) -> SimdVector:
    """Return the image's intensity under the template coordinates `u`, `v`."""
    x, y = apply_pose(pose, u, v)
    return sample_bilinear(image, x, y)


@compile_inline_kernel
def sample_grid(image: PackedImage, pose: FloatArray, grid: FloatArray, start: int) -> SimdVector:
    """Return the intensity under one vector of points from `start`. Rows 0 and 1 of `grid` are u and v."""
    return sample_at_pose(image, pose, load(grid, start), load(grid, grid.shape[1] + start))


@compile_inline_kernel
def find_edges(image: PackedImage, point_count: int, search_radius: int, buffers: EdgeBuffers) -> None:
    """Find each point's best falling edge within `search_radius` steps along its normal.

    Edges are ranked by their slope, discounted by their distance. Writes the rows `EDGE_OFFSET` to
    `EDGE_PEAK` of `buffers.table`, and the intensity at each step to `buffers.profiles`, where the point
    itself is in row `search_radius + 2`.
    """
    table, profiles = buffers
    for i in range(0, point_count, LANE_COUNT):
        x, y = load(table, X + i), load(table, Y + i)
        dx, dy = load(table, DX + i), load(table, DY + i)
        for step in range(2 * search_radius + 5):
            distance = to_float32(step - search_radius - 2)
            intensity = sample_bilinear(image, x + distance * dx, y + distance * dy)
            store(profiles, step * MAX_POINT_COUNT + i, intensity)
    for i in range(0, point_count, LANE_COUNT):
        best_score = best_step = best_slope = asymmetry = curvature = height = peak = to_float32_vector(0)
        for step in range(2 * search_radius + 1):
            start = step * MAX_POINT_COUNT + i
            distance_weight = to_float32(search_radius**2) / to_float32(
                search_radius**2 + 2 * (step - search_radius) ** 2
            )
            # Five consecutive samples, centered on this step.
            back_2 = load(profiles, start)
            back_1 = load(profiles, start + MAX_POINT_COUNT)
            center = load(profiles, start + 2 * MAX_POINT_COUNT)
            forward_1 = load(profiles, start + 3 * MAX_POINT_COUNT)
            forward_2 = load(profiles, start + 4 * MAX_POINT_COUNT)
            previous_slope = back_2 - center
            slope = back_1 - forward_1
            next_slope = center - forward_2
            local_peak = maximum(maximum(back_2, back_1), center)
            is_better = (slope >= maximum(previous_slope, next_slope)) & (
                slope * distance_weight > best_score
            )
            best_score = where(is_better, slope * distance_weight, best_score)
            best_slope = where(is_better, slope, best_slope)
            best_step = where(is_better, step - search_radius, best_step)
            asymmetry = where(is_better, next_slope - previous_slope, asymmetry)
            curvature = where(is_better, slope + slope - previous_slope - next_slope, curvature)
            height = where(is_better, local_peak - minimum(forward_1, forward_2), height)
            peak = where(is_better, local_peak, peak)
        # The vertex of the parabola through the three slopes gives the subpixel position.
        store(table, EDGE_OFFSET + i, best_step + 0.5 * asymmetry / maximum(curvature, 1e-3))
        store(table, EDGE_SLOPE + i, best_slope)
        store(table, EDGE_HEIGHT + i, height)
        store(table, EDGE_PEAK + i, peak)


@compile_kernel
def snap_to_edges(image: PackedImage, columns: FloatArray) -> None:
    """Move (7, M) `columns` onto the edges of the template's own image, and set their `CONTRAST`."""
    buffers = allocate_edge_buffers()
    table = buffers.table
    point_count = columns.shape[1]
    identity_pose = np.array([1, 0, 0, 0, 1, 0], np.float32)
    transform_columns(columns, point_count, identity_pose, to_float32(0), table)
    find_edges(image, point_count, to_int64(2), buffers)
    for i in range(point_count):
        columns[U, i] += table[EDGE_OFFSET + i] * columns[NORMAL_U, i]
        columns[V, i] += table[EDGE_OFFSET + i] * columns[NORMAL_V, i]
        columns[CONTRAST, i] = table[EDGE_HEIGHT + i] / 255
