import shutil
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from docspot.indexing import pipeline
from docspot.web.server import Server
from tests.support.fault_injection import wait_until
from tests.support.indexing_helpers import InProcessExecutor


@contextmanager
def run_server_in_thread(archive):
    server = Server(archive)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


@pytest.fixture
def in_process_indexing(monkeypatch):
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)


@pytest.fixture
def run_server():
    return run_server_in_thread


@pytest.fixture
def server(job, request):
    with run_server_in_thread(job.archive) as server:
        worker = server._session.worker  # its check of the files at start must not race with the test
        wait_until(lambda: worker._thread.is_alive() and not worker.get_activity())
        page = request.getfixturevalue("page") if "page" in request.fixturenames else None
        yield server
        if page:
            page.close()  # its requests would fail once the server has stopped


@pytest.fixture(scope="module")
def browser():
    executable_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable_path:
        pytest.skip("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)


@pytest.fixture
def page(browser):
    """A browser page with a laptop's viewport. Any console error fails the test."""
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    context.set_default_timeout(180_000)  # an action may wait for kernels to compile
    page = context.new_page()
    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    context.close()
    assert errors == []
