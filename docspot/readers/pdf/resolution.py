"""Selects the resolution at which a PDF page is rendered."""

from collections import defaultdict

import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from docspot.readers.page import PageSize, PixelSize
from docspot.readers.pdf.objects import get_streams, iter_resources
from docspot.readers.pdf.rendering import POINTS_PER_INCH
from docspot.readers.vector_page import VECTOR_DPI

MIN_SCAN_COVERAGE = 0.5  # fraction of a scanned page that images cover; logos and photographs cover less
MAX_SCAN_DPI = 600  # a higher resolution adds only paper texture
MAX_SMOOTH_SCALE = 2.75  # PDFium interpolates an image up to 8 times its area, then replicates pixels
MIN_OVERLAY_DPI = 260  # vector content over a scan may drop to this resolution to keep the scan interpolated
MAX_SCAN_PATHS = 200  # a page with more paths is a vector drawing, and scan detection stops
MIN_IMAGE_COVERAGE = 0.005  # fraction of the page; a stamp or logo is smaller, and its resolution is ignored


def select_working_dpi(page: pdfium.PdfPage, page_object: pikepdf.Object | None, user_unit: float) -> float:
    """Return the native resolution of a plain scan, and about VECTOR_DPI or more for vector content."""
    images = []  # each image's size in pixels, and in page units
    path_count = 0
    has_visible_text = False
    for item in page.get_objects():
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            width, height = _compute_size_on_page(item)
            if width * height > 0:
                images.append((item.get_px_size(), (width, height)))
        elif item.type == raw.FPDF_PAGEOBJ_TEXT:
            has_visible_text |= raw.FPDFTextObj_GetTextRenderMode(item) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
        elif item.type == raw.FPDF_PAGEOBJ_PATH:
            path_count += 1
            if path_count > MAX_SCAN_PATHS:
                break
    page_area = page.get_width() * page.get_height()
    if sum(width * height for _, (width, height) in images) < MIN_SCAN_COVERAGE * page_area:
        return VECTOR_DPI
    mask_sizes = _read_mask_sizes(page_object) if page_object is not None else {}
    max_pixels_per_unit = _compute_scan_resolution(images, mask_sizes, MIN_IMAGE_COVERAGE * page_area)
    if not max_pixels_per_unit:
        return VECTOR_DPI
    scan_dpi = min(max_pixels_per_unit * POINTS_PER_INCH / user_unit, MAX_SCAN_DPI)
    if not (path_count or has_visible_text):
        return scan_dpi
    if MIN_OVERLAY_DPI < MAX_SMOOTH_SCALE * scan_dpi < VECTOR_DPI:
        return MAX_SMOOTH_SCALE * scan_dpi
    return VECTOR_DPI if path_count > MAX_SCAN_PATHS else max(scan_dpi, VECTOR_DPI)


def _compute_scan_resolution(
    images: list[tuple[PixelSize, PageSize]], mask_sizes: dict[PixelSize, PixelSize], min_area: float
) -> float:
    """Return the highest resolution in pixels per page unit that covers more than `min_area`, or 0.

    A compact (mixed raster content) scan keeps its lines in bitonal masks, and only their colors in images
    of low resolution. Some scanners write many small masks, so masks of one resolution are added up.
    """
    max_resolution = 0.0
    mask_areas: dict[float, float] = defaultdict(float)  # by rounded resolution
    for pixel_size, (width, height) in images:
        pixel_width, pixel_height = mask_sizes.get(pixel_size, pixel_size)
        resolution = max(pixel_width / width, pixel_height / height)
        area = width * height
        if pixel_size in mask_sizes:
            mask_areas[round(resolution, 1)] += area
            area = mask_areas[round(resolution, 1)]
        if area > min_area:
            max_resolution = max(max_resolution, resolution)
    return max_resolution


def _read_mask_sizes(page_object: pikepdf.Object) -> dict[PixelSize, PixelSize]:
    """Map the size of each stencil or masked image to the larger of that and its mask's size.

    PDFium exposes neither an image's mask nor its name, so images are identified by their size.
    """
    mask_sizes: dict[PixelSize, PixelSize] = {}
    for resources in iter_resources(page_object):
        for image in get_streams(resources).values():
            for mask in image.get("/Mask"), image.get("/SMask"), image if image.get("/ImageMask") else None:
                if isinstance(mask, pikepdf.Stream):
                    size = _get_pixel_size(image)
                    widths, heights = zip(_get_pixel_size(mask), mask_sizes.get(size, size), strict=True)
                    mask_sizes[size] = max(widths), max(heights)
    return mask_sizes


def _get_pixel_size(image: pikepdf.Object) -> PixelSize:
    width, height = image.get("/Width"), image.get("/Height")
    return (width, height) if isinstance(width, int) and isinstance(height, int) else (0, 0)


def _compute_size_on_page(image: pdfium.PdfObject) -> tuple[float, float]:
    """Return an image's width and height in page units, after the transforms of its enclosing forms."""
    matrix = image.get_matrix()
    container = image.container
    while container is not None:
        matrix = matrix.multiply(container.get_matrix())
        container = container.container
    return float(np.hypot(matrix.a, matrix.b)), float(np.hypot(matrix.c, matrix.d))
