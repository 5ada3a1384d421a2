"""The rows of the tables that describe a comparison."""

from collections import Counter
from collections.abc import Iterator

from docspot.comparison.results import Comparison, Region, Sheet, SymbolChange
from docspot.report.page_labels import list_page_labels

type Row = list[str | float]

SHEET_COLUMNS = "change", "old sheet", "old number", "new sheet", "new number", "regions"
COUNT_COLUMNS = "symbol", "old", "new", "difference", "added", "removed", "moved", "retagged"
SHEET_COUNT_COLUMNS = "sheet", "symbol", "old", "new", "difference"
CHANGE_COLUMNS = "sheet", "kind", "change", "symbol", "old tag", "tag", "x0", "y0", "x1", "y1"


def label_sheets(comparison: Comparison) -> dict[Sheet | None, str]:
    """Return a short, unique label for each sheet of both revisions, and an empty one for None."""
    sheets = [sheet for item in comparison.sheets for sheet in (item.old, item.new) if sheet]
    labels: dict[Sheet | None, str] = {None: ""}
    labels.update(zip(sheets, list_page_labels(sheets), strict=True))
    return labels


def iter_sheet_rows(comparison: Comparison) -> Iterator[Row]:
    labels = label_sheets(comparison)
    for item in comparison.sheets:
        old_number, new_number = (sheet.number if sheet else "" for sheet in (item.old, item.new))
        region_count = len(item.regions) if item.old and item.new else ""
        yield [item.change, labels[item.old], old_number, labels[item.new], new_number, region_count]


def iter_count_rows(comparison: Comparison) -> Iterator[Row]:
    totals = Counter((symbol.symbol, symbol.change) for item in comparison.sheets for symbol in item.symbols)
    for name, (old, new) in comparison.counts.items():
        yield [
            name,
            old,
            new,
            new - old,
            *(totals[name, change] for change in ("added", "removed", "moved", "changed")),
        ]


def iter_sheet_count_rows(comparison: Comparison) -> Iterator[Row]:
    labels = label_sheets(comparison)
    for item in comparison.sheets:
        for name, (old, new) in item.counts.items():
            yield [labels[item.sheet], name, old, new, new - old]


def iter_change_rows(comparison: Comparison) -> Iterator[Row]:
    labels = label_sheets(comparison)
    for item in comparison.sheets:
        changes: list[Region | SymbolChange] = [*item.regions, *item.symbol_changes]
        for change in changes:
            if isinstance(change, Region):
                details = ["region", change.change, "", "", ""]
            else:
                details = ["symbol", change.change, change.symbol, change.old_tag, change.tag]
            yield [labels[item.sheet], *details, *(round(value, 1) for value in change.box)]


def describe_symbol_change(change: SymbolChange) -> str:
    """Return a caption such as "outlet added" or "valve retagged: V1 to V2"."""
    if change.change == "changed":
        return f"{change.symbol} retagged: {change.old_tag or 'no tag'} to {change.tag or 'no tag'}"
    return f"{change.symbol} {change.change}"
