"""Groups words into lines, and lines into blocks, by their boxes. Text may be horizontal or vertical."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from docspot.jit.decorators import compile_kernel
from docspot.readers.page import TextSpan
from docspot.utils.array_types import FloatArray, IntArray
from docspot.utils.boxes import compute_box_sizes

MIN_TEXT_HEIGHT = 5.5  # px; CAD programs hide attributes by shrinking them to dots
MIN_VERTICAL_ASPECT = 1.15  # height over width; the upright word "11" is about square
MAX_WORD_GAP = 1.2  # text heights; a space is narrower, even in a monospaced font
MAX_LINE_GAP = 1.3  # text heights between two lines of one label; CAD programs leave 0.6 to 1.1
MAX_HEIGHT_RATIO = 1.6  # between two lines of one label; descenders add up to a half
MAX_BLOCK_LINES = 4  # a taller block is a list or a paragraph, and each of its lines stands alone


@dataclass(frozen=True, eq=False)
class TextLayout:
    """The W words of a page. The id of a line or block is the index of one of its words."""

    words: Sequence[str]
    boxes: FloatArray  # shape (W, 4)
    axes: IntArray  # shape (W,); 0 if the word runs along x, and 1 if along y
    heights: FloatArray  # shape (W,); across the word's direction
    line_ids: IntArray  # shape (W,)
    block_ids: IntArray  # shape (W,)

    @classmethod
    def from_spans(cls, spans: Sequence[TextSpan], pixels_per_unit: float) -> TextLayout:
        boxes = np.array([span.box for span in spans])
        return cls.from_words([span.text for span in spans], boxes, pixels_per_unit)

    @classmethod
    def from_words(cls, words: Sequence[str], boxes: FloatArray, pixels_per_unit: float) -> TextLayout:
        """Group the `words` that are large enough to be legible in the page's image."""
        boxes = np.asarray(boxes, float).reshape(-1, 4)
        lengths = np.fromiter(map(len, words), np.intp, len(boxes))
        sizes = compute_box_sizes(boxes)
        is_legible = (
            np.where(lengths > 1, sizes.min(axis=1), sizes.max(axis=1)) * pixels_per_unit >= MIN_TEXT_HEIGHT
        )
        words = list(compress(words, is_legible.tolist()))
        boxes, lengths = np.ascontiguousarray(boxes[is_legible]), lengths[is_legible]
        widths, heights = sizes[is_legible].T
        axes = np.where(lengths > 1, heights > MIN_VERTICAL_ASPECT * widths, -1)
        line_ids, block_ids = _group_words(boxes, axes, np.argsort(boxes[:, 1]))
        # A single character has the direction of its line.
        axes = (np.bincount(line_ids, axes == 1, len(boxes))[line_ids] > 0).astype(np.intp)
        line_counts = np.bincount(block_ids, line_ids == np.arange(len(boxes)), len(boxes))
        block_ids = np.where(line_counts[block_ids] > MAX_BLOCK_LINES, line_ids, block_ids)
        return cls(words, boxes, axes, np.where(axes, widths, heights), line_ids, block_ids)

    def join_words(self, indices: Sequence[int]) -> str:
        """Return the words at `indices` in reading order. Vertical text reads from bottom to top."""
        if len(indices) == 1:
            return self.words[indices[0]]
        boxes = self.boxes[indices].tolist()
        if self.axes[indices].all():
            boxes = [(-y1, x0, -y0, x1) for x0, y0, x1, y1 in boxes]
        keys = []
        line_top = line_bottom = -np.inf
        for (x0, y0, _, y1), index in sorted(zip(boxes, indices, strict=True), key=lambda item: item[0][1]):
            if (y0 + y1) / 2 > line_bottom:
                line_top, line_bottom = y0, y1
            keys.append((line_top, x0, index))
        return " ".join([self.words[index] for _, _, index in sorted(keys)])


@compile_kernel
def find_root(parents: IntArray, node: int) -> int:
    """Return the representative of `node` in the disjoint-set forest `parents`."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@compile_kernel
def _group_words(boxes: FloatArray, axes: IntArray, y_order: IntArray) -> tuple[IntArray, IntArray]:
    """Return each word's line id and block id. `axes` is -1 for a word of unknown direction."""
    lines = np.arange(len(boxes))
    blocks = np.arange(len(boxes))
    for position, i in enumerate(y_order):
        size = boxes[i, 2] - boxes[i, 0] if axes[i] == 1 else boxes[i, 3] - boxes[i, 1]
        max_y0 = boxes[i, 3] + MAX_HEIGHT_RATIO * max(MAX_WORD_GAP, MAX_LINE_GAP) * size
        for j in y_order[position + 1 :]:
            if boxes[j, 1] > max_y0:
                break
            if axes[i] + axes[j] == 1 and min(axes[i], axes[j]) == 0:  # perpendicular
                continue
            u = max(axes[i], axes[j], 0)
            v = 1 - u
            first_height, second_height = boxes[i, v + 2] - boxes[i, v], boxes[j, v + 2] - boxes[j, v]
            min_height, max_height = min(first_height, second_height), max(first_height, second_height)
            gap_along = max(boxes[i, u], boxes[j, u]) - min(boxes[i, u + 2], boxes[j, u + 2])
            if gap_along > MAX_WORD_GAP * max_height:
                continue
            gap_across = max(boxes[i, v], boxes[j, v]) - min(boxes[i, v + 2], boxes[j, v + 2])
            min_length = min(boxes[i, u + 2] - boxes[i, u], boxes[j, u + 2] - boxes[j, u])
            is_same_line = gap_across < -min_height / 2
            is_next_line = gap_along < -min_length / 2 and gap_across <= MAX_LINE_GAP * max_height
            if is_same_line:
                lines[find_root(lines, i)] = find_root(lines, j)
            if is_same_line or (is_next_line and max_height <= MAX_HEIGHT_RATIO * min_height):
                blocks[find_root(blocks, i)] = find_root(blocks, j)
    for i in range(len(boxes)):
        lines[i] = find_root(lines, i)
        blocks[i] = find_root(blocks, i)
    return lines, blocks
