"""Place a series' rows on the steps of a calendar, which goes on past the last of them."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ntc.data.columns.zones import Clock, clock_of
from ntc.data.series.working_times import working_calendar, working_steps
from ntc.diagnostics import InputError
from ntc.prepare.calendar import DAY, WEEKDAYS, Calendar

LEAST_FILLED = 0.7
"""A calendar that the rows fill less than this is not theirs."""
LEAST_ADJACENT = 0.25
"""Later data has a model's step if this share of its rows lie one step after another, or if
no other distance is commoner."""
LEAST_WEEKS = 6
"""So many show that one series is closed on a day when others are open."""
MONTH_ANCHORS = (
    pd.offsets.Day(0),
    pd.offsets.MonthEnd(0),
    pd.offsets.BusinessMonthBegin(0),
    pd.offsets.BusinessMonthEnd(0),
)
"""From the first of a month to the day on which a monthly row may stand."""


class Timeline(NamedTuple):
    calendar: Calendar
    times: pd.Index
    ticks: np.ndarray
    """Each row's step, from 0."""
    time_at: Callable[[np.ndarray], pd.Index]

    def labels(self, count: int) -> np.ndarray:
        """For the first ticks. Rows keep their own times, which may lie a little off the steps."""
        at = np.arange(count)
        rows = np.minimum(np.searchsorted(self.ticks, at), len(self.ticks) - 1)
        times = self.times[rows].where(self.ticks[rows] == at, self.time_at(at))
        if not isinstance(times, pd.DatetimeIndex):
            whole = ((times == np.round(times)) & (abs(times) < 2**62)).all()
            return np.asarray(times, dtype=np.int64) if whole else np.round(np.asarray(times), 9)
        if times.tz is not None:
            unit: Literal["us", "s"] = "us" if self.calendar.length < 1 else "s"
            return np.datetime_as_string(times.tz_convert(None).to_numpy(), unit, "UTC")
        return np.asarray(times.astype(str), dtype=object)

    def on_closed_days(self, count: int) -> np.ndarray:
        """Which of the first ticks lie on a weekday that never has a row, as the others do."""
        is_open, span = np.ones(count, bool), int(self.ticks[-1]) + 1
        if self.calendar.unit == "second" and self.calendar.step <= DAY and len(self.ticks) < span:
            times = pd.DatetimeIndex(self.time_at(np.arange(count)))
            if (times[span - 1] - times[0]).days >= 7 * LEAST_WEEKS:
                is_open = np.isin(times.day_of_week, times.day_of_week[self.ticks])
        return ~is_open & (len(self.ticks) >= LEAST_FILLED * is_open[:span].sum())


def find_timeline(clock: Clock, plain: bool = False) -> Timeline:
    """The instants rise strictly. A `plain` calendar closes for weekends at most."""
    for calendar in _calendars(clock, plain):
        timeline = _place(clock, calendar)
        if timeline and _is_filled(timeline):
            return timeline
    dated, step = isinstance(clock.local, pd.DatetimeIndex), _usual_step(_seconds(clock.instants))
    return _row_by_row(clock, Calendar(step, "second" if dated else "number", regular=False))


def format_1_timeline(clock: Clock) -> Timeline:
    """As such a run placed its rows: by UTC, unless all are at midnight in the column's zone."""
    times = clock.instants
    if not isinstance(times, pd.DatetimeIndex) or times.tz is None or times.is_normalized:
        return find_timeline(clock_of(clock_of(times).local), plain=True)
    utc = times.tz_convert(None)
    found = find_timeline(clock_of(utc), plain=True)
    if found.calendar.weekdays:
        daily = _place(clock_of(utc), Calendar(DAY, "second"))
        by_rows = _row_by_row(clock_of(utc), Calendar(DAY, "second", regular=False))
        found = daily if daily and _is_filled(daily) else by_rows
    return found._replace(
        times=times,
        time_at=lambda at: pd.DatetimeIndex(found.time_at(at), tz="UTC").tz_convert(times.tz),
    )


def _is_filled(timeline: Timeline) -> bool:
    return bool(len(timeline.ticks) >= LEAST_FILLED * timeline.ticks[-1])


def follow_calendar(clock: Clock, calendar: Calendar, whose: str, this: str) -> Timeline:
    """Refuses rows of another step. `whose` names the calendar's source, and `this` the rows."""
    dated = isinstance(clock.local, pd.DatetimeIndex)
    if dated == (calendar.unit == "number"):
        return find_timeline(clock)  # Numbers have no unit to compare with that of dates.
    if calendar.regular and (timeline := _place(clock, calendar)):
        steps = np.diff(timeline.ticks)
        counts = np.unique(steps, return_counts=True)[1]
        if (steps == 1).sum() >= min(LEAST_ADJACENT * len(steps), counts.max(initial=0)):
            return timeline
    own = (timeline := find_timeline(clock)).calendar
    if len(timeline.ticks) == 1:
        return _row_by_row(clock, calendar)
    if not (own.regular and calendar.regular) and 0.5 <= own.length / calendar.length <= 2:
        return timeline
    remedy = "give data of the same step"
    if calendar.weekdays and own.length == calendar.length:
        local = pd.DatetimeIndex(clock.local)
        closed = local[~local.day_of_week.isin(list(map(WEEKDAYS.index, calendar.weekdays)))]
        if len(closed):
            remedy = f"leave out the rows on closed days, such as {closed[0]:%Y-%m-%d}"
    raise InputError(
        f"{whose} has a time step of {calendar}, but {this} has one of {own}: "
        f"{remedy}, or train a model for this one"
    )


def _seconds(times: pd.Index) -> np.ndarray:
    """Dates count from the midnight before the first, so that small steps stay exact."""
    if not isinstance(times, pd.DatetimeIndex):
        return times.to_numpy()
    microseconds = times.as_unit("us").asi8
    return (microseconds - microseconds[0] // (DAY * 10**6) * DAY * 10**6) / 1e6


def _usual_step(values: np.ndarray) -> float:
    return float(np.quantile(np.diff(values), 0.5, method="lower")) if len(values) > 1 else 1.0


def _ticks(values: np.ndarray, step: float) -> np.ndarray | None:
    steps = np.diff(values) / step
    counts = np.round(steps)
    if (counts < 1).any() or (np.abs(steps - counts) > 0.1).any():
        return None
    return np.append(0, np.cumsum(counts)).astype(int)


def _months(local: pd.Index) -> np.ndarray:
    return local.to_numpy().astype("datetime64[M]").astype(int)


def _calendars(clock: Clock, plain: bool) -> Iterator[Calendar]:
    """Those that the rows may follow, the most particular first."""
    values, dated = _seconds(_steadier(clock)), isinstance(clock.local, pd.DatetimeIndex)
    if len(values) == 1:
        yield Calendar(DAY, "second") if dated else Calendar(1, "number")
        return
    usual = _usual_step(values)
    if dated and usual >= 25 * DAY and (months := _usual_step(_months(clock.local))):
        yield Calendar(months, "month")
    if dated:
        local = pd.DatetimeIndex(clock.local)
        if working := working_calendar(local, _seconds(local), usual, plain):
            yield working
    if (ticks := _ticks(values, usual)) is not None:
        step = float(values[-1] - values[0]) / int(ticks[-1])
        yield Calendar(round(step, 6) or step, "second") if dated else Calendar(step, "number")


def _steadier(clock: Clock) -> pd.Index:
    """Local time for a series that changes with the clocks, and else the time that has passed."""
    if clock.local.equals(clock.instants):
        return clock.local
    local, passed = (np.diff(_seconds(times)) for times in (clock.local, clock.instants))
    usual = _usual_step(_seconds(clock.instants))
    lead = int((local % usual == 0).sum() - (passed % usual == 0).sum())
    is_local = len(local) == 0 or lead > 0 or (lead == 0 and usual >= DAY)
    return clock.local if is_local else clock.instants


def _place(clock: Clock, calendar: Calendar) -> Timeline | None:
    """None if a row lies off the calendar's steps."""
    if calendar.weekdays:
        local = pd.DatetimeIndex(clock.local).as_unit("us")
        steps = working_steps(local, _seconds(local), calendar)
        return Timeline(calendar, local, *steps) if steps else None
    if calendar.unit == "month":
        return _in_months(pd.DatetimeIndex(clock.local).as_unit("us"), calendar)
    times = _steadier(clock)
    if (ticks := _ticks(_seconds(times), calendar.step)) is None:
        return None
    if not isinstance(times, pd.DatetimeIndex):
        return Timeline(calendar, times, ticks, lambda at: pd.Index(times[0] + at * calendar.step))
    shown = pd.DatetimeIndex(times if times.tz else clock.local).as_unit("us")
    step = round(calendar.step * 10**6)

    def time_at(at: np.ndarray) -> pd.Index:
        before = np.searchsorted(ticks, at, side="right") - 1
        return shown[before] + pd.to_timedelta((at - ticks[before]) * step, "us")

    return Timeline(calendar, shown, ticks, time_at)


def _in_months(local: pd.DatetimeIndex, calendar: Calendar) -> Timeline | None:
    ticks = _ticks(_months(local), calendar.step)
    if ticks is None or (np.diff(_seconds(local)) < 25 * DAY).any():
        return None
    first, days = local.to_numpy()[0].astype("datetime64[M]"), local.normalize()
    firsts = pd.DatetimeIndex(local.to_numpy().astype("datetime64[M]"))
    anchor = next((own for own in MONTH_ANCHORS if (firsts + own == days).all()), None)

    def time_at(at: np.ndarray) -> pd.Index:
        firsts = first + at * round(calendar.step)
        lasts = (firsts + 1).astype("datetime64[D]") - 1
        same = np.minimum(firsts.astype("datetime64[D]") + (local[-1].day - 1), lasts)
        dates = pd.DatetimeIndex(same) if anchor is None else pd.DatetimeIndex(firsts) + anchor
        return dates.as_unit("us") + (local[-1] - days[-1])

    return Timeline(calendar, local, ticks, time_at)


def _row_by_row(clock: Clock, calendar: Calendar) -> Timeline:
    times, last = _steadier(clock), len(clock.local) - 1
    step = calendar.length if calendar.unit == "number" else pd.Timedelta(seconds=calendar.length)

    def time_at(ticks: np.ndarray) -> pd.Index:
        return times[np.minimum(ticks, last)] + pd.Index(np.maximum(ticks - last, 0)) * step

    return Timeline(calendar, times, np.arange(len(times)), time_at)
