"""The difference between two images of one drawing. It knows no files and no index.

1. `sheet_image` reduces a page to its strokes, fills and local features.
2. `sheet_matching` registers two sheets roughly, and measures their similarity.
3. `alignment` refines that transform, at one resolution.
4. `centerlines` tests each stroke of one sheet against the other.
5. `moved_parts`, `text_layer` and `noise_filter` explain unmatched strokes that are no change.

`stroke_difference` runs stages 3 to 5. `point_clusters` groups points for several of them.
"""
