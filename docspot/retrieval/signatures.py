"""Node signatures (Jouili and Tabbone, section 5.1): one row for each node and its neighborhood.

As in the paper, a row contains the node's attributes and degree, its neighbors' degrees and its edges'
attributes. It also contains the differences between its neighbors' attributes and its own. A multiset
becomes a fixed number of columns: the mean for numbers, and one hash for symbols. The first column is the
node's mass, which is higher for a rare symbol: a chlorine atom is more informative than a carbon atom.
"""

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from docspot.graphs.attributed_graph import Attributes, Graph
from docspot.utils.array_types import Array, FloatArray, IntArray

MAX_SIGNATURES = 512  # per graph; assignment takes cubic time, so a larger graph is subsampled

_MISSING_VALUE = -1e9  # far from every valid value, so at distance 1 from all values but itself
_HASH_RANGE = 2**24  # float32 represents every integer below this value
_MIN_MASS = 0.5  # nats of self-information of a symbol
_MAX_MASS = 4.5  # reached by all symbols rarer than 1 in 90
_STANDARD_DEVIATIONS_PER_UNIT = 4  # this unit replaces the attribute's range in the standard HEOM
_DEGREE_UNIT = 4  # edges; this difference in degree gives the maximum column distance

# JSON keys of a stored schema.
_NODE_SCALES_KEY = "node_numbers"
_SYMBOL_MASSES_KEY = "node_symbols"
_EDGE_SCALES_KEY = "edge_numbers"
_EDGE_SYMBOLIC_NAMES_KEY = "edge_symbols"
_OFFSET_NAMES_KEY = "offsets"
_WEIGHTS_KEY = "weights"
_WEIGHT_FIELDS_BY_KEY = {
    "numbers": "node_numeric",
    "symbols": "node_symbolic",
    "degree": "degree",
    "neighbour_degrees": "neighbor_degrees",
    "edge_numbers": "edge_numeric",
    "edge_symbols": "edge_symbolic",
    "neighbour_numbers": "neighbor_numeric",
    "neighbour_symbols": "neighbor_symbolic",
}

type Scales = Mapping[str, tuple[float, float]]  # the origin and unit of each numeric attribute, by name


@dataclass(frozen=True)
class SignatureWeights:
    """The weight of each column group in the squared distance, divided equally among its columns."""

    node_numeric: float = 24.0  # about one standard deviation in every attribute gives distance 1
    node_symbolic: float = 0.4
    degree: float = 0.25
    neighbor_degrees: float = 0.25
    edge_numeric: float = 0.4
    edge_symbolic: float = 0.3
    neighbor_numeric: float = 4.0
    neighbor_symbolic: float = 0.3


class _ColumnGroup(NamedTuple):
    weight: float
    values: Array  # (nodes, columns)


@dataclass(frozen=True)
class SignatureSchema:
    """The attributes in a collection's signatures, with their units and weights."""

    node_scales: Scales
    symbol_masses: Mapping[str, Mapping[str, float]]  # by symbolic node attribute, then by common value
    edge_scales: Scales
    edge_symbolic_names: Sequence[str]
    offset_names: Sequence[str]  # numeric node attributes in which a node is compared with its neighbors
    weights: SignatureWeights

    @staticmethod
    def fit(graphs: Sequence[Graph]) -> SignatureSchema:
        """Fit a schema with all attributes of `graphs`, scaling each number by its standard deviation."""
        union = Graph.union(graphs)
        return SignatureSchema(
            node_scales=_fit_scales(union.node_attributes),
            symbol_masses=_fit_symbol_masses(union.node_attributes),
            edge_scales=_fit_scales(union.edge_attributes),
            edge_symbolic_names=union.edge_attributes.symbolic_names,
            offset_names=union.node_attributes.numeric_names,
            weights=SignatureWeights(),
        )

    def compute_signatures(self, graphs: Sequence[Graph]) -> list[FloatArray]:
        """Return each graph's float32 signatures, shape (at most MAX_SIGNATURES, 1 + columns)."""
        union = Graph.union(graphs)
        masses = self._compute_masses(union.node_attributes)
        rows = np.hstack([masses, *(group.values for group in self._compute_column_groups(union))])
        rows = rows.clip(_MISSING_VALUE / 2, -_MISSING_VALUE)
        rows = np.nan_to_num(rows, nan=_MISSING_VALUE).astype(np.float32)
        split_indices = np.cumsum([graph.order for graph in graphs])[:-1]
        return [_subsample_rows(graph_rows) for graph_rows in np.split(rows, split_indices)]

    def compute_column_weights(self) -> FloatArray:
        """Return the weight of each signature column after the mass, shape (columns,)."""
        empty_graph = Graph(np.empty((0, 2), np.int32), Attributes.empty(0), Attributes.empty(0))
        groups = [(weight, values.shape[1]) for weight, values in self._compute_column_groups(empty_graph)]
        return np.array([weight / width for weight, width in groups for _ in range(width)], np.float32)

    def to_bytes(self) -> bytes:
        """Serialize the schema as JSON."""
        data = {
            _NODE_SCALES_KEY: self.node_scales,
            _SYMBOL_MASSES_KEY: self.symbol_masses,
            _EDGE_SCALES_KEY: self.edge_scales,
            _EDGE_SYMBOLIC_NAMES_KEY: self.edge_symbolic_names,
            _OFFSET_NAMES_KEY: self.offset_names,
            _WEIGHTS_KEY: {key: getattr(self.weights, field) for key, field in _WEIGHT_FIELDS_BY_KEY.items()},
        }
        return json.dumps(data).encode()

    @staticmethod
    def from_bytes(blob: bytes) -> SignatureSchema:
        """Deserialize the output of `to_bytes`."""
        data = json.loads(blob)
        weights = {field: data[_WEIGHTS_KEY][key] for key, field in _WEIGHT_FIELDS_BY_KEY.items()}
        return SignatureSchema(
            node_scales=data[_NODE_SCALES_KEY],
            symbol_masses=data[_SYMBOL_MASSES_KEY],
            edge_scales=data[_EDGE_SCALES_KEY],
            edge_symbolic_names=data[_EDGE_SYMBOLIC_NAMES_KEY],
            offset_names=data[_OFFSET_NAMES_KEY],
            weights=SignatureWeights(**weights),
        )

    def _compute_masses(self, node_attributes: Attributes) -> FloatArray:
        """Return each node's mean mass over its symbolic attributes, shape (nodes, 1)."""
        if not self.symbol_masses:
            return np.ones((len(node_attributes), 1))
        symbols = node_attributes.select((), tuple(self.symbol_masses)).symbolic
        masses = np.full(symbols.shape, _MAX_MASS)
        for column, masses_by_symbol in enumerate(self.symbol_masses.values()):
            for symbol, mass in masses_by_symbol.items():
                masses[symbols[:, column] == symbol, column] = mass
        return masses.mean(1, keepdims=True)

    def _compute_column_groups(self, graph: Graph) -> list[_ColumnGroup]:
        """Return the column groups with a positive weight, in signature order."""
        nodes, neighbors = np.concatenate([graph.edges, graph.edges[:, ::-1]]).T  # one entry per half-edge
        degrees = np.bincount(nodes, minlength=graph.order)[:, None]
        node_values, node_hashes = _encode_table(graph.node_attributes, self.node_scales, self.symbol_masses)
        edge_values, edge_hashes = _encode_table(
            graph.edge_attributes, self.edge_scales, self.edge_symbolic_names
        )

        def sum_by_node(half_edge_values: Array) -> Array:
            sums = np.zeros((graph.order, half_edge_values.shape[1]), half_edge_values.dtype)
            np.add.at(sums, nodes, half_edge_values)
            return sums

        def average_by_node(half_edge_values: Array) -> FloatArray:
            """Average the non-missing values: 0 for an isolated node, NaN if all values are missing."""
            counts = sum_by_node(1.0 - np.isnan(half_edge_values))
            divisors = np.where(counts + (degrees == 0) > 0, np.maximum(counts, 1), np.nan)
            return sum_by_node(np.nan_to_num(half_edge_values)) / divisors

        positions = node_values[:, [list(self.node_scales).index(name) for name in self.offset_names]]
        offsets = positions[neighbors] - positions[nodes]
        offset_means = np.hstack([average_by_node(offsets), average_by_node(abs(offsets))])
        one_hop_hashes = (node_hashes + sum_by_node(_mix_hashes(node_hashes)[neighbors])) % _HASH_RANGE
        two_hop_hashes = (one_hop_hashes + sum_by_node(_mix_hashes(one_hop_hashes)[neighbors])) % _HASH_RANGE
        incident_edge_hashes = sum_by_node(np.vstack([_mix_hashes(edge_hashes)] * 2)) % _HASH_RANGE
        weights = self.weights
        groups = [
            _ColumnGroup(weights.node_numeric, node_values),
            _ColumnGroup(weights.node_symbolic, node_hashes),
            _ColumnGroup(weights.degree, degrees / _DEGREE_UNIT),
            _ColumnGroup(weights.neighbor_degrees, average_by_node(degrees[neighbors] / _DEGREE_UNIT)),
            _ColumnGroup(weights.edge_numeric, average_by_node(np.vstack([edge_values] * 2))),
            _ColumnGroup(weights.edge_symbolic, incident_edge_hashes),
            _ColumnGroup(weights.neighbor_numeric, offset_means),
            _ColumnGroup(weights.neighbor_symbolic, np.hstack([one_hop_hashes, two_hop_hashes])),
        ]
        return [group for group in groups if group.weight > 0]


def _fit_scales(table: Attributes) -> Scales:
    """Return the origin and unit of each numeric attribute that has at least one value."""
    scales = {}
    for name, column in zip(table.numeric_names, table.numeric.T, strict=True):
        values = column[~np.isnan(column)].astype(float)
        if len(values):
            unit = _STANDARD_DEVIATIONS_PER_UNIT * float(values.std()) if np.ptp(values) else 1.0
            scales[name] = (float(values.mean()), unit)
    return scales


def _fit_symbol_masses(table: Attributes) -> dict[str, dict[str, float]]:
    """Return the mass of each symbol whose self-information is below _MAX_MASS, by attribute name."""
    masses: dict[str, dict[str, float]] = {}
    for name, column in zip(table.symbolic_names, table.symbolic.T, strict=True):
        symbols, counts = np.unique(column, return_counts=True)
        self_information = np.log(len(column) / counts)
        masses[name] = {
            symbol: max(nats, _MIN_MASS)
            for symbol, nats in zip(symbols.tolist(), self_information.tolist(), strict=True)
            if nats < _MAX_MASS
        }
    return masses


def _encode_table(
    table: Attributes, scales: Scales, symbolic_names: Iterable[str]
) -> tuple[FloatArray, IntArray]:
    """Return the scaled numbers (rows, len(scales)) and symbol hashes (rows, len(symbolic_names))."""
    table = table.select(tuple(scales), tuple(symbolic_names))
    origins, units = np.reshape(list(scales.values()), (-1, 2)).T
    symbols, symbol_indices = np.unique(table.symbolic, return_inverse=True)
    hashes = np.array(
        [zlib.crc32(symbol.encode(errors="replace")) % _HASH_RANGE for symbol in symbols.tolist()], np.int64
    )
    return (table.numeric - origins) / units, hashes[symbol_indices].reshape(table.symbolic.shape)


def _mix_hashes(hashes: IntArray) -> IntArray:
    """Rehash nonlinearly, so that different multisets are unlikely to have equal sums."""
    mixed = (hashes + 1) * 2654435761 % 2**31
    return (((mixed ^ (mixed >> 15)) * 2246822519) >> 20) & (_HASH_RANGE - 1)


def _subsample_rows(rows: FloatArray) -> FloatArray:
    """Return a copy of `rows`, or MAX_SIGNATURES of them, evenly spaced in lexicographic order."""
    if len(rows) <= MAX_SIGNATURES:
        return rows.copy()
    order = np.lexsort(rows.T[::-1])
    return rows[order[np.linspace(0, len(rows) - 1, MAX_SIGNATURES).astype(int)]]
