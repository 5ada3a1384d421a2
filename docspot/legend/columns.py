"""Finds the entries of a layout, groups them into columns, and tells legends from drawings and notes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from statistics import median

import numpy as np

from docspot.legend.entries import Entry
from docspot.legend.layout import Element, Layout, stack_boxes
from docspot.legend.lists import find_caption_entries, find_list_entries
from docspot.legend.tables import find_table_entries
from docspot.utils.array_types import Box, FloatArray
from docspot.utils.box_sets import (
    compute_enclosing_box,
    expand_boxes,
    find_intersecting_pairs,
    group_linked_indices,
)
from docspot.utils.boxes import compute_box_gaps, contains_box_centers, expand_box

# Lengths are in text heights.
MAX_ROW_GAP = 12  # between the entries of a column; a list of abbreviations or a subheading may lie there
MAX_TEXT_OFFSET = 0.6  # between the starts of descriptions in one column
MAX_KEY_OFFSET = 1.5  # between the centers or the left edges of symbols in one column
MAX_HEADING_DISTANCE = 8
MAX_NEIGHBOR_GAP = 4  # between a legend and an entry that is not aligned with it
MAX_COLUMN_GAP = 30  # between two columns of one legend that start at the same height
ROW_MARGIN = 3.5  # above and below a located legend
MIN_ROW_COUNT = 4  # of an unruled legend without a heading
MIN_DESCRIPTION_LENGTH = 6  # characters, as a column's median; the names of pins and rooms are shorter
MIN_TALL_FRACTION = 0.25  # of the keys; lines and small markers are no taller than text
MAX_CLUTTER = 0.12  # fraction of the foreground in a legend that belongs to no entry and is not text
MIN_EXPLAINED_FRACTION = 0.4  # of the foreground in a given box with fewer rows than MIN_ROW_COUNT
MAX_BOXED_CLUTTER = 0.25  # MAX_CLUTTER for a legend whose box is given

LEGEND_HEADING = re.compile(
    r"\b(?:legend|l[eé]gende|leyenda|s[yií]mbol|renvooi|zeichenerkl|teckenf|key\b(?! plan))", re.IGNORECASE
)


def find_columns(layout: Layout) -> list[list[Entry]]:
    """Return the entries of `layout`, grouped into aligned columns from top to bottom."""
    entries, used = find_table_entries(layout)
    entries += find_list_entries(
        replace(
            layout,
            lines=[line for line in layout.lines if line not in used],
            graphics=[graphic for graphic in layout.graphics if graphic not in used],
        )
    )
    heights = np.array([entry.text_height for entry in entries])
    boxes = _stack_entry_boxes(entries)
    first, second = find_intersecting_pairs(expand_boxes(boxes, 0, MAX_ROW_GAP * heights), boxes)
    starts = np.array([entry.text_box[0] for entry in entries])
    key_centers = np.array([(entry.key_box[0] + entry.key_box[2]) / 2 for entry in entries])
    is_aligned = abs(starts[first] - starts[second]) < MAX_TEXT_OFFSET * heights[first]
    is_aligned |= abs(key_centers[first] - key_centers[second]) < MAX_KEY_OFFSET * heights[first]
    key_starts = np.array([entry.key_box[0] for entry in entries])
    is_adjacent = abs(boxes[first, 1] - boxes[second, 3]) < MAX_NEIGHBOR_GAP * heights[first]
    is_aligned |= is_adjacent & (
        abs(key_starts[first] - key_starts[second]) < MAX_KEY_OFFSET * heights[first]
    )
    is_in_table = np.array([bool(entry.cells) for entry in entries], bool)
    is_aligned &= is_in_table[first] == is_in_table[second]
    is_linked = is_aligned & (abs(np.log(heights[first] / heights[second])) < np.log(1.5))
    return [
        sorted((entries[index] for index in group), key=lambda entry: entry.text_box[1])
        for group in group_linked_indices(len(entries), first[is_linked], second[is_linked])
    ]


def select_boxed_columns(layout: Layout) -> list[list[Entry]]:
    """Return the columns in a box that is said to be a legend, except those that are parts of a drawing."""
    columns = find_columns(layout)
    captioned = find_caption_entries(layout)
    if len(captioned) > sum(entry.is_pictorial for column in columns for entry in column):
        columns = [
            sorted(captioned, key=lambda entry: (entry.text_box[1] // (3 * layout.text_height), entry.box[0]))
        ]
    evidence = _PageEvidence(layout)
    entries = [entry for column in columns for entry in column]
    columns = [column for column in columns if evidence.is_isolated(column, entries)]
    if any(sum(entry.is_pictorial for entry in column) >= MIN_ROW_COUNT for column in columns):
        return columns
    # Chance pairs a few graphics with text in any drawing, but they are then a small part of the box.
    areas = np.bincount(layout.labels[layout.labels > 0], minlength=1)

    def sum_areas(elements: Iterable[Element]) -> int:
        return sum(areas[component] for element in elements for component in element.components)

    explained = {
        part
        for column in columns
        for entry in column
        for part in (*entry.key, *entry.description, *entry.cells)
    }
    is_dominant = sum_areas(explained) > MIN_EXPLAINED_FRACTION * sum_areas([*layout.lines, *layout.graphics])
    return columns if is_dominant else []


def is_mostly_graphics(column: Sequence[Entry]) -> bool:
    """Return whether the keys of `column` are drawn, unlike those of notes and abbreviations."""
    return sum(entry.is_tall for entry in column) >= MIN_TALL_FRACTION * len(column)


def locate_legends(layout: Layout) -> list[Box]:
    """Return the boxes of the legends in the layout of a whole page."""
    columns = find_columns(layout)
    evidence = _PageEvidence(layout)
    is_legend = [evidence.is_legend(column) for column in columns]
    others = [
        column
        for column, flag in zip(columns, is_legend, strict=True)
        if not flag and any(entry.is_pictorial for entry in column)
    ]
    boxes = []
    for column in compress(columns, is_legend):
        x0, y0, x1, y1 = _absorb_neighbors(column, others, evidence)
        # The margin holds a first or last row that is legible only at full resolution.
        height = _get_text_height(column)
        boxes.append((x0 - height, y0 - ROW_MARGIN * height, x1 + height, y1 + ROW_MARGIN * height))
    return _merge_overlapping_boxes(np.array(boxes, float).reshape(-1, 4))


def _absorb_neighbors(
    column: Sequence[Entry], others: Sequence[Sequence[Entry]], evidence: _PageEvidence
) -> Box:
    """Return the box of a legend's `column` with its irregular rows and with short columns beside it."""
    box, height = _enclose_entries(column), _get_text_height(column)
    other_boxes = np.array(list(map(_enclose_entries, others))).reshape(-1, 4)
    is_beside = np.array([sum(entry.is_tall for entry in other) > 1 for other in others], bool)
    is_beside &= abs(other_boxes[:, 1] - box[1]) < MAX_NEIGHBOR_GAP * height
    max_gaps = np.where(is_beside, MAX_COLUMN_GAP, MAX_NEIGHBOR_GAP) * height
    entries = list(evidence.entries)
    for index in np.flatnonzero(compute_box_gaps(box, other_boxes) < max_gaps).tolist():
        union = compute_enclosing_box([box, other_boxes[index]])
        has_same_font = abs(np.log(_get_text_height(others[index]) / height)) < np.log(1.35)
        if has_same_font and evidence.measure_clutter(union, [*others[index], *entries]) < MAX_CLUTTER:
            box = union
            entries += others[index]
    return compute_enclosing_box([box, *(entry.table_box for entry in column if entry.table_box)])


class _PageEvidence:
    """Tests columns against the rest of their page."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._line_boxes = stack_boxes(layout.lines)
        self._is_text = np.zeros(layout.labels.max() + 1, bool)
        self._is_text[[component for line in layout.lines for component in line.components]] = True
        self.entries: list[Entry] = []  # of the columns that are legends

    def is_legend(self, column: Sequence[Entry]) -> bool:
        """Return whether `column` has enough distinct, described symbols on a clean background."""
        entries = [entry for entry in column if entry.is_pictorial]
        if len(entries) < max(2, len(column) / 3):
            return False
        has_marks = all(entry.mark for entry in entries)
        if not (has_marks or any(entry.is_tall for entry in entries)):
            return False
        box = _enclose_entries(column)
        if (
            self.measure_clutter(box, column) > MAX_CLUTTER
            or self._count_attached_keys(entries) > len(entries) / 3
        ):
            return False
        is_table = all(entry.cells for entry in entries)
        lengths = [sum(line.character_count for line in entry.description) for entry in entries]
        is_varied = (
            median(lengths) >= MIN_DESCRIPTION_LENGTH
            and is_mostly_graphics(column)
            and self._has_distinct_keys(entries)
        )
        is_regular = (is_table or len(entries) >= MIN_ROW_COUNT) and (has_marks or is_varied)
        if is_regular or self._has_heading(box, _get_text_height(column)):
            self.entries += column
            return True
        return False

    def is_isolated(self, column: Sequence[Entry], entries: Sequence[Entry]) -> bool:
        """Return whether `column` and its margin hold little but text and `entries`."""
        if all(entry.cells for entry in column):
            return True
        box = expand_box(_enclose_entries(column), _get_text_height(column))
        is_attached = self._count_attached_keys(column) > len(column) / 2
        return not is_attached and self.measure_clutter(box, entries) < MAX_BOXED_CLUTTER

    def measure_clutter(self, box: Box, entries: Sequence[Entry]) -> float:
        """Return the fraction of the components' pixels in `box` that are neither text nor of `entries`."""
        x0, y0, x1, y1 = map(int, box)
        labels = self._layout.labels[y0:y1, x0:x1]
        labels = labels[labels > 0]
        is_explained = self._is_text.copy()
        elements = (element for entry in entries for element in (*entry.key, *entry.cells))
        is_explained[[component for element in elements for component in element.components]] = True
        return 1 - float(is_explained[labels].mean()) if len(labels) else 1

    def _count_attached_keys(self, entries: Sequence[Entry]) -> int:
        """Count the keys outside tables that touch a long line, as the parts of a diagram do."""
        count = 0
        for entry in entries:
            x0, y0, x1, y1 = map(int, entry.key_box)
            window = np.s_[max(y0 - 2, 0) : y1 + 2, max(x0 - 2, 0) : x1 + 2]
            rules = self._layout.horizontal_rules[window] | self._layout.vertical_rules[window]
            count += bool(rules.any()) and not entry.cells
        return count

    def _has_distinct_keys(self, entries: Sequence[Entry]) -> bool:
        """Return whether the keys differ in size or ink, unlike bullets, check boxes and numbered bubbles."""
        features = []
        for entry in entries:
            x0, y0, x1, y1 = map(int, entry.key_box)
            features.append((x1 - x0, y1 - y0, np.sqrt(self._layout.mask[y0:y1, x0:x1].sum())))
        is_typical = (abs(np.log((np.array(features) + 2) / (np.median(features, axis=0) + 2))) < 0.08).all(
            axis=1
        )
        return bool(is_typical.mean() < 0.8)

    def _has_heading(self, box: Box, text_height: float) -> bool:
        x0, y0, x1, _ = box
        distance = MAX_HEADING_DISTANCE * text_height
        is_above = contains_box_centers((x0 - distance, y0 - distance, x1 + distance, y0), self._line_boxes)
        return any(
            LEGEND_HEADING.search(self._layout.read_text(self._layout.lines[index]))
            for index in np.flatnonzero(is_above)
        )


def _stack_entry_boxes(entries: Sequence[Entry]) -> FloatArray:
    return np.array([entry.box for entry in entries], float).reshape(-1, 4)


def _enclose_entries(entries: Sequence[Entry]) -> Box:
    return compute_enclosing_box(_stack_entry_boxes(entries))


def _get_text_height(entries: Sequence[Entry]) -> float:
    return median(entry.text_height for entry in entries)


def _merge_overlapping_boxes(boxes: FloatArray) -> list[Box]:
    groups = group_linked_indices(len(boxes), *find_intersecting_pairs(boxes, boxes))
    merged = [compute_enclosing_box(boxes[group]) for group in groups]
    return merged if len(merged) == len(boxes) else _merge_overlapping_boxes(np.array(merged))
