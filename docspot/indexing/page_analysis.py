"""The tasks that run in worker processes.

The parent process only refers to these functions, so they import the numerical modules when called.
"""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from docspot.errors import DocspotError, UnreadableFile
from docspot.storage.page_repository import PageRecord
from docspot.storage.schema import INDEX_FORMAT_VERSION, LAYOUT_GRAPH_BLOB, SHEET_NAME_BLOB, TEXT_BLOB

if TYPE_CHECKING:
    from docspot.readers.page import Page
    from docspot.vocabulary.vocabulary import Vocabulary


def count_file_pages(path: str | Path, content: bytes | None, password: str | None) -> int:
    """Return the page count of a drawing. `content` is the file's bytes, or None to read `path`."""
    from docspot.readers.loader import count_pages, is_exported_file

    if is_exported_file(path, password, content=content):
        raise UnreadableFile(
            f"{path} is a marked copy that docspot exported, so its symbols would be counted twice. "
            "Move it out of the directory of drawings."
        )
    return count_pages(path, password, content=content)


def analyze_file_page(
    path: str | Path, content: bytes | None, password: str | None, page_number: int, model: bytes
) -> PageRecord:
    """Read and analyze one page of a drawing. `model` is a serialized vocabulary."""
    from docspot.readers.loader import read_page

    page = read_page(path, page_number, password, content=content)
    return analyze_page(page, _load_vocabulary(model))


def analyze_page(page: Page, vocabulary: Vocabulary) -> PageRecord:
    """Compute the blobs that the index stores for `page`."""
    from docspot.page_graphs.layout_graph import build_layout_graph
    from docspot.sheets.title_block import SheetName, parse_title_block
    from docspot.spotting.page_index.indexed_page import encode_page_blobs
    from docspot.storage.text_codec import encode_text
    from docspot.vectorization.pipeline import vectorize_page
    from docspot.vectorization.tiling import vectorize_in_tiles

    vectorized = (
        vectorize_in_tiles(page.oversized_image) if page.oversized_image else vectorize_page(page.image)
    )
    blobs = encode_page_blobs(vectorized, vocabulary, page.paths)
    blobs[LAYOUT_GRAPH_BLOB] = build_layout_graph(page.image).to_bytes()
    if page.text:
        blobs[TEXT_BLOB] = encode_text(page.text, page.size)
    if (sheet_name := parse_title_block(page.text, page.size, page.label)) != SheetName():
        blobs[SHEET_NAME_BLOB] = sheet_name.to_bytes()
    return PageRecord(blobs, page.size, page.pixel_size, page.dpi, page.notice)


def warm_up_worker(model: bytes, format_version: int) -> None:
    """Check the parent's `format_version`, and analyze a synthetic page to load or compile the kernels."""
    import cv2
    import numpy as np

    from docspot.readers.page import Page

    if format_version != INDEX_FORMAT_VERSION:
        raise DocspotError("A worker has another version of docspot. Install the same on every machine.")
    image = np.full((200, 300), 255, np.uint8)
    black = (0,)
    cv2.rectangle(image, (20, 20), (280, 180), black, 3)
    cv2.circle(image, (80, 100), 30, black, 3)
    cv2.circle(image, (150, 60), 12, black, cv2.FILLED)
    cv2.line(image, (20, 100), (280, 100), black, 3)
    cv2.putText(image, "R12", (180, 150), cv2.FONT_HERSHEY_SIMPLEX, 1, black, 2)
    analyze_page(Page(image, (300, 200), None), _load_vocabulary(model))


@lru_cache(maxsize=1)
def _load_vocabulary(model: bytes) -> Vocabulary:
    from docspot.vocabulary.vocabulary import Vocabulary

    return Vocabulary.from_bytes(model)
