import numpy as np
import pytest

from docspot.readers.page import PEN_UP, Page, TextSpan, VectorPaths
from docspot.spotting.template.example import SymbolExample, extract_example

PEN = 4


@pytest.fixture
def example():
    """A box of 20 x 10 pixels with a line in it. A distant line and a nearby one are drawn after that."""
    image = np.random.default_rng(0).integers(0, 256, (200, 400), np.uint8)
    points = np.array([(102, 55), (118, 55), (300, 10), (310, 10), (0, 62), (400, 62)], np.float32)
    paths = VectorPaths(points, np.array([PEN_UP, PEN] * 3, np.uint8))
    words = TextSpan("GFI", (60, 25, 65, 28)), TextSpan("distant", (0, 0, 9, 3))
    return extract_example(Page(image, (200, 100), 144, words, paths=paths), (50, 25, 60, 30))


def test_extract_example_keeps_context_and_marks_gaps_in_drawing_order(example):
    assert (example.image.shape, example.window, example.dpi) == ((40, 50), (15, 15, 35, 25), 144)
    assert example.paths.points.tolist() == [[17, 20], [33, 20], [-85, 27], [-85, 27], [315, 27]]
    assert example.paths.pens.tolist() == [PEN_UP, PEN, PEN_UP, PEN_UP, PEN]


def test_from_bytes_restores_example(example):
    restored = SymbolExample.from_bytes(example.to_bytes())
    assert (restored.window, restored.dpi, restored.page_offset) == (example.window, 144, (85, 35))
    assert restored.words == (TextSpan("GFI", (35, 15, 45, 21)),)
    assert np.array_equal(restored.image, example.image)
    assert np.array_equal(restored.paths.points, example.paths.points)
    assert np.array_equal(restored.paths.pens, example.paths.pens)


@pytest.mark.parametrize("length", [0, 10, -1])
def test_from_bytes_rejects_truncated_blob(example, length):
    with pytest.raises(ValueError, match="not a serialized example"):
        SymbolExample.from_bytes(example.to_bytes()[:length])
