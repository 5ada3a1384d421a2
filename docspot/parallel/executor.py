"""The interface that the local and the cluster executors share."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from docspot.errors import UsageError

# A picklable function that each new worker process calls once, to load or compile its kernels.
type WarmUpFunction = Callable[[], object]


@dataclass(frozen=True)
class Limits:
    """The maximum time and resident memory of one call. The largest sheets need under a minute and 2 GB."""

    seconds: float = 600
    gigabytes: float = 4


class WorkerFailure(Exception):
    """A call failed in a worker. The message is a predicate, to be appended to the name of the file."""

    hint = "Export it again, or try again with --retry."


class WorkerLimitExceeded(WorkerFailure):
    """A call exceeded its `Limits`."""

    hint = "Try again with --retry and a higher --timeout or --memory."


class WorkerOutOfMemory(WorkerFailure):
    """An allocation failed, which says nothing about the file."""

    hint = "Close other programs, or try again with --retry and fewer --jobs."


class WorkerCrash(WorkerFailure):
    """The worker process died, possibly for a reason that is unrelated to the call."""

    hint = "If memory ran out, try again with --retry and fewer --jobs. Otherwise export it again."


class Executor(Protocol):
    """Runs functions in other processes."""

    @property
    def capacity(self) -> int:
        """The number of calls that run concurrently."""

    def share_file(self, path: Path) -> Any:
        """Return an argument for `submit` that the call receives as the content of `path`.

        The call receives None instead if workers can open `path` themselves.
        """

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Schedule a call. Its future raises the call's `DocspotError`, or else `WorkerFailure`."""

    def close(self) -> None:
        """Cancel the unfinished calls and release the workers."""


def resolve_worker_count(jobs: int | None = None) -> int:
    """Return `jobs`, or the number of CPUs available to this process if `jobs` is None."""
    if jobs is None:
        return os.process_cpu_count() or 1
    if jobs < 1:
        raise UsageError(f"jobs must be at least 1, got {jobs}.")
    return jobs
