"""The disjoint union of a batch of graphs, with an inverted index of their words."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from docspot.graphs.attributed_graph import Graph
from docspot.subgraphs.attribute_encoder import AttributeEncoder
from docspot.subgraphs.edge_vocabulary import EdgeVocabulary
from docspot.utils.array_types import BoolArray, FloatArray, IntArray
from docspot.utils.serialization import pack_arrays, unpack_arrays

# Array names in a stored shard, in stored order.
_ARRAY_FIELDS_BY_KEY = {
    "keys": "keys",
    "directed": "directed",
    "first_node": "node_offsets",
    "nodes": "node_values",
    "edges": "edge_values",
    "node_of_end": "half_edge_nodes",
    "ends": "adjacency",
    "first_end": "adjacency_offsets",
    "words": "edge_words",
    "lows": "word_minima",
    "highs": "word_maxima",
    "first_posting": "posting_offsets",
    "postings": "postings",
}
_METADATA_KEY = "about"


@dataclass(frozen=True, eq=False)
class Shard:
    """A self-contained index of G graphs with N nodes, M edges and W distinct words in total.

    Edge e consists of the half-edges 2e and 2e + 1. Each word stores the range of its edges' attributes,
    so the filter has no false negatives, even for labels that are not in the vocabulary.
    """

    node_encoder: AttributeEncoder  # A columns
    edge_encoder: AttributeEncoder  # B columns
    graph_names: list[str]  # (G,)
    node_names: dict[str, list[Any]]  # by str(graph index); omitted where the names are 0, 1, 2...
    keys: IntArray  # (G,) the caller's id of each graph
    directed: BoolArray  # (G,)
    node_offsets: IntArray  # (G + 1,) the first node of each graph
    node_values: FloatArray  # (N, A) encoded attributes
    edge_values: FloatArray  # (M, B) encoded attributes
    half_edge_nodes: IntArray  # (2M,) the node of each half-edge
    adjacency: IntArray  # (2M,) half-edges, sorted by node
    adjacency_offsets: IntArray  # (N + 1,) into `adjacency`
    edge_words: IntArray  # (M,)
    word_minima: FloatArray  # (W, 2A + B) columns: first node, second node, edge
    word_maxima: FloatArray  # (W, 2A + B)
    posting_offsets: IntArray  # (W + 1,) into `postings`
    postings: IntArray  # (P, 2) sorted by word: a graph index, and its number of edges with the word

    @staticmethod
    def build(keys: Sequence[int], graphs: Sequence[Graph], vocabulary: EdgeVocabulary) -> Shard:
        """Index one or more graphs. `keys` has one id per graph."""
        union = Graph.union(graphs)
        node_encoder = AttributeEncoder.fit(union.node_attributes)
        edge_encoder = AttributeEncoder.fit(union.edge_attributes)
        node_values = node_encoder.encode(union.node_attributes)
        edge_values = edge_encoder.encode(union.edge_attributes)

        vocabulary_words, node_pairs = vocabulary.assign_words(union)
        distinct_words, edge_words = np.unique(vocabulary_words, return_inverse=True)
        word_count = len(distinct_words)
        order = np.argsort(edge_words, kind="stable")
        values = np.hstack([node_values[node_pairs[:, 0]], node_values[node_pairs[:, 1]], edge_values])[order]
        word_offsets = np.searchsorted(edge_words[order], np.arange(word_count))

        graph_count = len(graphs)
        edge_graph_indices = np.repeat(np.arange(graph_count), [graph.size for graph in graphs])
        posting_ids, edge_counts = np.unique(
            edge_words * graph_count + edge_graph_indices, return_counts=True
        )
        posting_words, posting_graph_indices = np.divmod(posting_ids, graph_count)

        node_names = {str(index): graph.node_names for index, graph in enumerate(graphs)}
        return Shard(
            node_encoder=node_encoder,
            edge_encoder=edge_encoder,
            graph_names=[graph.name for graph in graphs],
            node_names={key: names for key, names in node_names.items() if names != list(range(len(names)))},
            keys=np.array(keys, np.int64),
            directed=np.array([graph.directed for graph in graphs], bool),
            node_offsets=np.cumsum([0, *(graph.order for graph in graphs)], dtype=np.int32),
            node_values=node_values,
            edge_values=edge_values,
            half_edge_nodes=union.edges.ravel().astype(np.int32),
            adjacency=np.argsort(union.edges.ravel(), kind="stable").astype(np.int32),
            adjacency_offsets=np.append(0, np.cumsum(union.degrees)).astype(np.int32),
            edge_words=edge_words.astype(np.int32),
            word_minima=np.fmin.reduceat(values, word_offsets),
            word_maxima=np.fmax.reduceat(values, word_offsets),
            posting_offsets=np.searchsorted(posting_words, np.arange(word_count + 1)),
            postings=np.column_stack([posting_graph_indices, edge_counts]).astype(np.int32),
        )

    @cached_property
    def word_frequencies(self) -> IntArray:
        """Shape (W,). The number of edges with each word."""
        return np.bincount(self.edge_words, minlength=len(self.word_minima))

    def count_edges_per_graph(self, word_mask: BoolArray) -> IntArray:
        """Count each graph's edges whose word is selected by `word_mask` (W,). Returns shape (G,)."""
        postings = self.postings[np.repeat(word_mask, np.diff(self.posting_offsets))]
        return np.bincount(postings[:, 0], postings[:, 1], len(self.keys)).astype(int)

    def to_bytes(self) -> bytes:
        """Serialize the shard to a compressed blob."""
        metadata = [
            self.node_encoder.to_json(),
            self.edge_encoder.to_json(),
            self.graph_names,
            self.node_names,
        ]
        arrays = {key: getattr(self, field) for key, field in _ARRAY_FIELDS_BY_KEY.items()}
        arrays[_METADATA_KEY] = np.frombuffer(json.dumps(metadata).encode(), np.uint8)
        return zlib.compress(pack_arrays(arrays), 1)

    @staticmethod
    def from_bytes(blob: bytes) -> Shard:
        """Deserialize the output of `to_bytes`."""
        arrays = unpack_arrays(zlib.decompress(blob))
        node_encoder, edge_encoder, graph_names, node_names = json.loads(arrays[_METADATA_KEY].tobytes())
        return Shard(
            node_encoder=AttributeEncoder.from_json(node_encoder),
            edge_encoder=AttributeEncoder.from_json(edge_encoder),
            graph_names=graph_names,
            node_names=node_names,
            **{field: arrays[key] for key, field in _ARRAY_FIELDS_BY_KEY.items()},
        )
