"""The Theta method as a baseline: exponential smoothing with half the past's slope as drift."""

import numpy as np

from ntc.prepare.cases import BATCH_VALUES, Cases
from ntc.prepare.preparation import Forecast
from ntc.prepare.steps.history import History, history_for

MOST_VALUES = 10_000_000


def is_affordable(cases: Cases, forecast: Forecast) -> bool:
    """On very many origins it would take longer than the search."""
    return len(cases) * history_for(forecast.periods[:1]) <= MOST_VALUES


def theta(cases: Cases, forecast: Forecast) -> np.ndarray:
    """By case, step and target. It is fitted afresh at each origin, with the shortest season."""
    past, origins, periods = cases.past, cases.origins, forecast.periods[:1]
    assert past is not None and origins is not None
    lags = np.arange(history_for(periods), 0, -1)
    result = np.empty((len(cases), forecast.horizon, past.shape[1]))
    size = max(1, BATCH_VALUES // len(lags))
    for start, target in np.ndindex(-(-len(cases) // size), past.shape[1]):
        rows = slice(start * size, (start + 1) * size)
        values = past[np.maximum(origins[rows, None] - lags, 0), target]
        # What lies before a NaN is another series.
        values[np.logical_or.accumulate(np.isnan(values)[:, ::-1], axis=1)[:, ::-1]] = np.nan
        history = History(values, list(periods), forecast.horizon)
        result[rows, :, target] = history.with_seasons(history.smoothed_forecast(0, 0.5))
    return result
