"""Draws text for the tests of OCR, tags and labels."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def draw_text(image, text, center, angle=0, size=28):
    """Draw `text` into a gray `image`, rotated counterclockwise about `center`. Return its ink's box."""
    side = 2 * (size * len(text) // 2 + size)
    patch = Image.new("L", (side, side), 0)
    font = ImageFont.load_default(size)
    ImageDraw.Draw(patch).text((side / 2, side / 2), text, 255, font, "mm", align="center")
    mask = Image.new("L", image.shape[::-1], 0)
    mask.paste(patch.rotate(angle, Image.Resampling.BICUBIC), (center[0] - side // 2, center[1] - side // 2))
    np.minimum(image, 255 - np.asarray(mask), out=image)
    return mask.getbbox()


def create_blank_image(width, height):
    return np.full((height, width), 255, np.uint8)
