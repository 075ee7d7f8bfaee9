"""The seasons of a series, and the lags to forecast it from where the user names none."""

from dataclasses import replace

import numpy as np

from ntc.data.series.reading import Panel, Series
from ntc.prepare.calendar import MONTH
from ntc.prepare.preparation import Forecast, Preparation
from ntc.prepare.steps.history import LEAST_HISTORY, history_for

MOST_SAMPLED_SERIES = 20
LONGEST_FOUND_PERIOD = 400
LEAST_CORRELATION = 0.3
RECENT_LAGS = 12


def with_lags_and_seasons(panel: Panel, preparation: Preparation, share: float) -> Forecast:
    """Values are read only before the test, which is the last `share` unless parts are given."""
    forecast = preparation.forecast
    assert forecast is not None
    target = [column.name for column in preparation.inputs].index(preparation.targets[0])
    training = [_before_test(own, share, forecast.horizon)[:, target] for own in panel.series]
    calendar = forecast.calendar
    periods = calendar.periods if calendar else ()
    is_yearly = calendar and calendar.unit != "number" and calendar.length > 6 * MONTH
    if not (periods or is_yearly) and (forecast.direct or not forecast.lags):
        periods = _found_period(sorted(training, key=len)[-MOST_SAMPLED_SERIES:])
    forecast = replace(forecast, periods=periods)
    if forecast.direct:
        lags = tuple(sorted({*range(1, RECENT_LAGS + 1), *forecast.lags}))
        longest = max(len(series.rows) for series in panel.series)
        history = max(min(history_for(periods), longest), LEAST_HISTORY, *lags)
        return replace(forecast, lags=lags, direct=replace(forecast.direct, history=history))
    rows = int(np.median([len(values) for values in training])) - forecast.horizon
    return replace(forecast, lags=forecast.lags or _chosen_lags(periods, rows))


def _before_test(series: Series, share: float, horizon: int) -> np.ndarray:
    if series.parts is not None:
        return series.values[series.parts != "test"]
    tested = max(round(share * len(series.rows)), horizon) if share else 0
    return series.values[: max(len(series.rows) - tested, 0)]


def _chosen_lags(periods: tuple[int, ...], rows: int) -> tuple[int, ...]:
    """The newest values, and a season before the step and before the newest value."""
    seasonal = {lag for period in periods if 2.5 * period <= rows for lag in (period, period + 1)}
    newest = int(np.clip(rows // 10, 1, 3 if seasonal else RECENT_LAGS))
    return tuple(sorted({*range(1, newest + 1), *seasonal}))


def _found_period(series: list[np.ndarray]) -> tuple[int, ...]:
    """The shortest at which changes repeat. A cycle whose correlation dies away is no season."""
    most = min(len(series[-1]) // 4, LONGEST_FOUND_PERIOD)
    if most < 2:
        return ()
    products, pairs = np.zeros(3 * most + 1), np.zeros(3 * most + 1)
    for values in (each for each in series if len(each) > 2):
        changes = np.nan_to_num(np.diff(values))
        if changes.std() > 0:
            changes = (changes - changes.mean()) / changes.std()
            power = np.abs(np.fft.rfft(changes, 2 * (len(changes) + len(products)))) ** 2
            products += np.fft.irfft(power)[: len(products)]
            pairs += np.maximum(len(changes) - np.arange(len(pairs)), 0)
    periods = np.arange(2, most + 1)
    found = (products / np.maximum(pairs, 1))[periods * np.arange(1, 4)[:, None]]
    least = max(LEAST_CORRELATION, 2 / np.sqrt(max(pairs[0], 1)), 0.8 * found[0].max())
    holds = (found[0] > least) & (found.min(axis=0) > 0.75 * found[0])
    return tuple(periods[holds][:1].tolist())
