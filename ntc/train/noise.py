"""Sets a loss whose noise grows with the value, such as `relative`, to the targets at hand."""

from math import exp
from typing import Any, NamedTuple

import numpy as np

from ntc.emit.evaluation import apply
from ntc.prepare.prepared import Prepared
from ntc.tasks.losses import EXACT, Loss

EVIDENCE = 4.0
"""The logarithm of the likelihood ratio at which `auto` leaves the squared error."""
NEAR_ZERO = 0.02
"""The share of the targets that may lie below the floor, where they reach or cross zero."""

_FLOOR = 0.01  # of the smallest target
_ZERO_COUNT = 1 / 6  # of the smallest target: a Poisson zero then has about its own probability
_ROUNDING = 1e-6  # of the offset of centred targets in float32
_AS_ZERO = 1e-3  # floors
_RANGE = 1e-30  # of the largest target


class Noise(NamedTuple):
    """Each array has a number for each output. Values are scaled as the targets were."""

    loss: Loss
    zero: np.ndarray
    """What a raw 0 is scaled to."""
    floor: np.ndarray
    zero_size: np.ndarray
    """In floors, the size that a target of 0 is taken to have."""
    factor: np.ndarray
    """Its square makes the mean loss the variance of normal errors that are as likely."""
    variance: float
    """That of the best constant."""

    @classmethod
    def fit(
        cls, loss: Loss, y: np.ndarray, zero: np.ndarray, row_weights: np.ndarray | None
    ) -> "Noise":
        """Row weights count as precisions, so they leave the likelihood's Jacobian as it is.

        That Jacobian puts the loss on the scale of a variance. It comes to the square of the
        targets' geometric mean for `relative`, and to that mean itself for `poisson`.
        """
        shares = np.ones(len(y)) if row_weights is None else row_weights.astype(float)
        y, shares = y[shares > 0].astype(float), shares[shares > 0]
        floor, zero_size = np.transpose(
            [_floor(loss, *each) for each in zip((y - zero).T, zero, strict=True)]
        )
        noise = cls(loss, zero, floor, zero_size / floor, np.ones(len(zero)), 1.0)
        constants = np.average(y, 0, shares), np.median(y, 0)
        plain = np.min([np.average(noise.losses(each, y), 0, shares) for each in constants], 0)
        plain = np.where(plain > 0, plain, 1.0)
        variance = exp(np.log(plain).mean() - 2 * np.log(noise.target_roots(y)).mean())
        variance *= exp(2 * EVIDENCE / y.size) if loss.may_be_squared else 1.0
        return noise._replace(factor=np.sqrt(variance / plain), variance=variance)

    @classmethod
    def of(cls, loss: Loss, prepared: Prepared) -> "Noise":
        preparation = prepared.preparation
        if loss.link == "sigmoid":  # logits need no floor, and half the deviance is the log-loss
            ones = np.ones(preparation.outputs)
            return cls(loss, 0 * ones, ones, ones, ones / np.sqrt(2), 0.5)
        zero = preparation.target_scaling.apply(np.zeros(preparation.outputs))
        return cls.fit(loss, prepared.targets, zero, prepared.row_weights)

    @property
    def table(self) -> np.ndarray:
        """For each output its zero, one over its floor, and its factor."""
        return np.column_stack([self.zero, 1 / self.floor, self.factor])

    def in_floors(self, values: np.ndarray) -> np.ndarray:
        return (values - self.zero) / self.floor

    def losses(self, predicted: np.ndarray, y: np.ndarray) -> np.ndarray:
        operands = [self.in_floors(predicted), self.in_floors(y)]
        return apply(self.loss.operator, operands) * self.factor**2

    def roots(self, predicted: np.ndarray) -> np.ndarray:
        """The factors that give all errors one variance."""
        return self._roots(self.in_floors(predicted))

    def target_roots(self, y: np.ndarray) -> np.ndarray:
        """The same, while there is no prediction to go by."""
        sizes = abs(self.in_floors(y))
        return self._roots(np.where(sizes > _AS_ZERO, sizes, self.zero_size))

    def is_likelier(self, predicted: np.ndarray, y: np.ndarray, shares: Any) -> bool:
        """Than normal errors of one size, which win where the fit is exact.

        Each tree is judged by itself. So relative errors lead a search of clean data over many
        decades, while one that reaches noise of a constant size ends on the squared error.
        """
        least = min(self.variance, float(y.var(axis=0, dtype=float).mean()))
        own = np.mean(shares * self.losses(predicted, y)) + EXACT * least
        return not np.mean(shares * np.square(y - predicted)) <= own

    def _roots(self, values: np.ndarray) -> np.ndarray:
        return self.factor / self.floor / apply(self.loss.deviation_operator, [values])


def _floor(loss: Loss, values: np.ndarray, zero: float) -> tuple[float, float]:
    """Of one target: the floor, and the size that stands for 0."""
    rounding = max(_ROUNDING * abs(zero), _RANGE * abs(values).max())
    sizes = abs(values[abs(values) > rounding])
    if not len(sizes):
        return 1.0, 1.0
    reaches_zero = len(sizes) < len(values) or values.min() < 0 < values.max()
    if reaches_zero and not loss.needs_positive:
        # A density that is high at 0 would win on any pile of zeros, so they count as typical.
        return float(np.quantile(sizes, NEAR_ZERO)), exp(np.log(sizes).mean())
    return max(_FLOOR * sizes.min(), rounding), _ZERO_COUNT * sizes.min()
