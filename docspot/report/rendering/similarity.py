"""The images of `similar` and `groups`: sections of page thumbnails, each led by its query or centroid."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageColor

from docspot.archive.archive import Archive
from docspot.errors import UnreadableFile
from docspot.graphs.attributed_graph import Graph
from docspot.readers.loader import render_region
from docspot.report.page_labels import build_page_labels
from docspot.report.rendering.canvas import create_canvas
from docspot.report.rendering.graph import render_graph_thumbnail
from docspot.report.rendering.palette import (
    HIGHLIGHT_COLOR,
    NEAR_MISS_COLOR,
    NEUTRAL_BORDER_COLOR,
    PAGE_CAPTION_COLOR,
    TEXT_COLOR,
)
from docspot.report.rendering.thumbnail_grid import CaptionStyle, GridCell, GridLayout, render_thumbnail_grid
from docspot.search.similarity_search import GroupingResult, Neighbor, SimilarityResult
from docspot.storage.page_repository import PageInfo
from docspot.storage.schema import GRAPH_BLOB
from docspot.utils.array_types import RgbImage

COLUMN_COUNT = 6
MAX_SECTIONS = 30  # with MAX_SECTION_CELLS, keeps the image fast to render and short enough for any viewer
MAX_SECTION_CELLS = 3 * COLUMN_COUNT
THUMBNAIL_WIDTH = 280  # pixels
THUMBNAIL_HEIGHT = 200
RENDER_SIDE = 3 * THUMBNAIL_WIDTH  # pixels at which a page is rendered before it is downsampled
MAX_LABEL_LENGTH = 36  # characters that fit under a thumbnail
MIN_BACKGROUND_LEVEL = 0.6  # fraction of white; limits how much a dark page is brightened

_LAYOUT = GridLayout(
    column_count=COLUMN_COUNT,
    thumbnail_width=THUMBNAIL_WIDTH,
    thumbnail_height=THUMBNAIL_HEIGHT,
    gap=12,
    heading_height=40,
    caption_height=36,
    caption_styles=(
        CaptionStyle(baseline=15, font_size=13, color=TEXT_COLOR),
        CaptionStyle(baseline=32, font_size=13, color=PAGE_CAPTION_COLOR),
    ),
)


def render_similar_pages(archive: Archive, results: Sequence[SimilarityResult]) -> RgbImage:
    """Render a section for each query: the query, then its neighbors, nearest first."""
    labels = build_page_labels(archive.pages())
    render_thumbnail = _create_thumbnail_renderer(archive)
    sections = []
    for result in results[:MAX_SECTIONS]:
        query_label = Path(result.query).name
        if result.query_page > 1:
            query_label += f", page {result.query_page}"
        cells = [_build_cell(_render_query_thumbnail(archive, result), query_label, "query", HIGHLIGHT_COLOR)]
        for rank, neighbor in enumerate(result.neighbours[: MAX_SECTION_CELLS - 1], 1):
            thumbnail = _draw_query_box(render_thumbnail(neighbor.page), neighbor)
            cells.append(_build_cell(thumbnail, labels[neighbor.page.id], _describe_neighbor(rank, neighbor)))
        heading = (
            f"Like {query_label or 'the query'}{_describe_truncation(len(cells) - 1, len(result.neighbours))}"
        )
        sections.append(render_thumbnail_grid(_LAYOUT, heading, cells))
    return _stack_sections(sections, len(results) - MAX_SECTIONS, "queries")


def render_groups(archive: Archive, result: GroupingResult) -> RgbImage:
    """Render a section for each group, largest first, and one for all groups of a single page."""
    labels = build_page_labels(archive.pages())
    render_thumbnail = _create_thumbnail_renderer(archive)
    duplicate_sets = result.get_duplicate_set_numbers()
    group_numbers_by_page: dict[int, list[int]] = defaultdict(list)
    for group_number, group in enumerate(result.groups, 1):
        for member in group.members:
            group_numbers_by_page[member.page.id].append(group_number)

    multipage_groups = [group for group in result.groups if len(group.members) > 1]
    sections = []
    for group_number, group in enumerate(multipage_groups[:MAX_SECTIONS], 1):
        cells = []
        for member in group.members[:MAX_SECTION_CELLS]:
            page = member.page
            is_centroid = page == group.centroid
            details = ["centroid" if is_centroid else f"{member.distance:.2f}"]
            border_color = NEUTRAL_BORDER_COLOR
            if page.id in duplicate_sets:
                details.append(f"near-duplicate {duplicate_sets[page.id]}")
                border_color = NEAR_MISS_COLOR
            if is_centroid:
                border_color = HIGHLIGHT_COLOR
            if other_groups := [
                str(other) for other in group_numbers_by_page[page.id] if other != group_number
            ]:
                details.append(f"also in {', '.join(other_groups)}")
            cells.append(
                _build_cell(render_thumbnail(page), labels[page.id], "; ".join(details), border_color)
            )
        page_count = len(group.members)
        heading = f"Group {group_number}: {page_count:,} pages{_describe_truncation(len(cells), page_count)}"
        sections.append(render_thumbnail_grid(_LAYOUT, heading, cells))

    if singletons := [group.centroid for group in result.groups[len(multipage_groups) :]]:
        cells = [
            _build_cell(render_thumbnail(page), labels[page.id], "")
            for page in singletons[:MAX_SECTION_CELLS]
        ]
        heading = (
            f"In groups of their own: {len(singletons):,}{_describe_truncation(len(cells), len(singletons))}"
        )
        sections.append(render_thumbnail_grid(_LAYOUT, heading, cells))
    return _stack_sections(sections, len(multipage_groups) - MAX_SECTIONS, "groups")


def _describe_neighbor(rank: int, neighbor: Neighbor) -> str:
    relation = "verified" if neighbor.verified else "unrelated" if neighbor.unrelated else "distance"
    mirroring = ", mirrored" if neighbor.mirrored else ""
    rotation = f", turned {neighbor.turn}°" if neighbor.turn else ""
    return f"{rank}.  {relation} {neighbor.distance:.2f}{mirroring}{rotation}"


def _draw_query_box(thumbnail: RgbImage, neighbor: Neighbor) -> RgbImage:
    """Return a copy of a page's thumbnail with the outline of `neighbor.box`, if it has one."""
    if neighbor.box is None:
        return thumbnail
    thumbnail_size = np.array([THUMBNAIL_WIDTH, THUMBNAIL_HEIGHT])
    page_size = np.array(neighbor.page.page_size)
    offsets = (np.reshape(neighbor.box, (2, 2)) - page_size / 2) * (thumbnail_size / page_size).min()
    corners = (offsets + thumbnail_size / 2).clip(2, thumbnail_size - 3)  # inside the thumbnail's border
    top_left, bottom_right = corners.round().astype(int).tolist()
    outlined = cv2.rectangle(thumbnail.copy(), top_left, bottom_right, ImageColor.getrgb(HIGHLIGHT_COLOR), 2)
    return np.asarray(outlined, np.uint8)


def _build_cell(
    image: RgbImage, label: str, detail: str, border_color: str = NEUTRAL_BORDER_COLOR
) -> GridCell:
    if len(label) > MAX_LABEL_LENGTH:
        label = f"...{label[-(MAX_LABEL_LENGTH - 3) :]}"
    border_width = 1 if border_color == NEUTRAL_BORDER_COLOR else 3
    return GridCell(image, (label, detail), border_color, border_width)


def _describe_truncation(shown_count: int, total_count: int) -> str:
    return f" (the first {shown_count} shown)" if shown_count < total_count else ""


def _stack_sections(sections: list[RgbImage], omitted_count: int, plural_noun: str) -> RgbImage:
    if omitted_count <= 0:
        return np.vstack(sections)
    footer = render_thumbnail_grid(_LAYOUT, f"{omitted_count:,} more {plural_noun} are in the table.", [])
    return np.vstack([*sections, footer])


def _create_thumbnail_renderer(archive: Archive) -> Callable[[PageInfo], RgbImage]:
    """Return a memoized renderer, because a page may appear in several sections."""

    @cache
    def render_thumbnail(page: PageInfo) -> RgbImage:
        if blob := archive.repository.read_blob(page.id, GRAPH_BLOB):
            return render_graph_thumbnail(Graph.from_bytes(blob), THUMBNAIL_WIDTH, THUMBNAIL_HEIGHT)
        return _fit_to_thumbnail(archive.render_page(page.id, max_side=RENDER_SIDE))

    return render_thumbnail


def _render_query_thumbnail(archive: Archive, result: SimilarityResult) -> RgbImage:
    if archive.repository.kind == "graphs":
        return render_graph_thumbnail(result.graph, THUMBNAIL_WIDTH, THUMBNAIL_HEIGHT)
    try:
        image = render_region(result.query, result.query_page, None, RENDER_SIDE, archive.password)
    except UnreadableFile:  # the query was then read from the index, and is its own nearest neighbor
        image = archive.render_page(result.neighbours[0].page.id, max_side=RENDER_SIDE)
    return _fit_to_thumbnail(image)


def _fit_to_thumbnail(image: RgbImage) -> RgbImage:
    """Center `image` on a thumbnail, whiten its background, and darken the lines that downsampling fades."""
    scale = min(THUMBNAIL_WIDTH / image.shape[1], THUMBNAIL_HEIGHT / image.shape[0])
    width, height = (max(1, round(side * scale)) for side in image.shape[1::-1])
    resized = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA) / 255
    whitened = np.minimum(resized / max(np.median(resized), MIN_BACKGROUND_LEVEL), 1)
    gamma = 2 if scale < 0.5 else 1
    thumbnail = create_canvas(THUMBNAIL_HEIGHT, THUMBNAIL_WIDTH)
    x = (THUMBNAIL_WIDTH - width) // 2
    y = (THUMBNAIL_HEIGHT - height) // 2
    thumbnail[y : y + height, x : x + width] = 255 * whitened**gamma
    return thumbnail
