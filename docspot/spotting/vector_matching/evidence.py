"""How a page's paths agree with a query's at a pose.

A drawing program emits an object's paths together, and wires, walls and text at other times. So the segments
near a pose are split into groups that are consecutive in drawing order. The groups that supply the query's
paths are the drawn object. Their further paths mark a larger symbol, a hatch or a near twin, whereas those of
other groups are clutter.
"""

import math

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.readers.page import PEN_FILLED, PEN_TEXT
from docspot.spotting.vector_matching.geometry import (
    PathGeometry,
    compute_norm,
    find_cell_range,
    passes_through,
)
from docspot.spotting.vector_matching.model import (
    FILL_DISTANCE_PLANE,
    HULL_DISTANCE_PLANE,
    ORIENTATION_COUNT,
    PathTemplate,
    compute_tolerance,
)
from docspot.spotting.verification.edge_search import to_int64
from docspot.utils.affine import apply_inverse_pose, apply_linear_part, apply_pose, compute_scale
from docspot.utils.array_types import BoolArray, FloatArray, IntArray

# Columns of the path evidence, each from 0 to 1. Lengths are fractions of the query's path length. All but
# the first are relative to the query on its own page, and are 0 below MIN_MEASURED_COVERAGE.
PATH_COVERAGE = 0  # the query's paths that the page has
GROUP_COVERAGE = 1  # those that one group has; low where unrelated lines add up to the symbol
INNER_EXTRA = 2  # further paths of the drawn object, inside the symbol's convex hull
OUTER_EXTRA = 3  # the same outside the hull
OVERLAY = 4  # further paths of other groups that lie wholly within the hull, such as a letter
FILL_MISMATCH = 5  # the difference in the fraction of filled paths
TEXT_MISMATCH = 6  # the relative difference in the extent of the text objects within the hull
PATH_EVIDENCE_COUNT = 7

MIN_MEASURED_COVERAGE = 0.5  # with less, there is no drawn object to describe
GROUP_MARGIN = 0.12  # of the size: a segment that stays farther from the hull ends a group
OVERLAY_MARGIN = 0.05  # of the size: how far an overlay may extend beyond the hull
MIN_GROUP_GAIN = 0.08  # of the points: a group that adds fewer touches the symbol by accident
MIN_TEXT_EXTENT = 0.3  # of the size: about one letter; smaller differences count proportionally
MIN_HATCH_LENGTH = 1.0  # sizes of line on the query's filled areas; plotter drivers draw fills that way
SAMPLES_PER_SIZE = 32  # along the page's segments
_MAX_INDEX_STEP = 2  # between consecutive segments, which a pen move may separate

# Columns of the table of groups.
_INNER_LENGTH, _OUTER_LENGTH, _HATCH_LENGTH, _MAX_HULL_DISTANCE = range(4)

# The evidence at which `compute_path_match` falls to 0.
_MAX_MISSING = 0.15
_MAX_INNER_EXTRA = 0.15
_MAX_OUTER_EXTRA = 0.25  # higher, since a copy's wire may be drawn right after it
_MAX_MISMATCH = 0.6


def measure_path_evidence(
    template: PathTemplate | None, geometry: PathGeometry | None, poses: FloatArray
) -> FloatArray:
    """Return shape (N, PATH_EVIDENCE_COUNT) for `poses`: all 0 unless the query and the page have paths."""
    if template is None or geometry is None:
        return np.zeros((len(poses), PATH_EVIDENCE_COUNT), np.float32)
    measures = measure_paths(template, geometry, poses)
    source = template.source_measures
    evidence = measures - source
    evidence[:, GROUP_COVERAGE] = measures[:, GROUP_COVERAGE] / source[GROUP_COVERAGE]
    evidence[:, FILL_MISMATCH] = np.abs(evidence[:, FILL_MISMATCH])
    text_extents = np.maximum(measures[:, TEXT_MISMATCH], max(source[TEXT_MISMATCH], MIN_TEXT_EXTENT))
    evidence[:, TEXT_MISMATCH] = np.abs(evidence[:, TEXT_MISMATCH]) / text_extents
    evidence[measures[:, PATH_COVERAGE] < MIN_MEASURED_COVERAGE] = 0
    evidence[:, PATH_COVERAGE] = measures[:, PATH_COVERAGE]
    return evidence.clip(0, 1)


def compute_path_match(evidence: FloatArray) -> FloatArray:
    """Summarize each row of `evidence`: 1 if the drawn object is the query's paths, 0 if it is not."""
    error = (1 - evidence[:, PATH_COVERAGE]) / _MAX_MISSING
    error += evidence[:, INNER_EXTRA] / _MAX_INNER_EXTRA + evidence[:, OUTER_EXTRA] / _MAX_OUTER_EXTRA
    scattered_fraction = np.maximum(evidence[:, PATH_COVERAGE] - evidence[:, GROUP_COVERAGE], 0)
    error += (evidence[:, FILL_MISMATCH] + scattered_fraction) / _MAX_MISMATCH
    return np.maximum(1 - error, 0)


@compile_kernel
def measure_paths(template: PathTemplate, geometry: PathGeometry, poses: FloatArray) -> FloatArray:
    """Return the absolute values behind the evidence, with shape (N, PATH_EVIDENCE_COUNT).

    The last two columns are the filled fraction, and the text's extent as a fraction of the size.
    """
    measures = np.zeros((len(poses), PATH_EVIDENCE_COUNT), np.float32)
    for row, pose in enumerate(poses):
        point_indices, matched_segments = _match_points(template, geometry, pose)
        point_count = len(template.points)
        coverage = (np.count_nonzero(np.diff(point_indices)) + (len(point_indices) > 0)) / point_count
        measures[row, PATH_COVERAGE] = coverage
        if coverage < MIN_MEASURED_COVERAGE:
            continue
        first_segments, groups, text_extent = _collect_groups(template, geometry, pose)
        has_point = np.zeros((len(groups), point_count), np.bool_)
        group_indices = np.maximum(np.searchsorted(first_segments, matched_segments, side="right") - 1, 0)
        for i in range(len(point_indices)):
            has_point[group_indices[i], point_indices[i]] = True
        is_object, best_count = _select_groups(has_point)
        is_filled = np.zeros(point_count, np.bool_)
        for i in range(len(point_indices)):
            if is_object[group_indices[i]] and geometry.pens[matched_segments[i]] & PEN_FILLED:
                is_filled[point_indices[i]] = True
        hatch_length = 0.0
        for group in range(len(groups)):
            hatch_length += groups[group, _HATCH_LENGTH] * is_object[group]
            if is_object[group]:
                measures[row, INNER_EXTRA] += groups[group, _INNER_LENGTH] / template.length
                measures[row, OUTER_EXTRA] += groups[group, _OUTER_LENGTH] / template.length
            elif groups[group, _MAX_HULL_DISTANCE] < OVERLAY_MARGIN * template.size:
                measures[row, OVERLAY] += groups[group, _INNER_LENGTH] / template.length
        measures[row, GROUP_COVERAGE] = best_count / point_count
        measures[row, FILL_MISMATCH] = np.count_nonzero(is_filled) / (coverage * point_count)
        if hatch_length > MIN_HATCH_LENGTH * template.size:
            measures[row, FILL_MISMATCH] = template.source_measures[FILL_MISMATCH]
        measures[row, TEXT_MISMATCH] = text_extent / template.size
    return measures


@compile_kernel
def _match_points(
    template: PathTemplate, geometry: PathGeometry, pose: FloatArray
) -> tuple[IntArray, IntArray]:
    """Return the pairs of a template point and a segment that passes through it, ordered by point."""
    points, offsets = geometry.points, geometry.cell_offsets
    tolerance = compute_tolerance(template, compute_scale(pose))
    point_indices = [0][:0]
    segments = [0][:0]
    for index in range(len(template.points)):
        x, y = apply_pose(pose, template.points[index].real, template.points[index].imag)
        dx, dy = apply_linear_part(pose, template.tangents[index].real, template.tangents[index].imag)
        tangent = complex(dx, dy)
        left, right = find_cell_range(x - tolerance, x + tolerance, geometry.column_count)
        top, bottom = find_cell_range(y - tolerance, y + tolerance, geometry.row_count)
        for first_cell in range(
            top * geometry.column_count, bottom * geometry.column_count, geometry.column_count
        ):
            for entry in range(offsets[first_cell + left], offsets[first_cell + right]):
                i = geometry.cell_segments[entry]
                is_match = passes_through(points[i - 1], points[i], complex(x, y), tangent, tolerance)
                if is_match and geometry.pens[i] != PEN_TEXT:
                    point_indices.append(index)
                    segments.append(to_int64(i))
    return np.array(point_indices), np.array(segments)


@compile_kernel
def _list_nearby_segments(template: PathTemplate, geometry: PathGeometry, pose: FloatArray) -> IntArray:
    """Return the distinct segments of the cells under the template's distance maps, in drawing order."""
    height, width = template.distances.shape[1:]
    half_width, half_height = 0.5 * width * template.distance_step, 0.5 * height * template.distance_step
    x, y = apply_pose(
        pose, template.distance_origin.real + half_width, template.distance_origin.imag + half_height
    )
    x_extent = abs(pose[0]) * half_width + abs(pose[1]) * half_height
    y_extent = abs(pose[3]) * half_width + abs(pose[4]) * half_height
    left, right = find_cell_range(x - x_extent, x + x_extent, geometry.column_count)
    top, bottom = find_cell_range(y - y_extent, y + y_extent, geometry.row_count)
    segments = [0][:0]
    for first_cell in range(
        top * geometry.column_count, bottom * geometry.column_count, geometry.column_count
    ):
        for entry in range(
            geometry.cell_offsets[first_cell + left], geometry.cell_offsets[first_cell + right]
        ):
            segments.append(to_int64(geometry.cell_segments[entry]))
    return np.unique(np.array(segments))


@compile_kernel
def _collect_groups(
    template: PathTemplate, geometry: PathGeometry, pose: FloatArray
) -> tuple[IntArray, FloatArray, float]:
    """Return each group's first segment, the table of groups, and the extent of the text within the hull."""
    segments = _list_nearby_segments(template, geometry, pose)
    scale = compute_scale(pose)
    tolerance = compute_tolerance(template, scale) / scale + template.distance_step
    first_segments = np.zeros(len(segments) + 1, np.int64)
    groups = np.zeros((len(segments) + 1, 4), np.float32)
    group = 0  # group 0 is empty, so that every segment has a group at or before it
    previous = -1 - _MAX_INDEX_STEP
    text_extent = 0.0
    for i in segments:
        u, v = apply_inverse_pose(pose, geometry.points[i - 1].real, geometry.points[i - 1].imag)
        start = complex(u, v)
        u, v = apply_inverse_pose(pose, geometry.points[i].real, geometry.points[i].imag)
        end = complex(u, v)
        inner_length, outer_length, hatch_length, min_distance, max_distance = _measure_segment(
            template, start, end, tolerance
        )
        if min_distance > GROUP_MARGIN * template.size:
            continue
        if i - previous > _MAX_INDEX_STEP:
            group += 1
            first_segments[group] = i
        previous = i
        if geometry.pens[i] == PEN_TEXT:
            is_inside = _look_up_distance(template, HULL_DISTANCE_PLANE, 0.5 * (start + end)) == 0
            text_extent += compute_norm(end - start) * is_inside
        else:
            groups[group, _INNER_LENGTH] += inner_length
            groups[group, _OUTER_LENGTH] += outer_length
            groups[group, _HATCH_LENGTH] += hatch_length
            groups[group, _MAX_HULL_DISTANCE] = max(groups[group, _MAX_HULL_DISTANCE], max_distance)
    return first_segments[: group + 1], groups[: group + 1], text_extent


@compile_inline_kernel
def _look_up_distance(template: PathTemplate, plane: int, point: complex) -> float:
    """Return the value of a plane of `template.distances` at `point`, or the size beyond the plane."""
    position = (point - template.distance_origin) * (1 / template.distance_step)
    _, height, width = template.distances.shape
    if 0 <= position.real < width and 0 <= position.imag < height:
        return template.distances[plane, int(position.imag), int(position.real)]
    return template.size


@compile_inline_kernel
def _measure_segment(
    template: PathTemplate, start: complex, end: complex, tolerance: float
) -> tuple[float, float, float, float, float]:
    """Return a segment's unmatched lengths, and its minimum and maximum distance from the hull.

    The lengths are those inside the hull, outside it, and on the query's filled areas.
    Only the part within two sizes of the symbol's center is measured.
    """
    length = max(compute_norm(end - start), 1e-6)
    direction = (end - start) * (1 / length)
    orientation = (
        round(math.atan2(direction.imag, direction.real) * ORIENTATION_COUNT / math.pi) % ORIENTATION_COUNT
    )
    nearest = -(start.real * direction.real + start.imag * direction.imag)
    low, high = max(nearest - 2 * template.size, 0.0), min(nearest + 2 * template.size, length)
    sample_count = math.ceil((high - low) * SAMPLES_PER_SIZE / template.size)
    inner_length = outer_length = hatch_length = max_distance = 0.0
    min_distance = template.size
    for sample in range(sample_count):
        spacing = (high - low) / sample_count
        point = start + direction * (low + (sample + 0.5) * spacing)
        hull_distance = _look_up_distance(template, HULL_DISTANCE_PLANE, point)
        min_distance, max_distance = min(min_distance, hull_distance), max(max_distance, hull_distance)
        if _look_up_distance(template, orientation, point) <= tolerance:
            continue
        if _look_up_distance(template, FILL_DISTANCE_PLANE, point) <= tolerance:
            hatch_length += spacing
        elif hull_distance == 0:
            inner_length += spacing
        else:
            outer_length += spacing
    return inner_length, outer_length, hatch_length, min_distance, max_distance


@compile_kernel
def _select_groups(has_point: BoolArray) -> tuple[BoolArray, int]:
    """Cover the points greedily with groups. Return the selection, and the point count of the first.

    `has_point` has shape (groups, points), and is overwritten.
    """
    group_count, point_count = has_point.shape
    is_selected = np.zeros(group_count, np.bool_)
    first_count = 0
    while True:
        best_group = best_count = 0
        for group in range(group_count):
            count = 0
            for point in range(point_count):
                count += has_point[group, point]
            if count > best_count:
                best_group, best_count = group, count
        first_count = max(first_count, best_count)
        if best_count < MIN_GROUP_GAIN * point_count:
            return is_selected, first_count
        is_selected[best_group] = True
        for point in range(point_count):
            if has_point[best_group, point]:
                for group in range(group_count):
                    has_point[group, point] = False
