"""The frame that every sheet has around its drawing area: border, legend, notes and title block."""

from collections.abc import Sequence
from random import Random

from docspot.synthetic.canvas import Sheet
from docspot.synthetic.diagrams.symbol_library import SYMBOLS
from docspot.synthetic.shapes import make_line, make_rectangle
from docspot.utils.array_types import Box

_PAGE_MARGIN = 8.0  # mm from the page's edge to the outer border
_SIDEBAR_WIDTH = 62.0  # mm; the column on the right with the legend, notes and title block
_TITLE_BLOCK_HEIGHT = 34.0  # mm
_MIN_LEGEND_ROW_HEIGHT = 8.0  # mm
_ZONE_SIZE = 50.0  # mm between the border's grid references

_NOTE_SUBJECTS = (
    "ALL DIMENSIONS",
    "FINAL LOCATIONS",
    "PART NUMBERS",
    "SPARE ITEMS",
    "RATINGS",
    "EXISTING PARTS",
)
_NOTE_VERBS = "TO BE CHECKED", "TO BE CONFIRMED", "ARE SHOWN", "TO BE LABELLED", "TO BE TESTED", "MAY VARY"
_NOTE_SUFFIXES = "ON SITE.", "BEFORE ORDERING.", "AS IN SECTION 26.", "FOR REFERENCE ONLY.", "(SEE SHEET 4)."


def draw_frame(sheet: Sheet, rng: Random, title: str, legend_labels: Sequence[str]) -> Box:
    """Draw the frame, and return the remaining drawing area."""
    width, height = sheet.size
    left = top = _PAGE_MARGIN + 3
    right = width - _PAGE_MARGIN - 3
    bottom = height - _PAGE_MARGIN - 3
    _draw_border(sheet, (left, top, right, bottom))
    sidebar_left = right - _SIDEBAR_WIDTH
    title_top = bottom - _TITLE_BLOCK_HEIGHT
    sheet.draw_strokes(make_line(sidebar_left, top, sidebar_left, bottom), weight=1.8)
    legend_bottom = _draw_legend(sheet, (sidebar_left, top, right, bottom), legend_labels)
    _draw_notes(sheet, rng, (sidebar_left, legend_bottom, right, title_top))
    _draw_title_block(sheet, rng, (sidebar_left, title_top, right, bottom), title)
    return left + 4, top + 4, sidebar_left - 4, bottom - 4


def _draw_border(sheet: Sheet, box: Box) -> None:
    left, top, right, bottom = box
    sheet.draw_strokes(make_rectangle(*box), weight=2.2)
    sheet.draw_strokes(make_rectangle(left - 3, top - 3, right + 3, bottom + 3))
    for zone_number, tick_x in enumerate(range(int(left + _ZONE_SIZE), int(right), int(_ZONE_SIZE)), 1):
        for y in (top - 3, bottom):
            sheet.draw_strokes(make_line(tick_x, y, tick_x, y + 3))
            sheet.draw_text(str(zone_number), (tick_x - _ZONE_SIZE / 2, y + 1.5))
    tick_ys = range(int(top + _ZONE_SIZE), int(bottom), int(_ZONE_SIZE))
    for zone_letter, tick_y in zip("ABCDEFGH", tick_ys, strict=False):
        for x in (left - 3, right):
            sheet.draw_strokes(make_line(x, tick_y, x + 3, tick_y))
            sheet.draw_text(zone_letter, (x + 1.5, tick_y - _ZONE_SIZE / 2), align=0.5)


def _draw_legend(sheet: Sheet, box: Box, labels: Sequence[str]) -> float:
    """Draw one annotated instance per label, and return the y of the legend's lower edge."""
    left, y, right, _ = box
    sheet.draw_text("LEGEND", (left + 3, y + 5), size=1.6)
    y += 9
    for label in labels:
        point_ys = [point_y for stroke in SYMBOLS[label] for point_y in stroke.points[:, 1].tolist()]
        min_y, max_y = min(point_ys), max(point_ys)
        row_height = max(_MIN_LEGEND_ROW_HEIGHT, max_y - min_y + 3)
        sheet.add_symbol(label, SYMBOLS[label], (left + 10, y + (row_height - max_y - min_y) / 2))
        sheet.draw_text(label.replace("-", " ").upper(), (left + 20, y + row_height / 2), size=1.1)
        y += row_height
    sheet.draw_strokes(make_line(left, y + 2, right, y + 2))
    return y + 2


def _draw_notes(sheet: Sheet, rng: Random, box: Box) -> None:
    left, top, _, bottom = box
    sheet.draw_text("NOTES", (left + 3, top + 5), size=1.6)
    line_pitch = 1.9 * sheet.text_height
    note_count = min(rng.randint(5, 14), int((bottom - top - 12) / (2.4 * line_pitch)))
    for index in range(note_count):
        y = top + 11 + 2.4 * line_pitch * index
        sheet.draw_text(f"{index + 1}. {rng.choice(_NOTE_SUBJECTS)} {rng.choice(_NOTE_VERBS)}", (left + 3, y))
        sheet.draw_text(rng.choice(_NOTE_SUFFIXES), (left + 7, y + line_pitch))


def _draw_title_block(sheet: Sheet, rng: Random, box: Box, title: str) -> None:
    left, top, right, bottom = box
    sheet.draw_strokes(make_line(left, top, right, top), weight=1.8)
    sheet.draw_strokes(*(make_line(left, top + offset, right, top + offset) for offset in (9, 20, 27)))
    sheet.draw_strokes(make_line(left + 34, top + 20, left + 34, bottom))
    sheet.draw_text(f"PROJECT {rng.randint(1000, 9999)}", (left + 3, top + 4.5), size=1.5)
    sheet.draw_text(title, (left + 3, top + 14.5), size=2.1)
    sheet.draw_text(f"DRAWING {title[0]}-{rng.randint(100, 999)}", (left + 3, top + 23.5))
    sheet.draw_text(f"REV {rng.choice('ABCDE')}", (left + 37, top + 23.5))
    sheet.draw_text("NOT FOR CONSTRUCTION", (left + 3, top + 30.5))
    sheet.draw_text(f"SHEET {rng.randint(1, 9)}/{rng.randint(9, 24)}", (left + 37, top + 30.5))
