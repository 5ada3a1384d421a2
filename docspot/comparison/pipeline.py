"""The stages of a comparison, in order."""

import logging
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from docspot.comparison.overlay import build_overlay
from docspot.comparison.pairing import SheetPair, pair_sheets
from docspot.comparison.regions import find_regions
from docspot.comparison.results import Comparison, SheetComparison
from docspot.comparison.sheet_store import PageLocation, StoredSheet, list_pages, read_sheet
from docspot.comparison.symbol_changes import compare_symbols, list_unpaired_symbols
from docspot.difference.stroke_difference import compute_difference
from docspot.errors import UnreadableFile
from docspot.indexing.discovery import PathsLike
from docspot.indexing.pipeline import IndexingOptions
from docspot.parallel.executor import resolve_worker_count
from docspot.parallel.threads import map_in_threads
from docspot.search.queries import Queries
from docspot.utils.progress import Progress, ProgressCallback, ProgressStage

if TYPE_CHECKING:
    from docspot.search.results import Hit

MAX_THREAD_COUNT = 4  # each needs up to 500 MB, and PDFium renders one page at a time anyway

_logger = logging.getLogger("docspot")


def compare_revisions(
    old_paths: PathsLike,
    new_paths: PathsLike,
    symbols: Queries | None,
    options: IndexingOptions,
    progress: ProgressCallback,
    *,
    with_overlays: bool,
) -> Comparison:
    """Compare two revisions. See `Archive.compare`. `options` supplies the password and the job count."""
    thread_count = min(resolve_worker_count(options.jobs), MAX_THREAD_COUNT)
    old_locations, old_reasons = list_pages(old_paths, options.password)
    new_locations, new_reasons = list_pages(new_paths, options.password)
    skip_reasons = old_reasons + new_reasons
    _require_sheets(old_locations, new_locations, skip_reasons)
    locations = list(dict.fromkeys(old_locations + new_locations))

    with tempfile.TemporaryDirectory(prefix="docspot-") as directory:
        symbol_names: tuple[str, ...] = ()
        hits: dict[PageLocation, list[Hit]] = {}
        if symbols is not None:  # first, so that an invalid query fails early
            from docspot.comparison.symbol_detection import detect_symbols  # loads the detector

            index_path = Path(directory, "index.docspot")
            symbol_names, hits, reasons = detect_symbols(symbols, locations, index_path, options, progress)
            skip_reasons += reasons
            locations = [location for location in locations if location in hits]
        stored, reasons = _store_sheets(locations, Path(directory), options.password, thread_count, progress)
        skip_reasons += reasons
        old, new = ([stored[key] for key in keys if key in stored] for keys in (old_locations, new_locations))
        _require_sheets(old, new, skip_reasons)

        def get_hits(item: StoredSheet) -> list[Hit]:
            return hits.get(PageLocation(item.sheet.document, item.sheet.page), [])

        def compare_pair(pair: SheetPair) -> SheetComparison:
            first, second = old[pair.old_index], new[pair.new_index]
            difference = compute_difference(first.load_image(), second.load_image(), pair.match.matrix)
            regions = find_regions(difference)
            changes = compare_symbols(difference, regions, get_hits(first), get_hits(second))
            overlay = build_overlay(difference) if with_overlays else None
            return SheetComparison(first.sheet, second.sheet, tuple(regions), tuple(changes), overlay)

        pairs = pair_sheets(old, new, thread_count)
        results = _report_each(
            map_in_threads(compare_pair, pairs, thread_count), len(pairs), "comparing", progress
        )
        paired = {pair.new_index: result for pair, result in zip(pairs, results, strict=True)}

    sheets = [
        paired.get(index)
        or SheetComparison(None, item.sheet, symbols=tuple(list_unpaired_symbols(get_hits(item), "added")))
        for index, item in enumerate(new)
    ]
    paired_old_indices = {pair.old_index for pair in pairs}
    sheets += [
        SheetComparison(item.sheet, None, symbols=tuple(list_unpaired_symbols(get_hits(item), "removed")))
        for index, item in enumerate(old)
        if index not in paired_old_indices
    ]
    return Comparison(tuple(sheets), symbol_names, tuple(dict.fromkeys(skip_reasons)))


def _require_sheets(old: Sequence[object], new: Sequence[object], skip_reasons: Sequence[str]) -> None:
    """Raise UnreadableFile if a revision has no sheet, since all others would seem added or removed."""
    if not (old and new):
        raise UnreadableFile(
            " ".join(dict.fromkeys(skip_reasons)) or "Name at least one drawing of each revision."
        )


def _store_sheets(
    locations: Sequence[PageLocation],
    directory: Path,
    password: str | None,
    thread_count: int,
    progress: ProgressCallback,
) -> tuple[dict[PageLocation, StoredSheet], list[str]]:
    """Read each page into `directory`. Return the readable ones, and why each other one was skipped."""
    needs_numbers = len(locations) > 2  # a single pair has no alternative for a number to decide

    def store_location(index: int) -> StoredSheet | UnreadableFile:
        try:
            return read_sheet(locations[index], directory / str(index), password, allow_ocr=needs_numbers)
        except UnreadableFile as error:
            return error

    stored = {}
    skip_reasons = []
    results = map_in_threads(store_location, range(len(locations)), thread_count)
    for location, result in zip(
        locations, _report_each(results, len(locations), "loading", progress), strict=True
    ):
        if isinstance(result, UnreadableFile):
            skip_reasons.append(str(result))
            continue
        stored[location] = result
        if result.notice:
            _logger.warning("%s, page %d, %s", *location, result.notice)
    return stored, skip_reasons


def _report_each[Item](
    items: Iterable[Item], total: int, stage: ProgressStage, progress: ProgressCallback
) -> Iterator[Item]:
    for done_count, item in enumerate(items, 1):
        progress(Progress(done_count, total, stage))
        yield item
