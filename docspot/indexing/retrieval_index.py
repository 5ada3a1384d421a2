"""Loads an index's stored hypergraph, and synchronizes it with the pages."""

import threading
from collections.abc import Sequence

import numpy as np

from docspot.errors import UsageError
from docspot.graphs.attributed_graph import Graph
from docspot.retrieval.collection import EmbeddingModel, GraphCollection, sample_evenly
from docspot.retrieval.hypergraph import Hypergraph, estimate_threshold
from docspot.retrieval.signatures import SignatureSchema, SignatureWeights
from docspot.storage.document_repository import DocumentRepository
from docspot.storage.hypergraph_repository import HypergraphRepository, StoredHypergraph
from docspot.storage.page_repository import PageRepository
from docspot.storage.schema import GRAPH_BLOB, LAYOUT_GRAPH_BLOB

_MAX_TRAINING_PAGES = 1024  # pages to which the embedding model is fitted
_THRESHOLD_SETTING = "hypergraph threshold"  # stored key of a threshold T that the user chose
_STORED_EMBEDDING_DTYPE = "<f2"


class RetrievalIndex:
    """A snapshot of an index's pages, with their embeddings and hypergraph.

    A page's key is its index in `pages`. Pages missing from the stored hypergraph, for example while
    `index` runs, are searchable immediately and join hyperedges in `insert_pending_pages`. Once more pages
    have been added than the hypergraph was built from, the model and the hypergraph are rebuilt.
    """

    collection: GraphCollection
    hypergraph: Hypergraph

    def __init__(self, repository: PageRepository, rebuild: bool = False) -> None:
        self.repository = repository
        self._hypergraph_repository = HypergraphRepository(repository)
        self._version = self._read_version()
        self.pages = repository.list_pages()
        self.keys_by_page_id = {page.id: key for key, page in enumerate(self.pages)}
        self.lock = threading.Lock()  # guards `collection` and `hypergraph`, which are not thread-safe
        self._page_ids = list(self.keys_by_page_id)  # by key; ids of deleted pages follow those of `pages`
        self._blob_name = GRAPH_BLOB if repository.kind == "graphs" else LAYOUT_GRAPH_BLOB
        stored = None if rebuild else self._hypergraph_repository.read()
        self._new_keys = [
            key
            for page_id, key in self.keys_by_page_id.items()
            if stored is None or page_id not in stored.embeddings
        ]
        if stored is None or len(self._new_keys) > stored.remaining_insertions:
            self._is_rebuilt = True
            self._initialize_from_pages()
        else:
            self._is_rebuilt = False
            self._initialize_from_stored(stored)
        self._pending_keys = self._new_keys
        self.collection.add_graphs(self._new_keys)

    def is_stale(self) -> bool:
        """Return whether the pages or the stored hypergraph changed since this snapshot was loaded."""
        return self._version != self._read_version()

    def get_key(self, page_id: int) -> int:
        """Return the key of a page. Raise BadIndex if the snapshot has no such page."""
        if page_id not in self.keys_by_page_id:
            raise self.repository.build_missing_page_error()
        return self.keys_by_page_id[page_id]

    def load_graphs(self, keys: Sequence[int]) -> list[Graph]:
        """Read the graphs of `keys`. A page that was deleted since the snapshot gives an empty graph."""
        blobs = (self.repository.read_blob(self._page_ids[key], self._blob_name) for key in keys)
        return [Graph.from_bytes(blob) if blob else Graph.from_records([], []) for blob in blobs]

    def insert_pending_pages(self) -> None:
        """Assign each page that has no hyperedge yet to its hyperedges."""
        if self._pending_keys and self._is_rebuilt:
            threshold = self.repository.get_setting(_THRESHOLD_SETTING) or estimate_threshold(self.collection)
            self.hypergraph = Hypergraph.build(self.collection, threshold)
        else:
            for key in self._pending_keys:
                self.hypergraph.insert_graph(self.collection, key)
        self._pending_keys = []

    def save_changes(self) -> None:
        """Write the differences from the stored hypergraph. The caller must hold the write lock."""
        self.insert_pending_pages()
        page_ids = self._page_ids
        new_embeddings = self.collection.get_embeddings(self._new_keys).astype(_STORED_EMBEDDING_DTYPE)
        changed_hyperedges = {
            page_ids[centroid]: {
                page_ids[key]: distance
                for key, distance in self.hypergraph.hyperedges.get(centroid, {}).items()
            }
            for centroid in self.hypergraph.changed_centroids
        }
        changes = StoredHypergraph(
            embedding_model=self.collection.model.to_bytes(),
            threshold=self.hypergraph.threshold,
            remaining_insertions=self._remaining_insertions,
            embeddings={
                page_ids[key]: embedding.tobytes()
                for key, embedding in zip(self._new_keys, new_embeddings, strict=True)
            },
            hyperedges=changed_hyperedges,
        )
        with self.repository.transaction():
            if self._is_rebuilt:
                self._hypergraph_repository.clear()
            self._hypergraph_repository.write(changes, deleted_page_ids=page_ids[len(self.pages) :])

    def _read_version(self) -> tuple[int, int]:
        return self.repository.generation, self._hypergraph_repository.get_revision()

    def _initialize_from_pages(self) -> None:
        """Fit a new embedding model, and treat all pages as new."""
        self._new_keys = list(range(len(self.pages)))
        self._remaining_insertions = len(self.pages)
        schema = None if self.repository.kind == "graphs" else build_layout_graph_schema()
        sample = self.load_graphs(sample_evenly(self._new_keys, _MAX_TRAINING_PAGES))
        self.collection = GraphCollection(EmbeddingModel.fit(sample, schema), self.load_graphs)
        self.hypergraph = Hypergraph(0, {})

    def _initialize_from_stored(self, stored: StoredHypergraph) -> None:
        """Load the stored model, embeddings and hyperedges, and remove the deleted pages from them."""
        self._remaining_insertions = stored.remaining_insertions - len(self._new_keys)
        embedded_page_ids = [page_id for page_id in self.keys_by_page_id if page_id in stored.embeddings]
        self._page_ids += [page_id for page_id in stored.embeddings if page_id not in self.keys_by_page_id]
        keys = {page_id: key for key, page_id in enumerate(self._page_ids)}
        embedding_bytes = b"".join(stored.embeddings[page_id] for page_id in embedded_page_ids)
        self.collection = GraphCollection(
            EmbeddingModel.from_bytes(stored.embedding_model),
            self.load_graphs,
            [keys[page_id] for page_id in embedded_page_ids],
            np.frombuffer(embedding_bytes, _STORED_EMBEDDING_DTYPE),
        )
        hyperedges = {
            keys[centroid_id]: {keys[page_id]: distance for page_id, distance in members.items()}
            for centroid_id, members in stored.hyperedges.items()
        }
        self.hypergraph = Hypergraph(stored.threshold, hyperedges)
        self.hypergraph.remove_graphs(self.collection, range(len(self.pages), len(self._page_ids)))


def build_layout_graph_schema() -> SignatureSchema:
    """Return the fixed schema of layout graphs, so that two pages have the same distance in every index.

    Degrees have a low weight, because a single pixel can add or remove a region's neighbor.
    """
    from docspot.page_graphs.layout_graph import ATTRIBUTE_WEIGHTS, LAYERS

    node_scales = {name: (0.0, weight**-0.5) for name, weight in ATTRIBUTE_WEIGHTS.items()}
    return SignatureSchema(
        node_scales=node_scales,
        symbol_masses={"layer": dict.fromkeys(LAYERS, 1.0)},
        edge_scales={},
        edge_symbolic_names=(),
        offset_names=("x", "y"),
        weights=SignatureWeights(
            node_numeric=len(node_scales),
            node_symbolic=1,
            degree=0.01,
            neighbor_degrees=0.01,
            neighbor_numeric=1,
            neighbor_symbolic=0,
        ),
    )


def update_retrieval_index(repository: PageRepository, rebuild: bool = False) -> None:
    """Insert added pages into the stored hypergraph and remove deleted ones, or `rebuild` it."""
    if repository.count_pages():
        RetrievalIndex(repository, rebuild).save_changes()
    else:
        HypergraphRepository(repository).clear()


def rebuild_retrieval_index(repository: PageRepository, threshold: float | None) -> None:
    """Store `threshold` as T and rebuild the hypergraph. If it is None, T is estimated from the data."""
    if threshold is not None and not 0 < threshold < 1:
        raise UsageError(f"threshold must be a distance between 0 and 1, such as 0.3, got {threshold:g}.")
    with DocumentRepository(repository).lock_for_writing(), repository.transaction():
        repository.set_setting(_THRESHOLD_SETTING, threshold)
        update_retrieval_index(repository, rebuild=True)
