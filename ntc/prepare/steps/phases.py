"""The calendar terms of a forecast, kept as source text that model.py holds and ntc runs too."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from ntc.prepare.source import Source

_PHASES = '''\
def phases(dates):
    """The last columns of x, from the local dates of the steps to forecast: (cases, steps)."""
    times = np.asarray(dates, dtype="datetime64[us]")
    times = times.reshape(len(times), -1)
{steps}
    return 2 * np.pi * np.hstack([{shares}])'''

_DAYS = '    days = (times - np.datetime64("2001-01-01")) / np.timedelta64(1, "D")  # from a Monday'
_MONTHS = """\
    months = times.astype("datetime64[M]")
    passed = (times - months) / ((months + 1).astype(times.dtype) - months)"""
_SHARES = {
    "day": (_DAYS, "days % 1"),
    "week": (_DAYS, "days / 7 % 1"),
    "month": (_MONTHS, "passed"),
    "year": (_MONTHS, "(months.astype(int) % 12 + passed) / 12"),
}
"""For each cycle, the statements that it needs, and the share of it that has passed."""


def write_phases(source: Source, cycles: Sequence[str]) -> None:
    steps, shares = zip(*(_SHARES[cycle] for cycle in cycles), strict=True)
    text = _PHASES.format(steps="\n".join(dict.fromkeys(steps)), shares=", ".join(shares))
    source.functions.append(text)


@cache
def phases_of(cycles: tuple[str, ...]) -> Callable[[np.ndarray], np.ndarray]:
    write_phases(source := Source(), cycles)
    return source.load().phases
