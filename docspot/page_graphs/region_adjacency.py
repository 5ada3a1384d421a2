"""The region adjacency graph that Jouili and Tabbone use for drop caps."""

import cv2
import numpy as np

from docspot.graphs.attributed_graph import Graph
from docspot.page_graphs.graph_helpers import build_numeric_attributes, find_adjacent_labels
from docspot.utils.array_types import GrayImage
from docspot.utils.image import downsample_to_fit

_MAX_SIDE = 1024  # px at which a page is segmented; time and memory grow with the pixel count
_SEGMENTATION_SCALE = 300  # Felzenszwalb and Huttenlocher's k, in gray levels times px; sets the region size
_SMOOTHING_SIGMA = 0.5  # px
_MIN_REGION_FRACTION = 1 / 2000  # of the page's area; a smaller region is merged into a neighbor


def build_region_adjacency_graph(image: GrayImage) -> Graph:
    """Segment `image` by Felzenszwalb and Huttenlocher's method, and connect adjacent regions.

    Lengths are in px of `image`. A node's `tone` is its mean darkness, from 0 to 1.
    """
    from skimage.segmentation import felzenszwalb

    downsampled = downsample_to_fit(image, _MAX_SIDE)
    min_area = max(int(_MIN_REGION_FRACTION * downsampled.size), 4)
    labels = felzenszwalb(downsampled, _SEGMENTATION_SCALE, _SMOOTHING_SIGMA, min_area, channel_axis=None)
    rows, columns = np.indices(downsampled.shape) + 0.5
    y_scale, x_scale = np.divide(image.shape, downsampled.shape)
    pixel_counts = np.bincount(labels.ravel())
    x, y, darkness = (
        np.bincount(labels.ravel(), values.ravel()) / pixel_counts
        for values in (columns * x_scale, rows * y_scale, cv2.bitwise_not(downsampled) / 255)
    )
    edges = find_adjacent_labels(labels)
    a, b = edges.T
    node_attributes = build_numeric_attributes(x=x, y=y, area=pixel_counts * x_scale * y_scale, tone=darkness)
    edge_attributes = build_numeric_attributes(
        length=np.hypot(x[a] - x[b], y[a] - y[b]), contrast=abs(darkness[a] - darkness[b])
    )
    return Graph(edges.astype(np.int32), node_attributes, edge_attributes)
