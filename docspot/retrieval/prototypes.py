"""Prototype selection by the peeling-off strategy (Jouili and Tabbone, section 4.1).

Embedding distances select the pairs of graphs to match, so the number of graph distances is linear in
the number of graphs, not quadratic.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from docspot.retrieval.collection import GraphCollection, sample_evenly
from docspot.retrieval.embedding import compute_embedding_distances
from docspot.utils.array_types import BoolArray, FloatArray, IntArray

MAX_BLOCK_SIZE = 2048  # graphs clustered together; their embedding distances form one square matrix

_CLUSTER_SAMPLE_SIZE = 12  # members that represent a large cluster for its median and its diameter
_MAX_CONSECUTIVE_REJECTIONS = 8  # candidates beyond the threshold, after which a cluster stops growing
_MAX_MEDIAN_ITERATIONS = 3  # times that a cluster is regrown around its new median
_BISECTION_ITERATIONS = 4


def split_into_blocks(collection: GraphCollection, keys: IntArray) -> Iterator[IntArray]:
    """Bisect `keys` recursively by embedding distance, and yield blocks of at most MAX_BLOCK_SIZE keys."""
    if len(keys) <= MAX_BLOCK_SIZE:
        yield keys
        return
    embeddings = collection.get_embeddings(keys)
    farthest_row = int(compute_embedding_distances(embeddings[:1], embeddings).argmax())
    centers = embeddings[[0, farthest_row]]
    # Moving each center to the mean of its half shifts the boundary to a region of low density.
    for _ in range(_BISECTION_ITERATIONS):
        first_distances, second_distances = compute_embedding_distances(centers, embeddings)
        halves = np.array_split(np.argsort(first_distances - second_distances, kind="stable"), 2)
        centers = np.array([embeddings[half].mean(0) for half in halves])
    del embeddings  # release the copy before the recursion
    for half in halves:
        yield from split_into_blocks(collection, keys[np.sort(half)])


def peel_off_clusters(
    collection: GraphCollection, keys: Sequence[int], threshold: float
) -> dict[int, list[int]]:
    """Partition `keys` into clusters of diameter at most `threshold`, starting with the outermost graphs.

    Returns:
        The member keys of each cluster, by the key of its prototype.
    """
    embeddings = collection.get_embeddings(keys)
    distances = compute_embedding_distances(embeddings, embeddings)
    rows_by_key = {key: row for row, key in enumerate(keys)}
    unassigned = np.ones(len(keys), bool)
    distance_sums = distances.sum(1, dtype=float)  # to the unassigned graphs
    clusters = {}
    while unassigned.any():
        central_row = np.where(unassigned, distance_sums, np.inf).argmin()
        prototype = keys[int(np.where(unassigned, distances[central_row], -1).argmax())]
        for _ in range(_MAX_MEDIAN_ITERATIONS):
            candidates = _iter_nearest_keys(keys, distances[rows_by_key[prototype]], unassigned)
            cluster = _grow_cluster(collection, prototype, candidates, threshold)
            median = find_median_graph(collection, cluster)
            if median == prototype:
                break
            prototype = median
        clusters[prototype] = cluster
        member_rows = [rows_by_key[key] for key in cluster]
        unassigned[member_rows] = False
        distance_sums -= distances[member_rows].sum(0)
    return clusters


def find_median_graph(collection: GraphCollection, keys: Sequence[int]) -> int:
    """Return the key with the minimum sum of distances to the others. A tie goes to the first key.

    In a large set, only the graphs nearest the mean embedding are evaluated, against a sample.
    """
    candidates = keys
    sample = sample_evenly(sorted(keys), _CLUSTER_SAMPLE_SIZE)
    if len(keys) > _CLUSTER_SAMPLE_SIZE:
        embeddings = collection.get_embeddings(keys)
        distances_to_mean = compute_embedding_distances(embeddings.mean(0, keepdims=True), embeddings)[0]
        order = np.argsort(distances_to_mean, kind="stable")
        candidates = [keys[row] for row in order[: _CLUSTER_SAMPLE_SIZE // 2]]
    return min(candidates, key=lambda key: sum(collection.compute_distance(key, other) for other in sample))


def _iter_nearest_keys(keys: Sequence[int], distances: FloatArray, mask: BoolArray) -> Iterator[int]:
    """Yield the keys selected by `mask`, in ascending order of `distances`."""
    rows = np.flatnonzero(mask)
    return (keys[row] for row in rows[np.argsort(distances[rows], kind="stable")])


def _grow_cluster(
    collection: GraphCollection, prototype: int, candidates: Iterator[int], threshold: float
) -> list[int]:
    """Return `prototype` and each candidate within `threshold` of a sample of the members so far."""
    cluster = [prototype]
    rejection_count = 0
    for key in candidates:
        if key == prototype:
            continue
        sample = sample_evenly(cluster, _CLUSTER_SAMPLE_SIZE)
        if all(collection.compute_distance(key, member) <= threshold for member in sample):
            cluster.append(key)
            rejection_count = 0
        else:
            rejection_count += 1
            if rejection_count == _MAX_CONSECUTIVE_REJECTIONS:
                break
    return cluster
