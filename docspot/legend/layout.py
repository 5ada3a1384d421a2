"""Splits the image of a region into rules, lines of text and graphics. Lengths are in pixels.

Text is located from the text layer, and elsewhere from rows of connected components. That takes a fraction
of the time of a detection network, and assigns every pixel to exactly one element.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from docspot.readers.page import TextSpan, compute_pixel_window
from docspot.sheets.phrases import SeparationTest, group_words
from docspot.utils.array_types import Array, BoolArray, Box, FloatArray, GrayImage, IntArray
from docspot.utils.box_sets import (
    compute_enclosing_box,
    expand_boxes,
    find_intersecting_pairs,
    group_linked_indices,
)
from docspot.utils.boxes import compute_box_centers, compute_box_sizes
from docspot.vectorization.binarization import binarize_foreground, extract_foreground

MIN_CHARACTER_HEIGHT = 5  # px
MAX_CHARACTER_HEIGHT = 150  # px; half an inch at 300 dpi
DEFAULT_TEXT_HEIGHT = 20.0  # px, for a region without text
MIN_RULE_FOREGROUND = 12  # of 255; half of what binarization keeps
# The following lengths are in text heights.
MIN_HORIZONTAL_RULE_LENGTH = 14  # a symbol is narrower
MIN_VERTICAL_RULE_LENGTH = 10  # a symbol is lower
MIN_DIVIDER_LENGTH = 3.5  # of a vertical rule that joins two horizontal ones
MAX_CHARACTER_GAP = 0.6
MAX_MARK_GAP = 0.9  # between a word and its punctuation
MAX_BASELINE_OFFSET = 0.15  # between the tops or the bottoms of adjacent characters
MIN_SPECK_SIZE = 0.15  # a smaller component is noise

type Recognizer = Callable[[Box], str]
"""Reads the line of text in a box. Returns an empty string if the box holds no legible text."""


@dataclass(frozen=True, eq=False)
class Element:
    """A line of text, or a connected graphic."""

    box: Box
    components: tuple[int, ...]  # values of `Layout.labels`
    character_count: int = 0  # 0 for a graphic; an estimate while `text` is empty
    text: str = ""
    character_height: float = 0  # of a line's capitals; brackets and descenders make its box higher
    is_recognized: bool = False  # `text` is from OCR

    @property
    def width(self) -> float:
        return self.box[2] - self.box[0]

    @property
    def height(self) -> float:
        return self.box[3] - self.box[1]

    @property
    def center_y(self) -> float:
        return (self.box[1] + self.box[3]) / 2


@dataclass(frozen=True, eq=False)
class Layout:
    """The elements of an image. The four arrays have the image's shape."""

    mask: GrayImage  # 1 for foreground
    labels: IntArray  # the connected components of the foreground without rules; 0 for background
    horizontal_rules: GrayImage  # 1 on a rule
    vertical_rules: GrayImage
    lines: list[Element]  # of two or more characters
    graphics: list[Element]  # these include single characters, which have `text` if a text layer gives it
    text_height: float
    recognize: Recognizer

    def read_text(self, line: Element) -> str:
        """Return the text of `line`, by OCR if it has none yet."""
        return line.text or self.recognize(line.box)


def stack_boxes(elements: Sequence[Element]) -> FloatArray:
    """Return the boxes of `elements`, with shape (N, 4)."""
    return np.array([element.box for element in elements], float).reshape(-1, 4)


def count_rules(profile: GrayImage) -> int:
    """Return the number of rules that a row or column of a rule mask crosses."""
    return int(np.count_nonzero(profile[1:] > profile[:-1]) + profile[:1].sum())


def analyze_layout(
    image: GrayImage, words: Sequence[TextSpan], recognize: Recognizer, box: Box | None = None
) -> Layout:
    """Find the elements of `image`, without OCR.

    Args:
        image: Dark on light.
        words: The text layer.
        recognize: Kept in the result, to read lines on demand.
        box: The region whose text sets the scale; by default, all of `image`.
    """
    foreground = extract_foreground(image)
    mask = binarize_foreground(foreground)
    x0, y0, x1, y1 = compute_pixel_window(box, image.shape[::-1], image.shape[::-1])
    text_height = _estimate_text_height(mask[y0:y1, x0:x1])
    horizontal_rules, vertical_rules = _detect_rules(mask, foreground, text_height)
    labels, boxes = _label_components(cv2.subtract(mask, horizontal_rules | vertical_rules))
    is_free = ~_absorb_rounded_corners(labels, boxes, horizontal_rules, vertical_rules)
    is_separated = partial(_has_rule_between, vertical_rules)

    layer_lines = _join_layer_words(_fit_words(words, mask, boxes), is_separated)
    lines, is_free = _assign_components(layer_lines, boxes, is_free)
    is_word = _detect_merged_words(labels, boxes, text_height)
    shape_lines = _find_text_shapes(boxes[is_free], is_word[is_free], is_separated)
    shape_lines, is_free = _assign_components(shape_lines, boxes, is_free)
    lines += shape_lines
    is_free &= compute_box_sizes(boxes).max(axis=1, initial=0) >= max(MIN_SPECK_SIZE * text_height, 2)
    graphics = [
        Element(tuple(boxes[index].tolist()), (index + 1,)) for index in np.flatnonzero(is_free).tolist()
    ]
    graphics += [replace(line, character_count=0) for line in lines if line.character_count < 2]
    lines = [line for line in lines if line.character_count >= 2]
    return Layout(mask, labels, horizontal_rules, vertical_rules, lines, graphics, text_height, recognize)


def recognize_layout(layout: Layout, box: Box) -> Layout:
    """Keep the elements whose center is in `box`, and read their text. An illegible line is a graphic."""

    def is_inside(element: Element) -> bool:
        return (
            box[0] <= (element.box[0] + element.box[2]) / 2 < box[2] and box[1] <= element.center_y < box[3]
        )

    lines = []
    graphics = list(filter(is_inside, layout.graphics))
    for line in filter(is_inside, layout.lines):
        text = layout.read_text(line)
        if len(text) >= 2:
            lines.append(
                replace(line, text=text, character_count=_count_characters(text), is_recognized=not line.text)
            )
        else:
            graphics.append(replace(line, character_count=0))
    return replace(layout, lines=lines, graphics=graphics)


def _count_characters(text: str) -> int:
    return len(text.replace(" ", ""))


def _label_components(mask: Array) -> tuple[Array, FloatArray]:
    """Return the label image, and the boxes, shape (N, 4), of labels 1 to N."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask)
    corners = statistics[1:, :2].astype(float)
    return labels, np.hstack([corners, corners + statistics[1:, 2:4]])


def _estimate_text_height(mask: GrayImage) -> float:
    boxes = _label_components(mask)[1]
    words = [group for group in _chain_characters(boxes, None) if len(group) >= 3]
    heights = [np.ptp(boxes[group][:, 1::2]) for group in words]
    return float(np.median(np.repeat(heights, list(map(len, words))))) if words else DEFAULT_TEXT_HEIGHT


def _detect_rules(mask: GrayImage, foreground: GrayImage, text_height: float) -> tuple[GrayImage, GrayImage]:
    """Return the masks of the horizontal and the vertical rules, one pixel wider than their ink."""

    def open_mask(source: Array, width: float, height: float) -> GrayImage:
        kernel = np.ones((int(height * text_height) | 1, int(width * text_height) | 1), np.uint8)
        opened = cv2.morphologyEx(source, cv2.MORPH_OPEN, kernel, borderValue=(0,))
        return np.asarray(opened, np.uint8)

    # The dilation lets a run follow the wobble of a scanned rule.
    horizontal = open_mask(cv2.dilate(mask, np.ones((3, 1), np.uint8)), MIN_HORIZONTAL_RULE_LENGTH, 0)
    vertical = open_mask(cv2.dilate(mask, np.ones((1, 3), np.uint8)), 0, MIN_DIVIDER_LENGTH)
    faint_mask = cv2.threshold(foreground, MIN_RULE_FOREGROUND, 255, cv2.THRESH_BINARY)[1]
    horizontal |= _detect_faint_rules(faint_mask, MIN_HORIZONTAL_RULE_LENGTH, text_height)
    vertical |= _detect_faint_rules(cv2.transpose(faint_mask), 2 * MIN_DIVIDER_LENGTH, text_height).T
    for contour in cv2.findContours(vertical, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        window = np.s_[max(y - 2, 0) : y + height + 2, x : x + width]
        crossing_count = count_rules(horizontal[window].max(axis=1))
        # The side of a symbol can span its row too, but other strokes branch from it.
        sides = np.s_[y : y + height, [max(x - 1, 0), min(x + width, mask.shape[1] - 1)]]
        has_branches = (mask[sides] > horizontal[sides]).any()
        is_divider = crossing_count >= (3 if has_branches else 2) and width < text_height
        if height < MIN_VERTICAL_RULE_LENGTH * text_height and not is_divider:
            cv2.drawContours(vertical, [contour], 0, (0,), cv2.FILLED)
    return horizontal, vertical


def _detect_faint_rules(faint_mask: Array, min_length: float, text_height: float) -> Array:
    """Return a mask of the horizontal hairlines in a scan, which binarization breaks into pieces.

    They are the nearly complete rows of `faint_mask`, which is 0 or 255, with blank rows on both sides.
    """
    length, distance = int(min_length * text_height) | 1, int(0.25 * text_height) + 3
    widened = cv2.dilate(faint_mask, np.ones((3, 1), np.uint8))
    coverage = cv2.blur(widened, (length, 1), borderType=cv2.BORDER_CONSTANT)
    sides = cv2.max(np.roll(coverage, distance, axis=0), np.roll(coverage, -distance, axis=0))
    centers = ((coverage > 0.93 * 255) & (sides < 0.4 * 255)).view(np.uint8)
    closed = cv2.morphologyEx(widened, cv2.MORPH_CLOSE, np.ones((1, 7), np.uint8))
    return cv2.bitwise_and(cv2.dilate(centers, np.ones((1, length), np.uint8)), closed)


def _absorb_rounded_corners(
    labels: IntArray, boxes: FloatArray, horizontal_rules: GrayImage, vertical_rules: GrayImage
) -> BoolArray:
    """Move each arc from a horizontal to a vertical rule out of `labels`, into `horizontal_rules`.

    Returns:
        Shape (N,). True for each of `boxes` that is such an arc.
    """
    is_corner = np.zeros(len(boxes), bool)
    sizes = compute_box_sizes(boxes)
    for index in np.flatnonzero(
        sizes.min(axis=1, initial=np.inf) > np.maximum(0.7 * sizes.max(axis=1, initial=0), 4)
    ):
        x0, y0, x1, y1 = boxes[index].astype(int).tolist()
        window = np.s_[max(y0 - 2, 0) : y1 + 2, max(x0 - 2, 0) : x1 + 2]
        if horizontal_rules[window].any() and vertical_rules[window].any():
            is_own = labels[window] == index + 1
            contours = cv2.findContours(is_own.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            is_single_stroke = (
                len(contours) == 1 and cv2.arcLength(contours[0], True) < 2.1 * sizes[index].sum()
            )
            if is_single_stroke and is_own.mean() < 0.35:
                is_corner[index] = True
                horizontal_rules[window][is_own] = 1
                labels[window][is_own] = 0
    return is_corner


def _has_rule_between(vertical_rules: GrayImage, left: FloatArray, right: FloatArray) -> BoolArray:
    centers = compute_box_centers(left).astype(int).tolist()
    stops = compute_box_centers(right)[:, 0].astype(int).tolist()
    return np.array(
        [vertical_rules[y, x:stop].any() for (x, y), stop in zip(centers, stops, strict=True)], bool
    )


def _fit_words(words: Sequence[TextSpan], mask: GrayImage, boxes: FloatArray) -> list[TextSpan]:
    """Fit each word's box to its ink, and drop invisible and vertical words. `boxes` are the components.

    The boxes of annotations, and of hidden text over lettering that is drawn as strokes, are approximate.
    """
    word_boxes = np.array([word.box for word in words], float).reshape(-1, 4)
    word_indices, indices = find_intersecting_pairs(word_boxes, np.tile(compute_box_centers(boxes), 2))
    ratios = compute_box_sizes(boxes)[indices] / compute_box_sizes(word_boxes)[word_indices].clip(1)
    # The outline of a symbol is wider than its lettering.
    is_character = (ratios < 1.4).all(axis=1) | (ratios < (0.9, 1.8)).all(axis=1)
    word_indices, indices = word_indices[is_character], indices[is_character]
    np.minimum.at(word_boxes[:, :2], word_indices, boxes[indices, :2])
    np.maximum.at(word_boxes[:, 2:], word_indices, boxes[indices, 2:] - 1)
    tightened = []
    for word, (x0, y0, x1, y1) in zip(words, word_boxes.round().clip(0).astype(int).tolist(), strict=True):
        x, y, width, height = cv2.boundingRect(cv2.findNonZero(mask[y0 : y1 + 1, x0 : x1 + 1]))
        wide_character_count = sum(
            character.isalnum() and character not in "1Iijl" for character in word.text
        )
        is_vertical = wide_character_count > 1 and height > 1.5 * width
        if width and not is_vertical:
            tightened.append(TextSpan(word.text, (x0 + x, y0 + y, x0 + x + width, y0 + y + height)))
    return tightened


def _join_layer_words(words: Sequence[TextSpan], is_separated: SeparationTest) -> list[Element]:
    """Return the phrases of a text layer. One without a letter or digit is a symbol drawn in a font."""
    boxes = np.array([word.box for word in words], float).reshape(-1, 4)
    is_punctuation = np.array([not any(map(str.isalnum, word.text)) for word in words], bool)
    lines = []
    for group in group_words(boxes, is_punctuation, is_separated):
        if not is_punctuation[group].all():
            text = " ".join(words[index].text for index in group)
            lines.append(Element(compute_enclosing_box(boxes[group]), (), _count_characters(text), text))
    return lines


def _assign_components(
    lines: Sequence[Element], boxes: FloatArray, is_free: BoolArray
) -> tuple[list[Element], BoolArray]:
    """Give each line the free components inside its box. Return the lines, and what is still free."""
    line_boxes = stack_boxes(lines)
    tolerances = 0.2 * compute_box_sizes(line_boxes)[:, 1] + 1
    line_boxes = expand_boxes(line_boxes, tolerances, tolerances)
    line_indices, indices = find_intersecting_pairs(line_boxes, boxes)
    is_assigned = is_free[indices] & _is_within(boxes[indices], line_boxes[line_indices])
    # The outline of a symbol can lie just outside its lettering.
    is_assigned &= ~_is_within(expand_boxes(stack_boxes(lines), 2, 2)[line_indices], boxes[indices])
    components: list[list[int]] = [[] for _ in lines]
    for line_index, index in zip(
        line_indices[is_assigned].tolist(), indices[is_assigned].tolist(), strict=True
    ):
        components[line_index].append(index + 1)
    is_free = is_free.copy()
    is_free[indices[is_assigned]] = False
    heights = compute_box_sizes(boxes)[:, 1].tolist()
    assigned = []
    for line, own in zip(lines, components, strict=True):
        own_heights = sorted(heights[component - 1] for component in own) or [line.height]
        character_height = max(own_heights[len(own_heights) * 3 // 4], line.height / 2)
        assigned.append(replace(line, components=tuple(own), character_height=character_height))
    return assigned, is_free


def _is_within(inner: FloatArray, outer: FloatArray) -> BoolArray:
    return np.asarray(((inner[:, :2] >= outer[:, :2]) & (inner[:, 2:] <= outer[:, 2:])).all(axis=1))


def _chain_characters(boxes: FloatArray, is_separated: SeparationTest | None) -> list[IntArray]:
    """Group the components that have a character's size into words, as indices into `boxes`."""
    widths, heights = compute_box_sizes(boxes).T
    candidates = np.flatnonzero(
        (heights >= MIN_CHARACTER_HEIGHT) & (heights <= MAX_CHARACTER_HEIGHT) & (widths < 12 * heights)
    )
    boxes, heights = boxes[candidates], heights[candidates]
    first, second = find_intersecting_pairs(expand_boxes(boxes, MAX_CHARACTER_GAP * heights, 0), boxes)
    left, right = np.where(boxes[first, 0] < boxes[second, 0], [first, second], [second, first])
    low, high = np.sort([heights[left], heights[right]], axis=0)
    offsets = abs(boxes[left, 1::2] - boxes[right, 1::2])
    is_aligned = offsets.min(axis=1) <= MAX_BASELINE_OFFSET * high + 0.5
    is_aligned |= offsets.max(axis=1) <= 0.3 * high  # a bracket or a slash, or "p" beside "l"
    is_adjacent = boxes[left, 2] - boxes[right, 0] < 0.4 * low  # italic characters overlap
    is_linked = is_aligned & is_adjacent & (high < 1.75 * low) & (left != right)
    left, right = left[is_linked], right[is_linked]
    if is_separated:
        is_linked = ~is_separated(boxes[left], boxes[right])
        left, right = left[is_linked], right[is_linked]
    return [candidates[group] for group in group_linked_indices(len(boxes), left, right)]


def _detect_merged_words(labels: IntArray, boxes: FloatArray, text_height: float) -> BoolArray:
    """Return which components are words whose characters have merged, as they do in a blurred scan."""
    widths, heights = compute_box_sizes(boxes).T
    is_word = (heights > 0.6 * text_height) & (heights < 1.4 * text_height) & (widths > 1.4 * heights)
    for index in np.flatnonzero(is_word):
        x0, y0, x1, y1 = boxes[index].astype(int).tolist()
        is_own = labels[y0:y1, x0:x1] == index + 1
        stroke_count = (is_own[:, 1:] > is_own[:, :-1]).sum(axis=1).mean() + 1
        has_long_line = is_own.mean(axis=1).max() > 0.92
        is_word[index] = (
            is_own.mean() > 0.3 and stroke_count > 1.3 * (x1 - x0) / (y1 - y0) and not has_long_line
        )
    return is_word


def _find_text_shapes(boxes: FloatArray, is_word: BoolArray, is_separated: SeparationTest) -> list[Element]:
    """Return the rows of components that are shaped like lines of text, without their `text`."""
    words = [group for group in _chain_characters(boxes, is_separated) if len(group) > 1 or is_word[group[0]]]
    word_boxes = np.array([compute_enclosing_box(boxes[group]) for group in words]).reshape(-1, 4)
    is_single = np.ones(len(boxes), bool)
    for group in words:
        is_single[group] = False
    # Punctuation and words of one component, up to three in a row as in "A - 1", extend a word.
    for _ in range(3):
        word_boxes, is_single = _extend_words(word_boxes, boxes, is_single, is_separated)
    lines = []
    for group in group_words(word_boxes, np.zeros(len(words), bool), is_separated):
        x0, y0, x1, y1 = box = compute_enclosing_box(word_boxes[group])
        lines.append(Element(box, (), max(round((x1 - x0) / (0.8 * (y1 - y0))), 2)))
    return lines


def _extend_words(
    word_boxes: FloatArray, boxes: FloatArray, is_single: BoolArray, is_separated: SeparationTest
) -> tuple[FloatArray, BoolArray]:
    """Widen `word_boxes` by the single components beside them. Return them, and what is still single."""
    heights = compute_box_sizes(word_boxes)[:, 1]
    singles = np.flatnonzero(is_single)
    word_indices, indices = find_intersecting_pairs(
        expand_boxes(word_boxes, MAX_MARK_GAP * heights + 1, 0.2 * heights), boxes[singles]
    )
    words, marks, height = word_boxes[word_indices], boxes[singles[indices]], heights[word_indices]
    mark_width, mark_height = compute_box_sizes(marks).T
    is_before = marks[:, 0] < words[:, 0]
    is_in_band = (marks[:, 1] > words[:, 1] - 0.35 * height) & (marks[:, 3] < words[:, 3] + 0.35 * height)
    is_mark = (mark_height < 0.6 * height) & (mark_width < 1.1 * height)
    is_level = abs(marks[:, 1::2] - words[:, 1::2]).min(axis=1) <= 0.08 * height + 0.5
    is_word = (is_level | (mark_width < 0.5 * height)) & (mark_height < 1.15 * height)
    # A symbol of the text's size can stand before the first word, but it is seldom closer than a space.
    is_close = words[:, 0] - marks[:, 2] < np.where(is_word & (mark_width < 0.9 * height), 1, 0.6) * height
    is_linked = is_in_band & (is_mark | (is_word & (mark_height >= 0.6 * height))) & is_close
    # Where a descender touches the next line, one component is as high as both, and abuts a word of each.
    is_abutting = (np.maximum(marks[:, 0] - words[:, 2], words[:, 0] - marks[:, 2]) < 0.3 * height) & (
        abs(mark_height - 2 * height) < 0.7 * height
    )
    is_linked |= is_abutting & (np.bincount(indices, is_abutting)[indices] >= 3)
    left, right = np.where(is_before[:, None], [marks, words], [words, marks])
    is_linked[is_linked] = ~is_separated(left[is_linked], right[is_linked])
    word_boxes, is_single = word_boxes.copy(), is_single.copy()
    np.minimum.at(word_boxes[:, 0], word_indices[is_linked], marks[is_linked, 0])
    np.maximum.at(word_boxes[:, 2], word_indices[is_linked], marks[is_linked, 2])
    is_single[singles[indices[is_linked]]] = False
    return word_boxes, is_single
