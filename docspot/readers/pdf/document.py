"""A PDF that is open in both PDFium and qpdf, and the encodings in which its password is tried."""

import io
import os
import threading
import unicodedata
from collections.abc import Buffer, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import BinaryIO, cast

import pikepdf
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from cachetools import LRUCache

from docspot.readers.page import PasswordError, ReaderError

PDFIUM_LOCK = threading.RLock()  # PDFium is not thread-safe, even across documents; it also guards the cache
MAX_CACHED_FILES = 3  # a portfolio, one of its files, and the next input
TRAILER_BYTE_COUNT = 1024  # the end of a PDF holds its id and the offset of its cross-reference table

# RC4 and AES-128 specify PDFDocEncoding, but writers also use the code page of the author's Windows.
_LEGACY_ENCODINGS = (
    "pdfdoc", "cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258",
    "cp874", "cp932", "cp936", "cp949", "cp950", "mac_roman",
)  # fmt: skip


class _DetachableStream(io.RawIOBase):
    """Reads from whichever `file` is assigned, so that a cached `pikepdf.Pdf` holds no file open."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self._size = file.seek(0, os.SEEK_END)
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Buffer) -> int:
        self.file.seek(self._position)
        byte_count = cast(io.BufferedIOBase, self.file).readinto(buffer)
        self._position += byte_count
        return byte_count


@dataclass
class PdfStructure:
    """The objects of a PDF. Parsing takes time in proportion to the page count, so this is cached."""

    stream: _DetachableStream
    pdf: pikepdf.Pdf
    pages: list[pikepdf.Object]  # the page dictionaries, with their inherited attributes
    member_page_counts: dict[str, int] = field(default_factory=dict)  # of a portfolio's files, by key
    last_member: tuple[str, bytes] | None = None  # the key and content of the file that was read last


_structure_cache: LRUCache[Hashable, PdfStructure | None] = LRUCache(MAX_CACHED_FILES)


class PdfDocument:
    """Use it, and every object that it returns, only while `PDFIUM_LOCK` is held."""

    def __init__(self, file: BinaryIO, password: str | None) -> None:
        self._file = file
        self._password = password
        self.pdfium_document = _open_with_pdfium(file, password)

    def load_structure(self) -> PdfStructure | None:
        """Return the file's objects, or None if it is damaged in a way that only PDFium repairs."""
        key = _compute_file_identity(self._file), self._password
        if key not in _structure_cache:
            _structure_cache[key] = self._parse_structure()
        if structure := _structure_cache[key]:
            structure.stream.file = self._file
        return structure

    def _parse_structure(self) -> PdfStructure | None:
        stream = _DetachableStream(self._file)
        try:
            pdf = open_with_qpdf(cast(BinaryIO, io.BufferedReader(stream)), self._password)
            pages: list[pikepdf.Object] = [page.obj for page in pdf.pages]
        except pikepdf.PdfError, PasswordError:
            return None
        return PdfStructure(stream, pdf, pages) if len(pages) == len(self.pdfium_document) else None


def open_with_qpdf(file: BinaryIO, password: str | None) -> pikepdf.Pdf:
    """Open `file` with the first encoding of `password` that fits. Raise PasswordError if none does."""
    for candidate in _iter_password_encodings(password):
        with suppress(pikepdf.PasswordError):
            return pikepdf.open(file, password=candidate)
    raise _build_password_error(password)


def _open_with_pdfium(file: BinaryIO, password: str | None) -> pdfium.PdfDocument:
    # pypdfium2 takes a string and passes UTF-8. For RC4 and AES-128, PDFium also tries it as Latin-1.
    for candidate in _iter_password_encodings(password):
        try:
            text = candidate.decode()
        except UnicodeDecodeError:
            text = candidate.decode("latin-1")
        try:
            return pdfium.PdfDocument(file, password=text or None)
        except pdfium.PdfiumError as error:
            if error.err_code == raw.FPDF_ERR_SECURITY:
                raise ReaderError("is locked by a rights manager. Save an unprotected copy.") from None
            if error.err_code != raw.FPDF_ERR_PASSWORD:
                raise ReaderError("is damaged, or is not a PDF. Export it again.") from None
    raise _build_password_error(password)


def _iter_password_encodings(password: str | None) -> Iterator[bytes]:
    """Yield the distinct byte strings that a writer may have derived from `password`.

    The first is empty: one password applies to a whole batch, in which few files need it. An accented letter
    is tried composed and decomposed, because operating systems differ.
    """
    yield b""
    text = password or ""
    forms = [text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFKC", "NFD"))]
    yielded = {b""}
    for encoding, form in product(("utf-8", *_LEGACY_ENCODINGS), forms):
        try:
            candidate = form.encode(encoding)
        except UnicodeEncodeError:
            continue
        if candidate not in yielded:
            yielded.add(candidate)
            yield candidate


def _build_password_error(password: str | None) -> PasswordError:
    if password:
        return PasswordError(
            "does not open with this password. Pass the correct one, or save an unprotected copy."
        )
    return PasswordError("is protected by a password. Pass --password, or save an unprotected copy.")


def _compute_file_identity(file: BinaryIO) -> Hashable:
    """Return a key that changes with the content of `file`, in a time that does not depend on its size."""
    if isinstance(file, io.BytesIO):
        content = file.getvalue()  # the original bytes object, which caches its hash
        return len(content), hash(content)
    status = os.fstat(file.fileno())
    file.seek(max(status.st_size - TRAILER_BYTE_COUNT, 0))
    return file.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, file.read()
