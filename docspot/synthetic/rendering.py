"""Rendering of a sheet as a vector PDF or a grayscale image."""

import io
import math

import numpy as np
import pikepdf
import pypdfium2

from docspot.synthetic.canvas import MM_PER_INCH, Sheet
from docspot.utils.array_types import Box, GrayImage

POINTS_PER_INCH = 72
CROP_MARGIN_RATIO = 0.12  # of the symbol's longer side: the typical margin of a box that a user selects


def render_pdf(*sheets: Sheet) -> bytes:
    """Render a vector PDF with a text layer and one page per sheet. Equal sheets give equal bytes."""
    points_per_mm = POINTS_PER_INCH / MM_PER_INCH
    buffer = io.BytesIO()
    with pikepdf.new() as pdf:
        for sheet in sheets:
            width, height = (round(side * points_per_mm, 3) for side in sheet.size)
            page = pdf.add_blank_page(page_size=(width, height))
            # Millimeters from the top left, with round line caps and joins.
            preamble = f"{points_per_mm:.6f} 0 0 {-points_per_mm:.6f} 0 {height} cm 1 J 1 j"
            page.Contents = pdf.make_stream("\n".join([preamble, *sheet.operators]).encode("ascii"))
            fonts = {"/Text": _make_font_resource("Courier")}
            fonts |= {f"/{name}": _make_font_resource(name) for name in sorted(sheet.fonts)}
            page.Resources = pikepdf.Dictionary(Font=pikepdf.Dictionary(fonts))
        pdf.save(buffer, deterministic_id=True)
    return buffer.getvalue()


def _make_font_resource(font_name: str) -> pikepdf.Dictionary:
    return pikepdf.Dictionary(
        Type=pikepdf.Name.Font, Subtype=pikepdf.Name.Type1, BaseFont=pikepdf.Name(f"/{font_name}")
    )


def rasterize_sheet(sheet: Sheet, dpi: float = 300) -> GrayImage:
    """Render `sheet` as an image of shape (height, width), with a background of 255."""
    with pypdfium2.PdfDocument(render_pdf(sheet)) as pdf:
        return np.array(pdf[0].render(scale=dpi / POINTS_PER_INCH, grayscale=True).to_numpy()).squeeze()


def crop_with_margin(image: GrayImage, box: Box) -> GrayImage:
    """Copy the pixels of `box` and of a margin around it, including any clutter there."""
    x0, y0, x1, y1 = box
    margin = CROP_MARGIN_RATIO * max(x1 - x0, y1 - y0)
    left = max(0, math.floor(x0 - margin))
    top = max(0, math.floor(y0 - margin))
    return image[top : math.ceil(y1 + margin), left : math.ceil(x1 + margin)].copy()
