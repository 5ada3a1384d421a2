import cv2
import numpy as np
import pytest

from docspot.readers.loader import read_page
from tests.support.pdf_files import SQUARE, write_pdf


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"1 g {SQUARE}", "renders blank"),
        ("/Missing Do " + " ".join(map(str, range(200))), "renders blank"),
        ("100 200 144 70 re f", "renders nearly black"),
        ("", None),
        ("120 230 0.3 0.3 re f", None),
        ("100 200 144 72 re f 1 G 120 230 20 10 re S", None),
    ],
    ids=["white", "damaged", "black", "empty", "dot", "light on dark"],
)
def test_read_page_reports_blank_or_black_pdf(tmp_path, content, expected):
    notice = read_page(write_pdf(tmp_path / "a.pdf", content)).notice
    assert notice.startswith(expected) if expected else notice is None


def test_read_page_reports_blank_svg(tmp_path):
    (tmp_path / "a.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40">'
        '<circle cx="20" cy="20" r="9"/><rect width="40" height="40" fill="white"/></svg>'
    )
    assert "renders blank" in read_page(tmp_path / "a.svg").notice


@pytest.mark.parametrize(("level", "has_notice"), [(0, True), (255, False)])
def test_read_page_reports_black_image(tmp_path, level, has_notice):
    cv2.imwrite(tmp_path / "a.png", np.full((40, 40), level, np.uint8))
    assert bool(read_page(tmp_path / "a.png").notice) == has_notice


def test_read_page_reports_white_lines_on_transparent_image(tmp_path):
    image = np.zeros((40, 40, 4), np.uint8)
    image[20] = 255
    cv2.imwrite(tmp_path / "a.png", image)
    assert "renders blank" in read_page(tmp_path / "a.png").notice
