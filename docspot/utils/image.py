"""Resizing, sampling and intensity operations on images.

The four resize functions differ in interpolation. Trained networks and stored indexes depend on those
differences, so they are not interchangeable.
"""

import cv2
import numpy as np

from docspot.utils.array_types import Array, FloatArray, GrayImage, RgbImage, UInt8Array

STRIP_PIXELS = 250_000  # conversions run in strips of this many pixels, which fit in the CPU cache
SAMPLE_PIXELS = 250_000  # sufficient to estimate the quantiles of a page


def convert_to_gray(image: RgbImage) -> GrayImage:
    """Return the mean of luma and the darkest channel, so that yellow and cyan lines stay visible."""
    gray = np.empty(image.shape[:2], np.uint8)
    strip_height = max(1, STRIP_PIXELS // image.shape[1])
    for top in range(0, len(image), strip_height):
        strip = image[top : top + strip_height]
        red, green, blue = cv2.split(strip)[:3]
        darkest = cv2.min(cv2.min(red, green), blue)
        luma = cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY)
        gray[top : top + strip_height] = cv2.addWeighted(luma, 0.5, darkest, 0.5, 0)
    return gray


def stretch_intensity(image: Array, max_value: float) -> GrayImage:
    """Scale the intensities of `image` so that `max_value` becomes 255. Higher values saturate."""
    return np.asarray(cv2.convertScaleAbs(image, alpha=255 / max(max_value, 1)), np.uint8)


def resize_to_size(image: UInt8Array, size: tuple[int, int]) -> UInt8Array:
    """Resize a gray or RGB image to `size`, as (width, height).

    Upsampling is bilinear. Downsampling averages over areas, so that no thin line is lost.
    """
    if image.shape[1::-1] == size:
        return image
    is_upsampling = size[0] >= image.shape[1] and size[1] >= image.shape[0]
    interpolation = cv2.INTER_LINEAR if is_upsampling else cv2.INTER_AREA
    return np.asarray(cv2.resize(image, size, interpolation=interpolation), np.uint8)


def resize_by_scale(image: Array, scale: float) -> Array:
    """Resize `image` by the factor `scale`: bicubic when upsampling, area-averaged when downsampling."""
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, scale_size(image.shape[1::-1], scale), interpolation=interpolation)


def resize_per_axis(image: Array, height: int, width: int) -> Array:
    """Resize the width, then the height, so that one axis can be averaged and the other interpolated."""
    for size in (width, len(image)), (width, height):
        is_downsampling = size[0] * size[1] < image.size
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if is_downsampling else cv2.INTER_LINEAR)
    return image


def downsample_to_fit(image: Array, max_side: int) -> Array:
    """Area-average a large single-channel image until neither side exceeds `max_side` pixels.

    Repeated halving comes first, because it is OpenCV's fast path. It crops an odd last row or column.
    """
    while min(image.shape) > 1 and max(image.shape) >= 2 * max_side:
        height, width = (side // 2 for side in image.shape)
        image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    scale = max_side / max(image.shape)
    return image if scale >= 1 else resize_by_scale(image, scale)


def shrink_to_fit(image: UInt8Array, max_side: int | None) -> UInt8Array:
    """Downsample a gray or RGB image in one step, so that neither side exceeds `max_side` pixels."""
    size = image.shape[1::-1]
    return resize_to_size(image, scale_size(size, compute_fit_scale(size, max_side)))


def compute_fit_scale(size: tuple[int, int], max_side: int | None) -> float:
    """Return the scale, at most 1, that fits `size` within `max_side` pixels. None sets no limit."""
    return min(1, max_side / max(size)) if max_side else 1


def scale_size(size: tuple[float, float], scale: float) -> tuple[int, int]:
    """Multiply (width, height) by `scale`, and round each to an integer of at least 1."""
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def sample_at_points(image: Array, points: FloatArray) -> Array:
    """Return the pixel under each of `points`, of shape (..., 2) as x, y, clamped to the image."""
    indices = np.minimum(np.maximum(points, 0), np.array(image.shape[::-1]) - 1).astype(int)
    return image[indices[..., 1], indices[..., 0]]


def subsample_pixels(image: GrayImage) -> Array:
    """Return a strided view of roughly SAMPLE_PIXELS pixels, or all the pixels of a small image."""
    stride = max(1, int((image.size / SAMPLE_PIXELS) ** 0.5)) | 1
    return image[::stride, ::stride]


def compute_quantile(values: Array, fraction: float) -> float:
    """Return the nearest-rank quantile of `values`. On small arrays it is much faster than `np.quantile`."""
    index = round(fraction * (values.size - 1))
    return float(np.partition(values, index, axis=None)[index])


def make_square_kernel(side: int) -> Array:
    """Return a square structuring element for morphological operations."""
    return np.ones((side, side), np.uint8)


def fill_holes(mask: Array) -> Array:
    """Return a copy of a uint8 mask of 0 and 1, with its holes set to 1."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros_like(mask), contours, -1, (1,), cv2.FILLED)
