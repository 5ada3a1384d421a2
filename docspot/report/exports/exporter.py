"""Selects the export format by file extension, and writes the file atomically."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from docspot.archive.archive import Archive
from docspot.errors import DocspotError, UsageError
from docspot.utils.atomic_file import create_draft_file

if TYPE_CHECKING:
    from docspot.search.results import Spotted

type Writer = Callable[[Path, Spotted, Archive], list[str]]
"""Writes one format, and returns notices for the user."""

# Writers are named by strings, so that a format's library is imported only when that format is used.
_WRITER_NAMES = {
    ".csv": "docspot.report.exports.csv_writer:write_csv",
    ".xlsx": "docspot.report.exports.xlsx_writer:write_xlsx",
    ".pdf": "docspot.report.exports.pdf_writer:write_pdf",
    ".json": "docspot.report.exports.coco_writer:write_coco",
    ".html": "docspot.report.exports.html_writer:write_html",
}
EXPORT_EXTENSIONS = tuple(_WRITER_NAMES)


def validate_export_path(path: str | os.PathLike[str], archive: Archive) -> None:
    """Raise UsageError if `export` would reject `path`. Call it before a search, to fail early."""
    source_paths = (
        {archive.path, *(page.document for page in archive.pages())} if os.path.exists(path) else ()
    )
    validate_destination(Path(path), EXPORT_EXTENSIONS, source_paths, archive.password)


def validate_destination(
    path: Path, extensions: Sequence[str], source_paths: Collection[Path], password: str | None
) -> None:
    """Raise UsageError unless `path` has one of `extensions`, and replaces no source and no drawing."""
    if path.suffix.lower() not in extensions:
        raise UsageError(f"{path} names no export format. Use one of the extensions {', '.join(extensions)}.")
    if path.is_dir():
        raise UsageError(f"{path} is a directory. Give the export another name.")
    if path.exists() and _is_protected_file(path, source_paths, password):
        raise UsageError(f"{path} is a drawing or an index, which is never overwritten. Choose another name.")


def export(path: str | os.PathLike[str], spotted: Spotted, archive: Archive) -> list[str]:
    """Write `spotted` atomically in the format that `path` names, and return notices for the user."""
    validate_export_path(path, archive)
    path = Path(path)
    spotted = _name_sheets(spotted, archive)
    write_file: Writer = resolve_name(_WRITER_NAMES[path.suffix.lower()])
    return write_atomically(path, lambda draft_path: write_file(draft_path, spotted, archive))


def write_atomically(path: Path, write_file: Callable[[Path], list[str]]) -> list[str]:
    """Call `write_file` with a temporary path, rename that to `path`, and return the writer's notices."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with create_draft_file(path.parent) as temporary_path:
            notices = write_file(temporary_path)
            temporary_path.replace(path)
    except OSError as error:
        raise DocspotError(
            f"{path} cannot be written ({error.strerror}). Close it if it is open, or choose another path."
        ) from error
    return notices


def _name_sheets(spotted: Spotted, archive: Archive) -> Spotted:
    """Return `spotted` after OCR of the unread title blocks of the pages that have hits."""
    hits = spotted.hits
    named_pages = archive.read_sheet_names([page for page, _ in hits.group_by_page()])
    pages = {**hits.pages, **{page.id: page for page in named_pages}}
    return replace(
        spotted, hits=replace(hits, pages=pages), near_misses=replace(spotted.near_misses, pages=pages)
    )


def _is_protected_file(path: Path, source_paths: Collection[Path], password: str | None) -> bool:
    """Return whether `path` is one of `source_paths`, or a PDF that is not an earlier export."""
    if any(os.path.exists(source_path) and path.samefile(source_path) for source_path in source_paths):
        return True
    if path.suffix.lower() != ".pdf" or not path.stat().st_size:
        return False
    from docspot.readers.loader import is_exported_file

    return not is_exported_file(path, password)
