"""Seeded random numbers (SplitMix64) that leave numba's and numpy's generators alone."""

import numpy as np

from ntc.train.simd.jit import internal


@internal
def uniform(state: np.ndarray) -> float:
    """A number in [0, 1). `state` is one uint64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@internal
def bell(state: np.ndarray) -> float:
    """A nearly normal number of variance 1, within (-3, 3)."""
    return 2 * (uniform(state) + uniform(state) + uniform(state)) - 3
