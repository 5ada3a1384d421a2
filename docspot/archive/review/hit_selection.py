"""Selects the hits and decisions of a snapshot that an edit applies to."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from docspot.archive.review.hit_matching import HitStatus, find_superseded_decisions, match_boxes
from docspot.archive.review.snapshot import ReviewSnapshot
from docspot.search.results import Hits
from docspot.storage.review_repository import Decision
from docspot.utils.array_types import Box, IntArray
from docspot.utils.boxes import compute_box_areas, compute_box_overlaps

MIN_ENCLOSED_FRACTION = 0.7  # of a hit's area; a box around a neighbor covers less
MIN_ENCLOSED_IOU = 0.02  # a box with seven times a hit's width and height was drawn around something else
MIN_SCORE_DROP = 0.05  # a counter-example lowers the score of an unrelated near miss by less

_UNDECIDED_STATUSES = (HitStatus.DETECTED, HitStatus.UNCERTAIN, HitStatus.NEAR_MISS)


def find_enclosed_hit(snapshot: ReviewSnapshot, page_id: int, box: Box, symbol_id: int | None) -> int | None:
    """Return the row of the hit that `box`, however loose, was drawn around, or None.

    The candidates are the counted hits of every symbol, and all hits of `symbol_id`. A counted one has
    priority over an uncounted one on the same instance.
    """
    reviewed = snapshot.reviewed_hits
    is_candidate = reviewed.is_counted | (_get_symbol_ids(snapshot) == symbol_id)
    rows = np.flatnonzero(is_candidate & (reviewed.hits.page_id == page_id))
    boxes = reviewed.hits.box[rows]
    overlaps = compute_box_overlaps(boxes, np.array([box]))
    iou = overlaps.iou[:, 0]
    is_enclosed = overlaps.intersection[:, 0] >= MIN_ENCLOSED_FRACTION * compute_box_areas(boxes)
    is_enclosed &= iou >= MIN_ENCLOSED_IOU
    for index in match_boxes(np.array([box]), boxes):
        is_enclosed |= np.arange(len(rows)) == index
    if not is_enclosed.any():
        return None
    best_index = np.argmax(iou * is_enclosed)
    counted_rows = rows[reviewed.is_counted[rows]]
    [counted_index] = match_boxes(boxes[[best_index]], reviewed.hits.box[counted_rows])
    return int(counted_rows[counted_index] if counted_index >= 0 else rows[best_index])


def find_demoted_hits(snapshot: ReviewSnapshot, symbol_id: int, new_hits: Hits) -> IntArray:
    """Return the rows of a symbol's undecided hits that a search with further counter-examples demotes.

    A counted hit is demoted if `new_hits` does not accept it, and a near miss if its score drops.
    """
    reviewed = snapshot.reviewed_hits
    hits = reviewed.hits
    is_demoted = (_get_symbol_ids(snapshot) == symbol_id) & np.isin(reviewed.status, _UNDECIDED_STATUSES)
    for page_id, new_rows in new_hits.group_rows_by_page():
        rows = np.flatnonzero(is_demoted & (hits.page_id == page_id))
        match_indices = match_boxes(hits.box[rows], new_hits.box[new_rows])
        rows, matched_rows = rows[match_indices >= 0], new_rows[match_indices[match_indices >= 0]]
        has_lower_score = new_hits.score[matched_rows] < hits.score[rows] - MIN_SCORE_DROP
        is_demoted[rows] = ~new_hits.accepted[matched_rows] & (reviewed.is_counted[rows] | has_lower_score)
    return np.flatnonzero(is_demoted)


def plan_merge(
    snapshot: ReviewSnapshot, source_id: int, target_id: int
) -> Iterator[tuple[Decision, Decision | None]]:
    """Yield each decision that merging `source_id` into `target_id` deletes, with its replacement if any.

    What either symbol counted stays counted, so a rejection of the other symbol's hit is dropped.
    """
    reviewed = snapshot.reviewed_hits
    is_counted = reviewed.is_counted & np.isin(_get_symbol_ids(snapshot), (source_id, target_id))
    decisions = snapshot.decisions
    for page_id, page_decisions in decisions.current.items():
        counted_boxes = reviewed.hits.box[is_counted & (reviewed.hits.page_id == page_id)]
        kept: dict[int | None, list[Decision]] = {source_id: [], target_id: []}
        for decision in (item for item in page_decisions if item.symbol_id in kept):
            if decision.verdict == "reject" and match_boxes(np.array([decision.box]), counted_boxes)[0] >= 0:
                yield decision, None
            else:
                kept[decision.symbol_id].append(decision)
        moved = [replace(decision, symbol_id=target_id) for decision in kept[source_id]]
        is_duplicate = find_superseded_decisions(moved, kept[target_id], snapshot.get_hit_boxes(page_id))
        for decision, moved_decision, is_dropped in zip(kept[source_id], moved, is_duplicate, strict=True):
            yield decision, None if is_dropped else moved_decision
    for group in (decisions.orphaned, *decisions.stale.values()):
        yield from (
            (item, replace(item, symbol_id=target_id)) for item in group if item.symbol_id == source_id
        )


def _get_symbol_ids(snapshot: ReviewSnapshot) -> IntArray:
    """Return the symbol id of each reviewed hit, shape (N,)."""
    return np.array([symbol.id for symbol in snapshot.symbols], np.int64)[snapshot.reviewed_hits.hits.query]
