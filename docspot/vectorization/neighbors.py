"""Pairs each node with its nearest neighbors, using a uniform grid as the spatial index."""

import numpy as np

from docspot.jit.decorators import compile_kernel
from docspot.utils.array_types import FloatArray, IntArray
from docspot.vectorization.node_table import KIND, LENGTH, SEGMENT, TEXT, WIDTH, X, Y, compute_directions

MIN_NODE_LENGTH = 4.5  # px; the length and direction of a smaller node are too noisy to give a pose
SEARCH_RADIUS_FACTOR = 1.3  # node lengths, measured from the node's center
MAX_SEARCH_RADIUS = 256.0  # px; bounds the search for the long lines of a border
MIN_NEIGHBOR_RATIO = 0.8  # a neighbor's length over the node's
MAX_REGION_NEIGHBOR_RATIO = 6  # the same ratio, for a neighbor that is not a segment
CELL_SIZE = 32.0  # px


def link_neighbors(nodes: FloatArray, neighbor_count: int) -> IntArray:
    """Pair each node with its `neighbor_count` nearest nodes of about the same size or larger.

    Small clutter, such as text, therefore never displaces a symbol's own pairs. An arc or a region is also
    paired with itself, because it may be the only node of a symbol.

    Returns:
        Shape (M, 2), int32. The node indices of each distinct pair, the larger node first.
    """
    has_valid_shape = (nodes[:, KIND] != SEGMENT) | (nodes[:, LENGTH] > nodes[:, WIDTH])
    node_indices = np.flatnonzero((nodes[:, LENGTH] >= MIN_NODE_LENGTH) & has_valid_shape)
    node_count = len(node_indices)
    if not node_count:
        return np.empty((0, 2), np.int32)
    node_indices = node_indices[np.argsort(-nodes[node_indices, LENGTH], kind="stable")]
    sorted_nodes = nodes[node_indices]
    directions = compute_directions(sorted_nodes)
    extents = np.maximum(sorted_nodes[:, :2].max(axis=0), 0)
    column_count, row_count = (int(extent / CELL_SIZE) + 1 for extent in extents)
    cell_starts, cell_members = _build_grid(sorted_nodes, directions, column_count, row_count)
    neighbors = _find_nearest_neighbors(
        sorted_nodes, directions, cell_starts, cell_members, column_count, neighbor_count
    )
    sources = np.nonzero(neighbors >= 0)[0]
    targets = neighbors[neighbors >= 0]
    pair_keys = np.minimum(sources, targets) * node_count + np.maximum(sources, targets)
    self_pair_keys = np.flatnonzero(sorted_nodes[:, KIND] != SEGMENT) * (node_count + 1)
    keys = np.sort(np.r_[pair_keys, self_pair_keys])
    distinct_keys = keys[np.diff(keys, prepend=-1) > 0]
    return node_indices[np.stack(np.divmod(distinct_keys, node_count), 1)].astype(np.int32)


@compile_kernel
def _build_grid(
    nodes: FloatArray, directions: FloatArray, column_count: int, row_count: int
) -> tuple[IntArray, IntArray]:
    """Assign nodes to grid cells by counting sort. A segment is listed in every cell along its length.

    Returns:
        `starts` and `members`. Cell `c` holds `members[starts[c] : starts[c + 1]]`, in the order of `nodes`.
    """
    starts = np.zeros(column_count * row_count + 2, np.int64)
    members = np.empty(0, np.int32)
    for is_fill_pass in range(2):
        for i in range(len(nodes)):
            step_count = int(2 * nodes[i, LENGTH] / CELL_SIZE) + 1 if nodes[i, KIND] == SEGMENT else 0
            previous_cell = -1
            for step in range(step_count + 1):
                offset = (step / step_count - 0.5) * nodes[i, LENGTH] if step_count else 0.0
                column = int((nodes[i, X] + offset * directions[i, 0]) / CELL_SIZE)
                row = int((nodes[i, Y] + offset * directions[i, 1]) / CELL_SIZE)
                cell = min(max(row, 0), row_count - 1) * column_count + min(max(column, 0), column_count - 1)
                if cell != previous_cell:
                    if is_fill_pass:
                        members[starts[cell + 1]] = i
                    starts[cell + 2 - is_fill_pass] += 1
                previous_cell = cell
        if not is_fill_pass:
            starts = np.cumsum(starts)
            members = np.empty(starts[-1], np.int32)
    return starts[:-1], members


@compile_kernel
def _find_nearest_neighbors(
    nodes: FloatArray,
    directions: FloatArray,
    cell_starts: IntArray,
    cell_members: IntArray,
    column_count: int,
    neighbor_count: int,
) -> IntArray:
    """Return each node's nearest neighbors, shape (N, neighbor_count), padded with -1.

    `nodes` must be sorted by descending length. A text node gets half as many neighbors.
    """
    neighbors = np.full((len(nodes), neighbor_count), -1)
    squared_distances = np.empty(neighbor_count)
    last_visitor = np.full(len(nodes), -1)
    row_count = (len(cell_starts) - 1) // column_count
    for i in range(len(nodes)):
        x, y = nodes[i, X], nodes[i, Y]
        radius = min(SEARCH_RADIUS_FACTOR * nodes[i, LENGTH] + 2, MAX_SEARCH_RADIUS)
        last_rank = (neighbor_count // 2 if nodes[i, TEXT] == 1 else neighbor_count) - 1
        squared_distances[:] = radius * radius
        last_visitor[i] = i
        for row in range(
            max(int((y - radius) / CELL_SIZE), 0), min(int((y + radius) / CELL_SIZE) + 1, row_count)
        ):
            for column in range(
                max(int((x - radius) / CELL_SIZE), 0), min(int((x + radius) / CELL_SIZE) + 1, column_count)
            ):
                cell = row * column_count + column
                for member_index in range(cell_starts[cell], cell_starts[cell + 1]):
                    j = cell_members[member_index]
                    if nodes[j, LENGTH] < MIN_NEIGHBOR_RATIO * nodes[i, LENGTH]:
                        break
                    if last_visitor[j] == i or (
                        nodes[j, KIND] != SEGMENT
                        and nodes[j, LENGTH] > MAX_REGION_NEIGHBOR_RATIO * nodes[i, LENGTH]
                    ):
                        continue
                    last_visitor[j] = i
                    dx, dy = x - nodes[j, X], y - nodes[j, Y]
                    half_length = nodes[j, LENGTH] / 2 if nodes[j, KIND] == SEGMENT else 0.0
                    offset = min(
                        max(dx * directions[j, 0] + dy * directions[j, 1], -half_length), half_length
                    )
                    squared_distance = (dx - offset * directions[j, 0]) ** 2 + (
                        dy - offset * directions[j, 1]
                    ) ** 2
                    rank = last_rank
                    while rank >= 0 and squared_distance < squared_distances[rank]:  # insertion sort
                        if rank < last_rank:
                            squared_distances[rank + 1] = squared_distances[rank]
                            neighbors[i, rank + 1] = neighbors[i, rank]
                        squared_distances[rank] = squared_distance
                        neighbors[i, rank] = j
                        rank -= 1
    return neighbors
