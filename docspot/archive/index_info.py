"""A summary of an index, and the JSON records of `docspot info`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docspot.storage.document_repository import DocumentRepository, SkippedItem
from docspot.storage.page_repository import IndexKind, PageInfo, PageRepository


@dataclass(frozen=True)
class IndexInfo:
    """The result of `Archive.info`."""

    path: Path
    kind: IndexKind | None
    documents: int  # number of documents with an indexed page
    pages: int  # number of indexed pages
    bytes: int  # size of the index file
    unfinished: int  # number of files that a running or interrupted `index` has not completed
    skipped: tuple[SkippedItem, ...]
    removed: tuple[SkippedItem, ...]
    format_version: int  # of the file; the next write migrates an older one


def read_index_info(repository: PageRepository) -> IndexInfo:
    """Summarize the contents of an index."""
    document_repository = DocumentRepository(repository)
    documents = document_repository.list_documents()
    skipped_items = document_repository.list_skipped()
    return IndexInfo(
        path=repository.path,
        kind=repository.kind,
        documents=sum(document.indexed_page_count > 0 for document in documents),
        pages=sum(document.indexed_page_count for document in documents),
        bytes=repository.path.stat().st_size,
        unfinished=sum(not document.is_complete for document in documents),
        skipped=tuple(item for item in skipped_items if item.cause != "removed"),
        removed=tuple(item for item in skipped_items if item.cause == "removed"),
        format_version=repository.format_version,
    )


def serialize_index_info(info: IndexInfo) -> dict[str, Any]:
    """Return the JSON record of `docspot info`. Its keys are public, and independent of the field names."""
    return {
        "path": info.path,
        "kind": info.kind,
        "documents": info.documents,
        "pages": info.pages,
        "bytes": info.bytes,
        "unfinished": info.unfinished,
        "skipped": [_serialize_skipped_item(item) for item in info.skipped],
        "removed": [_serialize_skipped_item(item) for item in info.removed],
        "format_version": info.format_version,
    }


def serialize_page_info(page: PageInfo) -> dict[str, Any]:
    """Return one JSON record of `docspot info --pages`."""
    return {
        "document": page.document,
        "page": page.page,
        "page_size": page.page_size,
        "pixels": page.pixels,
        "dpi": page.dpi,
        "digest": page.digest,
        "sheet": page.sheet_number,
        "sheet_title": page.sheet_title,
    }


def _serialize_skipped_item(item: SkippedItem) -> dict[str, Any]:
    return {"document": item.document, "page": item.page, "reason": item.reason, "cause": item.cause}
