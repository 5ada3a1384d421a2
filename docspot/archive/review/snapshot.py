"""The saved symbols, decisions and hits at one revision."""

from dataclasses import dataclass

import numpy as np

from docspot.archive.review.hit_matching import ReviewedHits, apply_decisions
from docspot.archive.review.page_matching import MatchedDecisions, get_document_name, match_decisions_to_pages
from docspot.archive.review.search_cache import PagesById, SearchCacheState
from docspot.storage.page_repository import PageRepository
from docspot.storage.review_repository import ReviewContents, SavedSymbol, StepInfo
from docspot.utils.array_types import FloatArray


@dataclass(frozen=True, eq=False)
class ReviewSnapshot:
    """An immutable view of a review."""

    symbols: tuple[SavedSymbol, ...]  # in the order of `reviewed_hits.hits.queries`
    pages: PagesById
    decisions: MatchedDecisions
    reviewed_hits: ReviewedHits
    pending_symbol_ids: frozenset[int]  # the symbols whose hits are partial or stale
    symbol_errors: dict[int, str]  # by symbol id, why it cannot be searched for
    steps: tuple[StepInfo, ...]  # those that `Review.undo` can revert, oldest first

    def get_hit_boxes(self, page_id: int) -> dict[int, FloatArray]:
        """Return the boxes of a page's hits of any status by symbol id, each with shape (N, 4)."""
        hits = self.reviewed_hits.hits
        rows = np.flatnonzero(hits.page_id == page_id)
        return {
            symbol.id: hits.box[rows[hits.query[rows] == index]] for index, symbol in enumerate(self.symbols)
        }

    @property
    def absent_sheets(self) -> list[str]:
        """Name each file with decisions that is not in the index, and each such page of a file that is."""
        keys = {decision.page_key for decision in self.decisions.orphaned}
        documents = {get_document_name(page) for page in self.pages.values()} if keys else set()
        return sorted(
            {f"{key.document}#{key.page}" if key.document in documents else key.document for key in keys}
        )

    @property
    def notices(self) -> list[str]:
        """Return a command-line message for each page whose decisions are not applied."""
        stale_notices = [
            f"{self.pages[page_id].document}, page {self.pages[page_id].page}, has changed since it was "
            f"reviewed. The count leaves out its decisions ({len(page_decisions)}). "
            "Keep or discard them in `docspot serve`."
            for page_id, page_decisions in self.decisions.stale.items()
        ]
        orphan_notices = [
            f"{document} is no longer in the index. Its decisions are kept, and apply if it is indexed again."
            for document in self.absent_sheets
        ]
        return stale_notices + orphan_notices


def build_snapshot(
    repository: PageRepository, pages: PagesById, contents: ReviewContents, cache_state: SearchCacheState
) -> ReviewSnapshot:
    """Apply the saved decisions in `contents` to the hits in `cache_state`."""
    symbols = contents.symbols
    hits = cache_state.collect_hits(symbols, pages)
    decisions = match_decisions_to_pages(contents.decisions, pages.values())
    query_indices = {symbol.id: index for index, symbol in enumerate(symbols)}
    return ReviewSnapshot(
        symbols=symbols,
        pages=pages,
        decisions=decisions,
        reviewed_hits=apply_decisions(repository, hits, decisions, query_indices),
        pending_symbol_ids=cache_state.find_pending_symbol_ids(symbols, pages),
        symbol_errors={
            symbol.id: f"The saved symbol {symbol.name} holds too little to search for. Crop it again."
            for symbol in symbols
            if cache_state.is_invalid(symbol)
        },
        steps=contents.steps,
    )
