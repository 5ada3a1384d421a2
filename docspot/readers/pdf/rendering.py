"""Renders a window of a PDFium page."""

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from docspot.readers.page import PixelSize, PixelWindow
from docspot.utils.array_types import RgbImage

POINTS_PER_INCH = 72


def render_window(page: pdfium.PdfPage, pixel_size: PixelSize, window: PixelWindow) -> RgbImage:
    """Render `window`, without annotations. Strokes are at least 1 px wide, so hairlines stay visible."""
    x0, y0, x1, y1 = window
    image = np.full((y1 - y0, x1 - x0, 3), 255, np.uint8)
    bitmap = raw.FPDFBitmap_CreateEx(
        x1 - x0, y1 - y0, raw.FPDFBitmap_BGR, image.ctypes.data, image.strides[0]
    )
    if not bitmap:
        raise MemoryError
    raw.FPDF_RenderPageBitmap(bitmap, page, -x0, -y0, *pixel_size, 0, raw.FPDF_REVERSE_BYTE_ORDER)
    raw.FPDFBitmap_Destroy(bitmap)
    return image
