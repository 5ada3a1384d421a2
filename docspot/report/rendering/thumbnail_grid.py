"""A heading above a grid of thumbnails, each with a border and a caption."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2

from docspot.report.rendering.canvas import create_canvas, draw_text
from docspot.report.rendering.palette import parse_color
from docspot.utils.array_types import RgbImage

HEADING_FONT_SIZE = 18  # pixels
HEADING_PADDING = 12  # pixels from the heading's baseline to the first row
CAPTION_INDENT = 1  # pixels


@dataclass(frozen=True)
class CaptionStyle:
    """The style of one line of a caption."""

    baseline: int  # pixels below the thumbnail
    font_size: int
    color: str


@dataclass(frozen=True)
class GridLayout:
    """The dimensions of a grid, in pixels."""

    column_count: int
    thumbnail_width: int
    thumbnail_height: int
    gap: int
    heading_height: int
    caption_height: int
    caption_styles: tuple[CaptionStyle, ...]  # one per line


@dataclass(frozen=True)
class GridCell:
    """One thumbnail."""

    image: RgbImage  # of the layout's thumbnail size
    caption_lines: tuple[str, ...]
    border_color: str
    border_width: int


def render_thumbnail_grid(layout: GridLayout, heading: str, cells: Sequence[GridCell]) -> RgbImage:
    """Render `cells` row by row. Grids of one `layout` have the same width, so they can be stacked."""
    column_pitch = layout.thumbnail_width + layout.gap
    row_pitch = layout.thumbnail_height + layout.caption_height + layout.gap
    row_count = math.ceil(len(cells) / layout.column_count)
    grid = create_canvas(
        layout.heading_height + row_count * row_pitch, layout.column_count * column_pitch + layout.gap
    )
    draw_text(grid, heading, (layout.gap, layout.heading_height - HEADING_PADDING), HEADING_FONT_SIZE)
    for index, cell in enumerate(cells):
        row, column = divmod(index, layout.column_count)
        _draw_cell(
            grid, layout, cell, layout.gap + column * column_pitch, layout.heading_height + row * row_pitch
        )
    return grid


def _draw_cell(grid: RgbImage, layout: GridLayout, cell: GridCell, x0: int, y0: int) -> None:
    x1 = x0 + layout.thumbnail_width
    y1 = y0 + layout.thumbnail_height
    grid[y0:y1, x0:x1] = cell.image
    cv2.rectangle(grid, (x0, y0), (x1 - 1, y1 - 1), parse_color(cell.border_color), cell.border_width)
    # Drawing on a copy of the caption's region clips long text to the cell.
    caption = grid[y1 : y1 + layout.caption_height, x0:x1].copy()
    for text, style in zip(cell.caption_lines, layout.caption_styles, strict=True):
        draw_text(caption, text, (CAPTION_INDENT, style.baseline), style.font_size, style.color)
    grid[y1 : y1 + layout.caption_height, x0:x1] = caption
