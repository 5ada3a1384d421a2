"""Matches each saved decision to an indexed page, by the page's content and the path of its file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq
from pathlib import PureWindowsPath

import numpy as np

from docspot.storage.page_repository import PageInfo
from docspot.storage.review_repository import Decision, PageKey
from docspot.storage.schema import FITTED_COORDINATE_EXTENSIONS, RENDERED_COORDINATE_EXTENSIONS
from docspot.utils.array_types import Box
from docspot.utils.naming import replace_surrogates

PAGE_SIZE_TOLERANCE = 0.01  # fraction of a side; scans of one paper size differ by less


@dataclass(frozen=True)
class MatchedDecisions:
    """Decisions grouped by the state of their page, oldest first. The dictionaries are keyed by page id."""

    current: dict[int, list[Decision]] = field(default_factory=dict)
    stale: dict[int, list[Decision]] = field(default_factory=dict)  # the page's content has changed since
    orphaned: list[Decision] = field(default_factory=list)  # the page is not in the index
    global_exclusions: list[Decision] = field(default_factory=list)  # apply to every page of one size

    def get_excluded_areas(self, page: PageInfo) -> list[Decision]:
        """Return the exclusions that apply to `page`."""
        page_areas = [decision for decision in self.current.get(page.id, ()) if decision.verdict == "exclude"]
        global_areas = [
            area
            for area in self.global_exclusions
            if is_same_page_size(area.page_key.page_size, page.page_size)
        ]
        return page_areas + global_areas


class PageLookup:
    """The indexed pages by document and by content."""

    def __init__(self, pages: Iterable[PageInfo]) -> None:
        self._pages_by_document: dict[str, list[PageInfo]] = defaultdict(list)
        self._pages_by_file_digest: dict[tuple[str, int], list[PageInfo]] = defaultdict(list)
        self._pages_by_content: dict[str, list[PageInfo]] = defaultdict(list)
        for page in pages:
            self._pages_by_document[get_document_name(page)].append(page)
            self._pages_by_file_digest[page.digest, page.page].append(page)
            if page.content_digest:
                self._pages_by_content[page.content_digest].append(page)

    def build_key(self, page: PageInfo) -> PageKey:
        """Build the key that identifies `page` in the review file, and tells it from its copies."""
        copies = {
            (get_document_name(other), other.page)
            for other in self._find_by_content(page.digest, page.page, page.content_digest)
            if other.id != page.id
        }
        return build_page_key(page, frozenset(copies))

    def find_page(self, key: PageKey) -> PageInfo | None:
        """Return the page that `key` refers to, whose content may have changed, or None if it is absent.

        The file at the key's path takes precedence. A page in another file must have the same content, and
        must not be a copy that was indexed beside the original: an equal file name proves nothing.
        """
        candidates = self._find_by_content(key.digest, key.page, key.content_digest)
        for document in (key.document, key.relocated_document):
            if document_pages := self._pages_by_document.get(document):
                equal_pages = [page for page in candidates if get_document_name(page) == document]
                same_number_page = next((page for page in document_pages if page.page == key.page), None)
                return _select_equal_page(key, equal_pages) or same_number_page
        copy_documents = {document for document, _ in key.copies} - {key.document, key.relocated_document}
        pages_by_document = defaultdict(list)
        for page in candidates:
            if (document := get_document_name(page)) not in copy_documents:
                pages_by_document[document].append(page)
        if not pages_by_document:
            return None
        document = max(pages_by_document, key=lambda other: _count_common_suffix_parts(key.document, other))
        return _select_equal_page(key, pages_by_document[document])

    def _find_by_content(self, file_digest: str, page_number: int, content_digest: str) -> list[PageInfo]:
        """Return the pages with `content_digest`, and those with `page_number` in an identical file."""
        pages = {
            *self._pages_by_file_digest.get((file_digest, page_number), ()),
            *self._pages_by_content.get(content_digest, ()),
        }
        return sorted(pages, key=lambda page: (page.page, page.id))


def get_document_name(page: PageInfo) -> str:
    """Return the path of the page's file as the review file stores it."""
    return replace_surrogates(str(page.document))


def build_page_key(page: PageInfo, copies: frozenset[tuple[str, int]] = frozenset()) -> PageKey:
    """Build the key of `page`. `PageLookup.build_key` also finds its `copies`."""
    return PageKey(
        get_document_name(page),
        page.page,
        page.digest,
        page.page_size,
        page.content_digest,
        page.reader_version,
        copies,
    )


def is_same_page_size(reference: tuple[float, float], size: tuple[float, float]) -> bool:
    """Return whether the width and height in `size` are within PAGE_SIZE_TOLERANCE of `reference`."""
    return (
        abs(reference[0] - size[0]) <= PAGE_SIZE_TOLERANCE * reference[0]
        and abs(reference[1] - size[1]) <= PAGE_SIZE_TOLERANCE * reference[1]
    )


def is_key_current(key: PageKey, page: PageInfo) -> bool:
    """Return whether `page` has the content and the coordinates that it had when `key` was built."""
    has_same_size = np.allclose(key.page_size, page.page_size, rtol=0, atol=0.01)
    if key.content_digest and key.content_digest == page.content_digest:
        return has_same_size
    if (key.digest, key.page) != (page.digest, page.page):
        return False
    is_fitted = page.document.suffix.lower() in FITTED_COORDINATE_EXTENSIONS
    return has_same_size and (key.reader_version == page.reader_version or not is_fitted)


def rescale_decision_box(decision: Decision, page: PageInfo) -> Box:
    """Scale a decision's box to the changed `page`, which may have been scanned at another resolution."""
    scale = np.divide(page.page_size, decision.page_key.page_size)
    x0, y0, x1, y1 = (np.tile(scale, 2) * decision.box).tolist()
    return x0, y0, x1, y1


def match_decisions_to_pages(decisions: Collection[Decision], pages: Iterable[PageInfo]) -> MatchedDecisions:
    """Match decisions to `pages`. One follows its page's content, and is stale if that has changed."""
    matched = MatchedDecisions()
    if not decisions:
        return matched
    lookup = PageLookup(pages)
    matches_by_key = {}
    for key in {decision.page_key for decision in decisions}:
        page = lookup.find_page(key)
        matches_by_key[key] = page, page is not None and is_key_current(key, page)
    for decision in decisions:
        page, is_current = matches_by_key[decision.page_key]
        if decision.verdict == "exclude-all" and (
            is_current or not _is_rendered_again(decision.page_key, page)
        ):
            matched.global_exclusions.append(decision)
        elif page is None:
            matched.orphaned.append(decision)
        else:
            group = matched.current if is_current else matched.stale
            group.setdefault(page.id, []).append(decision)
    return matched


def _is_rendered_again(key: PageKey, page: PageInfo | None) -> bool:
    """Return whether another reader, which may use other coordinates, has read the unchanged file."""
    return (
        page is not None
        and page.document.suffix.lower() in RENDERED_COORDINATE_EXTENSIONS
        and key.digest == page.digest
        and key.reader_version != page.reader_version
    )


def _select_equal_page(key: PageKey, pages: Sequence[PageInfo]) -> PageInfo | None:
    """Select among the `pages` of one file that have the key's content, which may repeat within a file."""
    same_number_page = next((page for page in pages if page.page == key.page), None)
    if same_number_page and same_number_page.digest == key.digest:
        return same_number_page
    old_numbers = sorted({key.page, *(number for document, number in key.copies if document == key.document)})
    if len(pages) == len(old_numbers) or (len(pages) > len(old_numbers) and not same_number_page):
        return pages[old_numbers.index(key.page)]
    return same_number_page


def _count_common_suffix_parts(path: str, other_path: str) -> int:
    """Count the equal trailing components of two POSIX or Windows paths."""
    parts, other_parts = (PureWindowsPath(text).parts[::-1] for text in (path, other_path))
    return sum(takewhile(bool, map(eq, parts, other_parts, strict=False)))
