"""Predicting quantities: the graph gives each target, scaled."""

from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from ntc.diagnostics import InputError, listed
from ntc.ir import Feature
from ntc.ops.settings import Settings, setting
from ntc.prepare.cases import Cases, joined_row_weights
from ntc.prepare.fitting import fit_input_scaling
from ntc.prepare.least_squares import fit_line
from ntc.prepare.preparation import Preparation
from ntc.prepare.source import Source
from ntc.prepare.steps.scaling import Scaling
from ntc.tasks.losses import LOSSES, Loss
from ntc.tasks.metrics import METRICS
from ntc.tasks.scoring import Errors
from ntc.tasks.task import Columns, Task

MOST_LINEAR_INPUTS = 2000


class Regression(Task):
    activity = "Predicting"
    output_name, output_meaning = "y", "values in the units of the data"

    def fit(self, cases: Cases, rows: np.ndarray, strict: bool) -> Preparation:
        spans = zip(self.preparation.targets, np.ptp(self.actual(cases)[rows, 0], 0), strict=True)
        if strict and (constant := [name for name, span in spans if not span]):
            raise InputError(
                f"the target {listed(constant)} is constant in the training rows (one value or "
                "one class only), so there is nothing to learn"
            )
        return self.preparation

    def fit_scaling(self, parts: Sequence[Cases], method: str) -> Preparation:
        scaling = Scaling.fit((self.actual(part)[:, 0] for part in parts), method)
        return fit_input_scaling(replace(self.preparation, target_scaling=scaling), parts, method)

    def training_targets(self, cases: Cases) -> np.ndarray:
        return self.preparation.target_scaling.apply(self.actual(cases)[:, 0]).astype(np.float32)

    def loss(self, settings: Settings, metric: str | None = None) -> Loss:
        followed = metric and "loss" not in settings and METRICS[metric].loss
        return LOSSES[followed or setting(settings, "loss")]

    @property
    def output_names(self) -> Sequence[object]:
        return self.preparation.targets

    def write_predict(self, source: Source) -> None:
        preparation = self.preparation
        body = [
            f"y = {preparation.target_scaling.numpy_undo(source, preparation.forward_call)}",
            *self._limiting(source),
            "return y[:, 0]" if self.preparation.outputs == 1 else "return y",
        ]
        summary = "The prediction for each case, in the target's units."
        source.function(f"predict({preparation.arguments})", summary, body)
        if band := preparation.band:
            band.write(source)
            summary = f"The lower and the upper ends of a {band.level:.0%} interval for each case."
            source.function("predict_interval(x)", summary, ["return interval_around(predict(x))"])

    def _limiting(self, source: Source) -> list[str]:
        """Statements that hold the predictions `y` within their limits."""
        return self.preparation.target_bounds.clipping(source, "y", "TARGET")

    def torch_link(self, outputs: Any) -> Any:
        return self.preparation.target_bounds.torch(self.preparation.target_scaling.undo(outputs))

    def formula_outputs(self) -> Sequence[object]:
        lag = 0 if self.preparation.forecast else None
        return [Feature(name, lag) for name in self.preparation.targets]

    def describe_result(self) -> str:
        targets, horizon = self.preparation.targets, self.preparation.horizon
        sizes = [str(size) for size in (horizon, len(targets)) if size > 1]
        shape = f"(cases, {', '.join(sizes)})" if sizes else "(cases,)"
        steps = f" for {horizon} steps from t on" if horizon > 1 else ""
        return (
            f"It returns {', '.join(targets)}{steps} in the data's own units, with shape {shape}."
        )

    def predict(self, model: Any, cases: Cases) -> np.ndarray:
        return self._by_step(cases.apply(model.predict))

    def actual(self, cases: Cases) -> np.ndarray:
        return self._by_step(np.asarray(cases.y))

    def _by_step(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, self.preparation.horizon, self.preparation.outputs)

    def columns(self, predicted: np.ndarray, cases: Cases, **forecast: Any) -> Columns:
        """It takes `bands`, for the ends of each prediction's interval."""
        values = {"prediction": predicted[:, 0]}
        if forecast.get("bands") and (band := self.preparation.band):
            values["lower"], values["upper"] = band.around(predicted[:, 0])
        return [(cases.id_name, cases.ids), *self._by_target(**values)]

    def _by_target(self, **values: np.ndarray) -> Columns:
        targets = self.preparation.targets
        return [
            (f"{name}_{target}" if len(targets) > 1 else name, each[:, at])
            for at, target in enumerate(targets)
            for name, each in values.items()
        ]

    def baselines(self, fitted: Sequence[Cases], cases: Cases) -> dict[str, np.ndarray]:
        predictions = self._naive(fitted, cases)
        if fitted and np.prod(self.preparation.signature.input) <= MOST_LINEAR_INPUTS:
            line = self.linear_model(fitted, has_ridge=self.preparation.is_table)
            predictions["linear"] = cases.apply(line.predict)
        return {name: self._by_step(values) for name, values in predictions.items()}

    def _naive(self, fitted: Sequence[Cases], cases: Cases) -> dict[str, np.ndarray]:
        if not fitted:
            return {}
        targets = np.concatenate([self.actual(part) for part in fitted])
        mean = np.average(targets, axis=0, weights=joined_row_weights(fitted))
        return {"mean": np.tile(mean, (len(cases), 1))}

    def linear_model(self, fitted: Sequence[Cases], has_ridge: bool = False) -> ModuleType:
        """Least squares on the model's own inputs, with the same code around it."""
        unscaled = replace(self.preparation, per_case=False, input_scaling=Scaling())
        if table := unscaled.covariates:
            unscaled = replace(unscaled, covariates=replace(table, input_scaling=Scaling()))
        task = type(self)(type(self)(unscaled).fit_scaling(fitted, "standard"))
        module, scaling = task.preparation.source().load(), task.preparation.target_scaling

        def inputs(x: np.ndarray, *beside: np.ndarray) -> np.ndarray:
            return _side_by_side(
                module.prepare(x), *(module.prepare_covariates(c, x) for c in beside)
            )

        blocks = (
            (inputs(*chunk.arguments), scaling.apply(self.actual(chunk)[:, 0]), chunk.row_weights)
            for part in fitted
            for chunk in part.chunks()
        )
        line = fit_line(blocks, has_ridge)
        return task.model(lambda *prepared: line(_side_by_side(*prepared)))

    def unexplained_by_line(self, fitted: Sequence[Cases]) -> float:
        """The share of the targets' variance that the linear model can be expected to miss."""
        rows, weights = sum(map(len, fitted)), self.preparation.signature.input[0] + 1
        if weights > min(rows / 2, MOST_LINEAR_INPUTS):
            return 1.0
        line = self.linear_model(fitted)
        actual = np.concatenate([self.actual(part) for part in fitted])
        predicted = np.concatenate([self.predict(line, part) for part in fitted])
        nmse = Errors(actual, predicted, joined_row_weights(fitted)).value("nmse")
        return float(np.fmin(nmse * (rows + weights) / (rows - weights), 1.0))

    def compare(
        self, actual: np.ndarray, predicted: np.ndarray, row_weights: np.ndarray | None
    ) -> Errors:
        return Errors(actual, predicted, row_weights)

    def details(self, cases: Cases, predictions: dict[str, np.ndarray]) -> dict[str, Any]:
        actual, predicted = self.actual(cases), predictions["model"]
        targets = self.preparation.targets if self.preparation.outputs > 1 else ()
        scores = {
            name: Errors(actual[..., [at]], predicted[..., [at]], cases.row_weights).metrics()
            for at, name in enumerate(targets)
        }
        if not (band := self.preparation.band):
            return {"targets": scores}
        lower, upper = band.around(predicted)
        inside = ((lower <= actual) & (actual <= upper)).mean(axis=(1, 2))
        bands = {
            "level": band.level,
            "half_widths": [list(band.half_widths)],
            "coverage": float(np.average(inside, weights=cases.row_weights)),
            "checked": actual.size,
        }
        return {"targets": scores, "bands": bands}


def _side_by_side(x: np.ndarray, *covariates: np.ndarray) -> np.ndarray:
    return np.hstack([x.reshape(len(x), -1), *covariates]) if covariates else x
