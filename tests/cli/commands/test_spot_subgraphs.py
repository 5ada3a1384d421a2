import json

import networkx as nx
import pytest


def make_path_graph(*edge_lengths):
    graph = nx.Graph()
    nx.add_path(graph, "abcd"[: len(edge_lengths) + 1])
    nx.set_edge_attributes(graph, dict(zip(graph.edges, edge_lengths, strict=True)), "length")
    return graph


@pytest.fixture(autouse=True)
def graph_index(docspot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "graphs").mkdir()
    nx.write_graphml(make_path_graph(1.5, 9.0, 4.0), "graphs/true.graphml")
    nx.write_graphml(make_path_graph(1.5, 7.0), "graphs/near.graphml")
    nx.write_graphml(make_path_graph(1.6, 9.1), "query.graphml")
    (tmp_path / "graphs" / "broken.gxl").write_text("<gxl>", "utf-8")
    result = docspot("index", "graphs")
    assert result.status == 3
    assert "broken.gxl" in result.errors


def test_spot_subgraphs_lists_nodes_of_hits_and_near_misses(docspot, tmp_path):
    result = docspot("spot", "query.graphml", "--format", "jsonl", "--near-misses")
    hits = [json.loads(line) for line in result.output.splitlines()]
    assert [(hit["document"], hit["page"], hit["nodes"], hit["score"], hit["accepted"]) for hit in hits] == [
        (str(tmp_path / "graphs" / "true.graphml"), 1, ["a", "b", "c"], 1, True),
        (str(tmp_path / "graphs" / "near.graphml"), 1, ["a", "b", "c"], 0.75, False),
    ]
    assert " ".join(hits[0]) == "symbol query document page graph nodes query_nodes score accepted"
    assert "query: 1 occurrence in 1 graph" in docspot("spot", "query.graphml").output


def test_spot_subgraphs_applies_tolerance(docspot):
    assert "2 occurrences" in docspot("spot", "query.graphml", "--tolerance", "length=2.2").output
    result = docspot("spot", "query.graphml", "--tolerance", "length=0")
    assert result.status == 0
    assert "No instance of query" in result.errors


@pytest.mark.parametrize("tolerance", ["length", "length=-1", "height=1"])
def test_spot_subgraphs_rejects_invalid_tolerance(docspot, tolerance):
    assert docspot("spot", "query.graphml", "--tolerance", tolerance).status == 2


def test_spot_subgraphs_skips_unreadable_query(docspot):
    result = docspot("spot", "graphs/broken.gxl", "query.graphml")
    assert result.status == 3
    assert "broken.gxl" in result.errors
    assert "1 occurrence" in result.output
    assert docspot("spot", "missing.gxl").status == 1
