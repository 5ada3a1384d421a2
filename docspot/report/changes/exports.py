"""Exports a comparison as a marked PDF or as a workbook."""

import os
from functools import partial
from pathlib import Path

from docspot.comparison.results import Comparison, SheetComparison
from docspot.readers.loader import render_region
from docspot.report.changes import rows
from docspot.report.exports.exporter import validate_destination, write_atomically
from docspot.report.exports.pdf_writer import (
    DEFAULT_DPI,
    MAX_IMAGE_SIDE,
    AnnotatedPage,
    Annotation,
    write_annotated_pages,
)
from docspot.report.exports.xlsx_writer import Worksheet, write_workbook
from docspot.report.rendering.palette import CHANGE_COLORS

EXPORT_EXTENSIONS = ".pdf", ".xlsx"


def validate_export_path(path: str | os.PathLike[str], password: str | None = None) -> None:
    """Raise UsageError if `export_comparison` would reject `path`. Call it first, to fail early."""
    validate_destination(Path(path), EXPORT_EXTENSIONS, (), password)


def export_comparison(
    path: str | os.PathLike[str], comparison: Comparison, password: str | None = None
) -> list[str]:
    """Write `comparison` atomically in the format that `path` names, and return notices for the user."""
    validate_export_path(path, password)
    if Path(path).suffix.lower() == ".pdf":
        return write_atomically(Path(path), partial(_write_pdf, comparison, password))
    return write_atomically(Path(path), partial(_write_xlsx, comparison))


def _write_pdf(comparison: Comparison, password: str | None, path: Path) -> list[str]:
    """Write the new revision's sheets, and then the removed ones."""
    labels = rows.label_sheets(comparison)
    pages = []
    for item in comparison.sheets:
        sheet = item.sheet
        width, height = (side / (sheet.dpi or DEFAULT_DPI) for side in sheet.page_size)
        page = AnnotatedPage(
            document=sheet.document,
            page=sheet.page,
            page_size=sheet.page_size,
            size_in_inches=(width, height),
            label=f"{sheet.number or labels[sheet]} ({item.change})",
            annotations=_list_annotations(item),
            is_source_unchanged=True,
            render=partial(render_region, sheet.document, sheet.page, None, MAX_IMAGE_SIDE, password),
        )
        pages.append(page)
    return write_annotated_pages(path, pages, password)


def _list_annotations(item: SheetComparison) -> list[Annotation]:
    annotations = [
        Annotation(
            region.box, CHANGE_COLORS[region.change], f"region {region.change}", f"region {region.change}"
        )
        for region in item.regions
    ]
    if not (item.old and item.new):
        text = f"sheet {item.change}"
        annotations.append(Annotation((0, 0, *item.sheet.page_size), CHANGE_COLORS[item.change], text, text))
    return annotations + [
        Annotation(
            symbol.box, CHANGE_COLORS[symbol.change], symbol.symbol, rows.describe_symbol_change(symbol)
        )
        for symbol in item.symbol_changes
    ]


def _write_xlsx(comparison: Comparison, path: Path) -> list[str]:
    worksheets = [
        Worksheet("Sheets", rows.SHEET_COLUMNS, rows.iter_sheet_rows(comparison)),
        Worksheet("Changes", rows.CHANGE_COLUMNS, rows.iter_change_rows(comparison)),
    ]
    if comparison.symbol_names:
        worksheets[:0] = [
            Worksheet("Totals", rows.COUNT_COLUMNS, rows.iter_count_rows(comparison)),
            Worksheet("By sheet", rows.SHEET_COUNT_COLUMNS, rows.iter_sheet_count_rows(comparison)),
        ]
    if comparison.skipped:
        worksheets.insert(0, Worksheet("Notices", ("notice",), ([reason] for reason in comparison.skipped)))
    write_workbook(path, worksheets)
    return []
