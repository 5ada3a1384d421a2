"""Reader for SVG: one page, whose background and working resolution follow from its content."""

import base64
import io
import math
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import BinaryIO, NamedTuple
from xml.etree.ElementTree import tostring

import cv2
import numpy as np
from PIL import Image

from docspot.readers.notices import append_notice
from docspot.readers.page import PEN_UP, Page, PageSize, PixelSize, PixelWindow, TextSpan
from docspot.readers.path_builder import (
    BLACK,
    WHITE,
    Color,
    Shape,
    build_vector_paths,
    compute_bounding_box,
    select_pen,
)
from docspot.readers.svg.document import Document, get_page_size, parse_document
from docspot.readers.svg.renderer import CSS_DPI, EXTERNAL_LINK_NOTICE, create_vector_page
from docspot.readers.svg.scene import EmbeddedImage, Scene, Stroke, build_scene
from docspot.readers.svg.styles import parse_color
from docspot.readers.vector_page import VECTOR_DPI, VectorPage
from docspot.utils.array_types import Box, RgbImage

# An SVG's nominal size is often arbitrary, so the resolution is derived from the sizes of its content.
DEFAULT_SCALE = VECTOR_DPI / CSS_DPI  # px per CSS pixel
DETAIL_PIXELS = 24  # rendered size of the lower quartile of the shapes and words: that of 2 mm at 300 dpi
STROKE_PIXELS = 3  # rendered width of the median stroke, beyond which more pixels resolve nothing new
MIN_STROKE_PIXELS = 1  # thinner strokes are widened to this, as on a PDF page
MAX_DETAIL_RATIO = 8  # a shape this many times smaller than the lower quartile is a fragment
MIN_SCALE_GAIN = 1.5  # a page that needs a smaller increase keeps DEFAULT_SCALE
LARGE_PAGE_PIXELS = 70_000_000  # A1 at 300 dpi; the resolution is not raised past it, and may fall to it
MIN_SCAN_COVERAGE = 0.5  # fraction of the page that an embedded scan covers
MIN_BACKGROUND_COVERAGE = 0.9  # fraction of the page that a background rectangle covers
MAX_DARK_LEVEL = 100  # mean of the channels of a dark color

_INKSCAPE_VIEW_TAG = "{http://sodipodi.sourceforge.net/DTD/sodipodi-0.dtd}namedview"


class _Drawing(NamedTuple):
    vector_page: VectorPage
    shapes: list[Shape]
    text: tuple[TextSpan, ...]
    background: Color
    has_content: bool
    has_external_links: bool


class SvgReader:
    def __init__(self, file: BinaryIO) -> None:
        self._drawing = _load_drawing(file.read())

    def __len__(self) -> int:
        return 1

    def read_page(self, page_index: int) -> Page:
        vector_page, shapes, text, background, has_content, has_external_links = self._drawing
        if _is_dark(background):
            vector_page = replace(vector_page, render_window=self._render_contrast)
        page = append_notice(
            vector_page.rasterize(text, has_content), EXTERNAL_LINK_NOTICE if has_external_links else None
        )
        return replace(
            page, paths=build_vector_paths(shapes, page, background if _is_dark(background) else WHITE)
        )

    def render_region(self, page_index: int, box: Box | None, max_side: int | None) -> RgbImage:
        return self._drawing.vector_page.render_region(box, max_side)

    def close(self) -> None:
        """Do nothing: the reader holds no resource."""

    def _render_contrast(self, pixel_size: PixelSize, window: PixelWindow) -> RgbImage:
        """Render the difference from the background as dark on white, so that red and blue stay visible."""
        image = self._drawing.vector_page.render_window(pixel_size, window)
        return np.invert(cv2.absdiff(image, np.full_like(image, self._drawing.background)))


@lru_cache(maxsize=1)  # a file is opened again for its page and for each image of a hit
def _load_drawing(content: bytes) -> _Drawing:
    document = parse_document(content)
    size = get_page_size(document.root)
    scene = build_scene(document, size)
    scale = _select_scale(scene, size)
    for stroke in scene.strokes:
        _adjust_stroke_width(stroke, scale)
    drawn_background = _find_background_shape(scene, size)
    canvas_color = scene.css_background or (
        WHITE if drawn_background else _select_canvas_color(document, scene)
    )
    vector_page = create_vector_page(
        tostring(scene.root, encoding="unicode"), size, scale * CSS_DPI, canvas_color
    )
    text = tuple(dict.fromkeys(scene.text))  # a halo or an outline repeats its text
    has_content = bool(scene.images) or any(shape.stroke or shape.fill != WHITE for shape in scene.shapes)
    return _Drawing(
        vector_page,
        scene.shapes,
        text,
        drawn_background or canvas_color,
        has_content,
        document.has_external_links,
    )


def _select_scale(scene: Scene, size: PageSize) -> float:
    """Return the working resolution in pixels per CSS pixel."""
    outlines = (subpath for shape in scene.shapes if not shape.is_text for subpath in shape.subpaths)
    boxes = np.array([compute_bounding_box([subpath]) for subpath in outlines]).reshape(-1, 4)
    sizes = np.append((boxes[:, 2:] - boxes[:, :2]).max(axis=1), scene.font_sizes)
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    scan_scale = max((_compute_scan_scale(image, size) for image in scene.images), default=0)
    scale = DETAIL_PIXELS / float(np.quantile(sizes, 0.25)) if len(sizes) else 0
    large_page_scale = math.sqrt(LARGE_PAGE_PIXELS / (size[0] * size[1]))
    if large_page_scale < DEFAULT_SCALE:  # lowered only as far as the smallest shapes allow
        smallest_shape_scale = min(DETAIL_PIXELS / sizes.min(initial=np.inf), MAX_DETAIL_RATIO * scale)
        has_other_images = bool(scene.images) and not scan_scale
        required_scale = DEFAULT_SCALE if has_other_images else max(smallest_shape_scale, scan_scale)
        return float(np.clip(required_scale, large_page_scale, DEFAULT_SCALE))
    if widths := [0 if stroke.is_non_scaling else stroke.width for stroke in scene.strokes]:
        median_width = float(np.median(widths))
        scale = min(scale, STROKE_PIXELS / median_width) if median_width else scale
    scale = max(min(scale, large_page_scale), scan_scale)
    return scale if scale > MIN_SCALE_GAIN * DEFAULT_SCALE else DEFAULT_SCALE


def _compute_scan_scale(image: EmbeddedImage, page_size: PageSize) -> float:
    """Return the pixels per CSS pixel of a raster image that covers most of the page, and else 0."""
    area = image.size[0] * image.size[1]
    if area >= MIN_SCAN_COVERAGE * page_size[0] * page_size[1]:
        with suppress(ValueError, OSError):  # it is not a raster image in Base64
            content = io.BytesIO(base64.b64decode(image.data_url.partition(",")[2]))
            width, height = Image.open(content, formats=("PNG", "JPEG", "GIF", "WEBP")).size
            return math.sqrt(width * height / area)
    return 0


def _adjust_stroke_width(stroke: Stroke, scale: float) -> None:
    """Apply `non-scaling-stroke`, which resvg lacks, and widen a hairline. `scale` is in px per CSS pixel."""
    pixels = stroke.width * scale
    if stroke.is_non_scaling:  # a changed resolution acts as a viewer's zoom, which such a stroke ignores
        pixels = max(stroke.width * DEFAULT_SCALE, min(pixels, STROKE_PIXELS))
    elif pixels >= MIN_STROKE_PIXELS or stroke.has_markers:
        return
    stroke.element.set("stroke-width", str(max(pixels, MIN_STROKE_PIXELS) / scale / stroke.scale))


def _find_background_shape(scene: Scene, size: PageSize) -> Color | None:
    """Return the fill of the last of the leading shapes that cover the page and lie under other shapes."""
    background = None
    for shape in scene.shapes[:-1]:
        if shape.is_text or shape.fill is None or len(shape.subpaths) > 1:
            break
        corners = np.array([(segment[-1].real, segment[-1].imag) for segment in shape.subpaths[0]])
        area = cv2.contourArea((corners.clip(0, size) / size).astype(np.float32))
        if area < MIN_BACKGROUND_COVERAGE:
            break
        background = shape.fill
    return background


def _select_canvas_color(document: Document, scene: Scene) -> Color:
    """Return the color behind a transparent page: white, unless the drawing is made for a dark canvas."""
    visible_shapes: list[Shape] = []
    white_shapes: list[Shape] = []
    for shape in scene.shapes:
        is_visible = select_pen(shape.fill, shape.stroke, False, WHITE) != PEN_UP
        (visible_shapes if is_visible else white_shapes).append(shape)
    if scene.images or not white_shapes:
        return WHITE
    has_white_lines = any(shape.stroke or shape.is_text for shape in white_shapes)
    view = document.root.find(_INKSCAPE_VIEW_TAG)
    page_color = parse_color(view.get("pagecolor", "")) if view is not None else None
    if has_white_lines and page_color and _is_dark(page_color[0]):
        return page_color[0]
    needs_white_canvas = any(
        (shape.fill and not shape.is_text) or max(shape.stroke or shape.fill or BLACK) < MAX_DARK_LEVEL
        for shape in visible_shapes
    )
    is_white_drawing = not visible_shapes and len(white_shapes) > 1
    return BLACK if (has_white_lines or is_white_drawing) and not needs_white_canvas else WHITE


def _is_dark(color: Color) -> bool:
    return sum(color) / 3 < MAX_DARK_LEVEL
