import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from docspot.errors import UnreadableFile, UsageError
from docspot.search.filters import Area, Narrowing, parse_area, parse_named_area, read_areas
from docspot.search.results import Spotted
from tests.support.factories import make_hits, make_page_info

BOX = (0, 5, 40, 30)
PAGES = [
    make_page_info(1, "/jobs/east/E-101.pdf", 1),
    make_page_info(2, "/jobs/east/E-101.pdf", 2),
    make_page_info(3, "/jobs/east/plan [1].png"),
    make_page_info(4, "/jobs/west/E-101.pdf"),
    make_page_info(5, "/jobs/E-wing/Cafe\u0301.pdf"),
]
HITS = make_hits(
    PAGES,
    page_id=[1, 1, 2, 4],
    box=[(0, 0, 10, 10), (45, 0, 55, 10), (0, 0, 10, 10), (0, 0, 10, 10)],
    score=[0.9, 0.8, 0.6, 0.4],
    angle=[357, 92, 180, 45],
    scale=[1, 1.5, 1, 0.5],
    mirrored=[False, True, False, False],
    tone=[0.95, 0.9, 0.4, 1],
    tag=["FT 101", "PI 7", "", "a[1]"],
)


@pytest.mark.parametrize(
    ("narrowing", "expected_page_ids"),
    [
        (Narrowing(), [1, 2, 3, 4, 5]),
        (Narrowing(files=[Path("/jobs/east").resolve()]), [1, 2, 3]),
        (Narrowing(files=["e-101.PDF"]), [1, 2, 4]),
        (Narrowing(files=["west/E-101.pdf", "plan [1].png"]), [3, 4]),
        (Narrowing(files=["E-*"]), [1, 2, 4]),
        (Narrowing(files=["E-*"], pages=[2]), [2]),
        (Narrowing(files=["Café.pdf"]), [5]),
        (Narrowing(page_ids=[5, 3]), [3, 5]),
    ],
)
def test_select_pages_applies_file_and_page_filters(narrowing, expected_page_ids):
    assert [page.id for page in narrowing.select_pages(PAGES)] == expected_page_ids


@pytest.mark.parametrize(
    "narrowing",
    [
        Narrowing(files=["E-102.pdf"]),
        Narrowing(files=["101.pdf"]),
        Narrowing(pages=[9]),
        Narrowing(excluded=[Area((0, 0, 9, 9), document="legnd.pdf")]),
        Narrowing(excluded=[Area((4000, 3000, 4900, 3400))]),
        Narrowing(areas=[Area((0, 0, 9, 9), document="Café.pdf", page=2)]),
    ],
)
def test_select_pages_rejects_filter_that_matches_no_page(narrowing):
    with pytest.raises(UsageError, match="docspot info --pages"):
        narrowing.select_pages(PAGES)


@pytest.mark.parametrize(
    ("narrowing", "expected_scores"),
    [
        (Narrowing(angles=[0, 90]), [0.9, 0.8]),
        (Narrowing(scale=(0.8, 1.2)), [0.9, 0.6]),
        (Narrowing(mirrored=True), [0.8]),
        (Narrowing(mirrored=False), [0.9, 0.6, 0.4]),
        (Narrowing(tone=(0, 0.6)), [0.6]),
        (Narrowing(tags=["ft*", "7"]), [0.9, 0.8]),
        (Narrowing(tags=["a[1]"]), [0.4]),
        (Narrowing(excluded=[Area((0, 0, 20, 20))]), [0.8]),
        (Narrowing(excluded=[Area((0, 0, 20, 20), document="east/E-101.pdf", page=2)]), [0.9, 0.8, 0.4]),
    ],
)
def test_filter_hits_keeps_matching_hits_and_scores(narrowing, expected_scores):
    assert narrowing.filter_hits(HITS).score.tolist() == expected_scores


def test_select_pages_warns_of_area_on_different_page_sizes(caplog):
    narrowing = Narrowing(excluded=[Area((0, 0, 9, 9))])
    narrowing.select_pages(PAGES)
    assert not caplog.text
    narrowing.select_pages([*PAGES, make_page_info(6, "/scan.png", size=(4961, 3508))])
    assert "0,0,9,9 lies on sheets of different sizes" in caplog.text


def test_filter_hits_assigns_hit_on_shared_border_to_one_area():
    areas = [
        Area((0, 0, 50, 50), "west", page=1),
        Area((50, 0, 99, 50), "east"),
        Area((0, 0, 9, 9), "again", page=1),
    ]
    hits = Narrowing(areas=areas).filter_hits(HITS)
    assert Spotted(hits, hits.select(slice(0))).count_by("area") == {
        ("valve", "west"): 2,
        ("valve", "east"): 1,
    }


def test_filter_hits_threshold_changes_only_acceptance():
    filtered_hits = Narrowing(threshold=0.4).filter_hits(HITS)
    assert list(filtered_hits) == list(replace(HITS, accepted=np.ones(4, bool)))


@pytest.mark.parametrize("arguments", [{"threshold": 50}, {"scale": (2, 1)}, {"tone": (40, 80)}])
def test_narrowing_rejects_invalid_range(arguments):
    with pytest.raises(UsageError):
        Narrowing(**arguments)


def test_parse_area_accepts_optional_file_and_page():
    assert parse_area("0,5,40,30") == Area(BOX)
    assert parse_area("a.pdf@0,5,40,30") == Area(BOX, document="a.pdf")
    assert parse_area("#2@0,5,40,30") == Area(BOX, page=2)
    assert parse_named_area("East wing=a.pdf#2@0,5,40,30") == Area(BOX, "East wing", "a.pdf", 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_read_areas_returns_named_and_excluded_areas(tmp_path, encoding):
    entries = [{"name": "Küche", "box": BOX, "document": "a.pdf", "page": 2}, {"box": BOX, "exclude": True}]
    (tmp_path / "areas.json").write_text(json.dumps(entries, ensure_ascii=False), encoding=encoding)
    assert read_areas(tmp_path / "areas.json") == ([Area(BOX, "Küche", "a.pdf", 2)], [Area(BOX, "area 2")])


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("name,box", "is not JSON"),
        ('{"box": [0, 0, 1, 1]}', "is not a list"),
        ('[{"name": "a"}]', "area 1: It has no box"),
        ('[{"box": [0, 0, 1, 1], "excluded": true}]', '"excluded" is not a field'),
        ('[{"box": [0, 0, 1, 1], "exclude": "false"}]', "Write true or false"),
        ('[{"box": [9, 0, 1, 1]}]', "has no area"),
    ],
)
def test_read_areas_rejects_invalid_file(tmp_path, text, expected_message):
    (tmp_path / "areas.json").write_text(text, encoding="utf-8")
    with pytest.raises(UnreadableFile, match=f"areas.json.*{expected_message}"):
        read_areas(tmp_path / "areas.json")
