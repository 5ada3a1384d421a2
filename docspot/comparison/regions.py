"""Groups the unmatched strokes of a pair into regions."""

import numpy as np

from docspot.comparison.results import ChangeType, Region
from docspot.difference.moved_parts import MovedPart
from docspot.difference.point_clusters import compute_cluster_boxes, label_clusters
from docspot.difference.stroke_difference import Difference
from docspot.registration.homography import list_box_corners
from docspot.registration.refinement import Warp
from docspot.utils.array_types import FloatArray, IntArray
from docspot.utils.boxes import compute_box_areas

_CELL_FRACTION = 0.006  # of the longer side; joins the words of a note, but not separate notes
_MIN_CELL_SIZE = 16  # px
_MIN_DISPLACEMENT = 4  # position tolerances; a part that moved less was only plotted differently
_MAX_SPARSE_AREA = 0.02  # fraction of the sheet; a larger box is split if that makes it much smaller
_MAX_SPLIT_AREA_RATIO = 0.6  # of the two boxes to the one that they replace
_MIN_DENSITY = 0.25  # fraction of a large box's cells that hold a change
_BOX_MARGIN = 2  # px; from a centerline to beyond its stroke's edge


def find_regions(difference: Difference) -> list[Region]:
    """Return the moved parts, and then the changed regions from the top of the sheet down."""
    pair = difference.pair
    removed = difference.map_old_pixels(pair.old.lines.points[difference.is_removed])
    added = pair.new.lines.points[difference.is_added]
    points = np.vstack([removed, added]).clip(0, pair.new.lines.size)
    labels = label_clusters(points, _compute_cell_size(pair.new.lines.size))
    labels = _merge_nested_clusters(points, _split_sparse_clusters(points, labels, pair.new.lines.size))
    boxes = compute_cluster_boxes(points, labels) + _BOX_MARGIN * np.array([-1, -1, 1, 1])
    has_removed = np.bincount(labels[: len(removed)], minlength=len(boxes)) > 0
    has_added = np.bincount(labels[len(removed) :], minlength=len(boxes)) > 0

    regions = [
        Region("moved", pair.new.convert_to_page(part.new_box), pair.old.convert_to_page(part.old_box))
        for part in difference.parts
        if _compute_displacement(part, pair.warp) > _MIN_DISPLACEMENT * pair.tolerance
    ]
    for index in np.argsort(boxes[:, 1], kind="stable"):
        change: ChangeType = (
            "removed" if not has_added[index] else "changed" if has_removed[index] else "added"
        )
        box = boxes[index].clip(0, pair.new.lines.size * 2)
        regions.append(Region(change, pair.new.convert_to_page(tuple(box))))
    return regions


def _compute_cell_size(size: tuple[int, int]) -> float:
    return max(_CELL_FRACTION * max(size), _MIN_CELL_SIZE)


def _compute_displacement(part: MovedPart, sheet_warp: Warp) -> float:
    """Return the px by which the corner of `part` that moved farthest has moved."""
    corners = list_box_corners(part.old_box)
    return float(abs(part.warp.map_to_target(corners) - sheet_warp.map_to_target(corners)).max())


def _split_sparse_clusters(points: FloatArray, labels: IntArray, size: tuple[int, int]) -> IntArray:
    """Split each large cluster that is mostly empty, such as one that a long line connects."""
    labels = labels.copy()
    areas = compute_box_areas(compute_cluster_boxes(points, labels))
    label_count = len(areas)
    cell_size = _compute_cell_size(size)
    max_area = _MAX_SPARSE_AREA * size[0] * size[1]
    pending: list[IntArray] = [np.flatnonzero(labels == label) for label in np.flatnonzero(areas > max_area)]
    while pending:
        rows = pending.pop()
        area = np.ptp(points[rows], axis=0).prod()
        if area <= max_area:
            continue
        split_area, first_rows, second_rows = min(
            (_find_best_split(points, rows, axis) for axis in (0, 1)), key=lambda split: split[0]
        )
        if split_area >= _MAX_SPLIT_AREA_RATIO * area:
            occupied_count = len(np.unique(points[rows] // cell_size @ (1, 1j)))
            if occupied_count * cell_size**2 >= _MIN_DENSITY * area:
                continue
            # No single cut shrinks a ring, such as a new boundary around a plan, so it is halved.
            coordinates = points[rows, np.ptp(points[rows], axis=0).argmax()]
            is_first = coordinates < (coordinates.min() + coordinates.max()) / 2
            first_rows, second_rows = rows[is_first], rows[~is_first]
        labels[second_rows] = label_count
        label_count += 1
        pending += [first_rows, second_rows]
    return labels


def _find_best_split(points: FloatArray, rows: IntArray, axis: int) -> tuple[float, IntArray, IntArray]:
    """Divide `rows` along `axis` so that the two boxes have the least area. Return it, and both parts."""
    rows = rows[np.argsort(points[rows, axis])]
    prefix_areas, suffix_areas = (
        (np.maximum.accumulate(ordered) - np.minimum.accumulate(ordered)).prod(axis=1)
        for ordered in (points[rows], points[rows[::-1]])
    )
    areas = prefix_areas[:-1] + suffix_areas[-2::-1]
    index = int(areas.argmin())
    return float(areas[index]), rows[: index + 1], rows[index + 1 :]


def _merge_nested_clusters(points: FloatArray, labels: IntArray) -> IntArray:
    """Give each cluster whose box lies inside another's the label of the largest such, and renumber all."""
    boxes = compute_cluster_boxes(points, labels)
    parents = np.full(len(boxes), -1)
    for index in np.argsort(-compute_box_areas(boxes)):
        if parents[index] < 0:
            is_inside = ((boxes[:, :2] >= boxes[index, :2]) & (boxes[:, 2:] <= boxes[index, 2:])).all(axis=1)
            parents[is_inside & (parents < 0)] = index
    return np.unique(parents, return_inverse=True)[1][labels]
