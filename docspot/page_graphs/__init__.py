"""Represents a whole page as an attributed graph.

- `layout_graph`: the 64-node graph that `docspot similar` compares.
- `content_area`: its input, the page without noise, border and title block.
- `builders`: the graphs that `docspot graph` exports, by kind.
- `region_adjacency`, `skeleton_graph`: the two graphs of Jouili and Tabbone, for export only.
- `graph_helpers`: edges and attribute tables that these share.
"""
