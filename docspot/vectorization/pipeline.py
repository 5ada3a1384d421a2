"""Runs the vectorization stages: a gray page image to its nodes and node pairs."""

from dataclasses import dataclass

import cv2
import numpy as np

from docspot.graphs.attributed_graph import Attributes, Graph
from docspot.utils.array_types import FloatArray, GrayImage, IntArray
from docspot.utils.image import make_square_kernel, resize_by_scale
from docspot.vectorization.binarization import (
    binarize_foreground,
    estimate_stroke_width,
    extract_foreground,
    find_content_window,
    normalize_polarity,
    smooth_blocks,
)
from docspot.vectorization.neighbors import link_neighbors
from docspot.vectorization.node_table import BLOB, FACE, KIND, KIND_NAMES, scale_nodes
from docspot.vectorization.pair_features import FEATURE_NAMES, describe_pairs
from docspot.vectorization.primitives import fit_primitives, measure_segment_widths
from docspot.vectorization.regions import compute_signed_areas, find_contours, fit_regions
from docspot.vectorization.skeleton import extract_centerlines
from docspot.vectorization.text_detection import label_text_nodes

NEIGHBOR_COUNT = 4  # pairs that each node of a page initiates
# A page is vectorized at twice its size if its details, such as letters, and its strokes are below these.
MIN_DETAIL_SIZE = 12  # px
MAX_THIN_STROKE_WIDTH = 3.5  # px
MAX_SPECK_SIZE = 5  # px; contours up to this size are noise or stippling, not details
MAX_STROKE_FRACTION = 1 / 11  # of a shape's longer side; wider foreground is a filled shape, not a stroke
CONTENT_MARGIN = 4  # px of background around the foreground; more than the radius of binarization's filters
MIN_SOLID_WIDTH = 2.2  # stroke widths; foreground this wide is a filled shape

_NODE_ATTRIBUTE_NAMES = ("x", "y", "angle", "length", "width", "text")  # the node columns, except KIND


@dataclass(frozen=True)
class VectorizedPage:
    """The result of vectorization, in the pixels of the page image."""

    foreground: GrayImage  # 0 is background, 255 is black
    stroke_width: float  # the typical line width
    nodes: FloatArray  # see `docspot.vectorization.node_table`
    pairs: IntArray  # shape (M, 2); node indices

    def compute_pair_features(self) -> FloatArray:
        """Return the features of all pairs, shape (M, FEATURE_COUNT)."""
        return describe_pairs(self.nodes, self.pairs)[0]

    def to_graph(self) -> Graph:
        """Return the attributed graph, with an edge for each pair of distinct nodes."""
        is_edge = self.pairs[:, 0] != self.pairs[:, 1]
        edge_values = self.compute_pair_features()[is_edge, 1:].astype(float)
        node_values = np.delete(self.nodes, KIND, axis=1).astype(float)
        node_kinds = np.array(KIND_NAMES)[self.nodes[:, KIND, None].astype(int)]
        return Graph(
            self.pairs[is_edge],
            Attributes(node_values, _NODE_ATTRIBUTE_NAMES, node_kinds, ("kind",)),
            Attributes(edge_values, FEATURE_NAMES[1:], np.empty((len(edge_values), 0), str), ()),
        )


def vectorize_page(image: GrayImage) -> VectorizedPage:
    """Vectorize a page that is either dark on light or entirely light on dark.

    Blank margins take no part in any statistic, so they do not change the nodes.
    """
    image = normalize_polarity(image)
    window = find_content_window(image)
    foreground = extract_foreground(smooth_blocks(image, window), window=window)
    mask = binarize_foreground(foreground)

    left, top, width, height = cv2.boundingRect(mask)
    window = np.s_[top : top + height, left : left + width]
    mask = np.pad(mask[window], CONTENT_MARGIN)
    contour_sizes = _measure_contour_sizes(mask)
    max_stroke_width = max(MAX_STROKE_FRACTION * float(contour_sizes.max(initial=0)), MAX_THIN_STROKE_WIDTH)
    stroke_width = min(estimate_stroke_width(mask), max_stroke_width)

    scale = 2 if _needs_upsampling(stroke_width, contour_sizes) else 1
    if scale > 1:
        mask = binarize_foreground(resize_by_scale(np.pad(foreground[window], CONTENT_MARGIN), scale))
    nodes = extract_nodes(mask, estimate_stroke_width(mask) if scale > 1 else stroke_width)
    pairs = link_neighbors(nodes, NEIGHBOR_COUNT)
    nodes = scale_nodes(nodes, 1 / scale)
    nodes[:, :2] += left - CONTENT_MARGIN, top - CONTENT_MARGIN
    return VectorizedPage(foreground, stroke_width, nodes, pairs)


def extract_nodes(mask: GrayImage, stroke_width: float, detect_text: bool = True) -> FloatArray:
    """Return the primitives and regions of `mask`, shape (N, COLUMN_COUNT). Clears the border of `mask`."""
    mask[[0, -1]] = mask[:, [0, -1]] = 0
    line_primitives = fit_primitives(extract_centerlines(mask, stroke_width), stroke_width)
    measure_segment_widths(line_primitives, mask)

    contours = find_contours(mask)
    areas = compute_signed_areas(contours.points, contours.starts)
    faces = fit_regions(contours.points, contours.starts, areas, float(FACE))

    solid_contours = find_contours(_extract_solid_areas(mask, stroke_width))
    solid_areas = -compute_signed_areas(solid_contours.points, solid_contours.starts)
    blobs = fit_regions(solid_contours.points, solid_contours.starts, solid_areas, float(BLOB))
    contour_primitives = fit_primitives(solid_contours, stroke_width)

    nodes = np.concatenate([line_primitives, contour_primitives, faces, blobs])
    if detect_text:
        label_text_nodes(nodes, contours, areas, mask.shape, stroke_width)
    return nodes


def _measure_contour_sizes(mask: GrayImage) -> FloatArray:
    """Return the longer side in px of each component and hole of `mask` that is larger than a speck."""
    contours = find_contours(mask)
    points, starts = contours.points, contours.starts
    if not len(points):
        return np.empty(0, np.float32)
    extents = np.maximum.reduceat(points, starts[:-1]) - np.minimum.reduceat(points, starts[:-1]) + 1
    sizes = extents.max(axis=1)
    return sizes[sizes > MAX_SPECK_SIZE]


def _needs_upsampling(stroke_width: float, contour_sizes: FloatArray) -> bool:
    """Return whether the strokes are thin and the median detail is too small to trace."""
    if stroke_width >= MAX_THIN_STROKE_WIDTH or not len(contour_sizes):
        return False
    return bool(np.median(contour_sizes) < MIN_DETAIL_SIZE)


def _extract_solid_areas(mask: GrayImage, stroke_width: float) -> GrayImage:
    """Remove the lines from `mask` by erosion, then dilate by a larger kernel to restore sharp corners."""
    kernel_size = int(MIN_SOLID_WIDTH * stroke_width + 0.5) | 1
    solid = cv2.erode(mask, make_square_kernel(kernel_size))
    cv2.dilate(solid, make_square_kernel(kernel_size + 2 * (kernel_size // 3)), dst=solid)
    return np.bitwise_and(solid, mask, out=solid)
