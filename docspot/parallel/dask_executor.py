"""The executor for a Dask cluster. Files are sent as bytes, so no shared file system is needed.

Each thread of a Dask worker delegates its calls to a child process, as the local pool does. A page that
crashes or hangs therefore does not terminate a Dask worker.
"""

import logging
import math
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path, PurePath
from typing import Any

from docspot.errors import DocspotError, build_open_error
from docspot.parallel.executor import Limits, WarmUpFunction, WorkerFailure
from docspot.parallel.process_pool import WorkerPool

CONNECT_TIMEOUT_SECONDS = 10
THREAD_COUNT_TTL_SECONDS = 5  # Dask workers can join and leave during a run
IDLE_TIMEOUT_SECONDS = 60  # after which a Dask worker closes the child processes of a run

_logger = logging.getLogger("docspot")


class DaskExecutor:
    """An `Executor` that runs calls on the workers of the Dask scheduler at `address`."""

    def __init__(self, address: str, warm_up: WarmUpFunction | None, limits: Limits) -> None:
        self._address = address
        self._limits = limits
        self._run_id = uuid.uuid4().hex
        self._uploads: dict[bytes, Any] = {}
        self._thread_count = 0
        self._thread_count_time = -math.inf
        self._client = _connect_client(address)
        self._remote_warm_up = self._upload_value(warm_up)
        if not self._count_threads():
            _logger.warning("The scheduler at %s has no workers yet. Waiting for one.", address)

    @property
    def capacity(self) -> int:
        return max(1, self._count_threads())

    def share_file(self, path: Path) -> Any:
        """Upload the content of `path`, and return its Dask future."""
        try:
            content = path.read_bytes()
        except OSError as error:
            raise build_open_error(path, error) from None
        return self._upload_value(content)

    def submit[Result](self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Schedule a call. Paths arrive as strings, and each distinct `bytes` argument is uploaded once."""
        remote_arguments = list(map(self._convert_argument, arguments))
        remote_future = self._submit_task(
            _call_in_run_pool, self._run_id, self._remote_warm_up, self._limits, function, *remote_arguments
        )
        local_future: Future[Result] = Future()
        remote_future.add_done_callback(lambda _: self._resolve_future(remote_future, local_future))
        return local_future

    def close(self) -> None:
        self._client.close()

    def _convert_argument(self, argument: Any) -> Any:
        if isinstance(argument, PurePath):  # a worker on another operating system cannot unpickle a `Path`
            return str(argument)
        return self._upload_once(argument) if isinstance(argument, bytes) else argument

    def _count_threads(self) -> int:
        """Return the number of worker threads in the cluster, cached for `THREAD_COUNT_TTL_SECONDS`."""
        if time.monotonic() - self._thread_count_time > THREAD_COUNT_TTL_SECONDS:
            try:
                self._thread_count = sum(self._client.nthreads().values())
            except Exception as error:
                raise self._build_cluster_error(error) from error
            self._thread_count_time = time.monotonic()
        return self._thread_count

    def _upload_value(self, value: object) -> Any:
        """Upload `value` as a task. Unlike scattered data, the scheduler restores it if a worker dies."""
        return self._submit_task(_unwrap_value, _OpaqueValue(value))

    def _upload_once(self, value: bytes) -> Any:
        if value not in self._uploads:
            self._uploads[value] = self._upload_value(value)
        return self._uploads[value]

    def _submit_task(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._client.submit(function, *arguments, pure=False)
        except Exception as error:
            raise self._build_cluster_error(error) from error

    def _resolve_future(self, remote_future: Any, local_future: Future[Any]) -> None:
        """Copy the outcome of a finished `_call_in_run_pool` task to `local_future`."""
        from distributed import KilledWorker

        result = None
        try:
            result, error = remote_future.result()
        except KilledWorker:
            error = WorkerFailure("was running on several Dask workers when they died")
        except BaseException as failure:
            error = self._build_cluster_error(failure)
        remote_future.release()
        if error:
            local_future.set_exception(error)
        else:
            local_future.set_result(result)

    def _build_cluster_error(self, cause: BaseException) -> DocspotError:
        return DocspotError(
            f"The cluster at {self._address} failed ({type(cause).__name__}). Check that it is running and "
            "that its workers have this version of docspot, then run again; finished work is kept."
        )


def _connect_client(address: str) -> Any:
    """Return a `distributed.Client` for the scheduler at `address`."""
    try:
        import dask
        import distributed
    except ImportError:
        raise DocspotError('--scheduler needs Dask. Install docspot with its "cluster" extra.') from None
    # Large task graphs are intended, because they carry the files.
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
    # A lost scheduler is reported as one error, without Dask's tracebacks.
    for logger_name in ("distributed", "distributed.client", "tornado.application"):
        logging.getLogger(logger_name).setLevel(logging.CRITICAL)
    try:
        return distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DocspotError(
            f"No Dask scheduler answers at {address}. Start one, or check the address."
        ) from error


class _OpaqueValue:
    """A wrapper that keeps Dask from traversing a value or copying it into a task name."""

    def __init__(self, value: object) -> None:
        self.value = value


def _unwrap_value(wrapper: _OpaqueValue) -> object:
    return wrapper.value


# The code below runs on the Dask workers.


class _RunPool:
    """The child processes of one run on one Dask worker. It closes after `IDLE_TIMEOUT_SECONDS` idle."""

    def __init__(self, run_id: str, worker_pool: WorkerPool) -> None:
        self.worker_pool = worker_pool
        self.active_call_count = 0
        self.last_call_time = time.monotonic()
        threading.Thread(target=self._close_when_idle, args=(run_id,), daemon=True).start()

    def _close_when_idle(self, run_id: str) -> None:
        while True:
            time.sleep(IDLE_TIMEOUT_SECONDS / 4)
            with _run_pools_lock:
                idle_seconds = time.monotonic() - self.last_call_time
                if not self.active_call_count and idle_seconds > IDLE_TIMEOUT_SECONDS:
                    del _run_pools[run_id]
                    self.worker_pool.close()
                    return


_run_pools: dict[str, _RunPool] = {}
_run_pools_lock = threading.Lock()


def _call_in_run_pool(
    run_id: str, warm_up: WarmUpFunction | None, limits: Limits, function: Callable[..., Any], *arguments: Any
) -> tuple[Any, Exception | None]:
    """Run a call in a child process of run `run_id`, and return (result, None) or (None, error).

    The error of a bad file is returned, not raised, so that Dask does not treat the task as failed.
    """
    with _run_pools_lock:
        if run_id not in _run_pools:
            _run_pools[run_id] = _RunPool(run_id, WorkerPool(warm_up, limits))
        run_pool = _run_pools[run_id]
        run_pool.active_call_count += 1
    try:
        return run_pool.worker_pool.call(function, *arguments), None
    except (DocspotError, WorkerFailure) as error:
        return None, error
    finally:
        with _run_pools_lock:
            run_pool.active_call_count -= 1
            run_pool.last_call_time = time.monotonic()
