"""Reads the number and title of a sheet from its title block, or from the PDF's page label.

Title blocks share no layout. They share a position near the bottom right corner, a vocabulary of captions,
and a sheet number in large type.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

from docspot.readers.page import Page, PageSize, TextSpan
from docspot.sheets.phrases import join_words
from docspot.text.page_text import PageText
from docspot.utils.array_types import Box

ZONE_WIDTH = 0.36  # of the page's long side; the title block lies in a corner of this size
ZONE_HEIGHT = 0.2  # of the page's long side
MAX_CAPTION_DISTANCE = 5.0  # heights of the value, from its caption
MIN_NUMBER_HEIGHT = 1.5  # median text heights of the zone, for a number that has no caption
MIN_PROMINENT_HEIGHT = 2.0  # the same unit; such a number has the title above it
MAX_CORNER_DISTANCE = 0.15  # of the page's long side, for a number that has no caption
MAX_TITLE_DISTANCE = 0.12  # of the page's long side from the number, for a title that has no caption
MAX_TITLE_LENGTH = 80  # characters, for a title that has no caption; a longer paragraph is a note
MIN_LAYER_WORD_COUNT = 20  # in the zone; with fewer, the title block may be drawn as strokes
MAX_LINE_GAP = 0.9  # text heights, between the lines of one title

_NUMBER_WORD = r"(?:no|nr|n[°º]|num|number|nummer|id|#)"
_SHEET_WORD = (
    r"(?:sheet|sht|drawing|dwg|drwg|drg|document|doc|blad|tekening|blatt|zeichnungs?|plan|plano|hoja|"
    r"feuille|folha|desenho|des|tavola|foglio)"
)
_TITLE_WORD = r"(?:title|titel|titre|t[ií]tulo|titolo|onderdeel|onderwerp|planinhalt|benennung)"
_CAPTION_PATTERNS = {  # in order of precedence
    "title": rf"(?:{_SHEET_WORD}\W*)?{_TITLE_WORD}|sheet\W*(?:name|contents?)",
    "number": rf"{_SHEET_WORD}\W*{_NUMBER_WORD}|{_NUMBER_WORD}\W*(?:de )?{_SHEET_WORD}",
    "other": (
        r"(?:(?:sheet|paper) )?size|(?:project|proje[kt]t?|job|order|contract|building|cad|file|rev|issue|"
        r"scale|schaal|escala|ma(?:ss|ß)stab|date|datum|data|forma+t|status|drawn|checked|approved|client|"
        rf"customer)(?:ision|\W*(?:{_NUMBER_WORD}|{_TITLE_WORD}|name|by|date|file))?"
    ),
    "sheet": rf"(?!plan){_SHEET_WORD}",  # alone, it captions a number or a title
}
_CAPTION = re.compile(
    "(?:" + "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _CAPTION_PATTERNS.items()) + r")"
    r"(?:[\s.:#]+|$)(?P<value>.*)",
    re.IGNORECASE,
)
_CODE = re.compile(r"(?=.*\d)[A-Z0-9]+[a-z]?(?:[-._][A-Z0-9]+[a-z]?)*")  # any value of a caption
_DISCIPLINE_CODE = re.compile(r"[A-Z]{1,4}(?:[-.][A-Z]{1,3})?[-. ]?\d{1,4}[A-Za-z]?(?:[-.][A-Z0-9]{1,3})*")
_PAPER_SIZE = re.compile(r"A[0-4]")
_PAGE_COUNT = re.compile(r"\s*(?:/|of|van|von|de)\s*\d*$", re.IGNORECASE)
_DRAWING_TYPE = re.compile(
    r"(?:plan|elevation|section|detail|diagram|schedule|layout|legend|schematic|schema|plattegrond|"
    r"grundriss|planta|riser|notes|cover|title sheet)s?\b",
    re.IGNORECASE,
)
_TITLE_LINE = re.compile(r"(?!.*(?:www\.|@|:$)).*[^\W\d]{3}")  # a word, but no address or caption
_PAGE_LABEL = re.compile(rf"(?:\[\d+\]\s*)?(?P<number>{_DISCIPLINE_CODE.pattern})(?:[\s_:-]+(?P<title>.*))?")


@dataclass(frozen=True)
class SheetName:
    """The number and title of a sheet, as printed. Each is empty if it is unknown."""

    number: str = ""
    title: str = ""

    def to_bytes(self) -> bytes:
        """Serialize the name as the JSON array [number, title]."""
        return json.dumps([self.number, self.title]).encode()


class _Field(NamedTuple):
    """A phrase of the title block, and the kind of its caption: a key of _CAPTION_PATTERNS, or empty."""

    text: str
    box: Box
    kind: str

    @property
    def height(self) -> float:
        return self.box[3] - self.box[1]


def read_sheet_name(page: Page) -> SheetName:
    """Read the name of `page` from its text layer and page label, or by OCR if those give no number."""
    name = parse_title_block(page.text, page.size, page.label)
    return name if name.number else recognize_sheet_name(PageText.from_page(page), name)


def recognize_sheet_name(text: PageText, default: SheetName) -> SheetName:
    """Read the title block by OCR, unless the text layer has it. `default` fills in what is not found."""
    zone = _compute_zone(text.size)
    if len(text.select_layer_words(zone)) >= MIN_LAYER_WORD_COUNT:
        return default
    name = parse_title_block(text.recognize_region(zone), text.size)
    return SheetName(name.number or default.number, default.title or name.title)


def parse_title_block(words: Sequence[TextSpan], page_size: PageSize, page_label: str = "") -> SheetName:
    """Return the name that a page's `words` give. The PDF's `page_label` supplies what they lack."""
    left, top, _, _ = _compute_zone(page_size)
    phrases = join_words([word for word in words if word.box[2] > left and word.box[3] > top])
    fields = list(_iter_fields([phrase for phrase in phrases if any(map(str.isalnum, phrase.text))]))
    number = _select_number(fields, page_size)
    name = SheetName(number.text if number else "", _select_title(fields, number, page_size))
    label = _PAGE_LABEL.fullmatch(page_label.strip())
    if label and name.number in ("", label["number"]):
        return SheetName(label["number"], label["title"] or name.title)
    return name


def _compute_zone(page_size: PageSize) -> Box:
    width, height = page_size
    long_side = max(page_size)
    return max(width - ZONE_WIDTH * long_side, 0), max(height - ZONE_HEIGHT * long_side, 0), width, height


def _iter_fields(phrases: Sequence[TextSpan]) -> Iterator[_Field]:
    """Yield the phrases that are not captions. A caption applies to its nearest phrase."""
    captions = []
    values = []
    for phrase in phrases:
        match = _CAPTION.fullmatch(phrase.text)
        kind = next((kind for kind in _CAPTION_PATTERNS if match[kind]), "") if match else ""
        if match and not match["value"]:
            captions.append(_Field(phrase.text, phrase.box, kind))
        elif match and _is_caption_prefix(match, kind):
            yield _Field(match["value"], phrase.box, kind)
        else:
            values.append(_Field(phrase.text, phrase.box, ""))
    links = sorted(
        (distance, caption_index, value_index)
        for caption_index, caption in enumerate(captions)
        for value_index, value in enumerate(values)
        if (distance := _compute_caption_distance(caption, value)) < MAX_CAPTION_DISTANCE * value.height
    )
    used_captions = set()
    for _, caption_index, value_index in links:
        if caption_index not in used_captions and not values[value_index].kind:
            values[value_index] = values[value_index]._replace(kind=captions[caption_index].kind)
        used_captions.add(caption_index)
    yield from values


def _is_caption_prefix(match: re.Match[str], kind: str) -> bool:
    """Return whether a phrase is a caption and its value, unlike "Title Sheet" or "Building Sections"."""
    return ":" in match.string[: match.start("value")] or (
        kind != "title" and any(map(str.isdigit, match["value"]))
    )


def _compute_caption_distance(caption: _Field, value: _Field) -> float:
    """Return the gap from `caption` to a `value` that is below it or to its right, and else infinity."""
    is_before = value.box[2] < caption.box[0] or value.box[3] < caption.box[1] + caption.height / 2
    if is_before or value.height < 0.8 * caption.height:
        return math.inf
    # A value is under its caption more often than beside it, where the next cell may be.
    is_below = value.box[0] < caption.box[2] + value.height / 2 and value.box[1] >= caption.box[3]
    return _compute_gap(caption.box, value.box) * (0.5 if is_below else 1)


def _compute_gap(first: Box, second: Box) -> float:
    x_gap = max(first[0] - second[2], second[0] - first[2], 0)
    return math.hypot(x_gap, max(first[1] - second[3], second[1] - first[3], 0))


def _select_number(fields: Sequence[_Field], page_size: PageSize) -> _Field | None:
    """Return the most probable sheet number. A caption outranks the size of the type."""
    typical_height = median_low(field.height for field in fields) if fields else 0
    candidates = []
    for field in fields:
        text = _PAGE_COUNT.sub("", field.text)
        is_discipline_code = bool(_DISCIPLINE_CODE.fullmatch(text))
        is_large = field.height >= MIN_NUMBER_HEIGHT * typical_height
        corner_distance = math.dist(field.box[2:], page_size) / max(page_size)
        if field.kind in ("number", "sheet") and (is_discipline_code or _CODE.fullmatch(text)):
            rank = 3 if is_discipline_code else 2 if field.kind == "number" else 1
        elif is_discipline_code and is_large and corner_distance < MAX_CORNER_DISTANCE:
            # A small caption such as "scale" often stands beside the large number of another cell.
            rank = 0 if field.kind or _PAPER_SIZE.fullmatch(text) else 1
        else:
            continue
        candidates.append(((rank, field.height * (1 - corner_distance)), field._replace(text=text)))
    if not candidates:
        return None
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _select_title(fields: Sequence[_Field], number: _Field | None, page_size: PageSize) -> str:
    """Return the paragraph under a title's caption, or else the most probable one near `number`."""
    lines = [
        field
        for field in fields
        if field.kind in ("", "title", "sheet")
        and _TITLE_LINE.match(field.text)
        and (number is None or field.box != number.box)
    ]
    if captioned := [line for line in lines if line.kind == "title"]:
        return _join_paragraph(max(captioned, key=lambda line: line.height), lines)
    if number is None:
        return ""
    typical_height = median_low(field.height for field in fields)
    nearby = [
        line
        for line in lines
        if _compute_gap(line.box, number.box) < MAX_TITLE_DISTANCE * max(page_size)
        and line.height >= 0.9 * typical_height
    ]
    # A project's or a firm's name is as large as a title, so an unnamed type needs the number's own column.
    above = [
        line
        for line in nearby
        if line.box[0] < number.box[2] and line.box[2] > number.box[0] and line.height > number.height / 3
    ]
    is_prominent = number.height > MIN_PROMINENT_HEIGHT * typical_height
    candidates = [line for line in nearby if _DRAWING_TYPE.search(line.text)] or (
        above if is_prominent else []
    )
    candidates.sort(key=lambda line: _compute_gap(line.box, number.box))
    paragraphs = (_join_paragraph(line, lines) for line in candidates)
    return next((paragraph for paragraph in paragraphs if len(paragraph) <= MAX_TITLE_LENGTH), "")


def _join_paragraph(seed: _Field, lines: Sequence[_Field]) -> str:
    """Return the text of `seed` with the adjacent lines of the same size above and below it."""
    paragraph = [seed]
    remaining = [
        line
        for line in lines
        if line is not seed and line.kind != "title" and 0.72 < line.height / seed.height < 1.4
    ]
    for member in paragraph:
        adjacent = [
            line
            for line in remaining
            if line.box[0] < member.box[2]
            and line.box[2] > member.box[0]
            and _compute_gap(line.box, member.box) < MAX_LINE_GAP * seed.height
            and (line.box[1] > seed.box[1] or not seed.kind)
        ]
        paragraph += adjacent
        remaining = [line for line in remaining if line not in adjacent]
    return " ".join(line.text for line in sorted(paragraph, key=lambda line: line.box[1]))
