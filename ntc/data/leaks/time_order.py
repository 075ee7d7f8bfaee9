"""Put a table's rows in the order of its dates, or of its log, so that it is split in time."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ntc.data.columns.dates import clock_columns, holds_dates, is_named_as_time
from ntc.data.columns.roles import Roles
from ntc.data.dataset import Reading
from ntc.data.leaks.logs import is_clock, is_log
from ntc.data.leaks.names import BIRTH
from ntc.data.leaks.running_numbers import SAMPLE
from ntc.diagnostics import InputError, counted, listed

LEAST_DATES = 4


def in_time_order(reading: Reading, roles: Roles, notes: list[str]) -> Reading:
    """By the first column of dates in which the rows lie in order, or else by the first.

    Without any, the table may be a log.
    """
    table = roles.table
    taken = [*roles.targets, *table.named_by(roles.options, "inputs drop group weights split")]
    taken += [column.name for column in roles.inputs if not is_named_as_time(column.name)]
    clocks, failures = {}, []
    if reading.parts is not None and (reading.parts != "train").any():
        return reading
    for name in table.names:
        if name in taken or BIRTH.search(name) or not holds_dates(table, name):
            continue
        try:
            clocks[name] = _times(roles, name)
        except InputError as failure:
            advice = ". The rows are split by their dates, unless you --drop them"
            failures.append(f"{failure}{advice * ('--drop' not in str(failure))}")
    if failures and not clocks:
        raise InputError(failures[0])
    clocks = {name: times for name, times in clocks.items() if _orders_rows(times, len(table))}
    if not clocks:
        return _as_log(reading, roles, notes)
    name = max(clocks, key=lambda own: clocks[own].is_monotonic_increasing)
    dated = clocks[name].sort_values(kind="stable").index.to_numpy()
    undated = np.setdiff1d(np.arange(len(table)), dated, assume_unique=True)
    first = f", with {counted(len(undated), 'row')} without a date first" if len(undated) else ""
    held = ": the latest rows are held out" * (reading.cases.groups is None)
    notes.append(f"Split in the order of `{name}`{first}{held}. --splitting random undoes that.")
    if (np.diff(order := np.append(undated, dated)) < 0).any():
        reading = reading.take(order)
    return ordered_by(reading, name)


def ordered_by(reading: Reading, column: str) -> Reading:
    """The model remembers the column of dates. It is empty for a log."""
    remembered = reading.preparation.reading | {"ordered_by": column}
    preparation = replace(reading.preparation, reading=remembered)
    return reading._replace(preparation=preparation, ordered=True)


def with_time_ranks(reading: Reading, roles: Roles) -> Reading:
    """Later rows to score. The model needs no dates, so without any the file's order counts."""
    column = reading.preparation.reading.get("ordered_by")
    if column is None or reading.cases.y is None:
        return reading
    ranks = np.arange(count := len(reading.cases))
    if name := roles.date or roles.table.match(column):
        with suppress(InputError):
            dated = _times(roles, name).sort_values(kind="stable").index
            ranks[dated] = count + np.arange(len(dated))
    return reading._replace(cases=replace(reading.cases, time_ranks=ranks))


def _as_log(reading: Reading, roles: Roles, notes: list[str]) -> Reading:
    """A counter or a time in plain numbers stands for dates where the rows wander along it."""
    first, cases, preparation = roles.table.take(slice(SAMPLE)), *reading[:2]
    taken = [*roles.targets, *first.named_by(roles.options, "inputs categories weights")]
    taken += filter(roles.options.grammar_names, first.names)
    numbers = (name for name in first.frame.select_dtypes("number") if name not in taken)
    clocks = [
        name for name in numbers if is_clock(first.frame[name].to_numpy(float, na_value=np.nan))
    ]
    kept = [at for at, column in enumerate(preparation.inputs) if column.name not in clocks]
    if not (clocks and kept) or cases.groups is not None or cases.y is None:
        return reading
    if not is_log(cases.values, cases.y, reading.classes):
        return reading
    notes.append(
        f"The rows wander as those of a log do, so {listed(clocks)} is taken for time: it is no "
        "input, and the last rows are held out. --splitting random undoes that."
    )
    preparation = replace(preparation, inputs=tuple(preparation.inputs[at] for at in kept))
    return ordered_by(
        reading._replace(cases=cases.keep_positions(kept), preparation=preparation), ""
    )


def _times(roles: Roles, name: str) -> pd.Series:
    """Of the rows that have one, by their positions. Each distinct date is read once."""
    frame = roles.table.frame
    by_date = frame.groupby(clock_columns(roles.table, name), sort=False, dropna=False)
    codes = by_date.ngroup().to_numpy()
    firsts = np.flatnonzero(~pd.Index(codes).duplicated())
    cells = frame[name].iloc[firsts]
    is_dated = cells.notna().to_numpy()
    if pd.api.types.is_string_dtype(cells.dtype):
        # Not `unknown`, `n/a` or 0000-00-00.
        is_dated = is_dated & cells.astype(str).str.contains(r"[1-9]|^0?0:00", na=False).to_numpy()
    times = roles.take(firsts[is_dated])._replace(date=name).read_times()
    dated = np.flatnonzero(is_dated[codes])
    return pd.Series(times[(np.cumsum(is_dated) - 1)[codes[dated]]], dated)


def _orders_rows(times: pd.Series, rows: int) -> bool:
    """Times of day do so only if the rows follow them."""
    if 2 * len(times) <= rows or times.nunique() < LEAST_DATES:
        return False
    is_one_day = times.dtype.kind == "M" and times.min().date() == times.max().date()
    return not is_one_day or times.is_monotonic_increasing or times.is_monotonic_decreasing
