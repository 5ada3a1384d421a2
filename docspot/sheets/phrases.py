"""Joins words into phrases. A phrase is a horizontal line of text within one column or table cell."""

from collections.abc import Callable, Sequence

import numpy as np

from docspot.readers.page import TextSpan
from docspot.utils.array_types import BoolArray, FloatArray, IntArray
from docspot.utils.box_sets import (
    compute_enclosing_box,
    expand_boxes,
    find_intersecting_pairs,
    group_linked_indices,
)

MAX_WORD_GAP = 1.25  # text heights; stroke fonts have spaces of one height
MAX_HEIGHT_RATIO = 1.9  # of two words in one font, such as "(type)" and "are"
MIN_COLUMN_GAP = 0.85  # text heights; a narrower gap is always a space
MIN_COLUMN_GAP_RATIO = 2.0  # to the median space of the phrase

type SeparationTest = Callable[[FloatArray, FloatArray], BoolArray]
"""Takes the left and right boxes of N pairs, and returns which pairs have a rule between them."""


def group_words(
    boxes: FloatArray, is_punctuation: BoolArray, is_separated: SeparationTest | None = None
) -> list[IntArray]:
    """Return each phrase as indices into `boxes`, shape (N, 4), from left to right.

    A word with `is_punctuation`, shape (N,), joins words of any greater height.
    """
    heights = boxes[:, 3] - boxes[:, 1]
    first, second = find_intersecting_pairs(expand_boxes(boxes, MAX_WORD_GAP * heights, 0), boxes)
    overlaps = np.minimum(boxes[first, 3], boxes[second, 3]) - np.maximum(boxes[first, 1], boxes[second, 1])
    is_linked = (heights[first] >= heights[second]) & (overlaps > 0.6 * heights[second]) & (first != second)
    is_linked &= (heights[first] < MAX_HEIGHT_RATIO * heights[second]) | is_punctuation[second]
    first, second = first[is_linked], second[is_linked]
    if is_separated:
        is_reversed = boxes[first, 0] > boxes[second, 0]
        left, right = np.where(is_reversed, second, first), np.where(is_reversed, first, second)
        is_linked = ~is_separated(boxes[left], boxes[right])
        first, second = first[is_linked], second[is_linked]
    groups = group_linked_indices(len(boxes), first, second)
    return [phrase for group in groups for phrase in _split_at_column_gaps(boxes, group)]


def join_words(words: Sequence[TextSpan]) -> list[TextSpan]:
    """Return the phrases of `words`."""
    boxes = np.array([word.box for word in words], float).reshape(-1, 4)
    is_punctuation = np.array([not any(map(str.isalnum, word.text)) for word in words], bool)
    return [
        TextSpan(" ".join(words[index].text for index in group), compute_enclosing_box(boxes[group]))
        for group in group_words(boxes, is_punctuation)
    ]


def _split_at_column_gaps(boxes: FloatArray, group: IntArray) -> list[IntArray]:
    group = group[np.argsort(boxes[group, 0], kind="stable")]
    if len(group) < 3:
        return [group]
    gaps = boxes[group[1:], 0] - np.maximum.accumulate(boxes[group[:-1], 2])
    height = (boxes[group, 3] - boxes[group, 1]).max()
    typical_gap = np.sort(gaps)[(len(gaps) - 1) // 2]
    is_column_gap = gaps > max(MIN_COLUMN_GAP * height, MIN_COLUMN_GAP_RATIO * typical_gap)
    return np.split(group, np.flatnonzero(is_column_gap) + 1)
