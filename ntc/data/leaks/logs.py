"""Tell a log without dates from a sorted table or a sweep.

In a log, neighbouring rows share what no input explains, so a row between two training rows is
too easy a test. A random walk strays by the root of the distance, noise by none of it, and the
smooth curve of a sweep by its square.
"""

import numpy as np
import pandas as pd

from ntc.data.columns.targets import has_target
from ntc.data.leaks.running_numbers import (
    SAMPLE,
    in_blocks,
    is_sorted,
    left_by_blocks,
    left_by_line,
)

LAGS = (1, 3, 9, 27, 81, 243)
GROWTH = (1.2, 9.0)
"""Of what each lag adds to the squared bend. For a random walk it is 3, and for a curve 81."""
LEAST_RISE = 1.1
"""Of the bend from the shortest lag to a longer one, in each third of the rows."""
ROWS_PER_LAG = 5
FIRST_SHARE = 0.75
"""Only so many rows are looked at, since the last ones become the test."""
MOST_INPUTS = 20


def is_clock(values: np.ndarray) -> bool:
    """Whether they rise by mostly even steps, as a counter or the seconds since a start do."""
    steps = np.diff(values[:SAMPLE])
    if len(steps) < ROWS_PER_LAG * LAGS[2] or not (usual := np.median(steps)) > 0:
        return False
    return bool((steps >= 0).all() and np.mean(np.abs(steps - usual) < usual / 2) > 0.8)


def is_log(inputs: np.ndarray, y: np.ndarray, classes: bool) -> bool:
    """Whether a target wanders, or classes come and go in spells while an input does."""
    first = min(SAMPLE, round(FIRST_SHARE * len(y)))
    known = np.flatnonzero(has_target(y[:first]))
    inputs, y = inputs[known, :MOST_INPUTS], y[known]
    if len(y) < ROWS_PER_LAG * LAGS[2]:
        return False
    if classes:
        codes = pd.factorize(y)[0]
        in_spells = in_blocks(codes) and np.count_nonzero(np.diff(codes)) > 2 * (codes.max() + 1)
        return in_spells and any(_wanders(own[~np.isnan(own)]) for own in inputs.T)
    y = y.reshape(len(y), -1)
    pairs = zip(y.T, left_by_line(left_by_blocks(y, inputs), inputs).T, strict=True)
    return any(_wanders(own) and _wanders(left) for own, left in pairs)


def _wanders(values: np.ndarray) -> bool:
    if is_sorted(values, slack=0.25):
        return False
    bends = np.array([_bend(values, lag) for lag in LAGS if ROWS_PER_LAG * lag <= len(values)])
    added = np.diff(bends**2)
    is_clear = (added[:-1] > bends[:-2] ** 2 / 4) & (added[1:] > bends[1:-1] ** 2 / 2)
    grows = (added[1:] > GROWTH[0] * added[:-1]) & (added[1:] < GROWTH[1] * added[:-1])
    # A peak, or a curve that levels off, bends in one stretch only.
    thirds = np.array_split(values, 3)
    return any(
        all(_bend(own, LAGS[at + 1]) > LEAST_RISE * _bend(own, 1) for own in thirds)
        for at in np.flatnonzero(is_clear & grows)
    )


def _bend(values: np.ndarray, lag: int) -> float:
    """The usual second difference, without the largest, which steps between blocks would make."""
    sizes = np.sort(np.abs(values[2 * lag :] - 2 * values[lag:-lag] + values[: -2 * lag]))
    return float(sizes[: 3 * len(sizes) // 4].mean())
