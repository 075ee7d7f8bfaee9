"""Proposes simple values for weights, and ties between them, from their covariance."""

from collections.abc import Iterator
from itertools import combinations
from math import pi
from typing import NamedTuple

import numpy as np

from ntc.emit.algebra.factoring import ADDEND, INPUT, MINUS
from ntc.emit.algebra.numbers import SIMPLE, simple_table
from ntc.emit.algebra.rules import split
from ntc.emit.algebra.terms import Term, number
from ntc.train.trees.simplifying.fitting import Tape

FREE = 1.5
"""Nats for a weight, besides its digits."""
_FACTOR_WIDTH, _EXPONENT_WIDTH = 4.0, 1.5  # of the prior, in the weight's size
_TIE, _FAR_TIE = 2.0, 9.0  # nats: between weights that stand alike, and between any others
_RATIOS = 1.0, 2.0, 0.5
_PLAIN = 0.0, 0.5, 1.0, 2.0, 3.0, pi, 2 * pi
_ROUGH = 0.02  # a standard error, as a share of the weight
_SHARP = 0.01  # likewise: a π or a root claims more than a rougher factor can show
_IS_FRACTION = np.array([each.is_fraction for each in SIMPLE])
_FARTHEST = 5.0  # standard errors


class Step(NamedTuple):
    """The weight `at` becomes `value`, or else that multiple of the weight `leader`."""

    at: int
    value: float
    leader: int | None = None


class Posterior:
    """A normal distribution over the weights, which sharpens as some of them are fixed."""

    def __init__(self, tape: Tape, triangle: np.ndarray, noise: float) -> None:
        self.tape, self.means = tape, tape.start.copy()
        self.roles = [tape.roles[each] for each in tape.weights]
        sizes, is_exponent = abs(self.means), np.array(self.roles) == "exponent"
        widths = np.where(is_exponent, _EXPONENT_WIDTH * np.fmax(sizes, 1), _FACTOR_WIDTH * sizes)
        stacked = np.vstack([triangle * widths / np.sqrt(noise), np.eye(len(widths))])
        precision = np.asarray(np.linalg.qr(stacked, mode="r"))
        self.digits = float(np.log(abs(precision.diagonal())).sum())
        """The nats that it takes to give the weights as precisely as the data does."""
        self.widths, self.root = widths, widths[:, None] * np.linalg.inv(precision)
        """The covariance is `root @ root.T`."""

    def roundings(self, refused: set[tuple[int, float]], doubtful: bool = False) -> list[Step]:
        """The surest first, each judged given those before it. This uses the posterior up.

        A weight that is known only roughly gets none but the plainest values, unless `doubtful`.
        """
        steps: list[Step] = []
        free = [at for at, each in enumerate(self.tape.weights) if each.is_weight]
        while free:
            gain, step = max(self._best_value(at, refused, doubtful) for at in free)
            if not gain > 0:
                break
            steps.append(step)
            free.remove(step.at)
            self._impose(step)
        return steps

    def guesses(self) -> list[Step]:
        """Plain values near roughly known exponents, whose errors are far from normal."""
        found = []
        for at, error in enumerate(np.linalg.norm(self.root, axis=1)):
            if self.roles[at] == "exponent" and error > _ROUGH:
                values = np.array([sign * each for each in _PLAIN[1:4] for sign in (1, -1)])
                misses = abs(values - self.means[at]) / error
                found += [(misses[n], Step(at, values[n])) for n in np.argsort(misses)[:3]]
        return [step for miss, step in sorted(found) if miss < _FARTHEST]

    def ties(self) -> list[Step]:
        weights, found = self.tape.weights, []
        kin = {frozenset(pair) for group in self._groups() for pair in combinations(group, 2)}
        for (leader, a), (at, b) in combinations(enumerate(weights), 2):
            if a.is_weight and b.is_weight:
                cost = _TIE if frozenset((a, b)) in kin else _FAR_TIE
                for ratio in _RATIOS:
                    step = Step(at, ratio * np.sign(a.value * b.value), leader)
                    miss, direction = self._miss(step)
                    error = np.linalg.norm(direction) + 1e-300
                    gain = (
                        self._saving(at, error) - cost - 3 * (ratio != 1) - (miss / error) ** 2 / 2
                    )
                    found += [(gain, step)] * bool(gain > 0 and error < abs(b.value) / 5)
        return [step for _, step in sorted(found, reverse=True)]

    def swaps(self, steps: list[Step]) -> Iterator[dict[Term, Term]]:
        """The leaves after these steps: with the other weights making up for them, and without."""
        for step in steps:
            self._impose(step)
        start, change = self.tape.start, self.means - self.tape.start
        scaled = np.where(self.tape.is_factor, start * np.exp(change / start), self.means)
        for values in (self.means, scaled, start):
            swaps = self.tape.swaps(values := np.clip(values, *self.tape.bounds))
            taken = {step.at: step for step in steps}
            for leaf, (at, ratio) in self.tape.leaves.items():
                if (own := taken.get(at)) and own.leader is None:
                    swaps[leaf] = number(own.value * ratio)
                elif own and own.leader is not None:
                    key = self.tape.weights[own.leader].key
                    swaps[leaf] = number(own.value * ratio * values[own.leader], key)
            yield swaps

    def _groups(self) -> Iterator[list[Term]]:
        """The exponents, the factors of each sum, and the factors of equal products."""
        yield [each for each in self.tape.weights if self.tape.roles[each] == "exponent"]
        alike: dict[tuple[Term, ...], list[Term]] = {}
        for each in self.tape.terms:
            if each.kind == "sum":
                yield [split(own)[0] for own in each.args]
            elif each.kind == "product":
                alike.setdefault(each.args[1:], []).append(each.args[0])
        yield from alike.values()

    def _best_value(
        self, at: int, refused: set[tuple[int, float]], doubtful: bool
    ) -> tuple[float, Step]:
        mean, error = self.means[at], np.linalg.norm(self.root[at]) + 1e-300
        values, costs = simple_table(self.roles[at])
        # A factor of zero takes its term with it, and an exponent of zero its base.
        values = np.append(values * (-1 if mean < 0 else 1), 0.0)
        is_exponent = self.roles[at] == "exponent"
        costs = np.append(costs + MINUS * (mean < 0), -INPUT - ADDEND * (not is_exponent))
        gains = self._saving(at, error) - costs - np.square((values - mean) / error) / 2
        if error > _ROUGH * max(abs(mean), 1.0 * is_exponent) and not doubtful:
            gains[~np.isin(abs(values), _PLAIN)] = -np.inf
        if error > _SHARP * abs(mean) and self.roles[at] == "factor":
            gains[:-1][~_IS_FRACTION] = -np.inf
        value = float(values[best := np.argmax(gains)])
        is_refused = (self.tape.weights[at].key, value) in refused
        return -1.0 if is_refused else float(np.nan_to_num(gains[best])), Step(at, value)

    def _saving(self, at: int, error: float) -> float:
        return FREE + np.log(self.widths[at] / error)

    def _miss(self, step: Step) -> tuple[float, np.ndarray]:
        if step.leader is None:
            return self.means[step.at] - step.value, self.root[step.at]
        miss = self.means[step.at] - step.value * self.means[step.leader]
        return miss, self.root[step.at] - step.value * self.root[step.leader]

    def _impose(self, step: Step) -> None:
        miss, direction = self._miss(step)
        if length := np.linalg.norm(direction):
            shift = self.root @ (direction := direction / length)
            self.means = self.means - shift * miss / length
            self.root = self.root - np.outer(shift, direction)
