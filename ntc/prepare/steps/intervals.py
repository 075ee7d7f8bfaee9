"""How a beat relates to those before it, as source text that model.py holds and ntc runs too."""

from collections.abc import Sequence
from functools import cache
from types import ModuleType

from ntc.prepare.source import Source

NEAR, RECENT, FAR = 10, 30, 300
ABSOLUTE = {
    "interval_before": "log of the seconds since the previous beat",
    "interval_after": "log of the seconds to the next beat",
}
"""They tell patients apart, so a model that has few to learn from does better without them."""
INTERVALS = ABSOLUTE | {
    f"before_vs_{NEAR}": f"log of the interval before, minus its mean over {NEAR} beats",
    f"after_vs_{NEAR}": "log of the interval after, minus that mean",
    f"before_vs_{FAR}": f"log of the interval before, minus its mean over {FAR} beats",
    f"after_vs_{FAR}": "log of the interval after, minus that longer mean",
    "irregularity": f"log of the median change between intervals, over {RECENT} beats",
    "likeness": f"Fisher's z of the correlation with the mean of {FAR} beats",
}
"""As logarithms, so that a difference is a ratio, and a long pause is no wild value."""

_FUNCTIONS = (
    f'''\
def rhythm(seconds):
    """A row for each beat, from the times of all beats of one recording."""
    times, places = np.unique(np.asarray(seconds, dtype=float), return_inverse=True)
    gaps = np.log(np.diff(times)) if len(times) > 1 else np.array([np.nan])
    # At either end of the recording, a beat's one interval stands for both.
    before, after = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    columns = [before, after]
    for count in {NEAR, FAR}:
        totals = np.convolve(before, np.ones(count))[: len(before)]
        typical = totals / np.minimum(np.arange(len(before)) + 1, count)
        columns += [before - typical, after - typical]
    changes = np.append(np.zeros({RECENT}), np.abs(np.diff(before)))
    recent = np.lib.stride_tricks.sliding_window_view(changes, {RECENT})
    return np.column_stack([*columns, np.log(np.median(recent, axis=1) + 0.01)])[places]''',
    f'''\
def likeness(x):
    """How like the latest {FAR} beats each one is, from one recording's windows in their order."""
    x = np.asarray(x)
    correlations = np.zeros(len(x))
    for channel in x.reshape(len(x), -1, x.shape[-1]).swapaxes(0, 1):
        mean, spread = channel.mean(axis=1), channel.std(axis=1)
        product, square = np.zeros((2, len(x)))
        for sample in channel.T:
            # A window that is flat, or has a gap, counts as zeros.
            own = np.divide(sample - mean, spread, out=np.zeros(len(x)), where=spread > 1e-12)
            usual = own.cumsum()
            usual[{FAR}:] -= usual[:-{FAR}].copy()
            product += own * usual
            square += usual * usual
        correlations += product / np.sqrt(square * x.shape[-1] + 1e-12)
    return np.arctanh(np.clip(correlations * x.shape[-1] / x[0].size, -0.999, 0.999))''',
)

_INTERVALS = '''\
def intervals(seconds, x, cut=slice(None)):
    """The last columns of the covariates. `x` has the windows of the beats at `seconds[cut]`."""
    if len(x) == 0 or len(x) != len(np.asarray(seconds)[cut]):
        raise ValueError("give a window for each beat, or as a third argument which beats have one")
    return np.column_stack([rhythm(seconds)[cut], likeness(x)]){kept}.round(6)'''


def write_intervals(source: Source, names: Sequence[str]) -> None:
    """`names` are those that the model takes."""
    places = [list(INTERVALS).index(name) for name in names]
    kept = f"[:, {places}]" if len(places) < len(INTERVALS) else ""
    source.functions += [*_FUNCTIONS, _INTERVALS.format(kept=kept)]


@cache
def beat_functions() -> ModuleType:
    write_intervals(source := Source(), list(INTERVALS))
    return source.load()
