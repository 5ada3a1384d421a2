import sqlite3
from contextlib import closing

import pytest

from docspot.errors import BadIndex
from docspot.storage.review_repository import Decision, PageKey, ReviewContents, ReviewRepository
from docspot.storage.schema import REVIEW_FORMAT_VERSION

PAGE_KEY = PageKey("plans/a.pdf", 1, "digest", (100.0, 50.0))


@pytest.fixture
def repository(tmp_path):
    repository = ReviewRepository(tmp_path / "job.docspot")
    with repository.begin_step("first") as step:
        symbol_id = step.add_symbol("valve", "#112233")
        step.add_example(symbol_id, b"image")
        step.add_decision(Decision("reject", symbol_id, PAGE_KEY, (1, 2, 3, 4)))
    return repository


def test_read_contents_creates_no_file(tmp_path):
    assert ReviewRepository(tmp_path / "job.docspot").read_contents() == ReviewContents()
    assert not list(tmp_path.iterdir())


def test_read_contents_succeeds_during_first_step(tmp_path):
    repository = ReviewRepository(tmp_path / "job.docspot")
    with repository.begin_step("first") as step:
        step.add_symbol("valve", "#112233")
        assert repository.read_contents() == ReviewContents()


def test_begin_step_commits_to_single_file(repository, tmp_path):
    assert list(tmp_path.iterdir()) == [repository.path]
    contents = ReviewRepository(tmp_path / "job.docspot").read_contents()
    assert [symbol.name for symbol in contents.symbols] == ["valve"]
    assert contents.decisions == (Decision("reject", 1, PAGE_KEY, (1, 2, 3, 4), 1),)
    assert repository.read_example(contents.symbols[0].example_ids[0]) == b"image"


def test_begin_step_rolls_back_when_interrupted(repository):
    original_contents = repository.read_contents()
    with pytest.raises(KeyboardInterrupt), repository.begin_step("second") as step:
        step.delete_symbol(1)
        raise KeyboardInterrupt
    assert repository.read_contents() == original_contents


@pytest.mark.parametrize("file_kind", ["text", "database", "truncated"])
def test_begin_step_never_overwrites_unrelated_or_damaged_file(repository, file_kind):
    data_by_kind = {
        "text": b"my notes" * 100,
        "database": b"",
        "truncated": repository.path.read_bytes()[:5000],
    }
    repository.path.write_bytes(data_by_kind[file_kind])
    if file_kind == "database":
        with closing(sqlite3.connect(repository.path)) as connection:
            connection.execute("CREATE TABLE prices (amount)")
    original_bytes = repository.path.read_bytes()
    with pytest.raises(BadIndex, match=r"job\.docspot\.review"), repository.begin_step("new") as step:
        step.add_symbol("pump", "#000000")
    assert repository.path.read_bytes() == original_bytes


def test_undo_step_restores_deleted_symbol_with_decisions(repository):
    original_contents = repository.read_contents()
    with repository.begin_step("delete") as step:
        step.delete_symbol(1)
    assert repository.read_contents() == ReviewContents(steps=((1, "first"), (2, "delete")))
    assert repository.undo_step().label == "delete"
    assert repository.read_contents() == original_contents
    assert repository.undo_step().label == "first"
    assert repository.undo_step() is None


def test_undo_step_rejects_newer_format_without_writing(repository):
    newer_version = REVIEW_FORMAT_VERSION + 1
    with closing(sqlite3.connect(repository.path)) as connection:
        connection.execute(f"PRAGMA user_version = {newer_version}")
    original_bytes = repository.path.read_bytes()
    with pytest.raises(BadIndex, match=f"format {newer_version}"):
        repository.undo_step()
    assert repository.path.read_bytes() == original_bytes
