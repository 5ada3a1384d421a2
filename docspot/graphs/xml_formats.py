"""Readers for GXL and GraphML. Invalid input raises ValueError without the file name."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import defusedxml
import defusedxml.ElementTree

from docspot.graphs.attributed_graph import Graph

_NUMERIC_TYPES = {"int": int, "integer": int, "long": int, "float": float, "double": float}
_GXL_CONTAINER_TAGS = {"seq", "tup", "set", "bag"}
_UNSUPPORTED_FEATURES_BY_TAG = {"graph": "nested graphs", "hyperedge": "hyperedges", "rel": "hyperedges"}


def read_xml(path: Path) -> Iterator[Graph]:
    """Yield each graph of a GXL or GraphML file, without expanding entities or opening other files."""
    try:
        root = defusedxml.ElementTree.parse(path).getroot()
    except defusedxml.DefusedXmlException:
        raise ValueError("it declares XML entities, which are rejected as unsafe") from None
    except (ParseError, LookupError) as error:
        raise ValueError(f"its XML is malformed ({error})") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # strip the namespace
    if root.tag not in ("gxl", "graphml"):
        raise ValueError(f"its root element is <{root.tag}>, not <gxl> or <graphml>")
    keys = {_get_required_attribute(key, "id"): key for key in root.findall("key")}
    for graph in root.findall("graph"):
        for tag, feature in _UNSUPPORTED_FEATURES_BY_TAG.items():
            if graph.find(f".//{tag}") is not None:
                raise ValueError(f"it contains {feature}, which are not supported")
        yield _parse_gxl_graph(graph) if root.tag == "gxl" else _parse_graphml_graph(graph, keys)


def _parse_gxl_graph(graph: Element) -> Graph:
    nodes = [(_get_required_attribute(node, "id"), _parse_gxl_record(node)) for node in graph.findall("node")]
    edges = [
        (_get_required_attribute(edge, "from"), _get_required_attribute(edge, "to"), _parse_gxl_record(edge))
        for edge in graph.findall("edge")
    ]
    directed = _is_directed(graph, "isdirected", graph.get("edgemode") in ("directed", "defaultdirected"))
    return Graph.from_records(nodes, edges, graph.get("id", ""), directed)


def _parse_gxl_record(element: Element) -> dict[str, Any]:
    return {
        _get_required_attribute(attribute, "name"): _parse_gxl_value(attribute[-1])
        for attribute in element.findall("attr")
        if len(attribute)
    }


def _parse_gxl_value(element: Element) -> Any:
    if element.tag in _GXL_CONTAINER_TAGS:
        return [_parse_gxl_value(child) for child in element]
    return _parse_typed_value(element.text, element.tag)


def _parse_graphml_graph(graph: Element, keys: dict[str, Element]) -> Graph:
    node_defaults = _parse_graphml_defaults(keys, "node")
    edge_defaults = _parse_graphml_defaults(keys, "edge")
    nodes = [
        (_get_required_attribute(node, "id"), node_defaults | _parse_graphml_record(node, keys))
        for node in graph.findall("node")
    ]
    edges = [
        (
            _get_required_attribute(edge, "source"),
            _get_required_attribute(edge, "target"),
            edge_defaults | _parse_graphml_record(edge, keys),
        )
        for edge in graph.findall("edge")
    ]
    directed = _is_directed(graph, "directed", graph.get("edgedefault") == "directed")
    return Graph.from_records(nodes, edges, graph.get("id", ""), directed)


def _parse_graphml_defaults(keys: dict[str, Element], domain: str) -> dict[str, Any]:
    """Return the default value of each attribute declared for `domain`, which is "node" or "edge"."""
    return {
        key.get("attr.name", key_id): _parse_typed_value(
            key.findtext("default"), key.get("attr.type", "string")
        )
        for key_id, key in keys.items()
        if key.get("for", "all") in (domain, "all")
    }


def _parse_graphml_record(element: Element, keys: dict[str, Element]) -> dict[str, Any]:
    record = {}
    for data in element.findall("data"):
        key_id = _get_required_attribute(data, "key")
        if key_id not in keys:
            raise ValueError(f"a <data> element uses the key {key_id!r}, which is not declared")
        key = keys[key_id]
        if len(data) == 0:
            name = key.get("attr.name", key_id)
            record[name] = _parse_typed_value(data.text, key.get("attr.type", "string"))
        elif label := data.findtext(".//NodeLabel") or data.findtext(".//EdgeLabel"):  # yEd's extension
            record["label"] = label.strip()
    return record


def _is_directed(graph: Element, override_attribute: str, default: bool) -> bool:
    """Return whether the edges are directed. An edge overrides `default` with `override_attribute`."""
    directed_flags = {
        edge.get(override_attribute, str(default)).lower() in ("true", "1") for edge in graph.findall("edge")
    }
    if len(directed_flags) > 1:
        raise ValueError("it mixes directed and undirected edges, which is not supported")
    return directed_flags.pop() if directed_flags else default


def _parse_typed_value(text: str | None, type_name: str) -> Any:
    """Convert `text` to the declared type. Return None for empty text."""
    text = (text or "").strip()
    type_name = type_name.lower()
    if not text:
        return None
    if type_name in ("bool", "boolean"):
        return text.lower() in ("true", "1")
    try:
        return _NUMERIC_TYPES.get(type_name, str)(text)
    except ValueError:
        raise ValueError(f"the value {text[:40]!r} is not of its declared type, {type_name}") from None


def _get_required_attribute(element: Element, name: str) -> str:
    value = element.get(name)
    if value is None:
        raise ValueError(f"a <{element.tag}> element has no {name!r} attribute")
    return value
