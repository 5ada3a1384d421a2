"""The result types of a comparison. Boxes are in page units: points for PDF, and pixels for images."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from docspot.utils.array_types import Box

type ChangeType = Literal["added", "removed", "moved", "changed", "unchanged"]


@dataclass(frozen=True)
class Sheet:
    """One page of one revision."""

    document: Path
    page: int
    page_size: tuple[float, float]
    dpi: float | None  # page units per inch; None if the file does not specify it
    number: str = ""  # as printed in the title block; empty if unknown
    title: str = ""


@dataclass(frozen=True)
class Region:
    """An area in which two sheets differ, or a part that was moved as a whole."""

    change: ChangeType
    box: Box  # on the new sheet
    old_box: Box | None = None  # where a moved part was


@dataclass(frozen=True)
class SymbolChange:
    """One instance of a symbol. `changed` means that its tag differs."""

    symbol: str
    change: ChangeType
    box: Box  # on the new sheet; on the old sheet if that was removed
    old_box: Box | None = None  # on the old sheet
    tag: str = ""
    old_tag: str = ""


class Overlay(NamedTuple):
    """A compressed image of a pair, with the extent of the new sheet. See `overlay.decode_overlay`."""

    shape: tuple[int, int]
    data: bytes


class SymbolCounts(NamedTuple):
    """The number of instances in each revision."""

    old: int
    new: int


@dataclass(frozen=True)
class SheetComparison:
    """A pair of sheets, or a sheet that only one revision has."""

    old: Sheet | None
    new: Sheet | None
    regions: tuple[Region, ...] = ()
    symbols: tuple[SymbolChange, ...] = ()  # every instance, also the unchanged ones
    overlay: Overlay | None = field(default=None, repr=False)

    @property
    def sheet(self) -> Sheet:
        """Return the new sheet, or the old one if it was removed."""
        sheet = self.new or self.old
        assert sheet is not None
        return sheet

    @property
    def change(self) -> ChangeType:
        if self.old is None:
            return "added"
        if self.new is None:
            return "removed"
        return "changed" if self.regions or self.symbol_changes else "unchanged"

    @property
    def symbol_changes(self) -> list[SymbolChange]:
        """Return the instances that are not unchanged."""
        return [symbol for symbol in self.symbols if symbol.change != "unchanged"]

    @property
    def counts(self) -> dict[str, SymbolCounts]:
        """Return the counts of each symbol that either sheet has."""
        old_counts = Counter(symbol.symbol for symbol in self.symbols if symbol.change != "added")
        new_counts = Counter(symbol.symbol for symbol in self.symbols if symbol.change != "removed")
        return {name: SymbolCounts(old_counts[name], new_counts[name]) for name in old_counts | new_counts}


@dataclass(frozen=True)
class Comparison:
    """The new revision's sheets in order, then the removed sheets."""

    sheets: tuple[SheetComparison, ...]
    symbol_names: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()  # the reason for each file, page or query that could not be used

    @property
    def counts(self) -> dict[str, SymbolCounts]:
        """Return each symbol's counts over all sheets, also where they are 0."""
        sheet_counts = [sheet.counts for sheet in self.sheets]
        return {
            name: SymbolCounts(
                sum(counts[name].old for counts in sheet_counts if name in counts),
                sum(counts[name].new for counts in sheet_counts if name in counts),
            )
            for name in self.symbol_names
        }

    def iter_records(self) -> Iterator[dict[str, Any]]:
        """Yield the JSON record of each sheet, followed by those of its regions and its changed symbols."""
        for item in self.sheets:
            old, new = item.old, item.new
            location = {
                "document": new and str(new.document),
                "page": new and new.page,
                "old_document": old and str(old.document),
                "old_page": old and old.page,
                "page_size": item.sheet.page_size,
            }
            numbers = {"number": new and new.number, "old_number": old and old.number}
            record: dict[str, Any] = {"kind": "sheet", "change": item.change, **location, **numbers}
            if self.symbol_names:
                record["counts"] = {
                    name: {"old": pair.old, "new": pair.new} for name, pair in item.counts.items()
                }
            yield record
            for region in item.regions:
                yield {"kind": "region", "change": region.change, **location, **_format_boxes(region)}
            for symbol in item.symbol_changes:
                details = {"symbol": symbol.symbol, "tag": symbol.tag, "old_tag": symbol.old_tag}
                yield {
                    "kind": "symbol",
                    "change": symbol.change,
                    **location,
                    **_format_boxes(symbol),
                    **details,
                }


def _format_boxes(item: Region | SymbolChange) -> dict[str, list[float] | None]:
    boxes = {"box": item.box, "old_box": item.old_box}
    return {key: box and [round(value, 2) for value in box] for key, box in boxes.items()}
