"""The page's foreground in and around a posed template that the template lacks, and their correlation.

The page is resampled into the template's frame as a flat `patch`, scaled to a stroke intensity of 1.
"""

import math
from typing import NamedTuple

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.jit.simd import (
    LANE_COUNT,
    SimdVector,
    gather,
    load,
    maximum,
    minimum,
    reduce_sum,
    store,
    to_float32,
    to_int32,
    where,
)
from docspot.spotting.page_index.tiles import PackedImage
from docspot.spotting.verification.alignment import STROKE_INTENSITY, STROKE_OFFSET
from docspot.spotting.verification.clutter import (
    CROSSING_STROKE,
    OBJECT_STROKE,
    SEGMENT_COLUMN_COUNT,
    TEXT_STROKE,
    collect_nearby_segments,
    label_segments,
    label_touching_text,
    rasterize_labels,
)
from docspot.spotting.verification.edge_search import (
    EDGE_POINT,
    FOREGROUND_WEIGHT,
    NORMAL_U,
    NORMAL_V,
    ROLE,
    U,
    V,
    compute_step_length,
    linear_step,
    sample_grid,
)
from docspot.utils.array_types import FloatArray, UInt8Array

# Indices into `Template.planes`.
HULL_DISTANCE_PLANE = 0  # distance to the symbol's convex hull, 0 inside it
EXTRA_WEIGHT_PLANE = 1  # weight of extra foreground
CORRELATION_WEIGHT_PLANE = 2
IMAGE_PLANE = 3  # the template's image, 0 to 1; the next planes are its dilations by 1 to MAX_DILATION pixels
MAX_DILATION = 4
_FIRST_PLANE_ROW = 2  # in the result of `flatten_planes`

# Columns of the residual metrics.
MASKED_NCC = 0  # normalized cross-correlation with clutter masked out
NCC = 1  # the same with clutter included
TEXT_FRACTION = 2  # of the symbol's edge points, those that lie in text
CROSSING_AREA = 3  # extra foreground of crossing strokes, in template pixels
TEXT_AREA = 4  # of text
RESIDUAL_METRIC_COUNT = 5

_MAX_NEARBY_SEGMENTS = 4096  # only dense hatching has more
_MASKED_CLUTTER_WEIGHT = 0.1


class PageView(NamedTuple):
    """One pyramid level of a page, with the page's segments."""

    image: PackedImage
    downsample_factor: float  # page pixels for each pixel of `image`
    node_table: FloatArray  # in page pixels
    segment_bounds: FloatArray  # see `compute_segment_bounds`


class TemplateView(NamedTuple):
    """The fields of a `Template` that `measure_residuals` reads."""

    checked_points: FloatArray  # (7, M)
    planes: FloatArray  # (plane count, height, width)
    flat_planes: FloatArray  # see `flatten_planes`
    origin: FloatArray  # (2,): the symbol's center in `planes`
    size: float  # the symbol's longer side, in template pixels


def flatten_planes(planes: FloatArray, origin: FloatArray) -> FloatArray:
    """Return a row for each of the pixels' u and v and for each plane, padded to full SIMD vectors."""
    coordinates = np.indices(planes.shape[1:], np.float32)[::-1] + (np.float32(0.5) - origin)[:, None, None]
    rows = np.concatenate([coordinates, planes]).reshape(_FIRST_PLANE_ROW + len(planes), -1)
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % LANE_COUNT)))


@compile_inline_kernel
def _measure_clutter(
    patch: FloatArray,
    flat_planes: FloatArray,
    labels: FloatArray,
    dilation: float,
    metrics: FloatArray,
) -> None:
    """Sum into `metrics` the clutter in `patch` beyond the template dilated by `dilation` pixels."""
    dilation = min(dilation, MAX_DILATION - 1e-3)
    stride = flat_planes.shape[1]
    narrow_start = (_FIRST_PLANE_ROW + IMAGE_PLANE + int(dilation)) * stride
    wide_weight = dilation % 1
    crossing_area = text_area = to_float32(0)
    for i in range(0, stride, LANE_COUNT):
        intensity = load(patch, i)
        label = load(labels, i)
        narrow = load(flat_planes, narrow_start + i)
        allowed = narrow + wide_weight * (load(flat_planes, narrow_start + stride + i) - narrow)
        strength = linear_step(intensity, 0.35, 0.65)  # fainter foreground is a grid or a background plan
        extra = linear_step(intensity - allowed, 0.25, 0.75) * strength
        extra = extra * load(flat_planes, (_FIRST_PLANE_ROW + EXTRA_WEIGHT_PLANE) * stride + i)
        hull_distance = load(flat_planes, (_FIRST_PLANE_ROW + HULL_DISTANCE_PLANE) * stride + i)
        extra_in_hull = where(hull_distance < 1.5, extra, 0)
        crossing_area += where(label == CROSSING_STROKE, extra_in_hull, 0)
        text_area += where(label == TEXT_STROKE, extra_in_hull, 0)
    metrics[CROSSING_AREA] = reduce_sum(crossing_area)
    metrics[TEXT_AREA] = reduce_sum(text_area)


@compile_inline_kernel
def compute_weighted_ncc(
    patch: FloatArray,
    template_image: FloatArray,
    weights: FloatArray,
    labels: FloatArray,
    clutter_weight: float,
) -> float:
    """Return the weighted correlation of flat arrays, with the weight of clutter times `clutter_weight`."""
    weight_sum = patch_sum = template_sum = patch_squares = template_squares = products = to_float32(0)
    for i in range(0, len(template_image), LANE_COUNT):
        actual = load(patch, i)
        expected = load(template_image, i)
        weight = load(weights, i)
        is_clutter = (load(labels, i) != OBJECT_STROKE) & (actual > expected)
        weight = weight * where(is_clutter, clutter_weight, 1.0)
        weight_sum = weight_sum + weight
        patch_sum = patch_sum + weight * actual
        template_sum = template_sum + weight * expected
        patch_squares = patch_squares + weight * actual * actual
        template_squares = template_squares + weight * expected * expected
        products = products + weight * actual * expected
    patch_variance = _compute_covariance(patch_squares, patch_sum, patch_sum, weight_sum)
    template_variance = _compute_covariance(template_squares, template_sum, template_sum, weight_sum)
    variance_product = patch_variance * template_variance
    covariance = _compute_covariance(products, patch_sum, template_sum, weight_sum)
    return covariance / math.sqrt(max(variance_product, 1e-3))


@compile_inline_kernel
def _compute_covariance(
    products: SimdVector, first_sum: SimdVector, second_sum: SimdVector, weight_sum: SimdVector
) -> float:
    """Return the covariance times the total weight, from per-lane weighted sums."""
    return reduce_sum(products) - reduce_sum(first_sum) * reduce_sum(second_sum) / reduce_sum(weight_sum)


@compile_inline_kernel
def _mask_occluded_points(
    patch: FloatArray,
    labels: FloatArray,
    template: TemplateView,
    stroke_offset: float,
    point_residuals: UInt8Array,
    metrics: FloatArray,
) -> None:
    """Discount the residuals of edge points that have foreground under clutter.

    Clutter can hide an edge, but cannot remove foreground. Writes `TEXT_FRACTION`.
    """
    height, width = template.planes.shape[1:]
    columns = template.checked_points
    origin = template.origin
    stride = columns.shape[1]
    normal_offset = stroke_offset - 0.8  # just inside the stroke
    total_weight = text_weight = to_float32(0)
    for i in range(0, stride, LANE_COUNT):
        x = load(columns, U * stride + i) + origin[0] + normal_offset * load(columns, NORMAL_U * stride + i)
        y = load(columns, V * stride + i) + origin[1] + normal_offset * load(columns, NORMAL_V * stride + i)
        row = to_int32(minimum(maximum(y, 0), height - 1))
        pixel = row * width + to_int32(minimum(maximum(x, 0), width - 1))
        is_edge = load(columns, ROLE * stride + i) == EDGE_POINT
        residual = load(point_residuals, i)
        label = where(is_edge, gather(labels, pixel), OBJECT_STROKE)
        weight = where(is_edge, load(columns, FOREGROUND_WEIGHT * stride + i), 0)
        discount = to_int32(residual * 0.85 * linear_step(gather(patch, pixel), 0.4, 0.7))
        discount = where(label == OBJECT_STROKE, 0, discount)
        is_text = label == TEXT_STROKE
        total_weight = total_weight + weight
        text_weight = text_weight + weight * is_text
        store(point_residuals, i, residual - discount)
    metrics[TEXT_FRACTION] = reduce_sum(text_weight) / reduce_sum(total_weight)


@compile_kernel
def measure_residuals(
    page: PageView,
    template: TemplateView,
    poses: FloatArray,
    alignment_metrics: FloatArray,
    point_residuals: UInt8Array,
) -> FloatArray:
    """Compare the page with the template at each refined pose, telling object strokes from clutter.

    Args:
        page: The pyramid level that the poses refer to.
        template: The template's planes and points.
        poses: Shape (N, 6), in pixels of `page.image`.
        alignment_metrics: Shape (N, ALIGNMENT_METRIC_COUNT), from `refine_poses`.
        point_residuals: Shape (N, M), from `refine_poses`. Discounted in place where clutter hides a point.

    Returns:
        The residual metrics, of shape (N, RESIDUAL_METRIC_COUNT).
    """
    image, downsample_factor, node_table, segment_bounds = page
    planes = template.planes
    flat_planes = template.flat_planes
    origin = template.origin
    height, width = planes.shape[1:]
    residual_metrics = np.empty((len(poses), RESIDUAL_METRIC_COUNT), np.float32)
    segment_buffer = np.empty((_MAX_NEARBY_SEGMENTS, SEGMENT_COLUMN_COUNT))
    scratch = np.zeros((2, flat_planes.shape[1] + LANE_COUNT), np.float32)
    patch, labels = scratch[0], scratch[1]
    template_image = flat_planes[_FIRST_PLANE_ROW + IMAGE_PLANE]
    weights = flat_planes[_FIRST_PLANE_ROW + CORRELATION_WEIGHT_PLANE]
    for i in range(len(poses)):
        pose = poses[i]
        stroke_offset = np.float64(alignment_metrics[i, STROKE_OFFSET])
        metrics = residual_metrics[i]

        radius = 0.55 * math.hypot(height, width)
        segment_count = collect_nearby_segments(
            node_table, segment_bounds, pose, downsample_factor, radius, segment_buffer
        )
        segments = segment_buffer[:segment_count]
        label_segments(segments, planes[HULL_DISTANCE_PLANE], origin, template.size)
        label_touching_text(segments, planes[HULL_DISTANCE_PLANE], planes[IMAGE_PLANE], origin, template.size)
        rasterize_labels(segments, origin, height, width, labels)

        for start in range(0, flat_planes.shape[1], LANE_COUNT):
            intensity = sample_grid(image, pose, flat_planes, start)
            store(patch, start, minimum(intensity * (1 / alignment_metrics[i, STROKE_INTENSITY]), 1))

        dilation = max(stroke_offset, 0.0) + 0.6 * compute_step_length(pose)
        _measure_clutter(patch, flat_planes, labels, dilation, metrics)
        _mask_occluded_points(patch, labels, template, stroke_offset, point_residuals[i], metrics)
        masked_ncc = compute_weighted_ncc(patch, template_image, weights, labels, _MASKED_CLUTTER_WEIGHT)
        ncc = compute_weighted_ncc(patch, template_image, weights, labels, 1.0)
        metrics[MASKED_NCC] = masked_ncc
        metrics[NCC] = ncc
    return residual_metrics
