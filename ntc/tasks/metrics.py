"""Scores of predictions. One that is undefined is None."""

from collections.abc import Callable

import numpy as np

Metrics = dict[str, float | None]
SMALLEST_PROBABILITY = 1e-15


def finite(value: float | np.floating) -> float | None:
    return float(value) if np.isfinite(value) else None


def regression_metrics(
    actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None
) -> Metrics:
    """The last axis holds the targets. Unknown (NaN) targets are not scored.

    NMSE is the mean squared error over the target's variance, averaged over the targets.
    """
    weights = _relative(weights, len(actual))
    actual, predicted = (a.reshape(-1, a.shape[-1]) for a in (actual, predicted))
    known = ~np.isnan(actual)
    counts = known * weights.repeat(len(actual) // max(len(weights), 1))[:, None]
    with np.errstate(all="ignore"):
        errors = np.where(known, predicted - actual, 0.0)
        mean = np.nansum(counts * actual, axis=0) / counts.sum(axis=0)
        spread = (counts * np.where(known, actual - mean, 0.0) ** 2).sum(axis=0)
        varies = np.fmax.reduce(actual, initial=-np.inf) > np.fmin.reduce(actual, initial=np.inf)
        squares = (counts * errors**2).sum(axis=0)
        nmse = np.mean(squares / np.where(varies, spread, np.nan))
        return {
            "nmse": finite(nmse),
            "rmse": finite(np.sqrt(squares.sum() / counts.sum())),
            "mae": finite((counts * np.abs(errors)).sum() / counts.sum()),
            "r2": finite(1 - nmse),
        }


def classification_metrics(
    actual: np.ndarray,
    probabilities: np.ndarray,
    positive: int,
    weights: np.ndarray | None = None,
    decide: Callable[[np.ndarray], np.ndarray] = lambda each: each.argmax(axis=1),
) -> Metrics:
    """`actual` holds class indices, with -1 for a class that the model does not have.

    With more than two classes, the AUC is the mean of each against the rest.
    """
    classes, counts = probabilities.shape[1], _relative(weights, len(actual))

    def mean(values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        return float(np.average(values[rows], weights=counts[rows]))

    correct = (decide(probabilities) == actual) & np.isfinite(probabilities).all(axis=1)
    recalls = {int(at): mean(correct, actual == at) for at in np.unique(actual)}
    scored = [positive] if classes == 2 else [at for at in recalls if at >= 0]
    every_area = (auc(actual == at, probabilities[:, at], weights) for at in scored)
    areas = [area for area in every_area if area is not None]
    given = np.where(actual >= 0, probabilities[np.arange(len(actual)), actual], 0.0)
    metrics = {
        "accuracy": mean(correct),
        "auc": float(np.mean(areas)) if areas else None,
        "balanced_accuracy": float(np.mean(list(recalls.values()))),
        "log_loss": finite(-mean(np.log(np.maximum(given, SMALLEST_PROBABILITY)))),
    }
    if classes == 2:
        metrics |= {"sensitivity": recalls.get(positive), "specificity": recalls.get(1 - positive)}
    return metrics


def auc(
    is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> float | None:
    """The chance that a positive case outscores a negative one, with ties as half."""
    if is_positive.all() or not is_positive.any() or np.isnan(scores).any():
        return None
    weights = _relative(weights, len(scores))
    order = np.argsort(scores[~is_positive])
    positives, negatives = scores[is_positive], scores[~is_positive][order]
    mass = np.append(0, np.cumsum(weights[~is_positive][order]))
    below = mass[np.searchsorted(negatives, positives)]
    below += mass[np.searchsorted(negatives, positives, "right")]
    return float(np.average(below, weights=weights[is_positive]) / (2 * mass[-1]))


def _relative(weights: np.ndarray | None, count: int) -> np.ndarray:
    return np.ones(count) if weights is None else weights / weights.max()
