"""The held-out cases that choose how far to go from a stored model's weights."""

from typing import NamedTuple

import numpy as np

from ntc.ir import Weights
from ntc.prepare.prepared import Prepared

FEW_CASES = 1000
"""With more, the validation cases are enough to choose by."""


class Tuned(NamedTuple):
    weights: Weights
    loss: float
    """The mean over `cases`."""
    cases: np.ndarray
    outputs: np.ndarray
    """For `cases`, of weights that were tuned in the same way without them."""


def held_out_folds(
    prepared: Prepared, count: int, most_cases: float = FEW_CASES
) -> list[np.ndarray]:
    """Positions among the fitted cases. Past `most_cases`, the validation cases are the fold."""
    if (order := prepared.fold_order) is None or len(order) > most_cases:
        return [len(prepared.train) + np.arange(len(prepared.valid))]
    return [np.flatnonzero(order % count == fold) for fold in np.unique(order % count)]


def mean_loss(prepared: Prepared, outputs: np.ndarray, cases: np.ndarray) -> float:
    """The log-loss, or else the squared error. It is infinite where outputs overflowed."""
    y, outputs = prepared.targets[cases], outputs.astype(float)
    with np.errstate(all="ignore"):
        if prepared.preparation.labels:
            losses = np.logaddexp.reduce(outputs, axis=1) - outputs[np.arange(len(y)), y]
        elif prepared.preparation.multi_label:
            losses = (np.logaddexp(0, outputs) - y * outputs).mean(axis=1)
        else:
            losses = np.square(outputs - y).mean(axis=1) / prepared.variance
        shares = None if prepared.row_weights is None else prepared.row_weights[cases]
        return float(np.fmin(np.average(losses, weights=shares), np.inf))
