"""The result of reading a legend."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from docspot.legend.row_kinds import RowKind
from docspot.spotting.template.example import SymbolExample
from docspot.utils.array_types import Box, RgbImage


@dataclass(frozen=True, eq=False)
class LegendRow:
    """One row of a legend. Boxes are in page units."""

    name: str  # the description as printed; in a schedule, the type mark and then the description
    kind: RowKind
    document: Path
    page: int
    box: Box  # of the symbol, or of all its variants
    legend_box: Box  # of the legend's column that holds the row
    images: Sequence[RgbImage]  # one for each variant that the row shows, without rules and neighbors
    examples: Sequence[SymbolExample]  # the same variants, with their vector paths
    digest: str  # SHA-256 of the document

    @property
    def is_countable(self) -> bool:
        return self.kind is RowKind.SYMBOL
