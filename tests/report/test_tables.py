import json
import os
from dataclasses import asdict

from docspot.report.page_labels import build_page_labels
from docspot.report.tables import build_count_rows, format_json_lines
from tests.support.factories import make_hits, make_page_info, make_result

PAGES = [
    make_page_info(7, "/a/plan.png"),
    make_page_info(3, "/a/set.pdf", 1),
    make_page_info(4, "/a/set.pdf", 2),
    make_page_info(1, '/b"/plan.png'),
]
HITS = make_hits(
    PAGES,
    [(1.25, 2, 3, 4)] * 4,
    ("valve", 'do"or'),
    page_id=[1, 7, 7, 4],
    score=[0.9, 0.8, 0.7, 0.3],
    tag=['2" \\ Ø\n', "A", "A", ""],
)


def test_build_page_labels_uses_shortest_unique_suffix():
    expected = {7: f"a{os.sep}plan.png", 3: "set.pdf, page 1", 4: "set.pdf, page 2", 1: f'b"{os.sep}plan.png'}
    assert build_page_labels(PAGES) == expected


def test_build_count_rows_groups_by_page_with_totals():
    assert build_count_rows(make_result(HITS)) == [
        ("valve", f"a{os.sep}plan.png", 2, 0),
        ("valve", "set.pdf, page 2", 0, 1),
        ("valve", f'b"{os.sep}plan.png', 1, 0),
        ("valve", "total", 3, 1),
        ('do"or', "total", 0, 0),
    ]


def test_build_count_rows_groups_by_tag():
    assert build_count_rows(make_result(HITS.select(slice(1, 4))), "tag")[:2] == [
        ("valve", "(none)", 0, 1),
        ("valve", "A", 2, 0),
    ]


def test_format_json_lines_matches_hit_fields():
    expected = [{key: value for key, value in asdict(hit).items() if key != "page_id"} for hit in HITS]
    assert [json.loads(line) for line in format_json_lines(HITS)] == json.loads(json.dumps(expected))
