"""Creating and opening an index file, and reading its pages, blobs and settings."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import Any, Literal, Self

from docspot.errors import BadIndex, DamagedIndex
from docspot.file_types import DRAWING_EXTENSIONS, GRAPH_EXTENSIONS
from docspot.storage.blob_integrity import compute_checksum, is_blob_intact
from docspot.storage.connection import (
    Database,
    acquire_writer_lock,
    build_damaged_index_error,
    build_not_an_index_error,
)
from docspot.storage.path_mapping import encode_path, find_moved_roots, resolve_stored_path
from docspot.storage.schema import (
    CHECKSUM_SETTING,
    GENERATION_SETTING,
    HOME_SETTING,
    INDEX_FORMAT,
    INITIAL_READER_VERSION,
    KIND_SETTING,
    MIN_READER_VERSIONS,
    READER_VERSION,
    REFRESHED_SETTING,
)

type IndexKind = Literal["drawings", "graphs"]

PAGES_PER_QUERY = 200
_MARK_TIMEOUT_SECONDS = 1.0  # for recording a damaged page; longer than a writer's commit


@dataclass(frozen=True, slots=True)
class PageInfo:
    """An indexed page. In an index of graphs it is one graph, and its sizes are zero."""

    id: int  # never reused
    document: Path
    page: int  # page number, from 1
    page_size: tuple[float, float]  # width and height in page units, as a viewer shows them
    pixels: tuple[int, int]  # width and height of the analyzed image
    digest: str  # SHA-256 of the document
    dpi: float | None = None  # resolution of the analyzed image
    content_digest: str = ""  # SHA-256 of the analyzed image; empty in an index of format 3
    reader_version: int = READER_VERSION
    # As printed in the title block; empty if unknown. The repository leaves them to `search.sheet_names`.
    sheet_number: str = field(default="", compare=False)
    sheet_title: str = field(default="", compare=False)

    @property
    def is_outdated(self) -> bool:
        """Whether the current reader may give another result, so that `index` reads the page again."""
        return self.reader_version < get_min_reader_version(self.document)


@dataclass(frozen=True)
class PageRecord:
    """The result of analyzing a page. The blobs are opaque to the repository; see `PageInfo` for units."""

    blobs: Mapping[str, bytes]
    page_size: tuple[float, float] = (0, 0)
    pixels: tuple[int, int] = (0, 0)
    dpi: float | None = None
    notice: str | None = None  # a warning that is logged once and not stored


class PageRepository(Database):
    """An open index file. It is thread-safe."""

    # The generation and the result of the last `list_pages`, in one attribute so that updates are atomic.
    _page_cache: tuple[int, list[PageInfo]] = (-1, [])
    _is_migration_committed = False

    @classmethod
    def open(cls, path: str | os.PathLike[str], create: bool = False) -> Self:
        """Open the index at `path`. If it is missing, create it or raise `BadIndex`, as `create` says."""
        repository = cls(Path(os.path.realpath(path)))
        if _is_missing_or_empty(repository.path):
            if not create:
                raise BadIndex(f"There is no index at {path}. Create one with: docspot index DIRECTORY")
            _create_index_file(repository.path)
        try:
            repository._check_format()
        except BadIndex:
            repository.close()
            raise
        return repository

    @property
    def format_version(self) -> int:
        """The format of the file. An older one is readable, and is migrated by the first writer."""
        return int(self.fetch_value("PRAGMA user_version"))

    @property
    def has_current_format(self) -> bool:
        if self._is_migration_committed:
            return True
        is_current = self.format_version == INDEX_FORMAT.version
        self._is_migration_committed = is_current and not self.in_transaction
        return is_current

    @property
    def kind(self) -> IndexKind | None:
        """The kind of the indexed documents, or None until files are added."""
        return self.get_setting(KIND_SETTING)

    @property
    def generation(self) -> int:
        """A counter that increases whenever a page is inserted, deleted or moved."""
        return int(self.get_setting(GENERATION_SETTING))

    def increment_generation(self) -> None:
        self.execute("UPDATE settings SET value = value + 1 WHERE key = ?", (GENERATION_SETTING,))

    def get_setting(self, key: str) -> Any:
        """Return the value of a setting, or None if it is not set."""
        return self.fetch_value("SELECT value FROM settings WHERE key = ?", (key,))

    def set_setting(self, key: str, value: bytes | str | float | None) -> None:
        self.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (key, value))

    def get_verified_setting(self, key: str) -> bytes | None:
        """Return a value from `set_verified_setting`, or raise `DamagedIndex` if it fails its checksum."""
        with self.transaction("DEFERRED"):
            if not self.is_setting_intact(key):
                raise DamagedIndex(
                    f"The {key} in {self.path} is damaged. Repair it with `docspot index --retry`, "
                    "and with the same --model if the index was built with one."
                )
            return self.get_setting(key)

    def set_verified_setting(self, key: str, value: bytes | None) -> None:
        """Store a blob with its checksum."""
        with self.transaction():
            self.set_setting(key, value)
            self.store_checksum(key, value or b"")

    def is_setting_intact(self, key: str) -> bool:
        return self.matches_checksum(key, self.get_setting(key) or b"")

    def store_checksum(self, name: str, data: bytes) -> None:
        """Store the checksum of `data` that belongs to no page."""
        self.set_setting(CHECKSUM_SETTING.format(name), compute_checksum(data))

    def matches_checksum(self, name: str, data: bytes) -> bool:
        """Return whether `data` has the checksum stored under `name`. Format 3 stored none."""
        return self.get_setting(CHECKSUM_SETTING.format(name)) in (None, compute_checksum(data))

    def count_pages(self) -> int:
        return int(self.fetch_value("SELECT count(*) FROM pages"))

    def list_pages(self) -> list[PageInfo]:
        """Return all pages sorted by path and page number, so independent of the insertion order."""
        generation = self.generation
        cached_generation, pages = self._page_cache
        if cached_generation != generation:
            pages = self._select_pages("ORDER BY path, number")
            if not self.in_transaction:  # an open transaction may still be rolled back
                self._page_cache = (generation, pages)
        return list(pages)

    def get_page(self, page_id: int) -> PageInfo:
        """Return the page with `page_id`, or raise `BadIndex` if it has been deleted."""
        pages = self._select_pages("WHERE pages.id = ?", (page_id,))
        if not pages:
            raise self.build_missing_page_error()
        return pages[0]

    def build_missing_page_error(self) -> BadIndex:
        return BadIndex(f"That page is no longer in {self.path}. Search again.")

    def read_blob(self, page_id: int, name: str) -> bytes | None:
        """Return one blob of a page, or None if the page lacks it or has been deleted."""
        return self.read_blobs(page_id, name).get(name)

    def read_blobs(self, page_id: int, *names: str) -> dict[str, bytes]:
        """Return the blobs of a page by name, in one transaction. Missing blobs are left out.

        Raises:
            DamagedIndex: One of the blobs fails its integrity check.
        """
        sql = self._build_blob_query("blobs.rowid", f"page = ? AND name IN ({format_placeholders(names)})")
        rows = self.fetch_blobs("blobs", "data", sql, (page_id, *names))
        return {name: self._verify_blob(page_id, name, checksum, data) for _, name, checksum, data in rows}

    def iter_blobs(self, page_ids: Sequence[int], name: str) -> Iterator[tuple[int, bytes]]:
        """Yield (page id, blob) for each of `page_ids` that has the blob `name`. Suits small blobs."""
        for batch in batched(page_ids, PAGES_PER_QUERY, strict=False):
            sql = self._build_blob_query("data", f"name = ? AND page IN ({format_placeholders(batch)})")
            for page_id, _, checksum, data in self.execute(sql, (name, *batch)):
                yield page_id, self._verify_blob(page_id, name, checksum, data)

    def is_page_intact(self, page_id: int) -> bool:
        """Return whether every blob of a page passes its integrity check."""
        rows = self.fetch_blobs(
            "blobs", "data", self._build_blob_query("blobs.rowid", "page = ?"), (page_id,)
        )
        return all(is_blob_intact(name, data, checksum) for _, name, checksum, data in rows)

    def list_damaged_page_ids(self) -> set[int]:
        """Return the pages that `mark_page_damaged` or the migration recorded."""
        return {page_id for (page_id,) in self.execute("SELECT id FROM pages WHERE is_damaged")}

    def mark_page_damaged(self, page_id: int) -> None:
        """Have the next `index` read a page again. Do nothing if the index is locked or read-only."""
        with suppress(BadIndex), closing(Database(self.path, _MARK_TIMEOUT_SECONDS)) as database:
            database.execute("UPDATE pages SET is_damaged = 1 WHERE id = ?", (page_id,))

    def find_moved_roots(self) -> dict[bytes, Path]:
        """Return the current path of each stored root that moved together with the index."""
        return find_moved_roots(self, self.get_setting(HOME_SETTING))

    def _build_blob_query(self, data_column: str, condition: str) -> str:
        """Return SQL that selects the page id, name, checksum and `data_column` of blobs."""
        if not self.has_current_format:
            return f"SELECT page, name, NULL, {data_column} FROM blobs WHERE {condition}"
        tables = "blobs LEFT JOIN checksums USING (page, name)"
        return f"SELECT page, name, checksum, {data_column} FROM {tables} WHERE {condition}"

    def _verify_blob(self, page_id: int, name: str, checksum: bytes | None, data: bytes) -> bytes:
        if is_blob_intact(name, data, checksum):
            return data
        page = self.get_page(page_id)
        self.mark_page_damaged(page_id)
        raise DamagedIndex(
            f"{page.document}, page {page.page}, is damaged in {self.path}. "
            f'Repair it with: docspot index --retry --index "{self.path}" "{page.document}"'
        )

    def _select_pages(self, clause: str, parameters: Sequence[Any] = ()) -> list[PageInfo]:
        """Return the pages that the SQL `clause` selects, resolving each distinct path once."""
        version_columns = (
            "content_digest, pages.reader_version"
            if self.has_current_format
            else f"'', {INITIAL_READER_VERSION}"
        )
        rows = self.execute(
            f"""SELECT pages.id, path, number, width, height, columns, rows, digest, dpi, {version_columns}
            FROM documents JOIN pages ON pages.document = documents.id {clause}""",
            parameters,
        )
        moved_roots = self.find_moved_roots()
        stored_paths = {row[1] for row in rows}
        paths = {stored_path: resolve_stored_path(stored_path, moved_roots) for stored_path in stored_paths}
        return [
            PageInfo(page_id, paths[path], number, (width, height), (pixel_width, pixel_height), *fields)
            for page_id, path, number, width, height, pixel_width, pixel_height, *fields in rows
        ]

    def _check_format(self) -> None:
        version = self.read_format_version(INDEX_FORMAT) if self.path.is_file() else None
        if version is None:
            raise build_not_an_index_error(self.path)
        if not INDEX_FORMAT.initial_version <= version <= INDEX_FORMAT.version:
            is_newer = version > INDEX_FORMAT.version
            hint = "Upgrade docspot." if is_newer else "Delete it and index the files again."
            raise BadIndex(
                f"{self.path} has index format {version}, and this docspot reads {INDEX_FORMAT.version}. "
                f"{hint}"
            )
        # SQLite detects a missing database page, but reads the rest of a partial one as zeros.
        with self.transaction("DEFERRED"):
            expected_size = self.fetch_value("PRAGMA page_count") * self.fetch_value("PRAGMA page_size")
            if (size := self.path.stat().st_size) < expected_size:
                raise build_damaged_index_error(self.path, f"it has {size:,} of {expected_size:,} bytes")


def get_min_reader_version(path: Path) -> int:
    """Return the oldest reader version whose pages are still valid for the format of `path`."""
    return MIN_READER_VERSIONS.get(path.suffix.lower(), INITIAL_READER_VERSION)


def format_placeholders(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def _is_missing_or_empty(path: Path) -> bool:
    return not os.path.exists(path) or (path.is_file() and path.stat().st_size == 0)


def _create_index_file(path: Path) -> None:
    """Create an empty index atomically, by writing a temporary file and renaming it to `path`."""
    if path.suffix.lower() in DRAWING_EXTENSIONS | GRAPH_EXTENSIONS:
        raise BadIndex(f"{path} is named like a document, not an index. Name a file such as plans.docspot.")
    temporary_path = path.with_name(f".{path.name}-draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with acquire_writer_lock(path):
            if _is_missing_or_empty(path):
                temporary_path.unlink(missing_ok=True)
                _write_empty_index(temporary_path)
                # SQLite would replay the journal of a deleted index into the new one.
                Path(f"{path}-journal").unlink(missing_ok=True)
                temporary_path.replace(path)
    except OSError as error:
        raise BadIndex(f"{path} cannot be created ({error.strerror}). Choose another path.") from error


def _write_empty_index(path: Path) -> None:
    with closing(PageRepository(path)) as repository:
        repository.execute("PRAGMA page_size = 32768")  # the blobs of a page need few read calls
        repository.execute("PRAGMA auto_vacuum = FULL")  # deleting pages shrinks the file
        with repository.transaction():
            repository.create_schema(INDEX_FORMAT)
            repository.set_setting(GENERATION_SETTING, 0)
            repository.set_setting(REFRESHED_SETTING, 0)
            repository.set_setting(HOME_SETTING, encode_path(path.parent))
