"""Predicting several labels that are each yes or no: the graph gives a logit for each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ntc.diagnostics import InputError, listed
from ntc.ops.settings import Settings
from ntc.prepare.cases import Cases, joined_row_weights
from ntc.prepare.least_squares import fit_line
from ntc.prepare.preparation import Preparation
from ntc.prepare.source import Source
from ntc.tasks.losses import LOSSES, Loss
from ntc.tasks.regression import Regression
from ntc.tasks.scoring import Answers
from ntc.tasks.signal_features import sampled, summariser
from ntc.tasks.task import Columns, Task

THRESHOLD = 0.5


class MultiLabel(Task):
    activity = "Classifying"
    output_name = output_meaning = "probabilities"
    output_function = "predict_proba"

    def fit(self, cases: Cases, rows: np.ndarray, strict: bool) -> Preparation:
        spans = zip(self.preparation.targets, np.ptp(self.actual(cases)[rows], 0), strict=True)
        if strict and (constant := [name for name, span in spans if not span]):
            raise InputError(
                f"{listed(constant)} is always yes or always no in the training rows, so there is "
                "nothing to learn: leave it out of --target"
            )
        return self.preparation

    def training_targets(self, cases: Cases) -> np.ndarray:
        return self.actual(cases).astype(np.float32)

    def loss(self, settings: Settings, metric: str | None = None) -> Loss:
        return LOSSES["binary"]

    @property
    def output_names(self) -> Sequence[object]:
        return self.preparation.targets

    def write_predict(self, source: Source) -> None:
        preparation, arguments = self.preparation, self.preparation.arguments
        source.array("LABELS", preparation.targets)
        body = [f"logits = {preparation.forward_call}", "return np.exp(-np.logaddexp(0, -logits))"]
        summary = "The probability that each of LABELS holds, a row per case."
        source.function(f"predict_proba({arguments})", summary, body)
        body = [
            f"return (predict_proba({arguments.removesuffix('=None')}) > {THRESHOLD}).astype(int)"
        ]
        source.function(f"predict({arguments})", "1 or 0 for each of LABELS, a row per case.", body)

    def torch_link(self, outputs: Any) -> Any:
        return outputs.sigmoid()

    def describe_result(self) -> str:
        targets, arguments = self.preparation.targets, self.preparation.arguments
        return (
            f"It returns 1 for yes or 0 for no for each of {', '.join(targets)}, with shape "
            f"(cases, {len(targets)}). predict_proba({arguments.removesuffix('=None')}) returns "
            f"the probabilities of yes. {self.decision_rule()[0]}"
        )

    def formula_remarks(self) -> list[str]:
        return ["The sigmoid of each logit is that label's probability. It is predicted above 0."]

    def decision_rule(self) -> list[str]:
        return [f"Each label is predicted where its probability is above {THRESHOLD}."]

    def predict(self, model: Any, cases: Cases) -> np.ndarray:
        return cases.apply(model.predict_proba)

    def actual(self, cases: Cases) -> np.ndarray:
        """1, 0 or NaN, by case and label."""
        return np.asarray(cases.y, dtype=float)

    def columns(self, predicted: np.ndarray, cases: Cases, **forecast: Any) -> Columns:
        columns: Columns = [(cases.id_name, cases.ids)]
        for name, own in zip(self.preparation.targets, predicted.T, strict=True):
            columns += [(f"prediction_{name}", (own > THRESHOLD).astype(int)), (f"p_{name}", own)]
        return columns

    def baselines(self, fitted: Sequence[Cases], cases: Cases) -> dict[str, np.ndarray]:
        """Each label's share, and least squares on the 0s and 1s, held short of certainty."""
        found = Regression(replace(self.preparation, multi_label=False)).baselines(fitted, cases)
        doubt = 1 / (sum(map(len, fitted)) + 2)
        if fitted and self.preparation.signal:
            parts, features = sampled(fitted), summariser(self.preparation)
            x = np.concatenate([part.apply(features) for part in parts])
            y = np.concatenate([self.actual(part) for part in parts])
            spread = np.where(x.std(axis=0) > 1e-9, x.std(axis=0), np.inf)
            line = fit_line([(x / spread, y, joined_row_weights(parts))], has_ridge=True)
            found["features"] = line(cases.apply(features) / spread)[:, None]
        return {
            "majority" if name == "mean" else name: own[:, 0].clip(doubt, 1 - doubt)
            for name, own in found.items()
        }

    def compare(
        self, actual: np.ndarray, predicted: np.ndarray, row_weights: np.ndarray | None
    ) -> Answers:
        return Answers(actual, predicted, row_weights)

    def details(self, cases: Cases, predictions: dict[str, np.ndarray]) -> dict[str, Any]:
        answers = Answers(self.actual(cases), predictions["model"], cases.row_weights)
        targets = self.preparation.targets
        return {"targets": {targets[at]: own.metrics() for at, own in answers.by_label.items()}}
