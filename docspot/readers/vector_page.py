"""Pages that have no pixels of their own and can be rendered at any resolution."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from docspot.readers.oversized import create_oversized_page, select_pixel_size
from docspot.readers.page import (
    Page,
    PageSize,
    PixelSize,
    PixelWindow,
    TextSpan,
    compute_pixel_window,
    compute_working_size,
)
from docspot.utils.array_types import Box, GrayImage, RgbImage
from docspot.utils.image import compute_fit_scale, convert_to_gray, scale_size, shrink_to_fit

VECTOR_DPI = 300.0  # a 2 mm symbol is then 24 px wide, and the thinnest pen more than 1 px
BAND_PIXELS = 40_000_000  # rendered per call, so that a large sheet is never held in full as RGB


@dataclass(frozen=True)
class VectorPage:
    """A page defined by a rendering callback.

    `render_window(pixel_size, window)` returns `window` of the page, as if the page measured `pixel_size`.
    """

    size: PageSize
    units_per_inch: float
    render_window: Callable[[PixelSize, PixelWindow], RgbImage]
    dpi: float = VECTOR_DPI

    def rasterize(
        self, text: tuple[TextSpan, ...], has_content: bool = True, max_pixels: int | None = None
    ) -> Page:
        """Render the page in gray at its working resolution, or within `max_pixels`, and attach `text`."""
        pixel_size, scale = self._compute_pixel_size(max_pixels)
        width, height = pixel_size
        dpi = self.dpi * scale

        def render_gray_window(window: PixelWindow) -> GrayImage:
            return convert_to_gray(self.render_window(pixel_size, window))

        if scale > compute_working_size(*self._native_size)[1]:
            page = create_oversized_page(pixel_size, dpi, self.size, render_gray_window)
        else:
            page = Page(np.empty((height, width), np.uint8), self.size, dpi)
            band_height = BAND_PIXELS // width
            for top in range(0, height, band_height):
                bottom = min(top + band_height, height)
                page.image[top:bottom] = render_gray_window((0, top, width, bottom))
        notice = (
            f"is too large for {self.dpi:.0f} dpi and was read at {dpi:.0f}. Small symbols may be missed."
        )
        is_coarse = scale < 1 and not max_pixels
        return replace(page, text=text, notice=notice if is_coarse else None, has_content=has_content)

    def render_region(self, box: Box | None, max_side: int | None) -> RgbImage:
        """Render `box`, in page units, within `max_side` pixels and the limits of a single image."""
        working_size, _ = self._compute_pixel_size()
        x0, y0, x1, y1 = compute_pixel_window(box, self.size, working_size)
        scale = compute_fit_scale((x1 - x0, y1 - y0), max_side)
        pixel_size = scale_size(working_size, min(scale, compute_working_size(x1 - x0, y1 - y0)[1]))
        window = compute_pixel_window(box, self.size, pixel_size)
        return shrink_to_fit(self.render_window(pixel_size, window), max_side)

    @property
    def _native_size(self) -> tuple[float, float]:
        """The width and height in pixels at `dpi`."""
        pixels_per_unit = self.dpi / self.units_per_inch
        return self.size[0] * pixels_per_unit, self.size[1] * pixels_per_unit

    def _compute_pixel_size(self, max_pixels: int | None = None) -> tuple[PixelSize, float]:
        """Return the working size, and its resolution as a fraction of `dpi`."""
        width, height = self._native_size
        if not max_pixels:
            return select_pixel_size(width, height, self.dpi)
        # Half a pixel on each side allows for rounding up.
        max_scale = math.sqrt(max_pixels / (width * height)) - 0.5 / min(width, height)
        scale = min(compute_working_size(width, height)[1], max(max_scale, 1 / max(width, height)))
        return scale_size((width, height), scale), scale
