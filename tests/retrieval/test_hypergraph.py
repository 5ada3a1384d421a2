from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest

from docspot.graphs.attributed_graph import Graph
from docspot.retrieval import prototypes
from docspot.retrieval.collection import EmbeddingModel, GraphCollection
from docspot.retrieval.distance import compute_graph_distance
from docspot.retrieval.hypergraph import Hypergraph, estimate_threshold, find_near_duplicates
from docspot.retrieval.knn_search import QueryVariant, search_exhaustively, search_nearest

CLASS_COUNT = 12


class IndexedGraphs(NamedTuple):
    graphs: list[Graph]
    collection: GraphCollection
    hypergraph: Hypergraph


def make_path_graph(points):
    nodes = [(index, {"x": x, "y": y}) for index, (x, y) in enumerate(points.tolist())]
    return Graph.from_records(nodes, [(index, index + 1, {}) for index in range(len(nodes) - 1)])


def make_jittered_graphs(count, noise=0.02):
    """Return jittered instances of CLASS_COUNT path graphs. Graph `key` has class `key % CLASS_COUNT`."""
    rng = np.random.default_rng(0)
    class_points = [rng.random((5 + class_id % 4, 2)) for class_id in range(CLASS_COUNT)]
    return [make_path_graph(rng.normal(class_points[key % CLASS_COUNT], noise)) for key in range(count)]


def build_collection(graphs, count=None):
    collection = GraphCollection(EmbeddingModel.fit(graphs[:100]), lambda keys: [graphs[key] for key in keys])
    collection.add_graphs(range(count or len(graphs)))
    return collection


def make_variant(collection, graph, penalty=1.0):
    return QueryVariant(collection.model.schema.compute_signatures([graph])[0], penalty)


def assert_hypergraph_is_consistent(hypergraph, collection, keys):
    assert set().union(*hypergraph.hyperedges.values()) == set(keys)
    for centroid, members in hypergraph.hyperedges.items():
        assert centroid in members
        assert members == {key: collection.compute_distance(key, centroid) for key in members}
    for key in keys:
        expected = {centroid for centroid, members in hypergraph.hyperedges.items() if key in members}
        assert set(hypergraph.get_centroids(key)) == expected


@pytest.fixture(scope="module")
def indexed_graphs():
    graphs = make_jittered_graphs(240)
    collection = build_collection(graphs)
    return IndexedGraphs(graphs, collection, Hypergraph.build(collection, estimate_threshold(collection)))


@pytest.fixture
def computed_distances(monkeypatch):
    """Return a list to which each graph distance is appended when it is computed."""
    distances = []

    def record_distance(*arguments):
        distances.append(compute_graph_distance(*arguments))
        return distances[-1]

    for module in ("collection", "knn_search"):
        monkeypatch.setattr(f"docspot.retrieval.{module}.compute_graph_distance", record_distance)
    return distances


def test_peel_off_clusters_returns_partition_with_bounded_diameter_and_median_prototypes():
    collection = build_collection(make_jittered_graphs(120))
    clusters = prototypes.peel_off_clusters(collection, range(120), 0.4)
    assert sorted(key for cluster in clusters.values() for key in cluster) == list(range(120))
    assert CLASS_COUNT <= len(clusters) < 60
    for prototype, cluster in clusters.items():
        assert all(collection.compute_distance(a, b) <= 0.4 for a, b in combinations(cluster, 2))
        sums = {key: sum(collection.compute_distance(key, other) for other in cluster) for key in cluster}
        assert sums[prototype] == min(sums.values())


def test_build_covers_collection_with_overlapping_single_class_hyperedges(indexed_graphs):
    _, collection, hypergraph = indexed_graphs
    hyperedges = hypergraph.hyperedges
    assert_hypergraph_is_consistent(hypergraph, collection, range(240))
    assert all(len({key % CLASS_COUNT for key in members}) == 1 for members in hyperedges.values())
    overlaps = [(a, b, count) for a in hyperedges for b, count in hypergraph.count_overlaps(a).items()]
    assert overlaps
    assert all(count == len(hyperedges[a].keys() & hyperedges[b].keys()) for a, b, count in overlaps)


def test_build_creates_fewer_hyperedges_with_larger_threshold(indexed_graphs):
    counts = [
        len(Hypergraph.build(indexed_graphs.collection, threshold).hyperedges)
        for threshold in (0.01, 0.35, 0.7, 1)
    ]
    assert counts[0] == 240 > counts[1] > counts[2] == CLASS_COUNT > counts[3] == 1


def test_estimate_threshold_grows_with_noise():
    low_noise = build_collection(make_jittered_graphs(240, 0.02))
    high_noise = build_collection(make_jittered_graphs(240, 0.05))
    assert estimate_threshold(low_noise) < estimate_threshold(high_noise)


def test_estimate_threshold_separates_unrelated_graphs():
    rng = np.random.default_rng(0)
    collection = build_collection([make_path_graph(rng.random((30, 2))) for _ in range(40)])
    assert len(Hypergraph.build(collection, estimate_threshold(collection)).hyperedges) > 35


def test_insert_graph_computes_few_distances_and_changes_only_nearby_hyperedges(computed_distances):
    graphs = [*make_jittered_graphs(241), make_path_graph(np.full((20, 2), 5.0))]
    collection = build_collection(graphs, 240)
    hypergraph = Hypergraph.build(collection, 0.4)
    hypergraph.changed_centroids.clear()
    computed_distances.clear()
    collection.add_graphs([240, 241])
    hypergraph.insert_graph(collection, 240)
    assert 0 < len(computed_distances) < 80
    assert {centroid % CLASS_COUNT for centroid in hypergraph.changed_centroids} == {240 % CLASS_COUNT}
    hypergraph.insert_graph(collection, 241)
    assert hypergraph.hyperedges[241] == {241: 0}
    assert_hypergraph_is_consistent(hypergraph, collection, range(242))


def test_remove_graphs_keeps_coverage_after_removing_centroids_and_one_class(indexed_graphs):
    _, collection, original = indexed_graphs
    hypergraph = Hypergraph(original.threshold, original.hyperedges)
    removed_keys = {*original.hyperedges, *range(0, 240, CLASS_COUNT)}
    hypergraph.remove_graphs(collection, removed_keys)
    assert_hypergraph_is_consistent(hypergraph, collection, set(range(240)) - removed_keys)


def test_build_computes_linear_number_of_distances(monkeypatch, computed_distances):
    monkeypatch.setattr(prototypes, "MAX_BLOCK_SIZE", 500)
    collection = build_collection(make_jittered_graphs(2500))
    hypergraph = Hypergraph.build(collection, estimate_threshold(collection))
    assert 0 < len(computed_distances) < 30 * len(collection)
    assert_hypergraph_is_consistent(hypergraph, collection, range(2500))


def test_search_nearest_equals_exhaustive_search_with_fewer_matchings(indexed_graphs):
    graphs, collection, hypergraph = indexed_graphs
    for key in range(0, 240, 7):
        variants = [make_variant(collection, graphs[key])]
        approximate = search_nearest(collection, hypergraph, variants, 10)
        exact = search_exhaustively(collection, variants, 10)
        assert approximate.keys == exact.keys
        assert approximate.distances == sorted(exact.distances)
        assert (approximate.keys[0], approximate.distances[0]) == (key, 0)
        assert approximate.matching_count < 60
        assert exact.matching_count == 240


def test_search_nearest_prunes_distant_members_of_nearby_centroid(indexed_graphs):
    graphs, collection, _ = indexed_graphs
    variants = [make_variant(collection, make_path_graph(graphs[5].node_attributes.numeric + 0.001))]
    hypergraph = Hypergraph(1, {5: {key: collection.compute_distance(key, 5) for key in range(240)}})
    pruned = search_nearest(collection, hypergraph, variants, 1)
    unpruned = search_nearest(collection, Hypergraph(0, {}), variants, 1)
    assert pruned.keys == unpruned.keys == [5]
    assert pruned.matching_count == 1
    assert unpruned.matching_count > 10


def test_search_nearest_counts_every_computed_distance(indexed_graphs, computed_distances):
    graphs, collection, hypergraph = indexed_graphs
    variants = [make_variant(collection, graphs[3]), make_variant(collection, graphs[4], 1.5)]
    result = search_nearest(collection, hypergraph, variants, 10)
    assert result.matching_count == len(computed_distances)
    assert len(set(result.keys)) == 10


def test_search_nearest_returns_all_graphs_if_k_exceeds_collection_size(indexed_graphs):
    graphs, collection, hypergraph = indexed_graphs
    result = search_nearest(collection, hypergraph, [make_variant(collection, graphs[0])], 999)
    assert sorted(result.keys) == list(range(240))


def test_find_near_duplicates_returns_only_duplicated_graphs():
    graphs = make_jittered_graphs(60, noise=0.1)
    collection = build_collection([*graphs, *[graphs[7]] * 6, graphs[9]])
    assert find_near_duplicates(collection) == [[7, *range(60, 66)], [9, 66]]
