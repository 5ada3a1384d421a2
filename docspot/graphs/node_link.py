"""Readers for node-link JSON and JSON Lines. Invalid input raises ValueError without the file name."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docspot.graphs.attributed_graph import Graph


def read_json(path: Path) -> Iterator[Graph]:
    """Yield the graphs of a JSON file that contains one graph or a list of graphs."""
    try:
        data = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not valid JSON ({error.msg})") from None
    for graph_data in data if isinstance(data, list) else [data]:
        yield _parse_graph(graph_data)


def read_json_lines(path: Path) -> Iterator[Graph]:
    """Yield one graph for each non-blank line."""
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    with path.open(encoding=encoding) as lines:
        for line_number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                yield _parse_graph(json.loads(line))
            except json.JSONDecodeError as error:
                raise ValueError(f"line {line_number} is not valid JSON ({error.msg})") from None
            except ValueError as error:
                raise ValueError(f"on line {line_number}, {error}") from None


def _parse_graph(data: Any) -> Graph:
    """Parse a graph in the node-link format of networkx and D3, with edges under `edges` or `links`."""
    if not isinstance(data, dict) or "nodes" not in data or not ("edges" in data or "links" in data):
        raise ValueError('it is not a node-link graph, an object with "nodes" and "edges"')
    node_records = data["nodes"]
    edge_records = data["edges" if "edges" in data else "links"]
    for records in (node_records, edge_records):
        if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
            raise ValueError('"nodes" and "edges" must be lists of objects')
    if not all("source" in record and "target" in record for record in edge_records):
        raise ValueError('an edge has no "source" or no "target"')
    if data.get("multigraph"):
        for record in edge_records:
            record.pop("key", None)
    nodes = [(_normalize_id(record.pop("id", index)), record) for index, record in enumerate(node_records)]
    edges = [
        (_normalize_id(record.pop("source")), _normalize_id(record.pop("target")), record)
        for record in edge_records
    ]
    directed = bool(data.get("directed"))
    if data.get("multigraph") is False:  # a duplicated edge is then one edge, as in networkx
        edges = list({edge[:2] if directed else frozenset(edge[:2]): edge for edge in edges}.values())
    metadata = data["graph"] if isinstance(data.get("graph"), dict) else {}
    return Graph.from_records(nodes, edges, str(metadata.get("id", metadata.get("name", ""))), directed)


def _normalize_id(node_id: Any) -> Any:
    """Return a hashable id: an integral float becomes an int, and a list or object a JSON string."""
    if isinstance(node_id, float) and node_id.is_integer():
        return int(node_id)
    return json.dumps(node_id) if isinstance(node_id, list | dict) else node_id
