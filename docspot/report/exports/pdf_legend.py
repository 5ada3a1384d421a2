"""The last pages of a marked PDF: each symbol's color and total."""

import textwrap
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import pikepdf
from pikepdf import Dictionary, Name

from docspot.report.rendering.canvas import create_canvas, draw_text
from docspot.report.rendering.palette import parse_color

# Lengths are in points.
PAGE_SIZE = 595, 842  # A4
MARGIN = 50
FONT_SIZE = 10
LINE_HEIGHT = 16
SWATCH_SIZE = 10
DIGIT_WIDTH = 0.556 * FONT_SIZE  # in Helvetica
TOTAL_END_X = 115
NAME_X = 130
NAME_WIDTH = PAGE_SIZE[0] - NAME_X
MAX_LINE_LENGTH = 46  # characters that fit in NAME_WIDTH, even if each is an ideograph
LINES_PER_PAGE = (PAGE_SIZE[1] - 2 * MARGIN) // LINE_HEIGHT - 2
IMAGE_SCALE = 4  # pixels per point, for a name in a script that Helvetica lacks


class LegendEntry(NamedTuple):
    name: str
    color: str  # "#rrggbb"
    total: int


def convert_to_pdf_color(color: str) -> list[float]:
    return [round(channel / 255, 4) for channel in parse_color(color)]


def add_legend_pages(pdf: pikepdf.Pdf, entries: Sequence[LegendEntry]) -> None:
    """Append as many pages as `entries` need."""
    lines = [
        (entry if index == 0 else None, text)
        for entry in entries
        for index, text in enumerate(textwrap.wrap(entry.name, MAX_LINE_LENGTH) or [""])
    ]
    font = Dictionary(
        Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica, Encoding=Name.WinAnsiEncoding
    )
    for page_lines in batched(lines, LINES_PER_PAGE, strict=False):
        page = pdf.add_blank_page(page_size=PAGE_SIZE)
        page.Resources = Dictionary(Font=Dictionary(Text=font))
        top = PAGE_SIZE[1] - MARGIN
        operators = [_format_text("Legend and totals", MARGIN, top, 1.6 * FONT_SIZE)]
        for index, (entry, text) in enumerate(page_lines):
            y = top - (index + 2) * LINE_HEIGHT
            if entry:
                channels = " ".join(map(str, convert_to_pdf_color(entry.color)))
                operators.append(f"{channels} rg {MARGIN} {y - 1} {SWATCH_SIZE} {SWATCH_SIZE} re f 0 g")
                total = str(entry.total)
                operators.append(_format_text(total, TOTAL_END_X - DIGIT_WIDTH * len(total), y))
            try:
                operators.append(_format_text(text, NAME_X, y))
            except UnicodeEncodeError:
                operators.append(_embed_text_image(pdf, page, text, y))
        page.Contents = pdf.make_stream("\n".join(operators).encode())


def _format_text(text: str, x: float, y: float, size: float = FONT_SIZE) -> str:
    return f"BT /Text {size:g} Tf {x:.2f} {y:.2f} Td <{text.encode('cp1252').hex()}> Tj ET"


def _embed_text_image(pdf: pikepdf.Pdf, page: pikepdf.Page, text: str, y: float) -> str:
    """Add a name as an image to the resources of `page`, and return the operators that draw it."""
    descent = LINE_HEIGHT // 4
    image = create_canvas(IMAGE_SCALE * LINE_HEIGHT, IMAGE_SCALE * NAME_WIDTH)
    draw_text(image, text, (0, IMAGE_SCALE * (LINE_HEIGHT - descent)), IMAGE_SCALE * FONT_SIZE)
    stream = pdf.make_stream(
        np.ascontiguousarray(image[..., 0]).tobytes(),
        Subtype=Name.Image,
        Width=image.shape[1],
        Height=image.shape[0],
        BitsPerComponent=8,
        ColorSpace=Name.DeviceGray,
    )
    name = page.add_resource(stream, Name.XObject, Name(f"/Line{y:.0f}"))
    return f"q {NAME_WIDTH} 0 0 {LINE_HEIGHT} {NAME_X} {y - descent} cm {name} Do Q"
