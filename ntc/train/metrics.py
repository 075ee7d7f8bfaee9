"""Scores of predictions. One that is undefined is None."""

import numpy as np

Metrics = dict[str, float | None]
SMALLEST_PROBABILITY = 1e-15


def finite(value: float | np.floating) -> float | None:
    return float(value) if np.isfinite(value) else None


def regression_metrics(actual: np.ndarray, predicted: np.ndarray) -> Metrics:
    """The last axis holds the targets. Unknown (NaN) targets are not scored.

    NMSE is the mean squared error over the target's variance, averaged over the targets.
    """
    actual, predicted = (a.reshape(-1, a.shape[-1]) for a in (actual, predicted))
    known = ~np.isnan(actual)
    counts = known.sum(axis=0)
    with np.errstate(all="ignore"):
        errors = np.where(known, predicted - actual, 0.0)
        centred = np.where(known, actual - np.nansum(actual, axis=0) / counts, 0.0)
        varies = np.fmax.reduce(actual, initial=-np.inf) > np.fmin.reduce(actual, initial=np.inf)
        nmse = np.mean((errors**2).sum(axis=0) / np.where(varies, (centred**2).sum(axis=0), np.nan))
        return {
            "nmse": finite(nmse),
            "rmse": finite(np.sqrt((errors**2).sum() / counts.sum())),
            "mae": finite(np.abs(errors).sum() / counts.sum()),
            "r2": finite(1 - nmse),
        }


def classification_metrics(actual: np.ndarray, probabilities: np.ndarray, positive: int) -> Metrics:
    """`actual` holds class indices, with -1 for a class that the model does not have.

    With more than two classes, the AUC is the mean of each against the rest.
    """
    classes = probabilities.shape[1]
    correct = (probabilities.argmax(axis=1) == actual) & np.isfinite(probabilities).all(axis=1)
    recalls = {int(at): float(correct[actual == at].mean()) for at in np.unique(actual)}
    scored = [positive] if classes == 2 else [at for at in recalls if at >= 0]
    areas = [area for at in scored if (area := auc(actual == at, probabilities[:, at])) is not None]
    given = np.where(actual >= 0, probabilities[np.arange(len(actual)), actual], 0.0)
    metrics = {
        "accuracy": float(correct.mean()),
        "auc": float(np.mean(areas)) if areas else None,
        "balanced_accuracy": float(np.mean(list(recalls.values()))),
        "log_loss": finite(-np.log(np.maximum(given, SMALLEST_PROBABILITY)).mean()),
    }
    if classes == 2:
        metrics |= {"sensitivity": recalls.get(positive), "specificity": recalls.get(1 - positive)}
    return metrics


def auc(is_positive: np.ndarray, scores: np.ndarray) -> float | None:
    """The chance that a positive case outscores a negative one, with ties as half."""
    positives, negatives = scores[is_positive], np.sort(scores[~is_positive])
    if not len(positives) or not len(negatives) or np.isnan(scores).any():
        return None
    below = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / (2 * len(negatives)))
