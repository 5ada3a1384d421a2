"""Matches the hits on the two sheets of a pair.

The detector may accept a borderline instance on one sheet only. That is no change of the drawing, so a hit is
added or removed only where the strokes differ. Elsewhere, the new sheet's hits stand for both sheets.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from docspot.comparison.results import ChangeType, Region, SymbolChange
from docspot.difference.stroke_difference import BoxCorrespondence, Difference
from docspot.search.results import Hit
from docspot.utils.array_types import Box, FloatArray
from docspot.utils.boxes import compute_box_centers, compute_box_sizes, compute_iou, contains_box_centers

_MIN_SAME_POSITION_IOU = 0.5
_MIN_EDITED_FRACTION = 0.08  # of the strokes in a hit's box; less is a line or a note that touches it
_MIN_REPLACED_FRACTION = 0.25  # from here on, the symbol's own strokes are gone
_MAX_MOVE_DISTANCE = 4  # symbol sizes; an instance that reappears farther away needs other evidence
_TAG_DISTANCE = 2  # symbol sizes; the margin around a hit that holds its tag


@dataclass(frozen=True, eq=False)
class _Instance:
    """A hit, and its counterpart position on the other sheet."""

    hit: Hit
    counterpart: BoxCorrespondence
    new_box: Box  # its position on the new sheet


def list_unpaired_symbols(hits: Sequence[Hit], change: ChangeType) -> list[SymbolChange]:
    """List the instances on a sheet that was `added` or `removed`."""
    return [
        SymbolChange(hit.symbol, change, hit.box, tag=hit.tag)
        if change == "added"
        else SymbolChange(hit.symbol, change, hit.box, hit.box, old_tag=hit.tag)
        for hit in hits
        if hit.accepted
    ]


def compare_symbols(
    difference: Difference, regions: Sequence[Region], old_hits: Sequence[Hit], new_hits: Sequence[Hit]
) -> list[SymbolChange]:
    """List every instance on either sheet with its change. The hits include the near misses."""
    old = [_Instance(hit, (found := difference.locate_old_box(hit.box)), found.box) for hit in old_hits]
    new = [_Instance(hit, difference.locate_new_box(hit.box), hit.box) for hit in new_hits]
    changes = []
    for name in dict.fromkeys(hit.symbol for hit in (*new_hits, *old_hits)):
        symbol_old, symbol_new = ([item for item in side if item.hit.symbol == name] for side in (old, new))
        in_place = _pair_in_place(symbol_old, symbol_new)
        changes += [
            _describe_pair(first, second, _classify_in_place(difference, first, second))
            for first, second in in_place
            if first.hit.accepted and second.hit.accepted
        ]
        partners = {one: other for pair in in_place for one, other in (pair, pair[::-1])}
        removed = [item for item in symbol_old if _is_absent(item, partners.get(item), new)]
        added = [item for item in symbol_new if _is_absent(item, partners.get(item), old)]
        changes += [
            SymbolChange(name, "unchanged", item.hit.box, item.counterpart.box, item.hit.tag, item.hit.tag)
            for item in symbol_new
            if item.hit.accepted
            and item not in added
            and not (item in partners and partners[item].hit.accepted)
        ]
        moves = _pair_moved(removed, added, regions)
        changes += [_describe_pair(first, second, "moved") for first, second in moves]
        moved = {item for pair in moves for item in pair}
        changes += [
            SymbolChange(name, "removed", item.new_box, item.hit.box, old_tag=item.hit.tag)
            for item in removed
            if item.hit.accepted and item not in moved
        ]
        changes += list_unpaired_symbols([item.hit for item in added if item not in moved], "added")
    return sorted(changes, key=lambda change: (change.symbol, change.box[1], change.box[0]))


def _stack_boxes(instances: Sequence[_Instance]) -> FloatArray:
    return np.array([item.new_box for item in instances]).reshape(-1, 4)


def _describe_pair(old: _Instance, new: _Instance, change: ChangeType) -> SymbolChange:
    return SymbolChange(new.hit.symbol, change, new.hit.box, old.hit.box, new.hit.tag, old.hit.tag)


def _assign_greedily(costs: FloatArray) -> Iterator[tuple[int, int]]:
    """Yield row and column indices one to one, by ascending finite cost."""
    rows, columns = np.nonzero(np.isfinite(costs))
    used_rows, used_columns = set(), set()
    for index in np.argsort(costs[rows, columns], kind="stable"):
        if rows[index] not in used_rows and columns[index] not in used_columns:
            used_rows.add(rows[index])
            used_columns.add(columns[index])
            yield int(rows[index]), int(columns[index])


def _count_near_misses(old: Sequence[_Instance], new: Sequence[_Instance]) -> FloatArray:
    """Return how many of each two instances are near misses, shape (N, M)."""
    old_flags, new_flags = (
        np.array([not item.hit.accepted for item in side], np.float32) for side in (old, new)
    )
    return np.add.outer(old_flags, new_flags)


def _pair_in_place(old: Sequence[_Instance], new: Sequence[_Instance]) -> list[tuple[_Instance, _Instance]]:
    """Pair the instances at one position, the accepted ones first."""
    iou = compute_iou(_stack_boxes(old), _stack_boxes(new))
    costs = np.where(iou >= _MIN_SAME_POSITION_IOU, _count_near_misses(old, new) - iou, np.inf)
    return [(old[row], new[column]) for row, column in _assign_greedily(costs)]


def _classify_in_place(difference: Difference, old: _Instance, new: _Instance) -> ChangeType:
    is_replaced = (
        min(old.counterpart.missing_fraction, new.counterpart.missing_fraction) >= _MIN_REPLACED_FRACTION
    )
    if _is_retagged(old.hit.tag, new.hit.tag):
        x0, y0, x1, y1 = new.hit.box
        margin = _TAG_DISTANCE * max(x1 - x0, y1 - y0)
        surroundings = difference.locate_new_box((x0 - margin, y0 - margin, x1 + margin, y1 + margin))
        if surroundings.missing_fraction or surroundings.extra_fraction:  # else the tag was misread
            return "changed"
    return "moved" if is_replaced or old.counterpart.is_moved_alone else "unchanged"


def _is_retagged(old_tag: str, new_tag: str) -> bool:
    """Return whether the tags differ by more than further numbers, which are dimensions that came close."""
    fewer_words, more_words = sorted((set(tag.split()) for tag in (old_tag, new_tag)), key=len)
    has_only_further_numbers = fewer_words <= more_words and all(map(str.isdigit, more_words - fewer_words))
    return fewer_words != more_words and not (fewer_words and has_only_further_numbers)


def _is_absent(instance: _Instance, partner: _Instance | None, other_side: Sequence[_Instance]) -> bool:
    """Return whether the other sheet lacks `instance`. `partner` is that sheet's hit at the same position."""
    _, missing_fraction, extra_fraction, _ = instance.counterpart
    if (partner and partner.hit.accepted) or not (missing_fraction or extra_fraction):
        return False
    if missing_fraction >= _MIN_REPLACED_FRACTION:
        return True
    competitor_boxes = _stack_boxes([item for item in other_side if item.hit.accepted])
    if (compute_iou(_stack_boxes([instance]), competitor_boxes) >= _MIN_SAME_POSITION_IOU).any():
        return True  # a small edit turned it into another symbol
    return partner is None and max(missing_fraction, extra_fraction) >= _MIN_EDITED_FRACTION


def _pair_moved(
    removed: Sequence[_Instance], added: Sequence[_Instance], regions: Sequence[Region]
) -> list[tuple[_Instance, _Instance]]:
    """Pair a removed instance with an added one nearby, in the same region, or with the same unique tag.

    One of the two may be a near miss: an instance that vanished explains a look-alike that appeared.
    """
    old_boxes, new_boxes = _stack_boxes(removed), _stack_boxes(added)
    old_centers, new_centers = (compute_box_centers(boxes) @ (1, 1j) for boxes in (old_boxes, new_boxes))
    distances = abs(old_centers[:, None] - new_centers) / compute_box_sizes(old_boxes).max(
        axis=1, keepdims=True
    )
    is_candidate = distances <= _MAX_MOVE_DISTANCE
    for region in regions:
        if region.change == "changed":
            is_candidate |= np.outer(
                *(contains_box_centers(region.box, boxes) for boxes in (old_boxes, new_boxes))
            )
    old_tags, new_tags = (np.array([item.hit.tag for item in side], object) for side in (removed, added))
    has_same_tag = (old_tags[:, None] == new_tags) & (new_tags != "")
    is_candidate |= (
        has_same_tag & (has_same_tag.sum(axis=0) == 1) & (has_same_tag.sum(axis=1, keepdims=True) == 1)
    )
    near_miss_counts = _count_near_misses(removed, added)
    costs = 2 * near_miss_counts - has_same_tag + distances / (distances.max(initial=0) + 1)
    costs[~is_candidate | (near_miss_counts == 2)] = np.inf
    return [(removed[row], added[column]) for row, column in _assign_greedily(costs)]
