"""The layout graph: a page as a graph that is small enough for optimal assignment.

It has two layers of 32 nodes: regions of the foreground, and regions of the outline of all content. Within a
layer, regions hold equal gradient magnitude, so they are denser where there is detail. Adjacent regions are
connected.
"""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from docspot.graphs.attributed_graph import Attributes, Graph
from docspot.page_graphs.content_area import extract_content
from docspot.page_graphs.graph_helpers import find_adjacent_labels
from docspot.utils.array_types import Array, FloatArray, GrayImage, IntArray
from docspot.utils.image import fill_holes

_CANVAS_SIZE = 128  # px; the side of the square in which the content is described
_CANVAS_TO_CONTENT_RATIO = 1.25
_OUTLIER_FRACTION = 0.005  # of the foreground, on each side, that may lie outside the content's box
_ASPECT_NORMALIZATION = 0.7  # 0 keeps the aspect ratio, which varies among plans of one layout; 1 discards it
_SPLIT_DEPTH = 5  # gives 32 nodes in each layer
_RING_RADIUS = 14  # px from a region's center to its `near` samples; the `far` samples are twice as far
_CONTRAST_RADIUS = 9  # px; about half of the distance to the next region
_DIRECTIONS = np.array([(np.cos(a), np.sin(a)) for a in np.arange(8) * np.pi / 4])  # clockwise from +x

# Layer and attribute names are stored in indexes. A weight applies to its attribute's term in the squared
# distance between two nodes.
LAYERS = ("ink", "outline")
_DIRECTIONAL_WEIGHTS = {
    "facing": 0.15,  # the fraction of the gradient magnitude in this direction
    "near": 0.06,  # the foreground density at _RING_RADIUS
    "far": 0.06,  # the same at twice that radius
    "relief": 0.07,  # local contrast (difference of Gaussians), which distinguishes uniformly dense sheets
}
ATTRIBUTE_WEIGHTS = {
    "x": 1.2,
    "y": 1.2,
    "tone": 0.3,  # the mean darkness
    "detail": 0.4,  # the mean gradient magnitude
    "aspect": 0.1,  # half of the logarithm of the content's width over its height
} | {f"{name}_{direction}": weight for name, weight in _DIRECTIONAL_WEIGHTS.items() for direction in range(8)}
_ATTRIBUTE_NAMES = tuple(ATTRIBUTE_WEIGHTS)


class _NormalizedContent(NamedTuple):
    darkness: Array  # shape (_CANVAS_SIZE, _CANVAS_SIZE), from 0 to 1
    silhouette: FloatArray  # the same shape; 1 inside the outline of the content, else 0
    aspect: float  # the value of the `aspect` attribute


def build_layout_graph(image: GrayImage) -> Graph:
    """Build the graph by which pages are compared. The graph of a blank page has no nodes."""
    content = extract_content(image)
    if not content.any():
        return _assemble_graph(np.empty((0, len(_ATTRIBUTE_NAMES))), [], np.empty((0, 2), np.int32))
    darkness, silhouette, aspect = _normalize_content(content)
    density = darkness / (2 * darkness[darkness > 0].mean())  # equal for a faint and a dark print
    foreground_nodes, foreground_edges = _build_layer(
        darkness, density, aspect, gradient_sigma=0.8, pooling_sigma=6
    )
    outline_nodes, outline_edges = _build_layer(
        silhouette, silhouette, aspect, gradient_sigma=1.5, pooling_sigma=4
    )
    return _assemble_graph(
        np.vstack([foreground_nodes, outline_nodes]),
        [LAYERS[0]] * len(foreground_nodes) + [LAYERS[1]] * len(outline_nodes),
        np.vstack([foreground_edges, outline_edges + len(foreground_nodes)]),
    )


def rotate_layout_graph(graph: Graph) -> Graph:
    """Return the layout graph of the same page, rotated by 90 degrees clockwise."""
    columns = dict(zip(_ATTRIBUTE_NAMES, graph.node_attributes.numeric.T, strict=True))
    rotated = columns | {"x": 1 - columns["y"], "y": columns["x"], "aspect": -columns["aspect"]}
    for name in _DIRECTIONAL_WEIGHTS:
        for direction in range(8):
            rotated[f"{name}_{(direction + 2) % 8}"] = columns[f"{name}_{direction}"]
    numeric = np.column_stack(list(rotated.values()))
    return replace(graph, node_attributes=replace(graph.node_attributes, numeric=numeric))


def _assemble_graph(node_values: FloatArray, node_layers: list[str], edges: IntArray) -> Graph:
    layer_column = np.array(node_layers, str).reshape(-1, 1)
    node_attributes = Attributes(node_values.astype(np.float32), _ATTRIBUTE_NAMES, layer_column, ("layer",))
    return Graph(edges.astype(np.int32), node_attributes, Attributes.empty(len(edges)))


def _normalize_content(content: FloatArray) -> _NormalizedContent:
    """Crop `content` to its bounding box plus a margin, and resize it to the square canvas."""
    weights = content**2  # so that a faint stain does not enlarge the box
    cumulative_profiles = [np.cumsum(weights.sum(axis), dtype=float) for axis in (0, 1)]
    quantiles = np.array([_OUTLIER_FRACTION, 1 - _OUTLIER_FRACTION])
    low, high = np.array([np.searchsorted(sums, sums[-1] * quantiles) for sums in cumulative_profiles]).T
    size = high + 1 - low
    crop_size = np.ceil(
        _CANVAS_TO_CONTENT_RATIO * size.max() ** (1 - _ASPECT_NORMALIZATION) * size**_ASPECT_NORMALIZATION
    ).astype(int)
    crop_size += (crop_size - size) % 2  # equal margins, so that a rotated page gives the rotated canvas
    left, top = low - (crop_size - size) // 2
    crop = cv2.warpAffine(content, np.array([[1.0, 0, -left], [0, 1.0, -top]]), tuple(crop_size))

    canvas_size = _CANVAS_SIZE, _CANVAS_SIZE
    interpolation = cv2.INTER_AREA if crop_size.min() > _CANVAS_SIZE else cv2.INTER_LINEAR
    crop_mask = (crop > 0.15 * np.percentile(crop[crop > 0], 90)).astype(np.float32)
    mask = (cv2.resize(crop_mask, canvas_size, interpolation=interpolation) > 0).astype(np.uint8)
    disk: Array = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    silhouette = fill_holes(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.maximum(disk, disk.T)))
    return _NormalizedContent(
        darkness=cv2.resize(crop, canvas_size, interpolation=interpolation),
        silhouette=silhouette.astype(np.float32),
        aspect=np.log(size[0] / size[1]) / 2,
    )


def _build_layer(
    darkness: FloatArray, density: FloatArray, aspect: float, gradient_sigma: float, pooling_sigma: float
) -> tuple[FloatArray, IntArray]:
    """Partition one layer into regions, and describe them.

    Args:
        darkness: The canvas whose gradients define the regions.
        density: The canvas that is sampled around each region.
        aspect: The value of the `aspect` attribute.
        gradient_sigma: In px. The smoothing before differentiation.
        pooling_sigma: In px. The window over which a region's own attributes are averaged.

    Returns:
        Node attributes, shape (32, len(ATTRIBUTE_WEIGHTS)), and the pairs of adjacent nodes, shape (M, 2).
    """
    smoothed = _blur_image(darkness, gradient_sigma)
    gradient_x = cv2.Sobel(smoothed, cv2.CV_32F, 1, 0) / 8
    gradient_y = cv2.Sobel(smoothed, cv2.CV_32F, 0, 1) / 8
    magnitude = np.hypot(gradient_x, gradient_y)
    centers, edges = _partition_regions(_halve_canvas(magnitude), is_landscape=aspect >= 0)
    center_points = centers[:, None]

    orientation = np.arctan2(-gradient_y, -gradient_x) * np.float32(4 / np.pi) + 4  # from 0 to 8
    bin_weights = (np.maximum(0, abs(abs(orientation - direction) - 4) - 3) for direction in range(8))
    histograms = np.hstack(
        [_sample_blurred(magnitude * weights, pooling_sigma, center_points) for weights in bin_weights]
    )
    total_magnitude = histograms.sum(1, keepdims=True) + 1e-6
    near_density, far_density = (
        _sample_blurred(density, 0.4 * radius, center_points + _DIRECTIONS * radius / _CANVAS_SIZE)
        for radius in (_RING_RADIUS, 2 * _RING_RADIUS)
    )
    contrast_points = center_points + _DIRECTIONS * _CONTRAST_RADIUS / _CANVAS_SIZE
    contrast = _sample_blurred(density, 4, contrast_points) - _sample_blurred(density, 8, contrast_points)
    columns = [  # in the order of ATTRIBUTE_WEIGHTS; square roots equalize the noise of low and high values
        centers,
        np.sqrt(_sample_blurred(darkness, pooling_sigma, center_points)),
        np.sqrt(4 * total_magnitude),
        np.full_like(total_magnitude, aspect),
        np.sqrt(histograms / total_magnitude),
        np.sqrt(near_density),
        np.sqrt(far_density),
        np.tanh(contrast / (4 * np.median(abs(contrast)) + 1e-3)),
    ]
    return np.hstack(columns), edges


def _partition_regions(magnitude: FloatArray, is_landscape: bool) -> tuple[FloatArray, IntArray]:
    """Split the edge pixels into regions of equal total `magnitude`, as a k-d tree does.

    Splits alternate between the axes, starting across the longer side, so that degradation hardly moves them.

    Returns:
        The centers, shape (32, 2) as x, y from 0 to 1, and the pairs of adjacent regions, shape (M, 2).
    """
    is_edge = magnitude >= 0.05 * magnitude.max()
    regions = np.where(is_edge, magnitude + 1e-9, 0)[None]
    for depth in range(_SPLIT_DEPTH):
        regions = _split_at_median(regions, axis=1 if depth % 2 == is_landscape else 2)
    coordinates = (np.arange(len(magnitude)) + 0.5) / len(magnitude)
    moments = np.column_stack([regions.sum(1) @ coordinates, regions.sum(2) @ coordinates])
    centers = moments / regions.sum((1, 2))[:, None]
    return centers, find_adjacent_labels(np.where(is_edge, regions.argmax(0), -1))


def _split_at_median(regions: FloatArray, axis: int) -> FloatArray:
    """Split each weight map of `regions`, of shape (N, rows, columns), in two along `axis`.

    The pixels at the median are divided between both halves.
    """
    profiles = regions.sum(3 - axis, keepdims=True)
    weight_past_median = profiles.cumsum(axis) - profiles.sum(axis, keepdims=True) / 2
    upper_fraction = np.clip(weight_past_median / np.maximum(profiles, 1e-20), 0, 1)
    return np.concatenate([regions * (1 - upper_fraction), regions * upper_fraction])


def _sample_blurred(canvas: FloatArray, sigma: float, points: FloatArray) -> Array:
    """Blur `canvas` by `sigma` px, and sample it at `points`, of shape (N, K, 2) as x, y from 0 to 1."""
    x, y = (points.astype(np.float32) * _CANVAS_SIZE / 2 - 0.5).transpose(2, 0, 1)
    return cv2.remap(_blur_image(_halve_canvas(canvas), sigma / 2), x, y, cv2.INTER_LINEAR)


def _blur_image(image: FloatArray, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)


def _halve_canvas(canvas: FloatArray) -> Array:
    return cv2.resize(canvas, (_CANVAS_SIZE // 2, _CANVAS_SIZE // 2), interpolation=cv2.INTER_AREA)
