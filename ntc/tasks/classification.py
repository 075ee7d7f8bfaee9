"""Predicting a label: the graph gives a logit for each class."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from types import ModuleType
from typing import Any

import numpy as np

from ntc.diagnostics import InputError, listed
from ntc.ops.settings import Settings
from ntc.prepare.cases import Cases, joined_row_weights, random_share
from ntc.prepare.least_squares import Line
from ntc.prepare.logistic import FEW_ROWS, fit_logistic
from ntc.prepare.preparation import Preparation
from ntc.prepare.source import Source
from ntc.prepare.steps.encoder import cell_category, cell_text
from ntc.tasks.losses import LOSSES, Loss
from ntc.tasks.scoring import Decisions
from ntc.tasks.signal_features import sampled, summariser
from ntc.tasks.task import Columns, Task
from ntc.tasks.thresholds import positive_class, refuse_near_tie

MOST_CLASSES = 1000
FEW_SIGNALS = 150
"""With more, one fold chooses the ridge of their baseline."""
MOST_LINEAR_WEIGHTS = 4000
LINEAR_EFFORT, LEAST_LINEAR_ROWS = 3_000_000, 4000
"""The linear baseline is fitted on a sample, whose rows times the weights come to this effort."""

_PREDICT_PROBA = '''\
def predict_proba({0.arguments}):
    """The probability of each of LABELS, a row per case."""
    logits = {0.forward_call}
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)'''


class Classification(Task):
    activity = "Classifying"
    output_name = output_meaning = "probabilities"
    output_function = "predict_proba"

    def fit(self, cases: Cases, rows: np.ndarray, strict: bool) -> Preparation:
        counts = Counter(np.asarray(cases.y)[rows].tolist())
        labels = sorted(counts)
        if len(labels) == 1:
            raise InputError(
                f"the training cases have one class only, `{labels[0]}`: a classifier needs two"
            )
        if len(labels) > MOST_CLASSES or (len(rows) > 20 and 2 * len(labels) > len(rows) + 10):
            raise InputError(
                f"`{self.preparation.targets[0]}` has {len(labels):,} different labels in "
                f"{len(rows):,} cases, such as {listed(labels, 3)}: too many for classes. "
                "Name another column with --target"
            )
        positive = positive_class(labels, [counts[c] for c in labels]) if len(labels) == 2 else 1
        return replace(self.preparation, labels=tuple(labels), positive=positive)

    def with_positive(
        self, label: str | None, fitted: Sequence[Cases], needed: bool
    ) -> Preparation:
        """With the positive class that the user names. One that is `needed` is never a toss-up."""
        labels = self.preparation.labels
        if label is None:
            if needed:
                indices = np.concatenate([self.actual(part) for part in fitted])
                refuse_near_tie(labels, np.bincount(indices).tolist())
            return self.preparation
        words = [cell_text(each) for each in labels]
        alike = [word for word in words if word.casefold() == cell_text(label).casefold()]
        with suppress(ValueError):
            word = alike[0] if len(alike) == 1 else cell_category(label, ".", words, ())
            return replace(self.preparation, positive=words.index(word or ""))
        raise InputError(f"--positive: there is no label `{label}`, only {listed(words)}")

    def training_targets(self, cases: Cases) -> np.ndarray:
        return self.actual(cases)

    def loss(self, settings: Settings, metric: str | None = None) -> Loss:
        return LOSSES["log"]

    @property
    def output_names(self) -> Sequence[object]:
        return self.preparation.labels

    def write_predict(self, source: Source) -> None:
        source.array("LABELS", self.preparation.labels)
        source.functions.append(_PREDICT_PROBA.format(self.preparation))
        arguments, summary = self.preparation.arguments, "The most probable label of each case."
        scores = f"predict_proba({arguments.removesuffix('=None')})"
        if class_weights := self.preparation.class_weights:
            summary = "The label of each case whose probability times its class weight is highest."
            scores = f"({scores} * {source.array('CLASS_WEIGHTS', class_weights)})"
        body = [f"return LABELS[{scores}.argmax(axis=1)]"]
        source.function(f"predict({arguments})", summary, body)

    def torch_link(self, outputs: Any) -> Any:
        return outputs.softmax(dim=1)

    def describe_result(self) -> str:
        labels = ", ".join(map(repr, self.preparation.labels))
        returns = f"It returns {self.preparation.targets[0]} for each case, one of {labels}."
        arguments = self.preparation.arguments.removesuffix("=None")
        order = f"predict_proba({arguments}) returns their probabilities in that order."
        return " ".join([returns, order, *self.decision_rule()])

    def formula_remarks(self) -> list[str]:
        if not self.preparation.class_weights:
            return ["The largest logit is the prediction, and their softmax the probabilities."]
        factors = ", ".join(map(repr, self.preparation.class_weights))
        return [
            "The softmax of the logits gives the probabilities. The prediction is the class",
            f"whose probability is highest once they are multiplied by {factors}.",
        ]

    def decision_rule(self) -> list[str]:
        if len(factors := self.preparation.class_weights) == 2:
            positive = self.preparation.positive
            nearer_end = Decimal(f"{min(factors) / sum(factors):.4g}")
            threshold = nearer_end if factors[positive] == max(factors) else 1 - nearer_end
            label = self.preparation.labels[positive]
            return [f"The prediction is {label!r} where its probability is above {threshold}."]
        shown = ", ".join(f"{each:.4g}" for each in factors)
        rule = f"The prediction is the likeliest label with the probabilities times {shown}."
        return [rule] if factors else []

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Each case's prediction, as an index into the labels."""
        return (probabilities * (self.preparation.class_weights or 1)).argmax(axis=1)

    def predict(self, model: Any, cases: Cases) -> np.ndarray:
        return cases.apply(model.predict_proba)

    def actual(self, cases: Cases) -> np.ndarray:
        """Each case's index into the labels, with -1 for a label that training did not see."""
        places = {label: at for at, label in enumerate(self.preparation.labels)}
        return np.array([places.get(label, -1) for label in np.asarray(cases.y).tolist()], np.int64)

    def columns(self, predicted: np.ndarray, cases: Cases, **forecast: Any) -> Columns:
        labels = np.array(self.preparation.labels, dtype=object)
        return [
            (cases.id_name, cases.ids),
            ("prediction", labels[self.decide(predicted)]),
            *zip((f"p_{label}" for label in labels), predicted.T, strict=True),
        ]

    def baselines(self, fitted: Sequence[Cases], cases: Cases) -> dict[str, np.ndarray]:
        if not fitted:
            return {}
        indices = np.concatenate([self.actual(part) for part in fitted])
        shares = np.bincount(indices, joined_row_weights(fitted), self.preparation.outputs)
        predictions = {"majority": np.tile(shares / shares.sum(), (len(cases), 1))}
        weights = self.preparation.signature.inputs * self.preparation.outputs
        if self.preparation.is_table and weights <= MOST_LINEAR_WEIGHTS:
            most = max(LEAST_LINEAR_ROWS, LINEAR_EFFORT // max(weights, 100))
            predictions["linear"] = cases.apply(self._linear_model(fitted, most).predict_proba)
        if self.preparation.signal:
            parts, features = sampled(fitted), summariser(self.preparation)
            line = self._logistic(parts, features)
            predictions["features"] = softmax(line(cases.apply(features)))
        return predictions

    def _linear_model(self, fitted: Sequence[Cases], most_rows: int) -> ModuleType:
        """Logistic regression on the model's own inputs, with the same code around it."""
        parts = random_share(fitted, most_rows / sum(map(len, fitted)))
        return self.model(self._logistic(parts, self.preparation.source().load().prepare))

    def _logistic(self, parts: Sequence[Cases], inputs: Callable[..., np.ndarray]) -> Line:
        x = np.concatenate([part.apply(inputs) for part in parts], dtype=float)
        indices = np.concatenate([self.actual(part) for part in parts])
        few = FEW_SIGNALS if self.preparation.signal else FEW_ROWS
        return fit_logistic(x, indices, joined_row_weights(parts), self.preparation.outputs, few)

    def compare(
        self, actual: np.ndarray, predicted: np.ndarray, row_weights: np.ndarray | None
    ) -> Decisions:
        positive = self.preparation.positive
        return Decisions(actual, predicted, positive, row_weights, self.decide)

    def for_baselines(self) -> Task:
        """A baseline predicts its most probable label."""
        return Classification(replace(self.preparation, class_weights=()))

    def details(self, cases: Cases, predictions: dict[str, np.ndarray]) -> dict[str, Any]:
        labels, actual = self.preparation.labels, self.actual(cases)
        pairs = (actual * len(labels) + self.decide(predictions["model"]))[actual >= 0]
        counts = np.bincount(pairs, minlength=len(labels) ** 2).reshape(len(labels), -1)
        positive = labels[self.preparation.positive] if len(labels) == 2 else None
        return {"confusion": counts.tolist(), "positive": positive}


def softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
