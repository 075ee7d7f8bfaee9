"""Calendars with closed days or hours. `seconds` count from the midnight before the first row."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ntc.prepare.calendar import DAY, HOUR, WEEKDAYS, Calendar

WORKING_WEEK: tuple[str, ...] = WEEKDAYS[:5]
LEAST_DAYS = 10
"""So many show that the open hours have moved, and that none is missing."""


def working_calendar(
    local: pd.DatetimeIndex, seconds: np.ndarray, usual: float, plain: bool
) -> Calendar | None:
    """Open days and hours, where the rows show again and again that the others are closed."""
    days, times = np.divmod(seconds, DAY)
    daily = bool((np.diff(days) > 0).all())
    hours = times[-1:] if daily else _open_hours(days, times)
    passed = np.bincount((local[0].weekday() + np.arange(int(days[-1]) + 1)) % 7, minlength=7)
    seen = {WEEKDAYS[day] for day in np.unique(local.day_of_week)}
    if len(local) <= max(6, 2 * len(hours)) or usual > 4 * DAY:
        return None
    short_days = not daily and len(hours) < round(DAY / usual)
    if seen <= set(WORKING_WEEK) and (plain or passed.min() < 3):
        weekdays = WORKING_WEEK if short_days or passed[5:].any() else WEEKDAYS
    else:
        # A day that is missing once or twice is a gap, unless it is part of some weekend.
        least = (3, 3, 3, 3, 2, 2, 2)
        weekdays = tuple(
            day for at, day in enumerate(WEEKDAYS) if day in seen or passed[at] < least[at]
        )
    if (weekdays == WEEKDAYS and not short_days) or (
        plain and (weekdays, daily) != (WORKING_WEEK, True)
    ):
        return None
    return Calendar(DAY if daily else usual, "second", True, weekdays, tuple(hours.tolist()))


def _open_hours(days: np.ndarray, times: np.ndarray) -> np.ndarray:
    """In UTC, daylight saving moves them by an hour. Then they are those of one full day."""
    hours, counts = np.unique(times), np.bincount(days.astype(int))
    full = times[days == counts.argmax()]
    has_moved = np.ptp(hours) - np.ptp(full) == HOUR and np.ptp(hours) < DAY - HOUR
    return full if has_moved and (counts == len(full)).sum() >= LEAST_DAYS else hours


def _moves(days: np.ndarray, times: np.ndarray, hours: np.ndarray) -> np.ndarray:
    """For each row, the hour by which its day's times lie before or after the open hours."""
    early, late = (np.isin(days, days[off]) for off in (times < hours[0], times > hours[-1]))
    return HOUR * (late.astype(int) - early)


def working_steps(
    local: pd.DatetimeIndex, seconds: np.ndarray, calendar: Calendar
) -> tuple[np.ndarray, Callable[[np.ndarray], pd.Index]] | None:
    """Each row's step and each step's time, or None if a row lies at a closed time."""
    week = pd.offsets.CustomBusinessDay(weekmask=" ".join(calendar.weekdays)).calendar
    days, times = local.to_numpy().astype("datetime64[D]"), seconds % DAY
    if len(calendar.hours) == 1:
        hours, slots = times[-1:], np.zeros(len(local), dtype=int)
        moves = slots
    else:
        hours = np.array(calendar.hours)
        moves = _moves(days, times, hours)
        slots = pd.Index(hours.round(3)).get_indexer(pd.Index((times - moves).round(3)))
    places = np.busday_count(days[0], days, busdaycal=week) * len(hours) + slots
    if (
        slots.min() < 0
        or (np.diff(places) < 1).any()
        or not np.is_busday(days, busdaycal=week).all()
    ):
        return None

    def time_at(at: np.ndarray) -> pd.Index:
        count, slot = np.divmod(at + places[0], len(hours))
        dates = pd.DatetimeIndex(np.busday_offset(days[0], count, busdaycal=week))
        move = moves[np.searchsorted(places, at + places[0], side="right") - 1]
        return (dates + pd.to_timedelta(hours[slot] + move, "s")).as_unit("us")

    return places - places[0], time_at
