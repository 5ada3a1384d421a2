import os
import zipfile

import pytest

from docspot import Archive
from docspot.indexing import discovery, pipeline
from tests.support.indexing_helpers import (
    InProcessExecutor,
    draw_valve_crop,
    interrupt_indexing,
    list_page_names,
    write_drawing,
)


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)
    with Archive.open(tmp_path / "job.docspot", jobs=1) as archive:
        yield archive


def test_every_search_names_partly_indexed_file(archive, tmp_path, docspot):
    interrupt_indexing(archive, write_drawing(tmp_path / "set.tif", *range(5)))
    expected_text = "set.tif (3 of 5 pages indexed)"
    assert expected_text in archive.spot(draw_valve_crop()).notices[0]
    archive.review.add_symbol(draw_valve_crop())
    assert expected_text in archive.review.result().notices[0]
    for arguments in (["spot", "--saved", "--export", tmp_path / "a.xlsx", "--no-overlays"], ["groups"]):
        assert docspot(*arguments, "--index", archive.path).errors.count(expected_text) == 1
    assert expected_text in zipfile.Path(tmp_path / "a.xlsx", "xl/worksheets/sheet2.xml").read_text("utf-8")


def test_index_and_spot_count_identical_files_and_name_them(archive, tmp_path, docspot):
    paths = [write_drawing(tmp_path / "plans" / name, 1) for name in ("a.png", "b.png")]
    expected_text = f"Identical files are each counted: {paths[0]} = {paths[1]}."
    command_result = docspot("index", tmp_path / "plans", "--index", archive.path)
    assert (command_result.status, command_result.errors.count(expected_text)) == (0, 1)
    result = archive.spot(draw_valve_crop())
    assert len(result.hits) == 4
    assert result.notices[0].startswith(expected_text)


def test_add_indexes_one_file_under_two_letter_cases_once(archive, tmp_path):
    path = write_drawing(tmp_path / "Plan.png", 1)
    alias = tmp_path / "plan.png"
    if not alias.exists():  # the file system is case-sensitive
        alias.hardlink_to(path)
    assert archive.add([path, alias]).analyzed == 1
    assert archive.add(alias).analyzed == 0
    assert [name.lower() for name in list_page_names(archive, tmp_path)] == ["plan.png#1"]


def test_normalize_paths_restores_letter_case(tmp_path, monkeypatch):
    path = write_drawing(tmp_path / "Plans/A.png", 1)
    monkeypatch.setattr(os.path, "exists", lambda _: True)  # as on a case-insensitive file system
    assert discovery.normalize_paths(tmp_path / "plans/a.PNG") == [path]
