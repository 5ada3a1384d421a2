"""PNG files that name docspot as their creator, so that `index` never treats them as drawings."""

from pathlib import Path

import cv2
from PIL import Image
from PIL.PngImagePlugin import PngInfo, putchunk

from docspot.readers.loader import EXPORT_CREATOR
from docspot.utils.array_types import GrayImage, RgbImage, UInt8Array

_HEADER_SIZE = 33  # bytes of the signature and the IHDR chunk, which must come first


def write_png(path: Path, image: RgbImage) -> None:
    """Write `image`, shape (H, W, 3), with EXPORT_CREATOR as its `Software` metadata.

    OpenCV encodes the pixels, in about half the time that Pillow needs for a full page. It encodes to
    memory, because on Windows it cannot open every path.
    """
    encoded = cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()
    with path.open("wb") as file:
        file.write(encoded[:_HEADER_SIZE])
        for chunk_type, chunk_data, _ in _create_metadata().chunks:
            putchunk(file, chunk_type, chunk_data)
        file.write(encoded[_HEADER_SIZE:])


def write_palette_png(path: Path, indices: GrayImage, palette: UInt8Array) -> None:
    """Write an image of `indices` into `palette`, shape (N, 3). That takes a third of the time of RGB."""
    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    image.save(path, "PNG", compress_level=1, pnginfo=_create_metadata())


def _create_metadata() -> PngInfo:
    metadata = PngInfo()
    metadata.add_text("Software", EXPORT_CREATOR)
    return metadata
