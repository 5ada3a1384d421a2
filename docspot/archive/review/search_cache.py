"""The hits of the saved symbols, kept in memory so that an edit searches only for the symbol it changes."""

import io
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from docspot.errors import BadQuery
from docspot.search.context import SearchContext
from docspot.search.legends.manifest import LegendOrigin
from docspot.search.queries import Query
from docspot.search.results import Hits
from docspot.search.symbol_search import SymbolMatches, SymbolSearch, build_result
from docspot.spotting.template.example import SymbolExample
from docspot.storage.page_repository import PageInfo
from docspot.storage.review_repository import ReviewRepository, SavedSymbol

type PagesById = Mapping[int, PageInfo]
"""Compared by identity: `Review` creates a new mapping whenever the indexed pages change."""

type PageProgressCallback = Callable[[int, int], None]
"""Called with the number of searched pages and the total."""


class SearchKey(NamedTuple):
    """Everything that a symbol's matches depend on, except the pages."""

    symbol_id: int
    example_ids: tuple[int, ...]
    counter_example_ids: tuple[int, ...]
    origin: str


def build_search_key(symbol: SavedSymbol) -> SearchKey:
    return SearchKey(symbol.id, symbol.example_ids, symbol.counter_example_ids, symbol.origin)


@dataclass(eq=False)
class _SearchRun:
    """A search that can be interrupted and resumed."""

    keys: list[SearchKey]
    pages: PagesById
    search: SymbolSearch | None  # None if there are no pages, or if every symbol is invalid


@dataclass(frozen=True, eq=False)
class SearchCacheState:
    """An immutable view of the cache. Queries are named by symbol id, so that a rename needs no search."""

    pages: PagesById = field(default_factory=dict)
    matches: Mapping[SearchKey, SymbolMatches | None] = field(default_factory=dict)  # None: invalid symbol
    final_hits: Hits | None = None
    partial_hits: Mapping[_SearchRun, Hits] = field(default_factory=dict)

    def find_pending_symbol_ids(self, symbols: Sequence[SavedSymbol], pages: PagesById) -> frozenset[int]:
        """Return the ids of the symbols whose hits may still change."""
        uncached_ids = frozenset(
            symbol.id
            for symbol in symbols
            if self.pages is not pages or build_search_key(symbol) not in self.matches
        )
        if not uncached_ids and len(self.matches) != len(symbols):
            # A deleted symbol may have suppressed hits of any of its competitors.
            return frozenset(symbol.id for symbol in symbols)
        return uncached_ids

    def is_invalid(self, symbol: SavedSymbol) -> bool:
        """Return whether a search has rejected the examples of `symbol`."""
        key = build_search_key(symbol)
        return bool(self.pages) and key in self.matches and self.matches[key] is None

    def collect_hits(self, symbols: Sequence[SavedSymbol], pages: PagesById) -> Hits:
        """Return the hits under the current names and colors. Old hits remain until a new search ends."""
        queries = [
            Query(symbol.name, (), competes=True, source=symbol.name, colour=symbol.color)
            for symbol in symbols
        ]
        remaining_indices = {str(symbol.id): index for index, symbol in enumerate(symbols)}
        parts = [Hits.create_empty(queries, pages)]
        for hits in filter(None, (self.final_hits, *self.partial_hits.values())):
            # Popping takes each symbol's hits only from the first source that has the symbol.
            index_map = np.array([remaining_indices.pop(query.name, -1) for query in hits.queries])
            query_indices = index_map[hits.query]
            keep_mask = (query_indices >= 0) & np.isin(hits.page_id, list(pages))
            parts.append(replace(hits, query=query_indices).select(keep_mask))
        return Hits.concatenate(parts)


class SearchCache:
    """Searches for saved symbols incrementally. One thread may call `update` while others read `state`."""

    def __init__(self, context: SearchContext, review_repository: ReviewRepository) -> None:
        self._context = context
        self._review_repository = review_repository
        self._update_lock = threading.Lock()
        self._runs: list[_SearchRun] = []  # a stack of unfinished runs
        self.state = SearchCacheState()

    def update(
        self,
        symbols: Sequence[SavedSymbol],
        pages: PagesById,
        first_page_id: int | None,
        progress: PageProgressCallback | None,
    ) -> None:
        """Search for the uncached symbols, newest first. If `progress` raises, finished pages are kept."""
        with self._update_lock:
            if not self.state.find_pending_symbol_ids(symbols, pages):
                return
            keys = {build_search_key(symbol) for symbol in symbols}
            matches = dict(self.state.matches) if self.state.pages is pages else {}
            self._runs = [run for run in self._runs if run.pages is pages and not keys.isdisjoint(run.keys)]
            started_keys = {key for run in self._runs for key in run.keys}
            if new_keys := sorted(keys - matches.keys() - started_keys):
                search = self._start_search(new_keys, first_page_id) if pages else None
                self._runs.append(_SearchRun(new_keys, pages, search))
            while True:
                if self._runs:
                    matches |= self._finish_run(self._runs[-1], progress)
                    self._runs.pop()
                self._publish_final_hits({key: matches[key] for key in sorted(keys & matches.keys())}, pages)
                if not self._runs:
                    return

    def load_query(self, key: SearchKey, name: str) -> Query:
        """Load a saved symbol's examples as a query called `name`."""
        examples = self._load_examples(key.example_ids)
        counter_examples = self._load_examples(key.counter_example_ids)
        origins = (LegendOrigin.from_text(key.origin),) if key.origin else ()
        return Query(name, examples, counter_examples, competes=True, origins=origins)

    def _start_search(self, keys: Sequence[SearchKey], first_page_id: int | None) -> SymbolSearch | None:
        queries = [self.load_query(key, str(key.symbol_id)) for key in keys]
        try:
            return SymbolSearch(self._context, queries, None, first_page_id)
        except BadQuery:
            return None

    def _finish_run(
        self, run: _SearchRun, progress: PageProgressCallback | None
    ) -> dict[SearchKey, SymbolMatches | None]:
        if run.search is None:
            return dict.fromkeys(run.keys)
        if progress:  # without a callback nothing reads the partial hits, which cost time
            for _ in run.search.search_pages():
                if partial_result := run.search.take_partial_result():
                    self._publish_partial_hits(run, partial_result.hits)
                progress(run.search.searched_page_count, len(run.search.pages))
        matches_by_name = {matches.query.name: matches for matches in run.search.collect_matches()}
        return {key: matches_by_name.get(str(key.symbol_id)) for key in run.keys}

    def _publish_partial_hits(self, run: _SearchRun, hits: Hits) -> None:
        previous_hits = self.state.partial_hits.get(run, hits.select(slice(0)))
        partial_hits = {**self.state.partial_hits, run: Hits.concatenate([previous_hits, hits])}
        self.state = replace(self.state, partial_hits=partial_hits)

    def _publish_final_hits(
        self, matches: Mapping[SearchKey, SymbolMatches | None], pages: PagesById
    ) -> None:
        valid_matches = [symbol_matches for symbol_matches in matches.values() if symbol_matches]
        final_hits = build_result(self._context, valid_matches).candidates if valid_matches else None
        partial_hits = {run: hits for run, hits in self.state.partial_hits.items() if run in self._runs}
        self.state = SearchCacheState(pages, matches, final_hits, partial_hits)

    def _load_examples(self, example_ids: Sequence[int]) -> tuple[SymbolExample, ...]:
        return tuple(map(self._load_example, example_ids))

    def _load_example(self, example_id: int) -> SymbolExample:
        if context := self._review_repository.read_example_context(example_id):
            return SymbolExample.from_bytes(context)
        png = self._review_repository.read_example(example_id)
        return SymbolExample.from_crop(np.asarray(Image.open(io.BytesIO(png))))


def load_saved_queries(context: SearchContext) -> list[Query]:
    """Return the saved symbols of an index as named queries. Raise BadQuery if there is none."""
    review_repository = ReviewRepository(context.path)
    symbols = review_repository.read_contents().symbols
    if not symbols:
        raise BadQuery(f"{context.path} has no saved symbols. Save some in `docspot serve`.")
    cache = SearchCache(context, review_repository)
    return [cache.load_query(build_search_key(symbol), symbol.name) for symbol in symbols]
