"""The classifier's input: the page in the template's frame, sampled finely at the center and coarsely around.

A patch has PATCH_SIZE x PATCH_SIZE cells. Each is pooled from a finer grid, so thin lines remain visible.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.jit.simd import LANE_COUNT, load, maximum, minimum, store, to_float32
from docspot.spotting.page_index.tiles import PackedImage
from docspot.spotting.verification.alignment import STROKE_INTENSITY, STROKE_OFFSET
from docspot.spotting.verification.edge_search import compute_step_length, sample_grid
from docspot.spotting.verification.residuals import MAX_DILATION
from docspot.utils.array_types import Array, FloatArray, GrayImage, UInt8Array
from docspot.utils.image import make_square_kernel

PATCH_SIZE = 40
CELL_COUNT = PATCH_SIZE * PATCH_SIZE

# The template's channels.
TEMPLATE_CHANNEL = 0
WEIGHTED_TEMPLATE_CHANNEL = 1  # times the foreground weight
CROP_MASK_CHANNEL = 2  # the area that the crop covers
# The detection's channels.
PAGE_CHANNEL = 3
POSITIVE_DIFFERENCE_CHANNEL = 4  # page minus template, where positive
NEGATIVE_DIFFERENCE_CHANNEL = 5  # template minus page, where positive
EXTRA_CHANNEL = 6  # the positive difference that no small shift of a line explains
MISSING_CHANNEL = 7  # the same for the negative difference
CHANNEL_COUNT = 8

INNER_EXTENT = 1.3  # half extent of the linear part of the grid, in half sides of the symbol
OUTER_EXTENT = 0.6  # the coarse margin around it, in halves of the symbol's longer side
MIN_ASPECT_RATIO = 0.4  # a narrower symbol is sampled as if it had this ratio
CORE_WEIGHT = 0.62  # foreground with a higher weight is the symbol's core
CORE_FOCUS = 0.65  # fraction by which the grid contracts towards the core's box
MAX_LEAD_WIDTH = 0.25  # of the width of that box: narrower foreground at its ends is a lead
MAX_OVERSAMPLING = 4  # grid points along one side of a cell

_DISK_KERNELS = [
    cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2) for radius in range(MAX_DILATION + 1)
]


@dataclass(frozen=True)
class PatchSampler:
    """A template's sampling grid, ordered as the first point of every cell, then the second, and so on."""

    grid: FloatArray  # (2, point count), in template pixels
    planes: UInt8Array  # (n, point count): foreground weight; image eroded by 1, and dilated by 0, 1, ...
    template_cells: UInt8Array  # (PAGE_CHANNEL, CELL_COUNT): the template's channels
    extent: FloatArray  # (2,): half the grid's width and height


def build_dilated_images(image: GrayImage) -> list[Array]:
    """Return `image` dilated by 0 to MAX_DILATION pixels."""
    return [cv2.dilate(image, disk) for disk in _DISK_KERNELS]


def build_patch_sampler(
    dilated_images: list[Array],
    foreground_weights: FloatArray,
    crop_mask: GrayImage,
    origin: FloatArray,
    half_size: FloatArray,
) -> PatchSampler:
    """Build the sampler of a symbol centered at `origin`, with half width and half height `half_size`."""
    center, half_size = _compute_focus(dilated_images[0], foreground_weights, origin, half_size)
    padded_half_size = np.maximum(half_size, MIN_ASPECT_RATIO * half_size.max())
    cell_size = INNER_EXTENT * half_size.max() / (PATCH_SIZE / 2)
    oversampling = int(np.clip(np.ceil(cell_size / 1.2), 2, MAX_OVERSAMPLING))
    ticks = (np.arange(oversampling * PATCH_SIZE) + 0.5) / (oversampling * PATCH_SIZE / 2) - 1
    coordinates = (
        center[:, None]
        + INNER_EXTENT * padded_half_size[:, None] * ticks
        + OUTER_EXTENT * half_size.max() * ticks**5
    ).astype(np.float32)
    xs, ys = np.meshgrid(*(coordinates + origin[:, None] - np.float32(0.5)))
    eroded_image = cv2.erode(dilated_images[0], _DISK_KERNELS[1])
    images = 255 * crop_mask, (255 * foreground_weights).astype(np.uint8), eroded_image, *dilated_images
    planes = np.stack([cv2.remap(image, xs, ys, cv2.INTER_LINEAR) for image in images])

    def pool_cells(plane: Array) -> FloatArray:
        plane = plane / np.float32(255)
        maxima = cv2.dilate(plane, make_square_kernel(oversampling), anchor=(0, 0))
        means = cv2.resize(plane, (PATCH_SIZE, PATCH_SIZE), interpolation=cv2.INTER_AREA)
        return (means + maxima[::oversampling, ::oversampling]) / 2

    def flatten_grids(grids: Array) -> Array:
        cells = grids.reshape(-1, PATCH_SIZE, oversampling, PATCH_SIZE, oversampling)
        return cells.transpose(0, 2, 4, 1, 3).reshape(len(grids), -1)

    weighted_image = planes[3] * (planes[1] / np.float32(255))
    channels = pool_cells(planes[3]), pool_cells(weighted_image), pool_cells(planes[0])
    return PatchSampler(
        grid=flatten_grids(np.stack(np.meshgrid(*coordinates))),
        planes=flatten_grids(planes[1:].astype(np.uint8)),
        template_cells=np.rint(255 * np.stack(channels)).astype(np.uint8).reshape(-1, CELL_COUNT),
        extent=np.abs(coordinates).max(axis=1),
    )


def extract_patches(
    sampler: PatchSampler, image: PackedImage, poses: FloatArray, alignment_metrics: FloatArray
) -> UInt8Array:
    """Return shape (N, CHANNEL_COUNT, PATCH_SIZE, PATCH_SIZE) for `poses` (N, 6) in pixels of `image`."""
    cells = np.empty((len(poses), CHANNEL_COUNT, CELL_COUNT), np.uint8)
    cells[:, :PAGE_CHANNEL] = sampler.template_cells
    _fill_patches(image, poses, alignment_metrics, sampler.grid, sampler.planes, cells)
    return cells.reshape(len(poses), CHANNEL_COUNT, PATCH_SIZE, PATCH_SIZE)


def _compute_focus(
    image: Array, foreground_weights: FloatArray, origin: FloatArray, half_size: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the center and half size of the finely sampled area. Long leads would take too many cells."""
    core_mask = ((image > 128) & (foreground_weights > CORE_WEIGHT)).astype(np.uint8)
    x, y, *sides = _find_box_without_leads(core_mask)
    if min(sides) < 2:
        return np.zeros(2), half_size
    core_half_size = np.array(sides) / 2
    center = CORE_FOCUS * (np.add((x, y), core_half_size) - origin)
    return center, half_size + CORE_FOCUS * np.minimum(core_half_size - half_size, 0)


def _find_box_without_leads(mask: GrayImage) -> tuple[int, int, int, int]:
    """Return x, y, width and height of `mask` without the lines at its far ends, but at least a square."""
    x, y, width, height = cv2.boundingRect(mask)
    if height > width:
        y, x, height, width = _find_box_without_leads(mask.T.copy())
    elif width:
        spans = len(mask) - mask[::-1].argmax(axis=0) - mask.argmax(axis=0)
        body_columns = np.flatnonzero(mask.any(axis=0) & (spans > MAX_LEAD_WIDTH * height))
        if len(body_columns):
            body_width = max(body_columns[-1] + 1 - body_columns[0], height)
            body_x = (body_columns[0] + body_columns[-1] + 1 - body_width) // 2
            x = min(max(body_x, x), x + width - body_width)
            width = body_width
    return x, y, width, height


@compile_inline_kernel
def _locate_dilation(planes: UInt8Array, dilation: float) -> tuple[int, float]:
    """Return the flat offset of the plane just below `dilation` pixels, and the weight of the next plane."""
    dilation = min(max(dilation, -1.0), MAX_DILATION - 1e-3)
    lower = math.floor(dilation)
    return (2 + lower) * planes.shape[1], dilation - lower


@compile_inline_kernel
def _fill_patch(
    image: PackedImage,
    pose: FloatArray,
    stroke_intensity: float,
    stroke_offset: float,
    grid: FloatArray,
    planes: UInt8Array,
    cells: UInt8Array,
) -> None:
    """Fill the detection's channels of `cells`, which has shape (CHANNEL_COUNT, CELL_COUNT)."""
    point_count = grid.shape[1]
    mean_factor = CELL_COUNT / grid.shape[1]
    tight, tight_weight = _locate_dilation(planes, stroke_offset)
    loose, loose_weight = _locate_dilation(planes, max(stroke_offset, 0.0) + 0.7 * compute_step_length(pose))
    for cell in range(0, CELL_COUNT, LANE_COUNT):
        page_sum = page_max = positive = negative = extra = missing = to_float32(0)
        for i in range(cell, point_count, CELL_COUNT):
            actual = minimum(sample_grid(image, pose, grid, i) * (255 / stroke_intensity), 255)
            expected = (
                load(planes, tight + i) * (1 - tight_weight)
                + load(planes, tight + point_count + i) * tight_weight
            )
            allowed = (
                load(planes, loose + i) * (1 - loose_weight)
                + load(planes, loose + point_count + i) * loose_weight
            )
            page_sum = page_sum + actual
            page_max = maximum(page_max, actual)
            positive = positive + maximum(actual - expected, 0)
            negative = negative + maximum(expected - actual, 0)
            extra = maximum(extra, actual - allowed)
            missing = maximum(missing, (expected - 2 * actual) * load(planes, i))
        pooled = (
            (page_sum * mean_factor + page_max) * 0.5,
            positive * mean_factor,
            negative * mean_factor,
            extra,
            missing * (1 / 255),
        )
        for channel in range(CHANNEL_COUNT - PAGE_CHANNEL):
            store(cells, (PAGE_CHANNEL + channel) * CELL_COUNT + cell, pooled[channel] + 0.5)


@compile_kernel
def _fill_patches(
    image: PackedImage,
    poses: FloatArray,
    alignment_metrics: FloatArray,
    grid: FloatArray,
    planes: UInt8Array,
    cells: UInt8Array,
) -> None:
    for row in range(len(poses)):
        intensity = np.float64(alignment_metrics[row, STROKE_INTENSITY])
        stroke_offset = np.float64(alignment_metrics[row, STROKE_OFFSET])
        _fill_patch(image, poses[row], intensity, stroke_offset, grid, planes, cells[row])
