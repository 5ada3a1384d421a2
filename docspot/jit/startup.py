"""Start-up of a process that runs kernels: importing numba, and reacting when it compiles."""

import atexit
import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module

_GC_ALLOCATION_THRESHOLD = 100_000
_cache_required = ContextVar("cache_required", default=False)


class KernelCacheMiss(Exception):
    """A kernel is not in the cache on disk, and `require_cached_kernels` forbids compiling it."""


@contextmanager
def require_cached_kernels() -> Iterator[None]:
    """Raise `KernelCacheMiss` instead of compiling, so that one worker can compile for all."""
    token = _cache_required.set(True)
    try:
        yield
    finally:
        _cache_required.reset(token)


@cache
def log_compilation_notice() -> None:
    """Log, once in a process, that compilation delays this run."""
    logging.getLogger("docspot").warning(
        "Compiling kernels for this machine. Only a first run waits for this."
    )


@cache
def register_compile_listener() -> None:
    """Subscribe, once in a process, to the event that numba emits before it compiles a function."""
    from numba.core import event

    class CompileListener(event.Listener):
        def on_start(self, event: object) -> None:
            if _cache_required.get():
                raise KernelCacheMiss
            log_compilation_notice()

        def on_end(self, event: object) -> None:
            pass

    event.register("numba:compile", CompileListener())


def preload_numba() -> None:
    """Import numba quickly. Call this before starting any thread: it changes `sys.modules` while it runs.

    numba imports SciPy's linear algebra only to detect it, and no kernel needs it. Garbage collection is
    suspended, because numba's many objects live until the process exits.
    """
    blas_module = "scipy.linalg.cython_blas"
    if "numba" in sys.modules or blas_module in sys.modules:
        return
    sys.modules[blas_module] = None  # type: ignore[assignment]  # its import fails, which numba handles
    gc.disable()
    try:
        import_module("numba.np.arraymath")
    finally:
        del sys.modules[blas_module]
        gc.freeze()
        gc.enable()


def freeze_imported_objects() -> None:
    """Make garbage collection rare, and skip it at exit.

    Importing numba creates many objects that live until the process exits. Scanning them repeatedly would
    take a quarter of a short run.
    """
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
    atexit.register(gc.freeze)
