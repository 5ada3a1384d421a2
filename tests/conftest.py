import os
from dataclasses import dataclass
from unittest.mock import patch

import pytest

from docspot.cli import main
from tests.support.known_failures import REASONS_BY_TEST_NAME
from tests.support.review_fixture import ReviewJob


@dataclass(frozen=True)
class CommandResult:
    status: int
    output: str
    errors: str


@pytest.fixture
def docspot(capsys):
    """Return a function that runs a command line in this process."""

    def run_command(*arguments) -> CommandResult:
        capsys.readouterr()
        with patch.dict(os.environ), pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    return run_command


@pytest.fixture(scope="session")
def indexed_job(tmp_path_factory):
    job = ReviewJob.create(tmp_path_factory.mktemp("job"))
    job.archive.close()
    return job


@pytest.fixture
def job(indexed_job, tmp_path):
    """Yield a private copy of two small indexed PDFs, without a review file."""
    job = indexed_job.copy_to(tmp_path / "job")
    yield job
    job.archive.close()


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := REASONS_BY_TEST_NAME.get(item.name):
            item.add_marker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
