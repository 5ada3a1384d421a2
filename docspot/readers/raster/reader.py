"""Reader for TIFF, PNG, JPEG, BMP, WebP, GIF and AVIF, decoded by Pillow."""

from collections.abc import Callable
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from docspot.readers.oversized import MIN_DOWNSAMPLED_DPI, create_oversized_page, select_pixel_size
from docspot.readers.page import (
    Page,
    PixelSize,
    PixelWindow,
    ReaderError,
    compute_pixel_window,
    compute_working_size,
)
from docspot.readers.raster.decoding import (
    MAX_COLOR_PIXELS,
    MAX_GRAY_PIXELS,
    TOO_LARGE_MESSAGE,
    TiffFile,
    open_image,
)
from docspot.utils.array_types import Box, GrayImage, RgbImage, UInt8Array
from docspot.utils.image import STRIP_PIXELS, convert_to_gray, resize_to_size, shrink_to_fit

MAX_DAMAGED_FRACTION = 0.01  # of the rows of a Group 4 page; scanners may omit the last few
MIN_SCAN_DPI = 150  # a lower value, such as 72 or 96, is a default and not a measurement
MAX_RESOLUTION_RATIO = 8  # between x and y resolution; faxes reach 4, and more indicates an incorrect tag

_RESOLUTION_KEYS = ("dpi", "resolution", "aspect", "jfif_density")  # in `Image.info`, by priority
_PREVIEW_OR_MASK_BITS = 0b101  # bits of TIFF's NewSubfileType that mark a frame which is not a page
_ORIENTATION_TRANSFORMS: dict[int, Callable[[UInt8Array], UInt8Array]] = {  # by EXIF orientation
    2: lambda pixels: pixels[:, ::-1],
    3: lambda pixels: pixels[::-1, ::-1],
    4: lambda pixels: pixels[::-1],
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: lambda pixels: pixels[::-1].swapaxes(0, 1),
    7: lambda pixels: pixels[::-1, ::-1].swapaxes(0, 1),
    8: lambda pixels: pixels[:, ::-1].swapaxes(0, 1),
}


class _FrameGeometry(NamedTuple):
    orientation: int  # the EXIF orientation that remains to be applied
    display_size: PixelSize  # after orientation, with square pixels
    dpi: float | None


class RasterReader:
    """Each frame of a TIFF is a page. In other formats, only the first frame is."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._image = open_image(file)
        frames = range(getattr(self._image, "n_frames", 1) if self._image.format == "TIFF" else 1)
        self._page_frames = [frame for frame in frames if len(frames) == 1 or self._is_page(frame)] or [0]

    def __len__(self) -> int:
        return len(self._page_frames)

    def read_page(self, page_index: int) -> Page:
        orientation, display_size, dpi = self._load_frame(page_index)
        damage_notice = self._validate_frame()
        image = _apply_orientation(_convert_to_array(self._image, keep_color=False), orientation)
        working_size, scale = _select_working_size(display_size, dpi)
        notice = f"is very large and was read at {scale:.0%} of its size." if scale < 1 else damage_notice
        pixels = resize_to_size(image, working_size)
        page = Page(pixels, display_size, dpi and dpi * scale)
        if scale > compute_working_size(*display_size)[1]:
            page = create_oversized_page(
                working_size, page.dpi, display_size, lambda box: pixels[box[1] : box[3], box[0] : box[2]]
            )
        return replace(page, notice=notice, has_content=_has_transparent_detail(self._image))

    def render_region(self, page_index: int, box: Box | None, max_side: int | None) -> RgbImage:
        orientation, display_size, dpi = self._load_frame(page_index)
        window = _compute_stored_window(box, display_size, self._image.size, orientation)
        region = self._image if window == (0, 0, *self._image.size) else self._image.crop(window)
        pixels = _convert_to_array(region, keep_color=_has_color(region), full_image=self._image)
        pixels = _apply_orientation(pixels, orientation)
        working_size, _ = _select_working_size(display_size, dpi)
        x0, y0, x1, y1 = compute_pixel_window(box, display_size, working_size)
        pixels = shrink_to_fit(resize_to_size(pixels, (x1 - x0, y1 - y0)), max_side)
        return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)

    def get_creator(self) -> str:
        """Return the Software field of a PNG's metadata."""
        return str(self._image.info.get("Software", ""))

    def close(self) -> None:
        self._image.close()

    def _is_page(self, frame: int) -> bool:
        self._image.seek(frame)
        return not self._image.getexif().get(ExifTags.Base.NewSubfileType, 0) & _PREVIEW_OR_MASK_BITS

    def _validate_frame(self) -> str | None:
        """Raise ReaderError if the loaded frame is damaged Group 4 data. Slight damage yields a notice."""
        if not isinstance(self._image, TiffFile) or self._image.info.get("compression") != "group4":
            return None
        from docspot.readers.raster.group4 import compute_damaged_fraction  # imports numba

        fraction = compute_damaged_fraction(self._file, self._image.tag_v2)
        if fraction > MAX_DAMAGED_FRACTION:
            raise ReaderError(
                f"is damaged: {fraction:.0%} of the page cannot be decoded. Copy or scan it again."
            )
        return "has a few damaged rows of pixels. Symbols on them may be missed." if fraction else None

    def _load_frame(self, page_index: int) -> _FrameGeometry:
        """Decode the frame of a page into `self._image`."""
        image = self._image
        image.seek(self._page_frames[page_index])
        max_pixels = MAX_GRAY_PIXELS if image.mode in ("1", "L", "P") else MAX_COLOR_PIXELS
        if image.width * image.height > max_pixels:
            raise ReaderError(TOO_LARGE_MESSAGE)
        tagged_orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        image.load()
        orientation = 1 if image.format == "TIFF" else tagged_orientation  # Pillow orients a TIFF on load
        width, height = image.size[:: -1 if _swaps_axes(orientation) else 1]
        x_resolution, y_resolution = _get_resolution(image)[:: -1 if _swaps_axes(tagged_orientation) else 1]
        resolution = max(x_resolution, y_resolution)
        display_size = round(width * resolution / x_resolution), round(height * resolution / y_resolution)
        dpi = resolution if "dpi" in image.info and resolution > 1 else None
        return _FrameGeometry(orientation, display_size, dpi)


def _select_working_size(display_size: PixelSize, dpi: float | None) -> tuple[PixelSize, float]:
    """Return the working size and its scale. Without a scanner's resolution, the scale stays at least 1/2."""
    return select_pixel_size(*display_size, dpi if dpi and dpi >= MIN_SCAN_DPI else 2 * MIN_DOWNSAMPLED_DPI)


def _has_transparent_detail(image: Image.Image) -> bool:
    """Return whether the opacity varies, as with white lines on a transparent background."""
    if not image.has_transparency_data:
        return False
    channel = image.getchannel("A" if "A" in image.getbands() else 0)
    min_value, max_value = channel.getextrema()
    return min_value != max_value


def _get_resolution(image: Image.Image) -> tuple[float, float]:
    """Return the stored pixels per unit of length in x and y, or (1, 1) if missing or invalid."""
    tagged_resolutions = (image.info[key] for key in _RESOLUTION_KEYS if key in image.info)
    x, y = map(float, next(tagged_resolutions, (1, 1)))
    is_valid = x > 0 and y > 0 and 1 / MAX_RESOLUTION_RATIO <= x / y <= MAX_RESOLUTION_RATIO
    return (x, y) if is_valid else (1, 1)


def _swaps_axes(orientation: int) -> bool:
    return orientation in (5, 6, 7, 8)


def _apply_orientation(pixels: UInt8Array, orientation: int) -> UInt8Array:
    transform = _ORIENTATION_TRANSFORMS.get(orientation)
    return np.ascontiguousarray(transform(pixels)) if transform else pixels


def _compute_stored_window(
    box: Box | None, display_size: PixelSize, stored_size: PixelSize, orientation: int
) -> PixelWindow:
    """Map `box` on the displayed page to a window of the image as it is stored."""
    width, height = stored_size
    if _swaps_axes(orientation):
        y0, x0, y1, x1 = compute_pixel_window(box, display_size, (height, width))
    else:
        x0, y0, x1, y1 = compute_pixel_window(box, display_size, stored_size)
    if orientation in (2, 3, 7, 8):
        x0, x1 = width - x1, width - x0
    if orientation in (3, 4, 6, 7):
        y0, y1 = height - y1, height - y0
    return x0, y0, x1, y1


def _has_high_bit_depth(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _has_color(image: Image.Image) -> bool:
    return not (image.mode in ("1", "L", "LA") or _has_high_bit_depth(image))


def _convert_to_array(
    image: Image.Image, keep_color: bool, full_image: Image.Image | None = None
) -> UInt8Array:
    """Convert `image` to 8 bits over a white background, in strips, so that no intermediate copy is held.

    Args:
        image: In any Pillow mode.
        keep_color: Whether the result has shape (height, width, 3) instead of (height, width).
        full_image: If `image` is a crop, its source, which defines the intensity range.
    """
    width, height = image.size
    is_high_depth = _has_high_bit_depth(image)
    black, white = _get_intensity_range(full_image or image) if is_high_depth else (0, 255)
    pixels = np.empty((height, width, 3) if keep_color else (height, width), np.uint8)
    strip_height = max(1, STRIP_PIXELS // width)
    for top in range(0, height, strip_height):
        strip = image.crop((0, top, width, min(top + strip_height, height)))
        values = _convert_to_8_bit(strip, black, white) if is_high_depth else _composite_over_white(strip)
        pixels[top : top + strip_height] = convert_to_gray(values) if values.ndim > pixels.ndim else values
    return pixels


def _composite_over_white(image: Image.Image) -> UInt8Array:
    mode = "RGB" if _has_color(image) else "L"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _get_intensity_range(image: Image.Image) -> tuple[float, float]:
    """Return the values of black and of white in an image of more than 8 bits."""
    tags = getattr(image, "tag_v2", {})
    if image.mode.startswith("I;16"):
        max_value = 2.0 ** tags.get(ExifTags.Base.BitsPerSample, (16,))[0] - 1
    else:  # float and 32-bit integer images specify no range
        max_value = float(np.max(image.getextrema())) or 1
    is_white_zero = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    return (max_value, 0) if is_white_zero else (0, max_value)


def _convert_to_8_bit(image: Image.Image, black: float, white: float) -> GrayImage:
    values = np.asarray(image)
    gray = np.clip((values.astype(np.float32) - black) * (255 / (white - black)) + 0.5, 0, 255)
    return np.where(values == image.info.get("transparency", np.nan), 255, gray).astype(np.uint8)
