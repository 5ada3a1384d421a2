"""Normalizes a user's crop, and vectorizes it at any scale."""

from dataclasses import dataclass

import cv2
import numpy as np

from docspot.errors import BadQuery
from docspot.utils.array_types import BoolArray, FloatArray, GrayImage
from docspot.utils.image import (
    compute_quantile,
    make_square_kernel,
    resize_by_scale,
    sample_at_points,
    stretch_intensity,
)
from docspot.vectorization.binarization import (
    BACKGROUND_KERNEL_SIZE,
    MIN_FOREGROUND,
    binarize_foreground,
    estimate_stroke_width,
    extract_foreground,
    normalize_polarity,
    smooth_blocks,
)
from docspot.vectorization.node_table import (
    ANGLE,
    ARC,
    KIND,
    LENGTH,
    SEGMENT,
    WIDTH,
    compute_directions,
    compute_endpoints,
    scale_nodes,
)
from docspot.vectorization.pipeline import extract_nodes

MAX_CROP_SIZE = 900  # pixels; a larger crop is downsampled first
MAX_STROKE_WIDTH = 4.5  # pixels; it is downsampled further until its strokes are no wider
MIN_SYMBOL_SIZE = 8  # pixels; a smaller symbol has too few edges to align
MAX_STROKE_FRACTION = 1 / 11  # of the crop's longer side; wider foreground is a filled shape, not a stroke
VECTORIZATION_STROKE_WIDTH = 3.0  # pixels; `PreprocessedCrop.segments` are extracted at this stroke width
EXTENSION_FRACTION = 0.25  # of the crop's longer side: how far strokes that cross its border are extended
MAX_EXTENSION = 40  # pixels

# The caller prefixes the query's name.
INSUFFICIENT_CONTENT_MESSAGE = "holds too little to search for. Crop one whole symbol, with a small margin."


@dataclass(frozen=True)
class PreprocessedCrop:
    """A normalized crop. Lengths and positions are in pixels of `foreground`."""

    foreground: GrayImage  # stretched so that the symbol's strokes are 255
    mask: GrayImage  # 1 on the foreground
    stroke_width: float
    scale: float  # pixels of `foreground` per pixel of the user's image
    segments: FloatArray  # the nodes of kind SEGMENT, one in each row

    @property
    def size(self) -> int:
        """The longer side."""
        return max(self.foreground.shape)


def preprocess_crop(image: GrayImage) -> PreprocessedCrop:
    """Normalize and vectorize a crop.

    Raises:
        BadQuery: If the crop is blank, tiny or a single straight stroke.
    """
    foreground, mask, stroke_width = extract_crop_foreground(image)
    scale = compute_vectorization_scale(foreground, stroke_width, VECTORIZATION_STROKE_WIDTH)
    nodes = vectorize_crop(foreground, stroke_width, scale, stroke_width * scale, detect_text=True)
    crop = PreprocessedCrop(
        foreground=foreground,
        mask=mask,
        stroke_width=stroke_width,
        scale=max(foreground.shape) / max(image.shape),
        segments=nodes[nodes[:, KIND] == SEGMENT],
    )
    if not len(crop.segments) or _is_single_stroke(crop):
        raise BadQuery(INSUFFICIENT_CONTENT_MESSAGE)
    return crop


def extract_crop_foreground(image: GrayImage) -> tuple[GrayImage, GrayImage, float]:
    """Return the `foreground`, `mask` and `stroke_width` of a `PreprocessedCrop`.

    Raises:
        BadQuery: If the crop is blank or tiny.
    """
    image = resize_by_scale(smooth_blocks(image), min(1.0, MAX_CROP_SIZE / max(image.shape)))
    image = normalize_polarity(image)

    # A first pass with a large background kernel measures the stroke width, which sets the second's kernel.
    foreground = extract_foreground(image, max(BACKGROUND_KERNEL_SIZE, max(image.shape) // 2) | 1)
    if foreground.max() < MIN_FOREGROUND or min(foreground.shape) < 3:
        raise BadQuery(INSUFFICIENT_CONTENT_MESSAGE)
    stroke_width = _estimate_crop_stroke_width(binarize_crop(foreground, 2.0))

    foreground = extract_foreground(image, max(BACKGROUND_KERNEL_SIZE, int(7 * stroke_width)) | 1)
    foreground = resize_by_scale(foreground, min(1.0, MAX_STROKE_WIDTH / stroke_width))
    mask = binarize_crop(foreground, min(stroke_width, MAX_STROKE_WIDTH))
    symbol_size = max(cv2.boundingRect(mask)[2:])
    if symbol_size < MIN_SYMBOL_SIZE:
        raise BadQuery(
            f"holds too little to search for: its symbol is {symbol_size} pixels across, and at least "
            f"{MIN_SYMBOL_SIZE} are needed. Use a larger copy, or a drawing of a higher resolution."
        )
    stroke_width = _estimate_crop_stroke_width(mask)
    local_maxima = cv2.dilate(foreground, make_square_kernel(int(stroke_width) | 1))
    return stretch_intensity(foreground, compute_quantile(local_maxima[mask > 0], 0.7)), mask, stroke_width


def binarize_crop(foreground: GrayImage, stroke_width: float) -> GrayImage:
    """Binarize as for a page, and also at about half the local maximum, for enlarged and blurred strokes."""
    local_maxima = cv2.dilate(foreground, make_square_kernel(int(1.5 * stroke_width) | 1))
    return binarize_foreground(foreground) & (foreground > local_maxima * np.float32(0.45))


def compute_vectorization_scale(foreground: GrayImage, stroke_width: float, target_width: float) -> float:
    """Return the scale that gives strokes `target_width` pixels, but enlarges to at most 100 such widths."""
    return min(target_width / stroke_width, max(100 * target_width / max(foreground.shape), 1))


def vectorize_crop(
    foreground: GrayImage, stroke_width: float, scale: float, page_stroke_width: float, detect_text: bool
) -> FloatArray:
    """Return the crop's nodes, in pixels of `foreground`.

    The crop is resized by `scale`, and vectorized as if on a page with `page_stroke_width` pixels at that
    scale. Foreground on the border is extended outward, so that a stroke that crosses it has no end there.
    """
    resized = resize_by_scale(foreground, scale)
    padding = min(int(EXTENSION_FRACTION * max(resized.shape)), MAX_EXTENSION) + 2
    mask = np.pad(binarize_crop(resized, stroke_width * scale), padding, "edge")
    nodes = extract_nodes(mask, max(page_stroke_width, 1.0), detect_text)
    nodes[:, :2] -= padding
    return _clip_nodes(scale_nodes(nodes, max(foreground.shape) / max(resized.shape)), foreground.shape)


def find_border_endpoints(segments: FloatArray, mask: GrayImage) -> BoolArray:
    """Return which endpoints of `segments` cross the border of the crop's `mask`, with shape (N, 2)."""
    is_slanted = np.abs(np.sin(2 * segments[:, ANGLE])) > 0.15
    extended = segments.copy()
    extended[:, LENGTH] += np.where(is_slanted, 9, 3)  # the padding bends a slanted stroke near the border
    endpoints = compute_endpoints(extended)
    is_outside = ((endpoints < 0) | (endpoints > mask.shape[::-1])).any(axis=2)
    border_mask = mask.copy()
    border_mask[1:-1, 1:-1] = 0
    return is_outside & (sample_at_points(cv2.dilate(border_mask, make_square_kernel(5)), endpoints) > 0)


def _estimate_crop_stroke_width(mask: GrayImage) -> float:
    return min(estimate_stroke_width(mask), max(MAX_STROKE_FRACTION * max(mask.shape), 1.5))


def _clip_nodes(nodes: FloatArray, shape: tuple[int, ...]) -> FloatArray:
    """Clip segments to an image of `shape`, and drop the nodes that lie mostly outside it."""
    image_size = np.array(shape[::-1])
    directions = compute_directions(nodes)
    corners = np.stack([0 * image_size, image_size])
    # Shape (2, N, 2). The distance along each node from its center to each side of the image.
    crossings = (corners[:, None] - nodes[:, :2]) / np.where(directions == 0, 1e-9, directions)
    half_lengths = nodes[:, LENGTH] / 2
    starts = np.maximum(crossings.min(axis=0).max(axis=1), -half_lengths)
    stops = np.minimum(crossings.max(axis=0).min(axis=1), half_lengths)

    is_segment = nodes[:, KIND] == SEGMENT
    clipped = nodes.copy()
    clipped[is_segment, :2] += (directions * (starts + stops)[:, None] / 2)[is_segment]
    clipped[is_segment, LENGTH] = (stops - starts)[is_segment]

    keep_segment = stops - starts > np.minimum(half_lengths, 0.03 * max(shape))
    is_center_inside = (nodes[:, :2] > 0).all(axis=1) & (nodes[:, :2] < image_size).all(axis=1)
    fits_in_image = nodes[:, LENGTH] < 1.3 * np.hypot(shape[0], shape[1])
    keep_other = (nodes[:, KIND] == ARC) | (is_center_inside & fits_in_image)
    return clipped[np.where(is_segment, keep_segment, keep_other)]


def _is_single_stroke(crop: PreprocessedCrop) -> bool:
    """Return whether all foreground fits in a rectangle that is about one stroke wide."""
    _, sides, _ = cv2.minAreaRect(cv2.findNonZero(crop.mask))
    longest_segment = crop.segments[np.argmax(crop.segments[:, LENGTH])]
    max_thickness = min(longest_segment[WIDTH], 1.5 * crop.stroke_width) + 1.5
    return bool(min(sides) <= max_thickness and max(sides) > 5 * min(sides))
