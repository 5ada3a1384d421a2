"""The query graph: its constraints on a match, and the single edits that define a near miss."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from docspot.errors import BadQuery
from docspot.graphs.attributed_graph import Attributes, Graph
from docspot.subgraphs.attribute_encoder import AttributeEncoder
from docspot.subgraphs.shard import Shard
from docspot.utils.array_types import BoolArray, FloatArray, IntArray

_DEFAULT_TOLERANCE = 0.1  # standard deviations of the attribute in the index; about 3% of a uniform range
_MAX_DISCRETE_VALUES = 64  # an attribute with this few integer values, some consecutive, is discrete
_MAX_DISCRETE_TOLERANCE = 0.5  # below 1, so a discrete attribute matches exactly
_MIN_NEAR_MISS_SCORE = 0.5

# The score of one query edge (Luqman et al., eq. 3).
_EDGE_ABSENT = 0
_EDGE_PRESENT = 1  # the edge or one of its nodes has other attributes
_EDGE_MATCHED = 2


@dataclass(frozen=True, eq=False)
class SubgraphQuery:
    """A graph to search for. An attribute that one of its nodes or edges omits matches any value."""

    graph: Graph
    tolerance: Mapping[str, float]  # by numeric attribute name, in the attribute's own units

    @staticmethod
    def build(graph: Graph, shards: Sequence[Shard], tolerance: Mapping[str, float]) -> SubgraphQuery:
        """Validate `graph`, and add a default tolerance for each numeric attribute not in `tolerance`.

        Raises:
            BadQuery: `graph` has no edge, or an attribute that no shard has. The message has no subject:
                the caller prepends the query's name.
        """
        if graph.size == 0:
            raise BadQuery("holds too little to search for. A fragment needs at least one edge.")
        if shards:
            _validate_attributes(graph.node_attributes, [shard.node_encoder for shard in shards], "node")
            _validate_attributes(graph.edge_attributes, [shard.edge_encoder for shard in shards], "edge")
        numeric_names = {*graph.node_attributes.numeric_names, *graph.edge_attributes.numeric_names}
        defaults = {
            name: compute_default_tolerance(_collect_values(name, shards))
            for name in numeric_names - set(tolerance)
        }
        return SubgraphQuery(graph, {**defaults, **tolerance})

    def build_pattern(self, shard: Shard) -> Pattern:
        """Encode the query with the columns and label codes of `shard`."""
        return Pattern(
            edges=self.graph.edges,
            node_bounds=self._compute_bounds(self.graph.node_attributes, shard.node_encoder),
            edge_bounds=self._compute_bounds(self.graph.edge_attributes, shard.edge_encoder),
            node_mask=np.ones(self.graph.order, bool),
            directed=self.graph.directed,
        )

    def list_edits(self) -> list[EditOperation]:
        """Return the single edits that keep a matched edge and the minimum score, highest score first."""
        edits = [
            edit
            for edit in _iter_single_edits(self.graph)
            if (edit.edge_scores == _EDGE_MATCHED).any() and _MIN_NEAR_MISS_SCORE <= edit.score < 1
        ]
        return sorted(edits, key=lambda edit: -edit.score)

    def _compute_bounds(self, table: Attributes, encoder: AttributeEncoder) -> FloatArray:
        """Return the bounds of each row of `table`, in the layout that `Pattern` describes."""
        values = encoder.encode(table)
        numeric_tolerances = [self.tolerance.get(name, 0) for name in encoder.numeric_names]
        tolerances = np.array(numeric_tolerances + [0] * len(encoder.labels))
        bounds = np.stack([values - tolerances, values + tolerances], axis=2)
        unindexed = table.select(
            tuple(set(table.numeric_names) - set(encoder.numeric_names)),
            tuple(set(table.symbolic_names) - set(encoder.labels)),
        )
        is_unsatisfiable = ~np.isnan(unindexed.numeric).all(axis=1) | (unindexed.symbolic != "").any(axis=1)
        extra_column = np.where(is_unsatisfiable, 0.0, np.nan)[:, None, None].repeat(2, 2)
        return np.concatenate([bounds, extra_column], axis=1)


@dataclass(frozen=True, eq=False)
class Pattern:
    """A query encoded for one shard.

    Bounds have shape (rows, columns + 1, 2): the minimum and maximum, or NaN for any value. The extra
    column represents the attributes that the shard does not have: a row with bounds in it never matches.
    """

    edges: IntArray  # (edges, 2)
    node_bounds: FloatArray
    edge_bounds: FloatArray
    node_mask: BoolArray  # (nodes,) the nodes to match
    directed: bool

    def apply_edit(self, edit: EditOperation) -> Pattern:
        """Return the relaxed pattern that matches an instance with this edit."""
        node_bounds = self.node_bounds.copy()
        node_bounds[edit.unconstrained_nodes] = np.nan
        edge_bounds = self.edge_bounds.copy()
        edge_bounds[edit.unconstrained_edges] = np.nan
        edge_mask = edit.edge_scores != _EDGE_ABSENT
        return Pattern(
            self.edges[edge_mask], node_bounds, edge_bounds[edge_mask], edit.node_mask, self.directed
        )


@dataclass(frozen=True, eq=False)
class EditOperation:
    """One edit: a substitution of a node's or edge's attributes, or a deletion of an edge, node or branch."""

    edge_scores: IntArray  # (edges,) _EDGE_ABSENT, _EDGE_PRESENT or _EDGE_MATCHED
    node_mask: BoolArray  # (nodes,) False for a deleted node
    unconstrained_nodes: list[int]
    unconstrained_edges: list[int]

    @property
    def score(self) -> float:
        """Eq. 4 over the query's edges, normalized so that an exact match scores 1."""
        return float(self.edge_scores.mean() / _EDGE_MATCHED)


def compute_default_tolerance(values: FloatArray) -> float:
    """Return the tolerance of a numeric attribute that has these `values` in the index."""
    distinct = np.unique(values)
    if len(distinct) <= 1:
        return _DEFAULT_TOLERANCE * float(abs(distinct).sum())
    tolerance = _DEFAULT_TOLERANCE * float(values.std())
    is_discrete = (
        len(distinct) <= _MAX_DISCRETE_VALUES and (distinct % 1 == 0).all() and np.diff(distinct).min() == 1
    )
    return min(tolerance, _MAX_DISCRETE_TOLERANCE) if is_discrete else tolerance


def _collect_values(name: str, shards: Sequence[Shard]) -> FloatArray:
    """Return the non-missing values of the numeric attribute `name` on all nodes and edges."""
    columns: list[FloatArray] = [np.empty(0)]
    for shard in shards:
        tables = ((shard.node_values, shard.node_encoder), (shard.edge_values, shard.edge_encoder))
        for matrix, encoder in tables:
            if name in encoder.numeric_names:
                columns.append(matrix[:, encoder.numeric_names.index(name)])
    values = np.concatenate(columns)
    return values[~np.isnan(values)]


def _validate_attributes(table: Attributes, encoders: Sequence[AttributeEncoder], element_type: str) -> None:
    """Reject an attribute that no indexed graph has: it is probably a typo, which zero hits would hide."""

    def format_names(numeric_names: Sequence[str], symbolic_names: Sequence[str]) -> set[str]:
        numeric = {f"{name!r} (number)" for name in numeric_names}
        return numeric | {f"{name!r} (text)" for name in symbolic_names}

    known = set().union(*(format_names(encoder.numeric_names, list(encoder.labels)) for encoder in encoders))
    if unknown := format_names(table.numeric_names, table.symbolic_names) - known:
        raise BadQuery(
            f"uses the {element_type} attribute {min(unknown)}, which no indexed graph has. Rename or "
            f"remove it; the indexed {element_type} attributes are: {', '.join(sorted(known)) or 'none'}."
        )


def _iter_single_edits(graph: Graph) -> Iterator[EditOperation]:
    """Yield the edge edits, then the node edits. No edit splits a connected component."""
    identity = EditOperation(np.full(graph.size, _EDGE_MATCHED), np.ones(graph.order, bool), [], [])
    for edge, record in enumerate(graph.edge_attributes.to_records()):
        other_edges = np.arange(graph.size) != edge
        if record:
            edge_scores = np.where(other_edges, _EDGE_MATCHED, _EDGE_PRESENT)
            yield replace(identity, edge_scores=edge_scores, unconstrained_edges=[edge])
        labels = _label_components(graph.edges[other_edges], graph.order)
        source_label, target_label = labels[graph.edges[edge]]
        is_bridge = source_label != target_label  # then the branch on one side is deleted with it
        node_masks = [labels != source_label, labels != target_label] if is_bridge else [identity.node_mask]
        for node_mask in node_masks:
            edge_mask = other_edges & node_mask[graph.edges].all(axis=1)
            yield replace(identity, edge_scores=_EDGE_MATCHED * edge_mask, node_mask=node_mask)

    component_count = len(set(_label_components(graph.edges, graph.order)))
    for node, record in enumerate(graph.node_attributes.to_records()):
        other_edges = (graph.edges != node).all(axis=1)
        if record:
            edge_scores = np.where(other_edges, _EDGE_MATCHED, _EDGE_PRESENT)
            yield replace(identity, edge_scores=edge_scores, unconstrained_nodes=[node])
        node_mask = np.arange(graph.order) != node
        labels = _label_components(graph.edges[other_edges], graph.order)[node_mask]
        if np.count_nonzero(~other_edges) > 1 and len(set(labels)) <= component_count:  # a node on a cycle
            yield replace(identity, edge_scores=_EDGE_MATCHED * other_edges, node_mask=node_mask)


def _label_components(edges: IntArray, node_count: int) -> IntArray:
    """Return the label of each node's connected component, shape (node_count,), ignoring edge direction."""
    # Imported on use: only near misses need it, and it loads scipy.linalg.
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    adjacency = csr_array((np.ones(len(edges)), (edges[:, 0], edges[:, 1])), shape=(node_count, node_count))
    _, labels = connected_components(adjacency, directed=False)
    return labels
