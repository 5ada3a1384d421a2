"""Symbol search over an index of drawings.

The stages are: detect on each page, suppress competitors, assign tags, and filter. No page affects another.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain
from pathlib import Path

import numpy as np

from docspot.errors import BadIndex, BadQuery, UnreadableFile
from docspot.indexing.change_detection import compute_digest
from docspot.parallel.threads import map_in_threads
from docspot.search.context import SearchContext
from docspot.search.crop_loader import QuerySymbol, build_query_symbol
from docspot.search.filters import Narrowing
from docspot.search.labeling.example_text import ExampleText
from docspot.search.labeling.pipeline import apply_labels_and_colors
from docspot.search.labeling.tagging import add_layer_tags, add_ocr_tags
from docspot.search.page_access import load_indexed_page
from docspot.search.queries import Queries, Query, normalize_queries
from docspot.search.results import Hits, SkippedQuery, Spotted
from docspot.search.sheet_names import attach_sheet_names, recognize_sheet_names
from docspot.spotting.config import ACCEPT_THRESHOLD
from docspot.spotting.detections import Matches
from docspot.spotting.detector import (
    detect_symbol,
    suppress_competitors,
)
from docspot.storage.page_repository import PageInfo
from docspot.utils.progress import Progress, ProgressCallback, ignore_progress

# A partial result needs this fraction of the searched pages to be unreported, so the first twenty pages are
# reported singly and later ones in growing batches. Building a result costs a fixed time besides its hits.
PARTIAL_RESULT_FRACTION = 0.05
MAX_BATCH_SIZE = 8  # pages times symbols in one task; each finished task wakes the caller's thread
MIN_BATCH_COUNT = 100  # a search with fewer tasks uses smaller batches


@dataclass(frozen=True, eq=False)
class SymbolMatches:
    """One symbol's matches before competitors are suppressed. `matches.page` is an index into `pages`."""

    query: Query
    pages: Sequence[PageInfo]
    matches: Matches
    example_texts: Sequence[ExampleText] = ()  # of each example


def search_symbols(
    context: SearchContext, queries: Queries, narrowing: Narrowing | None, progress: ProgressCallback | None
) -> Spotted:
    """Search every selected page for `queries`, and call `progress` after each page."""
    search = SymbolSearch(context, queries, narrowing, progress=progress)
    for done_count, _ in enumerate(search.search_pages(), 1):
        if progress:
            progress(Progress(done_count, len(search.pages), "searching"))
    return search.build_final_result(progress)


def search_symbols_incrementally(
    context: SearchContext, queries: Queries, narrowing: Narrowing | None, first_page_id: int | None
) -> Iterator[Spotted]:
    """Yield partial results as pages are searched, starting at `first_page_id`, and then the final result."""
    search = SymbolSearch(context, queries, narrowing, first_page_id)
    for _ in search.search_pages():
        if partial_result := search.take_partial_result():
            yield partial_result
    yield search.build_final_result()


class SymbolSearch:
    """A resumable search. It keeps only the matches of a page, so memory grows with the hit count.

    An invalid query is listed in `skipped`. If every query is invalid, BadQuery gives all the reasons.
    """

    def __init__(
        self,
        context: SearchContext,
        queries: Queries,
        narrowing: Narrowing | None = None,
        first_page_id: int | None = None,
        progress: ProgressCallback | None = None,
    ) -> None:
        self._context = context
        self._narrowing = narrowing or Narrowing()
        self._first_page_id = first_page_id
        normalized_queries = normalize_queries(queries)
        indexed_pages = attach_sheet_names(context, context.repository.list_pages())
        if context.repository.kind == "graphs":
            raise BadQuery(f"{context.path} holds graphs. Search it for a fragment, not for a crop.")
        if not indexed_pages:
            raise BadIndex(f"{context.path} holds no pages. Add files with: docspot index DIRECTORY")
        if self._narrowing.needs_sheet_names(indexed_pages):
            indexed_pages = recognize_sheet_names(context, indexed_pages, progress or ignore_progress)
        selected_pages = self._narrowing.select_pages(indexed_pages)
        self.symbols, self.skipped = _build_symbols(context, normalized_queries)
        self.pages = _exclude_query_crops(selected_pages, list(self.symbols))
        self._pages_by_id = {page.id: page for page in self.pages}
        # By page id, one entry per symbol; None for a page that was deleted during the search.
        self._matches: dict[int, list[Matches] | None] = {}
        self._unreported_pages: list[PageInfo] = []

    @property
    def searched_page_count(self) -> int:
        return len(self._matches)

    def search_pages(self) -> Iterator[PageInfo]:
        """Run the detector on the remaining pages, and yield each page when it is done."""
        pending_pages = [page for page in self.pages if page.id not in self._matches]
        pending_pages.sort(key=lambda page: page.id != self._first_page_id)
        batch_size = max(min(MAX_BATCH_SIZE // len(self.symbols), len(pending_pages) // MIN_BATCH_COUNT), 1)
        batch_results = map_in_threads(
            lambda batch: [self._detect_symbols(page) for page in batch],
            batched(pending_pages, batch_size, strict=False),
            self._context.jobs,
        )
        for page, matches in zip(pending_pages, chain.from_iterable(batch_results), strict=True):
            self._matches[page.id] = matches
            self._unreported_pages.append(page)
            yield page

    def take_partial_result(self) -> Spotted | None:
        """Return the hits of the unreported pages; None if they are too few."""
        if len(self._unreported_pages) < PARTIAL_RESULT_FRACTION * self.searched_page_count:
            return None
        pages = self._unreported_pages
        self._unreported_pages = []
        result = build_result(self._context, self._join_pages(pages), self._narrowing, self._pages_by_id)
        return replace(result, skipped=self.skipped, final=False, pages_done=self.searched_page_count)

    def collect_matches(self) -> list[SymbolMatches]:
        """Search the remaining pages, and return each symbol's matches on all pages."""
        for _ in self.search_pages():
            pass
        return self._join_pages(self.pages)

    def build_final_result(self, progress: ProgressCallback | None = None) -> Spotted:
        """Search the remaining pages, and return the result over all pages."""
        result = build_result(self._context, self.collect_matches(), self._narrowing, progress=progress)
        return replace(result, skipped=self.skipped)

    def _detect_symbols(self, page: PageInfo) -> list[Matches] | None:
        indexed_page = load_indexed_page(self._context.repository, page.id)
        if indexed_page is None:
            return None
        indexed_page.dpi = page.dpi
        return [detect_symbol(symbol, indexed_page) for symbol in self.symbols.values()]

    def _join_pages(self, pages: Sequence[PageInfo]) -> list[SymbolMatches]:
        """Return each symbol's matches on `pages`, best first."""
        matches_by_page = {page: matches for page in pages if (matches := self._matches[page.id]) is not None}
        existing_pages = list(matches_by_page)
        joined = []
        for symbol_index, query in enumerate(self.symbols):
            parts = [page_matches[symbol_index] for page_matches in matches_by_page.values()]
            page_indices = np.repeat(np.arange(len(parts)), np.fromiter(map(len, parts), np.int64))
            all_matches = replace(Matches.concatenate(parts), page=page_indices)
            all_matches = all_matches[np.argsort(-all_matches.score, kind="stable")]
            joined.append(
                SymbolMatches(query, existing_pages, all_matches, self.symbols[query].example_texts)
            )
        return joined


def build_result(
    context: SearchContext,
    symbol_matches: Sequence[SymbolMatches],
    narrowing: Narrowing | None = None,
    searched_pages: Mapping[int, PageInfo] | None = None,
    *,
    progress: ProgressCallback | None = None,
) -> Spotted:
    """Compare labels, suppress competing matches, then tag and filter the hits.

    Args:
        context: The open index.
        symbol_matches: One entry per symbol. They may come from separate searches.
        narrowing: The hit filters.
        searched_pages: The pages of the full search by id, if `symbol_matches` covers only a subset.
        progress: Called after each page on which text is read.
    """
    pages = {page.id: page for entry in symbol_matches for page in entry.pages}
    page_indices = {page_id: index for index, page_id in enumerate(pages)}
    matches = [_reindex_pages(entry, page_indices) for entry in symbol_matches]
    queries = [entry.query for entry in symbol_matches]
    example_texts = [entry.example_texts for entry in symbol_matches]
    matches, crop_tags = apply_labels_and_colors(
        context, queries, example_texts, matches, [*pages.values()], progress
    )

    competing_indices = [index for index, entry in enumerate(symbol_matches) if entry.query.competes]
    if len(competing_indices) > 1:
        suppressed = suppress_competitors([matches[index] for index in competing_indices])
        for index, remaining_matches in zip(competing_indices, suppressed, strict=True):
            matches[index] = remaining_matches

    hits = Hits.create_empty(queries, searched_pages or pages)
    if matches:
        hits = _convert_to_hits(hits, matches, list(pages.values()))
    narrowing = narrowing or Narrowing()
    hits = Narrowing(threshold=narrowing.threshold).filter_hits(hits)
    if narrowing.tags:
        hits = add_ocr_tags(context, hits, progress)
    else:
        hits = add_layer_tags(context.repository, hits)
    hits = narrowing.filter_hits(hits)
    return Spotted(
        hits.select(hits.accepted), hits.select(~hits.accepted), pages_done=len(pages), crop_tags=crop_tags
    )


def _build_symbols(
    context: SearchContext, queries: Sequence[Query]
) -> tuple[dict[Query, QuerySymbol], tuple[SkippedQuery, ...]]:
    """Build the symbols of the valid queries, and list the others. Raise BadQuery if none is valid."""

    def build_or_skip(query: Query) -> QuerySymbol | SkippedQuery:
        try:
            return build_query_symbol(context, query)
        except (BadQuery, UnreadableFile) as error:
            return SkippedQuery(query.name, query.source, str(error))

    symbols = {}
    skipped = []
    for query, outcome in zip(queries, map_in_threads(build_or_skip, queries, context.jobs), strict=True):
        if isinstance(outcome, SkippedQuery):
            skipped.append(outcome)
        else:
            symbols[query] = outcome
    if not symbols:
        raise BadQuery(" ".join(query.reason for query in skipped) or "There is no query. Give a crop.")
    return symbols, tuple(skipped)


def _reindex_pages(symbol_matches: SymbolMatches, page_indices: Mapping[int, int]) -> Matches:
    """Return the matches with `page` translated through `page_indices`, which maps a page id to an index."""
    new_indices = np.array([page_indices[page.id] for page in symbol_matches.pages], np.int64)
    return replace(symbol_matches.matches, page=new_indices[symbol_matches.matches.page])


def _convert_to_hits(
    empty_hits: Hits, matches_by_symbol: Sequence[Matches], pages: Sequence[PageInfo]
) -> Hits:
    """Convert matches in working pixels to hits in page units, clipped to their pages."""
    matches = Matches.concatenate(matches_by_symbol)
    page_sizes = np.array([page.page_size * 2 for page in pages], float).reshape(-1, 4)[matches.page]
    pixel_sizes = np.array([page.pixels * 2 for page in pages], float).reshape(-1, 4)[matches.page]
    match_counts = [len(symbol_matches) for symbol_matches in matches_by_symbol]
    return replace(
        empty_hits,
        query=np.repeat(np.arange(len(match_counts)), match_counts),
        page_id=np.array([page.id for page in pages], np.int64)[matches.page],
        box=np.clip(matches.box * page_sizes / pixel_sizes, 0, page_sizes),
        score=matches.score.astype(float),
        accepted=matches.score >= ACCEPT_THRESHOLD,
        angle=matches.angle.astype(float),
        scale=matches.scale.astype(float),
        mirrored=matches.mirrored,
        tone=matches.tone.astype(float),
        tag=np.full(len(matches), "", object),
        area=np.full(len(matches), "", object),
        needs_review=matches.needs_review,
    )


def _exclude_query_crops(pages: Sequence[PageInfo], queries: Sequence[Query]) -> list[PageInfo]:
    """Exclude the pages that are a query's own crop, indexed because it was saved among the drawings."""
    examples = (example for query in queries for example in (*query.examples, *query.counter_examples))
    crop_paths = {Path(example).resolve() for example in examples if isinstance(example, str | os.PathLike)}
    crop_digests = {compute_digest(path) for path in crop_paths}
    return [page for page in pages if page.document not in crop_paths and page.digest not in crop_digests]
