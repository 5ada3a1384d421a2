"""Naive Bayes inference from 8-bit tables.

The word is the parent of every feature. A cost is a negative log probability, so the most probable word has
the lowest total cost. A pair's category is the combination of its symbolic bins. Each word belongs to one
category, and only the words of the pair's category are scored, unless that category was absent in training.
"""

from dataclasses import dataclass

import numpy as np

from docspot.jit.decorators import compile_kernel
from docspot.utils.array_types import BoolArray, FloatArray, IntArray, UInt8Array

COST_UNITS_PER_NAT = 12  # a table entry then spans probabilities from 1 down to 6e-10, in steps of 8%
MAX_WORDS = 2**16  # a word and its cost are packed into one int32
MAX_FEATURES = 100  # keeps a total cost well below PADDING_COST
PADDING_COST = 2**15 - 1  # the cost of a word that only pads a ranking


@dataclass(frozen=True, eq=False)
class NaiveBayesModel:
    """The tables for D features, B bins, C categories and W words."""

    bin_edges: FloatArray  # shape (D, B - 1); each row is padded with at least one infinity
    is_symbolic: BoolArray  # shape (D,)
    categories: IntArray  # shape (C,), ascending
    category_starts: IntArray  # shape (C + 1,); the first word of each category, then W
    prior_costs: UInt8Array  # shape (W,)
    likelihood_costs: UInt8Array  # shape (D, B, W)

    def __post_init__(self) -> None:
        """Validate the tables, which may come from a file: kernels do not check bounds."""
        feature_count = len(self.is_symbolic)
        word_count = len(self.prior_costs)
        if not (
            self.likelihood_costs.ndim == self.bin_edges.ndim + 1 == 3
            and self.likelihood_costs.shape == (feature_count, self.bin_edges.shape[1] + 1, word_count)
            and np.array_equal(self.bin_edges[:, -1:], np.full((feature_count, 1), np.inf))
            and self.likelihood_costs.dtype == self.prior_costs.dtype == np.uint8
            and len(self.category_starts) == len(self.categories) + 1 > 1
            and (self.category_starts[0], self.category_starts[-1]) == (0, word_count)
            and (np.diff(self.category_starts) > 0).all()
            and feature_count <= MAX_FEATURES
            and word_count <= MAX_WORDS
        ):
            raise ValueError(f"inconsistent tables for {feature_count} features and {word_count} words")

    def rank_words(self, features: FloatArray, k: int) -> tuple[IntArray, IntArray]:
        """Return the `k` lowest-cost words for each row of `features`, and their costs, each (N, k)."""
        bins = assign_bins(features, self.bin_edges)
        categories = compute_categories(bins, self.is_symbolic)
        category_indices = np.searchsorted(self.categories, categories).clip(max=len(self.categories) - 1)
        is_known = self.categories[category_indices] == categories
        word_starts = np.where(is_known, self.category_starts[category_indices], 0)
        word_stops = np.where(is_known, self.category_starts[category_indices + 1], len(self.prior_costs))
        ranking = np.empty((len(bins), k), np.int32)
        _fill_ranking(bins, word_starts, word_stops, self.prior_costs, self.likelihood_costs, ranking)
        return ranking % MAX_WORDS, ranking // MAX_WORDS


def assign_bins(features: FloatArray, bin_edges: FloatArray) -> IntArray:
    """Return the bin of each value of `features`, shape (N, D). NaN gets the bin after the last interval."""
    if features.ndim != 2 or features.shape[1] != len(bin_edges):
        raise ValueError(f"expected {len(bin_edges)} features in each row, got shape {features.shape}")
    bins = np.empty(features.shape, np.int32)
    _fill_bins(np.array(features, float, order="C"), np.array(bin_edges), bins)
    return bins


def compute_categories(bins: IntArray, is_symbolic: BoolArray) -> IntArray:
    """Encode each row's symbolic bins as one integer, shape (N,). With more than three, it is a hash."""
    categories = np.zeros(len(bins), np.int64)
    for column in np.flatnonzero(is_symbolic):
        categories = categories * 1_000_003 + bins[:, column]
    return categories


@compile_kernel
def _fill_bins(features: FloatArray, bin_edges: FloatArray, bins: IntArray) -> None:
    """Write the number of edges below each value to `bins`."""
    for row in range(features.shape[0]):
        for feature in range(features.shape[1]):
            is_missing = np.isnan(features[row, feature])
            value = np.inf if is_missing else features[row, feature]
            bin_index = 1 if is_missing else 0
            for edge in range(bin_edges.shape[1]):
                bin_index += bin_edges[feature, edge] < value
            bins[row, feature] = bin_index


@compile_kernel
def _fill_ranking(
    bins: IntArray,
    word_starts: IntArray,
    word_stops: IntArray,
    prior_costs: UInt8Array,
    likelihood_costs: UInt8Array,
    ranking: IntArray,
) -> None:
    """Fill each row of `ranking` with the lowest keys `cost * MAX_WORDS + word`, ascending.

    Row `i` considers the words from `word_starts[i]` up to, but excluding, `word_stops[i]`.
    """
    keys = np.empty(len(prior_costs), np.int32)
    prior_keys = np.empty(len(prior_costs), np.int32)
    for word in range(len(prior_costs)):
        prior_keys[word] = prior_costs[word] * MAX_WORDS + word
    for row in range(len(bins)):
        start = word_starts[row]
        word_count = word_stops[row] - start
        initial_keys = prior_keys[start:]
        for word in range(word_count):
            keys[word] = initial_keys[word]
        for feature in range(bins.shape[1]):
            costs = likelihood_costs[feature, bins[row, feature], start:]
            for word in range(word_count):
                keys[word] += costs[word] * MAX_WORDS
        previous_key = np.int32(-1)
        for rank in range(ranking.shape[1]):
            padding_key = np.int32(PADDING_COST * MAX_WORDS + (start + rank) % len(prior_costs))
            best_key = padding_key
            for word in range(word_count):
                best_key = min(best_key, keys[word] if keys[word] > previous_key else padding_key)
            ranking[row, rank] = previous_key = best_key
