"""Deep-zoom tiles. Opening a page costs far more than rendering it, so tiles are cut from cached blocks."""

import math
import threading

from cachetools import LRUCache, cachedmethod

from docspot.archive import Archive
from docspot.storage.page_repository import PageInfo
from docspot.utils.array_types import RgbImage
from docspot.utils.image import shrink_to_fit

TILE_SIZE = 512  # pixels; must equal TILE_SIZE in viewer.js
BLOCK_SIZE = 6 * TILE_SIZE  # pixels: more than a screen, and 28 MB in RGB
MAX_CACHED_BLOCKS = 12


class TileCache:
    """An image pyramid of each page. Level `n` is downsampled by a factor of 2**n."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._blocks: LRUCache = LRUCache(MAX_CACHED_BLOCKS)
        self._lock = threading.Lock()  # a block's tiles are requested concurrently; it is rendered once

    def get_tile(self, page: PageInfo, level: int, column: int, row: int) -> RgbImage | None:
        """Return a tile of at most `TILE_SIZE` pixels on each side, or None if it is outside the page."""
        x = column * TILE_SIZE
        y = row * TILE_SIZE
        if x << level >= page.pixels[0] or y << level >= page.pixels[1]:
            return None
        with self._lock:
            block = self._render_block(page, level, x // BLOCK_SIZE, y // BLOCK_SIZE)
        top = min(y % BLOCK_SIZE, block.shape[0] - 1)
        left = min(x % BLOCK_SIZE, block.shape[1] - 1)
        return block[top : top + TILE_SIZE, left : left + TILE_SIZE]

    @cachedmethod(lambda self: self._blocks)
    def _render_block(self, page: PageInfo, level: int, block_column: int, block_row: int) -> RgbImage:
        page_width, page_height = page.pixels
        level_size = math.ceil(max(page_width, page_height) / 2**level)
        # Area averaging preserves intensities, whereas rendering at a small size makes hairlines black.
        if level and 2 * level_size <= BLOCK_SIZE:
            return shrink_to_fit(self._render_block(page, level - 1, 0, 0), level_size)
        source_size = BLOCK_SIZE << level
        x0 = block_column * source_size
        y0 = block_row * source_size
        x1 = min(x0 + source_size, page_width)
        y1 = min(y0 + source_size, page_height)
        scale_x = page.page_size[0] / page_width
        scale_y = page.page_size[1] / page_height
        box = x0 * scale_x, y0 * scale_y, x1 * scale_x, y1 * scale_y
        return self._archive.render_page(page.id, box, math.ceil(max(x1 - x0, y1 - y0) / 2**level))
