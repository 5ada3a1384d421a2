"""End-to-end tests of searches of vector PDFs with crops."""

import pytest

from docspot.synthetic.shapes import fill_stroke, make_circle, make_line, transform_shape
from tests.support.synthetic_pages import (
    PDF_DPI,
    SHAPES,
    assert_hits_match,
    build_index,
    make_base_sheet,
    make_grid_positions,
    make_sheet,
    render_shape_crop,
    render_symbol_crop,
    save_drawing,
    select_annotations,
)


@pytest.fixture
def search_sheets(tmp_path):
    """A function that indexes (file name, sheet) pairs, and returns one symbol's hits for each file."""

    def run_search(label, *named_sheets):
        paths = [save_drawing(tmp_path / name, sheet) for name, sheet in named_sheets]
        with build_index(tmp_path, *paths) as archive:
            hits = archive.spot(save_drawing(tmp_path / "crop.png", render_symbol_crop(label))).hits
            return [[hit for hit in hits if hit.document == str(path)] for path in paths]

    return run_search


@pytest.mark.parametrize(
    "labels",
    [("and-gate", "nand-gate"), ("or-gate", "nor-gate"), ("wired-diode", "wired-zener")],
    ids=lambda labels: labels[1],
)
@pytest.mark.parametrize("query_index", [0, 1], ids=["without marker", "with marker"])
def test_spot_separates_nearly_identical_symbols(search_sheets, labels, query_index):
    sheet = make_sheet(labels * 5)
    (hits,) = search_sheets(labels[query_index], ("a.pdf", sheet))
    assert_hits_match(hits, select_annotations(sheet, labels[query_index]), PDF_DPI)


def test_spot_finds_instances_under_colored_clutter_beside_clean_ones(search_sheets):
    sheet = make_sheet(["panel"] * 12)
    for x, y in make_grid_positions(12)[::2]:
        junction_dot = fill_stroke(make_circle(x + 3, y, 0.7))
        sheet.draw_strokes(junction_dot, make_line(x + 3, y - 6, x + 3, y + 6), color=(0, 0.4, 0))
        sheet.draw_text("4K7", (x + 0.5, y), align=0.5, color=(0, 0.3, 0.3))
    (hits,) = search_sheets("panel", ("a.pdf", sheet))
    assert_hits_match(hits, select_annotations(sheet, "panel"), PDF_DPI)


def test_spot_rejects_a_variant_whose_marker_is_drawn_later(tmp_path):
    sheet = make_base_sheet(10)
    positions = make_grid_positions(10)
    base_shape = transform_shape(SHAPES["instrument"], (0, 0), scale=0.55)
    marker = SHAPES["shared-display"][len(base_shape) :]
    annotations = [sheet.add_symbol("instrument", base_shape, position) for position in positions]
    sheet.draw_strokes(
        *(stroke for position in positions[::2] for stroke in transform_shape(marker, position, scale=0.55))
    )
    with build_index(tmp_path, save_drawing(tmp_path / "a.pdf", sheet)) as archive:
        hits = archive.spot(save_drawing(tmp_path / "crop.png", render_shape_crop(base_shape))).hits
    assert_hits_match(hits, annotations[1::2], PDF_DPI)


def test_spot_finds_instances_with_other_paths_or_on_a_raster_page(search_sheets):
    sheet = make_sheet(["npn"] * 6)
    other_sheet = make_base_sheet(6)
    other_shape = [*SHAPES["npn"], *SHAPES["npn"][:2]]
    annotations = [
        other_sheet.add_symbol("npn", other_shape, position) for position in make_grid_positions(6)
    ]
    hits_by_file = search_sheets("npn", ("a.pdf", sheet), ("b.pdf", other_sheet), ("c.png", sheet))
    assert_hits_match(hits_by_file[0], select_annotations(sheet, "npn"), PDF_DPI)
    assert_hits_match(hits_by_file[1], annotations, PDF_DPI)
    assert_hits_match(hits_by_file[2], select_annotations(sheet, "npn"))
