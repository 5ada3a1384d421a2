"""Browser tests of decisions, undo, legends and the layout."""

import itertools
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from docspot.archive.review import Place
from docspot.synthetic.diagrams.symbol_library import SYMBOLS
from docspot.synthetic.rendering import render_pdf
from docspot.synthetic.shapes import Stroke
from tests.support import legends
from tests.support.browser import drag_box, expect_totals, open_sheet, project_to_screen, refresh_store
from tests.support.review_fixture import (
    TRANSISTOR,
    TRANSISTOR_COUNT,
    VALVE,
    VALVE_COUNT,
    draw_sheet,
    get_symbol_box,
)

pytestmark = pytest.mark.usefixtures("in_process_indexing")

SELECTED_CARD = "#hit-grid [aria-selected=true]"
HIT_AT_INDEX_SCRIPT = """async ([symbolId, index]) =>
  (await (await fetch(`api/symbols/${symbolId}/marks?show=counted`)).json()).marks[index]"""


@pytest.fixture
def valve_id(job):
    return job.save_symbol(VALVE)


def open_gallery(page, server, *totals):
    open_sheet(page, server)
    expect_totals(page, *totals)
    page.get_by_role("link", name="Review").click()
    page.get_by_role("button", name="Counted").click()
    expect(page.locator(SELECTED_CARD)).to_have_count(1)


def assert_sheet_is_fitted(page):
    x0, y0, x1, y1 = project_to_screen(page, (0, 0, 425.2, 283.5))
    stage = page.locator("#stage").bounding_box()
    assert max((x1 - x0) / stage["width"], (y1 - y0) / stage["height"]) == pytest.approx(1, abs=0.01)
    center = stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2
    assert ((x0 + x1) / 2, (y0 + y1) / 2) == pytest.approx(center, abs=2)


def test_sheet_is_fitted_on_first_open_and_after_being_hidden(page, server):
    open_sheet(page, server)
    assert_sheet_is_fitted(page)
    page.get_by_role("link", name="Similar").click()
    page.locator("#neighbor-list a").click()
    expect(page.locator("#similar-title")).to_contain_text("b.pdf")
    page.go_back()
    page.get_by_role("link", name="Open this sheet").click()
    expect(page.locator("#stage")).to_be_visible()
    assert_sheet_is_fitted(page)
    page.get_by_role("link", name="Sheets").click()
    expect(page.locator("#stage")).to_be_hidden()
    page.get_by_role("link", name="Review").click()
    expect(page.locator("#gallery")).to_be_visible()
    assert_sheet_is_fitted(page)


def test_accept_applies_to_outlined_card_after_list_changes(valve_id, page, server, job):
    open_gallery(page, server, VALVE_COUNT)
    page.locator("#hit-grid-3").click()
    expect(page.locator("#hit-grid-3")).to_have_attribute("aria-selected", "true")
    first, selected = (page.evaluate(HIT_AT_INDEX_SCRIPT, [valve_id, index]) for index in (0, 3))
    job.review.reject([Place(valve_id, first["sheet"], first["box"])])  # as another tab would
    refresh_store(page)
    expect(page.locator(f"{SELECTED_CARD}.cursor")).to_have_id("hit-grid-2")
    page.keyboard.press("a")
    expect(page.locator("#hit-grid-2")).to_contain_text("Accepted")
    assert job.review.get_snapshot().decisions.current[selected["sheet"]][-1].box == tuple(selected["box"])

    expect(page.locator(SELECTED_CARD)).to_have_id("hit-grid-3")
    selected = page.evaluate(HIT_AT_INDEX_SCRIPT, [valve_id, 3])
    job.review.reject([Place(valve_id, selected["sheet"], selected["box"])])
    refresh_store(page)
    expect(page.locator(".hit")).to_have_count(VALVE_COUNT - 2)
    page.get_by_role("button", name="Accept").click()
    expect(page.locator("#hit-grid-3")).to_contain_text("Accepted")
    expect_totals(page, VALVE_COUNT - 2)
    expect(page.locator(SELECTED_CARD)).to_have_id("hit-grid-4")
    page.keyboard.press("ArrowLeft")  # the focus is on the button
    expect(page.locator(SELECTED_CARD)).to_have_id("hit-grid-3")


def test_rename_keeps_duplicate_name_in_editor_and_can_be_undone_and_redone(valve_id, page, server, job):
    job.save_symbol(TRANSISTOR)
    open_sheet(page, server)
    expect_totals(page, VALVE_COUNT, TRANSISTOR_COUNT)
    page.keyboard.press("F2")
    page.keyboard.type(f"{TRANSISTOR}\n")
    expect(page.get_by_role("dialog")).to_contain_text("Another symbol is named")
    page.keyboard.type(" 2")
    page.get_by_label("Colour").fill("#ffff00")
    page.get_by_role("button", name="Save").click()
    names = page.locator(".symbol .name")
    expect(names).to_have_text([f"{TRANSISTOR} 2", TRANSISTOR])
    expect(page.locator(".swatch b").first).to_have_css("color", "rgb(27, 36, 48)")
    page.keyboard.press("z")
    expect(names).to_have_text([VALVE, TRANSISTOR])
    page.get_by_role("button", name="Redo").click()
    expect(names).to_have_text([f"{TRANSISTOR} 2", TRANSISTOR])
    expect(page.get_by_role("button", name="Redo")).to_be_disabled()


def test_undo_reverts_own_tab_and_asks_before_other_tab(valve_id, page, server):
    other_tab = page.context.new_page()
    open_gallery(page, server, VALVE_COUNT)
    page.keyboard.press("r")
    expect_totals(page, VALVE_COUNT - 1)
    open_gallery(other_tab, server, VALVE_COUNT - 1)
    other_tab.keyboard.press("Shift+ArrowRight")
    other_tab.keyboard.press("r")
    expect_totals(other_tab, VALVE_COUNT - 3)
    other_tab.close()
    page.reload()
    page.get_by_role("button", name="Undo").click()
    expect_totals(page, VALVE_COUNT - 2)
    page.keyboard.press("z")
    page.get_by_role("button", name="Undo: reject 2 hits").click()
    expect_totals(page, VALVE_COUNT)


def test_find_and_add_recognize_counted_instance(valve_id, page, server, job):
    job.save_symbol(TRANSISTOR)
    open_sheet(page, server)
    expect_totals(page, VALVE_COUNT, TRANSISTOR_COUNT)
    page.keyboard.press("c")
    drag_box(page, get_symbol_box("a.pdf", VALVE, 2, margin=18))
    page.get_by_role("button", name="Count it once").click()
    drag_box(page, get_symbol_box("a.pdf", TRANSISTOR, margin=18))
    page.get_by_role("button", name=f"Count it as {VALVE} instead").click()
    expect_totals(page, VALVE_COUNT + 1, TRANSISTOR_COUNT - 1)

    page.keyboard.press("f")
    drag_box(page, get_symbol_box("a.pdf", VALVE, 1, margin=3))
    expect(page.get_by_role("dialog")).to_contain_text(f"already counted as {VALVE}")
    page.get_by_role("button", name="separate symbol").click()
    expect(page.locator(".symbol.current .name")).to_have_text("Symbol 3")
    page.keyboard.press("F2")
    page.get_by_role("button", name="Merge into…").click()
    page.get_by_role("dialog").get_by_role("button", name=VALVE).click()
    expect_totals(page, VALVE_COUNT + 1, TRANSISTOR_COUNT - 1)


def test_similar_hits_are_previewed_and_leave_the_list(page, server, job):
    sheet = draw_sheet(0)
    for x in (30, 60, 90, 120):
        sheet.add_symbol("variant", SYMBOLS[VALVE], (x, 50))
        sheet.draw_strokes(Stroke(np.array([(x, 50), (x, 48.8)])))
    (job.drawings_directory / "variants.pdf").write_bytes(render_pdf(sheet))
    job.archive.add(job.drawings_directory)
    job.save_symbol(VALVE)
    page.clock.install()
    open_sheet(page, server, "variants.pdf")
    expect(page.locator("#selection")).to_contain_text("Click a hit")
    expect(page.locator("#activity")).to_be_hidden()
    page.keyboard.press("l")
    expect(page.locator("#toast")).to_contain_text("Reject a hit")
    page.get_by_role("link", name="Review").click()
    expect(page.locator(SELECTED_CARD)).to_have_count(1)
    page.locator('.hit[title="variants.pdf"]').first.click()
    page.keyboard.press("r")
    expect(page.locator("#toast")).to_contain_text("Rejected 1 hit")
    page.clock.fast_forward("01:00")  # the offer has no timeout
    page.keyboard.press("l")
    expect(page.locator(".preview .card")).to_have_count(3)
    assert not job.review.get_snapshot().symbols[0].counter_example_ids
    page.get_by_role("button", name="Reject 3 hits").click()
    expect(page.locator("#toast")).to_contain_text(f"{VALVE_COUNT} counted")
    expect(page.locator('.hit.rejected[title="variants.pdf"]')).to_have_count(4)
    page.evaluate(
        "async () => (await import('./js/core/commands.js')).enqueueTask(() => {})"
    )  # pending tasks
    outlined_id = page.locator(f"{SELECTED_CARD}.cursor").get_attribute("id")
    page.keyboard.press("a")
    expect(page.locator(f"#{outlined_id}")).to_contain_text(re.compile("Accepted|Added"))
    assert job.review.get_snapshot().symbols[0].counter_example_ids


def test_pending_search_shows_no_zero_count(page, server, job, monkeypatch):
    monkeypatch.setattr(job.review, "update_hits", lambda *_: None)
    job.save_symbol(VALVE)
    open_sheet(page, server)
    expect(page.locator(".symbol .total")).to_have_text("…")
    expect(page.locator("#selection")).to_have_text("Searching…")


def test_legend_rows_are_corrected_and_counted_without_the_legend(page, server, job):
    rows = [("valve", "GATE VALVE"), ("outlet", "OUTLET"), ("light", "LIGHT"), ("data", "DATA POINT")]
    sheets = legends.Sheet(), legends.Sheet()
    for sheet, x in zip(sheets, (420, 400), strict=True):  # the second sheet repeats the legend elsewhere
        sheet.draw_list([*rows, ("line", "CONDUIT")], x, 60)
        for index, name in enumerate(["outlet", "outlet", "light", "data"]):
            sheet.draw_symbol(name, 60 + 70 * index, 280)
    job.archive.remove(job.drawings_directory)
    job.archive.add(legends.write_sheets(job.directory / "set.pdf", *sheets))
    open_sheet(page, server, "page 1")
    page.get_by_role("button", name="Legend…").click()
    page.get_by_role("button", name="Drag a box").click()
    drag_box(page, (390, 40, 560, 180))
    name_inputs = page.get_by_role("dialog").get_by_role("textbox")
    expect(name_inputs.nth(1)).to_have_value("OUTLET")
    name_inputs.nth(1).fill("Duplex outlet")
    page.get_by_role("button", name="Count 4 symbols").click()
    expect(page.locator(".symbol .name")).to_have_text(["GATE VALVE", "Duplex outlet", "LIGHT", "DATA POINT"])
    expect_totals(page, 0, 4, 2, 2)

    page.get_by_role("button", name="Legend…").click()
    page.get_by_role("button", name="on this sheet").click()
    expect(page.get_by_role("dialog").get_by_text("already counted")).to_have_count(3)
    page.keyboard.press("Escape")
    page.keyboard.press("z")
    expect(page.locator(".symbol")).to_have_count(0)


def test_narrow_window_shows_all_controls_page_numbers_and_names(page, server, job):
    path = job.drawings_directory / "Riverside Medical Centre, issued for construction, electrical.pdf"
    path.write_bytes(render_pdf(draw_sheet(1), draw_sheet(2), draw_sheet(4)))
    job.archive.add(path)
    job.save_symbol(VALVE, "Gate valve with rising stem, flanged, normally open")
    page.set_viewport_size({"width": 1024, "height": 700})
    open_sheet(page, server, "page 2")
    page.get_by_role("link", name="Review").click()
    expect(page.locator(SELECTED_CARD)).to_have_count(1)
    overflowing_bars = (
        "(bars) => bars.filter((bar) => bar.scrollWidth > bar.clientWidth).map((bar) => bar.innerText)"
    )
    assert page.locator("header, .bar, .symbol .name, .row, .sheet-name").evaluate_all(overflowing_bars) == []
    expect(page.locator("#sheet-counts").get_by_text(", page 3")).to_be_in_viewport(ratio=0.99)

    page.get_by_role("link", name="Similar").click()
    names = page.locator("#hypergraph .sheet-name")
    expect(names.nth(1)).to_be_visible()
    for first, second in itertools.combinations([name.bounding_box() for name in names.all()], 2):
        left, right = sorted((first, second), key=lambda box: box["x"])
        assert left["x"] + left["width"] <= right["x"] or abs(first["y"] - second["y"]) >= first["height"]
