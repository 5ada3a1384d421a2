"""A set of graphs with one distance function. Embeddings stay in memory; graphs are loaded on demand."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched

import numpy as np
from numpy.typing import ArrayLike

from docspot.graphs.attributed_graph import Graph
from docspot.retrieval.distance import compute_graph_distance
from docspot.retrieval.embedding import EMBEDDING_SIZE, compute_embedding, select_landmarks
from docspot.retrieval.signatures import SignatureSchema
from docspot.utils.array_types import FloatArray, IntArray
from docspot.utils.serialization import pack_arrays, unpack_arrays

type GraphLoader = Callable[[Sequence[int]], Sequence[Graph]]

_BATCH_SIZE = 256  # graphs loaded and encoded per call
_MAX_CACHED_SIGNATURE_BYTES = 128 * 2**20
_MAX_CACHED_DISTANCES = 500_000

# Array names in a stored embedding model.
_SCHEMA_KEY = "scheme"
_LANDMARKS_KEY = "landmarks"


@dataclass(frozen=True, eq=False)
class EmbeddingModel:
    """The parameters, fitted to a collection, with which its graphs are compared and embedded."""

    schema: SignatureSchema
    landmarks: FloatArray  # (at most EMBEDDING_SIZE, 1 + columns) signatures

    @staticmethod
    def fit(sample: Sequence[Graph], schema: SignatureSchema | None = None) -> EmbeddingModel:
        """Fit a model to one or more graphs. If `schema` is None, fit the schema too."""
        schema = schema or SignatureSchema.fit(sample)
        landmarks = select_landmarks(schema.compute_signatures(sample), schema.compute_column_weights())
        return EmbeddingModel(schema, landmarks)

    @cached_property
    def column_weights(self) -> FloatArray:
        return self.schema.compute_column_weights()

    def compute_embedding(self, signatures: FloatArray) -> FloatArray:
        """Return the embedding of one graph's signatures, shape (EMBEDDING_SIZE,)."""
        return compute_embedding(signatures, self.landmarks, self.column_weights)

    def to_bytes(self) -> bytes:
        schema_bytes = np.frombuffer(self.schema.to_bytes(), np.uint8)
        return pack_arrays({_SCHEMA_KEY: schema_bytes, _LANDMARKS_KEY: self.landmarks})

    @staticmethod
    def from_bytes(blob: bytes) -> EmbeddingModel:
        arrays = unpack_arrays(blob)
        schema = SignatureSchema.from_bytes(arrays[_SCHEMA_KEY].tobytes())
        return EmbeddingModel(schema, arrays[_LANDMARKS_KEY].copy())


class GraphCollection:
    """Graphs identified by integer keys. Not thread-safe, because reads update its caches.

    Attributes:
        keys: Shape (N,), in ascending order.
        embeddings: Shape (N, EMBEDDING_SIZE), one row per key.
    """

    def __init__(
        self,
        model: EmbeddingModel,
        load_graphs: GraphLoader,
        keys: Sequence[int] = (),
        embeddings: ArrayLike = (),
    ) -> None:
        self.model = model
        self.keys: IntArray = np.array(keys, np.int64)
        self.embeddings: FloatArray = np.array(embeddings, np.float32).reshape(-1, EMBEDDING_SIZE)
        self._load_graphs = load_graphs
        self._signature_cache: dict[int, FloatArray] = {}
        self._signature_cache_bytes = 0
        self._distance_cache: dict[tuple[int, int], float] = {}

    def __len__(self) -> int:
        return len(self.keys)

    def add_graphs(self, keys: Sequence[int]) -> None:
        """Embed and add the graphs with these keys, which must not be in the collection yet."""
        new_embeddings = np.empty((len(keys), EMBEDDING_SIZE), np.float32)
        for row, signatures in enumerate(self.iter_signatures(keys)):
            new_embeddings[row] = self.model.compute_embedding(signatures)
        merged_keys = np.concatenate([self.keys, np.array(keys, np.int64)])
        order = np.argsort(merged_keys)
        self.keys = merged_keys[order]
        self.embeddings = np.concatenate([self.embeddings, new_embeddings])[order]

    def get_embeddings(self, keys: Sequence[int] | IntArray) -> FloatArray:
        """Return the embeddings of `keys`, shape (len(keys), EMBEDDING_SIZE)."""
        return self.embeddings[np.searchsorted(self.keys, keys)]

    def iter_signatures(self, keys: Sequence[int]) -> Iterator[FloatArray]:
        """Yield the signatures of each graph, loading uncached graphs in batches."""
        for batch in batched(keys, _BATCH_SIZE, strict=False):
            if self._signature_cache_bytes > _MAX_CACHED_SIGNATURE_BYTES:
                self._signature_cache = {}
                self._signature_cache_bytes = 0
            cache = self._signature_cache
            if missing_keys := [key for key in batch if key not in cache]:
                computed = self.model.schema.compute_signatures(self._load_graphs(missing_keys))
                cache.update(zip(missing_keys, computed, strict=True))
                self._signature_cache_bytes += sum(signatures.nbytes for signatures in computed)
            yield from (cache[key] for key in batch)

    def prefetch_signatures(self, keys: Sequence[int]) -> None:
        """Load in batches the graphs that will then be compared one at a time."""
        for _ in self.iter_signatures(keys):
            pass

    def compute_distance(self, first_key: int, second_key: int) -> float:
        """Return the graph distance between two graphs of the collection. Results are cached."""
        if first_key == second_key:
            return 0.0
        pair = (min(first_key, second_key), max(first_key, second_key))
        if pair not in self._distance_cache:
            if len(self._distance_cache) > _MAX_CACHED_DISTANCES:
                self._distance_cache.clear()
            first, second = self.iter_signatures(pair)
            self._distance_cache[pair] = compute_graph_distance(first, second, self.model.column_weights)
        return self._distance_cache[pair]


def sample_evenly[T](items: Sequence[T], max_count: int) -> list[T]:
    """Return at most `max_count` items, at evenly spaced indices."""
    count = min(max_count, len(items))
    return [items[i * len(items) // count] for i in range(count)]
