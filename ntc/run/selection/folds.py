"""A tree's probabilities for cases that its weights were not fitted on."""

from dataclasses import replace
from math import inf

import numpy as np

from ntc.data.dataset import Dataset
from ntc.prepare.prepared import Part, Prepared
from ntc.run.model import Model
from ntc.space import Candidate
from ntc.train.evaluator import Evaluator
from ntc.train.trainer import Terms
from ntc.train.tuning.held_out import held_out_folds

FOLDS = 5


class Folds:
    """Where the cases allow no folds, the validation cases are the only one."""

    def __init__(self, dataset: Dataset, prepared: Prepared, scale: str, terms: Terms) -> None:
        folds = held_out_folds(prepared, FOLDS, most_cases=inf)
        self.cases = np.concatenate(folds)
        """Positions among the fitted cases, fold by fold."""
        self._parts = dataset.fitted
        self._folds = [
            (held, Evaluator({scale: _without(prepared, held)}, terms)) for held in folds
        ]

    def probabilities(self, tree: Candidate, model: Model, seed: int) -> np.ndarray:
        """For `cases`. Each refit starts at the model's weights, so a few steps are enough."""
        found, first = [], len(self._parts[0])
        for held, evaluator in self._folds:
            fit = evaluator(tree._replace(inherited=list(model.weights)), seed)
            refitted = model.changed(weights=fit.weights) if fit.score < inf else model
            rows = held[held < first], held[held >= first] - first
            for part, own in zip(self._parts, rows, strict=True):
                found += [part.take(own).apply(refitted.predict_proba)] if len(own) else []
        return np.concatenate(found)


def mean_of_logits(members: list[np.ndarray]) -> np.ndarray:
    """A committee's probabilities, from those of its trees."""
    means = np.exp(np.log(np.maximum(members, 1e-300, dtype=float)).mean(axis=0))
    return means / means.sum(axis=1, keepdims=True)


def _without(prepared: Prepared, held: np.ndarray) -> Prepared:
    x, y, row_weights = (
        None if own is None else np.delete(own, held, axis=0)
        for own in (prepared.inputs, prepared.targets, prepared.row_weights)
    )
    assert x is not None
    assert y is not None
    return replace(prepared, train=Part(x, y, row_weights), valid=Part(x[:0], y[:0]), groups=None)
