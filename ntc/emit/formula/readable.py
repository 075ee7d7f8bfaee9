"""A trained tree's formula for a reader: short, rounded, and checked against the model."""

from collections.abc import Sequence
from math import sqrt
from typing import Any

import numpy as np

from ntc.diagnostics import InputError
from ntc.emit.algebra.factoring import ForReader
from ntc.emit.algebra.numbers import as_simple
from ntc.emit.algebra.reading import GUARD, Verbatim, read_tree, telling_cases
from ntc.emit.algebra.rules import Algebra
from ntc.emit.algebra.terms import Term, evaluate, fold, in_order, number, term
from ntc.emit.backend import ExportError, ModelSpec
from ntc.emit.evaluation import evaluate_tree
from ntc.prepare.steps.scaling import Scaling

SHARE_OF_ERROR = 0.25
"""Rounding moves a number by at most this share of its standard error, given the others."""
LEAST_CHANGE = 1e-7
"""Of the predictions' spread. So much is allowed even where the fit is exact."""
LEAST_DIGITS = 3

_CHECKED, _WEIGHED, _DRAWN = 8192, 128, 256  # cases
_LOGIT_NOISE = 2.0  # a class tells as much about its logit as an error of this size would
_NUDGE, _ROUNDING = 1e-7, 1e-13


@np.errstate(all="ignore")
def readable_terms(
    model: ModelSpec, x: np.ndarray | None = None, y: np.ndarray | None = None
) -> list[Term]:
    """From the fitted cases' raw features, and their targets unless those are classes.

    Without them it is checked on cases drawn from the training ranges, and keeps more digits.
    """
    if model.weights is None:
        raise InputError("a formula needs trained weights: train the architecture first")
    preparation, graph, weights = model.preparation, model.graph, model.weights
    inputs = preparation.input_scaling if preparation else Scaling()
    targets = preparation.target_scaling if preparation else Scaling()
    has_data, x = x is not None, _drawn_cases(model, inputs) if x is None else x
    count, kept = len(x), telling_cases(x, _CHECKED)
    predicted, nudged = (
        targets.undo(evaluate_tree(graph, weights, inputs.apply(x[kept]) * factor))
        for factor in (1, 1 + _ROUNDING)
    )
    errors = np.full_like(predicted, _LOGIT_NOISE * has_data) if y is None else y[kept] - predicted
    if not (is_finite := np.isfinite(predicted - nudged).all(axis=1)).any():
        raise ExportError("the model gives no finite prediction to check a formula against")
    x = x[kept][is_finite]
    check = _Check(x, predicted[is_finite], errors[is_finite] * SHARE_OF_ERROR / sqrt(count))
    check.units += abs(predicted - nudged)[is_finite]  # as beside a pole, where nothing agrees
    algebra = Algebra(x)
    exact = read_tree(algebra, graph, weights, inputs, targets)
    short = algebra.rebuilt(exact, _idle_numbers(exact, check))
    if not check.passes(short) or not any(each.kind == "input" for each in in_order(short)):
        short = exact
    if not check.passes(short := ForReader(algebra)(short)):
        short = read_tree(Verbatim(x), graph, weights, inputs, targets)
    slack = check.slack(short)
    for share in (1, 0.1, 1e-3, 0):
        swaps = {each: _rounded(each, share * room) for each, room in slack.items()}
        rounded = fold(short, lambda t, own: term(t.kind, *own) if own else t, swaps)
        if check.passes(rounded):
            return rounded
    raise ExportError("no short formula predicts what the model does: use `--to formula`")


class _Check:
    """Changes are weighed both as they are and as shares of the predictions."""

    def __init__(self, x: np.ndarray, predicted: np.ndarray, allowed: np.ndarray) -> None:
        self.x, self.predicted = x, predicted
        size = abs(predicted).max(axis=0) + 1e-300
        least = np.maximum(LEAST_CHANGE * (predicted / size).std(axis=0), 1e-13) * size
        scales = np.broadcast_to(size, predicted.shape), np.where(predicted, abs(predicted), size)
        limits = least / size, np.maximum(least / size, LEAST_CHANGE)
        self.units = np.array(
            [s * np.fmax(_rms(allowed / s), low) for s, low in zip(scales, limits, strict=True)]
        )
        """(2, cases, outputs): changes that one number may bring, in their root mean square."""
        # Beside a zero of the model, a change is any share of the prediction.
        self.units[1] = np.fmax(self.units[1], 1e-3 * np.median(self.units[1], axis=0))

    def passes(self, roots: Sequence[Term]) -> bool:
        changes = (evaluate(roots, self.x) - self.predicted) / self.units[0]
        numbers = [each.value for each in in_order(roots) if not each.args]
        is_near = (_rms(changes) <= 2 * sqrt(len(numbers))).all()
        return bool(is_near and np.isfinite(numbers).all())

    def slack(self, roots: Sequence[Term]) -> dict[Term, float]:
        """How far each number may move, as a share of itself. Simple ones stay as they are."""
        found: dict[Term, float] = {}
        step = -(-len(self.x) // _WEIGHED)
        for at, root in enumerate(roots):
            leaves = [t for t in in_order([root]) if not t.args and t.kind != "input"]
            leaves = [t for t in leaves if not (t.is_whole or as_simple(t) or t is GUARD)]
            nudges = 1 + _NUDGE * np.eye(len(leaves), len(leaves) + 1)[..., None]
            moved: dict[Term, Any] = {t: t.value * n for t, n in zip(leaves, nudges, strict=True)}
            values = evaluate([root], self.x[::step], moved)
            if leaves:
                slopes = (values[:-1] - values[-1]) / _NUDGE / self.units[:, None, ::step, at, None]
                for each, effect in zip(leaves, _rms(slopes).max(axis=0)[:, 0], strict=True):
                    found[each] = min(np.nan_to_num(1 / effect), found.get(each, np.inf))
        return found


def _rms(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(values).mean(axis=-2))


def _idle_numbers(roots: Sequence[Term], check: _Check) -> dict[Term, Term]:
    """Those that are as good as 0, 1, or another small multiple of a half."""
    swaps = {}
    for each, room in check.slack(roots).items():
        near = 0 if room > 1 else round(2 * each.value) / 2 if abs(each.value) < 4.2 else np.inf
        if each.is_number and (room > 1 or abs(near / each.value - 1) <= min(room, 1e-3)):
            swaps[each] = number(near)
    return swaps


def _rounded(leaf: Term, room: float) -> Term:
    tries = (float(f"{leaf.value:.{count}g}") for count in range(LEAST_DIGITS, 17))
    value = next((v for v in tries if abs(v - leaf.value) <= room * abs(leaf.value)), leaf.value)
    return term(leaf.kind, value=value, key=leaf.key)


def _drawn_cases(model: ModelSpec, scaling: Scaling) -> np.ndarray:
    chance, preparation = np.random.default_rng(0), model.preparation
    x = scaling.undo(chance.normal(size=(_DRAWN, *model.graph.shapes[0])))
    for at, feature in enumerate(model.features if preparation else ()):
        assert preparation
        if seen := preparation.ranges.get(feature.name):
            x[:, at] = chance.permutation(np.linspace(seen.low, seen.high, _DRAWN))
        elif preparation.is_table and preparation.ranges:  # a word of a text column
            x[:, at] = chance.integers(2, size=_DRAWN)
    return x
