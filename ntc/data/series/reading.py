"""Read a table as one series, or as several that a column tells apart."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from ntc.data.columns.dates import CLOCK_NAME, clock_columns, hour_columns, read_local_clock
from ntc.data.columns.roles import Roles, is_split_column
from ntc.data.columns.subgroups import read_subgroups
from ntc.data.columns.zones import Clock, clock_of, with_autumn_hours
from ntc.data.options import SeriesOptions, as_list, items
from ntc.data.readers.table import Table
from ntc.diagnostics import InputError, listed

CYCLE = re.compile(r"season|half|semester|quarter|month|week|weekday|day|hour", re.IGNORECASE)
"""Such a column may start again within one series, so it says nothing of how many there are."""
LEAST_ROWS = 4
"""A column tells series apart only if they have so many rows on average."""


class Series(NamedTuple):
    """Rows in time order."""

    name: str
    """Empty where the table is one series."""
    values: np.ndarray
    clock: Clock
    parts: np.ndarray | None
    rows: np.ndarray
    """Where each is in the panel's tables, counted through all of them."""
    row_weights: np.ndarray | None = None
    subgroups: np.ndarray | None = None


class Panel(NamedTuple):
    series: list[Series]
    words: dict[int, np.ndarray]
    date: str | None
    group: str | None
    tables: tuple[Table, ...]
    unused: list[str]

    def where(self, row: int, column: str) -> str:
        first, last = self.tables[0], self.tables[-1]
        return (
            first.where(row, column) if row < len(first) else last.where(row - len(first), column)
        )


def read_panel(roles: Roles, options: SeriesOptions, group: str | None, notes: list[str]) -> Panel:
    """`group` is the column that told the series apart in training, if one did."""
    table, given = roles.table, roles.options.group
    keys = table.find_all(given, "group") if given else _trained_keys(table, group)
    group = as_list(keys) if len(keys) > 1 else next(iter(keys), None)
    inputs = [column.name for column in roles.inputs]
    aside = [*keys, *table.named_by(roles.options, "split drop weights")]
    spare = [name for name in table.names if name not in aside + inputs]
    clock = clock_of(pd.Index(np.arange(len(table))))
    if roles.date:
        spare = [name for name in spare if name not in clock_columns(table, roles.date)]
        clock = read_local_clock(table, roles.date, roles.options.date_format)
        if not clock.instants.is_unique:
            clock, hours = _with_hours(table, clock, [*spare, *inputs[1:]])
            spare = [name for name in spare if name not in hours]
            notes += [f"The time of day is in {listed(hours)}."] * bool(hours)
        if not group and not clock.instants.is_unique:
            clock = with_autumn_hours(clock)
        if not group and not clock.instants.is_unique:
            group = _find_group(table, clock.instants, spare)
    members = {"": np.arange(len(table))}
    if group:
        names = _series_names(table, keys or [group])
        members = pd.Series(names).groupby(names, sort=False).indices
    clocks, moved = {}, False
    for name, rows in members.items():
        own = clock.take(rows) if roles.date else clock.take(slice(len(rows)))
        own = own if own.instants.is_unique else with_autumn_hours(own)
        if not own.instants.is_unique:
            again = f"an earlier row of the series `{name}` has this date: remove one of them"
            fault = again + ", or add a column to --group" if group else _REPEATED
            table.take(rows).refuse(own.instants.duplicated(), str(roles.date), fault)
        order = np.argsort(own.instants)[options.row_range(len(rows))]
        moved |= not own.instants.is_monotonic_increasing
        members[name], clocks[name] = rows[order], own.take(order)
    if moved:
        notes.append(f"Put the rows in order of `{roles.date}`.")
    roles = roles.take(np.concatenate(list(members.values())))
    (values, words), parts = roles.read_inputs(), roles.read_parts()
    targets = [inputs.index(name) for name in roles.targets]
    row_weights = roles.read_row_weights(np.fmax.reduce(values[:, targets], axis=1))
    by_row = parts, row_weights, read_subgroups(roles.table, roles.options)
    series, start = [], 0
    for name, own in clocks.items():
        rows = np.arange(start, start := start + len(own.local))
        its_parts, *others = (None if a is None else a[rows] for a in by_row)
        series.append(Series(name, values[rows], own, its_parts, rows, *others))
    unused = [name for name in spare if name != group]
    return Panel(series, words, roles.date, group, (roles.table,), unused)


def _trained_keys(table: Table, group: str | None) -> list[str]:
    """None where the table lacks one, as a single series may."""
    names = [group] if group and table.match(group) else items(group)
    found = [own for name in names if (own := table.match(name))]
    return found if len(found) == len(names) else []


def _series_names(table: Table, keys: list[str]) -> np.ndarray:
    """For each row. Under several keys, its values as a list that `items` reads."""
    columns = [table.words(key) for key in keys]
    for key, words in zip(keys, columns, strict=True):
        table.refuse(words == "", key, "the group is missing")
    if len(keys) == 1:
        return columns[0]
    codes, combinations = pd.MultiIndex.from_arrays(columns).factorize()
    return np.array(list(map(as_list, combinations)), dtype=object)[codes]


_REPEATED = (
    "an earlier row has this date, and a series has one row per date. If the table holds several "
    "series, name the columns that tell them apart with --group. Else remove the repeats, or "
    "--drop the column"
)


def refuse_falling_years(source: object, roles: Roles) -> None:
    """An index without a name is dropped, but this one may say that the newest row is first."""
    if roles.date or roles.options.old_rules or not isinstance(source, pd.Series | pd.DataFrame):
        return
    index = source.index
    falls = index.name is None and index.dtype.kind in "iu" and index.is_monotonic_decreasing
    if falls and 1000 <= index[-1] < index[0] <= 2200:
        raise InputError(
            f"the index falls from {index[0]} to {index[-1]}. If those are years, use "
            "`sort_index()`; if the rows are in time order, use `reset_index(drop=True)`"
        )


def with_counter(roles: Roles) -> Roles:
    """Without dates, a column such as `year` may count within each of several series."""
    table, options = roles.table, roles.options
    if roles.date or options.old_rules:
        return roles
    groups = table.named_by(options, "group")
    aside = [*groups, *table.named_by(options, "split drop weights")]
    aside += [own.name for own in roles.inputs]
    spare = [name for name in table.names if name not in aside]
    keys = [name for name in spare if not (CLOCK_NAME.fullmatch(name) or CYCLE.fullmatch(name))]
    for name in spare:
        if not (CLOCK_NAME.fullmatch(name) and table.kind(name) == "number"):
            continue
        if groups and not table.frame.duplicated([*groups, name]).any():
            return roles._replace(date=name)
        counts = not (groups or CYCLE.fullmatch(name) or np.isnan(table.numbers(name)).any())
        if counts and _find_group(table, pd.Index(table.numbers(name)), keys):
            return roles._replace(date=name)
    return roles


def _with_hours(table: Table, clock: Clock, spare: list[str]) -> tuple[Clock, list[str]]:
    """Days that repeat may have their hour in a column of its own."""
    days = clock.local
    if not (isinstance(days, pd.DatetimeIndex) and days.is_normalized):
        return clock, []
    names = hour_columns(table, spare)
    for name, unit in zip(names, ("h", "min"), strict=False):
        table.refuse(np.isnan(numbers := table.numbers(name)), name, "the time is missing")
        days = days + pd.to_timedelta(numbers, unit)
    return clock_of(days) if names else clock, names


def _find_group(table: Table, times: pd.Index, names: list[str]) -> str | None:
    """The column under each of whose values the dates follow one another, without repeats."""
    ranks = pd.Series(pd.factorize(times, sort=True)[0])
    found: dict[bytes, str] = {}
    for name in sorted(names, key=lambda name: table.kind(name) != "text"):
        codes, cells = pd.factorize(table.frame[name], use_na_sentinel=False)
        if not 1 < len(cells) <= len(table) / LEAST_ROWS or is_split_column(table, name):
            continue
        own = ranks.groupby(codes)
        repeats = len(table) - own.nunique().sum()  # An autumn hour, or a slip that is named later.
        if repeats <= len(table) / 1000 and (own.max() - own.min()).sum() < 2 * len(table):
            found.setdefault(codes.tobytes(), name)
    if len(found) > 1:
        raise InputError(
            f"the dates of {table.name} repeat, and each of {listed(list(found.values()))} could "
            "tell several series apart: name one with --group"
        )
    return next(iter(found.values()), None)


def follow_with_test(panel: Panel, test: Panel) -> Panel | None:
    """One panel, where the dates show that the test file goes on after the training file."""
    kinds = {each.series[0].clock.local.dtype.kind for each in (panel, test)}
    if not (panel.date and test.date) or len(kinds) > 1:
        return None
    later = {series.name: series for series in test.series}
    if strangers := sorted(set(later) - {series.name for series in panel.series}):
        fault = f"has the series {listed(strangers)}, which the training data lacks"
        raise InputError(f"the test file {fault if test.group else f'lacks `{panel.group}`'}")
    shift = np.zeros(panel.series[0].values.shape[1])
    shift[list(panel.words)] = [len(own) for own in panel.words.values()]
    joined = []
    for series in panel.series:
        parts = np.full(len(series.rows), "train") if series.parts is None else series.parts
        if (own := later.get(series.name)) is None:
            joined.append(series._replace(parts=parts))
            continue
        if (start := own.clock.instants[0]) <= series.clock.instants[-1]:
            raise InputError(f"the test file starts at {start}, before the training data ends")
        joined.append(
            Series(
                series.name,
                np.vstack([series.values, own.values + shift]),
                Clock(*(a.append(b) for a, b in zip(series.clock, own.clock, strict=True))),
                np.append(parts, np.full(len(own.rows), "test")),
                np.append(series.rows, own.rows + len(panel.tables[0])),
                None if series.row_weights is None else np.r_[series.row_weights, own.row_weights],
                None if series.subgroups is None else np.r_[series.subgroups, own.subgroups],
            )
        )
    words = {at: np.concatenate([own, test.words[at]]) for at, own in panel.words.items()}
    return panel._replace(series=joined, words=words, tables=panel.tables + test.tables)
