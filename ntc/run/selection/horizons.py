"""Compare one-step models by their forecasts over the whole horizon, without the test rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ntc.prepare.cases import Cases, joined_row_weights

MOST_ORIGINS = 2000
STRETCHES = 3, 10
"""The origins are cut into at least, and at most, this many stretches of time."""
STANDARD_ERRORS = 2.0
REFIT_SLACK = 1.5
_EXACT = 1e-12  # of the variance


def is_sound_refit(model: Any, refitted: Any, test: Cases) -> bool:
    """Whether the refit errs little more on the test than the model that gave the intervals."""
    cases = test.thinned(MOST_ORIGINS)
    errors = [np.nanmean(np.abs(cases.apply(own.predict) - cases.y)) for own in (model, refitted)]
    return bool(errors[1] <= REFIT_SLACK * errors[0] + 1e-6 * np.nanmax(np.abs(cases.values)))


def horizon_scores(models: Sequence[Any], parts: Sequence[Cases], horizon: int) -> list[float]:
    """Each model's NMSE over all steps, as a geometric mean over stretches of time.

    The first model is the one to beat. Every other is charged standard errors of its difference
    from that one, so that it wins only by a lead that holds from stretch to stretch.
    """
    origins = sum(map(len, parts))
    parts = [part.thinned(-(-MOST_ORIGINS * len(part) // origins)) for part in parts if len(part)]
    actual = np.concatenate([np.asarray(p.y).reshape(len(p), horizon, -1) for p in parts])
    variance = np.nanvar(actual, axis=(0, 1))
    row_weights = joined_row_weights(parts)  # They even out series of different sizes.
    if row_weights is not None:
        variance = variance * (row_weights.mean() / row_weights)[:, None, None]
    count = min(int(np.clip(origins // horizon, *STRETCHES)), len(actual))

    def log_errors(model: Any) -> np.ndarray:
        predicted = np.concatenate([part.apply(model.predict) for part in parts])
        squares = (predicted.reshape(actual.shape) - actual) ** 2 / np.where(variance, variance, 1)
        return np.log([np.nanmean(each) + _EXACT for each in np.array_split(squares, count)])

    with np.errstate(all="ignore"):
        errors = np.array([log_errors(model) for model in models])
        doubt = (errors - errors[0]).std(axis=1) / np.sqrt(max(count - 1, 1))
        return np.exp(errors.mean(axis=1) + STANDARD_ERRORS * doubt).tolist()
