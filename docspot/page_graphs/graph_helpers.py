"""Edge lists and attribute tables shared by the page graphs."""

import numpy as np

from docspot.graphs.attributed_graph import Attributes
from docspot.utils.array_types import FloatArray, IntArray


def find_adjacent_labels(labels: IntArray) -> IntArray:
    """Return the distinct pairs of 4-adjacent labels in a label image, shape (M, 2).

    Negative labels are background.
    """
    first = np.concatenate([labels[:, :-1].ravel(), labels[:-1].ravel()])
    second = np.concatenate([labels[:, 1:].ravel(), labels[1:].ravel()])
    is_boundary = (first != second) & (first >= 0) & (second >= 0)
    return deduplicate_edges(np.column_stack([first[is_boundary], second[is_boundary]]))


def deduplicate_edges(edges: IntArray) -> IntArray:
    """Return the distinct undirected edges of `edges`, of shape (M, 2), sorted."""
    return np.unique(np.sort(edges, axis=1), axis=0)


def build_numeric_attributes(**columns: FloatArray) -> Attributes:
    """Build a table with one numeric attribute for each keyword."""
    values = np.column_stack(list(columns.values()))
    return Attributes(values, tuple(columns), np.empty((len(values), 0), str), ())
