"""`index`, `info` and `remove`."""

import json

import pytest

from docspot.storage.schema import INDEX_FORMAT_VERSION

pytestmark = pytest.mark.usefixtures("three_page_drawing")


def test_run_info_reports_indexed_pages(docspot, tmp_path, three_page_drawing):
    result = docspot("index", "plans")
    assert result.status == 0
    assert result.output == "Indexed 3 pages (files: 1 new). index.docspot holds 3 pages of 1 file.\n"
    assert docspot("index", "plans").output.startswith("Nothing has changed.")
    info = json.loads(docspot("info", "--format", "json").output)
    assert (info["documents"], info["pages"], info["format_version"]) == (1, 3, INDEX_FORMAT_VERSION)
    pages = map(json.loads, docspot("info", "--pages", "--format", "jsonl").output.splitlines())
    assert [(page["document"], page["page"], page["page_size"]) for page in pages] == [
        (str(tmp_path / three_page_drawing), page_number, [320, 240]) for page_number in (1, 2, 3)
    ]
    assert docspot("info", "--pages").output.count("[red] é.tif") == 3


def test_run_info_keeps_released_json_keys(docspot, tmp_path):
    (tmp_path / "plans/bad.pdf").write_bytes(b"bad")
    docspot("index", "plans")
    info = json.loads(docspot("info", "--format", "json").output)
    page = json.loads(docspot("info", "--pages", "--format", "json").output)[0]
    assert " ".join(info) == "path kind documents pages bytes unfinished skipped removed format_version"
    assert " ".join(info["skipped"][0]) == "document page reason cause"
    assert " ".join(page) == "document page page_size pixels dpi digest sheet sheet_title"


def test_run_index_reports_skipped_file_with_status_3(docspot, tmp_path):
    (tmp_path / "plans/bad.pdf").write_bytes(b"bad")
    result = docspot("index", "plans")
    assert result.status == 3
    assert "bad.pdf is damaged" in result.errors
    assert "bad.pdf is damaged" in docspot("info").output
    assert docspot("index", "plans/bad.pdf").status == 1


def test_run_remove_excludes_pages_until_restored(docspot, three_page_drawing):
    docspot("index", "plans")
    assert docspot("remove", three_page_drawing, "--pages", "1,3-3").output == "Removed 2 pages of 1 file.\n"
    assert "page 3, was removed" in docspot("info").output
    assert "holds 1 page of" in docspot("index", "plans").output
    assert "holds 3 pages of" in docspot("index", "plans", "--restore").output


def test_run_remove_is_idempotent_and_info_shows_restore_command(docspot, three_page_drawing):
    docspot("index", "plans")
    docspot("remove", three_page_drawing)
    result = docspot("remove", three_page_drawing)
    assert result.status == 0
    assert "already removed" in result.output
    assert "docspot index PATH --restore" in docspot("info").output
