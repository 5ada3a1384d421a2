"""NumPy operations that numba is slow to compile, wrapped so that all kernels share one compilation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from docspot.jit.decorators import compile_kernel


@compile_kernel
def argsort_stable(values: NDArray[np.floating[Any]]) -> NDArray[np.integer[Any]]:
    """Return the indices that sort float32 `values` in ascending order. Equal values keep their order."""
    return np.argsort(values, kind="mergesort")


@compile_kernel
def take_rows(array: NDArray[Any], row_indices: NDArray[np.integer[Any]]) -> NDArray[Any]:
    """Return `array[row_indices]` for a contiguous array. numba takes seconds to compile that expression."""
    result = np.empty((len(row_indices), *array.shape[1:]), array.dtype)
    source = array.reshape(-1)
    target = result.reshape(-1)
    row_length = result.size // max(len(row_indices), 1)
    for target_row, source_row in enumerate(row_indices):
        for i in range(row_length):
            target[target_row * row_length + i] = source[source_row * row_length + i]
    return result
