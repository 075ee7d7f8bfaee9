"""Genetic programming by tournaments, in which children inherit weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from ntc.search.strategies.mating import Mating
from ntc.search.strategies.strategy import Proposer, Strategy
from ntc.search.trials import Trial, survivors
from ntc.space import Candidate, Space

CROSSOVER_SHARE = 0.2
MUTATION_SHARES = {"redraw": 3, "change": 3, "insert": 6, "delete": 3, "wrap": 2, "hoist": 1}
TOURNAMENT = 8
SMALL_SHARE, SMALL_TOURNAMENT = 0.25, 4
"""Where children are cheap, some mothers win by being small: a large tree that imitates a law
well is no step towards that law."""
BROOD_GROWTH, LARGEST_BROOD = 2_000, 12
"""Good children get rare, so workers can meet less often: after each so many candidates, a
generation has one more population's worth of children, up to that many."""


@dataclass(frozen=True)
class Tournaments(Mating):
    scores: Sequence[float]

    def propose(self, space: Space, rng: Random) -> Candidate:
        return self.breed(space, rng, small_share=0)[0]

    def breed(
        self, space: Space, rng: Random, small_share: float = SMALL_SHARE
    ) -> tuple[Candidate, float]:
        place = self._smallest(rng) if rng.random() < small_share else self._winner(rng)
        mother = self.parents[place]
        child = self.reused(space, mother, rng)
        if not child and rng.random() < CROSSOVER_SHARE:
            child = space.cross(mother, self.parents[self._winner(rng)], rng, self.probabilities)
        child = child or space.mutate(mother, rng, MUTATION_SHARES, self.probabilities)
        return child or space.restore(mother), self.scores[place]

    def _winner(self, rng: Random) -> int:
        """The best place of a tournament, in one draw: the least of k uniform numbers."""
        return int((1 - (1 - rng.random()) ** (1 / TOURNAMENT)) * len(self.parents))

    def _smallest(self, rng: Random) -> int:
        places = sorted(rng.choices(range(len(self.parents)), k=SMALL_TOURNAMENT))
        return min(places, key=lambda place: len(self.parents[place].weights))


class Genetic(Strategy, name="gp"):
    summary = "crossover and mutation, with inherited weights"
    tree_population = 64
    reuse = 0.0

    @property
    def capacity(self) -> int:
        return self.population

    def select(self, children: list[Trial]) -> list[Trial]:
        return survivors([*self.members, *children], self.population)

    def proposer(self) -> Proposer:
        drawing, members = super().proposer(), self.members
        parents, scores = [each.parent for each in members], [each.score for each in members]
        return (
            Tournaments(drawing.probabilities, parents, self.reuse, scores) if members else drawing
        )

    def brood(self, evaluations: int) -> int:
        return self.population * min(1 + evaluations // BROOD_GROWTH, LARGEST_BROOD)

    def starts_again(self, barren: int, evaluations: int, is_costly: bool) -> bool:
        return barren == 1
