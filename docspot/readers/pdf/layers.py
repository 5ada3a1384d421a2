"""Layers (optional content) as the default view shows them; see ISO 32000-1, section 8.11.

PDFium omits hidden layers when it renders, but still lists their text and paths. So a page that has some is
read from a copy, in which they are marked with HIDDEN_LAYER_KEY.
"""

import io
import warnings
from collections.abc import Sequence

import pikepdf
import pypdfium2 as pdfium
from pikepdf import Array, Dictionary, Name

from docspot.readers.pdf.native import HIDDEN_LAYER_KEY
from docspot.readers.pdf.objects import get_dictionary, get_items, get_streams, iter_resources

MAX_EXPRESSION_DEPTH = 32  # of a visibility expression, which a damaged file may make cyclic

GEOMETRY_KEYS = ("/MediaBox", "/CropBox", "/Rotate")
_PAGE_KEYS = (*GEOMETRY_KEYS, "/Resources", "/Contents", "/Group", "/Annots")


class LayerStates:
    """The visibility of a document's layers when a viewer opens it."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._has_layers = "/OCProperties" in pdf.Root
        view = get_dictionary(pdf.Root, "/OCProperties", "/D")
        self._is_on_by_default = view.get("/BaseState") != Name.OFF
        self._states = {
            layer.objgen: state
            for key, state in (("/ON", True), ("/OFF", False))
            for layer in get_items(view, key)
        }
        self._automatic_ids = {  # the layers whose own ViewState overrides `_states`
            layer.objgen
            for application in get_items(view, "/AS")
            if application.get("/Event") == Name.View
            for layer in get_items(application, "/OCGs")
        }

    def is_hidden(self, entry: pikepdf.Object | None) -> bool:
        """Return whether `entry`, an /OC value or a property list, hides its content."""
        if not self._has_layers or not isinstance(entry, Dictionary):
            return False
        if entry.get("/Type") != Name.OCMD:
            is_layer = entry.get("/Type") == Name.OCG or (entry.is_indirect and entry.objgen in self._states)
            return is_layer and not self._is_on(entry)
        if isinstance(entry.get("/VE"), Array):
            return not self._evaluate_expression(entry.VE)
        states = [self._is_on(layer) for layer in get_items(entry, "/OCGs")]
        is_visible = {"/AllOn": all(states), "/AnyOff": not all(states), "/AllOff": not any(states)}
        return bool(states) and not is_visible.get(str(entry.get("/P")), any(states))

    def has_hidden_content(self, page: pikepdf.Object) -> bool:
        """Return whether the resources of `page` refer to a hidden layer."""
        return self._has_layers and any(any(self.find_hidden_names(item)) for item in iter_resources(page))

    def find_hidden_names(self, resources: pikepdf.Object) -> tuple[list[str], list[str]]:
        """Return the names of the hidden property lists, and of the hidden images and forms."""
        properties = get_dictionary(resources, "/Properties").items()
        return (
            [name for name, entry in properties if self.is_hidden(entry)],
            [name for name, stream in get_streams(resources).items() if self.is_hidden(stream.get("/OC"))],
        )

    def _is_on(self, layer: pikepdf.Object) -> bool:
        view_state = get_dictionary(layer, "/Usage", "/View").get("/ViewState")
        if view_state == Name.OFF or (view_state == Name.ON and layer.objgen in self._automatic_ids):
            return view_state == Name.ON
        return self._states.get(layer.objgen, self._is_on_by_default)

    def _evaluate_expression(self, expression: pikepdf.Object, depth: int = 0) -> bool:
        if isinstance(expression, Dictionary):
            return self._is_on(expression)
        if not isinstance(expression, Array) or not len(expression) or depth > MAX_EXPRESSION_DEPTH:
            return False
        operator, *operands = list(expression)
        values = [self._evaluate_expression(operand, depth + 1) for operand in operands]
        return {"/And": all(values), "/Not": not any(values)}.get(str(operator), any(values))


def copy_pages(source: pikepdf.Pdf, pages: Sequence[pikepdf.Object]) -> pdfium.PdfDocument:
    """Return a document of `pages`, which are page dictionaries in `source`, with hidden content marked."""
    catalog = select_entries(source.Root, ["/OCProperties"])
    roots = Array([catalog, *(select_entries(page, _PAGE_KEYS) for page in pages)])
    # The warning is about fields without a form, which is not needed for reading.
    with pikepdf.new() as pdf, warnings.catch_warnings(action="ignore", category=pikepdf.PageCopyWarning):
        copied_catalog, *copied_pages = list(pdf.copy_foreign(source.make_indirect(roots)))
        for key, value in copied_catalog.items():
            pdf.Root[key] = value
        layers = LayerStates(pdf)
        for page in copied_pages:
            _mark_hidden_content(pdf, layers, page)
            page.Type = Name.Page
            pdf.pages.append(pikepdf.Page(pdf.make_indirect(page)))
        buffer = io.BytesIO()
        pdf.save(buffer, compress_streams=False, stream_decode_level=pikepdf.StreamDecodeLevel.none)
    return pdfium.PdfDocument(buffer.getvalue())


def select_entries(dictionary: pikepdf.Object, keys: Sequence[str]) -> pikepdf.Object:
    """Return a new dictionary with those of `keys` that `dictionary` has."""
    return Dictionary({key: value for key in keys if (value := dictionary.get(key)) is not None})


def _mark_hidden_content(pdf: pikepdf.Pdf, layers: LayerStates, page: pikepdf.Object) -> None:
    """Replace hidden property lists by a marked, hidden layer, and hidden streams by empty forms."""
    for resources in iter_resources(page):
        property_names, stream_names = layers.find_hidden_names(resources)
        for name in property_names:
            layer = Dictionary(Type=Name.OCG, Usage=Dictionary(View=Dictionary(ViewState=Name.OFF)))
            layer[f"/{HIDDEN_LAYER_KEY}"] = 1
            resources.Properties[name] = pdf.make_indirect(layer)
        for name in stream_names:
            resources.XObject[name] = pdf.make_stream(b"", Subtype=Name.Form, BBox=[0, 0, 0, 0])
