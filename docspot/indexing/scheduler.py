"""Submitting the pending pages of drawings to an executor, with a bounded number of tasks in flight."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any

from docspot.errors import UnreadableFile
from docspot.indexing import page_analysis
from docspot.indexing.batch_writer import COMMIT_INTERVAL_SECONDS, BatchWriter
from docspot.parallel.executor import Executor, WorkerFailure
from docspot.storage.document_repository import ALL_PAGES, Document

TASKS_PER_WORKER = 3  # in flight, so that no worker is idle while the parent commits
MAX_BYTES_IN_FLIGHT = 256_000_000  # total size of the files sent to a cluster and not yet counted


@dataclass(frozen=True)
class _Task:
    """Analysis of one page, or counting the pages if `page_number` is `ALL_PAGES`."""

    document: Document
    content: Any  # the result of `Executor.share_file`
    page_number: int = ALL_PAGES
    upload_byte_count: int = 0


def index_drawings(
    documents: Iterable[Document], executor: Executor, writer: BatchWriter, model: bytes, password: str | None
) -> None:
    """Count and analyze the pending pages of `documents` on `executor`, and pass the results to `writer`.

    Pages of counted files have priority over the next file, so that few files are open at a time.
    """
    pending_documents = deque(documents)
    pending_pages: deque[_Task] = deque()
    running: dict[Future[Any], _Task] = {}

    def can_open_document() -> bool:
        if not pending_documents:
            return False
        return sum(task.upload_byte_count for task in running.values()) < MAX_BYTES_IN_FLIGHT

    while pending_documents or pending_pages or running:
        while len(running) < TASKS_PER_WORKER * executor.capacity and (pending_pages or can_open_document()):
            task: _Task | None
            if pending_pages:
                task = pending_pages.popleft()
            else:
                task = _create_count_task(pending_documents.popleft(), executor, writer)
            if task:
                running[_submit_task(task, executor, model, password)] = task
        for future in wait(running, COMMIT_INTERVAL_SECONDS, FIRST_COMPLETED).done:
            pending_pages += _record_task_result(running.pop(future), future, writer)
        writer.checkpoint()


def _create_count_task(document: Document, executor: Executor, writer: BatchWriter) -> _Task | None:
    """Share the file with the workers. If it is unreadable, record the failure and return None."""
    try:
        content = executor.share_file(document.path)
    except UnreadableFile as error:
        writer.record_failure(document, ALL_PAGES, error)
        return None
    return _Task(document, content, upload_byte_count=0 if content is None else document.byte_count)


def _submit_task(task: _Task, executor: Executor, model: bytes, password: str | None) -> Future[Any]:
    file_arguments = (task.document.path, task.content, password)
    if task.page_number == ALL_PAGES:
        return executor.submit(page_analysis.count_file_pages, *file_arguments)
    return executor.submit(page_analysis.analyze_file_page, *file_arguments, task.page_number, model)


def _record_task_result(task: _Task, future: Future[Any], writer: BatchWriter) -> list[_Task]:
    """Pass the outcome of a finished task to `writer`, and return its follow-up tasks."""
    try:
        result = future.result()
    except (UnreadableFile, WorkerFailure) as error:
        writer.record_failure(task.document, task.page_number, error)
        return []
    if task.page_number == ALL_PAGES:
        page_numbers = writer.record_page_count(task.document, result)
        return [_Task(task.document, task.content, page_number) for page_number in page_numbers]
    writer.record_page(task.document, task.page_number, result)
    return []
