"""Browser tests of revised, removed, locked and sample drawings, and of sheet names."""

import io
import re

import pikepdf
import pytest
from playwright.sync_api import expect

from docspot import Archive
from docspot.synthetic.rendering import render_pdf
from docspot.web import background_worker
from tests.support.browser import drop_file, expect_totals, open_sheet
from tests.support.review_fixture import SHEETS, VALVE, VALVE_COUNT, draw_sheet, get_symbol_box

pytestmark = pytest.mark.usefixtures("in_process_indexing")


@pytest.fixture(autouse=True)
def stub_thumbnails(page):
    """Answer thumbnail requests in the browser: one for a sheet that is being removed would get HTTP 404."""
    image = '<svg xmlns="http://www.w3.org/2000/svg"/>'
    page.route(
        re.compile("/thumbnail"), lambda route: route.fulfill(body=image, content_type="image/svg+xml")
    )


def drop_pdf(page, name, content):
    drop_file(page, name, "application/pdf", content)


def expect_valve_total(page, total):
    expect(page.locator("#activity")).to_be_hidden()
    page.get_by_role("link", name="Count").click()
    expect_totals(page, total)


def draw_numbered_sheet(number, valve_count):
    sheet = draw_sheet(valve_count)
    sheet.draw_text("SHEET NUMBER", (122, 88))
    sheet.draw_text(number, (122, 96), 5)
    return sheet


@pytest.mark.parametrize("file_name", ["a.pdf", "addendum.pdf"])
def test_revision_replaces_file_and_keeps_decisions(page, run_server, job, file_name):
    job.review.reject([job.get_location(job.save_symbol(VALVE), "a.pdf", VALVE, 1)])
    with run_server(job.archive) as server:
        open_sheet(page, server)
        drop_pdf(page, file_name, render_pdf(draw_sheet(6, 2)))
        page.get_by_role("button", name="Decide later").click()
        expect_valve_total(page, VALVE_COUNT - 1)
        page.goto("about:blank")
    with run_server(job.archive) as server:  # the offer survives a restart
        page.goto(server.credentials.login_url)
        page.get_by_role("button", name="Replace a.pdf").click()
        expect(page.get_by_role("alert")).to_have_count(0)
        expect_valve_total(page, VALVE_COUNT)
        expect(page.get_by_role("alert")).to_have_count(0)
        page.goto("about:blank")
    assert {item.document.name for item in job.archive.pages()} == {file_name, "b.pdf"}


def test_addendum_replaces_only_sheets_with_its_numbers(page, server, job):
    job.save_symbol(VALVE)
    job.archive.remove(job.drawings_directory)
    page.goto(server.credentials.login_url)
    expect(page.locator("#welcome")).to_be_visible()
    drop_pdf(page, "set.pdf", render_pdf(draw_numbered_sheet("P-101", 1), draw_numbered_sheet("P-102", 2)))
    expect(page.get_by_role("option")).to_contain_text(["P-101", "P-102"])
    drop_pdf(page, "addendum.pdf", render_pdf(draw_numbered_sheet("P-102", 4)))
    page.get_by_role("button", name="Replace 1 sheet, and keep the other 1").click()
    expect(page.get_by_role("option")).to_contain_text(["P-102 (addendum.pdf)", "P-101 (set.pdf)"])
    expect_valve_total(page, 1 + 4)


def test_overwritten_file_is_read_again_at_start(page, run_server, job):
    job.save_symbol(VALVE)
    (job.drawings_directory / "b.pdf").write_bytes(render_pdf(draw_sheet(5)))
    with run_server(job.archive) as server:
        page.goto(server.credentials.login_url)
        expect(page.get_by_role("alert")).to_contain_text("changed on disk were read again: b.pdf")
        expect_valve_total(page, VALVE_COUNT + 2)
        page.goto("about:blank")


def test_removed_file_returns_with_its_decisions(page, server, job):
    job.review.reject([job.get_location(job.save_symbol(VALVE), "b.pdf", VALVE)])
    job.archive.remove(job.drawings_directory)
    page.goto(server.credentials.login_url)
    expect(page.locator("#welcome")).to_be_visible()
    drop_pdf(page, "b.pdf", render_pdf(SHEETS["b.pdf"]))
    expect(page.get_by_role("option")).to_have_text(["b.pdf2 counted"])


def test_locked_file_prompts_for_password(page, run_server, tmp_path):
    buffer = io.BytesIO()
    with pikepdf.open(io.BytesIO(render_pdf(draw_sheet(1)))) as pdf:
        pdf.save(buffer, encryption=pikepdf.Encryption(user="secret", owner="other"))
    with Archive.open(tmp_path / "new.docspot", jobs=1) as archive, run_server(archive) as server:
        page.goto(server.credentials.login_url)
        expect(page.locator("#welcome")).to_be_visible()
        drop_pdf(page, "locked.pdf", buffer.getvalue())
        page.get_by_role("textbox", name="Password").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("does not open")
        page.keyboard.type("secret\n")
        expect(page.get_by_role("option")).to_have_text(["locked.pdf"])
        expect(page.get_by_role("alert")).to_have_count(0)
        page.goto("about:blank")


def test_first_drawing_replaces_samples_and_their_symbols(page, server, job, monkeypatch):
    monkeypatch.setattr(background_worker, "SAMPLE_PAGE_DIRECTORY", job.drawings_directory)
    job.save_symbol(VALVE)
    job.review.add_exclusion(job.get_page("a.pdf").id, get_symbol_box("a.pdf", VALVE), all_pages=True)
    page.goto(server.credentials.login_url)
    expect(page.get_by_role("option")).to_have_count(2)
    drop_pdf(page, "real.pdf", render_pdf(draw_sheet(2)))
    expect(page.get_by_role("alert")).to_contain_text("The samples and their symbols were removed")
    expect(page.get_by_role("option")).to_have_text(["real.pdf"])
    snapshot = job.review.get_snapshot()
    assert not snapshot.symbols and not snapshot.decisions.global_exclusions
