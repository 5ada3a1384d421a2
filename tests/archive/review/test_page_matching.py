from dataclasses import replace
from pathlib import Path

from docspot.archive.review.page_matching import match_decisions_to_pages
from docspot.storage.page_repository import PageInfo
from docspot.storage.review_repository import Decision, PageKey


def test_match_decisions_to_pages_prefers_equal_path_to_equal_digest():
    decision = Decision("reject", 1, PageKey(str(Path("/job/a.pdf")), 1, "old", (9, 9)), (0, 0, 1, 1))
    revised = PageInfo(1, Path("/job/a.pdf"), 1, (9, 9), (9, 9), "new")
    superseded = replace(revised, id=2, document=Path("/job/superseded/a.pdf"), digest="old")
    matched = match_decisions_to_pages([decision], [revised, superseded])
    assert (matched.stale, matched.current) == ({1: [decision]}, {})


def test_match_decisions_to_pages_breaks_tie_by_path_suffix_across_systems():
    decision = Decision("reject", 1, PageKey(r"C:\job\east\a.pdf", 1, "same", (9, 9)), (0, 0, 1, 1))
    pages = [
        PageInfo(index, Path("/mnt", wing, "a.pdf"), 1, (9, 9), (9, 9), "same")
        for index, wing in enumerate(("west", "east"))
    ]
    assert match_decisions_to_pages([decision], pages).current == {1: [decision]}
