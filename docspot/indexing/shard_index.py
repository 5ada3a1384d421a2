"""Updates and loads the edge vocabulary and the shards of an index of graphs."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from docspot.graphs.attributed_graph import Graph
from docspot.storage.page_repository import PageRepository
from docspot.storage.schema import EDGE_VOCABULARY_SETTING, GRAPH_BLOB, LAST_FITTED_PAGE_SETTING
from docspot.storage.shard_repository import Block, ShardRepository
from docspot.subgraphs.edge_vocabulary import EdgeVocabulary
from docspot.subgraphs.shard import Shard

MAX_SAMPLE_GRAPHS = 2000
MAX_SAMPLE_ELEMENTS = 400_000  # nodes plus edges; the graph that exceeds it is the last of the sample
MAX_SHARD_ELEMENTS = 1_000_000  # nodes plus edges; bounds the memory used to build a shard
REFIT_GROWTH_FACTOR = 4  # ratio of all pages to those that existed at the last fit, which triggers a refit


class _CachedShards(NamedTuple):
    generation: int
    shards_by_block: dict[Block, list[Shard]]


_shard_cache: WeakKeyDictionary[PageRepository, _CachedShards] = WeakKeyDictionary()


def update_shards(repository: PageRepository) -> None:
    """Rebuild the shards of the blocks that changed. The caller must hold a transaction."""
    page_ids = [page.id for page in repository.list_pages()]
    last_fitted_page_id = repository.get_setting(LAST_FITTED_PAGE_SETTING) or 0
    fitted_page_count = sum(page_id <= last_fitted_page_id for page_id in page_ids)
    needs_refit = bool(page_ids) and len(page_ids) >= REFIT_GROWTH_FACTOR * fitted_page_count
    if needs_refit:
        vocabulary = EdgeVocabulary.fit(_sample_graphs(repository, page_ids))
        repository.set_verified_setting(EDGE_VOCABULARY_SETTING, vocabulary.to_bytes())
        repository.set_setting(LAST_FITTED_PAGE_SETTING, max(page_ids))
    shard_repository = ShardRepository(repository)
    current_blocks = shard_repository.list_current_blocks()
    stored_blocks = shard_repository.list_stored_blocks()
    unchanged_blocks = set() if needs_refit else stored_blocks.intersection(current_blocks)
    for block in stored_blocks - unchanged_blocks:
        shard_repository.delete_shards(block)
    for block in current_blocks:
        if block not in unchanged_blocks:
            shard_repository.insert_shards(
                block, (shard.to_bytes() for shard in _build_shards(repository, block))
            )


def load_shards(repository: PageRepository) -> list[Shard]:
    """Return the shards of all pages. They are cached for the lifetime of `repository`.

    Shards that a running or interrupted `index` has not stored yet are built in memory and not saved.
    """
    cached = _shard_cache.get(repository, _CachedShards(-1, {}))
    generation = repository.generation
    if cached.generation != generation:
        shard_repository = ShardRepository(repository)
        stored_blocks = shard_repository.list_stored_blocks()
        shards_by_block = {}
        for block in shard_repository.list_current_blocks():
            shards = cached.shards_by_block.get(block)
            if not shards and block in stored_blocks:
                shards = [Shard.from_bytes(blob) for blob in shard_repository.read_shards(block)]
            shards_by_block[block] = shards or list(_build_shards(repository, block))
        cached = _CachedShards(generation, shards_by_block)
        _shard_cache[repository] = cached
    return [shard for shards in cached.shards_by_block.values() for shard in shards]


def _sample_graphs(repository: PageRepository, page_ids: list[int]) -> Graph:
    """Return the disjoint union of a seeded random sample of the graphs."""
    graphs = []
    element_count = 0
    for page_id in np.random.default_rng(0).permutation(page_ids)[:MAX_SAMPLE_GRAPHS].tolist():
        if element_count >= MAX_SAMPLE_ELEMENTS:
            break
        if blob := repository.read_blob(page_id, GRAPH_BLOB):
            graph = Graph.from_bytes(blob)
            graphs.append(graph)
            element_count += graph.order + graph.size
    return Graph.union(graphs)


def _build_shards(repository: PageRepository, block: Block) -> Iterator[Shard]:
    """Yield the shards of `block`, starting a new one whenever MAX_SHARD_ELEMENTS is reached."""
    stored_vocabulary = repository.get_verified_setting(EDGE_VOCABULARY_SETTING)
    vocabulary = (
        EdgeVocabulary.from_bytes(stored_vocabulary)
        if stored_vocabulary
        else EdgeVocabulary.create_untrained()
    )
    batch: dict[int, Graph] = {}  # by page id
    element_count = 0
    for page_id, blob in ShardRepository(repository).read_graphs(block):
        graph = Graph.from_bytes(blob)
        batch[page_id] = graph
        element_count += graph.order + graph.size
        if element_count >= MAX_SHARD_ELEMENTS:
            yield Shard.build(list(batch), list(batch.values()), vocabulary)
            batch = {}
            element_count = 0
    if batch:
        yield Shard.build(list(batch), list(batch.values()), vocabulary)
