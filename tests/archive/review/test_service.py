import numpy as np
import pytest

from docspot.archive.review import Place
from docspot.errors import BadQuery, UsageError
from docspot.synthetic.diagrams.symbol_library import SYMBOLS
from docspot.synthetic.rendering import render_pdf
from docspot.synthetic.shapes import Stroke
from tests.support.review_fixture import (
    TRANSISTOR,
    TRANSISTOR_COUNT,
    VALVE,
    VALVE_COUNT,
    ReviewJob,
    draw_revised_sheet,
    draw_sheet,
    get_symbol_box,
)

BLANK_BOX = (300, 230, 330, 260)


def test_result_uses_saved_names_and_colors(job):
    valve_id = job.save_symbol(VALVE)
    job.save_symbol(TRANSISTOR)
    job.review.update_symbol(valve_id, name="Gate valve", color="#123456", hidden=True)
    result = job.review.result()
    assert result.counts == {"Gate valve": VALVE_COUNT, TRANSISTOR: TRANSISTOR_COUNT}
    assert result.hits.queries[0].colour == "#123456"


def test_undo_restores_previous_verdict(job):
    location = job.get_location(job.save_symbol(VALVE), "b.pdf", VALVE, 1)
    job.review.reject([location])
    assert job.get_counts()[VALVE] == VALVE_COUNT - 1
    job.review.accept([location])
    job.review.accept([location])
    assert job.get_counts()[VALVE] == VALVE_COUNT
    assert [job.review.undo(), job.review.undo()] == ["accept 1 hit"] * 2
    assert job.get_counts()[VALVE] == VALVE_COUNT - 1


def test_undo_refuses_step_that_later_step_depends_on(job):
    location = job.get_location(job.save_symbol(VALVE), "b.pdf", VALVE)
    job.review.reject([location])
    job.review.accept([location])
    snapshot = job.review.get_snapshot()
    for step in snapshot.steps[:2]:
        with pytest.raises(UsageError, match="later step depends"):
            job.review.undo(step.id)
    assert job.review.get_snapshot() is snapshot


def test_redo_replays_steps_until_another_change(job):
    location = job.get_location(job.save_symbol(VALVE), "b.pdf", VALVE)
    job.review.reject([location])
    job.review.delete_symbol(location.symbol)
    labels = [job.review.undo() for _ in range(3)]
    assert [job.review.redo(), job.review.redo()] == labels[:0:-1]
    assert job.get_counts() == {VALVE: VALVE_COUNT - 1}
    job.review.accept([location])
    assert job.review.redo() is None


def test_merge_symbols_counts_what_either_counted(job):
    valve_id = job.save_symbol(VALVE)
    transistor_id = job.save_symbol(TRANSISTOR)
    job.review.reassign_hits([job.get_location(valve_id, "b.pdf", VALVE)], transistor_id)
    job.review.reject([job.get_location(transistor_id, "b.pdf", TRANSISTOR)])
    job.review.merge_symbols(transistor_id, valve_id)
    assert job.get_counts() == {VALVE: VALVE_COUNT + TRANSISTOR_COUNT - 1}
    job.review.undo()
    assert job.get_counts() == {VALVE: VALVE_COUNT - 1, TRANSISTOR: TRANSISTOR_COUNT}


def test_undo_out_of_order_keeps_names_unique(job):
    valve_id = job.save_symbol(VALVE)
    transistor_id = job.save_symbol(TRANSISTOR)
    job.review.delete_symbol(valve_id)
    job.review.update_symbol(transistor_id, name=VALVE)
    job.review.undo(job.review.get_snapshot().steps[-2].id)
    assert job.get_counts() == {VALVE: VALVE_COUNT, f"{VALVE} (2)": TRANSISTOR_COUNT}


def test_accept_with_loose_box_does_not_count_twice(job):
    job.review.accept(
        [Place(job.save_symbol(VALVE), job.get_page("b.pdf").id, get_symbol_box("b.pdf", VALVE, 2, margin=4))]
    )
    assert job.get_counts()[VALVE] == VALVE_COUNT


def test_accept_adds_missed_instance_until_rejected(job):
    location = Place(job.save_symbol(VALVE), job.get_page("b.pdf").id, BLANK_BOX)
    job.review.accept([location])
    assert BLANK_BOX in [hit.box for hit in job.review.result().hits]
    job.review.reject([location])
    assert job.get_counts()[VALVE] == VALVE_COUNT


def test_reassign_hits_counts_hit_once_for_new_symbol(job):
    valve_id = job.save_symbol(VALVE)
    transistor_id = job.save_symbol(TRANSISTOR)
    location = job.get_location(valve_id, "b.pdf", VALVE)
    job.review.reassign_hits([location], transistor_id)
    assert job.get_counts() == {VALVE: VALVE_COUNT - 1, TRANSISTOR: TRANSISTOR_COUNT + 1}
    job.review.accept([location])
    assert job.get_counts() == {VALVE: VALVE_COUNT, TRANSISTOR: TRANSISTOR_COUNT}


def test_accept_removes_overlapping_hit_of_other_symbol(job):
    job.save_symbol(VALVE)
    job.review.accept([job.get_location(job.save_symbol(TRANSISTOR), "b.pdf", VALVE)])
    assert job.get_counts() == {VALVE: VALVE_COUNT - 1, TRANSISTOR: TRANSISTOR_COUNT + 1}


@pytest.mark.parametrize(("all_pages", "excluded_count"), [(False, 1), (True, 2)])
def test_add_exclusion_removes_hits_and_blocks_accept(job, all_pages, excluded_count):
    location = job.get_location(job.save_symbol(VALVE), "a.pdf", VALVE, 1)
    job.review.add_exclusion(
        location.page_id, get_symbol_box("a.pdf", VALVE, 1, margin=8), all_pages=all_pages
    )
    assert job.get_counts()[VALVE] == VALVE_COUNT - excluded_count
    with pytest.raises(UsageError, match="excluded area"):
        job.review.accept([location])


def test_add_examples_adds_instances_until_undone(job):
    job.review.add_examples(
        [job.get_location(job.save_symbol(VALVE), "a.pdf", TRANSISTOR)], is_counter_example=False
    )
    assert job.get_counts()[VALVE] == VALVE_COUNT + TRANSISTOR_COUNT
    job.review.undo()
    assert job.get_counts()[VALVE] == VALVE_COUNT


def test_add_examples_counter_example_lowers_similar_scores(job):
    negative_sheet = draw_sheet(0)
    for index in range(3):
        negative_sheet.add_symbol("hard-negative", SYMBOLS[VALVE], (30 + 30 * index, 50))
        negative_sheet.draw_strokes(Stroke(np.array([(30 + 30 * index, 50), (30 + 30 * index, 48.8)])))
    (job.drawings_directory / "negatives.pdf").write_bytes(render_pdf(negative_sheet))
    job.archive.add(job.drawings_directory)
    valve_id = job.save_symbol(VALVE)
    page_id = job.get_page("negatives.pdf").id

    def sum_negative_scores():
        hits = job.review.result().candidates
        return hits.score[hits.page_id == page_id].sum()

    initial_score_sum = sum_negative_scores()
    job.review.add_examples(
        [Place(valve_id, page_id, negative_sheet.annotations[0].to_pixel_box(72))], is_counter_example=True
    )
    assert sum_negative_scores() < initial_score_sum
    assert job.get_counts()[VALVE] == VALVE_COUNT


def test_add_symbol_rejects_blank_crop(job):
    with pytest.raises(BadQuery, match="too little"):
        job.review.add_symbol(job.review.crop_page(job.get_page("a.pdf").id, BLANK_BOX))
    assert not job.review.path.exists()


def test_add_symbol_and_update_symbol_keep_names_unique(job):
    job.save_symbol(VALVE, "valve")
    second_id = job.save_symbol(TRANSISTOR, "valve")
    assert list(job.get_counts()) == ["valve", "valve 2"]
    with pytest.raises(UsageError, match="Another symbol"):
        job.review.update_symbol(second_id, name=" valve ")


def test_update_hits_publishes_first_page_before_completion(job):
    job.save_symbol(VALVE)
    observed = []
    first_page_id = job.get_page("b.pdf").id
    job.review.update_hits(first_page_id, lambda *_: observed.append(job.review.get_snapshot()))
    assert observed[0].pending_symbol_ids and set(observed[0].reviewed_hits.hits.page_id) == {first_page_id}
    assert not job.review.get_snapshot().pending_symbol_ids


def test_update_hits_searches_new_symbol_then_resumes_interrupted_run(job):
    def interrupt_search(done, total):
        raise InterruptedError

    valve_id = job.save_symbol(VALVE)
    with pytest.raises(InterruptedError):
        job.review.update_hits(progress=interrupt_search)
    transistor_id = job.save_symbol(TRANSISTOR)
    observed = []
    job.review.update_hits(
        progress=lambda done, _: observed.append((done, job.review.get_snapshot().pending_symbol_ids))
    )
    assert observed == [(1, {valve_id, transistor_id}), (2, {valve_id, transistor_id}), (2, {valve_id})]
    assert job.get_counts() == {VALVE: VALVE_COUNT, TRANSISTOR: TRANSISTOR_COUNT}


def test_result_keeps_decisions_after_move_rename_and_rebuild(job, tmp_path):
    job.review.reject([job.get_location(job.save_symbol(VALVE), "b.pdf", VALVE)])
    job.archive.close()
    job.index_path.unlink()
    (job.drawings_directory / "b.pdf").rename(job.drawings_directory / "0-renamed.pdf")
    moved = ReviewJob(job.directory.rename(tmp_path / "elsewhere"))
    moved.archive.add(moved.drawings_directory)
    assert moved.get_counts()[VALVE] == VALVE_COUNT - 1
    assert moved.review.notices() == []
    moved.archive.close()


def test_resolve_stale_decisions_keeps_or_discards_them(job):
    job.review.reject([job.get_location(job.save_symbol(VALVE), "b.pdf", VALVE, margin=4)])
    (job.drawings_directory / "b.pdf").write_bytes(render_pdf(draw_revised_sheet()))
    job.archive.add(job.drawings_directory)
    assert job.get_counts()[VALVE] == VALVE_COUNT + 1
    assert "b.pdf, page 1, has changed" in job.review.notices()[0]
    for keep, count in ((True, VALVE_COUNT), (False, VALVE_COUNT + 1)):
        job.review.resolve_stale_decisions(job.get_page("b.pdf").id, keep=keep)
        assert (job.get_counts()[VALVE], job.review.notices()) == (count, [])
        job.review.undo()


def test_notices_names_removed_page_with_decisions(job):
    job.review.reject([job.get_location(job.save_symbol(VALVE), "b.pdf", VALVE)])
    job.archive.remove(job.drawings_directory / "b.pdf")
    assert job.get_counts()[VALVE] == 5
    assert "b.pdf is no longer in the index" in job.review.notices()[0]
