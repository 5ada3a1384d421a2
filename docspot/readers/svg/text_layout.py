"""Computes the bounding boxes of the words of a `text` element, from the metrics of its fonts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

from PIL import ImageFont

from docspot.readers.page import PageSize
from docspot.readers.svg.geometry import parse_length, parse_lengths
from docspot.readers.svg.renderer import DEFAULT_FONT_FAMILY, MONOSPACE_FONT_FAMILY
from docspot.readers.svg.styles import Style, get_font_size
from docspot.utils.array_types import Box

XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
MAX_CHARACTER_GAP = 0.6  # font sizes; a wider gap, or a larger change of baseline, separates words

_METRICS_FONT_SIZE = 256  # px; large enough that hinting does not matter
_GENERIC_FAMILIES = frozenset({"serif", "sans-serif", "cursive", "fantasy"})
_ANCHOR_FRACTIONS = {"middle": 0.5, "end": 1.0}
_BASELINE_OFFSETS = {  # font sizes, downwards
    "middle": 0.27,
    "central": 0.35,
    "mathematical": 0.46,
    "hanging": 0.74,
    "text-before-edge": 0.93,
    "text-after-edge": -0.24,
    "ideographic": -0.24,
}


class Word(NamedTuple):
    text: str
    box: Box  # in user units
    style: Style


class _Glyph(NamedTuple):
    """Metrics in font sizes."""

    advance: float
    box: Box  # relative to the start of the baseline


@dataclass(slots=True)
class _Character:
    text: str
    style: Style
    glyph: _Glyph
    size: float  # the font size
    positions: dict[str, float]  # the values of x, y, dx and dy that apply
    x: float = 0
    y: float = 0
    kerning: float = 0  # font sizes; with the next character
    width_scale: float = 1  # from `textLength`

    def compute_advance(self) -> float:
        spacing = parse_length(self.style.get("letter-spacing"), font_size=self.size)
        if self.text == " ":
            spacing += parse_length(self.style.get("word-spacing"), font_size=self.size)
        return ((self.glyph.advance + self.kerning) * self.size + spacing) * self.width_scale


def lay_out_words(element: Element, styles: dict[Element, Style], viewport: PageSize) -> list[Word]:
    """Return the words of a `text` element. `styles` holds the inherited style of each displayed element."""
    characters: list[_Character] = []
    _collect_characters(element, styles, viewport, False, characters)
    while characters and characters[-1].text == " ":
        characters.pop()
    _position_characters(characters)
    return [_merge_characters(word) for word in _split_words(characters)]


def measure_text(text: str, style: Style) -> float:
    """Return the advance of `text` in user units."""
    return sum(_get_glyph(character, style).advance for character in text) * get_font_size(style)


def _collect_characters(
    element: Element,
    styles: dict[Element, Style],
    viewport: PageSize,
    preserves_space: bool,
    characters: list[_Character],
) -> None:
    style = styles[element]
    size = get_font_size(style)
    preserves_space = element.get(XML_SPACE, "preserve" * preserves_space) == "preserve"
    start = len(characters)

    def append_text(text: str | None) -> None:
        for character in re.sub(r"[\t\r\n]", " ", text or ""):
            if character != " " or preserves_space or (characters and characters[-1].text != " "):
                characters.append(_Character(character, style, _get_glyph(character, style), size, {}))

    append_text(element.text)
    for child in element:
        if child in styles and child.tag in ("tspan", "a", "textPath"):
            _collect_characters(child, styles, viewport, preserves_space, characters)
        append_text(child.tail)
    own_characters = characters[start:]
    for first, second in pairwise(own_characters):
        pair_advance = _get_glyph(first.text + second.text, first.style).advance
        first.kerning = pair_advance - first.glyph.advance - _get_glyph(second.text, first.style).advance
    for name, side in zip(("x", "y", "dx", "dy"), viewport * 2, strict=True):
        for character, value in zip(
            own_characters, parse_lengths(element.get(name), side, size), strict=False
        ):
            character.positions.setdefault(name, value)  # a descendant's value has priority
    text_length = parse_length(element.get("textLength"), viewport[0], size)
    if text_length > 0 and (
        natural_length := sum(character.compute_advance() for character in own_characters)
    ):
        for character in own_characters:
            character.width_scale *= text_length / natural_length


def _position_characters(characters: list[_Character]) -> None:
    """Set each character's origin. An absolute position starts a chunk, which `text-anchor` aligns."""
    x = y = 0.0
    chunks: list[list[_Character]] = []
    for character in characters:
        positions = character.positions
        if not chunks or "x" in positions or "y" in positions:
            chunks.append([])
        chunks[-1].append(character)
        character.x = positions.get("x", x) + positions.get("dx", 0)
        y = positions.get("y", y) + positions.get("dy", 0)
        character.y = (
            y + _BASELINE_OFFSETS.get(character.style.get("dominant-baseline", ""), 0) * character.size
        )
        x = character.x + character.compute_advance()
    for chunk in chunks:
        last = chunk[-1]
        width = last.x + last.glyph.advance * last.size * last.width_scale - chunk[0].x
        shift = width * _ANCHOR_FRACTIONS.get(chunk[0].style.get("text-anchor", ""), 0)
        for character in chunk:
            character.x -= shift


def _split_words(characters: list[_Character]) -> Iterator[list[_Character]]:
    for is_separator, run in groupby(
        characters, lambda item: item.text.isspace() or item.style.get("visibility", "visible") != "visible"
    ):
        if is_separator:
            continue
        word: list[_Character] = []
        for character in run:
            if word:
                gap = complex(character.x - word[-1].x - word[-1].compute_advance(), character.y - word[-1].y)
                if abs(gap) > MAX_CHARACTER_GAP * character.size:
                    yield word
                    word = []
            word.append(character)
        yield word


def _merge_characters(characters: list[_Character]) -> Word:
    xs = [item.x + x * item.size * item.width_scale for item in characters for x in item.glyph.box[::2]]
    ys = [item.y + y * item.size for item in characters for y in item.glyph.box[1::2]]
    return Word(
        "".join(item.text for item in characters), (min(xs), min(ys), max(xs), max(ys)), characters[0].style
    )


def _get_glyph(character: str, style: Style) -> _Glyph:
    is_bold = style.get("font-weight", "") in ("bold", "bolder", "600", "700", "800", "900")
    return _measure_glyph(character, style.get("font-family", ""), is_bold)


@lru_cache(maxsize=4096)
def _measure_glyph(character: str, families: str, is_bold: bool) -> _Glyph:
    font = _load_font(families, is_bold)
    x0, y0, x1, y1 = (value / _METRICS_FONT_SIZE for value in font.getbbox(character, anchor="ls"))
    return _Glyph(font.getlength(character) / _METRICS_FONT_SIZE, (x0, y0, x1, y1))


@cache
def _load_font(families: str, is_bold: bool) -> ImageFont.FreeTypeFont:
    """Load the font that resvg selects: the first of `families` that is installed or generic."""
    from matplotlib import font_manager  # slow to import, and needed only for text

    installed_families = {font.name for font in font_manager.fontManager.ttflist}
    names = [name.strip(" '\"") for name in families.split(",")]
    names = [MONOSPACE_FONT_FAMILY if name == "monospace" else name for name in names]
    names = [DEFAULT_FONT_FAMILY if name in _GENERIC_FAMILIES else name for name in names]
    family = next((name for name in names if name in installed_families), DEFAULT_FONT_FAMILY)
    properties = font_manager.FontProperties(family=[family], weight="bold" if is_bold else "normal")
    return ImageFont.truetype(str(font_manager.findfont(properties)), _METRICS_FONT_SIZE)
