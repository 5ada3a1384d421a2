import unicodedata
from unittest.mock import patch

import pikepdf
import psutil
import pytest

from docspot.errors import LockedFile
from docspot.readers.loader import read_page
from tests.support.pdf_files import SQUARE, edit_pdf, write_pdf


@pytest.mark.parametrize(("revision", "aes"), [(2, False), (3, False), (4, True), (6, True)])
@pytest.mark.parametrize("password", ["grün", "5€"])
def test_read_page_accepts_non_ascii_password(tmp_path, revision, aes, password):
    encryption = pikepdf.Encryption(user=password, owner="owner", R=revision, aes=aes, metadata=aes)
    with pikepdf.open(write_pdf(tmp_path / "a.pdf", SQUARE, UserUnit=2)) as pdf:
        pdf.save(tmp_path / "b.pdf", encryption=encryption)
    for form in "NFC", "NFD":
        assert read_page(tmp_path / "b.pdf", 1, unicodedata.normalize(form, password)).size == (288, 144)
    with pytest.raises(LockedFile):
        read_page(tmp_path / "b.pdf", 1, "grön")


def test_read_page_accepts_password_in_windows_code_page(tmp_path):
    stored_password = "план".encode("cp1251").decode("pdfdoc")
    with pikepdf.open(write_pdf(tmp_path / "a.pdf", SQUARE, UserUnit=2)) as pdf:
        pdf.save(tmp_path / "b.pdf", encryption=pikepdf.Encryption(user=stored_password, owner="owner", R=4))
    assert read_page(tmp_path / "b.pdf", 1, "план").size == (288, 144)


@pytest.mark.parametrize("is_in_memory", [False, True])
def test_read_page_parses_structure_once_per_file(tmp_path, is_in_memory):
    path = tmp_path / "a.pdf"
    with edit_pdf(path, f"% {tmp_path}") as (pdf, _):
        for user_unit in 2, 3:
            pdf.add_blank_page(page_size=(10, 10)).obj.UserUnit = user_unit
    content = path.read_bytes() if is_in_memory else None
    with patch("pikepdf.open", wraps=pikepdf.open) as open_pdf:
        widths = [read_page(path, number, content=content).size[0] for number in (1, 2, 3)]
    assert (widths, open_pdf.call_count) == ([144, 20, 30], 1)
    assert str(path) not in [file.path for file in psutil.Process().open_files()]


def test_read_page_parses_rewritten_file_again(tmp_path):
    for user_unit in 2, 3:
        assert read_page(write_pdf(tmp_path / "a.pdf", "", UserUnit=user_unit)).size[0] == 144 * user_unit
