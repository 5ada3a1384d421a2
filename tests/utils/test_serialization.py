import numpy as np
import pytest

from docspot.utils.serialization import pack_arrays, unpack_arrays


def test_unpack_arrays_rejects_object_dtype():
    blob = pack_arrays({"a": np.zeros(1, "<i8")}).replace(b'"<i8"', b'"|O" ')
    with pytest.raises(ValueError, match="OBJECT"):
        unpack_arrays(blob)
