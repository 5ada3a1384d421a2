"""Reverts and replays the steps of a review file. Each function runs inside a write transaction."""

from dataclasses import dataclass
from typing import Any

from docspot.errors import UsageError
from docspot.storage.connection import Database
from docspot.storage.schema import REVIEW_VERSIONED_TABLES

_LIVE_SYMBOL_IDS = "SELECT id FROM symbols WHERE ended IS NULL"
_INTEGRITY_VIOLATION = f"""
    SELECT 1 FROM examples WHERE ended IS NULL AND symbol NOT IN ({_LIVE_SYMBOL_IDS})
    UNION SELECT 1 FROM symbol_edits WHERE ended IS NULL AND symbol NOT IN ({_LIVE_SYMBOL_IDS})
    UNION SELECT 1 FROM decisions WHERE ended IS NULL AND symbol NOTNULL
        AND symbol NOT IN ({_LIVE_SYMBOL_IDS})
    UNION SELECT 1 FROM symbols WHERE ended IS NULL
        AND id NOT IN (SELECT symbol FROM examples WHERE ended IS NULL AND NOT counter)"""


@dataclass(frozen=True)
class RevertedStep:
    """The changes of a step that is no longer in the file. The dictionaries are keyed by table."""

    label: str
    inserted_rows: dict[str, list[tuple[Any, ...]]]
    deleted_ids: dict[str, list[int]]


def revert_step(database: Database, step_id: int | None) -> RevertedStep | None:
    """Revert the step `step_id`, by default the last. Return None if there is no such step.

    Raises:
        UsageError: A later step has changed or refers to its rows. The caller must roll back.
    """
    sql = "SELECT id, label FROM steps WHERE id = ?1 OR ?1 IS NULL ORDER BY id DESC LIMIT 1"
    if not (rows := database.execute(sql, (step_id,))):
        return None
    [(step_id, label)] = rows
    step = RevertedStep(label, {}, {})
    has_dependent_step = False
    for table in REVIEW_VERSIONED_TABLES:
        sql = f"SELECT 1 FROM {table} WHERE made = ?1 AND ended > ?1"
        has_dependent_step |= bool(database.execute(sql, (step_id,)))
        sql = f"DELETE FROM {table} WHERE made = ? RETURNING *"
        step.inserted_rows[table] = database.execute(sql, (step_id,))
        sql = f"UPDATE {table} SET ended = NULL WHERE ended = ? RETURNING id"
        step.deleted_ids[table] = [row_id for (row_id,) in database.execute(sql, (step_id,))]
    database.execute("DELETE FROM steps WHERE id = ?", (step_id,))
    has_later_step = database.execute("SELECT 1 FROM steps WHERE id > ? LIMIT 1", (step_id,))
    if has_dependent_step or (has_later_step and database.execute(_INTEGRITY_VIOLATION)):
        raise UsageError(f'A later step depends on "{label}". Undo it first, in the tab that made it.')
    return step


def replay_step(database: Database, step: RevertedStep) -> None:
    """Apply `step` as the last step. Its rows keep their ids, which AUTOINCREMENT never reuses."""
    step_id = database.insert_row("INSERT INTO steps (label) VALUES (?)", (step.label,))
    for table in REVIEW_VERSIONED_TABLES:
        for row in step.inserted_rows[table]:
            row_id = database.insert_row(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
            database.execute(f"UPDATE {table} SET made = ? WHERE id = ?", (step_id, row_id))
        database.execute_many(
            f"UPDATE {table} SET ended = ? WHERE id = ?",
            [(step_id, row_id) for row_id in step.deleted_ids[table]],
        )
