"""Predictions set against the truth, in the terms that the metrics are written in."""

from collections.abc import Callable

import numpy as np

from ntc.tasks.metrics import METRICS, Metrics, metrics_for

SMALLEST_PROBABILITY = 1e-15


def finite(value: float | np.floating | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None


class Errors:
    """The last axis holds the targets. Unknown (NaN) targets are not scored."""

    @np.errstate(all="ignore")
    def __init__(
        self, actual: np.ndarray, predicted: np.ndarray, row_weights: np.ndarray | None = None
    ) -> None:
        row_weights = _relative(row_weights, len(actual))
        actual, predicted = (a.reshape(-1, a.shape[-1]) for a in (actual, predicted))
        known = ~np.isnan(actual)
        counts = known * row_weights.repeat(len(actual) // max(len(row_weights), 1))[:, None]
        self.counts, self.errors = counts, np.where(known, predicted - actual, 0.0)
        mean = np.nansum(counts * actual, axis=0) / counts.sum(axis=0)
        spread = (counts * np.where(known, actual - mean, 0.0) ** 2).sum(axis=0)
        varies = np.fmax.reduce(actual, initial=-np.inf) > np.fmin.reduce(actual, initial=np.inf)
        squares = (counts * self.errors**2).sum(axis=0)
        self.nmse = np.mean(squares / np.where(varies, spread, np.nan))
        """The mean squared error over the target's variance, averaged over the targets."""

    def mean(self, values: np.ndarray) -> float:
        return (self.counts * values).sum() / self.counts.sum()

    @np.errstate(all="ignore")
    def metrics(self, targets: str = "numbers") -> Metrics:
        suited = {name: each for name, each in METRICS.items() if each.targets == targets}
        return {name: finite(each.compute(self)) for name, each in suited.items()}


class Decisions:
    """`actual` holds class indices, with -1 for a class that the model does not have."""

    def __init__(
        self,
        actual: np.ndarray,
        probabilities: np.ndarray,
        positive: int,
        row_weights: np.ndarray | None = None,
        decide: Callable[[np.ndarray], np.ndarray] = lambda each: each.argmax(axis=1),
    ) -> None:
        self.actual, self.probabilities, self.positive = actual, probabilities, positive
        self.counts, self.classes = _relative(row_weights, len(actual)), probabilities.shape[1]
        self.correct = (decide(probabilities) == actual) & np.isfinite(probabilities).all(axis=1)
        self.recalls = {int(at): self.mean(self.correct, actual == at) for at in np.unique(actual)}

    def mean(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        return float(np.average(values[rows], weights=self.counts[rows]))

    def log_likelihoods(self) -> np.ndarray:
        given = self.probabilities[np.arange(len(self.actual)), self.actual]
        return np.log(np.maximum(np.where(self.actual >= 0, given, 0.0), SMALLEST_PROBABILITY))

    def auc(self) -> float | None:
        """With more than two classes, the mean of each against the rest."""
        scored = [self.positive] if self.classes == 2 else [at for at in self.recalls if at >= 0]
        found = (_auc(self.actual == at, self.probabilities[:, at], self.counts) for at in scored)
        areas = [area for area in found if area is not None]
        return float(np.mean(areas)) if areas else None

    def metrics(self) -> Metrics:
        suited = metrics_for(self.classes)
        return {name: finite(each.compute(self)) for name, each in suited.items()}


class Answers:
    """Several labels that are each 0 or 1. Unknown (NaN) ones are not scored."""

    def __init__(
        self, actual: np.ndarray, probabilities: np.ndarray, row_weights: np.ndarray | None = None
    ) -> None:
        counts, known = _relative(row_weights, len(actual)), ~np.isnan(actual)
        self.by_label: dict[int, Metrics] = {}
        wrong = np.zeros(len(actual), bool)
        for at in np.flatnonzero(known.any(axis=0)):
            rows = known[:, at]
            yes, chances = actual[rows, at].astype(int), probabilities[rows, at]
            own = Decisions(yes, np.column_stack([1 - chances, chances]), 1, counts[rows])
            found, missed = 2 * own.mean(own.correct * yes), own.mean(~own.correct)
            f1 = found / (found + missed) if found + missed else None
            self.by_label[int(at)] = own.metrics() | {"f1": f1}
            wrong[rows] |= ~own.correct
        self.exact_match = float(np.average(~wrong, weights=counts))

    def mean(self, metric: str) -> float | None:
        """Over the labels for which it is defined."""
        values = [value for own in self.by_label.values() if (value := own[metric]) is not None]
        return float(np.mean(values)) if values else None

    def metrics(self) -> Metrics:
        own = {name: each for name, each in METRICS.items() if each.targets == "several labels"}
        means = {name: self.mean(name) for name in metrics_for(2)}
        return means | {name: each.compute(self) for name, each in own.items()}


def _auc(is_positive: np.ndarray, scores: np.ndarray, row_weights: np.ndarray) -> float | None:
    """The chance that a positive case outscores a negative one, with ties as half."""
    if is_positive.all() or not is_positive.any() or np.isnan(scores).any():
        return None
    order = np.argsort(scores[~is_positive])
    positives, negatives = scores[is_positive], scores[~is_positive][order]
    mass = np.append(0, np.cumsum(row_weights[~is_positive][order]))
    below = mass[np.searchsorted(negatives, positives)]
    below += mass[np.searchsorted(negatives, positives, "right")]
    return float(np.average(below, weights=row_weights[is_positive]) / (2 * mass[-1]))


def _relative(row_weights: np.ndarray | None, count: int) -> np.ndarray:
    return np.ones(count) if row_weights is None else row_weights / row_weights.max()
