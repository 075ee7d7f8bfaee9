"""Takes the steps that shorten a formula's description, which is measured in nats.

That is the errors' likelihood, the formula's length, and the digits of each weight.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import exp, inf, log, sqrt
from typing import NamedTuple

import numpy as np

from ntc.emit.algebra.factoring import WEIGHT, Factoring
from ntc.emit.algebra.reading import read_tree, telling_cases
from ntc.emit.algebra.rules import Algebra, addends
from ntc.emit.algebra.terms import ZERO, Term, evaluate
from ntc.ir import Graph, Weights
from ntc.ir.annotations import Constant
from ntc.prepare.steps.scaling import Scaling
from ntc.train.trees.laws.law import Law
from ntc.train.trees.simplifying.fitting import Fitted, Tape, refit
from ntc.train.trees.simplifying.rewrites import rewrites
from ntc.train.trees.simplifying.rounding import FREE, Posterior, Step

EXACT = 1e-20
"""Of a constant's variance. No fit counts as closer."""
MOST_TRIALS = 120
MOST_WORK = 3e8
"""For all of a simplifier's trials, in cases x terms x weights. It comes to a few seconds."""
SAMPLE = 256
"""On so many cases signs are judged and rewrites are screened."""

_FIRST_STEPS, _STEPS, _LAST_STEPS = 25, 12, 40
_FIXED_CASES = 1500  # a refit costs as much as so many more cases would
_MOST_DIGITS = 25.0  # nats that one weight can have cost
_FIXED_OFFSET = 4.0  # nats: an intercept has the target's unit, so it is seldom a simple number
_MOST_DOUBT, _CASES_PER_DOUBT = 8.0, 30


class Described(NamedTuple):
    terms: Sequence[Term]
    """In the normal form, with their fitted weights."""
    tape: Tape
    fit: Fitted
    length: float
    """Of the formula and its weights."""
    total: float
    """With the errors."""


class Simplifier:
    """`law` has the raw cases and a settled loss. Its graph is not used."""

    def __init__(self, law: Law, doubt: float = 1.0, share_of_work: float = 1.0) -> None:
        self.law, self.doubt = law, doubt
        """The factor by which errors of unequal sizes overstate the evidence."""
        self._cases = telling_cases(law.x, SAMPLE)
        self.algebra = Algebra(law.x[self._cases])
        self.factoring = Factoring(self.algebra)
        self.least = EXACT * (law.variance(0 * law.y + np.median(law.y, axis=0)) or 1.0)
        self.constants: Mapping[int, Constant] = {}
        self._work_left = share_of_work * MOST_WORK

    @cached_property
    def sampled(self) -> "Simplifier":
        """On a few of the cases."""
        if len(self.law.x) < 2 * SAMPLE:
            return self
        return Simplifier(self.law.take(self._cases), self.doubt, share_of_work=0.2)

    @np.errstate(all="ignore")
    def read(
        self,
        graph: Graph,
        weights: Weights,
        inputs: Scaling,
        targets: Scaling,
        holds_simple: bool = True,
    ) -> Described | None:
        """A tree in the normal form, refitted. See `read_tree`."""
        self.constants = self.sampled.constants = graph.named_weights
        terms = read_tree(self.algebra, graph, weights, inputs, targets, holds_simple)
        return self.described(terms, _FIRST_STEPS)

    @np.errstate(all="ignore")
    def weigh_evidence(self, best: Described) -> None:
        """Takeuchi's factor, which is large where the cases that decide the fit err the most."""
        predicted, values = best.tape.forward(best.tape.start, self.law.x)
        aims, roots = self.law.weighed(predicted)
        if len(slopes := best.tape.slopes(values, roots)):
            leverages = np.square(np.linalg.qr(slopes.T)[0]).sum(axis=1)
            squares = np.square((aims - predicted) * roots).ravel() + self.least
            factor = (
                np.average(squares / np.fmax(1 - leverages, 0.1), 0, leverages) / squares.mean()
            )
            most = min(_MOST_DOUBT, len(squares) / _CASES_PER_DOUBT)
            self.doubt = self.sampled.doubt = max(1.0, min(float(np.nan_to_num(factor)), most))

    def misfit(self, variance: float) -> float:
        return self._evidence * log(variance)

    def score(self, found: Described) -> float:
        """The variance of errors that would alone take as long to describe."""
        return exp(min(found.total / self._evidence, 700))

    @np.errstate(all="ignore")
    def described(
        self, terms: Sequence[Term], steps: int = _LAST_STEPS, bar: float = inf
    ) -> Described | None:
        """After a refit. None unless its total is below `bar`."""
        tape = Tape(terms, self.constants)
        if sum(each.kind == "constant" for each in tape.weights) < len(self.constants):
            return None
        most = np.exp((bar - FREE * len(tape.weights)) / self._evidence)
        if not (fit := refit(tape, self.law, self.least, steps, most)):
            return None
        # New values may call for another scale in a sum, or for another sign.
        terms = self.algebra.rebuilt(terms, tape.swaps(fit.weights))
        tape = Tape(terms, self.constants)
        if not (fit := refit(tape, self.law, self.least, 0, most)):
            return None
        short = self.factoring(terms)
        length = sum(map(self.factoring.length, short)) + self._posterior(tape, fit).digits
        length += (FREE - WEIGHT) * sum(each.is_weight for each in tape.weights)
        offsets = [each for root in terms for each in addends(root) if each.is_number]
        length += _FIXED_OFFSET * sum(not each.key and each is not ZERO for each in offsets)
        total = length + self.misfit(fit.variance)
        return Described(terms, tape, fit, length, total) if total < bar else None

    @np.errstate(all="ignore")
    def simplified(self, best: Described) -> Described:
        """A formula may use half of the work that is left, so that later ones get some too."""
        refused: set[tuple[int, float]] = set()
        trials, kept_back = 0, self._work_left / 2
        while True:
            tried = {tuple(best.terms)}
            for terms in self._proposals(best, refused):
                if self._work_left < kept_back:
                    return best
                if terms and tuple(terms) not in tried:
                    tried.add(tuple(terms))
                    self._charge(best.tape, len(self.law.x))
                    if (trials := trials + 1) > MOST_TRIALS:
                        return best
                    if found := self.described(terms, _STEPS, best.total - 1e-3):
                        best = found
                        break
            else:
                return best

    def _charge(self, tape: Tape, cases: int) -> None:
        self._work_left -= (cases + _FIXED_CASES) * len(tape.terms) * (len(tape.weights) + 1)

    @property
    def _evidence(self) -> float:
        return self.law.y.size / 2 / self.doubt

    def _posterior(self, tape: Tape, fit: Fitted, widening: float = 1.0) -> Posterior:
        return Posterior(tape, fit.triangle, fit.noise * self.doubt * widening)

    def _proposals(
        self, now: Described, refused: set[tuple[int, float]]
    ) -> Iterator[Sequence[Term]]:
        """Each is asked for only if the one before it failed."""
        yield from self._roundings(now, refused, doubtful=False)
        refused.clear()  # what follows may change the form enough for another try
        # Errors that come from the form are not independent, and a better form may remove them.
        for widening in (self.law.y.size, sqrt(self.law.y.size)):
            if steps := self._posterior(now.tape, now.fit, widening).roundings(set()):
                yield self._screened(now, self._after(now, steps))
        for step in self._posterior(now.tape, now.fit).ties():
            yield self._after(now, [step])
        for part, other in rewrites(now.terms, self.algebra):
            yield self._screened(now, self.algebra.rebuilt(now.terms, {part: other}))
        for step in self._posterior(now.tape, now.fit).guesses():
            yield self._after(now, [step])
        yield from self._roundings(now, set(), doubtful=True)

    def _roundings(
        self, now: Described, refused: set[tuple[int, float]], doubtful: bool
    ) -> Iterator[Sequence[Term]]:
        """All at once, then ever fewer, and then without the first."""
        while steps := self._posterior(now.tape, now.fit).roundings(refused, doubtful):
            first = steps[0]
            while steps:
                yield self._after(now, steps)
                steps = steps[: len(steps) // 2]
            refused.add((now.tape.weights[first.at].key, first.value))

    def _after(self, now: Described, steps: list[Step]) -> Sequence[Term]:
        law, posterior = self.sampled.law, self._posterior(now.tape, now.fit)

        def variance(swaps: dict[Term, Term]) -> float:
            values = {leaf: np.float64(other.value) for leaf, other in swaps.items()}
            return law.variance(evaluate(now.terms, law.x, values))

        return self.algebra.rebuilt(now.terms, min(posterior.swaps(steps), key=variance))

    def _screened(self, now: Described, terms: Sequence[Term]) -> Sequence[Term]:
        """The terms, or none if a few cases show that they fit far worse."""
        if (few := self.sampled) is not self:
            variance = few.law.variance(evaluate(now.terms, few.law.x)) + few.least
            room = now.length / self._evidence + _MOST_DIGITS / 5 / few._evidence
            self._charge(tape := Tape(terms, self.constants), len(few.law.x))
            if not (fit := refit(tape, few.law, few.least, _STEPS, variance * np.exp(room))):
                return ()
            if fit.variance < variance / 2:  # else the few cases would only lead it astray
                terms = self.algebra.rebuilt(terms, tape.swaps(fit.weights))
        return terms
