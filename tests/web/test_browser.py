"""End-to-end tests of the review page in Chromium, by mouse and keyboard."""

import csv
import io
import re

from PIL import Image
from playwright.sync_api import expect

from docspot import Archive
from docspot.synthetic.rendering import render_pdf
from tests.support.browser import drag_box, drop_file, expect_totals, open_sheet, project_to_screen
from tests.support.review_fixture import (
    SHEETS,
    TRANSISTOR,
    TRANSISTOR_COUNT,
    VALVE,
    VALVE_COUNT,
    draw_revised_sheet,
    get_symbol_box,
)

FINE_PAN_STEP = 8  # CSS pixels, as in tools.js


def test_review_decisions_survive_reload_and_export_matches_cli(page, server, job, docspot, tmp_path):
    open_sheet(page, server)
    drag_box(page, get_symbol_box("a.pdf", VALVE, margin=2))
    expect_totals(page, VALVE_COUNT)
    expect(page.locator("#sheet-counts .row")).to_have_text(["a.pdf5", "b.pdf3"])

    page.keyboard.press("F2")
    page.keyboard.type("Gate valve\n")
    page.get_by_role("link", name="Review").click()
    page.get_by_role("button", name="Counted").click()
    expect(page.locator("#hit-grid [aria-selected=true]")).to_have_count(1)
    for key in "rrrz":
        page.keyboard.press(key)
    expect(page.locator("#toast")).to_contain_text("Undone")
    expected_count = VALVE_COUNT - 2
    expect_totals(page, expected_count)

    page.reload()
    expect_totals(page, expected_count)
    expect(page.locator(".hit")).to_have_count(expected_count)
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV table").click()
    csv_text = download.value.path().read_text(encoding="utf-8-sig")
    assert [row["symbol"] for row in csv.DictReader(io.StringIO(csv_text))] == ["Gate valve"] * expected_count

    export_path = tmp_path / "takeoff.csv"
    result = docspot("spot", "--saved", "--index", job.index_path, "--no-overlays", "--export", export_path)
    assert result.status == 0
    assert export_path.read_text(encoding="utf-8-sig") == csv_text


def test_sheet_tools_move_add_and_exclude_hits(page, server, job):
    job.save_symbol(VALVE)
    job.save_symbol(TRANSISTOR)
    open_sheet(page, server)
    expect_totals(page, VALVE_COUNT, TRANSISTOR_COUNT)
    expect(page.locator("#selection")).to_contain_text("Click a hit")
    page.keyboard.down("Shift")
    drag_box(page, (30, 50, 140, 90))
    page.keyboard.up("Shift")
    expect(page.locator("#selection")).to_contain_text("2 hits")
    page.keyboard.press("2")
    expect_totals(page, VALVE_COUNT - 2, TRANSISTOR_COUNT + 2)

    page.keyboard.press("c")
    drag_box(page, (300, 230, 330, 260))
    expect_totals(page, VALVE_COUNT - 1, TRANSISTOR_COUNT + 2)

    page.keyboard.press("x")
    drag_box(page, get_symbol_box("a.pdf", TRANSISTOR, margin=10))
    page.get_by_role("button", name="On every sheet").click()
    expect_totals(page, VALVE_COUNT - 1, TRANSISTOR_COUNT)


def test_hide_and_fade_change_overlay_but_not_count(page, server, job):
    def inspect_hit_pixels():
        x0, y0, x1, y1 = project_to_screen(page, get_symbol_box("a.pdf", VALVE))
        screenshot = page.screenshot(clip={"x": x0, "y": y0, "width": x1 - x0, "height": y1 - y0})
        (min_red, _), (_, max_green), _ = Image.open(io.BytesIO(screenshot)).convert("RGB").getextrema()
        return {"strokes": min_red < 150, "tint": max_green < 250}

    job.save_symbol(VALVE)
    open_sheet(page, server)
    expect(page.locator("#selection")).to_contain_text("Click a hit")
    page.wait_for_load_state("networkidle")
    assert inspect_hit_pixels() == {"strokes": True, "tint": True}
    page.keyboard.press("d")
    assert inspect_hit_pixels() == {"strokes": False, "tint": False}
    page.keyboard.press("d")
    page.keyboard.press("h")
    expect(page.get_by_role("button", name=f"Show {VALVE}")).to_be_visible()
    assert inspect_hit_pixels() == {"strokes": True, "tint": False}
    expect_totals(page, VALVE_COUNT)


def test_dropped_crop_is_counted_and_clicked_hit_is_rejected(page, server, job):
    crop = job.archive.render_page(job.get_page("a.pdf").id, get_symbol_box("a.pdf", VALVE, margin=2))
    buffer = io.BytesIO()
    Image.fromarray(crop).save(buffer, "PNG")
    open_sheet(page, server)
    drop_file(page, "<img src=x> & valve.png", "image/png", buffer.getvalue())
    expect_totals(page, VALVE_COUNT)
    expect(page.locator(".symbol .name")).to_have_text("<img src=x> & valve")

    x0, y0, x1, y1 = project_to_screen(page, get_symbol_box("a.pdf", VALVE, 2))
    page.mouse.click((x0 + x1) / 2, (y0 + y1) / 2)
    expect(page.locator("#selection")).to_contain_text("V3")
    page.keyboard.press("r")
    expect_totals(page, VALVE_COUNT - 1)


def test_keyboard_draws_box_around_symbol(page, server):
    def pan_by_keyboard(direction, distance):
        for _ in range(round(distance / FINE_PAN_STEP)):
            page.keyboard.press(f"Shift+Arrow{direction}")

    page.goto(server.credentials.login_url)
    expect(page.get_by_role("option")).to_have_count(2)
    for key in ("/", "a", ".", "Enter"):
        page.keyboard.press(key)
    x0, y0, x1, y1 = project_to_screen(page, get_symbol_box("a.pdf", VALVE, 3, margin=4))
    center_x, center_y, _, _ = project_to_screen(page, (212.6, 141.7, 213, 142))
    page.keyboard.press("f")
    pan_by_keyboard("Right", x0 - center_x)
    pan_by_keyboard("Up", center_y - y0)
    page.keyboard.press("Enter")
    pan_by_keyboard("Right", x1 - x0)
    pan_by_keyboard("Down", y1 - y0)
    page.keyboard.press("Enter")
    expect_totals(page, VALVE_COUNT)


def test_shortcuts_step_through_symbols_hits_and_sheets(page, server, job):
    job.save_symbol(VALVE)
    job.save_symbol(TRANSISTOR)
    open_sheet(page, server)
    expect_totals(page, VALVE_COUNT, TRANSISTOR_COUNT)
    expect(page.locator("#selection")).to_contain_text("Click a hit")
    page.keyboard.press("Shift+S")
    expect(page.locator(".symbol.current .name")).to_have_text(TRANSISTOR)
    page.keyboard.press("s")
    expect(page.locator(".symbol.current .name")).to_have_text(VALVE)
    page.keyboard.press("n")
    expect(page.locator("#selection")).to_contain_text(f"{VALVE} · Counted")
    page.keyboard.press("]")
    expect(page.locator("#sheet-name")).to_have_text("b.pdf")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Accept the selected hits")


def test_changed_sheet_banner_keeps_decisions(page, server, job):
    symbol_id = job.save_symbol(VALVE)
    job.review.reject([job.get_location(symbol_id, "b.pdf", VALVE, margin=4)])
    (job.drawings_directory / "b.pdf").write_bytes(render_pdf(draw_revised_sheet()))
    job.archive.add(job.drawings_directory)
    open_sheet(page, server, "b.pdf")
    expect(page.get_by_role("alert")).to_contain_text("b.pdf has changed")
    expect_totals(page, VALVE_COUNT + 1)
    page.get_by_role("button", name="Keep them").click()
    expect_totals(page, VALVE_COUNT)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_failed_decision_is_reported_as_not_saved(browser, server, job):
    job.save_symbol(VALVE)
    with browser.new_page() as page:  # not the `page` fixture, which forbids failed requests
        open_sheet(page, server)
        expect_totals(page, VALVE_COUNT)
        page.route("**/api/undo", lambda route: route.abort())
        page.keyboard.press("z")
        expect(page.locator("#toast")).to_contain_text("This change was not saved. docspot has stopped.")


def test_empty_index_accepts_dropped_drawings_and_reports_damaged_file(page, run_server, tmp_path):
    with Archive.open(tmp_path / "new.docspot", jobs=1) as archive, run_server(archive) as server:
        page.goto(server.credentials.login_url)
        expect(page.get_by_role("button", name="Try the samples")).to_be_visible()
        file_name = "Erdgeschoß & [1].PDF"
        drop_file(page, file_name, "application/pdf", render_pdf(SHEETS["a.pdf"], SHEETS["b.pdf"]))
        drop_file(page, "broken.pdf", "application/pdf", b"not a drawing")
        expect(page.locator("#activity")).to_be_visible()
        expect(page.get_by_role("option")).to_have_text([f"{file_name}, page 1", f"{file_name}, page 2"])
        expect(page.get_by_role("alert")).to_contain_text("broken.pdf is damaged")
        page.get_by_role("searchbox").fill("page 2")
        expect(page.get_by_role("option")).to_have_count(1)
        page.goto("about:blank")  # stops polling before the server shuts down


def test_similar_view_preserves_route_on_back_and_reload(page, server):
    open_sheet(page, server)
    page.get_by_role("link", name="Similar").click()
    expect(page.locator("#neighbor-list li")).to_have_text(
        [re.compile("b.pdf(shares its drawing|similar layout)")]
    )
    expect(page.locator("#hypergraph .centroid").first).to_be_visible()
    page.locator("#hypergraph").get_by_role("link", name="b.pdf").first.click()
    expect(page.locator("#similar-title")).to_have_text("Sheets similar to b.pdf")
    page.reload()
    expect(page.locator("#hypergraph .current").first).to_have_accessible_name("b.pdf")
    page.go_back()
    expect(page.locator("#similar-title")).to_have_text("Sheets similar to a.pdf")
