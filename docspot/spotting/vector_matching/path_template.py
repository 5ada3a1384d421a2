"""Builds a `PathTemplate` from the strokes in a query's box."""

import cv2
import numpy as np

from docspot.readers.page import PEN_FILLED
from docspot.spotting.template.foreground import LIKELY_FOREGROUND_WEIGHT, UNLIKELY_FOREGROUND_WEIGHT
from docspot.spotting.template.model import Template
from docspot.spotting.vector_matching.evidence import GROUP_MARGIN, PATH_EVIDENCE_COUNT, measure_paths
from docspot.spotting.vector_matching.geometry import MIN_PARALLEL_COSINE, Strokes
from docspot.spotting.vector_matching.model import ORIENTATION_COUNT, PathTemplate
from docspot.spotting.vector_matching.selection import (
    StrokeSelection,
    draw_fills,
    draw_segments,
    list_segments,
)
from docspot.spotting.verification.edge_search import EDGE_POINT, ENDPOINT_CHECK, FOREGROUND_WEIGHT, ROLE
from docspot.spotting.verification.residuals import IMAGE_PLANE
from docspot.utils.array_types import Array, BoolArray, FloatArray, IntArray
from docspot.utils.distance_transform import compute_distance_to
from docspot.utils.image import sample_at_points

RELATIVE_TOLERANCE = 0.025  # of the symbol's size
MAX_WIDTH_TOLERANCE = 0.06  # of its narrowest extent, so that one line does not match both sides of a bar
POINTS_PER_SIZE = 24  # along the paths, so that a mark of a twentieth of the size has a point
MAX_POINT_COUNT = 256  # the spacing is wider on a hatched symbol
DISTANCE_CELLS_PER_SIZE = 128
MIN_VISIBLE_INTENSITY = 0.15  # of the template's; a fainter stroke is covered or clipped away
MIN_EXPLAINED_FRACTION = 0.25  # of the symbol's edges; with less, it is an image or text among other paths
MIN_ASPECT_RATIO = 0.05  # of the paths' extent; a narrower figure is one line, which matches everywhere
MAX_ANCHOR_COUNT = 3  # a copy is found if any one of them is drawn as in the query
MIN_CORNER_SINE = 0.2  # times the ratio of the arms; a thinner triangle amplifies rounding errors
MIN_ANCHOR_DIFFERENCE = 0.03  # relative; anchors of equal length and span are tried only as a last resort


def build_path_template(
    template: Template, selection: StrokeSelection, center: complex
) -> PathTemplate | None:
    """Return the paths of the symbol of `template`, or None if paths do not draw it.

    `center` is the symbol's center in the coordinates of `selection.geometry`.
    """
    geometry = selection.geometry
    points = ((geometry.points - center) * template.scale).astype(np.complex64)
    weights = _compute_stroke_weights(template, selection, points)
    is_member = _select_members(selection, points, weights)
    segments, stroke_indices = list_segments(geometry, is_member)
    starts, ends = points[segments - 1], points[segments]
    if (
        not len(segments)
        or _is_single_line(np.r_[starts, ends])
        or not _explains_edges(template, starts, ends)
    ):
        return None

    corners = _to_coordinates(np.r_[starts, ends])
    size = float(np.ptp(corners, axis=0).max())
    length = float(np.abs(ends - starts).sum())
    point_count = min(round(POINTS_PER_SIZE * length / size), MAX_POINT_COUNT)
    samples, tangents, sample_segments = _sample_evenly(starts, ends, point_count)
    anchors = _select_anchors(geometry.strokes, weights * is_member)
    step = size / DISTANCE_CELLS_PER_SIZE
    is_filled = geometry.pens[segments] & PEN_FILLED > 0
    distances, distance_origin = _build_distance_planes(starts, ends, is_filled, step, GROUP_MARGIN * size)
    path_template = PathTemplate(
        size=size,
        tolerance=min(RELATIVE_TOLERANCE * size, MAX_WIDTH_TOLERANCE * min(cv2.minAreaRect(corners)[1])),
        length=length,
        source_pixel_size=float(template.scale),
        points=samples,
        tangents=tangents,
        anchor_origins=((geometry.strokes.origins[anchors] - center) * template.scale).astype(np.complex64),
        anchor_axes=(geometry.strokes.axes[anchors] * template.scale).astype(np.complex64),
        anchor_lengths=(geometry.strokes.lengths[anchors] * template.scale).astype(np.float32),
        anchor_is_loop=geometry.strokes.is_loop[anchors],
        probe_orders=np.array(
            [_order_probes(samples, stroke_indices[sample_segments] == i) for i in anchors]
        ),
        corners=_select_corners(geometry.strokes, points, is_member),
        distances=distances,
        distance_origin=distance_origin,
        distance_step=step,
        source_measures=np.zeros(PATH_EVIDENCE_COUNT, np.float32),
    )
    source_pose = np.array(
        [[1 / template.scale, 0, center.real, 0, 1 / template.scale, center.imag]], np.float32
    )
    return path_template._replace(source_measures=measure_paths(path_template, geometry, source_pose)[0])


def _to_coordinates(points: Array) -> FloatArray:
    return np.column_stack([points.real, points.imag]).astype(np.float32)


def _sample_evenly(starts: Array, ends: Array, count: int) -> tuple[Array, Array, IntArray]:
    """Return `count` points at equal arc length along the segments, their tangents and their segments."""
    lengths = np.abs(ends - starts)
    cumulative_lengths = np.cumsum(lengths, dtype=float)
    positions = (np.arange(count) + 0.5) * cumulative_lengths[-1] / count
    indices = np.searchsorted(cumulative_lengths, positions)
    tangents = (ends - starts)[indices] / lengths[indices]
    points = ends[indices] - tangents * (cumulative_lengths[indices] - positions)
    return points.astype(np.complex64), tangents.astype(np.complex64), indices


def _compute_stroke_weights(template: Template, selection: StrokeSelection, points: Array) -> FloatArray:
    """Return the mean foreground weight of each contained stroke, and 0 for the other and invisible ones."""
    segments, stroke_indices = list_segments(selection.geometry, selection.group_ids >= 0)
    midpoints = _to_coordinates((points[segments - 1] + points[segments]) / 2)
    lengths = np.abs(points[segments] - points[segments - 1])
    references = template.points[template.points[:, ROLE] != ENDPOINT_CHECK]
    offsets = midpoints @ references[:, :2].T - 0.5 * (references[:, :2] ** 2).sum(axis=1)
    weights = references[offsets.argmax(axis=1), FOREGROUND_WEIGHT]  # of the nearest point
    weights *= (
        sample_at_points(template.planes[IMAGE_PLANE + 1], midpoints + template.origin)
        > MIN_VISIBLE_INTENSITY
    )
    total_lengths = np.bincount(stroke_indices, lengths, len(selection.group_ids))
    return np.bincount(stroke_indices, weights * lengths, len(total_lengths)) / np.maximum(
        total_lengths, 1e-9
    )


def _select_members(selection: StrokeSelection, points: Array, weights: FloatArray) -> BoolArray:
    """Return which strokes are the symbol's. The main group's need a lower foreground weight."""
    group_ids, strokes = selection.group_ids, selection.geometry.strokes
    is_contained = group_ids >= 0
    main_id = np.argmax(np.bincount(group_ids[is_contained], (weights**2 * strokes.lengths)[is_contained]))
    is_main = (group_ids == main_id) & (weights > 0)
    is_member = weights > np.where(is_main, UNLIKELY_FOREGROUND_WEIGHT, LIKELY_FOREGROUND_WEIGHT)
    if is_member.any():
        # A tag is drawn before or after its symbol, not between two of its strokes.
        is_core = is_main & is_member
        is_member |= is_main & np.maximum.accumulate(is_core) & np.maximum.accumulate(is_core[::-1])[::-1]
        segments, _ = list_segments(selection.geometry, is_member)
        hull = cv2.convexHull(_to_coordinates(points[np.r_[segments - 1, segments]]))
        for stroke in np.flatnonzero(is_main & ~is_member):
            stroke_ends = points[[strokes.starts[stroke] - 1, strokes.stops[stroke] - 1]].tolist()
            is_member[stroke] = all(
                cv2.pointPolygonTest(hull, (end.real, end.imag), True) > -1 for end in stroke_ends
            )
    return is_member


def _is_single_line(points: Array) -> bool:
    _, sides, _ = cv2.minAreaRect(_to_coordinates(points))
    return bool(min(sides) <= MIN_ASPECT_RATIO * max(sides))


def _explains_edges(template: Template, starts: Array, ends: Array) -> bool:
    """Return whether the segments run along enough of the template's edges."""
    origin = complex(*template.origin)
    distances = compute_distance_to(draw_segments(starts + origin, ends + origin, template.planes.shape[1:]))
    edges = template.points[template.points[:, ROLE] == EDGE_POINT]
    is_explained = sample_at_points(distances, edges[:, :2] + template.origin) < template.stroke_width + 1
    return bool(np.average(is_explained, weights=edges[:, FOREGROUND_WEIGHT]) >= MIN_EXPLAINED_FRACTION)


def _select_anchors(strokes: Strokes, weights: FloatArray) -> list[int]:
    """Return the strokes with the widest span, which fix a pose best, preferring distinct shapes."""
    spans = np.abs(strokes.axes)
    priorities = spans * weights
    anchors: list[int] = []
    while len(anchors) < MAX_ANCHOR_COUNT and priorities.max() > 0:
        best = int(priorities.argmax())
        anchors.append(best)
        differences = np.abs(spans - spans[best]) + np.abs(strokes.lengths - strokes.lengths[best])
        priorities[differences < MIN_ANCHOR_DIFFERENCE * strokes.lengths[best]] /= 2
        priorities[best] = 0
    return anchors


def _select_corners(strokes: Strokes, points: Array, is_member: BoolArray) -> Array:
    """Return the three end points of the pairs of joined strokes that span the largest triangles."""
    firsts = np.flatnonzero(is_member[:-1] & is_member[1:] & (strokes.starts[1:] == strokes.stops[:-1]))
    corners = points[
        np.column_stack([strokes.starts[firsts], strokes.stops[firsts], strokes.stops[firsts + 1]]) - 1
    ]
    arms = corners[:, ::2] - corners[:, 1:2]
    areas = np.abs((arms[:, 0] * arms[:, 1].conj()).imag)
    is_stable = areas > MIN_CORNER_SINE * np.abs(arms).max(axis=1, initial=0) ** 2
    return np.ascontiguousarray(
        corners[is_stable][np.argsort(-areas[is_stable], kind="stable")[:MAX_ANCHOR_COUNT]]
    )


def _order_probes(points: Array, is_on_anchor: BoolArray) -> IntArray:
    """Order `points` so that each is the farthest from the anchor and from those before it."""
    distances = np.abs(points[:, None] - points)
    gaps = distances[:, is_on_anchor].min(axis=1, initial=distances.max())
    order = np.empty(len(points), np.int64)
    for i in range(len(points)):
        order[i] = gaps.argmax()
        gaps = np.minimum(gaps, distances[order[i]])
        gaps[order[i]] = -1
    return order


def _build_distance_planes(
    starts: Array, ends: Array, is_filled: BoolArray, step: float, margin: float
) -> tuple[FloatArray, complex]:
    """Return `PathTemplate.distances` with cells of `step`, and the position of its corner."""
    corners = _to_coordinates(np.r_[starts, ends])
    low, high = corners.min(axis=0) - margin, corners.max(axis=0) + margin
    origin = complex(*low)
    shape = tuple(np.ceil((high - low) / step).astype(int)[::-1])
    starts, ends = (starts - origin) / step, (ends - origin) / step
    orientations = np.arange(ORIENTATION_COUNT) * np.pi / ORIENTATION_COUNT
    is_parallel = np.abs(np.cos(np.angle(ends - starts) - orientations[:, None])) > MIN_PARALLEL_COSINE
    masks = [draw_segments(starts[row], ends[row], shape) for row in is_parallel]
    hull_mask = np.zeros(shape, np.uint8)
    cv2.fillConvexPoly(hull_mask, cv2.convexHull(cv2.findNonZero(np.max(masks, axis=0))), (1,))
    fill_mask = draw_fills(starts[is_filled], ends[is_filled], shape)
    planes = np.stack([compute_distance_to(mask) for mask in (*masks, hull_mask, fill_mask)])
    return np.minimum(planes, max(shape)) * np.float32(step), origin
