import csv
import io
import json
from dataclasses import replace

import numpy as np
import openpyxl
import pikepdf
import pypdfium2 as pdfium
import pytest
from pikepdf import Dictionary, Name
from PIL import Image

from docspot import Archive
from docspot.errors import DocspotError, UsageError
from docspot.readers.loader import read_page, render_region
from docspot.report.coco import read_coco
from docspot.report.exports import EXPORT_EXTENSIONS, export
from docspot.synthetic.rendering import rasterize_sheet, render_pdf
from tests.support.review_fixture import (
    SHEETS,
    TRANSISTOR,
    TRANSISTOR_COUNT,
    VALVE,
    VALVE_COUNT,
    draw_sheet,
    get_symbol_box,
)

SPECIAL_CHARACTER_NAME = '=1+1 <b>"Ventil" ø 阀</b>'


@pytest.fixture
def spotted(job):
    job.review.update_symbol(job.save_symbol(VALVE, SPECIAL_CHARACTER_NAME), color="#ff0000")
    job.save_symbol(TRANSISTOR, "007")
    return job.review.result()


def test_export_csv_has_row_per_hit_and_escapes_formulas(job, spotted, tmp_path):
    export(tmp_path / "OUT.CSV", spotted, job.archive)
    with open(tmp_path / "OUT.CSV", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["symbol"] for row in rows] == [f"'{SPECIAL_CHARACTER_NAME}"] * VALVE_COUNT + [
        "007"
    ] * TRANSISTOR_COUNT
    first = next(row for row in rows if row["tag"] == "V1" and row["document"].endswith("a.pdf"))
    assert [float(first[side]) for side in ("x0", "y0", "x1", "y1")] == pytest.approx(
        get_symbol_box("a.pdf", VALVE), abs=1
    )


def test_export_xlsx_has_totals_and_keeps_names_as_text(job, spotted, tmp_path):
    export(tmp_path / "out.xlsx", spotted, job.archive)
    workbook = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [row[:2] for row in workbook["Totals"].values][1:] == [
        (SPECIAL_CHARACTER_NAME, VALVE_COUNT),
        ("007", TRANSISTOR_COUNT),
    ]
    assert list(workbook["By sheet"].values) == [
        ("sheet", SPECIAL_CHARACTER_NAME, "007"),
        ("a.pdf", 5, 2),
        ("b.pdf", 3, 1),
    ]
    assert workbook["Hits"].max_row == 1 + VALVE_COUNT + TRANSISTOR_COUNT
    assert not [cell for sheet in workbook for row in sheet for cell in row if cell.data_type == "f"]


def test_export_coco_round_trips_boxes(job, spotted, tmp_path):
    export(tmp_path / "out.json", spotted, job.archive)
    truth = read_coco(tmp_path / "out.json")
    assert truth.pages == [("a.pdf", 1), ("b.pdf", 1)]
    for instance, hit in zip(truth.instances, spotted.hits, strict=True):
        assert (instance.symbol, np.multiply(instance.box, hit.page_size * 2)) == (
            hit.symbol,
            pytest.approx(hit.box, abs=0.05),
        )
    assert (
        json.loads((tmp_path / "out.json").read_text())["images"][0]["width"]
        == job.get_page("a.pdf").pixels[0]
    )


def test_export_html_embeds_images_and_escapes_names(job, spotted, tmp_path):
    export(tmp_path / "out.html", spotted, job.archive)
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert (
        page.count(' src="')
        == page.count(' src="data:image/')
        == VALVE_COUNT + TRANSISTOR_COUNT + len(SHEETS)
    )
    assert SPECIAL_CHARACTER_NAME not in page and "&lt;b&gt;&#34;Ventil&#34; ø 阀" in page


def test_export_pdf_keeps_vectors_and_annotates_each_hit(job, spotted, tmp_path):
    assert export(tmp_path / "out.pdf", spotted, job.archive) == []
    with pikepdf.open(tmp_path / "out.pdf") as pdf, pikepdf.open(job.drawings_directory / "a.pdf") as source:
        assert pdf.pages[0].Contents.read_bytes() == source.pages[0].Contents.read_bytes()
        annotations = [annotation for page in pdf.pages[:-1] for annotation in page.Annots]
        assert {str(annotation.Subtype) for annotation in annotations} == {"/Square"} and len(
            annotations
        ) == VALVE_COUNT + TRANSISTOR_COUNT
        assert [
            list(annotation.C) for annotation in annotations if annotation.Subj == SPECIAL_CHARACTER_NAME
        ] == [[1, 0, 0]] * VALVE_COUNT


def test_export_pdf_aligns_annotations_on_rotated_cropped_and_scanned_pages(tmp_path):
    with pikepdf.open(io.BytesIO(render_pdf(*[SHEETS["b.pdf"]] * 4))) as pdf:
        for page, rotation in zip(pdf.pages, (0, 90, 180, -90), strict=True):
            page.Rotate = rotation
            page.MediaBox = [-50, -30, 425, 283]
            page.CropBox = [300, 400, 20, 11]
        pdf.pages[1].UserUnit = 1.5
        pdf.save(tmp_path / "turned.pdf")
    Image.fromarray(rasterize_sheet(SHEETS["b.pdf"])).save(tmp_path / "scan.png", dpi=(300, 300))
    with Archive.open(tmp_path / "job.docspot", jobs=1) as archive:
        archive.add([tmp_path / "turned.pdf", tmp_path / "scan.png"])
        crop = archive.review.crop_page(
            archive.pages()[0].id, np.multiply(get_symbol_box("b.pdf", TRANSISTOR, margin=2), 300 / 72)
        )
        archive.review.update_symbol(archive.review.add_symbol(crop), color="#ff0000")
        spotted = archive.review.result()
        export(tmp_path / "out.pdf", spotted, archive)
    hits = sorted(spotted.hits, key=lambda hit: (hit.document, hit.page))
    assert len(hits) == 5
    assert read_page(tmp_path / "out.pdf").size == pytest.approx((425.2, 283.5), abs=0.5)
    for page_number, hit in enumerate(hits, 1):
        with pdfium.PdfDocument(tmp_path / "out.pdf") as document:  # unlike the reader, it draws markups
            image = document[page_number - 1].render(scale=4, rev_byteorder=True).to_numpy().astype(int)
        ys, xs = np.nonzero(image[..., 0] - image[..., 1] > 30)
        painted = np.divide([xs.min(), ys.min(), xs.max(), ys.max()], image.shape[1::-1] * 2)
        assert painted == pytest.approx(np.divide(hit.box, hit.page_size * 2), abs=0.004)
        assert image[ys.min() : ys.max(), xs.min() : xs.max(), 0].min() < 100  # the drawing is visible


def test_export_pdf_lists_totals_and_marks_excluded_areas(job, tmp_path):
    job.save_symbol(VALVE, "Ventil ø (1)")
    job.save_symbol(TRANSISTOR, "阀")
    job.review.add_exclusion(
        job.get_page("a.pdf").id, get_symbol_box("a.pdf", VALVE, margin=5), all_pages=True
    )
    export(tmp_path / "out.pdf", job.review.result(), job.archive)
    with pdfium.PdfDocument(tmp_path / "out.pdf") as document:
        lines = [line.strip() for line in document[2].get_textpage().get_text_range().splitlines()]
    assert lines[1:3] == [f"{VALVE_COUNT - 2} Ventil ø (1)", str(TRANSISTOR_COUNT)]
    assert lines[3].startswith("2 Excluded areas")
    with pikepdf.open(tmp_path / "out.pdf") as pdf:
        annotations = list(pdf.pages[1].Annots)
        assert [item.Subtype for item in annotations] == ["/Square"] * 3 + ["/Polygon"]
        assert len({str(item.NM) for item in annotations if str(item.M).startswith("D:")}) == 4
        assert len(pdf.pages[2].Resources.XObject) == 1  # the name that Helvetica cannot show


def test_export_pdf_keeps_labels_bookmarks_links_and_forms_but_no_signature(job, tmp_path):
    with pikepdf.open(io.BytesIO(render_pdf(draw_sheet(1), draw_sheet(2)))) as pdf:
        first_page, second_page = (page.obj for page in pdf.pages)
        pdf.Root.PageLabels = Dictionary(Nums=[0, Dictionary(P="E-", S=Name.D, St=101)])
        with pdf.open_outline() as outline:
            outline.root.append(pikepdf.OutlineItem("Roof", 1))
        fields = [
            pdf.make_indirect(Dictionary(Subtype=Name.Widget, Rect=[0, 0, 9, 9], FT=kind, T=name, V=value))
            for kind, name, value in [
                (Name.Tx, "bidder", "Acme"),
                (Name.Sig, "seal", Dictionary(ByteRange=[0])),
            ]
        ]
        link = Dictionary(Subtype=Name.Link, Rect=[0, 0, 9, 9], Dest=[second_page, Name.Fit])
        first_page.Annots = [pdf.make_indirect(link), *fields]
        pdf.Root.AcroForm = Dictionary(Fields=fields, SigFlags=3)
        pdf.save(job.drawings_directory / "c.pdf")
    job.archive.add(job.drawings_directory)
    job.save_symbol(VALVE)
    [notice] = export(tmp_path / "out.pdf", job.review.result(), job.archive)
    assert "c.pdf is signed" in notice
    with pdfium.PdfDocument(tmp_path / "out.pdf") as document:
        assert [document.get_page_label(index) for index in range(5)] == ["1", "2", "E-101", "E-102", "5"]
        bookmarks = {item.get_title(): item.get_dest().get_index() for item in document.get_toc()}
        assert (bookmarks["Roof"], bookmarks["b.pdf"], bookmarks["Legend and totals"]) == (3, 1, 4)
        assert pdfium.raw.FPDF_GetSignatureCount(document) == 0
    with pikepdf.open(tmp_path / "out.pdf") as pdf:
        assert pdf.pages[2].Annots[0].Dest[0].objgen == pdf.pages[3].obj.objgen
        assert [(field.T, field.V) for field in pdf.Root.AcroForm.Fields if "/V" in field] == [
            ("bidder", "Acme")
        ]


def test_export_pdf_keeps_hidden_layer_hidden(job, tmp_path):
    with pikepdf.open(job.drawings_directory / "b.pdf", allow_overwriting_input=True) as pdf:
        layer = pdf.make_indirect(pikepdf.Dictionary(Type=pikepdf.Name.OCG, Name="Demolition"))
        pdf.Root.OCProperties = pikepdf.Dictionary(OCGs=[layer], D=pikepdf.Dictionary(OFF=[layer]))
        pdf.pages[0].Resources.Properties = pikepdf.Dictionary(Old=layer)
        pdf.pages[0].contents_add(b"/OC /Old BDC 0 g 0 0 999 999 re f EMC")
        pdf.save()
    job.archive.add(job.drawings_directory)
    job.save_symbol(VALVE)
    export(tmp_path / "out.pdf", job.review.result(), job.archive)
    assert read_page(tmp_path / "out.pdf", 2).image.mean() > 240


def test_export_pdf_keeps_vectors_and_encryption_of_protected_source(job, tmp_path):
    with pikepdf.open(job.drawings_directory / "b.pdf", allow_overwriting_input=True) as pdf:
        pdf.save(encryption=pikepdf.Encryption(user="secret", owner="other"))
    job.archive.context.password = "secret"
    job.archive.add(job.drawings_directory)
    job.save_symbol(VALVE)
    for _ in range(2):
        assert export(tmp_path / "out.pdf", job.review.result(), job.archive) == []
    assert "V3" in [span.text for span in read_page(tmp_path / "out.pdf", 2, "secret").text]
    with pytest.raises(pikepdf.PasswordError):
        pikepdf.open(tmp_path / "out.pdf")


def test_export_pdf_embeds_indexed_image_of_changed_source(job, spotted, tmp_path):
    (job.drawings_directory / "b.pdf").write_bytes(render_pdf(SHEETS["a.pdf"]))
    [notice] = export(tmp_path / "out.pdf", spotted, job.archive)
    assert "b.pdf" in notice
    assert render_region(tmp_path / "out.pdf", 2, get_symbol_box("a.pdf", VALVE, 4)).min() == 255


@pytest.mark.parametrize("extension", EXPORT_EXTENSIONS)
def test_export_replaces_earlier_file_with_empty_result(job, spotted, tmp_path, extension):
    path = tmp_path / f"new directory/out{extension}"
    export(path, spotted, job.archive)
    full_size = path.stat().st_size
    export(path, replace(spotted, hits=spotted.hits.select(slice(0))), job.archive)
    assert 0 < path.stat().st_size < full_size
    assert list(path.parent.iterdir()) == [path]


def test_export_pdf_among_drawings_is_skipped_and_replaceable(job, spotted):
    path = job.drawings_directory / "takeoff.pdf"
    export(path, spotted, job.archive)
    (skipped,) = job.archive.add(job.drawings_directory).skipped
    assert skipped.reason.startswith(f"{path} is a marked copy")
    assert job.review.result().counts == spotted.counts
    export(path, spotted, job.archive)


def test_export_never_overwrites_drawing(job, spotted, tmp_path):
    (tmp_path / "other.pdf").write_bytes(render_pdf(SHEETS["a.pdf"]))
    (tmp_path / "alias.csv").hardlink_to(job.drawings_directory / "b.pdf")
    for path in (
        job.drawings_directory / ".." / "plans" / "a.pdf",
        tmp_path / "other.pdf",
        tmp_path / "alias.csv",
    ):
        original_content = path.read_bytes()
        with pytest.raises(UsageError, match="never overwritten"):
            export(path, spotted, job.archive)
        assert path.read_bytes() == original_content


def test_export_rejects_unknown_extension_and_unwritable_path(job, spotted, tmp_path):
    with pytest.raises(UsageError, match=r"\.csv, \.xlsx"):
        export(tmp_path / "out.docx", spotted, job.archive)
    with pytest.raises(DocspotError, match="cannot be written"):
        export(job.index_path / "out.csv", spotted, job.archive)
