"""Short, unique labels for documents and pages."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Protocol

from docspot.storage.page_repository import PageInfo
from docspot.utils.naming import replace_surrogates


class PageLike(Protocol):
    @property
    def document(self) -> Path: ...

    @property
    def page(self) -> int: ...


def build_document_labels(pages: Collection[PageLike]) -> dict[Path, str]:
    """Label each document of `pages` with the shortest suffix of its path that is unique."""
    suffix_lengths = dict.fromkeys((page.document for page in pages), 1)
    while True:
        suffixes = {document: document.parts[-length:] for document, length in suffix_lengths.items()}
        suffix_counts = Counter(suffixes.values())
        ambiguous_documents = [document for document, suffix in suffixes.items() if suffix_counts[suffix] > 1]
        if not ambiguous_documents:
            break
        for document in ambiguous_documents:
            suffix_lengths[document] += 1
    return {document: replace_surrogates(Path(*suffix).as_posix()) for document, suffix in suffixes.items()}


def list_page_labels(pages: Collection[PageLike]) -> list[str]:
    """Return each page's document label, with the page number if the document has several pages."""
    labels = build_document_labels(pages)
    multipage_documents = {page.document for page in pages if page.page > 1}
    return [
        labels[page.document] + (f", page {page.page}" if page.document in multipage_documents else "")
        for page in pages
    ]


def build_page_labels(pages: Collection[PageInfo]) -> dict[int, str]:
    """Map each page id to its label."""
    return {page.id: label for page, label in zip(pages, list_page_labels(pages), strict=True)}


def build_sheet_labels(pages: Collection[PageInfo]) -> dict[int, str]:
    """Map each page id to its sheet number and title, if it has a number, and then its label."""
    labels = build_page_labels(pages)
    for page in pages:
        if page.sheet_number:
            name = replace_surrogates(f"{page.sheet_number} {page.sheet_title}".strip())
            labels[page.id] = f"{name} ({labels[page.id]})"
    return labels
