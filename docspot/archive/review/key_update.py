"""Updates the page keys of saved decisions before and after pages are indexed, so that they keep matching.

Every update is optional. Without it, for example after a kill, a decision is flagged but never misapplied.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from docspot.archive.review.page_matching import (
    PageLookup,
    get_document_name,
    is_key_current,
    is_same_page_size,
)
from docspot.errors import BadIndex, DamagedIndex
from docspot.search.page_access import is_source_unchanged, read_gray_window
from docspot.storage.page_repository import PageInfo, PageRepository
from docspot.storage.review_repository import PageKey, ReviewRepository
from docspot.storage.schema import RENDERED_COORDINATE_EXTENSIONS
from docspot.utils.array_types import BoolArray

MASK_SIDE = 1500  # maximum pixels per side; an offset of 0.1% of the page then exceeds the tolerance of 1 px
MIN_MASK_COVERAGE = 0.98  # fraction of the old foreground that must lie on the new one
MAX_MASK_DENSITY = 0.5  # a denser foreground would cover any other
_MAX_FOREGROUND_LEVEL = 240  # gray level; a thin stroke is this faint after downsampling


class KeyUpdate:
    """The update around one change to the index."""

    def __init__(self, repository: PageRepository, review_repository: ReviewRepository) -> None:
        self._repository = repository
        self._review_repository = review_repository
        self._old_masks: dict[PageKey, BoolArray] = {}  # of the pages whose coordinates may change

    def prepare(self) -> None:
        """Complete the keys while their pages are still indexed."""
        self._refresh_keys()
        lookup = PageLookup(self._repository.list_pages())
        for key in self._review_repository.list_page_keys():
            page = lookup.find_page(key)
            if page and _may_change_coordinates(page) and is_key_current(key, page):
                with suppress(DamagedIndex):
                    scale = min(1, MASK_SIDE / max(page.pixels))
                    size = max(round(page.pixels[0] * scale), 1), max(round(page.pixels[1] * scale), 1)
                    self._old_masks[key] = self._read_mask(page, size)

    def finish(self) -> None:
        """Transform the decisions of pages that were read again, where the drawing has the same layout."""
        pages = self._repository.list_pages()
        lookup = PageLookup(pages)
        pages_by_document = defaultdict(list)
        for indexed_page in pages:
            pages_by_document[indexed_page.document].append(indexed_page)
        new_keys = {}
        for key, old_mask in self._old_masks.items():
            page = lookup.find_page(key)
            if page is None or page.digest != key.digest or is_key_current(key, page):
                continue
            coverages = {
                other: self._compute_coverage(old_mask, other) for other in pages_by_document[page.document]
            }
            best_page = max(coverages, key=lambda other: (coverages[other], other.page == key.page))
            if coverages[best_page] >= MIN_MASK_COVERAGE:
                new_keys[key] = lookup.build_key(best_page)
        self._save_keys(new_keys)
        self._refresh_keys()

    def _refresh_keys(self) -> None:
        """Give each key that still matches its page the page's present digests and number."""
        lookup = PageLookup(self._repository.list_pages())
        new_keys = {}
        for key in self._review_repository.list_page_keys():
            page = lookup.find_page(key)
            if page is None or not is_key_current(key, page):
                continue
            new_key = lookup.build_key(page)
            # A file under another path may be a copy, so the decisions keep their own path for its return.
            # Once the file changes, only its path can identify it.
            is_elsewhere = get_document_name(page) not in (key.document, key.relocated_document)
            if is_elsewhere and (not page.document.exists() or is_source_unchanged(page)):
                new_key = replace(new_key, document=key.document, copies=key.copies | new_key.copies)
            if new_key != key:
                new_keys[key] = new_key
        self._save_keys(new_keys)

    def _save_keys(self, new_keys: dict[PageKey, PageKey]) -> None:
        if new_keys:
            with suppress(BadIndex):  # the review file is read-only or locked
                self._review_repository.replace_page_keys(new_keys)

    def _compute_coverage(self, old_mask: BoolArray, page: PageInfo) -> float:
        """Return the fraction of `old_mask` on the foreground of `page`, when both fill the same frame."""
        height, width = old_mask.shape
        scaled_height = page.page_size[1] * width / page.page_size[0]
        if not (old_mask.any() and is_same_page_size((width, height), (width, scaled_height))):
            return 0
        mask = self._read_mask(page, (width, height))
        dilated_mask = cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8))
        return float(dilated_mask[old_mask].mean()) if dilated_mask.mean() <= MAX_MASK_DENSITY else 0

    def _read_mask(self, page: PageInfo, size: tuple[int, int]) -> BoolArray:
        """Return the foreground of `page`, resampled to `size` (width, height)."""
        image = read_gray_window(self._repository, page.id, (0, 0, *page.pixels))
        return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA) <= _MAX_FOREGROUND_LEVEL)


def _may_change_coordinates(page: PageInfo) -> bool:
    return page.is_outdated and page.document.suffix.lower() in RENDERED_COORDINATE_EXTENSIONS
