"""Gives indexed pages their sheet numbers and titles. Importing it loads no NumPy.

Indexing stores what a text layer or page label says. OCR of a title block runs on demand, and is cached.
"""

import json
from collections.abc import Sequence
from dataclasses import replace

from docspot.parallel.threads import map_in_threads
from docspot.search.context import SearchContext
from docspot.storage.page_cache import PageCache
from docspot.storage.page_repository import PageInfo
from docspot.storage.schema import SHEET_NAME_BLOB
from docspot.utils.progress import Progress, ProgressCallback

CACHE_NAME = "sheet-name-1"  # increment the number when a change to `docspot.sheets` alters what it reads


def attach_sheet_names(context: SearchContext, pages: Sequence[PageInfo]) -> list[PageInfo]:
    """Return `pages` with the names that the index holds."""
    if context.repository.kind != "drawings":
        return list(pages)
    page_ids = [page.id for page in pages]
    names = dict(context.repository.iter_blobs(page_ids, SHEET_NAME_BLOB))
    names |= PageCache(context.repository).read_entries(CACHE_NAME, page_ids)
    return [_set_name(page, names[page.id]) if page.id in names else page for page in pages]


def recognize_sheet_names(
    context: SearchContext, pages: Sequence[PageInfo], progress: ProgressCallback
) -> list[PageInfo]:
    """Return `pages` with their names, and read the title blocks that gave the index no number."""
    from docspot.search.labeling.page_loader import open_page_text
    from docspot.sheets.title_block import SheetName, parse_title_block, recognize_sheet_name

    if context.repository.kind != "drawings":
        return list(pages)
    named_pages = {page.id: page for page in attach_sheet_names(context, pages)}
    cache = PageCache(context.repository)
    cached_ids = cache.read_entries(CACHE_NAME, list(named_pages)).keys()
    pending = [page for page in named_pages.values() if not page.sheet_number and page.id not in cached_ids]

    def read_name(page: PageInfo) -> SheetName:
        with open_page_text(context.repository, page) as text:
            name = parse_title_block(text.layer, text.size)  # release 0.1.0 stored no names
            return name if name.number else recognize_sheet_name(text, name)

    names = map_in_threads(read_name, pending, context.jobs)
    for done_count, (page, name) in enumerate(zip(pending, names, strict=True), 1):
        cache.write_entries(CACHE_NAME, {page.id: name.to_bytes()})
        named_pages[page.id] = _set_name(page, name.to_bytes())
        progress(Progress(done_count, len(pending), "reading"))
    return list(named_pages.values())


def _set_name(page: PageInfo, blob: bytes) -> PageInfo:
    number, title = json.loads(blob)
    return replace(page, sheet_number=number, sheet_title=title)
