"""Terminal output: results go to standard output, and progress and messages to standard error.

File and symbol names are never interpreted as markup or terminal control sequences.
"""

import json
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from docspot.utils.progress import Progress, ProgressCallback, ignore_progress

if TYPE_CHECKING:
    import rich.progress

EXIT_FAILURE = 1
EXIT_PARTIAL_SUCCESS = 3  # the command finished, but skipped some files or queries
EXIT_INTERRUPTED = 130

# A terminal executes control characters, and lone surrogates cannot be encoded.
_UNPRINTABLE_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_STAGE_LABELS = {
    "checking": "Checking files",
    "indexing": "Indexing pages",
    "grouping": "Grouping pages",
    "searching": "Searching pages",
    "reading": "Reading text",
    "loading": "Reading sheets",
    "comparing": "Comparing sheets",
    "drawing": "Drawing overlays",
}


class OutputFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    JSON_LINES = "jsonl"


class MessageLogHandler(logging.Handler):
    """Prints the library's log records as messages."""

    def emit(self, record: logging.LogRecord) -> None:
        print_message(record.getMessage())


def escape_unprintable(value: object) -> str:
    """Return `value` as a string, with backslash escapes for control characters and surrogates."""
    return _UNPRINTABLE_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], str(value))


def format_count(count: int, noun: str) -> str:
    """Return the count with its noun, such as "1 page" or "2 pages"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_path(path: str | os.PathLike[str]) -> str:
    """Return `path` relative to the working directory if it is inside it, and otherwise unchanged."""
    path = Path(path)
    working_directory = Path.cwd()
    return str(path.relative_to(working_directory) if path.is_relative_to(working_directory) else path)


def print_message(message: str) -> None:
    """Print one line to standard error."""
    print(escape_unprintable(message), file=sys.stderr, flush=True)


def print_lines(*lines: str) -> None:
    """Print lines of a result to standard output."""
    print("\n".join(map(escape_unprintable, lines)))


def print_json(value: Any) -> None:
    """Print `value` as one line of JSON, with paths as strings."""
    print(json.dumps(value, default=os.fspath, ensure_ascii=False))


def print_records(records: Iterable[Mapping[str, Any]], output_format: OutputFormat) -> None:
    """Print one line for each record in the JSON Lines format, and otherwise one JSON array."""
    if output_format is OutputFormat.JSON_LINES:
        for record in records:
            print_json(record)
    else:
        print_json(list(records))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print a table with right-aligned numeric columns and no truncation.

    `rich.table` is not used because it takes seconds for 10,000 rows.
    """
    from rich.cells import cell_len

    columns = []
    for values in zip(headers, *rows, strict=True):
        cells = [escape_unprintable(value) for value in values]
        widths = [cell_len(cell) for cell in cells]
        column_width = max(widths)
        is_numeric = any(isinstance(value, int | float) for value in values)
        pad_cell = str.rjust if is_numeric else str.ljust
        columns.append(
            [
                pad_cell(cell, len(cell) + column_width - width)
                for cell, width in zip(cells, widths, strict=True)
            ]
        )
    header_line, *body_lines = ("   ".join(cells) for cells in zip(*columns, strict=True))
    title_lines = [escape_unprintable(title)] if title else []
    lines = [*title_lines, header_line, "─" * cell_len(header_line), *body_lines]
    print("\n".join(line.rstrip() for line in lines))


@contextmanager
def show_progress(label: str | None = None) -> Iterator[ProgressCallback]:
    """Yield a callback that draws a progress bar if standard error is a terminal.

    The bar appears at the first call and is erased on exit. `label` replaces the name of each stage.
    """
    with ExitStack() as stack:
        progress_bar: rich.progress.Progress | None = None
        current_stage = None

        def update_progress_bar(progress: Progress) -> None:
            nonlocal progress_bar, current_stage
            if progress_bar is None:
                progress_bar = stack.enter_context(_create_progress_bar())
            if current_stage != progress.stage:
                for task_id in progress_bar.task_ids:
                    progress_bar.remove_task(task_id)
                progress_bar.add_task(label or _STAGE_LABELS[progress.stage])
                current_stage = progress.stage
            progress_bar.update(progress_bar.task_ids[0], completed=progress.done, total=progress.total)

        yield update_progress_bar if sys.stderr.isatty() else ignore_progress


def _create_progress_bar() -> rich.progress.Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        "left",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=300,
    )


def exit_if_skipped(skip_reasons: Sequence[str], *, has_results: bool = True) -> None:
    """If there are `skip_reasons`, print them and exit: with status 3 if `has_results`, and otherwise 1."""
    for reason in skip_reasons:
        print_message(reason)
    if skip_reasons:
        raise typer.Exit(EXIT_PARTIAL_SUCCESS if has_results else EXIT_FAILURE)
