"""Writes the source that turns a window of raw values into a graph's input for every step."""

import inspect
from functools import cache
from typing import Any

import numpy as np

from ntc.ir import Feature
from ntc.ops.data_blocks import PHASES, is_summary
from ntc.prepare.preparation import Preparation
from ntc.prepare.source import Source
from ntc.prepare.steps import history, past_regressions


@cache
def _history_source(has_effects: bool) -> list[str]:
    parts: list[Any] = [past_regressions.mean_known, past_regressions.autoregress]
    parts += [past_regressions.input_effects] * has_effects
    parts += [history.fill_gaps, history.seasonal_pattern, history.smooth, history.History]
    parts += [history.without_season] * has_effects
    return [inspect.getsource(each).rstrip() for each in parts]


def write_inputs(source: Source, preparation: Preparation) -> None:
    """Given `clean`, define `history_of(x)` and `step_inputs(x, past)`."""
    forecast = preparation.forecast
    assert forecast is not None
    places = {feature: at for at, feature in enumerate(preparation.encoded)}
    target, features = preparation.targets[0], preparation.signature.features
    has_effects = bool(others := preparation.in_effect)
    source.functions += _history_source(has_effects)

    def past(name: str) -> str:
        start = places[Feature(name, 1)]
        return f"x[:, {start}:{start + len(forecast.window)}][:, ::-1]"

    def ahead(name: str) -> str:
        at, stride = places[Feature(name, 0)], _stride(places, name)
        return f"x[:, {at}:{at + stride * forecast.horizon}{f':{stride}' * (stride > 1)}]"

    def other(name: str) -> str:
        if name in forecast.known:
            return f"fill_gaps(np.hstack([{past(name)}, {ahead(name)}]), 1)"
        return f"without_season({past(name)}, {period})"

    fill = next(column.fill for column in preparation.inputs if column.name == target)
    period = forecast.periods[0] if forecast.periods else 1
    body = [
        f"given = {past(target)}",
        f"values = fill_gaps(given, {period})",
        f"values[np.isnan(values[:, -1]), -1] = {fill!r}",
    ]
    if has_effects:
        body += ["columns = [", *(f"    {other(name)}," for name in others), "]"]
        body.append(f"effects = input_effects(given, columns, {period}, {forecast.horizon})")
    effects = ", effects" * has_effects
    body.append(f"return History(values, {list(forecast.periods)}, {forecast.horizon}{effects})")
    source.function("history_of(x)", "The target's past in each case.", body)

    def value(feature: Feature) -> str:
        name, lag = feature.name, feature.lag
        if name == target:
            return f"past.lag({lag})"
        if lag == 0 and is_summary(name):
            return f"past.{name}"
        own = f"x[:, {places[feature]}:{places[feature] + 1}]" if lag else ahead(name)
        if (newest := places.get(Feature(name, 1))) is None:  # a phase or a category
            return own
        return f"{own} - mean_known(x[:, {newest}:{newest + max(forecast.lags)}])"

    body = [
        "inputs = [",
        *(f"    {value(feature)}," for feature in features),
        "]",
        "x = np.stack(np.broadcast_arrays(past.factor, *inputs)[1:], axis=-1)",
        f"x = np.where(np.isnan(x), 0.0, x).reshape(-1, {len(features)})",
        *preparation.input_scaling.numpy(source),
        "return x",
    ]
    source.function(
        "step_inputs(x, past)", "The graph's input: a row for each case and step.", body
    )


def _stride(places: dict[Feature, int], name: str) -> int:
    """From one step of a known column to the next, with the column's other categories between."""
    return places.get(Feature(name, -1), places[Feature(name, 0)] + 1) - places[Feature(name, 0)]


def other_columns(preparation: Preparation) -> np.ndarray:
    """Which features are numbers from other columns than the target, and so need a scale."""
    names = {column.name for column in preparation.lagged} - {
        *preparation.targets,
        *PHASES.values(),
    }
    return np.array([feature.name in names for feature in preparation.signature.features])
