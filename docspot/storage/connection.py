"""Access to a SQLite file that many threads read and one process at a time writes.

The files use a rollback journal, not a write-ahead log. Between transactions each is therefore a single
file that is safe to copy, and that opens on a network share, a read-only medium or a full disk. Writers
keep their transactions short, because readers wait for each commit.
"""

import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from docspot.errors import BadIndex, DamagedIndex
from docspot.storage.schema import REVIEW_SUFFIX, FileFormat

INDEX_BUSY_TIMEOUT_SECONDS = 120.0
# Dirty database pages that stay in memory. Spilling them before the commit would lock readers out.
MAX_DIRTY_PAGES = 4_000

_BUSY_DESCRIPTION = "is being written by another run. Try again when that run has finished."
_WRITE_ERROR_CODES = (sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_FSYNC, sqlite3.SQLITE_IOERR_TRUNCATE)
_LOCK_ERROR_CODES = (
    sqlite3.SQLITE_IOERR_LOCK,
    sqlite3.SQLITE_IOERR_RDLOCK,
    sqlite3.SQLITE_IOERR_UNLOCK,
    sqlite3.SQLITE_IOERR_CHECKRESERVEDLOCK,
    sqlite3.SQLITE_PROTOCOL,
)
# Errors with a generic code, or none, that only altered rows or an altered schema can cause.
_DAMAGE_MESSAGE_PREFIXES = ("Could not decode", "no such", "cannot open value", "unsupported file format")

type ErrorTranslator = Callable[[Path, sqlite3.DatabaseError], BadIndex]


def translate_index_error(path: Path, error: sqlite3.DatabaseError) -> BadIndex:
    """Convert a SQLite `error` on the index at `path` to a `BadIndex` that says how to recover."""
    if _get_primary_code(error) == sqlite3.SQLITE_NOTADB:
        return build_not_an_index_error(path)
    if _indicates_damage(error):
        return build_damaged_index_error(path, str(error))
    return BadIndex(f"{path} {_describe_failure(error)} Finished work is kept.")


def translate_review_error(path: Path, error: sqlite3.DatabaseError) -> BadIndex:
    """Convert a SQLite `error` on the review file at `path`, which cannot be rebuilt, to a `BadIndex`."""
    if _indicates_damage(error):
        return BadIndex(
            f"{path} cannot be used for saved symbols and decisions ({error}). It was not modified. "
            "Restore it from a backup."
        )
    return BadIndex(f"{path} {_describe_failure(error)} It was not modified.")


def build_damaged_index_error(path: Path, cause: str) -> DamagedIndex:
    return DamagedIndex(
        f"{path} is damaged or truncated ({cause}). Copy it again, or delete it and index the files again. "
        f"Keep {path.name}{REVIEW_SUFFIX}, which holds any saved symbols and decisions."
    )


def _get_primary_code(error: sqlite3.DatabaseError) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _indicates_damage(error: sqlite3.DatabaseError) -> bool:
    """Return whether `error` results from the file's content, and not from its environment."""
    return (
        _get_primary_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        or getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_IOERR_SHORT_READ
        or str(error).startswith(_DAMAGE_MESSAGE_PREFIXES)
    )


def _describe_failure(error: sqlite3.DatabaseError) -> str:
    """Return the cause of `error` and the remedy, as a predicate to follow the path of an intact file."""
    extended_code = getattr(error, "sqlite_errorcode", 0)
    primary_code = _get_primary_code(error)
    if primary_code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return _BUSY_DESCRIPTION
    if primary_code == sqlite3.SQLITE_FULL or extended_code in _WRITE_ERROR_CODES:
        return f"could not be written ({error}). The disk may be full. Free some space and run again."
    if extended_code == sqlite3.SQLITE_IOERR_NOMEM:
        return "could not be used, because memory ran out. Close other programs and run again."
    if extended_code in _LOCK_ERROR_CODES:
        return f"could not be locked ({error}). Use a file system that supports locks, such as a local disk."
    if primary_code == sqlite3.SQLITE_IOERR:
        return f"could not be accessed ({error}). Check the disk or the network connection and run again."
    if primary_code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
        return f"cannot be used ({error}). Check the path and its permissions."
    if primary_code == sqlite3.SQLITE_TOOBIG:
        return f"cannot hold a value of this size ({error}). Split the document into smaller pages."
    return f"could not be used ({error}). Run again, and report this message if it persists."


def build_not_an_index_error(path: Path) -> BadIndex:
    return BadIndex(f"{path} is not a docspot index, and was not modified. Name another file with --index.")


class _ThreadConnection(sqlite3.Connection):
    """A connection that closes when the thread-local storage that holds it is destroyed."""

    def __del__(self) -> None:
        self.close()


class Database:
    """A SQLite file with one lazily opened connection per thread.

    Args:
        path: The database file.
        timeout: Seconds to wait for another connection's lock.
        translate_error: Converts each SQLite error to the exception that is raised in its stead.
    """

    def __init__(
        self,
        path: Path,
        timeout: float = INDEX_BUSY_TIMEOUT_SECONDS,
        translate_error: ErrorTranslator = translate_index_error,
    ) -> None:
        self.path = path
        self._timeout = timeout
        self._translate_error = translate_error
        self._thread_state = threading.local()
        self._connections: weakref.WeakSet[_ThreadConnection] = weakref.WeakSet()

    @property
    def in_transaction(self) -> bool:
        """Whether the calling thread has an open transaction."""
        return self._get_connection().in_transaction

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Execute one statement and fetch all its rows, because an open cursor would block writers."""
        try:
            return self._get_connection().execute(sql, parameters).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._translate_error(self.path, error) from error
        except UnicodeDecodeError as error:  # SQLite's message quotes a corrupt schema
            raise self._translate_error(
                self.path, sqlite3.DatabaseError("Could not decode the schema")
            ) from error

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Execute one statement for each of `rows`, in one transaction."""
        with self.transaction():
            try:
                self._get_connection().executemany(sql, rows)
            except sqlite3.DatabaseError as error:
                raise self._translate_error(self.path, error) from error

    def fetch_value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """Return the first column of the first row of a query, or None if it has no rows."""
        rows = self.execute(sql, parameters)
        return rows[0][0] if rows else None

    def fetch_blobs(self, table: str, column: str, sql: str, parameters: Sequence[Any]) -> list[Any]:
        """Return the rows of `sql`, with the rowid in their last column replaced by `table.column`.

        This uses incremental blob I/O, which is twice as fast as SELECT for large values.
        """
        rows = []
        try:
            connection = self._get_connection()
            connection.execute("SAVEPOINT reading")
            try:
                for *values, row_id in connection.execute(sql, parameters).fetchall():
                    with connection.blobopen(table, column, row_id, readonly=True) as blob:
                        rows.append((*values, blob.read()))
            finally:
                if connection.in_transaction:  # an I/O error rolls the transaction back by itself
                    connection.execute("RELEASE reading")
        except sqlite3.DatabaseError as error:
            raise self._translate_error(self.path, error) from error
        return rows

    def insert_row(self, sql: str, parameters: Sequence[Any]) -> int:
        """Execute an INSERT statement and return the rowid of the new row."""
        self.execute(sql, parameters)
        return int(self.fetch_value("SELECT last_insert_rowid()"))

    @contextmanager
    def transaction(self, mode: Literal["IMMEDIATE", "DEFERRED"] = "IMMEDIATE") -> Iterator[None]:
        """Commit the enclosed statements atomically. A nested transaction joins the outer one."""
        connection = self._get_connection()
        if connection.in_transaction:
            yield
            return
        try:
            self.execute(f"BEGIN {mode}")
            yield
            self.execute("COMMIT")
        finally:
            connection.rollback()

    def create_schema(self, file_format: FileFormat) -> None:
        """Write the identification and the tables of `file_format` to an empty database."""
        with self.transaction():
            self.execute(f"PRAGMA application_id = {file_format.application_id}")
            for statement in file_format.statements:
                self.execute(statement)
            self.migrate_schema(file_format)

    def migrate_schema(self, file_format: FileFormat) -> None:
        """Upgrade the tables from the initial version of `file_format` to the current one."""
        with self.transaction():
            for statement in file_format.migration_statements:
                self.execute(statement)
            self.execute(f"PRAGMA user_version = {file_format.version}")

    def read_format_version(self, file_format: FileFormat) -> int | None:
        """Return the file's format version, or None if its application id is not that of `file_format`."""
        if self.fetch_value("PRAGMA application_id") != file_format.application_id:
            return None
        return int(self.fetch_value("PRAGMA user_version"))

    def close(self) -> None:
        """Close the connections of all threads. A later call opens a new connection."""
        for connection in list(self._connections):
            connection.close()
        self._thread_state = threading.local()

    def _get_connection(self) -> sqlite3.Connection:
        if not hasattr(self._thread_state, "connection"):
            try:
                connection = sqlite3.connect(
                    self.path,
                    timeout=self._timeout,
                    isolation_level=None,
                    check_same_thread=False,
                    factory=_ThreadConnection,
                )
                connection.execute("PRAGMA foreign_keys = ON")
                connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync leaves data in the disk's cache
                connection.execute(f"PRAGMA cache_spill = {MAX_DIRTY_PAGES}")
            except sqlite3.DatabaseError as error:
                raise self._translate_error(self.path, error) from error
            self._thread_state.connection = connection
            self._connections.add(connection)
        return self._thread_state.connection


@contextmanager
def acquire_writer_lock(index_path: Path) -> Iterator[None]:
    """Hold the exclusive lock on the file `INDEX_PATH-lock`, without waiting for it.

    The operating system releases the lock when its process dies.

    Raises:
        BadIndex: Another writer holds the lock, or the lock file cannot be opened.
    """
    import filelock  # slow to import, and searches never take the lock

    lock = filelock.FileLock(f"{index_path}-lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise BadIndex(f"{index_path} {_BUSY_DESCRIPTION}") from error
    except OSError as error:
        raise BadIndex(
            f"{index_path} cannot be written ({error.strerror}). Choose a writable directory."
        ) from error
    try:
        yield
    finally:
        lock.release()
