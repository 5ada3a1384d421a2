"""Writes an image of each pair: removed strokes in red, added ones in blue, and a box around each change."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from docspot.comparison.overlay import LEVEL_COUNT, StrokeClass, decode_overlay
from docspot.comparison.results import Comparison, SheetComparison
from docspot.parallel.threads import map_in_threads
from docspot.report.changes.rows import describe_symbol_change, label_sheets
from docspot.report.output_directory import allocate_image_paths
from docspot.report.png_writer import write_palette_png
from docspot.report.rendering.canvas import create_canvas, draw_text
from docspot.report.rendering.palette import CHANGE_COLORS, TEXT_COLOR, parse_color
from docspot.utils.array_types import Box, GrayImage
from docspot.utils.progress import Progress, ProgressCallback, ignore_progress

# Each name has LEVEL_COUNT palette entries, from white to its color. The stroke classes come first.
_COLOR_NAMES = [*(stroke_class.name.lower() for stroke_class in StrokeClass), "moved", "changed", "text"]
_PALETTE = (
    np.concatenate(
        [
            np.linspace((255, 255, 255), parse_color(CHANGE_COLORS.get(name, TEXT_COLOR)), LEVEL_COUNT)
            for name in _COLOR_NAMES
        ]
    )
    .round()
    .astype(np.uint8)
)
_LINE_WIDTH_FRACTION = 1 / 1600  # of the longer side; visible when the full sheet fits a screen
_MAX_NAME_LENGTH = 16  # characters; a legend's description would cover the drawing
_FONT_SIZE_IN_LINE_WIDTHS = 7


def write_overlays(
    comparison: Comparison,
    output_directory: str | os.PathLike[str],
    progress: ProgressCallback | None = None,
    jobs: int | None = None,
) -> list[Path]:
    """Write the overlay of each pair, and return the paths. They replace the images of the previous run."""
    labels = label_sheets(comparison)
    items = [item for item in comparison.sheets if item.overlay]
    if not items and not os.path.exists(output_directory):
        return []
    paths = allocate_image_paths(output_directory, [labels[item.new] for item in items])

    def write_overlay(index: int) -> None:
        item = items[index]
        write_palette_png(
            paths[index], _render_overlay(item, f"{labels[item.old]} to {labels[item.new]}"), _PALETTE
        )

    for done_count, _ in enumerate(map_in_threads(write_overlay, range(len(items)), jobs), 1):
        (progress or ignore_progress)(Progress(done_count, len(items), "drawing"))
    return paths


def _render_overlay(item: SheetComparison, title: str) -> GrayImage:
    """Return the palette indices of the overlay, with a legend below the sheet."""
    assert item.overlay is not None
    height, width = item.overlay.shape
    line_width = max(2, round(_LINE_WIDTH_FRACTION * max(height, width)))
    font_size = _FONT_SIZE_IN_LINE_WIDTHS * line_width
    image = np.pad(decode_overlay(item.overlay), ((0, 6 * font_size), (0, 0)))

    def draw_box(box: Box, color_name: str, margin: int) -> tuple[int, int]:
        pixel_box = np.multiply(box, np.tile(np.divide((width, height), item.sheet.page_size), 2))
        x0, y0, x1, y1 = (pixel_box + margin * np.array([-1, -1, 1, 1])).round().astype(int).tolist()
        color_index = LEVEL_COUNT * (_COLOR_NAMES.index(color_name) + 1) - 1
        cv2.rectangle(image[:height], (x0, y0), (x1, y1), (color_index,), line_width)
        return x0, y0

    for region in item.regions:
        draw_box(region.box, "moved" if region.change == "moved" else "changed", 3 * line_width)
    for symbol in item.symbol_changes:
        x, y = draw_box(symbol.box, symbol.change, line_width)
        is_long = len(symbol.symbol) > _MAX_NAME_LENGTH
        caption = describe_symbol_change(
            replace(symbol, symbol=symbol.symbol[:_MAX_NAME_LENGTH] + "..." * is_long)
        )
        _draw_caption(image, caption, (x, y - 2 * font_size), font_size, symbol.change)

    region_counts = Counter(region.change == "moved" for region in item.regions)
    entries = {
        "removed": "removed",
        "added": "added",
        "changed": f"changed regions: {region_counts[False]:,}",
        "moved": f"moved parts: {region_counts[True]:,}",
        "text": title,
    }
    x = 2 * font_size
    for color_name, text in entries.items():
        x = _draw_caption(image, text, (x, height + font_size), 2 * font_size, color_name) + 3 * font_size
    return image


def _draw_caption(
    image: GrayImage, text: str, corner: tuple[int, int], font_size: int, color_name: str
) -> int:
    """Draw `text` in place from its top left `corner`, and return the x at which it ends."""
    x, y = np.maximum(corner, 0).tolist()
    window = image[y : y + 2 * font_size, x : x + font_size * len(text)]
    if not window.size:
        return x
    canvas = create_canvas(*window.shape)
    end = draw_text(canvas, text, (0, 4 * font_size // 3), font_size)
    levels = np.invert(canvas[..., 0]) // (256 // LEVEL_COUNT)
    np.copyto(window, levels + LEVEL_COUNT * _COLOR_NAMES.index(color_name), where=levels > 0)
    return x + end
