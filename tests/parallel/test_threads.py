import threading

import pytest

from docspot.errors import UsageError
from docspot.parallel.threads import map_in_threads


def test_map_in_threads_preserves_order_with_bounded_prefetch():
    consumed = []

    def generate_items():
        for item in range(1000):
            consumed.append(item)
            yield item

    results = map_in_threads(lambda item: item * item, generate_items(), jobs=2)
    assert next(results) == 0
    assert len(consumed) < 20
    assert list(results) == [item * item for item in range(1, 1000)]


def test_map_in_threads_runs_single_job_on_calling_thread():
    thread_ids = set(map_in_threads(lambda _: threading.get_ident(), range(5), jobs=1))
    assert thread_ids == {threading.get_ident()}


def test_map_in_threads_rejects_zero_jobs():
    with pytest.raises(UsageError):
        next(map_in_threads(str, [1], jobs=0))
