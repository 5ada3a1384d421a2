"""Symbol queries, symbol libraries, and the parser for `FILE#PAGE@x0,y0,x1,y1`.

Page units are what a viewer shows: pixels for images, and points for PDF.
"""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

import numpy as np

from docspot.errors import BadQuery, UsageError
from docspot.file_types import DRAWING_EXTENSIONS, DRAWING_FORMATS
from docspot.search.legends.manifest import LegendOrigin, ManifestEntry, read_manifest
from docspot.text.labels import TEXT_MODES, TextMode
from docspot.utils.array_types import Box, GrayImage
from docspot.utils.naming import make_unique_name

if TYPE_CHECKING:
    from docspot.spotting.template.example import SymbolExample

COUNTER_EXAMPLE_DIRECTORY = "not"  # a subdirectory of a symbol's directory
_PAGE_REFERENCE_PATTERN = re.compile(r"(?P<document>.*)#(?P<page_number>\d{1,9})", re.DOTALL)
# Files in a library that cannot be mistaken for crops, such as notes and Thumbs.db. They need no warning.
_NON_IMAGE_EXTENSIONS = frozenset(
    {"", ".csv", ".db", ".geometry", ".ini", ".json", ".md", ".toml", ".txt", ".xlsx"}
)

_logger = logging.getLogger("docspot")


@dataclass(frozen=True)
class Cutout:
    """A box on a page of a drawing, in page units: pixels for images, points for PDF."""

    document: str | os.PathLike[str]
    box: Box
    page: int = 1

    def __str__(self) -> str:
        return f"{self.document}#{self.page}@{format_box(self.box)}"


type Example = str | os.PathLike[str] | Cutout | GrayImage | SymbolExample
"""The path of a crop, a box on a drawing, an array whose background is 255, or a saved example."""


@dataclass(frozen=True, eq=False)
class Query:
    """One symbol to count.

    Where the hits of two queries with `competes` overlap, only the better hit is accepted.
    `source` is the value of a hit's `query` field; it defaults to `name`.
    """

    name: str
    examples: tuple[Example, ...]
    counter_examples: tuple[Example, ...] = ()
    competes: bool = False
    source: str = ""
    colour: str = ""  # "#rrggbb" in rendered output; by default the next color of the palette
    origins: tuple[LegendOrigin, ...] = ()  # the legends that show the symbol, in which no hit is counted
    text: TextMode = "auto"  # which of the examples' text an instance must bear
    label: str | None = None  # replaces the text that is read from the examples

    def __post_init__(self) -> None:
        if self.text not in TEXT_MODES:
            raise UsageError(f"text must be one of {', '.join(TEXT_MODES)}, got {self.text!r}.")


type Queries = Query | Example | Iterable[Query | Example]


class PageReference(NamedTuple):
    """The parts of `FILE#PAGE`."""

    document: str
    page_number: int | None


class RegionReference(NamedTuple):
    """The parts of `FILE#PAGE@x0,y0,x1,y1`."""

    document: str
    page_number: int | None
    box: Box


def format_box(box: Box) -> str:
    """Format a box as `x0,y0,x1,y1`."""
    return ",".join(f"{coordinate:g}" for coordinate in box)


def parse_box(text: str) -> Box:
    """Parse `x0,y0,x1,y1`. Raise UsageError unless the box is finite and has a positive area."""
    try:
        x0, y0, x1, y1 = map(float, text.split(","))
    except ValueError:
        raise UsageError(f"{text} is not a box. Write four numbers: x0,y0,x1,y1.") from None
    if not (x0 < x1 and y0 < y1 and np.isfinite([x0, y0, x1, y1]).all()):
        raise UsageError(f"The box {text} has no area. Write left, top, right, bottom: x0,y0,x1,y1.")
    return x0, y0, x1, y1


def parse_page_reference(text: str) -> PageReference:
    """Parse `FILE#PAGE`, `FILE` or `#PAGE`."""
    match = _PAGE_REFERENCE_PATTERN.fullmatch(text)
    if match is None:
        return PageReference(text, None)
    return PageReference(match["document"], int(match["page_number"]))


def parse_region_reference(text: str) -> RegionReference | None:
    """Parse `FILE#PAGE@x0,y0,x1,y1`, with optional file and page. Return None if `text` has no box."""
    page_text, separator, box_text = text.rpartition("@")
    is_path_suffix = "/" in box_text or "\\" in box_text
    if not separator or is_path_suffix or "," not in box_text:
        return None
    return RegionReference(*parse_page_reference(page_text), parse_box(box_text))


def parse_example(text: str) -> Example:
    """Parse a command-line example: a path, or `FILE#PAGE@x0,y0,x1,y1`. An existing path has priority."""
    region = None if os.path.exists(text) else parse_region_reference(text)
    if region is None:
        return text
    return Cutout(region.document, region.box, 1 if region.page_number is None else region.page_number)


def read_library(directory: str | os.PathLike[str]) -> list[Query]:
    """Read the competing symbols of a library directory.

    A crop in it is a symbol named after the file. A subdirectory is a symbol whose crops, at any depth, are
    its examples, with counter-examples in `not/`. A subdirectory with only further subdirectories is a
    category, whose symbols are named `category/symbol`. Entries with equal names are one symbol. If
    `directory` holds crops and its only subdirectory is `not/`, it is itself one symbol.
    A `library.toml` renames, merges, orders and omits symbols.
    """
    root = Path(directory)
    crops = list(_iter_crops(root))
    crop_parts = [crop.relative_to(root).parts for crop in crops]
    subdirectories = [entry for entry in _list_visible_entries(root) if entry.is_dir()]
    is_one_symbol = (
        len(subdirectories) == 1
        and _is_counter_example_name(subdirectories[0].name)
        and any(len(parts) == 1 for parts in crop_parts)
    )
    symbol_paths = {_get_symbol_path(parts) for parts in crop_parts}
    examples: dict[tuple[str, ...], list[Path]] = {}
    counter_examples: dict[tuple[str, ...], list[Path]] = {}
    for crop, parts in zip(crops, crop_parts, strict=True):
        path = _get_symbol_path(parts)
        path = (
            ()
            if is_one_symbol
            else next(path[:n] for n in range(1, len(path) + 1) if path[:n] in symbol_paths)
        )
        is_counter_example = any(map(_is_counter_example_name, parts[len(path) : -1]))
        examples.setdefault(path, [])
        (counter_examples if is_counter_example else examples).setdefault(path, []).append(crop)
    if not any(examples.values()):
        raise BadQuery(f"{root} holds no crops. Put one image of each symbol in it.")
    for subdirectory in subdirectories:  # one without crops becomes a query that is reported as skipped
        if not any(parts[0] == subdirectory.name for parts in crop_parts) and not is_one_symbol:
            examples.setdefault((subdirectory.name,), [])
    queries = [
        Query(
            "/".join(path) or Path(os.path.abspath(root)).name,
            tuple(symbol_crops),
            tuple(counter_examples.get(path, ())),
            competes=True,
            source=str(root.joinpath(*path)),
        )
        for path, symbol_crops in examples.items()
    ]
    return _apply_manifest(queries, read_manifest(root))


def _apply_manifest(queries: list[Query], manifest: Mapping[str, ManifestEntry]) -> list[Query]:
    """Return `queries` in the manifest's order, with those that it does not list at the end."""
    # macOS stores file names in decomposed form.
    unlisted = {normalize("NFC", query.name): query for query in queries}
    merged: dict[str, Query] = {}
    for stem, entry in manifest.items():
        query = unlisted.pop(normalize("NFC", stem), None)
        if query and entry.is_counted:
            target = merged.get(entry.name) or replace(
                query, name=entry.name, examples=(), counter_examples=()
            )
            merged[entry.name] = replace(
                target,
                examples=target.examples + query.examples,
                counter_examples=target.counter_examples + query.counter_examples,
                origins=target.origins + ((entry.origin,) if entry.origin else ()),
            )
    return [*merged.values(), *unlisted.values()] if manifest else queries


def normalize_queries(queries: Queries, text: TextMode | None = None) -> list[Query]:
    """Return `Query` objects with unique names. A bare example is one symbol; a directory is a library.

    `text`, if given, replaces that of every query.
    """
    if isinstance(queries, str | np.ndarray) or not isinstance(queries, Iterable):
        queries = [queries]
    normalized: list[Query] = []
    for item in queries:
        if isinstance(item, Query):
            normalized.append(replace(item, source=item.source or item.name))
        elif isinstance(item, Cutout):
            normalized.append(Query(Path(str(item)).name, (item,), source=str(item)))
        elif not isinstance(item, str | os.PathLike):
            normalized.append(Query("crop", (item,), source="crop"))
        elif os.path.isdir(item):
            normalized += read_library(item)
        else:
            normalized.append(Query(Path(item).stem, (item,), source=os.fspath(item)))
    return _deduplicate_names([replace(query, text=text or query.text) for query in normalized])


def _deduplicate_names(queries: list[Query]) -> list[Query]:
    """Prefix duplicate names with their parent directory, and number those that are still equal."""
    name_counts = Counter(query.name for query in queries)
    used_names: set[str] = set()
    renamed = []
    for query in queries:
        parent_name = Path(query.source).parent.name if name_counts[query.name] > 1 else ""
        qualified_name = f"{parent_name}/{query.name}" if parent_name else query.name
        name = make_unique_name(qualified_name, used_names.__contains__)
        used_names.add(name)
        renamed.append(replace(query, name=name))
    return renamed


def _list_visible_entries(directory: Path) -> list[Path]:
    try:
        return sorted(entry for entry in directory.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise BadQuery(
            f"{directory} cannot be listed: {error.strerror}. Name a directory of crops."
        ) from error


def _iter_crops(directory: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield the crops at any depth, and warn of each other file. A link to one of `ancestors` is a cycle."""
    ancestors |= {directory.resolve()}
    for entry in _list_visible_entries(directory):
        if entry.is_dir():
            if entry.resolve() not in ancestors:
                yield from _iter_crops(entry, ancestors)
        elif entry.suffix.lower() in DRAWING_EXTENSIONS:
            yield entry
        elif entry.suffix.lower() not in _NON_IMAGE_EXTENSIONS:
            _logger.warning("%s is not used as a crop. Save it as %s.", entry, DRAWING_FORMATS)


def _get_symbol_path(parts: tuple[str, ...]) -> tuple[str, ...]:
    """Return the innermost symbol that a crop can belong to, from the `parts` of its path in the library."""
    if len(parts) == 1:
        return (Path(parts[0]).stem,)
    return parts[0], *takewhile(lambda name: not _is_counter_example_name(name), parts[1:-1])


def _is_counter_example_name(name: str) -> bool:
    return name.casefold() == COUNTER_EXAMPLE_DIRECTORY
