"""Growth by the gradient: screened terms are added to the models of the front, and pruned."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from ntc.diagnostics import InputError
from ntc.search.strategies.strategy import Proposer, Strategy
from ntc.search.trials import Evaluate, Trial, front
from ntc.space import Candidate, Space
from ntc.space.sums import sums_of

SPURT = 384
"""A spurt of growth counts as this many candidates. It screens more, and fits a few."""
FIRST_SPURT = 16
"""Its number. A search of fewer candidates only fits its first generation."""


class Seedlings(Proposer):
    """Draws small trees, since large ones at random are slow to fit and to prune."""

    def propose(self, space: Space, rng: Random) -> Candidate:
        return space.derive_small(rng) or super().propose(space, rng)


@dataclass(frozen=True)
class Spurts(Proposer):
    members: Sequence[Trial]
    """The front, from the best to the smallest."""
    breeds = True

    def begins_at(self, number: int) -> bool:
        return number % SPURT == FIRST_SPURT

    def children(
        self, space: Space, evaluate: Evaluate, number: int, rng: Random
    ) -> list[Candidate]:
        from ntc.search.growth.schedule import children

        sums = sums_of(space)
        assert sums  # a run refuses the strategy otherwise
        return children(sums, evaluate, self.members, number // SPURT, rng)


class Growth(Strategy, name="grow"):
    summary = "adds the terms that the gradient asks for, and prunes the weakest"
    tree_population = 4

    def __init__(self, name: str, space: Space, population: int, **options: Any) -> None:
        if "cases" not in options:
            raise InputError("the strategy `grow` follows the gradient, so it needs data")
        super().__init__(name, space, population, **options)

    def select(self, children: list[Trial]) -> list[Trial]:
        return front([*self.members, *children])[::-1]

    def proposer(self) -> Proposer:
        return Spurts(None, self.members) if self.members else Seedlings(None)

    def brood(self, evaluations: int) -> int:
        return self.population * SPURT
