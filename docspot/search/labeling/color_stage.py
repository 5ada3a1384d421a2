"""Decides by color between library symbols that have the same graphic and the same label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from docspot.search.context import SearchContext
from docspot.search.crop_loader import render_example
from docspot.search.page_access import render_page
from docspot.search.queries import Query
from docspot.spotting.detections import Matches
from docspot.spotting.detector import DEMOTION_FACTOR
from docspot.storage.page_repository import PageInfo
from docspot.utils.array_types import BoolArray, FloatArray, RgbImage
from docspot.utils.boxes import compute_box_sizes

MIN_INK_ABSORPTION = 40  # of 255, in the channel that a pixel absorbs most
MIN_COLOR_DISTANCE = 0.4  # between ink colors that differ; red and black are 1 apart, red and orange 0.6
MIN_RENDERED_SIZE = 24  # px; the smallest symbol is rendered no smaller, so that its ink keeps its hue
MAX_RENDERED_SIDE = 4000  # px; a sheet is rendered in regions of at most this size


def apply_colors(
    context: SearchContext,
    queries: Sequence[Query],
    matches: Sequence[Matches],
    pages: Sequence[PageInfo],
    is_identical: BoolArray,
) -> list[Matches]:
    """Turn each match into a near miss if it has the color of a competitor.

    Args:
        context: The open index.
        queries: The N symbols.
        matches: Those of each symbol. Their `page` is an index into `pages`.
        pages: The searched pages. One whose file is missing or changed has no color.
        is_identical: Shape (N, N). Which pairs of symbols compete, and differ in neither graphic nor label.
    """
    colors = np.full((len(queries), 3), np.nan)
    for index in np.flatnonzero(is_identical.any(axis=1)).tolist():
        if (image := render_example(context, queries[index].examples[0])) is not None:
            colors[index] = measure_ink_color(image)
    is_competitor = is_identical & (np.linalg.norm(colors[:, None] - colors, axis=2) >= MIN_COLOR_DISTANCE)
    indices = np.flatnonzero(is_competitor.any(axis=1)).tolist()
    results = list(matches)
    if not indices:
        return results
    all_colors = _measure_matches(context, Matches.concatenate([matches[index] for index in indices]), pages)
    boundaries = np.cumsum([len(matches[index]) for index in indices])[:-1]
    for index, match_colors in zip(indices, np.split(all_colors, boundaries), strict=True):
        distances = np.linalg.norm(match_colors[:, None] - colors, axis=2)
        own_distances, competitor_distances = (
            distances[:, index],
            distances[:, is_competitor[index]].min(axis=1),
        )
        is_decided = np.minimum(own_distances, competitor_distances) < MIN_COLOR_DISTANCE
        scores = matches[index].score * np.where(
            is_decided & (competitor_distances < own_distances), DEMOTION_FACTOR, 1
        )
        result = replace(matches[index], score=scores, needs_review=matches[index].needs_review | ~is_decided)
        results[index] = result[np.argsort(-scores, kind="stable")]
    return results


def measure_ink_color(image: RgbImage) -> FloatArray:
    """Return the ink's median absorption of red, green and blue, scaled to a maximum of 1; NaN without ink.

    The scaling makes it the same for a stroke's antialiased edge as for its center.
    """
    absorptions = 255.0 - image.reshape(-1, 3)
    strengths = absorptions.max(axis=1, keepdims=True)
    is_ink = strengths[:, 0] >= max(MIN_INK_ABSORPTION, strengths.max() / 3)
    if not is_ink.any():
        return np.full(3, np.nan)
    return np.asarray(np.median(absorptions[is_ink] / strengths[is_ink], axis=0))


def _measure_matches(context: SearchContext, matches: Matches, pages: Sequence[PageInfo]) -> FloatArray:
    """Return the ink color, shape (N, 3), of each of `matches`. Neighbors share one rendering."""
    colors = np.empty((len(matches), 3))
    for page_index in np.unique(matches.page).tolist():
        page = pages[page_index]
        page_rows = np.flatnonzero(matches.page == page_index)
        min_size = float(compute_box_sizes(matches.box[page_rows]).max(axis=1).min())
        scale = min(MIN_RENDERED_SIZE / min_size, 1.0)
        cells = (matches.box[page_rows, :2] * scale // MAX_RENDERED_SIDE).astype(int)
        for cell in np.unique(cells, axis=0):
            rows = page_rows[(cells == cell).all(axis=1)]
            corners = matches.box[rows].reshape(-1, 2, 2).clip(0, page.pixels)
            low, high = np.floor(corners.min(axis=(0, 1))), np.ceil(corners.max(axis=(0, 1)))
            x0, y0, x1, y1 = (np.array([low, high]) * page.page_size / page.pixels).ravel().tolist()
            image = render_page(context, page.id, (x0, y0, x1, y1), int((high - low).max() * scale) + 1)
            windows = ((corners - low) / (high - low) * image.shape[1::-1]).astype(int)
            for row, ((left, top), (right, bottom)) in zip(rows, windows, strict=True):
                colors[row] = measure_ink_color(image[top : bottom + 1, left : right + 1])
    return colors
