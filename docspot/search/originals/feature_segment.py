"""An immutable, memory-mapped file with the local features of some pages and their inverted index."""

import mmap
import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from docspot.registration.features import LocalFeatures
from docspot.registration.visual_words import FeatureIndex, hash_features
from docspot.storage.blob_integrity import compute_checksum
from docspot.utils.atomic_file import create_draft_file
from docspot.utils.serialization import pack_arrays, unpack_arrays

type FeatureEntry = tuple[str, bytes]  # a page's key, and its serialized `LocalFeatures`

# Increment the number when the features, the words or the arrays below change.
SEGMENT_SUFFIX = ".features1"
_INDEX_ARRAY_NAMES = "words", "signatures", "poses", "page_indices"  # in the order of FeatureIndex's fields


class FeatureSegment:
    """A view of a segment's content. `path` is None if the segment exists only in memory."""

    def __init__(self, content: bytes | mmap.mmap, path: Path | None = None) -> None:
        self.path = path
        self._content = content
        arrays = unpack_arrays(content)  # type: ignore[arg-type]
        self.keys: list[str] = arrays["keys"].tolist()
        words, signatures, poses, page_indices = (arrays[name] for name in _INDEX_ARRAY_NAMES)
        self.index = FeatureIndex(words, signatures, poses, page_indices, len(self.keys))
        self._blob_ranges = list(pairwise(arrays["offsets"].tolist()))
        self._blobs = arrays["features"]

    @classmethod
    def build(cls, entries: Sequence[FeatureEntry]) -> Self:
        """Index one or more entries in memory."""
        keys, blobs = zip(*entries, strict=True)
        index = FeatureIndex.build(hash_features(LocalFeatures.from_bytes(blob)) for blob in blobs)
        index_arrays = index.words, index.signatures, index.poses, index.page_indices
        arrays = {
            "keys": np.array(keys),
            "offsets": np.cumsum([0, *map(len, blobs)]),
            **dict(zip(_INDEX_ARRAY_NAMES, index_arrays, strict=True)),
            "features": np.frombuffer(b"".join(blobs), np.uint8),
        }
        return cls(pack_arrays(arrays))

    @classmethod
    def open(cls, path: Path) -> Self:
        """Map a file that `save` wrote. Raise ValueError if its content fails the checksum in its name."""
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if _compute_file_name(content) != path.name:
            raise ValueError(f"{path} fails its checksum.")
        return cls(content, path)

    def save(self, directory: Path) -> Self:
        """Write the segment atomically into `directory`, and return it mapped from there."""
        path = directory / _compute_file_name(self._content)
        directory.mkdir(exist_ok=True)
        with create_draft_file(directory) as draft_path:
            draft_path.write_bytes(self._content)
            os.replace(draft_path, path)
        return self.open(path)

    def read_blob(self, page_index: int) -> bytes:
        """Return the serialized features of the page with the key `keys[page_index]`."""
        return self._blobs[slice(*self._blob_ranges[page_index])].tobytes()


def _compute_file_name(content: bytes | mmap.mmap) -> str:
    return compute_checksum(content).hex() + SEGMENT_SUFFIX  # type: ignore[arg-type]
