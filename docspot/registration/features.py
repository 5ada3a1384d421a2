"""Local features of a page: SIFT keypoints of its stroke image, with descriptors of 2 bits per bin."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from docspot.registration.stroke_image import extract_strokes, normalize_stroke_polarity
from docspot.utils.array_types import Array, BoolArray, FloatArray, GrayImage, IntArray, UInt8Array
from docspot.utils.image import downsample_to_fit, resize_to_size, scale_size
from docspot.utils.serialization import pack_arrays, unpack_arrays

DESCRIPTOR_SHAPE = 4, 4, 8  # rows, columns and gradient orientations of a SIFT descriptor
DESCRIPTOR_LENGTH = 128
MAX_FEATURE_COUNT = 2000  # 80 kB; a ninth of a sheet then has about 200
DETECTION_SIDE = 1100  # px; SIFT doubles this, which resolves the lettering of a title but not of a note

_STROKE_SIDE = 2 * DETECTION_SIDE  # px; the size at which strokes are separated from fills
_MAX_STROKE_WIDTH = 9  # px at _STROKE_SIDE; 4 mm on a sheet of 42 in
_MAX_UPSAMPLING = 2  # of a small image, whose finest features SIFT would otherwise miss
_MIN_SIDE = 16  # px at DETECTION_SIDE; a narrower image has no room for a descriptor
_CONTRAST_THRESHOLD = 0.02  # half of SIFT's default, so that gray line work has features
_GRID_CELL_COUNT = 16  # along the longer side; the feature count is divided evenly among the cells
_QUANTIZATION_EDGES = 0.035, 0.08, 0.13  # of a RootSIFT bin, whose mean square is 1 / 128
_BIT_SHIFTS = np.array([0, 2, 4, 6], np.uint8)
# Raises faint strokes, so that the pen's weight and color matter less than the stroke's presence.
_CONTRAST_CURVE = np.round(255 * np.sqrt(np.arange(256) / 255)).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class LocalFeatures:
    """N features of one image. Lengths are in the units of `page_size`."""

    page_size: tuple[float, float]  # width and height
    points: FloatArray  # shape (N, 2)
    sizes: FloatArray  # shape (N,); the keypoint's diameter, about a sixth of its descriptor's width
    angles: FloatArray  # shape (N,); radians, clockwise from the x axis
    descriptors: UInt8Array  # shape (N, 128); values from 0 to 3

    def __len__(self) -> int:
        return len(self.points)

    def select(self, rows: BoolArray | IntArray) -> Self:
        """Select features by mask or by indices."""
        return replace(
            self,
            points=self.points[rows],
            sizes=self.sizes[rows],
            angles=self.angles[rows],
            descriptors=self.descriptors[rows],
        )

    def mirror(self) -> Self:
        """Return the features of the image after a left-right reflection, which permutes each descriptor."""
        bins = self.descriptors.reshape(-1, *DESCRIPTOR_SHAPE)
        orientation_count = DESCRIPTOR_SHAPE[2]
        mirrored_bins = bins[:, ::-1, :, -np.arange(orientation_count) % orientation_count]
        return replace(
            self,
            points=self.points * (-1, 1) + (self.page_size[0], 0),
            angles=np.pi - self.angles,
            descriptors=mirrored_bins.reshape(-1, DESCRIPTOR_LENGTH),
        )

    def compute_unit_descriptors(self) -> FloatArray:
        """Return the descriptors, shape (N, 128), with zero mean and unit length."""
        vectors = self.descriptors.astype(np.float32)
        vectors -= vectors.mean(axis=1, keepdims=True)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6))

    def to_bytes(self) -> bytes:
        """Serialize the features in 40 bytes each."""
        geometry = np.column_stack([self.points, self.sizes]) / max(self.page_size)
        fractions = np.column_stack([geometry, self.angles / (2 * np.pi) % 1])
        bit_fields = self.descriptors.reshape(len(self), DESCRIPTOR_LENGTH // 4, 4) << _BIT_SHIFTS
        return pack_arrays(
            {
                "page_size": np.array(self.page_size, "<f8"),
                "keypoints": np.round(fractions.clip(0, 1) * 0xFFFF).astype("<u2"),
                "descriptors": bit_fields.sum(axis=2, dtype=np.uint8),
            }
        )

    @classmethod
    def from_bytes(cls, blob: bytes) -> Self:
        """Deserialize the result of `to_bytes`."""
        arrays = unpack_arrays(blob)
        width, height = arrays["page_size"].tolist()
        fractions = arrays["keypoints"] / 0xFFFF
        geometry = fractions[:, :3] * max(width, height)
        bins: Array = arrays["descriptors"][:, :, None] >> _BIT_SHIFTS & 3
        descriptors = bins.reshape(-1, DESCRIPTOR_LENGTH)
        return cls((width, height), geometry[:, :2], geometry[:, 2], fractions[:, 3] * 2 * np.pi, descriptors)


def extract_features(
    image: GrayImage,
    page_size: tuple[float, float] | None = None,
    *,
    max_count: int = MAX_FEATURE_COUNT,
    detection_side: int = DETECTION_SIDE,
) -> LocalFeatures:
    """Detect and describe the features of `image`, which may be a negative, a scan or a photo.

    Args:
        image: A page or a part of one, at any resolution.
        page_size: The image's width and height in the units of the result. By default, pixels.
        max_count: The maximum number of features. They are spread over the image.
        detection_side: The longer side in px at which features are detected. Time grows with its square.
    """
    height, width = image.shape
    page_size = page_size or (width, height)
    detection_image = _prepare_detection_image(image, detection_side)
    keypoints: tuple[cv2.KeyPoint, ...] = ()
    descriptors: Array = np.empty((0, DESCRIPTOR_LENGTH), np.float32)
    if min(detection_image.shape) >= _MIN_SIDE:
        sift = cv2.SIFT.create(contrastThreshold=_CONTRAST_THRESHOLD, enable_precise_upscale=True)
        # The limit bounds the time of describing. `_select_spread_features` makes the final choice.
        sift.setNFeatures(4 * max_count)
        found_keypoints, found_descriptors = sift.detectAndCompute(detection_image, None)
        if found_keypoints:
            keypoints, descriptors = tuple(found_keypoints), found_descriptors
    table = np.array([(*point.pt, point.size, point.angle, point.response) for point in keypoints])
    table = table.reshape(-1, 5)
    rows = _select_spread_features(
        table[:, :2], table[:, 4] * np.sqrt(table[:, 2]), detection_side, max_count
    )
    table, descriptors = table[rows], descriptors[rows]
    units_per_pixel = np.divide(page_size, detection_image.shape[::-1])
    root_descriptors = np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(1))
    return LocalFeatures(
        page_size=page_size,
        points=(table[:, :2] + 0.5) * units_per_pixel,
        sizes=table[:, 2] * units_per_pixel.mean(),
        angles=np.radians(table[:, 3]),
        descriptors=np.digitize(root_descriptors, _QUANTIZATION_EDGES).astype(np.uint8),
    )


def _prepare_detection_image(image: GrayImage, detection_side: int) -> GrayImage:
    """Return the contrast-equalized strokes of `image`, with a longer side of at most `detection_side` px."""
    size = image.shape[1::-1]
    stroke_side = _STROKE_SIDE * detection_side // DETECTION_SIDE
    reduced = normalize_stroke_polarity(downsample_to_fit(image, stroke_side))
    strokes = extract_strokes(reduced, _MAX_STROKE_WIDTH)
    detection_size = scale_size(size, min(detection_side / max(size), _MAX_UPSAMPLING))
    return resize_to_size(np.asarray(cv2.LUT(strokes, _CONTRAST_CURVE), np.uint8), detection_size)


def _select_spread_features(points: FloatArray, strengths: FloatArray, side: int, max_count: int) -> IntArray:
    """Return the indices of the strongest feature of each grid cell, then the second strongest, and so on."""
    cells = (points * _GRID_CELL_COUNT // side).astype(int) @ (1, _GRID_CELL_COUNT + 1)
    order = np.lexsort((-strengths, cells))
    sorted_cells = cells[order]
    ranks = np.arange(len(order)) - np.searchsorted(sorted_cells, sorted_cells)
    return order[np.lexsort((-strengths[order], ranks))[:max_count]]
