"""Search filters and their parsers.

File and page filters limit which pages are read. All other filters remove hits, and change no score.
"""

import json
import logging
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import Any
from unicodedata import normalize

import numpy as np

from docspot.errors import UnreadableFile, UsageError, build_open_error
from docspot.file_types import DRAWING_EXTENSIONS
from docspot.search.legends.exclusion import find_legend_hits
from docspot.search.queries import format_box, parse_box, parse_region_reference
from docspot.search.results import Hits, Spotted
from docspot.storage.page_repository import PageInfo
from docspot.utils.array_types import BoolArray, Box, FloatArray
from docspot.utils.boxes import contains_box_centers

ANGLE_TOLERANCE = 10.0  # degrees; covers a skewed scan and the pose error of a small symbol

_AREA_KEYS = {"box", "name", "document", "page", "exclude"}
_AREA_VALUE_TYPES = (  # JSON key, Python type, and the type's description in an error message
    ("document", str, "a file name"),
    ("page", int, "an integer"),
    ("exclude", bool, "true or false"),
)
_AREA_FILE_EXAMPLE = '[{"name": "Kitchen", "box": [0, 0, 400, 300], "document": "plan.pdf", "page": 1}]'

_logger = logging.getLogger("docspot")


@dataclass(frozen=True)
class Area:
    """A box in page units, which contains the hits whose centers lie in it.

    Without `document` it applies to every file, and without `page` to every page.
    """

    box: Box
    name: str = ""
    document: str | os.PathLike[str] | None = None
    page: int | None = None

    def __str__(self) -> str:
        page_suffix = "" if self.page is None else f"#{self.page}"
        page_reference = f"{self.document or ''}{page_suffix}"
        return f"{page_reference}@{format_box(self.box)}" if page_reference else format_box(self.box)


@dataclass(frozen=True)
class Narrowing:
    """Which pages to search and which hits to keep. The default keeps all."""

    files: Sequence[str | os.PathLike[str]] = ()  # paths, file names, sheet numbers or titles; globs too
    pages: Collection[int] = ()  # page numbers, from 1
    page_ids: Collection[int] | None = None
    areas: Sequence[Area] = ()  # keep only hits inside; each gets the name of the first area that contains it
    excluded: Sequence[Area] = ()
    angles: Sequence[float] = ()  # degrees clockwise, each matched within ANGLE_TOLERANCE
    scale: tuple[float, float] | None = None  # minimum and maximum
    mirrored: bool | None = None
    tone: tuple[float, float] | None = None  # minimum and maximum stroke intensity, 0 to 1
    tags: Sequence[str] = ()  # case-insensitive glob patterns such as "FT*", for a tag or one of its words
    threshold: float | None = None  # minimum score of an accepted hit

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise UsageError(f"threshold must be between 0 and 1, got {self.threshold:g}.")
        if self.tone and self.tone[0] > 1:
            raise UsageError(f"tone must be between 0 (white) and 1 (black), got {self.tone[0]:g}.")
        for name, bounds in (("scale", self.scale), ("tone", self.tone)):
            if bounds and not bounds[0] <= bounds[1]:
                raise UsageError(
                    f"The {name} range {bounds[0]:g} to {bounds[1]:g} is empty. Put the minimum first."
                )

    def select_pages(self, pages: Sequence[PageInfo]) -> list[PageInfo]:
        """Return the pages to search.

        Raises:
            UsageError: A file or an area matches no page. Ignoring it would give a wrong count.
        """
        for area in (*self.areas, *self.excluded):
            _validate_area(area, pages)
        selected = list(pages)
        if self.files:
            matched_ids = {page.id for pattern in self.files for page in _require_pages(pattern, pages)}
            selected = [page for page in selected if page.id in matched_ids]
        if self.pages:
            selected = [page for page in selected if page.page in self.pages]
            if not selected:
                raise UsageError("No file has the requested pages. `docspot info --pages` lists them.")
        if self.page_ids is not None:
            page_ids = set(self.page_ids)
            selected = [page for page in selected if page.id in page_ids]
        return selected

    def needs_sheet_names(self, pages: Collection[PageInfo]) -> bool:
        """Return whether one of `files` matches no document, and can be a sheet's number or title."""
        return any(
            isinstance(pattern, str)
            and not os.path.exists(pattern)
            and not os.path.dirname(pattern)
            and PurePath(pattern).suffix.lower() not in DRAWING_EXTENSIONS
            and not _match_documents(pattern, pages)
            for pattern in self.files
        )

    def filter_result(self, spotted: Spotted) -> Spotted:
        """Apply the page and hit filters to the result of an unfiltered search."""
        pages = {page.id: page for page in self.select_pages(list(spotted.hits.pages.values()))}
        candidates = spotted.candidates
        candidates = candidates.select(np.isin(candidates.page_id, list(pages)))
        hits = self.filter_hits(replace(candidates, pages=pages))
        return replace(
            spotted,
            hits=hits.select(hits.accepted),
            near_misses=hits.select(~hits.accepted),
            pages_done=len(pages),
        )

    def filter_hits(self, hits: Hits) -> Hits:
        """Return the hits outside legends that pass every filter, with `area` and `threshold` applied."""
        keep_mask = _is_in_range(hits.scale, self.scale) & _is_in_range(hits.tone, self.tone)
        keep_mask &= ~find_legend_hits(hits)
        if self.mirrored is not None:
            keep_mask &= hits.mirrored == self.mirrored
        if self.angles:
            angle_errors = (hits.angle[:, None] - np.array(self.angles) + 180) % 360 - 180
            keep_mask &= (abs(angle_errors) <= ANGLE_TOLERANCE).any(axis=1)
        if self.tags:
            matching_tags = {
                tag for tag in set(hits.tag) if any(_matches_tag(tag, pattern) for pattern in self.tags)
            }
            keep_mask &= np.array([tag in matching_tags for tag in hits.tag], bool)
        for area in self.excluded:
            keep_mask &= ~_is_in_area(hits, area)
        if self.areas:
            area_names = hits.area.copy()
            is_assigned = np.zeros(len(hits), bool)
            for area in self.areas:
                is_inside = _is_in_area(hits, area) & ~is_assigned
                area_names[is_inside] = area.name
                is_assigned |= is_inside
            hits = replace(hits, area=area_names)
            keep_mask &= is_assigned
        if self.threshold is not None:
            hits = replace(hits, accepted=hits.score >= self.threshold)
        return hits.select(keep_mask)


def parse_area(text: str, name: str = "") -> Area:
    """Parse `x0,y0,x1,y1`, for every page, or `FILE#PAGE@x0,y0,x1,y1` with optional file and page."""
    region = parse_region_reference(text)
    if region is None:
        return Area(parse_box(text), name)
    return Area(region.box, name, region.document or None, region.page_number)


def parse_named_area(text: str) -> Area:
    """Parse `NAME=AREA`. Without `NAME=`, the name is `text` itself."""
    name, separator, area_text = text.partition("=")
    return parse_area(area_text, name) if separator else parse_area(text, text)


def read_areas(path: str | os.PathLike[str]) -> tuple[list[Area], list[Area]]:
    """Read a JSON file of areas, and return the named areas and the excluded areas."""
    try:
        entries = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise build_open_error(path, error) from None
    except (ValueError, RecursionError) as error:
        raise UnreadableFile(
            f"{path} is not JSON in UTF-8 or UTF-16 ({error}). Write {_AREA_FILE_EXAMPLE}."
        ) from None
    if not isinstance(entries, list):
        raise UnreadableFile(f"{path} is not a list of areas. Write {_AREA_FILE_EXAMPLE}.")
    named_areas: list[Area] = []
    excluded_areas: list[Area] = []
    for entry_number, entry in enumerate(entries, 1):
        try:
            area = _parse_area_entry(entry, f"area {entry_number}")
        except UsageError as error:
            raise UnreadableFile(f"{path}, area {entry_number}: {error}") from None
        (excluded_areas if entry.get("exclude") else named_areas).append(area)
    return named_areas, excluded_areas


def _parse_area_entry(entry: Any, default_name: str) -> Area:
    if not isinstance(entry, dict) or not isinstance(entry.get("box"), list):
        raise UsageError(f"It has no box. Write {_AREA_FILE_EXAMPLE}.")
    if unknown_keys := sorted(entry.keys() - _AREA_KEYS):
        raise UsageError(
            f'"{unknown_keys[0]}" is not a field of an area. Use {", ".join(sorted(_AREA_KEYS))}.'
        )
    for key, expected_type, description in _AREA_VALUE_TYPES:
        if entry.get(key) is not None and type(entry[key]) is not expected_type:
            raise UsageError(f'"{key}" is {json.dumps(entry[key])}. Write {description}.')
    box = parse_box(",".join(map(str, entry["box"])))
    return Area(box, str(entry.get("name") or default_name), entry.get("document") or None, entry.get("page"))


def _validate_area(area: Area, pages: Collection[PageInfo]) -> None:
    """Raise UsageError if `area` lies on no page, and warn if it spans pages of different sizes."""
    page_sizes = [page.page_size for page in _select_area_pages(area, pages)]
    if not any(area.box[0] < width and area.box[1] < height for width, height in page_sizes):
        raise UsageError(
            f"The area {area} lies on no indexed page. `docspot info --pages` lists them, "
            "with their sizes: points for PDF, else pixels."
        )
    if area.document is None and len({(round(width), round(height)) for width, height in page_sizes}) > 1:
        _logger.warning("The area %s lies on sheets of different sizes. Check it on the overlays.", area)


def _match_documents(pattern: str | os.PathLike[str], pages: Collection[PageInfo]) -> set[Path]:
    """Return the documents under `pattern` if it is an existing or absolute path, else those ending in it."""
    documents = {page.document for page in pages}
    if os.path.exists(pattern) or os.path.isabs(pattern):
        root = Path(pattern).resolve()
        return {document for document in documents if document.is_relative_to(root)}
    suffix = "/" + _normalize_text(PurePath(pattern).as_posix())
    return {
        document for document in documents if _matches_suffix(_normalize_text(document.as_posix()), suffix)
    }


def _require_pages(pattern: str | os.PathLike[str], pages: Collection[PageInfo]) -> list[PageInfo]:
    """Return the pages of the documents that `pattern` matches, or else those with such a number or title."""
    if documents := _match_documents(pattern, pages):
        return [page for page in pages if page.document in documents]
    glob = _normalize_text(os.fspath(pattern))

    def is_match(page: PageInfo) -> bool:
        names = map(_normalize_text, filter(None, (page.sheet_number, page.sheet_title)))
        return any(name == glob or fnmatchcase(name, glob) for name in names)

    if sheets := list(filter(is_match, pages)):
        return sheets
    raise UsageError(
        f"No indexed file matches {pattern}, and no sheet's number or title does. "
        "`docspot info --pages` lists them."
    )


def _normalize_text(text: str) -> str:
    """Remove the differences that a user does not intend: case and Unicode composition."""
    return normalize("NFC", text).casefold()


def _matches_suffix(path: str, suffix: str) -> bool:
    """Return whether `path` ends in `suffix`, literally or as a glob whose `*` never matches a slash."""
    if path.endswith(suffix):
        return True
    components = path.split("/")
    patterns = suffix.split("/")[1:]
    return len(components) >= len(patterns) and all(
        map(fnmatchcase, components[-len(patterns) :], patterns, strict=True)
    )


def _select_area_pages(area: Area, pages: Collection[PageInfo]) -> list[PageInfo]:
    documents = None if area.document is None else _match_documents(area.document, pages)
    return [
        page
        for page in pages
        if area.page in (None, page.page) and (documents is None or page.document in documents)
    ]


def _is_in_area(hits: Hits, area: Area) -> BoolArray:
    is_in_box = contains_box_centers(area.box, hits.box)
    pages = [hits.pages[page_id] for page_id in np.unique(hits.page_id[is_in_box]).tolist()]
    return is_in_box & np.isin(hits.page_id, [page.id for page in _select_area_pages(area, pages)])


def _is_in_range(values: FloatArray, bounds: tuple[float, float] | None) -> BoolArray:
    if bounds is None:
        return np.ones(len(values), bool)
    return (values >= bounds[0]) & (values <= bounds[1])


def _matches_tag(tag: str, pattern: str) -> bool:
    tag = _normalize_text(tag)
    pattern = _normalize_text(pattern)
    return any(text == pattern or fnmatchcase(text, pattern) for text in (tag, *tag.split()))
