"""Reads the rows of ruled tables in which one column holds symbols."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

import cv2
import numpy as np

from docspot.legend.entries import Entry, is_pictorial
from docspot.legend.layout import Element, Layout, stack_boxes
from docspot.utils.array_types import Box
from docspot.utils.box_sets import compute_enclosing_box, find_intersecting_pairs, group_linked_indices
from docspot.utils.boxes import compute_box_centers

# Lengths are in text heights.
MAX_CELL_HEIGHT = 16  # a higher cell holds a list or a drawing
MAX_BORDER_WIDTH = 1.0  # between adjacent cells; a double rule is this wide
MAX_KEY_GAP = 1.2  # vertical, within one symbol; a cell with a wider gap holds several rows
MAX_LABEL_LENGTH = 8  # characters of the lettering in a symbol's cell
MAX_MARK_LENGTH = 8  # characters

_DESCRIPTION_HEADER = re.compile(
    r"descri|omschrijving|beschrijving|beschreibung|bezeichnung|d[eé]signa|meaning", re.IGNORECASE
)
_SYMBOL_HEADER = re.compile(r"\bs[yií]mbo", re.IGNORECASE)
_MARK_HEADER = re.compile(r"\b(?:type?|tipo|mark|merk|tag|label|code|id|ref)\b", re.IGNORECASE)
_MARK = re.compile(r"[A-Z]{1,4}[-. ]?\d{1,3}[A-Za-z]{0,2}|[A-Z]{1,2}")  # without a header to name its column


@dataclass(eq=False)
class _Cell:
    box: Box
    lines: list[Element] = field(default_factory=list)  # in reading order
    graphics: list[Element] = field(default_factory=list)
    column_box: Box = (0, 0, 0, 0)  # of the cells above and below with the same width
    is_symbol: bool = False
    left: _Cell | None = None
    right: _Cell | None = None
    above: _Cell | None = None

    @property
    def text(self) -> str:
        return " ".join(element.text for element in self.lines or self.graphics).strip()


def find_table_entries(layout: Layout) -> tuple[list[Entry], set[Element]]:
    """Return an entry for each table row with a symbol and text, and the elements of those tables."""
    cells = _build_cells(layout)
    columns = _link_cells(cells, layout.text_height)
    symbol_columns = [column for column in columns if _is_symbol_column(column, layout)]
    for column in symbol_columns:
        for cell in column:
            cell.is_symbol = _holds_one_key(cell, layout.text_height) and bool(cell.graphics or cell.lines)
    entries = []
    used = set()
    for column in symbol_columns:
        if rows := list(_read_rows(column, layout)):
            entries += rows
            used |= {element for entry in rows for element in (*entry.key, *entry.cells)}
            used |= {
                line for cell in (column[0], *_collect_fields(column[0]).values()) for line in cell.lines
            }
    return entries, used


def _build_cells(layout: Layout) -> list[_Cell]:
    """Return the rectangles that rules enclose, with their contents."""
    # A table may have no outer vertical rules, so each horizontal rule's end is joined to those below it.
    rules = layout.horizontal_rules | layout.vertical_rules
    _close_open_sides(rules, layout)
    contours, hierarchy = cv2.findContours(rules, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    cells = []
    for contour, (_, _, _, parent) in zip(contours, hierarchy[0] if contours else (), strict=True):
        x, y, width, height = cv2.boundingRect(contour)
        has_cell_size = min(width, height) > 0.8 * layout.text_height
        has_cell_size &= height < MAX_CELL_HEIGHT * layout.text_height
        if parent >= 0 and has_cell_size and cv2.contourArea(contour) > 0.8 * width * height:
            cells.append(_Cell((x, y, x + width, y + height)))
    elements = sorted([*layout.lines, *layout.graphics], key=lambda element: element.box[0])
    centers = np.tile(compute_box_centers(stack_boxes(elements)), 2)
    cell_boxes = np.array([cell.box for cell in cells], float).reshape(-1, 4)
    for cell_index, index in zip(*find_intersecting_pairs(cell_boxes, centers), strict=True):
        element = elements[index]
        (cells[cell_index].lines if element.character_count else cells[cell_index].graphics).append(element)
    for cell in cells:
        cell.lines = _sort_in_reading_order(cell.lines)
    return cells


def _close_open_sides(rules: np.ndarray, layout: Layout) -> None:
    """Draw a vertical rule between the aligned ends of nearby horizontal rules, in place."""
    contours = cv2.findContours(layout.horizontal_rules, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    x, y, width, height = np.array([cv2.boundingRect(contour) for contour in contours]).reshape(-1, 4).T
    tolerance = layout.text_height / 2
    for end_x in (x, x + width - 1):
        ends = np.column_stack([end_x, y + height // 2])
        search_boxes = np.tile(ends, 2) + np.array(
            [-tolerance, 0, tolerance, MAX_CELL_HEIGHT * 2 * tolerance]
        )
        for upper, lower in zip(*find_intersecting_pairs(search_boxes, np.tile(ends, 2)), strict=True):
            cv2.line(rules, ends[upper].tolist(), ends[lower].tolist(), (1,), 2)


def _sort_in_reading_order(lines: Sequence[Element]) -> list[Element]:
    text_rows: list[list[Element]] = []
    for line in sorted(lines, key=lambda line: line.center_y):
        if text_rows and line.center_y < text_rows[-1][0].box[3]:
            text_rows[-1].append(line)
        else:
            text_rows.append([line])
    return [line for row in text_rows for line in sorted(row, key=lambda line: line.box[0])]


def _link_cells(cells: Sequence[_Cell], text_height: float) -> list[list[_Cell]]:
    """Set each cell's neighbors of equal height or width, and return the columns from top to bottom."""
    boxes = np.array([cell.box for cell in cells], float).reshape(-1, 4)
    border = MAX_BORDER_WIDTH * text_height
    first, second = find_intersecting_pairs(boxes + np.array([0, 0, border, border]), boxes)
    is_equal = abs(boxes[first] - boxes[second]) < border / 2
    is_beside = is_equal[:, 1] & is_equal[:, 3] & (boxes[second, 0] > boxes[first, 0])
    is_below = is_equal[:, 0] & is_equal[:, 2] & (boxes[second, 1] > boxes[first, 1])
    for left, right in zip(first[is_beside], second[is_beside], strict=True):
        cells[left].right, cells[right].left = cells[right], cells[left]
    for upper, lower in zip(first[is_below], second[is_below], strict=True):
        cells[lower].above = cells[upper]
    groups = group_linked_indices(len(cells), first[is_below], second[is_below])
    for group in groups:
        column_box = compute_enclosing_box(boxes[group])
        for index in group:
            cells[index].column_box = column_box
    return [sorted((cells[index] for index in group), key=lambda cell: cell.box[1]) for group in groups]


def _holds_one_key(cell: _Cell, text_height: float) -> bool:
    """Return whether `cell` holds no description, and no more than one row of graphics."""
    if any(line.character_count > MAX_LABEL_LENGTH and not _is_enclosed(line, cell) for line in cell.lines):
        return False
    boxes = stack_boxes(sorted([*cell.lines, *cell.graphics], key=lambda element: element.box[1]))
    return bool((boxes[1:, 1] - np.maximum.accumulate(boxes[:-1, 3]) < MAX_KEY_GAP * text_height).all())


def _is_enclosed(line: Element, cell: _Cell) -> bool:
    return any(compute_enclosing_box([line.box, graphic.box]) == graphic.box for graphic in cell.graphics)


def _read_header(cell: _Cell | None, layout: Layout) -> str:
    return " ".join(map(layout.read_text, cell.lines)) if cell else ""


def _is_symbol_column(column: Sequence[_Cell], layout: Layout) -> bool:
    text_height = layout.text_height
    has_graphics = 2 * sum(bool(cell.graphics) for cell in column[1:]) >= len(column)
    if has_graphics and _SYMBOL_HEADER.search(_read_header(column[0], layout)):
        return True
    symbol_count = sum(
        _holds_one_key(cell, text_height) and any(is_pictorial(item, text_height) for item in cell.graphics)
        for cell in column
    )
    filled_count = sum(bool(cell.lines or cell.graphics) for cell in column)
    return symbol_count > 0 and 2 * symbol_count >= filled_count - 1  # one cell is the header


def _read_rows(column: Sequence[_Cell], layout: Layout) -> Iterator[Entry]:
    """Yield the entries of one column of symbols, which share their columns of marks and descriptions."""

    def is_text_only(cell: _Cell) -> bool:
        return not any(is_pictorial(graphic, layout.text_height) for graphic in cell.graphics)

    header_count = len(list(takewhile(is_text_only, column)))
    header_count = min(header_count, 1 + next((i for i, cell in enumerate(column) if cell.lines), 0))
    rows = {cell: _collect_fields(cell) for cell in column[header_count:] if cell.is_symbol}
    fields: defaultdict[int, list[_Cell]] = defaultdict(list)  # by offset from the column of symbols
    for row in rows.values():
        for offset, cell in row.items():
            fields[offset].append(cell)
    headers = {offset: _read_header(cells[0].above, layout) for offset, cells in fields.items()}
    mark_offset = _select_mark_column(fields, headers)
    text_offset = _select_description_column(fields, headers, mark_offset)
    column_boxes = [cells[0].column_box for cells in fields.values()]
    table_box = compute_enclosing_box([column[0].box, *column_boxes])
    for key_cell, row in rows.items():
        description = row[text_offset].lines if text_offset in row else []
        mark_cell = row.get(mark_offset or 0)
        mark_elements = [*mark_cell.lines, *mark_cell.graphics] if mark_cell else []
        mark = _read_mark(mark_elements, layout)
        contents = [item for cell in row.values() for item in (*cell.lines, *cell.graphics)]
        if description or mark:
            yield Entry(
                [*key_cell.graphics, *key_cell.lines], description, mark, mark_elements, contents, table_box
            )


def _collect_fields(key_cell: _Cell) -> dict[int, _Cell]:
    """Return the other cells of a row by their offset. A table may repeat its columns side by side."""
    before = [key_cell]
    while before[-1].left:
        before.append(before[-1].left)
    after = [key_cell]
    while after[-1].right and not after[-1].right.is_symbol:
        after.append(after[-1].right)
    fields = dict(enumerate(after))
    if not any(cell.is_symbol for cell in before[1:]):
        fields |= {-offset: cell for offset, cell in enumerate(before)}
    return {offset: cell for offset, cell in fields.items() if offset}


def _select_mark_column(fields: dict[int, list[_Cell]], headers: dict[int, str]) -> int | None:
    for offset in sorted(fields, key=abs):
        texts = [cell.text for cell in fields[offset] if cell.text]
        if any(len(text) > MAX_MARK_LENGTH for text in texts):
            continue
        are_codes = len(set(texts)) > 1 and abs(offset) == 1 and all(map(_MARK.fullmatch, texts))
        if are_codes or _MARK_HEADER.search(headers[offset]):
            return offset
    return None


def _select_description_column(
    fields: dict[int, list[_Cell]], headers: dict[int, str], mark_offset: int | None
) -> int | None:
    """Return the column with a description's header, or else the first with distinct words."""

    def count_letters(line: Element) -> int:
        return sum(map(str.isalpha, line.text)) if line.text else line.character_count

    letter_counts = {}
    for offset in sorted(fields.keys() - {mark_offset or 0}, key=lambda offset: (offset < 0, abs(offset))):
        cells = fields[offset]
        if _DESCRIPTION_HEADER.search(headers[offset]) and any(cell.lines for cell in cells):
            return offset
        is_constant = len(cells) > 2 and all(a.text == b.text != "" for a, b in pairwise(cells))
        letter_count = sum(count_letters(line) for cell in cells for line in cell.lines) / len(cells)
        if letter_count >= 3 and not (is_constant and mark_offset):
            letter_counts[offset] = letter_count
    max_count = max(letter_counts.values(), default=0)
    return next((offset for offset, count in letter_counts.items() if 2 * count >= max_count), None)


def _read_mark(elements: Sequence[Element], layout: Layout) -> str:
    """Read a mark as a whole, since single characters are not lines."""
    if not all(element.text for element in elements):
        return layout.recognize(compute_enclosing_box(stack_boxes(elements)))
    return " ".join(element.text for element in sorted(elements, key=lambda element: element.box[0])).strip()
