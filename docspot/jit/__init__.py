"""Compilation with numba: decorators, the kernel cache and SIMD. No other package uses its internals."""
