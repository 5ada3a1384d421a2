"""Indexing with real processes under kills, interrupts, a full disk, and files that crash a worker."""

import errno
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import psutil
import pytest

from docspot import Archive
from docspot.errors import BadIndex
from docspot.indexing import batch_writer, page_analysis, pipeline
from docspot.indexing.derived_indexes import are_derived_indexes_stale
from tests.support import fault_injection
from tests.support.fault_injection import wait_for_stalled_worker, wait_until
from tests.support.indexing_helpers import (
    InProcessExecutor,
    find_valve_hits,
    list_page_names,
    read_index_contents,
    start_command,
    write_drawing,
)

# Pads each test page to the size of a real page.
CREATE_PADDING_TRIGGER = """CREATE TEMP TRIGGER padding AFTER INSERT ON pages
    BEGIN INSERT INTO blobs VALUES (new.id, 'padding', zeroblob(400000)); END"""
# Spills an uncommitted update to the file, and exits without a rollback.
PARTIAL_COMMIT_SCRIPT = """
import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1])
connection.execute("PRAGMA cache_size = 1")
connection.execute("UPDATE blobs SET data = randomblob(300000)")
os._exit(9)
"""


@pytest.fixture
def plans(tmp_path):
    write_drawing(tmp_path / "plans/a.tif", 1, 2)
    write_drawing(tmp_path / "plans/b-stall.png", 3)
    write_drawing(tmp_path / "plans/c.tif", 4, 5)
    return tmp_path / "plans"


@pytest.fixture
def in_process_executor(monkeypatch):
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)


@pytest.fixture
def stalled_run(plans, tmp_path):
    """Yield the archive, the process and the worker of a `docspot index` that is blocked on page three."""
    (tmp_path / "hold").touch()
    with Archive.open(tmp_path / "index") as archive:
        arguments = ("index", plans, "--index", archive.path, "--jobs", 1)
        process = start_command(*arguments, module="tests.support.fault_injection")
        try:
            worker = psutil.Process(wait_for_stalled_worker(tmp_path))
            wait_until(archive.pages)
            yield archive, process, worker
        finally:
            process.kill()
            process.communicate()


def assert_resumed_run_matches_clean_run(archive, plans):
    committed_page_count = len(archive.pages())
    assert archive.add(plans).analyzed == 5 - committed_page_count
    assert archive.info().unfinished == 0
    with Archive.temporary() as reference:
        reference.add(plans)
        expected_hits = find_valve_hits(reference)
        assert len(expected_hits) == 10
        assert read_index_contents(archive) == read_index_contents(reference)
        assert find_valve_hits(archive) == expected_hits


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_index_command_resumes_after_kill_and_leaves_no_worker(stalled_run, plans, in_process_executor):
    archive, process, worker = stalled_run
    process.kill()
    process.wait()
    wait_until(lambda: has_exited(worker))
    assert archive.info().unfinished > 0
    assert_resumed_run_matches_clean_run(archive, plans)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_index_command_resumes_after_sigint(stalled_run, plans, in_process_executor):
    archive, process, worker = stalled_run
    worker.send_signal(signal.SIGINT)  # a terminal signals the entire process group
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=120)
    assert process.returncode == 130
    assert "Finished pages are kept" in stderr
    assert "Traceback" not in stderr
    assert has_exited(worker)
    assert_resumed_run_matches_clean_run(archive, plans)


def test_index_command_allows_readers_blocks_writers_and_survives_worker_kill(stalled_run, plans, tmp_path):
    archive, process, worker = stalled_run
    assert len(find_valve_hits(archive)) >= 2
    for write_method in (archive.add, archive.remove):
        with pytest.raises(BadIndex, match="being written by another run"):
            write_method(plans)
    worker.kill()
    (tmp_path / "hold").unlink()
    process.communicate(timeout=300)
    assert process.returncode == 0
    assert len(find_valve_hits(archive)) == 10


def test_open_rolls_back_partial_commit(plans, tmp_path, in_process_executor):
    with Archive.open(tmp_path / "index") as archive:
        archive.add(plans / "a.tif")
        original_contents = read_index_contents(archive)
        original_size = archive.path.stat().st_size
    subprocess.run([sys.executable, "-c", PARTIAL_COMMIT_SCRIPT, archive.path], check=False)
    assert archive.path.stat().st_size > original_size
    with Archive.open(tmp_path / "index") as archive:
        assert read_index_contents(archive) == original_contents
        assert_resumed_run_matches_clean_run(archive, plans)


@pytest.mark.parametrize("free_bytes", [0, 500_000, 1_400_000])
def test_add_reports_full_disk_and_resumes(plans, tmp_path, in_process_executor, monkeypatch, free_bytes):
    monkeypatch.setattr(batch_writer, "COMMIT_INTERVAL_SECONDS", 0)
    with Archive.open(tmp_path / "index") as archive:
        archive.add(plans / "b-stall.png")
        repository = archive.repository
        repository.execute(CREATE_PADDING_TRIGGER)
        [(used_pages, page_bytes)] = repository.execute("SELECT * FROM pragma_page_count, pragma_page_size")
        repository.execute(f"PRAGMA max_page_count = {used_pages + free_bytes // page_bytes}")
        with pytest.raises(BadIndex, match="disk may be full"):
            archive.add(plans)
    with closing(sqlite3.connect(archive.path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    with Archive.open(tmp_path / "index") as archive:
        assert_resumed_run_matches_clean_run(archive, plans)


def test_add_retries_files_unmounted_during_previous_run(plans, tmp_path, in_process_executor):
    def simulate_unmount(progress):
        if progress.stage == "indexing" and plans.exists():
            plans.rename(tmp_path / "unmounted")

    with Archive.temporary() as archive:
        assert archive.add(plans, progress=simulate_unmount).skipped
        (tmp_path / "unmounted").rename(plans)
        assert_resumed_run_matches_clean_run(archive, plans)


def test_add_updates_derived_indexes_left_stale_by_failed_run(plans, in_process_executor, monkeypatch):
    def raise_disk_full(repository):
        raise OSError(errno.ENOSPC, "No space left on device")

    with Archive.temporary() as archive:
        with monkeypatch.context() as patch, pytest.raises(OSError):
            patch.setattr(pipeline, "update_derived_indexes", raise_disk_full)
            archive.add(plans)
        assert are_derived_indexes_stale(archive.repository)
        assert archive.add(plans).analyzed == 0
        assert not are_derived_indexes_stale(archive.repository)


def test_add_skips_pages_that_fail_in_worker_and_continues(tmp_path, monkeypatch):
    write_drawing(tmp_path / "crash.tif", 1, 2)
    for seed, name in enumerate(["bug", "good", "oom"]):
        write_drawing(tmp_path / f"{name}.png", seed)
    with Archive.temporary(jobs=1) as archive:
        with monkeypatch.context() as patch:
            patch.setattr(page_analysis, "analyze_file_page", fault_injection.analyze_file_page)
            result = archive.add(tmp_path)
        assert list_page_names(archive, tmp_path) == ["crash.tif#2", "good.png#1"]
        assert archive.info().skipped == result.skipped
        expected_messages = ["ZeroDivisionError", "page 1, crashed", "memory"]
        for item, expected_message in zip(result.skipped, expected_messages, strict=True):
            assert item.reason.startswith(str(item.document))
            assert expected_message in item.reason
        monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)
        assert archive.add(tmp_path).analyzed == 0
        assert archive.add(tmp_path, retry=True).analyzed == 3
        assert archive.info().skipped == ()
