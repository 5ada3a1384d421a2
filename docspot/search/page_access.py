"""The search structures, image and text of one indexed page.

Numerical modules are imported inside the functions, because the facade imports this module at start-up.
"""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from docspot.errors import BadQuery, UnreadableFile
from docspot.indexing.change_detection import compute_digest, compute_fingerprint
from docspot.search.context import SearchContext
from docspot.storage.page_repository import PageInfo, PageRepository
from docspot.storage.schema import (
    POSTINGS_BLOB,
    RENDERED_COORDINATE_EXTENSIONS,
    STROKES_BLOB,
    TEXT_BLOB,
    TILES_BLOB,
)

if TYPE_CHECKING:
    from docspot.readers.page import TextSpan
    from docspot.spotting.page_index.indexed_page import IndexedPage
    from docspot.utils.array_types import Box, GrayImage, RgbImage

DIGEST_CACHE_SIZE = 4096  # files


def load_indexed_page(repository: PageRepository, page_id: int) -> IndexedPage | None:
    """Load a page for searching. Return None if a writer has deleted it since it was listed."""
    from docspot.spotting.page_index.indexed_page import IndexedPage

    blobs = repository.read_blobs(page_id, POSTINGS_BLOB, TILES_BLOB, STROKES_BLOB)
    if not blobs:
        return None
    return IndexedPage(blobs[POSTINGS_BLOB], blobs[TILES_BLOB], blobs.get(STROKES_BLOB))


def read_gray_window(repository: PageRepository, page_id: int, window: Box) -> GrayImage:
    """Read `window`, in the page's working pixels, from the index. See `decode_gray_window`."""
    blob = repository.read_blob(page_id, TILES_BLOB)
    if blob is None:
        raise repository.build_missing_page_error()
    return decode_gray_window(blob, window)


def decode_gray_window(blob: bytes, window: Box | None = None) -> GrayImage:
    """Decode `window`, by default the full page, from a blob of grayscale tiles.

    A window that exceeds the limits of a single image is downsampled by a power of two.
    """
    import numpy as np

    from docspot.readers.oversized import compute_overview_factor
    from docspot.spotting.page_index.tiles import TilePyramid

    pyramid = TilePyramid(blob)
    window = window or (0, 0, pyramid.shape[1], pyramid.shape[0])
    x0, y0, x1, y1 = np.clip(np.round(window), 0, pyramid.shape[::-1] * 2).astype(int).tolist()
    factor = compute_overview_factor(max(x1 - x0, 1), max(y1 - y0, 1))
    if factor == 1:
        return pyramid.render_image(window)
    pose = np.array([[factor, 0, (x0 + x1) / 2, 0, factor, (y0 + y1) / 2]], np.float32)
    half_extent = np.array([x1 - x0, y1 - y0], np.float32) / (2 * factor)
    ((_, image, _),) = pyramid.load_around_poses(pose, half_extent)
    return ~image[y0 // factor : -(-y1 // factor), x0 // factor : -(-x1 // factor)].astype(np.uint8)


def read_text_spans(repository: PageRepository, page_id: int) -> tuple[TextSpan, ...]:
    """Read the words of a page's text layer, with their boxes in page units."""
    return decode_text_spans(repository.read_blob(page_id, TEXT_BLOB))


def decode_text_spans(blob: bytes | None) -> tuple[TextSpan, ...]:
    """Decode a page's text blob, or None for a page without text."""
    from docspot.readers.page import TextSpan
    from docspot.storage.text_codec import decode_text

    words, boxes = decode_text(blob)
    return tuple(map(TextSpan, words, map(tuple, boxes.round(2).tolist()), strict=False))


def is_source_unchanged(page: PageInfo) -> bool:
    """Return whether the page's file exists and has the content that was indexed."""
    try:
        return _compute_cached_digest(page.document, compute_fingerprint(page.document)) == page.digest
    except OSError:
        return False


@lru_cache(maxsize=DIGEST_CACHE_SIZE)
def _compute_cached_digest(path: Path, fingerprint: str) -> str:
    """Hash a file. `fingerprint` is part of the cache key, so that a modified file is hashed again."""
    return compute_digest(path)


def render_page(context: SearchContext, page_id: int, box: Box | None, max_side: int | None) -> RgbImage:
    """Render a page from its file if that is unchanged, and else from the grayscale tiles in the index.

    Args:
        context: The open index.
        page_id: The page to render.
        box: The region in page units, or None for the full page.
        max_side: The maximum width and height of the result in pixels, or None for no limit.

    Returns:
        Shape (height, width, 3).
    """
    import numpy as np

    from docspot.readers.loader import render_region
    from docspot.readers.page import compute_pixel_window
    from docspot.utils.image import shrink_to_fit

    page = context.repository.get_page(page_id)
    if context.repository.kind == "graphs":
        raise BadQuery(f"{context.path} holds graphs, which have no images. Use an index of drawings.")
    try:
        has_other_coordinates = (
            page.is_outdated and page.document.suffix.lower() in RENDERED_COORDINATE_EXTENSIONS
        )
        if not has_other_coordinates and is_source_unchanged(page):
            return render_region(page.document, page.page, box, max_side, context.password)
    except UnreadableFile:
        pass  # for example, a protected PDF whose password was not given
    window = compute_pixel_window(box, page.page_size, page.pixels)
    image = read_gray_window(context.repository, page_id, window)
    return np.dstack([shrink_to_fit(image, max_side)] * 3)
