"""A time series as cases: each holds what was known at one origin, and the steps after it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ntc.data.columns.roles import Roles
from ntc.data.dataset import Reading
from ntc.data.options import SeriesOptions, items
from ntc.data.series.timeline import timeline_of
from ntc.diagnostics import InputError, counted
from ntc.prepare.cases import Cases, check_size
from ntc.prepare.preparation import Forecast, Preparation

LONGEST_LAG = 10_000
LONGEST_HORIZON = 10_000


class Series(NamedTuple):
    """Rows in time order."""

    values: np.ndarray
    words: dict[int, np.ndarray]
    times: pd.Index
    id_name: str
    parts: np.ndarray | None


def forecast_preparation(roles: Roles, options: SeriesOptions) -> Preparation:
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
        if roles.table.kind(column.name) in ("empty", "date"):
            raise InputError(f"the column `{column.name}` has no numbers to forecast")
        if column.categories and column.name not in roles.known:
            raise InputError(f"`{column.name}` is text, which a forecast takes only with --known")
    return roles.preparation(Forecast(tuple(lags), horizon, tuple(roles.known), roles.date))


def refuse_other_lags(forecast: Forecast, options: SeriesOptions) -> None:
    spellings = {",".join(map(str, forecast.lags))}
    if forecast.lags == tuple(range(1, len(forecast.lags) + 1)):
        spellings.add(str(len(forecast.lags)))
    if options.lags and options.lags.replace(" ", "").strip(",") not in spellings:
        raise InputError(f"the model was trained with --lags {min(spellings, key=len)}")
    if options.horizon not in (None, forecast.horizon):
        raise InputError(f"the model was trained with --horizon {forecast.horizon}")


def read_series(roles: Roles, options: SeriesOptions, notes: list[str]) -> Series:
    times = roles.read_times()
    if roles.date:
        fault = "an earlier row has this date. A series has one row per date"
        roles.table.refuse(
            times.duplicated(), roles.date, f"{fault}: remove repeats, or --drop the column"
        )
    if not times.is_monotonic_increasing:
        notes.append(f"Put the rows in order of `{roles.date}`.")
        order = np.argsort(times)
        roles, times = roles.take(order), times[order]
    roles = roles.take(rows := options.row_range(len(times)))
    return Series(*roles.read_inputs(), times[rows], roles.date or "row", roles.read_parts())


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
    return series._replace(
        values=np.vstack([series.values, later]),
        words=words,
        times=series.times.append(test.times),
        parts=np.append(earlier, np.full(len(later), "test")),
    )


class Windows:
    """Cuts a series into cases. The origin of a case is the first step that it forecasts."""

    def __init__(self, series: Series, preparation: Preparation, notes: list[str]) -> None:
        forecast, horizon = preparation.forecast, preparation.horizon
        assert forecast is not None
        self.series, self.preparation, self.forecast = series, preparation, forecast
        self.timeline = timeline_of(series.times)
        ticks = self.timeline.ticks
        size = ticks[-1] + 1 + horizon  # A row for every tick, and for the steps past the end.
        check_size(size * (len(preparation.slots) + 3 * horizon), "give fewer --lags or --rows")
        self.ids = self.timeline.labels(size)
        values = np.full((size, len(preparation.inputs)), np.nan)
        values[ticks] = series.values
        self.parts = np.full(size, "", dtype="U5")
        if series.parts is not None:
            self.parts = series.parts[np.searchsorted(ticks, np.arange(size), side="right") - 1]
        self.places = {column.name: at for at, column in enumerate(preparation.inputs)}
        targets = [self.places[name] for name in preparation.targets]
        known = [self.places[name] for name in forecast.known]
        present = ~np.isnan(values)
        for name, at in self.places.items():
            if not present[:, at].any():
                raise InputError(f"the column `{name}` has no values")
        self.end = int(np.flatnonzero(present[:, targets].any(axis=1))[-1]) + 1
        self.known_end = int(np.flatnonzero(present[:, known].all(axis=1)).max(initial=-1)) + 1
        self.first = int(present.argmax(axis=0).max()) + max(forecast.lags)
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

    def for_training(self, share: float) -> Reading:
        """A case is in the part of its first step. The last `share` of the rows is the test."""
        origins, horizon = np.arange(self.first, self.end), self.forecast.horizon
        if self.series.parts is None:
            start = self.end - round(share * self.end)
            parts = np.where(origins < start, "train", "test")
        else:
            ranks = [("train", "valid", "test").index(part) for part in self.series.parts if part]
            if ranks != sorted(ranks):
                raise InputError(
                    "for a forecast, the split column runs train, valid, test in time order"
                )
            parts = self.parts[origins]
            start = int(origins[parts == "test"].min(initial=self.end))
        if 0 < self.end - start < horizon:
            raise InputError(
                f"the test part has {counted(self.end - start, 'row')}, fewer than --horizon "
                f"{horizon}: give a larger --test, or --test 0"
            )
        if start - self.first <= horizon:
            raise InputError(
                f"too few rows: {counted(start, 'row')} for training, of which the lags take "
                f"{self.first} and the horizon {horizon}. Give more rows, or fewer --lags"
            )
        cases = self._cases(origins)
        assert cases.y is not None
        steps = cases.y.reshape(len(cases), horizon, -1)
        in_test = origins[:, None] + np.arange(horizon) >= start
        steps[(origins < start)[:, None] & in_test] = np.nan  # No training case sees a test target.
        return Reading(cases, self.preparation, parts=parts, ordered=True)

    def for_prediction(self, notes: list[str]) -> Reading:
        """A case for every origin, the end of the known targets included."""
        steps = horizon = self.forecast.horizon
        if self.forecast.known:
            steps = min(steps, self.known_end - self.end)
            if steps < horizon:
                notes.append(
                    f"To forecast {counted(horizon, 'step')} past the end, add rows with the "
                    "known columns filled in and the target empty."
                )
        origins = np.arange(self.first, self.end + (steps > 0))
        if len(origins) == 0:
            raise InputError(
                f"too few rows: the model needs the {max(self.forecast.lags)} before a forecast, "
                f"and the data has {self.end}"
            )
        ahead = tuple(map(str, self.ids[self.end : self.end + max(steps, 0)]))
        cases, parts = replace(self._cases(origins), ahead=ahead), None
        if self.series.parts is not None:
            parts = np.append(self.parts[: self.end], "test")[origins]
        return Reading(cases, self.preparation, parts=parts, ordered=True)

    def _cases(self, origins: np.ndarray) -> Cases:
        preparation, steps = self.preparation, np.arange(self.preparation.horizon)
        columns = np.array([self.places[column.name] for column, _ in preparation.slots])
        values = np.empty((len(origins), len(columns)))
        for at, (_, lag) in enumerate(preparation.slots):
            values[:, at] = self.filled[origins - (lag or 0), columns[at]]
        shape = (len(origins), *(size for size in (len(steps), preparation.outputs) if size > 1))

        def gather(table: np.ndarray, offsets: np.ndarray) -> np.ndarray:
            rows = origins[:, None] + offsets
            return np.where(rows[..., None] < 0, np.nan, table[np.maximum(rows, 0)]).reshape(shape)

        naive = {"persistence": gather(self.carried, np.full(len(steps), -1))}
        if season := self.timeline.season:
            naive["seasonal-naive"] = gather(self.carried, steps % season - season)
        words = {at: self.series.words[c] for at, c in enumerate(columns) if c in self.series.words}
        y = gather(self.actual, steps)
        return Cases(values, y, self.ids[origins], self.series.id_name, None, words, naive)
