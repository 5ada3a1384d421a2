"""Reads PDF. PDFium parses and renders pages, and qpdf supplies the objects that PDFium does not expose.

- `reader`: the reader, and the stages of reading a page.
- `document`, `objects`: opening a file in both libraries, and access to qpdf's objects.
- `portfolio`: the files that a portfolio embeds, as further pages.
- `layers`, `annotations`, `appearances`: which content belongs to the drawing.
- `resolution`, `rendering`: the resolution of a page, and its pixels.
- `text`, `paths`: the text layer and the vector paths of a page.
- `clipping`, `native`: clip paths, and the PDFium functions that kernels call.
"""
