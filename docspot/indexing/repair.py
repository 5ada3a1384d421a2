"""Scheduling the parts of an index that must be built again: damaged data, and failures of older readers."""

import logging
from collections.abc import Collection
from pathlib import Path

from docspot.storage.document_repository import DocumentRepository
from docspot.storage.hypergraph_repository import HypergraphRepository
from docspot.storage.page_repository import PageRepository
from docspot.storage.schema import EDGE_VOCABULARY_SETTING, LAST_FITTED_PAGE_SETTING
from docspot.storage.shard_repository import ShardRepository

# Every run verifies an index up to this size, which takes a fraction of a second. In a larger one it repairs
# the damage that searches have recorded, and verifies everything only with `retry`.
MAX_ALWAYS_VERIFIED_BYTES = 250_000_000

_logger = logging.getLogger("docspot")


def schedule_repairs(document_repository: DocumentRepository, paths: Collection[Path], retry: bool) -> None:
    """Delete the damaged pages of the documents at `paths`, so that they become pending."""
    repository = document_repository.page_repository
    document_repository.clear_outdated_failures(paths)
    verifies_all = retry or repository.path.stat().st_size <= MAX_ALWAYS_VERIFIED_BYTES
    marked_page_ids = repository.list_damaged_page_ids()
    if verifies_all or marked_page_ids:
        for page in repository.list_pages():
            is_suspect = page.document in paths and (verifies_all or page.id in marked_page_ids)
            if is_suspect and not repository.is_page_intact(page.id):
                _logger.warning(
                    "%s, page %d, is damaged in the index. Repairing it.", page.document, page.page
                )
                document_repository.delete_page(page.id)
    if verifies_all:
        _discard_damaged_derived_data(repository)


def _discard_damaged_derived_data(repository: PageRepository) -> None:
    """Make the derived indexes stale if they are damaged. Searches compute them in memory meanwhile."""
    are_shards_intact = (
        repository.is_setting_intact(EDGE_VOCABULARY_SETTING) and ShardRepository(repository).is_intact()
    )
    if are_shards_intact and HypergraphRepository(repository).is_intact():
        return
    with repository.transaction():
        if not are_shards_intact:
            repository.set_setting(LAST_FITTED_PAGE_SETTING, 0)  # forces a refit, which rebuilds all shards
        repository.increment_generation()
