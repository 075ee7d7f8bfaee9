"""Simple models to set a score beside."""

from collections.abc import Iterator
from types import ModuleType

import numpy as np

from ntc.data.dataset import Dataset, class_indices
from ntc.prepare.cases import Cases
from ntc.prepare.fitting import first_steps, fit_scaling, wrapper

MOST_LINEAR_INPUTS = 2000


def baseline_predictions(dataset: Dataset, cases: Cases) -> dict[str, np.ndarray]:
    """By name: predictions for `cases`, or the probabilities of their classes."""
    form, fitted = dataset.preparation, (dataset.train, dataset.valid)
    if form.labels:
        indices = np.concatenate([class_indices(part, form) for part in fitted])
        shares = np.bincount(indices, dataset.row_weights, form.outputs)
        return {"majority": np.tile(shares / shares.sum(), (len(cases), 1))}
    predictions = naive_forecasts(cases)
    if not form.forecast:
        targets = np.concatenate([first_steps(part, form) for part in fitted])
        mean = np.average(targets, axis=0, weights=dataset.row_weights)
        predictions["mean"] = np.tile(mean, (len(cases), 1))
    if np.prod(form.signature.input) <= MOST_LINEAR_INPUTS:
        predictions["linear"] = cases.apply(linear_model(dataset).predict)
    return predictions


def naive_forecasts(cases: Cases) -> dict[str, np.ndarray]:
    """Those that reach back far enough for every case."""
    return {name: values for name, values in cases.naive.items() if not np.isnan(values).any()}


def linear_model(dataset: Dataset) -> ModuleType:
    """Least squares on the model's own inputs, rolled forward by the same code."""
    fitted = (dataset.train, dataset.valid)
    preparation = fit_scaling(dataset.preparation, fitted, "standard")
    prepare = wrapper(preparation).prepare

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for part in fitted:
            y = first_steps(part, preparation) - preparation.target_offset
            y = y / preparation.target_scale
            roots = np.ones(len(y)) if part.row_weights is None else np.sqrt(part.row_weights)
            for batch in part.batches():
                own = roots[: len(batch), None]
                yield own * _with_constant(prepare(batch)), own * y[: len(batch)]
                y, roots = y[len(batch) :], roots[len(batch) :]

    size = int(np.prod(preparation.signature.input)) + 1
    gram, moments = np.zeros((size, size)), np.zeros((size, preparation.outputs))
    for x, y in blocks():
        gram += x.T @ x
        moments += x.T @ y
    weights = np.linalg.pinv(gram, rcond=1e-13, hermitian=True) @ moments
    return wrapper(preparation, lambda x: _with_constant(x) @ weights)


def _with_constant(x: np.ndarray) -> np.ndarray:
    return np.column_stack([x.reshape(len(x), -1), np.ones(len(x))])
