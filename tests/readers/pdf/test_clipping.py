import numpy as np
import pytest

from docspot.readers.loader import read_page
from tests.support.pdf_files import SQUARE, TAG, create_form, edit_pdf, get_path_points, get_words, write_pdf

LINE = "100 210 m 244 210 l S"


@pytest.mark.parametrize(
    "clip",
    ["200 200 40 70 re W n", "100 200 m 244 200 l 244 272 l 230 210 l h W n", "0 0 0 0 re W n"],
    ids=["rectangle", "concave polygon", "empty"],
)
def test_read_page_omits_content_outside_clip(tmp_path, clip):
    page = read_page(write_pdf(tmp_path / "a.pdf", f"{clip} {SQUARE} {TAG}"))
    assert (page.image.min(), page.text, len(page.paths.pens)) == (255, (), 0)


@pytest.mark.parametrize(
    ("clips", "expected"),
    [
        ("120 200 50 70 re W n", [20, 70]),
        ("120 200 10 70 re 150 200 20 70 re W n", [20, 30, 50, 70]),
        ("120 200 50 70 re W n 140 200 m 240 200 l 140 260 l W n", [40, 70]),
        ("120 210 m 120 250 170 250 170 210 c 170 190 120 190 120 210 c W n", [20, 70]),
        ("120 210 50 50 re W n", [20, 70]),
    ],
    ids=["rectangle", "two subpaths", "intersection", "curves", "on boundary"],
)
def test_extract_paths_cuts_lines_at_clip(tmp_path, clips, expected):
    page = read_page(write_pdf(tmp_path / "a.pdf", f"{clips} {LINE}"))
    assert get_path_points(page)[:, 0] == pytest.approx(expected, abs=0.3)


def test_read_page_omits_clipped_words_of_one_text_object(tmp_path):
    content = (
        "q 100 200 35 70 re W n BT /F 10 Tf 120 230 Td (R1 10k) Tj ET Q BT /F 9 Tf 200 230 Td (C2) Tj ET"
    )
    assert get_words(read_page(write_pdf(tmp_path / "a.pdf", content))) == ["R1", "C2"]


def test_read_page_clips_form_by_its_box_and_enclosing_clip(tmp_path):
    content = "BT /F 4 Tf 1 10 Td (A) Tj 10 0 Td (B) Tj 20 0 Td (C) Tj ET 0 5 m 50 5 l S"
    with edit_pdf(tmp_path / "a.pdf", "120 200 200 70 re W n 1 0 0 1 90 200 cm /Form Do") as (pdf, page):
        page.Resources.XObject.Form = create_form(pdf, content, (0, 0, 25, 25), Matrix=[2, 0, 0, 2, 10, 0])
    page = read_page(tmp_path / "a.pdf")
    assert get_words(page) == ["B"]
    assert get_path_points(page)[-2:] == pytest.approx(np.array([[20, 62], [50, 62]]), abs=0.1)
