"""The colors of all rendered and exported output, as "#rrggbb"."""

from collections.abc import Sequence
from itertools import cycle

from docspot.search.queries import Query

PALETTE = "#e6194b", "#0061e0", "#0a9b3c", "#a020d0", "#00a0a8", "#f032b4", "#1a1a8c", "#5c8a00", "#8c1038"
NEAR_MISS_COLOR = "#ff9500"  # not in PALETTE; also marks near-duplicate pages
HIGHLIGHT_COLOR = PALETTE[1]  # a query or a centroid
NEUTRAL_BORDER_COLOR = "#b4b4b4"
TEXT_COLOR = "#000000"
HIT_CAPTION_COLOR = "#3c3c3c"
PAGE_CAPTION_COLOR = "#505050"
OVERLAY_EDGE_COLOR = "#ffb347"  # graph edges over a page
THUMBNAIL_EDGE_COLOR = "#6e6e6e"  # graph edges on white
CHANGE_COLORS = {  # red and blue, which color-blind users tell apart
    "unchanged": "#8c8c8c",
    "removed": "#e6194b",
    "added": "#0061e0",
    "moved": "#0a9b3c",
    "changed": "#ff9500",
}
BACKGROUND_COLOR = "#ffffff"


def assign_symbol_colors(queries: Sequence[Query]) -> list[str]:
    """Return each query's own color, or else the palette color at its index."""
    return [query.colour or color for query, color in zip(queries, cycle(PALETTE))]


def parse_color(color: str) -> tuple[int, int, int]:
    """Parse "#rrggbb" into red, green and blue, from 0 to 255."""
    red, green, blue = bytes.fromhex(color.removeprefix("#"))
    return red, green, blue
