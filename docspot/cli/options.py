"""Options that several commands share."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from docspot.archive import Archive
from docspot.archive.notices import describe_incomplete_documents
from docspot.cli.output import OutputFormat
from docspot.errors import UsageError

DEFAULT_INDEX_PATH = Path("index.docspot")
MAX_PAGE_NUMBER = 10_000_000  # a larger number is a typing error, and its range would exhaust memory
_PAGE_RANGE = re.compile(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?")

# Typer does not resolve `type` statements, so these aliases are assignments.
IndexOption = Annotated[
    Path, typer.Option("--index", "-i", envvar="DOCSPOT_INDEX", metavar="FILE", help="The index file.")
]
FormatOption = Annotated[OutputFormat, typer.Option("--format", help="The output format.")]
JobsOption = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", envvar="DOCSPOT_JOBS", min=1, metavar="N", help="CPU cores to use; by default, all."
    ),
]
PasswordOption = Annotated[
    str | None,
    typer.Option(
        "--password", envvar="DOCSPOT_PASSWORD", help="The password of protected PDFs. It is never stored."
    ),
]


def open_index(index_path: Path, jobs: int | None = None, password: str | None = None) -> Archive:
    """Open an existing index for a search, and warn if it has files that are not fully indexed."""
    archive = Archive.open(index_path, create=False, jobs=jobs, password=password)
    archive.log_notices(describe_incomplete_documents(archive.repository))
    return archive


def parse_page_numbers(page_lists: Sequence[str] | None) -> list[int]:
    """Return the sorted, distinct page numbers in the values of `--pages`, such as `2,5-7`."""
    if not page_lists:
        return []
    text = ",".join(page_lists)
    page_numbers: set[int] = set()
    for page_range in text.split(","):
        match = _PAGE_RANGE.fullmatch(page_range)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= MAX_PAGE_NUMBER:
            raise UsageError(f"{text} is not a list of pages. Use page numbers from 1, such as 2,5-7.")
        page_numbers.update(range(first, last + 1))
    return sorted(page_numbers)
