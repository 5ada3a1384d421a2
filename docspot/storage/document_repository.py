"""The documents of an index, their indexing state, and the files and pages that were skipped."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from docspot.storage.blob_integrity import compute_checksum, compute_content_digest
from docspot.storage.connection import acquire_writer_lock
from docspot.storage.migration import migrate_index
from docspot.storage.page_repository import PageRecord, PageRepository, get_min_reader_version
from docspot.storage.path_mapping import decode_path, encode_path, resolve_stored_path
from docspot.storage.schema import HOME_SETTING, READER_VERSION
from docspot.utils.naming import replace_surrogates

ALL_PAGES = 0  # the page number that stands for an entire document
_PATH_PLACEHOLDER = "{file}"  # replaces the path in a stored reason, which then stays valid after a move

type SkipCause = Literal["removed", "locked", "unopened", "failed"]
_FAILURE_CAUSES: tuple[SkipCause, ...] = ("locked", "unopened", "failed")


@dataclass(frozen=True, slots=True)
class Document:
    """A file that the index tracks."""

    id: int
    path: Path
    fingerprint: str  # "size:mtime:ctime", which detects a change without reading the file
    digest: str  # SHA-256 of the file
    page_count: int | None  # None until the pages are counted
    indexed_page_count: int
    is_complete: bool  # every page is either indexed or skipped

    @property
    def byte_count(self) -> int:
        """The file size, or 0 if there is no fingerprint."""
        return int(self.fingerprint.partition(":")[0] or 0)


@dataclass(frozen=True)
class SkippedItem:
    """A file, or one page of it, that is not in the index."""

    document: Path
    page: int | None  # None for the entire file
    reason: str  # a message that names the file and says how to recover
    cause: SkipCause = "failed"


class DocumentRepository:
    """The document tables of an index. Call the methods that write inside `lock_for_writing`."""

    def __init__(self, page_repository: PageRepository) -> None:
        self.page_repository = page_repository

    def list_documents(self) -> list[Document]:
        """Return all documents, sorted by stored path."""
        return self._select_documents("TRUE")

    def list_incomplete_documents(self) -> list[Document]:
        """Return the documents with a page that is neither indexed nor skipped. It suits every search."""
        condition = "page_count IS NOT (SELECT count(*) FROM pages WHERE document = documents.id)"
        return [document for document in self._select_documents(condition) if not document.is_complete]

    def _select_documents(self, condition: str) -> list[Document]:
        moved_roots = self.page_repository.find_moved_roots()
        rows = self.page_repository.execute(
            f"""SELECT id, path, stamp, digest, page_count,
                (SELECT count(*) FROM pages WHERE document = documents.id),
                (SELECT count(*) FROM omissions WHERE document = documents.id AND number <= page_count
                    AND number NOT IN (SELECT number FROM pages WHERE document = documents.id)),
                EXISTS (SELECT 1 FROM omissions WHERE document = documents.id AND number = ?)
            FROM documents WHERE {condition} ORDER BY path""",
            (ALL_PAGES,),
        )
        documents = []
        for row_id, stored_path, fingerprint, digest, page_count, indexed, skipped, is_skipped in rows:
            path = resolve_stored_path(stored_path, moved_roots)
            is_complete = bool(is_skipped) or page_count == indexed + skipped
            documents.append(Document(row_id, path, fingerprint, digest, page_count, indexed, is_complete))
        return documents

    def list_skipped(self) -> list[SkippedItem]:
        """Return all skipped and removed items, sorted by stored path and page number."""
        moved_roots = self.page_repository.find_moved_roots()
        rows = self.page_repository.execute(
            "SELECT path, number, reason, cause FROM omissions JOIN documents ON id = document ORDER BY 1, 2"
        )
        items = []
        for stored_path, page_number, stored_reason, cause in rows:
            path = resolve_stored_path(stored_path, moved_roots)
            reason = stored_reason.replace(_PATH_PLACEHOLDER, str(path))
            items.append(SkippedItem(path, None if page_number == ALL_PAGES else page_number, reason, cause))
        return items

    def list_pending_pages(self, document: Document, page_count: int) -> list[int]:
        """Return the page numbers up to `page_count` that are missing or outdated, and not skipped."""
        sql = """SELECT number FROM pages WHERE document = ?1 AND reader_version >= ?2
            UNION SELECT number FROM omissions WHERE document = ?1"""
        rows = self.page_repository.execute(sql, (document.id, get_min_reader_version(document.path)))
        processed = {number for (number,) in rows}
        return [number for number in range(1, page_count + 1) if number not in processed]

    def list_pending_documents(self) -> list[Document]:
        """Return the documents that are incomplete, or have an outdated page that is not skipped."""
        sql = """SELECT document, min(reader_version) FROM pages WHERE reader_version < ? AND NOT EXISTS (
            SELECT 1 FROM omissions WHERE document = pages.document AND number IN (pages.number, ?))
            GROUP BY document"""
        reader_versions = dict(self.page_repository.execute(sql, (READER_VERSION, ALL_PAGES)))
        return [
            document
            for document in self.list_documents()
            if not document.is_complete
            or reader_versions.get(document.id, READER_VERSION) < get_min_reader_version(document.path)
        ]

    def list_mount_points(self) -> list[Path]:
        """Return the mount points and directory symlinks that earlier runs found under the roots."""
        rows = self.page_repository.execute("SELECT path FROM roots WHERE is_mount")
        return [Path(decode_path(path)) for (path,) in rows]

    @contextmanager
    def lock_for_writing(self) -> Iterator[None]:
        """Hold the writer lock. First migrate an older format, and update the paths of a moved index."""
        repository = self.page_repository
        with acquire_writer_lock(repository.path):
            migrate_index(repository)
            directory = encode_path(repository.path.parent)
            if repository.get_setting(HOME_SETTING) != directory:
                with repository.transaction():
                    self._rewrite_paths(repository.find_moved_roots())
                    repository.set_setting(HOME_SETTING, directory)
            yield

    def insert_roots(self, roots: Iterable[Path], mount_points: Iterable[Path]) -> None:
        """Record the paths given to `index`, and the mount points under them."""
        root_rows = [(encode_path(path),) for path in roots]
        mount_rows = [(encode_path(path),) for path in mount_points]
        self.page_repository.execute_many("INSERT OR IGNORE INTO roots VALUES (?, 0)", root_rows)
        self.page_repository.execute_many("REPLACE INTO roots VALUES (?, 1)", mount_rows)

    def insert_document(self, path: Path, fingerprint: str, digest: str) -> Document:
        sql = "INSERT INTO documents (path, stamp, digest, reader_version) VALUES (?, ?, ?, ?)"
        row_id = self.page_repository.insert_row(
            sql, (encode_path(path), fingerprint, digest, READER_VERSION)
        )
        return Document(
            row_id, path, fingerprint, digest, page_count=None, indexed_page_count=0, is_complete=False
        )

    def update_document(self, document: Document, path: Path, fingerprint: str) -> None:
        """Set the path and fingerprint of a document whose content is unchanged."""
        sql = "UPDATE documents SET path = ?, stamp = ? WHERE id = ?"
        self.page_repository.execute(sql, (encode_path(path), fingerprint, document.id))
        if path != document.path:
            self.page_repository.increment_generation()

    def reset_document(self, document: Document, fingerprint: str, digest: str) -> None:
        """Delete the pages and failures of a document whose content changed. Keep the user's removals."""
        self.delete_pages(document, ALL_PAGES)
        self.clear_skipped(document, _FAILURE_CAUSES)
        sql = "UPDATE documents SET stamp = ?, digest = ?, page_count = NULL WHERE id = ?"
        self.page_repository.execute(sql, (fingerprint, digest, document.id))

    def delete_document(self, document: Document) -> None:
        self.delete_pages(document, ALL_PAGES)
        self.page_repository.execute("DELETE FROM documents WHERE id = ?", (document.id,))

    def set_page_count(self, document: Document, page_count: int) -> None:
        """Store `page_count`, and delete the pages beyond it, which an older reader may have found."""
        sql = "UPDATE documents SET page_count = ? WHERE id = ?"
        self.page_repository.execute(sql, (page_count, document.id))
        for page_number in range(page_count + 1, (document.page_count or 0) + 1):
            self.delete_pages(document, page_number)

    def insert_page(self, document: Document, page_number: int, record: PageRecord) -> None:
        """Store a page. It replaces an outdated one with the same number, under a new id."""
        if document.indexed_page_count:
            self.delete_pages(document, page_number)
        page_row = (document.id, page_number, *record.page_size, *record.pixels, record.dpi)
        page_id = self.page_repository.insert_row(
            "INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
            (*page_row, READER_VERSION, compute_content_digest(record.blobs)),
        )
        blob_rows = [(page_id, name, data) for name, data in record.blobs.items()]
        self.page_repository.execute_many("INSERT INTO blobs VALUES (?, ?, ?)", blob_rows)
        checksum_rows = [(page_id, name, compute_checksum(data)) for name, data in record.blobs.items()]
        self.page_repository.execute_many("INSERT INTO checksums VALUES (?, ?, ?)", checksum_rows)
        self.page_repository.increment_generation()

    def mark_skipped(self, document: Document, page_number: int, cause: SkipCause, reason: str) -> int:
        """Record a page as skipped, or the entire document if `page_number` is `ALL_PAGES`.

        Returns:
            The number of indexed pages that were deleted. Only the cause "removed" deletes pages.
        """
        stored_reason = replace_surrogates(reason.replace(str(document.path), _PATH_PLACEHOLDER))
        if page_number == ALL_PAGES:
            self.clear_skipped(document, _FAILURE_CAUSES)
        row = (document.id, page_number, cause, stored_reason)
        self.page_repository.execute("REPLACE INTO omissions VALUES (?, ?, ?, ?)", row)
        return self.delete_pages(document, page_number) if cause == "removed" else 0

    def clear_skipped(self, document: Document, causes: Iterable[SkipCause]) -> None:
        """Delete the skipped items of `document` with any of `causes`, so that they are indexed again."""
        sql = "DELETE FROM omissions WHERE document = ? AND cause = ?"
        self.page_repository.execute_many(sql, [(document.id, cause) for cause in causes])

    def clear_outdated_failures(self, paths: Collection[Path]) -> None:
        """Delete the failures that older readers recorded for the documents at `paths`."""
        sql = "SELECT id FROM documents WHERE reader_version < ? AND digest != ''"
        outdated_ids = {row_id for (row_id,) in self.page_repository.execute(sql, (READER_VERSION,))}
        if not outdated_ids:
            return
        with self.page_repository.transaction():
            for document in self.list_documents():
                if document.id in outdated_ids and document.path in paths:
                    self.clear_skipped(document, _FAILURE_CAUSES)
                    sql = "UPDATE documents SET reader_version = ? WHERE id = ?"
                    self.page_repository.execute(sql, (READER_VERSION, document.id))

    def delete_page(self, page_id: int) -> None:
        with self.page_repository.transaction():
            self.page_repository.execute("DELETE FROM pages WHERE id = ?", (page_id,))
            self.page_repository.increment_generation()

    def delete_pages(self, document: Document, page_number: int) -> int:
        """Delete one page, or all if `page_number` is `ALL_PAGES`, and return the number deleted."""
        sql = "DELETE FROM pages WHERE document = ? AND ? IN (number, ?)"
        self.page_repository.execute(sql, (document.id, page_number, ALL_PAGES))
        deleted_count = int(self.page_repository.fetch_value("SELECT changes()"))
        if deleted_count:
            self.page_repository.increment_generation()
        return deleted_count

    def _rewrite_paths(self, moved_roots: Mapping[bytes, Path]) -> None:
        for table in ("documents", "roots"):
            rows = self.page_repository.execute(f"SELECT rowid, path FROM {table}")
            updates = [(encode_path(resolve_stored_path(path, moved_roots)), row_id) for row_id, path in rows]
            sql = f"UPDATE OR REPLACE {table} SET path = ? WHERE rowid = ?"
            self.page_repository.execute_many(sql, updates)
