"""Opens an indexed page for reading its text, and keeps the results of OCR in the index."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from docspot.readers.page import PixelWindow
from docspot.search.page_access import read_text_spans
from docspot.spotting.page_index.tiles import TilePyramid
from docspot.storage.page_cache import PageCache
from docspot.storage.page_repository import PageInfo, PageRepository
from docspot.storage.schema import STROKES_BLOB, TILES_BLOB
from docspot.text.page_text import PageText
from docspot.utils.array_types import GrayImage

CACHE_NAME = "ocr-2"  # increment the number when a change to `docspot.text` alters what it reads


@contextmanager
def open_page_text(repository: PageRepository, page: PageInfo) -> Iterator[PageText]:
    """Yield the text sources of `page`, which threads may share. Its image is loaded only if OCR needs it."""
    lock = threading.Lock()  # a pyramid decodes tiles in place

    @cache
    def load_pyramid() -> TilePyramid | None:
        blob = repository.read_blob(page.id, TILES_BLOB)
        return TilePyramid(blob) if blob else None

    def read_window(window: PixelWindow) -> GrayImage:
        with lock:
            if pyramid := load_pyramid():
                return pyramid.render_image(window)
        # A writer has deleted the page during the search.
        return np.full((window[3] - window[1], window[2] - window[0]), 255, np.uint8)

    page_cache = PageCache(repository)
    entries = json.loads(page_cache.read_entries(CACHE_NAME, [page.id]).get(page.id, b"{}"))
    stored_count = len(entries)
    layer = read_text_spans(repository, page.id)
    is_vector = bool(layer) and repository.read_blob(page.id, STROKES_BLOB) is not None
    try:
        yield PageText(layer, page.page_size, page.pixels, read_window, entries, is_vector)
    finally:
        if len(entries) > stored_count:
            page_cache.write_entries(CACHE_NAME, {page.id: json.dumps(dict(entries)).encode()})
