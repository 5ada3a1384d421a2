"""Rasterizes SVG markup with resvg."""

import importlib.util
import io
from functools import partial
from pathlib import Path

import numpy as np
import resvg_py
from PIL import Image

from docspot.readers.page import PageSize, PixelSize, PixelWindow
from docspot.readers.path_builder import Color
from docspot.readers.vector_page import VectorPage
from docspot.utils.array_types import RgbImage

CSS_DPI = 96
MM_PER_INCH = 25.4
SVG_NAMESPACE = "http://www.w3.org/2000/svg"
DEFAULT_FONT_FAMILY = "DejaVu Sans"  # bundled with matplotlib, so text is rendered even without system fonts
MONOSPACE_FONT_FAMILY = "DejaVu Sans Mono"
DEFAULT_FONT_SIZE = 16.0  # CSS pixels
EXTERNAL_LINK_NOTICE = "links to other files, which were not read. Embed or bind them to have them searched."


def create_vector_page(markup: str, size: PageSize, dpi: float, background: Color) -> VectorPage:
    """Return the page that draws `markup`: SVG elements without a namespace, in CSS pixels.

    `markup` should not be clipped to the page, because a clip of that size triples the rendering time.
    """
    return VectorPage(size, CSS_DPI, partial(_render_window, markup, size, background), dpi)


def _render_window(
    markup: str, size: PageSize, background: Color, pixel_size: PixelSize, window: PixelWindow
) -> RgbImage:
    x0, y0, x1, y1 = window
    png = resvg_py.svg_to_bytes(
        f'<svg xmlns="{SVG_NAMESPACE}" width="{x1 - x0}" height="{y1 - y0}">'
        f'<g transform="matrix({pixel_size[0] / size[0]} 0 0 {pixel_size[1] / size[1]} {-x0} {-y0})">'
        f"{markup}</g></svg>",
        background=f"#{bytes(background).hex()}",
        dpi=CSS_DPI,
        font_dirs=_find_font_directories(),
        font_size=DEFAULT_FONT_SIZE,
        font_family=DEFAULT_FONT_FAMILY,
        serif_family=DEFAULT_FONT_FAMILY,
        sans_serif_family=DEFAULT_FONT_FAMILY,
        cursive_family=DEFAULT_FONT_FAMILY,
        fantasy_family=DEFAULT_FONT_FAMILY,
        monospace_family=MONOSPACE_FONT_FAMILY,
    )
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))


def _find_font_directories() -> list[str]:
    spec = importlib.util.find_spec("matplotlib")
    return [str(Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf")] if spec and spec.origin else []
