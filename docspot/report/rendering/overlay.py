"""A page with boxes around its hits, visible even when a full A0 page is scaled to fit a screen."""

import cv2
import numpy as np

from docspot.report.rendering.canvas import create_canvas, draw_text, fade_image
from docspot.report.rendering.palette import NEAR_MISS_COLOR, assign_symbol_colors, parse_color
from docspot.search.results import Hits
from docspot.utils.array_types import RgbImage
from docspot.utils.boxes import compute_box_centers, compute_box_sizes

PAGE_OPACITY = 0.6  # the page is faded, so that boxes are visible on a dense drawing
FILL_OPACITY = 0.22  # inside an accepted box
LINE_WIDTH_DIVISOR = 900  # of `compute_section_length`; 1.5 pixels when that fits a laptop's screen
MIN_BOX_SIDE = 8  # line widths; a smaller hit gets a box of this size
THIN_LINE_SCORE = 0.3  # a near miss below this score is drawn thin, so that the likelier ones stand out
CHARACTER_WIDTH = 0.6  # font sizes; an estimate, for wrapping the legend
MAX_SECTION_ASPECT = 2.5  # a more elongated page, such as a roll plot, is viewed one section at a time
MAX_ENCODABLE_SIDE = 16_000  # pixels; the limit of WebP is 16,383

type PixelBox = tuple[int, int, int, int]


def compute_section_length(size: tuple[float, float]) -> float:
    """Return how much of a page's longer side is viewed at a time: all of it, unless it is elongated."""
    return min(max(size), MAX_SECTION_ASPECT * min(size))


def compute_overlay_side(page_size: tuple[float, float], section_side: int) -> int:
    """Return an overlay's longer side in pixels, so that each section is `section_side` pixels long."""
    return min(round(section_side * max(page_size) / compute_section_length(page_size)), MAX_ENCODABLE_SIDE)


def render_overlay(image: RgbImage, page_size: tuple[float, float], hits: Hits) -> RgbImage:
    """Draw a box for each accepted hit, and corner brackets for each near miss, on a faded copy of `image`.

    Args:
        image: Shape (H, W, 3). The full page, at any resolution.
        page_size: The page's width and height, in the units of `hits.box`.
        hits: The hits on this page.
    """
    overlay = fade_image(image, PAGE_OPACITY)
    height, width = overlay.shape[:2]
    line_width = max(2, round(compute_section_length((width, height)) / LINE_WIDTH_DIVISOR))
    boxes = hits.box * np.tile(np.divide((width, height), page_size), 2)
    centers = compute_box_centers(boxes)
    half_sizes = np.maximum(compute_box_sizes(boxes) / 2 + line_width, MIN_BOX_SIDE * line_width / 2)
    padded_boxes = np.hstack([centers - half_sizes, centers + half_sizes]).round()
    pixel_boxes = np.clip(padded_boxes, 0, [width, height] * 2).astype(int)

    thin_line_width = max(1, line_width // 3)
    for box, score in zip(pixel_boxes[~hits.accepted].tolist(), hits.score[~hits.accepted], strict=True):
        _draw_corner_brackets(overlay, box, line_width if score >= THIN_LINE_SCORE else thin_line_width)
    colors = assign_symbol_colors(hits.queries)
    for box, query_index in zip(pixel_boxes[hits.accepted].tolist(), hits.query[hits.accepted], strict=True):
        _draw_filled_box(overlay, box, colors[query_index], line_width)
    return overlay


def append_legend(overlay: RgbImage, title: str, hits: Hits) -> RgbImage:
    """Append a strip below `overlay` with `title`, and each symbol's color and count."""
    counts = np.bincount(hits.query[hits.accepted], minlength=len(hits.queries)).tolist()
    entries = [
        (f"{query.name}: {count:,}", color)
        for query, color, count in zip(hits.queries, assign_symbol_colors(hits.queries), counts, strict=True)
        if count
    ]
    if not hits.accepted.all():
        entries.append((f"near misses: {np.count_nonzero(~hits.accepted):,}", NEAR_MISS_COLOR))

    width = overlay.shape[1]
    font_size = max(12, int(min(width, compute_section_length((width, len(overlay))))) // 90)
    baseline = 3 * font_size // 2
    line_width = max(2, font_size // 9)
    rows = [create_canvas(2 * font_size, width)]
    x = draw_text(rows[-1], title, (font_size, baseline), font_size) + 2 * font_size
    for text, color in entries:
        if x + (CHARACTER_WIDTH * len(text) + 2) * font_size > width:
            rows.append(create_canvas(2 * font_size, width))
            x = font_size
        swatch = x, baseline - font_size, x + font_size, baseline
        if color == NEAR_MISS_COLOR:
            _draw_corner_brackets(rows[-1], swatch, line_width)
        else:
            _draw_filled_box(rows[-1], swatch, color, line_width)
        x = draw_text(rows[-1], text, (x + 3 * font_size // 2, baseline), font_size) + 2 * font_size
    return np.vstack([overlay, *rows])


def _draw_filled_box(image: RgbImage, box: PixelBox, color: str, line_width: int) -> None:
    x0, y0, x1, y1 = box
    rgb = parse_color(color)
    interior = image[y0:y1, x0:x1]
    interior[:] = interior * (1 - FILL_OPACITY * (1 - np.array(rgb) / 255))
    cv2.rectangle(image, (x0, y0), (x1, y1), rgb, line_width)


def _draw_corner_brackets(image: RgbImage, box: PixelBox, line_width: int) -> None:
    x0, y0, x1, y1 = box
    bracket_width = (x1 - x0) // 4
    bracket_height = (y1 - y0) // 4
    brackets = [
        np.array([(x + dx, y), (x, y), (x, y + dy)], np.int32)
        for x, dx in ((x0, bracket_width), (x1, -bracket_width))
        for y, dy in ((y0, bracket_height), (y1, -bracket_height))
    ]
    cv2.polylines(image, brackets, False, parse_color(NEAR_MISS_COLOR), line_width)
