"""`docspot legend`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from docspot.archive import Archive
from docspot.cli.options import (
    DEFAULT_INDEX_PATH,
    FormatOption,
    IndexOption,
    JobsOption,
    PasswordOption,
    open_index,
)
from docspot.cli.output import (
    OutputFormat,
    format_count,
    format_path,
    print_message,
    print_records,
    print_table,
    show_progress,
)
from docspot.search.legends.library_writer import validate_library_directory

if TYPE_CHECKING:
    from docspot.legend.rows import LegendRow

DEFAULT_LIBRARY_DIRECTORY = Path("legend")


def run_legend(
    reference: Annotated[
        str | None,
        typer.Argument(
            metavar="[FILE[#PAGE][@BOX]]",
            help="A drawing, one page, or the legend's box as `x0,y0,x1,y1`. By default, the indexed pages.",
        ),
    ] = None,
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIRECTORY", help="A new or empty directory for the library.")
    ] = DEFAULT_LIBRARY_DIRECTORY,
    index_path: IndexOption = DEFAULT_INDEX_PATH,
    output_format: FormatOption = OutputFormat.TABLE,
    jobs: JobsOption = None,
    password: PasswordOption = None,
) -> None:
    """Turn a legend into a library of named symbols, which `docspot spot DIRECTORY` counts."""
    validate_library_directory(output_directory)
    with (
        open_index(index_path, jobs, password)
        if reference is None
        else Archive.temporary(jobs=jobs, password=password) as archive,
        show_progress("Reading legends") as progress,
    ):
        legend = archive.legend(reference, output_directory, progress=progress)
    if output_format is OutputFormat.TABLE:
        rows = ((format_path(row.document), row.page, row.name) for row in legend.rows)
        print_table(["Document", "Page", "Symbol"], rows)
    else:
        print_records(map(_serialize_row, legend.rows), output_format)
    names_by_kind = defaultdict(list)
    for row in legend.uncountable_rows:
        names_by_kind[row.kind].append(row.name)
    for kind, names in names_by_kind.items():
        print_message(f"Not countable ({kind}): {'; '.join(names)}")
    print_message(
        f"Wrote {format_count(len(legend.rows), 'symbol')} to {format_path(output_directory)}. "
        "Check the images, then pass that directory to `docspot spot`."
    )


def _serialize_row(row: LegendRow) -> dict[str, Any]:
    box = [round(coordinate, 2) for coordinate in row.box]
    return {"name": row.name, "document": row.document, "page": row.page, "box": box}
