"""The results of a search in an index of graphs. Hits are stored as arrays until they are iterated."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from docspot.search.results import SkippedQuery
from docspot.storage.page_repository import PageInfo
from docspot.subgraphs.search import Occurrences
from docspot.utils.array_types import Array, IntArray

_BATCH_SIZE = 4096  # rows converted to Python objects at a time


@dataclass(frozen=True, eq=False)
class SubgraphQueryInfo:
    """The names under which a query graph appears in results."""

    name: str  # unique within one search
    source: str  # its file, or `name` for an in-memory graph
    node_names: tuple[Any, ...]


class SubgraphHit(NamedTuple):
    """One exact match or near miss of a query graph."""

    symbol: str  # the query's name
    query: str  # the query's file
    document: str
    page: int  # the 1-based position of the graph in its document
    page_id: int
    graph: str  # the graph's id or name, or ""
    nodes: tuple[Any, ...]  # the matched nodes, by their ids in the document
    query_nodes: tuple[Any, ...]  # the query node that each of them matches
    score: float  # 1 for an exact match
    accepted: bool

    def to_json(self) -> dict[str, Any]:
        """Return the JSON record of `docspot spot`. Its keys are a public format."""
        return {
            "symbol": self.symbol,
            "query": self.query,
            "document": self.document,
            "page": self.page,
            "graph": self.graph,
            "nodes": self.nodes,
            "query_nodes": self.query_nodes,
            "score": self.score,
            "accepted": self.accepted,
        }


@dataclass(frozen=True, eq=False)
class SubgraphHits:
    """A sequence of `SubgraphHit`, ordered by query, then by descending score, document and page."""

    occurrences: Mapping[SubgraphQueryInfo, Sequence[Occurrences]]
    pages: Mapping[int, PageInfo]  # the searched graphs by page id, in document and page order
    accepted: bool

    @property
    def counts(self) -> dict[str, int]:
        """The number of hits, by query name."""
        return {
            query.name: sum(len(batch.scores) for batch in batches)
            for query, batches in self.occurrences.items()
        }

    def count_by_page(self, name: str) -> Counter[int]:
        """Count the hits of the query `name` by page id. Pages without hits are omitted."""
        batches = next(batches for query, batches in self.occurrences.items() if query.name == name)
        return Counter(
            page_id for batch in batches for page_id in batch.shard.keys[batch.graph_indices].tolist()
        )

    def __len__(self) -> int:
        return sum(self.counts.values())

    def __getitem__(self, index: int) -> SubgraphHit:
        return self._hit_list[index]

    def __iter__(self) -> Iterator[SubgraphHit]:
        page_ranks = np.zeros(max(self.pages, default=0) + 1, int)  # indexed by page id
        page_ranks[list(self.pages)] = np.arange(len(self.pages))
        return chain.from_iterable(
            self._iter_query_hits(query, batches, page_ranks)
            for query, batches in self.occurrences.items()
            if batches
        )

    @cached_property
    def _hit_list(self) -> list[SubgraphHit]:
        return list(self)

    def _iter_query_hits(
        self, query: SubgraphQueryInfo, batches: Sequence[Occurrences], page_ranks: IntArray
    ) -> Iterator[SubgraphHit]:
        page_ids, scores, graph_names, node_names = (
            np.concatenate(column) for column in zip(*map(_extract_columns, batches), strict=True)
        )
        order = np.lexsort((page_ranks[page_ids], -scores))
        for start in range(0, len(order), _BATCH_SIZE):
            rows = order[start : start + _BATCH_SIZE]
            node_tuples = zip(*node_names[rows].T.tolist(), strict=True)
            for page_id, score, graph_name, nodes in zip(
                page_ids[rows].tolist(),
                scores[rows].tolist(),
                graph_names[rows].tolist(),
                node_tuples,
                strict=True,
            ):
                page = self.pages[page_id]
                query_nodes = query.node_names
                if score < 1:  # a near miss can omit nodes
                    node_pairs = zip(query_nodes, nodes, strict=True)
                    query_nodes = tuple(query_node for query_node, node in node_pairs if node is not None)
                    nodes = tuple(node for node in nodes if node is not None)
                yield SubgraphHit(
                    query.name,
                    query.source,
                    str(page.document),
                    page.page,
                    page_id,
                    graph_name,
                    nodes,
                    query_nodes,
                    score,
                    self.accepted,
                )


def _extract_columns(occurrences: Occurrences) -> tuple[Array, Array, Array, Array]:
    """Return the page ids (K,), scores (K,), graph names (K,) and node names (K, query nodes)."""
    shard = occurrences.shard
    page_ids = shard.keys[occurrences.graph_indices]
    graph_names = np.array(shard.graph_names, object)[occurrences.graph_indices]
    return page_ids, occurrences.scores, graph_names, occurrences.get_node_names()


@dataclass(frozen=True, eq=False)
class SubgraphSearchResult:
    """The result of a search for query graphs."""

    hits: SubgraphHits  # accepted hits only
    skipped: tuple[SkippedQuery, ...]
    _find_near_misses: Callable[[], SubgraphHits]

    @property
    def counts(self) -> dict[str, int]:
        """The number of accepted hits by query name, including queries with none."""
        return self.hits.counts

    @cached_property
    def near_misses(self) -> SubgraphHits:
        """The matches with one edit. Each edit needs its own search, so they are found on first access."""
        return self._find_near_misses()
