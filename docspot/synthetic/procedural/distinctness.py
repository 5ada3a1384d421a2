"""The test of whether two designs are distinct classes: a visible part differs, not only its position."""

from typing import Self

import cv2
import numpy as np

from docspot.synthetic.procedural.symbol_generators import SymbolDesign
from docspot.synthetic.shapes import Shape, Stroke, make_line, paint_shape, transform_shape
from docspot.utils.array_types import Array, BoolArray

_RASTER_SIZE = 64  # pixels; the side of the images in which designs are compared
_MIN_DIFFERENCE_PIXELS = 6
_SHIFT_TOLERANCE = 5  # pixels by which a line may be displaced and still match
_ORIENTATION_COUNT = 12
_MAX_STRETCH_RATIO = 1.7  # designs whose aspect ratios differ by less may be the same class
_INVERSE_POSE_INDICES = [0, 3, 2, 1, 4, 5, 6, 7]  # for four rotations, then four reflections


class DesignRaster:
    """A design's foreground in eight poses, with masks of where it matches no foreground of another design.

    Each array is bit-packed along x. There is one plane per line orientation, and a last one for fills.

    Attributes:
        log_aspect_ratio: The logarithm of the longer side over the shorter side.
        foreground: Shape (pose, plane, y, x / 8).
        unmatched_mask: Shape (plane, y, x / 8). Set where neither blur nor a displaced line gives a match.
        background_mask: Shape (y, x / 8). Set where no stroke or wire is within the blur radius.
    """

    def __init__(self, design: SymbolDesign, blur_ratio: float) -> None:
        """Rasterize `design`. Lines closer than `blur_ratio` times the typical symbol size merge."""
        low, high = design.extent
        design_center = (low + high) / 2
        scales = (_RASTER_SIZE - 4) / (high - low)
        shape = [Stroke((stroke.points - design_center) * scales, stroke.filled) for stroke in design.shape]
        center = _RASTER_SIZE / 2, _RASTER_SIZE / 2
        pose_planes = [
            _rasterize_planes(transform_shape(shape, center, 90 * index, mirrored=index > 3))
            for index in range(8)
        ]
        line_planes, fill_plane = pose_planes[0][:-1], pose_planes[0][-1]

        wired_image = pose_planes[0].max(axis=0).astype(np.uint8)
        for x, y, dx, dy in design.pins:
            start = ((x, y) - design_center) * scales + center
            paint_shape(wired_image, [make_line(*start, *(start + _RASTER_SIZE * np.array([dx, dy])))], 1)
        blur_radii = blur_ratio / design.relative_size * scales
        touching_mask, nearby_mask = (
            _dilate_mask(wired_image > 0, *np.clip(np.rint(multiple * blur_radii), 1, 11).astype(int))
            for multiple in (1, 2)
        )
        spread_planes = line_planes | np.roll(line_planes, 1, 0) | np.roll(line_planes, -1, 0)
        displaced_masks = [_dilate_mask(plane, _SHIFT_TOLERANCE, _SHIFT_TOLERANCE) for plane in spread_planes]
        displaced_masks.append(_dilate_mask(fill_plane, 3, 3))

        self.log_aspect_ratio = float(np.log((high - low).max() / (high - low).min()))
        self.foreground: Array = np.packbits(pose_planes, axis=3)
        self.unmatched_mask: Array = np.packbits(~(nearby_mask | displaced_masks), axis=2)
        self.background_mask: Array = np.packbits(~touching_mask, axis=1)

    def differs_from(self, other: Self, same_family: bool) -> bool:
        """Return whether, in every relative pose, one design has foreground that the other does not match.

        Designs of the `same_family` share their base, so no line is displaced and any visible extra
        foreground counts.
        """
        if abs(self.log_aspect_ratio - other.log_aspect_ratio) > np.log(_MAX_STRETCH_RATIO):
            return True
        forward_counts = self._count_unmatched_pixels(other, same_family)
        backward_counts = other._count_unmatched_pixels(self, same_family)[_INVERSE_POSE_INDICES]
        return bool((forward_counts + backward_counts).min() >= _MIN_DIFFERENCE_PIXELS)

    def _count_unmatched_pixels(self, other: Self, same_family: bool) -> Array:
        """Count the foreground pixels that `other` does not match, for each pose. Shape (8,)."""
        mask = other.background_mask if same_family else other.unmatched_mask
        unmatched = np.bitwise_or.reduce(self.foreground & mask, axis=1)
        return np.asarray(np.bitwise_count(unmatched).sum(axis=(1, 2)))


def _rasterize_planes(shape: Shape) -> BoolArray:
    """Return shape (plane, y, x): the visible lines of each orientation, then the interior of fills."""
    planes = np.zeros((_ORIENTATION_COUNT + 1, _RASTER_SIZE, _RASTER_SIZE), np.uint8)
    paint_shape(planes[-1], [stroke for stroke in shape if stroke.filled], 1)
    planes[-1] = cv2.erode(planes[-1], np.ones((3, 3), np.uint8))
    segments = np.concatenate([np.stack([stroke.points[:-1], stroke.points[1:]], axis=1) for stroke in shape])
    angles = np.angle((segments[:, 1] - segments[:, 0]) @ (1, 1j))
    orientations = np.rint(angles / np.pi * _ORIENTATION_COUNT) % _ORIENTATION_COUNT
    for orientation in np.unique(orientations):
        fixed_segments = np.rint(16 * (segments[orientations == orientation] - 0.5)).astype(np.int32)
        cv2.polylines(planes[int(orientation)], list(fixed_segments), False, (255,), shift=4)
    planes[:-1] &= ~planes[-1]
    return planes > 0


def _dilate_mask(mask: BoolArray, radius_x: int, radius_y: int) -> BoolArray:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * radius_y + 1, 2 * radius_x + 1), np.uint8)) > 0
