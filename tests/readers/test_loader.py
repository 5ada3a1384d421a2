import errno
from unittest.mock import Mock

import pytest
from PIL import Image

from docspot.errors import UnreadableFile
from docspot.parallel import memory
from docspot.readers import loader
from docspot.readers.loader import read_page


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("plan.dwg", b"AC1032", "Export it as PDF or DXF"),
        ("plan.pdf", b"", "is empty"),
        ("plan.pdf", b"<html>", "is not a PDF"),
        ("plan.png", b"words", "is damaged"),
        ("plan.svg", b"<svg", "is not well-formed"),
        ("plan.svg", b"<html/>", "not SVG"),
        ("plan.dxf", b"words\nand more\n", "is not a DXF"),
        ("plan.txt", b"words", "is not a drawing"),
        ("plan.png", None, "does not exist"),
    ],
)
def test_read_page_reports_invalid_file_in_one_line_with_its_path(tmp_path, name, content, expected_message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UnreadableFile, match=expected_message) as error_info:
        read_page(tmp_path / name)
    assert str(error_info.value).startswith(f"{tmp_path / name} ")
    assert "\n" not in str(error_info.value)


@pytest.mark.parametrize("page_number", [0, 2])
def test_read_page_rejects_page_number_out_of_range(tmp_path, page_number):
    Image.new("L", (4, 4)).save(tmp_path / "a.png")
    with pytest.raises(UnreadableFile, match=f"has no page {page_number}"):
        read_page(tmp_path / "a.png", page_number)


def test_read_page_uses_content_instead_of_path(tmp_path):
    Image.new("L", (5, 4)).save(tmp_path / "a.png")
    assert read_page("elsewhere/a.png", content=(tmp_path / "a.png").read_bytes()).size == (5, 4)


@pytest.mark.parametrize(
    "error",
    [
        OSError("out of memory when reading image file"),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
        RuntimeError("OpenCV: (-4:Insufficient memory) Failed to allocate 100 bytes"),
        ImportError("libpdfium.so: failed to map segment from shared object"),
    ],
)
def test_read_page_reports_failed_allocation_as_memory_error(tmp_path, monkeypatch, error):
    (tmp_path / "plan.png").write_bytes(b"content")
    monkeypatch.setattr(loader, "_create_reader", Mock(side_effect=error))
    with pytest.raises(MemoryError):
        read_page(tmp_path / "plan.png")


@pytest.mark.parametrize(("probe_bytes", "expected_message"), [(1, "is damaged"), (2**62, "little memory")])
def test_read_page_blames_file_only_if_memory_is_free(tmp_path, monkeypatch, probe_bytes, expected_message):
    (tmp_path / "plan.jpg").write_bytes(b"content")
    monkeypatch.setattr(loader, "_create_reader", Mock(side_effect=OSError("broken data stream")))
    monkeypatch.setattr(memory, "PROBE_BYTES", probe_bytes)
    with pytest.raises(UnreadableFile, match=expected_message):
        read_page(tmp_path / "plan.jpg")
