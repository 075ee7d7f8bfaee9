"""A source's cases, whole and in three parts, and their preparation for a trainer."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ntc.data.columns.targets import has_target
from ntc.diagnostics import InputError
from ntc.ir import Signature
from ntc.ops.settings import SETTINGS
from ntc.prepare.cases import Cases, joined_row_weights
from ntc.prepare.design_effect import design_effect
from ntc.prepare.preparation import Preparation
from ntc.prepare.prepared import Part, Prepared
from ntc.tasks.assessment import Assessment, assess, assess_beside, unassessed
from ntc.tasks.direct import DirectForecasting
from ntc.tasks.forecasting import Forecasting
from ntc.tasks.lookup import task_of
from ntc.tasks.task import Task


class Reading(NamedTuple):
    """All cases of a source, before they are split."""

    cases: Cases
    preparation: Preparation
    """The inputs and targets by name, with nothing fitted yet."""
    classes: bool = False
    """Whether the targets are labels."""
    parts: np.ndarray | None = None
    """`train`, `valid` or `test` for each case, where the data says so."""
    ordered: bool = False
    starts: np.ndarray | None = None
    """For cases cut from long records, where each starts, in case lengths."""
    units: np.ndarray | None = None
    """A number that the cases of a group, and the copies of a case, share."""
    is_private: bool = False
    """Whether nothing else holds the values. `take` then reuses their memory, and spoils these."""

    def take(self, rows: np.ndarray) -> "Reading":
        parts, starts, units = (
            None if own is None else own[rows] for own in (self.parts, self.starts, self.units)
        )
        # A few cases should not keep the memory of all.
        rows = np.arange(len(self.cases))[rows]
        moves = self.is_private and 2 * len(rows) > len(self.cases)
        cases = self.cases.move(rows) if moves else self.cases.take(rows)
        return self._replace(cases=cases, parts=parts, starts=starts, units=units)


@dataclass(frozen=True)
class Dataset:
    train: Cases
    valid: Cases
    test: Cases
    preparation: Preparation
    """All of the preparation but the scaling, which a grammar chooses."""
    ordered: bool = False
    notes: list[str] = field(default_factory=list)
    wild_test_rows: tuple[int, ...] = ()
    """The test cases that hold a gross outlier. They are scored like any other."""
    units: np.ndarray | None = None
    """For the `fitted` cases, a number that a group, or the copies of a case, share."""
    valid_is_given: bool = False
    avoids_leaks: bool = True
    keeps_scaling: bool = False
    """Whether the preparation is a stored model's, scaling included."""

    @property
    def signature(self) -> Signature:
        cases, has_classes = sum(map(len, self.fitted)), bool(self.preparation.labels)
        return replace(self.preparation.signature, cases=cases, has_classes=has_classes)

    @property
    def task(self) -> Task:
        return task_of(self.preparation)

    @property
    def fitted(self) -> tuple[Cases, Cases]:
        """The parts that a model may learn from."""
        return self.train, self.valid

    @cached_property
    def digest(self) -> str:
        """A hash of the values as read and split, whatever the file's name or spelling.

        Runs store it, so it takes in plain values only, and no class's `repr`.
        """
        digest = hashlib.sha256()

        def take(*values: object) -> None:
            digest.update(json.dumps(values, default=str).encode())

        take([(each.name, each.lag) for each in self.signature.features], self.preparation.targets)
        parts = [self.train, self.valid, self.test]
        if self.preparation.multi_label:
            take("multi-label")
        if covariates := self.signature.covariates:
            take([each.name for each in covariates])
        for part in (*parts, *(each.covariates for each in parts if each.covariates is not None)):
            take(part.values.shape, {int(at): list(words) for at, words in part.words.items()})
            for array in (part.values, part.y, part.row_weights):
                if array is not None and array.dtype == object:
                    take(array.tolist())
                elif array is not None:
                    digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def prepare(self, scale: str = "standard") -> Prepared:
        if scale not in (words := SETTINGS["scale"].words):
            raise InputError(f"`scale` is one of {', '.join(words)}, not `{scale}`")
        preparation = self.preparation
        if not self.keeps_scaling:
            preparation = self.task.fit_scaling(self.fitted, scale)
        if preparation.direct:
            return DirectForecasting(preparation).training_data(self.fitted)
        train, valid = _prepared(self.fitted, preparation)
        train, valid = _weighted(train, valid, joined_row_weights(self.fitted))
        prepared = Prepared(preparation, train, valid, self.ordered, self.units)
        if not self.avoids_leaks:
            return prepared
        effect = design_effect(prepared)
        return replace(prepared, valid_is_given=self.valid_is_given, design_effect=effect)

    @cached_property
    def signal_baselines(self) -> dict[str, np.ndarray] | None:
        """For the test cases of a classifier. A timed run pays for them before its search ends."""
        if self.preparation.signal and self.preparation.classifies and len(self.test):
            return self.task.baselines(self.fitted, self.test)
        return None

    def test_predictions(self, model: Any, task: Task) -> np.ndarray:
        """The last model's are kept, since its scores, its charts and a fold each need them."""
        if not self._predicted or self._predicted[0] is not model:
            self._predicted[:] = model, task.predict(model, self.test)
        return self._predicted[1]

    @cached_property
    def _predicted(self) -> list[Any]:
        return []

    def assess(self, model: Any, preparation: Preparation) -> Assessment:
        """Score a model on the test cases, beside the baselines."""
        task, found = task_of(preparation), unassessed()
        test = self.test
        if len(test):
            predicted = self.test_predictions(model, task)
            if (others := self.signal_baselines) is not None:
                found = assess_beside(task, predicted, others, test, self.ordered)
            else:
                found = assess(task, predicted, test, self.fitted, self.ordered)
        if isinstance(task, DirectForecasting):
            found["bands"] = task.calibrate(model, self.fitted, test)
        return found

    def with_test_rows(self, preparation: Preparation) -> Prepared:
        """For a last refit after scoring, so that forecasts past the end use the newest rows."""
        parts = [self.train, self.valid]
        if len(self.test):
            parts.append(self.test.take(has_target(task_of(preparation).actual(self.test)[:, 0])))
        if preparation.direct:
            return DirectForecasting(DirectForecasting(preparation).refitted(parts)).training_data(
                parts
            )
        *earlier, last = _prepared(parts, preparation)
        train = Part(np.concatenate([p.x for p in earlier]), np.concatenate([p.y for p in earlier]))
        train, last = _weighted(train, last, joined_row_weights(parts))
        return Prepared(Forecasting(preparation).refitted(parts), train, last, self.ordered)


def _weighted(train: Part, valid: Part, row_weights: np.ndarray | None) -> tuple[Part, Part]:
    if row_weights is None:
        return train, valid
    first, second = np.split((row_weights / row_weights.mean()).astype(np.float32), [len(train)])
    return replace(train, row_weights=first), replace(valid, row_weights=second)


def _prepared(parts: Sequence[Cases], preparation: Preparation) -> list[Part]:
    """Their inputs lie in one array, so that a trainer needs no copy to join them."""
    ends, task = np.cumsum([len(part) for part in parts]), task_of(preparation)
    x = np.empty((ends[-1], *preparation.signature.input), dtype=np.float32)
    try:
        with np.errstate(over="raise"):
            return list(map(task.prepared, parts, np.split(x, ends[:-1])))
    except FloatingPointError:
        raise InputError("the data has values too large to train on unscaled") from None
