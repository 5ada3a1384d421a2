"""Extracts the visible words of a PDF page, each once."""

import ctypes
import unicodedata
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from docspot.readers.page import PageSize, TextSpan
from docspot.readers.pdf.native import get_address, get_display_transform
from docspot.readers.pdf.paths import TextClips
from docspot.utils.array_types import Box

MAX_CHARACTER_GAP = 1.0  # character sizes; a wider gap separates words, even without a space character
# Text is written twice for a bold or shadow effect, by duplicate CAD entities, and by OCR of visible text.
MAX_CHARACTER_OFFSET = 0.15  # character sizes; the narrowest neighbors, as in "ll", are twice as far apart
MAX_WORD_OFFSET = 0.5  # character sizes; equal words on adjacent lines are at least 1 apart
MAX_BASELINE_OFFSET = 0.8  # character sizes; more than a superscript, less than a line. CJK may be vertical.

_BYTE_ORDER_MARK = "\xfe\xff"  # KiCad writes it as the glyphs of an empty string
_LINE_END_HYPHEN = 2  # PDFium's code for a hyphen at the end of a line


class TextItem(NamedTuple):
    """A character, a word, or the text of an annotation. Lengths are in PDF user space."""

    text: str
    box: Box  # left, bottom, right, top
    character_size: float  # the longer side of the largest character

    @property
    def center(self) -> complex:
        return complex(self.box[0] + self.box[2], self.box[1] + self.box[3]) / 2


class _Baseline(NamedTuple):
    origin: complex  # of a character
    direction: complex


def extract_words(page: pdfium.PdfPage, clips: TextClips) -> Iterator[TextItem]:
    """Return the words of the page's active text objects, without the characters that `clips` hides."""
    return (word for word in _iter_words(page, clips) if word.text != _BYTE_ORDER_MARK)


def _iter_words(page: pdfium.PdfPage, clips: TextClips) -> Iterator[TextItem]:
    word: list[TextItem] = []
    previous_baseline = _Baseline(0, 1)
    for character, baseline in _iter_characters(page, clips):
        is_space = character.text.isspace()
        if word and not is_space and _is_repeated_character(word, character):
            continue
        if word and (
            is_space
            or _is_word_break(word[-1].box, character.box)
            or _is_line_break(word[-1], previous_baseline, character, baseline.origin)
        ):
            yield _join_characters(word)
            word = []
        if not is_space:
            word.append(character)
        previous_baseline = baseline
    if word:
        yield _join_characters(word)


def build_text_layer(
    page: pdfium.PdfPage, size: PageSize, words: Iterable[TextItem], phrases: Iterable[TextItem]
) -> tuple[TextSpan, ...]:
    """Return the distinct text that lies on the displayed page, with boxes in the units of `size`.

    Args:
        page: Defines the transform from user space.
        size: The displayed page's width and height.
        words: From `extract_words`.
        phrases: The text of annotations. A phrase is omitted if `words` has all its words inside its box.
    """
    spans = convert_to_spans(page, size, _remove_duplicates(words, phrases))
    return tuple(
        span for span in spans if min(span.box[2:]) > 0 and span.box[0] < size[0] and span.box[1] < size[1]
    )


def convert_to_spans(page: pdfium.PdfPage, size: PageSize, items: list[TextItem]) -> list[TextSpan]:
    """Transform `items` from user space to the displayed page, scaled to `size`."""
    x_axis, y_axis, origin = get_display_transform(page, size)
    points = np.array([item.box for item in items]).reshape(-1, 2, 2) @ (x_axis, y_axis) + origin
    corners = np.stack([points.real, points.imag], axis=2)
    boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)]).round(2).tolist()
    return [TextSpan(item.text, tuple(box)) for item, box in zip(items, boxes, strict=True)]


def _remove_duplicates(words: Iterable[TextItem], phrases: Iterable[TextItem]) -> list[TextItem]:
    distinct_items = []
    sorted_centers: dict[str, list[tuple[float, float]]] = defaultdict(list)  # by text

    def has_center_in_box(text: str, box: Box) -> bool:
        centers = sorted_centers[text]
        candidates = centers[bisect_left(centers, (box[0],)) : bisect_left(centers, (box[2],))]
        return any(box[1] <= y <= box[3] for _, y in candidates)

    def add_if_distinct(item: TextItem) -> None:
        x, y = item.center.real, item.center.imag
        offset = MAX_WORD_OFFSET * item.character_size
        if not has_center_in_box(item.text, (x - offset, y - offset, x + offset, y + offset)):
            insort(sorted_centers[item.text], (x, y))
            distinct_items.append(item)

    for word in words:
        add_if_distinct(word)
    # Selected before any phrase is added, because the boxes of neighboring annotations overlap.
    new_phrases = [
        phrase
        for phrase in phrases
        if not all(has_center_in_box(text, phrase.box) for text in phrase.text.split())
    ]
    for phrase in new_phrases:
        add_if_distinct(phrase)
    return distinct_items


def _iter_characters(page: pdfium.PdfPage, clips: TextClips) -> Iterator[tuple[TextItem, _Baseline]]:
    """Yield the page's characters. One that is clipped away becomes a space."""
    left, right, bottom, top, x, y = (ctypes.c_double() for _ in range(6))
    matrix = raw.FS_MATRIX()
    with closing(page.get_textpage()) as text_page:
        for index in range(text_page.count_chars()):
            code = raw.FPDFText_GetUnicode(text_page.raw, index)
            raw.FPDFText_GetCharBox(text_page.raw, index, left, right, bottom, top)
            raw.FPDFText_GetCharOrigin(text_page.raw, index, x, y)
            raw.FPDFText_GetMatrix(text_page.raw, index, matrix)
            text = "-" if code == _LINE_END_HYPHEN else chr(code) if 32 <= code <= 0x10FFFF else " "
            box = left.value, bottom.value, right.value, top.value
            character = TextItem(text, box, max(box[2] - box[0], box[3] - box[1]))
            if clips.ranges and text != " ":
                text_object = get_address(raw.FPDFText_GetTextObject(text_page.raw, index))
                if not clips.is_visible(text_object, character.center):
                    character = character._replace(text=" ")
            yield character, _Baseline(complex(x.value, y.value), complex(matrix.a, matrix.b) or 1)


def _is_line_break(previous: TextItem, baseline: _Baseline, character: TextItem, origin: complex) -> bool:
    """Return whether `character`, at `origin`, is off the `baseline` of `previous`."""
    offset = ((origin - baseline.origin) * abs(baseline.direction) / baseline.direction).imag
    max_offset = MAX_BASELINE_OFFSET * max(previous.character_size, character.character_size)
    return abs(offset) > max_offset and unicodedata.east_asian_width(character.text) not in ("W", "F")


def _is_repeated_character(word: list[TextItem], character: TextItem) -> bool:
    """Return whether `character` overprints one of `word`. The letters of a ligature share one box."""
    if character.box == word[-1].box:
        return False
    distances = [abs(other.center - character.center) for other in word if other.text == character.text]
    return bool(distances) and min(distances) < MAX_CHARACTER_OFFSET * max(
        other.character_size for other in word
    )


def _is_word_break(a: Box, b: Box) -> bool:
    gap = max(b[0] - a[2], a[0] - b[2], b[1] - a[3], a[1] - b[3])
    return gap > MAX_CHARACTER_GAP * max(a[2] - a[0], a[3] - a[1], b[2] - b[0], b[3] - b[1])


def _join_characters(characters: list[TextItem]) -> TextItem:
    """Merge `characters` into one word. The UTF-16 round trip combines surrogate pairs."""
    texts, boxes, sizes = zip(*characters, strict=True)
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    text = "".join(texts).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return TextItem(text, (min(x0), min(y0), max(x1), max(y1)), max(sizes))
