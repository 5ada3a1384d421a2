"""The connected components of a small image, and which of them can be characters. This needs no network."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from docspot.utils.array_types import BoolArray, Box, FloatArray, GrayImage, IntArray
from docspot.utils.boxes import compute_box_sizes
from docspot.utils.image import compute_quantile, make_square_kernel, subsample_pixels

MIN_CONTRAST = 36  # gray levels between ink and paper; the noise of a scan has less
PAPER_QUANTILE = 0.7  # of the gray levels; even a tight crop of a bold symbol has this much paper above it
MIN_CHARACTER_SIZE = 5  # px; nothing smaller is legible
MAX_CHARACTER_ASPECT = 3.0  # of the longer side to the shorter; a dash, I or 1 has more
MAX_CHARACTER_DENSITY = 0.7  # fraction of its box that a character fills; a dot fills more


@dataclass(frozen=True, eq=False)
class Components:
    """The N components of the ink in `image`, which is dark on light."""

    image: GrayImage
    label_image: IntArray  # 0 for the background, and i + 1 for component i
    boxes: FloatArray  # shape (N, 4), in px
    areas: IntArray  # shape (N,), in px

    @classmethod
    def from_image(cls, image: GrayImage) -> Components:
        """Binarize at 40% of each stroke's own darkness, so that pale lines survive beside black ones."""
        paper_level = compute_quantile(subsample_pixels(image), PAPER_QUANTILE)
        darkness = cv2.LUT(image, (paper_level - np.arange(256)).clip(0).astype(np.uint8))
        threshold = np.maximum(cv2.dilate(darkness, make_square_kernel(5)) // 5 * 2, MIN_CONTRAST)
        mask = (darkness > threshold).view(np.uint8)
        _, label_image, statistics, _ = cv2.connectedComponentsWithStats(mask)
        corners, sizes = statistics[1:, :2], statistics[1:, 2:4]
        boxes = np.hstack([corners, corners + sizes]).astype(float)
        return cls(image, np.asarray(label_image, np.int32), boxes, np.asarray(statistics[1:, 4], np.int32))

    @cached_property
    def sizes(self) -> FloatArray:
        """Return the longer side of each box."""
        return np.asarray(compute_box_sizes(self.boxes).max(axis=1))

    @cached_property
    def is_whole(self) -> BoolArray:
        """Return which components do not touch the image's border."""
        height, width = self.image.shape
        return self.select_inside((1, 1, width - 1, height - 1))

    @cached_property
    def is_character(self) -> BoolArray:
        """Return which components are shaped like a character, other than one of a single stroke."""
        sides = compute_box_sizes(self.boxes)
        is_compact = self.sizes < MAX_CHARACTER_ASPECT * sides.min(axis=1)
        is_sparse = self.areas < MAX_CHARACTER_DENSITY * sides.prod(axis=1)
        return np.asarray(is_compact & is_sparse & (self.sizes >= MIN_CHARACTER_SIZE))

    def select_inside(self, box: Box, margin: float = 0) -> BoolArray:
        """Return which components lie wholly in `box`, once that is grown by `margin`."""
        is_inside = (self.boxes[:, :2] + margin >= box[:2]) & (self.boxes[:, 2:] - margin <= box[2:])
        return np.asarray(is_inside.all(axis=1))

    def select_containers(self) -> BoolArray:
        """Return which components have a character inside their box, as an outline has."""
        characters = self.boxes[self.is_character]
        is_inside = (self.boxes[:, None, :2] < characters[:, :2]) & (
            self.boxes[:, None, 2:] > characters[:, 2:]
        )
        return np.asarray(is_inside.all(axis=2).any(axis=1))

    def compute_mask(self, selection: BoolArray) -> BoolArray:
        """Return the pixels of the selected components."""
        return np.append(False, selection)[self.label_image]

    def compute_bounds(self, selection: BoolArray) -> Box:
        """Return the box around the selected components, of which there must be at least one."""
        x0, y0, x1, y1 = self.boxes[selection].T
        return float(x0.min()), float(y0.min()), float(x1.max()), float(y1.max())

    def isolate(self, selection: BoolArray) -> GrayImage:
        """Return the image with only the selected components and their antialiased edges."""
        is_near = cv2.dilate(self.compute_mask(selection).view(np.uint8), make_square_kernel(3)) > 0
        return np.where(is_near & ~self.compute_mask(~selection), self.image, self.background)

    def erase(self, selection: BoolArray) -> GrayImage:
        """Return the image without the selected components and their blurred edges."""
        is_near = cv2.dilate(self.compute_mask(selection).view(np.uint8), make_square_kernel(5)) > 0
        is_kept = cv2.dilate(self.compute_mask(~selection).view(np.uint8), make_square_kernel(3)) > 0
        is_erased = (is_near & ~is_kept) | self.compute_mask(selection)
        return np.where(is_erased, self.background, self.image)

    @cached_property
    def background(self) -> np.uint8:
        """Return the gray level of the paper."""
        return np.uint8(np.median(self.image[self.label_image == 0]))
