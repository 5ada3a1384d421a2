"""Finds symbols on the sheets of both revisions, in a temporary index."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from docspot.comparison.sheet_store import PageLocation
from docspot.indexing.pipeline import IndexingOptions, index_paths
from docspot.search.context import SearchContext
from docspot.search.filters import Narrowing
from docspot.search.queries import Queries
from docspot.search.results import Hit
from docspot.search.symbol_search import search_symbols
from docspot.storage.page_repository import PageRepository
from docspot.utils.progress import ProgressCallback


class DetectedSymbols(NamedTuple):
    names: tuple[str, ...]
    hits: dict[PageLocation, list[Hit]]  # accepted hits and near misses; has every page that was searched
    skip_reasons: list[str]


def detect_symbols(
    queries: Queries,
    locations: Collection[PageLocation],
    index_path: Path,
    options: IndexingOptions,
    progress: ProgressCallback,
) -> DetectedSymbols:
    """Index the files of `locations` in a new index at `index_path`, and search those pages for `queries`."""
    with closing(PageRepository.open(index_path, True)) as repository:
        documents = sorted({location.document for location in locations})
        indexed = index_paths(repository, documents, options, progress)
        pages = {PageLocation(page.document, page.page): page.id for page in repository.list_pages()}
        page_ids = {location: pages[location] for location in locations if location in pages}
        context = SearchContext(repository, options.jobs, options.password)
        result = search_symbols(context, queries, Narrowing(page_ids=list(page_ids.values())), progress)
    hits_by_page_id = defaultdict(list)
    for hit in result.candidates:
        hits_by_page_id[hit.page_id].append(hit)
    return DetectedSymbols(
        names=tuple(result.counts),
        hits={location: hits_by_page_id[page_id] for location, page_id in page_ids.items()},
        skip_reasons=[item.reason for item in indexed.skipped] + [item.reason for item in result.skipped],
    )
