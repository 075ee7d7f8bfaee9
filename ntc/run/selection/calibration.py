"""A regression's prediction interval: the conformal quantile of errors on rows held out of fits."""

from math import log2

import numpy as np

from ntc.data.dataset import Dataset
from ntc.emit.evaluation import apply, evaluate_tree
from ntc.prepare.band import Band
from ntc.prepare.cases import evenly, joined_row_weights
from ntc.run.model import Model
from ntc.tasks.intervals import BAND_LEVEL, half_width
from ntc.tasks.losses import Loss

MOST_ROWS = 2000
FOLDS, FOLDS_IN_TIME = 20, 5
MOST_WEIGHTS, MOST_VALUES = 250, 1 << 22
"""In the Jacobian. Past either, every row is taken to have the same leverage."""
RIDGE = 1e-7
"""On slopes of length 1, for weights that only one fold can tell apart."""
CHOICE_COST = 2
"""Further degrees of freedom for each one, as a search chose the tree's form on the same rows."""
SMALL_QUANTILE = 0.01


def network_band(
    model: Model, dataset: Dataset, loss: Loss, rows: np.ndarray, outputs: np.ndarray
) -> Band | None:
    """From the outputs that the search's weights gave for the fitted `rows` that they held out."""
    actual, row_weights = _targets(model, dataset), joined_row_weights(dataset.fitted)
    predicted = _in_units(model, outputs)
    shares = None if row_weights is None else row_weights[rows]
    return _band(actual, loss, predicted, actual[rows] - predicted, shares)


@np.errstate(all="ignore")
def tree_band(model: Model, dataset: Dataset, loss: Loss, was_searched: bool) -> Band | None:
    """A tree is fitted on all rows, so its fits without each fold are worked out from slopes."""
    actual, row_weights = _targets(model, dataset), joined_row_weights(dataset.fitted)
    count, first = len(actual), len(dataset.train)
    rows = np.sort(np.random.default_rng(0).permutation(count)[:MOST_ROWS])
    prepare = model.preparation.source().load().prepare
    parts = dataset.train.take(rows[rows < first]), dataset.valid.take(rows[rows >= first] - first)
    x = np.concatenate([part.apply(prepare) for part in parts if len(part)], dtype=float)
    shares = None if row_weights is None else row_weights[rows]
    weights, outputs = len(model.weights), model.preparation.outputs
    if 0 < weights <= MOST_WEIGHTS and weights * len(x) * outputs <= MOST_VALUES:
        from ntc.train.trees.laws.slopes import linearised  # its package loads numba

        found = linearised(model.graph, np.array([model.weights], float), x, range(weights))[0].T
        predicted = _in_units(model, found[..., -1])
        spreads = _spreads(actual, loss, predicted)
        deviations = _spreads(actual, loss, actual).mean(0) / np.fmax(actual.std(0), 1e-300)
        roots = deviations / spreads * (1 if shares is None else np.sqrt(shares)[:, None])
        scale = model.preparation.target_scaling.arrays()[1]
        slopes = np.nan_to_num(found[..., :-1] * (scale * roots)[..., None], posinf=0, neginf=0)
        folds, unseen = _folds(dataset, rows)
        errors = (actual[rows] - predicted) * roots
        is_known = loss.is_built_in and len(rows) == count
        ridges = _ridges(slopes, errors, np.array(model.weights)) if is_known else 0.0
        errors, freedom = _left_out(slopes, errors, folds, unseen, ridges)
        errors /= roots
    else:
        predicted = _in_units(model, evaluate_tree(model.graph, model.weights, x))
        errors = (actual[rows] - predicted) / max(1 - weights / actual.size, 0.0)
        freedom = weights
    luck = 1 + was_searched * CHOICE_COST * freedom / actual.size
    return _band(actual, loss, predicted, errors * luck, shares)


def _folds(dataset: Dataset, rows: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's fold, and for how many independent fitted rows each of `rows` stands."""
    count = sum(map(len, dataset.fitted))
    if dataset.ordered:
        return rows * FOLDS_IN_TIME // count, 1.0
    if dataset.units is not None:
        return dataset.units[rows] % FOLDS, 1.0
    return np.arange(len(rows)) % FOLDS, count / len(rows)


def _ridges(slopes: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Whatever the trainer, a weight's ridge is what balances the errors' pull on it."""
    return np.nan_to_num(np.tensordot(errors, slopes, 2) / weights, posinf=0, neginf=0).clip(0)


def _left_out(
    slopes: np.ndarray,
    errors: np.ndarray,
    folds: np.ndarray,
    factor: float,
    ridges: np.ndarray | float,
) -> tuple[np.ndarray, float]:
    """The errors after a Gauss-Newton step to the fit without each one's fold, and its freedom.

    That is exact for a linear model. `slopes` is (rows, targets, weights).
    """
    lengths = np.sqrt(np.square(slopes).sum(axis=(0, 1)))
    lengths[lengths == 0] = 1
    slopes, size = slopes / lengths, len(lengths)
    flat, found = slopes.reshape(-1, size), errors.copy()
    squares = factor * flat.T @ flat
    whole = squares + np.diag(RIDGE + np.fmin(ridges / lengths**2, 1 / RIDGE))
    for fold in np.unique(folds):
        own, misses = slopes[folds == fold].reshape(-1, size), errors[folds == fold]
        step = np.linalg.solve(whole - own.T @ own, own.T @ np.nan_to_num(misses.ravel()))
        found[folds == fold] += (own @ step).reshape(misses.shape)
    return found, float(np.trace(np.linalg.solve(whole, squares)))


def _band(
    actual: np.ndarray,
    loss: Loss,
    predicted: np.ndarray,
    errors: np.ndarray,
    row_weights: np.ndarray | None,
) -> Band | None:
    sizes = np.abs(errors) / _spreads(actual, loss, predicted)
    sizes = np.nan_to_num(sizes, nan=np.inf, posinf=np.inf)
    sizes = sizes[evenly(len(sizes), len(sizes), row_weights)]
    widths = [width for own in sizes.T if (width := half_width(own)) is not None]
    if len(widths) < actual.shape[1]:
        return None
    power, non_negative = _power(loss), tuple((actual.min(axis=0) >= 0).tolist())
    return Band(BAND_LEVEL, tuple(widths), non_negative, power, _small(actual) if power else ())


def _power(loss: Loss) -> float:
    """Of the value, with which the loss takes the noise to grow."""
    if not loss.deviation:
        return 0.0
    low, high = apply(loss.deviation_operator, [np.array([1e6, 2e6])])
    return round(log2(high / low), 2)


def _small(actual: np.ndarray) -> tuple[float, ...]:
    """For each target, a size that gives a prediction of 0 a spread too."""
    sizes = (np.abs(own[own != 0]) for own in actual.T)
    return tuple(float(np.quantile(own, SMALL_QUANTILE)) if len(own) else 1.0 for own in sizes)


def _spreads(actual: np.ndarray, loss: Loss, predicted: np.ndarray) -> np.ndarray:
    if not (power := _power(loss)):
        return np.ones_like(predicted)
    return (np.abs(predicted) + _small(actual)) ** power


def _targets(model: Model, dataset: Dataset) -> np.ndarray:
    return np.concatenate([model.task.actual(part)[:, 0] for part in dataset.fitted])


def _in_units(model: Model, outputs: np.ndarray) -> np.ndarray:
    preparation = model.preparation
    return preparation.target_bounds.apply(preparation.target_scaling.undo(outputs))
