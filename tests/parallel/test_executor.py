import os

import pytest

from docspot.errors import UsageError
from docspot.parallel.executor import resolve_worker_count


@pytest.mark.parametrize(("jobs", "expected"), [(None, 7), (1, 1), (12, 12)])
def test_resolve_worker_count_defaults_to_available_cpus(monkeypatch, jobs, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 7)
    assert resolve_worker_count(jobs) == expected


@pytest.mark.parametrize("jobs", [0, -1])
def test_resolve_worker_count_rejects_non_positive_jobs(jobs):
    with pytest.raises(UsageError, match=f"jobs must be at least 1, got {jobs}"):
        resolve_worker_count(jobs)
