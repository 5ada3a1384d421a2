"""Probability distributions that `random.Random` lacks."""

from random import Random


def sample_log_uniform(rng: Random, low: float, high: float) -> float:
    """Sample a value from `low` to `high` whose logarithm is uniformly distributed."""
    return low * (high / low) ** rng.uniform(0, 1)
