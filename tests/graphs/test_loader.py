import json

import networkx as nx
import pytest

from docspot.errors import UnreadableFile
from docspot.graphs.attributed_graph import Graph
from docspot.graphs.loader import read_graphs
from docspot.graphs.networkx_adapter import from_networkx, to_networkx, write_graphml

GXL = """<?xml version="1.0"?>
<!DOCTYPE gxl SYSTEM "gxl-1.0.dtd">
<gxl><graph id="water" edgemode="undirected">
<node id="a"><attr name="symbol"><string>Ö  </string></attr><attr name="x"><Integer>3</Integer></attr></node>
<node id="b"><attr name="symbol"><string>H</string></attr></node>
<edge from="a" to="b"><attr name="length"><float>0.96</float></attr></edge>
</graph></gxl>
"""
GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="s" for="node" attr.name="symbol" attr.type="string"><default>H</default></key>
<key id="x" for="node" attr.name="x" attr.type="int"/>
<key id="l" for="edge" attr.name="length" attr.type="double"/>
<graph id="water" edgedefault="undirected">
<node id="a"><data key="s">Ö</data><data key="x">3</data></node><node id="b"/>
<edge source="a" target="b"><data key="l">0.96</data></edge>
</graph></graphml>
"""
NODE_LINK = """{"graph": {"id": "water"}, "nodes": [{"id": "a", "symbol": "Ö", "x": 3},
{"id": "b", "symbol": " H", "x": null}], "links": [{"source": "a", "target": "b", "length": 0.96}]}
"""
JSON_LINE = NODE_LINK.replace("\n", "") + "\n"
WATER_FILES = {
    "w.gxl": GXL,
    "w.GraphML": GRAPHML,
    "w.json": NODE_LINK,
    "w.JSONL": JSON_LINE,
    "w.ndjson": JSON_LINE,
}


def describe_graph(graph):
    nodes = dict(zip(graph.node_names, graph.node_attributes.to_records(), strict=True))
    return graph.name, graph.directed, nodes, graph.edges.tolist(), graph.edge_attributes.to_records()


@pytest.mark.parametrize("name", WATER_FILES)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_read_graphs_returns_same_graph_for_each_format_and_encoding(tmp_path, name, encoding, newline):
    (tmp_path / name).write_text(WATER_FILES[name], encoding, newline=newline)
    nodes = {"a": {"symbol": "Ö", "x": 3}, "b": {"symbol": "H"}}
    assert [describe_graph(graph) for graph in read_graphs(tmp_path / name)] == [
        ("water", False, nodes, [[0, 1]], [{"length": 0.96}])
    ]


def test_read_graphs_reads_multiple_graphs_from_json_lines_and_lists(tmp_path):
    (tmp_path / "a.jsonl").write_text(JSON_LINE + "\n" + JSON_LINE, "utf-8")
    (tmp_path / "a.json").write_text(f"[{JSON_LINE}, {JSON_LINE}, {JSON_LINE}]", "utf-8")
    assert [len(read_graphs(tmp_path / name)) for name in ("a.jsonl", "a.json")] == [2, 3]


@pytest.mark.parametrize("graph_class", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_graph_round_trips_through_networkx_bytes_graphml_and_json(tmp_path, graph_class):
    source = graph_class([("a", "b", {"w": 1.5}), ("b", "a", {"w": 2.5}), ("b", "b", {"t": "<&>"})], id="g")
    graph = from_networkx(source)
    write_graphml(graph, tmp_path / "g.graphml")
    (tmp_path / "g.json").write_text(json.dumps(nx.node_link_data(source, edges="edges")), "utf-8")
    round_trips = [Graph.from_bytes(graph.to_bytes()), from_networkx(to_networkx(graph))]
    round_trips += [*read_graphs(tmp_path / "g.graphml"), *read_graphs(tmp_path / "g.json")]
    assert graph.size == source.number_of_edges()
    assert [describe_graph(result) for result in round_trips] == [describe_graph(graph)] * 4


def test_from_networkx_preserves_type_of_each_value():
    source = nx.Graph()
    source.add_nodes_from([(0, {"v": 1, "pos": (2, 3)}), (1, {"v": "1", "on": True, "big": 2**60 + 1})])
    assert from_networkx(source).node_attributes.to_records() == [
        {"v": 1, "pos_0": 2, "pos_1": 3},
        {"v": "1", "on": "true", "big": str(2**60 + 1)},
    ]


@pytest.mark.parametrize(
    ("name", "text", "expected_message"),
    [
        ("g.gxl", GXL[:150], "XML is malformed"),
        ("g.gxl", "", "XML is malformed"),
        ("g.gxl", "<svg/>", "root element is <svg>"),
        ("g.gxl", "<gxl/>", "contains no graph"),
        ("g.gxl", GXL.replace('to="b"', 'to="c"'), "node 'c', which is not defined"),
        ("g.gxl", GXL.replace('id="b"', 'id="a"'), "two nodes have the id 'a'"),
        ("g.gxl", GXL.replace("0.96", "0,96"), "'0,96' is not of its declared type"),
        ("g.gxl", GXL.replace(' from="a"', ""), "has no 'from' attribute"),
        ("g.gxl", '<!DOCTYPE gxl [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><gxl>&b;</gxl>', "XML entities"),
        ("g.graphml", '<!DOCTYPE g [<!ENTITY a SYSTEM "other.txt">]><graphml>&a;</graphml>', "XML entities"),
        ("g.graphml", GRAPHML.replace('key="l"', 'key="q"'), "key 'q', which is not declared"),
        ("g.graphml", GRAPHML.replace('<node id="b"/>', '<node id="b"><graph/></node>'), "nested graphs"),
        ("g.json", '{"images": []}', "not a node-link graph"),
        ("g.json", '{"nodes": [1], "edges": []}', "lists of objects"),
        ("g.json", '{"nodes": [], "edges": [{}]}', 'has no "source"'),
        pytest.param("g.json", "[" * 100_000, "nested too deeply", id="deep"),
        ("g.jsonl", JSON_LINE + JSON_LINE[:40], "line 2 is not valid JSON"),
        ("g.jsonl", JSON_LINE + "3", "on line 2, it is not a node-link graph"),
        ("g.txt", "", "not a graph file"),
    ],
)
def test_read_graphs_reports_file_name_and_cause_in_one_line(tmp_path, name, text, expected_message):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(UnreadableFile, match=expected_message) as error_info:
        read_graphs(tmp_path / name)
    assert name in str(error_info.value) and "\n" not in str(error_info.value)


def test_read_graphs_reports_missing_file_and_legacy_encoding(tmp_path):
    with pytest.raises(UnreadableFile, match="does not exist"):
        read_graphs(tmp_path / "g.jsonl")
    (tmp_path / "g.jsonl").write_text(JSON_LINE, "cp1252")
    with pytest.raises(UnreadableFile, match="Save it as UTF-8"):
        read_graphs(tmp_path / "g.jsonl")
