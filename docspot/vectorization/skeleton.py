"""Extracts centerlines from a mask: thins it, splits the skeleton at junctions, and joins collinear chains.

A chain is a run of skeleton pixels between two endpoints or junctions. Chain `i` has ends `2i` and `2i + 1`.
Kernels address pixels by their offset in the flattened mask, whose border pixels must be 0.
"""

import math
from dataclasses import dataclass

import numpy as np

from docspot.jit.decorators import compile_inline_kernel, compile_kernel
from docspot.utils.array_types import BoolArray, FloatArray, GrayImage, IntArray, UInt8Array

MIN_CONTINUATION_COSINE = math.cos(math.radians(32))  # a line bends less than this when it crosses a junction
MAX_JUNCTION_ENDS = 12  # chain ends that are matched as one group; bounds the cubic cost of matching

_VISITED = 2


@dataclass(frozen=True)
class Polylines:
    """Concatenated polylines: polyline `i` is `points[starts[i] : starts[i + 1]]`."""

    points: FloatArray  # shape (N, 2), as x, y in px
    starts: IntArray


def _build_lookup_tables() -> tuple[BoolArray, UInt8Array]:
    """Build two tables indexed by neighborhood code: one bit for each of 8 neighbors, clockwise from north.

    Returns:
        Shape (2, 256): whether each of Guo and Hall's two subiterations deletes the pixel.
        Shape (256,): the m-adjacent neighbors as bits. A diagonal counts only if no side neighbor touches it.
    """
    n, ne, e, se, s, sw, w, nw = bits = [(np.arange(256) >> k & 1).astype(bool) for k in range(8)]
    crossing_count = np.sum([~n & (ne | e), ~e & (se | s), ~s & (sw | w), ~w & (nw | n)], axis=0)
    occupied_count = np.minimum(
        np.sum([nw | n, ne | e, se | s, sw | w], axis=0), np.sum([n | ne, e | se, s | sw, w | nw], axis=0)
    )
    is_simple = (crossing_count == 1) & (occupied_count >= 2) & (occupied_count <= 3)
    is_deletable = np.stack([is_simple & ~((s | sw | ~nw) & w), is_simple & ~((n | ne | ~se) & e)])
    adjacency = sum(
        (bits[k] & ~((k % 2 == 1) & (bits[k - 1] | bits[(k + 1) % 8]))) * (1 << k) for k in range(8)
    )
    return is_deletable, np.asarray(adjacency, np.uint8)


_DELETION_TABLE, _ADJACENCY_TABLE = _build_lookup_tables()
_POPCOUNT_TABLE = np.bitwise_count(np.arange(256, dtype=np.uint8))


def extract_centerlines(mask: GrayImage, stroke_width: float) -> Polylines:
    """Return the centerlines of `mask`. A line that crosses other lines remains one polyline."""
    width = mask.shape[1]
    neighbor_offsets = np.array([-width, 1 - width, 1, width + 1, width, width - 1, -1, -width - 1])
    flat_mask = mask.ravel().copy()
    pixels = np.flatnonzero(flat_mask.view(bool)).astype(np.int32)
    _thin_mask(flat_mask, pixels, neighbor_offsets, _DELETION_TABLE)
    pixels = pixels[flat_mask[pixels] > 0]

    chain_pixels, starts = _trace_chains(
        flat_mask, pixels, neighbor_offsets, _ADJACENCY_TABLE, _POPCOUNT_TABLE
    )
    points = np.stack([chain_pixels % width, chain_pixels // width], 1).astype(np.float32) + 0.5
    end_pixels = np.stack([chain_pixels[starts[:-1]], chain_pixels[starts[1:] - 1]], 1)
    _, end_vertices = np.unique(end_pixels, return_inverse=True)
    junction_ids, keep_mask = _prune_short_chains(end_vertices.reshape(-1, 2), np.diff(starts), stroke_width)

    kept_ends = np.flatnonzero(np.repeat(keep_mask, 2))
    kept_ends = kept_ends[np.argsort(junction_ids[kept_ends], kind="stable")]
    trim_count = int(0.6 * stroke_width + 0.5)
    directions = _compute_end_directions(points, starts, stroke_width, trim_count)
    matched_ends = _match_chain_ends(kept_ends, junction_ids, directions)
    return Polylines(*_join_chains(points, starts, keep_mask, matched_ends, trim_count))


@compile_inline_kernel
def _encode_neighborhood(flat_mask: UInt8Array, pixel: np.int64, neighbor_offsets: IntArray) -> int:
    code = 0
    for k in range(8):
        code |= (flat_mask[pixel + neighbor_offsets[k]] != 0) << k
    return code


@compile_kernel
def _thin_mask(
    flat_mask: UInt8Array, pixels: IntArray, neighbor_offsets: IntArray, deletion_table: BoolArray
) -> None:
    """Apply Guo-Hall thinning in place. `pixels` holds the offsets of all foreground pixels.

    While it runs, a foreground pixel's value minus 1 is the number of subiterations that will still test it.
    """
    active = pixels.copy()
    deleted = np.empty_like(pixels)
    for pixel in pixels:
        flat_mask[pixel] = 3
    active_count = len(active)
    subiteration = 0
    while active_count:
        next_active_count = deleted_count = 0
        for i in range(active_count):
            pixel = active[i]
            if deletion_table[
                subiteration, _encode_neighborhood(flat_mask, np.int64(pixel), neighbor_offsets)
            ]:
                deleted[deleted_count] = pixel
                deleted_count += 1
            else:
                flat_mask[pixel] -= 1
                active[next_active_count] = pixel
                next_active_count += flat_mask[pixel] > 1
        for i in range(deleted_count):
            flat_mask[deleted[i]] = 0
        for i in range(deleted_count):
            for k in range(8):
                neighbor = deleted[i] + neighbor_offsets[k]
                if flat_mask[neighbor] == 1:
                    active[next_active_count] = neighbor
                    next_active_count += 1
                flat_mask[neighbor] = 3 * (flat_mask[neighbor] != 0)
        active_count = next_active_count
        subiteration = 1 - subiteration


@compile_kernel
def _trace_chains(
    flat_mask: UInt8Array,
    pixels: IntArray,
    neighbor_offsets: IntArray,
    adjacency_table: UInt8Array,
    popcount_table: UInt8Array,
) -> tuple[IntArray, IntArray]:
    """Trace the chains between endpoints and junctions, then the closed loops.

    Returns:
        The pixel offsets of all chains, concatenated, and the start index of each chain plus the total.
    """
    # A pixel has at most four links, each shared with another pixel, and at worst each link is a chain.
    chain_pixels = np.empty(4 * len(pixels), np.int32)
    starts = np.empty(2 * len(pixels) + 1, np.int64)
    starts[0] = pixel_count = chain_count = 0
    for is_loop_pass in range(2):
        for first in pixels:
            if flat_mask[first] == _VISITED:
                continue
            links = adjacency_table[_encode_neighborhood(flat_mask, np.int64(first), neighbor_offsets)]
            if popcount_table[links] == 2 and not is_loop_pass:
                continue
            flat_mask[first] = _VISITED
            for k in range(8):
                if not links >> k & 1 or flat_mask[first + neighbor_offsets[k]] == _VISITED:
                    continue
                chain_pixels[pixel_count] = pixel = first
                pixel_count += 1
                direction = np.int64(k)
                while True:
                    pixel += neighbor_offsets[direction]
                    chain_pixels[pixel_count] = pixel
                    pixel_count += 1
                    code = _encode_neighborhood(flat_mask, np.int64(pixel), neighbor_offsets)
                    forward_links = adjacency_table[code] & ~(1 << (direction + 4) % 8) & 255
                    if popcount_table[forward_links] != 1 or pixel == first:
                        break
                    flat_mask[pixel] = _VISITED
                    direction = np.int64(popcount_table[forward_links - 1])  # the index of the only set bit
                chain_count += 1
                starts[chain_count] = pixel_count
    return chain_pixels[:pixel_count], starts[: chain_count + 1]


@compile_inline_kernel
def _find_root(parents: IntArray, vertex: int) -> int:
    while parents[vertex] != vertex:
        parents[vertex] = parents[parents[vertex]]
        vertex = parents[vertex]
    return vertex


@compile_kernel
def _prune_short_chains(
    end_vertices: IntArray, lengths: IntArray, stroke_width: float
) -> tuple[IntArray, BoolArray]:
    """Remove two artifacts of thinning: spurs at corners, and bridges that split a crossing in two.

    Bridges are contracted by union-find. Every search vectorizes its query, and `scipy.sparse.csgraph` would
    add the import of `scipy.linalg` to its start-up time.

    Args:
        end_vertices: Shape (C, 2). The vertex at each end of each chain.
        lengths: Shape (C,). The pixel count of each chain.
        stroke_width: In px.

    Returns:
        The junction id of each chain end, shape (2C,), and whether each chain is kept, shape (C,).
    """
    degrees = np.zeros(end_vertices.size, np.int64)
    for vertex in end_vertices.ravel():
        degrees[vertex] += 1
    parents = np.arange(end_vertices.size)
    keep_mask = np.ones(len(end_vertices), np.bool_)
    for i in range(len(end_vertices)):
        a, b = end_vertices[i, 0], end_vertices[i, 1]
        junction_count = (degrees[a] > 2) + (degrees[b] > 2)
        keep_mask[i] = junction_count == 0 or lengths[i] > stroke_width + 1.5
        if junction_count == 2 and not keep_mask[i]:
            root_a, root_b = _find_root(parents, a), _find_root(parents, b)
            parents[max(root_a, root_b)] = min(root_a, root_b)
    for i in range(len(parents)):
        parents[i] = parents[parents[i]]
    return parents[end_vertices.ravel()], keep_mask


def _compute_end_directions(
    points: FloatArray, starts: IntArray, stroke_width: float, trim_count: int
) -> FloatArray:
    """Return the unit vector from each chain end into its chain, shape (2C, 2)."""
    far = np.minimum(np.diff(starts) - 1, int(3 * stroke_width + 4))
    near = np.minimum(far // 3, trim_count)
    first, last = starts[:-1], starts[1:] - 1
    from_first = points[first + far] - points[first + near]
    from_last = points[last - far] - points[last - near]
    vectors = np.stack([from_first, from_last], 1).reshape(-1, 2)
    return vectors / np.maximum(np.hypot(vectors[:, :1], vectors[:, 1:]), np.float32(1e-6))


@compile_kernel
def _match_chain_ends(ends: IntArray, junction_ids: IntArray, directions: FloatArray) -> IntArray:
    """Return for each chain end the end that continues it through its junction, or -1.

    `ends` lists the ends to match, sorted by junction. Matching is greedy, the most collinear pair first.
    The ends of a junction with exactly two are matched at any angle.
    """
    matched_ends = np.full(len(junction_ids), -1)
    start = 0
    while start < len(ends):
        stop = start + 1
        while (
            stop < len(ends)
            and stop < start + MAX_JUNCTION_ENDS
            and junction_ids[ends[stop]] == junction_ids[ends[start]]
        ):
            stop += 1
        for _ in range((stop - start) // 2):
            best_cosine = -2.0 if stop - start == 2 else MIN_CONTINUATION_COSINE
            best_a = best_b = -1
            for i in range(start, stop):
                for j in range(start, i):
                    a, b = ends[i], ends[j]
                    cosine = -(directions[a, 0] * directions[b, 0] + directions[a, 1] * directions[b, 1])
                    if cosine > best_cosine and matched_ends[a] < 0 and matched_ends[b] < 0:
                        best_cosine = cosine
                        best_a, best_b = a, b
            if best_a >= 0:
                matched_ends[best_a], matched_ends[best_b] = best_b, best_a
        start = stop
    return matched_ends


@compile_kernel
def _join_chains(
    points: FloatArray, starts: IntArray, keep_mask: BoolArray, matched_ends: IntArray, trim_count: int
) -> tuple[FloatArray, IntArray]:
    """Concatenate matched chains, and return the fields of `Polylines`.

    Up to `trim_count` points are omitted on each side of a joint, where thinning distorts the line.
    """
    joined_points = np.empty_like(points)
    joined_starts = np.zeros(len(starts), np.int64)
    is_pending = keep_mask.copy()
    point_count = polyline_count = 0
    for is_loop_pass in range(2):
        for first_end in range(len(matched_ends)):
            if not is_pending[first_end // 2] or (matched_ends[first_end] >= 0 and not is_loop_pass):
                continue
            end = first_end
            while end >= 0 and is_pending[end // 2]:
                is_pending[end // 2] = False
                start, stop = starts[end // 2], starts[end // 2 + 1]
                trim = min(trim_count, (stop - start - 1) // 3)
                head_trim = trim * (matched_ends[end] >= 0)
                tail_trim = trim * (matched_ends[end ^ 1] >= 0)
                for k in range(head_trim, stop - start - tail_trim):
                    source = stop - 1 - k if end % 2 else start + k
                    joined_points[point_count, 0] = points[source, 0]
                    joined_points[point_count, 1] = points[source, 1]
                    point_count += 1
                end = matched_ends[end ^ 1]
            polyline_count += 1
            joined_starts[polyline_count] = point_count
    return joined_points[:point_count], joined_starts[: polyline_count + 1]
