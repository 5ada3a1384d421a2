"""An Excel workbook with the totals by symbol, page, area and tag, and with every hit."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import xlsxwriter

from docspot.archive.archive import Archive
from docspot.errors import UsageError
from docspot.report.exports.rows import HIT_COLUMNS, Cell, build_page_rows, build_total_rows, iter_hit_rows
from docspot.search.results import Spotted
from docspot.utils.naming import replace_surrogates

MAX_ROWS = 1_048_575  # below the header of an Excel worksheet
MIN_COLUMN_WIDTH = 10  # characters
MAX_COLUMN_WIDTH = 60  # a long path must not push the numbers off the screen
COLUMN_PADDING = 4


class Worksheet(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Iterable[Sequence[Cell]]


def write_xlsx(path: Path, spotted: Spotted, archive: Archive) -> list[str]:
    """Write the workbook. The worksheets by area and by tag are included only if a hit has one."""
    if len(spotted.hits) > MAX_ROWS:
        raise UsageError(
            f"Excel holds {MAX_ROWS:,} rows, too few for {len(spotted.hits):,} hits. Export them as .csv."
        )
    total_columns = "symbol", "count", "near misses (not counted)"
    worksheets = [Worksheet("Totals", total_columns, build_total_rows(spotted))]
    if spotted.notices:
        worksheets.append(Worksheet("Notices", ("notice",), ([notice] for notice in spotted.notices)))
    worksheets.append(Worksheet("By sheet", ("sheet", *spotted.counts), build_page_rows(spotted)))
    for grouping in ("area", "tag"):
        rows = sorted((symbol, group, count) for (symbol, group), count in spotted.count_by(grouping).items())
        if any(group for _, group, _ in rows):
            worksheets.append(Worksheet(f"By {grouping}", ("symbol", grouping, "count"), rows))
    write_workbook(path, [*worksheets, Worksheet("Hits", HIT_COLUMNS, iter_hit_rows(spotted.hits))])
    return []


def write_workbook(path: Path, worksheets: Iterable[Worksheet]) -> None:
    """Write `worksheets`. A string is never stored as a formula or a number."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"constant_memory": True, "tmpdir": path.parent}) as workbook:
        for worksheet in worksheets:
            _add_worksheet(workbook, *worksheet)
    path.write_bytes(buffer.getvalue())


def _add_worksheet(
    workbook: xlsxwriter.Workbook, title: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> None:
    worksheet = workbook.add_worksheet(title)
    header_format = workbook.add_format({"bold": True, "bottom": 1, "bg_color": "#eef0f4"})
    text_format = workbook.add_format({"num_format": "@"})  # so that "007" is still text after an edit
    for column_index, name in enumerate(header):
        worksheet.write_string(0, column_index, replace_surrogates(name), header_format)
    text_widths = [len(name) for name in header]
    row_index = 0
    for row_index, row in enumerate(rows, 1):
        for column_index, cell in enumerate(row):
            if not isinstance(cell, str):
                worksheet.write(row_index, column_index, cell)
            elif cell:
                worksheet.write_string(row_index, column_index, replace_surrogates(cell), text_format)
                text_widths[column_index] = max(text_widths[column_index], len(cell))
    worksheet.freeze_panes(1, 1)
    worksheet.autofilter(0, 0, row_index, len(header) - 1)
    for column_index, text_width in enumerate(text_widths):
        column_width = min(max(text_width + COLUMN_PADDING, MIN_COLUMN_WIDTH), MAX_COLUMN_WIDTH)
        worksheet.set_column(column_index, column_index, column_width)
