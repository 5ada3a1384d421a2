"""Notices about an index whose contents make a search result incomplete, or count a drawing twice."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from docspot.storage.document_repository import Document, DocumentRepository
from docspot.storage.page_repository import PageInfo, PageRepository

MAX_NAMED_ITEMS = 10  # in one notice, which states the number of the others


def describe_incomplete_documents(repository: PageRepository) -> list[str]:
    """Return a notice that names the files which a running or interrupted `index` has not finished."""
    descriptions = list(map(_describe_progress, DocumentRepository(repository).list_incomplete_documents()))
    if not descriptions:
        return []
    return [f"Results leave out pages that `docspot index` has not finished: {_join_items(descriptions)}."]


def describe_identical_documents(pages: Iterable[PageInfo]) -> list[str]:
    """Return a notice that names the files among `pages` whose bytes are identical."""
    documents_by_digest: dict[str, set[Path]] = defaultdict(set)
    for page in pages:
        documents_by_digest[page.digest].add(page.document)
    groups = [sorted(map(str, documents)) for documents in documents_by_digest.values() if len(documents) > 1]
    if not groups:
        return []
    names = _join_items([_join_items(group, " = ") for group in groups], "; ")
    return [f"Identical files are each counted: {names}. To count one, pass the others to `docspot remove`."]


def describe_outdated_pages(pages: Iterable[PageInfo]) -> list[str]:
    """Return a notice if an older reader, which may have missed symbols, produced any of `pages`."""
    if not (page_count := sum(page.is_outdated for page in pages)):
        return []
    return [f"An older docspot read {page_count:,} of the pages. Run `docspot index` to read them again."]


def _describe_progress(document: Document) -> str:
    if document.page_count is None:
        return str(document.path)
    return f"{document.path} ({document.indexed_page_count:,} of {document.page_count:,} pages indexed)"


def _join_items(items: Sequence[str], separator: str = ", ") -> str:
    omitted_count = len(items) - MAX_NAMED_ITEMS
    return separator.join(items[:MAX_NAMED_ITEMS]) + (
        f", and {omitted_count:,} more" if omitted_count > 0 else ""
    )
