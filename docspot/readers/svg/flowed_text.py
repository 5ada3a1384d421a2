"""Converts text that resvg cannot draw to `text` elements.

That is the HTML in a `foreignObject`, in which draw.io and Mermaid write labels, and Inkscape's `flowRoot`.
All lines take the style of the first text.
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

from docspot.readers.page import PageSize
from docspot.readers.svg.document import strip_namespace
from docspot.readers.svg.geometry import parse_length
from docspot.readers.svg.styles import Style, StyleSheet, get_font_size
from docspot.readers.svg.text_layout import measure_text

LINE_HEIGHT = 1.2  # font sizes
BASELINE_OFFSET = 0.95  # font sizes, from the top of a line
MAX_OVERFLOW = 1.15  # of the box's width; a substituted font is up to this much wider than the author's

_BLOCK_TAGS = frozenset({"br", "div", "p", "li", "tr", "hr", "h1", "h2", "h3", "h4", "flowPara", "flowDiv"})
_FONT_PROPERTIES = ("font-family", "font-size", "font-weight", "font-style")
_ALIGNMENT_FRACTIONS = {"center": 0.5, "flex-end": 1.0, "right": 1.0, "end": 1.0}
_TEXT_ANCHORS = {0.0: "start", 0.5: "middle", 1.0: "end"}


def convert_flowed_text(
    element: Element, style_sheet: StyleSheet, inherited: Style, viewport: PageSize
) -> Element | None:
    """Return a `text` element that draws a `foreignObject` or `flowRoot`, or None if that holds no text."""
    runs = list(_iter_runs(element, style_sheet, inherited))
    style = next((style for text, style in runs if text.strip()), None)
    if style is None:
        return None
    is_html = element.tag == "foreignObject"
    region = element if is_html else next(element.iterfind("flowRegion/rect"), element)
    x, y, width, height = (
        parse_length(region.get(name), side)
        for name, side in zip(("x", "y", "width", "height"), viewport * 2, strict=True)
    )
    x_fraction, y_fraction = _ALIGNMENT_FRACTIONS.get(style.get("text-align", ""), 0.0), 0.0
    container = style_sheet.compute_style(element[0], inherited)[0] if len(element) else {}
    if container.get("display") == "flex":  # draw.io positions this container, and aligns the label in it
        x += parse_length(container.get("margin-left"))
        y += parse_length(container.get("padding-top"))
        width = parse_length(container.get("width"), width, default=width)
        height = parse_length(container.get("height"), height, default=height)
        x_fraction, y_fraction = (
            _ALIGNMENT_FRACTIONS.get(container.get(name, "").rpartition(" ")[2], 0.0)
            for name in ("justify-content", "align-items")
        )
    is_wrapped = width > 0 and style.get("white-space") not in ("nowrap", "pre")
    paragraphs = "".join(text for text, _ in runs).split("\n")
    lines = [
        line for text in paragraphs for line in _wrap_paragraph(text, style, width if is_wrapped else None)
    ]

    text_element = Element("text", {name: style[name] for name in _FONT_PROPERTIES if name in style})
    text_element.set("text-anchor", _TEXT_ANCHORS[x_fraction])
    if is_html:
        text_element.attrib.update(fill=style.get("color", "black"), stroke="none")
    font_size = get_font_size(style)
    top = y + y_fraction * (height - len(lines) * LINE_HEIGHT * font_size)
    for index, line in enumerate(lines):
        baseline = top + (index * LINE_HEIGHT + BASELINE_OFFSET) * font_size
        SubElement(text_element, "tspan", x=str(x + x_fraction * width), y=str(baseline)).text = line
    return text_element


def _iter_runs(element: Element, style_sheet: StyleSheet, inherited: Style) -> Iterator[tuple[str, Style]]:
    """Yield the text inside `element` with its style. A newline stands for a line break."""
    yield (element.text or "").replace("\n", " "), inherited
    for child in element:
        tag = strip_namespace(child.tag)
        own_style, child_style = style_sheet.compute_style(child, inherited)
        if own_style.get("display") != "none" and tag not in ("style", "script"):
            separator = "\n" if tag in _BLOCK_TAGS else " " if tag in ("td", "th") else ""
            yield separator, inherited
            yield from _iter_runs(child, style_sheet, child_style)
            yield separator, inherited
        yield (child.tail or "").replace("\n", " "), inherited


def _wrap_paragraph(text: str, style: Style, width: float | None) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and (width is None or measure_text(f"{lines[-1]} {word}", style) <= MAX_OVERFLOW * width):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
