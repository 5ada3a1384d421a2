"""Recognizes a file as a revision of indexed pages before it is indexed, so that none counts twice."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from docspot.archive.archive import Archive
from docspot.archive.review.carry_over import may_be_same_sheet, store_pages
from docspot.comparison.pairing import normalize_label, pair_sheets
from docspot.comparison.sheet_store import PageLocation, StoredSheet, store_sheet
from docspot.difference.sheet_image import MAX_PIXELS
from docspot.errors import BadQuery, UnreadableFile
from docspot.readers.loader import count_pages, read_page
from docspot.sheets.title_block import parse_title_block
from docspot.storage.page_repository import PageInfo
from docspot.utils.progress import Progress, ProgressCallback

SHORTLIST_LENGTH = 4  # the most similar indexed pages that a page without a known number is registered with
_COPY_SUFFIX = re.compile(r" \(\d+\)$")  # browsers and the upload directory append it to a name in use


@dataclass(frozen=True)
class Revision:
    """A file that is not indexed, and the indexed pages that it seems to replace."""

    path: Path
    pairs: Sequence[tuple[PageInfo, int]]  # an indexed page, and the number of its revision in `path`
    documents: Sequence[Path]  # those of `pairs`, and those with the name of `path`


def find_revision(archive: Archive, path: Path, progress: ProgressCallback) -> Revision | None:
    """Compare `path` with the other indexed files by name, sheet number and content.

    Returns:
        None if nothing matches. Unreadable pages match nothing; indexing reports them.
    """
    pages = {page.id: page for page in archive.pages() if page.document != path}
    if not pages:
        return None
    try:
        page_count = count_pages(path, archive.password)
    except UnreadableFile:
        return None
    same_name_documents = {
        page.document for page in pages.values() if _get_base_name(page.document) == _get_base_name(path)
    }
    pages_by_number = defaultdict(list)
    for page in sorted(pages.values(), key=lambda page: page.document not in same_name_documents):
        pages_by_number[normalize_label(page.sheet_number)].append(page)
    has_unnumbered_page = bool(pages_by_number.pop("", None))

    pairs = []
    unpaired_sheets: list[StoredSheet] = []
    candidates: set[PageInfo] = set()
    with tempfile.TemporaryDirectory(prefix="docspot-") as directory:
        for page_number in range(1, page_count + 1):
            progress(Progress(page_number - 1, page_count, "comparing"))
            try:
                new_page = read_page(path, page_number, archive.password, max_pixels=MAX_PIXELS)
                name = parse_title_block(new_page.text, new_page.size, new_page.label)
                if same_number_pages := pages_by_number[normalize_label(name.number)]:
                    pairs.append((same_number_pages.pop(0), page_number))
                    continue
                if name.number and not has_unnumbered_page:
                    continue
                neighbors = archive.similar(new_page.image, SHORTLIST_LENGTH, progress=progress).neighbours
            except UnreadableFile, BadQuery:
                continue
            shortlist = [pages[item.page.id] for item in neighbors if item.page.id in pages]
            candidates.update(page for page in shortlist if may_be_same_sheet(page.sheet_number, name.number))
            image_path = Path(directory, f"new-{page_number}")
            unpaired_sheets.append(store_sheet(PageLocation(path, page_number), new_page, name, image_path))
        candidates.update(page for page in pages.values() if page.document in same_name_documents)
        candidates -= {page for page, _ in pairs}
        if unpaired_sheets:
            pairs += _pair_by_content(archive, candidates, unpaired_sheets, Path(directory))
    documents = sorted(same_name_documents | {page.document for page, _ in pairs})
    return Revision(path, sorted(pairs, key=lambda pair: pair[1]), documents) if documents else None


def remove_replaced_pages(archive: Archive, revision: Revision, *, whole_documents: bool) -> None:
    """Remove the paired pages or their whole documents. Indexing the revision then moves their decisions."""
    if whole_documents:
        archive.remove(revision.documents)
        return
    for document in revision.documents:
        if page_numbers := [page.page for page, _ in revision.pairs if page.document == document]:
            archive.remove(document, page_numbers)


def _get_base_name(path: Path) -> tuple[str, str]:
    return _COPY_SUFFIX.sub("", path.stem).casefold(), path.suffix.casefold()


def _pair_by_content(
    archive: Archive, candidates: set[PageInfo], new_sheets: Sequence[StoredSheet], directory: Path
) -> list[tuple[PageInfo, int]]:
    old_sheets = store_pages(archive.repository, sorted(candidates, key=lambda page: page.id), directory)
    old_pages = list(old_sheets)
    matches = (
        (old_pages[pair.old_index], new_sheets[pair.new_index].sheet)
        for pair in pair_sheets(list(old_sheets.values()), new_sheets, archive.jobs)
    )
    return [(page, new.page) for page, new in matches if may_be_same_sheet(page.sheet_number, new.number)]
