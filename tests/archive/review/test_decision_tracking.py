"""Decisions stay with their page while files are moved, copied and revised."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from docspot import Archive
from docspot.archive.review import HitStatus, Place
from docspot.archive.review.search_cache import SearchCacheState
from docspot.indexing import pipeline
from tests.support.indexing_helpers import InProcessExecutor, draw_valve_crop, write_drawing

BOTH_VALVES_BOX = (15, 20, 265, 190)  # so that the drawing under a decision differs with the seed


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)
    with Archive.open(tmp_path / "job/job.docspot", jobs=1) as archive:
        yield archive


@pytest.fixture
def plans(tmp_path):
    return tmp_path / "job/plans"


def reject_valve(archive, *page_indices):
    symbol_id = archive.review.add_symbol(draw_valve_crop())
    archive.review.reject([Place(symbol_id, archive.pages()[i].id, BOTH_VALVES_BOX) for i in page_indices])


def get_decision_states(archive):
    """Count the decisions by state and `DIRECTORY/FILE#PAGE`."""
    snapshot = archive.review.get_snapshot()
    states = Counter("orphaned" for _ in snapshot.decisions.orphaned)
    for state in ("current", "stale"):
        for page_id, decisions in getattr(snapshot.decisions, state).items():
            page = snapshot.pages[page_id]
            states[f"{state} {Path(*page.document.parts[-2:]).as_posix()}#{page.page}"] += len(decisions)
    return states


@pytest.mark.parametrize("other_seed", [1, 2], ids=["identical", "different"])
def test_decisions_never_move_to_another_file_of_the_same_name(archive, plans, tmp_path, other_seed):
    write_drawing(plans / "a/E-101.png", 1)
    write_drawing(plans / "b/E-101.png", other_seed)
    archive.add(plans)
    reject_valve(archive, 0)
    (plans / "a").rename(tmp_path / "away")
    archive.add(plans)
    assert get_decision_states(archive) == {"orphaned": 1}
    (tmp_path / "away").rename(plans / "returned")
    archive.add(plans)
    assert get_decision_states(archive) == {"current returned/E-101.png#1": 1}


def test_decisions_follow_a_later_copy_and_return_to_the_original(archive, plans, tmp_path):
    archive.add(write_drawing(plans / "a/E-101.png", 1))
    reject_valve(archive, 0)
    archive.add(shutil.copytree(plans / "a", plans / "b"))
    (plans / "a").rename(tmp_path / "away")
    archive.add(plans)
    assert get_decision_states(archive) == {"current b/E-101.png#1": 1}
    (tmp_path / "away").rename(plans / "a")
    archive.add(plans)
    assert get_decision_states(archive) == {"current a/E-101.png#1": 1}


@pytest.mark.parametrize(
    ("old_seeds", "new_seeds", "expected_states"),
    [
        ((1, 2, 3), (1, 9, 3), ["current 1", "stale 2"]),
        ((1, 2, 3), (9, 2, 1, 3), ["current 3", "current 2"]),
        ((1, 1, 3), (9, 1, 3), ["stale 1", "current 2"]),
        ((1, 1, 3), (8, 9, 1, 1), ["current 3", "current 4"]),
    ],
)
def test_decisions_follow_the_content_of_their_page(archive, plans, old_seeds, new_seeds, expected_states):
    archive.add(write_drawing(plans / "set.tif", *old_seeds))
    reject_valve(archive, 0, 1)
    archive.add(write_drawing(plans / "set.tif", *new_seeds))
    assert get_decision_states(archive) == {s.replace(" ", " plans/set.tif#"): 1 for s in expected_states}


def test_decisions_are_flagged_when_a_renamed_and_reordered_page_changes(archive, plans):
    archive.add(write_drawing(plans / "a.tif", 1, 2))
    reject_valve(archive, 0)
    (plans / "a.tif").rename(plans / "b.tif")
    archive.add(plans)
    archive.add(write_drawing(plans / "b.tif", 2, 1))
    archive.add(write_drawing(plans / "b.tif", 2, 9))
    assert get_decision_states(archive) == {"stale plans/b.tif#2": 1}


def test_flagged_decisions_stay_flagged_when_the_job_moves(archive, plans, tmp_path):
    archive.add(write_drawing(plans / "a.png", 1))
    reject_valve(archive, 0)
    archive.add(write_drawing(plans / "a.png", 9))
    archive.close()
    with Archive.open((tmp_path / "job").rename(tmp_path / "moved") / "job.docspot") as moved:
        assert get_decision_states(moved) == {"stale plans/a.png#1": 1}


@pytest.mark.parametrize("is_searched", [True, False])
def test_rejecting_a_near_miss_keeps_the_acceptance_of_an_overlapping_one(
    archive, plans, monkeypatch, is_searched
):
    archive.add(write_drawing(plans / "a.png", 1))
    review = archive.review
    symbol_id = review.add_symbol(draw_valve_crop())
    boxes = [(100, 100, 140, 140), (112, 100, 152, 140)]
    collect_hits = SearchCacheState.collect_hits

    def collect_overlapping_near_misses(*arguments):
        hits = collect_hits(*arguments)
        return (
            replace(hits.select([0, 0]), box=np.array(boxes, float), accepted=np.zeros(2, bool))
            if hits
            else hits
        )

    monkeypatch.setattr(SearchCacheState, "collect_hits", collect_overlapping_near_misses)
    if is_searched:
        review.update_hits()
    review.accept([Place(symbol_id, archive.pages()[0].id, boxes[0])])
    review.reject([Place(symbol_id, archive.pages()[0].id, boxes[1])])
    assert review.get_snapshot().reviewed_hits.status.tolist() == [HitStatus.CONFIRMED, HitStatus.REJECTED]
