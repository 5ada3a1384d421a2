"""The review file: saved symbols and decisions, stored next to the index. It cannot be rebuilt.

No row refers to the index, and deletions are soft: each row records the step that inserted it and the step
that deleted it. Any step can therefore be undone, also after a restart.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from docspot.errors import BadIndex
from docspot.storage.connection import Database, translate_review_error
from docspot.storage.path_mapping import rebase_path
from docspot.storage.review_history import RevertedStep, replay_step, revert_step
from docspot.storage.schema import (
    INITIAL_READER_VERSION,
    READER_VERSION,
    REVIEW_FORMAT,
    REVIEW_SUFFIX,
)
from docspot.utils.naming import make_unique_name, replace_surrogates

if TYPE_CHECKING:
    from docspot.utils.array_types import Box

_BUSY_TIMEOUT_SECONDS = 30.0  # another writer's step takes milliseconds

type Verdict = Literal["accept", "reject", "exclude", "exclude-all"]


@dataclass(frozen=True)
class SavedSymbol:
    """A symbol class that the user counts."""

    id: int
    name: str
    color: str  # "#rrggbb"
    hidden: bool  # affects display only: a hidden symbol is still counted
    example_ids: tuple[int, ...]
    counter_example_ids: tuple[int, ...]
    origin: str = ""  # the row of a legend that it was read from, as in a library's manifest


@dataclass(frozen=True)
class PageKey:
    """The identity of a page at the time a decision was made on it."""

    document: str
    page: int  # page number, from 1
    digest: str  # SHA-256 of the document
    page_size: tuple[float, float]  # width and height in page units
    content_digest: str = ""  # see `PageInfo`; empty if the page was in an index of format 3
    reader_version: int = READER_VERSION
    # The document and number of each other page with the same content that the index held
    copies: frozenset[tuple[str, int]] = field(default=frozenset(), compare=False)
    relocated_document: str = field(default="", compare=False)  # if it moved along with the review file


@dataclass(frozen=True)
class Decision:
    """A verdict on a box: it is an instance of a symbol, it is not one, or it is an excluded area."""

    verdict: Verdict
    symbol_id: int | None  # None for an excluded area
    page_key: PageKey
    box: Box  # in page units, which are independent of the analysis resolution
    id: int = 0


class StepInfo(NamedTuple):
    """A change that can be undone. Its id may be used again after that."""

    id: int
    label: str


@dataclass(frozen=True)
class ReviewContents:
    """The live rows of a review file."""

    symbols: tuple[SavedSymbol, ...] = ()
    decisions: tuple[Decision, ...] = ()  # oldest first
    steps: tuple[StepInfo, ...] = ()  # oldest first


@dataclass(frozen=True)
class PageImage:
    """The blobs of a reviewed page, kept from when it leaves the index until its next revision arrives."""

    dpi: float | None
    tiles: bytes
    text: bytes | None


class ReviewStep:
    """A group of changes that is committed, and undone, as a unit."""

    def __init__(self, database: Database, label: str) -> None:
        self._database = database
        self._step_id = database.insert_row("INSERT INTO steps (label) VALUES (?)", (label,))
        self._saved_keys: set[PageKey] = set()

    def add_symbol(self, name: str, color: str, origin: str = "") -> int:
        """Insert a symbol and return its id."""
        sql = "INSERT INTO symbols (name, colour, origin, made) VALUES (?, ?, ?, ?)"
        return self._database.insert_row(sql, (name, color, origin, self._step_id))

    def edit_symbol(self, symbol_id: int, name: str, color: str) -> None:
        self._mark_deleted("symbol_edits", "symbol", symbol_id)
        sql = "INSERT INTO symbol_edits (symbol, name, colour, made) VALUES (?, ?, ?, ?)"
        self._database.execute(sql, (symbol_id, name, color, self._step_id))

    def copy_examples(self, source_id: int, target_id: int) -> None:
        """Copy the examples and counter-examples of one symbol to another."""
        sql = """INSERT INTO examples (symbol, counter, png, context, made)
            SELECT ?, counter, png, context, ? FROM examples WHERE symbol = ? AND ended IS NULL ORDER BY id"""
        self._database.execute(sql, (target_id, self._step_id, source_id))

    def add_example(
        self, symbol_id: int, png: bytes, is_counter_example: bool = False, context: bytes | None = None
    ) -> None:
        """Insert an example. `context` holds its serialized vector paths and page context, if any."""
        sql = "INSERT INTO examples (symbol, counter, png, context, made) VALUES (?, ?, ?, ?, ?)"
        self._database.execute(sql, (symbol_id, is_counter_example, png, context, self._step_id))

    def add_decision(self, decision: Decision) -> None:
        key = decision.page_key
        if key not in self._saved_keys:
            self._saved_keys.add(key)
            _save_page_origin(self._database, key)
        location = (key.document, key.page, key.digest, *key.page_size, *decision.box)
        self._database.execute(
            "INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?)",
            (
                decision.verdict,
                decision.symbol_id,
                *location,
                self._step_id,
                key.content_digest,
                key.reader_version,
            ),
        )

    def delete_symbol(self, symbol_id: int) -> None:
        """Delete a symbol with its examples and decisions."""
        self._mark_deleted("symbols", "id", symbol_id)
        self._mark_deleted("symbol_edits", "symbol", symbol_id)
        self._mark_deleted("examples", "symbol", symbol_id)
        self._mark_deleted("decisions", "symbol", symbol_id)

    def delete_example(self, example_id: int) -> None:
        self._mark_deleted("examples", "id", example_id)

    def delete_decision(self, decision_id: int) -> None:
        self._mark_deleted("decisions", "id", decision_id)

    def _mark_deleted(self, table: str, column: str, value: int) -> None:
        sql = f"UPDATE {table} SET ended = ? WHERE {column} = ? AND ended IS NULL"
        self._database.execute(sql, (self._step_id, value))


class ReviewRepository:
    """The review file of an index. The first write creates it, and it is open only during a call."""

    def __init__(self, index_path: Path) -> None:
        self.path = index_path.with_name(index_path.name + REVIEW_SUFFIX)

    def read_contents(self) -> ReviewContents:
        if not self.path.exists():
            return ReviewContents()
        with self._open_transaction("DEFERRED") as database:
            if _has_no_tables(database):  # the first step is not committed yet
                return ReviewContents()
            steps = map(StepInfo._make, database.execute("SELECT id, label FROM steps ORDER BY id"))
            return ReviewContents(_read_symbols(database), _read_decisions(database), tuple(steps))

    def list_page_keys(self) -> set[PageKey]:
        """Return the keys of the pages that have live decisions."""
        return {decision.page_key for decision in self.read_contents().decisions}

    def replace_page_keys(self, new_keys: Mapping[PageKey, PageKey]) -> None:
        """Move decisions to new keys of the same pages, and scale their boxes by the change in page size.

        No count depends on this, so it is not a step. It includes the decisions that `undo_step` restores.
        """
        with self._open_transaction("IMMEDIATE") as database:
            for key, new_key in new_keys.items():
                _save_page_origin(database, new_key)
                database.execute(
                    """UPDATE decisions SET width = ?1, height = ?2,
                        x0 = x0 * (?1 / width), x1 = x1 * (?1 / width),
                        y0 = y0 * (?2 / height), y1 = y1 * (?2 / height),
                        (document, page, digest, content_digest, reader_version) = (?3, ?4, ?5, ?6, ?7)
                    WHERE (document, page, digest, content_digest, reader_version)
                        = (?8, ?9, ?10, ?11, ?12)""",
                    (*new_key.page_size, *_get_identity(new_key), *_get_identity(key)),
                )

    def save_page_image(self, content_digest: str, image: PageImage) -> None:
        with self._open_transaction("IMMEDIATE") as database:
            row = content_digest, image.dpi, image.tiles, image.text
            database.execute("REPLACE INTO page_images VALUES (?, ?, ?, ?)", row)

    def list_page_images(self) -> set[str]:
        """Return the content digests of the saved images."""
        if not self.path.exists():
            return set()
        with self._open_transaction("DEFERRED") as database:
            if not _has_current_format(database):
                return set()
            return {digest for (digest,) in database.execute("SELECT content_digest FROM page_images")}

    def read_page_image(self, content_digest: str) -> PageImage | None:
        with self._open_transaction("DEFERRED") as database:
            sql = "SELECT dpi, tiles, text FROM page_images WHERE content_digest = ?"
            return next((PageImage(*row) for row in database.execute(sql, (content_digest,))), None)

    def delete_page_images(self, content_digests: Iterable[str]) -> None:
        with self._open_transaction("IMMEDIATE") as database:
            for digest in content_digests:
                database.execute("DELETE FROM page_images WHERE content_digest = ?", (digest,))

    def read_example(self, example_id: int) -> bytes:
        """Return an example or counter-example as PNG data."""
        with self._open_transaction("DEFERRED") as database:
            png = database.fetch_value("SELECT png FROM examples WHERE id = ?", (example_id,))
        if png is None:
            raise BadIndex(f"{self.path} has no example {example_id}.")
        return bytes(png)

    def read_example_context(self, example_id: int) -> bytes | None:
        """Return the `context` that an example was saved with, or None."""
        with self._open_transaction("DEFERRED") as database:
            if not _has_current_format(database):
                return None
            return database.fetch_value("SELECT context FROM examples WHERE id = ?", (example_id,))

    @contextmanager
    def begin_step(self, label: str) -> Iterator[ReviewStep]:
        """Yield a step whose changes are committed atomically when the block exits."""
        with self._open_transaction("IMMEDIATE") as database:
            yield ReviewStep(database, label)

    def set_symbol_hidden(self, symbol_id: int, hidden: bool) -> None:
        """Hide or show a symbol. This affects only the display, so it is not a step."""
        with self._open_transaction("IMMEDIATE") as database:
            database.execute("UPDATE symbols SET hidden = ? WHERE id = ?", (hidden, symbol_id))

    def undo_step(self, step_id: int | None = None) -> RevertedStep | None:
        """Revert the step `step_id`, by default the last. Return None if there is no such step."""
        with self._open_transaction("IMMEDIATE") as database:
            return revert_step(database, step_id)

    def redo_step(self, step: RevertedStep) -> None:
        """Apply `step` again. The file must be as `undo_step` left it."""
        with self._open_transaction("IMMEDIATE") as database:
            replay_step(database, step)

    @contextmanager
    def _open_transaction(self, mode: Literal["IMMEDIATE", "DEFERRED"]) -> Iterator[Database]:
        """Open the file for one transaction. An IMMEDIATE (write) one creates or migrates the tables."""
        database = Database(self.path, _BUSY_TIMEOUT_SECONDS, translate_review_error)
        with closing(database), database.transaction(mode):
            if not _has_no_tables(database):
                _check_format(database)
                if mode == "IMMEDIATE" and not _has_current_format(database):
                    database.migrate_schema(REVIEW_FORMAT)
            elif mode == "IMMEDIATE":
                database.create_schema(REVIEW_FORMAT)
            yield database


def _has_no_tables(database: Database) -> bool:
    return not database.execute("SELECT 1 FROM sqlite_master LIMIT 1")


def _has_current_format(database: Database) -> bool:
    return database.read_format_version(REVIEW_FORMAT) == REVIEW_FORMAT.version


def _check_format(database: Database) -> None:
    version = database.read_format_version(REVIEW_FORMAT)
    if version is None:
        raise BadIndex(f"{database.path} is not a file of saved symbols and decisions. Move or rename it.")
    if version > REVIEW_FORMAT.version:
        raise BadIndex(
            f"{database.path} has format {version}, and this docspot reads up to {REVIEW_FORMAT.version}. "
            "Upgrade docspot."
        )


def _read_symbols(database: Database) -> tuple[SavedSymbol, ...]:
    example_rows = database.execute(
        "SELECT id, symbol, counter FROM examples WHERE ended IS NULL ORDER BY id"
    )

    def select_example_ids(symbol_id: int, is_counter_example: bool) -> tuple[int, ...]:
        return tuple(row[0] for row in example_rows if row[1:] == (symbol_id, is_counter_example))

    rows = database.execute(
        """SELECT symbols.id, coalesce(edit.name, symbols.name), coalesce(edit.colour, symbols.colour),
            hidden, origin
        FROM symbols LEFT JOIN symbol_edits AS edit ON edit.symbol = symbols.id AND edit.ended IS NULL
        WHERE symbols.ended IS NULL ORDER BY symbols.id"""
        if _has_current_format(database)
        else "SELECT id, name, colour, hidden, '' FROM symbols WHERE ended IS NULL ORDER BY id"
    )
    symbols: dict[str, SavedSymbol] = {}
    for symbol_id, stored_name, color, hidden, origin in rows:
        # Counts are keyed by name, and undoing a step out of order can restore a name that is in use.
        name = make_unique_name(stored_name, symbols.__contains__)
        symbols[name] = SavedSymbol(
            symbol_id,
            name,
            color,
            bool(hidden),
            example_ids=select_example_ids(symbol_id, is_counter_example=False),
            counter_example_ids=select_example_ids(symbol_id, is_counter_example=True),
            origin=origin,
        )
    return tuple(symbols.values())


def _read_decisions(database: Database) -> tuple[Decision, ...]:
    version_columns = (
        "content_digest, reader_version" if _has_current_format(database) else f"'', {INITIAL_READER_VERSION}"
    )
    rows = database.execute(
        f"""SELECT id, verdict, symbol, x0, y0, x1, y1, document, page, digest, width, height,
        {version_columns} FROM decisions WHERE ended IS NULL ORDER BY id"""
    )
    origins = _read_page_origins(database)
    decisions = []
    for decision_id, verdict, symbol_id, x0, y0, x1, y1, *key_fields in rows:
        document, page_number, digest, width, height, *versions = key_fields
        origin = origins.get((document, page_number, digest), ())
        page_key = PageKey(document, page_number, digest, (width, height), *versions, *origin)
        decisions.append(Decision(verdict, symbol_id, page_key, (x0, y0, x1, y1), decision_id))
    return tuple(decisions)


def _get_identity(key: PageKey) -> tuple[str, int, str, str, int]:
    return key.document, key.page, key.digest, key.content_digest, key.reader_version


def _get_home(database: Database) -> str:
    return replace_surrogates(database.path.parent.as_posix())


def _save_page_origin(database: Database, key: PageKey) -> None:
    row = (key.document, key.page, key.digest, _get_home(database), json.dumps(sorted(key.copies)))
    database.execute("REPLACE INTO page_origins VALUES (?, ?, ?, ?, ?)", row)


def _read_page_origins(database: Database) -> dict[tuple[str, int, str], tuple[Any, ...]]:
    """Return the `copies` and `relocated_document` of page keys, by document, page number and digest."""
    if not _has_current_format(database):
        return {}

    def relocate_document(document: str, home: str) -> str:
        posix_document = document if document.startswith("/") else document.replace("\\", "/")
        return replace_surrogates(str(rebase_path(posix_document, home, database.path.parent)))

    origins = {}
    for document, page_number, digest, home, copies_json in database.execute("SELECT * FROM page_origins"):
        copies = set(map(tuple, json.loads(copies_json)))
        relocated_document = ""
        if home != _get_home(database):
            copies |= {(relocate_document(copy, home), number) for copy, number in copies}
            relocated_document = relocate_document(document, home)
        origins[document, page_number, digest] = frozenset(copies), relocated_document
    return origins
