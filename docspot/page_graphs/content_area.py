"""Extracts a page's content at low resolution, without uneven background, noise, border or title block."""

import cv2
import numpy as np

from docspot.utils.array_types import Array, FloatArray, GrayImage
from docspot.utils.image import downsample_to_fit, make_square_kernel

WORKING_SIDE = 768  # px; at this size, a hairline on an A0 sheet still exceeds MIN_DARKNESS
MIN_DARKNESS = 0.05  # from 0 to 1; the noise of scanned paper stays below it

_BACKGROUND_CELL_COUNT = 48  # along the longer side; the background is assumed uniform within three cells
_MIN_BACKGROUND_BRIGHTNESS = 0.6  # fraction of the brightest background; a darker area is a fill, not shadow
_MIN_COMPONENT_WEIGHT = 3e-6  # times the longer side squared; a component with less total darkness is noise
_MIN_BORDER_SPAN = 0.75  # fraction of the page's width and height
_MAX_BORDER_WIDTH = 0.0045  # fraction of the longer side (1.3 mm on A4); wider lines are walls or ornament
_MAX_FRAME_INSET = 0.06  # fraction of the sheet within which further frames may lie inside the outermost
_MAX_TITLE_STRIP_WIDTH = 0.25  # fraction of the sheet; the line of a title strip runs from frame to frame
_MAX_TITLE_BLOCK_AREA = 0.2  # fraction of the sheet's area, for a title block in a corner
_LINE_TOLERANCE = 4  # px by which ruled lines may undershoot or overshoot each other


def extract_content(image: GrayImage) -> FloatArray:
    """Return the darkness of a page's content, from 0 to 1, with no side longer than WORKING_SIDE px."""
    darkness = _remove_noise(_compute_darkness(downsample_to_fit(image, WORKING_SIDE)))
    interior = _crop_to_border_interior(darkness)
    return interior if interior is not None and interior.any() else darkness


def _compute_darkness(image: Array) -> FloatArray:
    """Return each pixel's darkness relative to the local background, from 0 to 1."""
    cell_size = max(max(image.shape) // _BACKGROUND_CELL_COUNT, 8) | 1
    local_maximum = cv2.dilate(image, make_square_kernel(cell_size))
    background = cv2.morphologyEx(
        downsample_to_fit(local_maximum, _BACKGROUND_CELL_COUNT), cv2.MORPH_CLOSE, make_square_kernel(3)
    )
    min_brightness = max(_MIN_BACKGROUND_BRIGHTNESS * background.max(), 1)
    background = np.maximum(background, min_brightness, dtype=np.float32)
    return np.maximum(1 - image / cv2.resize(background, image.shape[::-1]), 0)


def _remove_noise(darkness: FloatArray) -> FloatArray:
    """Set faint pixels, and connected components of low total darkness, to 0."""
    denoised = np.zeros(darkness.shape, np.float32)
    is_foreground = darkness > MIN_DARKNESS
    if is_foreground.any():
        labels: Array = cv2.connectedComponents(_compute_dilated_mask(darkness))[1][is_foreground]
        values = darkness[is_foreground]
        component_weights = np.bincount(labels, values - MIN_DARKNESS)
        keep_mask = component_weights > _MIN_COMPONENT_WEIGHT * max(darkness.shape) ** 2
        denoised[is_foreground] = values * keep_mask[labels]
    return denoised


def _compute_dilated_mask(darkness: FloatArray) -> Array:
    """Return the foreground mask, dilated by 1 px so that degraded and slightly bent lines are continuous."""
    return cv2.dilate((darkness > MIN_DARKNESS).astype(np.uint8), make_square_kernel(3))


def _crop_to_border_interior(darkness: FloatArray) -> FloatArray | None:
    """Return the deskewed area inside the sheet's border, without the title block, or None if no border."""
    if not darkness.any() or _MAX_BORDER_WIDTH * min(darkness.shape) < 1:  # too small to resolve a thin line
        return None
    content = _deskew_page(darkness)
    mask = _compute_dilated_mask(content)
    rows, columns = (np.flatnonzero(mask.mean(axis) > _MIN_BORDER_SPAN) for axis in (1, 0))
    height, width = darkness.shape
    if not len(rows) or not len(columns):
        return None
    if min(np.ptp(rows) / height, np.ptp(columns) / width) < _MIN_BORDER_SPAN:
        return None
    window = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    content, mask = content[window], mask[window]

    max_line_width = _MAX_BORDER_WIDTH * max(darkness.shape)
    band_width = int(max_line_width) + _LINE_TOLERANCE
    line_widths = [np.median(np.rot90(content, side)[:band_width].sum(0)) for side in range(4)]
    if np.median(line_widths) > max_line_width:
        return None

    window = _find_interior_window(mask, _MAX_FRAME_INSET, 1 - 2 * _MAX_FRAME_INSET)
    if any(bounds.start is None or bounds.stop is None for bounds in window):  # a frame has all four sides
        return None
    content, mask = content[window], mask[window]

    window = _find_interior_window(mask, _MAX_TITLE_STRIP_WIDTH, 1.0)
    content, mask = content[window], mask[window]
    for corner in range(4):
        _erase_corner_block(np.rot90(content, corner), np.rot90(mask, corner))
    return content


def _deskew_page(darkness: FloatArray) -> Array:
    """Rotate the page so that its largest contour is axis-aligned. A median rejects noise on the contour."""
    contours, _ = cv2.findContours(_compute_dilated_mask(darkness), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    points = max(contours, key=lambda contour: np.prod(cv2.boundingRect(contour)[2:]))[:, 0]
    dx, dy = (points - np.roll(points, len(points) // 10, axis=0)).T  # chords shorter than a side
    angles = (np.degrees(np.arctan2(dy, dx)) + 45) % 90 - 45
    inliers = angles[abs(angles - np.median(angles)) <= 0.5]  # integer coordinates quantize the median
    height, width = darkness.shape
    rotation = cv2.getRotationMatrix2D((width / 2, height / 2), inliers.mean() if len(inliers) else 0, 1)
    return cv2.warpAffine(darkness, rotation, (width, height))


def _find_interior_window(mask: Array, max_inset: float, min_span: float) -> tuple[slice, slice]:
    """Return the rows and the columns between the innermost ruled lines near the four sides of `mask`."""
    return _find_interior_rows(mask, max_inset, min_span), _find_interior_rows(mask.T, max_inset, min_span)


def _find_interior_rows(mask: Array, max_inset: float, min_span: float) -> slice:
    """Return the rows between the innermost horizontal lines near the top and the bottom.

    Args:
        mask: The dilated foreground mask.
        max_inset: A line's maximum distance from the top or bottom, as a fraction of the height.
        min_span: A line's minimum length, as a fraction of the width.

    Returns:
        A slice whose start or stop is None if that side has no line.
    """
    length = int(min_span * mask.shape[1]) - 1
    dense_rows = np.flatnonzero(mask.sum(1) >= length - _LINE_TOLERANCE)
    prefix_sums = np.cumsum(mask[dense_rows], axis=1, dtype=int)
    window_sums = prefix_sums[:, length:] - prefix_sums[:, :-length]
    line_rows = dense_rows[window_sums.max(1) >= length - _LINE_TOLERANCE]
    top_rows = line_rows[line_rows < max_inset * len(mask)]
    bottom_rows = line_rows[line_rows > (1 - max_inset) * len(mask)]
    start = top_rows[-1] + 2 if len(top_rows) else None
    stop = bottom_rows[0] - 1 if len(bottom_rows) else None
    return slice(start, stop)


def _erase_corner_block(darkness: FloatArray, mask: Array) -> None:
    """Zero each top-left box, in place: a line from the left and one from the top that end at one point."""
    row_run_lengths = mask.argmin(1)
    column_run_lengths = mask.argmin(0)
    for row in np.flatnonzero(row_run_lengths > 3 * _LINE_TOLERANCE).tolist():
        column = row_run_lengths[row]
        corner_distance = abs(column_run_lengths[column - _LINE_TOLERANCE : column] - row).min()
        if corner_distance <= _LINE_TOLERANCE and row * column < _MAX_TITLE_BLOCK_AREA * mask.size:
            darkness[: row + _LINE_TOLERANCE, : column + _LINE_TOLERANCE] = 0
