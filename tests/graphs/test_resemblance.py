import networkx as nx
import numpy as np
from numpy.testing import assert_allclose

from docspot.graphs.networkx_adapter import from_networkx
from docspot.graphs.resemblance import add_resemblance_attributes, compute_resemblance


def make_star_graph(edge_lengths, node_kinds):
    graph = nx.star_graph(len(edge_lengths))
    nx.set_edge_attributes(graph, dict(zip(graph.edges, edge_lengths, strict=True)), "length")
    nx.set_node_attributes(graph, dict(enumerate(node_kinds)), "kind")
    return from_networkx(graph)


def test_compute_resemblance_follows_equations_1_and_2():
    assert_allclose(compute_resemblance([2, -8, 0, 0, np.nan], [4, 2, 0, 3, 1]), [0.5, 0.25, 1, 0, np.nan])
    assert_allclose(compute_resemblance(["a", "a", ""], ["a", "b", ""]), [1, 0, np.nan])


def test_add_resemblance_attributes_compares_endpoints_and_averages_over_incident_edges():
    graph = add_resemblance_attributes(make_star_graph([1, 2, 4], "aabb"), ["kind"], ["length"])
    assert [edge["kind_resemblance"] for edge in graph.edge_attributes.to_records()] == [1, 0, 0]
    assert_allclose(graph.node_attributes.numeric[:, 0], [(0.5 + 0.25 + 0.5) / 3, np.nan, np.nan, np.nan])
