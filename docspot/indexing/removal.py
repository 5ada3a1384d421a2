"""Removing documents or single pages from an index until they are restored. No file is modified."""

from collections.abc import Collection, Iterable
from pathlib import Path

from docspot.errors import UsageError
from docspot.indexing.derived_indexes import are_derived_indexes_stale, update_derived_indexes
from docspot.indexing.discovery import PathsLike, normalize_paths
from docspot.indexing.results import RemovalResult
from docspot.storage.document_repository import ALL_PAGES, Document, DocumentRepository, SkippedItem
from docspot.storage.page_repository import PageRepository


def remove_paths(repository: PageRepository, paths: PathsLike, pages: Collection[int]) -> RemovalResult:
    """Remove the documents at and under `paths`, or only the page numbers `pages` if there are any."""
    document_repository = DocumentRepository(repository)
    with document_repository.lock_for_writing():
        documents_by_path = _group_documents(document_repository.list_documents(), normalize_paths(paths))
        for path, documents in documents_by_path.items():
            if pages and documents:
                _validate_page_numbers(path, documents[0], pages)
        selected = {document for documents in documents_by_path.values() for document in documents}
        deleted_count = 0
        with repository.transaction():
            for document in selected:
                for page_number in pages or [ALL_PAGES]:
                    reason = _format_removal_reason(document.path, page_number)
                    deleted_count += document_repository.mark_skipped(
                        document, page_number, "removed", reason
                    )
            if are_derived_indexes_stale(repository):
                update_derived_indexes(repository)
    skipped = tuple(
        SkippedItem(path, None, f"{path} is not in the index. `docspot info --pages` lists its contents.")
        for path, documents in documents_by_path.items()
        if not documents
    )
    return RemovalResult(len(selected), deleted_count, skipped)


def _group_documents(documents: Iterable[Document], paths: Iterable[Path]) -> dict[Path, list[Document]]:
    """Map each of `paths` to the documents at or under it."""
    documents_by_path: dict[Path, list[Document]] = {path: [] for path in paths}
    for document in documents:
        for path in documents_by_path.keys() & {document.path, *document.path.parents}:
            documents_by_path[path].append(document)
    return documents_by_path


def _validate_page_numbers(path: Path, document: Document, page_numbers: Collection[int]) -> None:
    if document.path != path:
        raise UsageError(f"{path} is a directory. Name the file whose pages are to be removed.")
    for number in page_numbers:
        if not 1 <= number <= (document.page_count or 0):
            raise UsageError(f"{path} has no page {number} in the index. `docspot info --pages` lists them.")


def _format_removal_reason(path: Path, page_number: int) -> str:
    subject = path if page_number == ALL_PAGES else f"{path}, page {page_number},"
    return f"{subject} was removed. `docspot index PATH --restore` restores it."
