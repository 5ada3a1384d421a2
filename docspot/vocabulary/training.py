"""The offline phase of Luqman et al.: embeds the pairs, clusters them, and fits the Bayesian network."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.parameter_estimator import DiscreteMLE

from docspot.utils.array_types import BoolArray, FloatArray, IntArray, UInt8Array
from docspot.vocabulary.clustering import cluster_groups
from docspot.vocabulary.discretization import FeatureBins, fit_numeric_bins, fit_symbolic_bins
from docspot.vocabulary.naive_bayes import (
    COST_UNITS_PER_NAT,
    NaiveBayesModel,
    assign_bins,
    compute_categories,
)


def train_model(features: FloatArray, is_symbolic: BoolArray, max_words: int, seed: int) -> NaiveBayesModel:
    """Train a model whose words are clusters of the rows of `features`, of shape (N, D)."""
    feature_bins = [
        fit_symbolic_bins(column) if is_column_symbolic else fit_numeric_bins(column)
        for column, is_column_symbolic in zip(features.T, is_symbolic, strict=True)
    ]
    bin_edges = _stack_bin_edges(feature_bins)
    bins = assign_bins(features, bin_edges)
    bins, categories = _select_frequent_categories(bins, compute_categories(bins, is_symbolic), max_words)
    distinct_categories, first_rows = np.unique(categories, return_index=True)
    words = _cluster_by_category(_embed_bins(bins, feature_bins), first_rows, max_words, seed)
    category_starts = np.append(np.minimum.reduceat(words, first_rows), words.max() + 1)
    prior_costs, likelihood_costs = _fit_cost_tables(bins, words, feature_bins)
    return NaiveBayesModel(
        bin_edges, is_symbolic, distinct_categories, category_starts, prior_costs, likelihood_costs
    )


def _stack_bin_edges(feature_bins: Sequence[FeatureBins]) -> FloatArray:
    """Return one row of edges for each feature, padded with at least one infinity."""
    bin_edges = np.full((len(feature_bins), max(len(bins.edges) for bins in feature_bins) + 1), np.inf)
    for row, bins in zip(bin_edges, feature_bins, strict=True):
        row[: len(bins.edges)] = bins.edges
    return bin_edges


def _select_frequent_categories(
    bins: IntArray, categories: IntArray, max_categories: int
) -> tuple[IntArray, IntArray]:
    """Keep the rows of the most frequent categories, sorted by category. Rarer categories use their words."""
    distinct_categories, counts = np.unique(categories, return_counts=True)
    frequent_categories = distinct_categories[np.argsort(-counts, kind="stable")[:max_categories]]
    rows = np.flatnonzero(np.isin(categories, frequent_categories))
    rows = rows[np.argsort(categories[rows], kind="stable")]
    return bins[rows], categories[rows]


def _embed_bins(bins: IntArray, feature_bins: Sequence[FeatureBins]) -> FloatArray:
    return np.column_stack(
        [feature.positions[column] for feature, column in zip(feature_bins, bins.T, strict=True)]
    )


def _cluster_by_category(points: FloatArray, first_rows: IntArray, max_words: int, seed: int) -> IntArray:
    """Return the word of each point. `first_rows` holds the index at which each category starts."""
    labels_by_category = cluster_groups(np.split(points, first_rows[1:]), max_words, seed)
    offsets = np.cumsum([0, *(labels.max() + 1 for labels in labels_by_category[:-1])])
    return np.concatenate(
        [labels + offset for labels, offset in zip(labels_by_category, offsets, strict=True)]
    )


def _fit_cost_tables(
    bins: IntArray, words: IntArray, feature_bins: Sequence[FeatureBins]
) -> tuple[UInt8Array, UInt8Array]:
    """Return the prior costs, shape (W,), and the likelihood costs under the noise model, shape (D, B, W)."""
    names = [f"feature {index}" for index in range(len(feature_bins))]
    word_count = int(words.max()) + 1
    bin_counts = [len(feature.positions) for feature in feature_bins]
    state_names = {name: list(range(count)) for name, count in zip(names, bin_counts, strict=True)}
    network = DiscreteBayesianNetwork([("word", name) for name in names])
    network.fit(
        pd.DataFrame(bins, columns=names).assign(word=words),
        DiscreteMLE(state_names=state_names | {"word": list(range(word_count))}),
    )
    likelihoods = np.zeros((len(feature_bins), max(bin_counts), word_count))
    for table, name, feature in zip(likelihoods, names, feature_bins, strict=True):
        noiseless_table = network.get_cpds(name).get_values()
        table[: len(feature.positions)] = np.einsum("ts,tw->sw", feature.noise_matrix, noiseless_table)
    priors = network.get_cpds("word").get_values()[:, 0]
    return _quantize_costs(priors), _quantize_costs(likelihoods)


def _quantize_costs(probabilities: FloatArray) -> UInt8Array:
    min_probability = np.exp(-255 / COST_UNITS_PER_NAT)
    return np.rint(-COST_UNITS_PER_NAT * np.log(np.maximum(probabilities, min_probability))).astype(np.uint8)
