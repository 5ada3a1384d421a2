"""A CSV file with one row per accepted hit."""

import csv
from pathlib import Path

from docspot.archive.archive import Archive
from docspot.report.exports.rows import HIT_COLUMNS, Cell, iter_hit_rows
from docspot.search.results import Spotted

_FORMULA_PREFIXES = ("=", "+", "-", "@")


def write_csv(path: Path, spotted: Spotted, archive: Archive) -> list[str]:
    """Write the hits as UTF-8 with a byte order mark, which Excel needs to detect the encoding."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HIT_COLUMNS)
        writer.writerows(map(_escape_formula, row) for row in iter_hit_rows(spotted.hits))
    return []


def _escape_formula(cell: Cell) -> Cell:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_PREFIXES) else cell
