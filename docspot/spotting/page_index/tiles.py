"""A page's foreground image as compressed tiles, so that a search decodes only those under its candidates."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np
import zstandard
from numpy.typing import NDArray

from docspot.jit.decorators import compile_gil_kernel, compile_inline_kernel, compile_kernel
from docspot.jit.simd import LANE_COUNT, load, store
from docspot.utils.affine import compute_scale
from docspot.utils.array_types import BoolArray, Box, FloatArray, GrayImage, IntArray, UInt8Array
from docspot.utils.buffer_pool import BufferPool
from docspot.utils.compression import get_decompressor
from docspot.utils.serialization import pack_arrays, unpack_arrays

# A foreground image whose high bytes hold the pixel below, so that one 32-bit load gives a 2 x 2 block.
type PackedImage = NDArray[np.uint16]

TILE_SIZE = 64  # pixels; divisible by 2**MAX_PYRAMID_LEVEL
MAX_PYRAMID_LEVEL = 5  # level n is downsampled by 2**n
GRAY_LEVEL_COUNT = 12  # stored in four bits

# Array names in the stored blob.
_SHAPE_KEY = "shape"
_OFFSETS_KEY = "starts"
_DATA_KEY = "data"

_QUANTIZATION_TABLE = np.round(np.arange(256) * (GRAY_LEVEL_COUNT - 1) / 255).astype(np.uint8)
_QUANTIZATION_STEP = round(256 * 255 / (GRAY_LEVEL_COUNT - 1))  # in units of 1/256 of an 8-bit level
_BYTES_PER_TILE = TILE_SIZE**2 // 2  # each odd row is stored in the high four bits of the row above
_ZSTD_LEVEL = -1  # omits the entropy coding, which is slow to decode
_DECODE_BATCH_SIZE = 128  # tiles
_image_pool = BufferPool()


def pack_image(foreground: GrayImage) -> PackedImage:
    """Return `foreground` as a `PackedImage`, zero-padded to at least 2 x 2 pixels."""
    padding = (0, int(len(foreground) < 2)), (0, int(foreground.shape[1] < 2))
    packed = np.pad(foreground, padding).astype(np.uint16, order="C")
    packed[:-1] |= packed[1:] << 8
    return packed


def encode_tiles(foreground: GrayImage) -> bytes:
    """Quantize `foreground` and compress its tiles in row-major order. An empty tile takes no bytes."""
    compressor = zstandard.ZstdCompressor(level=_ZSTD_LEVEL, write_checksum=False)
    frames: list[bytes] = []
    for top in range(0, foreground.shape[0], TILE_SIZE):
        band = cv2.LUT(foreground[top : top + TILE_SIZE], _QUANTIZATION_TABLE)
        band = np.pad(band, ((0, TILE_SIZE - len(band)), (0, -foreground.shape[1] % TILE_SIZE)))
        nibble_pairs = band[::2] + 16 * band[1::2]
        tiles = (
            nibble_pairs.reshape(TILE_SIZE // 2, -1, TILE_SIZE).swapaxes(0, 1).reshape(-1, _BYTES_PER_TILE)
        )
        frames += (
            compressor.compress(tiles[index].data) if max_value else b""
            for index, max_value in enumerate(tiles.max(axis=1))
        )
    return pack_arrays(
        {
            _SHAPE_KEY: np.array(foreground.shape),
            _OFFSETS_KEY: np.cumsum([0, *map(len, frames)], dtype=np.uint32),
            _DATA_KEY: np.frombuffer(b"".join(frames), np.uint8),
        }
    )


class TilePyramid:
    """The image pyramid of a blob from `encode_tiles`. Tiles are decoded on demand."""

    def __init__(self, blob: bytes) -> None:
        arrays = unpack_arrays(blob)
        height, width = map(int, arrays[_SHAPE_KEY])
        self.shape = height, width
        grid_shape = -(-height // TILE_SIZE), -(-width // TILE_SIZE)
        self._is_decoded = np.zeros((MAX_PYRAMID_LEVEL + 1, *grid_shape), bool)
        self._offsets = arrays[_OFFSETS_KEY]
        self._data = arrays[_DATA_KEY].data
        self._level_images: dict[int, PackedImage] = {}

    def load_around_poses(
        self, poses: FloatArray, half_extent: FloatArray
    ) -> Iterator[tuple[IntArray, PackedImage, float]]:
        """Decode the tiles around each pose, at the level whose pixel size is closest to the template's.

        Args:
            poses: Shape (N, 6), in page pixels.
            half_extent: Shape (2,). The half width and half height to decode, in template pixels.

        Yields:
            For each level in use: the indices of its poses, its image and its downsample factor. The image
            is cleared and reused once this pyramid is garbage-collected.
        """
        requests = _request_tiles(poses, half_extent, self._offsets, self._is_decoded)
        for level, (pose_indices, tile_indices, byte_ranges) in enumerate(requests):
            if not len(pose_indices):
                continue
            image = self._get_level_image(level)
            for start in range(0, len(tile_indices), _DECODE_BATCH_SIZE):
                batch_ranges = byte_ranges[start : start + _DECODE_BATCH_SIZE]
                frames = zstandard.BufferWithSegments(self._data, batch_ranges.data)
                buffers: Any = get_decompressor().multi_decompress_to_buffer(frames)
                tile_bytes = np.frombuffer(bytearray().join(buffers), np.uint8)
                _write_tiles(tile_bytes, tile_indices[start:], TILE_SIZE >> level, image)
            yield pose_indices, image, 2.0**level

    def render_image(self, box: Box | None = None) -> GrayImage:
        """Return `box` (in pixels, clipped to the page; by default the full page), dark on white."""
        height, width = self.shape
        x0, y0, x1, y1 = np.clip(np.round(box or (0, 0, width, height)), 0, [width, height] * 2).astype(int)
        center_pose = np.array([[1, 0, (x0 + x1) / 2, 0, 1, (y0 + y1) / 2]], np.float32)
        ((_, image, _),) = self.load_around_poses(center_pose, np.array([x1 - x0, y1 - y0], np.float32) / 2)
        return ~image[y0:y1, x0:x1].astype(np.uint8)

    def _get_level_image(self, level: int) -> PackedImage:
        if level not in self._level_images:
            is_decoded = self._is_decoded[level]
            tile_size = TILE_SIZE >> level
            shape = is_decoded.shape[0] * tile_size, is_decoded.shape[1] * tile_size
            self._level_images[level] = _image_pool.acquire(self, shape, partial(_clear_tiles, is_decoded))
        return self._level_images[level]


@compile_gil_kernel
def _request_tiles(
    poses: FloatArray, half_extent: FloatArray, offsets: IntArray, is_decoded: BoolArray
) -> list[tuple[IntArray, IntArray, IntArray]]:
    """Find the non-empty tiles around `poses` that are not decoded yet, and set them in `is_decoded`.

    Returns:
        For each level up to the highest in use: the indices of its poses, the indices of its tiles, and the
        tiles' byte offsets and lengths, with shape (tiles, 2).
    """
    levels = np.empty(len(poses), np.int64)
    max_level = -1
    for n, pose in enumerate(poses):
        levels[n] = min(int(math.log2(max(1.5 * compute_scale(pose), 1))), MAX_PYRAMID_LEVEL)
        max_level = max(max_level, levels[n])
    requests: list[tuple[IntArray, IntArray, IntArray]] = []
    for level in range(max_level + 1):
        pose_indices = np.empty(len(poses), np.int64)
        tile_indices = np.empty(len(offsets), np.int64)
        byte_ranges = np.empty((len(offsets), 2), np.uint64)
        pose_count = tile_count = 0
        for n, pose in enumerate(poses):
            if levels[n] != level:
                continue
            pose_indices[pose_count] = n
            pose_count += 1
            for row in _compute_tile_range(pose[3:], half_extent, is_decoded.shape[1]):
                for column in _compute_tile_range(pose[:3], half_extent, is_decoded.shape[2]):
                    tile = row * is_decoded.shape[2] + column
                    if not is_decoded[level, row, column] and offsets[tile + 1] > offsets[tile]:
                        is_decoded[level, row, column] = True
                        tile_indices[tile_count] = tile
                        byte_ranges[tile_count, 0] = offsets[tile]
                        byte_ranges[tile_count, 1] = offsets[tile + 1] - offsets[tile]
                        tile_count += 1
        requests.append((pose_indices[:pose_count], tile_indices[:tile_count], byte_ranges[:tile_count]))
    return requests


@compile_inline_kernel
def _compute_tile_range(pose_row: FloatArray, half_extent: FloatArray, tile_count: int) -> range:
    """Return the tiles covered along one axis. `pose_row` is that axis's three elements of a pose."""
    radius = abs(pose_row[0]) * half_extent[0] + abs(pose_row[1]) * half_extent[1]
    start = max(int((pose_row[2] - radius) / TILE_SIZE), 0)
    stop = min(int((pose_row[2] + radius) / TILE_SIZE) + 1, tile_count)
    return range(start, stop)


@compile_kernel
def _write_tiles(
    tile_bytes: UInt8Array, tile_indices: IntArray, output_size: int, image: PackedImage
) -> None:
    """Dequantize each tile in `tile_bytes`, downsample it to `output_size`, and write it to `image`."""
    tile = np.empty(TILE_SIZE**2, np.uint8)
    for n in range(min(len(tile_indices), len(tile_bytes) // _BYTES_PER_TILE)):
        for row in range(TILE_SIZE // 2):
            for column in range(0, TILE_SIZE, LANE_COUNT):
                nibbles = load(tile_bytes, n * _BYTES_PER_TILE + row * TILE_SIZE + column)
                store(tile, 2 * row * TILE_SIZE + column, (nibbles & 15) * _QUANTIZATION_STEP + 128 >> 8)
                store(
                    tile, (2 * row + 1) * TILE_SIZE + column, (nibbles >> 4) * _QUANTIZATION_STEP + 128 >> 8
                )
        size = TILE_SIZE
        while size > output_size:
            size //= 2
            for row in range(size):
                upper, lower = tile[2 * row * TILE_SIZE :], tile[(2 * row + 1) * TILE_SIZE :]
                target = tile[row * TILE_SIZE :]
                for i in range(size):
                    target[i] = (upper[2 * i] + upper[2 * i + 1] + lower[2 * i] + lower[2 * i + 1] + 2) >> 2
        tile_row, tile_column = divmod(tile_indices[n], image.shape[1] // output_size)
        for row in range(output_size):
            pixels = tile[row * TILE_SIZE :]
            y = tile_row * output_size + row
            image_row = image[y, tile_column * output_size :]
            previous_row = image[y - 1, tile_column * output_size :]
            for i in range(output_size):
                image_row[i] |= pixels[i]
            for i in range(output_size * (y > 0)):
                previous_row[i] |= pixels[i] << 8


@compile_gil_kernel
def _clear_tiles(is_decoded: BoolArray, image: PackedImage) -> None:
    """Zero each decoded tile of `image`, and the row above it, whose high bytes hold its first row."""
    tile_size = len(image) // len(is_decoded)
    for tile_row in range(is_decoded.shape[0]):
        for tile_column in range(is_decoded.shape[1]):
            stop = (tile_row + 1) * tile_size * is_decoded[tile_row, tile_column]
            for y in range(max(tile_row * tile_size - 1, 0), stop):
                image_row = image[y, tile_column * tile_size :]
                for i in range(tile_size):
                    image_row[i] = 0
