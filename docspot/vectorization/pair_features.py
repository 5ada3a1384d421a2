"""The features and the local frame of a pair of nodes, which is a 2-node subgraph.

Features are invariant to rotation, scale and reflection. The frame holds those, so two matching pairs give
the pose of one drawing on the other.
"""

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.jit.simd import LANE_COUNT, SimdVector, gather, make_ramp, maximum, minimum, sqrt, store, where
from docspot.utils.array_types import FloatArray, IntArray
from docspot.vectorization.node_table import COS, KIND, LENGTH, SEGMENT, SIN, WIDTH, X, Y, build_node_table

FEATURE_NAMES = (  # exported as the edge attributes of GraphML files
    "kinds",  # a code for the kinds of both nodes
    "length_resemblance",  # the smaller length over the larger
    "along",  # the smaller node's offset on the frame's first axis
    "across",  # and on its second axis
    "parallel",  # the cosine of twice the angle between the nodes, scaled
    "slant",  # its sine
    "large_slim",  # the larger node's elongation
    "small_slim",  # the smaller node's elongation
)
FEATURE_COUNT = len(FEATURE_NAMES)
SYMBOLIC_FEATURES = np.array([name == "kinds" for name in FEATURE_NAMES])

# The columns of a frame. FRAME_COS and FRAME_SIN are multiplied by the pair's size in px.
FRAME_COLUMN_COUNT = 5
FRAME_X, FRAME_Y, FRAME_COS, FRAME_SIN, FRAME_HANDEDNESS = range(FRAME_COLUMN_COUNT)

CLIP_RADIUS = 1.5  # lengths of the smaller node: the part of a long segment, each way, that belongs to a pair
MAX_DIRECTED_AXIS_RATIO = 0.85  # a region whose minor over major axis exceeds this has no direction


def describe_pairs(nodes: FloatArray, pairs: IntArray) -> tuple[FloatArray, FloatArray]:
    """Compute the features and frames of `pairs`, which has shape (M, 2) and indexes `nodes`.

    Returns:
        Features of shape (M, FEATURE_COUNT), and frames of shape (M, FRAME_COLUMN_COUNT).
    """
    pair_count = len(pairs)
    features = np.empty((FEATURE_COUNT, pair_count + LANE_COUNT), np.float32)
    frames = np.empty((FRAME_COLUMN_COUNT, pair_count + LANE_COUNT), np.float32)
    fill_pair_descriptors(
        build_node_table(nodes), np.ascontiguousarray(pairs, np.int32), 0, pair_count, features, frames
    )
    return features.T[:pair_count], frames.T[:pair_count]


@compile_inline_kernel
def _gather_row(table: FloatArray, row: int, node_indices: SimdVector) -> SimdVector:
    return gather(table, row * table.shape[1] + node_indices)


@compile_kernel
def fill_pair_descriptors(
    table: FloatArray, pairs: IntArray, start: int, stop: int, features: FloatArray, frames: FloatArray
) -> None:
    """Write the features and frames of `pairs[start:stop]`, and of up to LANE_COUNT more pairs.

    The frame's first axis is the larger node's direction or, if it has none, the smaller node's, or else the
    line between them. Both axes point to the side on which the smaller node lies.

    Args:
        table: A node table.
        pairs: Shape (M, 2), C-contiguous int32. Node indices.
        start: The first pair.
        stop: One past the last pair.
        features: Output of shape (FEATURE_COUNT, M + LANE_COUNT). Pass an empty array to skip features.
        frames: Output of shape (FRAME_COLUMN_COUNT, M + LANE_COUNT).
    """
    for pair_index in range(start, stop, LANE_COUNT):
        offsets = 2 * minimum(make_ramp(pair_index), len(pairs) - 1)
        first = gather(pairs, offsets)
        second = gather(pairs, offsets + 1)
        first_length = _gather_row(table, LENGTH, first)
        second_length = _gather_row(table, LENGTH, second)
        large = where(first_length < second_length, second, first)
        small = where(first_length < second_length, first, second)
        full_length = maximum(first_length, second_length)
        small_length = minimum(first_length, second_length)
        large_kind = _gather_row(table, KIND, large)
        small_kind = _gather_row(table, KIND, small)
        x, y = _gather_row(table, X, small), _gather_row(table, Y, small)
        dx, dy = x - _gather_row(table, X, large), y - _gather_row(table, Y, large)
        is_segment = large_kind == SEGMENT
        ux, uy = _gather_row(table, COS, large), _gather_row(table, SIN, large)
        vx, vy = _gather_row(table, COS, small), _gather_row(table, SIN, small)

        # A lead continues into its wire, so clip the larger segment to the part near the smaller node.
        projection = minimum(maximum(dx * ux + dy * uy, full_length * -0.5), full_length * 0.5)
        clip_start = maximum(projection - CLIP_RADIUS * small_length, full_length * -0.5)
        clip_end = minimum(projection + CLIP_RADIUS * small_length, full_length * 0.5)
        clip_center = where(is_segment, (clip_start + clip_end) * 0.5, 0)
        large_length = where(is_segment, clip_end - clip_start, full_length)
        dx, dy = dx - ux * clip_center, dy - uy * clip_center
        distance = sqrt(dx * dx + dy * dy)

        large_elongation = where(is_segment, 1, 1 - _gather_row(table, WIDTH, large) / full_length)
        small_elongation = where(
            small_kind == SEGMENT, 1, 1 - _gather_row(table, WIDTH, small) / small_length
        )
        is_large_directed = large_elongation >= 1 - MAX_DIRECTED_AXIS_RATIO
        is_small_directed = small_elongation >= 1 - MAX_DIRECTED_AXIS_RATIO
        is_separated = distance > 0.1 * large_length
        ux = where(is_large_directed, ux, where(is_small_directed, vx, where(is_separated, dx / distance, 1)))
        uy = where(is_large_directed, uy, where(is_small_directed, vy, where(is_separated, dy / distance, 0)))
        sign = where(dx * ux + dy * uy < 0, -1.0, 1.0)
        ux, uy = sign * ux, sign * uy
        handedness = where(dy * ux - dx * uy >= 0, 1.0, -1.0)
        size = sqrt(large_length * large_length + small_length * small_length + 2 * distance * distance)
        for row, values in enumerate((x - dx * 0.5, y - dy * 0.5, size * ux, size * uy, handedness)):
            store(frames, row * frames.shape[1] + pair_index, values)
        if not features.size:
            continue

        cos = vx * ux + vy * uy
        sin = handedness * (vy * ux - vx * uy)
        direction_weight = minimum(2.5 * small_elongation, 1)
        feature_values = (
            where(large == small, 16 + large_kind, 4 * large_kind + small_kind),
            small_length / large_length,  # Luqman et al., eq. 1
            1.5 * (dx * ux + dy * uy) / size,
            1.5 * handedness * (dy * ux - dx * uy) / size,
            direction_weight * (cos * cos - 0.5),
            direction_weight * cos * sin,
            large_elongation,
            small_elongation,
        )
        for row, values in enumerate(feature_values):
            store(features, row * features.shape[1] + pair_index, values)
