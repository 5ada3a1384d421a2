import pytest

from docspot.readers.page import Page, TextSpan
from docspot.sheets.phrases import join_words
from docspot.sheets.title_block import SheetName, parse_title_block, read_sheet_name
from tests.support.text_drawing import create_blank_image, draw_text

PAGE_SIZE = 2400, 1600


def make_words(*phrases):
    """Return the words of phrases that are given as text, left, top and height."""
    words = []
    for text, left, top, height in phrases:
        for word in text.split():
            right = left + 0.7 * height * len(word)
            words.append(TextSpan(word, (left, top, right, top + height)))
            left = right + 0.4 * height
    return words


SMALL_PRINT = [("12 Main Street", 1900, 1300 + 20 * index, 6) for index in range(5)]


@pytest.mark.parametrize(
    ("phrases", "expected"),
    [
        (  # large type alone
            [("Second Floor", 2200, 1400, 14), ("Plan", 2240, 1420, 14), ("E-102", 2220, 1500, 40)],
            SheetName("E-102", "Second Floor Plan"),
        ),
        (  # captions outrank the larger paper size and project number
            [
                *[("Size", 2100, 1440, 5), ("A2", 2100, 1448, 24)],
                *[("Project No.", 2250, 1440, 5), ("P1718", 2250, 1448, 24)],
                *[("Drawing No.", 2250, 1520, 5), ("E-PL-03", 2250, 1528, 12)],
                *[("Sheet Title", 1900, 1520, 5), ("Switch Room", 1900, 1528, 12)],
            ],
            SheetName("E-PL-03", "Switch Room"),
        ),
        (  # a drawing's number outranks the sheet count
            [("DRAWING P-630", 2000, 1500, 8), ("SHEET 5/16", 2200, 1530, 8)],
            SheetName("P-630"),
        ),
        (
            [("Building Sections", 2150, 1420, 16), ("A301", 2200, 1500, 40)],
            SheetName("A301", "Building Sections"),
        ),
        ([("R12", 2300, 1500, 6), ("E-101", 200, 100, 40)], SheetName()),  # a tag, and a reference
    ],
)
def test_parse_title_block(phrases, expected):
    assert parse_title_block(make_words(*SMALL_PRINT, *phrases), PAGE_SIZE) == expected


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("[3] E-101 - POWER PLAN", SheetName("E-101", "POWER PLAN")),
        ("A1.01", SheetName("A1.01")),
        ("[1] Model", SheetName()),
        ("7", SheetName()),
    ],
)
def test_parse_title_block_reads_page_label(label, expected):
    assert parse_title_block([], PAGE_SIZE, label) == expected


def test_read_sheet_name_recognizes_a_scan():
    image = create_blank_image(*PAGE_SIZE)
    draw_text(image, "ROOF PLAN", (2200, 1400), size=30)
    draw_text(image, "SHEET NO.", (2200, 1470), size=20)
    draw_text(image, "M-204", (2220, 1525), size=64)
    assert read_sheet_name(Page(image, PAGE_SIZE, 150)) == SheetName("M-204", "ROOF PLAN")


def test_join_words_splits_at_column_gaps():
    words = make_words(("AFF", 0, 0, 10), ("ABOVE FINISHED FLOOR", 32, 0, 10), ("next line", 0, 14, 10))
    assert sorted(phrase.text for phrase in join_words(words)) == ["ABOVE FINISHED FLOOR", "AFF", "next line"]
