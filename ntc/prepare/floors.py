"""The floor of 0 under a forecast of what was never negative. A negative lag lifts it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ntc.ir import Feature
from ntc.prepare.preparation import Preparation
from ntc.prepare.source import Source


def own_lags(preparation: Preparation, features: Sequence[Feature]) -> dict[int, list[int]]:
    """For each target that has a floor, where its chosen lags are among these features."""
    if not (forecast := preparation.forecast):
        return {}
    return {
        at: [features.index(Feature(name, lag)) for lag in forecast.lags]
        for at, name in enumerate(preparation.targets)
        if name in forecast.non_negative
    }


def of_cases(preparation: Preparation, raw: np.ndarray, one_step: bool = False) -> np.ndarray:
    """By case and target. With `one_step`, `raw` has just the graph's features."""
    lowest = np.full((len(raw), preparation.outputs), -np.inf)
    features = preparation.signature.features if one_step else preparation.encoded
    for at, lags in own_lags(preparation, features).items():
        lowest[~(raw[:, lags] < 0).any(axis=1), at] = 0
    return lowest


def torch(preparation: Preparation, y: Any, raw: Any) -> Any:
    for at, lags in own_lags(preparation, preparation.signature.features).items():
        own = y.new_tensor([target == at for target in range(preparation.outputs)]) > 0
        y = y.masked_fill(own & (y < 0) & (raw[:, lags].amin(1, keepdim=True) >= 0), 0)
    return y


def write(source: Source, preparation: Preparation) -> None:
    lags = own_lags(preparation, preparation.encoded)
    source.array("OWN_LAGS", list(lags.values()))
    past = "np.asarray(x, dtype=float)[:, OWN_LAGS]"
    if any(column.categories for column in preparation.inputs):
        past = "np.asarray(x, dtype=object)[:, OWN_LAGS].astype(float)"
    floor = f"np.where(({past} < 0).any(axis=2), -np.inf, 0.0)"
    body = [f"return {floor}"]
    if len(lags) < preparation.outputs:
        start = f"lowest = np.full((len(x), {preparation.outputs}), -np.inf)"
        body = [start, f"lowest[:, {list(lags)}] = {floor}", "return lowest"]
    source.function("floor(x)", "0 for what was never negative, in training or in its lags.", body)
