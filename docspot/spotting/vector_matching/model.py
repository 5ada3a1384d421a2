"""The paths of a query, prepared for the search."""

from typing import NamedTuple

from docspot.jit.decorators import compile_inline_kernel
from docspot.utils.array_types import Array, FloatArray, IntArray

MIN_TOLERANCE = 0.55  # pixels of the query or the page; plotters round to 600 dpi, and curves are flattened

# Planes of `PathTemplate.distances`. The first ORIENTATION_COUNT hold the distance to the nearest path that
# is parallel to each orientation.
ORIENTATION_COUNT = 12
HULL_DISTANCE_PLANE = ORIENTATION_COUNT  # to the convex hull of the paths, 0 inside it
FILL_DISTANCE_PLANE = ORIENTATION_COUNT + 1  # to the filled areas


class PathTemplate(NamedTuple):
    """Lengths are in template pixels, and positions are relative to the symbol's center."""

    size: float  # the longer side of the paths' bounding box
    tolerance: float  # how far a page's path may lie from the query's, apart from rounding errors
    length: float  # of all paths
    source_pixel_size: float  # template pixels per pixel of the query's page
    points: Array  # shape (K,), complex64: evenly spaced along the paths
    tangents: Array  # shape (K,): the unit direction at each point
    # The A strokes that are tried against each of the page's. See `Strokes`.
    anchor_origins: Array
    anchor_axes: Array
    anchor_lengths: FloatArray
    anchor_is_loop: Array
    probe_orders: IntArray  # shape (A, K): indices of `points`, those that say most beyond the anchor first
    corners: Array  # shape (C, 3): the start, joint and end of two strokes, which fix a stretched pose
    distances: FloatArray  # shape (ORIENTATION_COUNT + 2, height, width)
    distance_origin: complex  # the top-left corner of `distances`
    distance_step: float  # the side of its cells
    source_measures: FloatArray  # what `evidence.measure_paths` gives for the query on its own page


@compile_inline_kernel
def compute_tolerance(template: PathTemplate, scale: float) -> float:
    """Return the matching distance in page pixels, at `scale` page pixels per template pixel."""
    rounding_error = MIN_TOLERANCE * max(1.0, scale * template.source_pixel_size)
    return max(template.tolerance * scale, rounding_error)
