"""Searches one shard: filters its graphs by the query's words, then verifies the candidates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from docspot.errors import BadQuery
from docspot.subgraphs.matcher import (
    ATTEMPT_LIMIT_EXCEEDED,
    OUTPUT_FULL,
    MatchPlan,
    TargetGraphs,
    match_pattern,
)
from docspot.subgraphs.planner import plan_steps
from docspot.subgraphs.query import EditOperation, Pattern, SubgraphQuery
from docspot.subgraphs.shard import Shard
from docspot.utils.array_types import Array, BoolArray, FloatArray, IntArray

# Matching takes exponential time in the worst case. A search that exceeds these limits on one shard raises
# BadQuery, and never returns a truncated result.
MAX_ATTEMPTS = 1_000_000_000  # several seconds
MAX_MATCHED_NODES = 40_000_000  # 160 MB
_INITIAL_CAPACITY = 16_384  # matches
_CAPACITY_GROWTH_FACTOR = 16


@dataclass(frozen=True, eq=False)
class Occurrences:
    """The K matches of a query in one shard."""

    shard: Shard
    nodes: IntArray  # (K, query nodes) node indices in the shard; -1 for a node that a near miss omits
    scores: FloatArray  # (K,) 1 for an exact match

    @cached_property
    def graph_indices(self) -> IntArray:
        """Shape (K,). The index in the shard of each match's graph."""
        return np.searchsorted(self.shard.node_offsets, self.nodes.max(axis=1), "right") - 1

    def get_node_names(self) -> Array:
        """Return an object array shaped like `nodes`: each node's id in its source file, or None."""
        names = (self.nodes - self.shard.node_offsets[self.graph_indices, None]).astype(object)
        if self.shard.node_names:
            for row, graph_index in enumerate(self.graph_indices.tolist()):
                if graph_node_names := self.shard.node_names.get(str(graph_index)):
                    names[row] = [graph_node_names[max(node, 0)] for node in names[row]]
        names[self.nodes < 0] = None
        return names

    def select(self, mask: BoolArray) -> Occurrences:
        """Return the matches where `mask` (K,) is True."""
        return Occurrences(self.shard, self.nodes[mask], self.scores[mask])


def find_occurrences(query: SubgraphQuery, shard: Shard, graph_mask: BoolArray) -> Occurrences:
    """Find each node set that contains `query`, in the graphs selected by `graph_mask` (graphs,).

    The subgraph need not be induced: the nodes may have additional edges.
    """
    excluded_nodes = np.zeros(len(shard.node_values), bool)
    nodes = _find_matches(query.build_pattern(shard), shard, graph_mask, excluded_nodes, disjoint=False)
    return Occurrences(shard, nodes, np.ones(len(nodes)))


def find_near_misses(
    query: SubgraphQuery, edits: Sequence[EditOperation], exact_matches: Occurrences, graph_mask: BoolArray
) -> Occurrences:
    """Find matches with one of `edits` that share no node with an exact match or an earlier near miss."""
    shard = exact_matches.shard
    pattern = query.build_pattern(shard)
    excluded_nodes = np.zeros(len(shard.node_values), bool)
    excluded_nodes[exact_matches.nodes] = True
    matches_by_edit = [
        _find_matches(pattern.apply_edit(edit), shard, graph_mask, excluded_nodes, disjoint=True)
        for edit in edits
    ]
    scores = np.repeat([edit.score for edit in edits], [len(matches) for matches in matches_by_edit] or 0)
    return Occurrences(shard, np.concatenate([exact_matches.nodes[:0], *matches_by_edit]), scores)


def compute_allowed_words(pattern: Pattern, shard: Shard) -> BoolArray:
    """Return the words that a match of each pattern edge can have, shape (pattern edges, words)."""
    source_bounds = pattern.node_bounds[pattern.edges[:, 0]]
    target_bounds = pattern.node_bounds[pattern.edges[:, 1]]
    allowed_words = np.zeros((len(pattern.edges), len(shard.word_minima)), bool)
    for node_bounds in ((source_bounds, target_bounds), (target_bounds, source_bounds)):
        bounds = np.concatenate([part[:, :-1] for part in (*node_bounds, pattern.edge_bounds)], axis=1)
        columns = zip(bounds.transpose(1, 2, 0), shard.word_minima.T, shard.word_maxima.T, strict=True)
        is_compatible = np.ones_like(allowed_words)
        for (minima, maxima), word_minima, word_maxima in columns:
            ranges_overlap = (minima[:, None] <= word_maxima) & (maxima[:, None] >= word_minima)
            is_compatible &= np.isnan(minima)[:, None] | ranges_overlap
        allowed_words |= is_compatible
    return allowed_words


def select_candidate_graphs(allowed_words: BoolArray, shard: Shard, graph_mask: BoolArray) -> IntArray:
    """Return the indices of the graphs that contain each pattern edge's words as often as the pattern."""
    is_candidate = graph_mask.copy()
    for word_mask, required_count in Counter(row.tobytes() for row in allowed_words).items():
        is_candidate &= shard.count_edges_per_graph(np.frombuffer(word_mask, bool)) >= required_count
        if not is_candidate.any():
            break
    return np.flatnonzero(is_candidate)


def _find_matches(
    pattern: Pattern, shard: Shard, graph_mask: BoolArray, excluded_nodes: BoolArray, disjoint: bool
) -> IntArray:
    """Filter and verify. Returns shape (matches, pattern nodes); `match_pattern` documents the arguments."""
    node_count = len(pattern.node_mask)
    allowed_words = compute_allowed_words(pattern, shard)
    graph_indices = select_candidate_graphs(allowed_words, shard, graph_mask)
    if len(graph_indices) == 0:
        return np.empty((0, node_count), np.int32)
    target = _build_target(shard)
    steps = plan_steps(pattern, allowed_words @ shard.word_frequencies)
    plan = MatchPlan(steps, pattern.node_bounds, pattern.edge_bounds, allowed_words)
    max_capacity = MAX_MATCHED_NODES // node_count
    if disjoint:  # an upper bound, because a retry would see the modified `excluded_nodes`
        capacity = len(shard.node_values) // int(pattern.node_mask.sum()) + 1
    else:
        capacity = min(_INITIAL_CAPACITY, max_capacity)
    while True:
        matches = np.empty((capacity, node_count), np.int32)
        count = match_pattern(target, plan, graph_indices, excluded_nodes, disjoint, matches, MAX_ATTEMPTS)
        if count == ATTEMPT_LIMIT_EXCEEDED or (count == OUTPUT_FULL and capacity >= max_capacity):
            raise BadQuery("matches the graphs in too many ways to list. Add labels or remove nodes.")
        if count != OUTPUT_FULL:
            return matches[:count].copy()
        capacity = min(_CAPACITY_GROWTH_FACTOR * capacity, max_capacity)


def _build_target(shard: Shard) -> TargetGraphs:
    target = TargetGraphs(
        directed=shard.directed,
        node_offsets=shard.node_offsets,
        node_values=shard.node_values,
        edge_values=shard.edge_values,
        half_edge_nodes=shard.half_edge_nodes,
        adjacency=shard.adjacency,
        adjacency_offsets=shard.adjacency_offsets,
        edge_words=shard.edge_words,
    )
    target.make_read_only()
    return target
