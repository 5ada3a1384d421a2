"""Failures that users report of other takeoff and template-matching tools, each on a synthetic sheet."""

import io

import cv2
import numpy as np
import pikepdf
import pypdfium2
import pytest

from docspot import Area, Cutout, Narrowing
from docspot.errors import BadQuery
from docspot.synthetic.canvas import GRAY, Sheet
from docspot.synthetic.datasets import generate_sheet
from docspot.synthetic.rendering import crop_with_margin, rasterize_sheet, render_pdf
from docspot.synthetic.shapes import make_circle, make_line, make_rectangle, transform_shape
from tests.support.synthetic_pages import (
    DPI,
    PDF_DPI,
    add_symbol,
    assert_hits_match,
    build_index,
    make_base_sheet,
    make_grid_positions,
    make_sheet,
    render_symbol_crop,
    save_drawing,
    select_annotations,
)

QUERY_LABELS = "outlet", "gate-valve", "npn"
TAGS = "FT-101", "PI-27", "FT-101", "LIC-8", "TT-340", "PI-27", "FT-101", "PSV-9"


@pytest.fixture
def search_sheet(tmp_path):
    """A function that indexes one sheet, and searches it for crops, which are named 0, 1 and so on."""

    def run_search(sheet, *crops):
        with build_index(tmp_path, save_drawing(tmp_path / "sheet.png", sheet)) as archive:
            return archive.spot([save_drawing(tmp_path / f"{i}.png", crop) for i, crop in enumerate(crops)])

    return run_search


@pytest.fixture(scope="module")
def clean_sheet():
    """A sheet with four clean instances of each of `QUERY_LABELS`."""
    return make_sheet(QUERY_LABELS * 4)


@pytest.fixture(scope="module")
def clean_archive(tmp_path_factory, clean_sheet):
    directory = tmp_path_factory.mktemp("clean")
    with build_index(directory, save_drawing(directory / "clean.png", clean_sheet)) as archive:
        yield archive


@pytest.mark.parametrize(
    ("label", "superset_label"),
    [("circle", "ceiling-light"), ("circle", "downlight"), ("gate-valve", "control-valve")],
)
def test_spot_rejects_symbols_that_contain_the_query(search_sheet, label, superset_label):
    sheet = make_sheet([label, superset_label] * 5)
    result = search_sheet(sheet, render_symbol_crop(label))
    assert_hits_match(result.hits, select_annotations(sheet, label))


@pytest.mark.parametrize(
    "labels",
    [
        pytest.param(("panel", "ticked-panel"), id="tick"),
        pytest.param(("gate-valve", "globe-valve"), id="dot"),
        pytest.param(("outlet", "switched-outlet"), id="half fill"),
        pytest.param(("wired-diode", "wired-zener"), id="hook between long leads"),
        pytest.param(("nmos", "pmos"), id="reversed arrow"),
    ],
)
@pytest.mark.parametrize("query_index", [0, 1], ids=["without marker", "with marker"])
def test_spot_separates_symbols_that_differ_by_one_marker(search_sheet, labels, query_index):
    sheet = make_sheet(labels * 5)
    label = labels[query_index]
    assert_hits_match(search_sheet(sheet, render_symbol_crop(label)).hits, select_annotations(sheet, label))


def draw_crossing_clutter(sheet, kind, position, variant):
    """Draw clutter through the instance at `position`. The integer `variant` sets its angle or offset."""
    angle = 90 * variant
    if kind == "wires":
        sheet.draw_strokes(*transform_shape([make_line(-9, 0.5, 9, 0.5)], position, (0, 90, 35)[variant % 3]))
    elif kind == "walls":
        wall = [make_line(-9, y, 9, y) for y in (-1.1, 1.1)]
        sheet.draw_strokes(*transform_shape(wall, position, angle), weight=2)
    elif kind == "dimension lines":
        extension_lines = [make_line(x, -3, x, 3) for x in (-8, 8)]
        ticks = [make_line(x - 1, 1.4, x + 1, -0.6) for x in (-8, 8)]
        dimension = [make_line(-9, 0.4, 9, 0.4), *extension_lines, *ticks]
        sheet.draw_strokes(*transform_shape(dimension, position, angle), weight=0.8)
        text_position = transform_shape([make_line(3.5, -1)], position, angle)[0].points[0]
        sheet.draw_text("2400", tuple(text_position), angle=angle)
    else:
        x, y = position
        sheet.draw_text("CORRIDOR 12", (x + variant % 3 - 1, y + variant % 2), align=0.5)


@pytest.mark.parametrize("kind", ["wires", "walls", "dimension lines", "text"])
@pytest.mark.parametrize("label", QUERY_LABELS)
def test_spot_finds_instances_crossed_by_lines_or_text(search_sheet, kind, label):
    sheet = make_sheet([label] * 8)
    for variant, position in enumerate(make_grid_positions(8)[2:]):
        draw_crossing_clutter(sheet, kind, position, variant)
    assert_hits_match(search_sheet(sheet, render_symbol_crop(label)).hits, select_annotations(sheet, label))


@pytest.mark.parametrize("kind", ["crossing line", "adjacent line", "adjacent symbol"])
@pytest.mark.parametrize("label", QUERY_LABELS)
def test_spot_ignores_clutter_in_the_crop(clean_sheet, clean_archive, label, kind):
    source = Sheet((30, 30))
    annotation = add_symbol(source, label, (15, 15))
    _, top, right, _ = annotation.box
    clutter_by_kind = {
        "crossing line": make_line(0, 12, 30, 19),
        "adjacent line": make_line(0, top - 0.35, 30, top - 0.35),
        "adjacent symbol": make_circle(right + 3.3, 15.5, 3),
    }
    source.draw_strokes(clutter_by_kind[kind])
    crop = crop_with_margin(rasterize_sheet(source), annotation.to_pixel_box(DPI))
    assert crop.sum() < render_symbol_crop(label).sum()
    assert_hits_match(clean_archive.spot(crop).hits, select_annotations(clean_sheet, label))


def render_background(kind, size):
    sheet = Sheet(size)
    width, height = size
    if kind == "screened plan":
        plan = generate_sheet("floor-plan", 3)
        for annotation in select_annotations(plan, "outlet", "switched-outlet", "quad-outlet"):
            plan.erase_box(annotation.box)  # these would be true instances
        row_count, column_count = rasterize_sheet(sheet).shape
        image = rasterize_sheet(plan)[600 : 600 + row_count, 600 : 600 + column_count]
        return (255 - 0.35 * (255 - image)).astype(np.uint8)
    if kind == "gray grid":
        sheet.draw_strokes(*(make_line(x, 0, x, height) for x in np.arange(0, width, 2.5)), color=GRAY)
        sheet.draw_strokes(*(make_line(0, y, width, y) for y in np.arange(0, height, 2.5)), color=GRAY)
    else:
        hatching = (make_line(x, 0, x - height, height) for x in np.arange(0, 2 * width, 2.5))
        sheet.draw_strokes(*hatching, weight=0.5, color=GRAY if kind == "gray hatching" else (0, 0, 0))
    return rasterize_sheet(sheet)


@pytest.mark.parametrize("kind", ["gray grid", "gray hatching", "black hatching", "screened plan"])
@pytest.mark.parametrize("crop_source", ["clean", "sheet"])
def test_spot_ignores_a_background_pattern(search_sheet, clean_sheet, kind, crop_source):
    image = np.minimum(rasterize_sheet(clean_sheet), render_background(kind, clean_sheet.size))
    crops = [
        render_symbol_crop(label)
        if crop_source == "clean"
        else crop_with_margin(image, select_annotations(clean_sheet, label)[0].to_pixel_box(DPI))
        for label in QUERY_LABELS
    ]
    result = search_sheet(image, *crops)
    for index, label in enumerate(QUERY_LABELS):
        assert_hits_match(result.hits.of(str(index)), select_annotations(clean_sheet, label))


@pytest.mark.parametrize("scale", [0.5, 1.5, 6])
@pytest.mark.parametrize("viewer", ["vector", "raster"])
@pytest.mark.parametrize("label", QUERY_LABELS)
def test_spot_accepts_a_screenshot_at_another_scale(clean_sheet, clean_archive, label, viewer, scale):
    if viewer == "vector":
        crop = render_symbol_crop(label, scale * DPI)
    else:
        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        crop = cv2.resize(render_symbol_crop(label), None, fx=scale, fy=scale, interpolation=interpolation)
    hits = clean_archive.spot(crop).hits
    assert_hits_match(hits, select_annotations(clean_sheet, label))
    assert hits.scale == pytest.approx(1 / scale, rel=0.1)


@pytest.mark.parametrize("variation", ["rotation", "reflection", "stroke width", "color"])
@pytest.mark.parametrize("label", ["pump", "npn"])
def test_spot_reports_the_poses_of_transformed_instances(search_sheet, label, variation):
    colors = [(0, 0, 0), (1, 0, 0), (0, 0.7, 0), (0, 0, 1), (0, 0.9, 0.9), (0.95, 0.85, 0)]
    sheet = make_base_sheet(12)
    for i, position in enumerate(make_grid_positions(12)):
        angle = 31 * i if variation in ("rotation", "reflection") else 90 * i
        mirrored = variation == "reflection" and i % 3 > 0
        weight = (1, 1.5, 2, 2.5)[i % 4] if variation == "stroke width" else 1
        color = colors[i % 6 if variation == "color" else 0]
        add_symbol(sheet, label, position, angle, mirrored, weight=weight, color=color)
    with pypdfium2.PdfDocument(render_pdf(sheet)) as pdf:
        image = np.array(pdf[0].render(scale=DPI / PDF_DPI).to_pil())
    expected = select_annotations(sheet, label)
    hits = assert_hits_match(search_sheet(image, render_symbol_crop(label)).hits, expected)
    for hit, annotation in zip(hits, expected, strict=True):
        assert hit.mirrored == annotation.mirrored
        assert abs((hit.angle - annotation.angle + 180) % 360 - 180) < 4
        assert hit.scale == pytest.approx(1, abs=0.08)


def test_spot_finds_two_thousand_instances_on_one_sheet(search_sheet):
    sheet = Sheet((310, 250))
    for i in range(2000):
        add_symbol(sheet, "outlet", (8 + 6.01 * (i % 50), 8 + 6.01 * (i // 50)), 90 * (i % 4))
    assert_hits_match(search_sheet(sheet, render_symbol_crop("outlet")).hits, sheet.annotations)


@pytest.mark.parametrize(
    ("label", "pitch"),
    [("ceiling-light", (4.4, 4.4)), ("troffer", (10, 12)), ("diffuser", (6, 6)), ("gate-valve", (6, 12))],
    ids=["abutting", "sharing an edge", "symmetric and sharing all edges", "in a row"],
)
def test_spot_counts_touching_instances_once_each(search_sheet, label, pitch):
    sheet = make_base_sheet(12)
    for i in range(12):
        add_symbol(sheet, label, (15 + pitch[0] * (i % 4), 10 + pitch[1] * (i // 4)))
    assert_hits_match(search_sheet(sheet, render_symbol_crop(label)).hits, select_annotations(sheet, label))


@pytest.mark.parametrize("label", ["circle", "ceiling-light", "diffuser", "gate-valve"])
def test_spot_counts_symmetric_instances_once_each(search_sheet, label):
    sheet = make_base_sheet(6)
    for i, position in enumerate(make_grid_positions(6)):
        add_symbol(sheet, label, position, 25 * i)
    assert_hits_match(search_sheet(sheet, render_symbol_crop(label)).hits, select_annotations(sheet, label))


@pytest.mark.parametrize(
    ("query_label", "sheet_label"),
    [("ticked-panel", "panel"), ("globe-valve", "gate-valve"), ("switched-outlet", "outlet")],
)
def test_spot_rejects_symbols_that_lack_the_marker_of_an_absent_query(search_sheet, query_label, sheet_label):
    assert list(search_sheet(make_sheet([sheet_label] * 8), render_symbol_crop(query_label)).hits) == []


@pytest.mark.parametrize("label", ["toilet", "diode", "ceiling-light", "globe-valve", "capacitor"])
def test_spot_accepts_no_hit_for_an_absent_symbol(clean_archive, label):
    assert list(clean_archive.spot(render_symbol_crop(label)).hits) == []


def test_spot_command_reports_an_absent_symbol(clean_archive, tmp_path, docspot):
    crop_path = save_drawing(tmp_path / "toilet.png", render_symbol_crop("toilet"))
    result = docspot("spot", crop_path, "--index", clean_archive.path, "--no-overlays")
    assert result.status == 0
    assert "No instance of toilet was found" in result.errors


@pytest.mark.parametrize(
    "strokes",
    [[], [make_line(2, 5, 8, 5)], [make_line(2, 2, 8, 7)], [make_line(0, 5, 10, 5)]],
    ids=["blank", "horizontal stroke", "slanted stroke", "stroke from border to border"],
)
def test_spot_rejects_a_nearly_empty_crop_by_name(clean_archive, tmp_path, strokes):
    source = Sheet((10, 10))
    source.draw_strokes(*strokes)
    with pytest.raises(BadQuery, match=r"empty\.png holds too little to search for"):
        clean_archive.spot(save_drawing(tmp_path / "empty.png", source))


@pytest.mark.parametrize(
    ("foreground", "background"),
    [
        pytest.param((0, 0, 0, 255), (0, 0, 0, 0), id="transparent"),
        pytest.param((255, 255, 255), (0, 0, 0), id="white on black"),
        pytest.param((255, 255, 0), (33, 40, 48), id="yellow on dark gray"),
        pytest.param((255, 0, 0), (33, 40, 48), id="red on dark gray"),
    ],
)
@pytest.mark.parametrize("label", QUERY_LABELS)
def test_spot_accepts_transparent_and_light_on_dark_crops(
    clean_sheet, clean_archive, tmp_path, label, foreground, background
):
    background_fraction = render_symbol_crop(label)[..., None] / 255
    crop = (
        (background_fraction * background + (1 - background_fraction) * foreground).round().astype(np.uint8)
    )
    hits = clean_archive.spot(save_drawing(tmp_path / "crop.png", crop)).hits
    assert_hits_match(hits, select_annotations(clean_sheet, label))


def collect_scored_boxes(hits):
    return {(hit.box, hit.score) for hit in hits}


def test_spot_threshold_filters_hits_without_changing_candidates(tmp_path):
    sheet = make_sheet(["outlet"] * 8 + ["quad-outlet", "switched-outlet"] * 2)
    for variant, position in enumerate(make_grid_positions(12)[:6]):
        draw_crossing_clutter(sheet, ("wires", "walls", "text")[variant % 3], position, variant)
    crop = render_symbol_crop("outlet")
    with build_index(tmp_path, save_drawing(tmp_path / "sheet.png", sheet)) as archive:
        candidates = archive.spot(crop).candidates
        scored_boxes = collect_scored_boxes(candidates)
        assert len(set(candidates.score)) > 2
        for threshold in np.quantile(candidates.score, [0, 0.25, 0.5, 0.75, 1]):
            result = archive.spot(crop, Narrowing(threshold=threshold))
            expected = {(box, score) for box, score in scored_boxes if score >= threshold}
            assert collect_scored_boxes(result.hits) == expected
            assert collect_scored_boxes(result.candidates) == scored_boxes


def make_tagged_sheet():
    sheet = make_base_sheet(len(TAGS))
    for tag, (x, y) in zip(TAGS, make_grid_positions(len(TAGS)), strict=True):
        add_symbol(sheet, "instrument", (x, y))
        for text, text_y in zip(tag.split("-"), (y - 1.5, y + 1.5), strict=True):
            sheet.draw_text(text, (x, text_y), size=1.1, align=0.5)
    return sheet


def test_spot_finds_bubbles_with_different_tags(search_sheet):
    sheet = make_tagged_sheet()
    expected = select_annotations(sheet, "instrument")
    crop = crop_with_margin(rasterize_sheet(sheet), expected[0].to_pixel_box(DPI))
    assert_hits_match(search_sheet(sheet, crop).hits, expected)


def render_shx_pdf(sheet):
    """Render `sheet` as AutoCAD plots it: glyphs as strokes only, with their text in PDF annotations."""
    output = io.BytesIO()
    with pikepdf.open(io.BytesIO(render_pdf(sheet))) as pdf:
        page = pdf.pages[0]
        page_height = float(page.mediabox[3])
        instructions = [item for item in pikepdf.parse_content_stream(page) if str(item.operator) != "Tj"]
        page.Contents = pdf.make_stream(pikepdf.unparse_content_stream(instructions))
        pdf_annotations = []
        for tag, annotation in zip(TAGS, select_annotations(sheet, "instrument"), strict=True):
            x0, y0, x1, y1 = annotation.to_pixel_box(PDF_DPI)
            entries = {
                "/Rect": [x0 + 5, page_height - y1 + 5, x1 - 5, page_height - y0 - 5],
                "/Contents": tag.replace("-", " "),
                "/Subtype": pikepdf.Name.Square,
                "/T": "AutoCAD SHX Text",
                "/Border": [0, 0, 0],
                "/F": 64,
            }
            pdf_annotations.append(pdf.make_indirect(pikepdf.Dictionary(entries)))
        page.Annots = pdf.make_indirect(pikepdf.Array(pdf_annotations))
        pdf.save(output)
    return output.getvalue()


@pytest.mark.parametrize("render", [render_pdf, render_shx_pdf], ids=["text layer", "SHX annotations"])
def test_spot_reads_counts_and_filters_tags(tmp_path, render):
    sheet = make_tagged_sheet()
    path = tmp_path / "bubbles.pdf"
    path.write_bytes(render(sheet))
    expected = select_annotations(sheet, "instrument")
    query = Cutout(path, tuple(np.add(expected[0].to_pixel_box(PDF_DPI), (-2, -2, 2, 2))))
    with build_index(tmp_path, path) as archive:
        result = archive.spot(query)
        filtered_result = archive.spot(query, Narrowing(tags=["ft*"]))
    hits = assert_hits_match(result.hits, expected, PDF_DPI)
    assert [hit.tag for hit in hits] == [tag.replace("-", " ") for tag in TAGS]
    counts = {tag: count for (_, tag), count in result.count_by("tag").items()}
    assert counts == {"FT 101": 3, "PI 27": 2, "LIC 8": 1, "TT 340": 1, "PSV 9": 1}
    assert_hits_match(filtered_result.hits, [expected[0], expected[2], expected[6]], PDF_DPI)


@pytest.mark.parametrize("document", [None, "a.png"], ids=["all sheets", "one sheet"])
def test_spot_skips_an_excluded_legend_and_title_block(tmp_path, document):
    sheet = make_sheet(["outlet"] * 12)
    legend, title_block = (104, 2, 128, 24), (104, 25, 128, 46)
    sheet.draw_strokes(make_rectangle(*legend), make_rectangle(*title_block))
    sheet.draw_text("LEGEND", (106, 5))
    areas = [Area(tuple(np.multiply(box, DPI / 25.4)), document=document) for box in (legend, title_block)]
    paths = [save_drawing(tmp_path / name, sheet) for name in ("a.png", "b.png")]
    with build_index(tmp_path, *paths) as archive:
        hits = list(archive.spot(render_symbol_crop("outlet"), Narrowing(excluded=areas)).hits)
    all_instances = select_annotations(sheet, "outlet")
    included_instances = [annotation for annotation in all_instances if annotation.box[0] < legend[0]]
    assert len(included_instances) == 10
    assert_hits_match([hit for hit in hits if hit.document.endswith("a.png")], included_instances)
    assert_hits_match(
        [hit for hit in hits if hit.document.endswith("b.png")],
        all_instances if document else included_instances,
    )
