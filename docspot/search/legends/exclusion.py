"""Finds the hits that lie in a library's own legend, or in a copy of that legend on another sheet."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from docspot.search.legends.manifest import LegendOrigin
from docspot.search.results import Hits
from docspot.utils.array_types import BoolArray, Box, FloatArray, IntArray
from docspot.utils.box_sets import expand_boxes, find_intersecting_pairs
from docspot.utils.boxes import compute_box_centers, compute_box_sizes, contains_box_centers

# A copy of a legend has hits of many different rows, all displaced by one offset. A plan does not.
MIN_COPY_ROW_COUNT = 4
MIN_COPY_ROW_FRACTION = 0.5
MAX_OFFSET_ERROR = 0.15  # of the typical symbol's longer side


def find_legend_hits(hits: Hits) -> BoolArray:
    """Return a mask, shape (N,), of the hits in a legend from which one of the queries was read."""
    legends: defaultdict[tuple[str, int, Box], dict[int, LegendOrigin]] = defaultdict(dict)
    for query_index, query in enumerate(hits.queries):
        for origin in query.origins:
            legends[origin.digest, origin.page, origin.legend_box][query_index] = origin
    is_in_legend = np.zeros(len(hits), bool)
    for page_id, rows in hits.group_rows_by_page() if legends else ():
        page = hits.pages[page_id]
        for (digest, page_number, legend_box), origins in legends.items():
            offsets = list(_find_copy_offsets(hits.query[rows], hits.box[rows], origins))
            if (page.digest, page.page) == (digest, page_number):
                offsets.append(np.zeros(2))
            for offset in offsets:
                is_in_legend[rows] |= contains_box_centers(legend_box, hits.box[rows] - np.tile(offset, 2))
    return is_in_legend


def _find_copy_offsets(
    query_indices: IntArray, boxes: FloatArray, origins: Mapping[int, LegendOrigin]
) -> Iterator[FloatArray]:
    """Yield the displacement, shape (2,), of each copy of a legend among one page's hits."""
    min_row_count = max(MIN_COPY_ROW_COUNT, MIN_COPY_ROW_FRACTION * len(origins))
    is_row = np.isin(query_indices, list(origins))
    query_indices, boxes = query_indices[is_row], boxes[is_row]
    if len(np.unique(query_indices)) < min_row_count:
        return
    origin_boxes = np.array([origins[index].box for index in query_indices.tolist()])
    offsets = compute_box_centers(boxes) - compute_box_centers(origin_boxes)
    sizes = compute_box_sizes(np.array([origin.box for origin in origins.values()])).max(axis=1)
    tolerance = MAX_OFFSET_ERROR * float(np.median(sizes))
    points = np.tile(offsets, 2)
    first, second = find_intersecting_pairs(expand_boxes(points, tolerance, tolerance), points)
    row_counts = np.bincount(np.unique([first, query_indices[second]], axis=1)[0], minlength=len(offsets))
    yield from offsets[row_counts >= min_row_count]
