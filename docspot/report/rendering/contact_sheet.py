"""Thumbnails of hits in the orientation of the crop, best first, so that a false positive is easy to see."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from docspot.archive.archive import Archive
from docspot.parallel.threads import map_in_threads
from docspot.report.rendering.overlay import compute_section_length
from docspot.report.rendering.palette import (
    BACKGROUND_COLOR,
    HIT_CAPTION_COLOR,
    NEAR_MISS_COLOR,
    assign_symbol_colors,
    parse_color,
)
from docspot.report.rendering.thumbnail_grid import CaptionStyle, GridCell, GridLayout, render_thumbnail_grid
from docspot.search.results import Hit, Hits, Spotted
from docspot.utils.array_types import Box, RgbImage
from docspot.utils.boxes import compute_box_centers, compute_box_sizes

THUMBNAIL_SIDE = 96  # pixels
BORDER_WIDTH = 2  # pixels
MAX_ROWS = 100  # of accepted hits, divided among the symbols; some viewers cannot open a taller image
MAX_ROWS_PER_SYMBOL = 30  # more are not read, and each further page has to be rendered
MAX_NEAR_MISS_ROWS = 3  # per symbol; the highest scores come first
CONTEXT_RATIO = 1.35  # the side of a thumbnail's region over the hit's longer side
MAX_REGION_SIDE = 8000  # pixels of the page region that is rendered for its thumbnails

_LAYOUT = GridLayout(
    column_count=14,
    thumbnail_width=THUMBNAIL_SIDE,
    thumbnail_height=THUMBNAIL_SIDE,
    gap=8,
    heading_height=38,
    caption_height=18,
    caption_styles=(CaptionStyle(baseline=14, font_size=12, color=HIT_CAPTION_COLOR),),
)


class _Section(NamedTuple):
    heading: str
    color: str
    hits: list[Hit]


def render_contact_sheet(archive: Archive, spotted: Spotted) -> RgbImage:
    """Render each symbol's hits, then its near misses. A heading states if only some are shown."""
    sections = _plan_sections(spotted)
    thumbnails = iter(render_thumbnails(archive, [hit for section in sections for hit in section.hits]))
    grids = []
    for section in sections:
        cells = [
            GridCell(next(thumbnails), (f"{hit.score:.2f}  {hit.tag}",), section.color, BORDER_WIDTH)
            for hit in section.hits
        ]
        grids.append(render_thumbnail_grid(_LAYOUT, section.heading, cells))
    return np.vstack(grids)


def render_thumbnails(archive: Archive, hits: Sequence[Hit], side: int = THUMBNAIL_SIDE) -> list[RgbImage]:
    """Render each hit, shape (side, side, 3), in the orientation of the crop.

    Each page is rendered once, or an elongated page once for each section.
    """
    indices_by_section = defaultdict(list)
    for index, hit in enumerate(hits):
        section_index = int(max(hit.box[:2]) // compute_section_length(hit.page_size))
        indices_by_section[hit.page_id, section_index].append(index)
    page_groups = ([hits[index] for index in indices] for indices in indices_by_section.values())
    page_thumbnails = map_in_threads(
        lambda page_hits: _render_page_thumbnails(archive, page_hits, side), page_groups, archive.jobs
    )
    thumbnails = dict(zip(chain(*indices_by_section.values()), chain(*page_thumbnails), strict=True))
    return [thumbnails[index] for index in range(len(hits))]


def warp_hit_upright(
    image: RgbImage, region: Box, box: Box, angle: float, mirrored: bool, side: int
) -> RgbImage:
    """Cut a hit out of `image`, and undo its rotation and reflection.

    Args:
        image: Shape (H, W, 3). A rendering of `region`.
        region: A part of the page, in page units.
        box: The hit, in page units.
        angle: The hit's rotation, in degrees clockwise.
        mirrored: Whether the hit is reflected.
        side: The width and height of the result, in pixels.
    """
    x0, y0, x1, y1 = box
    units_per_pixel = CONTEXT_RATIO * max(x1 - x0, y1 - y0) / side
    cos = units_per_pixel * math.cos(math.radians(angle))
    sin = units_per_pixel * math.sin(math.radians(angle))
    handedness = -1 if mirrored else 1
    image_scale = np.divide(image.shape[1::-1], np.subtract(region[2:], region[:2]))
    linear = image_scale[:, None] * np.array([[handedness * cos, -sin], [handedness * sin, cos]])
    center = image_scale * ((x0 + x1) / 2 - region[0], (y0 + y1) / 2 - region[1]) - 0.5
    thumbnail_to_image = np.column_stack([linear, center - linear.sum(axis=1) * (side - 1) / 2])
    thumbnail = cv2.warpAffine(
        image,
        thumbnail_to_image,
        (side, side),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderValue=parse_color(BACKGROUND_COLOR),
    )
    return np.asarray(thumbnail, np.uint8)


def _render_page_thumbnails(archive: Archive, hits: Sequence[Hit], side: int) -> list[RgbImage]:
    """Render the region that covers all `hits` of one page, at the resolution that the smallest needs."""
    boxes = np.array([hit.box for hit in hits])
    extents = CONTEXT_RATIO * compute_box_sizes(boxes).max(axis=1, keepdims=True)
    centers = compute_box_centers(boxes)
    radii = extents / math.sqrt(2)  # covers a square thumbnail at any rotation
    x0, y0 = np.maximum((centers - radii).min(axis=0), 0).tolist()
    x1, y1 = np.minimum((centers + radii).max(axis=0), hits[0].page_size).tolist()
    region = x0, y0, x1, y1
    max_side = min(math.ceil(max(x1 - x0, y1 - y0) * side / extents.min()), MAX_REGION_SIDE)
    image = archive.render_page(hits[0].page_id, region, max_side)
    return [warp_hit_upright(image, region, hit.box, hit.angle, hit.mirrored, side) for hit in hits]


def _plan_sections(spotted: Spotted) -> list[_Section]:
    queries = spotted.hits.queries
    row_count = min(max(MAX_ROWS // len(queries), 1), MAX_ROWS_PER_SYMBOL)
    max_hits = _LAYOUT.column_count * row_count
    max_near_misses = _LAYOUT.column_count * min(row_count, MAX_NEAR_MISS_ROWS)
    sections = []
    for query, color in zip(queries, assign_symbol_colors(queries), strict=True):
        hits = spotted.hits.of(query.name)
        heading = f"{query.name}: {len(hits):,} accepted"
        if len(hits) > max_hits:
            heading += f" (the {max_hits // 2} best and {max_hits // 2} weakest shown)"
        sections.append(_Section(heading, color, _select_head_and_tail(hits, max_hits)))

        near_misses = spotted.near_misses.of(query.name)
        if len(near_misses):
            heading = f"{query.name}: {len(near_misses):,} near misses, not counted"
            if len(near_misses) > max_near_misses:
                heading += f" (the best {max_near_misses} shown)"
            sections.append(
                _Section(heading, NEAR_MISS_COLOR, list(near_misses.select(slice(max_near_misses))))
            )
    return sections


def _select_head_and_tail(hits: Hits, max_count: int) -> list[Hit]:
    if len(hits) <= max_count:
        return list(hits)
    return [*hits.select(slice(max_count // 2)), *hits.select(slice(-max_count // 2, None))]
