import cv2
import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from docspot.indexing.retrieval_index import build_layout_graph_schema
from docspot.page_graphs.content_area import extract_content
from docspot.page_graphs.layout_graph import ATTRIBUTE_WEIGHTS, build_layout_graph, rotate_layout_graph
from docspot.retrieval.distance import compute_graph_distance
from docspot.retrieval.hypergraph import NEAR_DUPLICATE_DISTANCE
from docspot.synthetic.datasets import DIAGRAM_KINDS, generate_sheet
from docspot.synthetic.degradation import simulate_scan
from docspot.synthetic.rendering import rasterize_sheet


def compute_distance(a, b):
    schema = build_layout_graph_schema()
    return compute_graph_distance(*schema.compute_signatures([a, b]), schema.compute_column_weights())


def draw_random_page(seed, title_block=None):
    """Draw random shapes. A `title_block` of "corner" or "strip" adds that block and a border."""
    image = np.full((1400, 2000), 255, np.uint8)
    for x, y, size in np.random.default_rng(seed).integers((300, 300, 30), (1300, 900, 120), (9, 3)).tolist():
        cv2.circle(image, (x, y), size, 0, 3)
        cv2.line(image, (x, y), (x + 2 * size, y), 0, 3)
    if title_block:
        top = 1100 if title_block == "corner" else 60
        cv2.rectangle(image, (40, 40), (1960, 1360), 0, 2)
        cv2.rectangle(image, (60, 60), (1940, 1340), 0, 4)
        cv2.rectangle(image, (1600, top), (1940, 1340), 0, 4)
        for y in range(top + 70, 1330, 70):
            cv2.putText(image, "DRAWN 2024", (1620, y), cv2.FONT_HERSHEY_SIMPLEX, 1.5, 0, 4)
    return image


@pytest.mark.parametrize("title_block", ["corner", "strip"])
def test_build_layout_graph_ignores_border_and_title_block(title_block):
    framed = build_layout_graph(draw_random_page(1, title_block))
    assert compute_distance(framed, build_layout_graph(draw_random_page(1))) < NEAR_DUPLICATE_DISTANCE
    assert (
        compute_distance(framed, build_layout_graph(draw_random_page(2, title_block)))
        > 2 * NEAR_DUPLICATE_DISTANCE
    )


def test_build_layout_graph_ignores_skewed_border():
    image = draw_random_page(1, "corner")
    skewed = cv2.warpAffine(
        image, cv2.getRotationMatrix2D((1000, 700), 1.5, 0.97), (2000, 1400), borderValue=255
    )
    assert (
        compute_distance(build_layout_graph(skewed), build_layout_graph(draw_random_page(1)))
        < NEAR_DUPLICATE_DISTANCE
    )


def test_extract_content_keeps_thick_outer_wall():
    image = draw_random_page(1)
    cv2.rectangle(image, (60, 60), (1940, 1340), 0, 20)
    assert extract_content(image).sum() > 5 * extract_content(draw_random_page(1)).sum()


@pytest.mark.parametrize("kind", DIAGRAM_KINDS)
def test_build_layout_graph_of_scan_is_nearest_to_its_original(kind):
    original, *others = (
        build_layout_graph(rasterize_sheet(generate_sheet(kind, seed), 100)) for seed in range(3)
    )
    scan = build_layout_graph(simulate_scan(rasterize_sheet(generate_sheet(kind, 0), 150), 0))
    assert 1.5 * compute_distance(scan, original) < min(compute_distance(scan, other) for other in others)


def test_rotate_layout_graph_matches_graph_of_rotated_page():
    upright, rotated = (
        build_layout_graph(draw_random_page(3)),
        build_layout_graph(np.rot90(draw_random_page(3), -1)),
    )
    assert (
        compute_distance(rotate_layout_graph(upright), rotated)
        < 0.05
        < 0.3
        < compute_distance(upright, rotated)
    )


def draw_checkerboard():
    """Draw a landscape rectangle of uniform texture, whose regions must form a grid of 8 by 4 cells."""
    image = np.full((600, 760), 255, np.uint8)
    y, x = np.mgrid[:400, :560]
    image[100:500, 100:660][(x // 20 + y // 20) % 2 == 0] = 0
    return image


def test_build_layout_graph_splits_each_layer_into_regions_of_equal_weight():
    nodes = build_layout_graph(draw_checkerboard()).node_attributes
    assert nodes.numeric.shape == (64, len(ATTRIBUTE_WEIGHTS))
    assert nodes.symbolic[:, 0].tolist() == ["ink"] * 32 + ["outline"] * 32
    x, y = nodes.numeric[:32, :2].T
    columns = np.sort(x).reshape(8, 4)
    rows = np.sort(y).reshape(4, 8)
    assert np.ptp(columns, axis=1).max() < 0.01
    assert np.ptp(rows, axis=1).max() < 0.01
    assert columns.mean(axis=1) == pytest.approx(np.linspace(0.15, 0.85, 8), abs=0.015)
    assert rows.mean(axis=1) == pytest.approx(np.linspace(0.23, 0.77, 4), abs=0.015)
    # The outline's nodes lie on the rectangle, which covers 0.8 by 0.72 of the canvas.
    outline_offsets = abs(nodes.numeric[32:, :2] - 0.5) / (0.4, 0.36)
    assert outline_offsets.max(axis=1) == pytest.approx(1, abs=0.1)


def test_build_layout_graph_connects_only_adjacent_regions_of_one_layer():
    graph = build_layout_graph(draw_checkerboard())
    adjacency = np.zeros((graph.order, graph.order), bool)
    adjacency[tuple(graph.edges.T)] = True
    assert adjacency.sum() == graph.size  # no duplicate edges
    adjacency |= adjacency.T
    assert connected_components(adjacency)[1].tolist() == [0] * 32 + [1] * 32
    ranks = graph.node_attributes.numeric[:32, :2].argsort(axis=0).argsort(axis=0)
    cells = ranks // (4, 8)
    cell_offsets = abs(cells[:, None] - cells)
    assert adjacency[:32, :32][cell_offsets.sum(axis=2) == 1].all()  # cells that share a side
    assert (cell_offsets[adjacency[:32, :32]].max(axis=1) == 1).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (2500, 2), (7, 9), (900, 900)])
@pytest.mark.parametrize("fill", ["white", "black", "dot", "noise"])
def test_build_layout_graph_handles_degenerate_images(shape, fill):
    image = np.full(shape, 0 if fill == "black" else 255, np.uint8)
    if fill == "dot":
        image[:3, :3] = 0
    elif fill == "noise":
        image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    graph = build_layout_graph(image)
    assert np.isfinite(graph.node_attributes.numeric).all()
    is_blank = fill == "white" or not extract_content(image).any()
    assert graph.order == (0 if is_blank else 64)
    assert ((graph.edges >= 0) & (graph.edges < graph.order)).all()
