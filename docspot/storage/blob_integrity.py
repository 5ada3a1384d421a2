"""Checksums of stored blobs, and structural validation of the blobs that format 3 stored without one."""

import hashlib
from collections.abc import Mapping
from typing import Any

import xxhash

from docspot.storage.schema import (
    GRAPH_BLOB,
    LAYOUT_GRAPH_BLOB,
    POSTINGS_BLOB,
    STROKES_BLOB,
    TEXT_BLOB,
    TILES_BLOB,
)

_TILE_SIZE = 64  # pixels in format 3; a tile has four bits per pixel

type _Arrays = Mapping[str, Any]


def compute_checksum(data: bytes) -> bytes:
    """Return the 64-bit XXH3 hash of `data`. It is about ten times as fast as CRC-32 from zlib."""
    return xxhash.xxh3_64_digest(data)


def compute_content_digest(blobs: Mapping[str, bytes]) -> str:
    """Return the SHA-256 of a page's analyzed image, or of its graph. It is independent of other pages."""
    return hashlib.sha256(blobs.get(TILES_BLOB) or blobs.get(GRAPH_BLOB, b"")).hexdigest()


def is_blob_intact(name: str, data: bytes, checksum: bytes | None) -> bool:
    """Compare a page's blob with its `checksum`. Without one, check that its offsets are in bounds."""
    if checksum is not None:
        return compute_checksum(data) == checksum
    try:
        return _has_valid_structure(name, data)
    except Exception:  # decoders raise arbitrary exception types on corrupt input
        return False


def _has_valid_structure(name: str, data: bytes) -> bool:
    from docspot.storage.text_codec import decode_text
    from docspot.utils.compression import get_decompressor
    from docspot.utils.serialization import unpack_arrays

    if name == POSTINGS_BLOB:
        return _are_postings_valid(unpack_arrays(data))
    if name == TILES_BLOB:
        return _are_tiles_valid(unpack_arrays(data))
    if name == STROKES_BLOB:
        arrays = unpack_arrays(get_decompressor().decompress(data))
        return arrays["moves"].shape == (len(arrays["pens"]), 2) and bool(arrays["step"][0] > 0)
    if name == TEXT_BLOB:
        words, boxes = decode_text(data)
        return len(words) == len(boxes)
    return name not in (GRAPH_BLOB, LAYOUT_GRAPH_BLOB) or _is_graph_valid(data)


def _are_postings_valid(arrays: _Arrays) -> bool:
    node_count = len(arrays["flags"])
    pairs = arrays["pairs"]
    return bool(
        arrays["measures"].shape == (4, node_count)
        and arrays["angles"].shape == (node_count,)
        and pairs.shape == (arrays["counts"].sum(), 2)
        and (pairs < node_count).all()
        and 0 < arrays["step"][0] < float("inf")
        and 0 <= arrays["stroke"][0] < float("inf")
    )


def _are_tiles_valid(arrays: _Arrays) -> bool:
    import numpy as np
    import zstandard

    from docspot.utils.compression import get_decompressor

    offsets = arrays["starts"].astype(np.int64)
    lengths = np.diff(offsets)
    grid_shape = -(-arrays["shape"] // _TILE_SIZE)
    if grid_shape.min() < 1 or grid_shape.prod() != len(lengths):
        return False
    if lengths.min() < 0 or offsets[-1] != len(arrays["data"]):
        return False
    byte_ranges = np.column_stack([offsets[:-1], lengths])[lengths > 0].astype(np.uint64)
    if not len(byte_ranges):
        return True
    frames = zstandard.BufferWithSegments(arrays["data"].data, byte_ranges.data)
    tile_byte_counts = np.full(len(byte_ranges), _TILE_SIZE**2 // 2, np.uint64)
    get_decompressor().multi_decompress_to_buffer(frames, tile_byte_counts.tobytes())  # raises if invalid
    return True


def _is_graph_valid(data: bytes) -> bool:
    from docspot.graphs.attributed_graph import Graph

    graph = Graph.from_bytes(data)
    return bool(((graph.edges >= 0) & (graph.edges < graph.order)).all())
