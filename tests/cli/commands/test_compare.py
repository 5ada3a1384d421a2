"""`docspot compare` on small generated sets."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pikepdf
import pytest
from PIL import Image

from docspot.indexing import pipeline
from docspot.synthetic.rendering import crop_with_margin, rasterize_sheet, render_pdf
from tests.support.indexing_helpers import InProcessExecutor
from tests.support.revisions import VALVE, VALVE_POSITIONS, draw_valve_sheet, get_center, get_valve_box

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.fixture
def in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)
    monkeypatch.chdir(tmp_path)


def parse_records(result):
    return [json.loads(line) for line in result.output.splitlines()]


def test_compare_pairs_renamed_and_reordered_sheets_and_names_skipped_files(docspot):
    Path("old.pdf").write_bytes(render_pdf(*map(draw_valve_sheet, (1, 2, 3))))
    Path("new").mkdir()
    Path("new/a.pdf").write_bytes(render_pdf(draw_valve_sheet(3, VALVE_POSITIONS[1:])))
    Path("new/b.pdf").write_bytes(render_pdf(draw_valve_sheet(4), draw_valve_sheet(1)))
    Path("new/c.pdf").write_bytes(b"damaged")
    result = docspot("compare", "old.pdf", "new", "--format", "jsonl", "--export", "marked.pdf")
    assert result.status == 3
    assert "c.pdf is damaged" in result.errors
    records = parse_records(result)
    sheets = [record for record in records if record["kind"] == "sheet"]
    assert [
        (r["change"], r["document"] and Path(r["document"]).name, r["page"], r["old_page"]) for r in sheets
    ] == [
        ("changed", "a.pdf", 1, 3),
        ("added", "b.pdf", 1, None),
        ("unchanged", "b.pdf", 2, 1),
        ("removed", None, None, 2),
    ]
    [region] = [record for record in records if record["kind"] == "region"]
    assert region["change"] == "removed"
    assert region["box"] == pytest.approx(get_valve_box(VALVE_POSITIONS[0]), abs=25)

    assert sorted(path.name for path in Path("docspot-changes").glob("*.png")) == [
        "a-pdf.png",
        "b-pdf-p2.png",
    ]
    overlay = np.asarray(Image.open("docspot-changes/a-pdf.png").convert("RGB"))
    rows, columns = np.nonzero((overlay[:1100] == (0xE6, 0x19, 0x4B)).all(axis=2))
    center = np.median([columns, rows], axis=1) * 72 / 300
    assert center == pytest.approx(get_center(get_valve_box(VALVE_POSITIONS[0])), abs=10)
    with pikepdf.open("marked.pdf") as pdf:
        texts = [[str(item.Contents) for item in page.get("/Annots", [])] for page in pdf.pages]
    assert texts == [["region removed"], ["sheet added"], [], ["sheet removed"]]


def test_compare_lists_added_removed_moved_and_retagged_symbols(docspot):
    removed, moved, retagged, unchanged = VALVE_POSITIONS
    destination = (moved[0] + 9, moved[1] - 2, "V2")
    added = (135, 12, "V9")
    old = draw_valve_sheet(1)
    new = draw_valve_sheet(1, [destination, (*retagged[:2], "V7"), unchanged, added])
    Path("old.pdf").write_bytes(render_pdf(old))
    Path("new.pdf").write_bytes(render_pdf(new))
    Image.fromarray(crop_with_margin(rasterize_sheet(old), old.annotations[0].to_pixel_box(300))).save(
        f"={VALVE}.png"
    )
    options = "--symbols", f"={VALVE}.png", "--format", "jsonl", "--export", "changes.xlsx", "--no-overlays"
    result = docspot("compare", "old.pdf#1", "new.pdf", *options)
    assert result.status == 0
    records = parse_records(result)
    assert records[0]["counts"] == {f"={VALVE}": {"old": 4, "new": 4}}
    symbols = [record for record in records if record["kind"] == "symbol"]
    assert sorted((r["change"], r["old_tag"], r["tag"], r["box"]) for r in symbols) == [
        ("added", "", "V9", pytest.approx(get_valve_box(added), abs=2)),
        ("changed", "V3", "V7", pytest.approx(get_valve_box(retagged), abs=2)),
        ("moved", "V2", "V2", pytest.approx(get_valve_box(destination), abs=2)),
        ("removed", "V1", "", pytest.approx(get_valve_box(removed), abs=2)),
    ]
    totals = openpyxl.load_workbook("changes.xlsx")["Totals"]
    assert [cell.value for cell in totals[2]] == [f"={VALVE}", 4, 4, 0, 1, 1, 1, 1]
    assert totals["A2"].data_type == "s"


def test_compare_reports_unrelated_sheets_without_regions(docspot):
    Path("old.pdf").write_bytes(render_pdf(draw_valve_sheet(1, [])))
    Path("new.pdf").write_bytes(render_pdf(draw_valve_sheet(2, [])))
    result = docspot("compare", "old.pdf", "new.pdf")
    assert result.status == 0
    assert "are unrelated" in result.errors
    assert "Sheets: 1 added, 1 removed" in result.output


@pytest.mark.parametrize(
    ("arguments", "expected_status", "expected_message"),
    [
        (["missing.pdf", "a.pdf"], 1, "missing.pdf does not exist"),
        (["a.pdf#2", "a.pdf#3"], 1, "has no page 2"),
        (["a.pdf", "a.pdf", "--export", "a.pdf"], 2, "never overwritten"),
        (["a.pdf", "a.pdf", "--export", "a.csv"], 2, ".pdf, .xlsx"),
    ],
)
def test_compare_rejects_bad_arguments(docspot, arguments, expected_status, expected_message):
    Path("a.pdf").write_bytes(render_pdf(draw_valve_sheet(1)))
    result = docspot("compare", *arguments)
    assert result.status == expected_status
    assert expected_message in result.errors


def test_compare_counts_the_saved_symbols(docspot, job):
    job.save_symbol(VALVE, "valve")
    Path("old.pdf").write_bytes(render_pdf(draw_valve_sheet(1)))
    Path("new.pdf").write_bytes(render_pdf(draw_valve_sheet(1, VALVE_POSITIONS[:3])))
    result = docspot("compare", "old.pdf", "new.pdf", "--saved", "--index", job.index_path, "--no-overlays")
    assert result.output.splitlines()[-1].split() == ["valve", "4", "3", "-1", "0", "1", "0", "0"]


@pytest.mark.parametrize(
    ("old_size", "new_size", "has_line", "expected_changes"),
    [
        ((300, 200), (300, 200), False, ["unchanged"]),
        ((1, 1), (1, 1), False, ["unchanged"]),
        ((3000, 2), (2, 3000), False, ["unchanged"]),
        ((300, 200), (300, 200), True, ["added", "removed"]),
    ],
)
def test_compare_handles_blank_and_tiny_pages(docspot, old_size, new_size, has_line, expected_changes):
    Image.new("L", old_size, 255).save("old.png")
    image = Image.new("L", new_size, 255)
    if has_line:
        image.paste(0, (100, 100, 150, 104))
    image.save("new.png")
    result = docspot("compare", "old.png", "new.png", "--format", "jsonl")
    assert [record["change"] for record in parse_records(result)] == expected_changes
