"""Reads the image that the index stores of a page, so that no source file is needed."""

import math

import numpy as np

from docspot.spotting.page_index.tiles import MAX_PYRAMID_LEVEL, TilePyramid
from docspot.storage.page_repository import PageRepository
from docspot.storage.schema import TILES_BLOB
from docspot.utils.array_types import Box, GrayImage


def read_reduced_image(
    repository: PageRepository, page_id: int, min_side: int, region: Box = (0, 0, 1, 1)
) -> tuple[GrayImage, Box]:
    """Read a region of a page, downsampled by a power of two.

    Args:
        repository: The index.
        page_id: The page.
        min_side: In px. The region's longer side is not reduced below it.
        region: In fractions of the page's width and height, from 0 to 1.

    Returns:
        The image, and the region that it covers after rounding to whole pixels.
    """
    blob = repository.read_blob(page_id, TILES_BLOB)
    if blob is None:
        raise repository.build_missing_page_error()
    pyramid = TilePyramid(blob)
    page_extent = np.array(pyramid.shape[::-1])
    low, high = np.reshape(region, (2, 2)) * page_extent
    factor = 2 ** min(int(math.log2(max((high - low).max() / min_side, 1))), MAX_PYRAMID_LEVEL)
    (x0, y0), (x1, y1) = np.floor(low / factor).astype(int), np.ceil(high / factor).astype(int)
    center_x, center_y = (low + high) / 2
    pose = np.array([[factor, 0, center_x, 0, factor, center_y]], np.float32)
    ((_, image, _),) = pyramid.load_around_poses(pose, ((high - low) / (2 * factor)).astype(np.float32))
    left, top, right, bottom = (factor * np.array([x0, y0, x1, y1]) / np.tile(page_extent, 2)).tolist()
    return ~image[y0:y1, x0:x1].astype(np.uint8), (left, top, right, bottom)
