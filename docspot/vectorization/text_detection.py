"""Detects text: small connected components of similar height that are aligned in a row."""

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.utils.array_types import BoolArray, FloatArray, IntArray, UInt8Array
from docspot.vectorization.node_table import KIND, LENGTH, NEAR_TEXT, SEGMENT, TEXT, compute_endpoints
from docspot.vectorization.skeleton import Polylines

MIN_CHARACTER_HEIGHT = 5.0  # px
MAX_CHARACTER_HEIGHT = 30.0  # stroke widths; hairline text reaches this ratio
MAX_CHARACTER_GAP = 0.65  # character heights, between adjacent characters of a word
MAX_WORD_LENGTH = 8  # character heights, for a word that has merged into one component
STRIP_WIDTH = 128  # px; the width of the vertical strips that serve as the spatial index
CELL_SIZE = 2  # px; the resolution of the text map

_NEAR_TEXT_LEVEL, _TEXT_LEVEL = 1, 2  # values of the text map
_TEXT_VALUE_BY_LEVEL = np.array([0, NEAR_TEXT, 1], np.float32)


def label_text_nodes(
    nodes: FloatArray, contours: Polylines, areas: FloatArray, shape: tuple[int, ...], stroke_width: float
) -> None:
    """Set the TEXT column of `nodes` in place. Text may be horizontal or vertical.

    Args:
        nodes: Shape (N, COLUMN_COUNT).
        contours: All contours of the mask.
        areas: The signed area of each contour, positive for holes.
        shape: The mask's height and width.
        stroke_width: In px.
    """
    is_component = areas <= 0
    if not is_component.any():
        return
    low = np.minimum.reduceat(contours.points, contours.starts[:-1])[is_component] - 0.5
    high = np.maximum.reduceat(contours.points, contours.starts[:-1])[is_component] + 0.5
    perimeters = np.diff(contours.starts)[is_component]
    text_map = np.zeros((shape[0] // CELL_SIZE + 1, shape[1] // CELL_SIZE + 1), np.uint8)
    for axis in (0, 1):  # the reading direction, which becomes the x axis of `boxes`
        boxes = np.column_stack([low[:, axis], low[:, 1 - axis], high[:, axis], high[:, 1 - axis]])
        _rasterize_text_boxes(text_map, _select_text_boxes(boxes, perimeters, stroke_width), axis)
    points = np.where(nodes[:, KIND, None, None] == SEGMENT, compute_endpoints(nodes), nodes[:, None, :2])
    cells = np.clip(points // CELL_SIZE, 0, np.array(text_map.shape[::-1]) - 1).astype(np.intp)
    levels = text_map[cells[..., 1], cells[..., 0]].min(axis=1)
    is_too_long = nodes[:, LENGTH] > MAX_CHARACTER_HEIGHT * stroke_width
    nodes[:, TEXT] = np.where(is_too_long, 0, _TEXT_VALUE_BY_LEVEL[levels])


def _select_text_boxes(boxes: FloatArray, perimeters: IntArray, stroke_width: float) -> FloatArray:
    """Return the rows of `boxes`, of shape (N, 4), that are characters or words of horizontal text."""
    width, height = (boxes[:, 2:] - boxes[:, :2]).T
    has_text_size = (height >= MIN_CHARACTER_HEIGHT) & (height <= MAX_CHARACTER_HEIGHT * stroke_width)
    has_text_size &= width <= MAX_WORD_LENGTH * height
    has_text_shape = (width <= 1.7 * height) | (perimeters > 2.2 * (width + height))
    # Blur merges a word into one long component with an irregular contour.
    is_word = (width >= 1.5 * height) & (height <= 8 * stroke_width) & (perimeters > 2.6 * (width + height))
    candidates = np.flatnonzero(has_text_size & has_text_shape)
    candidates = candidates[np.argsort(boxes[candidates, 1], kind="stable")]
    return boxes[candidates[_classify_boxes(boxes[candidates], is_word[candidates])]]


@compile_inline_kernel
def _is_adjacent_character(boxes: FloatArray, i: int, j: int) -> bool:
    """Return whether box `j`, whose top is no higher, can be the character left or right of box `i`."""
    height = boxes[i, 3] - boxes[i, 1]
    other_height = boxes[j, 3] - boxes[j, 1]
    gap = max(boxes[i, 0], boxes[j, 0]) - min(boxes[i, 2], boxes[j, 2])
    is_near = -0.15 * height < gap < MAX_CHARACTER_GAP * max(height, other_height)
    is_aligned = min(abs(boxes[i, 3] - boxes[j, 3]), abs(boxes[i, 1] - boxes[j, 1])) < 0.1 * height + 0.6
    is_wide = max(boxes[i, 2] - boxes[i, 0], boxes[j, 2] - boxes[j, 0]) > 0.35 * height  # not two dashes
    return is_near and is_aligned and is_wide and 0.62 * height < other_height < 1.6 * height


@compile_inline_kernel
def _is_nearby_character(boxes: FloatArray, i: int, j: int) -> bool:
    """Return whether box `j` is as tall as box `i` and near it, as after a dash or on the next line."""
    height = boxes[i, 3] - boxes[i, 1]
    gap = max(boxes[i, 0], boxes[j, 0]) - min(boxes[i, 2], boxes[j, 2])
    return gap < 1.2 * height and 0.82 < (boxes[j, 3] - boxes[j, 1]) / height < 1.22


@compile_kernel
def _classify_boxes(boxes: FloatArray, is_word: BoolArray) -> BoolArray:
    """Return which of `boxes`, of shape (N, 4) and sorted by y0, are text.

    The first pass adds the boxes that form a row to `is_word`. The second adds the boxes near those. Each
    pass sweeps up the page, and each strip keeps a linked list of the visited boxes whose x0 lies in it.
    """
    strip_count = 1
    for i in range(len(boxes)):
        strip_count = max(strip_count, int(boxes[i, 0] / STRIP_WIDTH) + 1)
    is_text = is_word.copy()
    next_in_strip = np.empty(len(boxes), np.int64)
    for is_second_pass in range(2):
        is_seed = is_text.copy()
        strip_heads = np.full(strip_count, -1)
        for i in range(len(boxes) - 1, -1, -1):
            height = boxes[i, 3] - boxes[i, 1]
            max_y0 = boxes[i, 3] + height if is_second_pass else boxes[i, 1] + 0.4 * height
            # These bounds allow for the tallest and longest neighbor across the widest gap.
            min_x0 = boxes[i, 0] - (1.6 * MAX_WORD_LENGTH + 1.2) * height
            max_x0 = boxes[i, 2] + 1.2 * height
            for strip in range(
                max(int(min_x0 / STRIP_WIDTH), 0), min(int(max_x0 / STRIP_WIDTH) + 1, strip_count)
            ):
                j = strip_heads[strip]
                while j >= 0 and boxes[j, 1] <= max_y0:
                    if is_second_pass:
                        is_match = _is_nearby_character(boxes, i, j) and (is_seed[i] or is_seed[j])
                    else:
                        is_match = _is_adjacent_character(boxes, i, j)
                    if is_match:
                        is_text[i] = is_text[j] = True
                    j = next_in_strip[j]
            current_strip = int(boxes[i, 0] / STRIP_WIDTH)
            next_in_strip[i] = strip_heads[current_strip]
            strip_heads[current_strip] = i
    return is_text


@compile_kernel
def _rasterize_text_boxes(text_map: UInt8Array, boxes: FloatArray, axis: int) -> None:
    """Write _TEXT_LEVEL over each box, and _NEAR_TEXT_LEVEL one character further along `axis` each way.

    The margin covers a character that touches a line, and so is not a component of its own.
    """
    map_size: IntArray = np.array([text_map.shape[1], text_map.shape[0]])
    for box in boxes:
        for level in (_NEAR_TEXT_LEVEL, _TEXT_LEVEL):
            margin = (box[3] - box[1]) * 1.1 if level == _NEAR_TEXT_LEVEL else 0.0
            u_start = max(int((box[0] - margin) / CELL_SIZE), 0)
            u_stop = min(int((box[2] + margin) / CELL_SIZE) + 1, map_size[axis])
            v_start = max(int(box[1] / CELL_SIZE), 0)
            v_stop = min(int(box[3] / CELL_SIZE) + 1, map_size[1 - axis])
            for u in range(u_start, u_stop):
                for v in range(v_start, v_stop):
                    row, column = (u, v) if axis else (v, u)
                    text_map[row, column] = max(text_map[row, column], level)
