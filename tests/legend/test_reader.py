import cv2
import numpy as np
import pytest

from docspot import Archive, Cutout
from docspot.errors import BadQuery
from docspot.readers.loader import read_page
from tests.support.legends import Sheet, write_sheets
from tests.support.text_drawing import create_blank_image, draw_text

FIRST_COLUMN = [
    ("valve", "GATE VALVE"),
    ("outlet", "DUPLEX RECEPTACLE, MOUNTED\nABOVE THE COUNTER"),
    ("line", "CONDUIT BELOW FLOOR"),
    ("light", "CEILING FIXTURE"),
    ("S3", "THREE WAY SWITCH"),
]
SECOND_COLUMN = [
    ("data", "DATA OUTLET"),
    ("hatch", "AREA NOT IN CONTRACT"),
    ("panel", "PANELBOARD"),
    ("AFF", "ABOVE FINISHED FLOOR"),
]
EXPECTED_NAMES = [
    *("GATE VALVE", "DUPLEX RECEPTACLE, MOUNTED ABOVE THE COUNTER", "CEILING FIXTURE", "THREE WAY SWITCH"),
    *("DATA OUTLET", "PANELBOARD"),
]


@pytest.fixture(scope="module")
def archive():
    with Archive.temporary(jobs=1) as archive:
        yield archive


@pytest.fixture(scope="module")
def list_path(tmp_path_factory):
    sheet = Sheet()
    sheet.draw_text("LEGEND", 40, 30, size=11)
    sheet.draw_list(FIRST_COLUMN, 50, 55)
    sheet.draw_list(SECOND_COLUMN, 260, 55)
    sheet.draw_list([(f"{number}.", "VERIFY ALL DIMENSIONS ON SITE") for number in range(1, 6)], 420, 240)
    return write_sheets(tmp_path_factory.mktemp("legend") / "list.pdf", sheet)


@pytest.mark.parametrize("suffix", ["", "#1@20,20,400,180"])
def test_legend_reads_unruled_columns(archive, list_path, suffix):
    legend = archive.legend(f"{list_path}{suffix}")
    assert [row.name for row in legend.rows] == EXPECTED_NAMES
    assert {row.name: row.kind for row in legend.uncountable_rows} == {
        "CONDUIT BELOW FLOOR": "line type",
        "AREA NOT IN CONTRACT": "hatch",
        "ABOVE FINISHED FLOOR": "abbreviation",
    }
    valve = legend.rows[0]
    assert valve.box == pytest.approx((41, 49, 59, 61), abs=1)
    assert valve.images[0].shape == (*valve.examples[0].crop.shape, 3)
    assert valve.examples[0].paths is not None


def test_legend_reads_a_skewed_sideways_scan(archive, list_path, tmp_path):
    image = cv2.resize(
        read_page(list_path).image[:800, :1700], None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA
    )
    image = cv2.warpAffine(
        image, cv2.getRotationMatrix2D((600, 280), 1.5, 1), image.shape[::-1], borderValue=255
    )
    cv2.imwrite(tmp_path / "scan.jpg", np.rot90(cv2.GaussianBlur(image, (0, 0), 0.6)))
    legend = archive.legend(Cutout(tmp_path / "scan.jpg", (0, 0, 560, 1190)))
    assert [row.name for row in legend.rows] == EXPECTED_NAMES
    x0, y0, x1, y1 = legend.rows[0].box
    assert ((x0 + x1) / 2, (y0 + y1) / 2) == pytest.approx((172, 1047), abs=4)


def test_legend_reads_captions_in_a_box_but_not_the_tags_of_a_drawing(archive, tmp_path):
    sheet = Sheet()
    captions = {"valve": "GATE VALVE", "outlet": "RECEPTACLE", "light": "LAMP POST", "data": "DATA OUTLET"}
    for index, (symbol, caption) in enumerate(captions.items()):
        x, y = 80 + 110 * (index % 2), 50 + 60 * (index // 2)
        sheet.draw_symbol(symbol, x, y)
        sheet.draw_text(caption, x - 2.2 * len(caption), y + 18)
    sheet.draw_line((300, 300), (560, 300))
    for x in range(330, 560, 60):
        sheet.draw_symbol("valve", x, 300)
        sheet.draw_text(f"HV-{x}", x - 13, 316)
    path = write_sheets(tmp_path / "captions.pdf", sheet)
    assert [row.name for row in archive.legend(f"{path}@20,20,260,150").rows] == list(captions.values())
    with pytest.raises(BadQuery, match="No legend was found"):
        archive.legend(f"{path}@290,270,570,340")


def test_legend_splits_the_symbols_of_one_row(archive, tmp_path):
    sheet = Sheet()
    sheet.draw_list([("outlet", "RECEPTACLE"), ("valve", "SHUTOFF VALVES")], 80, 50)
    sheet.draw_symbol("data", 59, 76)
    legend = archive.legend(Cutout(write_sheets(tmp_path / "variants.pdf", sheet), (30, 30, 220, 95)))
    assert [len(row.images) for row in legend.rows] == [1, 2]


def test_legend_reads_the_faint_rules_of_a_scan(archive, tmp_path):
    image = create_blank_image(900, 330)
    image[40:300:80, 30:870] = image[40:281, (30, 150, 420, 869)] = 215
    for index, description in enumerate(["SMOKE DETECTOR", "HEAT DETECTOR", "PULL STATION"]):
        y = 80 + 80 * index
        cv2.circle(image, (90, y), 18 + 4 * index, 0, 2)
        draw_text(image, "ACME", (280, y), size=22)
        draw_text(image, description, (640, y), size=22)
    cv2.imwrite(tmp_path / "table.png", image)
    legend = archive.legend(Cutout(tmp_path / "table.png", (20, 20, 880, 300)))
    assert [row.name for row in legend.rows] == ["SMOKE DETECTOR", "HEAT DETECTOR", "PULL STATION"]


def test_legend_reads_marks_and_descriptions_of_a_schedule(archive, tmp_path):
    sheet = Sheet()
    rows = [
        ("TYPE", "SYMBOL", "MANUFACTURER", "DESCRIPTION"),
        ("F1", "panel", "NORTHERN LIGHTING", "RECESSED\nTROFFER"),
        ("F2", "panel", "NORTHERN LIGHTING", "SURFACE TROFFER"),
        ("D", "light", "SOUTHERN FIXTURES", "DOWNLIGHT"),
    ]
    sheet.draw_table(rows, (40, 75, 120, 220, 330), 40)
    legend = archive.legend(write_sheets(tmp_path / "schedule.pdf", sheet))
    assert [row.name for row in legend.rows] == ["F1 RECESSED TROFFER", "F2 SURFACE TROFFER", "D DOWNLIGHT"]
    # Only the mark tells F1 from F2, so it is part of their symbols, without the rule between the cells.
    assert [round(row.box[0] / 5) * 5 for row in legend.rows] == [45, 45, 85]
    assert legend.rows[0].images[0][0].min() == 255


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ("400,220,590,360", "No legend was found in"),  # numbered notes
        ("20,250,300,380", "No legend was found in"),  # blank
        ("900,900,990,990", "No legend was found in"),  # off the page
        ("20,98,220,116", "has no symbol to count, only rows of the kinds: line type"),
    ],
)
def test_legend_rejects_a_box_without_symbols(archive, list_path, tmp_path, box, message):
    with pytest.raises(BadQuery, match=message):
        archive.legend(f"{list_path}@{box}", tmp_path / "library")
    assert not (tmp_path / "library").exists()
