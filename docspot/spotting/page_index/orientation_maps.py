"""A pyramid of coarse maps of a page's line orientations, on which a pose is scored with a few lookups.

A cell is a uint16. Its low byte has a bit for each of eight orientations, which is set if a segment with that
orientation passes within half a cell. The high byte holds the same for text segments.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.jit.simd import (
    LANE_COUNT,
    MASKED_OR_WIDTH,
    SimdVector,
    count_trailing_zeros,
    load,
    masked_or,
    maximum,
    minimum,
    store,
    to_bitmask,
    to_int32,
    where,
)
from docspot.utils.array_types import Array, BoolArray, FloatArray, IntArray
from docspot.utils.buffer_pool import BufferPool
from docspot.vectorization.node_table import ANGLE, COS, KIND, LENGTH, SEGMENT, SIN, TEXT, WIDTH, X, Y

LEVEL_COUNT = 7
BASE_CELL_SIZE = 3  # pixels; level n has cells of BASE_CELL_SIZE * 2**n pixels
ORIENTATION_COUNT = 8  # bins in half a revolution
MAP_PADDING = 2  # cells before the page's first row and column
MIN_SEGMENT_LENGTH = 0.47  # cells; a shorter segment is not rasterized
MIN_RELIABLE_LENGTH = 10 / 3  # cells; the orientation of a shorter segment is uncertain
MIN_CELLS_PER_SYMBOL = 44 / 3  # a pose is scored on the level where it spans one to two times this many cells

_MAX_PIECE_LENGTH = MASKED_OR_WIDTH - 2  # cells along each axis; a segment is rasterized in such pieces
_QUEUE_CAPACITY = 512  # pieces that are computed before any is written; interleaving the two slows both

# Offsets of the rows of the scratch array, which hold `LANE_COUNT` rectangles.
_BITS, _X0, _X1, _Y0, _Y1 = range(0, 5 * LANE_COUNT, LANE_COUNT)

_cell_pool = BufferPool()


class OrientationMaps(NamedTuple):
    """All levels of one page. `rasterize_levels` fills in a level when it is first needed."""

    node_table: FloatArray
    layout: IntArray  # shape (LEVEL_COUNT, 3): each level's offset in `cells`, column count and row count
    is_rasterized: BoolArray  # shape (LEVEL_COUNT,)
    cells: Array  # flat uint16: the levels one after another, each in row-major order


def allocate_orientation_maps(
    node_table: FloatArray, page_shape: tuple[int, int], owner: object
) -> OrientationMaps:
    """Return maps with no level rasterized. Their cells are valid until `owner` is garbage-collected."""
    layout, cell_count = _compute_layout(page_shape)
    cells = _cell_pool.acquire(owner, (cell_count,))
    return OrientationMaps(node_table, layout, np.zeros(LEVEL_COUNT, bool), cells)


@lru_cache(maxsize=16)
def _compute_layout(page_shape: tuple[int, int]) -> tuple[IntArray, int]:
    """Return `OrientationMaps.layout`, and the cell count plus one, because `gather` reads two cells."""
    cell_sizes = BASE_CELL_SIZE << np.arange(LEVEL_COUNT)[:, None]
    level_sizes = np.array(page_shape[::-1]) // cell_sizes + MAP_PADDING + MASKED_OR_WIDTH
    cell_counts = level_sizes.prod(axis=1)
    offsets = np.cumsum(cell_counts) - cell_counts
    return np.column_stack([offsets, level_sizes]), int(cell_counts.sum()) + 1


def _build_piece_masks() -> Array:
    """Return a square mask of the cells along a piece, for each displacement (dx, dy) that it can have."""
    displacements = slice(-_MAX_PIECE_LENGTH, _MAX_PIECE_LENGTH + 1)
    dx, dy, y, x = np.ogrid[displacements, displacements, :MASKED_OR_WIDTH, :MASKED_OR_WIDTH]
    x, y = x - (abs(dx) + 1) / 2, y - (abs(dy) + 1) / 2  # relative to the piece's center
    is_near_line = abs(x * dy - y * dx) <= np.maximum(abs(dx), abs(dy)) + 0.25 * np.minimum(abs(dx), abs(dy))
    return (is_near_line & (x < abs(dx) / 2 + 1) & (y < abs(dy) / 2 + 1)) * np.uint16(0xFFFF)


_PIECE_MASKS = _build_piece_masks()
# The window that starts at index k selects the first MASKED_OR_WIDTH - k cells of a row.
_PREFIX_MASKS = np.repeat(np.array([0xFFFF, 0], np.uint16), MASKED_OR_WIDTH)


@compile_inline_kernel
def select_level(symbol_size: float) -> int:
    """Return the level on which a symbol of `symbol_size` page pixels is scored."""
    level = 0
    for finer_level in range(LEVEL_COUNT - 1):
        level += symbol_size > MIN_CELLS_PER_SYMBOL * (2 * BASE_CELL_SIZE << finer_level)
    return level


@compile_kernel
def rasterize_levels(maps: OrientationMaps, min_size: float, max_size: float) -> None:
    """Rasterize the levels for symbols of `min_size` to `max_size` page pixels, unless they are cached."""
    node_table, layout, is_rasterized, cells = maps
    scratch = np.empty(5 * LANE_COUNT, np.int32)
    queue = np.empty((_QUEUE_CAPACITY + LANE_COUNT, 2), np.int32)
    for level in range(select_level(min_size), select_level(max_size) + 1):
        if not is_rasterized[level]:
            is_rasterized[level] = True
            offset, column_count, row_count = layout[level, 0], layout[level, 1], layout[level, 2]
            level_cells = cells[offset : offset + column_count * row_count]
            for i in range(len(level_cells)):
                level_cells[i] = 0
            scale = 1 / (BASE_CELL_SIZE << level)
            _rasterize_segments(node_table, scale, column_count, row_count, scratch, queue, level_cells)


@compile_inline_kernel
def _compute_orientation_bits(
    angle: SimdVector, length: SimdVector, width: SimdVector, text: SimdVector
) -> SimdVector:
    """Return the cell bits of segments whose `length` and `width` are in cells.

    A segment sets the two nearest orientations; three if it is too short for a reliable angle; and five if it
    is less than twice as long as wide, because its edges then have other orientations.
    """
    bin_count = where((length < 2 * width) & (text == 0), 5, where(length < MIN_RELIABLE_LENGTH, 3, 2))
    unwrapped_bin = to_int32(angle * (ORIENTATION_COUNT / math.pi) + ORIENTATION_COUNT + 1 - bin_count * 0.5)
    first_bin = unwrapped_bin & ORIENTATION_COUNT - 1
    bits = (1 << bin_count) - 1 << first_bin
    return ((bits | bits >> ORIENTATION_COUNT) & 255) << where(text == 1, ORIENTATION_COUNT, 0)


@compile_inline_kernel
def _find_first_cell(position: SimdVector, cell_count: int) -> SimdVector:
    """Return the first of the two cells nearest to `position`, clipped so that a mask fits in the map."""
    return to_int32(minimum(maximum(position - 0.5, 0), cell_count - MASKED_OR_WIDTH))


@compile_inline_kernel
def _fill_rectangles(lane_mask: int, rectangles: IntArray, column_count: int, cells: Array) -> None:
    """Set the bits of each rectangle whose lane is in `lane_mask`."""
    while lane_mask:
        lane = count_trailing_zeros(lane_mask)
        lane_mask &= lane_mask - 1
        bits = rectangles[_BITS + lane]
        x1 = rectangles[_X1 + lane]
        for x in range(rectangles[_X0 + lane], x1, MASKED_OR_WIDTH):
            for y in range(rectangles[_Y0 + lane], rectangles[_Y1 + lane]):
                masked_or(cells, y * column_count + x, _PREFIX_MASKS, max(x + MASKED_OR_WIDTH - x1, 0), bits)


@compile_inline_kernel
def _write_pieces(queue: IntArray, column_count: int, cells: Array) -> None:
    """Write queued pieces. A row holds a piece's top-left cell, and its `mask_index << 16 | bits`."""
    for n in range(len(queue)):
        first_cell, piece = queue[n, 0], queue[n, 1]
        for row in range(MASKED_OR_WIDTH):
            mask_start = ((piece >> 16) * MASKED_OR_WIDTH + row) * MASKED_OR_WIDTH
            masked_or(cells, first_cell + row * column_count, _PIECE_MASKS, mask_start, piece)


@compile_inline_kernel
def _rasterize_segments(
    node_table: FloatArray,
    scale: float,
    column_count: int,
    row_count: int,
    scratch: IntArray,
    queue: IntArray,
    cells: Array,
) -> None:
    """Rasterize all segments into the `cells` of one level, which has `scale` cells per pixel.

    Each lane takes one segment. A long axis-aligned segment is filled as a rectangle. Any other is split into
    pieces, one for each iteration of the inner loop; if it is wide, into several parallel lines of them.
    """
    node_count = node_table.shape[1]
    queue_length = 0
    for n in range(0, node_count, LANE_COUNT):
        length = load(node_table, LENGTH * node_count + n) * scale
        width = load(node_table, WIDTH * node_count + n) * scale
        angle = load(node_table, ANGLE * node_count + n)
        bits = _compute_orientation_bits(angle, length, width, load(node_table, TEXT * node_count + n))
        dx = length * load(node_table, COS * node_count + n)
        dy = length * load(node_table, SIN * node_count + n)
        x = load(node_table, X * node_count + n) * scale - dx * 0.5 + MAP_PADDING
        y = load(node_table, Y * node_count + n) * scale - dy * 0.5 + MAP_PADDING
        max_extent = maximum(maximum(dx, 0 - dx), maximum(dy, 0 - dy))
        piece_count = to_int32(max_extent * (1.001 / _MAX_PIECE_LENGTH)) + 1
        is_horizontal = dx * dx > dy * dy
        half_width = to_int32(minimum(width, length) * 0.5 + 0.33)
        is_visible = (load(node_table, KIND * node_count + n) == SEGMENT) & (length >= MIN_SEGMENT_LENGTH)

        x0, x1 = _find_first_cell(x, column_count), _find_first_cell(x + dx, column_count)
        y0, y1 = _find_first_cell(y, row_count), _find_first_cell(y + dy, row_count)
        is_rectangle = is_visible & (piece_count > 1) & ((x0 == x1) | (y0 == y1))
        if to_bitmask(is_rectangle):
            x_margin, y_margin = where(is_horizontal, 0, half_width), where(is_horizontal, half_width, 0)
            store(scratch, _BITS, bits)
            store(scratch, _X0, maximum(minimum(x0, x1) - x_margin, 0))
            store(scratch, _X1, minimum(maximum(x0, x1) + x_margin, column_count - MASKED_OR_WIDTH - 1) + 2)
            store(scratch, _Y0, maximum(minimum(y0, y1) - y_margin, 0))
            store(scratch, _Y1, minimum(maximum(y0, y1) + y_margin, row_count - MASKED_OR_WIDTH - 1) + 2)
            _fill_rectangles(to_bitmask(is_rectangle), scratch, column_count, cells)

        # A lane is finished once its lateral offset exceeds its half width.
        piece_index = to_int32(0)
        offset = where(is_visible, where(is_rectangle, half_width + 1, 0 - half_width), half_width + 1)
        dx, dy = dx / piece_count, dy / piece_count
        while to_bitmask(offset <= half_width):
            active_lanes = to_bitmask(offset <= half_width)
            start_x = x + piece_index * dx + where(is_horizontal, 0, offset)
            start_y = y + piece_index * dy + where(is_horizontal, offset, 0)
            x0, x1 = _find_first_cell(start_x, column_count), _find_first_cell(start_x + dx, column_count)
            y0, y1 = _find_first_cell(start_y, row_count), _find_first_cell(start_y + dy, row_count)
            mask_index = (
                (x1 - x0 + _MAX_PIECE_LENGTH) * (2 * _MAX_PIECE_LENGTH + 1) + y1 - y0 + _MAX_PIECE_LENGTH
            )
            store(scratch, 0, minimum(y0, y1) * column_count + minimum(x0, x1))
            store(scratch, LANE_COUNT, mask_index << 16 | bits)
            for lane in range(LANE_COUNT):
                entry = queue[np.uint64(queue_length)]
                entry[0], entry[1] = scratch[lane], scratch[LANE_COUNT + lane]
                queue_length += active_lanes >> lane & 1
            if queue_length >= _QUEUE_CAPACITY:
                _write_pieces(queue[:queue_length], column_count, cells)
                queue_length = 0
            is_last_piece = piece_index + 1 == piece_count
            piece_index = where(is_last_piece, 0, piece_index + 1)
            offset = where(is_last_piece, offset + 2, offset)
    _write_pieces(queue[:queue_length], column_count, cells)
