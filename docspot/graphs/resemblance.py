"""Resemblance attributes, which measure the homogeneity of a neighborhood (Luqman et al., eq. 1 and 2)."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from docspot.graphs.attributed_graph import Attributes, Graph
from docspot.utils.array_types import Array, FloatArray, IntArray


def compute_resemblance(a: Array, b: Array) -> FloatArray:
    """Return the elementwise resemblance in [0, 1]: eq. 1 for numbers, eq. 2 for strings.

    Two zeros have resemblance 1. The result is NaN where either value is missing.
    """
    a = np.asarray(a)
    b = np.asarray(b)
    if a.dtype.kind == "U":
        return np.where((a == "") | (b == ""), np.nan, a == b)
    smaller = np.minimum(abs(a), abs(b))
    larger = np.maximum(abs(a), abs(b))
    ones = np.ones(larger.shape, np.result_type(larger, np.float32))
    return np.divide(smaller, larger, out=ones, where=larger != 0)


def add_resemblance_attributes(
    graph: Graph, node_attribute_names: Collection[str], edge_attribute_names: Collection[str]
) -> Graph:
    """Return `graph` with a numeric attribute `NAME_resemblance` for each named attribute.

    Args:
        graph: The input graph, which is not modified.
        node_attribute_names: Each edge gets the resemblance of its two nodes in these attributes.
        edge_attribute_names: Each node gets the mean resemblance over all pairs of its edges in these
            attributes, or NaN if it has fewer than two edges.
    """
    node_table = _select_attributes(graph.node_attributes, node_attribute_names)
    edge_table = _select_attributes(graph.edge_attributes, edge_attribute_names)
    values_at_nodes = _average_over_edge_pairs(graph, edge_table)
    values_at_edges = _compare_rows(node_table, *graph.edges.T)
    return replace(
        graph,
        node_attributes=_append_resemblance_columns(graph.node_attributes, edge_table, values_at_nodes),
        edge_attributes=_append_resemblance_columns(graph.edge_attributes, node_table, values_at_edges),
    )


def _select_attributes(table: Attributes, names: Collection[str]) -> Attributes:
    numeric_names = tuple(name for name in table.numeric_names if name in names)
    symbolic_names = tuple(name for name in table.symbolic_names if name in names)
    return table.select(numeric_names, symbolic_names)


def _compare_rows(table: Attributes, first_rows: IntArray, second_rows: IntArray) -> FloatArray:
    """Return the resemblance of each pair of rows, shape (pairs, numeric columns + symbolic columns)."""
    return np.hstack(
        [
            compute_resemblance(values[first_rows], values[second_rows])
            for values in (table.numeric, table.symbolic)
        ]
    )


def _average_over_edge_pairs(graph: Graph, edge_table: Attributes) -> FloatArray:
    """Return each node's mean resemblance over all pairs of incident edges, shape (nodes, columns)."""
    half_edges = np.argsort(graph.edges.ravel(), kind="stable")
    node_indices = graph.edges.ravel()[half_edges]
    edge_indices = half_edges // 2
    column_count = len(edge_table.numeric_names) + len(edge_table.symbolic_names)
    sums, counts = np.zeros((2, graph.order, column_count))
    positions = np.arange(len(half_edges))
    # Half-edges are sorted by node, so each offset pairs a half-edge with a later one of the same node.
    for offset in range(1, graph.degrees.max(initial=0) if column_count else 0):
        positions = positions[positions + offset < len(half_edges)]
        positions = positions[node_indices[positions] == node_indices[positions + offset]]
        values = _compare_rows(edge_table, edge_indices[positions], edge_indices[positions + offset])
        np.add.at(sums, node_indices[positions], np.nan_to_num(values))
        np.add.at(counts, node_indices[positions], ~np.isnan(values))
    return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)


def _append_resemblance_columns(table: Attributes, compared: Attributes, values: FloatArray) -> Attributes:
    """Append `values` to `table` as numeric columns, named after the columns of `compared`."""
    names = tuple(f"{name}_resemblance" for name in compared.numeric_names + compared.symbolic_names)
    numeric = np.hstack([table.numeric, values])
    return replace(table, numeric=numeric, numeric_names=table.numeric_names + names)
