"""Page-sized buffers that are reused from page to page. Fresh memory costs more than a page's search."""

import math
import weakref
from collections import deque
from collections.abc import Callable

import numpy as np

from docspot.utils.array_types import Array

MAX_POOLED_SIZE = 40_000_000  # elements; a larger buffer is returned to the operating system
MAX_IDLE_BUFFERS = 16  # of each size class

# Freeing a block raises glibc's dynamic thresholds, so that it retains twice that size for reuse. Otherwise
# it would return each page's smaller arrays to the operating system (mallopt(3), M_MMAP_THRESHOLD).
np.empty(8_000_000, np.uint8)


class BufferPool:
    """A thread-safe pool of uint16 buffers. A new buffer is filled with zeros."""

    def __init__(self) -> None:
        self._idle_buffers: dict[int, deque[Array]] = {}  # keyed by the base-2 logarithm of their length

    def acquire(
        self, owner: object, shape: tuple[int, ...], reset: Callable[[Array], None] | None = None
    ) -> Array:
        """Return an array of `shape`, which is valid until `owner` is garbage-collected.

        Then `reset` is called with the array, and its buffer returns to the pool.
        """
        element_count = math.prod(shape)
        if element_count > MAX_POOLED_SIZE:
            return np.zeros(shape, np.uint16)
        size_class = element_count.bit_length()
        idle_buffers = self._idle_buffers.setdefault(size_class, deque(maxlen=MAX_IDLE_BUFFERS))
        try:
            buffer = idle_buffers.pop()
        except IndexError:
            buffer = np.zeros(1 << size_class, np.uint16)
        array = buffer[:element_count].reshape(shape)

        def release_buffer() -> None:
            if reset:
                reset(array)
            idle_buffers.append(buffer)

        weakref.finalize(owner, release_buffer).atexit = False
        return array
