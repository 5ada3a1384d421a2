"""What a comparison needs of a page's pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from docspot.readers.page import PageSize, TextSpan
from docspot.registration.features import LocalFeatures, extract_features
from docspot.registration.stroke_image import extract_strokes, normalize_stroke_polarity
from docspot.utils.array_types import GrayImage, IntArray
from docspot.utils.image import (
    compute_quantile,
    downsample_to_fit,
    make_square_kernel,
    resize_to_size,
    scale_size,
    stretch_intensity,
    subsample_pixels,
)

MAX_PIXELS = 28_400_000  # 42 x 30 in at 150 dpi, where the smallest lettering is 10 px high
MAX_STROKE_WIDTH = 15  # px; a wider dark area is compared by its outline
MAX_DPI = 300
MAX_SCAN_DPI = 200  # a higher resolution adds only dust and ragged edges
_NOISE_RANGE = 12  # gray levels on each side of the most frequent one, which count as background
_MIN_CLEAN_BACKGROUND = 0.7  # fraction of a rendered page's background that has the most frequent level


@dataclass(frozen=True, eq=False)
class SheetImage:
    """A page, reduced for comparison."""

    strokes: GrayImage  # see `extract_strokes`
    fills: GrayImage  # at a quarter of the resolution; the darkness of fills, of 255
    features: LocalFeatures  # in page units
    is_scan: bool
    is_bilevel: bool
    dpi: float | None  # of `strokes`
    text: tuple[TextSpan, ...]  # empty for a scan, whose text layer would hold the errors of OCR

    @property
    def page_size(self) -> PageSize:
        return self.features.page_size


def build_sheet_image(
    image: GrayImage, page_size: PageSize, dpi: float | None, text: tuple[TextSpan, ...] = ()
) -> SheetImage:
    """Reduce `image`, which shows a page of `page_size` in page units at `dpi`, if that is known."""
    histogram = np.bincount(subsample_pixels(image).ravel(), minlength=256)
    is_bilevel = bool(np.count_nonzero(histogram) == 2)
    is_scan = is_bilevel or _has_noisy_background(histogram)
    max_dpi = MAX_SCAN_DPI if is_scan else MAX_DPI
    scale = min(1, (MAX_PIXELS / image.size) ** 0.5, max_dpi / (dpi or max_dpi))
    image = normalize_stroke_polarity(resize_to_size(image, scale_size(image.shape[1::-1], scale)))
    return SheetImage(
        strokes=extract_strokes(image, MAX_STROKE_WIDTH),
        fills=_extract_fills(image),
        features=extract_features(image, page_size),
        is_scan=is_scan,
        is_bilevel=is_bilevel,
        dpi=dpi and dpi * scale,
        text=() if is_scan else text,
    )


def _has_noisy_background(histogram: IntArray) -> bool:
    mode = int(histogram.argmax())
    background_count = histogram[max(mode - _NOISE_RANGE, 0) : mode + _NOISE_RANGE + 1].sum()
    return bool(histogram[mode] < _MIN_CLEAN_BACKGROUND * background_count)


def _extract_fills(image: GrayImage) -> GrayImage:
    """Return the darkness of the areas that are at least 10 px wide, extended by 2 px.

    That includes the strokes which, slightly wider, `extract_strokes` would reduce to an outline.
    """
    half = downsample_to_fit(image, max(image.shape) // 2 or 1)
    background = cv2.erode(cv2.dilate(half, make_square_kernel(5)), make_square_kernel(7))[::2, ::2]
    paper_brightness = compute_quantile(subsample_pixels(half), 0.9)
    return np.invert(stretch_intensity(background, paper_brightness))
