"""Draws results as RGB arrays.

- `palette`, `canvas`, `thumbnail_grid`: colors, basic drawing and layout, shared by the other modules.
- `overlay`, `contact_sheet`: the hits of a symbol search.
- `similarity`: nearest pages and groups.
- `graph`: a page's graph.
"""
