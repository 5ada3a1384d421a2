"""Notices for pages on which a search can find nothing, although their files suggest otherwise."""

from dataclasses import replace

import cv2
import numpy as np

from docspot.readers.page import Page
from docspot.utils.array_types import GrayImage
from docspot.utils.image import make_square_kernel, subsample_pixels

MIN_CONTRAST = 28  # of 255; vectorization ignores fainter marks
MAX_BLACK_LEVEL = 50  # of 255
MIN_BLACK_FRACTION = 0.9  # of a nearly black page's pixels
MAX_LINE_WIDTH = 15  # px; a wider light area is a margin or an undamaged remainder, not a line
MIN_LINE_FRACTION = 2e-4  # of the pixels of a drawing with light lines on a dark background


def append_notice(page: Page, notice: str | None) -> Page:
    """Return `page` with `notice`, a sentence whose subject is the page, after any that it has."""
    return replace(page, notice=f"{page.notice} It {notice}" if page.notice else notice) if notice else page


def describe_empty_rendering(page: Page) -> str | None:
    """Return a notice if `page` is nearly black, or blank although its file has content."""
    sample = subsample_pixels(page.image)
    if np.mean(sample <= MAX_BLACK_LEVEL) >= MIN_BLACK_FRACTION and not _has_light_lines(page.image):
        return "renders nearly black, so symbols may be missed. Check it in a viewer, and save it again."
    if page.has_content and np.ptp(sample) < MIN_CONTRAST and np.ptp(page.image) < MIN_CONTRAST:
        return (
            "renders blank although it has content, which may be white, hidden, damaged or only markups. "
            "Check it in a viewer, and export it again."
        )
    return None


def _has_light_lines(image: GrayImage) -> bool:
    contrast = cv2.morphologyEx(image, cv2.MORPH_TOPHAT, make_square_kernel(MAX_LINE_WIDTH))
    return bool(np.count_nonzero(contrast >= MIN_CONTRAST) >= MIN_LINE_FRACTION * image.size)
