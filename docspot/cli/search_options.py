"""Parsing of the search options: `--in`, the queries, and the filters."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from docspot.archive import Archive
from docspot.cli.options import open_index
from docspot.cli.output import exit_if_skipped, show_progress
from docspot.errors import UsageError

if TYPE_CHECKING:
    from docspot.search.filters import Narrowing
    from docspot.search.queries import Query

InOption = Annotated[
    list[Path] | None,
    typer.Option("--in", metavar="PATH...", readable=False, help="Search these paths without a saved index."),
]


class VariadicInCommand(TyperCommand):
    """A command whose `--in` takes all values up to the next option, as `--in *.pdf` requires."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        expanded_arguments: list[str] = []
        for argument in args:
            if expanded_arguments[-2:-1] == ["--in"] and not argument.startswith("-"):
                expanded_arguments.append("--in")
            expanded_arguments.append(argument)
        return super().parse_args(ctx, expanded_arguments)


@contextmanager
def open_search_archive(
    index_path: Path, input_paths: Sequence[Path] | None, jobs: int | None, password: str | None
) -> Iterator[tuple[Archive, list[str]]]:
    """Open the saved index, or build a temporary index of `input_paths` if there are any.

    Yields:
        The archive, and the reason for each input file that was skipped.
    """
    if not input_paths:
        with open_index(index_path, jobs, password) as archive:
            yield archive, []
        return
    with Archive.temporary(jobs=jobs, password=password) as archive:
        with show_progress() as progress:
            result = archive.add(input_paths, progress=progress)
        skip_reasons = [item.reason for item in result.skipped]
        if not result.pages:
            no_input_message = "--in names no drawing. Pass drawings, or directories that contain them."
            exit_if_skipped(skip_reasons or [no_input_message], has_results=False)
        yield archive, skip_reasons


def parse_queries(
    query_texts: Sequence[str], extra_examples: Sequence[str], counter_examples: Sequence[str]
) -> list[Query]:
    """Parse the QUERY arguments, and add the values of `--also` and `--not` to a single query."""
    from docspot.search.queries import normalize_queries, parse_example

    queries = normalize_queries(map(parse_example, query_texts))
    if not (extra_examples or counter_examples):
        return queries
    if len(queries) != 1:
        raise UsageError(
            f"--also and --not require one QUERY, got {len(queries)}. "
            "For several symbols, use a library directory."
        )
    (query,) = queries
    return [
        replace(
            query,
            examples=(*query.examples, *map(parse_example, extra_examples)),
            counter_examples=(*query.counter_examples, *map(parse_example, counter_examples)),
        )
    ]


def parse_range(text: str | None) -> tuple[float, float] | None:
    """Parse `MIN-MAX`. An omitted minimum is 0, and an omitted maximum is infinity."""
    if text is None:
        return None
    try:
        minimum, maximum = text.split("-")
        return float(minimum or 0), float(maximum or "inf")
    except ValueError:
        raise UsageError(
            f"{text} is not a range. Use MIN-MAX, such as 0.8-1.2, or 0.8- for no maximum."
        ) from None


def parse_tolerance(text: str) -> tuple[str, float]:
    """Parse `NAME=AMOUNT` into an attribute name and its tolerance."""
    name, _, amount = text.rpartition("=")
    try:
        return name, float(amount if name else "")
    except ValueError:
        raise UsageError(f"{text} is not a tolerance. Use NAME=AMOUNT, such as length=0.5.") from None


def add_area_filters(
    narrowing: Narrowing, named_areas: Sequence[str], excluded_areas: Sequence[str], areas_path: Path | None
) -> Narrowing:
    """Return `narrowing` with the areas of `--area`, `--exclude` and `--areas`."""
    from docspot.search.filters import parse_area, parse_named_area, read_areas

    named_in_file, excluded_in_file = read_areas(areas_path) if areas_path else ([], [])
    return replace(
        narrowing,
        areas=[*map(parse_named_area, named_areas), *named_in_file],
        excluded=[*map(parse_area, excluded_areas), *excluded_in_file],
    )
