"""Loads the examples of a query, and builds the detector's `Symbol` from them."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from docspot.errors import BadQuery, UnreadableFile, UsageError, build_open_error
from docspot.indexing.change_detection import compute_fingerprint
from docspot.readers.loader import read_page, render_region
from docspot.readers.page import PageSize, PixelSize, TextSpan, VectorPaths, compute_pixel_window
from docspot.search.context import SearchContext
from docspot.search.filters import Narrowing
from docspot.search.labeling.example_text import ExampleText, separate_labels
from docspot.search.page_access import is_source_unchanged, read_text_spans, render_page
from docspot.search.queries import Cutout, Example, Query
from docspot.spotting.detector import Symbol
from docspot.spotting.page_index.vector_paths import quantize_vector_paths, read_stored_paths
from docspot.spotting.template.example import (
    GEOMETRY_SUFFIX,
    SymbolExample,
    assemble_example,
    compute_context_window,
)
from docspot.spotting.template.example_template import build_example_template
from docspot.spotting.template.model import Template
from docspot.storage.page_repository import PageInfo
from docspot.storage.schema import STROKES_BLOB
from docspot.utils.array_types import Box, GrayImage, RgbImage
from docspot.utils.image import convert_to_gray

MAX_CROP_SIDE = 3000  # pixels; more than a close-up screenshot of a large symbol, less than an A4 page
DARK_BACKGROUND_LEVEL = 100  # a crop whose border is below this gray level is light on dark
MAX_CROP_DIFFERENCE = 8  # mean gray levels; a crop that differs more from its geometry file has been edited

_PAGE_READ_LOCK = threading.Lock()  # the threads that load boxes of one page wait for a single read


@dataclass(frozen=True)
class QuerySymbol(Symbol):
    """A symbol's templates, with the text of each example."""

    example_texts: tuple[ExampleText, ...]


class _PageGeometry(NamedTuple):
    """What an example needs of its page, besides the pixels."""

    size: PageSize
    pixel_size: PixelSize
    dpi: float | None
    paths: VectorPaths | None
    text: tuple[TextSpan, ...]


def read_example(context: SearchContext, example: Example) -> SymbolExample:
    """Load an example. A `Cutout` whose file is missing is read from the index."""
    if isinstance(example, SymbolExample):
        return example
    if isinstance(example, Cutout):
        return _read_cutout(context, example)
    if isinstance(example, np.ndarray):
        if example.dtype != np.uint8 or example.ndim != 2 or not example.size:
            raise BadQuery(
                f"The crop must be a non-empty 2-D array of uint8 with 255 for the background, "
                f"got {example.dtype} of shape {example.shape}."
            )
        _check_crop_side(example, max(example.shape))
        return SymbolExample.from_crop(example)
    max_side = MAX_CROP_SIDE + 1  # one more than the limit, so that an oversized crop stays detectable
    crop = convert_crop_to_gray(render_region(example, max_side=max_side, password=context.password))
    _check_crop_side(example, max(crop.shape))
    return _read_geometry_file(Path(example), crop) or SymbolExample.from_crop(crop)


def read_indexed_example(context: SearchContext, page: PageInfo, box: Box) -> SymbolExample:
    """Load `box`, in page units, of a page as it was indexed."""
    cutout = Cutout(page.document, box, page.page)
    render_box = partial(render_page, context, page.id, max_side=None)
    return _cut_example(cutout, _read_indexed_geometry(context, page), render_box)


def build_query_symbol(context: SearchContext, query: Query) -> QuerySymbol:
    """Build the templates of `query`. Raise BadQuery or UnreadableFile, naming the invalid example."""
    if not query.examples:
        raise BadQuery(f"{query.source} has no example. Add a crop of the symbol.")

    def build_template(example: Example, symbol_example: SymbolExample) -> Template:
        try:
            return build_example_template(symbol_example, context.vocabulary)
        except BadQuery as error:
            message = f"{_describe_example(example, query.name)} {error}"
            if isinstance(example, Cutout):
                message += " A box is in points on a PDF, and else in pixels."
            raise BadQuery(message) from None

    def load_example(example: Example) -> tuple[Template, ExampleText]:
        symbol_example = read_example(context, example)
        graphic, example_text = separate_labels(symbol_example)
        if graphic is not symbol_example:
            with suppress(BadQuery):  # the graphic is too little by itself, such as a stroke under a letter
                return build_template(example, graphic), example_text
        return build_template(example, symbol_example), example_text

    templates, example_texts = zip(*map(load_example, query.examples), strict=True)
    counter_templates = (build_template(item, read_example(context, item)) for item in query.counter_examples)
    return QuerySymbol(templates, tuple(counter_templates), example_texts)


def render_example(context: SearchContext, example: Example) -> RgbImage | None:
    """Render an example in color. Return None if it is no file, or a box on a file that is missing."""
    if isinstance(example, np.ndarray | SymbolExample):
        return None
    if not isinstance(example, Cutout):
        return render_region(example, max_side=MAX_CROP_SIDE, password=context.password)
    if not os.path.exists(example.document):
        return None
    return render_region(example.document, example.page, example.box, MAX_CROP_SIDE, context.password)


def convert_crop_to_gray(image: RgbImage) -> GrayImage:
    """Convert a crop, shape (H, W, 3), to grayscale.

    On a dark background this takes the lightest channel instead of the darkest, so that red and blue
    strokes stay in the foreground.
    """
    border_pixels = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    if np.median(border_pixels.max(axis=1)) < DARK_BACKGROUND_LEVEL:
        return 255 - convert_to_gray(255 - image)
    return convert_to_gray(image)


def _describe_example(example: Example, array_name: str = "The crop") -> str:
    return array_name if isinstance(example, np.ndarray | SymbolExample) else str(example)


def _check_crop_side(example: Example, longer_side: int) -> None:
    if longer_side > MAX_CROP_SIDE:
        raise BadQuery(
            f"{_describe_example(example)} is over {MAX_CROP_SIDE:,} pixels long, too large for a symbol. "
            "Crop one symbol, or give its box as FILE#PAGE@x0,y0,x1,y1."
        )


def _read_geometry_file(crop_path: Path, crop: GrayImage) -> SymbolExample | None:
    """Return the example that is stored beside `crop_path`, unless there is none or `crop` was edited."""
    path = crop_path.with_suffix(GEOMETRY_SUFFIX)
    try:
        example = SymbolExample.from_bytes(path.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise build_open_error(path, error) from None
    except ValueError:
        raise UnreadableFile(f"{path} is damaged. Delete it to search for {crop_path.name} alone.") from None
    if example.crop.shape != crop.shape:
        return None
    return example if np.abs(example.crop - crop.astype(int)).mean() < MAX_CROP_DIFFERENCE else None


def _read_cutout(context: SearchContext, cutout: Cutout) -> SymbolExample:
    """Load the box of `cutout` with the pixels and paths around it."""
    page = _find_indexed_page(context, cutout)
    if page is not None and not os.path.exists(cutout.document):
        return read_indexed_example(context, page, cutout.box)
    if page is not None:
        geometry = _read_indexed_geometry(context, page)
    else:
        path = Path(cutout.document)
        try:
            fingerprint = compute_fingerprint(path)
        except OSError as error:
            raise build_open_error(path, error) from None
        with _PAGE_READ_LOCK:
            geometry = _read_page_geometry(path, fingerprint, cutout.page, context.password)
    render_box = partial(render_region, cutout.document, cutout.page, password=context.password)
    return _cut_example(cutout, geometry, render_box)


def _cut_example(
    cutout: Cutout, geometry: _PageGeometry, render_box: Callable[[Box], RgbImage]
) -> SymbolExample:
    x0, y0, x1, y1 = window = compute_pixel_window(cutout.box, geometry.size, geometry.pixel_size)
    _check_crop_side(cutout, max(x1 - x0, y1 - y0))
    x0, y0, x1, y1 = context_window = compute_context_window(window, geometry.pixel_size)
    x_scale, y_scale = np.divide(geometry.size, geometry.pixel_size).tolist()
    gray = convert_crop_to_gray(render_box((x0 * x_scale, y0 * y_scale, x1 * x_scale, y1 * y_scale)))
    example = assemble_example(gray, window, context_window, geometry.paths, geometry.dpi)
    return example.add_page_words(geometry.text, 1 / x_scale)


def _read_indexed_geometry(context: SearchContext, page: PageInfo) -> _PageGeometry:
    blob = context.repository.read_blob(page.id, STROKES_BLOB)
    paths = read_stored_paths(blob) if blob else None
    return _PageGeometry(
        page.page_size, page.pixels, page.dpi, paths, read_text_spans(context.repository, page.id)
    )


def _find_indexed_page(context: SearchContext, cutout: Cutout) -> PageInfo | None:
    """Return the indexed page of `cutout`, or None if its file exists and is not indexed as it is now."""
    indexed_pages = context.repository.list_pages()
    if os.path.exists(cutout.document):
        key = Path(cutout.document).resolve(), cutout.page
        matching_pages = (page for page in indexed_pages if (page.document, page.page) == key)
        return next(filter(is_source_unchanged, matching_pages), None)
    try:
        pages = Narrowing(files=[cutout.document], pages=[cutout.page]).select_pages(indexed_pages)
    except UsageError:
        raise UnreadableFile(
            f"{cutout.document} is missing, and the index lacks its page {cutout.page}. Check the path."
        ) from None
    if len(pages) > 1:
        raise BadQuery(f"{len(pages)} indexed files are named {cutout.document}. Give its directory too.")
    return pages[0]


@lru_cache(maxsize=1)
def _read_page_geometry(
    path: Path, fingerprint: str, page_number: int, password: str | None
) -> _PageGeometry:
    """Read a page's geometry. `fingerprint` is part of the cache key, so that a modified file is reread."""
    page = read_page(path, page_number, password)
    width, height = page.pixel_size
    paths = page.paths and quantize_vector_paths(page.paths, (height, width))
    return _PageGeometry(page.size, (width, height), page.dpi, paths, page.text)
