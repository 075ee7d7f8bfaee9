"""Predicting a series: the graph makes one step, which is rolled forward over the horizon."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ntc.ir import Feature
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Forecast, Preparation
from ntc.prepare.source import Source
from ntc.tasks.intervals import bands
from ntc.tasks.least_squares import fit_line
from ntc.tasks.regression import Regression
from ntc.tasks.task import Columns

DRIVER_LAGS = 12
REACH_MARGIN = 2.0


class Forecasting(Regression):
    activity = "Forecasting"

    def fit(self, cases: Cases, rows: np.ndarray, strict: bool) -> Preparation:
        preparation = super().fit(cases, rows, strict)
        return fit_rolling(preparation, cases.values[rows]) if self._rolls else preparation

    @property
    def _rolls(self) -> bool:
        return self.preparation.horizon > 1

    def write_predict(self, source: Source) -> None:
        if (forecast := self.preparation.forecast) and self._rolls:
            return _write_rolling(source, self.preparation, forecast)
        super().write_predict(source)

    def formula_remarks(self) -> list[str]:
        remark = "This is one step. The model repeats it, and bounds how far each step may move."
        return [remark] if self._rolls else []

    def columns(self, predicted: np.ndarray, cases: Cases, **forecast: Any) -> Columns:
        """A row for each date, with every step past the end.

        It takes an assessment's `half_widths`, and a `refitted` model for the steps past the end.
        """
        ids, values, steps = cases.ids, predicted[:, 0], np.ones(len(cases), dtype=int)
        if count := len(cases.ahead):
            if refitted := forecast.get("refitted"):
                predicted = self.predict(refitted, cases.take(slice(-1, None)))
            values = np.vstack([values[:-1], predicted[-1, :count]])
            steps = np.append(steps[:-1], np.arange(1, count + 1))
            ids = np.append(ids[:-1].astype(str), cases.ahead)
        bounds = {}
        if half_widths := forecast.get("half_widths"):
            half = np.array(half_widths, dtype=float)[steps - 1]
            bounds = {"lower": values - half, "upper": values + half}
        head: Columns = [(cases.id_name, ids), *[("step", steps)] * self._rolls]
        return head + self._by_target(prediction=values, **bounds)

    def _naive(self, fitted: Sequence[Cases], cases: Cases) -> dict[str, np.ndarray]:
        """Those that reach back far enough for every case."""
        return {name: values for name, values in cases.naive.items() if not np.isnan(values).any()}

    def details(self, cases: Cases, predictions: dict[str, np.ndarray]) -> dict[str, Any]:
        actual, steps = self.actual(cases), range(self.preparation.horizon)
        by_step = {
            name: [self.score(actual[:, at], values[:, at], None)["rmse"] for at in steps]
            for name, values in (predictions if self._rolls else {}).items()
        }
        errors = np.abs(predictions["model"] - actual)
        return super().details(cases, predictions) | {"steps": by_step, "bands": bands(errors)}


def fit_rolling(preparation: Preparation, windows: np.ndarray) -> Preparation:
    """Fit what rolls a one-step model forward, from raw cases in time order."""
    forecast = preparation.forecast
    if forecast is None or forecast.horizon == 1:
        return preparation
    window = len(forecast.window)
    starts = {column.name: at * window for at, column in enumerate(preparation.lagged)}
    autoregressions = []
    for name in preparation.drivers:
        own = windows[:, starts[name] : starts[name] + min(window, DRIVER_LAGS)]
        line = fit_line([(own[:-1], own[1:, :1], None)])
        autoregressions.append(_plain(np.append(*line)))
    newest = windows[:, [starts[name] for name in preparation.targets + preparation.drivers]]
    steps = np.minimum(np.arange(1, forecast.horizon + 1), len(newest) - 1)
    moves = [np.abs(newest[step:] - newest[:-step]).max(axis=0) for step in steps]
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
    step += [
        "y = np.fmin(np.fmax(y, origin - growth * reach), origin + growth * reach)",
        f"steps.append(y[:, {0 if outputs == 1 else f':{outputs}'}])",
        "x = np.hstack([x, y])[:, NEXT]",
    ]
    body = [
        "x = clean(x)",
        "origin = x[:, NEWEST]",
        "growth = np.maximum(1.0, np.abs(origin) / PEAK)",
        "steps = []",
        "for reach in REACH:",
        *(f"    {line}" for line in step),
        "return np.stack(steps, axis=1)",
    ]
    source.function("predict(x)", f"The next {forecast.horizon} steps of each case.", body)
