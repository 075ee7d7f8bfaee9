"""Place a series' rows on a regular grid of time, which goes on past the last of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

LEAST_FILLED = 0.7
"""A grid that the rows fill less than this is not theirs."""
DAY = 86_400 * 10**6


class Timeline(NamedTuple):
    times: pd.Index
    ticks: np.ndarray
    """Each row's place on the grid, from 0."""
    time_at: Callable[[np.ndarray], pd.Index]
    season: int | None = None
    regular: bool = True

    def labels(self, count: int) -> np.ndarray:
        """For the first ticks. Rows keep their own times, which may lie a little off the grid."""
        at = np.arange(count)
        rows = np.minimum(np.searchsorted(self.ticks, at), len(self.ticks) - 1)
        times = self.times[rows].where(self.ticks[rows] == at, self.time_at(at))
        if not isinstance(times, pd.DatetimeIndex):
            whole = ((times == np.round(times)) & (abs(times) < 2**62)).all()
            return np.asarray(times, dtype=np.int64) if whole else np.round(np.asarray(times), 9)
        if times.tz is not None:
            return np.datetime_as_string(times.tz_convert(None).to_numpy(), "s", "UTC")
        return np.asarray(times.astype(str), dtype=object)


def timeline_of(times: pd.Index) -> Timeline:
    """`times` rise strictly."""
    if isinstance(times, pd.DatetimeIndex):
        if found := _calendar(times):
            return found
    elif grid := _grid(times.to_numpy()):
        return Timeline(times, grid[0], lambda at: pd.Index(times[0] + at * grid[1]))
    step, last = pd.Series(times).diff().quantile(0.5, interpolation="lower"), len(times) - 1

    def time_at(ticks: np.ndarray) -> pd.Index:
        return times[np.minimum(ticks, last)] + pd.Index(np.maximum(ticks - last, 0)) * step

    return Timeline(times, np.arange(len(times)), time_at, regular=False)


def _grid(values: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Each value's tick and the step, if the values lie on a grid."""
    steps = np.diff(values)
    if len(steps) == 0:
        return np.zeros(1, dtype=int), 1.0
    usual = np.quantile(steps, 0.5, method="lower")
    counts = np.round(steps / usual)
    if counts.min() < 1 or np.abs(steps / usual - counts).max() > 0.1:
        return None
    if len(values) < LEAST_FILLED * counts.sum():
        return None
    ticks = np.append(0, np.cumsum(counts)).astype(int)
    return ticks, float(values[-1] - values[0]) / ticks[-1]


def _calendar(times: pd.DatetimeIndex) -> Timeline | None:
    local = times.tz_localize(None)
    if (local == local.normalize()).all():
        times = local
    times = times.as_unit("us")
    months = (times.year * 12 + times.month).to_numpy()
    days = times.tz_localize(None).to_numpy().astype("datetime64[D]")
    apart = len(times) > 1 and np.diff(days).min() >= np.timedelta64(25, "D")
    if apart and np.diff(months).min() > 0 and (grid := _grid(months)):
        stride, ends = round(grid[1]), times.is_month_end.all()

        def month_at(at: np.ndarray) -> pd.Index:
            firsts = days[0].astype("datetime64[M]") + at * stride
            lasts = (firsts + 1).astype("datetime64[D]") - 1
            same = np.minimum(firsts.astype("datetime64[D]") + (times[-1].day - 1), lasts)
            return pd.DatetimeIndex(lasts if ends else same, tz=times.tz).as_unit("us")

        season = 12 // stride if stride in (1, 2, 3, 4, 6) else None
        return Timeline(times, grid[0], month_at, season)
    daily = len(times) > 6 and times.tz is None and np.diff(days).min() > np.timedelta64(0, "D")
    if daily and np.is_busday(days).all():
        grid = _grid(np.busday_count(days[0], days))
        if grid and grid[1] == 1:
            return Timeline(times, grid[0], lambda at: pd.Index(np.busday_offset(days[0], at)), 5)
    if not (grid := _grid(times.asi8)):
        return None
    step = round(grid[1]) if len(times) > 1 else DAY
    season = {DAY: 7, 7 * DAY: 52}.get(step, DAY // step if DAY % step == 0 else None)
    return Timeline(times, grid[0], lambda at: times[0] + pd.to_timedelta(at * step, "us"), season)
