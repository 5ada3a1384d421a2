"""Reads the characters inside a symbol. The detection network often misses one, or includes the outline."""

from dataclasses import replace

import cv2
import numpy as np

from docspot.text.components import Components
from docspot.text.ocr import (
    INK_HEIGHT_FRACTION,
    MAX_SNAP_ANGLE,
    OcrSpan,
    TextLine,
    read_line,
    recognize_words,
)
from docspot.utils.array_types import BoolArray, Box
from docspot.utils.boxes import compute_box_sizes, expand_box
from docspot.utils.image import resize_per_axis

MAX_CHARACTER_FRACTION = 0.8  # of the symbol's width and of its height; a larger component is its outline
MIN_PART_FRACTION = 0.2  # of the largest character; a smaller component is noise
MERGED_TEXT_ASPECT = 1.22  # of a line with its margin; no single character is this wide
MAX_CHARACTER_SIZE = 1.6  # text heights
MAX_LINE_THICKNESS = 1.25  # character sizes; components that fit in a band this wide are one line


def select_enclosed_characters(components: Components, box: Box) -> BoolArray:
    """Return the components inside a symbol's `box` that can be text; none without a character."""
    max_sides = MAX_CHARACTER_FRACTION * compute_box_sizes(np.array([box]))
    is_enclosed = components.select_inside(box) & (compute_box_sizes(components.boxes) < max_sides).any(
        axis=1
    )
    is_enclosed &= components.is_whole & ~components.select_containers()
    is_enclosed &= (compute_box_sizes(components.boxes) < max_sides / MAX_CHARACTER_FRACTION).all(axis=1)
    is_character = is_enclosed & components.is_character
    if not is_character.any():
        return is_character
    return is_enclosed & (components.sizes > MIN_PART_FRACTION * components.sizes[is_character].max())


def erase_symbol(components: Components, box: Box, text_height: float) -> Components:
    """Erase the lines in a symbol's `box`, unless it holds text. OCR would read them as characters."""
    if select_enclosed_characters(components, box).any():
        return components
    is_linework = (components.sizes > MAX_CHARACTER_SIZE * text_height) | components.select_inside(box, 1)
    x0, y0, x1, y1 = (max(round(value), 0) for value in expand_box(box, 2))
    image = components.image.copy()
    image[y0:y1, x0:x1] = components.erase(is_linework)[y0:y1, x0:x1]
    return Components.from_image(image)


def read_components(components: Components, selection: BoolArray) -> list[OcrSpan]:
    """Recognize the selected components, with all other ink removed."""
    image = components.isolate(selection)
    if line := fit_line(components, selection):
        words = read_line(image, line)
        if sum(len(word.text) for word in words) == 1 and line.length > MERGED_TEXT_ASPECT * line.height:
            # Stretching separates characters that blur has merged.
            stretched = resize_per_axis(image, len(image), 2 * image.shape[1])
            wide_line = replace(line, center=(2 * line.center[0], line.center[1]), length=2 * line.length)
            readings = read_line(stretched, wide_line) if line.angle == 0 else []
            words = [replace(word, box=words[0].box) for word in readings] or words
        return [replace(word, is_isolated=True) for word in words]
    return recognize_words(image, float(np.median(components.sizes[selection])))


def fit_line(components: Components, selection: BoolArray) -> TextLine | None:
    """Return the line through the selected components, or None if they are not in one row."""
    x0, y0, x1, y1 = components.compute_bounds(selection)
    center, length, height, angle = ((x0 + x1) / 2, (y0 + y1) / 2), x1 - x0, y1 - y0, 0.0
    if selection.sum() > 1:
        points = cv2.findNonZero(components.compute_mask(selection).view(np.uint8))
        (x, y), (width, thickness), clockwise_angle = cv2.minAreaRect(points)
        if min(width, thickness) > MAX_LINE_THICKNESS * components.sizes[selection].max():
            return None
        if abs((clockwise_angle + 45) % 90 - 45) > 2 * MAX_SNAP_ANGLE:
            center, length, height, angle = (x + 0.5, y + 0.5), width + 1, thickness + 1, -clockwise_angle
    text_height = min(length, height) if selection.sum() > 1 else height
    margin = (1 / INK_HEIGHT_FRACTION - 1) * text_height
    return TextLine(
        center, max(length, text_height) + margin, max(height, text_height) + margin, angle % 360
    ).orient()
