"""A coarse test of a pose: whether the page has lines of the right orientation under the template's."""

from docspot.jit.decorators import compile_inline_kernel
from docspot.jit.simd import (
    LANE_COUNT,
    MAX_LANE_COUNT,
    gather,
    load,
    maximum,
    minimum,
    reduce_sum,
    to_float32,
    to_int32,
    where,
)
from docspot.spotting.page_index.orientation_maps import (
    BASE_CELL_SIZE,
    MAP_PADDING,
    ORIENTATION_COUNT,
    OrientationMaps,
    select_level,
)
from docspot.utils.affine import apply_pose
from docspot.utils.array_types import FloatArray


@compile_inline_kernel
def approximate_angle(x: float, y: float) -> float:
    """Return the angle of a vector in orientation bins (units of pi / 8), from 0 to 16, within about 0.01."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y))
    angle = ratio * (2.695 - 0.695 * ratio)
    angle = 4 - angle if abs(y) > abs(x) else angle
    angle = 8 - angle if x < 0 else angle
    return 16 - angle if y < 0 else angle


@compile_inline_kernel
def score_orientation_match(
    pose: FloatArray,
    symbol_size: float,
    points: FloatArray,
    maps: OrientationMaps,
    text_penalty: float,
    min_score: float,
) -> float:
    """Return the weighted fraction of `points` that lie on a page line of the same orientation.

    This is the neighbourhood score of Luqman et al. (eq. 4), with position and orientation for adjacency.

    Args:
        pose: Shape (6,), in page pixels.
        symbol_size: In page pixels. It selects the level of `maps`, which must be rasterized.
        points: Shape (4, M). See `select_orientation_points`.
        maps: The page's orientation maps.
        text_penalty: The fraction by which a point counts as missing if it lies only on text.
        min_score: The function returns 0 as soon as the score is unlikely to reach this.
    """
    level = select_level(symbol_size)
    point_count = points.shape[1]
    scale = 1 / (BASE_CELL_SIZE << level)
    offset, column_count, row_count = maps.layout[level, 0], maps.layout[level, 1], maps.layout[level, 2]
    handedness = 1.0 if pose[0] * pose[4] > pose[1] * pose[3] else -1.0
    rotation = approximate_angle(pose[0], pose[3]) + 2 * ORIENTATION_COUNT + 0.5  # positive, for rounding
    missing = to_float32(0)
    for start in range(0, point_count, MAX_LANE_COUNT):  # the same early exits on every processor
        for i in range(start, start + MAX_LANE_COUNT, LANE_COUNT):
            x, y = apply_pose(pose, load(points, i), load(points, point_count + i))
            column = to_int32(minimum(maximum(x * scale + MAP_PADDING, 0), column_count - 1))
            row = to_int32(minimum(maximum(y * scale + MAP_PADDING, 0), row_count - 1))
            unwrapped_bin = to_int32(rotation + handedness * load(points, 2 * point_count + i))
            orientation = unwrapped_bin & ORIENTATION_COUNT - 1
            bits = gather(maps.cells, offset + row * column_count + column) >> orientation
            penalty = where(bits & 1 == 1, 0, where(bits >> ORIENTATION_COUNT & 1 == 1, text_penalty, 1.0))
            missing += penalty * load(points, 3 * point_count + i)
        if reduce_sum(missing) > (1 - min_score) * min(
            0.25 + 1.2 * (start + MAX_LANE_COUNT) / point_count, 1.0
        ):
            return 0.0
    return 1 - reduce_sum(missing)
