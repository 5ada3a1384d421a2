"""Matches the vector paths of a query against those of a page, as a source of poses and of evidence.

Paths do not depend on the pen, on overprinting or on the resolution. A symbol may also be drawn with other
paths or as an image, so they only add to what the pixels show. Points are complex numbers `x + iy`.

- `geometry`: a page's strokes, and a grid that finds its segments by position.
- `selection`: which strokes in a query's box belong to the symbol.
- `path_template`, `model`: those strokes, prepared for the search.
- `anchor_search`: the poses at which a page has them.
- `evidence`: how the page's paths agree with them at any pose.
- `pipeline`: from poses to detections.
"""
