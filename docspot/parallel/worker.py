"""A child process that runs one call at a time, and isolates crashes, hangs and excessive memory use.

The child is a new interpreter on every platform. Unlike a `multiprocessing` child it does not import the
caller's script, so that script needs no `__main__` guard. Requests and responses are pickles on the
child's stdin and stdout.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

from docspot.errors import DocspotError
from docspot.jit.startup import KernelCacheMiss, freeze_imported_objects
from docspot.parallel.executor import (
    Limits,
    WorkerCrash,
    WorkerFailure,
    WorkerLimitExceeded,
    WorkerOutOfMemory,
)
from docspot.parallel.memory import is_out_of_memory
from docspot.parallel.threads import SINGLE_THREAD_ENVIRONMENT

POLL_INTERVAL_SECONDS = 0.2  # between checks of a busy worker's limits

type _Request = tuple[Callable[..., Any], tuple[Any, ...]]  # a function and its arguments
type _Response = tuple[Any, Exception | None]  # a result, or None and an error


class Worker:
    """The parent's handle of a child process."""

    def __init__(self) -> None:
        python_path = os.pathsep.join(map(os.path.abspath, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve_requests; serve_requests()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # decoders print warnings about damage that we report in one line
            env={**os.environ, **SINGLE_THREAD_ENVIRONMENT, "PYTHONPATH": python_path},
        )
        self._pid = self._process.pid
        self._limit_violation: str | None = None

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self) -> None:
        """Wait for a first response, and record the child's pid: on Windows `Popen` starts a launcher."""
        self._pid = self.call(os.getpid, (), Limits())

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...], limits: Limits) -> Any:
        """Return `function(*arguments)`, evaluated in the child.

        Raises:
            DocspotError, KernelCacheMiss: `function` raised it.
            WorkerCrash: The child died.
            WorkerFailure: The call exceeded `limits`, or raised any other exception.
        """
        assert self._process.stdin and self._process.stdout
        finished = threading.Event()
        watchdog = threading.Thread(target=self._enforce_limits, args=(finished, limits), daemon=True)
        watchdog.start()
        try:
            pickle.dump((function, arguments), self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            result, error = pickle.load(self._process.stdout)
        except OSError, EOFError, ValueError, pickle.UnpicklingError:
            self.close()
            if self._limit_violation:
                raise WorkerLimitExceeded(self._limit_violation) from None
            raise WorkerCrash(f"crashed its worker (status {self._process.returncode})") from None
        finally:
            finished.set()
            watchdog.join()
        if error:
            raise error
        return result

    def kill(self) -> None:
        """Kill the child, from any thread. A `call` in progress raises `WorkerFailure`."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        """Kill the child and close its pipes."""
        self.kill()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()

    def _enforce_limits(self, finished: threading.Event, limits: Limits) -> None:
        """Kill the child if it exceeds `limits` before `finished` is set."""
        import psutil

        elapsed_seconds = 0.0  # summed over polls, not read from a clock, to exclude system suspension
        while not finished.wait(POLL_INTERVAL_SECONDS):
            elapsed_seconds += POLL_INTERVAL_SECONDS
            with suppress(psutil.Error):
                if psutil.Process(self._pid).memory_info().rss > limits.gigabytes * 1e9:
                    self._limit_violation = f"needed more than {limits.gigabytes:g} GB of memory"
            if elapsed_seconds > limits.seconds:
                self._limit_violation = f"took more than {limits.seconds:g} seconds"
            if self._limit_violation:
                self.kill()
                return


def serve_requests() -> None:
    """Run the child's main loop until the parent closes the pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    freeze_imported_objects()
    request_pipe = os.fdopen(os.dup(0), "rb")
    response_pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # output that a library prints would corrupt the responses
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # on Windows a pending read of stdin blocks DLL loading
    requests: queue.SimpleQueue[_Request] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(request_pipe, requests), daemon=True).start()
    while True:
        pickle.dump(_handle_request(*requests.get()), response_pipe, pickle.HIGHEST_PROTOCOL)
        response_pipe.flush()


def _read_requests(pipe: BinaryIO, requests: queue.SimpleQueue[_Request]) -> None:
    """Forward requests to the main thread. Exit the process when the parent dies, even if a call hangs."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(1)


def _handle_request(function: Callable[..., Any], arguments: tuple[Any, ...]) -> _Response:
    try:
        return function(*arguments), None
    except (DocspotError, KernelCacheMiss) as error:
        return None, error
    except Exception as error:
        if is_out_of_memory(error):
            return None, WorkerOutOfMemory("needed more memory than is available")
        message = " ".join(str(error).split())
        return None, WorkerFailure(f"could not be analysed ({type(error).__name__}: {message})")
