"""Corrects a difference of strokes with the text layers, where both sheets have one.

Another font or kerning changes a word's strokes but not the word, and a small 6 differs from an 8 by less
than the position tolerance.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from docspot.difference.alignment import AlignedPair, AlignedSheet
from docspot.difference.centerlines import Centerlines
from docspot.registration.homography import project_points
from docspot.registration.refinement import Warp
from docspot.utils.array_types import BoolArray, FloatArray, IntArray
from docspot.utils.boxes import compute_box_centers, compute_box_sizes

_MAX_OFFSET = 0.5  # text heights, between the centers of one word on two plots
_FONT_TOLERANCE = 0.25  # text heights, between the strokes of one word in two fonts
_MAX_FONT_TOLERANCE = 8  # px; text that needs more is a heading, whose font is then a visible change
_MAX_EDITED_FRACTION = 0.3  # of the paired words; more suggests that one text layer has a wrong encoding


class WordPair(NamedTuple):
    """Two words of equal length at the same position. Boxes have shape (4,), in each sheet's px."""

    old_box: FloatArray
    new_box: FloatArray
    warp: Warp
    is_equal: bool


def pair_words(pair: AlignedPair, warps: Sequence[Warp]) -> list[WordPair]:
    """Pair the words that coincide under one of `warps`. The first is the sheet's own transform."""
    if not (pair.old.source.text and pair.new.source.text):
        return []
    old_boxes, new_boxes = _compute_word_boxes(pair.old), _compute_word_boxes(pair.new)
    old_words, new_words = (
        np.array([span.text for span in sheet.source.text], "T") for sheet in (pair.old, pair.new)
    )
    new_centers = compute_box_centers(new_boxes) @ (1, 1j)
    max_offsets = _MAX_OFFSET * compute_box_sizes(old_boxes).min(axis=1)
    mapped_centers = np.array(
        [warp.map_to_target(compute_box_centers(old_boxes)) @ (1, 1j) for warp in warps]
    )
    rows_by_word = defaultdict(list)
    for row, word in enumerate(new_words.tolist()):
        rows_by_word[word].append(row)
    is_new_paired = np.zeros(len(new_words), bool)
    word_pairs = []
    unpaired_rows = []
    for old_row, word in enumerate(old_words.tolist()):
        offsets = abs(mapped_centers[:, old_row, None] - new_centers[rows_by_word[word]])
        if offsets.min(initial=np.inf) > max_offsets[old_row]:
            unpaired_rows.append(old_row)
            continue
        warp_index, column = np.unravel_index(offsets.argmin(), offsets.shape)
        new_row = rows_by_word[word][column]
        is_new_paired[new_row] = True
        word_pairs.append(WordPair(old_boxes[old_row], new_boxes[new_row], warps[warp_index], True))
    new_lengths = np.where(is_new_paired, -1, np.strings.str_len(new_words))
    for old_row in unpaired_rows:
        candidates = np.flatnonzero(new_lengths == len(old_words[old_row]))
        offsets = abs(mapped_centers[:, old_row, None] - new_centers[candidates])
        if offsets.min(initial=np.inf) <= max_offsets[old_row]:
            warp_index, column = np.unravel_index(offsets.argmin(), offsets.shape)
            word_pairs.append(
                WordPair(old_boxes[old_row], new_boxes[candidates[column]], warps[warp_index], False)
            )
    return word_pairs


def clear_equal_words(
    pair: AlignedPair, word_pairs: Sequence[WordPair], is_removed: BoolArray, is_added: BoolArray
) -> None:
    """Match the strokes of equal words with a wider tolerance. The masks are updated in place."""
    equal_pairs = [word_pair for word_pair in word_pairs if word_pair.is_equal]
    is_affected = _has_points_in_rows(
        pair.old.lines.points[is_removed], [item.old_box for item in equal_pairs]
    )
    is_affected |= _has_points_in_rows(
        pair.new.lines.points[is_added], [item.new_box for item in equal_pairs]
    )
    for word_pair in compress(equal_pairs, is_affected):
        height = min(word_pair.new_box[2:] - word_pair.new_box[:2])
        tolerance = min(int(_FONT_TOLERANCE * height) + 1, _MAX_FONT_TOLERANCE)
        for side, is_unmatched in zip(_iter_sides(pair, word_pair), (is_removed, is_added), strict=True):
            if len(rows := side.rows[is_unmatched[side.rows]]):
                mapped = side.map_points(side.lines.points[rows])
                is_unmatched[rows] = ~side.other.match_points(mapped, tolerance)


def flag_edited_words(
    pair: AlignedPair, word_pairs: Sequence[WordPair], is_removed: BoolArray, is_added: BoolArray
) -> None:
    """Flag every stroke of an edited word that does not coincide with one of the other sheet."""
    edited = [word_pair for word_pair in word_pairs if not word_pair.is_equal]
    if not pair.is_exact and len(edited) > _MAX_EDITED_FRACTION * len(word_pairs):
        return
    for word_pair in edited:
        for side, is_unmatched in zip(_iter_sides(pair, word_pair), (is_removed, is_added), strict=True):
            mapped = side.map_points(side.lines.points[side.rows])
            is_unmatched[side.rows] |= ~side.other.match_points_exactly(mapped)


def _has_points_in_rows(points: FloatArray, boxes: Sequence[FloatArray]) -> BoolArray:
    """Return a mask of the `boxes` whose range of y holds one of `points`, which are sorted by y."""
    starts, stops = np.searchsorted(points[:, 1], np.reshape(boxes, (-1, 4))[:, 1::2].T)
    return np.asarray(stops > starts)


class _Side(NamedTuple):
    lines: Centerlines
    rows: IntArray  # the points of `lines` in the word's box
    other: Centerlines
    map_points: Callable[[FloatArray], FloatArray]  # from `lines` to `other`


def _iter_sides(pair: AlignedPair, word_pair: WordPair) -> Iterator[_Side]:
    old, new = pair.old.lines, pair.new.lines
    yield _Side(old, old.find_rows_in_box(word_pair.old_box), new, word_pair.warp.map_to_target)
    yield _Side(new, new.find_rows_in_box(word_pair.new_box), old, word_pair.warp.map_to_source)


def _compute_word_boxes(sheet: AlignedSheet) -> FloatArray:
    """Return the boxes of the sheet's words, shape (N, 4), in px and with a margin of 1 px."""
    corners = np.array([span.box for span in sheet.source.text], float).reshape(-1, 2)
    return np.asarray(project_points(sheet.to_pixels, corners).reshape(-1, 4) + np.array([-1, -1, 1, 1]))
