"""One example of a symbol with the page around it, and its stored form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import zstandard

from docspot.readers.page import (
    PEN_UP,
    Page,
    PixelSize,
    PixelWindow,
    TextSpan,
    VectorPaths,
    compute_pixel_window,
)
from docspot.spotting.page_index.vector_paths import quantize_vector_paths
from docspot.utils.array_types import Array, Box, GrayImage
from docspot.utils.boxes import contains_box_centers
from docspot.utils.serialization import pack_arrays, unpack_arrays

GEOMETRY_SUFFIX = ".geometry"  # of the file that holds a crop's `SymbolExample`, beside the crop
CONTEXT_FRACTION = 0.75  # of the box's longer side, on each side: enough to tell a wall from a symbol's line
MAX_CONTEXT_MARGIN = 400  # pixels; bounds the memory of a box that covers much of its page

# Array names in the stored form.
_IMAGE_KEY = "image"
_WINDOW_KEY = "window"
_DPI_KEY = "dpi"
_PAGE_OFFSET_KEY = "offset"
_POINTS_KEY = "points"
_PENS_KEY = "pens"
_WORDS_KEY = "words"  # newline-separated UTF-8
_WORD_BOXES_KEY = "word_boxes"


@dataclass(frozen=True, eq=False)
class SymbolExample:
    """A box around a symbol, with what its page shows in and around the box."""

    image: GrayImage  # 255 is white
    window: PixelWindow  # the box, in pixels of `image`
    paths: VectorPaths | None = None  # in pixels of `image`; they may extend beyond it
    dpi: float | None = None  # of `image`
    page_offset: tuple[int, int] | None = None  # the top-left corner of `image` on its page, in pixels
    words: tuple[TextSpan, ...] = ()  # of the page's text layer, in pixels of `image`

    @property
    def crop(self) -> GrayImage:
        """The pixels inside the box."""
        x0, y0, x1, y1 = self.window
        return self.image[y0:y1, x0:x1]

    @classmethod
    def from_crop(cls, crop: GrayImage) -> Self:
        """Create the example of an image that has no surroundings."""
        return cls(crop, (0, 0, crop.shape[1], crop.shape[0]))

    def add_page_words(self, spans: Sequence[TextSpan], pixels_per_unit: float) -> Self:
        """Return the example with those of its page's `spans`, in page units, that lie in `image`."""
        offset = (self.page_offset or (0, 0)) * 2
        boxes = np.array([span.box for span in spans]).reshape(-1, 4) * pixels_per_unit - offset
        indices = np.flatnonzero(contains_box_centers((0, 0, self.image.shape[1], len(self.image)), boxes))
        words = (TextSpan(spans[index].text, tuple(boxes[index].tolist())) for index in indices.tolist())
        return replace(self, words=tuple(words))

    def to_bytes(self) -> bytes:
        """Serialize the example as compressed named arrays."""
        arrays: dict[str, Array] = {_IMAGE_KEY: self.image, _WINDOW_KEY: np.array(self.window, np.int64)}
        if self.dpi is not None:
            arrays[_DPI_KEY] = np.array([self.dpi], np.float64)
        if self.page_offset is not None:
            arrays[_PAGE_OFFSET_KEY] = np.array(self.page_offset, np.int64)
        if self.paths is not None:
            arrays |= {_POINTS_KEY: self.paths.points, _PENS_KEY: self.paths.pens}
        if self.words:
            text = "\n".join(word.text.replace("\n", " ") for word in self.words)
            arrays[_WORDS_KEY] = np.frombuffer(text.encode(errors="replace"), np.uint8)
            arrays[_WORD_BOXES_KEY] = np.array([word.box for word in self.words], np.float64)
        return zstandard.ZstdCompressor(write_checksum=True).compress(pack_arrays(arrays))

    @classmethod
    def from_bytes(cls, blob: bytes) -> Self:
        """Deserialize the result of `to_bytes`. Raise ValueError if `blob` is anything else."""
        try:
            arrays = unpack_arrays(zstandard.decompress(blob))
            image = arrays[_IMAGE_KEY].astype(np.uint8)
            height, width = image.shape
            x0, y0, x1, y1 = map(int, arrays[_WINDOW_KEY])
            dpi = float(arrays[_DPI_KEY][0]) if _DPI_KEY in arrays else None
            offset = tuple(map(int, arrays[_PAGE_OFFSET_KEY])) if _PAGE_OFFSET_KEY in arrays else ()
            paths = None
            if _PENS_KEY in arrays:
                pens = arrays[_PENS_KEY].astype(np.uint8).ravel()
                paths = VectorPaths(arrays[_POINTS_KEY].astype(np.float32).reshape(len(pens), 2), pens)
            words: tuple[TextSpan, ...] = ()
            if _WORDS_KEY in arrays:
                texts = arrays[_WORDS_KEY].tobytes().decode().split("\n")
                boxes = arrays[_WORD_BOXES_KEY].reshape(len(texts), 4).tolist()
                words = tuple(map(TextSpan, texts, map(tuple, boxes), strict=True))
        except (zstandard.ZstdError, LookupError, TypeError) as error:
            raise ValueError(f"blob is not a serialized example: {error}") from error
        if not (0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height):
            raise ValueError(f"window {x0, y0, x1, y1} is outside the image of {width} x {height} pixels")
        return cls(image, (x0, y0, x1, y1), paths, dpi, (offset[0], offset[1]) if offset else None, words)


def extract_example(page: Page, box: Box) -> SymbolExample:
    """Return the example in `box`, which is in the units of `page.size`."""
    width, height = page.pixel_size
    window = compute_pixel_window(box, page.size, (width, height))
    x0, y0, x1, y1 = context_window = compute_context_window(window, (width, height))
    image = (page.oversized_image or page.image)[y0:y1, x0:x1].copy()
    paths = page.paths and quantize_vector_paths(page.paths, (height, width))
    example = assemble_example(image, window, context_window, paths, page.dpi)
    return example.add_page_words(page.text, width / page.size[0])


def compute_context_window(window: PixelWindow, pixel_size: PixelSize) -> PixelWindow:
    """Return `window` with the margin that an example keeps, clipped to a page of `pixel_size`."""
    x0, y0, x1, y1 = window
    margin = min(round(CONTEXT_FRACTION * max(x1 - x0, y1 - y0)), MAX_CONTEXT_MARGIN)
    width, height = pixel_size
    return max(x0 - margin, 0), max(y0 - margin, 0), min(x1 + margin, width), min(y1 + margin, height)


def assemble_example(
    image: GrayImage,
    window: PixelWindow,
    context_window: PixelWindow,
    page_paths: VectorPaths | None,
    dpi: float | None,
) -> SymbolExample:
    """Build an example from the `image` of `context_window`. The windows and paths are in page pixels."""
    left, top = context_window[:2]
    x0, y0, x1, y1 = window
    paths = page_paths and _select_paths(page_paths, context_window)
    return SymbolExample(image, (x0 - left, y0 - top, x1 - left, y1 - top), paths, dpi, (left, top))


def _select_paths(paths: VectorPaths, window: PixelWindow) -> VectorPaths | None:
    """Return the lines whose bounding box meets `window`, relative to its corner, or None if none does.

    Omitted lines leave two consecutive points with PEN_UP, which marks a gap in the drawing order.
    """
    is_before = paths.points < window[:2]
    is_after = paths.points > window[2:]
    is_outside = ((is_before[1:] & is_before[:-1]) | (is_after[1:] & is_after[:-1])).any(axis=1)
    is_line_end = np.r_[False, ~is_outside & (paths.pens[1:] != PEN_UP)]
    if not is_line_end.any():
        return None
    is_kept = is_line_end | np.roll(is_line_end, -1)
    indices = np.flatnonzero(is_kept)
    indices = np.repeat(indices, 1 + ~np.roll(is_kept, 1)[indices])
    pens = np.where(is_line_end[indices], paths.pens[indices], PEN_UP).astype(np.uint8)
    return VectorPaths((paths.points[indices] - window[:2]).astype(np.float32), pens)
