import numpy as np

from docspot.spotting.template.sample_points import sample_farthest_points


def test_sample_farthest_points_matches_a_reference_implementation():
    generator = np.random.default_rng(0)
    positions = generator.uniform(0, 50, (80, 2)).astype(np.float32)
    weights = generator.random(80).astype(np.float32)
    expected = [np.argmax(weights)]
    while len(expected) < 20:
        distances = np.linalg.norm(positions[:, None] - positions[expected], axis=2).min(axis=1)
        expected.append(np.argmax(weights * distances))
    assert sample_farthest_points(positions, weights, 20).tolist() == expected
