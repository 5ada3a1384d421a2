"""Overlapping hyperedges with median graphs as centroids (Jouili and Tabbone, section 4.2)."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from docspot.retrieval.collection import GraphCollection, sample_evenly
from docspot.retrieval.embedding import compute_embedding_distances
from docspot.retrieval.prototypes import find_median_graph, peel_off_clusters, split_into_blocks

# Most degraded scans are within this graph distance of their original, and other sheets are beyond it.
NEAR_DUPLICATE_DISTANCE = 0.2

_THRESHOLD_NEIGHBOR_RANK = 10  # so that a hyperedge is about one page of search results
_THRESHOLD_SAMPLE_SIZE = 64  # graphs whose neighbors are searched to estimate the threshold
_RANDOM_PAIR_SAMPLE_SIZE = 16  # of those graphs; their pairwise distances represent random pairs
_MAX_THRESHOLD_RATIO = 0.85  # of the threshold to the median distance of a random pair
_CENTROID_CANDIDATE_COUNT = 8  # nearest centroids by embedding that are matched with a graph
_DUPLICATE_CANDIDATE_COUNT = 3  # nearest graphs by embedding that are tested as near-duplicates


class Hypergraph:
    """Overlapping clusters of graph keys.

    Attributes:
        threshold: The paper's T, the maximum distance at which a graph joins a hyperedge.
        hyperedges: By centroid, each member's distance from that centroid. A centroid is its own member.
        changed_centroids: The centroids of the hyperedges created, modified or deleted since construction.
    """

    def __init__(self, threshold: float, hyperedges: Mapping[int, Mapping[int, float]]) -> None:
        self.threshold = threshold
        self.hyperedges: dict[int, dict[int, float]] = {}
        self.changed_centroids: set[int] = set()
        self._centroids_by_member: dict[int, set[int]] = defaultdict(set)
        for centroid, members in hyperedges.items():
            self._add_members(centroid, members)
        self.changed_centroids.clear()

    @staticmethod
    def build(collection: GraphCollection, threshold: float) -> Hypergraph:
        """Select prototypes, assign each graph to those within `threshold`, then move them to medians."""
        hypergraph = Hypergraph(threshold, {})
        for block in split_into_blocks(collection, collection.keys):
            keys = block.tolist()
            collection.prefetch_signatures(keys)
            clusters = peel_off_clusters(collection, keys, threshold)
            for prototype, cluster in clusters.items():
                distances = {key: collection.compute_distance(key, prototype) for key in cluster}
                hypergraph._add_members(prototype, distances)
            non_prototypes = [key for key in keys if key not in clusters]
            hypergraph._assign_to_hyperedges(collection, non_prototypes, list(clusters))
            hypergraph._update_centroids(collection, clusters)
        return hypergraph

    def get_centroids(self, key: int) -> list[int]:
        """Return the centroids of the hyperedges that contain `key`, nearest first."""
        centroids = self._centroids_by_member.get(key, ())
        return sorted(centroids, key=lambda centroid: (self.hyperedges[centroid][key], centroid))

    def insert_graph(self, collection: GraphCollection, key: int) -> None:
        """Add a graph to the hyperedges within the threshold, or to a new hyperedge if there are none."""
        self._assign_to_hyperedges(collection, [key], sorted(self.hyperedges))
        if not self._centroids_by_member[key]:
            self._add_members(key, {key: 0.0})
        self._update_centroids(collection, self.get_centroids(key))

    def remove_graphs(self, collection: GraphCollection, keys: Iterable[int]) -> None:
        """Remove graphs from all hyperedges. `keys` need not be in `collection`."""
        affected_centroids = set()
        for key in keys:
            for centroid in self._centroids_by_member.pop(key, ()):
                del self.hyperedges[centroid][key]
                affected_centroids.add(centroid)
        self.changed_centroids |= affected_centroids
        self._update_centroids(collection, sorted(affected_centroids))

    def count_overlaps(self, centroid: int) -> dict[int, int]:
        """Return the number of members shared with each other hyperedge, by centroid, largest first."""
        shared_counts = Counter(
            other for key in self.hyperedges[centroid] for other in sorted(self._centroids_by_member[key])
        )
        return {other: count for other, count in shared_counts.most_common() if other != centroid}

    def _add_members(self, centroid: int, distances: Mapping[int, float]) -> None:
        self.hyperedges.setdefault(centroid, {}).update(distances)
        self.changed_centroids.add(centroid)
        for key in distances:
            self._centroids_by_member[key].add(centroid)

    def _assign_to_hyperedges(
        self, collection: GraphCollection, keys: Sequence[int], centroids: Sequence[int]
    ) -> None:
        """Add each graph to the hyperedges of its nearest `centroids` that are within the threshold."""
        embedding_distances = compute_embedding_distances(
            collection.get_embeddings(keys), collection.get_embeddings(centroids)
        )
        nearest_columns = np.argsort(embedding_distances, kind="stable")[:, :_CENTROID_CANDIDATE_COUNT]
        for key, columns in zip(keys, nearest_columns, strict=True):
            for column in columns:
                distance = collection.compute_distance(key, centroids[column])
                if distance <= self.threshold:
                    self._add_members(centroids[column], {key: distance})

    def _update_centroids(self, collection: GraphCollection, centroids: Iterable[int]) -> None:
        """Move each centroid to the median of its hyperedge. Hyperedges with the same median are merged."""
        detached = [(centroid, list(self.hyperedges.pop(centroid))) for centroid in centroids]
        for centroid, members in detached:
            for key in members:
                self._centroids_by_member[key].discard(centroid)
        for centroid, members in detached:
            if members:
                collection.prefetch_signatures(members)
                centroid_first = sorted(members, key=lambda key: (key != centroid, key))  # it wins a tie
                median = find_median_graph(collection, centroid_first)
                self._add_members(median, {key: collection.compute_distance(key, median) for key in members})


def estimate_threshold(collection: GraphCollection) -> float:
    """Estimate T as the median distance to the tenth nearest neighbor, or to a nearer one in a small set.

    T is capped well below the distance of a random pair, so that unrelated graphs form no groups.
    """
    rank = min(_THRESHOLD_NEIGHBOR_RANK, math.isqrt(len(collection)), len(collection) - 1)
    sample = sample_evenly(collection.keys.tolist(), _THRESHOLD_SAMPLE_SIZE)
    neighbor_distances = []
    for key in sample:
        distances = compute_embedding_distances(collection.get_embeddings([key]), collection.embeddings)[0]
        candidates = collection.keys[np.argsort(distances, kind="stable")[: 2 * rank + 1]].tolist()
        collection.prefetch_signatures(candidates)
        graph_distances = sorted(collection.compute_distance(key, other) for other in candidates)
        neighbor_distances.append(graph_distances[rank])
    random_pairs = combinations(sample_evenly(sample, _RANDOM_PAIR_SAMPLE_SIZE), 2)
    random_pair_distances = [collection.compute_distance(*pair) for pair in random_pairs]
    max_threshold = _MAX_THRESHOLD_RATIO * np.median(random_pair_distances or [0])
    return float(max(min(np.median(neighbor_distances), max_threshold), NEAR_DUPLICATE_DISTANCE))


def find_near_duplicates(collection: GraphCollection) -> list[list[int]]:
    """Return the sorted sets of two or more keys connected by distances up to NEAR_DUPLICATE_DISTANCE.

    The result does not depend on the hyperedges.
    """
    from scipy.cluster.hierarchy import DisjointSet

    components = DisjointSet(collection.keys.tolist())
    for block in split_into_blocks(collection, collection.keys):
        keys = block.tolist()
        collection.prefetch_signatures(keys)
        embeddings = collection.get_embeddings(block)
        distances = compute_embedding_distances(embeddings, embeddings)
        nearest_rows = np.argsort(distances, kind="stable")[:, : _DUPLICATE_CANDIDATE_COUNT + 1]
        for key, candidates in zip(keys, block[nearest_rows].tolist(), strict=True):
            for candidate in candidates:
                if components.connected(key, candidate):
                    continue
                if collection.compute_distance(key, candidate) <= NEAR_DUPLICATE_DISTANCE:
                    components.merge(key, candidate)
    return sorted(sorted(component) for component in components.subsets() if len(component) > 1)
