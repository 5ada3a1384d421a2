"""Reads a page that is too large for one image in tiles."""

import math
from collections.abc import Callable

import numpy as np

from docspot.readers.page import (
    Page,
    PageSize,
    PixelSize,
    PixelWindow,
    compute_tiled_size,
    compute_working_size,
)
from docspot.utils.array_types import GrayImage
from docspot.utils.compressed_image import CompressedImage
from docspot.utils.image import resize_to_size, scale_size

READ_TILE_SIDE = 6144  # px; 113 MB as RGB
MIN_DOWNSAMPLED_DPI = 300  # a page that exceeds a single image is downsampled to this before it is tiled


def select_pixel_size(width: float, height: float, dpi: float) -> tuple[PixelSize, float]:
    """Return the working size of a page of `width` x `height` pixels at `dpi`, and its scale, at most 1.

    The page needs tiles if that scale exceeds the scale from `compute_working_size`.
    """
    tiled_scale = min(compute_tiled_size(width, height)[1], MIN_DOWNSAMPLED_DPI / dpi)
    scale = max(compute_working_size(width, height)[1], tiled_scale)
    return scale_size((width, height), scale), scale


def compute_overview_factor(width: int, height: int) -> int:
    """Return the smallest power of two by which `width` x `height` pixels shrink to a single image."""
    return 1 << math.ceil(-math.log2(compute_working_size(width, height)[1]))


def create_oversized_page(
    pixel_size: PixelSize, dpi: float | None, size: PageSize, read_window: Callable[[PixelWindow], GrayImage]
) -> Page:
    """Return a page with `oversized_image`, and an overview that is downsampled by a power of two.

    Args:
        pixel_size: The width and height in working pixels, within the limits of `compute_tiled_size`.
        dpi: The resolution at `pixel_size`.
        size: The width and height in page units.
        read_window: Returns a window of the page at `pixel_size`.
    """
    width, height = pixel_size
    factor = compute_overview_factor(width, height)
    image = CompressedImage((height, width), 255)
    overview = np.empty((-(-height // factor), -(-width // factor)), np.uint8)
    for rows, columns in image.iter_windows(READ_TILE_SIDE):
        tile = read_window((columns.start, rows.start, columns.stop, rows.stop))
        image[rows, columns] = tile
        target = overview[
            tuple(slice(axis.start // factor, -(-axis.stop // factor)) for axis in (rows, columns))
        ]
        target[:] = resize_to_size(tile, (target.shape[1], target.shape[0]))
    return Page(overview, size, dpi, oversized_image=image)
