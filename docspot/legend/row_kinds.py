"""Decides which entries are rows of a legend, and what each explains."""

import re
from collections.abc import Iterator, Sequence
from enum import StrEnum

from docspot.legend.columns import MIN_ROW_COUNT, is_mostly_graphics
from docspot.legend.entries import Entry
from docspot.legend.layout import Layout
from docspot.legend.samples import is_line_sample, is_swatch
from docspot.text.ocr import is_ambiguous_with_linework
from docspot.utils.array_types import GrayImage

MAX_LETTER_SYMBOL_LENGTH = 3  # characters of a symbol that is only lettering, such as the S3 of a switch
MIN_DRAWN_SIZE = 0.7  # text heights; a smaller graphic before a line is a bullet
MIN_CONTACT_FRACTION = 0.3  # of a column's entries; above it the graphics are the logos of firms

_WORD = re.compile(r"[^\W\d]{3}|[^\W\d\x00-\u052f]")  # three letters, or one ideograph
_SHORT_WORD = re.compile(r"[^\W\d]{2}|[^\W\d\x00-\u052f]")
_CONTACT = re.compile(r"\w@\w|www\.|\b\d{3}\W{1,2}\d{3}\W\d{4}\b|\b(?:tel|phone|fax)\W+\d", re.IGNORECASE)
_ENUMERATOR = re.compile(r"\W*\d{1,3}\W*|\W*[A-Za-z][.)]|[-•·*]")
_SAMPLE_VALUE = re.compile(r"\D{0,2}\d+[.,] ?\d+")  # after the small cross of a spot elevation
# A shaded or gridded rectangle is a symbol if its description names a fixture.
_FIXTURE = re.compile(
    r"light|lumin|fixture|troffer|panel|board|diffuser|grille|armatu|leuchte", re.IGNORECASE
)


class RowKind(StrEnum):
    """What a row of a legend explains. Only a symbol can be counted."""

    SYMBOL = "symbol"
    LINE_TYPE = "line type"
    HATCH = "hatch"
    ABBREVIATION = "abbreviation"


def classify_entries(
    column: Sequence[Entry], layout: Layout, image: GrayImage
) -> Iterator[tuple[Entry, RowKind]]:
    """Yield the entries of `column` that are rows of a legend, with their kinds. `layout` is of `image`."""
    if sum(bool(_CONTACT.search(entry.name)) for entry in column) > MIN_CONTACT_FRACTION * len(column):
        return
    is_among_symbols = is_mostly_graphics(column)
    for entry in column:
        has_word = (_SHORT_WORD if len(column) >= MIN_ROW_COUNT else _WORD).search(entry.name)
        if not (entry.mark or has_word):
            continue  # a dimension or a tag
        is_graphic = entry.is_pictorial and (is_among_symbols or entry.is_tall or bool(entry.cells))
        text = "" if is_graphic else _read_key(entry, layout)
        if entry.is_pictorial and len(text) < 2:
            yield entry, _classify_graphic(entry, layout, image)
        elif kind := _classify_small_key(entry, text, is_among_symbols, len(column)):
            yield entry, kind


def _read_key(entry: Entry, layout: Layout) -> str:
    elements = sorted(entry.key, key=lambda element: element.box[0])
    if all(element.text for element in elements):
        return "".join(element.text for element in elements)
    is_outside_layer = not any(element.text for element in elements) and not _is_recognized(entry)
    return "" if is_outside_layer else layout.recognize(entry.key_box)


def _is_recognized(entry: Entry) -> bool:
    return any(line.is_recognized for line in entry.description)


def _classify_graphic(entry: Entry, layout: Layout, image: GrayImage) -> RowKind:
    if is_line_sample(entry, layout):
        return RowKind.LINE_TYPE
    if not _FIXTURE.search(entry.name) and is_swatch(entry, layout, image):
        return RowKind.HATCH
    return RowKind.SYMBOL


def _classify_small_key(entry: Entry, text: str, is_among_symbols: bool, row_count: int) -> RowKind | None:
    """Return the kind of an entry whose key has the size of text and reads as `text`, or None for a note."""
    x0, y0, x1, y1 = entry.key_box
    width, height = (x1 - x0) / entry.text_height, (y1 - y0) / entry.text_height
    if width > 2 and height < 0.5:
        return RowKind.LINE_TYPE  # of short dashes
    if not text:  # a character would be legible, or in the text layer as its description is
        is_drawn = min(width, height) > MIN_DRAWN_SIZE and not _is_recognized(entry)
        return RowKind.SYMBOL if is_drawn or (is_among_symbols and max(width, height) > 0.5) else None
    if _SAMPLE_VALUE.fullmatch(text) and width > 3:
        return RowKind.SYMBOL
    is_linework = is_among_symbols and is_ambiguous_with_linework(text) and not text.endswith((".", ")"))
    if _ENUMERATOR.fullmatch(text) and not is_linework:
        return None
    if is_among_symbols and len(text) <= MAX_LETTER_SYMBOL_LENGTH and not _abbreviates(text, entry.name):
        return RowKind.SYMBOL
    return RowKind.ABBREVIATION if any(map(str.isalpha, text)) and row_count > 1 else None


def _abbreviates(text: str, description: str) -> bool:
    """Return whether `text` is two or more letters of `description`, in order and from its first."""
    return len(text) > 1 and text.isalpha() and bool(re.match(".*".join(text), description, re.IGNORECASE))
