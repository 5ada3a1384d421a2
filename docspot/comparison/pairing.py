"""Pairs old sheets with new ones. Each is registered with a few candidates only, so time grows linearly."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from docspot.comparison.results import Sheet
from docspot.comparison.sheet_store import StoredSheet
from docspot.difference.sheet_matching import SheetMatch, match_sheets
from docspot.parallel.threads import map_in_threads
from docspot.registration.visual_words import FeatureIndex, hash_features

_SHORTLIST_LENGTH = 3  # candidates by content, per sheet and round
_FIRST_ROUND_SCORE_RATIO = 0.6  # of the best score; most sheets have one clear partner, and need no others
_MAX_SHARED_KEY_COUNT = 3  # a number or a file name that more sheets share identifies none
# Revisions reach a similarity of 0.5, also in another plot style. A shared title block gives 0.
_MIN_SIMILARITY = 0.2
_MIN_SAME_NUMBER_SIMILARITY = 0.05
_MIN_OTHER_NAME_SIMILARITY = 0.35  # two floors on one grid, or two sections of one house, reach 0.3
# Added to the similarity, to choose among sheets that look alike, such as the floors of a building.
_NUMBER_BONUS = 0.3
_TITLE_BONUS = 0.1
_FILE_NAME_BONUS = 0.02


class SheetPair(NamedTuple):
    old_index: int
    new_index: int
    match: SheetMatch


def pair_sheets(old: Sequence[StoredSheet], new: Sequence[StoredSheet], jobs: int | None) -> list[SheetPair]:
    """Pair sheets one to one, best first.

    Each round shortlists only the sheets that are still unpaired, so that look-alikes hide no partner.
    """
    pairs: list[SheetPair] = []
    unpaired_old, unpaired_new = dict(enumerate(old)), dict(enumerate(new))
    tested: set[tuple[int, int]] = set()

    def match_candidate(indices: tuple[int, int]) -> SheetMatch | None:
        return match_sheets(old[indices[0]].load_features(), new[indices[1]].load_features())

    def compute_score(pair: SheetPair) -> float:
        return _score_pair(old[pair.old_index].sheet, new[pair.new_index].sheet, pair.match.similarity)

    while unpaired_old and unpaired_new:
        is_first_round = not tested
        min_score_ratio = _FIRST_ROUND_SCORE_RATIO if is_first_round else 0
        candidates = sorted(set(_iter_candidates(unpaired_old, unpaired_new, min_score_ratio)) - tested)
        tested.update(candidates)
        matches = zip(candidates, map_in_threads(match_candidate, candidates, jobs), strict=True)
        proposals = [SheetPair(*indices, match) for indices, match in matches if match]
        pair_count = len(pairs)
        for pair in sorted(filter(compute_score, proposals), key=compute_score, reverse=True):
            if pair.old_index in unpaired_old and pair.new_index in unpaired_new:
                pairs.append(pair)
                del unpaired_old[pair.old_index], unpaired_new[pair.new_index]
        if len(pairs) == pair_count and not is_first_round:
            break
    return pairs


def normalize_label(text: str) -> str:
    """Reduce a number or a title to letters and digits, so that A-101 equals a101."""
    return "".join(filter(str.isalnum, text.casefold()))


def _get_number(sheet: Sheet) -> str:
    return normalize_label(sheet.number)


def _get_file_name(sheet: Sheet) -> tuple[str, int]:
    return sheet.document.stem.casefold(), sheet.page


def _score_pair(old: Sheet, new: Sheet, similarity: float) -> float:
    """Return the rank of a pair, or 0 if the sheets are unrelated."""
    has_same_number = _get_number(old) == _get_number(new) != ""
    has_same_title = normalize_label(old.title) == normalize_label(new.title) != ""
    if has_same_number:
        min_similarity = 0 if has_same_title else _MIN_SAME_NUMBER_SIMILARITY
    else:
        has_other_name = old.number and new.number and not has_same_title
        min_similarity = _MIN_OTHER_NAME_SIMILARITY if has_other_name else _MIN_SIMILARITY
    if similarity < min_similarity:
        return 0
    bonus = _NUMBER_BONUS * has_same_number + _TITLE_BONUS * has_same_title
    return similarity + bonus + _FILE_NAME_BONUS * (_get_file_name(old) == _get_file_name(new))


def _iter_candidates(
    old: dict[int, StoredSheet], new: dict[int, StoredSheet], min_score_ratio: float
) -> Iterator[tuple[int, int]]:
    """Yield the indices of the pairs with one number or file name, and of those that are near by content."""
    get_key: Callable[[Sheet], Hashable]
    for get_key in _get_number, _get_file_name:
        old_indices_by_key = defaultdict(list)
        for old_index, stored in old.items():
            old_indices_by_key[get_key(stored.sheet)].append(old_index)
        for new_index, stored in new.items():
            old_indices = old_indices_by_key[get_key(stored.sheet)]
            if len(old_indices) <= _MAX_SHARED_KEY_COUNT:
                yield from ((old_index, new_index) for old_index in old_indices)
    old_indices = list(old)
    index = FeatureIndex.build(hash_features(stored.load_features()) for stored in old.values())
    for position, (new_index, stored) in enumerate(new.items()):
        scores = index.score_pages(stored.load_features())
        # Equal scores, as of blank pages, go to the sheets at the nearest position in the set.
        ranking = np.lexsort((abs(np.arange(len(old)) - position), -scores))
        for row in ranking[:_SHORTLIST_LENGTH]:
            if scores[row] >= min_score_ratio * scores[ranking[0]]:
                yield old_indices[row], new_index
