"""The breeder genetic programming of Zhang and Joung: selection, variation and fitness."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, inf
from random import Random
from typing import NamedTuple

from ntc.ops import CONCAT, CONSTANT, PRODUCT, WEIGHT
from ntc.search.strategies.mating import Mating
from ntc.search.strategies.strategy import Proposer, Strategy
from ntc.search.trials import Trial, by_rank
from ntc.space import Candidate, Parent, Space

_MUTATION_TRIES = 20


class Rates(NamedTuple):
    truncation: float = 0.5
    """The share of a generation that mates."""
    crossover: float = 0.95
    mutation: float = 0.1
    penalty: float = 1.0
    """The weight of the complexity in equation 9."""
    reuse: float = 0.0
    cases: float = inf
    """N in that equation. Without data there is no penalty."""
    variance: float = 1.0
    """Of the scaled targets. A score is a share of it, while the equation has the error itself."""

    def fitness(self, score: float, complexity: int, last_best: int) -> float:
        """Equation 9, given the complexity of the last generation's best."""
        return score * self.variance + self.penalty * complexity / (self.cases * last_best)


@dataclass(frozen=True)
class MatingPool(Mating):
    crossover: float
    mutation: float

    def propose(self, space: Space, rng: Random) -> Candidate:
        parent = rng.choice(self.parents)
        child = self.reused(space, parent, rng)
        if not child and rng.random() < self.crossover:
            child = space.cross(parent, rng.choice(self.parents), rng, whole_rules=True)
        child = child or space.restore(parent)
        return _mutated(space, child, rng) if rng.random() < self.mutation else child


class Breeder(Strategy, name="breeder"):
    summary = "truncation selection with a penalty on size, by Zhang and Joung"
    option_names = Rates._fields[:5]
    _last_best: Sequence[Trial] = ()

    @property
    def rates(self) -> Rates:
        return Rates(**self.options)

    def select(self, children: list[Trial]) -> list[Trial]:
        self._last_best = self.members[:1]
        return self._by_fitness(children)[: max(1, ceil(self.rates.truncation * self.population))]

    def proposer(self) -> Proposer:
        parents, rates = [member.parent for member in self.members], self.rates
        shares = rates.reuse, rates.crossover, rates.mutation
        return MatingPool(None, parents, *shares) if parents else Proposer(None)

    def front(self, known: Sequence[Trial], untold: Sequence[Trial]) -> list[Trial]:
        """Fitness has the last word over the score."""
        fittest = self._by_fitness(untold)[:1]
        worse = [each for each in (*known, *untold) if not fittest or each.score > fittest[0].score]
        return super().front(fittest, worse)

    def journal_fields(self) -> dict[str, float]:
        if not self.members:
            return {}
        best = self.members[0]
        own, last = (complexity(self.space, t) for t in (best, (self._last_best or [best])[0]))
        return {"fitness": self.rates.fitness(best.score, own, last), "complexity": own}

    def _by_fitness(self, children: Sequence[Trial]) -> list[Trial]:
        """Together with the last generation's best."""
        elite, space, rates = self.members[:1], self.space, self.rates
        if not children:
            return elite
        trials, last_best = [*elite, *children], complexity(space, (elite or by_rank(children))[0])
        sizes = {key: complexity(space, t) for key, t in {t.key: t for t in trials}.items()}
        return sorted(trials, key=lambda t: rates.fitness(t.score, sizes[t.key], last_best))


def _mutated(space: Space, candidate: Candidate, rng: Random) -> Candidate:
    """With one decision changed that leaves the branches alone: a unit's type, or an input."""
    parent = Parent(candidate.derivation, candidate.inherited, candidate.mother)
    for _ in range(_MUTATION_TRIES):
        child = space.mutate(parent, rng, {"change": 1})
        if child and len(child.inherited) == len(candidate.inherited):
            return child
    return candidate


def complexity(space: Space, trial: Trial) -> int:
    """Units, inputs included, plus layers. A sum or a product and its activation are one unit."""
    rows, *_ = trial.derivation.lowered or space.restore(trial.parent).derivation.lowered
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
