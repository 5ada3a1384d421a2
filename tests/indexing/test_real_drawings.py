"""Indexing third-party drawings. They are not part of the repository, so the test may be skipped."""

from pathlib import Path

import pytest

from docspot import Archive
from docspot.indexing import pipeline
from docspot.readers.loader import count_pages
from tests.support.indexing_helpers import InProcessExecutor

DRAWING_DIRECTORY = Path(__file__).parents[3] / "shared" / "wild"


@pytest.mark.skipif(not DRAWING_DIRECTORY.is_dir(), reason=f"{DRAWING_DIRECTORY} does not exist")
@pytest.mark.parametrize(
    ("file_name", "expected_word"),
    [("beaglebone-black.pdf", "DGND"), ("patent-us3541541.pdf", "Nov."), ("schultz-electrical-2.pdf", None)],
    ids=["vector", "scanned", "mixed"],
)
def test_add_indexes_pdf_with_text(file_name, expected_word, monkeypatch):
    monkeypatch.setattr(pipeline, "ProcessPool", InProcessExecutor)
    path = DRAWING_DIRECTORY / file_name
    with Archive.temporary() as archive:
        result = archive.add(path)
        assert (result.pages, result.skipped) == (count_pages(path), ())
        words = {span.text for page in archive.pages() for span in archive.read_text_spans(page.id)}
    assert words
    assert expected_word is None or expected_word in words
