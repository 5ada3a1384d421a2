import numpy as np
import pytest
from pikepdf import Dictionary, Name

from docspot.readers.loader import read_page
from tests.support.pdf_files import SQUARE, TAG, create_form, edit_pdf, get_words, write_pdf

NOTE = "BT /F 8 Tf 180 250 Td (NOTE) Tj ET 170 210 m 190 210 l S"


def add_layers(pdf):
    """Return a visible and a hidden layer. They have the same name, as in merged drawings."""
    on, off = (pdf.make_indirect(Dictionary(Type=Name.OCG, Name="E-POWR")) for _ in range(2))
    pdf.Root.OCProperties = Dictionary(OCGs=[on, off], D=Dictionary(OFF=[off]))
    return on, off


def assert_same_content(page, expected):
    assert np.array_equal(page.image, expected.image)
    assert np.array_equal(page.paths.points, expected.paths.points)
    assert page.text == expected.text


@pytest.mark.parametrize(
    ("create_entry", "is_visible"),
    [
        (lambda on, off: on, True),
        (lambda on, off: off, False),
        (lambda on, off: Dictionary(Type=Name.OCMD, OCGs=[on, off]), True),
        (lambda on, off: Dictionary(Type=Name.OCMD, OCGs=[on, off], P=Name.AllOn), False),
        (lambda on, off: Dictionary(Type=Name.OCMD, OCGs=[off], P=Name.AllOff), True),
        (lambda on, off: Dictionary(Type=Name.OCMD, VE=[Name.And, on, [Name.Not, on]]), False),
    ],
)
@pytest.mark.parametrize("is_form", [False, True])
def test_read_page_reads_only_visible_layers(tmp_path, create_entry, is_visible, is_form):
    layer_content = "/Form Do" if is_form else f"/OC /Layer BDC {NOTE} EMC"
    with edit_pdf(tmp_path / "a.pdf", f"{layer_content} {TAG}") as (pdf, page):
        entry = create_entry(*add_layers(pdf))
        page.Resources.Properties = Dictionary(Layer=entry)
        page.Resources.XObject.Form = create_form(pdf, NOTE, OC=entry)
    expected = read_page(write_pdf(tmp_path / "b.pdf", f"{NOTE * is_visible} {TAG}"))
    assert_same_content(read_page(tmp_path / "a.pdf"), expected)


@pytest.mark.parametrize("is_print_only", [False, True])
def test_read_page_omits_hidden_layer_inside_form(tmp_path, is_print_only):
    with edit_pdf(tmp_path / "a.pdf", "/Form Do") as (pdf, page):
        layer, _ = add_layers(pdf)
        if is_print_only:
            layer.Usage = Dictionary(View=Dictionary(ViewState=Name.OFF))
        else:
            pdf.Root.OCProperties.D.BaseState = Name.OFF
        page.Resources.XObject.Form = create_form(pdf, f"/OC /Layer BDC {TAG} {NOTE} EMC {TAG}")
        page.Resources.XObject.Form.Resources.Properties = Dictionary(Layer=layer)
    assert_same_content(read_page(tmp_path / "a.pdf"), read_page(write_pdf(tmp_path / "b.pdf", TAG)))


@pytest.mark.parametrize("subtype", [Name.Stamp, Name.Widget, Name.Square])
def test_read_page_omits_annotations_on_hidden_layer(tmp_path, subtype):
    with edit_pdf(tmp_path / "a.pdf") as (pdf, page):
        annotation = Dictionary(
            Subtype=subtype, Rect=[110, 210, 200, 260], OC=add_layers(pdf)[1], Contents="A"
        )
        annotation.AP = Dictionary(N=create_form(pdf, TAG, annotation.Rect))
        annotation.T = "AutoCAD SHX Text" if subtype == Name.Square else "name"
        page.Annots = [pdf.make_indirect(annotation)]
        pdf.Root.AcroForm = Dictionary(Fields=list(page.Annots))
    page = read_page(tmp_path / "a.pdf")
    assert (page.image.min(), page.text) == (255, ())


def test_read_page_omits_shx_text_whose_strokes_are_hidden(tmp_path):
    with edit_pdf(tmp_path / "a.pdf", f"{SQUARE} /OC /Layer BDC 180 230 20 10 re S EMC") as (pdf, page):
        page.Resources.Properties = Dictionary(Layer=add_layers(pdf)[1])
        page.Annots = [
            Dictionary(Subtype=Name.Square, Rect=[x, 230, x + 20, 240], T="AutoCAD SHX Text", Contents=text)
            for x, text in ((120, "NEW"), (180, "DEMO"))
        ]
    assert get_words(read_page(tmp_path / "a.pdf")) == ["NEW"]
