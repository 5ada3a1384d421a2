import numpy as np
from numpy.testing import assert_allclose

from docspot.vocabulary.discretization import FuzzyIntervals, fit_numeric_bins, fit_symbolic_bins


def test_compute_memberships_is_trapezoidal():
    intervals = FuzzyIntervals(np.array([[1.0, 2], [3, 5]]))
    assert_allclose(
        intervals.compute_memberships(np.array([-9, 1.25, 2.5, 4, 9, np.nan])),
        [[1, 0, 0], [0.75, 0.25, 0], [0, 1, 0], [0, 0.5, 0.5], [0, 0, 1], [0, 0, 0]],
    )


def test_fit_symbolic_bins_creates_bin_for_each_code_and_for_missing():
    bins = fit_symbolic_bins(np.array([4, 0, 1, 4, np.nan]))
    assert bins.edges.tolist() == [0.5, 2.5]
    assert np.array_equal(bins.noise_matrix, np.eye(4))


def test_fit_numeric_bins_creates_ascending_edges_and_stochastic_noise_matrix():
    bins = fit_numeric_bins(np.linspace(10, 20, 1000))
    assert 10 < bins.edges[0] < bins.edges[-1] < 20
    assert (np.diff(bins.edges) > 0).all()
    assert len(bins.positions) == len(bins.edges) + 2
    assert_allclose(bins.noise_matrix.sum(axis=1), 1)
