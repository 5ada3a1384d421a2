"""Finds the poses at which a page has a query's paths.

Mapping an anchor stroke of the query onto a page stroke of the same shape fixes a similarity transform, up to
direction and reflection. Mapping a corner onto a corner also allows a stretch along the query's axes. Each
hypothesis is probed point by point, and nearly all fail within two points.
"""

import math

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.spotting.vector_matching.geometry import PathGeometry, compute_dot, compute_norm, has_segment_at
from docspot.spotting.vector_matching.model import PathTemplate, compute_tolerance
from docspot.utils.array_types import FloatArray, IntArray

MIN_COVERAGE = 0.8  # of the query's points; leaves room for a lead or a letter that a copy lacks
MAX_RUNNING_MISS_FRACTION = 0.3  # of the points probed so far, plus one; above 1 - MIN_COVERAGE for variance
MAX_LENGTH_ERROR = 0.06  # relative; an inscribed octagon is 2.6% shorter than its circle
MIN_STRETCH = 1.03  # ratio of the two axes' scales; a similarity transform matches a smaller one
MAX_STRETCH = 1.35  # a legend may idealize proportions; from 2 : 3 on they tell products apart
MAX_SHEAR = 0.04  # the cosine between the images of the two axes

type _Frame = tuple[complex, complex, complex]  # the images of the u axis, the v axis and the center


@compile_kernel
def find_path_poses(
    template: PathTemplate, geometry: PathGeometry, min_scale: float, max_scale: float
) -> tuple[FloatArray, FloatArray]:
    """Return the poses, shape (N, 6), at which the page has MIN_COVERAGE of the template, and that coverage.

    Scales are in page pixels per template pixel. Several anchors may give the same pose.
    """
    matches = [((0j, 0j, 0j), 0.0)][:0]  # an empty list whose item type numba can infer
    for anchor in range(len(template.anchor_axes)):
        _match_anchor(template, geometry, anchor, min_scale, max_scale, matches)
    for corner in template.corners:
        _match_corner(template, geometry, corner[0], corner[1], corner[2], min_scale, max_scale, matches)
        _match_corner(template, geometry, corner[2], corner[1], corner[0], min_scale, max_scale, matches)
    poses = np.empty((len(matches), 6), np.float32)
    coverages = np.empty(len(matches), np.float32)
    for i, (frame, coverage) in enumerate(matches):
        coverages[i] = coverage
        for column in range(3):
            poses[i, column], poses[i, 3 + column] = frame[column].real, frame[column].imag
    return poses, coverages


@compile_kernel
def _match_anchor(
    template: PathTemplate,
    geometry: PathGeometry,
    anchor: int,
    min_scale: float,
    max_scale: float,
    matches: list[tuple[_Frame, float]],
) -> None:
    """Append the similarity transforms that map one anchor onto a stroke, and pass the probes."""
    strokes = geometry.strokes
    anchor_origin, anchor_axis = template.anchor_origins[anchor], template.anchor_axes[anchor]
    inverse_span = 1 / compute_norm(anchor_axis)
    probe_order = template.probe_orders[anchor]
    for stroke in range(len(strokes.lengths)):
        scale = compute_norm(strokes.axes[stroke]) * inverse_span
        if not min_scale <= scale <= max_scale or strokes.is_loop[stroke] != template.anchor_is_loop[anchor]:
            continue
        length = strokes.lengths[stroke]
        if abs(length - scale * template.anchor_lengths[anchor]) > MAX_LENGTH_ERROR * length:
            continue
        for variant in range(2 if strokes.is_loop[stroke] else 4):
            is_mirrored, is_reversed = variant & 1, variant >> 1
            origin = strokes.origins[stroke] + is_reversed * strokes.axes[stroke]
            axis = (1 - 2 * is_reversed) * strokes.axes[stroke]
            u_axis = axis * (anchor_axis if is_mirrored else anchor_axis.conjugate()) * inverse_span**2
            v_axis = u_axis * (-1j if is_mirrored else 1j)
            frame = u_axis, v_axis, origin - u_axis * anchor_origin.real - v_axis * anchor_origin.imag
            coverage = _probe_points(template, geometry, probe_order, frame, scale)
            if coverage:
                matches.append((frame, coverage))


@compile_kernel
def _match_corner(
    template: PathTemplate,
    geometry: PathGeometry,
    start: complex,
    joint: complex,
    end: complex,
    min_scale: float,
    max_scale: float,
    matches: list[tuple[_Frame, float]],
) -> None:
    """Append the stretched transforms that map a corner onto two joined strokes, and pass the probes."""
    strokes, points = geometry.strokes, geometry.points
    first_arm, second_arm = start - joint, end - joint
    inverse_determinant = 1.0 / (first_arm.real * second_arm.imag - first_arm.imag * second_arm.real)
    probe_order = template.probe_orders[0]
    for stroke in range(1, len(strokes.lengths)):
        if strokes.starts[stroke] != strokes.stops[stroke - 1]:
            continue
        page_joint = points[strokes.starts[stroke] - 1]
        first_image = points[strokes.starts[stroke - 1] - 1] - page_joint
        second_image = points[strokes.stops[stroke] - 1] - page_joint
        u_axis = (first_image * second_arm.imag - second_image * first_arm.imag) * inverse_determinant
        v_axis = (second_image * first_arm.real - first_image * second_arm.real) * inverse_determinant
        u_scale, v_scale = compute_norm(u_axis), compute_norm(v_axis)
        scale = math.sqrt(u_scale * v_scale)
        if not min_scale <= scale <= max_scale or abs(compute_dot(u_axis, v_axis)) > MAX_SHEAR * scale**2:
            continue
        if MIN_STRETCH <= max(u_scale, v_scale) / min(u_scale, v_scale) <= MAX_STRETCH:
            frame = u_axis, v_axis, page_joint - u_axis * joint.real - v_axis * joint.imag
            coverage = _probe_points(template, geometry, probe_order, frame, scale)
            if coverage:
                matches.append((frame, coverage))


@compile_inline_kernel
def _probe_points(
    template: PathTemplate, geometry: PathGeometry, probe_order: IntArray, frame: _Frame, scale: float
) -> float:
    """Return the fraction of the points on the page's paths, or 0 as soon as MIN_COVERAGE is improbable."""
    u_axis, v_axis, center = frame
    tolerance = compute_tolerance(template, scale)
    max_miss_count = (1 - MIN_COVERAGE) * len(probe_order)
    miss_count = 0
    for probe in range(len(probe_order)):
        point, tangent = template.points[probe_order[probe]], template.tangents[probe_order[probe]]
        page_point = center + _scale_vector(u_axis, point.real) + _scale_vector(v_axis, point.imag)
        page_tangent = _scale_vector(u_axis, tangent.real) + _scale_vector(v_axis, tangent.imag)
        if not has_segment_at(geometry, page_point, page_tangent, tolerance):
            miss_count += 1
            if miss_count > min(1 + MAX_RUNNING_MISS_FRACTION * probe, max_miss_count):
                return 0.0
    return 1 - miss_count / len(probe_order)


@compile_inline_kernel
def _scale_vector(vector: complex, factor: float) -> complex:
    """Return `vector * factor`, which numba would compute as a product of two complex numbers."""
    return complex(vector.real * factor, vector.imag * factor)
