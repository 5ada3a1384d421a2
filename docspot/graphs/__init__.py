"""Attributed graphs as arrays, and their file formats.

- `attributed_graph`: the `Graph` and `Attributes` types, and their serialization.
- `loader`: reads a graph file with `node_link` (JSON) or `xml_formats` (GXL, GraphML).
- `networkx_adapter`: conversion to and from networkx, and GraphML export.
- `resemblance`: resemblance attributes (Luqman et al., eq. 1 and 2).
"""
