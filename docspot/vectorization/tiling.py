"""Vectorizes an oversized page in overlapping tiles, and merges their nodes into one page."""

from typing import cast

import numpy as np

from docspot.utils.array_types import GrayImage
from docspot.utils.compressed_image import CompressedImage
from docspot.vectorization.neighbors import link_neighbors
from docspot.vectorization.node_table import COLUMN_COUNT
from docspot.vectorization.pipeline import NEIGHBOR_COUNT, VectorizedPage, vectorize_page

TILE_SIDE = 8192  # px, without the margin; needs less memory than an A0 sheet
TILE_MARGIN = 256  # px; a node of up to twice this length is whole in the tile that holds its center


def vectorize_in_tiles(image: CompressedImage) -> VectorizedPage:
    """Vectorize `image`. The `foreground` of the result is compressed too: it has only `shape` and slicing.

    Each node comes from the tile that holds its center, so a long line becomes overlapping segments. Nodes
    are paired after merging, which joins the parts of a symbol that lies across a tile's border.
    """
    foreground = CompressedImage(image.shape, 0)
    node_parts = [np.empty((0, COLUMN_COUNT), np.float32)]
    stroke_widths = [1.0]
    for rows, columns in image.iter_windows(TILE_SIDE):
        top, left = max(rows.start - TILE_MARGIN, 0), max(columns.start - TILE_MARGIN, 0)
        tile_image = image[top : rows.stop + TILE_MARGIN, left : columns.stop + TILE_MARGIN]
        if tile_image.min() == 255:
            continue
        tile = vectorize_page(tile_image)
        foreground[rows, columns] = tile.foreground[
            rows.start - top : rows.stop - top, columns.start - left : columns.stop - left
        ]
        nodes = tile.nodes.copy()
        nodes[:, :2] += left, top
        centers = nodes[:, :2].clip(0, np.array(image.shape[::-1]) - 1)  # an arc's may be outside the page
        is_owned = (centers >= (columns.start, rows.start)) & (centers < (columns.stop, rows.stop))
        node_parts.append(nodes[is_owned.all(axis=1)])
        stroke_widths.append(tile.stroke_width)
    nodes = np.concatenate(node_parts)
    node_counts = [1, *map(len, node_parts[1:])]
    stroke_width = float(np.quantile(stroke_widths, 0.5, weights=node_counts, method="inverted_cdf"))
    pairs = link_neighbors(nodes, NEIGHBOR_COUNT)
    return VectorizedPage(cast(GrayImage, foreground), stroke_width, nodes, pairs)
