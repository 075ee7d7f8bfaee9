"""The intervals between beats, kept as source text that model.py holds and ntc runs too."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from ntc.prepare.source import Source

NEAR, FAR = 10, 300
INTERVALS = {
    "interval_before": "log of the seconds since the previous beat",
    "interval_after": "log of the seconds to the next beat",
    f"before_vs_{NEAR}": f"interval_before minus its mean over the latest {NEAR} beats",
    f"after_vs_{NEAR}": "interval_after minus that mean",
    f"before_vs_{FAR}": f"interval_before minus its mean over the latest {FAR} beats",
    f"after_vs_{FAR}": "interval_after minus that longer mean",
}
"""As logarithms, so that a difference is a ratio, and a long pause is no wild value."""

_INTERVALS = '''\
def intervals(seconds):
    """The last columns of the covariates, from the times of all beats of one recording."""
    times, places = np.unique(np.asarray(seconds, dtype=float), return_inverse=True)
    gaps = np.log(np.diff(times)) if len(times) > 1 else np.array([np.nan])
    # At either end of the recording, a beat's one interval stands for both.
    before, after = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    columns = [before, after]
    for count in {counts}:
        totals = np.convolve(before, np.ones(count))[: len(before)]
        typical = totals / np.minimum(np.arange(len(before)) + 1, count)
        columns += [before - typical, after - typical]
    return np.column_stack(columns)[places]{kept}.round(6)'''


def write_intervals(source: Source, names: Sequence[str]) -> None:
    """`names` lacks those that were constant in training."""
    places = [list(INTERVALS).index(name) for name in names]
    kept = f"[:, {places}]" if len(places) < len(INTERVALS) else ""
    source.functions.append(_INTERVALS.format(counts=(NEAR, FAR), kept=kept))


@cache
def interval_function() -> Callable[[np.ndarray], np.ndarray]:
    write_intervals(source := Source(), list(INTERVALS))
    return source.load().intervals
