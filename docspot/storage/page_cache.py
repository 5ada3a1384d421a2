"""Results that searches compute for a page and can compute again, stored in the index if it is writable."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from itertools import batched

from docspot.errors import BadIndex
from docspot.storage.blob_integrity import compute_checksum
from docspot.storage.connection import Database
from docspot.storage.page_repository import PAGES_PER_QUERY, PageRepository, format_placeholders

# Long enough for other threads to finish reading a page, and too short for a user to notice.
WRITE_TIMEOUT_SECONDS = 0.05

_write_lock = threading.Lock()  # so that this process's threads do not time out on each other


class PageCache:
    """Values by page id and name. The entries of a page are deleted with it, also when it is read again.

    A name must include the version of everything that its value depends on, other than the page.
    """

    def __init__(self, repository: PageRepository) -> None:
        self._repository = repository

    def read_entries(self, name: str, page_ids: Sequence[int]) -> dict[int, bytes]:
        """Return the values of `name` by page id. Missing and damaged entries are left out."""
        entries: dict[int, bytes] = {}
        if not self._repository.has_current_format:
            return entries
        with suppress(BadIndex):
            for batch in batched(page_ids, PAGES_PER_QUERY, strict=False):
                condition = f"name = ? AND page IN ({format_placeholders(batch)})"
                sql = f"SELECT page, checksum, data FROM page_cache WHERE {condition}"
                for page_id, checksum, data in self._repository.execute(sql, (name, *batch)):
                    if compute_checksum(data) == checksum:
                        entries[page_id] = data
        return entries

    def write_entries(self, name: str, entries: Mapping[int, bytes]) -> None:
        """Store values by page id in one transaction. Do nothing if the index is locked or read-only."""
        if not (entries and self._repository.has_current_format):
            return
        rows = [(name, compute_checksum(data), data, page_id) for page_id, data in entries.items()]
        database = Database(self._repository.path, WRITE_TIMEOUT_SECONDS)
        with _write_lock, suppress(BadIndex), closing(database):
            database.execute_many("REPLACE INTO page_cache SELECT id, ?, ?, ? FROM pages WHERE id = ?", rows)
