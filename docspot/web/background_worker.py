"""The thread that indexes uploaded drawings and searches for saved symbols."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from docspot.archive import Archive
from docspot.archive.notices import describe_identical_documents, describe_outdated_pages
from docspot.errors import DocspotError, UsageError
from docspot.storage.document_repository import DocumentRepository
from docspot.utils.progress import Progress
from docspot.web.uploads import (
    SAMPLE_PAGE_DIRECTORY,
    find_changed_documents,
    find_new_uploads,
    find_unfinished_uploads,
)

if TYPE_CHECKING:
    from docspot.archive.revisions import Revision

type RevisionChoice = Literal["pages", "documents", "nothing", "cancel"]
"""What a revision replaces, or "cancel" to leave it out of the index."""

INDEXING_LABEL = "Indexing"
SEARCHING_LABEL = "Searching"


@dataclass(frozen=True)
class Activity:
    """The progress of the running task, in pages. `total` is 0 while it is unknown."""

    label: str
    done: int = 0
    total: int = 0


class _TaskCancelled(Exception):
    """Raised from a progress callback to cancel the running task. Its finished pages are kept."""


class BackgroundWorker:
    """Runs queued indexing tasks and then pending searches, in one thread that lives for a `with` block."""

    def __init__(self, archive: Archive) -> None:
        self.warnings: list[str] = []  # shown until the user dismisses them
        self.priority_page_id: int | None = None  # the page in view, which is searched first
        self.sheet_names_revision = 0  # increases when title blocks have been read
        self._archive = archive
        self._review = archive.review
        self._activity: Activity | None = None
        self._indexing_queue: deque[Callable[[], None]] = deque()
        self._revision_offers: dict[int, Revision] = {}
        self._offer_ids = count(1)
        self._offer_lock = threading.Lock()
        self._wake_event = threading.Event()
        self._is_stopping = False
        self._has_failed = False
        self._is_search_stale = False
        self._thread = threading.Thread(target=self._run_loop, daemon=True)

    def __enter__(self) -> Self:
        self._enqueue_task(self._synchronize_files)
        pages = self._archive.pages()
        self.warnings += describe_identical_documents(pages) + describe_outdated_pages(pages)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopping = True
        self._wake_event.set()
        self._thread.join()

    def get_activity(self) -> Activity | None:
        """Return the progress of the running or queued task, or None if the worker is idle."""
        return self._activity or (Activity(INDEXING_LABEL) if self._indexing_queue else None)

    def enqueue_files(self, paths: Sequence[Path]) -> None:
        """Index `paths`. A file that seems to revise indexed pages waits for `resolve_revision`."""
        self._enqueue_task(partial(self._add_files, paths))

    def enqueue_samples(self) -> None:
        self._enqueue_task(partial(self._index_paths, [SAMPLE_PAGE_DIRECTORY], restore=True))

    def enqueue_sheet_names(self) -> None:
        """Read the title blocks of the pages that have no sheet number."""
        self._enqueue_task(self._read_sheet_names)

    def list_revision_offers(self) -> list[tuple[int, Revision]]:
        """Return the files that wait for `resolve_revision`, each with the id of its offer."""
        with self._offer_lock:
            return list(self._revision_offers.items())

    def resolve_revision(self, offer_id: int, choice: RevisionChoice) -> None:
        with self._offer_lock:
            if offer_id not in self._revision_offers:
                raise UsageError("The index has changed since this file was compared with it.")
            revision = self._revision_offers.pop(offer_id)
            # The other offers may name pages that this one replaces, so their files are compared again.
            other_paths = [offer.path for offer in self._revision_offers.values()]
            self._revision_offers.clear()
            self._enqueue_task(partial(self._apply_revision, revision, choice))
            self.enqueue_files(other_paths)

    def request_search(self) -> bool:
        """Schedule a search and return True, unless a failure has not been dismissed yet."""
        if self._has_failed:
            return False
        self._wake_event.set()
        return True

    def invalidate_search(self) -> None:
        """Restart the running search at its next progress report, because the symbols have changed."""
        self._is_search_stale = True

    def dismiss_warnings(self) -> None:
        """Clear the warnings, and allow a failed search to be retried."""
        self.warnings = []
        self._has_failed = False

    def _enqueue_task(self, task: Callable[[], None]) -> None:
        self._indexing_queue.append(task)
        self._wake_event.set()

    def _run_loop(self) -> None:
        while self._wake_event.wait() and not self._is_stopping:
            self._wake_event.clear()
            try:
                self._run_pending_tasks()
            except _TaskCancelled:
                self._wake_event.set()
            except Exception as error:  # any error must reach the browser, and the thread must continue
                if not isinstance(error, DocspotError):
                    logging.getLogger(__name__).exception("A background task failed.")
                self.warnings.append(str(error) or type(error).__name__)
                self._has_failed = True
            finally:
                self._activity = None

    def _run_pending_tasks(self) -> None:
        while self._indexing_queue:
            self._activity = Activity(INDEXING_LABEL)
            try:
                self._indexing_queue.popleft()()
            except DocspotError as error:
                self.warnings.append(str(error))
        self._activity = None
        self._is_search_stale = False
        self._review.update_hits(self.priority_page_id, self._report_search_progress)

    def _synchronize_files(self) -> None:
        """Index the files that changed on disk, and finish the work of an earlier server."""
        if changed_paths := find_changed_documents(self._archive):
            self._index_paths(changed_paths)
            names = ", ".join(path.name for path in changed_paths)
            self.warnings.append(f"Files that changed on disk were read again: {names}.")
        self._index_paths(find_unfinished_uploads(self._archive))
        self._add_files(find_new_uploads(self._archive))

    def _add_files(self, paths: Sequence[Path]) -> None:
        """Index the files that revise nothing, and offer the others. They replace the samples."""
        if not paths:
            return
        from docspot.archive.revisions import find_revision

        directories = {page.document.parent for page in self._archive.pages()}
        has_only_samples = directories == {SAMPLE_PAGE_DIRECTORY}
        offered_paths = {revision.path for _, revision in self.list_revision_offers()}
        incomplete_documents = DocumentRepository(self._archive.repository).list_incomplete_documents()
        resumed_paths = {document.path for document in incomplete_documents if document.indexed_page_count}
        for path in [] if has_only_samples else sorted(set(paths) - offered_paths - resumed_paths):
            if revision := find_revision(self._archive, path, self._report_indexing_progress):
                offered_paths.add(path)
                with self._offer_lock:
                    self._revision_offers[next(self._offer_ids)] = revision
        self._index_paths([path for path in paths if path not in offered_paths], restore=True)
        if SAMPLE_PAGE_DIRECTORY in directories:
            self._remove_samples(with_symbols=has_only_samples)

    def _remove_samples(self, *, with_symbols: bool) -> None:
        """Remove the samples from the index, provided that it holds another drawing."""
        if all(page.document.parent == SAMPLE_PAGE_DIRECTORY for page in self._archive.pages()):
            return
        if with_symbols:
            self._review.delete_all()
        self._archive.remove(SAMPLE_PAGE_DIRECTORY)
        subject = "The samples and their symbols" if with_symbols else "The samples"
        self.warnings.append(f"{subject} were removed, so that only your drawings are counted.")

    def _apply_revision(self, revision: Revision, choice: RevisionChoice) -> None:
        from docspot.archive.revisions import remove_replaced_pages

        if choice == "cancel":
            if revision.path in find_new_uploads(self._archive):
                revision.path.unlink()  # the upload's copy, which the next start would offer again
            return
        if choice != "nothing":
            remove_replaced_pages(self._archive, revision, whole_documents=choice == "documents")
        self._index_paths([revision.path], restore=True)

    def _read_sheet_names(self) -> None:
        pages = self._archive.read_sheet_names(progress=self._report_indexing_progress)
        self.sheet_names_revision += 1
        if unnamed_count := sum(not page.sheet_number for page in pages):
            self.warnings.append(f"No sheet number was found on {unnamed_count:,} of the sheets.")

    def _index_paths(self, paths: Sequence[Path], *, restore: bool = False) -> None:
        if paths:
            result = self._archive.add(paths, restore=restore, progress=self._report_indexing_progress)
            # The page asks for the password of a locked file instead.
            self.warnings += [item.reason for item in result.skipped if item.cause != "locked"]

    def _report_indexing_progress(self, progress: Progress) -> None:
        if self._is_stopping:
            raise _TaskCancelled
        self._activity = Activity(progress.stage.capitalize(), progress.done, progress.total)

    def _report_search_progress(self, done: int, total: int) -> None:
        if self._is_stopping or self._is_search_stale or self._indexing_queue:
            raise _TaskCancelled
        self._activity = Activity(SEARCHING_LABEL, done, total)
