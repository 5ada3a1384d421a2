"""Proposes the poses at which a template may lie on a page.

- `hough_voting`: turns each correspondence between a query term and a posting into a pose.
- `orientation_score`: tests a pose against the page's orientation maps.
- `pose_nms`: suppresses duplicate poses, and clusters the others by location.
- `scale_selection`: selects the sizes that are searched on a page, and the seeds of the focused search.
- `dense_search`: a sliding-window search for instances that received no vote.
"""
