"""A graph drawn over its page, or alone as a thumbnail."""

import cv2
import numpy as np

from docspot.graphs.attributed_graph import Graph
from docspot.report.rendering.canvas import create_canvas, draw_text, fade_image
from docspot.report.rendering.palette import (
    BACKGROUND_COLOR,
    HIGHLIGHT_COLOR,
    OVERLAY_EDGE_COLOR,
    PALETTE,
    THUMBNAIL_EDGE_COLOR,
    parse_color,
)
from docspot.utils.array_types import FloatArray, GrayImage, RgbImage
from docspot.utils.image import resize_to_size

MIN_OVERLAY_SIDE = 1200  # pixels of the longer side; a small crop is enlarged
MAX_OVERLAY_SIDE = 6000  # an A0 page still opens in a viewer
PAGE_OPACITY = 0.3  # the page is faded, so that the graph stands out
ELLIPSE_POINT_COUNT = 33
THUMBNAIL_MARGIN = 18  # pixels
MAX_LAYOUT_NODES = 400  # a larger graph without coordinates is drawn on a circle
MAX_NODE_LABEL_LENGTH = 2  # characters
_SUBPIXEL_BITS = 4  # OpenCV draws to a sixteenth of a pixel


def render_graph_overlay(image: GrayImage, graph: Graph) -> RgbImage:
    """Draw the edges of `graph`, and its nodes colored by `kind`, over the faded page, with a legend below.

    A node with an angle, a length and a width is also drawn as the segment or ellipse that it represents.
    """
    scale = float(np.clip(max(image.shape), MIN_OVERLAY_SIDE, MAX_OVERLAY_SIDE)) / max(image.shape)
    page = resize_to_size(
        image, (max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale)))
    )
    overlay = np.asarray(cv2.cvtColor(fade_image(page, PAGE_OPACITY), cv2.COLOR_GRAY2RGB), np.uint8)
    nodes = graph.node_attributes.select(("x", "y", "angle", "length", "width"), ("kind",))
    centers = nodes.numeric[:, :2] * scale
    kinds = nodes.symbolic[:, 0]
    node_spacing = np.sqrt(page.size / max(graph.order, 1))
    node_radius = float(np.clip(node_spacing / 16, 1.5, max(page.shape) / 250))

    _draw_polylines(overlay, centers[graph.edges], OVERLAY_EDGE_COLOR, node_radius / 3)
    legend_entries = [(f"edges: {graph.size:,}", OVERLAY_EDGE_COLOR)]
    for kind, color in zip(sorted(set(kinds.tolist()), reverse=True), PALETTE, strict=False):
        has_kind = kinds == kind
        has_shape = has_kind & ~np.isnan(nodes.numeric).any(axis=1)
        angles, lengths, widths = nodes.numeric[has_shape, 2:].T
        outlines = _sample_ellipses(
            centers[has_shape], angles, lengths * scale, widths * scale * (kind != "segment")
        )
        _draw_polylines(overlay, outlines, color, 1)
        # A thick line of length zero is a dot.
        _draw_polylines(overlay, centers[has_kind, None].repeat(2, axis=1), color, 2 * node_radius)
        legend_entries.append((f"{kind or 'node'}s: {has_kind.sum():,}", color))
    return np.vstack([overlay, _render_legend(legend_entries, overlay.shape[1])])


def render_graph_thumbnail(graph: Graph, width: int, height: int) -> RgbImage:
    """Draw `graph` on white. A node shows its first symbolic attribute if that is short."""
    thumbnail = create_canvas(height, width)
    if not graph.order:
        return thumbnail
    positions = _compute_node_positions(graph)
    size = np.array([width, height])
    scale = ((size - 2 * THUMBNAIL_MARGIN) / np.maximum(np.ptp(positions, axis=0), 1e-9)).min()
    center = (positions.min(0) + positions.max(0)) / 2
    points = ((positions - center) * scale + size / 2).round().astype(int).tolist()
    edge_color = parse_color(THUMBNAIL_EDGE_COLOR)
    for source, target in graph.edges.tolist():
        cv2.line(thumbnail, points[source], points[target], edge_color, 1, cv2.LINE_AA)
    for (x, y), labels in zip(points, graph.node_attributes.symbolic.tolist(), strict=True):
        if labels and 0 < len(labels[0]) <= MAX_NODE_LABEL_LENGTH:
            cv2.circle(thumbnail, (x, y), 6, parse_color(BACKGROUND_COLOR), cv2.FILLED)
            draw_text(thumbnail, labels[0], (x - 4, y + 4), 11)
        else:
            cv2.circle(thumbnail, (x, y), 3, parse_color(HIGHLIGHT_COLOR), cv2.FILLED, cv2.LINE_AA)
    return thumbnail


def _compute_node_positions(graph: Graph) -> FloatArray:
    """Return shape (N, 2): the attributes `x` and `y` if every node has them, and else a computed layout."""
    import networkx

    positions = graph.node_attributes.select(("x", "y"), ()).numeric
    if not np.isnan(positions).any():
        return positions
    topology = networkx.empty_graph(graph.order)
    topology.add_edges_from(graph.edges.tolist())
    if 2 < graph.order <= MAX_LAYOUT_NODES:
        layout = networkx.kamada_kawai_layout(topology)
    else:
        layout = networkx.circular_layout(topology)
    return np.array(list(layout.values()))


def _sample_ellipses(
    centers: FloatArray, angles: FloatArray, lengths: FloatArray, widths: FloatArray
) -> FloatArray:
    """Return the outlines, shape (N, ELLIPSE_POINT_COUNT, 2), of N ellipses. `angles` are in radians."""
    phases = np.linspace(0, 2 * np.pi, ELLIPSE_POINT_COUNT)
    points = (np.outer(lengths, np.cos(phases)) + 1j * np.outer(widths, np.sin(phases))) / 2
    points *= np.exp(1j * angles)[:, None]
    return centers[:, None] + np.stack([points.real, points.imag], axis=2)


def _draw_polylines(image: RgbImage, polylines: FloatArray, color: str, line_width: float) -> None:
    """Draw `polylines`, shape (N, point_count, 2) in pixels, in place."""
    points = np.rint((polylines - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    thickness = max(1, round(line_width))
    cv2.polylines(image, list(points), False, parse_color(color), thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def _render_legend(entries: list[tuple[str, str]], width: int) -> RgbImage:
    """Render one row of `entries`, each a text and a color."""
    font_size = max(12, width // 70)
    legend = create_canvas(2 * font_size, width)
    x = font_size
    for text, color in entries:
        legend[font_size // 2 : 3 * font_size // 2, x : x + font_size] = parse_color(color)
        x = draw_text(legend, text, (x + 3 * font_size // 2, 7 * font_size // 5), font_size) + font_size
    return legend
