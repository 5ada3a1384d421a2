import json
from itertools import permutations

import networkx as nx
import numpy as np
import pytest

from docspot.graphs.networkx_adapter import from_networkx
from docspot.retrieval.distance import compute_graph_distance, compute_node_distances
from docspot.retrieval.embedding import compute_embedding_distances
from docspot.retrieval.signatures import MAX_SIGNATURES, SignatureSchema, SignatureWeights


def make_random_graph(rng):
    """Return a graph of 0 to 6 nodes with numeric, symbolic and missing values on nodes and edges."""
    graph = nx.gnp_random_graph(int(rng.integers(0, 7)), 0.4, seed=int(rng.integers(1e6)))
    for record in [*graph.nodes.values(), *graph.edges.values()]:
        if rng.random() < 0.9:
            record["size"] = rng.choice([0, 0.1, 0.3, 9])
        if rng.random() < 0.9:
            record["kind"] = rng.choice(["a", "b", "c"], p=[0.8, 0.15, 0.05])
    return graph


def make_path_graph(*node_records):
    graph = nx.path_graph(len(node_records))
    nx.set_node_attributes(graph, dict(enumerate(node_records)))
    return graph


def compute_distance_matrix(networkx_graphs):
    graphs = [from_networkx(graph) for graph in networkx_graphs]
    schema = SignatureSchema.fit(graphs)
    signatures = schema.compute_signatures(graphs)
    weights = schema.compute_column_weights()
    return np.array([[compute_graph_distance(a, b, weights) for b in signatures] for a in signatures])


@pytest.mark.parametrize("seed", range(4))
def test_compute_graph_distance_is_metric_in_unit_interval(seed):
    rng = np.random.default_rng(seed)
    distances = compute_distance_matrix([make_random_graph(rng) for _ in range(70)])
    assert not distances.diagonal().any()
    assert distances.min() >= 0
    assert 0.9 < distances.max() <= 1 + 1e-6
    assert np.allclose(distances, distances.T, atol=1e-6)
    assert (distances[:, None, :] <= distances[:, :, None] + distances[None, :, :] + 1e-6).all()


def test_compute_graph_distance_is_invariant_to_node_order():
    rng = np.random.default_rng(0)
    for graph in (make_random_graph(rng) for _ in range(20)):
        reordered = nx.Graph()
        reordered.add_nodes_from(reversed(list(graph.nodes(data=True))))
        reordered.add_edges_from(graph.edges(data=True))
        assert compute_distance_matrix([graph, reordered])[0, 1] < 1e-5


def test_distance_kernels_equal_reference_implementations():
    rng = np.random.default_rng(0)
    a, b = (rng.uniform(0.1, 2, (row_count, 5)).astype(np.float32) for row_count in (3, 4))
    weights = np.array([0.1, 0.2, 0.3, 0.6], np.float32)
    node_distances = np.sqrt((np.minimum(abs(a[:, None, 1:] - b[:, 1:]), 1) ** 2 @ weights).clip(max=1))
    assert np.allclose(compute_node_distances(a, b, weights), node_distances, atol=1e-6)

    pair_costs = np.minimum(a[:, :1], b[:, 0]) * node_distances + abs(a[:, :1] - b[:, 0]) / 2
    cost = min(pair_costs[range(3), order[:3]].sum() + b[order[3], 0] / 2 for order in permutations(range(4)))
    mean_mass = (a[:, 0].sum() + b[:, 0].sum()) / 2
    assert compute_graph_distance(a, b, weights) == pytest.approx(2 * cost / (mean_mass + cost), abs=1e-6)

    bray_curtis = abs(a[:, None] - b).sum(2) / (a[:, None] + b).sum(2)
    assert np.allclose(compute_embedding_distances(a, b), bray_curtis, atol=1e-6)


def test_compute_graph_distance_grows_with_numeric_difference_in_any_unit():
    def compute_distances(unit, origin):
        graphs = [make_path_graph({"x": origin}, {"x": origin + unit * x}) for x in (10, 10.5, 12, 40)]
        return compute_distance_matrix(graphs)[0]

    assert (np.diff(compute_distances(1, 0)) > 0).all()
    assert np.allclose(compute_distances(1, 0), compute_distances(1000, 1e12), atol=1e-5)


def test_compute_graph_distance_compares_symbols_by_equality_only():
    graphs = [make_path_graph({"atom": "C"}, {"atom": atom}) for atom in ("N", "O", "Zn", "N")]
    distances = compute_distance_matrix(graphs)[0]
    assert distances[1] > 0 == distances[3]
    assert distances[1] == pytest.approx(distances[2], abs=1e-6)


def test_compute_graph_distance_matches_missing_value_only_with_missing_value():
    graphs = [make_path_graph(record) for record in ({}, {"x": 0}, {"x": 5}, {})]
    assert compute_distance_matrix(graphs)[0].tolist() == pytest.approx([0, 1, 1, 0])


def test_compute_graph_distance_depends_on_structure_and_edge_attributes():
    single_bonds = nx.path_graph(4)
    double_bonds = nx.path_graph(4)
    nx.set_edge_attributes(single_bonds, "single", "bond")
    nx.set_edge_attributes(double_bonds, "double", "bond")
    assert compute_distance_matrix([single_bonds, double_bonds])[0, 1] > 0.1
    assert compute_distance_matrix([nx.path_graph(4), nx.star_graph(3)])[0, 1] > 0.1


def test_compute_signatures_subsamples_large_graph():
    graphs = [from_networkx(graph) for graph in (nx.cycle_graph(3000), nx.grid_graph([55, 55]))]
    schema = SignatureSchema.fit(graphs)
    cycle, grid = schema.compute_signatures(graphs)
    assert len(cycle) == len(grid) == MAX_SIGNATURES
    assert compute_graph_distance(cycle, grid, schema.compute_column_weights()) > 0.3


def test_signature_schema_reads_and_writes_released_keys():
    stored = {
        "node_numbers": {"x": [0, 1]},
        "node_symbols": {"atom": {"C": 0.5}},
        "edge_numbers": {"length": [2, 3]},
        "edge_symbols": ["bond"],
        "offsets": ["x"],
        "weights": {
            "numbers": 1,
            "symbols": 2,
            "degree": 3,
            "neighbour_degrees": 4,
            "edge_numbers": 5,
            "edge_symbols": 6,
            "neighbour_numbers": 7,
            "neighbour_symbols": 8,
        },
    }
    schema = SignatureSchema(
        {"x": [0, 1]},
        {"atom": {"C": 0.5}},
        {"length": [2, 3]},
        ["bond"],
        ["x"],
        SignatureWeights(*range(1, 9)),
    )
    blob = json.dumps(stored).encode()
    assert SignatureSchema.from_bytes(blob) == schema
    assert schema.to_bytes() == blob
