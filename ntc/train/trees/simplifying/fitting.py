"""Refits the weights of terms in float64, from a start that is near already."""

from collections.abc import Mapping, Sequence
from math import inf, log
from typing import Any, NamedTuple

import numpy as np

from ntc.emit.algebra.terms import Term, compute, in_order, number, term
from ntc.ir.annotations import Constant
from ntc.train.trees.laws.law import Law
from ntc.train.trees.laws.slopes import PARTIALS

_DAMPINGS = 1e-13, 1e-7, 1e-4, 1e-2, 1.0, 1e2
_NEGLIGIBLE = 0.02  # nats
_PATIENCE = 15  # a fit is given up once so many times its last gain would not be enough


class Tape:
    """Terms as a function of their weights. A weight has the value of its first leaf."""

    def __init__(self, roots: Sequence[Term], constants: Mapping[int, Constant]) -> None:
        self.roots, self.terms = roots, in_order(roots)
        leaves = [t for t in self.terms if t.is_weight or t.kind == "constant"]
        firsts = {(leaf.kind, leaf.key): leaf for leaf in reversed(leaves)}
        self.weights = [leaf for leaf in leaves if firsts[leaf.kind, leaf.key] is leaf]
        self.start = np.array([leaf.value for leaf in self.weights])
        self.leaves: dict[Term, tuple[int, float]] = {}
        """The weight that each is a multiple of, and the factor."""
        for leaf in leaves:
            first = firsts[leaf.kind, leaf.key]
            ratio = 1.0 if leaf is first else leaf.value / first.value
            self.leaves[leaf] = self.weights.index(first), ratio
        self.roles = dict.fromkeys(self.weights, "factor")
        """`factor`, `exponent`, or `angle` for a frequency or a phase."""
        self._varies = set(leaves)
        for each in self.terms:
            if not self._varies.isdisjoint(each.args):
                self._varies.add(each)
            if each.kind == "power":
                self.roles[each.args[1]] = "exponent"
            elif each.kind in ("sin", "cos"):
                angle = each.args[0]
                for own in angle.args if angle.kind == "sum" else [angle]:
                    self.roles[own.args[0] if own.kind == "product" else own] = "angle"
        self.is_factor = np.array([self.roles[each] == "factor" for each in self.weights], bool)
        named = (constants[t.key] if t.kind == "constant" else Constant("") for t in self.weights)
        self.bounds = np.array([(each.min, each.max) for each in named]).reshape(-1, 2).T

    def swaps(self, weights: np.ndarray) -> dict[Term, Term]:
        values = {leaf: float(weights[at] * ratio) for leaf, (at, ratio) in self.leaves.items()}
        return {
            t: number(value, t.key) if t.is_number else term(t.kind, value=value, key=t.key)
            for t, value in values.items()
        }

    def forward(self, weights: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, dict[Term, Any]]:
        values = {leaf: weights[at] * ratio for leaf, (at, ratio) in self.leaves.items()}
        for each in self.terms:
            if each not in self.leaves:
                values[each] = compute(each, [values[own] for own in each.args], x)
        predicted = np.empty((len(x), len(self.roots)))
        for at, root in enumerate(self.roots):
            predicted[:, at] = values[root]
        return predicted, values

    def slopes(self, values: Mapping[Term, Any], roots: np.ndarray) -> np.ndarray:
        """(weights, cases * outputs), each multiplied by its place in `roots`."""
        slopes = np.zeros((len(self.weights), *roots.shape))
        for output, root in enumerate(self.roots):
            pulls = {root: roots[:, output]}
            for each in reversed(self.terms):
                if (pull := pulls.pop(each, None)) is None:
                    continue
                if each in self.leaves:
                    at, ratio = self.leaves[each]
                    slopes[at, :, output] += ratio * pull
                operands = [values[own] for own in each.args]
                for at, own in enumerate(each.args):
                    if own in self._varies:
                        passed = _passed(each, at, operands, values[each], pull)
                        pulls[own] = pulls[own] + passed if own in pulls else passed
        slopes[~np.isfinite(slopes)] = 0
        return slopes.reshape(len(slopes), roots.size)


def _passed(each: Term, at: int, operands: list[Any], result: Any, pull: Any) -> Any:
    if each.kind == "sum":
        return pull
    if each.kind == "product":
        for other in operands[:at] + operands[at + 1 :]:
            pull = pull * other
        return pull
    partials = PARTIALS["pow" if each.kind == "power" else each.kind]
    return pull * partials[at](*operands, result) if partials else 0.0


class Fitted(NamedTuple):
    weights: np.ndarray
    variance: float
    triangle: np.ndarray
    """R of the Jacobian's QR, so that R'R is the information times the errors' mean square."""
    noise: float
    """That mean square."""


@np.errstate(all="ignore")
def refit(tape: Tape, law: Law, least: float, steps: int, bar: float = inf) -> Fitted | None:
    """By Levenberg-Marquardt. None if the variance does not get below `bar`.

    No variance counts as less than `least`.
    """
    weights, count, level = tape.start, len(tape.weights), 0
    predicted, values = tape.forward(weights, law.x)
    if not (variance := law.variance(predicted) + least) < inf:
        return None
    for step in range(steps + 1):
        aims, roots = law.weighed(predicted)
        errors = ((aims - predicted) * roots).ravel()
        system = np.vstack([tape.slopes(values, roots), errors]).T
        if not np.isfinite(errors).all():
            return None
        square = np.zeros((count + 1, count + 1))
        square[: min(system.shape)] = np.linalg.qr(system, mode="r")
        triangle, right = square[:count, :count], square[:count, count]
        noise = errors @ errors / errors.size + least
        if step == steps or right @ right / noise < 2 * _NEGLIGIBLE:
            break
        lengths = np.maximum(np.linalg.norm(triangle, axis=0), 1e-300)
        if not np.isfinite(lengths).all():
            return None
        left, sizes, axes = np.linalg.svd(triangle / lengths)
        before, first = variance, max(level - 1, 0)
        for level in range(first, len(_DAMPINGS)):
            change = (right @ left * sizes / (sizes**2 + _DAMPINGS[level] ** 1.5)) @ axes / lengths
            # Where a factor makes up for an exponent, it has to move in proportion.
            scaled = np.where(tape.is_factor, weights * np.exp(change / weights), weights + change)
            for trial in (weights + change, scaled)[: 1 + (abs(change) > abs(weights) / 1e3).any()]:
                found = tape.forward(trial := np.clip(trial, *tape.bounds), law.x)
                if (own := law.variance(found[0]) + least) < variance:
                    moved, variance, (predicted, values) = trial, own, found
            if variance < before:
                weights = moved
                break
        gain = log(before / variance)
        if gain * errors.size < 2 * _NEGLIGIBLE:
            break
        if variance > bar and step and log(variance / bar) > _PATIENCE * gain:
            return None
    return Fitted(weights, variance, triangle, noise) if variance <= bar else None
