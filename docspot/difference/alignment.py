"""Brings the two sheets of a pair to one resolution, and aligns them to a fraction of a pixel."""

from dataclasses import dataclass, replace

import numpy as np

from docspot.difference.centerlines import Centerlines
from docspot.difference.sheet_image import SheetImage
from docspot.registration.features import LocalFeatures
from docspot.registration.homography import (
    compute_jacobians,
    compute_local_scale,
    list_box_corners,
    make_scale_matrix,
    project_box,
    project_points,
)
from docspot.registration.refinement import Warp, measure_offsets, refine_transform
from docspot.utils.array_types import Box, FloatArray, GrayImage
from docspot.utils.image import resize_to_size, scale_size

_MAX_RESOLUTION_RATIO = 1.15  # beyond this, the finer image is downsampled
_ANCHOR_CELL_COUNT = 16  # along the longer side; a few patches determine a homography
_FIELD_ANCHOR_CELL_COUNT = 40  # likewise, for the distortion of a scan or of another plotter
_POSITION_TOLERANCE = 0.007  # in; the width of the thinnest standard pen, 0.18 mm
_MAX_RENDERED_SKEW = 2e-4  # radians; a page with more was scanned or photographed
_MIN_ANCHOR_CELL_SIZE = 64  # px; overlapping patches would let a transform absorb one moved object
_MAX_COARSE_ERROR = 10  # px
_MAX_IDENTITY_ERROR = 0.1  # px; the offset that is measured between equal patches
_MIN_COINCIDING_FRACTION = 0.25  # of the patches; the others lie on views that were shifted slightly


@dataclass(frozen=True, eq=False)
class AlignedSheet:
    """One sheet of a pair, at the pair's resolution."""

    lines: Centerlines
    features: LocalFeatures  # in px
    to_pixels: FloatArray  # shape (3, 3); from page units
    source: SheetImage

    def convert_to_page(self, pixel_box: Box) -> Box:
        """Convert a box from pixels to page units."""
        return project_box(np.linalg.inv(self.to_pixels), pixel_box)


@dataclass(frozen=True, eq=False)
class AlignedPair:
    """Two sheets and the transform between them."""

    old: AlignedSheet
    new: AlignedSheet
    warp: Warp  # from old pixels to new pixels
    is_noisy: bool  # whether either sheet is a scan or a photo
    is_exact: bool  # whether the pixel grids coincide, as those of two plots by one program do
    tolerance: int  # px; the error of a stroke's position that is no change


def align_sheets(old: SheetImage, new: SheetImage, matrix: FloatArray) -> AlignedPair:
    """Refine `matrix`, which maps the page units of `old` to those of `new`."""
    pixel_matrix = (
        _get_pixel_matrix(new, new.strokes) @ matrix @ np.linalg.inv(_get_pixel_matrix(old, old.strokes))
    )
    scale = compute_local_scale(pixel_matrix, np.array(old.strokes.shape[::-1]) / 2)
    old_sheet = _resample_sheet(old, scale)
    new_sheet = _resample_sheet(new, 1 / scale)
    coarse_matrix = new_sheet.to_pixels @ matrix @ np.linalg.inv(old_sheet.to_pixels)
    images = old_sheet.lines.image, new_sheet.lines.image
    anchors = _select_sheet_anchors(new_sheet, _ANCHOR_CELL_COUNT)
    is_noisy = old.is_scan or new.is_scan
    is_exact = not is_noisy and _has_coinciding_pixels(*images, coarse_matrix, anchors)
    warp = Warp(np.eye(3))
    if not is_exact:
        warp = refine_transform(*images, coarse_matrix, anchors) or Warp(coarse_matrix)
        is_noisy = is_noisy or _is_skewed(warp.matrix, old_sheet.lines.size)
        anchors = _select_sheet_anchors(new_sheet, _FIELD_ANCHOR_CELL_COUNT)
        warp = refine_transform(*images, warp.matrix, anchors, is_flexible=True) or warp
    dpi = (new.dpi or 0) * len(new_sheet.lines.image) / len(new.strokes)
    tolerance = max(round(_POSITION_TOLERANCE * dpi), 1)
    return AlignedPair(old_sheet, new_sheet, warp, is_noisy, is_exact, tolerance)


def select_anchors(points: FloatArray, cell_size: float) -> FloatArray:
    """Return the first of `points`, shape (N, 2), in each grid cell."""
    return points[np.unique(np.floor(points / cell_size) @ (1, 1j), return_index=True)[1]]


def _select_sheet_anchors(sheet: AlignedSheet, cell_count: int) -> FloatArray:
    return select_anchors(
        sheet.features.points, max(max(sheet.lines.size) / cell_count, _MIN_ANCHOR_CELL_SIZE)
    )


def _has_coinciding_pixels(old: GrayImage, new: GrayImage, matrix: FloatArray, anchors: FloatArray) -> bool:
    """Return whether much of the two images is at the same position, which `matrix` must roughly confirm."""
    if (
        old.shape != new.shape
        or abs(project_points(matrix, anchors) - anchors).max(initial=0) > _MAX_COARSE_ERROR
    ):
        return False
    offsets, is_measured = measure_offsets(old, new, np.eye(3), np.round(anchors))
    is_zero = abs(offsets[is_measured]).max(axis=1) < _MAX_IDENTITY_ERROR
    return bool(is_zero.sum() >= _MIN_COINCIDING_FRACTION * len(is_zero))


def _get_pixel_matrix(sheet: SheetImage, image: GrayImage) -> FloatArray:
    return make_scale_matrix(*np.divide(image.shape[::-1], sheet.page_size))


def _resample_sheet(sheet: SheetImage, scale: float) -> AlignedSheet:
    """Extract the centerlines of `sheet`, after downsampling it if `scale` is clearly below 1."""
    image = sheet.strokes
    if scale * _MAX_RESOLUTION_RATIO < 1:
        image = resize_to_size(image, scale_size(image.shape[1::-1], scale))
    to_pixels = _get_pixel_matrix(sheet, image)
    features = replace(
        sheet.features,
        page_size=image.shape[1::-1],
        points=project_points(to_pixels, sheet.features.points),
        sizes=sheet.features.sizes * to_pixels[0, 0],
    )
    return AlignedSheet(Centerlines.extract(image), features, to_pixels, sheet)


def _is_skewed(matrix: FloatArray, size: tuple[int, int]) -> bool:
    """Return whether `matrix` maps the axes anywhere else than onto the axes."""
    jacobians = abs(compute_jacobians(matrix, list_box_corners((0, 0, *size))))
    return bool((jacobians.min(axis=2) > _MAX_RENDERED_SKEW * jacobians.max(axis=2)).any())
