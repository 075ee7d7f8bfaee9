"""Compares an export with the model, run on seeded cases by a path that no export takes."""

from collections.abc import Callable
from math import prod
from typing import Any, cast

import numpy as np

from ntc.emit.backend import Backend, ExportError, ModelSpec
from ntc.emit.evaluation import evaluate_tree
from ntc.emit.python.assembly import most_scratch
from ntc.emit.pytorch.torch_modules import seeded_module
from ntc.ir import Weights
from ntc.prepare import floors
from ntc.prepare.steps.bounds import Bounds
from ntc.prepare.steps.scaling import Scaling
from ntc.prepare.threads import one_blas_thread, one_torch_thread

NUDGES, NUDGES_ALLOWED = 3, 30


@np.errstate(all="ignore")
@one_blas_thread()
def verify(backend: Backend, model: ModelSpec, written: Any) -> None:
    probe = _Probe(model, single=backend.dtype(model.graph) is np.float32)
    results = backend.run(written, model, probe.raw, probe.prepared, *probe.beside)
    assert any(found is not None for found in results), "an export must be compared"
    stages: list[Callable[..., np.ndarray]] = [np.asarray, probe.as_formula, probe.predicted]
    for found, convert in zip(results, stages, strict=True):
        if found is not None:
            probe.compare(backend.name, found, convert)


def opposite_signs(outputs: np.ndarray) -> np.ndarray:
    """For steps in opposite directions, since a softmax ignores a step that all logits take."""
    return np.where(outputs == outputs.max(axis=1, keepdims=True), -1, 1)


def require_agreement(
    target: str, found: np.ndarray, expected: np.ndarray, allowed: np.ndarray
) -> None:
    """Where the allowance is not finite, nothing is judged."""
    if not (judged := np.isfinite(allowed)).any():
        raise ExportError("the model gives no finite prediction to check an export against")
    if (wrong := judged & ~(np.abs(found - expected) <= allowed)).any():
        at = tuple(np.argwhere(wrong)[0])
        raise ExportError(
            f"the {target} export gives {found[at]:.9g} where the trained model gives "
            f"{expected[at]:.9g}, so it is withheld. If the model has an operator of yours, "
            "check that its texts mean the same; else choose another target"
        )


class _Probe:
    """`single` says that the export computes in float32.

    Where a model magnifies rounding, as next to a pole, no two programs agree. So it is also run
    with every number nudged, and an export may differ by a multiple of what that changes.
    """

    def __init__(self, model: ModelSpec, single: bool) -> None:
        self.graph, self.preparation = graph, preparation = model.graph, model.preparation
        self.target_scaling = preparation.target_scaling if preparation else Scaling()
        self.target_bounds = preparation.target_bounds if preparation else Bounds()
        self.tolerance, self.nudge = (1e-4, 1e-6) if single else (1e-6, 1e-10)
        self.rounding = 1e-6 if single else 1e-14
        self._rng = np.random.default_rng(0)
        shape = graph.shapes[0]
        values = max(2**7 * prod(shape), most_scratch(graph))
        cases = min(64, max(3, 2**21 // values))
        drawn = self._rng.normal(size=(cases, *shape))
        drawn[::2] = self._rng.random(drawn[::2].shape)  # the range of `scale = unit`
        if preparation and preparation.input_bounds:
            drawn[1::8] *= 30  # beyond the bounds
        offset, scale = (preparation.input_scaling if preparation else Scaling()).arrays()
        is_raw, sizes = not np.any(offset) and np.all(scale == 1), np.ones(shape)
        for at, feature in enumerate(model.features if is_raw and graph.is_tree else ()):
            if preparation and (seen := preparation.ranges.get(feature.name)):
                drawn[:, at] = seen.low + (seen.high - seen.low) * drawn[:, at]
                sizes[at] = max(abs(seen.low), abs(seen.high))
        self.raw = (drawn * scale + offset).astype(np.float32 if single else float).astype(float)
        if preparation and preparation.per_case and preparation.signal:
            axes = tuple(range(2, drawn.ndim))
            kept = np.expand_dims([np.isin(range(shape[0]), preparation.signal.levels)], axes)
            offset = np.where(kept, offset, self.raw.mean(axes, keepdims=True))
            scale = np.where(kept, scale, self.raw.std(axes, keepdims=True))
        bounded = preparation.input_bounds.apply(self.raw) if preparation else self.raw
        if preparation and preparation.input_bounds:  # a formula takes categories as 0 or 1
            is_number = [each.name in preparation.ranges for each in model.features]
            self.raw = np.where(is_number, self.raw, bounded)
        self.prepared = (bounded - offset) / np.where(scale == 0, 1.0, scale)
        # Subtracting a large offset costs digits, which the inputs' nudge has to cover.
        self._input_nudge = self.nudge + self.rounding / 8 * np.abs(offset) / np.fmax(scale, 1e-300)
        self._input_nudge = self._input_nudge * sizes
        self.beside: tuple[np.ndarray, ...] = ()
        """The covariates, raw and prepared."""
        if model.covariates:
            table = preparation and preparation.covariates
            scaling = table.input_scaling if table else Scaling()
            raw = scaling.undo(self._rng.normal(size=(cases, model.covariates))).astype(np.float32)
            self.beside = raw.astype(float), scaling.apply(raw.astype(float))
        self._outputs = self._reference(model.weights, single)
        self._unit = 1.0  # raw targets may all be far below 1
        if is_raw and graph.is_tree and preparation and preparation.ranges:
            self._unit = np.fmin(1.0, np.abs(self._outputs[0]).max(axis=0))
        # onnxruntime takes a small sigmoid as 1 less a large one, so it has the rounding of 1.
        self._least = 1.0 if preparation and preparation.multi_label else 1e-3 * self._unit

    def in_units(self, y: np.ndarray) -> np.ndarray:
        offset, scale = self.target_scaling.arrays()
        return self.target_bounds.apply(y * scale + offset)

    def as_formula(self, y: np.ndarray) -> np.ndarray:
        """A formula's floor is never lifted."""
        return self._floored(y, np.abs(self.raw))

    def _floored(self, y: np.ndarray, raw: np.ndarray) -> np.ndarray:
        if not (self.preparation and self.preparation.forecast):
            return self.in_units(y)
        return np.maximum(self.in_units(y), floors.of_cases(self.preparation, raw, one_step=True))

    def predicted(self, y: np.ndarray) -> np.ndarray:
        """Outputs in the targets' units, or as probabilities."""
        if self.preparation and self.preparation.multi_label:
            return np.exp(-np.logaddexp(0, -y))
        if self.preparation and self.preparation.labels:
            return np.exp(y - np.logaddexp.reduce(y, axis=-1, keepdims=True))
        return self._floored(y, self.raw)

    def compare(self, target: str, found: np.ndarray, convert: Callable[..., np.ndarray]) -> None:
        """Raise unless an export's results are the model's outputs, once those are converted."""
        exact, *nudged = self._outputs
        expected = convert(exact)
        moved = np.max([np.abs(convert(each) - expected) for each in nudged], axis=0)
        step = self.tolerance * (self._unit + np.abs(exact).max(axis=1, keepdims=True))
        allowed = np.abs(convert(exact + opposite_signs(exact) * step) - expected)
        allowed += NUDGES_ALLOWED * moved + self.rounding * (self._least + np.abs(expected))
        require_agreement(target, found, expected, allowed)

    def _reference(self, weights: Weights | None, single: bool) -> list[np.ndarray]:
        """The outputs, and then the outputs under each nudge."""
        x, normal = self.prepared, self._rng.normal
        inputs = [x, *(x + self._input_nudge * normal(size=x.shape) for _ in range(NUDGES))]
        if weights is not None and self.graph.is_tree:
            values = np.array(weights, float)
            nudged = values * (1 + self.nudge * normal(size=(NUDGES, len(values))))
            runs = zip([values, *nudged], inputs, strict=True)
            return [evaluate_tree(self.graph, cast(Weights, w), each) for w, each in runs]
        import torch

        dtype = torch.float32 if single else torch.float64
        module = seeded_module(self.graph, weights).to(dtype)
        beside = [torch.tensor(self.beside[1], dtype=dtype)] if self.graph.covariates else []
        with one_torch_thread():
            return [module(torch.tensor(x, dtype=dtype), *beside).double().numpy() for x in inputs]
