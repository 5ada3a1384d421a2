"""The graph that Jouili and Tabbone use for shapes: the triangulated keypoints of a skeleton."""

import cv2
import numpy as np

from docspot.graphs.attributed_graph import Graph
from docspot.page_graphs.graph_helpers import build_numeric_attributes, deduplicate_edges
from docspot.utils.array_types import FloatArray, GrayImage, IntArray
from docspot.utils.image import downsample_to_fit, make_square_kernel

_MAX_SIDE = 4000  # px at which a page is thinned
_RELATIVE_TOLERANCE = 0.004  # fraction of the page's longer side by which a branch deviates from its polygon
_MIN_TOLERANCE = 2.0  # px; less would put a corner on every pixel step of a diagonal line


def build_skeleton_graph(image: GrayImage) -> Graph:
    """Connect the endpoints, junctions and corners of the skeleton by Delaunay triangulation.

    A node's `radius` is its distance from the background. Lengths are in px of `image`.
    """
    from skimage.morphology import skeletonize

    downsampled = downsample_to_fit(image, _MAX_SIDE)
    mask = np.pad(cv2.threshold(downsampled, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1], 1)
    tolerance = max(_RELATIVE_TOLERANCE * max(downsampled.shape), _MIN_TOLERANCE)
    keypoints = _find_keypoints(skeletonize(mask).astype(np.uint8), tolerance)
    scale = max(image.shape) / max(downsampled.shape)
    radii = cv2.distanceTransform(mask, cv2.DIST_L2, 5)[keypoints[:, 1], keypoints[:, 0]] * scale
    positions = (keypoints - 0.5) * scale
    edges = _triangulate_points(positions)
    lengths = np.hypot(*(positions[edges[:, 0]] - positions[edges[:, 1]]).T)
    node_attributes = build_numeric_attributes(x=positions[:, 0], y=positions[:, 1], radius=radii)
    return Graph(edges.astype(np.int32), node_attributes, build_numeric_attributes(length=lengths))


def _find_keypoints(skeleton: GrayImage, tolerance: float) -> IntArray:
    """Return the junctions and the polygon vertices of each branch, shape (N, 2) as x, y."""
    junction_mask = skeleton * (cv2.filter2D(skeleton, -1, make_square_kernel(3)) > 3)
    junctions = cv2.connectedComponentsWithStats(junction_mask)[3][1:].round().astype(int)
    branches, _ = cv2.findContours(skeleton - junction_mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    vertices = [cv2.approxPolyDP(branch, tolerance, True)[:, 0] for branch in branches]
    # Suppress near-duplicates: a contour runs along both sides of its branch, and ends next to a junction.
    suppressed = np.zeros_like(skeleton)
    keypoints = []
    for x, y in np.vstack([junctions, *vertices]).tolist():
        if not suppressed[y, x]:
            keypoints.append((x, y))
            cv2.circle(suppressed, (x, y), round(2 * tolerance), (1,), cv2.FILLED)
    return np.array(keypoints, int).reshape(-1, 2)


def _triangulate_points(points: FloatArray) -> IntArray:
    """Return the Delaunay edges of `points`, shape (M, 2). Collinear points are connected as a path."""
    from scipy.spatial import Delaunay

    if len(points) < 3 or np.linalg.matrix_rank(points - points[0]) < 2:
        order = np.lexsort(points.T)
        return np.column_stack([order[:-1], order[1:]])
    return deduplicate_edges(Delaunay(points).simplices[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2))
