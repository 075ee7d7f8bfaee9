"""The breeder genetic programming of Zhang and Joung: selection, variation and fitness."""

from collections.abc import Sequence
from math import ceil, inf
from random import Random
from typing import NamedTuple

from ntc.ops import CONCAT, CONSTANT, PRODUCT, WEIGHT
from ntc.search.trials import Trial, by_rank
from ntc.space import Candidate, Parent, Space

_MUTATION_TRIES = 20


class Breeder(NamedTuple):
    truncation: float = 0.5
    """The share of a generation that mates."""
    crossover: float = 0.95
    mutation: float = 0.1
    penalty: float = 1.0
    """The weight of the complexity in equation 9."""
    cases: float = inf
    """N in that equation. Without data there is no penalty."""
    variance: float = 1.0
    """Of the scaled targets. A score is a share of it, while the equation has the error itself."""

    def fitness(self, score: float, complexity: int, last_best: int) -> float:
        """Equation 9, given the complexity of the last generation's best."""
        return score * self.variance + self.penalty * complexity / (self.cases * last_best)

    def describe(self, space: Space, fittest: Trial, elite: Sequence[Trial]) -> dict[str, float]:
        """A generation's best, for the journal. `elite` has that of the generation before."""
        own = complexity(space, fittest)
        last = complexity(space, elite[0]) if elite else own
        return {"fitness": self.fitness(fittest.score, own, last), "complexity": own}

    def mating_pool(
        self, space: Space, elite: Sequence[Trial], children: Sequence[Trial], population: int
    ) -> list[Trial]:
        """The fittest first. `elite` has the last generation's best, if there was one."""
        if not (trials := [*elite, *children]):
            return []
        last_best = complexity(space, (elite or by_rank(children))[0])
        sizes = {key: complexity(space, t) for key, t in {t.key: t for t in trials}.items()}
        trials.sort(key=lambda trial: self.fitness(trial.score, sizes[trial.key], last_best))
        return trials[: max(1, ceil(self.truncation * population))]

    def child(self, space: Space, pool: Sequence[Parent], rng: Random) -> Candidate:
        parent, child = rng.choice(pool), None
        if rng.random() < self.crossover:
            child = space.cross(parent, rng.choice(pool), rng, whole_rules=True)
        child = child or space.restore(parent)
        return _mutated(space, child, rng) if rng.random() < self.mutation else child


def _mutated(space: Space, candidate: Candidate, rng: Random) -> Candidate:
    """With one decision changed that leaves the branches alone: a unit's type, or an input."""
    parent = Parent(candidate.derivation, candidate.inherited)
    for _ in range(_MUTATION_TRIES):
        child = space.mutate(parent, rng, {"change": 1})
        if child and len(child.inherited) == len(candidate.inherited):
            return child
    return candidate


def complexity(space: Space, trial: Trial) -> int:
    """Units, inputs included, plus layers. A sum or a product and its activation are one unit."""
    rows, _ = trial.derivation.lowered or space.restore(trial.parent).derivation.lowered
    units = 0
    heights = [0] * len(rows)
    is_open = [False] * len(rows)  # a unit that has no activation yet
    for index, (operator, operands, _, _) in enumerate(rows):
        if not index or operator is WEIGHT or operator is CONSTANT:
            continue
        heights[index] = max([heights[each] for each in operands])
        is_link = operator is PRODUCT and len(operands) == 2 and rows[operands[0]][0] is WEIGHT
        if not (is_link or operator is CONCAT or (not operator.merges and is_open[operands[0]])):
            units += 1
            heights[index] += 1
            is_open[index] = operator.merges
    return max(1, units + heights[-1] - 1)
