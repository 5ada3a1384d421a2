"""Affine refinement of poses on a page's pixels, and the fraction of the symbol that is missing there.

Each iteration finds the edges near the control points and takes one robust Gauss-Newton step towards them.
"""

from typing import NamedTuple

import numpy as np

from docspot.jit.array_ops import argsort_stable
from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.jit.simd import (
    LANE_COUNT,
    MAX_LANE_COUNT,
    load,
    maximum,
    minimum,
    reduce_sum,
    sqrt,
    store,
    where,
)
from docspot.jit.simd import to_float32 as to_float32_vector
from docspot.spotting.page_index.tiles import PackedImage
from docspot.spotting.verification.edge_search import (
    CONTRAST,
    DX,
    DY,
    EDGE_HEIGHT,
    EDGE_OFFSET,
    EDGE_PEAK,
    EDGE_SLOPE,
    ENDPOINT_CHECK,
    FILL_POINT,
    FOREGROUND_WEIGHT,
    MAX_POINT_COUNT,
    MAX_SEARCH_RADIUS,
    NORMAL_U,
    NORMAL_V,
    ROLE,
    EdgeBuffers,
    U,
    V,
    X,
    Y,
    allocate_edge_buffers,
    compute_step_length,
    find_edges,
    linear_step,
    sample_bilinear,
    sample_grid,
    to_float32,
    transform_columns,
)
from docspot.utils.affine import compute_scale
from docspot.utils.array_types import FloatArray, IntArray, UInt8Array

# Columns of the alignment metrics.
MISSING_FRACTION = 0  # of the symbol's foreground; 1 for a discarded pose
STROKE_OFFSET = 1  # template pixels by which the page's edges lie outside the template's
STROKE_INTENSITY = 2  # 0 to 255
ALIGNMENT_METRIC_COUNT = 3

# A pose is kept if missing fraction + BACKGROUND_COST * covered background fraction is within a budget.
# The budget is ERROR_BUDGET for an instance of REFERENCE_SIZE pixels. It is lower for smaller instances,
# which have more false matches.
ERROR_BUDGET = 0.3
REFERENCE_SIZE = 30.0
BACKGROUND_COST = 0.5
MAX_MISSING_FRACTION = 0.35  # at any size
THRESHOLD_RELAXATION = 0.1  # added to MAX_MISSING_FRACTION at full search effort, and twice to the budget
INITIAL_CONTROL_COUNT = 3 * MAX_LANE_COUNT  # control points used in the first three iterations
MAX_FAILURES = 3  # discarded poses after which a location is skipped
DISTORTION_PENALTY = 0.012  # on stretch and shear, as a fraction of the total weight of the points
MIN_EDGE_HEIGHT = 10  # of 255
MIN_STROKE_OFFSET = -1.5  # template pixels
MAX_STROKE_OFFSET = 2.5

# The parameters of one step, in order: translation in u and v, scale, rotation, stretch, shear, offset.
_PARAMETER_COUNT = 7
_STRETCH_PARAMETER = 4
_OFFSET_PARAMETER = 6

_EARLY_EXIT_ITERATION = 2  # measures the missing fraction on the control points, to discard poses early
_FINAL_ITERATION = 4  # measures it on all points, and takes no step


class AlignmentPoints(NamedTuple):
    """A template's point sets, each of shape (7, M) as `to_point_columns` returns it."""

    control: FloatArray  # the edge points that drive the refinement; any prefix covers the whole symbol
    background: FloatArray  # points where the page should have no foreground
    checked: FloatArray  # every point that gets a residual


class _AlignmentWorkspace(NamedTuple):
    """Arrays that all poses of one `refine_poses` call share."""

    edge_buffers: EdgeBuffers
    jacobian: FloatArray  # (7, control points); see `_compute_jacobian`
    system: FloatArray  # (7, 8) float64: the normal equations, with the right-hand side in the last column


@compile_kernel
def _compute_jacobian(control_points: FloatArray, radius: float) -> FloatArray:
    """Return how far each parameter moves each control point along its normal, with shape (7, M)."""
    jacobian = np.ones((_PARAMETER_COUNT, control_points.shape[1]), np.float32)
    for i in range(control_points.shape[1]):
        u, v = control_points[U, i] / radius, control_points[V, i] / radius
        normal_u, normal_v = control_points[NORMAL_U, i], control_points[NORMAL_V, i]
        jacobian[0, i] = normal_u
        jacobian[1, i] = normal_v
        jacobian[2, i] = normal_u * u + normal_v * v
        jacobian[3, i] = normal_v * u - normal_u * v
        jacobian[4, i] = normal_u * u - normal_v * v
        jacobian[5, i] = normal_u * v + normal_v * u
    return jacobian


@compile_inline_kernel
def _solve_in_place(system: FloatArray) -> None:
    """Solve a positive definite system by Gauss-Jordan elimination. Its last column becomes the solution."""
    for i in range(_PARAMETER_COUNT):
        inverse_pivot = 1 / system[i, i]
        for k in range(_PARAMETER_COUNT + 1):
            system[i, k] *= inverse_pivot
        for j in range(_PARAMETER_COUNT):
            factor = system[j, i] * (j != i)
            for k in range(_PARAMETER_COUNT + 1):
                system[j, k] -= factor * system[i, k]


@compile_inline_kernel
def _build_normal_equations(
    control_points: FloatArray,
    point_count: int,
    search_radius: int,
    step_length: float,
    workspace: _AlignmentWorkspace,
) -> float:
    """Fill `workspace.system` with the equations that move the control points onto the edges found.

    Overwrites the edge profiles. Returns the weighted fraction of the points that have an edge.
    """
    table, weights = workspace.edge_buffers
    jacobian = workspace.jacobian
    system = workspace.system
    stride = control_points.shape[1]
    matched_weight = total_weight = to_float32_vector(0)
    for i in range(0, point_count, LANE_COUNT):
        point_weight = load(control_points, FOREGROUND_WEIGHT * stride + i)
        offset = load(table, EDGE_OFFSET + i)
        height = load(table, EDGE_HEIGHT + i)
        edge_weight = where(height >= MIN_EDGE_HEIGHT, point_weight, 0)
        attenuation = 1 + (2.2 / search_radius) ** 2 * offset * offset  # Geman-McClure
        matched_weight = matched_weight + edge_weight
        total_weight = total_weight + point_weight
        store(weights, i, edge_weight * height / (attenuation * attenuation))
    for j in range(_PARAMETER_COUNT):
        for k in range(j + 1):
            moment = to_float32_vector(0)
            for i in range(0, point_count, LANE_COUNT):
                moment += load(weights, i) * load(jacobian, j * stride + i) * load(jacobian, k * stride + i)
            system[j, k] = system[k, j] = reduce_sum(moment)
        moment = to_float32_vector(0)
        for i in range(0, point_count, LANE_COUNT):
            moment += load(weights, i) * load(jacobian, j * stride + i) * load(table, EDGE_OFFSET + i)
        system[j, _PARAMETER_COUNT] = reduce_sum(moment) * step_length
    return reduce_sum(matched_weight) / reduce_sum(total_weight)


@compile_inline_kernel
def _update_pose(
    pose: FloatArray, metrics: FloatArray, radius: float, distortion_penalty: float, system: FloatArray
) -> None:
    """Regularize and solve `system`, and apply the step to `pose` and to the stroke offset in `metrics`."""
    total_weight = system[_OFFSET_PARAMETER, _OFFSET_PARAMETER] + 1e-6
    u_scale_squared = pose[0] ** 2 + pose[3] ** 2
    v_scale_squared = pose[1] ** 2 + pose[4] ** 2
    stretch = np.float64(u_scale_squared - v_scale_squared) / 2
    shear = np.float64(pose[0] * pose[1] + pose[3] * pose[4])
    distortions = stretch, shear
    for j in range(_PARAMETER_COUNT):
        system[j, j] += 0.002 * total_weight  # damping: the points of a circle leave its rotation free
    for j in range(2):
        penalty = distortion_penalty * (1 + 3 * j) * total_weight
        row = _STRETCH_PARAMETER + j
        system[row, row] += penalty
        system[row, _PARAMETER_COUNT] -= (
            penalty * radius * distortions[j] / (u_scale_squared + v_scale_squared)
        )
    _solve_in_place(system)
    step = system[:, _PARAMETER_COUNT]
    # The step's linear part, which is applied before the pose.
    uu, uv = 1 + (step[2] + step[4]) / radius, (step[5] - step[3]) / radius
    vu, vv = (step[5] + step[3]) / radius, 1 + (step[2] - step[4]) / radius
    for j in range(0, 6, 3):
        a, b = pose[j], pose[j + 1]
        pose[j], pose[j + 1] = a * uu + b * vu, a * uv + b * vv
        pose[j + 2] += a * step[0] + b * step[1]
    metrics[STROKE_OFFSET] = min(
        max(metrics[STROKE_OFFSET] + step[_OFFSET_PARAMETER], MIN_STROKE_OFFSET), MAX_STROKE_OFFSET
    )


@compile_inline_kernel
def estimate_stroke_intensity(control_points: FloatArray, point_count: int, table: FloatArray) -> float:
    """Return the weighted median of `EDGE_PEAK` over the edges found, by bisection."""
    intensity = to_float32(128)
    step = to_float32(64)
    for _ in range(7):
        balance = to_float32_vector(0)
        for i in range(0, point_count, LANE_COUNT):
            weight = load(control_points, FOREGROUND_WEIGHT * control_points.shape[1] + i)
            peak = load(table, EDGE_PEAK + i)
            balance += where(peak > intensity, weight, where(peak > 0, 0 - weight, 0))
        intensity = intensity + (step if reduce_sum(balance) > 0 else -step)
        step = step / to_float32(2)
    return max(intensity, to_float32(MIN_EDGE_HEIGHT))


@compile_inline_kernel
def compute_point_residuals(
    image: PackedImage,
    columns: FloatArray,
    point_count: int,
    metrics: FloatArray,
    buffers: EdgeBuffers,
    point_residuals: UInt8Array,
) -> float:
    """Write each point's residual (0 to 255), and return the missing fraction.

    `buffers` must hold the result of `find_edges` with a search radius of 2.
    """
    table, profiles = buffers
    stride = columns.shape[1]
    inverse_intensity = 1 / metrics[STROKE_INTENSITY]
    missing_weight = total_weight = to_float32_vector(0)
    for i in range(0, point_count, LANE_COUNT):
        offset = load(table, EDGE_OFFSET + i)
        slope = load(table, EDGE_SLOPE + i)
        dx, dy = load(table, DX + i), load(table, DY + i)
        x, y = load(table, X + i) + offset * dx, load(table, Y + i) + offset * dy
        tangential_slope = sample_bilinear(image, x + dy, y - dx) - sample_bilinear(image, x - dy, y + dx)
        # Relative intensities from two steps inside the point to two steps outside it.
        inside_2 = load(profiles, 2 * MAX_POINT_COUNT + i) * inverse_intensity
        inside_1 = load(profiles, 3 * MAX_POINT_COUNT + i) * inverse_intensity
        center = load(profiles, 4 * MAX_POINT_COUNT + i) * inverse_intensity
        outside_1 = load(profiles, 5 * MAX_POINT_COUNT + i) * inverse_intensity
        outside_2 = load(profiles, 6 * MAX_POINT_COUNT + i) * inverse_intensity

        # An edge matches if its contrast, its position and its direction all do.
        contrast = load(table, EDGE_HEIGHT + i) * inverse_intensity / load(columns, CONTRAST * stride + i)
        agreement = linear_step(contrast, 0.2, 0.5)
        agreement *= 1 - linear_step(maximum(offset, 0 - offset), 0.9, 2.2)
        normal_cosine = slope / sqrt(slope * slope + tangential_slope * tangential_slope + 1e-3)
        agreement *= linear_step(normal_cosine, 0.65, 0.88)
        disagreement = 1 - agreement
        # Where other foreground adjoins the symbol's, its edge is occluded rather than missing.
        occlusion = linear_step(minimum(minimum(maximum(inside_2, inside_1), center), outside_1), 0.4, 0.7)
        residual = disagreement * (1 - 0.7 * occlusion)

        role = load(columns, ROLE * stride + i)
        point_weight = load(columns, FOREGROUND_WEIGHT * stride + i)
        residual = where(role == FILL_POINT, 1 - linear_step(center, 0.35, 0.7), residual)
        residual = where(
            role == ENDPOINT_CHECK,
            linear_step(minimum(minimum(inside_1, center), outside_2), 0.35, 0.65),
            residual,
        )
        store(point_residuals, i, 255 * residual)

        residual_weight = where(role == ENDPOINT_CHECK, 0, point_weight * point_weight)
        missing_weight = missing_weight + residual * residual_weight
        total_weight = total_weight + residual_weight
    return reduce_sum(missing_weight) / reduce_sum(total_weight)


@compile_inline_kernel
def _measure_covered_background(
    image: PackedImage, background_points: FloatArray, pose: FloatArray, stroke_intensity: float
) -> float:
    """Return the weighted fraction of `background_points` that have foreground under them."""
    covered_weight = total_weight = to_float32_vector(0)
    for i in range(0, background_points.shape[1], LANE_COUNT):
        weight = load(background_points, FOREGROUND_WEIGHT * background_points.shape[1] + i)
        intensity = sample_grid(image, pose, background_points, i) / stroke_intensity
        covered_weight = covered_weight + weight * linear_step(intensity, 0.4, 0.8)
        total_weight = total_weight + weight
    return reduce_sum(covered_weight) / max(reduce_sum(total_weight), 16)


@compile_inline_kernel
def _refine_pose(
    image: PackedImage,
    points: AlignmentPoints,
    radius: float,
    pose: FloatArray,
    metrics: FloatArray,
    point_residuals: UInt8Array,
    best_estimate: float,
    search_effort: float,
    workspace: _AlignmentWorkspace,
) -> float:
    """Refine one pose in four steps, and write its `metrics` and `point_residuals` unless it is discarded.

    Returns the early estimate of the missing fraction, or 1 if the pose was discarded before the final
    iteration. `best_estimate` is the lowest such value so far at the pose's location.
    """
    buffers = workspace.edge_buffers
    instance_size = 2 * radius * compute_scale(pose)
    budget = (
        ERROR_BUDGET * (min(instance_size, 2 * REFERENCE_SIZE) / REFERENCE_SIZE) ** 0.6
        + 2 * THRESHOLD_RELAXATION * search_effort
    )
    max_missing = MAX_MISSING_FRACTION + THRESHOLD_RELAXATION * search_effort
    initial_radius = min(max(int(0.13 * radius / compute_step_length(pose) + 0.5), 3), MAX_SEARCH_RADIUS)
    allowed_missing = min(budget, max_missing)
    early_estimate = 1.0
    metrics[STROKE_OFFSET] = 0.0
    for iteration in range(_FINAL_ITERATION + 1):
        columns = points.control if iteration < _FINAL_ITERATION else points.checked
        point_count = (
            columns.shape[1]
            if iteration > _EARLY_EXIT_ITERATION
            else min(columns.shape[1], INITIAL_CONTROL_COUNT)
        )
        search_radius = (initial_radius, 3, 2, 2, 2)[iteration]
        transform_columns(columns, point_count, pose, metrics[STROKE_OFFSET], buffers.table)
        find_edges(image, point_count, search_radius, buffers)
        if iteration < _FINAL_ITERATION:
            metrics[STROKE_INTENSITY] = (
                estimate_stroke_intensity(points.control, point_count, buffers.table)
                if iteration >= _EARLY_EXIT_ITERATION
                else 0
            )
        if iteration in (_EARLY_EXIT_ITERATION, _FINAL_ITERATION):
            missing = np.float64(
                compute_point_residuals(image, columns, point_count, metrics, buffers, point_residuals)
            )
            if iteration == _FINAL_ITERATION:
                metrics[MISSING_FRACTION] = missing if missing < allowed_missing else 1.0
                break
            early_estimate = missing
        matched_fraction = _build_normal_equations(
            points.control, point_count, search_radius, compute_step_length(pose), workspace
        )
        if matched_fraction < 0.92 - allowed_missing:
            return 1.0
        _update_pose(
            pose, metrics, radius, DISTORTION_PENALTY * (3 if iteration == 0 else 1), workspace.system
        )
        if iteration == _EARLY_EXIT_ITERATION:
            covered = _measure_covered_background(image, points.background, pose, metrics[STROKE_INTENSITY])
            allowed_missing = min(budget - BACKGROUND_COST * covered, max_missing)
            if early_estimate > min(
                allowed_missing + 0.04, best_estimate + 0.03 + THRESHOLD_RELAXATION * search_effort
            ):
                return 1.0
    return early_estimate


@compile_kernel
def refine_poses(
    image: PackedImage,
    points: AlignmentPoints,
    radius: float,
    poses: FloatArray,
    location_ids: IntArray,
    search_effort: float,
) -> tuple[FloatArray, UInt8Array]:
    """Refine `poses` in place, and measure how well each matches `image`.

    A pose is discarded if it exceeds its error budget, or is clearly worse than an earlier pose at its
    location. Its `MISSING_FRACTION` is then 1, and its other results are undefined.

    Args:
        image: The page's foreground.
        points: The template's point sets.
        radius: Half of the symbol's longer side, in template pixels.
        poses: Shape (N, 6), in pixels of `image`.
        location_ids: Shape (N,). Poses with the same id compete for the same foreground.
        search_effort: From 0 to 1. A higher effort keeps worse poses.

    Returns:
        The alignment metrics, of shape (N, ALIGNMENT_METRIC_COUNT), and the residuals of `points.checked`,
        of shape (N, M), from 0 for a matched point to 255 for a missing one.
    """
    metrics = np.ones((len(poses), ALIGNMENT_METRIC_COUNT), np.float32)
    point_residuals = np.empty((len(poses), points.checked.shape[1]), np.uint8)
    workspace = _AlignmentWorkspace(
        allocate_edge_buffers(),
        _compute_jacobian(points.control, radius),
        np.empty((_PARAMETER_COUNT, _PARAMETER_COUNT + 1)),
    )
    best_estimates = np.ones(location_ids.max() + 1)
    attempt_counts = np.zeros(location_ids.max() + 1, np.int64)
    # One location at a time, while its pixels are in the CPU cache.
    for i in argsort_stable(location_ids.astype(np.float32)):
        location = location_ids[i]
        if attempt_counts[location] < MAX_FAILURES or best_estimates[location] < 1:
            estimate = _refine_pose(
                image,
                points,
                radius,
                poses[i],
                metrics[i],
                point_residuals[i],
                best_estimates[location],
                search_effort,
                workspace,
            )
            best_estimates[location] = min(best_estimates[location], estimate)
            attempt_counts[location] += 1
    return metrics, point_residuals
