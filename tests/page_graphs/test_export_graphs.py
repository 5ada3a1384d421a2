import cv2
import numpy as np
import pytest

from docspot.page_graphs.region_adjacency import build_region_adjacency_graph
from docspot.page_graphs.skeleton_graph import build_skeleton_graph


def test_build_region_adjacency_graph_connects_only_adjacent_regions():
    image = np.repeat(np.array([[0, 255, 120]], np.uint8), 700, axis=1).repeat(300, axis=0)
    graph = build_region_adjacency_graph(image)
    x, _, area, darkness = graph.node_attributes.numeric.T
    left, middle, right = sorted(np.argsort(area)[-3:], key=lambda node: x[node])
    assert x[[left, middle, right]] == pytest.approx([350, 1050, 1750], abs=10)
    assert darkness[[left, middle, right]] == pytest.approx([1, 0, 0.53], abs=0.02)
    assert graph.size == graph.order - 1 and sorted([left, right]) not in graph.edges.tolist()


def test_build_skeleton_graph_triangulates_endpoints_and_junction():
    image = np.full((200, 200), 255, np.uint8)
    cv2.line(image, (20, 100), (180, 100), 0, 9)
    cv2.line(image, (100, 20), (100, 180), 0, 9)
    graph = build_skeleton_graph(image)
    positions = sorted((graph.node_attributes.numeric[:, :2] / 20).round().tolist())
    assert positions == [[1, 5], [5, 1], [5, 5], [5, 9], [9, 5]]
    assert sorted(graph.degrees) == [3, 3, 3, 3, 4]


def test_graph_builders_handle_blank_page_and_single_line():
    image = np.full((100, 100), 255, np.uint8)
    assert build_skeleton_graph(image).order == 0 and build_region_adjacency_graph(image).size == 0
    image[50, 10:90] = 0
    assert (build_skeleton_graph(image).order, build_skeleton_graph(image).size) == (2, 1)
