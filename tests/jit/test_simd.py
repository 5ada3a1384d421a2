import numba
import numpy as np
import pytest

from docspot.jit import simd
from docspot.jit.simd import LANE_COUNT, MASKED_OR_WIDTH, load, store

GENERATOR = np.random.default_rng(0)
FLOATS = GENERATOR.normal(0, 20, (2, LANE_COUNT)).astype(np.float32)
INTEGERS = GENERATOR.integers(0, 200, (2, LANE_COUNT), np.int32)


def apply_operators(x, y, n):
    return (2 - x) * y / 3 + (n >> 2 & 5 | 1 << 3) - (n != 7) * ((x < y) & (y >= 0))


def test_operators_match_numpy():
    compiled_operators = numba.njit(apply_operators)

    @numba.njit
    def run_kernel(floats, integers, output):
        store(output, 0, compiled_operators(load(floats, 0), load(floats, LANE_COUNT), load(integers, 0)))

    actual = np.empty(LANE_COUNT, np.float32)
    run_kernel(FLOATS, INTEGERS, actual)
    assert actual == pytest.approx(apply_operators(*FLOATS, INTEGERS[0]), rel=1e-5, abs=1e-4)


def test_gather_bitmask_and_reduce_sum_match_numpy():
    @numba.njit
    def run_kernel(array, indices):
        values = simd.gather(array, load(indices, 0))
        positive_mask = simd.to_bitmask(values > 0)
        return (
            simd.reduce_sum(simd.maximum(values, -5)),
            positive_mask,
            simd.count_trailing_zeros(positive_mask),
        )

    indices = INTEGERS[0] % FLOATS.size
    values = FLOATS.ravel()[indices]
    positive_lanes = np.flatnonzero(values > 0)
    expected = values.clip(-5).sum(), (1 << positive_lanes).sum(), positive_lanes[0]
    assert run_kernel(FLOATS, indices) == pytest.approx(expected, abs=1e-3)


def test_masked_or_changes_only_masked_elements():
    cells = np.ones(3 * MASKED_OR_WIDTH, np.uint16)
    masks = np.array([0, 0xFFFF] * MASKED_OR_WIDTH, np.uint16)
    numba.njit(lambda cells, masks: simd.masked_or(cells, 3, masks, 1, 0x104))(cells, masks)
    assert cells.tolist() == [1] * 3 + [0x105, 1] * (MASKED_OR_WIDTH // 2) + [1] * (2 * MASKED_OR_WIDTH - 3)
