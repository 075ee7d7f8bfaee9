"""How the model did on the test cases."""

from itertools import cycle
from typing import NamedTuple

import numpy as np

from ntc.prepare.preparation import Preparation
from ntc.report.charts import COLOURS, Chart, Series
from ntc.report.class_charts import class_charts
from ntc.report.words import percent, spoken
from ntc.run.run import Run, TestCases

MOST_TARGETS = 4
MOST_MATRIX_LABELS = 16
MOST_MISTAKES = 12
BAND_POINTS = 40


class Confusion(NamedTuple):
    matrix: list[list[int]]
    """Empty where the labels are too many to read one."""
    mistakes: list[tuple[int, int, int]]
    """The commonest: a count, the actual label's place and the predicted one's."""


def confusion(run: Run) -> Confusion | None:
    if not (matrix := run.summary["confusion"]):
        return None
    if len(matrix) <= MOST_MATRIX_LABELS:
        return Confusion(matrix, [])
    wrong = [(matrix[a][p], a, p) for a, p in np.argwhere(matrix).tolist() if a != p]
    return Confusion([], sorted(wrong, key=lambda cell: -cell[0])[:MOST_MISTAKES])


def charts(run: Run) -> list[Chart]:
    cases, preparation = run.test_cases, run.model.preparation
    if cases is None:
        return []
    if preparation.classifies:
        return class_charts(preparation, cases)
    drawn = []
    for target in range(min(preparation.outputs, MOST_TARGETS)):
        if preparation.forecast:
            steps = dict.fromkeys((0, preparation.horizon - 1))
            drawn += [_over_time(run, cases, target, step) for step in steps]
        drawn += _errors(cases, target, preparation)
    return drawn + ([_by_step(run.summary["steps"])] if run.summary["steps"] else [])


def _over_time(run: Run, cases: TestCases, target: int, step: int) -> Chart:
    name, times = run.model.preparation.targets[target], np.arange(len(cases.ids))
    predicted, note = cases.predicted[:, step, target], ""
    series = [
        Series("actual", times, cases.actual[:, step, target], "ink"),
        Series("forecast", times, predicted),
    ]
    forecast = run.model.preparation.forecast
    # Each of several series has a width of its own, as has each origin of a direct forecast.
    bands = None if forecast and (forecast.group or forecast.direct) else run.summary["bands"]
    if bands and (width := bands["half_widths"][step][target]):
        level = f"{percent(bands['level'])} interval"
        series.insert(
            0, Series(level, times, predicted - width, mark="band", top=predicted + width)
        )
        note = "The interval's width comes from these same errors."
        if bands["coverage"] is not None:
            note += (
                " Intervals made from earlier errors alone covered "
                f"{percent(bands['coverage'])} of the values that followed."
            )
    title = f"{name}, {f'{step + 1} steps' if step else 'one step'} ahead"
    when = "the forecast's first step" if step else ""
    axis = {"names": cases.ids}
    return Chart(title, when, name, series, note=note, is_wide=True, x_options=axis)


def _errors(cases: TestCases, target: int, preparation: Preparation) -> list[Chart]:
    name, is_forecast = preparation.targets[target], bool(preparation.forecast)
    actual, predicted = cases.actual[:, 0, target], cases.predicted[:, 0, target]
    along = np.arange(len(actual)) if is_forecast else predicted
    ahead = ", one step ahead" if cases.actual.shape[1] > 1 else ""
    both = _ends(np.append(actual, predicted))
    agreement = [
        Series("", both, both, "grey", "dashes"),
        Series("", predicted, actual, mark="dots"),
    ]
    if band := preparation.band:
        low, high = _ends(predicted)
        grid = np.linspace(low, high, BAND_POINTS)
        lower, upper = (own[:, target] for own in band.around(grid[:, None]))
        level = f"{percent(band.level)} interval"
        agreement.insert(0, Series(level, grid, lower, mark="band", top=upper))
    residuals = [
        Series("", _ends(along), [0, 0], "grey", "dashes"),
        Series("", along, actual - predicted, mark="dots"),
    ]
    return [
        Chart(f"Actual against predicted{ahead}", "predicted", name, agreement),
        Chart(
            f"Residuals{' over time' * is_forecast}{ahead}",
            "" if is_forecast else "predicted",
            f"{name}, actual less predicted",
            residuals,
            x_options={"names": cases.ids if is_forecast else ()},
        ),
    ]


def _by_step(errors: dict[str, list[float]]) -> Chart:
    steps = np.arange(1, len(errors["model"]) + 1)
    series = [
        Series(spoken(name), steps, values, colour, "line" if name == "model" else "dashes")
        for (name, values), colour in zip(errors.items(), cycle(COLOURS))
    ]
    return Chart("Error at each step", "steps ahead", "RMSE", series, x_options={"whole": True})


def _ends(values: np.ndarray) -> list[float]:
    finite = values[np.isfinite(values)]
    return [finite.min(), finite.max()] if len(finite) else [0, 0]
