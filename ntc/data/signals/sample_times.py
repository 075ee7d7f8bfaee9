"""Find the time column of a recording in a table, and from it the rate and the pauses."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from ntc.data.columns.dates import SPREADSHEET_DAYS, holds_dates, read_clock
from ntc.data.readers.table import Table
from ntc.diagnostics import InputError, listed

UNITS = {
    r"ns|nanos(?:econds?)?": 1e-9,
    r"[u\N{MICRO SIGN}]s|micros(?:econds?)?": 1e-6,
    r"ms|msecs?|millis(?:econds?)?": 1e-3,
    r"s|secs?|seconds?": 1.0,
    r"mins?|minutes?": 60.0,
    r"h|hours?": 3600.0,
}
TIME_NAME = re.compile(
    r"(?:(?:elapsed|rel|relative|unix|epoch|sample)[ _]?)?(?:time[ _]?stamps?"
    r"|(?:date)?time|elapsed)"
    rf"(?:[ _(\[/]*(?:in )?(?P<a>{'|'.join(UNITS)})[)\]]?)?"
    rf"|(?-i:t)(?:[ _(\[/]+(?P<b>{'|'.join(UNITS)})[)\]]?)?"
    r"|(?P<c>(?:milli|micro|nano)?seconds|secs?|millis|micros)(?:[ _]elapsed)?",
    re.IGNORECASE,
)
LONGEST_BRIDGE = 5
"""A step of more usual steps than this is a pause, which no case spans."""
MOST_REPEATS = 0.1


class Timing(NamedTuple):
    rate: float | None
    rows: np.ndarray
    """For each sample, its row: a fraction lies between two rows."""
    breaks: tuple[int, ...] = ()


def time_columns(table: Table, names: list[str]) -> list[str]:
    """Those that are named as times come first."""
    named = [n for n in names if TIME_NAME.fullmatch(n) and table.kind(n) != "empty"]
    return named + [name for name in names if name not in named and holds_dates(table, name)]


def read_timing(
    table: Table, name: str | None, rate: float | None, date_format: str | None
) -> Timing:
    """`rate` holds where the column does not state one."""
    plain = Timing(rate, np.arange(len(table)))
    if name is None or len(table) < 2:
        return plain
    times, unit = _times(table, name, date_format)
    steps = np.diff(times)
    fault = "the time goes back. Sort the rows, or if a new recording begins here, give --record"
    table.refuse(np.append(False, steps < 0), name, fault)
    if (steps == 0).mean() > MOST_REPEATS:
        fault = "the time repeats. If it is too coarse for the samples, give their --rate"
        table.refuse(np.append(False, steps == 0) & (rate is None), name, fault)
        return plain
    ratios = steps / np.quantile(steps[steps > 0], 0.5, method="lower")
    # Times are rounded, so the mean of the usual steps is truer than any one of them.
    is_usual = (ratios > 0.49) & (ratios < 1.51)
    step = steps[is_usual].mean()
    if unit is None and rate is None and step != 1:
        # Such numbers may be the seconds since midnight, or a spreadsheet's days.
        if step > 1 or SPREADSHEET_DAYS[0] <= times[0] <= SPREADSHEET_DAYS[1]:
            raise InputError(
                f"{table.name}: `{name}` rises by {step:g} in a unit that it does not name. Give "
                f"the samples per second with --rate, or call it {listed(['time_ms', 'time_s'])}"
            )
        unit = 1.0
    if unit is not None:
        rate = 1 / (step * unit)
        rate = round(rate) if abs(round(rate) / rate - 1) < 0.005 else float(f"{rate:.4g}")
    stretches = np.split(plain.rows, np.flatnonzero(ratios > LONGEST_BRIDGE + 0.5) + 1)
    for at, rows in enumerate(stretches):
        if not is_usual[rows[:-1]].all():
            count = round((times[rows[-1]] - times[rows[0]]) / step) + 1
            even = times[rows[0]] + step * np.arange(count)
            stretches[at] = np.interp(even, times[rows], rows).round(9)
    breaks = np.cumsum([len(rows) for rows in stretches[:-1]], dtype=int)
    return Timing(rate, np.concatenate(stretches), tuple(breaks.tolist()))


def _times(table: Table, name: str, date_format: str | None) -> tuple[np.ndarray, float | None]:
    """The times, and the seconds in their unit if that is known."""
    found = TIME_NAME.fullmatch(name)
    word = found and (found["a"] or found["b"] or found["c"])
    unit = next((UNITS[own] for own in UNITS if word and re.fullmatch(own, word, re.I)), None)
    cells = table.frame[name]
    if table.kind(name) != "number" and re.fullmatch(
        r"\d+:\d\d(:\d\d)?[.,]\d+", str(cells.iloc[0])
    ):
        spelled = cells.astype(str).str.replace(",", ".")  # as a stopwatch shows them
        spelled = spelled.where(spelled.str.count(":") > 1, "0:" + spelled)
        times, unit = pd.to_timedelta(spelled, errors="coerce").dt.total_seconds().to_numpy(), 1.0
    elif table.kind(name) == "number" and not (holds_dates(table, name) and unit is None):
        times = table.numbers(name)
    else:
        clock = read_clock(table, name, date_format)
        is_dated = isinstance(clock, pd.DatetimeIndex)
        times = ((clock - clock[0]).total_seconds() if is_dated else clock).to_numpy(dtype=float)
        unit = 1.0 if is_dated else unit
    table.refuse(np.isnan(times), name, "the time is missing, or cannot be read")
    return times, unit
