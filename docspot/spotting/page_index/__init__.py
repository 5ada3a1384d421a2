"""What the index stores of a page, and the structures that a search decodes from it.

- `indexed_page`: encodes a page's blobs, and gives a lazy view of them.
- `postings`: the nodes, and their pairs sorted by word.
- `tiles`: the foreground image as compressed tiles, decoded into a pyramid.
- `vector_paths`: the paths of a vector page.
- `orientation_maps`: quantized line orientations, rasterized from the nodes.
"""
