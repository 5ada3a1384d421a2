"""Zstandard decompression of the index's blobs."""

import threading

import zstandard

_thread_state = threading.local()


def get_decompressor() -> zstandard.ZstdDecompressor:
    """Return the calling thread's decompressor. One is slow to create, and is not thread-safe."""
    if not hasattr(_thread_state, "decompressor"):
        _thread_state.decompressor = zstandard.ZstdDecompressor()
    return _thread_state.decompressor
