"""Applies decisions to hits. They are matched by overlap, so a hit's box may shift between searches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from docspot.archive.review.page_matching import MatchedDecisions, is_same_page_size
from docspot.search.labeling.tagging import add_layer_tags
from docspot.search.results import Hits, Spotted
from docspot.storage.page_repository import PageRepository
from docspot.storage.review_repository import Decision
from docspot.utils.array_types import BoolArray, FloatArray, IntArray
from docspot.utils.boxes import compute_box_overlaps, compute_iou, contains_box_centers

# Two boxes mark one instance, such as a user's loose box and a tight one, or those of two detector versions,
# if they reach both thresholds. Adjacent instances overlap less.
MIN_INSTANCE_CONTAINMENT = 0.6  # fraction of the smaller box that lies in the other
MIN_INSTANCE_IOU = 0.25
CONFLICT_IOU = 0.6  # from this IoU, hits of two symbols cannot both be correct
HIGH_CONFIDENCE_SCORE = 0.65  # an accepted hit with a lower score should be reviewed

_NO_SYMBOL_ID = 0  # stands for the missing symbol of an exclusion; stored ids start at 1


class HitStatus(IntEnum):
    """The state of a hit in the review. The values up to ADDED are counted."""

    DETECTED = 0
    UNCERTAIN = 1
    CONFIRMED = 2
    ADDED = 3
    NEAR_MISS = 4
    REJECTED = 5
    EXCLUDED = 6


@dataclass(frozen=True, eq=False)
class ReviewedHits:
    """The detector's hits and near misses, plus a row with a NaN score for each decision without a hit."""

    hits: Hits  # `accepted` is the detector's classification, regardless of decisions
    status: IntArray  # shape (N,), of HitStatus

    @property
    def is_counted(self) -> BoolArray:
        return self.status <= HitStatus.ADDED

    def to_result(self) -> Spotted:
        """Convert to a search result, in which the hits that the user accepted have the score 1."""
        is_user_accepted = np.isin(self.status, (HitStatus.CONFIRMED, HitStatus.ADDED))
        scores = np.where(is_user_accepted, 1.0, self.hits.score)
        hits = replace(self.hits, accepted=self.is_counted, score=scores)
        order = np.lexsort((-hits.score, hits.query))
        is_near_miss = self.status == HitStatus.NEAR_MISS
        return Spotted(
            hits.select(order[self.is_counted[order]]),
            hits.select(order[is_near_miss[order]]),
            pages_done=len(hits.pages),
        )

    def sort_by_uncertainty(self, rows: IntArray) -> IntArray:
        """Sort `rows`: uncertain hits, near misses, confident hits by ascending score, then added hits.

        The order does not depend on `status`, so that a decision does not move its hit.
        """
        scores = self.hits.score[rows]
        accepted = self.hits.accepted[rows]
        priorities = np.select([np.isnan(scores), ~accepted, _is_uncertain(self.hits)[rows]], [3, 1, 0], 2)
        return rows[np.lexsort((np.where(accepted, scores, -scores), priorities))]


def match_boxes(boxes: FloatArray, candidates: FloatArray) -> IntArray:
    """Match boxes one to one, greedily by descending IoU.

    Args:
        boxes: Shape (N, 4).
        candidates: Shape (M, 4).

    Returns:
        Shape (N,). The index of the candidate that marks the same instance, or -1.
    """
    overlaps = compute_box_overlaps(boxes, candidates)
    iou = overlaps.iou
    is_contained = overlaps.intersection >= MIN_INSTANCE_CONTAINMENT * overlaps.smaller_area
    is_same_instance = (iou >= MIN_INSTANCE_IOU) & is_contained
    pairs = np.argwhere(is_same_instance)[np.argsort(-iou[is_same_instance], kind="stable")]
    match_indices = np.full(len(boxes), -1)
    used_candidates = set()
    for box_index, candidate_index in pairs.tolist():
        if match_indices[box_index] < 0 and candidate_index not in used_candidates:
            match_indices[box_index] = candidate_index
            used_candidates.add(candidate_index)
    return match_indices


def apply_decisions(
    repository: PageRepository, hits: Hits, decisions: MatchedDecisions, query_indices: Mapping[int, int]
) -> ReviewedHits:
    """Compute the status of each hit. `query_indices` maps a symbol id to its index in `hits.queries`."""
    status = np.select(
        [~hits.accepted, _is_uncertain(hits)],
        [HitStatus.NEAR_MISS, HitStatus.UNCERTAIN],
        HitStatus.DETECTED,
    )
    hit_parts = [hits]
    status_parts = [status]
    page_order = np.argsort(hits.page_id, kind="stable")
    sorted_page_ids = hits.page_id[page_order]
    for page_id, page_decisions in decisions.current.items():
        start, stop = np.searchsorted(sorted_page_ids, (page_id, page_id + 1))
        hit_decisions = [decision for decision in page_decisions if decision.symbol_id is not None]
        symbol_indices = np.array([query_indices[_get_symbol_id(item)] for item in hit_decisions], np.int64)
        is_unmatched = _update_page_status(
            hits, page_order[start:stop], status, hit_decisions, symbol_indices
        )
        if is_unmatched.any():
            unmatched = [hit_decisions[index] for index in np.flatnonzero(is_unmatched)]
            added_hits = _build_decision_hits(
                repository, hits, page_id, unmatched, symbol_indices[is_unmatched]
            )
            hit_parts.append(added_hits)
            status_parts.append(np.where(added_hits.accepted, HitStatus.ADDED, HitStatus.REJECTED))
    reviewed = ReviewedHits(Hits.concatenate(hit_parts), np.concatenate(status_parts))
    reviewed.status[_compute_exclusion_mask(reviewed.hits, decisions)] = HitStatus.EXCLUDED
    return reviewed


def find_superseded_decisions(
    earlier: Sequence[Decision], later: Sequence[Decision], hit_boxes: Mapping[int, FloatArray]
) -> BoolArray:
    """Return a mask of the `earlier` decisions that one of the `later` ones on the same page replaces.

    A decision replaces one for the same symbol and instance. Decisions on two hits are for two instances,
    however much the hits overlap. An acceptance also replaces any acceptance that it conflicts with.

    Args:
        earlier: The saved decisions of one page.
        later: The new decisions of that page.
        hit_boxes: By symbol id, the boxes of the page's hits, each with shape (N, 4).
    """
    earlier_boxes = _stack_boxes(earlier)
    later_boxes = _stack_boxes(later)
    earlier_symbol_ids = np.array([_get_symbol_id(decision) for decision in earlier], int)
    later_symbol_ids = np.array([_get_symbol_id(decision) for decision in later], int)
    has_conflict = _has_conflict(earlier_boxes, later_boxes[_is_acceptance(later)])
    is_superseded = _is_acceptance(earlier) & has_conflict
    for symbol_id in set(later_symbol_ids) - {_NO_SYMBOL_ID}:
        has_symbol = earlier_symbol_ids == symbol_id
        old_boxes = earlier_boxes[has_symbol]
        new_boxes = later_boxes[later_symbol_ids == symbol_id]
        old_hits = match_boxes(old_boxes, hit_boxes[symbol_id])
        new_hits = match_boxes(new_boxes, hit_boxes[symbol_id])
        match_indices = match_boxes(old_boxes, new_boxes)
        has_same_hit = (old_hits >= 0) & np.isin(old_hits, new_hits)
        lacks_hit = (old_hits < 0) | (new_hits[match_indices] < 0)
        is_superseded[has_symbol] |= has_same_hit | ((match_indices >= 0) & lacks_hit)
    return is_superseded


def has_ambiguous_overlap(
    earlier: Sequence[Decision], later: Sequence[Decision], hit_boxes: Mapping[int, FloatArray]
) -> bool:
    """Return whether a `later` decision overlaps an `earlier` one, and is not exactly one of `hit_boxes`."""
    for symbol_id, boxes in hit_boxes.items():
        old_boxes = _stack_boxes([decision for decision in earlier if decision.symbol_id == symbol_id])
        new_boxes = _stack_boxes([decision for decision in later if decision.symbol_id == symbol_id])
        is_known = np.isclose(compute_iou(new_boxes, boxes), 1).any(axis=1)
        if (match_boxes(new_boxes[~is_known], old_boxes) >= 0).any():
            return True
    return False


def _is_uncertain(hits: Hits) -> BoolArray:
    return (hits.score < HIGH_CONFIDENCE_SCORE) | hits.needs_review


def _get_symbol_id(decision: Decision) -> int:
    return decision.symbol_id or _NO_SYMBOL_ID


def _stack_boxes(decisions: Sequence[Decision]) -> FloatArray:
    return np.array([decision.box for decision in decisions]).reshape(-1, 4)


def _is_acceptance(decisions: Sequence[Decision]) -> BoolArray:
    return np.array([decision.verdict == "accept" for decision in decisions], bool)


def _has_conflict(boxes: FloatArray, accepted_boxes: FloatArray) -> BoolArray:
    return np.asarray((compute_iou(boxes, accepted_boxes) >= CONFLICT_IOU).any(axis=1))


def _update_page_status(
    hits: Hits, rows: IntArray, status: IntArray, decisions: Sequence[Decision], symbol_indices: IntArray
) -> BoolArray:
    """Update `status` for the `rows` of one page, and return a mask of the `decisions` that match no hit."""
    boxes = _stack_boxes(decisions)
    is_acceptance = _is_acceptance(decisions)
    # A region that the user accepted as one symbol counts for no other.
    status[rows[_has_conflict(hits.box[rows], boxes[is_acceptance])]] = HitStatus.NEAR_MISS
    is_unmatched = np.ones(len(decisions), bool)
    for symbol_index in np.unique(symbol_indices):
        decision_indices = np.flatnonzero(symbol_indices == symbol_index)
        symbol_rows = rows[hits.query[rows] == symbol_index]
        match_indices = match_boxes(boxes[decision_indices], hits.box[symbol_rows])
        has_match = match_indices >= 0
        matched_decisions = decision_indices[has_match]
        matched_rows = symbol_rows[match_indices[has_match]]
        status[matched_rows] = np.where(
            is_acceptance[matched_decisions], HitStatus.CONFIRMED, HitStatus.REJECTED
        )
        is_unmatched[matched_decisions] = False
    return is_unmatched


def _build_decision_hits(
    repository: PageRepository,
    hits: Hits,
    page_id: int,
    decisions: Sequence[Decision],
    symbol_indices: IntArray,
) -> Hits:
    """Build one row per decision, with the queries and pages of `hits`."""
    row_count = len(decisions)
    boxes = _stack_boxes(decisions)
    accepted = _is_acceptance(decisions)
    decision_hits = replace(
        hits,
        query=symbol_indices,
        page_id=np.full(row_count, page_id, int),
        box=boxes,
        score=np.full(row_count, np.nan),
        accepted=accepted,
        angle=np.zeros(row_count),
        scale=np.ones(row_count),
        mirrored=np.zeros(row_count, bool),
        tone=np.ones(row_count),
        tag=np.full(row_count, "", object),
        area=np.full(row_count, "", object),
        needs_review=np.zeros(row_count, bool),
    )
    return add_layer_tags(repository, decision_hits)


def _compute_exclusion_mask(hits: Hits, decisions: MatchedDecisions) -> BoolArray:
    is_excluded = np.zeros(len(hits), bool)
    for page_id, page_decisions in decisions.current.items():
        for area in (decision for decision in page_decisions if decision.verdict == "exclude"):
            rows = np.flatnonzero(hits.page_id == page_id)
            is_excluded[rows] |= contains_box_centers(area.box, hits.box[rows])
    for area in decisions.global_exclusions:
        page_size = area.page_key.page_size
        page_ids = [page.id for page in hits.pages.values() if is_same_page_size(page_size, page.page_size)]
        is_excluded |= np.isin(hits.page_id, page_ids) & contains_box_centers(area.box, hits.box)
    return is_excluded
