"""Builds a `Template` from an example crop."""

from typing import NamedTuple

import cv2
import numpy as np

from docspot.errors import BadQuery
from docspot.spotting.classification.patches import build_dilated_images, build_patch_sampler
from docspot.spotting.template.foreground import (
    LEAD_WEIGHT,
    UNLIKELY_FOREGROUND_WEIGHT,
    estimate_foreground_weights,
)
from docspot.spotting.template.model import Template
from docspot.spotting.template.preprocessing import (
    INSUFFICIENT_CONTENT_MESSAGE,
    PreprocessedCrop,
    binarize_crop,
    preprocess_crop,
)
from docspot.spotting.template.query_terms import build_query_terms
from docspot.spotting.template.sample_points import (
    sample_background_points,
    sample_edge_points,
    sample_endpoint_checks,
    sample_fill_points,
    select_control_points,
    select_orientation_points,
)
from docspot.spotting.template.symmetry import find_near_symmetries, find_symmetries
from docspot.spotting.verification.alignment import AlignmentPoints
from docspot.spotting.verification.edge_search import (
    ENDPOINT_CHECK,
    FOREGROUND_WEIGHT,
    ROLE,
    to_point_columns,
)
from docspot.spotting.verification.residuals import EXTRA_WEIGHT_PLANE, IMAGE_PLANE, flatten_planes
from docspot.utils.array_types import Array, FloatArray, GrayImage, IntArray
from docspot.utils.distance_transform import compute_distance_to
from docspot.utils.image import make_square_kernel, resize_by_scale, sample_at_points, stretch_intensity
from docspot.vocabulary.vocabulary import Vocabulary

TARGET_STROKE_WIDTH = 2.2  # template pixels; the crop is scaled to this, within the next four bounds
MAX_STROKE_UPSCALE = 1.15  # the largest scale that is applied for the sake of the stroke width
MIN_MEAN_SIDE = 26.0  # template pixels; the square root of the symbol's box area
MAX_MEAN_SIDE = 84.0
MAX_SIZE = 150.0  # template pixels; the symbol's longer side
MARGIN_FRACTION = 0.21  # of the mean side: how far around the symbol extra foreground is measured
MIN_MARGIN = 5  # template pixels
MIN_EDGE_POINT_COUNT = 8
NEIGHBORHOOD_RADIUS = 0.06  # of the symbol's size: about that of a small mark


class _Geometry(NamedTuple):
    """Where the symbol lies in the preprocessed crop, and how that maps to the template's image."""

    center: FloatArray  # shape (2,), in crop pixels
    half_size: FloatArray  # shape (2,): half the width and height of the symbol's box, in crop pixels
    size: float  # the box's longer side, in crop pixels
    mean_side: float  # the geometric mean of the box's sides, in crop pixels
    scale: float  # template pixels per crop pixel
    margin: float  # in template pixels
    image_size: IntArray  # shape (2,): the width and height of the template's image
    origin: FloatArray  # shape (2,): the symbol's center in the template's image


def build_template(image: GrayImage, vocabulary: Vocabulary) -> Template:
    """Build the template of the symbol in a crop.

    Raises:
        BadQuery: If the crop holds too little foreground.
    """
    crop = preprocess_crop(image)
    crop_weights = estimate_foreground_weights(crop)
    geometry = _compute_geometry(crop, crop_weights)
    scale, origin = geometry.scale, geometry.origin
    size = geometry.size * scale
    stroke_width = crop.stroke_width * scale
    query_terms = build_query_terms(crop, crop_weights, vocabulary, geometry.center, scale, geometry.size)

    template_image, valid_mask = _warp_foreground(crop, geometry)
    mask = binarize_crop(template_image, stroke_width)
    edge_points, edge_spacing = sample_edge_points(template_image, mask, valid_mask)
    if len(edge_points) < MIN_EDGE_POINT_COUNT or not len(query_terms.words):
        raise BadQuery(INSUFFICIENT_CONTENT_MESSAGE)
    fill_points = sample_fill_points(mask, edge_spacing)
    points = _assemble_points(edge_points, fill_points, crop, crop_weights, geometry)
    edge_points = points[: len(edge_points)]

    weights = _warp_weights(crop_weights, geometry)
    dilated_images = build_dilated_images(template_image)
    planes = _build_planes(dilated_images, mask, weights, valid_mask, geometry.margin)
    background_points = sample_background_points(planes[EXTRA_WEIGHT_PLANE], planes[IMAGE_PLANE + 2], origin)
    point_columns = AlignmentPoints(
        control=to_point_columns(select_control_points(edge_points)),
        background=to_point_columns(background_points),
        checked=to_point_columns(points),
    )

    symmetries = find_symmetries(template_image, point_columns, origin, size)
    patch_sampler = build_patch_sampler(
        dilated_images, weights, valid_mask, origin, geometry.half_size * scale
    )
    return Template(
        scale=scale * crop.scale,
        size=size,
        effective_size=min(geometry.size, 1.4 * geometry.mean_side) * scale,
        stroke_width=stroke_width,
        center=geometry.center / crop.scale,
        patch_sampler=patch_sampler,
        query_terms=query_terms,
        orientation_points=select_orientation_points(edge_points, min(stroke_width, TARGET_STROKE_WIDTH) / 2),
        points=points,
        neighborhood_weights=_build_neighborhood_weights(points, size),
        point_columns=point_columns,
        planes=planes,
        flat_planes=flatten_planes(planes, origin),
        origin=origin,
        symmetries=symmetries,
        near_symmetries=find_near_symmetries(template_image, weights, point_columns, size, symmetries),
        foreground_area=float((mask * weights * (weights > 0.5 * LEAD_WEIGHT)).sum()),
    )


def _compute_geometry(crop: PreprocessedCrop, crop_weights: FloatArray) -> _Geometry:
    """Locate the symbol by its foreground weights, and choose the template's scale and image size."""
    symbol_mask = (crop.mask & (crop_weights > UNLIKELY_FOREGROUND_WEIGHT)).astype(np.uint8)
    x, y, *sides = cv2.boundingRect(symbol_mask)
    half_size = np.array(sides) / 2
    center = np.add((x, y), half_size)
    size = float(max(sides))
    mean_side = 2 * np.sqrt(half_size.prod())

    scale = min(TARGET_STROKE_WIDTH / crop.stroke_width, MAX_STROKE_UPSCALE)
    scale = float(np.clip(scale, MIN_MEAN_SIDE / mean_side, MAX_MEAN_SIDE / mean_side))
    scale = min(scale, MAX_SIZE / size)

    # The image covers the symbol with its margin, and all other foreground within half a size of it.
    x, y, *sides = cv2.boundingRect(crop.mask)
    foreground_extent = np.maximum(center - (x, y), np.add((x, y), sides) - center)
    foreground_extent = np.minimum(foreground_extent, half_size + 0.5 * size)
    margin = max(MARGIN_FRACTION * mean_side * scale, MIN_MARGIN)
    image_size = np.ceil(2 * np.maximum(half_size * scale + margin, foreground_extent * scale + 2)).astype(
        int
    )
    origin = (image_size / 2).astype(np.float32)
    return _Geometry(center, half_size, size, mean_side, scale, margin, image_size, origin)


def _warp_foreground(crop: PreprocessedCrop, geometry: _Geometry) -> tuple[GrayImage, GrayImage]:
    """Return the template's image, and the mask of its pixels that lie inside the crop."""
    scale = geometry.scale
    source = resize_by_scale(crop.foreground, scale) if scale < 1 else crop.foreground
    factors = scale * np.array(crop.foreground.shape[::-1]) / source.shape[::-1]
    translation = geometry.image_size / 2 - geometry.center * scale + factors / 2 - 0.5
    matrix = np.column_stack([np.diag(factors), translation])
    size = tuple(geometry.image_size.tolist())
    valid_mask: Array = cv2.warpAffine(np.ones_like(source), matrix, size, flags=cv2.INTER_NEAREST)
    image: Array = cv2.warpAffine(
        source, matrix, size, flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    kernel = make_square_kernel(3)
    image *= cv2.dilate(valid_mask, kernel)
    mask = binarize_crop(image, 2.0)
    outline_maxima = cv2.dilate(image, kernel)[mask > cv2.erode(mask, kernel)]
    stroke_intensity = float(np.median(outline_maxima)) if len(outline_maxima) else 255
    return stretch_intensity(image, stroke_intensity), valid_mask


def _warp_weights(crop_weights: FloatArray, geometry: _Geometry) -> FloatArray:
    """Return the foreground weight at each pixel of the template's image."""
    pixel_centers = np.stack(np.meshgrid(*map(np.arange, geometry.image_size)), -1) + 0.5
    return sample_at_points(
        crop_weights, (pixel_centers - geometry.origin) / geometry.scale + geometry.center
    )


def _assemble_points(
    edge_points: FloatArray,
    fill_points: FloatArray,
    crop: PreprocessedCrop,
    crop_weights: FloatArray,
    geometry: _Geometry,
) -> FloatArray:
    """Return `Template.points`: the edge points, fill points and endpoint checks, centered and weighted."""
    points = np.concatenate([edge_points, fill_points])
    points[:, :2] -= geometry.origin
    crop_positions = points[:, :2] / geometry.scale + geometry.center
    points[:, FOREGROUND_WEIGHT] = sample_at_points(crop_weights, crop_positions)
    endpoint_checks = sample_endpoint_checks(crop, crop_weights, geometry.size)
    endpoint_checks[:, :2] = (endpoint_checks[:, :2] - geometry.center) * geometry.scale
    return np.concatenate([points, endpoint_checks])


def _build_neighborhood_weights(points: FloatArray, size: float) -> FloatArray:
    """Return a column of Gaussian weights around every fourth point. A sparse neighborhood sums to less."""
    positions = points[:, :2] / (NEIGHBORHOOD_RADIUS * size)
    weights = np.exp(-((positions[:, None] - positions[::4]) ** 2).sum(axis=2) / 2)
    weights *= (points[:, FOREGROUND_WEIGHT] ** 2 * (points[:, ROLE] != ENDPOINT_CHECK))[:, None]
    totals = weights.sum(axis=0)
    return weights / (totals + 0.3 * totals.max())


def _build_planes(
    dilated_images: list[Array], mask: GrayImage, weights: FloatArray, valid_mask: GrayImage, margin: float
) -> FloatArray:
    """Return `Template.planes`, in the order that `residuals` defines."""
    body_mask = (mask & (weights > LEAD_WEIGHT + 0.1)).astype(np.uint8)
    hull_mask = np.zeros_like(mask)
    cv2.fillConvexPoly(hull_mask, cv2.convexHull(cv2.findNonZero(body_mask if body_mask.any() else mask)), 1)
    hull_distance = compute_distance_to(hull_mask)
    is_in_hull = hull_distance == 0
    is_near_symbol = compute_distance_to(mask & (weights > 0.5 * LEAD_WEIGHT)) < 3.5

    extra_weight = np.where(is_in_hull, 1, 0.7 * np.clip(1.4 - hull_distance / margin, 0, 1))
    extra_weight = np.maximum(extra_weight, 0.05 * is_near_symbol)
    stroke_weight = np.where(compute_distance_to(mask) < 2.5, weights, 1)
    correlation_weight = stroke_weight**2 * (is_near_symbol | is_in_hull) * valid_mask
    planes = [hull_distance, extra_weight, correlation_weight, *(image / 255 for image in dilated_images)]
    return np.stack(planes).astype(np.float32)
