"""Actions and assertions on the review page in a browser."""

import base64

from playwright.sync_api import expect

expect.set_options(timeout=60_000)  # the first search may compile its kernels

DROP_FILE_SCRIPT = """async ([name, type, content]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name, { type }));
  dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
}"""


def drop_file(page, name, media_type, content):
    page.evaluate(DROP_FILE_SCRIPT, [name, media_type, base64.b64encode(content).decode()])


def project_to_screen(page, box):
    """Convert a box on the open sheet from page units to window coordinates, once the viewer is idle."""
    page.evaluate("async () => { window.viewerModule = await import('./js/viewer/viewer.js'); }")
    while not page.evaluate("viewerModule.isSheetOpen() && !viewerModule.viewer.isAnimating()"):
        page.wait_for_timeout(50)
    x, y, width, height = page.evaluate("(box) => viewerModule.createProjection()(box)", list(box))
    stage = page.locator("#stage").bounding_box()
    return stage["x"] + x, stage["y"] + y, stage["x"] + x + width, stage["y"] + y + height


def drag_box(page, box):
    x0, y0, x1, y1 = project_to_screen(page, box)
    page.mouse.move(x0, y0)
    page.mouse.down()
    page.mouse.move(x1, y1, steps=4)
    page.mouse.up()


def expect_totals(page, *totals):
    expect(page.locator(".symbol .total")).to_have_text([str(total) for total in totals])
    expect(page.locator("#activity")).to_be_hidden()


def open_sheet(page, server, name="a.pdf"):
    page.goto(server.credentials.login_url)
    page.get_by_role("option", name=name).click()


def refresh_store(page):
    """Poll the server now, instead of after the idle interval."""
    page.evaluate("async () => (await import('./js/core/store.js')).refreshStore()")
