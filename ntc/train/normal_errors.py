"""Puts all the losses of a regression on one scale, so that their scores compare."""

from functools import cache
from math import exp, inf, log
from statistics import NormalDist

import numpy as np

from ntc.emit.evaluation import apply
from ntc.tasks.losses import Loss

_QUANTILES = 512
CURVE_REACH, CURVE_STEP = 60.0, 0.125


def as_variance(loss: Loss, mean: float, spread: float = 1.0) -> float:
    """The variance of the normal errors that would have this mean loss, at this spread."""
    if loss.is_built_in or loss.deviation or not 0 < mean < inf:
        return mean
    return spread**2 * exp(np.interp(log(mean / spread**2), *_curve(loss)))


@cache
def mean_losses(loss: Loss) -> np.ndarray:
    """The inverse, in logarithms, at a spread of 1 and for variances in steps from -CURVE_REACH."""
    if loss.is_built_in or loss.deviation:
        return np.empty(0)
    losses, variances = _curve(loss)
    return np.interp(np.arange(-CURVE_REACH, CURVE_REACH, CURVE_STEP), variances, losses)


@cache
def _curve(loss: Loss) -> tuple[np.ndarray, np.ndarray]:
    """The logarithms of the mean loss of normal errors, and of their variance."""
    errors = np.array([NormalDist().inv_cdf((at + 0.5) / _QUANTILES) for at in range(_QUANTILES)])
    variances = np.sinh(np.linspace(-5, 5, 201))  # closest near 0, where a loss bends
    losses = apply(loss.operator, [np.exp(variances / 2)[:, None] * errors / errors.std()])
    return np.log(losses.mean(axis=1)), variances
