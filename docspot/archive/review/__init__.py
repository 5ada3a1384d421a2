"""The user's saved symbols and decisions, and the counts that result from them.

- `service`: `Review`, which edits the saved state.
- `search_cache`: the hits of the saved symbols.
- `page_matching`: finds the indexed page of each decision.
- `key_update`: keeps that match valid while the index changes.
- `carry_over`: moves decisions to the next revision of their page.
- `hit_matching`: applies the decisions to the hits.
- `hit_selection`: the hits and decisions that an edit applies to.
- `history`: undo and redo.
- `snapshot`: the combined state at one revision.
"""

from docspot.archive.review.hit_matching import HitStatus, ReviewedHits
from docspot.archive.review.service import Place, Review
from docspot.archive.review.snapshot import ReviewSnapshot

__all__ = ["HitStatus", "Place", "Review", "ReviewSnapshot", "ReviewedHits"]
