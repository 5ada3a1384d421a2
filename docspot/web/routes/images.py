"""Routes for images of indexed pages, hits and examples. All are addressed by id."""

import io
from typing import Annotated

import numpy as np
from fastapi import APIRouter, HTTPException, Path, Query, Response
from PIL import Image

from docspot.readers.page import compute_pixel_window
from docspot.report.rendering.contact_sheet import warp_hit_upright
from docspot.utils.array_types import UInt8Array
from docspot.utils.image import shrink_to_fit
from docspot.web.schemas import CropParameters
from docspot.web.session import SessionDependency

router = APIRouter()

THUMBNAIL_SIZE = 560  # pixels: a card on a high-density display
CROP_SIZE = 200  # pixels: a gallery cell on a high-density display
SUPERSAMPLING_FACTOR = 2  # render larger and average down, so that hairlines stay thin
_CACHE_HEADERS = {"Cache-Control": "private, max-age=86400"}  # the image at a URL never changes

TileIndex = Annotated[int, Path(ge=0, le=1_000_000)]
PyramidLevel = Annotated[int, Path(ge=0, le=16)]


@router.get("/sheets/{page_id}/thumbnail")
def get_thumbnail(session: SessionDependency, page_id: int) -> Response:
    page = session.get_page(page_id)
    image = session.archive.render_page(page.id, None, SUPERSAMPLING_FACTOR * THUMBNAIL_SIZE)
    return _build_png_response(shrink_to_fit(image, THUMBNAIL_SIZE))


@router.get("/sheets/{page_id}/tiles/{level}/{column}/{row}")
def get_tile(
    session: SessionDependency, page_id: int, level: PyramidLevel, column: TileIndex, row: TileIndex
) -> Response:
    tile = session.tile_cache.get_tile(session.get_page(page_id), level, column, row)
    if tile is None:
        raise HTTPException(404, f"Sheet {page_id} has no tile ({column}, {row}) at level {level}.")
    return _build_png_response(tile)


@router.get("/sheets/{page_id}/crop")
def get_hit_crop(
    session: SessionDependency, page_id: int, pose: Annotated[CropParameters, Query()]
) -> Response:
    """Return a hit, rotated upright.

    The pixels come from the index, because a gallery spans too many source files to open each of them.
    """
    page = session.get_page(page_id)
    pixel_box = compute_pixel_window((pose.x0, pose.y0, pose.x1, pose.y1), page.page_size, page.pixels)
    x0, y0, x1, y1 = pixel_box
    radius = max(x1 - x0, y1 - y0)
    center_x = (x0 + x1) / 2
    center_y = (y0 + y1) / 2
    context_box = center_x - radius, center_y - radius, center_x + radius, center_y + radius
    window = compute_pixel_window(context_box, page.pixels, page.pixels)
    image = shrink_to_fit(session.archive.read_gray_window(page_id, window), 2 * CROP_SIZE)
    crop = warp_hit_upright(image, window, pixel_box, pose.angle, pose.mirrored, CROP_SIZE)
    return _build_png_response(crop)


@router.get("/examples/{example_id}")
def get_example(session: SessionDependency, example_id: int) -> Response:
    content = session.review.read_example_png(example_id)
    return Response(content, media_type="image/png", headers=_CACHE_HEADERS)


def encode_png(image: UInt8Array) -> bytes:
    """Encode a grayscale (H, W) or RGB (H, W, 3) image."""
    buffer = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(image)).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _build_png_response(image: UInt8Array) -> Response:
    return Response(encode_png(image), media_type="image/png", headers=_CACHE_HEADERS)
