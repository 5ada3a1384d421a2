"""An attributed graph, stored as arrays."""

import json
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from docspot.utils.array_types import Array, FloatArray, IntArray
from docspot.utils.serialization import pack_arrays, unpack_arrays

type Record = Mapping[str, Any]

_MAX_EXACT_INTEGER = 2**53  # float64 represents every integer up to this value

# Array names in a stored graph blob.
_METADATA_KEY = "about"
_EDGES_KEY = "edges"
_NODE_NUMERIC_KEY = "node_numeric"
_NODE_SYMBOLIC_KEY = "node_symbolic"
_EDGE_NUMERIC_KEY = "edge_numeric"
_EDGE_SYMBOLIC_KEY = "edge_symbolic"
_NODE_IDS_KEY = "ids"


@dataclass(frozen=True, eq=False)
class Attributes:
    """A table of attributes with one row per node or per edge."""

    numeric: FloatArray  # (rows, numeric columns); NaN is a missing value
    numeric_names: tuple[str, ...]
    symbolic: Array  # (rows, symbolic columns) of str; "" is a missing value
    symbolic_names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.numeric)

    @staticmethod
    def empty(row_count: int) -> Attributes:
        """Return a table with `row_count` rows and no columns."""
        return Attributes(np.empty((row_count, 0)), (), np.empty((row_count, 0), str), ())

    @staticmethod
    def from_records(records: Sequence[Record]) -> Attributes:
        """Build a table with one row per record and columns sorted by name.

        Numbers become numeric attributes, and all other values symbolic ones. Each value is classified
        independently, so it has the same type in every graph. A list such as `pos` becomes the columns
        `pos_0`, `pos_1`, and so on.
        """
        row_count = len(records)
        numeric_columns: dict[str, list[float]] = {}
        symbolic_columns: dict[str, list[str]] = {}
        for row, record in enumerate(records):
            for name, value in _flatten_values(record.items()):
                if isinstance(value, str):
                    if name not in symbolic_columns:
                        symbolic_columns[name] = [""] * row_count
                    symbolic_columns[name][row] = value
                else:
                    if name not in numeric_columns:
                        numeric_columns[name] = [math.nan] * row_count
                    numeric_columns[name][row] = value
        numeric_names = tuple(sorted(numeric_columns))
        symbolic_names = tuple(sorted(symbolic_columns))
        numeric = np.array([numeric_columns[name] for name in numeric_names], float)
        symbolic = np.array([symbolic_columns[name] for name in symbolic_names], str)
        return Attributes(
            numeric.reshape(len(numeric_names), row_count).T,
            numeric_names,
            symbolic.reshape(len(symbolic_names), row_count).T,
            symbolic_names,
        )

    @staticmethod
    def stack(tables: Sequence[Attributes]) -> Attributes:
        """Concatenate the rows of `tables`. The result has the union of their columns."""
        numeric_names = tuple(sorted({name for table in tables for name in table.numeric_names}))
        symbolic_names = tuple(sorted({name for table in tables for name in table.symbolic_names}))
        aligned = [table.select(numeric_names, symbolic_names) for table in tables] or [Attributes.empty(0)]
        return Attributes(
            np.concatenate([table.numeric for table in aligned]),
            numeric_names,
            np.concatenate([table.symbolic for table in aligned]),
            symbolic_names,
        )

    def select(self, numeric_names: tuple[str, ...], symbolic_names: tuple[str, ...]) -> Attributes:
        """Return the named columns, in that order. An absent column is filled with missing values."""
        return Attributes(
            _select_columns(self.numeric, self.numeric_names, numeric_names, math.nan),
            numeric_names,
            _select_columns(self.symbolic, self.symbolic_names, symbolic_names, ""),
            symbolic_names,
        )

    def to_records(self) -> list[dict[str, Any]]:
        """Return one dictionary per row, without the missing values."""
        return [
            {name: x for name, x in zip(self.numeric_names, numbers, strict=True) if not math.isnan(x)}
            | {name: text for name, text in zip(self.symbolic_names, texts, strict=True) if text}
            for numbers, texts in zip(self.numeric.tolist(), self.symbolic.tolist(), strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Graph:
    """An attributed graph with nodes indexed from 0. Self-loops and parallel edges are allowed."""

    edges: IntArray  # (size, 2) node indices
    node_attributes: Attributes
    edge_attributes: Attributes
    ids: Array | None = None  # (order,) node ids in the source file: all int, or all str
    name: str = ""
    directed: bool = False  # if True, an edge points from its first node to its second

    @property
    def order(self) -> int:
        """The number of nodes."""
        return len(self.node_attributes)

    @property
    def size(self) -> int:
        """The number of edges."""
        return len(self.edges)

    @property
    def degrees(self) -> IntArray:
        """Shape (order,). The degree of each node; a self-loop counts twice."""
        return np.bincount(self.edges.ravel(), minlength=self.order)

    @property
    def node_names(self) -> list[Any]:
        """The id of each node in the source file, or its index if the graph has no ids."""
        return list(range(self.order)) if self.ids is None else list(self.ids.tolist())

    @staticmethod
    def from_records(
        nodes: Sequence[tuple[Any, Record]],
        edges: Sequence[tuple[Any, Any, Record]],
        name: str = "",
        directed: bool = False,
    ) -> Graph:
        """Build a graph from (id, attributes) nodes and (source id, target id, attributes) edges.

        Raises:
            ValueError: A node id is duplicated, or an edge refers to an undefined node.
        """
        indices_by_id: dict[Any, int] = {}
        for node_id, _ in nodes:
            if node_id in indices_by_id:
                raise ValueError(f"two nodes have the id {node_id!r}")
            indices_by_id[node_id] = len(indices_by_id)
        try:
            endpoints = [(indices_by_id[source], indices_by_id[target]) for source, target, _ in edges]
        except KeyError as error:
            raise ValueError(f"an edge refers to node {error.args[0]!r}, which is not defined") from None
        return Graph(
            np.array(endpoints, np.int32).reshape(-1, 2),
            Attributes.from_records([record for _, record in nodes]),
            Attributes.from_records([record for _, _, record in edges]),
            _build_id_array(list(indices_by_id)),
            name,
            directed,
        )

    @staticmethod
    def union(graphs: Sequence[Graph]) -> Graph:
        """Return the disjoint union of one or more graphs, with nodes and edges in input order."""
        node_offsets = np.cumsum([0, *(graph.order for graph in graphs[:-1])])
        edges = np.concatenate([graph.edges for graph in graphs])
        return Graph(
            edges + np.repeat(node_offsets, [graph.size for graph in graphs])[:, None],
            Attributes.stack([graph.node_attributes for graph in graphs]),
            Attributes.stack([graph.edge_attributes for graph in graphs]),
        )

    def to_bytes(self) -> bytes:
        """Serialize the graph to a compressed blob."""
        metadata = [
            self.name,
            self.directed,
            self.node_attributes.numeric_names,
            self.node_attributes.symbolic_names,
            self.edge_attributes.numeric_names,
            self.edge_attributes.symbolic_names,
        ]
        arrays: dict[str, Array] = {
            _METADATA_KEY: np.frombuffer(json.dumps(metadata).encode(), np.uint8),
            _EDGES_KEY: self.edges,
            _NODE_NUMERIC_KEY: self.node_attributes.numeric,
            _NODE_SYMBOLIC_KEY: self.node_attributes.symbolic,
            _EDGE_NUMERIC_KEY: self.edge_attributes.numeric,
            _EDGE_SYMBOLIC_KEY: self.edge_attributes.symbolic,
        }
        if self.ids is not None:
            arrays[_NODE_IDS_KEY] = self.ids
        return zlib.compress(pack_arrays(arrays), 1)

    @staticmethod
    def from_bytes(blob: bytes) -> Graph:
        """Deserialize the output of `to_bytes`. The arrays of the result are read-only."""
        arrays = unpack_arrays(zlib.decompress(blob))
        name, directed, *column_names = json.loads(arrays[_METADATA_KEY].tobytes())
        node_numeric, node_symbolic, edge_numeric, edge_symbolic = map(tuple, column_names)
        return Graph(
            arrays[_EDGES_KEY],
            Attributes(arrays[_NODE_NUMERIC_KEY], node_numeric, arrays[_NODE_SYMBOLIC_KEY], node_symbolic),
            Attributes(arrays[_EDGE_NUMERIC_KEY], edge_numeric, arrays[_EDGE_SYMBOLIC_KEY], edge_symbolic),
            arrays.get(_NODE_IDS_KEY),
            name,
            directed,
        )


def _build_id_array(node_ids: list[Any]) -> Array:
    """Return `node_ids` as int64 if all are integers that float64 represents exactly, else as strings."""
    if all(isinstance(x, int | np.integer) and abs(int(x)) < _MAX_EXACT_INTEGER for x in node_ids):
        return np.array(node_ids, np.int64)
    return np.array([str(node_id) for node_id in node_ids])


def _flatten_values(items: Iterable[tuple[Any, Any]]) -> Iterator[tuple[str, str | float]]:
    """Flatten (name, value) pairs to strings and finite numbers, skipping missing values."""
    for name, value in items:
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        if isinstance(value, str):
            if value := value.strip():
                yield str(name), value
        elif isinstance(value, bool):
            yield str(name), str(value).lower()
        elif isinstance(value, float):
            if not math.isnan(value):
                yield str(name), value if math.isfinite(value) else str(value)
        elif isinstance(value, int):
            yield str(name), value if abs(value) <= _MAX_EXACT_INTEGER else str(value)
        elif isinstance(value, list | tuple | Mapping):
            elements = value.items() if isinstance(value, Mapping) else enumerate(value)
            yield from _flatten_values((f"{name}_{key}", element) for key, element in elements)
        elif isinstance(value, set | frozenset):
            yield str(name), str(sorted(map(str, value)))
        elif value is not None:
            yield str(name), str(value)


def _select_columns(
    values: Array, names: tuple[str, ...], selected_names: tuple[str, ...], fill_value: float | str
) -> Array:
    """Return the columns `selected_names` of `values`, with `fill_value` for those not in `names`."""
    if names == selected_names:
        return values
    selected = np.full((len(values), len(selected_names)), fill_value, values.dtype)
    for column, name in enumerate(selected_names):
        if name in names:
            selected[:, column] = values[:, names.index(name)]
    return selected
