"""`library.toml`: what the file names of a library cannot say about its symbols."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docspot.errors import BadQuery, build_open_error
from docspot.utils.array_types import Box

MANIFEST_NAME = "library.toml"
MANIFEST_VERSION = 1

_HEADER = """\
# Each table describes the image or the directory of its name.
# Edit `name` to rename a symbol, and give two symbols one name to count them together.
# Set `count` to false to leave a symbol out. `origin` keeps the legend itself from being counted.

"""


@dataclass(frozen=True)
class LegendOrigin:
    """Where a symbol is printed in a legend. Boxes are in page units."""

    digest: str  # SHA-256 of the document, which survives renaming
    page: int
    box: Box  # of the symbol
    legend_box: Box

    def to_text(self) -> str:
        boxes = (",".join(f"{value:.2f}" for value in box) for box in (self.box, self.legend_box))
        return " ".join([self.digest, str(self.page), *boxes])

    @staticmethod
    def from_text(text: str) -> LegendOrigin:
        """Parse the output of `to_text`. Raise ValueError for any other text."""
        digest, page, *boxes = text.split()
        (x0, y0, x1, y1), (left, top, right, bottom) = (map(float, box.split(",")) for box in boxes)
        return LegendOrigin(digest, int(page), (x0, y0, x1, y1), (left, top, right, bottom))


@dataclass(frozen=True)
class ManifestEntry:
    """One symbol of a library."""

    name: str
    is_counted: bool = True
    origin: LegendOrigin | None = None


def format_manifest(entries: Mapping[str, ManifestEntry]) -> str:
    """Return the text of a manifest. `entries` is keyed by file stem or directory name."""
    import tomli_w

    symbols = {}
    for stem, entry in entries.items():
        symbols[stem] = table = dict[str, Any](name=entry.name, count=entry.is_counted)
        if entry.origin:
            table["origin"] = entry.origin.to_text()
    return _HEADER + tomli_w.dumps({"version": MANIFEST_VERSION, "symbols": symbols})


def read_manifest(directory: Path) -> dict[str, ManifestEntry]:
    """Return the entries of a library's manifest in their order, or none if it has no manifest."""
    path = directory / MANIFEST_NAME
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise build_open_error(path, error) from None
    try:
        # Windows editors add a byte order mark, and may save UTF-16.
        is_utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        document = tomllib.loads(content.decode("utf-16" if is_utf16 else "utf-8-sig"))
        if document.get("version", MANIFEST_VERSION) != MANIFEST_VERSION:
            raise BadQuery(
                f"{path} has version {document['version']!r}, not {MANIFEST_VERSION}. Upgrade docspot."
            )
        symbols = document.get("symbols", {})
        if not isinstance(symbols, dict):
            raise ValueError("symbols must be a table")
        return {stem: _parse_entry(stem, table) for stem, table in symbols.items()}
    except (ValueError, RecursionError) as error:
        raise BadQuery(f"{path} is not a valid list of symbols: {error}. Correct it, in UTF-8.") from None


def _parse_entry(stem: str, table: Any) -> ManifestEntry:
    if not isinstance(table, dict) or table.keys() - {"name", "count", "origin"}:
        raise ValueError(f"symbols.{stem} must be a table with no keys but name, count and origin")
    name, is_counted = table.get("name", stem), table.get("count", True)
    if not (isinstance(name, str) and name.strip() and isinstance(is_counted, bool)):
        raise ValueError(f"in symbols.{stem}, name must be text in quotes, and count must be true or false")
    if "origin" not in table:
        return ManifestEntry(name, is_counted)
    try:
        origin = LegendOrigin.from_text(str(table["origin"]))
    except ValueError:
        raise ValueError(f"the origin of symbols.{stem} must be a digest, a page and two boxes") from None
    return ManifestEntry(name, is_counted, origin)
