"""Indexing on a real Dask scheduler with two workers, on the loopback interface."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import PureWindowsPath
from typing import NamedTuple

import psutil
import pytest

from docspot import Archive, DocspotError
from docspot.indexing import page_analysis, pipeline
from docspot.parallel import dask_executor
from docspot.parallel.dask_executor import DaskExecutor
from docspot.parallel.executor import Limits
from tests.support import fault_injection
from tests.support.fault_injection import wait_for_stalled_worker, wait_until
from tests.support.indexing_helpers import (
    InProcessExecutor,
    find_valve_hits,
    read_index_contents,
    start_command,
    write_drawing,
)

pytest.importorskip("distributed", reason='needs the "cluster" extra')

LOOPBACK_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster(NamedTuple):
    address: str
    scheduler: subprocess.Popen
    workers: list[subprocess.Popen]


@pytest.fixture
def cluster(tmp_path):
    scheduler_file = tmp_path / "scheduler.json"
    processes = []

    def start_dask(*arguments):
        output_options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = start_command(*arguments, *LOOPBACK_OPTIONS, module="dask", cwd=tmp_path, **output_options)
        processes.append(process)
        return process

    def read_address():
        with suppress(OSError, ValueError):
            return json.loads(scheduler_file.read_text(encoding="utf-8"))["address"]

    try:
        scheduler = start_dask("scheduler", "--port", 0, "--scheduler-file", scheduler_file)
        address = wait_until(read_address)
        workers = [start_dask("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(2)]
        yield Cluster(address, scheduler, workers)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_add_matches_local_result_when_dask_worker_dies(cluster, tmp_path, monkeypatch):
    plans = tmp_path / "plans"
    files = [
        write_drawing(plans / "a.tif", 1, 2, 3),
        write_drawing(plans / "b-stall.png", 4),
        write_drawing(plans / "c.pdf", 5, 6),
    ]
    (plans / "broken.pdf").write_bytes(b"broken")
    (tmp_path / "hold").touch()
    original_share_file = DaskExecutor.share_file

    def share_and_move_file(self, path):
        """Move the file away after the upload, to simulate workers without a shared file system."""
        content = original_share_file(self, path)
        path.rename(tmp_path / path.name)
        return content

    with Archive.temporary() as remote, Archive.temporary() as local:
        monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)
        expected = local.add(plans)
        monkeypatch.setattr(page_analysis, "analyze_file_page", fault_injection.analyze_file_page)
        monkeypatch.setattr(DaskExecutor, "share_file", share_and_move_file)
        with ThreadPoolExecutor(1) as thread_pool:
            future = thread_pool.submit(remote.add, plans, scheduler=cluster.address)
            try:
                stalled_process = psutil.Process(wait_for_stalled_worker(tmp_path))
                ancestor_pids = {parent.pid for parent in stalled_process.parents()}
                [busy_worker] = [worker for worker in cluster.workers if worker.pid in ancestor_pids]
                busy_worker.kill()
                busy_worker.wait()
            finally:
                (tmp_path / "hold").unlink()
            assert future.result() == expected
        assert not any(path.exists() for path in files)
        assert read_index_contents(remote) == read_index_contents(local)
        assert find_valve_hits(remote) == find_valve_hits(local)
        assert len(find_valve_hits(remote)) == 12


def test_add_fails_without_skipping_files_when_scheduler_dies(cluster, tmp_path):
    def kill_scheduler(progress):
        if progress.stage == "indexing" and progress.done:
            cluster.scheduler.kill()

    drawing = write_drawing(tmp_path / "a.tif", *range(60))
    with Archive.temporary() as archive:
        with pytest.raises(DocspotError, match=f"The cluster at {cluster.address} failed"):
            archive.add(drawing, scheduler=cluster.address, progress=kill_scheduler)
        info = archive.info()
    assert (info.unfinished, info.skipped) == (1, ())
    assert info.pages > 0


def test_add_reports_unreachable_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 0.5)
    with socket.socket() as reserved_socket, Archive.temporary() as archive:
        reserved_socket.bind(("127.0.0.1", 0))  # bound, but not listening
        address = f"tcp://127.0.0.1:{reserved_socket.getsockname()[1]}"
        with pytest.raises(DocspotError, match=f"No Dask scheduler answers at {address}"):
            archive.add(write_drawing(tmp_path / "a.png", 1), scheduler=address)


def test_submit_sends_paths_as_strings(cluster):
    with closing(DaskExecutor(cluster.address, None, Limits())) as executor:
        assert executor.submit(repr, PureWindowsPath("C:/a.pdf")).result() == repr("C:\\a.pdf")
