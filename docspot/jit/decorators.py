"""Decorators that compile a function with numba, and cache its machine code on disk."""

from collections.abc import Callable
from typing import Any, cast

from docspot.jit.startup import register_compile_listener

# These let LLVM reorder arithmetic for SIMD. NaN and infinity keep their meaning.
_FASTMATH_FLAGS = {"contract", "reassoc", "arcp", "nsz"}


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a hot loop, which releases the GIL while it runs."""
    return _compile_function(function, nogil=True)


def compile_gil_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel that runs for microseconds. It holds the GIL, which takes longer to reacquire."""
    return _compile_function(function, nogil=False)


def compile_inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel that is inlined into other kernels' loops. It may not allocate or return an array.

    Reference counting is disabled, because its atomic updates would cost more than the kernel's own work.
    """
    return _compile_function(function, nogil=True, _nrt=False, forceinline=True)


def _compile_function[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    import numba

    from docspot.jit.cache import use_import_aware_locators

    register_compile_listener()
    decorate = numba.njit(cache=True, fastmath=_FASTMATH_FLAGS, error_model="numpy", **options)
    with use_import_aware_locators():
        return cast(Function, decorate(function))
