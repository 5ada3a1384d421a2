"""Parses an SVG file to an element tree that refers to no other file."""

import io
import re
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from docspot.readers.page import PageSize, ReaderError
from docspot.readers.svg.geometry import parse_length, parse_view_box
from docspot.readers.svg.renderer import SVG_NAMESPACE

MAX_ELEMENT_COUNT = 1_000_000  # after `use` is expanded; resvg has the same limit

_XLINK_HREF = "{http://www.w3.org/1999/xlink}href"
_DATA_URL = re.compile(r"data:[\w/+.-]*(;[\w=-]+)*,")
_FRAGMENT_URL = re.compile(r"#[\w.:-]+$")
_REFERENCE = re.compile(r"""\s*(?:url\(\s*["']?)?#([^"')]+)""")


class Document(NamedTuple):
    """SVG's own tags have no namespace here, and `xlink:href` is `href`."""

    root: Element
    elements_by_id: dict[str, Element]
    has_external_links: bool  # whether the file had any, before they were removed

    def resolve_reference(self, reference: str) -> Element | None:
        """Return the element that `#id` or `url(#id)` refers to."""
        match = _REFERENCE.match(reference)
        return self.elements_by_id.get(match[1].strip()) if match else None


def parse_document(content: bytes) -> Document:
    """Parse the bytes of an SVG file. Raise ReaderError if it is malformed or too large."""
    root = _parse_xml(content)
    elements_by_id: dict[str, Element] = {}
    has_external_links = False
    for element in root.iter():
        element.tag = element.tag.removeprefix(f"{{{SVG_NAMESPACE}}}")
        if _XLINK_HREF in element.attrib:
            element.attrib.setdefault("href", element.attrib.pop(_XLINK_HREF))
        if _has_external_link(element):
            del element.attrib["href"]
            has_external_links = True
        if identifier := element.get("id"):
            elements_by_id.setdefault(identifier, element)
    if root.tag != "svg":
        raise ReaderError("is XML, but not SVG. Export it again.")
    document = Document(root, elements_by_id, has_external_links)
    if _count_expanded_elements(document, root, {}) > MAX_ELEMENT_COUNT:
        raise ReaderError(f"is past the limit of {MAX_ELEMENT_COUNT:,} elements. Export it as PDF.")
    return document


def get_page_size(root: Element) -> PageSize:
    """Return the size in CSS pixels. The viewBox supplies a side that is missing or is a percentage."""
    width, height = parse_length(root.get("width")), parse_length(root.get("height"))
    if view_box := parse_view_box(root):
        scale = width / view_box[2] or height / view_box[3] or 1
        width = width or view_box[2] * scale
        height = height or view_box[3] * scale
    if min(width, height) < 0.01:
        raise ReaderError("states no size. Give its svg element a width and height, or a viewBox.")
    return round(width, 2), round(height, 2)


def strip_namespace(name: str) -> str:
    """Return the local part of a tag or attribute name."""
    return name.rpartition("}")[2]


def _parse_xml(content: bytes) -> Element:
    """Allow internal entities, in which Illustrator defines styles. expat bounds their expansion."""
    try:
        root = ElementTree.parse(io.BytesIO(content), forbid_entities=False, forbid_external=True).getroot()
    except DefusedXmlException:
        raise ReaderError("includes another file through an XML entity. Save it as plain SVG.") from None
    except ParseError as error:
        raise ReaderError(f"is not well-formed SVG ({error}). Export it again.") from None
    assert root is not None
    return root


def _has_external_link(element: Element) -> bool:
    target = element.get("href")
    if target is None or element.tag not in ("image", "feImage", "use"):
        return False
    if element.tag == "use":
        return not target.lstrip().startswith("#")
    return not (_DATA_URL.match(target) or (element.tag == "feImage" and _FRAGMENT_URL.match(target)))


def _count_expanded_elements(document: Document, element: Element, counts: dict[Element, int]) -> int:
    """Count the elements of a subtree, with the targets of `use`."""
    if element not in counts:
        counts[element] = 0
        total = 1
        target = document.resolve_reference(element.get("href", "")) if element.tag == "use" else None
        if target is not None:
            total += _count_expanded_elements(document, target, counts)
        for child in element:
            total += _count_expanded_elements(document, child, counts)
        counts[element] = total
    return counts[element]
