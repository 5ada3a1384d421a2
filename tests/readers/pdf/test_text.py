import pytest
from pikepdf import Dictionary, Name

from docspot.readers.loader import read_page
from tests.support.pdf_files import TAG, get_words, write_pdf

FILLER = " ".join(f"BT /F 4 Tf {105 + 20 * i} 205 Td (n{i}) Tj ET" for i in range(6))


@pytest.mark.parametrize(
    "content",
    [
        f"{TAG} {FILLER} {TAG}",
        f"{TAG} 1 0 0 1 0.8 0.3 cm {TAG}",
        f"{TAG} {FILLER} BT 3 Tr /F 11 Tf 119 229 Td (FT-101) Tj ET",
        " ".join(
            f"BT /F 10 Tf {x + offset} 230 Td ({character}) Tj ET"
            for character, x in zip("FT-101", (120, 126.1, 132.2, 135.5, 141.1, 146.7), strict=True)
            for offset in (0, 0.7)
        ),
    ],
    ids=["duplicate", "shadow", "OCR layer", "bold characters"],
)
def test_read_page_reads_overprinted_text_once(tmp_path, content):
    words = get_words(read_page(write_pdf(tmp_path / "a.pdf", content)))
    assert [word for word in words if not word.startswith("n")] == ["FT-101"]


def test_read_page_keeps_repeated_letters_and_words(tmp_path):
    content = "BT /F 8 Tf 70 Tz 110 230 Td (Wall III 1 1) Tj 0 -8 Td (Wall) Tj ET"
    words = get_words(read_page(write_pdf(tmp_path / "a.pdf", content)))
    assert words == ["Wall", "III", "1", "1", "Wall"]


@pytest.mark.parametrize("content", ["", TAG])
def test_read_page_reads_duplicate_shx_text_once(tmp_path, content):
    shx = Dictionary(Subtype=Name.Square, Rect=[119, 229, 153, 239], T="AutoCAD SHX Text", Contents="FT-101")
    assert get_words(read_page(write_pdf(tmp_path / "a.pdf", content, Annots=[shx, shx]))) == ["FT-101"]


@pytest.mark.parametrize("matrix", ["1 0 0 1", "0 1 -1 0", "0.7 0.7 -0.7 0.7", "-1 0 0 -1"])
def test_read_page_splits_words_on_different_baselines(tmp_path, matrix):
    content = f"{matrix} 170 235 cm BT /F 8 Tf (V5) Tj -7 Ts (VSIN) Tj ET"
    assert get_words(read_page(write_pdf(tmp_path / "a.pdf", content))) == ["V5", "VSIN"]
