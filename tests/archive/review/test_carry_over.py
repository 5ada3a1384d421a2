"""Decisions move to the next revision of their sheet."""

import numpy as np
import pytest

from docspot import Archive
from docspot.archive.review import Place
from docspot.indexing import pipeline
from docspot.storage.review_repository import ReviewRepository
from docspot.synthetic.rendering import render_pdf
from tests.support.indexing_helpers import InProcessExecutor
from tests.support.revisions import VALVE, VALVE_POSITIONS, draw_valve_sheet, get_valve_box

EMPTY_BOX = 360, 25, 380, 45  # points; where the user counts a valve that is not drawn


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """Index plans/a.pdf, reject its first and third valve, and add one: the count is 3."""
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)
    (tmp_path / "plans").mkdir()
    (tmp_path / "plans/a.pdf").write_bytes(render_pdf(draw_valve_sheet(1)))
    with Archive.open(tmp_path / "index", jobs=1) as archive:
        archive.add(tmp_path / "plans")
        page_id = archive.pages()[0].id
        boxes = [get_valve_box(position) for position in VALVE_POSITIONS]
        crop = archive.review.crop_page(page_id, tuple(np.add(boxes[0], (-2, -2, 2, 2))))
        symbol_id = archive.review.add_symbol(crop, VALVE)
        archive.review.reject([Place(symbol_id, page_id, boxes[index]) for index in (0, 2)])
        archive.review.accept([Place(symbol_id, page_id, EMPTY_BOX)])
        yield archive


@pytest.mark.parametrize("is_renamed", [False, True])
def test_decisions_follow_a_shifted_revision_and_only_the_changed_one_is_flagged(
    archive, tmp_path, is_renamed
):
    if is_renamed:  # and replaced in two runs
        archive.remove(tmp_path / "plans/a.pdf")
    revision = draw_valve_sheet(1, VALVE_POSITIONS[1:], offset=(7, 4))
    (tmp_path / "plans" / ("b.pdf" if is_renamed else "a.pdf")).write_bytes(render_pdf(revision))
    archive.add(tmp_path / "plans")

    assert archive.review.result().counts == {VALVE: 3}  # V2, V4 and the added one
    decisions = archive.review.get_snapshot().decisions
    [[rejection, addition]] = decisions.current.values()
    [[flagged]] = decisions.stale.values()
    shift = np.tile((7, 4), 2) * 72 / 25.4
    assert rejection.box == pytest.approx(get_valve_box(VALVE_POSITIONS[2]) + shift, abs=1)
    assert addition.box == pytest.approx(EMPTY_BOX + shift, abs=1)
    assert flagged.box == pytest.approx(get_valve_box(VALVE_POSITIONS[0]) + shift, abs=1)
    assert decisions.orphaned == []
    assert ReviewRepository(archive.path).list_page_images() == set()


def test_decisions_stay_flagged_on_an_unrelated_replacement(archive, tmp_path):
    (tmp_path / "plans/a.pdf").write_bytes(render_pdf(draw_valve_sheet(2, [])))
    archive.add(tmp_path / "plans")
    decisions = archive.review.get_snapshot().decisions
    assert decisions.current == {}
    assert [len(group) for group in decisions.stale.values()] == [3]
