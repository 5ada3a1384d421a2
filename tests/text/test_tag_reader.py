from dataclasses import replace

import cv2
import numpy as np
import pytest

from docspot.readers.page import Page, TextSpan
from docspot.text import ocr_networks
from docspot.text.page_text import PageText
from docspot.text.tag_reader import read_tags
from tests.support.text_drawing import create_blank_image, draw_text

BOX = 158, 158, 242, 242


@pytest.fixture
def image():
    """A circle in BOX."""
    return cv2.circle(create_blank_image(700, 400), (200, 200), 40, 0, 2, cv2.LINE_AA)


def read_tag(page_text):
    [tag] = read_tags(page_text, np.array([BOX], float), np.zeros(1, int), np.ones(1, bool))
    return tag


def create_page_text(image, layer=()):
    return PageText.from_page(Page(image, (700, 400), None, layer))


@pytest.mark.parametrize(
    ("text", "center", "angle"),
    [
        ("S", (200, 200), 0),
        ("FT\n471", (200, 200), 0),
        ("A1\n150", (200, 280), 0),
        ("P-102", (265, 200), 90),
        ("LP2-CIRCUIT-14-EMERGENCY", (440, 200), 0),
    ],
)
def test_read_tags_reads_whole_tag_on_scan(image, text, center, angle):
    draw_text(image, text, center, angle)
    assert read_tag(create_page_text(image)) == text.replace("\n", " ")


def test_read_tags_does_not_read_symbol_as_text(image):
    assert read_tag(create_page_text(image)) == ""


@pytest.mark.parametrize(("corner", "expected_tag"), [((330, 80), "FD-2 TYP"), ((230, 80), "")])
def test_read_tags_follows_only_slanted_leader(image, corner, expected_tag):
    cv2.polylines(image, [np.array([(230, 172), corner, (380, 80)])], False, 0, 2, cv2.LINE_AA)
    draw_text(image, "FD-2\nTYP", (420, 90))
    assert read_tag(create_page_text(image)) == expected_tag


def test_read_tags_reads_strokes_on_page_with_text_layer(image):
    layer = (TextSpan("PLAN", draw_text(image, "PLAN", (600, 350))),)
    draw_text(image, "GFI", (280, 200))
    assert read_tag(create_page_text(image, layer)) == "GFI"


def test_read_tags_runs_no_network_for_cached_page(image, monkeypatch):
    draw_text(image, "GFI", (280, 200))
    page_text = create_page_text(image)
    read_tag(page_text)
    monkeypatch.delattr(ocr_networks, "_run_network")
    assert read_tag(replace(page_text, read_window=None)) == "GFI"
