"""Moves decisions to the next revision of their page, wherever the drawing under them is unchanged.

A decision on a changed area is flagged on the new page. Without this step, every decision stays flagged.
"""

import logging
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from docspot.archive.review.hit_matching import find_superseded_decisions
from docspot.archive.review.page_matching import (
    MatchedDecisions,
    PageLookup,
    match_decisions_to_pages,
    rescale_decision_box,
)
from docspot.comparison.pairing import normalize_label, pair_sheets
from docspot.comparison.sheet_store import PageLocation, StoredSheet, store_sheet
from docspot.difference.stroke_difference import Difference, compute_difference
from docspot.readers.page import Page, PageSize
from docspot.search.page_access import decode_gray_window, decode_text_spans, read_text_spans
from docspot.sheets.title_block import parse_title_block
from docspot.storage.page_repository import PageInfo, PageRepository
from docspot.storage.review_repository import Decision, PageImage, PageKey, ReviewRepository
from docspot.storage.schema import TEXT_BLOB, TILES_BLOB
from docspot.utils.array_types import FloatArray
from docspot.utils.boxes import compute_iou

_MIN_UNMOVED_IOU = 0.8  # between a flagged decision's box and its transformed box

_logger = logging.getLogger("docspot")


class _IndexChange(NamedTuple):
    old_digests: set[str]  # the content digests of the pages before the change
    pages: Sequence[PageInfo]  # after the change
    matched: MatchedDecisions  # to `pages`


def carry_over_decisions(
    repository: PageRepository,
    review_repository: ReviewRepository,
    old_pages: Sequence[PageInfo],
    jobs: int | None,
) -> None:
    """Compare each saved page image with the pages that may be its revision, and move its decisions.

    `old_pages` are the pages that the index held before the change.
    """
    pages = repository.list_pages()
    matched = match_decisions_to_pages(review_repository.read_contents().decisions, pages)
    change = _IndexChange({page.content_digest for page in old_pages}, pages, matched)
    saved_digests = review_repository.list_page_images()
    pending: dict[PageKey, list[Decision]] = defaultdict(list)
    for decision in matched.orphaned + [item for group in matched.stale.values() for item in group]:
        if decision.page_key.content_digest in saved_digests:
            pending[decision.page_key].append(decision)

    with tempfile.TemporaryDirectory(prefix="docspot-") as directory:
        old_sheets = {}
        for index, key in enumerate(pending if pages else ()):
            if image := review_repository.read_page_image(key.content_digest):
                location = PageLocation(Path(key.document), key.page)
                old_sheets[key] = _store_image(
                    location, key.page_size, image, Path(directory, f"old-{index}")
                )
        lookup = PageLookup(pages)
        for select_pages in _select_new_pages, _select_replacements:
            candidates = select_pages(repository, old_sheets, change) if old_sheets else []
            new_sheets = store_pages(repository, candidates, Path(directory))
            keys, candidates = list(old_sheets), list(new_sheets)
            for pair in pair_sheets(list(old_sheets.values()), list(new_sheets.values()), jobs):
                key, page = keys[pair.old_index], candidates[pair.new_index]
                old, new = old_sheets[key], new_sheets[page]
                if may_be_same_sheet(old.sheet.number, new.sheet.number):
                    difference = compute_difference(old.load_image(), new.load_image(), pair.match.matrix)
                    existing = matched.current.get(page.id, [])
                    _move_decisions(review_repository, pending.pop(key), difference, page, lookup, existing)
                    del old_sheets[key]
    review_repository.delete_page_images(saved_digests - {key.content_digest for key in pending})


def _store_image(location: PageLocation, page_size: PageSize, image: PageImage, path: Path) -> StoredSheet:
    page = Page(decode_gray_window(image.tiles), page_size, image.dpi, decode_text_spans(image.text))
    return store_sheet(location, page, parse_title_block(page.text, page_size), path)


def store_pages(
    repository: PageRepository, pages: Sequence[PageInfo], directory: Path
) -> dict[PageInfo, StoredSheet]:
    """Reduce indexed pages for comparison, and write their pixels to `directory`."""
    sheets = {}
    for page in pages:
        if TILES_BLOB in (blobs := repository.read_blobs(page.id, TILES_BLOB, TEXT_BLOB)):
            image = PageImage(page.dpi, blobs[TILES_BLOB], blobs.get(TEXT_BLOB))
            location = PageLocation(page.document, page.page)
            sheets[page] = _store_image(location, page.page_size, image, directory / str(page.id))
    return sheets


def _read_number(repository: PageRepository, page: PageInfo) -> str:
    return normalize_label(parse_title_block(read_text_spans(repository, page.id), page.page_size).number)


def may_be_same_sheet(number: str, other_number: str) -> bool:
    """Return False for two different numbers: the floors of a building look like revisions of each other."""
    return not (number and other_number) or normalize_label(number) == normalize_label(other_number)


def _select_new_pages(
    repository: PageRepository, old_sheets: Mapping[PageKey, StoredSheet], change: _IndexChange
) -> list[PageInfo]:
    """Return the pages with new content, except those that have the number of another sheet."""
    old_digests, pages, matched = change
    numbers = {normalize_label(stored.sheet.number) for stored in old_sheets.values()}
    return [
        page
        for page in pages
        if page.content_digest not in old_digests
        and page.id not in matched.current
        and ("" in numbers or _read_number(repository, page) in {"", *numbers})
    ]


def _select_replacements(
    repository: PageRepository, old_sheets: Mapping[PageKey, StoredSheet], change: _IndexChange
) -> list[PageInfo]:
    """Return the earlier pages with the number of a sheet that has just left the index."""
    old_digests, pages, matched = change
    absent_keys = {decision.page_key for decision in matched.orphaned}
    keys = [key for key in old_sheets if key in absent_keys and key.content_digest in old_digests]
    numbers = {normalize_label(old_sheets[key].sheet.number) for key in keys} - {""}
    other_digests = old_digests - {key.content_digest for key in keys}
    return [
        page
        for page in pages
        if numbers and page.content_digest in other_digests and _read_number(repository, page) in numbers
    ]


def _move_decisions(
    review_repository: ReviewRepository,
    decisions: Sequence[Decision],
    difference: Difference,
    page: PageInfo,
    lookup: PageLookup,
    existing: Sequence[Decision],
) -> None:
    """Move `decisions` to `page` in one step. Those that `existing` decisions supersede are dropped."""
    current_key = lookup.build_key(page)
    flagged_key = replace(current_key, digest="", content_digest="")  # names the page, but never its content
    was_on_page = lookup.find_page(decisions[0].page_key) == page
    moved = {}
    for decision in decisions:
        box, missing_fraction, extra_fraction, is_moved_alone = difference.locate_old_box(decision.box)
        x0, y0, x1, y1 = np.clip(box, 0, page.page_size * 2).tolist()
        is_unchanged = not (missing_fraction or extra_fraction or is_moved_alone) and x0 < x1 and y0 < y1
        if is_unchanged:
            moved[decision] = replace(decision, page_key=current_key, box=(x0, y0, x1, y1))
            continue
        # A flagged decision keeps its key if possible, so that it applies again if the old file returns.
        iou = compute_iou(np.array([box]), np.array([rescale_decision_box(decision, page)]))[0, 0]
        if not was_on_page or iou < _MIN_UNMOVED_IOU:
            moved[decision] = replace(decision, page_key=flagged_key, box=box)
    if not moved:
        return
    no_hits: dict[int, FloatArray] = defaultdict(lambda: np.empty((0, 4)))
    is_superseded = find_superseded_decisions(list(moved.values()), existing, no_hits)
    with review_repository.begin_step("carry decisions over to a revised sheet") as step:
        for (decision, new_decision), is_dropped in zip(moved.items(), is_superseded, strict=True):
            step.delete_decision(decision.id)
            if not is_dropped:
                step.add_decision(new_decision)
    carried_count = sum(decision.page_key is current_key for decision in moved.values())
    _logger.warning(
        "%s, page %d, was revised. Of its decisions (%d), %d lie on unchanged areas and still apply.",
        page.document,
        page.page,
        len(decisions),
        carried_count,
    )
