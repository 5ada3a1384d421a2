"""Converts a gray image to a foreground mask: background removal, thresholding and stroke width."""

import cv2
import numpy as np

from docspot.utils.array_types import Array, GrayImage
from docspot.utils.image import SAMPLE_PIXELS, compute_quantile, make_square_kernel, subsample_pixels

BACKGROUND_KERNEL_SIZE = 21  # px; a tinted area wider than this is background, not a line
MAX_FILL_BRIGHTNESS = 0.42  # fraction of the page's brightness; a darker fill is foreground at any width
MIN_FOREGROUND = 28  # of 255; fainter marks are indistinguishable from stains and compression artifacts
MAX_THRESHOLD = 120  # of 255; a line this dark is kept even next to a black one
MAX_STROKE_WIDTH = 100.0  # px; wider runs cross fills, and filters sized by them would be slow
MIN_BLOCK_COUNT = 6  # per axis; fewer equal steps can occur in a sharp drawing that was not upscaled
BLOCK_BLUR_SIGMA = 0.42  # fraction of the block size; at that resolution a line may be half a block off

type Window = tuple[slice, slice]  # the rows and columns of a rectangle in an image

_FULL_WINDOW = np.s_[:, :]


def find_content_window(image: GrayImage) -> Window:
    """Return the part of a dark-on-light `image` inside its blank margins, for measuring its statistics.

    A margin is a run of uniform rows or columns. Margins of two shades can be nested, as on a padded page.
    If mostly foreground remains, the background cannot be measured there, and the window is the full image.
    """
    starts, stops = [0, 0], list(image.shape)
    for axis in (0, 1, 0, 1):
        region = image[starts[0] : stops[0], starts[1] : stops[1]]
        varied = np.flatnonzero(region.min(axis=1 - axis) != region.max(axis=1 - axis))
        if not len(varied):
            return _FULL_WINDOW
        starts[axis], stops[axis] = starts[axis] + int(varied[0]), starts[axis] + int(varied[-1]) + 1
    window = np.s_[starts[0] : stops[0], starts[1] : stops[1]]
    return window if np.median(subsample_pixels(image[window])) > 128 else _FULL_WINDOW


def normalize_polarity(image: GrayImage) -> GrayImage:
    """Invert `image` if it is light on dark, as CAD screenshots and blueprints are.

    A filled symbol is also mostly dark, and a wall may run along the border of its crop, so both the border
    and the whole image must be dark.
    """
    low, high, _, _ = cv2.minMaxLoc(image)
    threshold = min((low + high) / 2, 128)
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    is_inverted = np.mean(border < threshold) > 0.75 and np.mean(subsample_pixels(image) < threshold) > 0.55
    return np.invert(image) if is_inverted else image


def detect_block_size(image: GrayImage) -> list[float]:
    """Return the block width and height in px if `image` was upscaled by pixel replication, else []."""
    block_size = []
    stride = max(1, image.size // (2 * SAMPLE_PIXELS)) | 1
    for rows in image[::stride], image[:, ::stride].T:
        run_lengths = np.diff(np.flatnonzero((rows[:, 1:] != rows[:, :-1]).any(axis=0)))
        if len(run_lengths) < MIN_BLOCK_COUNT or run_lengths.min() < 2:
            return []
        single_block_runs = run_lengths[run_lengths <= run_lengths.min() + 1]
        if len(single_block_runs) < max(0.6 * len(run_lengths), MIN_BLOCK_COUNT):
            return []
        block_size.append(float(single_block_runs.mean()))
    return block_size


def smooth_blocks(image: GrayImage, window: Window = _FULL_WINDOW) -> GrayImage:
    """Blur an image that was upscaled by pixel replication, whose steps would be detected as corners.

    The blocks are detected in `window`.
    """
    if not (block_size := detect_block_size(image[window])):
        return image
    sigma_x, sigma_y = (BLOCK_BLUR_SIGMA * side for side in block_size)
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y), np.uint8)


def extract_foreground(
    image: GrayImage, kernel_size: int = BACKGROUND_KERNEL_SIZE, window: Window = _FULL_WINDOW
) -> GrayImage:
    """Return each pixel's darkness relative to the local background: 0 is background, 255 is black.

    The background is the morphological closing of `image` with a square of `kernel_size` px. The paper's
    brightness and noise are measured in `window`.
    """
    page_brightness = max(compute_quantile(subsample_pixels(image[window]), 0.9), 1.0)
    background = cv2.morphologyEx(image, cv2.MORPH_CLOSE, make_square_kernel(kernel_size))
    levels = np.arange(256)
    background_levels = np.where(levels < MAX_FILL_BRIGHTNESS * page_brightness, page_brightness, levels)
    cv2.LUT(background, background_levels.astype(np.uint8), dst=background)
    foreground: Array = cv2.divide(cv2.subtract(background, image), background, dst=background, scale=255)
    # The closing follows the peaks of the paper's noise, so blank areas have a small positive offset.
    noise_floor = min(2 * compute_quantile(subsample_pixels(foreground[window]), 0.3), 64) + 6
    stretched_levels = np.clip((levels - noise_floor) * 255 / (255 - noise_floor), 0, 255)
    cv2.LUT(foreground, stretched_levels.round().astype(np.uint8), dst=foreground)
    return foreground


def binarize_foreground(foreground: GrayImage) -> GrayImage:
    """Return a mask that is 1 where a pixel exceeds about half of the local maximum, else 0.

    Unsharp masking comes first, to keep open the narrow gaps that blur has partly filled.
    """
    threshold = cv2.dilate(foreground, make_square_kernel(5))
    threshold_levels = np.clip(np.arange(256) * 0.55, MIN_FOREGROUND, MAX_THRESHOLD)
    cv2.LUT(threshold, threshold_levels.astype(np.uint8), dst=threshold)
    sharpened = cv2.blur(foreground, (5, 5))
    cv2.addWeighted(foreground, 1.6, sharpened, -0.6, 0, dst=sharpened)
    mask = cv2.compare(sharpened, threshold, cv2.CMP_GT, dst=threshold)
    return np.bitwise_and(mask, 1, out=mask)


def estimate_stroke_width(mask: GrayImage) -> float:
    """Estimate the typical line width in px from the horizontal and vertical run lengths of `mask`."""
    stride = max(1, mask.size // (2 * SAMPLE_PIXELS))
    runs_by_axis = []
    for rows in (mask[::stride], mask[:, ::stride].T):
        padded = cv2.copyMakeBorder(rows, 0, 0, 1, 1, cv2.BORDER_CONSTANT)
        transitions = np.flatnonzero(np.diff(padded.ravel()))
        runs_by_axis.append(transitions[1::2] - transitions[::2])
    run_lengths = np.sort(np.concatenate(runs_by_axis))
    # Use the 10th to the 60th percentile: longer runs go along lines or through fills.
    cross_sections = run_lengths[len(run_lengths) // 10 : len(run_lengths) * 6 // 10 + 1]
    return min(float(cross_sections.mean()), MAX_STROKE_WIDTH) if len(cross_sections) else 1.0
