"""The stored hypergraph of similar pages."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from docspot.storage.page_repository import PageRepository
from docspot.storage.schema import (
    CREATE_HYPERGRAPH_TABLE,
    EMBEDDING_MODEL_PART,
    EMBEDDING_PART,
    HYPEREDGE_PART,
    HYPERGRAPH_REVISION_SETTING,
    PARAMETERS_PART,
)

_NO_PAGE = 0  # the `page` column of a row that describes the entire hypergraph
_CHECKSUM_NAME = "hypergraph"

type _Row = tuple[str, int, bytes]  # part, page id, data


@dataclass(frozen=True)
class StoredHypergraph:
    """A hypergraph keyed by page id. It may include pages that were deleted after it was written."""

    embedding_model: bytes
    threshold: float
    remaining_insertions: int  # pages that can be inserted before the model and hypergraph are rebuilt
    embeddings: Mapping[int, bytes]  # page id -> embedding
    hyperedges: Mapping[int, Mapping[int, float]]  # centroid id -> member id -> distance to the centroid


class HypergraphRepository:
    """The `hypergraph` table of an index."""

    def __init__(self, page_repository: PageRepository) -> None:
        self.page_repository = page_repository

    def get_revision(self) -> int:
        """Return a counter that every write increments. It is 0 before the first write."""
        return int(self.page_repository.get_setting(HYPERGRAPH_REVISION_SETTING) or 0)

    def read(self) -> StoredHypergraph | None:
        """Return the hypergraph, or None if it is missing or damaged."""
        rows = self._read_verified_rows()
        parts: defaultdict[str, dict[int, bytes]] = defaultdict(dict)
        for part, page_id, data in rows or ():
            parts[part][page_id] = data
        if not parts[EMBEDDING_MODEL_PART]:
            return None
        threshold, remaining_insertions = json.loads(parts[PARAMETERS_PART][_NO_PAGE])
        hyperedges = {
            centroid_id: dict(json.loads(members)) for centroid_id, members in parts[HYPEREDGE_PART].items()
        }
        return StoredHypergraph(
            embedding_model=parts[EMBEDDING_MODEL_PART][_NO_PAGE],
            threshold=threshold,
            remaining_insertions=remaining_insertions,
            embeddings=parts[EMBEDDING_PART],
            hyperedges=hyperedges,
        )

    def write(self, changes: StoredHypergraph, deleted_page_ids: Iterable[int]) -> None:
        """Delete the embeddings of `deleted_page_ids`, then upsert `changes`. Delete empty hyperedges."""
        deleted_keys = [(EMBEDDING_PART, page_id) for page_id in deleted_page_ids]
        deleted_keys += [(HYPEREDGE_PART, centroid_id) for centroid_id in changes.hyperedges]
        rows: list[tuple[str, int, bytes | str]] = [
            (EMBEDDING_MODEL_PART, _NO_PAGE, changes.embedding_model),
            (PARAMETERS_PART, _NO_PAGE, json.dumps([changes.threshold, changes.remaining_insertions])),
        ]
        rows += [(EMBEDDING_PART, page_id, embedding) for page_id, embedding in changes.embeddings.items()]
        rows += [
            (HYPEREDGE_PART, centroid_id, json.dumps(list(members.items())))
            for centroid_id, members in changes.hyperedges.items()
            if members
        ]
        repository = self.page_repository
        with repository.transaction():
            self._begin_revision()
            repository.execute_many("DELETE FROM hypergraph WHERE part = ? AND page = ?", deleted_keys)
            repository.execute_many("REPLACE INTO hypergraph VALUES (?, ?, ?)", rows)
            self.update_checksum()

    def clear(self) -> None:
        with self.page_repository.transaction():
            self._begin_revision()
            self.page_repository.execute("DELETE FROM hypergraph")
            self.update_checksum()

    def is_intact(self) -> bool:
        return self._read_verified_rows() is not None

    def update_checksum(self) -> None:
        self.page_repository.store_checksum(_CHECKSUM_NAME, _join_rows(self._read_rows()))

    def _read_verified_rows(self) -> list[_Row] | None:
        with self.page_repository.transaction("DEFERRED"):
            rows = self._read_rows()
            return rows if self.page_repository.matches_checksum(_CHECKSUM_NAME, _join_rows(rows)) else None

    def _read_rows(self) -> list[_Row]:
        if not self.get_revision():
            return []
        sql = "SELECT part, page, CAST(data AS BLOB) FROM hypergraph ORDER BY rowid"
        return self.page_repository.execute(sql)

    def _begin_revision(self) -> None:
        """Create the table if it is missing, and increment the revision."""
        self.page_repository.execute(CREATE_HYPERGRAPH_TABLE)
        self.page_repository.set_setting(HYPERGRAPH_REVISION_SETTING, self.get_revision() + 1)


def _join_rows(rows: Iterable[_Row]) -> bytes:
    return b"".join(f"{part} {page_id} ".encode() + (data or b"") for part, page_id, data in rows)
