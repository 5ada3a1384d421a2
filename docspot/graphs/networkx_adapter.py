"""Conversion to and from networkx, which is imported only on use."""

from pathlib import Path
from typing import Any

from docspot.errors import UsageError
from docspot.graphs.attributed_graph import Graph


def from_networkx(graph: Any) -> Graph:
    """Convert a networkx graph, directed or undirected, with or without parallel edges."""
    name = graph.graph.get("id", graph.graph.get("name", ""))
    nodes = list(graph.nodes(data=True))
    edges = list(graph.edges(data=True))
    return Graph.from_records(nodes, edges, str(name), graph.is_directed())


def coerce_to_graph(graph: Any) -> Graph:
    """Return a `Graph` unchanged, or convert a networkx graph. Raise UsageError for any other type."""
    if isinstance(graph, Graph):
        return graph
    if not hasattr(graph, "is_multigraph"):
        raise UsageError(f"A {type(graph).__name__} is not a graph. Pass graphs and files in separate calls.")
    return from_networkx(graph)


def to_networkx(graph: Graph) -> Any:
    """Convert `graph` to networkx. The result is a multigraph only if `graph` has parallel edges."""
    import networkx

    node_names = graph.node_names
    multigraph = networkx.MultiDiGraph() if graph.directed else networkx.MultiGraph()
    if graph.name:
        multigraph.graph["id"] = graph.name
    multigraph.add_nodes_from(zip(node_names, graph.node_attributes.to_records(), strict=True))
    edges = zip(graph.edges.tolist(), graph.edge_attributes.to_records(), strict=True)
    multigraph.add_edges_from(
        (node_names[source], node_names[target], record) for (source, target), record in edges
    )
    simple_graph = networkx.DiGraph(multigraph) if graph.directed else networkx.Graph(multigraph)
    return simple_graph if simple_graph.number_of_edges() == graph.size else multigraph


def write_graphml(graph: Graph, path: str | Path) -> None:
    """Write `graph` to `path` as GraphML, which Gephi, yEd, networkx and `read_graphs` can read."""
    import networkx

    networkx.write_graphml_xml(to_networkx(graph), str(path), named_key_ids=False)
