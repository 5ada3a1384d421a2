"""Reader for PDF. A page is read as a viewer shows it, but without review markups."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import BinaryIO

import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from docspot.readers.notices import append_notice
from docspot.readers.page import (
    MAX_STROKE_BRIGHTNESS,
    Page,
    PageSize,
    PixelSize,
    PixelWindow,
    TextSpan,
    VectorPaths,
    compute_pixel_window,
)
from docspot.readers.pdf.annotations import PageAnnotations, classify_annotations
from docspot.readers.pdf.appearances import Appearance, load_appearances
from docspot.readers.pdf.document import PDFIUM_LOCK, PdfDocument
from docspot.readers.pdf.layers import LayerStates, copy_pages
from docspot.readers.pdf.objects import get_items
from docspot.readers.pdf.paths import extract_paths
from docspot.readers.pdf.rendering import POINTS_PER_INCH, render_window
from docspot.readers.pdf.resolution import select_working_dpi
from docspot.readers.pdf.text import TextItem, build_text_layer, convert_to_spans, extract_words
from docspot.readers.vector_page import VectorPage
from docspot.utils.array_types import Box, RgbImage

MAX_EMPTY_STREAM_BYTES = 100  # the content of an empty page only sets up the graphics state


@dataclass(frozen=True)
class _OpenPage:
    """A loaded page and its annotations."""

    page: pdfium.PdfPage
    page_object: pikepdf.Object | None  # None if qpdf cannot read the file
    size: PageSize  # points
    dpi: float
    annotations: PageAnnotations
    appearances: list[Appearance]
    has_hidden_layers: bool

    def create_vector_page(self) -> VectorPage:
        return VectorPage(self.size, POINTS_PER_INCH, self._render_window, self.dpi)

    def _render_window(self, pixel_size: PixelSize, window: PixelWindow) -> RgbImage:
        image = render_window(self.page, pixel_size, window)
        for appearance in self.appearances:
            appearance.draw_onto(image, pixel_size, window)
        return image


class PdfReader:
    def __init__(self, file: BinaryIO, password: str | None) -> None:
        self.first_page_notice: str | None = None  # concerns the whole file
        with PDFIUM_LOCK:
            self.document = PdfDocument(file, password)
            self._page_count = len(self.document.pdfium_document)

    def __len__(self) -> int:
        return self._page_count

    def read_page(self, page_index: int, max_pixels: int | None = None) -> Page:
        """Read a page. With `max_pixels`, it is rendered within that pixel count, and has no paths."""
        with PDFIUM_LOCK, self._open_page(page_index) as source:
            page = source.create_vector_page().rasterize((), _has_content(source), max_pixels)
            paths, text = _extract_paths_and_text(source, page)
            label = self.document.pdfium_document.get_page_label(page_index)
            page = replace(page, text=text, paths=None if max_pixels else paths, label=label)
            page = append_notice(page, _describe_omitted_stamps(source))
            return append_notice(page, self.first_page_notice if page_index == 0 else None)

    def render_region(self, page_index: int, box: Box | None, max_side: int | None) -> RgbImage:
        with PDFIUM_LOCK, self._open_page(page_index) as source:
            return source.create_vector_page().render_region(box, max_side)

    def get_creator(self) -> str:
        """Return the Creator field of the document's metadata."""
        with PDFIUM_LOCK:
            return str(self.document.pdfium_document.get_metadata_value("Creator"))

    def close(self) -> None:
        with PDFIUM_LOCK:
            self.document.pdfium_document.close()

    @contextmanager
    def _open_page(self, page_index: int) -> Iterator[_OpenPage]:
        structure = self.document.load_structure()
        page_object = structure.pages[page_index] if structure else None
        layers = LayerStates(structure.pdf) if structure else None
        with ExitStack() as stack:
            document = self.document.pdfium_document
            if structure and layers and layers.has_hidden_content(structure.pages[page_index]):
                document = stack.enter_context(
                    closing(copy_pages(structure.pdf, [structure.pages[page_index]]))
                )
            is_copy = document is not self.document.pdfium_document
            page = stack.enter_context(closing(document[0 if is_copy else page_index]))
            user_unit = _read_user_unit(page_object)
            size = round(page.get_width() * user_unit, 2), round(page.get_height() * user_unit, 2)
            dpi = select_working_dpi(page, page_object, user_unit)

            annotations = classify_annotations(page, page_object, layers)
            appearances = []
            if structure and page_object is not None:
                appearances = load_appearances(
                    structure.pdf, page_object, annotations.drawn, page, size, stack
                )
            yield _OpenPage(page, page_object, size, dpi, annotations, appearances, is_copy)


def _read_user_unit(page_object: pikepdf.Object | None) -> float:
    """Return the page's UserUnit in points, which PDFium does not expose."""
    user_unit: object = page_object.get("/UserUnit") if page_object is not None else None
    return float(user_unit) if isinstance(user_unit, int | Decimal) and user_unit > 0 else 1


def _has_content(source: _OpenPage) -> bool:
    """Return whether the page has objects, annotations, or a content stream that yields no object."""
    if raw.FPDFPage_CountObjects(source.page) > 0 or raw.FPDFPage_GetAnnotCount(source.page) > 0:
        return True
    items = get_items(source.page_object, "/Contents") if source.page_object is not None else []
    byte_count = sum(len(item.read_raw_bytes()) for item in items if isinstance(item, pikepdf.Stream))
    return byte_count > MAX_EMPTY_STREAM_BYTES


def _extract_paths_and_text(source: _OpenPage, page: Page) -> tuple[VectorPaths, tuple[TextSpan, ...]]:
    """Read the drawing and then its appearances. `page` is the rendered result."""
    parts = []
    words: list[TextItem] = []
    for pdf_page in source.page, *(item.page for item in source.appearances if not item.hides_drawing):
        paths, clips = extract_paths(pdf_page, page.pixel_size)
        parts.append(paths)
        words += extract_words(pdf_page, clips)
    paths = VectorPaths(
        np.concatenate([part.points for part in parts]), np.concatenate([part.pens for part in parts])
    )
    phrases = _select_plotted_shx_text(source, page) + source.annotations.field_text
    return paths, build_text_layer(source.page, source.size, words, phrases)


def _select_plotted_shx_text(source: _OpenPage, page: Page) -> list[TextItem]:
    """Omit SHX text whose strokes are on a hidden layer. Unless annotations name layers, its box is blank."""
    items = source.annotations.shx_text
    if not source.has_hidden_layers or source.annotations.has_layers:
        return items
    image = page.oversized_image or page.image
    spans = convert_to_spans(source.page, source.size, items)
    windows = (compute_pixel_window(span.box, source.size, page.pixel_size) for span in spans)
    return [
        item
        for item, (x0, y0, x1, y1) in zip(items, windows, strict=True)
        if image[y0:y1, x0:x1].min() <= MAX_STROKE_BRIGHTNESS
    ]


def _describe_omitted_stamps(source: _OpenPage) -> str | None:
    """Return a notice if stamps were left out that may be symbols."""
    if source.annotations.is_incomplete:
        return "was read without its stamps and fields, because the file is damaged. Save it again."
    count = sum(item.hides_drawing and not item.is_review_mark for item in source.appearances)
    if not count:
        return None
    subject = "a stamp that covers" if count == 1 else f"{count} stamps that cover"
    return f"was read without {subject} the drawing. To search such stamps, flatten them."
