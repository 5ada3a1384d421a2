"""The file extensions of drawings and of graphs. They are compared in lower case."""

IMAGE_EXTENSIONS = frozenset(
    {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".avif"}
)
# DWG cannot be read. It is listed so that it is reported as skipped, and not ignored.
DRAWING_EXTENSIONS = IMAGE_EXTENSIONS | {".pdf", ".svg", ".dxf", ".dwg"}
DRAWING_FORMATS = "PDF, TIFF, PNG, JPEG, BMP, WebP, GIF, AVIF, SVG or DXF"  # for messages
GRAPH_EXTENSIONS = frozenset({".gxl", ".graphml", ".json", ".jsonl", ".ndjson"})

# A directory that contains this file is not indexed. docspot's own output directories contain it.
IGNORE_MARKER = ".docspot-ignore"
