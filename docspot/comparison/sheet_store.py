"""Lists and reads the sheets of a revision. Their pixels are kept on disk, which bounds the memory."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zstandard

from docspot.comparison.results import Sheet
from docspot.difference.sheet_image import MAX_PIXELS, SheetImage, build_sheet_image
from docspot.errors import UnreadableFile
from docspot.file_types import DRAWING_FORMATS
from docspot.indexing.discovery import PathsLike, as_item_list, discover_files
from docspot.indexing.page_analysis import count_file_pages
from docspot.readers.loader import read_page
from docspot.readers.notices import append_notice
from docspot.readers.page import Page, TextSpan
from docspot.registration.features import LocalFeatures
from docspot.search.queries import PageReference, parse_page_reference
from docspot.sheets.title_block import SheetName, parse_title_block, read_sheet_name
from docspot.utils.compression import get_decompressor
from docspot.utils.serialization import pack_arrays, unpack_arrays

_MIN_DETAIL_DPI = 100  # below this, the digits of a dimension are no longer told apart


class PageLocation(NamedTuple):
    document: Path
    page: int


@dataclass(frozen=True, eq=False)
class StoredSheet:
    """A sheet that has been read."""

    sheet: Sheet
    features_blob: bytes
    image_path: Path
    notice: str | None

    def load_features(self) -> LocalFeatures:
        return LocalFeatures.from_bytes(self.features_blob)

    def load_image(self) -> SheetImage:
        arrays = unpack_arrays(get_decompressor().decompress(self.image_path.read_bytes()))
        is_scan, is_bilevel, dpi, words = json.loads(arrays["metadata"].tobytes())
        text = tuple(TextSpan(word, tuple(box)) for word, box in words)
        return SheetImage(
            arrays["strokes"], arrays["fills"], self.load_features(), is_scan, is_bilevel, dpi, text
        )


def list_pages(paths: PathsLike, password: str | None) -> tuple[list[PageLocation], list[str]]:
    """Return the pages of files, directories and `FILE#PAGE` references, and why any file was skipped."""
    locations: list[PageLocation] = []
    skip_reasons = []
    for item in map(os.fspath, as_item_list(paths)):
        path, page_number = PageReference(item, None) if os.path.exists(item) else parse_page_reference(item)
        discovered = discover_files(path or item)
        skip_reasons += [skipped.reason for skipped in discovered.inaccessible]
        documents = discovered.named_files or discovered.select_files("drawings")
        if discovered.directories and not documents:
            skip_reasons.append(f"{item} holds no drawing. Use {DRAWING_FORMATS}.")
        for document in documents:
            try:
                page_count = count_file_pages(document, None, password)
            except UnreadableFile as error:
                skip_reasons.append(str(error))
                continue
            page_numbers = range(1, page_count + 1) if page_number is None else [page_number]
            locations += [PageLocation(document, number) for number in page_numbers]
    return list(dict.fromkeys(locations)), skip_reasons


def read_sheet(
    location: PageLocation, image_path: Path, password: str | None, *, allow_ocr: bool
) -> StoredSheet:
    """Read a page from its file, and store it. OCR of its title block takes about a second."""
    page = read_page(location.document, location.page, password, max_pixels=MAX_PIXELS)
    name = read_sheet_name(page) if allow_ocr else parse_title_block(page.text, page.size, page.label)
    if page.dpi and page.dpi < _MIN_DETAIL_DPI and page.image.size > 0.9 * MAX_PIXELS:
        page = append_notice(
            page, f"is very large and was compared at {page.dpi:.0f} dpi. Small changes may be missed."
        )
    return store_sheet(location, page, name, image_path)


def store_sheet(location: PageLocation, page: Page, name: SheetName, image_path: Path) -> StoredSheet:
    """Reduce `page` for comparison, and write its pixels to `image_path`."""
    image = build_sheet_image(page.image, page.size, page.dpi, page.text)
    words = [(span.text, list(map(float, span.box))) for span in image.text]
    metadata = json.dumps([image.is_scan, image.is_bilevel, image.dpi and float(image.dpi), words]).encode()
    arrays = {"strokes": image.strokes, "fills": image.fills, "metadata": np.frombuffer(metadata, np.uint8)}
    image_path.write_bytes(zstandard.compress(pack_arrays(arrays), 1))
    units_per_inch = page.dpi and page.dpi * page.size[0] / page.image.shape[1]
    sheet = Sheet(location.document, location.page, page.size, units_per_inch, name.number, name.title)
    return StoredSheet(sheet, image.features.to_bytes(), image_path, page.notice)
