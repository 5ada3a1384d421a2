import numpy as np
import pytest

from docspot.spotting.page_index.tiles import (
    GRAY_LEVEL_COUNT,
    MAX_PYRAMID_LEVEL,
    TILE_SIZE,
    TilePyramid,
    encode_tiles,
    pack_image,
)
from tests.support.images import make_pose

MAX_QUANTIZATION_ERROR = 255 / (GRAY_LEVEL_COUNT - 1) / 2 + 0.5


def load_region(pyramid, x=0, y=0, radius=5000, level=0):
    poses = make_pose(x, y, 0, 2**level)[None]
    ((_, image, downsample_factor),) = pyramid.load_around_poses(poses, np.full(2, radius, np.float32))
    assert downsample_factor == 2**level
    return image


def make_noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 300), (TILE_SIZE, TILE_SIZE), (TILE_SIZE + 1, 2 * TILE_SIZE - 1)]
)
def test_encode_tiles_round_trips_to_the_nearest_gray_level(shape):
    foreground = make_noise(*shape)
    pyramid = TilePyramid(encode_tiles(foreground))
    image = (load_region(pyramid) & 255).astype(int)
    assert np.array_equal(load_region(pyramid), pack_image(image))
    assert pyramid.shape == shape
    assert np.abs(image[: shape[0], : shape[1]] - foreground).max() <= MAX_QUANTIZATION_ERROR
    assert image.sum() == image[: shape[0], : shape[1]].sum()


@pytest.mark.parametrize("level", [1, MAX_PYRAMID_LEVEL])
def test_load_around_poses_downsamples_by_block_means(level):
    pyramid = TilePyramid(encode_tiles(np.sort(make_noise(256, 384))))
    factor = 2**level
    expected = (load_region(pyramid) & 255).reshape(256 // factor, factor, -1, factor).mean(axis=(1, 3))
    assert load_region(pyramid, level=level) & 255 == pytest.approx(expected, abs=0.5 * level)


def test_load_around_poses_decodes_only_covered_tiles_and_caches_them():
    pyramid = TilePyramid(encode_tiles(np.full((2 * TILE_SIZE, 3 * TILE_SIZE), 255, np.uint8)))
    load_region(pyramid, 12, 12, 7)
    image = load_region(pyramid, 2 * TILE_SIZE, TILE_SIZE + 7, 5)
    assert (image[::TILE_SIZE, ::TILE_SIZE] > 0).tolist() == [[True, False, False], [False, True, True]]


@pytest.mark.parametrize("level", [0, 2])
def test_tile_pyramid_clears_a_buffer_before_it_is_reused(level):
    foreground = np.zeros((3 * TILE_SIZE, 3 * TILE_SIZE), np.uint8)
    blank_blob = encode_tiles(foreground)
    foreground[TILE_SIZE : 2 * TILE_SIZE, TILE_SIZE:] = 255
    first_pyramid = TilePyramid(encode_tiles(foreground))
    first_image = load_region(first_pyramid, level=level)
    concurrent_pyramid = TilePyramid(blank_blob)
    assert first_image.any()
    assert not load_region(concurrent_pyramid, level=level).any()
    del first_pyramid
    later_pyramid = TilePyramid(blank_blob)
    assert np.shares_memory(load_region(later_pyramid, level=level), first_image)
    assert not first_image.any()
