import io
import subprocess
import sys

import httpx
import pytest
from PIL import Image

from docspot.errors import DocspotError
from docspot.indexing import pipeline
from docspot.web.routes import files
from docspot.web.server import Server
from docspot.web.tile_cache import TILE_SIZE
from tests.support.fault_injection import wait_until
from tests.support.indexing_helpers import InProcessExecutor, interrupt_indexing, write_drawing
from tests.support.review_fixture import VALVE


def create_client(credentials, login_url=None):
    """Return a client that has requested `login_url`, by default the valid one."""
    base_url = f"http://127.0.0.1:{credentials.port}{credentials.root_path}"
    client = httpx.Client(base_url=base_url, trust_env=False)
    client.get(login_url or credentials.login_url)
    return client


@pytest.fixture
def client(server):
    return create_client(server.credentials)


@pytest.mark.parametrize("path", ["", "js/main.js", "api/sheets", "api/sheets/1/thumbnail"])
def test_auth_middleware_requires_token(server, client, path):
    unauthenticated_client = create_client(server.credentials, server.credentials.login_url[:-1])
    assert client.get(path).status_code == 200
    assert unauthenticated_client.get(path).status_code == 403


def test_create_one_time_url_works_once(server):
    url = server.credentials.create_one_time_url()
    assert create_client(server.credentials, url).get("api/state").status_code == 200
    assert create_client(server.credentials, url).get("api/state").status_code == 403


def test_auth_middleware_rejects_other_host_or_origin_with_valid_token(server, client):
    port = server.credentials.port
    cookie = {"Cookie": f"docspot={server.credentials.token}"}
    assert client.post("api/undo", headers=cookie | {"Origin": f"http://127.0.0.1:{port}"}).status_code == 200
    for header in (
        {"Host": f"plans.example:{port}"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
    ):
        assert client.post("api/undo", headers=cookie | header).status_code == 403


def test_server_returns_404_for_unknown_ids_and_file_paths(client):
    for path in ("api/sheets/99/thumbnail", "api/sheets/1/tiles/0/9/9", "%2e%2e/server.py", "plans/a.pdf"):
        assert client.get(path).status_code == 404


def test_state_routes_return_keys_that_client_declares(job, client):
    symbol_id = job.save_symbol(VALVE)
    job.review.result()  # completes the search
    state = client.get("api/state").json()
    hit = client.get(f"api/symbols/{symbol_id}/marks?show=counted&start=0&count=1").json()["marks"][0]
    assert " ".join(state) == (
        "index revision sheets_revision activity symbols flagged absent undo redo locked revisions notices "
        "problems largest_drawing"
    )
    assert " ".join(state["symbols"][0]) == (
        "id name colour hidden examples counter_examples all check counted near rejected searching problem"
    )
    assert " ".join(client.get("api/sheets").json()[0]) == "id name number size pixels stamp"
    assert " ".join(hit) == "symbol sheet box status score angle mirrored tag"
    assert hit["status"] == "found"


def test_get_tile_covers_page_at_each_level(job, client):
    page = job.get_page("a.pdf")
    for level in range(3):
        width, height = (size / 2**level for size in page.pixels)
        last_column = int(width // TILE_SIZE)
        last_row = int(height // TILE_SIZE)
        response = client.get(f"api/sheets/{page.id}/tiles/{level}/{last_column}/{last_row}")
        expected_size = width % TILE_SIZE, height % TILE_SIZE
        assert Image.open(io.BytesIO(response.content)).size == pytest.approx(expected_size, abs=1)


def test_upload_drawing_sanitizes_name_and_never_overwrites(job, client):
    def upload_file(name, content):
        return client.put("api/drawings", params={"name": name}, content=content)

    uploads = [("../plans/a.pdf", b"one"), ("a.pdf", b"two"), ("a.pdf", b"one"), ("NUL.pdf", b"")]
    stored_names = [upload_file(name, content).json()["name"] for name, content in uploads]
    assert stored_names == ["a.pdf", "a (2).pdf", "a.pdf", "_NUL.pdf"]
    assert {path.name for path in (job.directory / "job-drawings").iterdir()} == set(stored_names)
    assert "not a drawing" in upload_file("notes.txt", b"x").text


def test_upload_drawing_rejects_duplicate_content(job, client):
    content = (job.drawings_directory / "a.pdf").read_bytes()
    assert "in the index already" in client.put("api/drawings?name=copy.pdf", content=content).text


def test_upload_drawing_rejects_copy_of_upload_that_is_not_indexed_yet(job, client):
    assert client.put("api/drawings?name=one.pdf", content=b"same").status_code == 200
    assert "two.pdf is identical to one.pdf" in client.put("api/drawings?name=two.pdf", content=b"same").text
    assert [path.name for path in (job.directory / "job-drawings").iterdir()] == ["one.pdf"]


def test_upload_drawing_restores_removed_upload(job, client, monkeypatch):
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)
    path = write_drawing(job.directory / "job-drawings/old.png", 1)
    job.archive.add(path)
    job.archive.remove(path)
    client.put("api/drawings?name=old.png", content=path.read_bytes())
    wait_until(lambda: path in [page.document for page in job.archive.pages()])


def test_server_resumes_uploads_and_names_other_unfinished_files(job, run_server, monkeypatch):
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)
    interrupt_indexing(job.archive, write_drawing(job.directory / "job-drawings/upload.tif", *range(4)))
    write_drawing(job.directory / "job-drawings/queued.png", 9)
    other_path = write_drawing(job.directory / "other.tif", *range(10, 14))
    interrupt_indexing(job.archive, other_path)
    with run_server(job.archive) as server:
        client = create_client(server.credentials)

        def get_idle_state():
            state = client.get("api/state").json()
            return not state["activity"] and state

        [offer] = wait_until(get_idle_state)["revisions"]  # queued.png resembles the pages of upload.tif
        client.post(f"api/revisions/{offer['id']}", json={"replace": "nothing"})
        [notice] = wait_until(get_idle_state)["notices"]
        assert notice.endswith(f"finished: {other_path} (3 of 4 pages indexed).")
        assert len(job.archive.pages()) == 2 + 4 + 1 + 3
        assert client.put("api/drawings?name=again.tif", content=other_path.read_bytes()).status_code == 200
        assert wait_until(get_idle_state)["notices"] == []
        assert len(job.archive.pages()) == 2 + 4 + 1 + 4


@pytest.mark.parametrize("has_content_length", [True, False])
def test_upload_drawing_rejects_oversized_body_and_keeps_no_file(
    job, client, monkeypatch, has_content_length
):
    monkeypatch.setattr(files, "MAX_DRAWING_BYTES", 1000)
    content = bytes(1001) if has_content_length else iter([bytes(600)] * 2)
    assert "exceeds the upload limit" in client.put("api/drawings?name=big.pdf", content=content).text
    assert not list((job.directory / "job-drawings").iterdir())


def test_upload_crop_reports_damaged_image_by_name(client):
    response = client.post("api/symbols/crop?name=valve.png", content=b"not an image")
    assert response.status_code == 400
    assert response.text.startswith("valve.png is damaged")


def test_server_reports_port_in_use(job, server):
    with pytest.raises(DocspotError, match=f"Port {server.credentials.port}"):
        Server(job.archive, server.credentials.port)


def test_run_serve_prints_working_url_first(job):
    command = [sys.executable, "-m", "docspot", "serve", "--index", job.index_path, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            response = httpx.get(url, follow_redirects=True, trust_env=False, timeout=30)
            assert "<title>docspot" in response.text
        finally:
            process.terminate()
