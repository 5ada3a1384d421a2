"""A gray image that is held in compressed blocks, because it is too large for one array."""

from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np
import zstandard

from docspot.utils.array_types import GrayImage
from docspot.utils.compression import get_decompressor

BLOCK_HEIGHT = 64  # px; the index encodes bands of this height, so each block is decoded once
BLOCK_WIDTH = 512  # px

type Window = tuple[slice, slice]  # rows and columns


class CompressedImage:
    """Supports `shape` and slicing like an array. A drawing compresses to a small percentage of its size."""

    def __init__(self, shape: tuple[int, int], fill_value: int) -> None:
        self.shape = shape
        self._fill_value = fill_value
        self._blocks: dict[tuple[int, int], bytes] = {}  # by top and left; absent if all `fill_value`

    def __setitem__(self, window: Window, pixels: GrayImage) -> None:
        """Store `pixels` in `window`, which is one that `iter_windows` yields."""
        compressor = zstandard.ZstdCompressor(level=1)
        rows, columns = window
        for y, x in product(range(0, pixels.shape[0], BLOCK_HEIGHT), range(0, pixels.shape[1], BLOCK_WIDTH)):
            block = pixels[y : y + BLOCK_HEIGHT, x : x + BLOCK_WIDTH]
            if (block != self._fill_value).any():
                # The copy is exact in size, whereas `compress` may retain its worst-case allocation.
                frame = memoryview(compressor.compress(block.tobytes())).tobytes()
                self._blocks[rows.start + y, columns.start + x] = frame

    def __getitem__(self, window: Window | slice) -> GrayImage:
        """Decode `window`, or a range of full rows. Slices have no step."""
        rows, columns = window if isinstance(window, tuple) else (window, slice(None))
        y0, y1, _ = rows.indices(self.shape[0])
        x0, x1, _ = columns.indices(self.shape[1])
        pixels = np.full((y1 - y0, x1 - x0), self._fill_value, np.uint8)
        tops = range(y0 - y0 % BLOCK_HEIGHT, y1, BLOCK_HEIGHT)
        for top, left in product(tops, range(x0 - x0 % BLOCK_WIDTH, x1, BLOCK_WIDTH)):
            if frame := self._blocks.get((top, left)):
                values = np.frombuffer(get_decompressor().decompress(frame), np.uint8)
                block = values.reshape(-1, min(BLOCK_WIDTH, self.shape[1] - left))
                part = block[max(y0 - top, 0) : y1 - top, max(x0 - left, 0) : x1 - left]
                pixels[max(top - y0, 0) :, max(left - x0, 0) :][: part.shape[0], : part.shape[1]] = part
        return pixels

    def iter_windows(self, max_side: int) -> Iterator[Window]:
        """Yield windows of whole blocks and about equal size that partition the image, in row-major order."""

        def split_axis(length: int, block_size: int) -> list[slice]:
            block_count = -(-length // block_size)
            part_count = -(-block_count // max(max_side // block_size, 1))
            bounds = (min(i * block_count // part_count * block_size, length) for i in range(part_count + 1))
            return [slice(start, stop) for start, stop in pairwise(bounds)]

        return product(split_axis(self.shape[0], BLOCK_HEIGHT), split_axis(self.shape[1], BLOCK_WIDTH))
