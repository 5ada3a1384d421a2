"""Reads the tags of one page's hits on any kind of file, with OCR where the text layer has none."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from docspot.readers.page import TextSpan
from docspot.text.blocks import TextLayout
from docspot.text.leaders import MAX_LEADER_LENGTH, find_leader_ends
from docspot.text.ocr import OcrSpan, is_ambiguous_with_linework
from docspot.text.page_text import PageText, merge_words
from docspot.text.tags import SEARCH_MARGIN, assign_tags
from docspot.utils.array_types import BoolArray, Box, FloatArray, IntArray
from docspot.utils.boxes import compute_iou, expand_box

MAX_MISREAD_LENGTH = 2  # characters; OCR rarely reads a graphic as a longer word
MAX_WORD_IOU = 0.5  # with a hit; a short word that covers more is the symbol itself

type MapFunction = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


def read_tags(
    page: PageText,
    boxes: FloatArray,
    symbol_ids: IntArray,
    accepted: BoolArray,
    map_function: MapFunction = map,
) -> list[str]:
    """Return the tags as `assign_tags` does, after reading around each accepted hit that has none.

    `map_function` runs OCR for each such hit, and may do so on threads.
    """
    layer = page.layer if page.is_layer_valid else []

    def assign(words: list[TextSpan]) -> tuple[list[str], list[int]]:
        """Return the tags, and the indices of the accepted hits that have none."""
        tags = assign_tags(boxes, symbol_ids, accepted, TextLayout.from_spans(words, page.pixels_per_unit))
        return tags, [index for index, tag in enumerate(tags) if accepted[index] and not tag]

    tags, untagged = assign([*layer])
    if not untagged:
        return tags
    readings = map_function(lambda box: _recognize_around_hit(page, box), boxes[untagged].tolist())
    recognized = _remove_misread_symbols(list(chain.from_iterable(readings)), boxes[accepted])
    tags, untagged = assign(merge_words(layer, recognized))

    # The end of a leader stands in for its hit, as a further hit without an area.
    leaders = list(map_function(lambda box: _follow_leaders(page, box), boxes[untagged].tolist()))
    end_hits = [hit for hit, (ends, _) in zip(untagged, leaders, strict=True) for _ in ends]
    if not end_hits:
        return tags
    recognized += chain.from_iterable(words for _, words in leaders)
    end_boxes = [end * 2 for ends, _ in leaders for end in ends]
    all_tags = assign_tags(
        np.vstack([boxes, end_boxes]),
        np.append(symbol_ids, np.full(len(end_hits), -1)),
        np.append(accepted, np.ones(len(end_hits), bool)),
        TextLayout.from_spans(
            merge_words(layer, _remove_misread_symbols(recognized, boxes[accepted])), page.pixels_per_unit
        ),
    )
    tags = all_tags[: len(boxes)]
    for hit, tag in zip(end_hits, all_tags[len(boxes) :], strict=True):
        tags[hit] = tags[hit] or tag
    return tags


def _recognize_around_hit(page: PageText, box: Box) -> list[OcrSpan]:
    return page.recognize_near(box, SEARCH_MARGIN * _get_longer_side(box)) + page.recognize_inside(box)


def _remove_misread_symbols(words: list[OcrSpan], hit_boxes: FloatArray) -> list[OcrSpan]:
    """Remove the short words that are a part of a hit's graphic, or of another symbol."""

    def is_symbol(word: OcrSpan) -> bool:
        if len(word.text) > MAX_MISREAD_LENGTH:
            return False
        max_iou = compute_iou(np.array([word.box]), hit_boxes).max()
        is_reliable = word.is_isolated and (word.text == "1" or not is_ambiguous_with_linework(word.text))
        is_rotated_character = len(word.text) == 1 and word.angle != 0
        return bool(max_iou > (MAX_WORD_IOU if is_reliable else 0)) or is_rotated_character

    return [word for word in words if not is_symbol(word)]


def _follow_leaders(page: PageText, box: Box) -> tuple[list[list[float]], list[OcrSpan]]:
    """Return the far ends, as x and y, of the leaders that start at `box`, and the words near them."""
    size = _get_longer_side(box)

    def find_ends() -> list[list[float]]:
        window = page.load_window(expand_box(box, MAX_LEADER_LENGTH * size))
        ends = find_leader_ends(window.components.label_image > 0, window.convert_to_pixels(box))
        return [[*window.convert_to_units((x, y, x, y))[:2]] for x, y in ends]

    ends = page.compute_cached(page.format_key("leaders", *box), find_ends)
    return ends, [word for x, y in ends for word in page.recognize_near((x, y, x, y), SEARCH_MARGIN * size)]


def _get_longer_side(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1])
