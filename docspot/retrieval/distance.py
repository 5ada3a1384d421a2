"""The graph distance of Jouili and Tabbone (section 5.1): an optimal assignment of node signatures.

Each step preserves the triangle inequality, which the paper's theorem and the pruning in `knn_search`
require. A signature is one row: the node's mass, then its feature columns.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from docspot.jit.decorators import compile_gil_kernel, compile_kernel
from docspot.utils.array_types import FloatArray, IntArray

# Cost per unit of unmatched mass. Node distances are at most 1, so leaving two nodes unmatched never costs
# less than matching them. This makes the distance a metric for graphs with different node counts.
UNMATCHED_MASS_COST = 0.5
_RELATIVE_TOLERANCE = 1e-9  # fraction of a sum that can depend on the order of summation


@compile_kernel
def compute_node_distances(a: FloatArray, b: FloatArray, weights: FloatArray) -> FloatArray:
    """Compute the heterogeneous Euclidean-overlap metric (HEOM) between two sets of signatures.

    The difference in each column is clipped to 1. Symbols are encoded as integers and a missing value as a
    distant sentinel, so for them the clipped difference equals the overlap metric.

    Args:
        a: Shape (N, 1 + C).
        b: Shape (M, 1 + C).
        weights: Shape (C,). The weight of each column in the squared distance.

    Returns:
        Shape (N, M), clipped to [0, 1].
    """
    one = np.float32(1)
    b_columns = np.ascontiguousarray(b.T)
    distances = np.zeros((len(a), len(b)), np.float32)
    for i in range(len(a)):
        row = distances[i]
        for column in range(len(weights)):
            a_value = a[i, column + 1]
            b_values = b_columns[column + 1]
            weight = weights[column]
            for j in range(len(row)):
                difference = a_value - b_values[j]
                square = difference * difference
                row[j] += weight * (square if square < one else one)
        for j in range(len(row)):
            row[j] = np.sqrt(row[j] if row[j] < one else one)
    return distances


def compute_graph_distance(a: FloatArray, b: FloatArray, weights: FloatArray) -> float:
    """Return the distance between two graphs, from 0 (identical) to 1 (nothing in common).

    A matched pair of nodes costs its node distance times the smaller mass, and all remaining mass costs
    UNMATCHED_MASS_COST. The Steinhaus transform normalizes the total by the graphs' masses and preserves
    the metric property, so one threshold applies to small and large graphs.

    Args:
        a: Shape (N, 1 + C). The signatures of one graph.
        b: Shape (M, 1 + C). The signatures of the other graph.
        weights: Shape (C,). The weight of each column in the squared node distance.
    """
    if len(a) > len(b):
        a, b = b, a
    costs, unmatched_cost = _compute_assignment_costs(a, b, weights)
    _, assigned_columns = _load_assignment_solver()(costs)
    cost = unmatched_cost + _sum_assigned_costs(costs, assigned_columns)
    return 2 * cost / (unmatched_cost + cost) if cost > _RELATIVE_TOLERANCE * unmatched_cost else 0.0


@cache
def _load_assignment_solver() -> Callable[[FloatArray], tuple[IntArray, IntArray]]:
    """Import SciPy's solver on first use, because `scipy.optimize` is slow to import."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment


@compile_kernel
def _compute_assignment_costs(a: FloatArray, b: FloatArray, weights: FloatArray) -> tuple[FloatArray, float]:
    """Compute the cost matrix of the assignment between the signatures `a` and `b`.

    Returns:
        The change in cost from matching each pair of nodes, shape (N, M), which is never positive; and the
        cost of leaving all nodes unmatched.
    """
    distances = compute_node_distances(a, b, weights)
    costs = np.empty(distances.shape)  # float64, which `linear_sum_assignment` reads without a copy
    b_masses = b[:, 0].copy()
    a_total_mass = 0.0
    b_total_mass = 0.0
    for mass in b_masses:
        b_total_mass += mass
    for i in range(len(a)):
        a_total_mass += a[i, 0]
        for j in range(len(b)):
            costs[i, j] = min(a[i, 0], b_masses[j]) * (distances[i, j] - np.float32(2 * UNMATCHED_MASS_COST))
    return costs, UNMATCHED_MASS_COST * (a_total_mass + b_total_mass)


@compile_gil_kernel
def _sum_assigned_costs(costs: FloatArray, assigned_columns: IntArray) -> float:
    """Sum `costs[i, assigned_columns[i]]`. On small graphs, NumPy takes as long as the assignment."""
    total = 0.0
    for row in range(len(assigned_columns)):
        total += costs[row, assigned_columns[row]]
    return total
