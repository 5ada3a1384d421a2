"""Separates the annotations that belong to a drawing from review markups, which would hide its symbols."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field

import pikepdf
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from pikepdf import Dictionary, Name

from docspot.readers.pdf.layers import LayerStates
from docspot.readers.pdf.text import TextItem

MAX_FIELD_DEPTH = 32  # of the form's field tree, which a damaged file may make cyclic

_SHX_AUTHOR = "AutoCAD SHX Text"
_PASSWORD_FIELD_FLAG = 1 << 13
_NOT_DISPLAYED_FLAGS = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
# Stamps, and the subtypes that the document's author adds. Every other one is a reviewer's markup.
_DRAWN_SUBTYPES = (
    raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WATERMARK, raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_PRINTERMARK,
    raw.FPDF_ANNOT_THREED, raw.FPDF_ANNOT_RICHMEDIA, raw.FPDF_ANNOT_SCREEN, raw.FPDF_ANNOT_MOVIE,
)  # fmt: skip


@dataclass
class PageAnnotations:
    """The annotations of a page, by their use."""

    drawn: list[pikepdf.Object] = field(default_factory=list)  # those whose appearance may be drawn
    shx_text: list[TextItem] = field(default_factory=list)  # text that AutoCAD plotted as strokes
    field_text: list[TextItem] = field(default_factory=list)  # of fields that have no appearance
    has_layers: bool = False  # some annotation is assigned to a layer
    is_incomplete: bool = False  # qpdf could not read one that should be drawn


def classify_annotations(
    page: pdfium.PdfPage, page_object: pikepdf.Object | None, layers: LayerStates | None
) -> PageAnnotations:
    """Classify the visible annotations of `page`. `page_object` is None if qpdf cannot read the file."""
    annotations = PageAnnotations()
    entries = page_object.get("/Annots") if page_object is not None else None

    def load_entry(index: int) -> pikepdf.Object:
        """Parse an annotation only on demand: qpdf retains it, and a sheet may have thousands."""
        entry = entries[index] if isinstance(entries, pikepdf.Array) and index < len(entries) else None
        return entry if isinstance(entry, Dictionary) else Dictionary()

    for index, annotation in _iter_annotations(page):
        subtype = raw.FPDFAnnot_GetSubtype(annotation)
        if layers and raw.FPDFAnnot_HasKey(annotation, b"OC"):
            annotations.has_layers = True
            if layers.is_hidden(load_entry(index).get("/OC")):
                continue
        if _SHX_AUTHOR in (_read_string(annotation, b"T"), _read_string(annotation, b"Subj")):
            annotations.shx_text += _create_text_items(annotation, _read_string(annotation, b"Contents"))
        elif subtype in _DRAWN_SUBTYPES and not raw.FPDFAnnot_GetFlags(annotation) & _NOT_DISPLAYED_FLAGS:
            entry = load_entry(index)
            annotations.is_incomplete |= page_object is None
            if "/AP" in entry:
                annotations.drawn.append(entry)
            elif subtype == raw.FPDF_ANNOT_WIDGET:
                annotations.field_text += _create_text_items(annotation, _read_field_value(entry))
    return annotations


def _iter_annotations(page: pdfium.PdfPage) -> Iterator[tuple[int, raw.FPDF_ANNOTATION]]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, index):
            try:
                yield index, annotation
            finally:
                raw.FPDFPage_CloseAnnot(annotation)


def _create_text_items(annotation: raw.FPDF_ANNOTATION, text: str) -> list[TextItem]:
    """Return `text` in the annotation's rectangle, or no item if it is blank."""
    rect = raw.FS_RECTF()
    if not text.strip() or not raw.FPDFAnnot_GetRect(annotation, rect):
        return []
    left, right = sorted((rect.left, rect.right))
    bottom, top = sorted((rect.bottom, rect.top))
    return [TextItem(" ".join(text.split()), (left, bottom, right, top), min(right - left, top - bottom))]


def _read_field_value(widget: pikepdf.Object) -> str:
    """Return the text of a text or choice field. A widget inherits the entries of its ancestors."""
    nodes = [widget]
    while isinstance(nodes[-1].get("/Parent"), Dictionary) and len(nodes) < MAX_FIELD_DEPTH:
        nodes.append(nodes[-1].Parent)
    field_type, flags, value = (
        next((node[key] for node in nodes if key in node), None) for key in ("/FT", "/Ff", "/V")
    )
    is_password = isinstance(flags, int) and flags & _PASSWORD_FIELD_FLAG
    is_text = field_type in (Name.Tx, Name.Ch) and isinstance(value, pikepdf.String)
    return str(value) if is_text and not is_password else ""


def _read_string(annotation: raw.FPDF_ANNOTATION, key: bytes) -> str:
    byte_count = raw.FPDFAnnot_GetStringValue(annotation, key, None, 0)
    buffer = (ctypes.c_ushort * (byte_count // 2))()
    raw.FPDFAnnot_GetStringValue(annotation, key, buffer, byte_count)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")
