import cv2
import pytest

from docspot.readers.page import TextSpan
from docspot.text import ocr_networks
from docspot.text.crop_text import read_crop_text
from tests.support.text_drawing import create_blank_image, draw_text

WINDOW = 20, 20, 220, 120


@pytest.fixture
def image():
    """A circle in the left of WINDOW."""
    return cv2.circle(create_blank_image(280, 140), (70, 70), 32, 0, 2, cv2.LINE_AA)


def describe_labels(crop_text):
    return sorted((label.text, label.is_inner) for label in crop_text.labels)


def test_read_crop_text_erases_outer_label_and_table_rule(image):
    draw_text(image, "S", (70, 70))
    draw_text(image, "WP", (180, 70))
    cv2.line(image, (135, 0), (135, 140), 0, 2)
    crop_text = read_crop_text(image, WINDOW)
    assert describe_labels(crop_text) == [("S", True), ("WP", False)]
    assert crop_text.window == pytest.approx((26, 26, 114, 114), abs=2)
    assert crop_text.image[:, 150:].min() > 250
    assert (crop_text.image[:, :130] == image[:, :130]).all()


def test_read_crop_text_leaves_word_that_edge_cuts(image):
    draw_text(image, "KITCHEN", (200, 70))
    crop_text = read_crop_text(image, WINDOW)
    assert (crop_text.labels, crop_text.window) == ((), WINDOW)


def test_read_crop_text_leaves_pin_names(image):
    for name, center in ("G", (125, 40)), ("D", (165, 70)), ("S", (125, 100)):
        draw_text(image, name, center)
    assert read_crop_text(image, WINDOW).labels == ()


def test_read_crop_text_takes_text_alone_for_graphic():
    image = create_blank_image(100, 60)
    draw_text(image, "TV", (50, 30))
    assert read_crop_text(image, (0, 0, 100, 60)).labels == ()


def test_read_crop_text_runs_no_network_for_layer_or_linework(image, monkeypatch):
    monkeypatch.delattr(ocr_networks, "_run_network")
    cv2.circle(image, (70, 70), 14, 0, 2, cv2.LINE_AA)
    cv2.line(image, (110, 40), (125, 25), 0, 2, cv2.LINE_AA)
    assert read_crop_text(image, WINDOW).labels == ()
    layer = [TextSpan("GFI", draw_text(image, "GFI", (170, 70))), TextSpan("HIDDEN", (130, 100, 200, 115))]
    assert describe_labels(read_crop_text(image, WINDOW, layer)) == [("GFI", False)]
