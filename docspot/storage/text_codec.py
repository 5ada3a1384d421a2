"""The text blob of a page: about ten bytes per word, decoded without a Python loop over the words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import zstandard

from docspot.utils.array_types import FloatArray
from docspot.utils.compression import get_decompressor
from docspot.utils.serialization import pack_arrays, unpack_arrays

if TYPE_CHECKING:
    from docspot.readers.page import TextSpan

_QUANTIZATION_STEPS = 2**16 - 1  # per page side; one step is 0.02 mm on an A0 sheet

# Stored array names
_PAGE_SIZE_KEY = "size"  # shape (2,): width and height in page units
_BOXES_KEY = "steps"  # shape (4, N): x0, y0, width and height in quantization steps
_WORDS_KEY = "words"  # newline-separated UTF-8


def encode_text(spans: Sequence[TextSpan], page_size: tuple[float, float]) -> bytes:
    """Serialize `spans`, whose boxes are in the units of `page_size` (width, height)."""
    normalized_boxes = np.array([span.box for span in spans]).reshape(-1, 4) / (*page_size, *page_size)
    quantized_boxes = np.rint(normalized_boxes.clip(0, 1) * _QUANTIZATION_STEPS).astype("<u2")
    quantized_boxes[:, 2:] -= quantized_boxes[:, :2]  # widths and heights repeat, so they compress better
    words = "\n".join(span.text.replace("\n", " ") for span in spans).encode(errors="replace")
    arrays = {
        _PAGE_SIZE_KEY: np.array(page_size, "<f8"),
        _BOXES_KEY: quantized_boxes.T,
        _WORDS_KEY: np.frombuffer(words, np.uint8),
    }
    return zstandard.compress(pack_arrays(arrays))


def decode_text(blob: bytes | None) -> tuple[list[str], FloatArray]:
    """Deserialize a text blob. `blob` is None for a page without text.

    Returns:
        The N words, and their boxes with shape (N, 4) as x0, y0, x1, y1 in page units.
    """
    if blob is None:
        return [], np.empty((0, 4))
    arrays = unpack_arrays(get_decompressor().decompress(blob))
    step_size = arrays[_PAGE_SIZE_KEY] / _QUANTIZATION_STEPS
    corners = arrays[_BOXES_KEY].reshape(2, 2, -1) * step_size[:, None]  # axes: corner, coordinate, word
    corners[1] += corners[0]
    words = arrays[_WORDS_KEY].tobytes().decode().split("\n")
    return words, corners.reshape(4, -1).T
