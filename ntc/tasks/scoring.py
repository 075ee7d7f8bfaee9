"""Predictions set against the truth, in the terms that the metrics are written in.

Row weights may come as a matrix, with a row for each resample. A metric then has a value for each.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from ntc.tasks.metrics import METRICS, Metrics, metrics_for

SMALLEST_PROBABILITY = 1e-15
_NO_SPREAD = 1e-12
"""Of a sum of squares: what rounding leaves where all values are the same."""


def finite(value: float | np.floating | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None


class Comparison:
    names: tuple[str, ...]
    """The metrics that it has."""

    def __init__(self, cases: int, row_weights: np.ndarray | None) -> None:
        self.counts = np.ones(cases) if row_weights is None else row_weights / row_weights.max()

    @np.errstate(all="ignore")
    def value(self, name: str) -> Any:
        """NaN where it is undefined."""
        return METRICS[name].compute(self)

    def metrics(self) -> Metrics:
        return {name: finite(self.value(name)) for name in self.names}

    def total(self, values: np.ndarray) -> Any:
        """The weighted sum over the cases. BLAS would make its last digits depend on threads."""
        by_column = "...i,ji->...j" if values.ndim > 1 else "...i,i->..."
        return np.einsum(by_column, self.counts, np.ascontiguousarray(values.T, float))

    def mean(self, values: np.ndarray) -> Any:
        return self.total(values) / self.total(np.ones(len(values)))


class Errors(Comparison):
    """The last axis holds the targets. Unknown (NaN) targets are not scored."""

    names = tuple(metrics_for(0))

    @np.errstate(all="ignore")
    def __init__(
        self, actual: np.ndarray, predicted: np.ndarray, row_weights: np.ndarray | None = None
    ) -> None:
        super().__init__(len(actual), row_weights)
        by_step = len(actual), int(np.prod(actual.shape[1:-1])), actual.shape[-1]
        self._actual, self._known = actual.reshape(by_step), ~np.isnan(actual.reshape(by_step))
        self.errors = np.where(self._known, predicted.reshape(by_step) - self._actual, 0.0)
        self._sizes = self._by_target(self._known)

    def _by_target(self, values: np.ndarray) -> np.ndarray:
        return self.total(np.where(self._known, values, 0.0).sum(axis=1))

    def mean(self, values: np.ndarray) -> Any:
        return self._by_target(values).sum(axis=-1) / self._sizes.sum(axis=-1)

    @cached_property
    def nmse(self) -> Any:
        """The mean squared error over the target's variance, averaged over the targets."""
        totals, sizes = np.atleast_2d(self._by_target(self._actual), self._sizes)
        centred = self._actual - totals.sum(axis=0) / sizes.sum(axis=0)
        squares = self._by_target(centred**2)
        spread = squares - self._by_target(centred) ** 2 / self._sizes
        spread = np.where(spread > _NO_SPREAD * squares, spread, np.nan)
        return np.mean(self._by_target(self.errors**2) / spread, axis=-1)


class Decisions(Comparison):
    """`actual` holds class indices, with -1 for a class that the model does not have."""

    def __init__(
        self,
        actual: np.ndarray,
        probabilities: np.ndarray,
        positive: int,
        row_weights: np.ndarray | None = None,
        decide: Callable[[np.ndarray], np.ndarray] = lambda each: each.argmax(axis=1),
    ) -> None:
        super().__init__(len(actual), row_weights)
        self.actual, self.probabilities, self.positive = actual, probabilities, positive
        self.names = tuple(metrics_for(probabilities.shape[1]))
        self.correct = (decide(probabilities) == actual) & np.isfinite(probabilities).all(axis=1)

    def recall(self, label: int) -> Any:
        return self.total(self.correct & (self.actual == label)) / self.total(self.actual == label)

    def mean_recall(self) -> Any:
        return _mean_of_defined(map(self.recall, np.unique(self.actual)))

    def f1(self) -> Any:
        found = 2 * self.total(self.correct & (self.actual == self.positive))
        return found / (found + self.total(~self.correct))

    def log_likelihoods(self) -> np.ndarray:
        given = self.probabilities[np.arange(len(self.actual)), self.actual]
        return np.log(np.maximum(np.where(self.actual >= 0, given, 0.0), SMALLEST_PROBABILITY))

    def auc(self) -> Any:
        """With more than two classes, the mean of each against the rest."""
        labels = range(self.probabilities.shape[1])
        return _mean_of_defined(map(self._auc, [self.positive] if len(labels) == 2 else labels))

    def _auc(self, label: int) -> Any:
        """The chance that a case of the class outscores one of another, with ties as half."""
        scores, is_own = self.probabilities[:, label], self.actual == label
        if is_own.all() or not is_own.any() or np.isnan(scores).any():
            return np.full(self.counts.shape[:-1], np.nan)
        others = np.flatnonzero(~is_own)[np.argsort(scores[~is_own])]
        mass = np.zeros((*self.counts.shape[:-1], len(others) + 1))
        np.cumsum(self.counts[..., others], axis=-1, out=mass[..., 1:])
        ends = (np.searchsorted(scores[others], scores[is_own], end) for end in ("left", "right"))
        below = sum(mass[..., end] for end in ends) / (2 * mass[..., -1:])
        own = self.counts[..., is_own]
        return (own * below).sum(axis=-1) / own.sum(axis=-1)


class Answers(Comparison):
    """Several labels that are each 0 or 1. Unknown (NaN) ones are not scored."""

    names = (*metrics_for(2), "f1", "exact_match")

    def __init__(
        self, actual: np.ndarray, probabilities: np.ndarray, row_weights: np.ndarray | None = None
    ) -> None:
        super().__init__(len(actual), row_weights)
        self.by_label: dict[int, Decisions] = {}
        self.correct, known = np.ones(len(actual), bool), ~np.isnan(actual)
        for at in np.flatnonzero(known.any(axis=0)):
            rows = known[:, at]
            yes, chances = actual[rows, at].astype(int), probabilities[rows, at]
            own = Decisions(yes, np.column_stack([1 - chances, chances]), 1, self.counts[..., rows])
            own.names += ("f1",)
            self.by_label[int(at)] = own
            self.correct[rows] &= own.correct

    @np.errstate(all="ignore")
    def value(self, name: str) -> Any:
        """But for the exact match, the mean over the labels for which it is defined."""
        if name == "exact_match":
            return super().value(name)
        return _mean_of_defined(own.value(name) for own in self.by_label.values())


def _mean_of_defined(values: Iterable[Any]) -> Any:
    stacked = np.array(list(values))
    return np.nansum(stacked, axis=0) / np.sum(~np.isnan(stacked), axis=0)
