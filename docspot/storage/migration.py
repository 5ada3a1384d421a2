"""Upgrading an index of format 3. Searches read that format unchanged, and the first writer migrates it."""

from docspot.storage.blob_integrity import compute_checksum, compute_content_digest, is_blob_intact
from docspot.storage.hypergraph_repository import HypergraphRepository
from docspot.storage.page_repository import PageRepository
from docspot.storage.schema import EDGE_VOCABULARY_SETTING, INDEX_FORMAT, MODEL_SETTING
from docspot.storage.shard_repository import ShardRepository


def migrate_index(repository: PageRepository) -> None:
    """Upgrade `repository` in one transaction, without reading its documents. Needs the writer lock."""
    if repository.has_current_format:
        return
    with repository.transaction():
        repository.migrate_schema(INDEX_FORMAT)
        for (page_id,) in repository.execute("SELECT id FROM pages"):
            _migrate_page(repository, page_id)
        for key in (MODEL_SETTING, EDGE_VOCABULARY_SETTING):
            repository.store_checksum(key, repository.get_setting(key) or b"")
        HypergraphRepository(repository).update_checksum()
        shard_repository = ShardRepository(repository)
        for block in shard_repository.list_stored_blocks():
            shard_repository.update_checksum(block)
        repository.increment_generation()


def _migrate_page(repository: PageRepository, page_id: int) -> None:
    """Store the content digest and the checksums. A blob that is already damaged gets no checksum."""
    blobs = dict(repository.execute("SELECT name, data FROM blobs WHERE page = ?", (page_id,)))
    checksum_rows = [
        (page_id, name, compute_checksum(data))
        for name, data in blobs.items()
        if is_blob_intact(name, data, checksum=None)
    ]
    repository.execute_many("INSERT INTO checksums VALUES (?, ?, ?)", checksum_rows)
    repository.execute(
        "UPDATE pages SET content_digest = ?, is_damaged = ? WHERE id = ?",
        (compute_content_digest(blobs), len(checksum_rows) < len(blobs), page_id),
    )
