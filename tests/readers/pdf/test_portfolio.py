import io

import numpy as np
import pikepdf
import pytest
from PIL import Image

from docspot import Archive
from docspot.errors import LockedFile, UnreadableFile
from docspot.readers.loader import count_pages, read_page, render_region
from docspot.report.exports import export
from docspot.search.queries import Cutout
from tests.support.pdf_files import SQUARE, write_pdf, write_portfolio
from tests.support.review_fixture import VALVE, get_symbol_box


def encode_png():
    buffer = io.BytesIO()
    Image.new("L", (30, 20), 200).save(buffer, "PNG")
    return buffer.getvalue()


def test_read_page_numbers_embedded_files_after_cover(tmp_path):
    sheet = write_pdf(tmp_path / "sheet.pdf", SQUARE, UserUnit=2)
    nested = write_portfolio(tmp_path / "nested.pdf", {"E-1.pdf": sheet.read_bytes()})
    files = {"c.pdf": nested.read_bytes(), "B.png": encode_png(), "a.pdf": b"damaged", "notes.txt": b"text"}
    path = write_portfolio(tmp_path / "a.pdf", files)
    assert count_pages(path) == 5
    assert [read_page(path, n).size for n in (1, 3, 4, 5)] == [(144, 72), (30, 20), (144, 72), (288, 144)]
    assert read_page(path, 5).label == "E-1"
    assert np.array_equal(render_region(path, 5), render_region(sheet))
    with pytest.raises(UnreadableFile, match=r"holds a\.pdf, which is damaged"):
        read_page(path, 2)


def test_count_pages_requires_password_of_embedded_file(tmp_path):
    sheet = write_pdf(tmp_path / "sheet.pdf", SQUARE, password="grün")
    path = write_portfolio(tmp_path / "a.pdf", {"E-1.pdf": sheet.read_bytes()})
    with pytest.raises(LockedFile, match=r"holds E-1\.pdf, which is protected"):
        count_pages(path)
    assert count_pages(path, "grün") == 2


def test_read_page_names_attachments_of_ordinary_pdf(tmp_path):
    path = write_portfolio(tmp_path / "a.pdf", {"detail.png": encode_png()}, is_collection=False)
    assert count_pages(path) == 1
    assert "attachments that were not read: detail.png" in read_page(path).notice


def test_export_pdf_copies_embedded_pages_and_keeps_their_password(job, tmp_path):
    source = next(page.document for page in job.archive.pages() if page.document.name == "a.pdf")
    locked = io.BytesIO()
    with pikepdf.open(source) as pdf:
        pdf.save(locked, encryption=pikepdf.Encryption(user="grün", owner="owner", R=4))
    path = write_portfolio(tmp_path / "set.pdf", {"a.pdf": locked.getvalue(), "b.png": encode_png()})
    with Archive.open(tmp_path / "set.docspot", jobs=1, password="grün") as archive:
        archive.add([path])
        spotted = archive.spot(Cutout(path, get_symbol_box("a.pdf", VALVE), 2))
        assert [hit.page for hit in spotted.hits] == [2] * 5
        assert export(tmp_path / "out.pdf", spotted, archive) == []
    with pikepdf.open(tmp_path / "out.pdf", password="grün") as pdf:
        assert pdf.is_encrypted
        assert [len(page.get("/Annots", [])) for page in pdf.pages] == [0, 5, 0, 0]  # the legend is last
    assert read_page(tmp_path / "out.pdf", 2, "grün").text == read_page(source).text
