"""Ends a search for a law once the errors are noise, and no shorter formula turns up."""

from dataclasses import dataclass, field
from math import inf
from typing import cast

from ntc.ir import Weights
from ntc.search.trials import Trial
from ntc.space import Space
from ntc.train.evaluator import Evaluator

EXACT_PATIENCE, NOISY_PATIENCE = 40, 600
"""Candidates. Each number that is not simple makes it likelier that a formula only imitates the
law, so they are multiplied by one more than the count of those: cubed for an exact fit."""
EXACT_SHARE, NOISY_SHARE = 0.2, 1.0
"""Of the candidates that it took to find the best, which are added."""


@dataclass
class Patience:
    """Gives the number of candidates after which the search may end with this best trial."""

    space: Space
    evaluator: Evaluator
    _known: dict[int, float] = field(default_factory=dict)

    def __call__(self, best: Trial) -> float:
        if best.number not in self._known:
            self._known = {best.number: best.number + self._further(best)}
        return self._known[best.number]

    def _further(self, best: Trial) -> float:
        tree = self.space.restore(best.parent)
        if not self.evaluator.is_law(tree):
            return inf
        verdict = self.evaluator.verdict(tree, cast(Weights, best.weights))
        if not verdict.is_complete:
            return inf
        if verdict.is_exact:
            return EXACT_PATIENCE * (1 + verdict.numbers) ** 3 + EXACT_SHARE * best.number
        return NOISY_PATIENCE * (1 + verdict.numbers) + NOISY_SHARE * best.number
