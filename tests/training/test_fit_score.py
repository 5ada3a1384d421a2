import numpy as np
import pytest
from scipy.special import expit

from docspot.training.datasets.score_samples import ScoreSamples
from docspot.training.fit_score import evaluate_weights, fit_weights


def test_fit_weights_recovers_the_boundary_of_a_logistic_model():
    rng = np.random.default_rng(0)
    features = np.column_stack([np.ones(4000), rng.normal(0, 3, 4000), rng.normal(0, 1, 4000)])
    labels = rng.random(4000) < expit(2 * (features[:, 1] - 1))
    query_indices = np.arange(4000) % 20
    samples = ScoreSamples(features, labels, query_indices, np.bincount(query_indices, labels))
    bias, informative_weight, noise_weight = fit_weights([samples], f1_weight=1)
    assert -bias / informative_weight == pytest.approx(1, abs=0.15)
    assert abs(noise_weight) < 0.1 * informative_weight


def test_evaluate_weights_counts_instances_without_a_candidate_as_missed():
    logits = np.array([[20.0], [20.0], [-1.0], [-20.0]])
    samples = ScoreSamples(logits, np.array([True, False, True, False]), np.zeros(4, int), np.array([3]))
    metrics = evaluate_weights(np.ones(1), samples)
    assert metrics["F1"] == 0.4
    assert metrics["near_misses_per_hit"] == 0.5
    assert metrics["missed_among_near_misses"] == 0.5
