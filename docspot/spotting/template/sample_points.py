"""Selects the points at which a template is compared with a page.

A set of points is a float32 array of shape (N, 7), whose columns `edge_search` defines.
"""

import cv2
import numpy as np

from docspot.jit.decorators import compile_kernel
from docspot.jit.simd import MAX_LANE_COUNT
from docspot.spotting.page_index.orientation_maps import ORIENTATION_COUNT
from docspot.spotting.page_index.tiles import pack_image
from docspot.spotting.template.preprocessing import PreprocessedCrop, find_border_endpoints
from docspot.spotting.verification.edge_search import (
    CONTRAST,
    EDGE_POINT,
    ENDPOINT_CHECK,
    FILL_POINT,
    FOREGROUND_WEIGHT,
    MAX_POINT_COUNT,
    NORMAL_U,
    NORMAL_V,
    snap_to_edges,
    to_point_columns,
)
from docspot.utils.array_types import FloatArray, GrayImage, IntArray
from docspot.utils.image import make_square_kernel, resize_by_scale, sample_at_points
from docspot.vectorization.node_table import LENGTH, compute_directions, compute_endpoints

MAX_EDGE_POINTS = 260
MAX_FILL_POINTS = 200
MAX_ENDPOINT_CHECKS = MAX_POINT_COUNT - MAX_EDGE_POINTS - MAX_FILL_POINTS
MAX_CONTROL_POINTS = 80
MAX_BACKGROUND_POINTS = 3 * MAX_LANE_COUNT
ORIENTATION_POINT_COUNT = 3 * MAX_LANE_COUNT

CONTOUR_UPSCALE = 3  # contours are traced on the image enlarged by this factor
MIN_EDGE_CONTRAST = 0.25  # fraction of full intensity
MAX_SNAP_DISTANCE = 1.2  # template pixels between a contour point and the edge that alignment finds for it
CORNER_WEIGHT = 0.25  # of an endpoint check at a corner, relative to one at a free end


def _build_points(positions: FloatArray, normals: FloatArray, role: int) -> FloatArray:
    """Return points with a weight and contrast of 1. `positions` and `normals` have shape (N, 2)."""
    ones = np.ones(len(positions))
    return np.column_stack([positions, normals, ones, ones, role * ones]).astype(np.float32)


def sample_edge_points(image: GrayImage, mask: GrayImage, valid_mask: GrayImage) -> tuple[FloatArray, float]:
    """Return points along the contours of the template's `image`, and their spacing, in its pixels.

    `mask` is the binarized image, and `valid_mask` is nonzero on the pixels that lie inside the crop.
    """
    kernel = make_square_kernel(3)
    enlarged = resize_by_scale(image, CONTOUR_UPSCALE)
    is_above_half_maximum = enlarged > cv2.dilate(enlarged, make_square_kernel(9)) // 2
    enlarged_mask = is_above_half_maximum & (resize_by_scale(cv2.dilate(mask, kernel), CONTOUR_UPSCALE) > 0)
    contours, _ = cv2.findContours(enlarged_mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    outline = np.concatenate([np.empty((0, 1, 2), np.int32), *contours]).reshape(-1, 2)
    columns, rows = (outline // CONTOUR_UPSCALE).T
    outline = outline[cv2.erode(valid_mask, kernel)[rows, columns] > 0]
    step = max(4, -(-len(outline) // MAX_EDGE_POINTS))
    x, y = outline[::step].T

    blurred = cv2.GaussianBlur(enlarged.astype(np.float32), (0, 0), 1.5)
    normals = -np.stack([cv2.Sobel(blurred, -1, 1, 0)[y, x], cv2.Sobel(blurred, -1, 0, 1)[y, x]], 1)
    normals = normals / (np.hypot(*normals.T)[:, None] + 1e-6)
    points = _build_points((np.stack([x, y], 1) + 0.5) / CONTOUR_UPSCALE, normals, EDGE_POINT)

    snapped = to_point_columns(points)
    snap_to_edges(pack_image(image), snapped)
    snapped = snapped[:, : len(points)]
    snap_distances = np.hypot(*(snapped[:2] - points.T[:2]))
    is_reliable = (snapped[CONTRAST] > MIN_EDGE_CONTRAST) & (snap_distances < MAX_SNAP_DISTANCE)
    return snapped.T[is_reliable], step / CONTOUR_UPSCALE


def sample_fill_points(mask: GrayImage, edge_spacing: float) -> FloatArray:
    """Return a grid of points inside filled shapes. Each covers about the area of three edge points."""
    interior = cv2.erode(mask, make_square_kernel(5), borderValue=0)
    step = max(2, round(np.sqrt(3 * edge_spacing)), int(np.ceil(np.sqrt(interior.sum() / MAX_FILL_POINTS))))
    y, x = np.argwhere(interior[::step, ::step])[:MAX_FILL_POINTS].T
    return _build_points(np.stack([x, y], 1) * step + 0.5, np.zeros((len(x), 2)), FILL_POINT)


def sample_endpoint_checks(crop: PreprocessedCrop, weights: FloatArray, size: float) -> FloatArray:
    """Return background points just past the ends of the symbol's longer segments.

    `weights` are the crop's foreground weights. The symbol's `size` and the result are in crop pixels.
    """
    segments, stroke_width = crop.segments, crop.stroke_width
    long_segments = segments[segments[:, LENGTH] > max(0.15 * size, 2.5 * stroke_width)]
    endpoints = compute_endpoints(long_segments).reshape(-1, 2)
    extended = long_segments.copy()
    extended[:, LENGTH] += 2 * (1.5 * stroke_width + 0.06 * size)
    positions = compute_endpoints(extended).reshape(-1, 2)
    outward_directions = (compute_directions(long_segments)[:, None] * [[-1], [1]]).reshape(-1, 2)
    points = _build_points(positions, outward_directions, ENDPOINT_CHECK)
    length_weights = np.minimum(2 * long_segments[:, LENGTH] / size, 1)
    points[:, FOREGROUND_WEIGHT] = np.repeat(
        sample_at_points(weights, long_segments[:, :2]) * length_weights, 2
    )

    def count_adjacent_endpoints(other_segments: FloatArray) -> IntArray:
        other_endpoints = compute_endpoints(other_segments).reshape(-1, 2)
        distances = np.linalg.norm(endpoints[:, None] - other_endpoints, axis=2)
        return (distances < 1.5 * stroke_width + 0.02 * size).sum(axis=1)

    # A wall or a neighbouring symbol often continues from a corner, but rarely from a free end.
    is_corner = count_adjacent_endpoints(segments[segments[:, LENGTH] > 2 * stroke_width]) > 1
    points[is_corner, FOREGROUND_WEIGHT] *= CORNER_WEIGHT
    wires = segments[find_border_endpoints(segments, crop.mask).any(axis=1)]
    is_wired = count_adjacent_endpoints(wires) > 0
    clearances = sample_at_points(cv2.distanceTransform(1 - crop.mask, cv2.DIST_L2, 3), positions)
    return points[~is_wired & (clearances > 0.5 * stroke_width + 0.025 * size)][:MAX_ENDPOINT_CHECKS]


def sample_background_points(
    extra_weights: FloatArray, dilated_image: FloatArray, origin: FloatArray
) -> FloatArray:
    """Return points in and around the symbol that stay background even with wider strokes.

    `extra_weights` and `dilated_image` are planes of the template. The result is relative to `origin`.
    """
    y, x = np.nonzero(((extra_weights > 0.4) & (dilated_image < 0.2))[::2, ::2])
    positions = (2 * np.stack([x, y], 1) + 0.5).astype(np.float32)
    positions = positions[
        sample_farthest_points(positions, extra_weights[2 * y, 2 * x], MAX_BACKGROUND_POINTS)
    ]
    return _build_points(positions - origin, np.zeros_like(positions), ENDPOINT_CHECK)


def select_control_points(edge_points: FloatArray) -> FloatArray:
    """Return the edge points that drive alignment."""
    # The offset along the normal separates the two edges of a stroke, so that both are selected.
    positions = edge_points[:, :2] + 3 * edge_points[:, NORMAL_U : NORMAL_V + 1]
    weights = edge_points[:, FOREGROUND_WEIGHT].copy()
    return edge_points[sample_farthest_points(positions, weights, MAX_CONTROL_POINTS)]


def select_orientation_points(edge_points: FloatArray, inset: float) -> FloatArray:
    """Return points `inset` pixels inside the edges, preferring edges straight enough to become segments.

    Returns:
        Shape (4, ORIENTATION_POINT_COUNT). The rows are u, v, the orientation in bins, and a weight. The
        weights sum to 1, and are 0 in unused columns.
    """
    normals = edge_points[:, NORMAL_U : NORMAL_V + 1]
    positions = edge_points[:, :2] - normals * inset
    straightness = np.minimum(*((normals * np.roll(normals, shift, 0)).sum(axis=1) for shift in (1, -1)))
    weights = edge_points[:, FOREGROUND_WEIGHT] ** 1.5 * np.interp(straightness, [0.6, 0.95], [0.15, 1])
    selected = sample_farthest_points(
        (positions + 0.4 * normals).astype(np.float32), weights.astype(np.float32), ORIENTATION_POINT_COUNT
    )
    orientations = (
        (np.arctan2(normals[selected, 1], normals[selected, 0]) / np.pi + 0.5) % 1 * ORIENTATION_COUNT
    )
    points = np.zeros((4, ORIENTATION_POINT_COUNT), np.float32)
    points[:2, : len(selected)] = positions[selected].T
    points[2, : len(selected)] = orientations
    points[3, : len(selected)] = weights[selected] / weights[selected].sum()
    return points


@compile_kernel
def sample_farthest_points(positions: FloatArray, weights: FloatArray, max_count: int) -> IntArray:
    """Return the indices that weighted farthest-point sampling selects.

    Each step takes the point with the largest product of its weight and its distance to the selected points.

    Args:
        positions: Shape (N, 2).
        weights: Shape (N,).
        max_count: The number of points to select, if there are that many.
    """
    priorities = weights * np.float32(1e4)
    selected = np.empty(min(max_count, len(positions)), np.int64)
    for n in range(len(selected)):
        selected[n] = best = np.argmax(priorities)
        for j in range(len(positions)):
            distance = np.sqrt(
                (positions[j, 0] - positions[best, 0]) ** 2 + (positions[j, 1] - positions[best, 1]) ** 2
            )
            priorities[j] = min(priorities[j], distance * weights[j])
    return selected
