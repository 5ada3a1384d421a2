"""The vocabulary of an index of graphs, and the features that it computes for each edge."""

import json
from collections import Counter
from dataclasses import dataclass

import numpy as np

from docspot.graphs.attributed_graph import Attributes, Graph
from docspot.graphs.resemblance import compute_resemblance
from docspot.subgraphs.attribute_encoder import AttributeEncoder
from docspot.utils.array_types import BoolArray, FloatArray, IntArray
from docspot.utils.serialization import pack_arrays, unpack_arrays
from docspot.vocabulary.vocabulary import Vocabulary

_MAX_WORDS = 1024
_MAX_COLUMNS = 6  # per type (numeric, symbolic) and table (nodes, edges); the matcher checks all columns
_MAX_LABELS = 100  # per attribute; rarer and unseen labels share one code
_MIN_LABEL_COVERAGE = 0.9  # fraction of values that those labels cover; below it, the attribute is an id

# Array names in a stored edge vocabulary.
_ENCODERS_KEY = "codings"
_MODEL_KEY = "model"


@dataclass(frozen=True, eq=False)
class EdgeVocabulary:
    """Assigns a word to each edge of a graph with arbitrary attributes and labels."""

    node_encoder: AttributeEncoder
    edge_encoder: AttributeEncoder
    vocabulary: Vocabulary | None  # None assigns word 0 to every edge

    @staticmethod
    def fit(sample: Graph) -> EdgeVocabulary:
        """Fit to a union of graphs. Without edges or attributes, the result has a single word."""
        node_encoder = _fit_feature_encoder(sample.node_attributes)
        edge_encoder = _fit_feature_encoder(sample.edge_attributes)
        untrained = EdgeVocabulary(node_encoder, edge_encoder, None)
        features, symbolic_mask, _ = untrained._compute_features(sample)
        if features.size == 0:
            return untrained
        vocabulary = Vocabulary.learn(features, symbolic_mask, max_words=_MAX_WORDS)
        return EdgeVocabulary(node_encoder, edge_encoder, vocabulary)

    @staticmethod
    def create_untrained() -> EdgeVocabulary:
        """Return a single-word vocabulary. Searches with it give the same results, but more slowly."""
        return EdgeVocabulary(AttributeEncoder((), {}), AttributeEncoder((), {}), None)

    def assign_words(self, graph: Graph) -> tuple[IntArray, IntArray]:
        """Return each edge's word, shape (edges,), and its nodes in canonical order, shape (edges, 2)."""
        features, _, node_pairs = self._compute_features(graph)
        if self.vocabulary is None:
            return np.zeros(graph.size, int), node_pairs
        return self.vocabulary.assign_words(features), node_pairs

    def to_bytes(self) -> bytes:
        """Serialize the encoders and the vocabulary."""
        encoders = json.dumps([self.node_encoder.to_json(), self.edge_encoder.to_json()]).encode()
        model = self.vocabulary.to_bytes() if self.vocabulary else b""
        return pack_arrays(
            {_ENCODERS_KEY: np.frombuffer(encoders, np.uint8), _MODEL_KEY: np.frombuffer(model, np.uint8)}
        )

    @staticmethod
    def from_bytes(blob: bytes) -> EdgeVocabulary:
        """Deserialize the output of `to_bytes`."""
        arrays = unpack_arrays(blob)
        encoders = json.loads(arrays[_ENCODERS_KEY].tobytes())
        node_encoder, edge_encoder = map(AttributeEncoder.from_json, encoders)
        model = arrays[_MODEL_KEY].tobytes()
        return EdgeVocabulary(node_encoder, edge_encoder, Vocabulary.from_bytes(model) if model else None)

    def _compute_features(self, graph: Graph) -> tuple[FloatArray, BoolArray, IntArray]:
        """Compute each edge's features: the attributes of both nodes and of the edge, then eq. 1.

        Degrees and node resemblances are omitted, because they depend on the rest of the graph.

        Returns:
            The features, shape (edges, F); whether each column is symbolic, shape (F,); and each edge's
            nodes in canonical order, which is ascending by attribute values, shape (edges, 2).
        """
        node_values = self.node_encoder.encode(graph.node_attributes)
        edge_values = self.edge_encoder.encode(graph.edge_attributes)
        node_ranks = np.argsort(np.lexsort([np.arange(graph.order), *node_values.T]))
        node_pairs = np.take_along_axis(graph.edges, np.argsort(node_ranks[graph.edges], axis=1), axis=1)
        first_values = node_values[node_pairs[:, 0]]
        second_values = node_values[node_pairs[:, 1]]
        numeric_count = len(self.node_encoder.numeric_names)
        resemblances = compute_resemblance(first_values[:, :numeric_count], second_values[:, :numeric_count])
        features = np.hstack([first_values, second_values, edge_values, resemblances])
        attribute_mask = self.node_encoder.symbolic_mask * 2 + self.edge_encoder.symbolic_mask
        return features, np.array(attribute_mask + [False] * numeric_count), node_pairs


def _fit_feature_encoder(table: Attributes) -> AttributeEncoder:
    """Return an encoder for the first numeric attributes and the categorical ones with common labels."""
    labels: dict[str, list[str]] = {}
    for name, column in zip(table.symbolic_names, table.symbolic.T, strict=True):
        counts = Counter(column[column != ""].tolist())
        common_counts = dict(counts.most_common(_MAX_LABELS))
        is_categorical = sum(common_counts.values()) >= _MIN_LABEL_COVERAGE * counts.total()
        if is_categorical and len(labels) < _MAX_COLUMNS:
            labels[name] = sorted(common_counts)
    return AttributeEncoder(table.numeric_names[:_MAX_COLUMNS], labels)
