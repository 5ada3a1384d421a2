"""Recognizing a failed allocation, which libraries report under many exception types."""

import errno
import mmap
import re

PROBE_BYTES = 1_000_000_000  # about the largest buffer that a decoder allocates for a sheet

# The messages of OpenCV, Pillow, Zstandard, C++ libraries, the dynamic loader and `threading`.
_OUT_OF_MEMORY_PATTERN = re.compile(
    r"insufficient memory|out of memory|not enough memory|cannot allocate memory|bad.alloc|decoder error -9"
    r"|failed to map segment|can't start new thread",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY_PATTERN.search(str(error)))


def is_memory_scarce() -> bool:
    """Return whether the system refuses to reserve PROBE_BYTES. The probe touches no memory.

    libjpeg and libwebp report a failed allocation as corrupt data, and PDFium omits the image.
    """
    try:
        mmap.mmap(-1, PROBE_BYTES).close()
    except OSError:
        return True
    return False
