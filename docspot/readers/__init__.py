"""Reads drawing files as gray page images, with their size, resolution, text and vector paths.

- `loader`: the entry points; selects a reader by file extension and translates its errors.
- `page`: the types that every reader returns, and conversion of page units to pixels.
- `raster`, `pdf`, `svg`, `dxf`: one reader for each format.
- `vector_page`: rendering at any resolution, shared by the PDF, SVG and DXF readers.
- `path_builder`: the vector paths of SVG and DXF pages.
- `oversized`: pages that are too large for one image.
- `notices`: warnings about pages that render blank or black.
"""
