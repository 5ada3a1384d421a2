"""Converts a page image to an attributed graph of geometric primitives and regions.

`pipeline` runs the stages in this order:

1. `binarization`: background removal, thresholding and stroke width.
2. `skeleton`: thinning, and the polylines of the skeleton.
3. `primitives`: segments and arcs fitted to the polylines.
4. `regions`: holes and solid areas, as ellipses.
5. `text_detection`: labels the nodes that belong to text.
6. `neighbors`: pairs each node with its nearest neighbors.
7. `pair_features`: invariant features and the local frame of each pair.

`node_table` defines the node columns that all stages share. `tiling` runs the pipeline on oversized pages.
"""
