"""Reduces a page to its strokes: 0 is background, and 255 is a black line on white paper.

A wide fill is reduced to its outline, so a colored plot and a line plot of one drawing look alike.
"""

import cv2
import numpy as np

from docspot.utils.array_types import Array, GrayImage
from docspot.utils.image import compute_quantile, downsample_to_fit, make_square_kernel, subsample_pixels

FILL_OUTLINE_WIDTH = 2  # px
MIN_BACKGROUND_BRIGHTNESS = 96  # of 255; division by a darker background would amplify its noise
MIN_NOISE_FLOOR = 4  # of 255; removes the rounding errors of gradients and of JPEG
MAX_NOISE_FLOOR = 72  # of 255; a higher estimate comes from dense hatching, not from noise
_POLARITY_SIDE = 800  # px; strokes are thinner than _POLARITY_KERNEL_SIZE at this size
_POLARITY_KERNEL_SIZE = 15  # px


def normalize_stroke_polarity(image: GrayImage) -> GrayImage:
    """Invert `image` if its strokes are lighter than their local median.

    Unlike a test of the overall brightness, this also holds for a photo of a sheet on a dark table.
    """
    thumbnail = downsample_to_fit(image, _POLARITY_SIDE)
    deviations = thumbnail.astype(np.float32) - cv2.medianBlur(thumbnail, _POLARITY_KERNEL_SIZE)
    is_negative = np.sum(deviations * np.abs(deviations)) > 0
    return np.invert(image) if is_negative else image


def extract_strokes(image: GrayImage, max_stroke_width: int) -> GrayImage:
    """Return each pixel's darkness relative to the local background, with the paper's noise set to 0.

    Args:
        image: Dark strokes on a light background.
        max_stroke_width: In px, and odd. A wider dark area is a fill.
    """
    background: Array = cv2.dilate(image, make_square_kernel(max_stroke_width + 2 * FILL_OUTLINE_WIDTH))
    cv2.erode(background, make_square_kernel(max_stroke_width), dst=background)
    strokes: Array = cv2.subtract(background, image)
    np.maximum(background, MIN_BACKGROUND_BRIGHTNESS, out=background)
    cv2.divide(strokes, background, dst=strokes, scale=255)
    # The background follows the peaks of the noise, so blank paper is centered on a positive offset.
    paper_level = compute_quantile(subsample_pixels(strokes), 0.3)
    noise_floor = min(2 * paper_level + MIN_NOISE_FLOOR, MAX_NOISE_FLOOR)
    cv2.threshold(strokes, noise_floor, 255, cv2.THRESH_TOZERO, dst=strokes)
    return strokes
