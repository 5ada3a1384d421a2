"""Opens a drawing with the reader for its extension, and translates errors to `DocspotError`s."""

import errno
import io
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from docspot.errors import LockedFile, UnopenedFile, UnreadableFile, build_open_error
from docspot.file_types import DRAWING_EXTENSIONS, DRAWING_FORMATS
from docspot.parallel.memory import is_memory_scarce, is_out_of_memory
from docspot.readers.notices import append_notice, describe_empty_rendering
from docspot.readers.page import Page, PasswordError, Reader, ReaderError
from docspot.utils.array_types import Box, RgbImage
from docspot.utils.image import resize_to_size

if TYPE_CHECKING:
    from docspot.readers.pdf.portfolio import EmbeddedPage, PortfolioReader
    from docspot.readers.pdf.reader import PdfReader
    from docspot.readers.raster.reader import RasterReader

type FilePath = str | PathLike[str]

EXPORT_CREATOR = "docspot export"  # the Creator field of exported PDFs, and the Software field of PNGs


def count_pages(path: FilePath, password: str | None = None, *, content: bytes | None = None) -> int:
    """Return the page count of a drawing. If `content` is given, `path` only names the file."""
    with _open_reader(path, password, content) as reader:
        return len(reader)


def read_page(
    path: FilePath,
    page_number: int = 1,
    password: str | None = None,
    *,
    content: bytes | None = None,
    max_pixels: int | None = None,
) -> Page:
    """Read one page, numbered from 1. If `content` is given, `path` only names the file.

    With `max_pixels`, the image has at most that many pixels, and the page has no paths.
    """
    with _open_reader(path, password, content) as reader:
        page_index = _get_page_index(reader, page_number)
        if max_pixels and _is_pdf(path):
            page = cast("PdfReader | PortfolioReader", reader).read_page(page_index, max_pixels)
        else:
            page = reader.read_page(page_index)
    notice = describe_empty_rendering(page)
    if notice and is_memory_scarce():
        raise _build_low_memory_error(path, "it rendered as a uniform image")
    page = append_notice(page, notice)
    return _shrink_page(page, max_pixels) if max_pixels else page


def extract_embedded_page(path: FilePath, page_number: int, password: str | None) -> EmbeddedPage | None:
    """Return the embedded file that holds a page of a PDF portfolio, or None for any other page."""
    from docspot.readers.pdf.portfolio import PortfolioReader

    with _open_reader(path, password, None) as reader:
        page_index = _get_page_index(reader, page_number)
        return reader.extract_embedded_page(page_index) if isinstance(reader, PortfolioReader) else None


def render_region(
    path: FilePath,
    page_number: int = 1,
    box: Box | None = None,
    max_side: int | None = None,
    password: str | None = None,
) -> RgbImage:
    """Render a page in color, or only the part inside `box`, which is in the units of `Page.size`.

    The result has the working resolution, or less if a side would exceed `max_side` pixels.
    """
    with _open_reader(path, password, None) as reader:
        return reader.render_region(_get_page_index(reader, page_number), box, max_side)


def is_exported_file(path: FilePath, password: str | None = None, *, content: bytes | None = None) -> bool:
    """Return whether `path` is a PDF or PNG that docspot wrote. An unreadable file yields False."""
    if Path(path).suffix.lower() in (".pdf", ".png"):
        with suppress(UnreadableFile), _open_reader(path, password, content) as reader:
            return cast("PdfReader | RasterReader", reader).get_creator() == EXPORT_CREATOR
    return False


def _is_pdf(path: FilePath) -> bool:
    return Path(path).suffix.lower() == ".pdf"


def _shrink_page(page: Page, max_pixels: int) -> Page:
    height, width = page.image.shape
    scale = min(1, math.sqrt(max_pixels / page.image.size))
    size = max(int(width * scale), 1), max(int(height * scale), 1)
    dpi = page.dpi and page.dpi * size[0] / page.pixel_size[0]
    return replace(page, image=resize_to_size(page.image, size), dpi=dpi, paths=None, oversized_image=None)


def _get_page_index(reader: Reader, page_number: int) -> int:
    if not 1 <= page_number <= len(reader):
        raise ReaderError(f"has no page {page_number}. Its pages run from 1 to {len(reader)}.")
    return page_number - 1


@contextmanager
def _open_reader(path: FilePath, password: str | None, content: bytes | None) -> Iterator[Reader]:
    """Yield a reader. Errors, including those raised in the `with` block, become `UnreadableFile`."""
    try:
        file = open(path, "rb") if content is None else io.BytesIO(content)  # noqa: SIM115
    except OSError as error:
        raise build_open_error(path, error) from None
    try:
        with file, closing(_create_reader(file, Path(path).suffix.lower(), password)) as reader:
            yield reader
    except PasswordError as error:
        raise LockedFile(f"{path} {error}") from None
    except ReaderError as error:
        raise UnreadableFile(f"{path} {error}") from None
    except Exception as error:  # decoders raise arbitrary exception types on corrupt input
        if is_out_of_memory(error):
            raise MemoryError from error
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # an I/O failure
            raise build_open_error(path, error) from None
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        if is_memory_scarce():
            raise _build_low_memory_error(path, cause) from error
        raise UnreadableFile(f"{path} is damaged ({cause}). Save or export it again.") from error


def _build_low_memory_error(path: FilePath, cause: str) -> UnopenedFile:
    return UnopenedFile(
        f"{path} could not be decoded while little memory was free ({cause}). The file may be intact. "
        "Close other programs, or use fewer --jobs, and run again."
    )


def _create_reader(file: BinaryIO, extension: str, password: str | None) -> Reader:
    """Create the reader for `extension`. Each decoding library is imported only when a file needs it."""
    if extension == ".dwg":
        raise ReaderError("is a DWG, which docspot cannot read. Export it as PDF or DXF.")
    if extension not in DRAWING_EXTENSIONS:
        raise ReaderError(f"is not a drawing that docspot reads. Use {DRAWING_FORMATS}.")
    if not file.read(1):
        raise ReaderError("is empty. Copy or export it again.")
    file.seek(0)
    if extension == ".pdf":
        from docspot.readers.pdf.portfolio import create_pdf_reader

        return create_pdf_reader(file, password, _create_reader)
    if extension == ".svg":
        from docspot.readers.svg.reader import SvgReader

        return SvgReader(file)
    if extension == ".dxf":
        from docspot.readers.dxf.reader import DxfReader

        return DxfReader(file)
    from docspot.readers.raster.reader import RasterReader

    return RasterReader(file)
