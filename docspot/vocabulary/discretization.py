"""Fuzzy embedding of pair features, and the discrete bins of the naive Bayes model.

A numeric feature gets overlapping trapezoidal intervals. Their plateaus and ramps, the crisp intervals, are
its bins. A symbolic feature has one bin for each code. Every feature has a final bin for missing values.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from docspot.utils.array_types import FloatArray, IntArray

# Lengths are fractions of a feature's range. A peak is a value that drawings favor, such as a right angle.
FEATURE_NOISE = 0.04  # the typical difference between two instances of a pair
_BIN_WIDTH = 1 / 31  # just below FEATURE_NOISE, so that little information is lost
_PEAK_HALF_WIDTH = 0.04  # of the plateau on a peak, so that noisy measurements of it embed identically
_MIN_PEAK_DENSITY_RATIO = 3  # a peak's density over that of its neighborhood
_MIN_PEAK_FRACTION = 0.02  # of all values
_MISSING_POSITION = -1.0  # the embedding of a missing value: a full range from any other


@dataclass(frozen=True, eq=False)
class FuzzyIntervals:
    """N >= 2 trapezoidal intervals, made of 2N - 1 crisp intervals that alternate as plateaus and ramps.

    On a plateau a value belongs to one interval. On a ramp it passes from one to the next, so its
    memberships always sum to 1. The first and last plateaus are unbounded.
    """

    ramps: FloatArray  # shape (N - 1, 2); the start and end of each ramp, ascending

    def __len__(self) -> int:
        return len(self.ramps) + 1

    def compute_memberships(self, values: FloatArray) -> FloatArray:
        """Return membership degrees from 0 to 1, shape (len(values), N). All are 0 for NaN."""
        # The fractional index is 2 on the third plateau, and 2.5 halfway along the next ramp.
        fractional_indices = np.interp(values, self.ramps.ravel(), np.arange(1, 2 * len(self) - 1) // 2)
        return np.fmax(0, 1 - abs(fractional_indices[:, None] - np.arange(len(self))))


@dataclass(frozen=True, eq=False)
class FeatureBins:
    """The B bins of one feature."""

    edges: FloatArray  # shape (B - 2,), ascending, in feature units; a value on an edge is in the lower bin
    positions: FloatArray  # shape (B,); the embedding of each bin
    noise_matrix: FloatArray  # shape (B, B); P(observed bin = column | true bin = row)


def fit_symbolic_bins(codes: FloatArray) -> FeatureBins:
    """Create one bin for each distinct value of `codes`."""
    distinct_codes = np.unique(codes[~np.isnan(codes)])
    bin_count = max(len(distinct_codes), 1) + 1
    edges = (distinct_codes[:-1] + distinct_codes[1:]) / 2
    return FeatureBins(edges, np.zeros(bin_count), np.eye(bin_count))


def fit_numeric_bins(values: FloatArray) -> FeatureBins:
    """Create uniform bins over the range of `values`, with a wide plateau on each peak."""
    values = values[np.isfinite(values)].astype(float)
    low, high = _compute_robust_range(values)
    intervals = _fit_intervals(np.clip((values - low) / (high - low), 0, 1))
    unit_edges = np.concatenate([[0], intervals.ramps.ravel(), [1]])
    centers = (unit_edges[:-1] + unit_edges[1:]) / 2
    # The distance between these positions equals the L1 distance between cumulative memberships, each
    # weighted by the gap that it spans. Plain memberships would make all unequal values equidistant.
    positions = intervals.compute_memberships(centers) @ centers[::2]
    return FeatureBins(
        edges=low + intervals.ramps.ravel() * (high - low),
        positions=np.append(positions, _MISSING_POSITION),
        noise_matrix=_compute_noise_matrix(unit_edges),
    )


def _compute_robust_range(values: FloatArray) -> tuple[float, float]:
    """Return the range of `values` without the outer 0.1% on each side, unless only those vary."""
    for tail in (0.001, 0) if len(values) else ():
        low, high = np.quantile(values, [tail, 1 - tail])
        if low < high:
            return float(low), float(high)
    return 0.0, 1.0


def _fit_intervals(values: FloatArray) -> FuzzyIntervals:
    """Fit intervals to `values`, which lie in [0, 1]."""
    plateaus = [(peak - _PEAK_HALF_WIDTH, peak + _PEAK_HALF_WIDTH) for peak in _find_peaks(values)]
    if not plateaus or plateaus[0][0] > 2 * _BIN_WIDTH:
        plateaus.insert(0, (0, _BIN_WIDTH))
    if plateaus[-1][1] < 1 - 2 * _BIN_WIDTH:
        plateaus.append((1 - _BIN_WIDTH, 1))
    edges = [
        np.linspace(start, stop, 2 * int((stop - start) / _BIN_WIDTH / 2) + 2)  # an odd number of bins
        for (_, start), (stop, _) in pairwise(plateaus)
    ]
    return FuzzyIntervals(np.concatenate(edges).reshape(-1, 2))


def _find_peaks(values: FloatArray) -> list[float]:
    """Return the sharp peaks in the density of `values`, which lie in [0, 1], ascending."""
    sorted_values = np.sort(values)
    grid = np.linspace(0, 1, 201)

    def count_within(radius: float) -> IntArray:
        stops = np.searchsorted(sorted_values, grid + radius, "right")
        return stops - np.searchsorted(sorted_values, grid - radius)

    def compute_window_widths(radius: float) -> FloatArray:
        return np.minimum(grid + radius, 1) - np.maximum(grid - radius, 0)

    inner_radius, outer_radius = FEATURE_NOISE / 2, 2 * FEATURE_NOISE
    inner_counts, outer_counts = count_within(inner_radius), count_within(outer_radius)
    inner_widths, outer_widths = compute_window_widths(inner_radius), compute_window_widths(outer_radius)
    neighborhood_density = (outer_counts - inner_counts) / (outer_widths - inner_widths)
    is_peak = inner_counts / inner_widths > _MIN_PEAK_DENSITY_RATIO * neighborhood_density
    is_peak &= inner_counts > _MIN_PEAK_FRACTION * len(values)
    peaks: list[float] = []
    for position in grid[is_peak][np.argsort(-inner_counts[is_peak], kind="stable")]:
        center = float(np.median(sorted_values[abs(sorted_values - position) <= outer_radius / 2]))
        if all(abs(center - peak) > 2 * _PEAK_HALF_WIDTH + _BIN_WIDTH / 2 for peak in peaks):
            peaks.append(center)
    return sorted(peaks)


def _compute_noise_matrix(edges: FloatArray) -> FloatArray:
    """Compute `FeatureBins.noise_matrix` for Laplace noise, from `edges` that run from 0 to 1.

    The long tails still rank words by L1 distance for a pair that is far from every training pair.
    """
    centers = (edges[:-1] + edges[1:]) / 2
    unbounded_edges = np.concatenate([[-np.inf], edges[1:-1], [np.inf]])
    offsets = (unbounded_edges - centers[:, None]) / (FEATURE_NOISE / np.sqrt(2))
    cdf = 0.5 - np.sign(offsets) * np.expm1(-abs(offsets)) / 2
    noise_matrix = np.eye(len(centers) + 1)
    noise_matrix[:-1, :-1] = np.diff(cdf, axis=1)
    return noise_matrix
