"""Updates the indexes derived from all pages, the shards and the hypergraph, after pages change.

An `index` run without changes imports this module, so it must not load NumPy at import time.
"""

from docspot.storage.page_repository import PageRepository
from docspot.storage.schema import REFRESHED_SETTING


def are_derived_indexes_stale(repository: PageRepository) -> bool:
    """Return whether pages changed since the last update, including in a run that was killed."""
    return bool(repository.get_setting(REFRESHED_SETTING) != repository.generation)


def update_derived_indexes(repository: PageRepository) -> None:
    """Update the shards and the hypergraph in one transaction. The caller must hold the write lock."""
    from docspot.indexing.retrieval_index import update_retrieval_index

    with repository.transaction():
        if repository.kind == "graphs":
            from docspot.indexing.shard_index import update_shards

            update_shards(repository)
        update_retrieval_index(repository)
        repository.set_setting(REFRESHED_SETTING, repository.generation)
