"""`docspot index`, `docspot info` and `docspot remove`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from docspot.archive import Archive
from docspot.archive.index_info import IndexInfo, serialize_index_info, serialize_page_info
from docspot.cli.options import (
    DEFAULT_INDEX_PATH,
    FormatOption,
    IndexOption,
    JobsOption,
    PasswordOption,
    parse_page_numbers,
)
from docspot.cli.output import (
    OutputFormat,
    exit_if_skipped,
    format_count,
    format_path,
    print_json,
    print_lines,
    print_message,
    print_records,
    print_table,
    show_progress,
)
from docspot.errors import build_open_error
from docspot.indexing.results import IndexingResult
from docspot.parallel.executor import Limits
from docspot.storage.page_repository import PageInfo

PathsArgument = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Files and directories.", readable=False)
]


def run_index(
    paths: PathsArgument,
    index_path: IndexOption = DEFAULT_INDEX_PATH,
    model_path: Annotated[
        Path | None,
        typer.Option("--model", metavar="FILE", help="A model from `docspot learn`, for a new index."),
    ] = None,
    password: PasswordOption = None,
    jobs: JobsOption = None,
    scheduler_address: Annotated[
        str | None,
        typer.Option("--scheduler", metavar="ADDRESS", help="Analyse the pages on this Dask cluster."),
    ] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Retry skipped files, even if unchanged.")] = False,
    restore: Annotated[
        bool, typer.Option("--restore", help="Restore documents and pages that `remove` removed.")
    ] = False,
    timeout_seconds: Annotated[
        float, typer.Option("--timeout", metavar="SECONDS", min=1, help="Skip a page that takes longer.")
    ] = Limits.seconds,
    max_memory_gigabytes: Annotated[
        float, typer.Option("--memory", metavar="GB", min=0.5, help="Skip a page that needs more memory.")
    ] = Limits.gigabytes,
) -> None:
    """Index drawings or graphs. Run it again to update added, changed, moved and deleted files."""
    if not any(map(os.path.exists, [index_path, *paths])):  # a mistyped path must not create an empty index
        reasons = [str(build_open_error(path, FileNotFoundError())) for path in paths]
        exit_if_skipped(reasons, has_results=False)
    try:
        with Archive.open(index_path, jobs=jobs, password=password) as archive, show_progress() as progress:
            result = archive.add(
                paths,
                model=model_path,
                scheduler=scheduler_address,
                limits=Limits(timeout_seconds, max_memory_gigabytes),
                retry=retry,
                restore=restore,
                progress=progress,
            )
            info = archive.info()
    except KeyboardInterrupt:
        print_message("Stopped. Finished pages are kept. Run the same command to resume.")
        raise
    has_results = bool(result.pages or result.deleted)
    if has_results or not result.skipped:
        contents = f"{format_count(info.pages, 'page')} of {format_count(info.documents, 'file')}"
        print_lines(f"{_summarize_indexing(result)} {format_path(info.path)} holds {contents}.")
    exit_if_skipped([item.reason for item in result.skipped], has_results=has_results)


def run_info(
    index_path: IndexOption = DEFAULT_INDEX_PATH,
    list_pages: Annotated[bool, typer.Option("--pages", help="List every page.")] = False,
    read_sheets: Annotated[
        bool,
        typer.Option("--sheets", help="List every page, after OCR of title blocks that have no text layer."),
    ] = False,
    output_format: FormatOption = OutputFormat.TABLE,
) -> None:
    """Show the contents of an index, and which files were skipped and why."""
    with Archive.open(index_path, create=False) as archive:
        if read_sheets:
            with show_progress("Reading title blocks") as progress:
                pages = archive.read_sheet_names(progress=progress)
            _print_pages(pages, output_format)
        elif list_pages:
            _print_pages(archive.pages(), output_format)
        elif output_format is OutputFormat.TABLE:
            _print_index_summary(archive.info())
        else:
            print_json(serialize_index_info(archive.info()))


def run_remove(
    paths: PathsArgument,
    index_path: IndexOption = DEFAULT_INDEX_PATH,
    page_lists: Annotated[
        list[str] | None, typer.Option("--pages", "--page", metavar="2,5-7", help="Remove only these pages.")
    ] = None,
) -> None:
    """Remove documents or pages from an index. Later runs skip them; the files are not modified."""
    page_numbers = parse_page_numbers(page_lists)
    with Archive.open(index_path, create=False) as archive:
        result = archive.remove(paths, page_numbers)
    if result.pages:
        print(f"Removed {format_count(result.pages, 'page')} of {format_count(result.documents, 'file')}.")
    elif result.documents:
        print("That was already removed or skipped. It remains excluded from the index.")
    exit_if_skipped([item.reason for item in result.skipped], has_results=result.documents > 0)


def _summarize_indexing(result: IndexingResult) -> str:
    file_counts = {
        "new": result.added,
        "changed": result.changed,
        "moved": result.moved,
        "deleted": result.deleted,
        "skipped": len({item.document for item in result.skipped}),
    }
    file_summary = ", ".join(f"{count:,} {label}" for label, count in file_counts.items() if count)
    if not (file_summary or result.analyzed):
        return "Nothing has changed."
    details = f" (files: {file_summary})" if file_summary else ""
    return f"Indexed {format_count(result.analyzed, 'page')}{details}."


def _print_pages(pages: Sequence[PageInfo], output_format: OutputFormat) -> None:
    if output_format is not OutputFormat.TABLE:
        print_records(map(serialize_page_info, pages), output_format)
        return
    rows = (
        (
            format_path(page.document),
            page.page,
            "{:g} x {:g}".format(*page.page_size),
            round(page.dpi) if page.dpi else "",
            page.sheet_number,
            page.sheet_title,
        )
        for page in pages
    )
    print_table(["Document", "Page", "Size", "dpi", "Sheet", "Title"], rows)


def _print_index_summary(info: IndexInfo) -> None:
    lines = [
        f"Index      {format_path(info.path)} ({info.bytes / 1e6:,.1f} MB, format {info.format_version})",
        f"Contents   {info.kind or 'empty'}",
        f"Documents  {info.documents:,}",
        f"Pages      {info.pages:,}",
    ]
    if info.unfinished:
        files = format_count(info.unfinished, "file")
        lines.append(f"Pending    {files}, which `docspot index` has not finished")
    for heading, items in (("Skipped", info.skipped), ("Removed", info.removed)):
        if items:
            lines += ["", f"{heading} ({len(items):,})", *(f"  {item.reason}" for item in items)]
    print_lines(*lines)
