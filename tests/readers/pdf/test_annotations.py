import numpy as np
import pypdfium2 as pdfium
import pytest
from pikepdf import Dictionary, Name

from docspot.readers.loader import read_page, render_region
from tests.support.pdf_files import (
    compute_foreground_box,
    create_form,
    edit_pdf,
    get_path_points,
    get_words,
    write_pdf,
)

SYMBOL = "122 222 12 12 re S 122 222 m 134 234 l S 122 234 m 134 222 l S"
RED_FILL = "1 0 0 rg 0 0 20 20 re f"
STAMPED_SYMBOL = "2 2 m 18 2 l 2 18 l s BT /F 6 Tf 4 4 Td (J) Tj ET"


def write_annotated_pdf(path, content, appearance, subtype=Name.Stamp, rotation=0, **entries):
    with edit_pdf(path, content) as (pdf, page):
        form = create_form(pdf, appearance, (0, 0, 20, 20), Matrix=entries.pop("Matrix", [1, 0, 0, 1, 0, 0]))
        annotation = Dictionary(Subtype=subtype, Rect=[118, 218, 138, 238], AP=Dictionary(N=form))
        for key, value in entries.items():
            annotation[f"/{key}"] = value
        page.Annots = [annotation]
        page.Rotate = rotation
    return path


@pytest.mark.parametrize(
    "subtype", ["Square", "Circle", "Polygon", "Ink", "Highlight", "FreeText", "Text", "Stamp", "Watermark"]
)
def test_read_page_and_render_region_omit_markups(tmp_path, subtype):
    path = write_annotated_pdf(tmp_path / "a.pdf", SYMBOL, RED_FILL, Name(f"/{subtype}"), Contents="Check")
    clean_path = write_pdf(tmp_path / "b.pdf", SYMBOL)
    page, expected = read_page(path), read_page(clean_path)
    assert np.array_equal(page.image, expected.image)
    assert np.array_equal(page.paths.points, expected.paths.points)
    assert (page.text, bool(page.notice)) == ((), subtype == "Stamp")
    box = 20, 30, 30, 50
    assert np.array_equal(render_region(path, 1, box), render_region(clean_path, 1, box))


@pytest.mark.parametrize(
    "entries",
    [{}, {"rotation": 90}, {"Matrix": [0, 2, -1, 0, 7, 9]}, {"rotation": 90, "F": 16}],
    ids=["plain", "rotated page", "transformed form", "NoRotate"],
)
def test_read_page_draws_stamped_symbol_as_viewer_does(tmp_path, entries):
    path = write_annotated_pdf(tmp_path / "a.pdf", "", STAMPED_SYMBOL, **entries)
    page = read_page(path)
    with pdfium.PdfDocument(path) as document:
        expected = document[0].render(scale=4.166666, grayscale=True).to_numpy().squeeze()
    assert np.abs(page.image.astype(int) - expected).sum() < 0.1 * (255 - expected).sum()
    assert get_words(page) == ["J"]
    points = get_path_points(page)
    assert [*points.min(axis=0), *points.max(axis=0)] == pytest.approx(compute_foreground_box(page), abs=2)


def test_read_page_keeps_filled_stamp_on_wall(tmp_path):
    wall = "100 225 m 244 225 l S 100 230 m 244 230 l S"
    page = read_page(write_annotated_pdf(tmp_path / "a.pdf", wall, "0 0 20 20 re f"))
    assert compute_foreground_box(page)[1::2] == pytest.approx([34, 54], abs=0.5)


def test_read_page_shows_drawing_through_white_stamp_background(tmp_path):
    page = read_page(write_annotated_pdf(tmp_path / "a.pdf", SYMBOL, "1 g 0 0 20 20 re f"))
    assert np.array_equal(page.image, read_page(write_pdf(tmp_path / "b.pdf", SYMBOL)).image)


@pytest.mark.parametrize("name", ["/Approved", "/SHAccepted", "/#DReviewed"])
def test_read_page_omits_standard_stamp_over_drawing(tmp_path, name):
    page = read_page(write_annotated_pdf(tmp_path / "a.pdf", SYMBOL, STAMPED_SYMBOL, Name=Name(name)))
    assert np.array_equal(page.image, read_page(write_pdf(tmp_path / "b.pdf", SYMBOL)).image)
    assert (page.text, page.notice) == ((), None)


@pytest.mark.parametrize("entries", [{"F": 2}, {"AP": Dictionary()}, {"Rect": [1, 2]}, {"Matrix": [0] * 6}])
def test_read_page_skips_hidden_or_invalid_stamp(tmp_path, entries):
    assert read_page(write_annotated_pdf(tmp_path / "a.pdf", "", RED_FILL, **entries)).image.min() == 255


def write_form_pdf(path, content, appearance, flags=0):
    with edit_pdf(path, content) as (pdf, page):
        widget = pdf.make_indirect(Dictionary(Subtype=Name.Widget, Rect=[118, 218, 138, 238]))
        widget.Parent = pdf.make_indirect(
            Dictionary(FT=Name.Tx, T="sheet", V="E-101", Ff=flags, Kids=[widget])
        )
        if appearance:
            widget.AP = Dictionary(N=create_form(pdf, appearance, (0, 0, 20, 20)))
        pdf.Root.AcroForm = Dictionary(Fields=[widget.Parent])
        page.Annots = [widget]
    return path


def test_read_page_draws_filled_field_and_reads_its_text(tmp_path):
    appearance = "0 0 20 10 re f BT /F 6 Tf 1 13 Td (E-101) Tj ET"
    page = read_page(write_form_pdf(tmp_path / "a.pdf", SYMBOL, appearance))
    assert compute_foreground_box(page)[[0, 2, 3]] == pytest.approx([18, 38, 54], abs=0.5)
    assert get_words(page) == ["E-101"]


@pytest.mark.parametrize(("flags", "words"), [(0, ["E-101"]), (1 << 13, [])], ids=["text", "password"])
def test_read_page_reads_value_of_field_without_appearance(tmp_path, flags, words):
    assert get_words(read_page(write_form_pdf(tmp_path / "a.pdf", "", None, flags))) == words
