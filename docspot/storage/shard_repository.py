"""The stored shards of an index of graphs. Each block of consecutive page ids has its own shards."""

from collections.abc import Iterable
from dataclasses import dataclass

from docspot.storage.page_repository import PageRepository
from docspot.storage.schema import CREATE_SHARDS_TABLE, GRAPH_BLOB

BLOCK_SIZE = 4096  # page ids per block; a change to one graph rebuilds the shards of its block


@dataclass(frozen=True, slots=True)
class Block:
    """The state of one block. Page ids only increase, so the count and the last id identify its pages."""

    index: int
    page_count: int
    last_page_id: int


class ShardRepository:
    """The `shards` table of an index."""

    def __init__(self, page_repository: PageRepository) -> None:
        self.page_repository = page_repository

    def list_current_blocks(self) -> list[Block]:
        """Return the blocks of the pages that are now in the index, sorted by `Block.index`."""
        sql = "SELECT id / ?, count(*), max(id) FROM pages GROUP BY 1 ORDER BY 1"
        return [Block(*row) for row in self.page_repository.execute(sql, (BLOCK_SIZE,))]

    def list_stored_blocks(self) -> set[Block]:
        """Return the blocks as they were when their shards were built."""
        if not self.page_repository.execute("SELECT 1 FROM sqlite_master WHERE name = 'shards'"):
            return set()
        return {Block(*row) for row in self.page_repository.execute("SELECT block, pages, last FROM shards")}

    def read_graphs(self, block: Block) -> list[tuple[int, bytes]]:
        """Return (page id, serialized graph) for each page in `block`, sorted by page id."""
        page_ids = range(block.index * BLOCK_SIZE, block.last_page_id + 1)
        return sorted(self.page_repository.iter_blobs(page_ids, GRAPH_BLOB))

    def read_shards(self, block: Block) -> list[bytes]:
        """Return the shards of a stored `block`, or an empty list if they are damaged or were replaced."""
        with self.page_repository.transaction("DEFERRED"):
            shards = self._read_unverified_shards(block)
            is_intact = self.page_repository.matches_checksum(_get_checksum_name(block), b"".join(shards))
        return shards if is_intact else []

    def is_intact(self) -> bool:
        return all(map(self.read_shards, self.list_stored_blocks()))

    def insert_shards(self, block: Block, shards: Iterable[bytes]) -> None:
        self.page_repository.execute(CREATE_SHARDS_TABLE)
        for shard in shards:
            row = (block.index, block.page_count, block.last_page_id, shard)
            self.page_repository.execute("INSERT INTO shards VALUES (?, ?, ?, ?)", row)
        self.update_checksum(block)

    def update_checksum(self, block: Block) -> None:
        data = b"".join(self._read_unverified_shards(block))
        self.page_repository.store_checksum(_get_checksum_name(block), data)

    def delete_shards(self, block: Block) -> None:
        self.page_repository.execute("DELETE FROM shards WHERE block = ?", (block.index,))

    def _read_unverified_shards(self, block: Block) -> list[bytes]:
        sql = "SELECT data FROM shards WHERE block = ? AND pages = ? AND last = ? ORDER BY rowid"
        rows = self.page_repository.execute(sql, (block.index, block.page_count, block.last_page_id))
        return [data for (data,) in rows]


def _get_checksum_name(block: Block) -> str:
    return f"shards {block.index}"
