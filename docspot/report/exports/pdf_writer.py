"""Pages as one PDF, with a Square annotation for each hit or change.

PDF pages are copied, with their layers, links, forms and bookmarks. Any other page is embedded as an image.
"""

import io
import uuid
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pikepdf
from pikepdf import Dictionary, Name
from pikepdf.models.metadata import encode_pdf_date
from PIL import Image

from docspot.archive.archive import Archive
from docspot.errors import UnreadableFile
from docspot.readers.loader import EXPORT_CREATOR, extract_embedded_page
from docspot.readers.page import PasswordError
from docspot.readers.pdf.document import open_with_qpdf
from docspot.report.exports.pdf_legend import LegendEntry, add_legend_pages, convert_to_pdf_color
from docspot.report.page_labels import build_sheet_labels
from docspot.report.rendering.overlay import compute_section_length
from docspot.report.rendering.palette import assign_symbol_colors
from docspot.search.results import Hits, Spotted
from docspot.storage.page_repository import PageInfo
from docspot.utils.array_types import Box, FloatArray, RgbImage
from docspot.utils.boxes import compute_box_sizes
from docspot.utils.naming import replace_surrogates

LINE_WIDTH_FRACTION = 1 / 1200  # of `compute_section_length`; visible when the full page fits a screen
FILL_OPACITY = 0.2  # inside an annotation
EXCLUSION_COLOR = "#5b6675"
MAX_IMAGE_SIDE = 14_000  # pixels; A0 at 300 dpi
MAX_PAGE_SIDE = 14_400  # points; the limit of PDF viewers
MIN_PAGE_SIDE = 3  # points; the limit of the PDF format
DEFAULT_DPI = 300  # for an image without a resolution
JPEG_QUALITY = 90
_PRINT_FLAG = 4  # the annotation is printed

type AppearanceFactory = Callable[[str, int, int], pikepdf.Object]
"""Returns an annotation's appearance for a color, and a width and height in line widths."""


class Annotation(NamedTuple):
    box: Box  # in page units
    color: str
    subject: str  # viewers group annotations by it
    text: str
    is_area: bool = False  # a Polygon, so that the Square annotations are exactly the hits


@dataclass(frozen=True)
class AnnotatedPage:
    """A page to export."""

    document: Path
    page: int
    page_size: tuple[float, float]
    size_in_inches: tuple[float, float]  # used only if the page is embedded as an image
    label: str  # its bookmark
    annotations: Sequence[Annotation]
    is_source_unchanged: bool
    render: Callable[[], RgbImage]


def write_pdf(path: Path, spotted: Spotted, archive: Archive) -> list[str]:
    """Write the searched pages of each file that has a hit."""
    hits = spotted.hits
    colors = dict(
        zip((query.name for query in hits.queries), assign_symbol_colors(hits.queries), strict=True)
    )
    hits_by_page = {page.id: page_hits for page, page_hits in hits.group_by_page()}
    page_labels = build_sheet_labels(hits.pages.values())
    pages = (
        AnnotatedPage(
            document=page.document,
            page=page.page,
            page_size=page.page_size,
            size_in_inches=tuple(np.divide(page.pixels, page.dpi or DEFAULT_DPI)),
            label=page_labels[page.id],
            annotations=[
                Annotation(
                    hit.box,
                    colors[hit.symbol],
                    hit.symbol,
                    f"{hit.symbol}: {hit.tag}" if hit.tag else hit.symbol,
                )
                for hit in hits_by_page.get(page.id, ())
            ]
            + [
                Annotation(box, EXCLUSION_COLOR, "Excluded area", "Excluded from the count", is_area=True)
                for box in spotted.excluded_areas.get(page.id, ())
            ],
            is_source_unchanged=page.document.suffix.lower() != ".pdf"
            or archive.is_source_unchanged(page.id),
            render=partial(archive.render_page, page.id, None, MAX_IMAGE_SIDE),
        )
        for page in _select_export_pages(hits)
    )
    legend = [LegendEntry(name, colors[name], total) for name, total in spotted.counts.items()]
    if area_count := sum(len(spotted.excluded_areas.get(page_id, ())) for page_id in hits.pages):
        legend.append(LegendEntry("Excluded areas, in which nothing is counted", EXCLUSION_COLOR, area_count))
    return write_annotated_pages(path, pages, archive.password, legend)


def write_annotated_pages(
    path: Path, pages: Iterable[AnnotatedPage], password: str | None, legend: Sequence[LegendEntry] = ()
) -> list[str]:
    """Write `pages` and `legend`, and return notices. If a source needed `password`, the export does too."""
    pages = list(pages)
    with ExitStack() as open_sources, pikepdf.new() as pdf:
        sources, notices = _open_sources(pages, password, open_sources)
        source_labels = _add_pages(pdf, pages, sources)
        get_appearance = cache(partial(_create_appearance, pdf))
        for page, pdf_page in zip(pages, pdf.pages, strict=True):
            if page.annotations:
                _annotate_page(pdf, pdf_page, page.annotations, page.page_size, get_appearance)
        add_legend_pages(pdf, legend)
        _add_bookmarks(pdf, [page.label for page in pages])
        if any(source_labels):
            _set_page_labels(pdf, source_labels)
        notices += [
            f"{document} is signed. Annotations would invalidate the signature, so the export omits it."
            for document, source in sources.items()
            if source.was_signed
        ]
        is_protected = any(source.requires_password for source in sources.values())
        encryption = pikepdf.Encryption(user=password, owner=password) if is_protected and password else None
        pdf.docinfo["/Creator"] = EXPORT_CREATOR
        pdf.save(path, min_version="1.6", encryption=encryption)
    return notices


def _open_sources(
    pages: Sequence[AnnotatedPage], password: str | None, open_sources: ExitStack
) -> tuple[dict[Path, _SourcePdf], list[str]]:
    """Open the PDFs whose pages can be copied, and return a notice for each other PDF."""
    sources = {}
    notices = []
    for document, can_copy in {page.document: page.is_source_unchanged for page in pages}.items():
        if document.suffix.lower() != ".pdf":
            continue
        if can_copy and (source := _SourcePdf.open(document, password, open_sources)):
            sources[document] = source
        else:
            notices.append(
                f"{document} is locked, missing or changed since it was indexed, so the export "
                "shows its pages as images. To keep its vectors, pass --password or index it again."
            )
    return sources, notices


def _add_pages(
    pdf: pikepdf.Pdf, pages: Sequence[AnnotatedPage], sources: dict[Path, _SourcePdf]
) -> list[str]:
    """Append `pages`, and return the page label that each has in its source, or "".

    Consecutive pages of one PDF are copied in one call, which keeps the links between them.
    """
    locations = [
        sources[page.document].find_page(page.page) if page.document in sources else None for page in pages
    ]
    labels = []
    for _, group in groupby(zip(pages, locations, strict=True), lambda item: item[1] and id(item[1].pdf)):
        run = list(group)
        source_pages = [location for _, location in run if location]
        if not source_pages:
            for page, _ in run:
                _add_image_page(pdf, page)
                labels.append("")
            continue
        source = source_pages[0].pdf
        pdf.add_pages_from(source, [location.page_index for location in source_pages])
        has_labels = "/PageLabels" in source.Root
        labels += [source.pages[item.page_index].label if has_labels else "" for item in source_pages]
    return labels


def _add_bookmarks(pdf: pikepdf.Pdf, page_titles: Sequence[str]) -> None:
    """Add a bookmark for each page, in a group if the sources had their own, and one for the legend."""
    items = [
        pikepdf.OutlineItem(replace_surrogates(title), pikepdf.Array([page.obj, Name.Fit]))
        for title, page in zip([*page_titles, "Legend and totals"], pdf.pages, strict=False)
    ]
    with pdf.open_outline() as outline:
        if outline.root:
            group = pikepdf.OutlineItem("Marked sheets", items[0].destination)
            group.children.extend(items[: len(page_titles)])
            items[: len(page_titles)] = [group]
        outline.root.extend(items)


def _set_page_labels(pdf: pikepdf.Pdf, labels: Sequence[str]) -> None:
    """Label the first pages with `labels`. A page without one shows its number."""
    ranges: list[Any] = []
    for index, label in enumerate([*labels, ""][: len(pdf.pages)]):
        ranges += [index, Dictionary(P=label) if label else Dictionary(S=Name.D, St=index + 1)]
    pdf.Root.PageLabels = Dictionary(Nums=ranges)


def _select_export_pages(hits: Hits) -> list[PageInfo]:
    """Return the searched pages of each file with a hit. Without hits, return one page, as a PDF needs."""
    documents = {hits.pages[page_id].document for page_id in np.unique(hits.page_id).tolist()}
    pages = sorted(hits.pages.values(), key=lambda page: (page.document, page.page))
    return [page for page in pages if page.document in documents] or pages[:1]


class _SourcePage(NamedTuple):
    pdf: pikepdf.Pdf
    page_index: int


class _SourcePdf:
    """A PDF whose pages are copied, and in a portfolio also the PDFs that it embeds.

    They are opened in memory, because file handles are limited. `open_sources` closes them.
    """

    def __init__(self, path: Path, password: str | None, open_sources: ExitStack) -> None:
        self.was_signed = False
        self.requires_password = False
        self._path = path
        self._password = password
        self._open_sources = open_sources
        self._pdf = self._open_content(path.read_bytes())
        self._embedded_pdfs: dict[bytes, pikepdf.Pdf] = {}  # by content

    @classmethod
    def open(cls, path: Path, password: str | None, open_sources: ExitStack) -> Self | None:
        """Return None if the file is locked or damaged."""
        with suppress(pikepdf.PdfError, PasswordError, OSError):
            return cls(path, password, open_sources)
        return None

    def find_page(self, page_number: int) -> _SourcePage | None:
        """Return a page, or None if it is in an embedded file that is not a readable PDF."""
        if page_number <= len(self._pdf.pages):
            return _SourcePage(self._pdf, page_number - 1)
        with suppress(pikepdf.PdfError, UnreadableFile):
            embedded = extract_embedded_page(self._path, page_number, self._password)
            if embedded and embedded.extension == ".pdf":
                if embedded.content not in self._embedded_pdfs:
                    self._embedded_pdfs[embedded.content] = self._open_content(embedded.content)
                return _SourcePage(self._embedded_pdfs[embedded.content], embedded.page_index)
        return None

    def _open_content(self, content: bytes) -> pikepdf.Pdf:
        pdf = self._open_sources.enter_context(open_with_qpdf(io.BytesIO(content), self._password))
        if any(field.field_type == "/Sig" and "/V" in field.obj for field in pdf.acroform.fields):
            self.was_signed = True
            pdf.acroform.disable_digital_signatures()
        self.requires_password |= _requires_password(pdf)
        return pdf


def _requires_password(pdf: pikepdf.Pdf) -> bool:
    """Return False also for a PDF that is encrypted only to restrict editing, with an empty password."""
    return pdf.is_encrypted and (pdf.owner_password_matched or pdf.encryption.user_password != b"")


def _add_image_page(pdf: pikepdf.Pdf, page: AnnotatedPage) -> None:
    image = page.render()
    size_in_points = np.multiply(page.size_in_inches, 72)
    width, height = (size_in_points * min(1, MAX_PAGE_SIDE / size_in_points.max())).tolist()
    is_gray = all(np.array_equal(image[..., 0], image[..., channel]) for channel in (1, 2))
    pixels = np.ascontiguousarray(image[..., 0] if is_gray else image)
    if page.document.suffix.lower() in (".jpg", ".jpeg"):  # JPEG noise compresses poorly without loss
        buffer = io.BytesIO()
        Image.fromarray(pixels).save(buffer, "JPEG", quality=JPEG_QUALITY)
        data = buffer.getvalue()
        stream_filter = Name.DCTDecode
    else:
        data = zlib.compress(pixels.data)
        stream_filter = Name.FlateDecode
    image_stream = pdf.make_stream(
        data,
        Subtype=Name.Image,
        Filter=stream_filter,
        Width=image.shape[1],
        Height=image.shape[0],
        BitsPerComponent=8,
        ColorSpace=Name.DeviceGray if is_gray else Name.DeviceRGB,
    )
    pdf_page = pdf.add_blank_page(page_size=(max(width, MIN_PAGE_SIDE), max(height, MIN_PAGE_SIDE))).obj
    pdf_page.Resources = Dictionary(XObject=Dictionary(Sheet=image_stream))
    operators = f"q {pdf_page.MediaBox[2]} 0 0 {pdf_page.MediaBox[3]} 0 0 cm /Sheet Do Q"
    pdf_page.Contents = pdf.make_stream(operators.encode())


def _annotate_page(
    pdf: pikepdf.Pdf,
    pdf_page: pikepdf.Page,
    annotations: Sequence[Annotation],
    page_size: tuple[float, float],
    get_appearance: AppearanceFactory,
) -> None:
    visible_box = _compute_visible_box(pdf_page)
    quarter_turns = int(pdf_page.obj.get("/Rotate", 0)) // 90 % 4
    line_width = LINE_WIDTH_FRACTION * compute_section_length(
        (visible_box[2] - visible_box[0], visible_box[3] - visible_box[1])
    )
    padding = 2 * line_width * np.array([-1, -1, 1, 1])  # the outline, and a white line around it
    boxes = np.array([item.box for item in annotations])
    rectangles = _convert_to_user_space(boxes / (page_size * 2), visible_box, quarter_turns) + padding
    appearance_sizes = np.round(compute_box_sizes(rectangles) / line_width).astype(int)
    page_annotations = pikepdf.Array(list(pdf_page.obj.get("/Annots", [])))
    common_entries: dict[str, Any] = {
        "Type": Name.Annot,
        "M": encode_pdf_date(datetime.now(UTC)),
        "F": _PRINT_FLAG,
        "P": pdf_page.obj,
        "BS": Dictionary(W=line_width),
    }
    for rectangle, (width, height), item in zip(
        rectangles.tolist(), appearance_sizes.tolist(), annotations, strict=True
    ):
        name = replace_surrogates(item.subject)
        annotation = Dictionary(
            **common_entries,
            Subtype=Name.Polygon if item.is_area else Name.Square,
            NM=str(uuid.uuid4()),
            Rect=rectangle,
            C=convert_to_pdf_color(item.color),
            AP=get_appearance(item.color, width, height),
            Subj=name,
            T=name,  # the author; viewers group annotations by this or by the subject
            Contents=replace_surrogates(item.text),
        )
        if item.is_area:
            x0, y0, x1, y1 = rectangle
            annotation.Vertices = [x0, y0, x1, y0, x1, y1, x0, y1]
        page_annotations.append(pdf.make_indirect(annotation))
    pdf_page.obj.Annots = page_annotations


def _compute_visible_box(pdf_page: pikepdf.Page) -> Box:
    """Return the intersection of the crop box and the media box, or the media box if that is empty."""
    media_corners, crop_corners = (
        np.sort(np.reshape([float(value) for value in box], (2, 2)), axis=0)
        for box in (pdf_page.mediabox, pdf_page.cropbox)
    )
    lower = np.maximum(media_corners[0], crop_corners[0])
    upper = np.minimum(media_corners[1], crop_corners[1])
    x0, y0, x1, y1 = (np.append(lower, upper) if (lower < upper).all() else media_corners.ravel()).tolist()
    return x0, y0, x1, y1


def _convert_to_user_space(boxes: FloatArray, visible_box: Box, quarter_turns: int) -> FloatArray:
    """Convert `boxes`, shape (N, 4) in fractions of the displayed page, to PDF user space.

    In user space y points up, and /Rotate is not applied.
    """
    x_fractions = boxes[:, 0::2]
    y_fractions = boxes[:, 1::2]
    for _ in range(quarter_turns):
        x_fractions, y_fractions = y_fractions, 1 - x_fractions
    xs = np.sort(visible_box[0] + x_fractions * (visible_box[2] - visible_box[0]))
    ys = np.sort(visible_box[3] - y_fractions * (visible_box[3] - visible_box[1]))
    return np.stack([xs, ys], axis=2).reshape(-1, 4)


def _create_appearance(pdf: pikepdf.Pdf, color: str, width: int, height: int) -> pikepdf.Object:
    """Create an appearance stream, without which some viewers draw no annotation.

    `width` and `height` are in line widths. A viewer scales the stream to the annotation's rectangle.
    A white line around the outline sets it off from a gray or colored plan.
    """
    channels = " ".join(map(str, convert_to_pdf_color(color)))
    form = pdf.make_stream(
        (
            f"1 G 1 w 0.5 0.5 {width - 1} {height - 1} re S "
            f"/Fill gs {channels} rg {channels} RG 1.5 1.5 {width - 3} {height - 3} re B"
        ).encode(),
        Subtype=Name.Form,
        BBox=[0, 0, width, height],
        Resources=Dictionary(ExtGState=Dictionary(Fill=Dictionary(ca=FILL_OPACITY))),
    )
    return Dictionary(N=form)
