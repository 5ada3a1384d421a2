"""The types that every reader returns, and conversion of page units to pixels."""

import math
from dataclasses import dataclass
from typing import Protocol

from docspot.utils.array_types import Box, FloatArray, GrayImage, RgbImage, UInt8Array
from docspot.utils.compressed_image import CompressedImage
from docspot.utils.image import scale_size

type PageSize = tuple[float, float]  # width and height in page units
type PixelSize = tuple[int, int]  # width and height in pixels
type PixelWindow = tuple[int, int, int, int]  # x0, y0, x1, y1 in pixels

MAX_WORKING_PIXELS = 280_000_000  # 48 x 36 in at 400 dpi; a larger page is processed in tiles
MAX_WORKING_SIDE = 32_000  # px; OpenCV's warps and PDFium's rasterizer hold coordinates in 16 bits
MAX_TILED_PIXELS = 2_000_000_000  # 15 x 0.91 m at 300 dpi; search kernels index pixels with 32 bits
MAX_TILED_SIDE = 500_000  # px; 42 m at 300 dpi, where a float32 position still resolves 1/32 px

# A pen is one byte, stored in indexes: two flag bits, and above them a color hash from 1 to PEN_COLOR_COUNT.
PEN_FILLED = 1
PEN_DASHED = 2
PEN_COLOR_COUNT = 61
PEN_TEXT = 4 * (PEN_COLOR_COUNT + 1)  # text in a font, represented by the diagonal of its bounding box
PEN_UP = 0  # moves to the point without drawing

# Limits on the darkest channel of a color, from 0 to 255.
MAX_STROKE_BRIGHTNESS = 235  # a brighter stroke is invisible
MAX_FILL_BRIGHTNESS = 170  # a brighter fill is a background tint

MIN_LINE_LENGTH = 0.4  # px
MAX_LINE_LENGTH = 1e6  # px
MAX_JOIN_DISTANCE = 0.05  # px; a line that starts this close to the previous point continues from it
CURVE_STEP_FACTOR = 0.6  # lines per square root of a curve's length in px; stays within 0.2 px of a circle
MAX_CURVE_STEPS = 24  # reached only by curves that are larger than any symbol


@dataclass(frozen=True)
class VectorPaths:
    """The paths of a vector page, in the file's drawing order."""

    points: FloatArray  # shape (N, 2), in px; curves are flattened
    pens: UInt8Array  # shape (N,); the pen of the line from the previous point to this one


@dataclass(frozen=True, slots=True)
class TextSpan:
    """A word of a text layer, or one text entity of a CAD drawing. `box` is in the units of `Page.size`."""

    text: str
    box: Box


@dataclass(frozen=True)
class Page:
    """One page as a viewer displays it.

    An oversized page has its pixels in `oversized_image`, and `image` is then only a downsampled overview.
    """

    image: GrayImage  # 255 is white
    size: PageSize  # points for PDF, pixels for other formats
    dpi: float | None  # at `pixel_size`; None if the file does not specify it
    text: tuple[TextSpan, ...] = ()
    notice: str | None = None  # a warning for the user about how the page was read
    paths: VectorPaths | None = None  # in px at `pixel_size`
    label: str = ""  # the page's name in its file, such as a PDF page label
    has_content: bool = False  # the file specifies something to draw, so `image` should not be blank
    oversized_image: CompressedImage | None = None

    @property
    def pixel_size(self) -> PixelSize:
        """The width and height in working pixels."""
        height, width = (self.oversized_image or self.image).shape
        return width, height


class ReaderError(Exception):
    """A reader rejects its file. The loader prefixes the message with the file's path."""


class PasswordError(ReaderError):
    """The password is missing or incorrect."""


class Reader(Protocol):
    """An open file of one format. Pages are indexed from 0."""

    def __len__(self) -> int: ...

    def read_page(self, page_index: int) -> Page: ...

    def render_region(self, page_index: int, box: Box | None, max_side: int | None) -> RgbImage: ...

    def close(self) -> None: ...


def compute_working_size(width: float, height: float) -> tuple[PixelSize, float]:
    """Return the size of the largest single image for a page, and its scale, which is at most 1."""
    return _fit_within_limits(width, height, MAX_WORKING_PIXELS, MAX_WORKING_SIDE)


def compute_tiled_size(width: float, height: float) -> tuple[PixelSize, float]:
    """Return the pixel size at which a page can be processed in tiles, and its scale, which is at most 1."""
    return _fit_within_limits(width, height, MAX_TILED_PIXELS, MAX_TILED_SIDE)


def _fit_within_limits(
    width: float, height: float, max_pixels: int, max_side: int
) -> tuple[PixelSize, float]:
    scale = min(1, math.sqrt(max_pixels / (width * height)), max_side / max(width, height))
    return scale_size((width, height), scale), scale


def compute_pixel_window(box: Box | None, page_size: PageSize, pixel_size: PixelSize) -> PixelWindow:
    """Convert `box` from page units to a window of at least one pixel, clipped to the page.

    Args:
        box: In the units of `page_size`. None selects the full page.
        page_size: The page's width and height in page units.
        pixel_size: The page's width and height in pixels.
    """
    x0, y0, x1, y1 = box if box is not None else (0, 0, *page_size)

    def convert_range(low: float, high: float, axis: int) -> tuple[int, int]:
        scale = pixel_size[axis] / page_size[axis]
        start = min(max(round(low * scale), 0), pixel_size[axis] - 1)
        return start, min(max(round(high * scale), start + 1), pixel_size[axis])

    left, right = convert_range(x0, x1, 0)
    top, bottom = convert_range(y0, y1, 1)
    return left, top, right, bottom
