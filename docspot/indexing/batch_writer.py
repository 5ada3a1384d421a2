"""Buffering indexing results, committing them in short transactions, and reporting progress."""

import logging
import time
from collections.abc import Callable
from functools import partial

from docspot.errors import LockedFile, UnopenedFile, UnreadableFile
from docspot.parallel.executor import WorkerFailure
from docspot.storage.document_repository import ALL_PAGES, Document, DocumentRepository, SkipCause
from docspot.storage.page_repository import PageRecord
from docspot.utils.progress import Progress, ProgressCallback

# Bounds the work that is lost if the process is killed. A shorter interval would wait on the disk.
COMMIT_INTERVAL_SECONDS = 1.0

_CAUSES_BY_ERROR_TYPE: dict[type, SkipCause] = {LockedFile: "locked", UnopenedFile: "unopened"}
_logger = logging.getLogger("docspot")


class BatchWriter:
    """The write buffer of one indexing run over `file_count` files."""

    def __init__(
        self, document_repository: DocumentRepository, file_count: int, progress: ProgressCallback
    ) -> None:
        self.analyzed_page_count = 0
        self._document_repository = document_repository
        self._progress = progress
        self._pending_writes: list[Callable[[], object]] = []
        self._last_commit_time = time.monotonic()
        self._file_count = file_count  # excludes the files that failed
        self._counted_file_count = 0  # files whose page count is known
        self._scheduled_page_count = 0  # pending pages of the counted files
        self._processed_page_count = 0  # pages analyzed or failed

    def record_page_count(self, document: Document, page_count: int) -> list[int]:
        """Buffer the page count of `document`, and return the numbers of its pending pages."""
        page_numbers = self._document_repository.list_pending_pages(document, page_count)
        self._counted_file_count += 1
        self._scheduled_page_count += len(page_numbers)
        self._pending_writes.append(partial(self._document_repository.set_page_count, document, page_count))
        return page_numbers

    def record_page(self, document: Document, page_number: int, record: PageRecord) -> None:
        """Buffer an analyzed page, and log its notice."""
        if record.notice:
            _logger.warning("%s, page %d, %s", document.path, page_number, record.notice)
        self.analyzed_page_count += 1
        self._processed_page_count += 1
        write = partial(self._document_repository.insert_page, document, page_number, record)
        self._pending_writes.append(write)

    def record_failure(
        self, document: Document, page_number: int, error: UnreadableFile | WorkerFailure
    ) -> None:
        """Buffer a failed page, or a failed file if `page_number` is `ALL_PAGES`."""
        reason = str(error) if isinstance(error, UnreadableFile) else f"{document.path} {error}. {error.hint}"
        if page_number == ALL_PAGES:
            self._file_count -= 1
        else:
            self._processed_page_count += 1
            reason = reason.replace(f"{document.path} ", f"{document.path}, page {page_number}, ", 1)
        cause = _CAUSES_BY_ERROR_TYPE.get(type(error), "failed")
        write = partial(self._document_repository.mark_skipped, document, page_number, cause, reason)
        self._pending_writes.append(write)
        # An outdated page is better than none, unless the current reader rejects it.
        if page_number != ALL_PAGES and type(error) is UnreadableFile:
            self._pending_writes.append(
                partial(self._document_repository.delete_pages, document, page_number)
            )

    def checkpoint(self) -> None:
        """Commit if `COMMIT_INTERVAL_SECONDS` have passed since the last commit, and report progress."""
        if time.monotonic() - self._last_commit_time >= COMMIT_INTERVAL_SECONDS:
            self.commit()
        self._progress(Progress(self._processed_page_count, self._estimate_total_pages()))

    def commit(self) -> None:
        """Execute the buffered writes in one transaction. They are discarded if it fails."""
        writes = self._pending_writes
        if not writes:
            return
        self._pending_writes = []
        with self._document_repository.page_repository.transaction():
            for write in writes:
                write()
        self._last_commit_time = time.monotonic()

    def _estimate_total_pages(self) -> int:
        """Extrapolate the page count of the counted files to all files."""
        if not self._counted_file_count:
            return self._file_count
        return round(self._scheduled_page_count * self._file_count / self._counted_file_count)
