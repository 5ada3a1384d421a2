"""Labels for the page's segments around a posed template: part of the detected object, or clutter.

The kernels share a float64 array `segments` with one row for each nearby segment: its endpoints x0, y0, x1,
y1 in template pixels from the symbol's center, then its half width, its text flag and its label.
"""

import math

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.jit.simd import (
    LANE_COUNT,
    count_trailing_zeros,
    load,
    make_ramp,
    maximum,
    minimum,
    store,
    to_bitmask,
    where,
)
from docspot.utils.affine import apply_adjugate, compute_determinant
from docspot.utils.array_types import FloatArray
from docspot.vectorization.node_table import COS, KIND, LENGTH, SEGMENT, SIN, TEXT, WIDTH, X, Y

# Labels. Where segments overlap, the highest applies.
OBJECT_STROKE = 0  # stays in or near the symbol, so it may distinguish another class of symbol
ATTACHED_STROKE = 1  # comes from a distance and ends on the symbol: a wire or a leader
CROSSING_STROKE = 2  # passes through or beside the symbol
TEXT_STROKE = 3

# Columns of `segments`, after the four coordinates.
_HALF_WIDTH = 4
_TEXT_FLAG = 5
_LABEL = 6
SEGMENT_COLUMN_COUNT = 7

MAX_OVERHANG = 0.22  # of the symbol's size: an object stroke extends less far beyond the convex hull
MAX_HULL_GAP = 2.5  # template pixels; a line that stays this far outside the hull is a neighbor's
MAX_STEM_LENGTH = 0.9  # of the symbol's size: a shorter line that starts on it is part of a larger symbol
MIN_FILL_HALF_WIDTH = 2.5  # template pixels; a wider segment is the medial axis of a filled shape
MAX_GLYPH_STROKE_LENGTH = 0.22  # of the symbol's size
MIN_GLYPH_STROKE_COUNT = 5  # this many short extra strokes are text


@compile_kernel
def compute_segment_bounds(node_table: FloatArray) -> FloatArray:
    """Build a two-level bounding box hierarchy over the segments of a page's `node_table`.

    Returns:
        Shape (4, block_count * (LANE_COUNT + 1)), with rows x0, y0, x1, y1 in page pixels: the box of each
        node, then the box of each block of LANE_COUNT nodes. Padding and non-segments have empty boxes.
    """
    node_count = node_table.shape[1]
    block_count = -(-node_count // LANE_COUNT**2) * LANE_COUNT
    padded_count = block_count * LANE_COUNT
    bounds = np.empty((4, padded_count + block_count), np.float32)
    for axis in range(2):
        low, high = bounds[axis], bounds[axis + 2]
        for i in range(0, node_count, LANE_COUNT):
            direction = load(node_table, (COS + axis) * node_count + i)
            half_extent = direction * load(node_table, LENGTH * node_count + i) * 0.5
            is_segment = load(node_table, KIND * node_count + i) == SEGMENT
            half_extent = where(is_segment, maximum(half_extent, 0 - half_extent), -np.inf)
            store(low, i, load(node_table, (X + axis) * node_count + i) - half_extent)
            store(high, i, load(node_table, (X + axis) * node_count + i) + half_extent)
        for i in range(node_count, padded_count):
            low[i], high[i] = np.inf, -np.inf
        for block in range(block_count):
            block_low, block_high = np.float32(np.inf), np.float32(-np.inf)
            for lane in range(LANE_COUNT):
                index = np.uint64(block * LANE_COUNT + lane)
                block_low, block_high = min(block_low, low[index]), max(block_high, high[index])
            low[padded_count + block], high[padded_count + block] = block_low, block_high
    return bounds


@compile_inline_kernel
def _find_nearby_boxes(bounds: FloatArray, start: int, x: float, y: float, radius: float) -> int:
    """Return a bitmask of the LANE_COUNT boxes from `start` within `radius` of (x, y) on both axes."""
    stride = bounds.shape[1]
    x_distance = maximum(load(bounds, start) - x, x - load(bounds, 2 * stride + start))
    y_distance = maximum(load(bounds, stride + start) - y, y - load(bounds, 3 * stride + start))
    return to_bitmask(maximum(x_distance, y_distance) <= radius)


@compile_inline_kernel
def collect_nearby_segments(
    node_table: FloatArray,
    bounds: FloatArray,
    pose: FloatArray,
    downsample_factor: float,
    radius: float,
    segments: FloatArray,
) -> int:
    """Fill `segments` with those within `radius` template pixels of the pose's center, and return the count.

    `bounds` comes from `compute_segment_bounds`. `pose` maps to the page downsampled by `downsample_factor`.
    """
    inverse_determinant = 1 / (compute_determinant(pose) * downsample_factor)
    inverse_scale = math.sqrt(abs(inverse_determinant / downsample_factor))
    center_x, center_y = pose[2] * downsample_factor, pose[5] * downsample_factor
    page_radius = radius / inverse_scale
    block_count = bounds.shape[1] // (LANE_COUNT + 1)
    count = 0
    for first_block in range(0, block_count, LANE_COUNT):
        block_mask = _find_nearby_boxes(
            bounds, block_count * LANE_COUNT + first_block, center_x, center_y, page_radius
        )
        while block_mask:
            block = first_block + count_trailing_zeros(block_mask)
            block_mask &= block_mask - 1
            node_mask = _find_nearby_boxes(bounds, block * LANE_COUNT, center_x, center_y, page_radius)
            while node_mask and count < len(segments):
                node = block * LANE_COUNT + count_trailing_zeros(node_mask)
                node_mask &= node_mask - 1
                dx, dy = node_table[X, node] - center_x, node_table[Y, node] - center_y
                half_length = node_table[LENGTH, node] * 0.5
                for end in range(2):
                    x = dx + (2 * end - 1) * half_length * node_table[COS, node]
                    y = dy + (2 * end - 1) * half_length * node_table[SIN, node]
                    u, v = apply_adjugate(pose, x, y)
                    segments[count, 2 * end] = u * inverse_determinant
                    segments[count, 2 * end + 1] = v * inverse_determinant
                half_width = min(node_table[WIDTH, node] / 2, 3 * half_length)
                segments[count, _HALF_WIDTH] = half_width * inverse_scale
                segments[count, _TEXT_FLAG] = node_table[TEXT, node]
                # A long diagonal can have a nearby box and still pass at a distance.
                count += abs(dx * node_table[SIN, node] - dy * node_table[COS, node]) <= page_radius
    return count


@compile_inline_kernel
def _is_smooth_joint(segments: FloatArray, i: int, j: int) -> bool:
    """Return whether segments `i` and `j` meet end to end at a small angle, as the pieces of a curve do."""
    for end_i in range(0, 4, 2):
        for end_j in range(0, 4, 2):
            x_gap = abs(segments[i, end_i] - segments[j, end_j])
            if x_gap + abs(segments[i, end_i + 1] - segments[j, end_j + 1]) < 2.5:
                in_x = segments[i, end_i] - segments[i, 2 - end_i]
                in_y = segments[i, end_i + 1] - segments[i, 3 - end_i]
                out_x = segments[j, 2 - end_j] - segments[j, end_j]
                out_y = segments[j, 3 - end_j] - segments[j, end_j + 1]
                dot_product = in_x * out_x + in_y * out_y
                norms = math.sqrt((in_x * in_x + in_y * in_y) * (out_x * out_x + out_y * out_y))
                return bool(dot_product > 0.75 * norms)
    return False


@compile_inline_kernel
def _compute_midpoint(segments: FloatArray, i: int) -> tuple[float, float]:
    return (segments[i, 0] + segments[i, 2]) / 2, (segments[i, 1] + segments[i, 3]) / 2


@compile_inline_kernel
def _compute_squared_length(segments: FloatArray, i: int) -> float:
    return (segments[i, 2] - segments[i, 0]) ** 2 + (segments[i, 3] - segments[i, 1]) ** 2


@compile_inline_kernel
def _get_hull_distance(x: float, y: float, hull_distances: FloatArray, origin: FloatArray) -> float:
    """Return the distance from (x, y) to the symbol's convex hull, extrapolated beyond `hull_distances`."""
    column = min(max(x + origin[0], 0.0), hull_distances.shape[1] - 1.0)
    row = min(max(y + origin[1], 0.0), hull_distances.shape[0] - 1.0)
    return hull_distances[int(row), int(column)] + abs(x + origin[0] - column) + abs(y + origin[1] - row)


@compile_inline_kernel
def label_segments(
    segments: FloatArray, hull_distances: FloatArray, origin: FloatArray, symbol_size: float
) -> None:
    """Label each smooth chain of `segments` by where it ends. A polyline's segments must be consecutive.

    `hull_distances` is the template's plane of that name, and `origin` the symbol's center in it.
    """
    start = 0
    while start < len(segments):
        stop = start + 1
        while stop < len(segments) and _is_smooth_joint(segments, stop - 1, stop):
            stop += 1
        max_distance = chain_length = 0.0
        min_distance = min_endpoint_distance = np.inf
        for i in range(start, stop):
            chain_length += math.sqrt(_compute_squared_length(segments, i))
            x, y = _compute_midpoint(segments, i)
            midpoint_distance = _get_hull_distance(x, y, hull_distances, origin)
            for end in range(0, 4, 2):
                distance = _get_hull_distance(segments[i, end], segments[i, end + 1], hull_distances, origin)
                max_distance = max(max_distance, distance)
                min_distance = min(min_distance, distance, midpoint_distance)
                if stop - start == 1:
                    min_endpoint_distance = min(min_endpoint_distance, distance)
        is_contained = max_distance < MAX_OVERHANG * symbol_size and min_distance < MAX_HULL_GAP
        label = OBJECT_STROKE if is_contained else CROSSING_STROKE
        if label == CROSSING_STROKE and min_endpoint_distance < 1.5:
            label = OBJECT_STROKE if chain_length < MAX_STEM_LENGTH * symbol_size else ATTACHED_STROKE
        for i in range(start, stop):
            x, y = _compute_midpoint(segments, i)
            midpoint_distance = _get_hull_distance(x, y, hull_distances, origin)
            is_filled = segments[i, _HALF_WIDTH] > MIN_FILL_HALF_WIDTH
            if segments[i, _TEXT_FLAG] > 0:
                segments[i, _LABEL] = TEXT_STROKE
            elif label == OBJECT_STROKE and is_filled and midpoint_distance > 1:
                segments[i, _LABEL] = CROSSING_STROKE  # a wall or a pier against the outside of the symbol
            else:
                segments[i, _LABEL] = label
        start = stop


@compile_inline_kernel
def label_touching_text(
    segments: FloatArray,
    hull_distances: FloatArray,
    template_image: FloatArray,
    origin: FloatArray,
    symbol_size: float,
) -> None:
    """Relabel short object strokes that the template lacks as text, if there are many of them.

    The first pass counts them, and the second relabels them.
    """
    for should_relabel in range(2):
        stroke_count = 0
        for i in range(len(segments)):
            x, y = _compute_midpoint(segments, i)
            is_short = _compute_squared_length(segments, i) < (MAX_GLYPH_STROKE_LENGTH * symbol_size) ** 2
            if (
                segments[i, _LABEL] != OBJECT_STROKE
                or not is_short
                or segments[i, _HALF_WIDTH] == 0
                or _get_hull_distance(x, y, hull_distances, origin) > 0
            ):
                continue
            if template_image[int(y + origin[1]), int(x + origin[0])] < 0.3:
                stroke_count += i == 0 or not _is_smooth_joint(segments, i - 1, i)
                segments[i, _LABEL] = TEXT_STROKE if should_relabel else OBJECT_STROKE
        if stroke_count < MIN_GLYPH_STROKE_COUNT:
            return


@compile_inline_kernel
def rasterize_labels(
    segments: FloatArray, origin: FloatArray, height: int, width: int, labels: FloatArray
) -> None:
    """Draw the label of each clutter segment into `labels`, and set all other pixels to OBJECT_STROKE.

    `labels` is the template's flattened (height, width) grid, followed by LANE_COUNT items of padding.
    """
    for i in range(len(labels)):
        labels[i] = OBJECT_STROKE
    for i in range(len(segments)):
        label = segments[i, _LABEL]
        radius = segments[i, _HALF_WIDTH] + 1.6
        radius += 0.6 * max(radius - 5, 0.0)  # the corners of a wall or pier lie farther from its medial axis
        if label == OBJECT_STROKE:
            continue
        x, y = segments[i, 0] + origin[0] - 0.5, segments[i, 1] + origin[1] - 0.5
        dx, dy = segments[i, 2] - segments[i, 0], segments[i, 3] - segments[i, 1]
        inverse_norm = 1 / (dx * dx + dy * dy + 1e-6)
        top = max(int(min(y, y + dy) - radius), 0)
        bottom = min(int(max(y, y + dy) + radius) + 1, height)
        left = max(int(min(x, x + dx) - radius), 0)
        right = min(int(max(x, x + dx) + radius) + 1, width)
        for first_column in range(left, right, LANE_COUNT):
            columns = make_ramp(first_column)
            x_offset = columns - x
            lane_labels = where(columns < width, label, OBJECT_STROKE)
            for row in range(top, bottom):
                # The nearest point of the segment, as a fraction of its length.
                fraction = minimum(
                    maximum(x_offset * (dx * inverse_norm) + (row - y) * dy * inverse_norm, 0), 1
                )
                x_gap, y_gap = x_offset - fraction * dx, (row - y) - fraction * dy
                covered = where(x_gap * x_gap + y_gap * y_gap < radius * radius, lane_labels, OBJECT_STROKE)
                index = row * width + first_column
                store(labels, index, maximum(load(labels, index), covered))
