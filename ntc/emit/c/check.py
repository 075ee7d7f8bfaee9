"""Compares the C with the model on whole cases: gaps, categories and every step of a forecast."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ntc.emit.backend import ExportError, ModelSpec
from ntc.emit.c.building import find_compiler
from ntc.emit.c.c_backend import CBackend, CFiles
from ntc.emit.c.cases import DrawnCases, draw_cases, why_beyond_floats
from ntc.emit.c.networks.parameters import rounded
from ntc.emit.evaluation import evaluate_tree
from ntc.emit.pytorch.torch_modules import seeded_module
from ntc.emit.verify import NUDGES, NUDGES_ALLOWED, opposite_signs, require_agreement

TOLERANCE, NUDGE = 1e-4, 1e-6
LARGEST_FLOAT = float(np.finfo(np.float32).max)

Forward = Callable[..., np.ndarray]


def checked(backend: CBackend, model: ModelSpec, written: CFiles) -> CFiles:
    preparation = model.preparation
    assert preparation and model.task and model.weights is not None
    predict = model.task.model(lambda *inputs: _reference(model)(*inputs)).predict
    if cause := why_beyond_floats(preparation, predict):
        raise ExportError(cause)
    if not find_compiler():
        return written
    if backend.int8:
        model = ModelSpec(model.graph, rounded(model.graph, model.weights), model.preparation)
    cases = draw_cases(preparation)
    found = backend.run(written, model, cases.inputs).predicted
    assert found is not None
    compare(model, _reference(model), cases, found)
    return written._replace(is_checked=True)


def _reference(model: ModelSpec) -> Forward:
    """The graph by a path that the export does not take."""
    graph, weights = model.graph, model.weights
    if graph.is_tree and weights is not None:
        return lambda x: evaluate_tree(graph, weights, x)
    import torch

    module = seeded_module(graph, weights).double()
    taken = 1 + bool(graph.covariates)
    return lambda *inputs: module(*map(torch.tensor, inputs[:taken])).numpy()


@np.errstate(all="ignore")
def compare(model: ModelSpec, forward: Forward, cases: DrawnCases, found: np.ndarray) -> None:
    """As for the other exports, the allowance grows where the model itself magnifies rounding."""
    task = model.task
    assert task
    module = task.model(forward)

    def predicted(function: Forward) -> np.ndarray:
        vars(module)["forward"] = function
        return getattr(module, task.output_function)(*cases.arguments).reshape(found.shape)

    expected = predicted(forward)
    nudged = [predicted(each) for each in [_nudged(model, forward)] * NUDGES]
    stepped = [predicted(_stepped(model, forward, sign)) for sign in (-1, 1)]
    allowed = NUDGES_ALLOWED * np.abs(nudged - expected).max(axis=0) + 1e-44
    allowed += np.abs(stepped - expected).max(axis=0)
    allowed += NUDGE * (np.abs(expected) + 1e-3 * task.preparation.classifies)
    fits = np.abs(expected) < LARGEST_FLOAT
    require_agreement("c", found, expected, np.where(fits, allowed, np.inf))


def _nudged(model: ModelSpec, forward: Forward) -> Forward:
    """With its numbers moved at random, by about what the C's rounding may."""
    assert model.preparation
    normal = np.random.default_rng(0).normal
    if model.graph.is_tree:  # in double, on values of any magnitude

        def moved(values: Any) -> Any:
            return values * (1 + 1e-10 * normal(size=np.shape(values)))

        return lambda x: evaluate_tree(model.graph, moved(np.array(model.weights)), moved(x))
    offset, scale = model.preparation.input_scaling.arrays()
    size = NUDGE * (1 + np.abs(offset / scale) / 8)  # subtracting a large offset costs digits
    return lambda x, *beside: forward(x + size * normal(size=x.shape), *beside)


def _stepped(model: ModelSpec, forward: Forward, sign: int) -> Forward:
    """With its outputs moved by the tolerance. A tree's raw outputs may be far smaller than 1."""

    def stepped(*inputs: np.ndarray) -> np.ndarray:
        y = forward(*inputs)
        largest = np.abs(y).max(axis=1, keepdims=True)
        step = sign * (NUDGE * largest if model.graph.is_tree else TOLERANCE * (1 + largest))
        return y + opposite_signs(y) * step

    return stepped
