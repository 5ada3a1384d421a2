import itertools
import random
import zlib

import networkx as nx
import numpy as np
import pytest

from docspot.errors import BadQuery
from docspot.graphs.attributed_graph import Graph
from docspot.graphs.networkx_adapter import from_networkx
from docspot.subgraphs import search
from docspot.subgraphs.edge_vocabulary import EdgeVocabulary
from docspot.subgraphs.query import SubgraphQuery, compute_default_tolerance
from docspot.subgraphs.search import find_near_misses, find_occurrences
from docspot.subgraphs.shard import Shard
from docspot.utils.serialization import unpack_arrays


def add_labels(graph, labels, bonds=None):
    nx.set_node_attributes(graph, dict(zip(graph, labels, strict=True)), "label")
    if bonds:
        nx.set_edge_attributes(graph, dict(zip(graph.edges, bonds, strict=True)), "bond")
    return graph


def make_path_graph(labels, bonds=None):
    return add_labels(nx.path_graph(len(labels)), labels, bonds)


def build_shard(graphs, vocabulary=None):
    built = Shard.build(
        range(len(graphs)),
        [from_networkx(g) for g in graphs],
        vocabulary or EdgeVocabulary.create_untrained(),
    )
    return Shard.from_bytes(built.to_bytes())


def fit_vocabulary(graphs):
    return EdgeVocabulary.from_bytes(
        EdgeVocabulary.fit(Graph.union([from_networkx(g) for g in graphs])).to_bytes()
    )


def search_shard(query, shard, near_misses=False, **tolerance):
    subgraph_query = SubgraphQuery.build(from_networkx(query), [shard], tolerance)
    graph_mask = np.ones(len(shard.keys), bool)
    matches = find_occurrences(subgraph_query, shard, graph_mask)
    if near_misses:
        matches = find_near_misses(subgraph_query, subgraph_query.list_edits(), matches, graph_mask)
    return list(
        zip(
            matches.graph_indices.tolist(),
            map(tuple, matches.get_node_names()),
            matches.scores.tolist(),
            strict=True,
        )
    )


def get_node_sets(hits):
    return sorted((graph, sorted(nodes)) for graph, nodes, _ in hits)


def make_random_graph(rng, graph_class, order, size, labels, missing_probability=0.0):
    def sample_attributes():
        record = {"label": rng.choice(labels), "weight": rng.uniform(0, 10)}
        return {name: value for name, value in record.items() if rng.random() >= missing_probability}

    graph = graph_class()
    graph.add_nodes_from((node, sample_attributes()) for node in range(order))
    graph.add_edges_from(
        (rng.randrange(order), rng.randrange(order), sample_attributes()) for _ in range(size)
    )
    return graph


def search_by_brute_force(query, graphs, tolerance):
    def matches_attributes(expected, actual):
        return all(
            name in actual
            and (actual[name] == value if name == "label" else abs(actual[name] - value) <= tolerance)
            for name, value in expected.items()
        )

    def get_edge_records(graph, a, b):
        data = graph.get_edge_data(a, b)
        return [] if data is None else list(data.values()) if graph.is_multigraph() else [data]

    def matches_edges(expected_records, actual_records):
        return any(
            all(map(matches_attributes, expected_records, chosen, strict=True))
            for chosen in itertools.permutations(actual_records, len(expected_records))
        )

    def is_monomorphism(graph, mapping):
        return all(matches_attributes(query.nodes[n], graph.nodes[mapping[n]]) for n in query) and all(
            matches_edges(get_edge_records(query, a, b), get_edge_records(graph, mapping[a], mapping[b]))
            for a, b in query.edges()
        )

    matches = {
        (graph_index, tuple(sorted(mapping)))
        for graph_index, graph in enumerate(graphs)
        for mapping in itertools.permutations(graph, len(query))
        if is_monomorphism(graph, mapping)
    }
    return sorted((graph_index, list(nodes)) for graph_index, nodes in matches)


@pytest.mark.parametrize("graph_class", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_find_occurrences_equals_brute_force_with_unseen_labels(graph_class):
    rng = random.Random(1)
    vocabulary = fit_vocabulary([make_random_graph(rng, graph_class, 6, 12, "ab", 0.1) for _ in range(30)])
    graphs = [make_random_graph(rng, graph_class, 6, 16, "abc", 0.1) for _ in range(6)]
    shard = build_shard(graphs, vocabulary)
    nonempty_count = 0
    for _ in range(60):
        query = make_random_graph(
            rng, graph_class, rng.randint(2, 4), rng.randint(1, 4), "abc", rng.choice([0.5, 0.8, 1])
        )
        expected = search_by_brute_force(query, graphs, 3.0)
        assert get_node_sets(search_shard(query, shard, weight=3.0)) == expected
        nonempty_count += bool(expected)
    assert nonempty_count > 25


def test_select_candidate_graphs_rejects_missing_or_too_rare_words():
    graphs = [make_path_graph("COC"), make_path_graph("CCO"), make_path_graph("CCN"), make_path_graph("OCCO")]
    shard = build_shard(graphs, fit_vocabulary(graphs))
    pattern = SubgraphQuery.build(from_networkx(make_path_graph("COC")), [shard], {}).build_pattern(shard)
    words = search.compute_allowed_words(pattern, shard)
    assert search.select_candidate_graphs(words, shard, np.ones(4, bool)).tolist() == [0, 3]


def test_get_node_names_returns_source_ids_in_query_order():
    graph = nx.relabel_nodes(make_path_graph("NCO"), {0: "n", 1: "c", 2: "o"})
    assert search_shard(make_path_graph("OC"), build_shard([make_path_graph("CC"), graph])) == [
        (1, ("o", "c"), 1.0)
    ]


def test_find_occurrences_counts_symmetric_node_sets_once_without_enumerating_permutations():
    assert len(search_shard(nx.star_graph(18), build_shard([nx.star_graph(19)]))) == 19
    assert len(search_shard(nx.complete_graph(14), build_shard([nx.complete_graph(15)]))) == 15
    assert len(search_shard(nx.cycle_graph(6), build_shard([nx.cycle_graph(6)]))) == 1


def test_find_occurrences_equals_vf2_for_symmetric_queries():
    graph = nx.gnp_random_graph(8, 0.6, seed=2)
    shard = build_shard([graph])
    for query in [*filter(nx.Graph.size, nx.graph_atlas_g()[:53]), nx.cycle_graph(6), nx.ladder_graph(3)]:
        matcher = nx.isomorphism.GraphMatcher(graph, query)
        expected = {frozenset(mapping) for mapping in matcher.subgraph_monomorphisms_iter()}
        assert get_node_sets(search_shard(query, shard)) == sorted((0, sorted(nodes)) for nodes in expected)


def test_find_occurrences_grows_output_beyond_initial_capacity():
    assert len(search_shard(nx.cycle_graph(3), build_shard([nx.complete_graph(60)]))) == 60 * 59 * 58 // 6


@pytest.mark.parametrize("limit", ["MAX_ATTEMPTS", "MAX_MATCHED_NODES"])
def test_find_occurrences_raises_instead_of_truncating_at_limit(limit, monkeypatch):
    monkeypatch.setattr(search, limit, 1000)
    with pytest.raises(BadQuery, match="too many ways"):
        search_shard(nx.path_graph(4), build_shard([nx.complete_graph(20)]))


@pytest.mark.parametrize(
    ("graph", "nodes", "score"),
    [
        (make_path_graph("ABCDE", "--=-"), (0, 1, 2, 3, 4), 7 / 8),
        (make_path_graph("ABXDE", "----"), (0, 1, 2, 3, 4), 6 / 8),
        (make_path_graph("ABCD", "---"), (0, 1, 2, 3, None), 6 / 8),
        (make_path_graph("CDE", "--"), (None, None, 0, 1, 2), 4 / 8),
    ],
)
def test_find_near_misses_scores_single_edit_by_equation_4(graph, nodes, score):
    shard = build_shard([graph, make_path_graph("ABCDE", "----"), make_path_graph("AB", "-")])
    assert search_shard(make_path_graph("ABCDE", "----"), shard, near_misses=True) == [(0, nodes, score)]


def test_find_near_misses_matches_cycle_with_deleted_edge():
    cycle = add_labels(nx.cycle_graph(4), "ABCD")
    assert search_shard(cycle, build_shard([make_path_graph("ABCD")]), near_misses=True) == [
        (0, (0, 1, 2, 3), 0.75)
    ]


def test_find_occurrences_applies_tolerance_except_to_discrete_attributes():
    shard = build_shard(
        [make_path_graph([1.0, 5.5]), make_path_graph([1.1, 5.6]), make_path_graph([2.5, 9.0])]
    )
    assert [graph for graph, *_ in search_shard(make_path_graph([1.02, 5.52]), shard)] == [0, 1]
    assert [graph for graph, *_ in search_shard(make_path_graph([1.02, 5.52]), shard, label=0.05)] == [0]
    assert compute_default_tolerance(np.arange(60.0)) < 1 < compute_default_tolerance(np.arange(600.0))


def test_find_occurrences_returns_nothing_in_shard_without_query_attribute():
    without_bonds = build_shard([make_path_graph("CO")])
    with_bonds = build_shard([make_path_graph("CO", "=")])
    shards = [without_bonds, with_bonds]
    subgraph_query = SubgraphQuery.build(from_networkx(make_path_graph("CO", "=")), shards, {})
    assert [len(find_occurrences(subgraph_query, s, np.ones(1, bool)).nodes) for s in shards] == [0, 1]


def test_shard_build_accepts_graphs_without_edges_or_nodes():
    graphs = [nx.Graph(), nx.empty_graph(2)]
    assert search_shard(nx.path_graph(2), build_shard(graphs, fit_vocabulary(graphs))) == []
    assert search_shard(nx.path_graph(2), build_shard([*graphs, nx.path_graph(2)])) == [(2, (0, 1), 1.0)]


def test_subgraph_query_build_rejects_no_edges_and_unknown_attributes():
    with pytest.raises(BadQuery, match="too little"):
        search_shard(make_path_graph("C"), build_shard([make_path_graph("CO")]))
    with pytest.raises(BadQuery, match="edge attribute 'bond'"):
        search_shard(make_path_graph("CO", "="), build_shard([make_path_graph("CO")]))


def test_shard_to_bytes_writes_released_array_names():
    arrays = unpack_arrays(zlib.decompress(build_shard([make_path_graph("CO")]).to_bytes()))
    assert " ".join(arrays) == (
        "keys directed first_node nodes edges node_of_end ends first_end words lows highs "
        "first_posting postings about"
    )
