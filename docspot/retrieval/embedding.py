"""Fuzzy graph embedding over node signatures, for a cheap approximation of the graph distance.

A graph's embedding is a fuzzy histogram of its nodes. The bins are landmark signatures, not intervals of
single attributes, so the histogram preserves which attribute values occur together.
"""

from collections.abc import Sequence

import numpy as np

from docspot.jit.decorators import compile_kernel
from docspot.retrieval.distance import compute_node_distances
from docspot.utils.array_types import FloatArray

EMBEDDING_SIZE = 256  # histogram bins

_MAX_LANDMARK_CANDIDATES = 4096
_MEMBERSHIP_EXPONENT = 6  # a node's membership in a bin is halved at a distance of 0.11
_MEMBERSHIP_RADIUS = 1.001  # exceeds the maximum node distance, so every membership is positive


def select_landmarks(signatures: Sequence[FloatArray], weights: FloatArray) -> FloatArray:
    """Select at most EMBEDDING_SIZE well-separated signatures by k-means++ seeding.

    Args:
        signatures: One array of shape (nodes, 1 + C) per graph.
        weights: Shape (C,). The column weights of the node distance.

    Returns:
        Shape (landmarks, 1 + C).
    """
    rng = np.random.default_rng(0)
    candidates = np.concatenate(signatures)
    candidates = candidates[rng.permutation(len(candidates))[:_MAX_LANDMARK_CANDIDATES]]
    nearest_distances = np.ones(len(candidates))
    selected: list[int] = []
    while len(selected) < EMBEDDING_SIZE and nearest_distances.any():
        sampling_weights = nearest_distances * candidates[:, 0]
        selected.append(rng.choice(len(candidates), p=sampling_weights / sampling_weights.sum()))
        distances = compute_node_distances(candidates[selected[-1:]], candidates, weights)[0]
        nearest_distances = np.minimum(nearest_distances, distances)
    return candidates[selected]


def compute_embedding(signatures: FloatArray, landmarks: FloatArray, weights: FloatArray) -> FloatArray:
    """Compute one graph's histogram, which distributes each node's mass over the nearby landmarks.

    Args:
        signatures: Shape (nodes, 1 + C).
        landmarks: Shape (at most EMBEDDING_SIZE, 1 + C).
        weights: Shape (C,). The column weights of the node distance.

    Returns:
        Shape (EMBEDDING_SIZE,), float32, rounded to the float16 precision in which it is stored.
    """
    distances = compute_node_distances(signatures, landmarks, weights)
    memberships = (_MEMBERSHIP_RADIUS - distances) ** _MEMBERSHIP_EXPONENT
    embedding = np.zeros(EMBEDDING_SIZE, np.float32)
    if len(landmarks):
        embedding[: len(landmarks)] = (signatures[:, 0] / memberships.sum(1)) @ memberships
    return embedding.astype(np.float16).astype(np.float32)


@compile_kernel
def compute_embedding_distances(a: FloatArray, b: FloatArray) -> FloatArray:
    """Compute the Bray-Curtis dissimilarity in [0, 1], shape (N, M), of embeddings (N, D) and (M, D)."""
    distances = np.empty((len(a), len(b)), np.float32)
    for i in range(len(a)):
        for j in range(len(b)):
            difference = np.float32(0)
            total = np.float32(1e-9)  # avoids 0 / 0 for two empty graphs
            for bin_index in range(a.shape[1]):
                difference += abs(a[i, bin_index] - b[j, bin_index])
                total += a[i, bin_index] + b[j, bin_index]
            distances[i, j] = difference / total
    return distances
