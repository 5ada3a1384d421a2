import pytest

from docspot.indexing import pipeline
from tests.support.indexing_helpers import InProcessExecutor, write_drawing


@pytest.fixture
def three_page_drawing(tmp_path, monkeypatch):
    """Write a TIFF under `tmp_path`, the working directory, and return its relative path.

    The name contains Rich markup and a non-ASCII letter. Indexing runs in the test's process.
    """
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)
    monkeypatch.chdir(tmp_path)
    relative_path = "plans/[red] é.tif"
    write_drawing(tmp_path / relative_path, 1, 2, 3)
    return relative_path
