"""Labels, colors and tags, on a scan with rows of lettered symbols."""

import json
import os
import socket
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from docspot import Cutout, Query
from docspot.errors import UsageError
from docspot.nn.runtime import load_session
from docspot.search.labeling import page_loader
from docspot.text import label_verifier, ocr_networks
from tests.support.indexing_helpers import InProcessExecutor
from tests.support.synthetic_pages import build_index
from tests.support.text_drawing import create_blank_image, draw_text

CELL_SIDE = 200
# The text inside each bubble of the first two rows, and its angle.
BUBBLES = [
    ("J", 0),
    ("J", 90),
    ("S", 0),
    ("S", 0),
    ("12", 0),
    ("12", 0),
    ("17", 0),
    ("6", 0),
    ("9", 0),
    ("E", 0),
]
# The text beside each outlet of the third row, its offset and its angle.
OUTLETS = [
    ("GFI", (60, 0), 0),
    ("GFI", (0, 52), 0),
    ("GFI", (-52, 0), 90),
    ("WP", (60, 0), 0),
    ("", (0, 0), 0),
]
COLORS = [(220, 0, 0), (220, 0, 0), (220, 0, 0), (0, 0, 220), (0, 0, 220)]  # of the valves in the last row
OVERPRINTED_CELL = 3


def get_center(cell):
    return CELL_SIDE * (cell % 5) + 100, CELL_SIDE * (cell // 5) + 100


def draw_sheet():
    image = create_blank_image(5 * CELL_SIDE, 4 * CELL_SIDE)
    for cell, (text, angle) in enumerate(BUBBLES):
        cv2.circle(image, get_center(cell), 30, 0, 2, cv2.LINE_AA)
        draw_text(image, text, get_center(cell), angle)
    x, y = get_center(OVERPRINTED_CELL)
    cv2.line(image, (x - 2, y - 70), (x + 4, y + 70), 0, 1, cv2.LINE_AA)
    for cell, (text, (x_offset, y_offset), angle) in enumerate(OUTLETS, 10):
        x, y = get_center(cell)
        cv2.rectangle(image, (x - 26, y - 26), (x + 26, y + 26), 0, 2)
        cv2.fillPoly(image, [np.array([(x - 26, y + 26), (x + 26, y + 26), (x, y - 4)])], 0, cv2.LINE_AA)
        if text:
            draw_text(image, text, (x + x_offset, y + y_offset), angle)
    image = np.dstack([image] * 3)
    for cell, color in enumerate(COLORS, 15):
        corners = np.array([(-30, -18), (30, 18), (30, -18), (-30, 18)]) + get_center(cell)
        cv2.polylines(image, [corners], True, color, 2, cv2.LINE_AA)
    return image


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("labeling")
    Image.fromarray(draw_sheet()).save(directory / "sheet.png")
    with build_index(directory, directory / "sheet.png") as archive:
        yield archive


def cut_cell(archive, cell):
    x, y = get_center(cell)
    has_outer_label = cell in (10, 13)
    return Cutout(archive.pages()[0].document, (x - 38, y - 38, x + (92 if has_outer_label else 38), y + 38))


def list_cells(hits):
    x, y = (hits.box[:, :2] // CELL_SIDE).astype(int).T
    return sorted((5 * y + x).tolist())


def spot_library(archive, cells):
    result = archive.spot([Query(str(cell), (cut_cell(archive, cell),), competes=True) for cell in cells])
    return [list_cells(result.hits.of(str(cell))) for cell in cells]


@pytest.mark.parametrize(
    ("cell", "text", "expected_cells"),
    [
        (0, "auto", [0, 1]),
        (2, "auto", [2, 3]),
        (4, "match", [4, 5]),
        (10, "auto", [10, 11, 12]),
        (10, "ignore", [10, 11, 12, 13, 14]),
        (14, "auto", [10, 11, 12, 13, 14]),
    ],
)
def test_spot_compares_label_as_text(archive, cell, text, expected_cells):
    assert list_cells(archive.spot(cut_cell(archive, cell), text=text).hits) == expected_cells


def test_spot_does_not_match_inverted_digit(archive):
    hits = archive.spot(cut_cell(archive, 8), text="match").hits
    assert list_cells(hits.select(~hits.needs_review)) == [8]
    assert 7 not in list_cells(hits)


def test_spot_takes_number_for_tag(archive):
    result = archive.spot(Query("keynote", (cut_cell(archive, 4),)), tags=True)
    assert result.crop_tags == {"keynote": "12"}
    counts = result.count_by("tag")
    assert (counts["keynote", "12"], counts["keynote", "17"]) == (2, 1)


def test_spot_requires_stated_label(archive):
    assert list_cells(archive.spot(Query("weatherproof", (cut_cell(archive, 14),), label="WP")).hits) == [13]


def test_spot_marks_illegible_label_for_review(archive, monkeypatch):
    monkeypatch.setattr(page_loader, "CACHE_NAME", "illegible")
    monkeypatch.setattr(label_verifier, "iterate_readings", lambda image, line, angles: [("", 0.0)])
    hits = archive.spot(cut_cell(archive, 0)).hits
    assert list_cells(hits.select(hits.needs_review)) == list_cells(hits) == [0, 1]


@pytest.mark.parametrize(
    ("cells", "expected_cells"),
    [
        ([4, 6], [[4, 5], [6]]),
        ([10, 13, 14], [[10, 11, 12], [13], [14]]),
        ([15, 18], [[15, 16, 17], [18, 19]]),
    ],
)
def test_spot_tells_library_symbols_apart_by_label_or_color(archive, cells, expected_cells):
    assert spot_library(archive, cells) == expected_cells


def test_spot_runs_no_network_without_text(archive, monkeypatch):
    monkeypatch.delattr(ocr_networks, "_run_network")
    assert list_cells(archive.spot(cut_cell(archive, 15)).hits) == [15, 16, 17, 18, 19]


def test_read_tags_uses_cache_in_index(archive, monkeypatch):
    result = archive.spot(cut_cell(archive, 14))
    archive.read_tags(result)
    monkeypatch.delattr(ocr_networks, "_run_network")
    assert sorted(archive.read_tags(result).hits.tag) == ["", "GFI", "GFI", "GFI", "WP"]


def test_query_rejects_unknown_text_mode():
    with pytest.raises(UsageError, match="text must be one of auto, match, ignore, got 'all'"):
        Query("outlet", (), text="all")


def test_saved_symbol_follows_text_mode(archive):
    archive.review.add_symbol(archive.crop(cut_cell(archive, 10)), "GFI")
    assert archive.review.result().counts == {"GFI": 3}
    assert archive.review.result(text="ignore").counts == {"GFI": 5}


def test_spot_command_reports_crop_tag(archive, docspot):
    result = docspot("spot", cut_cell(archive, 4), "--index", archive.path, "--no-overlays", "--jobs", "1")
    assert 'The text "12" in' in result.errors
    assert "pass --text match. By tag: " in result.errors
    assert "12: 2" in result.errors


def test_commands_open_no_network_connection(archive, docspot, monkeypatch, tmp_path):
    def refuse_connection(*arguments, **options):
        pytest.fail(f"A command used the network: {arguments}")

    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, refuse_connection)
    monkeypatch.setattr(socket, "getaddrinfo", refuse_connection)
    monkeypatch.setattr("docspot.indexing.pipeline.ProcessPool", InProcessExecutor)
    monkeypatch.chdir(tmp_path)
    ocr_networks._load_session.cache_clear()
    load_session.cache_clear()
    sheet_path = archive.pages()[0].document
    for command in (["index", sheet_path], ["info"], ["similar", sheet_path], ["groups"]):
        assert docspot(*command).status == 0
    result = docspot("spot", cut_cell(archive, 10), "--tags", "--export", "hits.csv", "--format", "jsonl")
    assert [json.loads(line)["tag"] for line in result.output.splitlines()] == ["GFI"] * 3


def test_onnxruntime_is_imported_without_telemetry():
    """Its native code bypasses Python's sockets, so the mock above cannot see it."""
    script = """
import os, sys
def check_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(check_import)
import numpy
from docspot.text.ocr_networks import recognize_line
recognize_line(numpy.zeros((48, 48), numpy.uint8))
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    process = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True)
    assert process.stdout.split() == [b"1"]
