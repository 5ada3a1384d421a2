"""Estimates the foreground weight: the confidence, from 0 to 1, that a crop's pixel belongs to the symbol.

A crop also holds wires, walls, text and parts of neighbouring symbols, which other instances lack. A small
network gives the estimate, and rules for text, crossing lines and walls limit it.
"""

import cv2
import numpy as np

from docspot.nn.runtime import FOREGROUND_NETWORK, run_network
from docspot.spotting.template.preprocessing import PreprocessedCrop, find_border_endpoints
from docspot.utils.array_types import BoolArray, FloatArray, GrayImage, UInt8Array
from docspot.utils.image import resize_per_axis, sample_at_points, stretch_intensity
from docspot.vectorization.node_table import ANGLE, TEXT, compute_endpoints

CLUTTER_WEIGHT = 0.04  # foreground that is certainly not the symbol's
UNLIKELY_FOREGROUND_WEIGHT = 0.3  # foreground that is probably not the symbol's
LEAD_WEIGHT = 0.45  # a wire that runs to the symbol
LIKELY_FOREGROUND_WEIGHT = 0.7  # foreground that is probably the symbol's

MAX_SUSPECTED_CLUTTER_WEIGHT = 0.29  # text, which may be a tag, and lines that cross the full crop
MAX_CLUTTER_FRACTION = 0.45  # suspected clutter with this fraction of the confident pixels is the symbol

MIN_SOLID_WIDTH = 2.5  # stroke widths; wider foreground is a solid region
MAX_MEAN_WALL_WEIGHT = 0.6  # a solid region on the border with a lower mean weight is a wall
WALL_WEIGHT = 0.12  # above CLUTTER_WEIGHT, because the symbol's outline may lie in the wall

MAX_TRIMMED_MARGIN = 0.015  # fraction of the longer side, for an image that was trimmed to its foreground

INPUT_SHAPES = (64, 64), (48, 96), (32, 128)  # the network's rows and columns, for a landscape crop
FLIP_AXES = (), (0,), (1,), (0, 1)  # test-time augmentation, which reduces the estimate's variance


def estimate_foreground_weights(crop: PreprocessedCrop) -> FloatArray:
    """Return the weight of the nearest foreground pixel for each pixel, with the shape of `crop.mask`."""
    padding = crop.size // 10 * _is_trimmed(crop.mask)  # unpadded, its outline would be taken for walls
    probabilities = _predict_crop_probabilities(crop, padding)
    weights = np.interp(probabilities, [0, 0.5, 0.62, 0.92], [CLUTTER_WEIGHT, LEAD_WEIGHT, 0.53, 1])
    is_confident = (weights > LEAD_WEIGHT) & (crop.mask > 0)

    def limit_weights(clutter_mask: BoolArray, max_weight: float) -> None:
        if (is_confident & clutter_mask).sum() < MAX_CLUTTER_FRACTION * is_confident.sum():
            np.minimum(weights, max_weight, out=weights, where=clutter_mask)

    segments = crop.segments
    for is_clutter in segments[:, TEXT] == 1, _find_crossing_segments(crop, weights) & (not padding):
        clutter_pixels = _rasterize_segments(crop, segments[is_clutter], 2)
        other_pixels = _rasterize_segments(crop, segments[~is_clutter], 0)
        limit_weights(clutter_pixels > other_pixels, MAX_SUSPECTED_CLUTTER_WEIGHT)
    if not padding:
        limit_weights(_find_walls(crop, weights), WALL_WEIGHT)
    return _fill_zeros_with_nearest((weights * crop.mask).astype(np.float32))


def _predict_crop_probabilities(crop: PreprocessedCrop, padding: int) -> FloatArray:
    """Return the network's output at the crop's resolution, scaled to a maximum of 1 on the foreground."""
    foreground = np.pad(crop.foreground, padding)
    height, width = foreground.shape
    is_portrait = crop.foreground.shape[0] > crop.foreground.shape[1]
    landscape = foreground.T if is_portrait else foreground
    network_input = prepare_network_input(landscape, crop.stroke_width)
    probabilities = _predict_probabilities(network_input)
    validity = (network_input / np.float32(255)) ** 2 + np.float32(1e-4)  # background pixels are not trained
    if is_portrait:
        probabilities, validity = probabilities.T, validity.T
    weighted_probabilities = resize_per_axis(probabilities * validity, height, width)
    probabilities = weighted_probabilities / resize_per_axis(validity, height, width)
    probabilities = probabilities[padding : height - padding, padding : width - padding]
    probabilities /= np.max(probabilities, where=crop.mask > 0, initial=1e-6)
    return probabilities


def _is_trimmed(mask: GrayImage) -> bool:
    """Return whether a program has trimmed the image to its foreground, as in a symbol library."""
    x, y, width, height = cv2.boundingRect(mask)
    margins = np.array([x, y, mask.shape[1] - x - width, mask.shape[0] - y - height])
    max_margin = max(MAX_TRIMMED_MARGIN * max(mask.shape), 1)
    return bool(margins.max() <= max_margin and np.count_nonzero(margins) >= 2)


def _find_crossing_segments(crop: PreprocessedCrop, weights: FloatArray) -> BoolArray:
    """Return which segments cross the full crop, or are slanted and have a low weight where they leave it.

    A segment along the crop's center line does not count: it may be a line of the symbol joined to wires.
    """
    endpoints = compute_endpoints(crop.segments)
    is_on_border = find_border_endpoints(crop.segments, crop.mask)
    is_off_center = np.abs(endpoints / crop.mask.shape[::-1] - 0.5).max(axis=1).min(axis=1) > 0.1
    is_slanted = np.abs(np.sin(2 * crop.segments[:, ANGLE])) > 0.3
    has_low_weight = sample_at_points(weights, endpoints) < UNLIKELY_FOREGROUND_WEIGHT
    is_cable = is_slanted & (is_on_border & has_low_weight).any(axis=1)
    return (is_on_border.all(axis=1) & is_off_center) | is_cable


def _find_walls(crop: PreprocessedCrop, weights: FloatArray) -> BoolArray:
    """Return the mask of solid regions that touch the border and have a low mean weight.

    The network gives a high weight to the side of such a region that faces the symbol.
    """
    diameter = int(MIN_SOLID_WIDTH * crop.stroke_width) | 1
    disk = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))
    label_count, label_image = cv2.connectedComponents(cv2.morphologyEx(crop.mask, cv2.MORPH_OPEN, disk))
    labels = np.asarray(label_image, np.intp)
    has_low_weight = np.bincount(labels.ravel(), (weights - MAX_MEAN_WALL_WEIGHT).ravel(), label_count) < 0
    touches_border = np.isin(
        np.arange(label_count), np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]]
    )
    return (has_low_weight & touches_border)[labels] & (labels > 0)


def _rasterize_segments(crop: PreprocessedCrop, segments: FloatArray, extra_width: int) -> GrayImage:
    """Return a mask of `segments`, drawn `extra_width` pixels wider than the crop's strokes."""
    polylines = list(np.round(compute_endpoints(segments) - 0.5).astype(np.int32))
    mask = np.zeros_like(crop.mask)
    cv2.polylines(mask, polylines, False, (1,), max(round(crop.stroke_width), 1) + extra_width)
    return mask


def prepare_network_input(foreground: GrayImage, stroke_width: float) -> GrayImage:
    """Resize a landscape crop to the nearest of `INPUT_SHAPES`, and restore the intensity of thin strokes."""
    height, width = foreground.shape
    row_count, column_count = INPUT_SHAPES[int(width > 1.45 * height) + int(width > 2.9 * height)]
    resized_stroke_width = stroke_width * np.sqrt(row_count * column_count / foreground.size)
    resized = resize_per_axis(foreground, row_count, column_count)
    return stretch_intensity(resized, 255 * min(resized_stroke_width / 1.3, 1))


def build_position_channels(row_count: int, column_count: int) -> UInt8Array:
    """Return the network's other two input channels: the distances from the center row and center column."""
    ramps = (abs(np.linspace(-255, 255, count // 2)).repeat(2) for count in (row_count, column_count))
    return np.stack(np.meshgrid(*ramps, indexing="ij")).astype(np.uint8)


def _predict_probabilities(image: GrayImage) -> FloatArray:
    """Return the network's mean output over FLIP_AXES, for an `image` with one of INPUT_SHAPES."""
    position_channels = build_position_channels(*image.shape)
    batch = np.stack([np.stack([np.flip(image, axes), *position_channels]) for axes in FLIP_AXES])
    outputs = (1 + np.tanh(run_network(FOREGROUND_NETWORK, batch)[:, 0] / 2)) / 2
    return np.mean([np.flip(output, axes) for output, axes in zip(outputs, FLIP_AXES, strict=True)], axis=0)


def _fill_zeros_with_nearest(values: FloatArray) -> FloatArray:
    """Replace each zero with the nearest nonzero value."""
    _, nearest_labels = cv2.distanceTransformWithLabels(
        (values == 0).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return values[values != 0][nearest_labels - 1]
