"""The codec for a page's nodes and posting lists.

A posting is a pair of nodes. Postings are sorted by key: twice the pair's word, plus 1 if both are text.
"""

import math
from typing import NamedTuple

import numpy as np

from docspot.jit.decorators import compile_kernel
from docspot.jit.simd import LANE_COUNT
from docspot.utils.array_types import Array, BoolArray, FloatArray, IntArray
from docspot.utils.serialization import pack_arrays, unpack_arrays
from docspot.vectorization.node_table import (
    ANGLE,
    COS,
    KIND,
    LENGTH,
    SIN,
    TEXT,
    WIDTH,
    X,
    Y,
    allocate_node_table,
)
from docspot.vectorization.pair_features import FRAME_HANDEDNESS, fill_pair_descriptors
from docspot.vectorization.pipeline import VectorizedPage
from docspot.vocabulary.vocabulary import Vocabulary

# Array names in the stored blob.
_STROKE_WIDTH_KEY = "stroke"
_STEP_KEY = "step"
_GEOMETRY_KEY = "measures"
_ANGLES_KEY = "angles"
_FLAGS_KEY = "flags"  # the node's kind in the low two bits, and above them twice its TEXT value
_COUNTS_KEY = "counts"
_PAIRS_KEY = "pairs"

_GEOMETRY_COLUMNS = X, Y, LENGTH, WIDTH
_MIN_QUANTIZATION_STEP = 0.25  # pixels; larger on a page whose positions and lengths would not fit 16 bits
_MAX_QUANTIZATION_STEP = 0.52  # pixels; only an oversized page would need more, and it uses 32 bits
_UINT16_MAX = 65535
_ANGLE_STEP_COUNT = 1024  # in half a revolution
_ANGLE_STEP = math.pi / _ANGLE_STEP_COUNT
# Shape (steps + 1, 2). The cosine and sine of each quantized angle.
_DIRECTION_TABLE = (
    np.exp(1j * _ANGLE_STEP * np.arange(_ANGLE_STEP_COUNT + 1))
    .astype(np.complex64)
    .view(np.float32)
    .reshape(-1, 2)
)


class Postings(NamedTuple):
    """The inverted index of one page."""

    node_table: FloatArray  # see `build_node_table`
    pairs: IntArray  # shape (P, 2): node indices, sorted by key
    key_offsets: IntArray  # shape (keys + 1,): the postings of key k are rows [k] to [k + 1] of `pairs`
    frames: FloatArray  # shape (5, P + LANE_COUNT): each pair's local frame; see `fill_posting_frames`
    has_frames: BoolArray  # shape (words,): whether the frames of a word's postings are filled in


def encode_postings(page: VectorizedPage, vocabulary: Vocabulary) -> bytes:
    """Assign a word to every pair, and serialize nodes and postings. Compression would gain too little."""
    nodes = page.nodes
    is_text_pair = (nodes[:, TEXT][page.pairs] == 1).all(axis=1)
    keys = 2 * vocabulary.assign_words(page.compute_pair_features()).astype(np.int64) + is_text_pair
    page_diagonal = math.hypot(*page.foreground.shape)
    geometry_type = np.uint16 if page_diagonal <= _MAX_QUANTIZATION_STEP * _UINT16_MAX else np.uint32
    max_value = np.iinfo(geometry_type).max
    step = np.array([max(_MIN_QUANTIZATION_STEP, page_diagonal / max_value)], np.float32)
    geometry = np.round(nodes[:, list(_GEOMETRY_COLUMNS)].T / step)
    arrays: dict[str, Array] = {
        _STROKE_WIDTH_KEY: np.array([page.stroke_width], np.float32),
        _STEP_KEY: step,
        _GEOMETRY_KEY: np.clip(geometry, 0, max_value).astype(geometry_type),
        _ANGLES_KEY: np.round(nodes[:, ANGLE] / _ANGLE_STEP).astype(np.uint16),
        _FLAGS_KEY: (nodes[:, KIND] + 8 * nodes[:, TEXT]).astype(np.uint8),
        _COUNTS_KEY: np.bincount(keys, minlength=2 * vocabulary.size).astype(np.uint32),
        _PAIRS_KEY: page.pairs[np.argsort(keys, kind="stable")].astype(np.min_scalar_type(len(nodes))),
    }
    return pack_arrays(arrays)


def decode_postings(blob: bytes) -> tuple[Postings, float]:
    """Return the postings in a blob from `encode_postings`, and the page's stroke width in pixels."""
    arrays = unpack_arrays(blob)
    postings = _build_postings(
        arrays[_GEOMETRY_KEY],
        arrays[_STEP_KEY],
        arrays[_ANGLES_KEY],
        arrays[_FLAGS_KEY],
        arrays[_COUNTS_KEY],
        arrays[_PAIRS_KEY].astype(np.int32),
    )
    return postings, float(arrays[_STROKE_WIDTH_KEY][0])


@compile_kernel
def _build_postings(
    geometry: IntArray, step: FloatArray, angles: IntArray, flags: IntArray, counts: IntArray, pairs: IntArray
) -> Postings:
    """Dequantize the stored arrays. No frame is computed yet."""
    node_count = len(flags)
    node_table = allocate_node_table(node_count)
    length_step = step[0]
    angle_step = np.float32(_ANGLE_STEP)
    for stored_row, table_row in enumerate(_GEOMETRY_COLUMNS):
        for i in range(node_count):
            node_table[table_row, i] = geometry[stored_row, i] * length_step
    for i in range(node_count):
        node_table[ANGLE, i] = angles[i] * angle_step
        node_table[KIND, i] = np.int32(flags[i] & 3)
        node_table[TEXT, i] = np.int32(flags[i] >> 2) * np.float32(0.5)
    for i in range(node_count):
        angle_index = min(angles[i], _ANGLE_STEP_COUNT)
        node_table[COS, i], node_table[SIN, i] = (
            _DIRECTION_TABLE[angle_index, 0],
            _DIRECTION_TABLE[angle_index, 1],
        )
    key_offsets = np.zeros(len(counts) + 1, np.int64)
    for key in range(len(counts)):
        key_offsets[key + 1] = key_offsets[key] + counts[key]
    frames = np.empty((FRAME_HANDEDNESS + 1, len(pairs) + LANE_COUNT), np.float32)
    has_frames = np.zeros(len(counts) // 2, np.bool_)
    return Postings(node_table, pairs, key_offsets, frames, has_frames)


@compile_kernel
def fill_posting_frames(postings: Postings, words: IntArray) -> None:
    """Compute the columns of `postings.frames` for the postings of `words`, unless they are cached."""
    node_table, pairs, key_offsets, frames, has_frames = postings
    for word in words:
        if not has_frames[word]:
            has_frames[word] = True
            start, stop = key_offsets[2 * word], key_offsets[2 * word + 2]
            fill_pair_descriptors(node_table, pairs, start, stop, frames[:0], frames)  # no features
