"""Named arrays as one blob: the length of a JSON header, the header, then each array's raw items."""

import json
import math
from collections.abc import Mapping

import numpy as np

from docspot.utils.array_types import Array

_ALIGNMENT = 8  # bytes; a kernel needs each array to start at a multiple of its item size


def pack_arrays(arrays: Mapping[str, Array]) -> bytes:
    """Serialize `arrays` with their names, dtypes and shapes."""
    header = json.dumps([[name, array.dtype.str, array.shape] for name, array in arrays.items()]).encode()
    header_length = len(header).to_bytes(_ALIGNMENT, "little")
    parts = [header_length, header, *(array.tobytes() for array in arrays.values())]
    return b"".join(part + bytes(-len(part) % _ALIGNMENT) for part in parts)


def unpack_arrays(blob: bytes) -> dict[str, Array]:
    """Return the arrays that `pack_arrays` serialized, as read-only views of `blob`."""
    offset = _ALIGNMENT + int.from_bytes(blob[:_ALIGNMENT], "little")
    arrays = {}
    for name, dtype, shape in json.loads(blob[_ALIGNMENT:offset]):
        offset += -offset % _ALIGNMENT
        arrays[name] = np.frombuffer(blob, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return arrays
