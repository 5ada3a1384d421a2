import os
import time
from functools import partial

import pytest

from docspot.errors import DocspotError
from docspot.parallel.executor import Limits, WorkerFailure
from docspot.parallel.process_pool import ProcessPool

ALLOCATION_SCRIPT = "import time; buffer = b'x' * 300_000_000; time.sleep(3600)"
KERNEL_MODULE_SOURCE = """
import os
from pathlib import Path

from docspot.jit.decorators import compile_kernel
from numba.core import event

@compile_kernel
def double_value(value):
    return 2 * value

def warm_up():
    with event.install_recorder("numba:compile") as recorder:
        double_value(1)
    Path(__file__).with_name(f"{'compiled' if recorder.buffer else 'loaded'}-{os.getpid()}").touch()
"""


def test_process_pool_runs_one_job_in_one_single_threaded_worker():
    with ProcessPool(1) as pool:
        futures = [pool.submit(os.getpid) for _ in range(4)]
        pids = {future.result() for future in futures}
        assert len(pids) == 1
        assert os.getpid() not in pids
        assert pool.submit(eval, "__import__('cv2').getNumThreads()", {}).result() == 1


def test_submit_ignores_worker_stdout():
    with ProcessPool(1) as pool:
        assert pool.submit(os.write, 1, b"warning").result() == 7


@pytest.mark.parametrize(
    ("call", "limits", "expected_message"),
    [
        ((time.sleep, 3600), Limits(seconds=1), "took more than 1 seconds"),
        ((exec, ALLOCATION_SCRIPT, {}), Limits(gigabytes=0.2), "more than 0.2 GB"),
        ((os._exit, 70), Limits(), "crashed its worker"),
    ],
    ids=["timeout", "memory", "crash"],
)
def test_submit_isolates_failed_call(call, limits, expected_message):
    with ProcessPool(1, limits=limits) as pool:
        failing_future = pool.submit(*call)
        next_future = pool.submit(abs, -3)
        with pytest.raises(WorkerFailure, match=expected_message):
            failing_future.result()
        assert next_future.result() == 3


def test_submit_raises_fatal_error_when_warm_up_fails():
    with ProcessPool(1, partial(__import__, "no_such_module")) as pool:
        error = pool.submit(abs, -3).exception()
    assert isinstance(error, DocspotError)
    assert "Workers do not start" in str(error)
    assert "no_such_module" in str(error)


def test_process_pool_compiles_kernels_in_one_worker(tmp_path, monkeypatch):
    (tmp_path / "uncached_kernel.py").write_text(KERNEL_MODULE_SOURCE, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    with ProcessPool(2, partial(exec, "import uncached_kernel; uncached_kernel.warm_up()", {})) as pool:
        for future in [pool.submit(os.getpid) for _ in range(2)]:
            future.result()
    assert len(list(tmp_path.glob("compiled-*"))) == 1
    assert len(list(tmp_path.glob("loaded-*"))) == 1
