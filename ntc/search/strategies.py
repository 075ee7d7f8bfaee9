"""The strategies, behind ask and tell."""

from collections.abc import Iterable, Sequence
from math import inf
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from ntc.diagnostics import InputError, suggest
from ntc.search.trials import Trial, ranked, survivors
from ntc.space import Candidate, Derivation, Odds, Parent, Space

if TYPE_CHECKING:
    from ntc.search.learning import Learned

CROSSOVER_SHARE = 0.2
MUTATION_SHARES = {"redraw": 3, "change": 3, "insert": 6, "delete": 3, "wrap": 2, "hoist": 1}
TOURNAMENT = 8
SMALL_SHARE, SMALL_TOURNAMENT = 0.25, 4
"""Where children are cheap, some mothers win by being small: a large tree that imitates a law
well is no step towards that law."""
MAX_PARENTS = 3
LEARNED_SHARE = 0.1
FEWEST_LEARNED = 6

_PATIENCE = 20  # once one derivation is known, a run of misses must not end a search


class Design(NamedTuple):
    summary: str
    breeds: bool = False
    max_parents: int | None = None
    """The most parents of a variable in the learned networks; None learns nothing."""


STRATEGIES = {
    "gp": Design("crossover and mutation, with inherited weights", breeds=True),
    "bayes": Design("draws from a Bayesian network per alternative", max_parents=MAX_PARENTS),
    "gp-bayes": Design("gp that draws new subtrees from those networks", True, MAX_PARENTS),
    "context-free": Design("draws from learned probabilities without dependencies", False, 0),
    "random": Design("draws from the grammar's own probabilities"),
}


class Proposer(NamedTuple):
    """All that it takes to propose one generation, here or on a worker."""

    parents: Sequence[Parent]
    """Best first. Without any, candidates are drawn afresh."""
    scores: Sequence[float]
    odds: Odds | None

    def propose(self, space: Space, rng: Random) -> Candidate:
        if not self.parents:
            return space.derive(rng, self.odds, _PATIENCE)
        return self.breed(space, rng, small_share=0)[0]

    def breed(
        self, space: Space, rng: Random, small_share: float = SMALL_SHARE
    ) -> tuple[Candidate, float]:
        """A child, and its mother's score."""
        place = self._smallest(rng) if rng.random() < small_share else self._winner(rng)
        mother, child = self.parents[place], None
        if rng.random() < CROSSOVER_SHARE:
            child = space.cross(mother, self.parents[self._winner(rng)], rng, self.odds)
        child = child or space.mutate(mother, rng, MUTATION_SHARES, self.odds)
        return child or space.restore(mother), self.scores[place]

    def _winner(self, rng: Random) -> int:
        """The best place of a tournament, in one draw: the least of k uniform numbers."""
        return int((1 - (1 - rng.random()) ** (1 / TOURNAMENT)) * len(self.parents))

    def _smallest(self, rng: Random) -> int:
        places = sorted(rng.choices(range(len(self.parents)), k=SMALL_TOURNAMENT))
        return min(places, key=lambda place: len(self.parents[place].weights))


class Strategy:
    """Proposes candidates and learns from their scores. All that it knows is in `members`."""

    def __init__(self, name: str, space: Space, population: int) -> None:
        if name not in STRATEGIES:
            help = suggest(name, STRATEGIES) or f"choose from {', '.join(STRATEGIES)}"
            raise InputError(f"there is no strategy `{name}`: {help}")
        self.design = STRATEGIES[name]
        self.space = space
        self.population = population
        self.members: list[Trial] = []
        """The distinct trials that survive, the fittest first."""
        self._top = max(FEWEST_LEARNED, round(LEARNED_SHARE * population))
        self._capacity = population if self.design.breeds else self._top
        self._learned: tuple[list[Derivation], Learned] | None = None

    def ask(self, count: int, rng: Random) -> list[Candidate]:
        proposer = self.proposer()
        return [proposer.propose(self.space, rng) for _ in range(count)]

    def tell(self, trials: Iterable[Trial]) -> None:
        """Report one generation."""
        finite = (trial for trial in trials if trial.score < inf)
        known = [*self.members, *finite]
        self.members = (
            survivors(known, self._capacity) if self.design.breeds else ranked(known)[: self._top]
        )

    def proposer(self) -> Proposer:
        learned = self.learned()
        parents = self.members if self.design.breeds else []
        return Proposer(
            [member.parent for member in parents],
            [member.score for member in parents],
            Odds(learned.tables) if learned else None,
        )

    def teachers(self, also: Iterable[Trial] = ()) -> list[Derivation]:
        """The top-ranked derivations, if this strategy learns from any."""
        if self.design.max_parents is None:
            return []
        return [trial.derivation for trial in ranked([*self.members, *also])[: self._top]]

    def learned(self) -> "Learned | None":
        if not (teachers := self.teachers()):
            return None
        if self._learned is None or self._learned[0] != teachers:
            from ntc.search.learning import learn

            self._learned = teachers, learn(self.space, teachers, self.design.max_parents or 0)
        return self._learned[1]

    @property
    def cutoff(self) -> float:
        """A trial that scores worse than this cannot become a member."""
        is_full = len(self.members) == self._capacity
        return max(member.score for member in self.members) if is_full else inf
