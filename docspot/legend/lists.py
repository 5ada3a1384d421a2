"""Reads the rows of legends without cells, in which each description is right of its symbol or under it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from docspot.legend.entries import Entry, is_pictorial
from docspot.legend.layout import Element, Layout, count_rules, stack_boxes
from docspot.utils.array_types import BoolArray, FloatArray
from docspot.utils.box_sets import (
    compute_enclosing_box,
    expand_boxes,
    find_intersecting_pairs,
    group_linked_indices,
)
from docspot.utils.boxes import compute_box_centers, compute_box_gaps, compute_box_sizes

MAX_LABEL_LENGTH = 6  # characters of a symbol's lettering, outside its outline
# Lengths are in text heights.
MAX_KEY_DISTANCE = 16  # from a symbol to its description
MAX_SYMBOL_HEIGHT = 12
MAX_LABEL_DISTANCE = 1.2  # from a symbol to its lettering
MAX_PART_GAP = 2.5  # horizontal, between the graphics of one row
MAX_LABEL_GAP = 0.45  # vertical; lettering this near to a graphic is not a symbol of its own
MAX_SPECK_SIZE = 0.4  # a smaller part is dirt, unless it is as near as this to a symbol
MAX_LINE_GAP = 1.0  # between the lines of a wrapped description
MAX_SPACE_WIDTH = 2.2  # within a description; monospaced and justified text have wide spaces
MAX_CAPTION_GAP = 4  # from a symbol to a description under it
MAX_CAPTION_PART_GAP = 0.8  # between the graphics of such a symbol
MAX_INDENT = 4  # of a wrapped line
ALIGNMENT_TOLERANCE = 0.4


def find_list_entries(layout: Layout) -> list[Entry]:
    """Pair the descriptions in `layout` with the graphics to their left."""
    graphics = _drop_underlines(layout)
    is_label = _classify_labels(layout, graphics)
    descriptions = [line for line, flag in zip(layout.lines, is_label, strict=True) if not flag]
    descriptions = _join_fragments(layout, descriptions)
    parts = graphics + [line for line, flag in zip(layout.lines, is_label, strict=True) if flag]
    parts_by_line = _assign_parts(layout, parts, descriptions)
    entries = [
        entry
        for paragraph in _group_paragraphs(layout, descriptions)
        for entry in _split_paragraph(paragraph, parts_by_line)
    ]
    entries += _split_touching_symbols(entries, descriptions)
    return _attach_remaining_parts([entry for entry in entries if entry.key], parts, layout)


def find_caption_entries(layout: Layout) -> list[Entry]:
    """Pair the descriptions in `layout` with the graphics that are centered above them."""
    graphics = _drop_underlines(layout)
    graphic_boxes = stack_boxes(
        [graphic for graphic in graphics if is_pictorial(graphic, layout.text_height)]
    )
    labels = {
        layout.lines[index] for index in find_intersecting_pairs(stack_boxes(layout.lines), graphic_boxes)[0]
    }
    parts = [*graphics, *(line for line in layout.lines if line in labels)]
    part_boxes = stack_boxes(parts)
    margin = MAX_CAPTION_PART_GAP * layout.text_height
    pairs = find_intersecting_pairs(expand_boxes(part_boxes, margin, margin), part_boxes)
    keys = group_linked_indices(len(parts), *pairs)
    key_boxes = np.array([compute_enclosing_box(part_boxes[key]) for key in keys]).reshape(-1, 4)
    key_xs = compute_box_centers(key_boxes)[:, 0]
    entries = []
    for paragraph in _group_paragraphs(layout, [line for line in layout.lines if line not in labels]):
        x0, y0, x1, _ = paragraph[0].box
        gaps = (y0 - key_boxes[:, 3]) / layout.text_height
        is_above = (gaps > 0) & (gaps < MAX_CAPTION_GAP)
        candidates = np.flatnonzero(is_above & (abs(key_xs - (x0 + x1) / 2) < 1.5 * layout.text_height))
        if len(candidates):
            entries.append(
                Entry([parts[index] for index in keys[candidates[gaps[candidates].argmin()]]], paragraph)
            )
    return [entry for entry in entries if entry.is_pictorial]


def _drop_underlines(layout: Layout) -> list[Element]:
    """Return the graphics that can belong to a symbol: not large drawings, and not parts of a heading."""
    boxes, line_boxes = stack_boxes(layout.graphics), stack_boxes(layout.lines)
    line_widths, line_heights = compute_box_sizes(line_boxes).T
    widths, heights = compute_box_sizes(boxes).T
    is_kept = heights < MAX_SYMBOL_HEIGHT * layout.text_height
    lines, indices = find_intersecting_pairs(line_boxes + np.outer(line_heights, [0, 0, 0, 0.7]), boxes)
    is_long = np.array([line.character_count > MAX_LABEL_LENGTH for line in layout.lines], bool)
    is_underline = is_long[lines] & (boxes[indices, 1] > line_boxes[lines, 1] - 0.1 * line_heights[lines])
    is_underline &= (heights[indices] < 1.5 * line_heights[lines]) & (
        widths[indices] > 0.7 * line_widths[lines]
    )
    is_kept[indices[is_underline]] = False
    return [graphic for graphic, flag in zip(layout.graphics, is_kept, strict=True) if flag]


def _classify_labels(layout: Layout, graphics: Sequence[Element]) -> BoolArray:
    """Return which lines are part of a key: those inside a graphic, and short ones before a description."""
    boxes = stack_boxes(layout.lines)
    heights = compute_box_sizes(boxes)[:, 1]
    graphic_boxes = stack_boxes([item for item in graphics if is_pictorial(item, layout.text_height)])
    is_short = np.array([line.character_count <= MAX_LABEL_LENGTH for line in layout.lines], bool)
    is_label = np.zeros(len(boxes), bool)
    lines, indices = find_intersecting_pairs(boxes, graphic_boxes)
    margins = (graphic_boxes[indices] - boxes[lines]) * (-1, -1, 1, 1)
    is_label[lines[(margins.min(axis=1) >= 0) & (margins.max(axis=1) < 6 * heights[lines])]] = True

    left_gaps = _measure_gaps(boxes, graphic_boxes, -1)
    right_gaps = _measure_gaps(boxes, graphic_boxes, 1)
    text_gaps = _measure_gaps(boxes, boxes[~is_label], 1)
    # A short description follows its symbol, and precedes the next column's symbol or nothing.
    is_description = np.isfinite(left_gaps) & (right_gaps <= text_gaps) & (right_gaps > 0.3 * heights)
    is_description &= _measure_gaps(boxes, boxes[~is_label], -1) > left_gaps
    tolerances = ALIGNMENT_TOLERANCE * heights
    starts = np.column_stack([boxes[:, :2], boxes[:, 0], boxes[:, 3]])
    is_in_column = ~is_short & (left_gaps < _measure_gaps(boxes, boxes[~is_short], -1))
    aligned = find_intersecting_pairs(
        expand_boxes(starts, tolerances, MAX_SYMBOL_HEIGHT * heights), starts[is_in_column]
    )[0]
    is_aligned = np.bincount(aligned, minlength=len(boxes)) >= 2

    margin = MAX_LABEL_DISTANCE * heights
    is_near = np.zeros(len(boxes), bool)
    is_near[find_intersecting_pairs(expand_boxes(boxes, margin, margin), graphic_boxes)[0]] = True
    is_stacked = np.zeros(len(boxes), bool)  # above or below a graphic
    is_stacked[find_intersecting_pairs(expand_boxes(boxes, 0, margin), graphic_boxes)[0]] = True
    is_key = np.isfinite(text_gaps) | (is_near & is_stacked)
    is_aligned &= ~(text_gaps < 4 * heights) | np.isfinite(left_gaps)
    return is_label | (is_short & is_key & ~is_aligned & (~is_description | is_stacked))


def _measure_gaps(boxes: FloatArray, others: FloatArray, direction: int) -> FloatArray:
    """Return each box's distance to the nearest of `others` to the left (-1) or right (1), or infinity."""
    heights = compute_box_sizes(boxes)[:, 1]
    search_boxes = expand_boxes(boxes, MAX_KEY_DISTANCE * heights, 0)
    first, second = find_intersecting_pairs(search_boxes, others)
    gaps = others[second, 0] - boxes[first, 2] if direction > 0 else boxes[first, 0] - others[second, 2]
    nearest = np.full(len(boxes), np.inf)
    np.minimum.at(nearest, first[gaps >= 0], gaps[gaps >= 0])
    return nearest


def _join_fragments(layout: Layout, lines: Sequence[Element]) -> list[Element]:
    """Join the lines that continue each other on one baseline, with nothing between them."""
    boxes = stack_boxes(lines)
    heights = np.array([line.character_height for line in lines])
    lefts, rights = find_intersecting_pairs(boxes + np.outer(heights, [0, 0, MAX_SPACE_WIDTH, 0]), boxes)
    offsets = abs(compute_box_centers(boxes)[lefts, 1] - compute_box_centers(boxes)[rights, 1])
    is_linked = (boxes[rights, 0] >= boxes[lefts, 2]) & (offsets < 0.25 * heights[lefts])
    for pair in np.flatnonzero(is_linked):
        _, y0, x0, y1 = boxes[lefts[pair]].astype(int)
        is_linked[pair] = not layout.mask[y0:y1, x0 + 1 : int(boxes[rights[pair], 0]) - 1].any()
    joined = []
    for group in group_linked_indices(len(lines), lefts[is_linked], rights[is_linked]):
        fragments = sorted((lines[index] for index in group), key=lambda line: line.box[0])
        joined.append(
            replace(
                fragments[0],
                box=compute_enclosing_box(boxes[group]),
                components=tuple(component for line in fragments for component in line.components),
                character_count=sum(line.character_count for line in fragments),
                text=" ".join(line.text for line in fragments).strip(),
            )
        )
    return joined


def _assign_parts(
    layout: Layout, parts: Sequence[Element], descriptions: Sequence[Element]
) -> dict[Element, list[Element]]:
    """Give each part of a key to the description line on its right that is most level with it."""
    part_boxes, line_boxes = stack_boxes(parts), stack_boxes(descriptions)
    heights = compute_box_sizes(line_boxes)[:, 1]
    search_boxes = line_boxes[:, [0, 1, 0, 3]] + np.outer(heights, [-MAX_KEY_DISTANCE, -0.6, 0, 0.6])
    lines, indices = find_intersecting_pairs(search_boxes, part_boxes)
    gaps = line_boxes[lines, 0] - part_boxes[indices, 2]
    offsets = abs(compute_box_centers(part_boxes)[indices, 1] - compute_box_centers(line_boxes)[lines, 1])
    is_before = gaps > -0.2 * heights[lines]
    nearest_gaps = np.full(len(parts), np.inf)
    np.minimum.at(nearest_gaps, indices[is_before], gaps[is_before])
    # The lines of a centered description start at different positions.
    candidates = np.flatnonzero(is_before & (gaps < nearest_gaps[indices] + 2 * MAX_INDENT * heights[lines]))
    costs = offsets + 0.1 * gaps
    parts_by_line = defaultdict(list)
    assigned = set()
    for pair in candidates[np.argsort(costs[candidates], kind="stable")].tolist():
        part, line = parts[indices[pair]], descriptions[lines[pair]]
        if part not in assigned and _is_in_same_row(layout, part, line):
            assigned.add(part)
            parts_by_line[line].append(part)
    return parts_by_line


def _is_in_same_row(layout: Layout, part: Element, line: Element) -> bool:
    """Return whether no horizontal rule and at most one vertical rule lie between `part` and `line`."""
    top, bottom = sorted((int(part.center_y), int(line.center_y)))
    if layout.horizontal_rules[top:bottom, int(line.box[0])].any():
        return False
    return count_rules(layout.vertical_rules[int(line.center_y), int(part.box[2]) : int(line.box[0])]) <= 1


def _group_paragraphs(layout: Layout, lines: Sequence[Element]) -> Iterator[list[Element]]:
    """Yield the runs of closely spaced, aligned lines, each from top to bottom."""
    boxes = stack_boxes(lines)
    heights = compute_box_sizes(boxes)[:, 1]
    uppers, lowers = find_intersecting_pairs(boxes + np.outer(heights, [0, 0, 0, MAX_LINE_GAP]), boxes)
    shifts = (boxes[lowers] - boxes[uppers]) / heights[uppers, None]
    is_aligned = (shifts[:, 0] > -ALIGNMENT_TOLERANCE) & (shifts[:, 0] < MAX_INDENT)
    is_aligned |= abs(shifts[:, 0] + shifts[:, 2]) < 2 * ALIGNMENT_TOLERANCE
    is_aligned |= abs(shifts[:, 2]) < ALIGNMENT_TOLERANCE / 2
    is_same_size = abs(np.log(heights[lowers] / heights[uppers])) < np.log(1.5)
    pairs = np.flatnonzero(is_aligned & is_same_size & (shifts[:, 1] > 0.5))
    successors: dict[int, int] = {}
    continuations = set()
    for pair in pairs[np.argsort(abs(shifts[pairs, 0]) + shifts[pairs, 1], kind="stable")]:
        upper, lower = int(uppers[pair]), int(lowers[pair])
        between = np.s_[int(lines[upper].center_y) : int(lines[lower].center_y), int(boxes[lower, 0])]
        if (
            upper not in successors
            and lower not in continuations
            and not layout.horizontal_rules[between].any()
        ):
            successors[upper] = lower
            continuations.add(lower)
    for index in range(len(lines)):
        if index not in continuations:
            paragraph = [index]
            while paragraph[-1] in successors:
                paragraph.append(successors[paragraph[-1]])
            yield [lines[member] for member in paragraph]


def _split_paragraph(
    paragraph: Sequence[Element], parts_by_line: dict[Element, list[Element]]
) -> list[Entry]:
    """Return one entry for each symbol beside `paragraph`, since rows can be as close as wrapped lines."""
    text_height = float(np.median([line.character_height for line in paragraph]))
    parts = [part for line in paragraph for part in parts_by_line.get(line, ())]
    keys = _cluster_parts(_select_nearest_parts(parts, text_height), text_height, paragraph)
    if not keys:
        return []
    line_centers = np.array([line.center_y for line in paragraph])
    key_centers = np.array([_compute_center_y(key) for key in keys])
    distances = abs(key_centers[:, None] - line_centers)
    anchors = distances.argmin(axis=1)
    # Symbols are level with the first line of their description, or else with its middle.
    starts = [0]
    is_centered = key_centers[0] - line_centers[0] > 0.5 * text_height
    for index, anchor in enumerate(anchors[1:].tolist()):
        mirrored_top = 2 * key_centers[index] - line_centers[starts[-1]]
        last_line = int(abs(line_centers - mirrored_top).argmin())
        start = min(max(last_line, anchors[index]) + 1, anchor) if is_centered else anchor
        starts.append(start)
    spans = pairwise([*starts, len(paragraph)])
    return [Entry(key, paragraph[start:stop]) for key, (start, stop) in zip(keys, spans, strict=True)]


def _compute_center_y(parts: Sequence[Element]) -> float:
    _, y0, _, y1 = compute_enclosing_box([part.box for part in parts])
    return (y0 + y1) / 2


def _select_nearest_parts(parts: Sequence[Element], text_height: float) -> list[Element]:
    """Drop the parts that lie beyond a wide gap from the others in their row, as a nearby drawing does."""
    selected: list[Element] = []
    for part in sorted(parts, key=lambda part: -part.box[2]):
        row = [other for other in selected if other.box[1] < part.box[3] and other.box[3] > part.box[1]]
        gap = min((other.box[0] for other in row), default=0) - part.box[2]
        has_symbol = any(other.character_count or is_pictorial(other, text_height) for other in row)
        if gap < MAX_PART_GAP * text_height or not has_symbol:
            selected.append(part)
    return selected


def _cluster_parts(
    parts: Sequence[Element], text_height: float, paragraph: Sequence[Element]
) -> list[list[Element]]:
    """Group `parts` into keys from top to bottom, each level with a different line of `paragraph`."""
    graphics = [part for part in parts if is_pictorial(part, text_height)]
    # Lettering and small marks found a key only in a row that has no graphic.
    seeds = graphics + [
        part
        for part in parts
        if part not in graphics
        and part.height > 0.6 * text_height
        and all(_compute_vertical_gap([graphic], part) > MAX_LABEL_GAP * text_height for graphic in graphics)
        and any(abs(line.center_y - part.center_y) < ALIGNMENT_TOLERANCE * text_height for line in paragraph)
    ]
    seeds = seeds or [part for part in parts if max(part.width, part.height) > 0.6 * text_height]
    keys: dict[Element, list[Element]] = {}
    for part in sorted(seeds, key=lambda part: -part.width * part.height):
        line = min(paragraph, key=lambda line: abs(line.center_y - part.center_y))
        overlapped = (
            anchor
            for anchor, key in keys.items()
            if _compute_vertical_gap(key, part)
            < (-0.5 * part.height if part.height > 1.5 * text_height else 0)
        )
        keys.setdefault(next(overlapped, line), []).append(part)
    for part in parts:
        if keys and part not in seeds:
            key = min(keys.values(), key=lambda key: _compute_vertical_gap(key, part))
            is_speck = max(part.width, part.height) < MAX_SPECK_SIZE * text_height
            if (
                not is_speck
                or compute_box_gaps(part.box, stack_boxes(key)).min() < MAX_SPECK_SIZE * text_height
            ):
                key.append(part)
    return [keys[line] for line in paragraph if line in keys]


def _compute_vertical_gap(key: Sequence[Element], part: Element) -> float:
    """Return the vertical distance between `key` and `part`, or minus the height that they share."""
    top = max(min(member.box[1] for member in key), part.box[1])
    return top - min(max(member.box[3] for member in key), part.box[3])


def _split_touching_symbols(entries: list[Entry], descriptions: Sequence[Element]) -> list[Entry]:
    """Divide each graphic that is level with a second description that has no symbol. Return the new rows.

    Each share is symmetric about its description, so the shares may overlap as the symbols do. The entry
    that held the whole graphic is replaced in `entries`.
    """
    described = {line for entry in entries for line in entry.description}
    unused = [line for line in descriptions if line not in described]
    boxes = [(entry.text_box[0], entry.key_box[1], entry.text_box[0], entry.key_box[3]) for entry in entries]
    tolerances = ALIGNMENT_TOLERANCE * np.array([entry.text_height for entry in entries])
    starts = np.array([(line.box[0], line.center_y) * 2 for line in unused]).reshape(-1, 4)
    search_boxes = expand_boxes(np.array(boxes, float).reshape(-1, 4), tolerances, -2 * tolerances)
    entry_indices, line_indices = find_intersecting_pairs(search_boxes, starts)
    new_entries = []
    for entry_index, line_index in zip(entry_indices.tolist(), line_indices.tolist(), strict=True):
        entry, line = entries[entry_index], unused[line_index]
        if np.count_nonzero(entry_indices == entry_index) > 1 or not entry.is_pictorial:
            continue
        center = (entry.text_box[1] + entry.text_box[3]) / 2
        _, top, _, bottom = entry.key_box
        upper, lower = (
            (top, 2 * min(center, line.center_y) - top),
            (2 * max(center, line.center_y) - bottom, bottom),
        )
        own_range, other_range = (upper, lower) if center < line.center_y else (lower, upper)
        entries[entry_index] = replace(entry, key=_clip_parts(entry.key, *own_range))
        new_entries.append(Entry(_clip_parts(entry.key, *other_range), [line]))
    return new_entries


def _clip_parts(parts: Sequence[Element], top: float, bottom: float) -> list[Element]:
    return [
        replace(part, box=(part.box[0], max(part.box[1], top), part.box[2], min(part.box[3], bottom)))
        for part in parts
        if part.box[1] < bottom and part.box[3] > top
    ]


def _attach_remaining_parts(
    entries: Sequence[Entry], parts: Sequence[Element], layout: Layout
) -> list[Entry]:
    """Add to each key the nearby parts that are level with no description, such as lettering above it."""
    used = {component for entry in entries for part in entry.key for component in part.components}
    remaining = [
        part
        for part in parts
        if used.isdisjoint(part.components)
        and max(part.width, part.height) > MAX_SPECK_SIZE * layout.text_height
    ]
    key_boxes = np.array([entry.key_box for entry in entries], float).reshape(-1, 4)
    margins = 0.8 * np.array([entry.text_height for entry in entries])
    boxes = stack_boxes(remaining)
    entry_indices, indices = find_intersecting_pairs(expand_boxes(key_boxes, margins, margins), boxes)
    distances = abs(compute_box_centers(key_boxes)[entry_indices] - compute_box_centers(boxes)[indices])
    keys = [list(entry.key) for entry in entries]
    attached = set()
    for pair in np.argsort(distances.sum(axis=1), kind="stable"):
        part, entry = remaining[indices[pair]], entries[entry_indices[pair]]
        top, bottom = sorted((int(part.center_y), int(entry.key_box[1] + entry.key_box[3]) // 2))
        is_separated = layout.horizontal_rules[top:bottom, int(part.box[0])].any()
        if part not in attached and not is_separated and part.box[2] < entry.text_box[0]:
            attached.add(part)
            keys[entry_indices[pair]].append(part)
    return [replace(entry, key=key) for entry, key in zip(entries, keys, strict=True)]
