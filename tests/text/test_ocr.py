import cv2
import pytest

from docspot.text import ocr
from docspot.text.ocr import recognize_words
from tests.support.text_drawing import create_blank_image, draw_text


@pytest.mark.parametrize("angle", [0, 30, 90, 180, 270, 315])
def test_recognize_words_reads_text_at_any_angle(angle):
    image = create_blank_image(240, 240)
    expected_box = draw_text(image, "FT-471", (120, 110), angle)
    [word] = recognize_words(image)
    assert word.text == "FT-471"
    assert word.box == pytest.approx(expected_box, abs=10)
    assert abs((word.angle - angle + 180) % 360 - 180) < 5


@pytest.mark.parametrize("size", [11, 28, 90])
def test_recognize_words_splits_line_at_any_size(size):
    image = create_blank_image(12 * size, 4 * size)
    draw_text(image, "SMOKE DETECTOR", (6 * size, 2 * size), size=size)
    first, second = recognize_words(image)
    assert (first.text, second.text) == ("SMOKE", "DETECTOR")
    assert first.box[2] == pytest.approx(second.box[0], abs=size)


def test_recognize_words_reads_across_tile_border(monkeypatch):
    monkeypatch.setattr(ocr, "TILE_SIDE", 96)
    image = create_blank_image(300, 80)
    draw_text(image, "PANEL-2B", (130, 40))
    assert [word.text for word in recognize_words(image)] == ["PANEL-2B"]


def test_recognize_words_ignores_linework():
    image = create_blank_image(200, 200)
    assert recognize_words(image) == []
    cv2.line(image, (0, 50), (200, 50), 0, 2)
    cv2.rectangle(image, (40, 80), (160, 180), 0, 2)
    assert recognize_words(image) == []
