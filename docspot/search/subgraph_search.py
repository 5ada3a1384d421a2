"""Searches an index of graphs for query graphs, which the user documentation calls fragments."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from docspot.errors import BadQuery, UnreadableFile, UsageError
from docspot.file_types import DRAWING_EXTENSIONS
from docspot.graphs.attributed_graph import Graph
from docspot.graphs.loader import read_graphs
from docspot.graphs.networkx_adapter import coerce_to_graph
from docspot.indexing.discovery import as_item_list, discover_files, is_graph
from docspot.indexing.shard_index import load_shards
from docspot.parallel.threads import map_in_threads
from docspot.search.filters import Narrowing
from docspot.search.results import SkippedQuery
from docspot.search.subgraph_results import SubgraphHits, SubgraphQueryInfo, SubgraphSearchResult
from docspot.storage.page_repository import PageRepository
from docspot.subgraphs.query import SubgraphQuery
from docspot.subgraphs.search import Occurrences, find_near_misses, find_occurrences
from docspot.subgraphs.shard import Shard
from docspot.utils.array_types import BoolArray
from docspot.utils.naming import make_unique_name

_DEFAULT_QUERY_NAME = "fragment"


class _LoadedQuery(NamedTuple):
    name: str  # not necessarily unique
    path: str  # "" for an in-memory graph
    description: str  # the subject of error messages
    graph: Graph


class _ExactMatches(NamedTuple):
    description: str
    query: SubgraphQuery
    occurrences: list[Occurrences]  # one per shard


@dataclass(frozen=True, eq=False)
class _ShardSearcher:
    """Runs a query on all shards in parallel."""

    graph_masks: Mapping[Shard, BoolArray]  # the graphs to search in each shard
    threshold: float  # minimum score of an accepted hit
    jobs: int | None

    def find_exact_matches(self, query: SubgraphQuery) -> list[Occurrences]:
        def search_shard(shard: Shard) -> Occurrences:
            return find_occurrences(query, shard, self.graph_masks[shard])

        return list(map_in_threads(search_shard, self.graph_masks, self.jobs))

    def find_inexact_matches(
        self, query: SubgraphQuery, exact_matches: Sequence[Occurrences], *, accepted: bool
    ) -> list[Occurrences]:
        """Return the matches with one edit: those that reach the threshold if `accepted`, else the rest."""
        edits = [edit for edit in query.list_edits() if not accepted or edit.score >= self.threshold]

        def search_shard(shard_matches: Occurrences) -> Occurrences:
            matches = find_near_misses(query, edits, shard_matches, self.graph_masks[shard_matches.shard])
            return matches.select((matches.scores >= self.threshold) == accepted)

        return list(map_in_threads(search_shard, exact_matches, self.jobs))


def search_subgraphs(
    repository: PageRepository,
    queries: Any,
    narrowing: Narrowing | None,
    tolerance: Mapping[str, float],
    jobs: int | None,
) -> SubgraphSearchResult:
    """Find every occurrence of the query graphs.

    Args:
        repository: An index of graphs.
        queries: One or more graphs, graph files or directories of graph files.
        narrowing: Selects the pages to search, and the minimum score of an accepted hit (default 1).
        tolerance: The maximum difference of a numeric attribute, by name. Defaults come from the index.
        jobs: The number of threads, or None for one per CPU.

    Raises:
        BadQuery: No query is usable. Otherwise, unusable queries are listed in the result's `skipped`.
    """
    narrowing = narrowing or Narrowing()
    _validate_options(repository, narrowing, tolerance)
    pages = {page.id: page for page in narrowing.select_pages(repository.list_pages())}
    shards = load_shards(repository)
    _validate_tolerance_names(tolerance, shards)
    page_ids = np.fromiter(pages, np.int64)
    threshold = 1.0 if narrowing.threshold is None else narrowing.threshold
    searcher = _ShardSearcher({shard: np.isin(shard.keys, page_ids) for shard in shards}, threshold, jobs)

    skipped: list[SkippedQuery] = []
    used_names: set[str] = set()
    exact_matches: dict[SubgraphQueryInfo, _ExactMatches] = {}
    accepted_matches: dict[SubgraphQueryInfo, list[Occurrences]] = {}
    for loaded in _load_queries(queries):
        if isinstance(loaded, SkippedQuery):
            skipped.append(loaded)
            continue
        name = make_unique_name(loaded.name, used_names.__contains__)
        used_names.add(name)
        info = SubgraphQueryInfo(name, loaded.path or name, tuple(loaded.graph.node_names))
        try:
            query = SubgraphQuery.build(loaded.graph, shards, tolerance)
            exact = searcher.find_exact_matches(query)
            inexact = searcher.find_inexact_matches(query, exact, accepted=True) if threshold < 1 else []
        except BadQuery as error:
            skipped.append(SkippedQuery(info.name, info.source, f"{loaded.description} {error}"))
            continue
        exact_matches[info] = _ExactMatches(loaded.description, query, exact)
        accepted_matches[info] = exact + inexact
    if not accepted_matches:
        raise BadQuery(" ".join(item.reason for item in skipped) or "Pass at least one fragment.")

    def collect_near_misses() -> SubgraphHits:
        near_misses = {}
        for info, (description, query, occurrences) in exact_matches.items():
            try:
                near_misses[info] = searcher.find_inexact_matches(query, occurrences, accepted=False)
            except BadQuery as error:
                raise BadQuery(f"With one edit allowed, {description} {error}") from None
        return SubgraphHits(near_misses, pages, accepted=False)

    hits = SubgraphHits(accepted_matches, pages, accepted=True)
    return SubgraphSearchResult(hits, tuple(skipped), collect_near_misses)


def _validate_options(
    repository: PageRepository, narrowing: Narrowing, tolerance: Mapping[str, float]
) -> None:
    if repository.kind != "graphs":
        raise BadQuery(
            f"{repository.path} holds no graphs to search for a fragment. Index some with: docspot index"
        )
    drawing_filters = (
        narrowing.areas,
        narrowing.excluded,
        narrowing.angles,
        narrowing.scale,
        narrowing.mirrored,
        narrowing.tone,
        narrowing.tags,
    )
    if any(value not in (None, (), []) for value in drawing_filters):
        raise UsageError("Graphs have no areas, angles, scales, tones or tags. Filter by file or page.")
    for name, value in tolerance.items():
        if not value >= 0:  # also rejects NaN
            raise UsageError(f"The tolerance for {name} must be at least 0, got {value:g}.")


def _validate_tolerance_names(tolerance: Mapping[str, float], shards: Sequence[Shard]) -> None:
    numeric_names = {
        name
        for shard in shards
        for name in shard.node_encoder.numeric_names + shard.edge_encoder.numeric_names
    }
    if unknown_names := set(tolerance) - numeric_names:
        raise UsageError(
            f"{min(unknown_names)} is not a numeric attribute, so it cannot have a tolerance. "
            f"The numeric attributes of the index are: {', '.join(sorted(numeric_names)) or 'none'}."
        )


def _load_queries(queries: Any) -> Iterator[_LoadedQuery | SkippedQuery]:
    """Yield each query graph, or a SkippedQuery for a file that cannot be used."""
    for item in as_item_list(queries) if isinstance(queries, Iterable) else [queries]:
        if is_graph(item):
            graph = coerce_to_graph(item)
            description = f"The fragment {graph.name}".strip()
            yield _LoadedQuery(graph.name or _DEFAULT_QUERY_NAME, "", description, graph)
        elif not isinstance(item, str | os.PathLike):
            raise BadQuery("This index holds graphs. Pass a graph file or a networkx graph as the query.")
        else:
            for path in discover_files(item).select_files("graphs") if os.path.isdir(item) else [item]:
                try:
                    yield from _read_query_file(os.fspath(path))
                except (UnreadableFile, BadQuery) as error:
                    yield SkippedQuery(Path(path).stem, os.fspath(path), str(error))


def _read_query_file(path: str) -> Iterator[_LoadedQuery]:
    """Yield the graphs of a file. If it has several, their names end in `#PAGE`."""
    if Path(path).suffix.lower() in DRAWING_EXTENSIONS:
        raise BadQuery(f"{path} is a drawing, and this index holds graphs. Pass a graph file as the query.")
    graphs = read_graphs(path)
    for page_number, graph in enumerate(graphs, 1):
        suffix = f"#{page_number}" if len(graphs) > 1 else ""
        yield _LoadedQuery(Path(path).stem + suffix, path, path + suffix, graph)
