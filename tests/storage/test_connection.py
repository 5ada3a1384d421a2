import sqlite3
from pathlib import Path

import pytest

from docspot.errors import BadIndex
from docspot.storage.connection import Database, acquire_writer_lock, translate_index_error


def test_acquire_writer_lock_excludes_second_writer_until_released(tmp_path):
    index_path = tmp_path / "a.docspot"
    with acquire_writer_lock(index_path):
        assert [path.name for path in tmp_path.iterdir()] == ["a.docspot-lock"]
        with (
            pytest.raises(BadIndex, match="is being written by another run"),
            acquire_writer_lock(index_path),
        ):
            pass
    with acquire_writer_lock(index_path):
        pass


def test_acquire_writer_lock_reports_unusable_lock_file(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BadIndex, match="cannot be written"), acquire_writer_lock(tmp_path / "file/a.docspot"):
        pass


@pytest.mark.parametrize(
    ("code", "expected_text"),
    [
        (sqlite3.SQLITE_FULL, "disk may be full"),
        (sqlite3.SQLITE_IOERR_READ, "network connection"),
        (sqlite3.SQLITE_IOERR_SHORT_READ, "truncated"),
        (sqlite3.SQLITE_IOERR_LOCK, "could not be locked"),
        (sqlite3.SQLITE_LOCKED, "another run"),
        (sqlite3.SQLITE_INTERRUPT, "Run again"),
    ],
)
def test_translate_index_error_names_cause_and_advises_deletion_only_for_damage(code, expected_text):
    error = sqlite3.OperationalError("message")
    error.sqlite_errorcode = code
    message = str(translate_index_error(Path("a.docspot"), error))
    assert expected_text in message
    assert ("delete it" in message) == (expected_text == "truncated")


def test_database_requests_full_fsync(tmp_path):
    assert Database(tmp_path / "a.review").fetch_value("PRAGMA fullfsync") == 1
