"""Exact verification: subgraph monomorphism by compiled backtracking over the edges of a pattern."""

from typing import NamedTuple

import numpy as np

from docspot.jit.decorators import compile_kernel
from docspot.utils.array_types import BoolArray, FloatArray, IntArray

# The columns of a step of a `MatchPlan`.
STEP_NODE = 0  # the pattern node that the step maps
STEP_EDGE = 1  # the pattern edge that leads to it, or -1 to try every node of the graph
STEP_SOURCE = 2  # the already mapped pattern node at the other end of that edge
STEP_DIRECTION = 3  # 0 if the edge must leave the source, 1 if it must enter it, -1 for either
STEP_IS_NEW = 4  # 0 if the node is already mapped, so that the step closes a cycle
STEP_MIN_DEGREE = 5
STEP_GREATER_THAN = 6  # a pattern node whose image must have a lower index than this node's, or -1

# Error codes of `match_pattern`.
OUTPUT_FULL = -1
ATTEMPT_LIMIT_EXCEEDED = -2


class TargetGraphs(NamedTuple):
    """The arrays that the matcher searches. `Shard` documents their shapes."""

    directed: BoolArray
    node_offsets: IntArray
    node_values: FloatArray
    edge_values: FloatArray
    half_edge_nodes: IntArray
    adjacency: IntArray
    adjacency_offsets: IntArray
    edge_words: IntArray

    def make_read_only(self) -> None:
        """Make the arrays read-only, as deserialized ones are, so that numba compiles one signature."""
        for array in self:
            array.setflags(write=False)


class MatchPlan(NamedTuple):
    """A pattern and the order in which to match it. `Pattern` documents the bounds."""

    steps: IntArray  # (steps, 7), indexed by the STEP_ constants
    node_bounds: FloatArray
    edge_bounds: FloatArray
    allowed_words: BoolArray  # (pattern edges, words): True where eq. 3 can be 2


@compile_kernel
def _is_within_bounds(values: FloatArray, row: int, bounds: FloatArray, pattern_row: int) -> bool:
    """Return whether `values[row]` satisfies `bounds[pattern_row]`."""
    is_within = np.isnan(bounds[pattern_row, values.shape[1], 0])
    for column in range(values.shape[1]):
        minimum = bounds[pattern_row, column, 0]
        maximum = bounds[pattern_row, column, 1]
        value = values[row, column]
        is_within &= np.isnan(minimum) | ((minimum <= value) & (value <= maximum))
    return bool(is_within)


@compile_kernel
def _append_unique_match(
    mapping: IntArray,
    used_nodes: BoolArray,
    matches: IntArray,
    match_count: int,
    bucket_heads: IntArray,
    next_in_bucket: IntArray,
) -> int:
    """Append `mapping` to `matches` unless a row has the same node set, and return the new row count.

    `used_nodes` is the mask of the nodes in `mapping`. `bucket_heads` and `next_in_bucket` are a chained
    hash table of the rows; they store a row index plus 1, and 0 at the end of a chain.
    """
    node_set_hash = 0
    for node in mapping:
        node_hash = (node + 1) * 40_503 % 1_000_003
        node_set_hash += node_hash * node_hash
    bucket = node_set_hash % len(bucket_heads)
    row = bucket_heads[bucket] - 1
    while row >= 0:
        is_duplicate = True
        for node in matches[row]:
            is_duplicate &= node < 0 or used_nodes[node]
        if is_duplicate:
            return match_count
        row = next_in_bucket[row] - 1
    for column in range(len(mapping)):
        matches[match_count, column] = mapping[column]
    next_in_bucket[match_count] = bucket_heads[bucket]
    bucket_heads[bucket] = match_count + 1
    return match_count + 1


@compile_kernel
def match_pattern(
    target: TargetGraphs,
    plan: MatchPlan,
    graph_indices: IntArray,
    excluded_nodes: BoolArray,
    disjoint: bool,
    matches: IntArray,
    max_attempts: int,
) -> int:
    """Write one match of the pattern for each distinct node set to `matches`.

    Args:
        target: The graphs.
        plan: The pattern.
        graph_indices: Shape (K,). The graphs of `target` to search.
        excluded_nodes: Shape (target nodes,). True for a node that no match may use.
        disjoint: If True, add the nodes of each match to `excluded_nodes`, so that no matches overlap.
        matches: Output, shape (capacity, pattern nodes). Target node indices, or -1 for an unmatched node.
        max_attempts: The maximum number of candidate nodes and edges to test.

    Returns:
        The number of matches, or OUTPUT_FULL or ATTEMPT_LIMIT_EXCEEDED.
    """
    directed, node_offsets, node_values, edge_values, half_edge_nodes, adjacency, offsets, edge_words = target
    steps, node_bounds, edge_bounds, allowed_words = plan
    mapping = np.full(matches.shape[1], -1, np.int64)  # pattern node to target node
    used_nodes = np.zeros(len(node_values), np.bool_)
    used_edges = np.zeros(len(edge_values), np.bool_)
    cursors = np.zeros(len(steps), np.int64)  # per step, the number of candidates tested
    chosen_edges = np.zeros(len(steps), np.int64)
    bucket_heads = np.zeros(len(matches), np.int64)
    next_in_bucket = np.zeros(len(matches), np.int64)
    remaining_attempts = max_attempts
    match_count = 0
    for graph in graph_indices:
        depth = 0
        undo_count = 0  # steps to undo, starting at `depth`
        cursors[0] = 0
        while depth >= 0:
            pattern_node = steps[depth, STEP_NODE]
            pattern_edge = steps[depth, STEP_EDGE]
            is_new = steps[depth, STEP_IS_NEW]
            if undo_count:
                used_nodes[mapping[pattern_node]] = not is_new
                if pattern_edge >= 0:
                    used_edges[chosen_edges[depth]] = False
                undo_count -= 1
                if undo_count:
                    depth -= 1
                    continue

            # Take the next candidate: a node of the graph, or a half-edge at the source node.
            source = mapping[steps[depth, STEP_SOURCE]]
            start = node_offsets[graph] if pattern_edge < 0 else offsets[source]
            stop = node_offsets[graph + 1] if pattern_edge < 0 else offsets[source + 1]
            candidate = start + cursors[depth]
            if candidate >= stop:
                depth -= 1
                undo_count = 1
                continue
            cursors[depth] += 1
            remaining_attempts -= 1
            if remaining_attempts < 0:
                return ATTEMPT_LIMIT_EXCEEDED

            # Test the edge, then the node.
            node = candidate
            if pattern_edge >= 0:
                half_edge = adjacency[candidate]
                node = half_edge_nodes[half_edge ^ 1]
                edge = half_edge >> 1
                if (
                    used_edges[edge]
                    or not allowed_words[pattern_edge, edge_words[edge]]
                    or not (is_new or node == mapping[pattern_node])
                    or (directed[graph] and steps[depth, STEP_DIRECTION] == 1 - (half_edge & 1))
                    or not _is_within_bounds(edge_values, edge, edge_bounds, pattern_edge)
                ):
                    continue
                chosen_edges[depth] = edge
            if is_new and (
                used_nodes[node]
                or excluded_nodes[node]
                or offsets[node + 1] - offsets[node] < steps[depth, STEP_MIN_DEGREE]
                or (steps[depth, STEP_GREATER_THAN] >= 0 and node < mapping[steps[depth, STEP_GREATER_THAN]])
                or not _is_within_bounds(node_values, node, node_bounds, pattern_node)
            ):
                continue

            # Extend the mapping, and record it if it is complete.
            mapping[pattern_node] = node
            used_nodes[node] = True
            if pattern_edge >= 0:
                used_edges[chosen_edges[depth]] = True
            if depth + 1 < len(steps):
                depth += 1
                cursors[depth] = 0
                continue
            if match_count == len(matches):
                return OUTPUT_FULL
            match_count = _append_unique_match(
                mapping, used_nodes, matches, match_count, bucket_heads, next_in_bucket
            )
            undo_count = len(steps) if disjoint else 1
            for node in mapping:
                if disjoint and node >= 0:
                    excluded_nodes[node] = True
    return match_count
