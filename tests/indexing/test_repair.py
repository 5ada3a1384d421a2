"""Damage to an index is named and repaired, and the contents of an older release are brought up to date."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from docspot import Archive
from docspot.errors import DamagedIndex
from docspot.indexing import page_analysis, pipeline, repair
from docspot.parallel.executor import WorkerOutOfMemory
from docspot.readers import loader
from docspot.readers.page import Page
from docspot.storage.connection import acquire_writer_lock
from tests.support.indexing_helpers import InProcessExecutor, find_valve_hits, write_drawing

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "release-0.1.0"
KILLED_MIGRATION_SCRIPT = """
import os, sys
from docspot.storage import migration, page_repository
repository = page_repository.PageRepository.open(sys.argv[1])
repository.execute("PRAGMA cache_size = 1")
repository.execute("PRAGMA cache_spill = 1")
repository.increment_generation = lambda: os._exit(9)
migration.migrate_index(repository)
"""


@pytest.fixture(autouse=True)
def in_process_executor(monkeypatch):
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)


@pytest.fixture
def released_job(tmp_path):
    return Path(shutil.copytree(FIXTURE_DIRECTORY, tmp_path / "job"))


def overwrite_bytes(archive, table, condition, column="data", offset=200):
    [(row_id, data)] = archive.repository.execute(f"SELECT rowid, {column} FROM {table} WHERE {condition}")
    offset = min(offset, len(data) // 2)
    damaged = (data[:offset] + b"\xfe" * 512 + data[offset + 512 :])[: len(data)]
    archive.repository.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (damaged, row_id))


@pytest.mark.parametrize(("name", "is_large"), [("postings", False), ("tiles", True)])
def test_search_names_damaged_page_and_add_repairs_it(tmp_path, monkeypatch, name, is_large):
    monkeypatch.setattr(repair, "MAX_ALWAYS_VERIFIED_BYTES", 0 if is_large else 10**9)
    path = write_drawing(tmp_path / "a.tif", 1, 2)
    with Archive.temporary(jobs=1) as archive:
        archive.add(path)
        expected_hits = find_valve_hits(archive)
        overwrite_bytes(archive, "blobs", f"name = '{name}' AND page = {archive.pages()[1].id}")
        with pytest.raises(DamagedIndex, match=r"a\.tif, page 2, is damaged"):
            find_valve_hits(archive)
        assert archive.add(path).analyzed == 1
        assert find_valve_hits(archive) == expected_hits


def test_add_repairs_damaged_model_and_hypergraph(tmp_path):
    path = write_drawing(tmp_path / "a.tif", 1, 2)
    with Archive.temporary(jobs=1) as archive:
        archive.add(path)
        expected_embeddings = archive.repository.execute("SELECT * FROM hypergraph ORDER BY part, page")
        overwrite_bytes(archive, "settings", "key = 'model'", "value")
        overwrite_bytes(archive, "hypergraph", "part = 'space'")
        with pytest.raises(DamagedIndex, match="The model in"):
            find_valve_hits(archive)
        assert len(archive.similar(archive.pages()[0].id).neighbours) == 2
        assert archive.add(path).analyzed == 0
        assert len(find_valve_hits(archive)) == 4
        assert (
            archive.repository.execute("SELECT * FROM hypergraph ORDER BY part, page") == expected_embeddings
        )


def test_add_repairs_damaged_shards(released_job):
    with Archive.open(released_job / "graphs.docspot", jobs=1) as archive:
        archive.add(released_job / "graphs")
        overwrite_bytes(archive, "shards", "TRUE", offset=2000)
        [(damaged_shard,)] = archive.repository.execute("SELECT data FROM shards")
        archive.add(released_job / "graphs")
        [(shard,)] = archive.repository.execute("SELECT data FROM shards")
        assert shard != damaged_shard and b"\xfe" * 64 not in shard


@pytest.mark.parametrize("name", ["postings", "tiles"])
def test_damage_in_format_3_is_found_without_checksums(released_job, name):
    with Archive.open(released_job / "drawings.docspot", jobs=1) as archive:
        page = archive.pages()[0]
        overwrite_bytes(
            archive,
            "blobs",
            f"name = '{name}' AND page = {page.id}",
            offset=400 + 10**6 * (name == "postings"),
        )
        with pytest.raises(DamagedIndex, match=r"scan\.png, page 1, is damaged"):
            archive.load_indexed_page(page.id)
        assert archive.add(page.document).analyzed == 1
        assert archive.load_indexed_page(archive.pages()[0].id)


def test_killed_migration_leaves_format_3_which_is_readable_while_locked(released_job):
    path = released_job / "drawings.docspot"
    original_content = path.read_bytes()
    assert subprocess.run([sys.executable, "-c", KILLED_MIGRATION_SCRIPT, path], check=False).returncode == 9
    assert os.path.exists(f"{path}-journal")
    with Archive.open(path) as archive, acquire_writer_lock(path), closing(sqlite3.connect(path)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert archive.info().format_version == 3
        assert all(archive.load_indexed_page(page.id) for page in archive.pages())
    assert path.read_bytes() == original_content


def test_add_reads_outdated_pages_once_and_keeps_removals_and_decisions(released_job):
    with Archive.open(released_job / "drawings.docspot", jobs=1) as archive:
        scan_page_id = archive.pages()[0].id
        result = archive.add(released_job / "plans")
        assert (result.analyzed, [item.document.name for item in result.skipped]) == (4, ["broken.pdf"])
        assert archive.pages()[0].id == scan_page_id
        assert not any(page.is_outdated for page in archive.pages())
        assert archive.add(released_job / "plans").analyzed == 0
        snapshot = archive.review.get_snapshot()
        assert not snapshot.decisions.orphaned
        assert {snapshot.pages[page_id].document.suffix for page_id in snapshot.decisions.stale} <= {".dxf"}


def test_add_keeps_outdated_page_that_cannot_be_read_again(released_job, monkeypatch):
    def raise_out_of_memory(*arguments):
        raise WorkerOutOfMemory("needed more memory than is available")

    monkeypatch.setattr(page_analysis, "analyze_file_page", raise_out_of_memory)
    with Archive.open(released_job / "drawings.docspot", jobs=1) as archive:
        page_ids = [page.id for page in archive.pages()]
        result = archive.add(released_job / "plans/set.pdf")
        assert ["Close other programs" in item.reason for item in result.skipped] == [True, True]
        assert ([page.id for page in archive.pages()], archive.info().unfinished) == (page_ids, 0)


@pytest.mark.parametrize(("scale", "shift", "is_applied"), [(1, 0, True), (2, 0, True), (1, 40, False)])
def test_add_transforms_or_flags_decisions_when_a_reader_changes_coordinates(
    released_job, monkeypatch, scale, shift, is_applied
):
    with Archive.open(released_job / "drawings.docspot", jobs=1) as archive:
        old_page = next(page for page in archive.pages() if page.document.suffix == ".dxf")
        archive.review.add_exclusion(old_page.id, (10, 20, 30, 40))
        image = archive.read_gray_window(old_page.id, (0, 0, *old_page.pixels))
        image = np.roll(image, shift, axis=1).repeat(scale, axis=0).repeat(scale, axis=1)
        image[:5, :50] = 0  # content that the older reader missed
        new_page = Page(image, tuple(scale * side for side in old_page.page_size), None)
        monkeypatch.setattr(loader, "read_page", lambda *arguments, **options: new_page)
        archive.add(old_page.document)
        page = next(page for page in archive.pages() if page.document.suffix == ".dxf")
        decisions = archive.review.get_snapshot().decisions
        expected_boxes = [tuple(scale * x for x in (10, 20, 30, 40))] if is_applied else []
        assert [d.box for d in decisions.current.get(page.id, []) if d.verdict == "exclude"] == expected_boxes
        assert (page.id in decisions.stale) != is_applied
