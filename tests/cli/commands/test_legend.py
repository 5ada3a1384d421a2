import csv
import json
import shutil

import cv2
import pytest

from docspot import Archive, Narrowing
from docspot.errors import BadQuery
from docspot.indexing import pipeline
from docspot.readers.loader import read_page
from docspot.search.queries import read_library
from tests.support.indexing_helpers import InProcessExecutor
from tests.support.legends import Sheet, write_sheets

ROWS = [
    ("valve", 'GATE VALVE, 1/2" <NC>'),
    ("outlet", "RECEPTACLE"),
    ("line", "CONDUIT"),
    ("light", "CEILING FIXTURE"),
    ("data", "DATA OUTLET"),
]
EXPECTED_COUNTS = {'GATE VALVE, 1/2" <NC>': 3, "RECEPTACLE": 1, "CEILING FIXTURE": 0, "DATA OUTLET": 0}


def draw_sheet(number, title, symbols, legend_y=None):
    sheet = Sheet()
    if legend_y:
        sheet.draw_list(ROWS, 440, legend_y)
    for index, symbol in enumerate(symbols):
        sheet.draw_symbol(symbol, 60 + 70 * index, 100 + 30 * index)
    for y, (text, size) in enumerate([("Sample Works", 5), (title, 8), ("SHEET NO.", 5), (number, 16)]):
        sheet.draw_text(text, 510, 325 + 17 * y, size)
    return sheet


@pytest.fixture(scope="module")
def job_directory(tmp_path_factory):
    """Return a directory with an index. The second sheet repeats the legend, and the scan has none."""
    directory = tmp_path_factory.mktemp("job")
    write_sheets(
        directory / "set.pdf",
        draw_sheet("E-101", "POWER PLAN", ["valve", "outlet", "valve"], legend_y=40),
        draw_sheet("E-102", "ROOF PLAN", [], legend_y=90),
    )
    scan_source = write_sheets(directory / "source.pdf", draw_sheet("M-204", "SITE PLAN", ["valve"]))
    cv2.imwrite(directory / "scan.png", read_page(scan_source).image)
    with pytest.MonkeyPatch.context() as patch, Archive.open(directory / "index.docspot", jobs=1) as archive:
        patch.setattr(pipeline, "ProcessPool", InProcessExecutor)
        archive.add([directory / "set.pdf", directory / "scan.png"])
        archive.legend(directory / "set.pdf", directory / "library")
    return directory


@pytest.fixture
def in_job(job_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(job_directory, tmp_path / "job"))
    return tmp_path / "job"


def test_legend_of_the_index_counts_each_row_outside_the_legends(in_job, docspot):
    result = docspot("legend", "--out", "symbols", "--format", "jsonl")
    records = [json.loads(line) for line in result.output.splitlines()]
    assert [(record["name"], record["page"]) for record in records] == [(name, 1) for name in EXPECTED_COUNTS]
    assert records[0]["box"] == pytest.approx([431, 34, 449, 46], abs=1)
    assert "Not countable (line type): CONDUIT" in result.errors
    with Archive.open("index.docspot", jobs=1) as archive:
        assert list(archive.spot("symbols").counts.items()) == list(EXPECTED_COUNTS.items())


def test_legend_queries_need_no_files(in_job):
    with Archive.open("index.docspot", jobs=1) as archive:
        queries = archive.legend("set.pdf#1@410,25,590,160").queries
        counts = archive.spot(queries, Narrowing(files=["E-101"])).counts
    assert counts == EXPECTED_COUNTS | {'GATE VALVE, 1/2" <NC>': 2}


def test_legend_writes_nothing_without_a_legend_or_over_files(in_job, docspot):
    result = docspot("legend", "source.pdf", "--out", "symbols")
    assert (result.status, result.output) == (1, "")
    assert "No legend was found in source.pdf" in result.errors
    assert not (in_job / "symbols").exists()
    (in_job / "symbols").mkdir()
    (in_job / "symbols" / "library.toml").write_text("mine")
    result = docspot("legend", "set.pdf", "--out", "symbols")
    assert result.status == 2
    assert [path.read_text() for path in (in_job / "symbols").iterdir()] == ["mine"]


def test_read_library_follows_edits(in_job, caplog):
    library = in_job / "library"
    text = (library / "library.toml").read_text("utf-8").replace('"DATA OUTLET"', '"RECEPTACLE"')
    (library / "library.toml").write_text(text.replace("count = false", "count = true"), "utf-8-sig")
    (library / "ceiling-fixture.png").rename(library / "lamp.png")
    assert [(query.name, len(query.examples)) for query in read_library(library)] == [
        ('GATE VALVE, 1/2" <NC>', 1),
        ("RECEPTACLE", 2),
        ("CONDUIT", 1),
        ("lamp", 1),
    ]
    assert not caplog.records


@pytest.mark.parametrize(
    "text",
    ["[symbols", "symbols = 3", "[symbols.a]\ncount = 'no'", "[symbols.a]\norigin = 'x'", "version = 2"],
)
def test_read_library_rejects_an_invalid_manifest(in_job, text):
    (in_job / "library" / "library.toml").write_text(text)
    with pytest.raises(BadQuery, match=r"library\.toml"):
        read_library("library")


def test_sheet_names_appear_in_info_tables_and_exports(in_job, docspot):
    def list_numbers():
        return [page["sheet"] for page in json.loads(docspot("info", "--pages", "--format", "json").output)]

    assert list_numbers() == ["", "E-101", "E-102"]  # indexing runs no OCR
    query = "library/gate-valve-1-2-nc.png"
    result = docspot("spot", query, "--file", "m-2*", "--no-overlays", "--export", "hits.csv")
    assert "M-204 SITE PLAN (scan.png)" in result.output
    with open("hits.csv", encoding="utf-8-sig") as file:
        assert [(row["sheet"], row["sheet_title"]) for row in csv.DictReader(file)] == [
            ("M-204", "SITE PLAN")
        ]
    assert list_numbers() == ["M-204", "E-101", "E-102"]
