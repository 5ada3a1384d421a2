"""Opens images with Pillow, so that large metadata or one unsupported TIFF frame does not reject them."""

import warnings
from typing import BinaryIO

from PIL import Image, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from docspot.readers.page import ReaderError

MAX_GRAY_PIXELS = 650_000_000  # 48 x 36 in at 600 dpi; Pillow uses one byte per pixel
MAX_COLOR_PIXELS = 280_000_000  # 48 x 36 in at 400 dpi; Pillow uses four bytes per pixel
MAX_METADATA_BYTES = 256_000_000  # decompressed; draw.io and Photoshop embed whole documents in a PNG
TOO_LARGE_MESSAGE = (
    f"is past the limit of {MAX_GRAY_PIXELS // 10**6} million pixels ({MAX_COLOR_PIXELS // 10**6} "
    "million in colour). Save it at a lower resolution, or in parts."
)

_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "GIF", "AVIF")

# Pillow's default limit is below an A0 scan. Ours is checked against the header, with a clearer message.
Image.MAX_IMAGE_PIXELS = MAX_GRAY_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY = MAX_METADATA_BYTES


class TiffFile(TiffImagePlugin.TiffImageFile):
    """A TIFF in which every frame can be selected. Loading a frame that Pillow rejects raises ReaderError."""

    _frame_error: str | None = None

    def load(self) -> Image.core.PixelAccess | None:
        if self._frame_error:
            raise ReaderError(self._frame_error)
        return super().load()

    def _setup(self) -> None:
        """Configure the decoder for the selected frame. Pillow calls this when it opens and seeks."""
        self._frame_error = None
        try:
            super()._setup()
        except Image.DecompressionBombError:
            self._frame_error = TOO_LARGE_MESSAGE
        except (KeyError, OSError, SyntaxError, TypeError, ValueError) as error:
            cause = f"compression {error}" if isinstance(error, KeyError) else error
            self._frame_error = (
                f"has a page that is damaged or in an unsupported format ({cause}). Save it again."
            )
        if self._frame_error:
            self._mode, self._size, self.tile = "L", (1, 1), []


def open_image(file: BinaryIO) -> Image.Image:
    """Read the header of an image file in any supported format, whatever its extension."""
    is_tiff = file.read(4).startswith(tuple(TiffImagePlugin.PREFIXES))
    file.seek(0)
    try:
        return TiffFile(file) if is_tiff else Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError, SyntaxError:
        raise ReaderError("is damaged, or is not in a supported image format. Save it again.") from None
    except Image.DecompressionBombError:
        raise ReaderError(TOO_LARGE_MESSAGE) from None
    except ValueError as error:
        if "MAX_TEXT" not in str(error):
            raise
        raise ReaderError(
            f"is past the limit of {MAX_METADATA_BYTES // 10**6} MB of metadata. Save it without metadata."
        ) from None
