"""A region of a page, resampled so that its text is level and of a legible size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from docspot.readers.page import Page, PixelWindow, TextSpan, compute_pixel_window
from docspot.text.ocr import INK_HEIGHT_FRACTION, TextLine, read_line
from docspot.utils.array_types import Array, Box, FloatArray, GrayImage
from docspot.utils.boxes import contains_box_centers
from docspot.utils.image import resize_by_scale, sample_at_points
from docspot.vectorization.binarization import normalize_polarity

MAX_SKEW = 3.0  # degrees; a sheet feeder stays below this
SKEW_STEP = 0.05  # degrees
MIN_SKEW_GAIN = 1.05  # in the sharpness of the row profile; a smaller gain is not worth resampling
SKEW_SAMPLE_COUNT = 50_000  # foreground pixels


@dataclass(frozen=True, eq=False)
class View:
    """An image, and the transform from page units to its pixels."""

    image: GrayImage
    matrix: FloatArray  # shape (3, 3), for column vectors (x, y, 1)

    def convert_to_view(self, box: Box) -> Box:
        """Return the box in this view's pixels that encloses `box`, which is in page units."""
        return tuple(_transform_boxes(self.matrix, np.array([box]))[0].tolist())

    def convert_to_page(self, box: Box) -> Box:
        """Return the box in page units that encloses `box`, which is in this view's pixels."""
        return tuple(_transform_boxes(np.linalg.inv(self.matrix), np.array([box]))[0].tolist())

    def convert_words(self, words: Sequence[TextSpan]) -> list[TextSpan]:
        """Return the `words` of a text layer that lie in this view, with their boxes in its pixels."""
        boxes = _transform_boxes(self.matrix, np.array([word.box for word in words]).reshape(-1, 4))
        height, width = self.image.shape
        indices = np.flatnonzero(contains_box_centers((0, 0, width, height), boxes)).tolist()
        return [TextSpan(words[index].text, tuple(boxes[index].tolist())) for index in indices]

    def recognize_text(self, box: Box) -> str:
        """Read the line of text whose ink fills `box`, in this view's pixels."""
        x0, y0, x1, y1 = box
        # The margin that the network expects is blank, because adjacent lines would be read as accents.
        margin = math.ceil((y1 - y0) * (1 / INK_HEIGHT_FRACTION - 1) / 4)
        ink = self.image[max(int(y0) - 1, 0) : int(y1) + 2, max(int(x0) - 1, 0) : int(x1) + 2]
        image = np.pad(ink, margin, constant_values=np.quantile(ink, 0.9))
        height, width = image.shape
        words = read_line(image, TextLine((width / 2, height / 2), width, height, 0))
        return " ".join(word.text for word in words if word.angle == 0)

    def warp_to_page(self, mask: Array, page: Page, window: PixelWindow) -> Array:
        """Resample `mask`, which has this view's shape, to `window` of the page's working pixels."""
        x0, y0, x1, y1 = window
        x_scale, y_scale = np.divide(page.size, page.pixel_size)
        to_page_units = np.array([[x_scale, 0, x0 * x_scale], [0, y_scale, y0 * y_scale], [0, 0, 1]])
        matrix = self.matrix @ to_page_units
        pixels = np.stack(np.meshgrid(np.arange(x1 - x0), np.arange(y1 - y0)), axis=-1) + 0.5
        return sample_at_points(mask, pixels @ matrix[:2, :2].T + matrix[:2, 2])


def read_window(page: Page, window: PixelWindow) -> GrayImage:
    """Return `window` of the page's working pixels."""
    x0, y0, x1, y1 = window
    return (page.oversized_image or page.image)[y0:y1, x0:x1]


def create_view(page: Page, box: Box | None, scale: float, quarter_turns: int = 0) -> View:
    """Resample `box` of `page` by `scale`, rotate it counterclockwise, and remove the skew of a scan."""
    x0, y0, x1, y1 = window = compute_pixel_window(box, page.size, page.pixel_size)
    source = page.image if box is None else read_window(page, window)
    image: Array = normalize_polarity(resize_by_scale(source, scale * (x1 - x0) / source.shape[1]))
    height, width = image.shape
    to_pixels = np.diag([*np.divide(page.pixel_size, page.size), 1]) - np.outer([x0, y0, 0], [0, 0, 1])
    matrix = np.diag([width / (x1 - x0), height / (y1 - y0), 1]) @ to_pixels
    for _ in range(quarter_turns):
        matrix = np.array([[0, 1, 0], [-1, 0, image.shape[1]], [0, 0, 1]]) @ matrix
        image = np.ascontiguousarray(np.rot90(image))
    if skew := _estimate_skew(image):
        height, width = image.shape
        rotation = np.vstack([cv2.getRotationMatrix2D((width / 2, height / 2), skew, 1), [0, 0, 1]])
        image = cv2.warpAffine(
            image, _shift_to_pixel_centers(rotation), (width, height), borderMode=cv2.BORDER_REPLICATE
        )
        matrix = rotation @ matrix
    return View(np.asarray(image, np.uint8), matrix)


def _estimate_skew(image: GrayImage) -> float:
    """Return the clockwise angle in degrees at which the rows of dark pixels are sharpest."""
    stride = max(image.shape[1] // 500, 1)
    rows, columns = np.nonzero(image[:, ::stride] < 0.7 * np.median(image[::stride, ::stride]))
    step = len(rows) // SKEW_SAMPLE_COUNT + 1
    y, x = rows[::step] + 0.5, columns[::step] * stride
    step_count = round(MAX_SKEW / SKEW_STEP)
    angles = np.arange(-step_count, step_count + 1) * SKEW_STEP
    sharpness = np.array(
        [
            np.square(np.bincount((y - x * slope + image.shape[1]).astype(np.intp))).sum()
            for slope in np.tan(np.radians(angles))
        ]
    )
    return float(angles[sharpness.argmax()]) if sharpness.max() > MIN_SKEW_GAIN * sharpness[step_count] else 0


def _shift_to_pixel_centers(matrix: FloatArray) -> FloatArray:
    """Convert a transform, shape (3, 3), to OpenCV's form, (2, 3), in which a pixel's center is integral."""
    return np.column_stack([matrix[:2, :2], matrix[:2] @ (0.5, 0.5, 1) - 0.5])


def _transform_boxes(matrix: FloatArray, boxes: FloatArray) -> FloatArray:
    corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]] @ matrix[:2, :2].T + matrix[:2, 2]
    return np.hstack([corners.min(axis=1), corners.max(axis=1)])
