"""Simulated damage from printing, scanning, resampling and compression."""

import math
from random import Random

import cv2
import numpy as np

from docspot.utils.array_types import Array, GrayImage

_PIXELS_PER_SPECKLE = 6000


def simulate_scan(image: GrayImage, seed: int) -> GrayImage:
    """Add the blur, uneven fading, stains, speckles and sensor noise of a scanned old print."""
    rng = np.random.default_rng(seed)
    height, width = image.shape

    def sample_smooth_noise(cell_size: int) -> Array:
        """Return noise in [0, 1] with the shape of `image`, which varies over `cell_size` pixels."""
        grid_shape = math.ceil(height / cell_size) + 1, math.ceil(width / cell_size) + 1
        return cv2.resize(rng.random(grid_shape, np.float32), (width, height), interpolation=cv2.INTER_LINEAR)

    foreground = 1 - image.astype(np.float32) / 255
    speckle_count = height * width // _PIXELS_PER_SPECKLE
    foreground[rng.integers(height, size=speckle_count), rng.integers(width, size=speckle_count)] = 2.5
    blurred = cv2.GaussianBlur(foreground, (0, 0), rng.uniform(0.55, 0.8))
    contrast = (0.85 + 0.25 * sample_smooth_noise(200)) * (0.8 + 0.35 * sample_smooth_noise(3))
    background = 228 + 20 * sample_smooth_noise(500)
    sensor_noise = 2.5 * rng.standard_normal(image.shape, np.float32)
    return np.clip(background * (1 - blurred * contrast) + sensor_noise, 0, 255).astype(np.uint8)


def degrade_image(
    source_image: GrayImage, output_size: int, degradation_selector: float, rng: Random, stroke_width: float
) -> GrayImage:
    """Downsample a square image, and apply one kind of degradation with random strength.

    Args:
        source_image: Square, with a side of at least `output_size`.
        output_size: The side of the result, in pixels.
        degradation_selector: In [0, 1). Its interval selects, in ascending order: no degradation, a scan,
            blur, upsampling from a lower resolution, binarization, or JPEG compression alone.
        rng: The source of the degradation's parameters.
        stroke_width: In pixels of the result.
    """
    source_size = source_image.shape[0] // output_size * output_size
    image: Array = cv2.resize(
        source_image[:source_size, :source_size], (output_size, output_size), interpolation=cv2.INTER_AREA
    )
    noise_rng = np.random.default_rng(rng.getrandbits(32))
    if degradation_selector < 0.42:
        return image
    if degradation_selector < 0.62:
        image = simulate_scan(image, rng.getrandbits(32))
    elif degradation_selector < 0.74:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 0.6 + 0.25 * stroke_width))
    elif degradation_selector < 0.83:
        reduced_size = round(output_size / rng.uniform(1.1, max(1.1 * stroke_width, 1.3)))
        interpolation = rng.choice((cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR, cv2.INTER_CUBIC))
        reduced = cv2.resize(image, (reduced_size, reduced_size), interpolation=cv2.INTER_AREA)
        image = cv2.resize(reduced, image.shape, interpolation=interpolation)
    elif degradation_selector < 0.92:
        noise = noise_rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 45)
        blurred = cv2.GaussianBlur(image + noise, (0, 0), 0.3 + 0.15 * stroke_width)
        threshold = rng.uniform(120, 170) + 30 * (stroke_width < 1.5)
        image = np.where(blurred < threshold, 0, 255).astype(np.uint8)
    if degradation_selector > 0.92 or rng.random() < 0.5:
        _, encoded = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, rng.randint(25, 85)))
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
    return image
