"""The appearances of form fields and stamps. A stamp is either a symbol or a review mark on the drawing.

Each appearance is the only content of a page of its own, so that it is rendered and read like the drawing.
It is blended by taking the darker pixel, so that its opaque background hides nothing.
"""

import re
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from pikepdf import Dictionary, Matrix, Name, Rectangle, Stream

from docspot.readers.page import PageSize, PixelSize, PixelWindow, compute_pixel_window
from docspot.readers.pdf.layers import GEOMETRY_KEYS, copy_pages, select_entries
from docspot.readers.pdf.native import get_display_transform
from docspot.readers.pdf.objects import get_dictionary
from docspot.readers.pdf.rendering import render_window
from docspot.utils.array_types import Box, RgbImage
from docspot.utils.image import convert_to_gray, scale_size

# A symbol that is stamped on a wall or a junction covers two lines; one that hides a symbol covers more.
MAX_COVERED_LINES = 2.5  # the length of the drawing's lines under a stamp's foreground, in stamp sides
MAX_SYMBOL_SIDE = 28  # points, or 10 mm; a larger stamp may cover no more than one of this size
MAX_DRAWING_BRIGHTNESS = 215  # of 255; includes the screened lines of an architectural background
MAX_STAMP_BRIGHTNESS = 170  # of 255; lines stay distinct under a lighter tint
COVERAGE_PIXELS_PER_POINT = 3  # separates lines that are 0.25 mm apart
MAX_COVERAGE_SIDE = 2000  # px; a larger stamp is measured at a lower resolution
BOX_MARGIN = 1  # points; includes the antialiasing at a stamp's edge

# The stamps of the PDF specification, and Acrobat's Standard Business, Sign Here and Dynamic sets.
_REVIEW_STAMP_NAME = re.compile(
    r"/(Approved|AsIs|Confidential|Departmental|Draft|Experimental|Expired|Final|ForComment"
    r"|(Not)?ForPublicRelease|NotApproved|Sold|TopSecret|(SB|SH|#D)[A-Z][a-z]\w+)"
)


@dataclass
class Appearance:
    """The appearance of an annotation on `drawing`, a page of `page_size` points."""

    page: pdfium.PdfPage  # shows only the annotation, with the geometry of `drawing`
    drawing: pdfium.PdfPage
    page_size: PageSize
    box: Box  # in points on the displayed page
    is_review_mark: bool  # a watermark, or a stamp with a standard name such as Approved
    is_content: bool  # not a stamp, or a part of a drawing that was pasted as a Bluebeam snapshot

    @cached_property
    def hides_drawing(self) -> bool:
        """Whether this is a stamp to leave out, because it covers lines that a symbol would not."""
        if self.is_content:
            return False
        side = max(self.box[2] - self.box[0], self.box[3] - self.box[1])
        scale = min(COVERAGE_PIXELS_PER_POINT, MAX_COVERAGE_SIDE / side)
        pixel_size = scale_size(self.page_size, scale)
        window = compute_pixel_window(self.box, self.page_size, pixel_size)
        is_line = convert_to_gray(render_window(self.drawing, pixel_size, window)) < MAX_DRAWING_BRIGHTNESS
        if self.is_review_mark or not is_line.any():
            return bool(is_line.any())
        is_covered = convert_to_gray(render_window(self.page, pixel_size, window)) < MAX_STAMP_BRIGHTNESS
        edge_count = np.count_nonzero(np.diff(is_line, axis=0) & is_covered[1:])
        edge_count += np.count_nonzero(np.diff(is_line, axis=1) & is_covered[:, 1:])
        covered_length = edge_count / 2 / scale  # a line has two edges
        return bool(covered_length > MAX_COVERED_LINES * min(side, MAX_SYMBOL_SIDE))

    def draw_onto(self, image: RgbImage, pixel_size: PixelSize, window: PixelWindow) -> None:
        """Blend the appearance into `image`, which is `window` of the drawing, unless it `hides_drawing`."""
        left, top, right, bottom = window
        x0, y0, x1, y1 = compute_pixel_window(self.box, self.page_size, pixel_size)
        x0, y0, x1, y1 = max(x0, left), max(y0, top), min(x1, right), min(y1, bottom)
        if x0 < x1 and y0 < y1 and not self.hides_drawing:
            region = image[y0 - top : y1 - top, x0 - left : x1 - left]
            np.minimum(region, render_window(self.page, pixel_size, (x0, y0, x1, y1)), out=region)


def load_appearances(
    pdf: pikepdf.Pdf,
    page_object: pikepdf.Object,
    annotations: Sequence[pikepdf.Object],
    drawing: pdfium.PdfPage,
    page_size: PageSize,
    exit_stack: ExitStack,
) -> list[Appearance]:
    """Load the valid appearances of `annotations`. `exit_stack` closes their pages."""
    placements = [
        (annotation, placement)
        for annotation in annotations
        if (placement := _compute_placement(annotation, drawing.get_rotation()))
    ]
    if not placements:
        return []
    pages = []
    for _, (form, matrix, _) in placements:
        form.Subtype = Name.Form  # viewers do not require it of an appearance
        page = select_entries(page_object, GEOMETRY_KEYS)
        page.Resources = Dictionary(XObject=Dictionary(Form=form))
        page.Contents = pdf.make_stream(matrix.encode() + b" cm /Form Do")
        pages.append(page)
    document = exit_stack.enter_context(closing(copy_pages(pdf, pages)))
    x_axis, y_axis, origin = get_display_transform(drawing, page_size)
    appearances = []
    for index, (annotation, (_, _, rect)) in enumerate(placements):
        corners = np.array([rect.lower_left, rect.upper_right]) @ (x_axis, y_axis) + origin
        x0, x1 = np.sort(corners.real) + np.array([-BOX_MARGIN, BOX_MARGIN])
        y0, y1 = np.sort(corners.imag) + np.array([-BOX_MARGIN, BOX_MARGIN])
        subtype = _decode_name(annotation.get("/Subtype"))
        has_review_name = _REVIEW_STAMP_NAME.fullmatch(_decode_name(annotation.get("/Name")))
        is_review_mark = subtype == "/Watermark" or bool(has_review_name)
        is_content = subtype not in ("/Stamp", "/Watermark") or annotation.get("/IT") == Name.StampSnapshot
        appearances.append(
            Appearance(document[index], drawing, page_size, (x0, y0, x1, y1), is_review_mark, is_content)
        )
    return appearances


def _decode_name(name: pikepdf.Object | None) -> str:
    return bytes(name).decode("latin-1") if isinstance(name, Name) else ""


def _compute_placement(
    annotation: pikepdf.Object, page_rotation: int
) -> tuple[pikepdf.Object, Matrix, Rectangle] | None:
    """Return the form, and its transform and rectangle in user space (ISO 32000-1, section 12.5.5).

    The result is None if the appearance is missing or invalid.
    """
    try:
        form = get_dictionary(annotation, "/AP")["/N"]
        if not isinstance(form, Stream):
            form = form[str(annotation.AS)]
        source = Matrix(*map(float, form.get("/Matrix", Matrix().shorthand))).transform(
            _read_rectangle(form.BBox)
        )
        target = _read_rectangle(annotation.Rect)
        x_scale, y_scale = target.width / source.width, target.height / source.height
        matrix = Matrix(
            x_scale, 0, 0, y_scale, target.llx - x_scale * source.llx, target.lly - y_scale * source.lly
        )
        is_upright = int(annotation.get("/F", 0)) & raw.FPDF_ANNOT_FLAG_NOROTATE
    except AttributeError, KeyError, TypeError, ValueError, ZeroDivisionError:
        return None
    if is_upright:  # rotate about the top-left corner, against the page's rotation
        x, y = target.upper_left
        rotation = Matrix(1, 0, 0, 1, -x, -y) @ Matrix().rotated(page_rotation) @ Matrix(1, 0, 0, 1, x, y)
        return form, matrix @ rotation, rotation.transform(target)
    return form, matrix, target


def _read_rectangle(array: pikepdf.Object) -> Rectangle:
    x0, y0, x1, y1 = map(float, list(array))
    return Rectangle(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))
