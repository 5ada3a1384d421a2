"""A sliding-window search for instances whose pairs were all corrupted by blur or clutter.

It starts from a detection, so scale and intensity are known. The template is tested at every pixel, in each
axis-aligned orientation, one tile at a time. The page is clipped to the detection's intensity, so that a
black line across a faint instance costs little.
"""

from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.jit.simd import (
    LANE_COUNT,
    SimdVector,
    count_trailing_zeros,
    load,
    store,
    to_bitmask,
    to_int32,
    where,
)
from docspot.spotting.page_index.indexed_page import IndexedPage
from docspot.spotting.page_index.tiles import PackedImage
from docspot.spotting.proposal.pose_nms import LOCATION_RADIUS, suppress_poses
from docspot.spotting.template.model import Template
from docspot.spotting.template.sample_points import sample_farthest_points
from docspot.spotting.verification.edge_search import to_int64
from docspot.spotting.verification.residuals import CORRELATION_WEIGHT_PLANE, IMAGE_PLANE
from docspot.utils.affine import SQUARE_SYMMETRIES, transform_points
from docspot.utils.array_types import Array, FloatArray, GrayImage, IntArray
from docspot.utils.image import resize_to_size

if TYPE_CHECKING:  # not followed by the kernel cache, so editing a threshold recompiles nothing
    from docspot.spotting.config import DenseSearchConfig

TILE_SIZE = 512  # positions along each side of a tile; its arrays fit in the CPU cache
POINT_COUNT = 48  # on the template's foreground, and as many on its background
PREFILTER_POINT_COUNT = 24  # the first foreground points; a position needs foreground under all but five
_ROWS_PER_WORD = 32  # the prefilter tests one row with each bit of an int32


class _ScanThresholds(NamedTuple):
    """Thresholds in levels of the page's foreground, from 0 to 255."""

    min_foreground: int  # of a pixel under a prefilter point
    min_contrast: int  # the sum under the foreground points, less the sum under the background points


def run_dense_search(
    template: Template, page: IndexedPage, scale: float, intensity: float, config: DenseSearchConfig
) -> tuple[FloatArray, FloatArray]:
    """Find every axis-aligned pose at which the page resembles the template.

    Args:
        template: The symbol.
        page: The page to search.
        scale: Page pixels per template pixel.
        intensity: The stroke intensity of the instances, from 0 to 255.
        config: The thresholds.

    Returns:
        The poses, with shape (N, 6), and their costs, with shape (N,). An instance has several adjacent ones.
    """
    center = np.array(page.shape[::-1], np.float32) / 2
    center_pose = np.array([[scale, 0, center[0], 0, scale, center[1]]], np.float32)
    ((_, image, pyramid_factor),) = page.tiles.load_around_poses(center_pose, center / np.float32(scale))
    factor = max(int(template.effective_size * scale / pyramid_factor / config.min_symbol_size), 1)
    pixel_size = pyramid_factor * factor

    orientations = _list_distinct_orientations(template, scale)
    points, values = _select_contrast_points(template, scale / pixel_size)
    thresholds = _ScanThresholds(
        int(config.min_foreground * intensity * values[:PREFILTER_POINT_COUNT].mean()),
        int(config.min_contrast * intensity * (values[:POINT_COUNT].sum() - values[POINT_COUNT:].sum())),
    )
    offsets = np.rint(transform_points(orientations, points) / scale).astype(np.int64)
    margin = int(abs(offsets).max())
    flat_offsets = offsets @ (1, TILE_SIZE + 2 * margin)

    parts = [np.empty((0, 4), np.int64)]
    for top, left in product(*(range(0, side // factor, TILE_SIZE) for side in image.shape)):
        tile = _read_tile(image, left - margin, top - margin, TILE_SIZE + 2 * margin, factor, int(intensity))
        if tile.max() > thresholds.min_foreground:
            parts.append(_scan_tile(tile, margin, flat_offsets, thresholds) + np.array([0, left, top, 0]))
    responses = np.concatenate(parts)
    poses = orientations[responses[:, 0]]
    poses[:, [2, 5]] = (responses[:, 1:3] + 0.5) * pixel_size
    return poses, -responses[:, 3].astype(np.float32)


def _list_distinct_orientations(template: Template, scale: float) -> FloatArray:
    """Return the axis-aligned poses at the origin, with shape (R, 6), less those equal by symmetry."""
    poses = np.pad(SQUARE_SYMMETRIES * np.float32(scale), ((0, 0), (0, 0), (0, 1))).reshape(-1, 6)
    costs = np.zeros(len(poses), np.float32)
    radius = LOCATION_RADIUS * template.size
    return poses[suppress_poses(poses, costs, template.symmetries, radius, len(poses)).indices]


def _read_tile(image: PackedImage, left: int, top: int, side: int, factor: int, intensity: int) -> GrayImage:
    """Return a square of `image`, clipped to `intensity` and downsampled by `factor`.

    `left`, `top` and `side` are in downsampled pixels. The result is 0 outside `image`.
    """
    tile: Array = np.zeros((side * factor, side * factor), np.uint8)
    _copy_clipped(image, left * factor, top * factor, intensity, tile)
    return resize_to_size(tile, (side, side))


@compile_kernel
def _copy_clipped(image: PackedImage, left: int, top: int, intensity: int, tile: GrayImage) -> None:
    """Copy the part of `image` under `tile`, whose first pixel is at (`left`, `top`), up to `intensity`."""
    start, stop = max(left, 0), min(left + tile.shape[1], image.shape[1])
    for y in range(max(top, 0), min(top + len(tile), len(image))):
        source, target = image[y, start:stop], tile[y - top, start - left :]
        for x in range(len(source)):
            target[x] = min(np.uint8(source[x]), np.uint8(intensity))


def _select_contrast_points(template: Template, scale: float) -> tuple[FloatArray, FloatArray]:
    """Select foreground points, then background points, on the template resized by `scale`.

    Returns:
        The integer offsets from the center, with shape (2 * POINT_COUNT, 2), and the template's values at
        them, from 0 to 1.
    """
    half_size = np.ceil(template.origin * scale).astype(int)
    matrix = np.column_stack([np.eye(2) * scale, half_size - (template.origin - 0.5) * scale])
    planes = np.dstack([template.planes[IMAGE_PLANE], template.planes[CORRELATION_WEIGHT_PLANE]])
    planes = cv2.GaussianBlur(planes, (0, 0), 0.4 / scale)
    values, weights = cv2.warpAffine(planes, matrix, tuple(2 * half_size + 1)).reshape(-1, 2).T
    pixel_grid = np.mgrid[: 2 * half_size[1] + 1, : 2 * half_size[0] + 1][::-1]
    offsets = (pixel_grid.reshape(2, -1).T - half_size).astype(np.float32)

    def select_indices(priorities: FloatArray) -> IntArray:
        eligible = np.flatnonzero(priorities >= 0.25 * priorities.max())
        count = min(POINT_COUNT, len(eligible))
        selected = eligible[sample_farthest_points(offsets[eligible], priorities[eligible], count)]
        return np.resize(selected, POINT_COUNT)

    indices = np.r_[select_indices(weights * values**2), select_indices(weights * (1 - values) ** 4)]
    return offsets[indices], values[indices].astype(np.float32)


@compile_kernel
def _scan_tile(tile: GrayImage, margin: int, flat_offsets: IntArray, thresholds: _ScanThresholds) -> IntArray:
    """Find the positions of `tile` that pass the prefilter and have enough contrast.

    Args:
        tile: TILE_SIZE pixels square, with `margin` more on each side.
        margin: The largest offset along an axis.
        flat_offsets: Shape (orientations, 2 * POINT_COUNT). They index `tile.flat`.
        thresholds: Of the prefilter and the contrast.

    Returns:
        Shape (N, 4): the orientation's index, x and y without the margin, and the contrast.
    """
    side = len(tile)
    pixels = tile.reshape(-1)
    words = np.zeros((side + 1) * side, np.int32)
    _pack_background_bits(tile, thresholds.min_foreground, words)
    lane_words = np.empty(LANE_COUNT, np.int32)
    responses = [(0, 0, 0, 0)][:0]
    for top in range(0, TILE_SIZE, _ROWS_PER_WORD):
        for left in range(0, TILE_SIZE, LANE_COUNT):
            start = (top + margin) * side + left + margin
            for orientation in range(len(flat_offsets)):
                rejected = _find_rejected_positions(words, start, flat_offsets, orientation)
                if not to_bitmask(rejected != -1):
                    continue
                store(lane_words, 0, rejected)
                for lane in range(LANE_COUNT):
                    rows = ~np.int64(lane_words[lane]) & (1 << _ROWS_PER_WORD) - 1
                    while rows:
                        row = count_trailing_zeros(rows)
                        rows &= rows - 1
                        contrast = _sum_contrast(pixels, start + row * side + lane, flat_offsets, orientation)
                        if contrast > thresholds.min_contrast:
                            responses.append((orientation, left + lane, top + row, contrast))
    result = np.empty((len(responses), 4), np.int64)
    for n, response in enumerate(responses):
        result[n, 0], result[n, 1], result[n, 2], result[n, 3] = response
    return result


@compile_inline_kernel
def _pack_background_bits(tile: GrayImage, min_foreground: int, words: IntArray) -> None:
    """Set bit `k` of the word at each pixel's flat index if the pixel `k` rows below it is background.

    `words` has a zeroed row more than `tile`.
    """
    side = len(tile)
    for y in range(side - 1, -1, -1):
        for step in range(0, side, LANE_COUNT):
            i = y * side + min(step, side - LANE_COUNT)
            store(words, i, load(words, i + side) << 1 | where(load(tile, i) > min_foreground, 0, 1))


@compile_inline_kernel
def _find_rejected_positions(
    words: IntArray, start: int, flat_offsets: IntArray, orientation: int
) -> SimdVector:
    """Return a bit for each of LANE_COUNT x 32 positions, which is set if six prefilter points are missing.

    `missing_n` is a bit-sliced counter: its bit is set once `n` points of that position are on background.
    """
    missing_1 = missing_2 = missing_3 = missing_4 = missing_5 = missing_6 = to_int32(0)
    for first in range(0, PREFILTER_POINT_COUNT, 6):
        for n in range(first, first + 6):
            is_background = load(words, start + flat_offsets[orientation, n])
            missing_6 = missing_6 | missing_5 & is_background
            missing_5 = missing_5 | missing_4 & is_background
            missing_4 = missing_4 | missing_3 & is_background
            missing_3 = missing_3 | missing_2 & is_background
            missing_2 = missing_2 | missing_1 & is_background
            missing_1 = missing_1 | is_background
        if not to_bitmask(missing_6 != -1):
            break
    return missing_6


@compile_inline_kernel
def _sum_contrast(pixels: Array, center: int, flat_offsets: IntArray, orientation: int) -> int:
    """Return the sum of `pixels` under the foreground points, less that under the background points."""
    contrast = 0
    for n in range(POINT_COUNT):
        contrast += to_int64(pixels[np.uint64(center + flat_offsets[orientation, n])])
        contrast -= to_int64(pixels[np.uint64(center + flat_offsets[orientation, POINT_COUNT + n])])
    return contrast
