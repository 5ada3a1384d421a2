import json
from pathlib import Path

import numpy as np
import pytest

from docspot.indexing import pipeline
from tests.support.indexing_helpers import InProcessExecutor
from tests.support.synthetic_pages import (
    add_symbol,
    build_index,
    make_sheet,
    render_symbol_crop,
    save_drawing,
    select_annotations,
)

SHEET = make_sheet(["outlet", "npn"] * 3)
add_symbol(SHEET, "npn", (120, 24), 90, mirrored=True)
SHEET.draw_text("Q7", (124, 24))


@pytest.fixture(scope="module")
def project_directory(tmp_path_factory):
    """Two indexed copies of `SHEET`, a symbol library, and a blank crop."""
    directory = tmp_path_factory.mktemp("job")
    save_drawing(directory / "plans" / "a.png", SHEET)
    save_drawing(directory / "plans" / "b.pdf", SHEET)
    for label in ("outlet", "npn"):
        save_drawing(directory / "symbols" / f"{label}.png", render_symbol_crop(label))
    save_drawing(directory / "blank.png", np.full((50, 50), 255, np.uint8))
    build_index(directory, directory / "plans").close()
    return directory


@pytest.fixture(autouse=True)
def project_environment(project_directory, monkeypatch):
    monkeypatch.chdir(project_directory)
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)
    monkeypatch.setenv("DOCSPOT_INDEX", "test.docspot")


@pytest.fixture
def list_hits(docspot):
    def run_spot_as_json(*arguments):
        result = docspot("spot", *arguments, "--format", "jsonl", "--no-overlays")
        assert result.status == 0, result.errors
        return [json.loads(line) for line in result.output.splitlines()]

    return run_spot_as_json


def parse_count_rows(result):
    """Return the table's rows without the last column, which counts near misses."""
    return [" ".join(line.split()[:-1]) for line in result.output.splitlines()[2:]]


def test_run_spot_prints_counts_and_writes_images_by_default(docspot):
    result = docspot("spot", "symbols/outlet.png")
    assert result.status == 0
    assert parse_count_rows(result) == ["outlet a.png 3", "outlet b.pdf 3", "outlet total 6"]
    image_names = {path.name for path in Path("docspot-hits").glob("*.png")}
    assert image_names == {"contact-sheet.png", "a-png.png", "b-pdf.png"}
    assert "docspot-hits" in result.errors


def test_run_spot_limits_overlays_to_pages_with_highest_counts(docspot, tmp_path):
    options = "--exclude", "a.png@0,0,400,400", "--overlays", 1, "--out", tmp_path
    result = docspot("spot", "symbols/outlet.png", *options)
    assert {path.name for path in tmp_path.glob("*.png")} == {"contact-sheet.png", "b-pdf.png"}
    assert "--overlays 2" in result.errors


def test_run_spot_prints_query_argument_and_page_in_json(list_hits, project_directory):
    hit = list_hits("symbols/outlet.png", "--file", "b.pdf")[0]
    assert hit["query"] == "symbols/outlet.png"
    assert hit["document"] == str(project_directory.resolve() / "plans" / "b.pdf")
    assert hit["page"] == 1
    assert hit["page_size"] == pytest.approx(np.multiply(SHEET.size, 72 / 25.4), abs=0.01)


def test_run_spot_lists_near_misses_only_on_request(list_hits):
    arguments = "symbols/outlet.png", "--threshold", "1"
    assert list_hits(*arguments) == []
    assert [hit["accepted"] for hit in list_hits(*arguments, "--near-misses")][:6] == [False] * 6


def test_run_spot_searches_several_input_paths_without_saving_index(docspot, project_directory):
    original_paths = set(project_directory.iterdir())
    input_paths = "plans/a.png", "plans/b.pdf", "missing.pdf"
    result = docspot("spot", "symbols", "--in", *input_paths, "--no-overlays", "-j", "1")
    assert [row for row in parse_count_rows(result) if "total" in row] == ["npn total 8", "outlet total 6"]
    assert result.status == 3
    assert "missing.pdf" in result.errors
    assert set(project_directory.iterdir()) == original_paths


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [
        (["--file", "*.pdf", "--pages", "1"], 4),
        (["--mirrored"], 2),
        (["--no-mirrored"], 6),
        (["--angle", "90", "--angle", "180"], 2),
        (["--scale", "1.3-"], 0),
        (["--tone", "0.7-1"], 8),
        (["--tag", "q7"], 2),
        (["--exclude", "a.png@0,0,700,300"], 7),
        (["--also", "symbols/outlet.png"], 14),
    ],
)
def test_run_spot_applies_filter_and_query_options(list_hits, options, expected_count):
    assert len(list_hits("symbols/npn.png", *options)) == expected_count


def test_run_spot_counts_named_areas_separately(docspot, tmp_path):
    areas = [
        {"name": "East", "box": [500, 0, 1500, 400], "document": "a.png"},
        {"box": [1000, 0, 1500, 400], "exclude": True},
    ]
    (tmp_path / "areas.json").write_text(json.dumps(areas), encoding="utf-8")
    options = "--area", "West=a.png@0,0,500,400", "--areas", tmp_path / "areas.json", "--no-overlays"
    result = docspot("spot", "symbols/outlet.png", *options)
    assert parse_count_rows(result) == ["outlet East 1", "outlet West 1", "outlet total 2"]


def test_run_spot_restricts_search_to_similar_pages(docspot, tmp_path):
    sheets = {
        "a": SHEET,
        "b": SHEET,
        "c": make_sheet(["pump", "outlet", "bed"] * 9),
        "d": make_sheet(["outlet", "bath"] * 9),
    }
    paths = [save_drawing(tmp_path / f"{name}.png", sheet) for name, sheet in sheets.items()]
    build_index(tmp_path, *paths).close()
    options = "--like", tmp_path / "a.png", "--index", tmp_path / "test.docspot", "--no-overlays"
    result = docspot("spot", "symbols/outlet.png", *options)
    page_rows = parse_count_rows(result)[:-1]
    assert page_rows[:2] == ["outlet a.png 3", "outlet b.png 3"]
    assert len(page_rows) < len(sheets)
    assert f"Searching the {len(page_rows)} pages similar to" in result.errors


def test_run_spot_filters_and_exports_saved_symbols(docspot, job, tmp_path):
    job.save_symbol("gate-valve")
    all_hits = job.archive.review.result().hits
    page, page_hits = next(all_hits.group_by_page())
    options = "--file", page.document, "--pages", page.page, "--export", tmp_path / "out.csv", "--no-overlays"
    result = docspot("spot", "--saved", "--index", job.archive.path, *options)
    assert 0 < len(page_hits) < len(all_hits)
    assert parse_count_rows(result)[-1].endswith(f"total {len(page_hits)}")
    assert len((tmp_path / "out.csv").read_bytes().splitlines()) == 1 + len(page_hits)


def test_run_spot_accepts_page_box_as_query(list_hits):
    x0, y0, x1, y1 = select_annotations(SHEET, "outlet")[0].to_pixel_box(72)
    assert len(list_hits(f"plans/b.pdf#1@{x0 - 2},{y0 - 2},{x1 + 2},{y1 + 2}")) == 6


@pytest.mark.parametrize(
    ("arguments", "expected_status", "expected_message"),
    [
        (["blank.png"], 1, "blank.png holds too little"),
        (["missing.png"], 1, "missing.png does not exist"),
        (["blank.png", "symbols/npn.png"], 3, "blank.png holds too little"),
        (["plans/b.pdf#4@0,0,9,9"], 1, "has no page 4"),
        (["symbols", "--index", "missing.docspot"], 1, "no index at missing.docspot"),
        (["symbols", "--export", "plans/b.pdf"], 2, "never overwritten"),
        ([], 2, "Pass a QUERY"),
        (["symbols", "--not", "blank.png"], 2, "require one QUERY, got 2"),
        (["symbols", "--scale", "big"], 2, "is not a range"),
        (["symbols", "--file", "c.pdf"], 2, "No indexed file matches c.pdf"),
    ],
)
def test_run_spot_reports_invalid_input_in_one_line(docspot, arguments, expected_status, expected_message):
    result = docspot("spot", *arguments, "--no-overlays")
    assert result.status == expected_status
    assert expected_message in result.errors
    assert len(result.errors.splitlines()) == 1
