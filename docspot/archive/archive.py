"""The facade. Each method delegates to one module, and imports a numerical module only when it is called."""

import logging
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

from docspot.archive.decision_tracking import track_decisions
from docspot.archive.index_info import IndexInfo, read_index_info
from docspot.archive.notices import (
    describe_identical_documents,
    describe_incomplete_documents,
    describe_outdated_pages,
)
from docspot.indexing.discovery import GraphsLike, PathsLike, as_item_list, is_graph, normalize_paths
from docspot.indexing.pipeline import IndexingOptions, index_paths
from docspot.indexing.removal import remove_paths
from docspot.indexing.results import IndexingResult, RemovalResult
from docspot.parallel.executor import Limits, resolve_worker_count
from docspot.search.context import SearchContext
from docspot.search.page_access import (
    is_source_unchanged,
    load_indexed_page,
    read_gray_window,
    read_text_spans,
    render_page,
)
from docspot.search.sheet_names import attach_sheet_names, recognize_sheet_names
from docspot.storage.page_repository import PageInfo, PageRepository
from docspot.utils.progress import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    from docspot.archive.review.service import Review
    from docspot.comparison.results import Comparison
    from docspot.errors import BadQuery
    from docspot.readers.page import TextSpan
    from docspot.search.filters import Narrowing
    from docspot.search.legends.extraction import Legend, LegendReference
    from docspot.search.page_query_loader import PageQuery
    from docspot.search.queries import Example, Queries, Query
    from docspot.search.results import Spotted
    from docspot.search.similarity_search import GroupingResult, SimilarityResult
    from docspot.search.subgraph_results import SubgraphSearchResult
    from docspot.spotting.page_index.indexed_page import IndexedPage
    from docspot.text.labels import TextMode
    from docspot.utils.array_types import Box, GrayImage, RgbImage

_logger = logging.getLogger("docspot")


class Archive:
    """An index of drawings or of graphs. It is thread-safe, and readable while another process writes it."""

    def __init__(
        self, repository: PageRepository, jobs: int | None = None, password: str | None = None
    ) -> None:
        self.repository = repository
        self.context = SearchContext(repository, jobs, password)
        self._logged_notices: set[str] = set()

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        create: bool = True,
        *,
        jobs: int | None = None,
        password: str | None = None,
    ) -> Self:
        """Open an index file.

        Args:
            path: The index file.
            create: Whether to create the file if it does not exist.
            jobs: The number of CPUs to use; by default, all.
            password: Opens protected PDFs. It is never stored.
        """
        resolve_worker_count(jobs)  # rejects an invalid value before the file is created
        return cls(PageRepository.open(path, create), jobs, password)

    @classmethod
    @contextmanager
    def temporary(cls, *, jobs: int | None = None, password: str | None = None) -> Iterator[Self]:
        """Open an empty archive that is deleted on exit."""
        with (
            tempfile.TemporaryDirectory(prefix="docspot-") as directory,
            cls.open(Path(directory, "index.docspot"), jobs=jobs, password=password) as archive,
        ):
            yield archive

    def close(self) -> None:
        """Close the index file."""
        self.repository.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    @property
    def path(self) -> Path:
        return self.repository.path

    @property
    def jobs(self) -> int | None:
        return self.context.jobs

    @property
    def password(self) -> str | None:
        return self.context.password

    @cached_property
    def review(self) -> Review:
        """Return the user's saved symbols and decisions, which are stored in a file beside the index."""
        from docspot.archive.review.service import Review

        return Review(self.context)

    def add(
        self,
        paths: PathsLike | GraphsLike,
        *,
        name: str | None = None,
        model: str | os.PathLike[str] | None = None,
        scheduler: str | None = None,
        limits: Limits | None = None,
        retry: bool = False,
        restore: bool = False,
        progress: ProgressCallback | None = None,
    ) -> IndexingResult:
        """Index files and directories, processing only what was added, changed, moved or deleted.

        An unreadable file is listed in the result's `skipped`, and does not stop the run.

        Args:
            paths: Files and directories, or networkx graphs, which become the pages of one document.
            name: The name of the document of graphs. It replaces an earlier document of that name.
            model: A vocabulary file for a new index, instead of the bundled one.
            scheduler: The address of a Dask scheduler.
            limits: The time and memory that one page may use.
            retry: Whether to retry skipped files that have not changed.
            restore: Whether to index again what `remove` deleted.
            progress: Called as pages are completed.
        """
        items = as_item_list(paths)
        if any(map(is_graph, items)):
            from docspot.indexing.graph_ingestion import add_memory_graphs

            return add_memory_graphs(self.repository, items, name)
        self.context.invalidate_vocabulary()
        options = IndexingOptions(
            model=model,
            password=self.password,
            jobs=self.jobs,
            scheduler=scheduler,
            limits=limits or Limits(),
            retry=retry,
            restore=restore,
        )
        with track_decisions(self.repository, self.jobs):
            result = index_paths(self.repository, items, options, progress or ignore_progress)
        self.log_notices(describe_identical_documents(self.pages()))
        return result

    def remove(self, paths: PathsLike, pages: Collection[int] = ()) -> RemovalResult:
        """Remove documents and directories, or only their `pages`. Later calls of `add` skip them."""
        removed_paths = normalize_paths(paths)
        with track_decisions(self.repository, self.jobs, removed_paths):
            return remove_paths(self.repository, removed_paths, pages)

    def spot(
        self,
        queries: Queries,
        narrowing: Narrowing | None = None,
        *,
        text: TextMode | None = None,
        tags: bool = False,
        progress: ProgressCallback | None = None,
    ) -> Spotted:
        """Find every instance of `queries`: crops, boxes on drawings, library directories or `Query` objects.

        An invalid query is listed in the result's `skipped`. If all are invalid, this raises BadQuery.
        On an index of graphs it is equivalent to `spot_fragments`. `text` replaces the `Query.text` of every
        query, and `tags` applies `read_tags` to the result.
        """
        if self.repository.kind == "graphs" or is_graph(queries):
            return cast("Spotted", self.spot_fragments(queries, narrowing))
        from docspot.search.queries import normalize_queries
        from docspot.search.symbol_search import search_symbols

        result = search_symbols(self.context, normalize_queries(queries, text), narrowing, progress)
        # A tag filter has already read the tags.
        if tags and not (narrowing and narrowing.tags):
            result = self.read_tags(result, progress=progress)
        return self._add_notices(result)

    def read_tags(self, result: Spotted, *, progress: ProgressCallback | None = None) -> Spotted:
        """Return `result` with the tags that only OCR can read: on scans, in strokes and at leaders."""
        from docspot.search.labeling.tagging import add_result_tags

        return add_result_tags(self.context, result, progress)

    def legend(
        self,
        source: LegendReference = None,
        out: str | os.PathLike[str] | None = None,
        *,
        progress: ProgressCallback | None = None,
    ) -> Legend:
        """Read the rows of a legend or schedule. Raise BadQuery if there is no symbol to count.

        Args:
            source: A `Cutout`, or `FILE[#PAGE][@BOX]`, which need not be indexed. None reads the index.
            out: A new or empty directory for the library. None writes nothing.
            progress: Called as pages are completed.
        """
        from docspot.search.legends.extraction import extract_legend
        from docspot.search.legends.library_writer import validate_library_directory

        if out is not None:
            validate_library_directory(out)
        legend = extract_legend(self.context, source, progress or ignore_progress)
        if out is not None:
            legend.write(out)
        return legend

    def spot_fragments(
        self,
        queries: PathsLike | GraphsLike,
        narrowing: Narrowing | None = None,
        *,
        tolerance: Mapping[str, float] | None = None,
    ) -> SubgraphSearchResult:
        """Find every occurrence of `queries`, graph files or networkx graphs, in an index of graphs.

        `tolerance` gives the maximum difference of numeric attributes, by name. The index supplies defaults.
        """
        from docspot.search.subgraph_search import search_subgraphs

        self.log_notices(describe_incomplete_documents(self.repository))
        return search_subgraphs(self.repository, queries, narrowing, tolerance or {}, self.jobs)

    def spot_iter(
        self, queries: Queries, narrowing: Narrowing | None = None, *, first: int | None = None
    ) -> Iterator[Spotted]:
        """Yield partial results, starting at the page whose id is `first`, and then the result of `spot`."""
        from docspot.search.symbol_search import search_symbols_incrementally

        results = search_symbols_incrementally(self.context, queries, narrowing, first)
        return (self._add_notices(result) if result.final else result for result in results)

    def compare(
        self,
        old: PathsLike,
        new: PathsLike,
        symbols: Queries | None = None,
        *,
        overlays: bool = True,
        progress: ProgressCallback | None = None,
    ) -> Comparison:
        """Pair the sheets of two revisions, and list the regions and symbols that differ.

        The index is neither read nor changed. An unreadable file is listed in the result's `skipped`.

        Args:
            old: The files, directories or `FILE#PAGE` references of the old revision.
            new: Those of the new revision.
            symbols: Queries as for `spot`, whose instances are compared too.
            overlays: Whether to keep an image of each pair, of up to 1 MB, for `write_overlays`.
            progress: Called as sheets are completed.
        """
        from docspot.comparison.pipeline import compare_revisions

        options = IndexingOptions(None, self.password, self.jobs, None, Limits(), retry=False, restore=False)
        return compare_revisions(
            old, new, symbols, options, progress or ignore_progress, with_overlays=overlays
        )

    def load_saved_queries(self) -> list[Query]:
        """Return the symbols saved in `review` as queries, for example for `compare`."""
        from docspot.archive.review.search_cache import load_saved_queries

        return load_saved_queries(self.context)

    def similar(
        self,
        query: PageQuery,
        k: int = 10,
        exhaustive: bool = False,
        *,
        progress: ProgressCallback | None = None,
    ) -> SimilarityResult:
        """Find the `k` pages nearest to a file, `FILE#PAGE`, page id, grayscale image or networkx graph.

        Pages that verifiably show the query's drawing come first. The first search computes the local
        features of all pages, and calls `progress` as it does.
        """
        from docspot.search.similarity_search import find_similar_pages

        self.log_notices(describe_incomplete_documents(self.repository))
        return find_similar_pages(self.context, query, k, exhaustive, progress or ignore_progress)

    def similar_to_each(
        self,
        file: PageQuery,
        k: int = 10,
        exhaustive: bool = False,
        *,
        progress: ProgressCallback | None = None,
    ) -> Iterator[SimilarityResult | BadQuery]:
        """Run `similar` for each page of `file`. For a blank page, yield the error instead of raising it."""
        from docspot.search.similarity_search import find_similar_to_each_page

        self.log_notices(describe_incomplete_documents(self.repository))
        return find_similar_to_each_page(self.context, file, k, exhaustive, progress or ignore_progress)

    def pages_like(self, query: PageQuery) -> list[PageInfo]:
        """Return the groups' members of the page nearest to `query`, and its neighbors within threshold T."""
        from docspot.search.similarity_search import find_related_pages

        self.log_notices(describe_incomplete_documents(self.repository))
        return find_related_pages(self.context, query)

    def groups(self, page_id: int | None = None, *, duplicates: bool = False) -> GroupingResult:
        """Return all hyperedges, largest first, or those of `page_id`, nearest first.

        Near-duplicates are computed only if `duplicates` is True.
        """
        from docspot.search.similarity_search import find_groups

        self.log_notices(describe_incomplete_documents(self.repository))
        return find_groups(self.context, page_id, duplicates)

    def regroup(self, threshold: float | None = None) -> None:
        """Rebuild the hypergraph, and store `threshold` as its T. None estimates T from the data."""
        from docspot.indexing.retrieval_index import rebuild_retrieval_index

        rebuild_retrieval_index(self.repository, threshold)

    def crop(self, example: Example) -> GrayImage:
        """Return the grayscale image that a search reads from a crop's file or from a box on a drawing."""
        from docspot.search.crop_loader import read_example

        return read_example(self.context, example).crop

    def info(self) -> IndexInfo:
        """Summarize the contents of the index."""
        return read_index_info(self.repository)

    def pages(self) -> list[PageInfo]:
        """List every page, ordered by path and page number, with the sheet names that the index holds."""
        return attach_sheet_names(self.context, self.repository.list_pages())

    def read_sheet_names(
        self, pages: Sequence[PageInfo] | None = None, *, progress: ProgressCallback | None = None
    ) -> list[PageInfo]:
        """Return `pages`, or all pages, after OCR of the title blocks whose number is not yet known."""
        pages = self.repository.list_pages() if pages is None else pages
        return recognize_sheet_names(self.context, pages, progress or ignore_progress)

    def load_indexed_page(self, page_id: int) -> IndexedPage | None:
        """Load a page for searching. Return None if a writer has deleted it since it was listed."""
        return load_indexed_page(self.repository, page_id)

    def read_gray_window(self, page_id: int, window: Box) -> GrayImage:
        """Read `window`, in the page's working pixels, from the grayscale tiles in the index."""
        return read_gray_window(self.repository, page_id, window)

    def is_source_unchanged(self, page_id: int) -> bool:
        """Return whether the page's file exists and has the content that was indexed."""
        return is_source_unchanged(self.repository.get_page(page_id))

    def render_page(self, page_id: int, box: Box | None = None, max_side: int | None = None) -> RgbImage:
        """Render a page, or `box` of it in page units, with at most `max_side` pixels per side.

        The image comes from the file if that is unchanged, and else from the grayscale tiles in the index.
        """
        return render_page(self.context, page_id, box, max_side)

    def read_text_spans(self, page_id: int) -> tuple[TextSpan, ...]:
        """Read the words of a page's text layer, with their boxes in page units."""
        return read_text_spans(self.repository, page_id)

    def log_notices(self, notices: Iterable[str]) -> None:
        """Log each of `notices` that this archive has not logged yet, as a warning."""
        for notice in notices:
            if notice not in self._logged_notices:
                self._logged_notices.add(notice)
                _logger.warning("%s", notice)

    def _add_notices(self, result: Spotted) -> Spotted:
        pages = result.hits.pages.values()
        notices = (
            *describe_incomplete_documents(self.repository),
            *describe_identical_documents(pages),
            *describe_outdated_pages(pages),
        )
        self.log_notices(notices)
        return replace(result, notices=(*result.notices, *notices))
