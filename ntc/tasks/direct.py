"""Forecasting each step at once, from summaries of a series' past on that series' own scale."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from ntc.ir import Feature
from ntc.prepare import direct
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Direct, Preparation
from ntc.prepare.prepared import Part, Prepared
from ntc.prepare.source import Source
from ntc.prepare.steps.scaling import Scaling
from ntc.tasks.assessment import Bands
from ntc.tasks.forecasting import Forecasting
from ntc.tasks.intervals import BAND_LEVEL, shrunken_widths

STEPS_TRAINED = 3
"""Of each origin. Its other steps would tell little more."""
SAMPLED_ORIGINS = 2500
"""More would not help a few weights, whose errors come from the times and not from the sample."""
LONGEST_OVERLAP = 24
WILDEST = 200.0
"""In units. A window that is nearly constant makes any later change look enormous."""


class DirectForecasting(Forecasting):
    @property
    def _direct(self) -> Direct:
        assert self._forecast.direct is not None
        return self._forecast.direct

    def fit(self, cases: Cases, rows: np.ndarray, strict: bool) -> Preparation:
        """A constant target is no error: the summaries forecast it, and follow it if it moves."""
        return self.refitted([cases.take(rows)])

    def refitted(self, parts: Sequence[Cases]) -> Preparation:
        is_negative = any(
            (own < 0).any() for part in parts for own in (self._own(part), self.actual(part))
        )
        own = replace(self._direct, floor=self._direct.floor and not is_negative)
        return replace(self.preparation, forecast=replace(self._forecast, direct=own))

    def _own(self, cases: Cases) -> np.ndarray:
        """The target's lags."""
        window = len(self._forecast.window)
        target = self.preparation.targets[0]
        start = window * [each.name for each in self.preparation.lagged].index(target)
        return cases.values[:, start : start + window]

    def fit_scaling(self, parts: Sequence[Cases], method: str) -> Preparation:
        """Each case scales its own target, so only other columns need a scale from training."""
        if not (others := direct.other_columns(self.preparation)).any():
            return self.preparation
        module = self.source().load()
        batches = (x for part in _sampled(parts) for x in part.batches())
        scale = Scaling.fit(map(module.prepare, batches), "magnitude").scale
        scaling = Scaling((0.0,) * len(others), tuple(np.where(others, scale, 1.0).tolist()))
        return replace(self.preparation, input_scaling=scaling)

    def training_data(self, parts: Sequence[Cases]) -> Prepared:
        """A row for some steps of each origin. The last of the parts is for validation."""
        module, horizon = self.source().load(), self.preparation.horizon
        chance, count = np.random.default_rng(0), min(horizon, STEPS_TRAINED)
        columns: list[list[np.ndarray]] = []
        for number, part in enumerate(_sampled(parts)):
            for cases in part.chunks():
                past = module.history_of(x := module.clean(cases.x))
                y = (self.actual(cases)[..., 0] - past.newest) / past.unit
                order = np.where(np.isnan(y), 2, chance.random(y.shape)).argsort().argsort()
                kept = np.flatnonzero((order < count) & ~np.isnan(y))
                own = np.ones(len(y)) if cases.row_weights is None else cases.row_weights
                y = np.clip(y, -WILDEST, WILDEST).ravel()[kept]
                x = module.step_inputs(x, past)[kept]
                columns.append([x, y, own[kept // horizon], np.full(len(y), number)])
        x, y, row_weights, numbers = map(np.concatenate, zip(*columns, strict=True))
        is_weighted = parts[0].row_weights is not None
        row_weights = (row_weights / row_weights.mean()).astype(np.float32)
        train, valid = (
            Part(
                x[rows].astype(np.float32),
                y[rows, None].astype(np.float32),
                row_weights[rows] if is_weighted else None,
            )
            for rows in (numbers < len(parts) - 1, numbers == len(parts) - 1)
        )
        # The steps of an origin err together, and so do origins less than a horizon apart.
        effect = max(1.0, count * (3 + min(horizon, LONGEST_OVERLAP)) / 7)
        return Prepared(self.preparation, train, valid, valid_is_given=True, design_effect=effect)

    def source(self) -> Source:
        direct.write_inputs(source := self.preparation.source(), self.preparation)
        body = ["x = clean(x)", "return step_inputs(x, history_of(x))"]
        source.function("prepare(x)", "Raw values as the graph's input for every step.", body)
        self.write_predict(source)
        return source

    def write_predict(self, source: Source) -> None:
        horizon = self.preparation.horizon
        floor = "y = np.where((past.values < 0).any(axis=1, keepdims=True), y, np.maximum(y, 0))"
        body = [
            "x = clean(x)",
            "past = history_of(x)",
            f"y = past.newest + past.unit * forward(step_inputs(x, past)).reshape(-1, {horizon})",
            *[floor] * self._direct.floor,
            "return y" if horizon > 1 else "return y[:, 0]",
        ]
        source.function("predict(x)", "The forecast for each case, in the data's units.", body)

    def refusal(self, backend: str) -> str | None:
        if backend not in ("c", "onnx"):
            return None
        names = dict.fromkeys(each.partition("(")[0] for each in self._direct.summaries)
        return (
            f"{backend.upper()} has no code for `train forecast = direct`, nor for its blocks "
            f"({', '.join(names) or 'the lags'}): use model.py, or forecast with `sigma-pi`"
        )

    def formula_outputs(self) -> Sequence[object]:
        return [Feature("change", 0)]

    def formula_remarks(self) -> list[str]:
        return [
            "The forecast for step t is the newest value without its season, plus `change` times",
            "the series' mean change over a season. `History` in model.py works out the inputs.",
        ]

    def _floored(self) -> tuple[str, ...]:
        return self.preparation.targets * self._direct.floor

    def _floors(self, cases: Cases) -> np.ndarray:
        has_floor = self._direct.floor & ~(self._own(cases) < 0).any(axis=1, keepdims=True)
        return np.where(has_floor, 0.0, -np.inf)

    def _spreads(self, cases: Cases) -> np.ndarray:
        module = self.source().load()
        return cases.apply(lambda x: module.history_of(module.clean(x)).spread())[..., None]

    def baselines(self, fitted: Sequence[Cases], cases: Cases) -> dict[str, np.ndarray]:
        return {name: self._by_step(own) for name, own in self._naive(fitted, cases).items()}

    def _bands(self, cases: Cases, predicted: np.ndarray) -> dict[str, Any]:
        return {}

    def calibrate(self, model: Any, fitted: Sequence[Cases], test: Cases) -> Bands:
        """Widths come from all origins, and coverage from those of the fitted origins alone.

        The few weights flatter the fitted origins little, since summaries see only the past.
        """

        def errors_of(parts: Sequence[Cases]) -> np.ndarray:
            samples = [part for part in _sampled(parts) if len(part)]
            errors = [
                np.abs(self.predict(model, own) - self.actual(own)) / self._spreads(own)
                for own in samples
            ]
            return np.concatenate([np.empty((0, self.preparation.horizon, 1)), *errors])[..., 0]

        before, later = errors_of(fitted), errors_of([test])
        checked = int((~np.isnan(later)).sum())
        widths = shrunken_widths(np.vstack([before, later]))
        return {
            "level": BAND_LEVEL,
            "half_widths": widths[:, None].tolist(),
            "coverage": float((later <= shrunken_widths(before)).sum() / checked)
            if checked
            else None,
            "checked": checked,
        }


def _sampled(parts: Sequence[Cases]) -> list[Cases]:
    """At random, since every nth origin could fall on the same day of each week."""
    share, chance = SAMPLED_ORIGINS / max(sum(map(len, parts)), 1), np.random.default_rng(0)
    kept = (chance.permutation(len(part))[: ceil(share * len(part))] for part in parts)
    return [part.take(np.sort(rows)) for part, rows in zip(parts, kept, strict=True)]
