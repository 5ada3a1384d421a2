"""k-nearest-neighbor search, starting at the nearest hyperedges (Jouili and Tabbone, section 4.3).

The paper matches the query with every centroid. Here graphs are visited in order of embedding distance. A
centroid is matched only when a member of its hyperedge is visited, and its distance then prunes other
members by the triangle inequality.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from docspot.retrieval.collection import GraphCollection
from docspot.retrieval.distance import compute_graph_distance
from docspot.retrieval.embedding import compute_embedding_distances
from docspot.retrieval.hypergraph import Hypergraph
from docspot.utils.array_types import FloatArray

_PREFETCH_COUNT = 32  # graphs


@dataclass(frozen=True, eq=False)
class QueryVariant:
    """One variant of a query, such as a page rotated by 90 degrees."""

    signatures: FloatArray  # (nodes, 1 + columns)
    penalty: float = 1.0  # factor applied to the distances of this variant


@dataclass(frozen=True)
class KnnResult:
    """The nearest graphs, nearest first."""

    keys: list[int]
    distances: list[float]  # including the penalty
    variant_indices: list[int]  # the query variant nearest to each graph
    matching_count: int  # graph distances computed, including those to centroids


class _Candidate(NamedTuple):
    """A graph in the top k. The field order is the sort order."""

    distance: float
    key: int
    variant_index: int


def search_nearest(
    collection: GraphCollection, hypergraph: Hypergraph, variants: Sequence[QueryVariant], k: int
) -> KnnResult:
    """Return the approximate `k` nearest graphs. Stop after many consecutive visits without a new one."""
    embeddings = np.array([collection.model.compute_embedding(variant.signatures) for variant in variants])
    penalties = np.array([[variant.penalty] for variant in variants])
    priorities = compute_embedding_distances(embeddings, collection.embeddings) * penalties
    variant_indices, rows = np.unravel_index(
        np.argsort(priorities, axis=None, kind="stable"), priorities.shape
    )
    keys = collection.keys[rows]
    max_failures = max(k, math.isqrt(len(collection)))  # a larger collection has more false candidates
    collector = _TopKCollector(collection, variants, k)
    failure_count = 0
    for position in range(len(keys)):
        if position % _PREFETCH_COUNT == 0:
            next_keys = set(keys[position : position + _PREFETCH_COUNT].tolist())
            nearest_centroids = (hypergraph.get_centroids(key)[:1] for key in next_keys)
            collection.prefetch_signatures(list(next_keys.union(*nearest_centroids)))
        is_in_top_k = _visit_graph(collector, hypergraph, int(variant_indices[position]), int(keys[position]))
        failure_count = 0 if is_in_top_k else failure_count + 1
        if collector.radius == 0 or (failure_count >= max_failures and len(collector.top_k) == k):
            break
    return collector.build_result()


def search_exhaustively(collection: GraphCollection, variants: Sequence[QueryVariant], k: int) -> KnnResult:
    """Return the exact `k` nearest graphs, by matching every variant with every graph."""
    collector = _TopKCollector(collection, variants, k)
    keys = collection.keys.tolist()
    for key, signatures in zip(keys, collection.iter_signatures(keys), strict=True):
        for variant_index in range(len(variants)):
            collector.match_graph(variant_index, key, signatures)
    return collector.build_result()


class _TopKCollector:
    """The distances computed for one query, and the k nearest graphs so far."""

    def __init__(self, collection: GraphCollection, variants: Sequence[QueryVariant], k: int) -> None:
        self.collection = collection
        self.variants = variants
        self.k = k
        self.distances: dict[tuple[int, int], float] = {}  # by variant index and key, without the penalty
        self.top_k: dict[int, _Candidate] = {}  # by key
        self.radius = math.inf  # distance of the k-th nearest graph

    def match_graph(self, variant_index: int, key: int, signatures: FloatArray | None = None) -> None:
        """Compute the distance from a variant to a graph, unless it is known, and update the top k."""
        if (variant_index, key) in self.distances:
            return
        if signatures is None:
            (signatures,) = self.collection.iter_signatures([key])
        variant = self.variants[variant_index]
        distance = compute_graph_distance(
            variant.signatures, signatures, self.collection.model.column_weights
        )
        self.distances[variant_index, key] = distance
        penalized_distance = distance * variant.penalty
        if penalized_distance < self.radius:
            candidate = _Candidate(penalized_distance, key, variant_index)
            self.top_k[key] = min(candidate, self.top_k.get(key, candidate))
            if len(self.top_k) > self.k:
                del self.top_k[max(self.top_k.values()).key]
            if len(self.top_k) == self.k:
                self.radius = max(self.top_k.values()).distance

    def build_result(self) -> KnnResult:
        candidates = sorted(self.top_k.values())
        return KnnResult(
            keys=[candidate.key for candidate in candidates],
            distances=[candidate.distance for candidate in candidates],
            variant_indices=[candidate.variant_index for candidate in candidates],
            matching_count=len(self.distances),
        )


def _visit_graph(collector: _TopKCollector, hypergraph: Hypergraph, variant_index: int, key: int) -> bool:
    """Match a graph's nearest centroid, then the graph itself unless it can be pruned.

    Returns:
        Whether the graph is in the top k with this variant.
    """
    centroids = hypergraph.get_centroids(key)
    if centroids:
        collector.match_graph(variant_index, centroids[0])
    # By the triangle inequality, the graph is at least this far from the query.
    lower_bounds = (
        abs(collector.distances[variant_index, centroid] - hypergraph.hyperedges[centroid][key])
        for centroid in centroids
        if (variant_index, centroid) in collector.distances
    )
    if max(lower_bounds, default=0) * collector.variants[variant_index].penalty < collector.radius:
        collector.match_graph(variant_index, key)
    return key in collector.top_k and collector.top_k[key].variant_index == variant_index
