import numpy as np
import pytest

from docspot.spotting.verification.residuals import compute_weighted_ncc


def test_compute_weighted_ncc_matches_numpy():
    patch, template_image, weights = np.random.default_rng(0).random((3, 512)).astype(np.float32)
    patch += template_image
    covariance = np.cov(patch, template_image, aweights=weights)
    expected = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
    actual = compute_weighted_ncc(patch, template_image, weights, np.zeros_like(patch), 1.0)
    assert actual == pytest.approx(expected, abs=1e-4)
