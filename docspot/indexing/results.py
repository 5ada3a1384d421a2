"""The results of `Archive.add` and `Archive.remove`."""

from dataclasses import dataclass

from docspot.storage.document_repository import SkippedItem


@dataclass(frozen=True)
class IndexingResult:
    """The outcome of one indexing run. `added`, `changed`, `moved` and `deleted` count files."""

    added: int
    changed: int
    moved: int
    deleted: int
    analyzed: int  # pages analyzed in this run
    pages: int  # pages of the input files that are now in the index
    skipped: tuple[SkippedItem, ...]  # includes unchanged files that an earlier run skipped


@dataclass(frozen=True)
class RemovalResult:
    """The outcome of one removal."""

    documents: int  # documents that were removed entirely or in part
    pages: int  # indexed pages that were deleted
    skipped: tuple[SkippedItem, ...]  # input paths that are not in the index
