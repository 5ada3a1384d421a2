"""Chooses the order in which the matcher maps a pattern's nodes and edges."""

import heapq

import numpy as np

from docspot.subgraphs.matcher import (
    STEP_GREATER_THAN,
    STEP_IS_NEW,
    STEP_MIN_DEGREE,
    STEP_NODE,
    STEP_SOURCE,
    MatchPlan,
    TargetGraphs,
    match_pattern,
)
from docspot.subgraphs.query import Pattern
from docspot.utils.array_types import FloatArray, IntArray

_MAX_SYMMETRY_ATTEMPTS = 100_000  # a symmetry not found within this limit only slows the search

# The node attributes with which a pattern is matched against itself.
_CLASS_COLUMN = 0
_INDEX_COLUMN = 1


def plan_steps(pattern: Pattern, edge_frequencies: IntArray) -> IntArray:
    """Return the steps of a `MatchPlan`, shape (steps, 7).

    Args:
        pattern: The pattern to match.
        edge_frequencies: Shape (pattern edges,). The number of shard edges that each could match.
    """
    steps = _order_steps(pattern, edge_frequencies.tolist())
    _break_symmetries(pattern, steps)
    return steps


def _order_steps(pattern: Pattern, edge_frequencies: list[int]) -> IntArray:
    """Order the steps so that a mismatch is found early: cycle-closing edges first, then rare edges."""
    edges = pattern.edges.tolist()
    half_edges: list[list[tuple[int, int]]] = [[] for _ in pattern.node_mask]  # per node: (edge, side)
    for edge, endpoints in enumerate(edges):
        for side, node in enumerate(endpoints):
            half_edges[node].append((edge, side))
    steps: list[tuple[int, ...]] = []
    visited_nodes: set[int] = set()
    visited_edges: set[int] = set()
    frontier: list[tuple[bool, int, int, int, int]] = []  # a heap of (*priority, edge, side)

    def compute_root_priority(node: int) -> tuple[float, int]:
        min_frequency = min((edge_frequencies[edge] for edge, _ in half_edges[node]), default=np.inf)
        return min_frequency, -len(half_edges[node])

    def append_step(node: int, edge: int, source: int, side: int) -> None:
        is_new = node not in visited_nodes
        direction = side if pattern.directed else -1
        steps.append((node, edge, source, direction, is_new, len(half_edges[node]), -1))
        if is_new:
            visited_nodes.add(node)
            for next_edge, next_side in half_edges[node]:
                leads_to_new_node = edges[next_edge][1 - next_side] not in visited_nodes
                priority = (leads_to_new_node, edge_frequencies[next_edge], -len(steps))
                heapq.heappush(frontier, (*priority, next_edge, next_side))

    for root in sorted(np.flatnonzero(pattern.node_mask).tolist(), key=compute_root_priority):
        if root not in visited_nodes:
            append_step(root, -1, -1, -1)
        while frontier:
            *_, edge, side = heapq.heappop(frontier)
            if edge not in visited_edges:
                visited_edges.add(edge)
                append_step(edges[edge][1 - side], edge, edges[edge][side], side)
    return np.array(steps, np.int64)


def _break_symmetries(pattern: Pattern, steps: IntArray) -> None:
    """Set STEP_GREATER_THAN in `steps` for nodes that an automorphism exchanges.

    All orders of such nodes give the same node set, so one order suffices. Automorphisms are found by
    matching the pattern against itself with the earlier nodes fixed.
    """
    target, plan = _build_self_match(pattern, steps.copy())
    new_node_steps = np.flatnonzero(steps[:, STEP_IS_NEW])
    nodes = steps[new_node_steps, STEP_NODE]
    sources = steps[new_node_steps, STEP_SOURCE]
    degrees = steps[new_node_steps, STEP_MIN_DEGREE]
    invariants = np.column_stack([target.node_values[nodes, _CLASS_COLUMN], degrees])
    graph_indices = np.zeros(1, np.intp)
    output = np.empty((1, len(pattern.node_mask)), np.int32)
    for position, (node, source) in enumerate(zip(nodes.tolist(), sources.tolist(), strict=True)):
        is_candidate = (invariants == invariants[position]).all(axis=1) & (np.arange(len(nodes)) > position)
        if source >= 0 and is_candidate.any():
            is_candidate &= np.isin(nodes, pattern.edges[(pattern.edges == source).any(axis=1)])
        for step in new_node_steps[is_candidate]:
            plan.node_bounds[node, _INDEX_COLUMN] = steps[step, STEP_NODE]
            excluded_nodes = ~pattern.node_mask  # a new array each time, because the matcher modifies it
            match_count = match_pattern(
                target, plan, graph_indices, excluded_nodes, True, output, _MAX_SYMMETRY_ATTEMPTS
            )
            if match_count > 0:
                steps[step, STEP_GREATER_THAN] = node
        plan.node_bounds[node, _INDEX_COLUMN] = node


def _build_self_match(pattern: Pattern, steps: IntArray) -> tuple[TargetGraphs, MatchPlan]:
    """Return `pattern` as a target and as a plan that matches nodes and edges with equal bounds."""
    node_count = len(pattern.node_mask)
    edge_count = len(pattern.edges)
    half_edge_nodes = pattern.edges.ravel()
    degrees = np.bincount(half_edge_nodes, minlength=node_count)
    node_classes = _label_equal_rows(pattern.node_bounds)
    edge_classes = _label_equal_rows(pattern.edge_bounds)
    target = TargetGraphs(
        directed=np.array([pattern.directed]),
        node_offsets=np.array([0, node_count], np.int32),
        node_values=np.column_stack([node_classes, np.arange(node_count)]),
        edge_values=edge_classes[:, None].copy(),
        half_edge_nodes=half_edge_nodes.astype(np.int32),
        adjacency=np.argsort(half_edge_nodes).astype(np.int32),
        adjacency_offsets=np.append(0, np.cumsum(degrees)).astype(np.int32),
        edge_words=np.zeros(edge_count, np.int32),
    )
    target.make_read_only()
    node_bounds = np.full((node_count, 3, 2), np.nan)
    node_bounds[:, _CLASS_COLUMN] = node_classes[:, None]
    edge_bounds = np.full((edge_count, 2, 2), np.nan)
    edge_bounds[:, _CLASS_COLUMN] = edge_classes[:, None]
    return target, MatchPlan(steps, node_bounds, edge_bounds, np.ones((edge_count, 1), bool))


def _label_equal_rows(bounds: FloatArray) -> FloatArray:
    """Return the index of the first row with equal bounds, for each row, as a float."""
    first_indices: dict[bytes, int] = {}
    return np.array([first_indices.setdefault(row.tobytes(), i) for i, row in enumerate(bounds)], float)
