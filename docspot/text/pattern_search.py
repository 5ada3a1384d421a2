"""Finds a label's image on a page by normalized cross-correlation, for text that OCR cannot read."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from docspot.text.ocr import INK_HEIGHT_FRACTION, TextLine
from docspot.utils.array_types import FloatArray, GrayImage
from docspot.utils.image import resize_by_scale

CORRELATION_HEIGHT = 12  # px; text is resized to this height
BLUR_SIGMA = 0.7  # px at that height; covers a difference in pen width
PATTERN_MARGIN = 2  # px of blank paper around the pattern, so that a part of a longer line does not match
MIN_COVERING_INK = 0.6  # fraction of a pattern pixel's darkness; the pen may be thinner on the page
SIZE_FACTORS = 0.87, 1.0, 1.15  # of the expected text height


@dataclass(frozen=True, order=True)
class PatternMatch:
    correlation: float
    coverage: float  # the fraction of the pattern's ink that the image has; crossing lines do not lower it
    line: TextLine = field(compare=False)


def locate_pattern(
    image: GrayImage,
    pattern: GrayImage,
    pattern_height: float,
    scale: float,
    angles: Sequence[float],
    max_offset: float,
) -> PatternMatch:
    """Return the best match of `pattern` in `image`. Both are dark on light.

    Args:
        image: The region to search.
        pattern: The text's ink.
        pattern_height: The height of the text in `pattern`, in px.
        scale: The expected pixels of `image` per pixel of `pattern`.
        angles: The counterclockwise rotations of `pattern` to try, in degrees.
        max_offset: The largest distance in px between the centers of the match and of `image`.
    """
    text_height = pattern_height * scale
    image_scale = CORRELATION_HEIGHT / text_height
    resized = _blur(np.pad(255 - resize_by_scale(image, image_scale), CORRELATION_HEIGHT // 2))
    # Without noise, the correlation with blank paper is a quotient of rounding errors.
    resized += np.random.default_rng(0).random(resized.shape, np.float32)
    center = np.array(image.shape[::-1]) / 2
    best = PatternMatch(-1, 0, TextLine((0, 0), 1, 1, 0))
    for factor in SIZE_FACTORS:
        upright = 255 - resize_by_scale(pattern, factor * CORRELATION_HEIGHT / pattern_height)
        line_margin = (1 / INK_HEIGHT_FRACTION - 1) * factor * CORRELATION_HEIGHT - 2
        height, length = ((np.array(upright.shape) + line_margin) / image_scale).tolist()
        for angle in angles:
            rotated = _blur(_rotate(upright, angle))
            if (np.array(rotated.shape) > resized.shape).any():
                continue
            correlations = cv2.matchTemplate(resized, rotated, cv2.TM_CCOEFF_NORMED)
            y, x = (np.arange(side) - (side - 1) / 2 for side in correlations.shape)
            correlations[np.hypot(x, y[:, None]) > max_offset * image_scale] = -1
            _, correlation, _, (column, row) = cv2.minMaxLoc(correlations)
            if correlation > best.correlation:
                line_center = center[0] + x[column] / image_scale, center[1] + y[row] / image_scale
                found = resized[row : row + len(rotated), column : column + rotated.shape[1]]
                ink = rotated - rotated.min()
                is_covered = found - resized.min() > MIN_COVERING_INK * ink
                coverage = float(is_covered[ink > ink.max() / 2].mean())
                best = PatternMatch(correlation, coverage, TextLine(line_center, length, height, angle))
    return best


def _rotate(foreground: GrayImage, angle: float) -> GrayImage:
    """Rotate counterclockwise by `angle` degrees, into an image that holds the result and its margin."""
    size = np.array(foreground.shape[::-1])
    matrix = cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), angle, 1)
    rotated_size = np.rint(abs(matrix[:, :2]) @ size).astype(int) + 2 * PATTERN_MARGIN
    matrix[:, 2] += (rotated_size - size) / 2
    rotated = cv2.warpAffine(foreground, matrix, rotated_size.tolist(), borderValue=int(foreground.min()))
    return np.asarray(rotated, np.uint8)


def _blur(foreground: GrayImage) -> FloatArray:
    return np.asarray(cv2.GaussianBlur(foreground.astype(np.float32), (0, 0), BLUR_SIGMA), np.float32)
