"""Finds the pages most similar to a query page, and lists the groups of similar pages in an index."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from docspot.errors import BadIndex, BadQuery, UsageError
from docspot.graphs.attributed_graph import Graph
from docspot.indexing.retrieval_index import RetrievalIndex
from docspot.retrieval.hypergraph import NEAR_DUPLICATE_DISTANCE, find_near_duplicates
from docspot.retrieval.knn_search import KnnResult, QueryVariant, search_exhaustively, search_nearest
from docspot.search.context import SearchContext
from docspot.search.page_query_loader import PageQuery, QueryPage, load_query_pages, load_single_query_page
from docspot.storage.page_repository import PageInfo
from docspot.utils.array_types import Box
from docspot.utils.progress import ProgressCallback, ignore_progress

# Factor on the distance of a rotated query. A scan fed in sideways still ranks its original first, while
# a plan that only resembles another one after rotation ranks lower.
ROTATION_PENALTY = 1.5
UNRELATED_DISTANCE = 0.5  # between the layouts of two drawings

_IDENTICAL_DISTANCE = 1e-6  # the rounding error of a graph distance
_ROTATION_STEP = 90  # degrees
_RELATED_NEIGHBOR_COUNT = 10

_feature_cache_lock = threading.Lock()  # so that concurrent searches do not compute the same features


@dataclass(frozen=True)
class Neighbor:
    """A page and its distance from a query or a centroid."""

    page: PageInfo
    distance: float  # from 0 (identical) to 1 (nothing in common)
    turn: int = 0  # clockwise rotation of the query that matched, in degrees; a multiple of 90
    box: Box | None = None  # where the query lies on the page, in page units; None unless verified
    mirrored: bool = False  # whether the query was mirrored left to right before its rotation
    unrelated: bool = False  # whether a drawing is listed only because no page is nearer

    @property
    def verified(self) -> bool:
        """Whether registration confirmed that the page shows the query's drawing."""
        return self.box is not None


@dataclass(frozen=True)
class SimilarityResult:
    """The nearest pages of one query page."""

    query: str  # the query's file, or "" for an in-memory image or graph
    query_page: int
    graph: Graph  # the graph that represented the query
    neighbours: tuple[Neighbor, ...]  # nearest first
    matchings: int  # number of graph distances computed


@dataclass(frozen=True)
class Group:
    """A hyperedge, identified by the page id of its centroid."""

    centroid: PageInfo
    members: tuple[Neighbor, ...]  # the centroid, then the others by distance from it
    overlaps: Mapping[int, int]  # number of shared members, by the other group's centroid id


@dataclass(frozen=True)
class GroupingResult:
    """The hyperedges of an index or of one page."""

    threshold: float  # the paper's T
    groups: tuple[Group, ...]
    duplicates: tuple[tuple[PageInfo, ...], ...]  # sets of near-duplicate pages; empty unless requested

    def get_duplicate_set_numbers(self) -> dict[int, int]:
        """Return the 1-based number of each page's set in `duplicates`, by page id."""
        return {page.id: set_number for set_number, pages in enumerate(self.duplicates, 1) for page in pages}


def find_similar_pages(
    context: SearchContext, query: PageQuery, k: int, exhaustive: bool, progress: ProgressCallback
) -> SimilarityResult:
    """Return the `k` pages nearest to `query`, which must have exactly one page."""
    index = _get_retrieval_index(context)
    return _rank_neighbors(
        context, index, load_single_query_page(context, index, query), k, exhaustive, progress
    )


def find_similar_to_each_page(
    context: SearchContext, query: PageQuery, k: int, exhaustive: bool, progress: ProgressCallback
) -> Iterator[SimilarityResult | BadQuery]:
    """Yield the `k` nearest pages for each page of `query`, or a BadQuery for a blank page."""
    index = _get_retrieval_index(context)
    for query_page in load_query_pages(context, index, query):
        try:
            yield _rank_neighbors(context, index, query_page, k, exhaustive, progress)
        except BadQuery as error:
            yield error


def find_related_pages(context: SearchContext, query: PageQuery) -> list[PageInfo]:
    """Return the neighbors of `query` within T, and all pages in the hyperedges of its nearest page.

    A drawing that has a verified original in the index is replaced by it.
    """
    index = _get_retrieval_index(context)
    query_page = load_single_query_page(context, index, query)
    if query_page.image is not None:  # a part or a photo has another layout than its original
        original = _rank_neighbors(context, index, query_page, 1, False, ignore_progress).neighbours[0]
        if original.verified:
            query_page = load_single_query_page(context, index, original.page.id)
    nearest = _search_index(index, query_page, _RELATED_NEIGHBOR_COUNT, exhaustive=False)
    with index.lock:
        index.insert_pending_pages()
    hypergraph = index.hypergraph
    keys = {
        key
        for key, distance in zip(nearest.keys, nearest.distances, strict=True)
        if distance <= hypergraph.threshold
    }
    for centroid in hypergraph.get_centroids(nearest.keys[0]):
        keys.update(hypergraph.hyperedges[centroid])
    return [index.pages[key] for key in sorted(keys)]


def find_groups(context: SearchContext, page_id: int | None, duplicates: bool) -> GroupingResult:
    """Return all hyperedges, largest first, or those of `page_id`, nearest first.

    If `duplicates` is True, also find the sets of near-duplicate pages.
    """
    index = _get_retrieval_index(context)
    with index.lock:
        index.insert_pending_pages()
        hyperedges = index.hypergraph.hyperedges
        if page_id is None:
            centroids = sorted(hyperedges, key=lambda centroid: (-len(hyperedges[centroid]), centroid))
        else:
            centroids = index.hypergraph.get_centroids(index.get_key(page_id))
        duplicate_sets = find_near_duplicates(index.collection) if duplicates else []
        return GroupingResult(
            threshold=index.hypergraph.threshold,
            groups=tuple(_build_group(index, centroid) for centroid in centroids),
            duplicates=tuple(tuple(index.pages[key] for key in keys) for keys in duplicate_sets),
        )


def _build_group(index: RetrievalIndex, centroid: int) -> Group:
    distances = index.hypergraph.hyperedges[centroid]
    member_keys = sorted(distances, key=lambda key: (key != centroid, distances[key], key))
    overlaps = index.hypergraph.count_overlaps(centroid)
    return Group(
        centroid=index.pages[centroid],
        members=tuple(Neighbor(index.pages[key], distances[key]) for key in member_keys),
        overlaps={index.pages[other].id: count for other, count in overlaps.items()},
    )


def _get_retrieval_index(context: SearchContext) -> RetrievalIndex:
    """Return the retrieval index cached in `context`, reloading it if it is missing or stale."""
    if context.retrieval_index is None or context.retrieval_index.is_stale():
        if not context.repository.count_pages():
            raise BadIndex(f"{context.path} holds no pages. Add files with: docspot index DIRECTORY")
        context.retrieval_index = RetrievalIndex(context.repository)
    return context.retrieval_index


def _rank_neighbors(
    context: SearchContext,
    index: RetrievalIndex,
    query_page: QueryPage,
    k: int,
    exhaustive: bool,
    progress: ProgressCallback,
) -> SimilarityResult:
    """Return the verified matches, then the nearest pages. An indexed query page ranks first."""
    nearest = _search_index(index, query_page, k, exhaustive)
    ranked = sorted(
        zip(nearest.distances, nearest.keys, nearest.variant_indices, strict=True),
        key=lambda entry: (entry[0], entry[1] != query_page.graph_index),
    )
    neighbors = [
        Neighbor(index.pages[key], distance, _ROTATION_STEP * variant_index)
        for distance, key, variant_index in ranked
    ]
    if context.repository.kind == "drawings":
        neighbors = _merge_neighbors(
            _find_verified_neighbors(context, index, query_page, k, progress), neighbors
        )
    return SimilarityResult(
        query_page.name,
        query_page.page_number,
        query_page.graph,
        tuple(neighbors[:k]),
        nearest.matching_count,
    )


def _find_verified_neighbors(
    context: SearchContext, index: RetrievalIndex, query_page: QueryPage, k: int, progress: ProgressCallback
) -> list[Neighbor]:
    """Return the pages that show the query's drawing, nearest first."""
    from docspot.search.originals.feature_cache import FeatureCache
    from docspot.search.originals.matching import find_originals

    neighbors = []
    if query_page.graph_index is not None:
        page = index.pages[query_page.graph_index]
        neighbors.append(Neighbor(page, 0.0, box=(0, 0, *page.page_size)))
    if len(neighbors) == min(k, len(index.pages)):
        return neighbors
    with _feature_cache_lock:
        if context.feature_cache is None or context.feature_cache.pages is not index.pages:
            context.feature_cache = FeatureCache(context.repository, index.pages, context.jobs, progress)
        cache = context.feature_cache
    query = query_page.graph_index if query_page.image is None else query_page.image
    assert query is not None
    matches = find_originals(context.repository, cache, query, k)
    for match in matches:
        turn = _ROTATION_STEP * round(match.angle / _ROTATION_STEP) % 360
        distance = NEAR_DUPLICATE_DISTANCE * (1 - match.similarity)
        neighbors.append(Neighbor(index.pages[match.page_index], distance, turn, match.box, match.mirrored))
    return neighbors


def _merge_neighbors(verified: Sequence[Neighbor], by_layout: Sequence[Neighbor]) -> list[Neighbor]:
    """Put `verified` first, and lower their distances where necessary, so that all distances ascend."""
    verified_ids = {neighbor.page.id for neighbor in verified}
    others = [neighbor for neighbor in by_layout if neighbor.page.id not in verified_ids]
    max_distance = others[0].distance if others else 1
    # An identical image keeps the distance 0, whatever the rounding errors of its registration.
    identical_ids = {neighbor.page.id for neighbor in by_layout if neighbor.distance < _IDENTICAL_DISTANCE}
    matches = (
        replace(match, distance=0.0 if match.page.id in identical_ids else min(match.distance, max_distance))
        for match in verified
    )
    return [
        *sorted(matches, key=lambda match: match.distance),
        *(replace(neighbor, unrelated=neighbor.distance >= UNRELATED_DISTANCE) for neighbor in others),
    ]


def _search_index(index: RetrievalIndex, query_page: QueryPage, k: int, exhaustive: bool) -> KnnResult:
    if k < 1:
        raise UsageError(f"k must be at least 1, got {k}.")
    if not query_page.graph.order:
        subject = f"{query_page.name}, page {query_page.page_number}," if query_page.name else "The query"
        raise BadQuery(f"{subject} is blank. Choose a page with content.")
    variants = _build_query_variants(index, query_page.graph)
    with index.lock:
        if exhaustive:
            return search_exhaustively(index.collection, variants, k)
        return search_nearest(index.collection, index.hypergraph, variants, k)


def _build_query_variants(index: RetrievalIndex, graph: Graph) -> list[QueryVariant]:
    """Return the upright query and, in an index of drawings, its three rotations in clockwise order."""
    graphs = [graph]
    if index.repository.kind == "drawings":
        from docspot.page_graphs.layout_graph import rotate_layout_graph

        for _ in range(3):
            graphs.append(rotate_layout_graph(graphs[-1]))
    upright, *rotated = index.collection.model.schema.compute_signatures(graphs)
    return [QueryVariant(upright), *(QueryVariant(signatures, ROTATION_PENALTY) for signatures in rotated)]
