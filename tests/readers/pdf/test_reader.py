import numpy as np
import pikepdf
import pytest
from pikepdf import Dictionary, Name

from docspot.errors import LockedFile
from docspot.readers import vector_page
from docspot.readers.loader import read_page, render_region
from docspot.readers.page import PEN_DASHED, PEN_FILLED, PEN_TEXT, PEN_UP
from tests.support.pdf_files import (
    SCAN,
    SQUARE,
    TAG,
    compute_foreground_box,
    edit_pdf,
    get_path_points,
    make_stripe_image,
    write_pdf,
)

PAGE_GEOMETRIES = [
    ({}, (144, 72), (20, 32, 40, 42)),
    ({"Rotate": 90}, (72, 144), (30, 20, 40, 40)),
    ({"Rotate": 180}, (144, 72), (104, 30, 124, 40)),
    ({"Rotate": 270, "CropBox": [110, 220, 200, 260]}, (40, 90), (20, 60, 30, 80)),
    ({"UserUnit": 2}, (288, 144), (40, 64, 80, 84)),
]


@pytest.mark.parametrize(("entries", "size", "box"), PAGE_GEOMETRIES)
def test_read_page_applies_rotation_crop_box_and_user_unit(tmp_path, entries, size, box):
    path = write_pdf(tmp_path / "a.pdf", SQUARE, **entries)
    page = read_page(path)
    assert (page.size, page.dpi) == (size, 300)
    assert compute_foreground_box(page) == pytest.approx(box, abs=0.5)
    assert render_region(path, 1, box).mean() < 10


@pytest.mark.parametrize("entries", [entries for entries, _, _ in PAGE_GEOMETRIES])
def test_extract_text_boxes_match_rendered_text(tmp_path, entries):
    page = read_page(write_pdf(tmp_path / "a.pdf", TAG, **entries))
    [span] = page.text
    assert span.text == "FT-101"
    assert span.box == pytest.approx(compute_foreground_box(page), abs=1.5)


def test_extract_text_splits_words_and_drops_text_outside_page(tmp_path):
    content = "BT /F 8 Tf 110 230 Td (R1 10k) Tj 0 -20 Td (C2) Tj 900 0 Td (off) Tj ET"
    assert [span.text for span in read_page(write_pdf(tmp_path / "a.pdf", content)).text] == [
        "R1",
        "10k",
        "C2",
    ]


def test_extract_text_returns_invisible_autocad_annotations(tmp_path):
    shx = Dictionary(Subtype=Name.Square, Rect=[140, 240, 120, 230], Border=[0, 0, 0], F=64)
    shx.T, shx.Contents = "AutoCAD SHX Text", "Ø12 TYP"
    comment = Dictionary(Subtype=Name.Square, Rect=[150, 240, 160, 250], Border=[0, 0, 0], Contents="Check")
    page = read_page(write_pdf(tmp_path / "a.pdf", "", Rotate=90, Annots=[shx, comment]))
    assert [(span.text, span.box) for span in page.text] == [("Ø12 TYP", (30, 20, 40, 40))]
    assert page.image.min() == 255


@pytest.mark.parametrize(
    "line", ["0 w 110 230 m 230 230 l S", "0.01 w 110 230 m 230 240 l S", "110 230 120 0.02 re f"]
)
def test_read_page_keeps_hairlines_visible(tmp_path, line):
    darkness = 255 - read_page(write_pdf(tmp_path / "a.pdf", line)).image[:, 60:520].astype(int)
    assert darkness.sum(axis=0).min() > 200


@pytest.mark.parametrize("dpi", [150, 400])
def test_read_page_keeps_scan_pixels_under_ocr_layer(tmp_path, dpi):
    page = read_page(write_pdf(tmp_path / "a.pdf", f"{SCAN} 3 Tr {TAG}", dpi))
    assert np.array_equal(page.image, make_stripe_image(dpi))
    assert page.text[0].text == "FT-101"


@pytest.mark.parametrize(("scan_dpi", "dpi"), [(150, 300), (400, 400)])
def test_read_page_uses_higher_of_scan_and_vector_resolution(tmp_path, scan_dpi, dpi):
    assert read_page(write_pdf(tmp_path / "a.pdf", f"{SCAN} {SQUARE}", scan_dpi)).dpi == pytest.approx(dpi)


@pytest.mark.parametrize("path_count", [1, 300])
@pytest.mark.parametrize("scan_dpi", [96, 100])
def test_read_page_interpolates_low_resolution_scan_under_vectors(tmp_path, scan_dpi, path_count):
    page = read_page(write_pdf(tmp_path / "a.pdf", " ".join([SCAN, *[SQUARE] * path_count]), scan_dpi))
    assert page.dpi > 260
    assert np.isin(page.image[5], (0, 255)).mean() < 0.3


def test_read_page_lowers_resolution_past_tiling_limit_with_notice(tmp_path, monkeypatch):
    monkeypatch.setattr("docspot.readers.page.MAX_WORKING_PIXELS", 300 * 150)
    monkeypatch.setattr("docspot.readers.page.MAX_TILED_PIXELS", 300 * 150)
    page = read_page(write_pdf(tmp_path / "a.pdf", SQUARE))
    assert (page.size, page.image.shape) == ((144, 72), (150, 300))
    assert "read at 150" in page.notice


def test_read_page_renders_bands_without_seams(tmp_path, monkeypatch):
    path = write_pdf(tmp_path / "a.pdf", f"100 200 m 244 272 l S {TAG}")
    expected = read_page(path).image
    monkeypatch.setattr(vector_page, "BAND_PIXELS", 600 * 23)
    assert np.abs(read_page(path).image.astype(int) - expected).max() <= 4


def test_read_page_applies_password_only_to_encrypted_files(tmp_path):
    encrypted_path = write_pdf(tmp_path / "a.pdf", SQUARE, password="sésame", UserUnit=2)
    assert read_page(encrypted_path, 1, "sésame").size == (288, 144)
    assert read_page(write_pdf(tmp_path / "b.pdf", SQUARE), 1, "sésame").size == (144, 72)
    with pytest.raises(LockedFile, match="does not open with this password"):
        read_page(encrypted_path, 1, "incorrect")


@pytest.mark.parametrize(("entries", "size", "box"), PAGE_GEOMETRIES)
def test_extract_paths_matches_rendered_position(tmp_path, entries, size, box):
    points = get_path_points(read_page(write_pdf(tmp_path / "a.pdf", SQUARE, **entries)))
    assert [*points.min(axis=0), *points.max(axis=0)] == pytest.approx(box, abs=0.1)


def test_extract_paths_preserves_order_and_pens(tmp_path):
    lines = "110 210 m 120 210 l S 120 210 m 120 220 l S", "[3] 0 d 130 210 m 140 210 l S", "1 0 0 RG [] 0 d"
    page = read_page(write_pdf(tmp_path / "a.pdf", f"{' '.join(lines)} 150 210 m 160 210 l S {TAG} {SQUARE}"))
    black, red = page.paths.pens[[1, 6]]
    assert black != red
    assert page.paths.pens.tolist() == [
        *(PEN_UP, black, black, PEN_UP, black + PEN_DASHED, PEN_UP, red, PEN_UP, PEN_TEXT),
        *(PEN_UP, *[black + PEN_FILLED] * 4),
    ]
    assert get_path_points(page)[:7, 0] == pytest.approx([10, 20, 20, 30, 40, 50, 60], abs=0.01)


@pytest.mark.parametrize(
    "content",
    [
        SCAN,
        f"0.9 g {SQUARE}",
        "1 G 120 230 20 10 re S",
        "120 230 20 10 re W n",
        f"3 Tr {TAG}",
        "120 230 m 120.01 230 l S",
    ],
    ids=["scan", "tint", "white line", "clip", "hidden text", "dot"],
)
def test_extract_paths_skips_invisible_and_raster_content(tmp_path, content):
    assert not len(read_page(write_pdf(tmp_path / "a.pdf", content)).paths.pens)


def test_extract_paths_includes_closing_line(tmp_path):
    points = get_path_points(read_page(write_pdf(tmp_path / "a.pdf", "110 210 m 130 210 l 120 230 l s")))
    assert points[:, 0] == pytest.approx([10, 30, 20, 10], abs=0.01)


def test_extract_paths_flattens_curves_in_nested_forms(tmp_path):
    path = write_pdf(tmp_path / "a.pdf", "q 1 0 0 1 130 230 cm /Outer Do Q")
    with pikepdf.open(path, allow_overwriting_input=True) as pdf:
        form = {"Subtype": Name.Form, "BBox": [-50, -50, 50, 50]}
        inner = pdf.make_stream(b"10 0 m 10 5.523 5.523 10 0 10 c S", Matrix=[2, 0, 0, 2, 0, 0], **form)
        pdf.pages[0].Resources.XObject.Outer = pdf.make_stream(
            b"-1 0 0 1 0 0 cm /Inner Do",
            Matrix=[1, 0, 0, 1, 7, 0],
            Resources=Dictionary(XObject=Dictionary(Inner=inner)),
            **form,
        )
        pdf.save()
    page = read_page(path)
    points = get_path_points(page)
    assert points[[0, -1]].ravel() == pytest.approx([17, 42, 37, 22], abs=0.01)
    midpoints = (points[1:] + points[:-1]) / 2
    assert np.hypot(*(midpoints - (37, 42)).T) == pytest.approx(20, abs=0.15)
    assert compute_foreground_box(page) == pytest.approx([17, 22, 37, 42], abs=1.5)


@pytest.mark.parametrize("key", ["/Mask", "/SMask"])
def test_read_page_uses_resolution_of_mask(tmp_path, key):
    with edit_pdf(tmp_path / "a.pdf", SCAN) as (pdf, page):
        entries = {"ImageMask": True} if key == "/Mask" else {"ColorSpace": Name.DeviceGray}
        page.Resources.XObject.Scan[key] = pdf.make_stream(
            bytes(100 * 400), Subtype=Name.Image, Width=800, Height=400, BitsPerComponent=1, **entries
        )
    assert read_page(tmp_path / "a.pdf").dpi == pytest.approx(400)


@pytest.mark.parametrize(("stencil_count", "dpi"), [(1, 150), (20, 400)])
def test_read_page_uses_resolution_of_many_small_stencils(tmp_path, stencil_count, dpi):
    stencils = "".join(f" q 2.88 0 0 2.88 {110 + 5 * i} 230 cm /Part Do Q" for i in range(stencil_count))
    with edit_pdf(tmp_path / "a.pdf", SCAN + stencils) as (pdf, page):
        page.Resources.XObject.Part = pdf.make_stream(
            bytes(32), Subtype=Name.Image, Width=16, Height=16, ImageMask=True
        )
    assert read_page(tmp_path / "a.pdf").dpi == pytest.approx(dpi)


def test_read_page_with_max_pixels_keeps_size_and_text(tmp_path):
    page = read_page(write_pdf(tmp_path / "a.pdf", TAG), max_pixels=20_000)
    assert 19_000 < page.image.size <= 20_000
    assert (page.size, page.text[0].text, page.paths, page.notice) == ((144, 72), "FT-101", None, None)
    assert page.dpi == pytest.approx(100, abs=1)
