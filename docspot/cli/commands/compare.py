"""`docspot compare`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from docspot.archive import Archive
from docspot.cli.options import DEFAULT_INDEX_PATH, FormatOption, JobsOption, PasswordOption
from docspot.cli.output import (
    OutputFormat,
    exit_if_skipped,
    format_count,
    format_path,
    print_lines,
    print_message,
    print_records,
    print_table,
    show_progress,
)
from docspot.cli.search_options import parse_queries
from docspot.errors import UsageError
from docspot.jit.startup import preload_numba
from docspot.report.output_directory import validate_output_directory

if TYPE_CHECKING:
    from docspot.comparison.results import Comparison

DEFAULT_OUTPUT_DIRECTORY = Path("docspot-changes")


def run_compare(
    old: Annotated[
        str, typer.Argument(metavar="OLD", help="The old revision: a file, a directory or `FILE#PAGE`.")
    ],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The new revision.")],
    query_texts: Annotated[
        list[str] | None,
        typer.Option(
            "--symbols", metavar="QUERY", help="Also compare these symbols: a crop, a box or a library."
        ),
    ] = None,
    use_saved: Annotated[
        bool, typer.Option("--saved", help="Also compare the symbols that `serve` saved for the index.")
    ] = False,
    index_path: Annotated[
        Path,
        typer.Option("--index", "-i", envvar="DOCSPOT_INDEX", metavar="FILE", help="The index of --saved."),
    ] = DEFAULT_INDEX_PATH,
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIRECTORY", help="The output directory for overlays.")
    ] = DEFAULT_OUTPUT_DIRECTORY,
    no_overlays: Annotated[bool, typer.Option("--no-overlays", help="Write no images.")] = False,
    export_paths: Annotated[
        list[Path] | None,
        typer.Option("--export", metavar="FILE", help="Write a marked .pdf, or an .xlsx file."),
    ] = None,
    output_format: FormatOption = OutputFormat.TABLE,
    jobs: JobsOption = None,
    password: PasswordOption = None,
) -> None:
    """List the sheets, regions and symbols that differ between two revisions."""
    if query_texts and use_saved:
        raise UsageError("Pass either --symbols or --saved, not both.")
    if not no_overlays:
        validate_output_directory(output_directory)
    preload_numba()
    if export_paths:
        from docspot.report.changes.exports import export_comparison, validate_export_path

        for path in export_paths:
            validate_export_path(path, password)
    symbols = parse_queries(query_texts, (), ()) if query_texts else None
    if use_saved:
        with Archive.open(index_path, create=False, jobs=jobs, password=password) as archive:
            symbols = archive.load_saved_queries()
    with Archive.temporary(jobs=jobs, password=password) as archive, show_progress() as progress:
        comparison = archive.compare(old, new, symbols, overlays=not no_overlays, progress=progress)

    if output_format is OutputFormat.TABLE:
        _print_summary(comparison)
    else:
        print_records(comparison.iter_records(), output_format)
    if not any(item.old and item.new for item in comparison.sheets):
        print_message(
            f"{old} and {new} are unrelated: no sheet of one is a revision of a sheet of the other."
        )
    for path in export_paths or ():
        for notice in export_comparison(path, comparison, password):
            print_message(notice)
        print_message(f"Exported to {format_path(path)}.")
    if not no_overlays:
        from docspot.report.changes.overlays import write_overlays

        with show_progress() as progress:
            image_paths = write_overlays(comparison, output_directory, progress, jobs)
        if image_paths:
            print_message(
                f"Wrote {format_count(len(image_paths), 'overlay')} to {format_path(output_directory)}."
            )
    exit_if_skipped(comparison.skipped)


def _print_summary(comparison: Comparison) -> None:
    from docspot.report.changes import rows

    print_table([name.capitalize() for name in rows.SHEET_COLUMNS], rows.iter_sheet_rows(comparison))
    sheet_counts = Counter(item.change for item in comparison.sheets)
    print_lines(
        "", "Sheets: " + ", ".join(f"{count:,} {change}" for change, count in sorted(sheet_counts.items()))
    )
    if comparison.symbol_names:
        print_lines("")
        print_table([name.capitalize() for name in rows.COUNT_COLUMNS], rows.iter_count_rows(comparison))
