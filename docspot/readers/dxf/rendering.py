"""Renders a plot with PDFium, which is several times faster on a large sheet than resvg."""

import io
from collections.abc import Iterable
from contextlib import closing
from functools import partial

import pikepdf
import pypdfium2 as pdfium

from docspot.readers.dxf.recording import Primitive
from docspot.readers.page import PageSize, PixelSize, PixelWindow
from docspot.readers.path_builder import Subpath
from docspot.readers.pdf.document import PDFIUM_LOCK
from docspot.readers.pdf.rendering import render_window
from docspot.readers.svg.renderer import CSS_DPI, MM_PER_INCH
from docspot.readers.vector_page import VectorPage
from docspot.utils.array_types import RgbImage

MIN_LINE_WIDTH_MM = 0.18  # 2 px
CSS_PIXELS_PER_MM = CSS_DPI / MM_PER_INCH


def create_plot_page(outlines: Iterable[tuple[Primitive, list[Subpath]]], size: PageSize) -> VectorPage:
    """Return the page that draws each primitive along its subpaths, which are in CSS pixels."""
    operations = [f"1 0 0 -1 0 {size[1]} cm 1 J 1 j"]  # y downwards; round caps and joins
    graphics_states = {}
    for primitive, subpaths in outlines:
        color = " ".join(f"{channel / 255:.4f}" for channel in primitive.color)
        state_name = f"/Opacity{round(255 * primitive.opacity)}"
        graphics_states[state_name] = {"/CA": primitive.opacity, "/ca": primitive.opacity}
        width = max(primitive.line_width_mm, MIN_LINE_WIDTH_MM) * CSS_PIXELS_PER_MM
        pen, operator = (f"{color} rg", "f*") if primitive.is_filled else (f"{color} RG {width:.3f} w", "S")
        operations += f"{state_name} gs {pen}", *map(_format_subpath, subpaths), operator
    buffer = io.BytesIO()
    with pikepdf.new() as pdf:
        page = pdf.add_blank_page().obj
        page.MediaBox = [0, 0, *size]
        page.Resources = {"/ExtGState": graphics_states}
        page.Contents = pdf.make_stream("\n".join(operations).encode())
        pdf.save(buffer, compress_streams=False)
    return VectorPage(size, CSS_DPI, partial(_render_pdf_window, buffer.getvalue()))


def _format_subpath(subpath: Subpath) -> str:
    operations: list[str] = []
    for index, segment in enumerate(subpath):
        operations += (f"{point.real:.3f} {point.imag:.3f}" for point in segment)
        operations.append("m" if index == 0 else "l" if len(segment) == 1 else "c")
    return " ".join(operations)


def _render_pdf_window(content: bytes, pixel_size: PixelSize, window: PixelWindow) -> RgbImage:
    with PDFIUM_LOCK, closing(pdfium.PdfDocument(content)) as document, closing(document[0]) as page:
        return render_window(page, pixel_size, window)
