"""Reads the rows of the legends on one page."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from docspot.legend.columns import locate_legends, select_boxed_columns
from docspot.legend.entries import Entry
from docspot.legend.layout import Element, Layout, analyze_layout, recognize_layout, stack_boxes
from docspot.legend.row_kinds import RowKind, classify_entries
from docspot.legend.rows import LegendRow
from docspot.legend.samples import draw_elements, split_variants
from docspot.legend.view import View, create_view, read_window
from docspot.readers.page import Page, TextSpan, compute_pixel_window
from docspot.spotting.template.example import SymbolExample, compute_context_window, extract_example
from docspot.text.components import Components
from docspot.text.ocr import estimate_text_height
from docspot.text.page_text import PageText
from docspot.utils.array_types import Box, GrayImage, RgbImage
from docspot.utils.box_sets import compute_enclosing_box
from docspot.utils.boxes import expand_box
from docspot.utils.image import resize_to_size
from docspot.vectorization.binarization import normalize_polarity

MAX_VIEW_PIXELS = 40_000_000  # 42 x 30 in at 180 dpi, where 1/16 in text is 11 px high
MIN_PAGE_PIXELS = 10_000_000  # a smaller page is enlarged, because its characters are a few pixels high
MIN_TEXT_HEIGHT = 16  # px; a legend with smaller text is enlarged
MAX_TEXT_HEIGHT = 48  # px; a legend with larger text is reduced
MAX_ENLARGEMENT = 3
BOX_MARGIN = 10  # text heights around a box; it shows the rules and the headers that the box cuts off
CROP_MARGIN = 0.2  # text heights around a symbol
MIN_SAME_GRAPHIC = 0.9  # fraction of each graphic's pixels that lie on the other


@dataclass(frozen=True)
class LegendSource:
    """A page, its identity, and a function that renders a box of it in color."""

    page: Page
    document: Path
    page_number: int
    digest: str
    render_box: Callable[[Box], RgbImage]


def read_legends(source: LegendSource, box: Box | None = None, quarter_turns: int = 0) -> list[LegendRow]:
    """Return the rows in `box`, or else those of every legend on the page.

    `quarter_turns` rotates the page counterclockwise, to level its text.
    """
    words = PageText.from_page(source.page).select_layer_words()
    if box:
        return list(_read_box(source, words, box, quarter_turns))
    boxes = _locate_legends(source.page, words, quarter_turns)
    legends = (list(_read_box(source, words, box, quarter_turns)) for box in boxes)
    return [row for rows in legends if any(row.is_countable for row in rows) for row in rows]


def _locate_legends(page: Page, words: Sequence[TextSpan], quarter_turns: int) -> list[Box]:
    pixel_count = math.prod(page.pixel_size)
    scale = math.sqrt(np.clip(pixel_count, MIN_PAGE_PIXELS, MAX_VIEW_PIXELS) / pixel_count)
    view = create_view(page, None, min(scale, MAX_ENLARGEMENT), quarter_turns)
    layout = analyze_layout(view.image, view.convert_words(words), view.recognize_text)
    boxes = sorted(locate_legends(layout), key=lambda box: box[:2])
    return [view.convert_to_page(box) for box in boxes]


def _read_box(
    source: LegendSource, words: Sequence[TextSpan], box: Box, quarter_turns: int
) -> Iterator[LegendRow]:
    view = _create_legible_view(source.page, box, quarter_turns)
    view_box = view.convert_to_view(box)
    layout = analyze_layout(view.image, view.convert_words(words), view.recognize_text, view_box)
    layout = recognize_layout(layout, view_box)
    for column in sorted(select_boxed_columns(layout), key=lambda column: column[0].box[:2]):
        legend_box = view.convert_to_page(compute_enclosing_box([entry.box for entry in column]))
        for entry, kind in classify_entries(column, layout, view.image):
            variants = _select_variants(entry, column, layout) if kind is RowKind.SYMBOL else [entry.key]
            symbols = [_cut_symbol(source, view, layout, variant) for variant in variants]
            symbol_box = compute_enclosing_box([element.box for variant in variants for element in variant])
            yield LegendRow(
                name=entry.name,
                kind=kind,
                document=source.document,
                page=source.page_number,
                box=view.convert_to_page(symbol_box),
                legend_box=legend_box,
                images=tuple(image for image, _ in symbols),
                examples=tuple(example for _, example in symbols),
                digest=source.digest,
            )


def _create_legible_view(page: Page, box: Box, quarter_turns: int) -> View:
    """Return a view of `box` and its margin, at a scale that suits the size of its text."""
    image = read_window(page, compute_pixel_window(box, page.size, page.pixel_size))
    text_height = estimate_text_height(Components.from_image(normalize_polarity(image)))
    scale = np.clip(text_height, MIN_TEXT_HEIGHT, MAX_TEXT_HEIGHT) / text_height
    scale = min(scale, MAX_ENLARGEMENT, math.sqrt(MAX_VIEW_PIXELS / image.size))
    margin = BOX_MARGIN * text_height * page.size[0] / page.pixel_size[0]
    return create_view(page, expand_box(box, margin), scale, quarter_turns)


def _select_variants(entry: Entry, column: Sequence[Entry], layout: Layout) -> Sequence[Sequence[Element]]:
    """Return the elements of each symbol in a row. They include the mark if it alone tells rows apart."""
    if entry.mark and any(_has_same_graphic(layout, entry, other) for other in column if other is not entry):
        return [[*entry.key, *entry.mark_elements]]
    return split_variants(entry, layout)


def _has_same_graphic(layout: Layout, entry: Entry, other: Entry) -> bool:
    first, second = draw_elements(layout, entry.key), draw_elements(layout, other.key)
    if abs(np.log(np.divide(first.shape, second.shape))).max() > 0.15:
        return False
    second = resize_to_size(second, first.shape[::-1])
    kernel = np.ones((3, 3), np.uint8)
    pairs = (first, second), (second, first)
    return all(cv2.dilate(a, kernel)[b > 0].sum() >= MIN_SAME_GRAPHIC * b.sum() for a, b in pairs)


def _cut_symbol(
    source: LegendSource, view: View, layout: Layout, elements: Sequence[Element]
) -> tuple[RgbImage, SymbolExample]:
    """Return the color image and the example of one symbol, with all other foreground erased."""
    page = source.page
    box = view.convert_to_page(
        expand_box(compute_enclosing_box(stack_boxes(elements)), CROP_MARGIN * layout.text_height + 1)
    )
    example = extract_example(page, box)
    window = compute_pixel_window(box, page.size, page.pixel_size)
    context_window = compute_context_window(window, page.pixel_size)
    labels = view.warp_to_page(layout.labels, page, context_window)
    is_own = np.isin(labels, [component for element in elements for component in element.components])
    is_other = (view.warp_to_page(layout.mask, page, context_window) > 0) & ~is_own
    is_erased = (_dilate(is_other, 5) & ~_dilate(is_own, 3)).astype(bool)
    example = replace(example, image=_erase_pixels(example.image, is_erased))
    x0, y0, x1, y1 = example.window
    image = resize_to_size(source.render_box(box), (x1 - x0, y1 - y0))
    return _erase_pixels(image, is_erased[y0:y1, x0:x1]), example


def _dilate(mask: np.ndarray, side: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), np.ones((side, side), np.uint8)) > 0


def _erase_pixels(image: GrayImage, is_erased: np.ndarray) -> GrayImage:
    """Return a copy of a gray or RGB image with the masked pixels set to the color of its border."""
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    erased = image.copy()
    erased[is_erased] = np.median(border, axis=0)
    return erased
