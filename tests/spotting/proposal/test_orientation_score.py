import numpy as np
import pytest

from docspot.spotting.proposal.orientation_score import approximate_angle


def test_approximate_angle_matches_the_arctangent():
    expected = np.linspace(0.01, 15.99, 200)
    actual = [approximate_angle(np.cos(angle), np.sin(angle)) for angle in expected * np.pi / 8]
    assert actual == pytest.approx(expected, abs=0.012)
