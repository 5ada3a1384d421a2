"""Tags: the words inside a hit or, if there are none, the block of text that is assigned to it.

The assignment maximizes, over all hits of a page, a benefit that grows with a block's proximity and with its
conformity: a symbol's tags mostly begin with the same letters and stand on the same side.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import lap  # SciPy's solver takes longer to import than a small search takes to run
import numpy as np

from docspot.jit.decorators import compile_kernel
from docspot.text.blocks import TextLayout, find_root
from docspot.utils.array_types import BoolArray, Box, FloatArray, IntArray

SEARCH_MARGIN = 0.75  # fraction of the hit's longer side; a tag is closer than its symbol is long
MIN_SEARCH_MARGIN = 2.5  # text heights, for a symbol that is smaller than its tag
DISTANCE_TOLERANCE = 1.0  # text heights; a name above a part and its value below both belong to the tag
# Proximity is 1 for a block that touches its hit, and 0 at the search margin. Full conformity adds these.
PREFIX_WEIGHT = 0.6
SIDE_WEIGHT = 0.3
MAX_PIN_NUMBER_HEIGHT = 0.25  # fraction of the hit's longer side; a keynote's number is taller

_PIN_PATTERN = re.compile(r"\d{1,2}|\W+|.*%")
_PREFIX_PATTERN = re.compile(r"\D*")


@dataclass(slots=True, eq=False)
class _Candidate:
    """A block of text within the search margin of a hit."""

    hit: int
    block: int
    text: str
    box: Box
    axis: int
    text_height: float
    distance: float
    benefit: float


def assign_tags(
    boxes: FloatArray, symbol_ids: IntArray, accepted: BoolArray, layout: TextLayout
) -> list[str]:
    """Return the tag of each of N hits on one page, or "" for none. A block goes to one accepted hit.

    Args:
        boxes: Shape (N, 4), in the units of `layout`.
        symbol_ids: Shape (N,). Conformity is measured among the hits of one symbol.
        accepted: Shape (N,). A near miss takes no block from an accepted hit.
        layout: The page's words.
    """
    boxes = np.ascontiguousarray(boxes, float)
    pairs, distances = _find_nearby_words(boxes, layout.boxes, layout.heights)
    tags = [""] * len(boxes)
    inner_words = defaultdict(list)
    for hit, word in pairs[distances < 0].tolist():
        inner_words[hit].append(word)
    is_untagged = np.ones(len(boxes), bool)
    for hit, words in inner_words.items():
        tags[hit] = layout.join_words(words)
        is_untagged[hit] = _are_pin_numbers(words, boxes[hit].tolist(), layout)

    is_available = np.ones(len(layout.boxes), bool)
    is_available[pairs[(distances < 0) & accepted[pairs[:, 0]], 1]] = False
    is_open = is_untagged[pairs[:, 0]] & is_available[pairs[:, 1]] & (distances >= 0)
    if not is_open.any():
        return tags
    pairs, distances = pairs[is_open], distances[is_open]
    is_accepted_pair = accepted[pairs[:, 0]]
    block_ids = _split_shared_blocks(boxes, pairs[is_accepted_pair], distances[is_accepted_pair], layout)
    hit_boxes, is_accepted = boxes.tolist(), accepted.tolist()
    candidates = _list_candidates(hit_boxes, pairs, distances, np.where(is_available, block_ids, -1), layout)
    _add_conformity(candidates, hit_boxes, symbol_ids.tolist(), is_accepted)
    for hit, chosen in _choose_blocks(candidates, hit_boxes, is_accepted).items():
        tags[hit] = " ".join([candidate.text for candidate in chosen])
    return tags


def assign_words(boxes: FloatArray, word_boxes: FloatArray, heights: FloatArray) -> dict[int, int]:
    """Assign single words to the hits of one symbol, one to one. Return the word's index by the hit's.

    `boxes` has shape (N, 4), `word_boxes` (W, 4), and `heights`, the words' text heights, (W,).
    """
    pairs, distances = _find_nearby_words(np.ascontiguousarray(boxes, float), word_boxes, heights)
    hit_boxes = boxes.tolist()
    candidates = []
    for distance, (hit, word) in sorted(zip(distances.clip(0).tolist(), pairs.tolist(), strict=True)):
        proximity = _compute_proximity(hit_boxes[hit], heights[word], distance)
        candidates.append(
            _Candidate(hit, word, "", word_boxes[word].tolist(), 0, heights[word], distance, proximity)
        )
    _add_conformity(candidates, hit_boxes, [0] * len(boxes), [True] * len(boxes))
    return {candidate.hit: candidate.block for candidate in _solve_assignment(candidates)}


def compute_search_margin(box: Box, text_height: float) -> float:
    """Return the largest distance from a hit's `box` at which text can belong to it."""
    return max(SEARCH_MARGIN * max(box[2] - box[0], box[3] - box[1]), MIN_SEARCH_MARGIN * text_height)


def _compute_proximity(box: Box, text_height: float, distance: float) -> float:
    return 1 - distance / max(compute_search_margin(box, text_height), distance) if distance else 1


def _are_pin_numbers(words: Sequence[int], box: Box, layout: TextLayout) -> bool:
    """Return whether all `words` in `box` are small pin numbers, signs or tolerances."""
    max_height = MAX_PIN_NUMBER_HEIGHT * max(box[2] - box[0], box[3] - box[1])
    return all(
        _PIN_PATTERN.fullmatch(layout.words[word]) and layout.heights[word] < max_height for word in words
    )


def _split_shared_blocks(
    boxes: FloatArray, pairs: IntArray, distances: FloatArray, layout: TextLayout
) -> IntArray:
    """Return each word's block id, after splitting the blocks that label a column or a row of hits."""
    hits_by_word: dict[int, int] = {}
    for hit, word in pairs[np.argsort(distances, kind="stable")].tolist():
        hits_by_word.setdefault(word, hit)
    hits_by_block = defaultdict(set)
    for block_id, hit in zip(
        layout.block_ids[list(hits_by_word)].tolist(), hits_by_word.values(), strict=True
    ):
        hits_by_block[block_id].add(hit)
    block_ids = layout.block_ids.copy()
    for block_id, hits in hits_by_block.items():
        if len(hits) == 1:
            continue
        words = np.flatnonzero(layout.block_ids == block_id)
        along = layout.axes[block_id]
        starts, stops = boxes[list(hits), 1 - along :: 2].T
        centers = boxes[list(hits), along::2].mean(axis=1)
        extents = layout.boxes[words, along::2]
        if starts.max() >= stops.min():
            block_ids[words] = layout.line_ids[words]
        elif extents.min() < centers.min() and centers.max() < extents.max():
            # Each hit keeps the words that are nearest to it. The new id is that of one of those words.
            nearest = abs(extents.mean(axis=1)[:, None] - centers).argmin(axis=1)
            block_ids[words] = words[(nearest[:, None] == nearest).argmax(axis=1)]
    return block_ids


def _list_candidates(
    boxes: Sequence[Box], pairs: IntArray, distances: FloatArray, block_ids: IntArray, layout: TextLayout
) -> list[_Candidate]:
    """Convert `pairs` of a hit and a word to pairs of a hit and a block, whose benefit is their proximity."""
    pair_blocks = block_ids[pairs[:, 1]]
    is_near_block = np.zeros(len(block_ids) + 1, bool)  # the last element is for the id -1
    is_near_block[pair_blocks] = True
    near_words = np.flatnonzero(is_near_block[block_ids])
    words_by_block = defaultdict(list)
    for word, block in zip(near_words.tolist(), block_ids[near_words].tolist(), strict=True):
        words_by_block[block].append(word)
    blocks = {}
    for block, words in words_by_block.items():
        x0, y0, x1, y1 = zip(*layout.boxes[words].tolist(), strict=True)
        box = min(x0), min(y0), max(x1), max(y1)
        blocks[block] = layout.join_words(words), box, int(layout.axes[block]), float(layout.heights[block])

    candidates: dict[tuple[int, int], _Candidate] = {}
    for distance, hit, block in sorted(
        zip(distances.tolist(), pairs[:, 0].tolist(), pair_blocks.tolist(), strict=True)
    ):
        if (hit, block) not in candidates:
            text, box, axis, height = blocks[block]
            proximity = _compute_proximity(boxes[hit], height, distance)
            candidates[hit, block] = _Candidate(hit, block, text, box, axis, height, distance, proximity)
    return list(candidates.values())


def _add_conformity(
    candidates: Sequence[_Candidate],
    boxes: Sequence[Box],
    symbol_ids: Sequence[int],
    accepted: Sequence[bool],
) -> None:
    """Raise each benefit by the fraction of the symbol's other hits that have a similar block near them."""
    prefixes = [_PREFIX_PATTERN.match(candidate.text)[0] for candidate in candidates]  # type: ignore[index]
    sides = [_find_side(boxes[candidate.hit], candidate.box) for candidate in candidates]

    def compute_supports(features: Sequence[Hashable]) -> list[float]:
        keys = [(symbol_ids[item.hit], feature) for item, feature in zip(candidates, features, strict=True)]
        supports: dict[Hashable, dict[int, float]] = defaultdict(dict)
        for key, candidate in zip(keys, candidates, strict=True):  # the nearest block comes first
            supports[key].setdefault(candidate.hit, candidate.benefit * accepted[candidate.hit])
        totals = {key: sum(values.values()) for key, values in supports.items()}
        return [totals[key] - supports[key][item.hit] for key, item in zip(keys, candidates, strict=True)]

    totals = compute_supports([None] * len(candidates))
    rows = zip(candidates, compute_supports(prefixes), compute_supports(sides), totals, strict=True)
    for candidate, prefix_support, side_support, total in rows:
        if total > 1e-6:
            candidate.benefit += (PREFIX_WEIGHT * prefix_support + SIDE_WEIGHT * side_support) / total


def _find_side(hit_box: Box, block_box: Box) -> int:
    """Return 0, 1, 2 or 3 for a block that is left of, above, right of or below the hit."""
    gaps = [hit_box[0] - block_box[2], hit_box[1] - block_box[3]]
    gaps += [block_box[0] - hit_box[2], block_box[1] - hit_box[3]]
    return gaps.index(max(gaps))


def _choose_blocks(
    candidates: Sequence[_Candidate], boxes: Sequence[Box], accepted: Sequence[bool]
) -> dict[int, list[_Candidate]]:
    """Return the one or two blocks of each hit that gets any, in reading order."""
    assigned = _solve_assignment([candidate for candidate in candidates if accepted[candidate.hit]])
    chosen = {candidate.hit: [candidate] for candidate in assigned}
    owners = {candidate.block: candidate for candidate in assigned}
    for candidate in sorted(candidates, key=lambda candidate: -candidate.benefit):
        owner = owners.get(candidate.block)
        blocks = chosen.get(candidate.hit, [])
        tolerance = DISTANCE_TOLERANCE * candidate.text_height
        if not blocks and not accepted[candidate.hit]:
            if owner is None or candidate.distance <= owner.distance + tolerance:
                chosen[candidate.hit] = [candidate]
        elif len(blocks) == 1 and owner is None and _is_opposite(boxes[candidate.hit], blocks[0], candidate):
            across = 1 - candidate.axis
            chosen[candidate.hit] = sorted([*blocks, candidate], key=lambda item: item.box[across])
            if accepted[candidate.hit]:
                owners[candidate.block] = candidate
    return chosen


def _is_opposite(hit_box: Box, first: _Candidate, second: _Candidate) -> bool:
    """Return whether the hit stands between two blocks, as it would between two lines of one label."""
    along, across = first.axis, 1 - first.axis
    upper, lower = sorted((first.box, second.box), key=lambda box: box[across])
    is_aligned = max(upper[along], lower[along]) < min(upper[along + 2], lower[along + 2])
    is_between = upper[across + 2] < (hit_box[across] + hit_box[across + 2]) / 2 < lower[across]
    is_equally_near = second.distance <= first.distance + DISTANCE_TOLERANCE * second.text_height
    return first.axis == second.axis and is_aligned and is_between and is_equally_near


def _solve_assignment(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """Return the subset with the highest total benefit in which no hit and no block occurs twice."""
    best = {item.hit: item for item in sorted(candidates, key=lambda item: item.benefit)}
    if len({item.block for item in best.values()}) == len(best):
        return list(best.values())
    selected = []
    for component in _split_components(candidates):
        rows = {hit: row for row, hit in enumerate({item.hit for item in component})}
        columns = {block: column for column, block in enumerate({item.block for item in component})}
        if len(rows) == 1:
            selected.append(best[component[0].hit])
            continue
        costs = np.zeros((len(rows), len(columns)))
        for item in component:
            costs[rows[item.hit], columns[item.block]] = -item.benefit
        _, assigned_columns, _ = lap.lapjv(costs, extend_cost=True)
        selected += [item for item in component if assigned_columns[rows[item.hit]] == columns[item.block]]
    return selected


def _split_components(candidates: Sequence[_Candidate]) -> Iterator[list[_Candidate]]:
    """Yield the connected components of the bipartite graph of hits and blocks."""
    parents = np.arange(max(item.hit for item in candidates) + 1)
    first_hits: dict[int, int] = {}
    for item in candidates:
        if (first_hit := first_hits.setdefault(item.block, item.hit)) != item.hit:
            parents[find_root(parents, item.hit)] = find_root(parents, first_hit)
    components = defaultdict(list)
    for item in candidates:
        components[find_root(parents, item.hit)].append(item)
    return iter(components.values())


@compile_kernel
def _find_nearby_words(
    boxes: FloatArray, word_boxes: FloatArray, heights: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Find the P pairs of a hit and a word within its search margin.

    Returns:
        The indices of hit and word, shape (P, 2), and the distances between their boxes, shape (P,). The
        distance is -1 if the word's center is inside the hit.
    """
    # Slicing gives empty lists whose element type numba can infer.
    indices = [0][:0]
    distances = [0.0][:0]
    for hit, (x0, y0, x1, y1) in enumerate(boxes):
        hit_margin = SEARCH_MARGIN * max(x1 - x0, y1 - y0)
        for word in range(len(word_boxes)):
            left, top, right, bottom = (
                word_boxes[word, 0],
                word_boxes[word, 1],
                word_boxes[word, 2],
                word_boxes[word, 3],
            )
            gap_x, gap_y = max(x0 - right, left - x1, 0.0), max(y0 - bottom, top - y1, 0.0)
            if gap_x**2 + gap_y**2 < max(hit_margin, MIN_SEARCH_MARGIN * heights[word]) ** 2:
                is_inside = x0 <= (left + right) / 2 <= x1 and y0 <= (top + bottom) / 2 <= y1
                indices.extend((hit, word))
                distances.append(-1.0 if is_inside else np.hypot(gap_x, gap_y))
    return np.array(indices).reshape(-1, 2), np.array(distances)
