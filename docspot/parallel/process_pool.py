"""The executor for one machine: a pool of worker processes."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

from docspot.errors import DocspotError
from docspot.jit.startup import KernelCacheMiss, log_compilation_notice, require_cached_kernels
from docspot.parallel.executor import (
    Limits,
    WarmUpFunction,
    WorkerCrash,
    WorkerFailure,
    WorkerOutOfMemory,
    resolve_worker_count,
)
from docspot.parallel.worker import Worker

GIGABYTES_PER_WORKER = 2  # peak memory for the largest sheets


class WorkerPool:
    """A thread-safe set of workers with a blocking `call`. Workers start on demand and run `warm_up`."""

    def __init__(self, warm_up: WarmUpFunction | None, limits: Limits) -> None:
        self._warm_up = warm_up
        self._limits = limits
        self._workers: list[Worker] = []
        self._idle_workers: deque[Worker] = deque()
        self._is_closed = False
        self._state_lock = threading.Lock()
        self._compilation_lock = threading.Lock()

    def call[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Run a call in a worker. Retry once after a crash, since the system may have killed the worker."""
        try:
            return self._call_once(function, arguments)
        except WorkerCrash:
            return self._call_once(function, arguments)

    def close(self) -> None:
        """Kill all workers, including the busy ones."""
        with self._state_lock:
            self._is_closed = True
        for worker in self._workers:
            worker.kill()
        while self._idle_workers:
            self._idle_workers.pop().close()

    def _call_once[Result](self, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        with self._state_lock:
            idle_worker = self._idle_workers.pop() if self._idle_workers else None
        worker = idle_worker or self._spawn_worker()
        try:
            return worker.call(function, arguments, self._limits)
        finally:
            if worker.is_alive:
                self._idle_workers.append(worker)

    def _spawn_worker(self, max_attempts: int = 2) -> Worker:
        with self._state_lock:
            if self._is_closed:
                raise DocspotError("The run has been stopped.")
            worker = Worker()
            self._workers = [*(other for other in self._workers if other.is_alive), worker]
        try:
            worker.wait_until_ready()
            if self._warm_up:
                self._warm_up_worker(worker, self._warm_up)
        except WorkerFailure as failure:
            if max_attempts > 1 and isinstance(failure, WorkerCrash):
                return self._spawn_worker(max_attempts - 1)
            hint = "Close other programs, or use fewer --jobs."
            if not isinstance(failure, WorkerOutOfMemory):
                hint = "If enough memory is free, reinstall docspot."
            raise DocspotError(f"Workers do not start: a test page {failure}. {hint}") from None
        return worker

    def _warm_up_worker(self, worker: Worker, warm_up: WarmUpFunction) -> None:
        """Load cached kernels concurrently. On a cache miss, one worker compiles while the others wait."""
        try:
            worker.call(_call_without_compiling, (warm_up,), Limits())
        except KernelCacheMiss:
            with self._compilation_lock:
                log_compilation_notice()
                worker.call(warm_up, (), Limits())


def _call_without_compiling(function: WarmUpFunction) -> None:
    with require_cached_kernels():
        function()


class ProcessPool:
    """An `Executor` with `jobs` local workers. The default is one per CPU, as far as memory allows."""

    def __init__(
        self, jobs: int | None = None, warm_up: WarmUpFunction | None = None, limits: Limits | None = None
    ) -> None:
        self.capacity = resolve_worker_count(jobs) if jobs else _compute_default_capacity()
        self._worker_pool = WorkerPool(warm_up, limits or Limits())
        self._thread_pool = ThreadPoolExecutor(self.capacity)

    def share_file(self, path: Path) -> None:
        """Return None: local workers open `path` themselves."""

    def submit[Result](self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        return self._thread_pool.submit(self._worker_pool.call, function, *arguments)

    def close(self) -> None:
        """Stop immediately, aborting the calls in progress."""
        self._thread_pool.shutdown(wait=False, cancel_futures=True)
        self._worker_pool.close()
        self._thread_pool.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()


def _compute_default_capacity() -> int:
    import psutil

    memory_capacity = max(1, int(psutil.virtual_memory().total / 1e9 / GIGABYTES_PER_WORKER))
    return min(resolve_worker_count(), memory_capacity)
