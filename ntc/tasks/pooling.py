"""Scores the predictions of several folds' models as if one model had made them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ntc.prepare.cases import BY_CASE, Cases
from ntc.tasks.assessment import Assessment, assess_beside
from ntc.tasks.classification import Classification
from ntc.tasks.scoring import Decisions
from ntc.tasks.task import Task


class HeldOut(NamedTuple):
    """Test cases without their inputs, and what a model and the baselines predict for them."""

    cases: Cases
    predicted: np.ndarray
    """Of classes, each row ends in the model's decision, since each fold has its own threshold."""
    baselines: dict[str, np.ndarray]

    @classmethod
    def of(
        cls,
        task: Task,
        predicted: np.ndarray,
        cases: Cases,
        baselines: dict[str, np.ndarray],
        whole: Task,
    ) -> "HeldOut":
        """In the terms of the `whole` data's task, which may have classes that the fold lacks."""
        if isinstance(task, Classification):
            labels = whole.preparation.labels
            places = np.array([labels.index(label) for label in task.preparation.labels])
            spread = np.eye(len(labels))[places]
            predicted = np.column_stack([predicted @ spread, places[task.decide(predicted)]])
            baselines = {name: own @ spread for name, own in baselines.items()}
        bare = replace(cases, values=np.empty((len(cases), 0)), words={}, naive={}, covariates=None)
        return cls(bare, predicted, baselines)

    @classmethod
    def pooled(cls, folds: Sequence["HeldOut"]) -> "HeldOut":
        """With what all the folds have."""
        first, fields = folds[0], dict[str, Any]()
        for name in BY_CASE:
            arrays = [getattr(fold.cases, name) for fold in folds]
            fields[name] = None if any(own is None for own in arrays) else np.concatenate(arrays)
        baselines = {
            name: np.concatenate([fold.baselines[name] for fold in folds])
            for name in first.baselines
            if all(name in fold.baselines for fold in folds)
        }
        predicted = np.concatenate([fold.predicted for fold in folds])
        return cls(replace(first.cases, **fields), predicted, baselines)

    def assessed(self, whole: Task, ordered: bool) -> Assessment:
        task = _Decided(whole.preparation) if isinstance(whole, Classification) else whole
        return assess_beside(task, self.predicted, self.baselines, self.cases, ordered)

    def outputs(self, whole: Task) -> np.ndarray:
        """As `whole.predict` would give them."""
        return self.predicted[:, :-1] if isinstance(whole, Classification) else self.predicted


class _Decided(Classification):
    """For probabilities that are followed by the decision."""

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities[:, -1].astype(int)

    def compare(
        self, actual: np.ndarray, predicted: np.ndarray, row_weights: np.ndarray | None
    ) -> Decisions:
        own = predicted[:, :-1], self.preparation.positive, row_weights
        return Decisions(actual, *own, lambda _: self.decide(predicted))
