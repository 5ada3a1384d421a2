"""Agglomerative clustering by L1 distance, with an automatic cut of the dendrogram."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from docspot.utils.array_types import FloatArray, IntArray
from docspot.vocabulary.discretization import FEATURE_NOISE

_LEAVES_PER_CLUSTER = 3  # linkage is quadratic, so k-means first reduces the points to this many per cluster
_KMEANS_ITERATIONS = 3
_LINKAGE_METHOD = "ward"  # the paper's single linkage chains most pairs into a few words
_MIN_SEPARATION = 2 * FEATURE_NOISE  # clusters whose means are closer in every feature are indistinguishable


@dataclass(frozen=True, eq=False)
class _Dendrogram:
    """Nodes are numbered as in SciPy: the leaves first, then the merges."""

    leaf_indices: IntArray  # shape (points,); the leaf of each point
    children: IntArray  # shape (merges, 2)
    heights: FloatArray  # shape (nodes,); minus infinity for a node that must not be split

    @property
    def leaf_count(self) -> int:
        return len(self.children) + 1


def cluster_groups(groups: Sequence[FloatArray], max_clusters: int, seed: int) -> list[IntArray]:
    """Cluster each group of points separately, into at most `max_clusters` clusters in total.

    Args:
        groups: At most `max_clusters` arrays, each of shape (N, D).
        max_clusters: The limit for all groups together.
        seed: For the initialization of k-means.

    Returns:
        For each group, the label of each point, shape (N,). Labels start at 0 in every group.
    """
    rng = np.random.default_rng(seed)
    leaves_per_point = _LEAVES_PER_CLUSTER * max_clusters / sum(map(len, groups))
    dendrograms = [
        _build_dendrogram(points, int(leaves_per_point * len(points)) + 1, rng) for points in groups
    ]
    splits = _select_splits(dendrograms, max_clusters)
    return [_assign_labels(dendrogram, nodes) for dendrogram, nodes in zip(dendrograms, splits, strict=True)]


def _run_kmeans(
    points: FloatArray, max_centers: int, rng: np.random.Generator
) -> tuple[FloatArray, IntArray]:
    """Return at most `max_centers` centers, which follow the density of `points`, and each point's center."""
    distinct_points, inverse, weights = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    if len(distinct_points) <= max_centers:
        return distinct_points, inverse
    initial_indices = rng.choice(len(distinct_points), max_centers, replace=False, p=weights / len(points))
    centers = distinct_points[initial_indices]
    for _ in range(_KMEANS_ITERATIONS):
        _, nearest_centers = KDTree(centers).query(distinct_points, p=1, eps=0.5)
        _, labels = np.unique(nearest_centers, return_inverse=True)  # drops empty clusters
        sums = np.column_stack([np.bincount(labels, column * weights) for column in distinct_points.T])
        centers = sums / np.bincount(labels, weights)[:, None]
    return centers, labels[inverse]


def _build_dendrogram(points: FloatArray, max_leaves: int, rng: np.random.Generator) -> _Dendrogram:
    centers, leaf_indices = _run_kmeans(points, max_leaves, rng)
    merges = linkage(pdist(centers, "cityblock"), _LINKAGE_METHOD) if len(centers) > 1 else np.empty((0, 4))
    children = merges[:, :2].astype(int)
    means = list(centers)
    sizes = np.bincount(leaf_indices).tolist()
    heights = [-np.inf] * len(centers)
    for (a, b), height in zip(children, merges[:, 2], strict=True):
        sizes.append(sizes[a] + sizes[b])
        means.append((means[a] * sizes[a] + means[b] * sizes[b]) / sizes[-1])
        heights.append(height if abs(means[a] - means[b]).max() >= _MIN_SEPARATION else -np.inf)
    return _Dendrogram(leaf_indices, children, np.array(heights))


def _select_splits(dendrograms: Sequence[_Dendrogram], max_clusters: int) -> list[set[int]]:
    """Return the nodes to split in each dendrogram: the highest first, while their children are separable."""
    heap = [
        (-dendrogram.heights[-1], index, len(dendrogram.heights) - 1)
        for index, dendrogram in enumerate(dendrograms)
    ]
    heapq.heapify(heap)
    splits: list[set[int]] = [set() for _ in dendrograms]
    while len(heap) < max_clusters and heap[0][0] < np.inf:
        _, index, node = heapq.heappop(heap)
        dendrogram = dendrograms[index]
        splits[index].add(node)
        for child in dendrogram.children[node - dendrogram.leaf_count].tolist():
            heapq.heappush(heap, (-dendrogram.heights[child], index, child))
    return splits


def _assign_labels(dendrogram: _Dendrogram, split_nodes: set[int]) -> IntArray:
    """Label each point by its highest ancestor that is not in `split_nodes`."""
    roots = np.arange(len(dendrogram.heights))
    for node in range(len(roots) - 1, dendrogram.leaf_count - 1, -1):
        if node not in split_nodes:
            roots[dendrogram.children[node - dendrogram.leaf_count]] = roots[node]
    return np.unique(roots[dendrogram.leaf_indices], return_inverse=True)[1]
