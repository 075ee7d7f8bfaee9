"""Predicting a series: the graph makes one step, which is rolled forward over the horizon."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ntc.ir import Feature
from ntc.prepare import floors
from ntc.prepare.cases import Cases
from ntc.prepare.least_squares import fit_line
from ntc.prepare.preparation import Forecast, Preparation
from ntc.prepare.source import Source
from ntc.tasks.intervals import bands
from ntc.tasks.metrics import Metrics
from ntc.tasks.regression import Regression
from ntc.tasks.scoring import Errors, finite
from ntc.tasks.task import Columns
from ntc.tasks.theta import is_affordable, theta

DRIVER_LAGS = 12
REACH_MARGIN = 2.0
PHASE_REMARK = "A phase is an angle that comes from the date of step t: see `phases` in model.py."


class Forecasting(Regression):
    activity = "Forecasting"

    def fit(self, cases: Cases, rows: np.ndarray, strict: bool) -> Preparation:
        return _fit_forecast(super().fit(cases, rows, strict), [cases.take(rows)])

    def refitted(self, parts: Sequence[Cases]) -> Preparation:
        """The preparation for a model that learns from all these parts."""
        return _fit_forecast(self.preparation, parts)

    @property
    def _forecast(self) -> Forecast:
        assert self.preparation.forecast is not None
        return self.preparation.forecast

    @property
    def _has_steps(self) -> bool:
        return self.preparation.horizon > 1

    def write_predict(self, source: Source) -> None:
        if self._has_steps:
            return _write_rolling(source, self.preparation, self._forecast)
        super().write_predict(source)

    def _limiting(self, source: Source) -> list[str]:
        if not self._forecast.non_negative:
            return super()._limiting(source)
        floors.write(source, self.preparation)
        return ["y = np.maximum(y, floor(x))"]

    def torch_floor(self, y: Any, raw: Any) -> Any:
        return floors.torch(self.preparation, y, raw)

    def formula_remarks(self) -> list[str]:
        remark = "This is one step. The model repeats it, and bounds how far each step may move."
        lifted = "The model lifts the floor of 0 where one of the target's lags is negative."
        remarks = [remark] * self._has_steps + [lifted] * bool(self._forecast.non_negative)
        return remarks + [PHASE_REMARK] * bool(self._forecast.cycles)

    def decision_rule(self) -> list[str]:
        return [
            f"`{name}` was never negative in training, so a forecast below 0 becomes 0, unless one "
            "of its lags is negative. --floor none trains without this."
            for name in self._floored()
        ]

    def _floored(self) -> tuple[str, ...]:
        return self._forecast.non_negative

    def _floors(self, cases: Cases) -> np.ndarray:
        return floors.of_cases(self.preparation, cases.values)

    def _spreads(self, cases: Cases) -> np.ndarray:
        """The unit of an interval's width, by case and step: for several series, their step."""
        spreads = np.ones(len(cases)) if cases.spreads is None else cases.spreads
        return np.broadcast_to(spreads[:, None, None], (len(cases), self.preparation.horizon, 1))

    def columns(self, predicted: np.ndarray, cases: Cases, **forecast: Any) -> Columns:
        """A row for each date, with every step past the end of each series.

        It takes an assessment's `half_widths`, and a `refitted` model for the steps past the end.
        """
        ends, counts = cases.ends(), np.ones(len(cases), dtype=int)
        floor = self._floors(cases)
        if ends and (refitted := forecast.get("refitted")):
            predicted = predicted.copy()
            predicted[list(ends)] = self.predict(refitted, cases.take(np.array(list(ends))))
        counts[list(ends)] = [len(ahead) for ahead in ends.values()]
        rows, firsts = np.repeat(np.arange(len(cases)), counts), np.cumsum(counts) - counts
        steps, ids = np.arange(len(rows)) - firsts[rows], cases.ids[rows]
        if ends:
            ids = ids.astype(str).astype(object)
            ids[np.isin(rows, list(ends))] = np.concatenate(list(ends.values())).tolist()
            rows, steps, ids = (each[ids != ""] for each in (rows, steps, ids))
        values, bounds = predicted[rows, steps], {}
        if half_widths := forecast.get("half_widths"):
            half = np.array(half_widths, dtype=float)[steps] * self._spreads(cases)[rows, steps]
            lowest = np.where(values < 0, -np.inf, floor[rows])  # A refit may have lost its floor.
            bounds = {"lower": np.maximum(values - half, lowest), "upper": values + half}
        head: Columns = [(cases.id_name, ids), *[("step", steps + 1)] * self._has_steps]
        if cases.series is not None and cases.series[0]:
            head[:0] = self._keys(cases.series[rows])
        return head + self._by_target(prediction=values, **bounds)

    def _keys(self, series: np.ndarray) -> Columns:
        """Where several columns tell the series apart, each name lists their values as CSV."""
        group = str(self._forecast.group)
        if group not in self.preparation.file_columns:
            names, *rows = csv.reader([group, *series])
            if all(len(row) == len(names) for row in rows):
                return list(zip(names, np.array(rows, dtype=object).T, strict=True))
        return [(group, series)]

    def row_weights(self, cases: Cases) -> np.ndarray | None:
        """Without the factor that evens out several series: scores keep the data's units."""
        if cases.spreads is None or cases.row_weights is None:
            return cases.row_weights
        return cases.row_weights * cases.spreads**2

    def score(self, cases: Cases, predicted: np.ndarray) -> Metrics:
        units = np.asarray(cases.naive_errors)[:, None]
        scaled = Errors(self.actual(cases) / units, predicted / units, self.row_weights(cases))
        return super().score(cases, predicted) | {"mase": finite(scaled.value("mase"))}

    def _naive(self, fitted: Sequence[Cases], cases: Cases) -> dict[str, np.ndarray]:
        """Those that reach back far enough for every case."""
        naive = {name: own for name, own in cases.naive.items() if not np.isnan(own).any()}
        if self._forecast.direct or is_affordable(cases, self._forecast):
            naive["theta"] = np.maximum(theta(cases, self._forecast), self._floors(cases)[:, None])
        return naive

    def details(self, cases: Cases, predictions: dict[str, np.ndarray]) -> dict[str, Any]:
        actual, steps = self.actual(cases), range(self.preparation.horizon)
        row_weights = self.row_weights(cases)
        by_step = {
            name: [
                finite(Errors(actual[:, at], values[:, at], row_weights).value("rmse"))
                for at in steps
            ]
            for name, values in (predictions if self._has_steps else {}).items()
        }
        by_target = super().details(replace(cases, row_weights=row_weights), predictions)
        return by_target | {"steps": by_step, "bands": self._bands(cases, predictions["model"])}

    def _bands(self, cases: Cases, predicted: np.ndarray) -> dict[str, Any]:
        return bands(np.abs(predicted - self.actual(cases)) / self._spreads(cases))


def _fit_forecast(preparation: Preparation, parts: Sequence[Cases]) -> Preparation:
    """Fit the floor, and what rolls a one-step model forward. The parts follow one another."""
    forecast = preparation.forecast
    assert forecast is not None
    windows, window = np.concatenate([part.values for part in parts]), len(forecast.window)
    starts = {column.name: at * window for at, column in enumerate(preparation.lagged)}
    targets = np.concatenate([Regression(preparation).actual(part)[:, 0] for part in parts])
    ranges = {}
    for name, start in starts.items():
        seen = [windows[:, start : start + window]]
        seen += [targets[:, at] for at, own in enumerate(preparation.targets) if own == name]
        ranges[name] = float(min(map(np.nanmin, seen))), float(max(map(np.nanmax, seen)))
    non_negative = tuple(name for name in forecast.non_negative if ranges[name][0] >= 0)
    forecast = replace(forecast, non_negative=non_negative, ranges={} if forecast.group else ranges)
    if forecast.horizon == 1:
        return replace(preparation, forecast=forecast)
    series = np.zeros(len(windows), dtype=int)
    if forecast.group:
        series = np.unique(
            np.concatenate([p.series for p in parts]).astype(str), return_inverse=True
        )[1]
        order = np.argsort(series, kind="stable")
        windows, series = windows[order], series[order]
    autoregressions, follows = [], series[1:] == series[:-1]
    for name in preparation.drivers:
        own = windows[:, starts[name] : starts[name] + min(window, DRIVER_LAGS)]
        line = fit_line([(own[:-1][follows], own[1:, :1][follows], None)])
        autoregressions.append(_plain(np.append(*line)))
    newest = windows[:, [starts[name] for name in preparation.targets + preparation.drivers]]
    moves = [
        np.abs(newest[step:] - newest[:-step])[series[step:] == series[:-step]].max(0, initial=0)
        for step in np.minimum(np.arange(1, forecast.horizon + 1), len(newest) - 1)
    ]
    reach = REACH_MARGIN * np.maximum.accumulate(moves)
    peak = np.abs(newest).max(axis=0)
    return replace(
        preparation,
        forecast=replace(
            forecast,
            autoregressions=tuple(autoregressions),
            reach=tuple(map(_plain, reach)),
            peak=_plain(np.where(peak > 0, peak, 1.0)),
        ),
    )


def _plain(values: np.ndarray) -> tuple[float, ...]:
    return tuple(values.tolist())


def _write_rolling(source: Source, preparation: Preparation, forecast: Forecast) -> None:
    places = {feature: at for at, feature in enumerate(preparation.encoded)}
    moving = preparation.targets + preparation.drivers
    newest = [places[Feature(name, 1)] for name in moving]

    def follows(feature: Feature) -> int:
        if feature.lag == 1 and feature.name in moving:
            return len(places) + moving.index(feature.name)
        return places.get(Feature(feature.name, (feature.lag or 0) - 1), places[feature])

    step = [f"y = {preparation.target_scaling.numpy_undo(source, 'forward(next_input(x))')}"]
    if preparation.drivers:
        constants, *weights = zip(*forecast.autoregressions, strict=True)
        own = [list(range(at, at + len(weights))) for at in newest[preparation.outputs :]]
        source.array("DRIVERS", own, why="The other inputs go on by linear autoregression.")
        source.array("DRIVER_WEIGHTS", list(zip(*weights, strict=True)))
        source.array("DRIVER_BIAS", constants)
        step.append("y = np.hstack([y, (x[:, DRIVERS] * DRIVER_WEIGHTS).sum(2) + DRIVER_BIAS])")
    source.array("NEWEST", newest)
    source.array("NEXT", [follows(f) for f in places], why="Where a step moves each value from.")
    source.array("REACH", forecast.reach, why="How far each step may lie from the newest value.")
    source.array("PEAK", forecast.peak)
    outputs = preparation.outputs
    step.append("y = np.fmin(np.fmax(y, origin - growth * reach), origin + growth * reach)")
    if forecast.non_negative:
        floors.write(source, preparation)
        own_part = f"y[:, :{outputs}]" if preparation.drivers else "y"
        step.append(f"{own_part} = np.maximum({own_part}, lowest)")
    step += [
        f"steps.append(y[:, {0 if outputs == 1 else f':{outputs}'}])",
        "x = np.hstack([x, y])[:, NEXT]",
    ]
    body = [
        "x = clean(x)",
        "origin = x[:, NEWEST]",
        "growth = np.maximum(1.0, np.abs(origin) / PEAK)",
        *["lowest = floor(x)"] * bool(forecast.non_negative),
        "steps = []",
        "for reach in REACH:",
        *(f"    {line}" for line in step),
        "return np.stack(steps, axis=1)",
    ]
    source.function("predict(x)", f"The next {forecast.horizon} steps of each case.", body)
