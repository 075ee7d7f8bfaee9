"""A time series as cases: each holds what was known at one origin, and the steps after it."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ntc.data.series.reading import Panel, Series
from ntc.data.series.spikes import stand_ins, wild_values
from ntc.data.series.timeline import Timeline
from ntc.diagnostics import InputError, counted
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Preparation
from ntc.prepare.steps.history import fill_gaps
from ntc.prepare.steps.phases import phases_of

PARTS = ("train", "valid", "test")
LEAST_PAST = 3
"""The values before a direct forecast's first origin."""
LEAST_TRAINING = 8
"""A series that is shorter without its test is not tested in a direct forecast."""


class TooShort(InputError):
    """Among several series, such a one is left out."""


@dataclass
class Repairs:
    """What was done to the series of one table."""

    counts: Counter[str] = field(default_factory=Counter)
    wild: list[str] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)
    """The series that never have a row on some day of the week."""


class Windows:
    """Cuts a series into cases. The origin of a case is the first step that it forecasts."""

    def __init__(
        self,
        panel: Panel,
        series: Series,
        timeline: Timeline,
        ids: np.ndarray,
        preparation: Preparation,
        screened: bool,
        most: int,
    ) -> None:
        """`ids` name every tick and the steps past the end. `most` bounds a direct forecast's
        origins: those to train on, those to test, and those to predict.
        """
        forecast, ticks = preparation.forecast, timeline.ticks
        assert forecast is not None
        self.panel, self.series, self.timeline = panel, series, timeline
        self.preparation, self.forecast, self.screened = preparation, forecast, screened
        self.ids, size = ids, len(ids)
        self.values = np.full((size, len(preparation.inputs)), np.nan)
        self.values[ticks] = series.values
        self.parts = np.full(size, "", dtype="U5")
        if series.parts is not None:
            self.parts = series.parts[np.searchsorted(ticks, np.arange(size), side="right") - 1]
        self.places = {column.name: at for at, column in enumerate(preparation.inputs)}
        self.targets = [self.places[name] for name in preparation.targets]
        known = [self.places[name] for name in forecast.known]
        present = ~np.isnan(self.values)
        for name, at in self.places.items():
            if not present[:, at].any():
                raise TooShort(f"the column `{name}` has no values")
        self.end = int(np.flatnonzero(present[:, self.targets].any(axis=1))[-1]) + 1
        self.known_end = int(np.flatnonzero(present[:, known].all(axis=1)).max(initial=-1)) + 1
        self.begin, self.most = int(present.argmax(axis=0).max()), most
        self.first = self.begin + (LEAST_PAST if forecast.direct else max(forecast.lags))

    def for_training(self, share: float, repairs: Repairs) -> tuple[Cases, np.ndarray]:
        """A case is in the part of its first step. The last `share` of the rows is the test."""
        origins, horizon = np.arange(self.first, self.end), self.forecast.horizon
        if self.series.parts is None:
            start = self._test_start(share)
            parts = np.where(origins < start, "train", "test")
        else:
            ranks = [PARTS.index(part) for part in self.series.parts if part]
            if ranks != sorted(ranks):
                raise InputError(
                    "for a forecast, the split column runs train, valid, test in time order"
                )
            parts = self.parts[origins]
            start = int(origins[parts == "test"].min(initial=self.end))
        if self.forecast.direct:
            kept = self._sampled(origins, start)
            origins, parts = origins[kept], parts[kept]
        elif 0 < self.end - start < horizon and not self.panel.group:
            raise InputError(
                f"the test part has {counted(self.end - start, 'row')}, fewer than --horizon "
                f"{horizon}: give a larger --test, or --test 0"
            )
        elif start - self.first <= horizon:
            raise TooShort(
                f"too few rows: {counted(start, 'row')} for training, of which the lags take "
                f"{self.first} and the horizon {horizon}. Give more rows, or fewer --lags"
            )
        cases = self._cases(origins, start, repairs)
        assert cases.y is not None
        steps = cases.y.reshape(len(cases), horizon, -1)
        in_test = origins[:, None] + np.arange(horizon) >= start
        steps[(origins < start)[:, None] & in_test] = np.nan  # No training case sees a test target.
        return cases, parts

    def _test_start(self, share: float) -> int:
        """A direct forecast tests a whole horizon, where that leaves it enough to train on."""
        rows = round(share * self.end)
        if not (self.forecast.direct and share):
            return self.end - rows
        spare = self.end - self.begin - LEAST_TRAINING
        whole = self.forecast.horizon <= min(spare, self.end // 2)
        return self.end - max(min(rows, spare), self.forecast.horizon * whole)

    def _sampled(self, origins: np.ndarray, start: int) -> np.ndarray:
        """Which origins a direct forecast takes: always those on either side of the test's start.

        It leaves out those too early to know the seasons that later ones will know.
        """
        if start - self.first < 2:
            raise TooShort(
                f"too few rows: {counted(start - self.begin, 'row')} for training, and a forecast "
                f"needs {LEAST_PAST + 2}"
            )
        rows = start - self.begin
        warm = max((2 * each for each in self.forecast.periods if 3 * each <= rows), default=0)
        first = self.begin + max(warm, min(rows // 3, 2 * LEAST_TRAINING))
        turns = np.random.default_rng(self.end).random(len(origins))
        turns[(origins == start - 1) | (origins == start)] = -1
        sides = (
            np.flatnonzero((first <= origins) & (origins < start)),
            np.flatnonzero(origins >= start),
        )
        return np.sort(np.concatenate([own[turns[own].argsort()[: self.most]] for own in sides]))

    def for_prediction(self, repairs: Repairs) -> tuple[Cases, np.ndarray]:
        """A case for every origin, the end of the known targets included."""
        steps = self.forecast.horizon
        if self.forecast.known:
            steps = min(steps, self.known_end - self.end)
            repairs.counts["unknown"] += steps < self.forecast.horizon
        origins = np.arange(self.first, self.end + (steps > 0))
        if self.forecast.direct:
            origins = np.arange(
                max(min(self.first, self.end), self.begin + 1), self.end + (steps > 0)
            )
            repairs.counts["latest"] += len(origins) > self.most
            origins = origins[-self.most :]
        is_closed = self.timeline.on_closed_days(len(self.ids))
        repairs.closed += [self.series.name] * bool(is_closed.any())
        origins = origins[~is_closed[origins] | (origins == self.end)]
        if len(origins) == 0:
            raise TooShort(
                f"too few rows: the model needs the {self.first - self.begin} before a forecast, "
                f"and the data has {self.end}"
            )
        future = slice(self.end, self.end + max(steps, 0))
        ahead = tuple(map(str, np.where(is_closed[future], "", self.ids[future].astype(str))))
        cases = self._cases(origins, self.end, repairs)
        cases = replace(cases, ahead={self.series.name: ahead} if ahead else {})
        return cases, np.append(self.parts[: self.end], "test")[origins]

    def _repaired(self, start: int, repairs: Repairs) -> tuple[np.ndarray, np.ndarray]:
        """The values without wild ones, and then without gaps. Rows from `start` on are tested."""
        values, wild, ticks = self.values.copy(), {}, self.timeline.ticks
        for column in self.preparation.lagged if self.screened else ():
            own = values[:, (at := self.places[column.name])]
            sound = self.forecast.ranges.get(column.name, ())
            rows = wild_values(own[:start], sound)
            if start < self.end or self.forecast.known:
                # A lone spike stays in view: another like it shows that such spikes recur.
                hidden = np.isin(np.arange(len(own)), rows) & (len(rows) > 1)
                later = wild_values(np.where(hidden, np.nan, own), sound)
                rows = np.append(rows, later[later >= start])
            for row, place in zip(
                rows, self.series.rows[np.searchsorted(ticks, rows)], strict=True
            ):
                repairs.wild.append(f"{self.panel.where(place, column.name)} ({own[row]:.10g})")
            own[rows], wild[at] = np.nan, rows
        filled = pd.DataFrame(values).ffill().to_numpy(copy=True)
        for at, rows in wild.items():
            if len(rows):
                own = pd.Series(filled[:, at]).bfill().to_numpy(copy=True)
                own[rows] = stand_ins(own, rows, self.timeline.calendar.season)
                filled[:, at] = own
        repairs.counts["absent"] += int(ticks[-1]) + 1 - len(ticks)
        repairs.counts["gaps"] += int((np.isnan(self.values) & ~np.isnan(filled))[: self.end].sum())
        return values, filled

    def _with_gaps(self, filled: np.ndarray) -> np.ndarray:
        """A direct forecast fills those of its past by itself, with the season in view."""
        is_known = np.isin(list(self.places), self.forecast.known)
        is_gap = np.isnan(self.values) & ~is_known
        is_all_gap = pd.DataFrame(is_gap).rolling(len(self.forecast.window)).min().to_numpy() == 1
        return np.where(is_gap & ~is_all_gap, np.nan, filled)

    def _local_times(self, ticks: np.ndarray) -> np.ndarray:
        """A step without a row is on the clock of the last row before it."""
        timeline, every = self.timeline, np.arange(len(self.ids))
        rows = np.searchsorted(timeline.ticks, every, side="right") - 1
        passed = timeline.time_at(every) - timeline.time_at(timeline.ticks[rows])
        return (self.series.clock.local[rows] + passed).to_numpy()[ticks]

    def _cases(self, origins: np.ndarray, start: int, repairs: Repairs) -> Cases:
        preparation, steps = self.preparation, np.arange(self.preparation.horizon)
        actual, filled = self._repaired(start, repairs)
        actual, carried = actual[:, self.targets], filled[:, self.targets]
        if self.forecast.direct and np.isnan(self.values[: self.end]).any():
            filled = self._with_gaps(filled)
            carried = fill_gaps(filled[:, self.targets].T, min(self.forecast.periods, default=1)).T
        cycles, values = self.forecast.cycles, np.empty((len(origins), len(preparation.slots)))
        slots = preparation.slots[: values.shape[1] - len(cycles) * len(steps)]
        columns = np.array([self.places[column.name] for column, _ in slots])
        rows = origins[:, None] - np.array([lag for _, lag in slots])
        padded = np.vstack([np.full_like(filled[:1], np.nan), filled])  # for before the first row
        values[:, : len(slots)] = padded[np.maximum(rows + 1, 0, out=rows), columns]
        if cycles:
            values[:, len(slots) :] = phases_of(cycles)(self._local_times(origins[:, None] + steps))
        shape = (len(origins), *(size for size in (len(steps), preparation.outputs) if size > 1))

        def gather(table: np.ndarray, offsets: np.ndarray) -> np.ndarray:
            rows = origins[:, None] + offsets
            return np.where(rows[..., None] < 0, np.nan, table[np.maximum(rows, 0)]).reshape(shape)

        naive = {"persistence": gather(carried, np.full(len(steps), -1))}
        if season := self.timeline.calendar.season or next(iter(self.forecast.periods), 0):
            naive["seasonal-naive"] = gather(carried, steps % season - season)
        words = {at: self.panel.words[c] for at, c in enumerate(columns) if c in self.panel.words}
        row_weights = None
        if self.series.row_weights is not None:
            every = np.zeros(len(actual))
            every[self.timeline.ticks] = self.series.row_weights
            actual[every == 0] = np.nan  # Such a row is a lag, and never a target.
            row_weights = np.where(every > 0, every, self.series.row_weights.mean())[origins]
        y, id_name = gather(actual, steps), self.panel.date or "row"
        cases = replace(
            Cases(values, y, self.ids[origins], id_name, None, words, naive),
            row_weights=row_weights,
            naive_errors=_naive_errors(carried, season or 1)[origins - 1],
            past=np.vstack([padded[:1, self.targets], carried]),
            origins=origins + 1,
        )
        if self.series.subgroups is not None:
            rows = np.searchsorted(self.timeline.ticks, origins, side="right") - 1
            cases = replace(cases, subgroups=self.series.subgroups[rows])
        if not self.forecast.group:
            return cases
        cases = replace(cases, series=np.full(len(cases), self.series.name, dtype=object))
        if self.forecast.direct:
            return cases
        return replace(cases, spreads=np.full(len(cases), _spread(carried[:start])))


def _naive_errors(values: np.ndarray, season: int) -> np.ndarray:
    """The unit of MASE after each row: the mean change over a season so far. NaN if it is 0."""
    changes = np.full_like(values, np.nan)
    changes[season:] = np.abs(values[season:] - values[:-season])
    totals, counts = np.nancumsum(changes, axis=0), np.cumsum(~np.isnan(changes), axis=0)
    return totals / np.where(totals > 0, counts, np.nan)


def _spread(values: np.ndarray) -> float:
    """How far a series usually steps. The floor keeps a nearly constant one from ruling the fit."""
    values = values[~np.isnan(values).any(axis=1)]
    steps = np.abs(np.diff(values, axis=0)).sum(axis=0) / max(len(values) - 1, 1)
    spreads = np.maximum(steps, 0.01 * np.abs(values).mean(axis=0))
    return float(np.exp(np.log(spreads[spreads > 0]).mean())) if spreads.any() else np.nan
