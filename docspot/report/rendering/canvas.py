"""Basic drawing on RGB arrays."""

import cv2
import numpy as np

from docspot.report.rendering.palette import TEXT_COLOR, parse_color
from docspot.utils.array_types import RgbImage, UInt8Array
from docspot.utils.naming import replace_surrogates

_FONT = cv2.FontFace("sans")


def create_canvas(height: int, width: int) -> RgbImage:
    """Create a white image of shape (height, width, 3)."""
    return np.full((height, width, 3), 255, np.uint8)


def fade_image(image: UInt8Array, opacity: float) -> UInt8Array:
    """Blend `image` with white. An `opacity` of 1 leaves it unchanged."""
    return np.asarray(cv2.convertScaleAbs(image, alpha=opacity, beta=255 * (1 - opacity)), np.uint8)


def draw_text(
    image: RgbImage, text: str, origin: tuple[int, int], font_size: int, color: str = TEXT_COLOR
) -> int:
    """Draw `text` in place from `origin`, an x and y on the baseline, and return the x at which it ends."""
    return int(
        cv2.putText(image, replace_surrogates(text), origin, parse_color(color), _FONT, font_size)[0][0]
    )
