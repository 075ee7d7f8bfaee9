"""A time series as cases: each holds what was known at one origin, and the steps after it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ntc.data.options import DataOptions, items
from ntc.data.reading import Reading
from ntc.data.series.timeline import Timeline, timeline_of
from ntc.data.splits import held_share, read_parts
from ntc.data.tables.dates import read_clock
from ntc.data.tables.roles import Roles, read_inputs
from ntc.data.tables.table import Table
from ntc.diagnostics import InputError, counted
from ntc.prepare.cases import Cases, check_size
from ntc.prepare.preparation import Forecast, Preparation

LONGEST_LAG = 10_000
LONGEST_HORIZON = 10_000


@dataclass(frozen=True)
class Series:
    """Rows in time order."""

    values: np.ndarray
    words: dict[int, np.ndarray]
    times: pd.Index
    id_name: str
    parts: np.ndarray | None


def forecast_form(table: Table, roles: Roles, options: DataOptions) -> Preparation:
    options.refuse("group", "does not go with --lags: a forecast is fitted to one series")
    options.refuse("weights", "does not go with --lags: to favour recent rows, use --rows")
    if options.task == "classification":
        raise InputError("--lags forecasts numbers, so it does not go with --task classification")
    entries = items(options.lags)
    if not entries or not all(e.isdecimal() and 1 <= int(e) <= LONGEST_LAG for e in entries):
        raise InputError(
            f"--lags takes a count or a list such as 1,2,12, each from 1 to {LONGEST_LAG:,}, "
            f"not `{options.lags}`"
        )
    chosen = sorted(set(map(int, entries)))
    lags = chosen if "," in str(options.lags) else range(1, chosen[0] + 1)
    horizon = 1 if options.horizon is None else options.horizon
    if not 1 <= horizon <= LONGEST_HORIZON:
        raise InputError(f"--horizon is from 1 to {LONGEST_HORIZON:,}, not {horizon}")
    for column in roles.inputs:
        if table.kind(column.name) in ("empty", "date"):
            raise InputError(f"the column `{column.name}` has no numbers to forecast")
        if column.categories and column.name not in roles.known:
            raise InputError(f"`{column.name}` is text, which a forecast takes only with --known")
    forecast = Forecast(tuple(lags), horizon, tuple(roles.known), roles.date)
    return Preparation(
        roles.inputs, tuple(roles.targets), forecast=forecast, file_columns=tuple(table.names)
    )


def read_series(table: Table, roles: Roles, options: DataOptions, notes: list[str]) -> Series:
    times = pd.Index(np.arange(len(table)))
    if roles.date:
        times = read_clock(table, roles.date, options.date_format)
        if times.has_duplicates:
            raise InputError(
                f"{table.where(int(times.duplicated().argmax()), roles.date)}: an earlier row has "
                "this date. A series has one row per date: remove repeats, or --drop the column"
            )
        if not times.is_monotonic_increasing:
            notes.append(f"Put the rows in order of `{roles.date}`.")
            order = np.argsort(times)
            table, times = table.take(order), times[order]
    rows = options.row_range(len(table))
    table = table.take(rows)
    values, words = read_inputs(table, roles.inputs)
    return Series(values, words, times[rows], roles.date or "row", read_parts(table, options))


def follow_with_test(series: Series, test: Series) -> Series | None:
    """One series, where the dates show that the test file goes on after the training file."""
    if "row" in (series.id_name, test.id_name) or series.times.dtype.kind != test.times.dtype.kind:
        return None
    if test.times[0] <= series.times[-1]:
        raise InputError(f"the test file starts at {test.times[0]}, before the training data ends")
    later, words = test.values.copy(), {}
    for at, own in series.words.items():
        words[at] = np.concatenate([own, test.words[at]])
        later[:, at] += len(own)
    earlier = np.full(len(series.times), "train") if series.parts is None else series.parts
    return replace(
        series,
        values=np.vstack([series.values, later]),
        words=words,
        times=series.times.append(test.times),
        parts=np.append(earlier, np.full(len(later), "test")),
    )


def training_windows(
    series: Series, form: Preparation, options: DataOptions, notes: list[str]
) -> Reading:
    """Each case goes to the part of its first step, and sees no target of a later part."""
    grid = _Grid(series, form, notes)
    origins = np.arange(grid.first, grid.end)
    if series.parts is None:
        start = grid.end - round((held_share(options) or 0) * grid.end)
        parts = np.where(origins < start, "train", "test")
    else:
        ranks = [("train", "valid", "test").index(part) for part in series.parts if part]
        if ranks != sorted(ranks):
            raise InputError(
                "for a forecast, the split column runs train, valid, test in time order"
            )
        parts = grid.parts[origins]
        start = int(origins[parts == "test"].min(initial=grid.end))
    if 0 < grid.end - start < form.horizon:
        raise InputError(
            f"the test part has {counted(grid.end - start, 'row')}, fewer than --horizon "
            f"{form.horizon}: give a larger --test, or --test 0"
        )
    if start - grid.first <= form.horizon:
        raise InputError(
            f"too few rows: {counted(start, 'row')} for training, of which the lags take "
            f"{grid.first} and the horizon {form.horizon}. Give more rows, or fewer --lags"
        )
    cases = grid.cases(origins)
    assert cases.y is not None
    steps = cases.y.reshape(len(cases), form.horizon, -1)
    steps[(origins < start)[:, None] & (origins[:, None] + np.arange(form.horizon) >= start)] = (
        np.nan
    )
    return Reading(cases, form, parts=parts, ordered=True)


def prediction_windows(series: Series, form: Preparation, notes: list[str]) -> Reading:
    """A case for every origin, the end of the known targets included."""
    assert form.forecast is not None
    grid = _Grid(series, form, notes)
    steps = form.horizon
    if form.forecast.known:
        steps = min(steps, grid.known_end - grid.end)
        if steps < form.horizon:
            notes.append(
                f"To forecast {counted(form.horizon, 'step')} past the end, add rows with the "
                "known columns filled in and the target empty."
            )
    origins = np.arange(grid.first, grid.end + (steps > 0))
    if len(origins) == 0:
        raise InputError(
            f"too few rows: the model needs the {max(form.forecast.lags)} before a forecast, "
            f"and the data has {grid.end}"
        )
    ahead = tuple(map(str, grid.ids[grid.end : grid.end + max(steps, 0)]))
    parts = None if series.parts is None else np.append(grid.parts[: grid.end], "test")[origins]
    return Reading(replace(grid.cases(origins), ahead=ahead), form, parts=parts, ordered=True)


class _Grid:
    """A series with a row for every tick, and `horizon` empty ones after the last."""

    def __init__(self, series: Series, form: Preparation, notes: list[str]) -> None:
        assert form.forecast is not None
        self.series, self.preparation = series, form
        self.timeline: Timeline = timeline_of(series.times)
        ticks = self.timeline.ticks
        size = ticks[-1] + 1 + form.horizon
        check_size(size * (len(form.slots) + 3 * form.horizon), "give fewer --lags or --rows")
        self.ids = self.timeline.labels(size)
        values = np.full((size, len(form.inputs)), np.nan)
        values[ticks] = series.values
        self.parts = np.full(size, "", dtype="U5")
        if series.parts is not None:
            self.parts = series.parts[np.searchsorted(ticks, np.arange(size), side="right") - 1]
        self.places = {column.name: at for at, column in enumerate(form.inputs)}
        targets = [self.places[name] for name in form.targets]
        known = [self.places[name] for name in form.forecast.known]
        present = ~np.isnan(values)
        for name, at in self.places.items():
            if not present[:, at].any():
                raise InputError(f"the column `{name}` has no values")
        self.end = int(np.flatnonzero(present[:, targets].any(axis=1))[-1]) + 1
        self.known_end = int(np.flatnonzero(present[:, known].all(axis=1)).max(initial=-1)) + 1
        self.first = int(present.argmax(axis=0).max()) + max(form.forecast.lags)
        self.actual = values[:, targets]
        self.filled = pd.DataFrame(values).ffill().to_numpy()
        self.carried = self.filled[:, targets]
        if not self.timeline.regular:
            notes.append("The dates are not evenly spaced, so each row counts as one step.")
        if absent := ticks[-1] + 1 - len(ticks):
            notes.append(f"{counted(absent, 'date')} had no row, and counted as a gap.")
        if gaps := int((~present & ~np.isnan(self.filled))[: self.end].sum()):
            notes.append(
                f"Filled {counted(gaps, 'gap')} with the last value before each; "
                "no filled value serves as a target."
            )

    def cases(self, origins: np.ndarray) -> Cases:
        form, steps = self.preparation, np.arange(self.preparation.horizon)
        columns = np.array([self.places[column.name] for column, _ in form.slots])
        values = np.empty((len(origins), len(columns)))
        for at, (_, lag) in enumerate(form.slots):
            values[:, at] = self.filled[origins - (lag or 0), columns[at]]
        shape = (len(origins), *(size for size in (form.horizon, form.outputs) if size > 1))

        def gather(table: np.ndarray, offsets: np.ndarray) -> np.ndarray:
            rows = origins[:, None] + offsets
            return np.where(rows[..., None] < 0, np.nan, table[np.maximum(rows, 0)]).reshape(shape)

        naive = {"persistence": gather(self.carried, np.full(len(steps), -1))}
        if season := self.timeline.season:
            naive["seasonal-naive"] = gather(self.carried, steps % season - season)
        words = {at: self.series.words[c] for at, c in enumerate(columns) if c in self.series.words}
        y = gather(self.actual, steps)
        return Cases(values, y, self.ids[origins], self.series.id_name, None, words, naive)
