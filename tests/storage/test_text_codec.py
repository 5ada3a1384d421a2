import numpy as np
import pytest

from docspot.readers.page import TextSpan
from docspot.storage.text_codec import decode_text, encode_text


def test_encode_text_round_trips_in_under_ten_bytes_per_word():
    corners = np.random.default_rng(0).uniform(0, 2000, (2000, 2))
    spans = [TextSpan(f"Ø{index} 図", (x, y, x + 20, y + 7)) for index, (x, y) in enumerate(corners.tolist())]
    blob = encode_text(spans, (3024, 2160))
    words, boxes = decode_text(blob)
    assert words == [span.text for span in spans]
    assert boxes == pytest.approx(np.array([span.box for span in spans]), abs=0.03)
    assert len(blob) < 10 * len(spans)
