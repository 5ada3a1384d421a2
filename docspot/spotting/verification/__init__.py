"""Geometric verification: from candidate poses to detections, on the page's pixels.

1. `edge_search` finds the page's edges along the normals of the template's points.
2. `alignment` refines each pose, and measures the foreground that the page lacks.
3. `clutter` labels the page's strokes around each refined pose.
4. `residuals` measures the foreground that the template lacks, and the correlation.

`fixed_alignment` replaces step 2 for a pose that vector paths give exactly.
`pose_verification` runs these four steps. `deformable_matching` repeats them for uncertain detections, with
a template that `deformation` has warped to the instance's proportions.
"""
