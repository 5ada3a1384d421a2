import pytest

from docspot.readers.page import Page, TextSpan
from docspot.text.ocr import OcrSpan
from docspot.text.page_text import PageText
from tests.support.text_drawing import create_blank_image, draw_text

WORDS = [f"R10{index}" for index in range(10)]
FIRST_ROW_BOX = 0, 0, 100, 25


def create_page_text(layer_words):
    """Draw WORDS in rows at 2 px per page unit, under a text layer of `layer_words`."""
    image = create_blank_image(200, 500)
    boxes = [draw_text(image, word, (100, 25 + 50 * row)) for row, word in enumerate(WORDS)]
    pairs = zip(layer_words, boxes, strict=False)
    layer = tuple(TextSpan(word, tuple(value / 2 for value in box)) for word, box in pairs)
    return PageText.from_page(Page(image, (100, 250), None, layer))


def test_find_shared_box_merges_only_boxes_of_one_instance():
    page_text = create_page_text([])
    boxes = [(10, 10, 30, 30), (11, 10, 31, 30), (25, 10, 45, 30)]
    assert [page_text.find_shared_box(box) for box in boxes] == [boxes[0], boxes[0], boxes[2]]


@pytest.mark.parametrize("layer_words", [WORDS, ["Щит"] * 10])
def test_read_region_prefers_valid_text_layer(layer_words):
    page_text = create_page_text(layer_words)
    assert page_text.read_region(FIRST_ROW_BOX) == [page_text.layer[0]]


@pytest.mark.parametrize("layer_words", [[], [word.replace("0", "O") for word in WORDS]])
def test_read_region_uses_ocr_for_missing_or_invalid_layer(layer_words):
    [word] = create_page_text(layer_words).read_region((0, 25, 100, 50))
    assert isinstance(word, OcrSpan)
    assert word.text == "R101"
    assert word.box == pytest.approx((35, 33, 65, 43), abs=4)
