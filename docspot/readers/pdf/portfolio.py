"""A portfolio: a PDF whose pages are only a cover for the files that it embeds.

Its pages are numbered consecutively: first the cover, then each drawing, in the order of the file names.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import BinaryIO, NamedTuple

from docspot.file_types import DRAWING_EXTENSIONS
from docspot.parallel.memory import is_out_of_memory
from docspot.readers.page import Page, PasswordError, Reader, ReaderError
from docspot.readers.pdf.document import PDFIUM_LOCK, PdfStructure
from docspot.readers.pdf.reader import PdfReader
from docspot.utils.array_types import Box, RgbImage

MAX_NESTING_DEPTH = 4  # portfolios within portfolios; a damaged file may contain itself

type ReaderFactory = Callable[[BinaryIO, str, str | None], Reader]
"""Creates the reader for a file, its lower-case extension and a password."""


class EmbeddedPage(NamedTuple):
    """A page of a portfolio, as a page of the file that holds it."""

    extension: str
    content: bytes
    page_index: int


def create_pdf_reader(
    file: BinaryIO, password: str | None, create_reader: ReaderFactory, depth: int = 0
) -> PdfReader | PortfolioReader:
    """Return the reader for a PDF. `create_reader` opens a portfolio's files of other formats."""
    reader = PdfReader(file, password)
    with PDFIUM_LOCK:
        has_attachments = reader.document.pdfium_document.count_attachments() > 0
        structure = reader.document.load_structure() if has_attachments else None
        if structure is None or not (names := _list_drawing_names(structure)):
            return reader
        if "/Collection" not in structure.pdf.Root:
            reader.first_page_notice = (
                f"has attachments that were not read: {', '.join(names.values())}. To search them, save them "
                "as files."
            )
            return reader
    try:
        if depth >= MAX_NESTING_DEPTH:
            raise ReaderError(f"is a portfolio nested more than {MAX_NESTING_DEPTH} deep. Extract its files.")
        return PortfolioReader(reader, names, password, create_reader, depth)
    except BaseException:
        reader.close()
        raise


def _list_drawing_names(structure: PdfStructure) -> dict[str, str]:
    """Return the file name of each embedded drawing by its key, sorted by name."""
    names = {key: attachment.filename or key for key, attachment in structure.pdf.attachments.items()}
    sorted_items = sorted(names.items(), key=lambda item: (item[1].casefold(), item[0]))
    return {key: name for key, name in sorted_items if _get_extension(name) in DRAWING_EXTENSIONS}


def _get_extension(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


class PortfolioReader:
    """An unreadable file counts as one page, which raises its error. The other files are still read."""

    def __init__(
        self,
        cover: PdfReader,
        names: dict[str, str],
        password: str | None,
        create_reader: ReaderFactory,
        depth: int,
    ) -> None:
        self._cover = cover
        self._names = names
        self._password = password
        self._create_reader = create_reader
        self._depth = depth
        self._page_counts = {key: self._count_member_pages(key) for key in names}

    def __len__(self) -> int:
        return len(self._cover) + sum(self._page_counts.values())

    def read_page(self, page_index: int, max_pixels: int | None = None) -> Page:
        key, member_index = self._locate_page(page_index)
        if key is None:
            return self._cover.read_page(page_index, max_pixels)
        with self._open_member(key) as reader:
            if isinstance(reader, PdfReader | PortfolioReader):
                page = reader.read_page(member_index, max_pixels)
            else:
                page = reader.read_page(member_index)
        return replace(page, label=page.label or PurePosixPath(self._names[key]).stem)

    def render_region(self, page_index: int, box: Box | None, max_side: int | None) -> RgbImage:
        key, member_index = self._locate_page(page_index)
        if key is None:
            return self._cover.render_region(page_index, box, max_side)
        with self._open_member(key) as reader:
            return reader.render_region(member_index, box, max_side)

    def extract_embedded_page(self, page_index: int) -> EmbeddedPage | None:
        """Return the innermost file that holds a page, or None for a page of the cover."""
        key, member_index = self._locate_page(page_index)
        if key is None:
            return None
        with self._open_member(key) as reader:
            nested = (
                reader.extract_embedded_page(member_index) if isinstance(reader, PortfolioReader) else None
            )
        return nested or EmbeddedPage(_get_extension(self._names[key]), self._read_member(key), member_index)

    def get_creator(self) -> str:
        return self._cover.get_creator()

    def close(self) -> None:
        self._cover.close()

    def _locate_page(self, page_index: int) -> tuple[str | None, int]:
        """Return the key of the file that holds a page, or None for the cover, and the index within it."""
        key = None
        page_count = len(self._cover)
        for next_key, next_page_count in self._page_counts.items():
            if page_index < page_count:
                break
            page_index -= page_count
            key, page_count = next_key, next_page_count
        return key, page_index

    def _count_member_pages(self, key: str) -> int:
        """Count a file's pages. A locked file locks the portfolio, since later page numbers depend on it."""
        with PDFIUM_LOCK:
            page_counts = self._load_structure().member_page_counts
        if key not in page_counts:
            try:
                with self._open_member(key) as reader:
                    page_counts[key] = len(reader)
            except PasswordError:
                raise
            except ReaderError:
                page_counts[key] = 1
        return page_counts[key]

    @contextmanager
    def _open_member(self, key: str) -> Iterator[Reader]:
        """Yield the reader of an embedded file. Errors, also those of the `with` block, name that file."""
        name = self._names[key]
        try:
            file = io.BytesIO(self._read_member(key))
            reader: Reader
            if _get_extension(name) == ".pdf":
                reader = create_pdf_reader(file, self._password, self._create_reader, self._depth + 1)
            else:
                reader = self._create_reader(file, _get_extension(name), self._password)
            with closing(reader):
                yield reader
        except ReaderError as error:
            raise type(error)(f"holds {name}, which {error}") from None
        except Exception as error:  # decoders raise arbitrary exception types on corrupt input
            if is_out_of_memory(error):
                raise
            raise ReaderError(f"holds {name}, which is damaged. Replace it in the portfolio.") from error

    def _read_member(self, key: str) -> bytes:
        with PDFIUM_LOCK:
            structure = self._load_structure()
            if structure.last_member is None or structure.last_member[0] != key:
                structure.last_member = key, structure.pdf.attachments[key].get_file().read_bytes()
            return structure.last_member[1]

    def _load_structure(self) -> PdfStructure:
        structure = self._cover.document.load_structure()
        assert structure
        return structure
