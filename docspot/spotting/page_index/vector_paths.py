"""The codec for the paths of a vector page."""

from typing import NamedTuple

import numpy as np
import zstandard

from docspot.jit.decorators import compile_kernel
from docspot.readers.page import MAX_WORKING_SIDE, VectorPaths
from docspot.utils.array_types import Array, IntArray, UInt8Array
from docspot.utils.compression import get_decompressor
from docspot.utils.serialization import pack_arrays, unpack_arrays

POINTS_PER_BLOCK = 32  # consecutive points that share a bounding box

# Array names in the stored blob.
_STEP_KEY = "step"
_DELTAS_KEY = "moves"
_PEN_STATES_KEY = "pens"

_MIN_QUANTIZATION_STEP = 0.125  # pixels; larger on a page whose coordinates would not fit 16 bits
_ZSTD_LEVEL = 9  # finds longer matches, which are faster to decode


class DecodedPaths(NamedTuple):
    """A page's paths in drawing order. Positions are complex numbers `x + iy`, in page pixels."""

    points: Array  # shape (N,)
    pen_states: UInt8Array  # shape (N,); see `VectorPaths.pens`
    block_bounds: Array  # shape (blocks, 2): the top-left and bottom-right corners of each block


def encode_vector_paths(paths: VectorPaths, page_shape: tuple[int, ...]) -> bytes:
    """Quantize the points to unsigned integers, delta-encode them with wraparound, and compress them."""
    dtype = np.dtype(np.uint16 if max(page_shape) <= MAX_WORKING_SIDE else np.uint32)
    max_value = 256**dtype.itemsize - 1
    step = np.array([max(_MIN_QUANTIZATION_STEP, max(page_shape) / max_value)], np.float32)
    deltas = np.rint(paths.points / step.astype(float)).clip(0, max_value).astype(dtype)
    deltas[1:] = np.diff(deltas, axis=0)
    arrays: dict[str, Array] = {_STEP_KEY: step, _DELTAS_KEY: deltas, _PEN_STATES_KEY: paths.pens}
    return zstandard.compress(pack_arrays(arrays), _ZSTD_LEVEL)


def decode_vector_paths(blob: bytes) -> DecodedPaths:
    """Decode a blob from `encode_vector_paths`."""
    arrays = unpack_arrays(get_decompressor().decompress(blob))
    deltas = arrays[_DELTAS_KEY]
    points, block_bounds = _accumulate_deltas(deltas, arrays[_STEP_KEY][0], np.iinfo(deltas.dtype).max)
    return DecodedPaths(points, arrays[_PEN_STATES_KEY], block_bounds)


def read_stored_paths(blob: bytes) -> VectorPaths:
    """Decode a blob from `encode_vector_paths` to the form that readers return."""
    points, pens, _ = decode_vector_paths(blob)
    return VectorPaths(points.view(np.float32).reshape(-1, 2), pens)


def quantize_vector_paths(paths: VectorPaths, page_shape: tuple[int, ...]) -> VectorPaths:
    """Return `paths` as an index stores them, so that a query is the same whether its page is indexed."""
    return read_stored_paths(encode_vector_paths(paths, page_shape))


@compile_kernel
def _accumulate_deltas(deltas: IntArray, step: float, max_value: int) -> tuple[Array, Array]:
    """Return the points and block bounds. A block's box includes the last point of the previous block."""
    points = np.empty(len(deltas), np.complex64)
    block_bounds = np.empty((-(-len(deltas) // POINTS_PER_BLOCK), 2), np.complex64)
    x = y = 0
    for block in range(len(block_bounds)):
        x0, y0, x1, y1 = x, y, x, y
        for n in range(block * POINTS_PER_BLOCK, min((block + 1) * POINTS_PER_BLOCK, len(deltas))):
            x, y = (x + deltas[n, 0]) & max_value, (y + deltas[n, 1]) & max_value
            x0, y0, x1, y1 = min(x0, x), min(y0, y), max(x1, x), max(y1, y)
            points[n] = complex(x * step, y * step)
        block_bounds[block, 0] = complex(x0 * step, y0 * step)
        block_bounds[block, 1] = complex(x1 * step, y1 * step)
    return points, block_bounds
