"""The centerlines of a sheet's strokes, and the test of whether another sheet has a stroke there.

A pen's weight changes a stroke's outline but not its centerline, so comparing the centerlines of one sheet
with the strokes of the other ignores line weight.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import cv2
import numpy as np

from docspot.utils.array_types import Array, BoolArray, FloatArray, GrayImage, IntArray, UInt8Array
from docspot.utils.image import make_square_kernel

# A stroke must pass the stricter test to have a centerline, and only the looser one to match a centerline.
MIN_STROKE_INTENSITY = 28  # of 255
_CORE_FRACTION = 0.55  # of the local maximum
_FRINGE_FRACTION = 0.3
_LOCAL_MAXIMUM_SIZE = 5  # px
_CELL_SIZE = 16  # px; holds a glyph of small text
_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)], np.float32)
_CELL_SHIFTS = np.array(sorted(product(range(-2, 3), repeat=2), key=np.linalg.norm), np.float32)  # px


@dataclass(frozen=True, eq=False)
class Centerlines:
    """The N centerline pixels of a stroke image, and the masks against which another sheet's are tested."""

    image: GrayImage
    points: FloatArray  # shape (N, 2); pixel centers, sorted by y
    radii: UInt8Array  # shape (N,); px to the background, which is 1 on a thin line
    mask: UInt8Array  # 255 on strokes, 1 within a pixel of them, else 0; has a border of 1 px

    @classmethod
    def extract(cls, image: GrayImage) -> Self:
        """Extract the centerlines of a stroke image: the local maxima of its strokes' distance transform."""
        levels = np.arange(256)
        maxima: Array = cv2.dilate(image, make_square_kernel(_LOCAL_MAXIMUM_SIZE))
        core_levels = np.maximum(_CORE_FRACTION * levels, MIN_STROKE_INTENSITY).astype(np.uint8)
        core: Array = cv2.LUT(maxima, core_levels)
        cv2.compare(image, core, cv2.CMP_GT, dst=core)
        radii: Array = cv2.distanceTransform(core, cv2.DIST_L1, 3, dstType=cv2.CV_8U)
        is_peak: Array = cv2.dilate(radii, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
        cv2.compare(radii, is_peak, cv2.CMP_EQ, dst=is_peak)
        indices = np.flatnonzero(np.logical_and(is_peak, core, out=core.view(bool)))
        rows, columns = np.divmod(indices, image.shape[1])

        cv2.LUT(maxima, (_FRINGE_FRACTION * levels).astype(np.uint8), dst=maxima)
        cv2.compare(image, maxima, cv2.CMP_GT, dst=maxima)
        neighborhood: Array = cv2.dilate(maxima, make_square_kernel(3), dst=is_peak)
        neighborhood &= 1
        maxima |= neighborhood
        mask = np.pad(maxima, 1)
        points = np.column_stack([columns, rows]).astype(np.float32) + 0.5
        return cls(image, points, radii.ravel()[indices], mask)

    @property
    def size(self) -> tuple[int, int]:
        """Return the image's width and height in px."""
        return self.image.shape[1], self.image.shape[0]

    def find_rows_in_box(self, box: Array) -> IntArray:
        """Return the indices of the points inside `box`, shape (4,), in px."""
        start, stop = np.searchsorted(self.points[:, 1], box[1::2].astype(np.float32))
        xs = self.points[start:stop, 0]
        return np.asarray(start + np.flatnonzero((xs >= box[0]) & (xs <= box[2])))

    def match_points(self, points: FloatArray, tolerance: int) -> BoolArray:
        """Return which of `points`, shape (M, 2), lie within `tolerance` px of a stroke. It is at least 1."""
        is_matched = self._sample_mask(points) > 0
        for distance in range(1, tolerance):
            rows = np.flatnonzero(~is_matched)
            is_matched[rows] = self._sample_mask(points[rows, None] + distance * _DIRECTIONS).any(axis=1)
        return is_matched

    def match_points_exactly(self, points: FloatArray) -> BoolArray:
        """Return which of `points`, shape (M, 2), lie on a stroke."""
        return np.asarray(self._sample_mask(points) == 255)

    def match_points_rigidly(self, points: FloatArray) -> BoolArray:
        """Return which of `points`, shape (M, 2), lie on a stroke if each cell may shift by up to 2 px.

        Unlike a tolerance for each point, this tells small digits apart. It suits two plots by one program.
        """
        is_matched = self.match_points_exactly(points)
        if is_matched.all():
            return is_matched
        corner = np.clip(points, 0, self.size)
        cells = (corner // _CELL_SIZE).astype(np.int32) @ np.array([1, self.size[0] // _CELL_SIZE + 1])
        rows = np.flatnonzero(np.isin(cells, cells[~is_matched], kind="table"))
        _, cell_indices = np.unique(cells[rows], return_inverse=True)
        cell_points = points[rows]
        hits = np.array([self.match_points_exactly(cell_points + shift) for shift in _CELL_SHIFTS])
        best_shifts = np.argmax([np.bincount(cell_indices, row) for row in hits], axis=0)
        is_matched[rows] = hits[best_shifts[cell_indices], np.arange(len(rows))]
        return is_matched

    def _sample_mask(self, points: FloatArray) -> Array:
        height, width = self.mask.shape
        columns = (points[..., 0] + 1).clip(0, width - 1).astype(np.int32)
        rows = (points[..., 1] + 1).clip(0, height - 1).astype(np.int32)
        return self.mask.take(rows * width + columns)
