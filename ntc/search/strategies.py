"""The strategies, behind ask and tell."""

from collections.abc import Iterable, Sequence
from math import inf
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from ntc.diagnostics import InputError, suggest
from ntc.search.breeder import Breeder
from ntc.search.trials import Trial, by_rank, ranked, survivors
from ntc.space import Candidate, Derivation, Parent, Probabilities, Space

if TYPE_CHECKING:
    from ntc.search.bayesnet.learning import Learned

CROSSOVER_SHARE = 0.2
MUTATION_SHARES = {"redraw": 3, "change": 3, "insert": 6, "delete": 3, "wrap": 2, "hoist": 1}
TOURNAMENT = 8
SMALL_SHARE, SMALL_TOURNAMENT = 0.25, 4
"""Where children are cheap, some mothers win by being small: a large tree that imitates a law
well is no step towards that law."""
PACE_SETTER = 3
"""The place that a costly candidate must be able to reach."""
MAX_PARENTS = 3
LEARNED_SHARE = 0.2
FEWEST_LEARNED, AMPLE_LEARNED = 6, 40
"""A small population's teachers grow from the one number to the other as the search goes on."""
STALE_GENERATIONS = 8
"""Without a better candidate for so long, a strategy that only draws starts again."""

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
    "breeder": Design("truncation selection with a penalty on size, by Zhang and Joung", True),
    "random": Design("draws from the grammar's own probabilities"),
}


class Proposer(NamedTuple):
    """All that it takes to propose one generation, here or on a worker."""

    parents: Sequence[Parent]
    """Best first. Without any, candidates are drawn afresh."""
    scores: Sequence[float]
    probabilities: Probabilities | None
    breeder: Breeder | None = None

    def propose(self, space: Space, rng: Random) -> Candidate:
        if not self.parents:
            return space.derive(rng, self.probabilities, _PATIENCE)
        return self.breed(space, rng, small_share=0)[0]

    def breed(
        self, space: Space, rng: Random, small_share: float = SMALL_SHARE
    ) -> tuple[Candidate, float]:
        """A child, and its mother's score."""
        if self.breeder:
            return self.breeder.child(space, self.parents, rng), inf
        place = self._smallest(rng) if rng.random() < small_share else self._winner(rng)
        mother, child = self.parents[place], None
        if rng.random() < CROSSOVER_SHARE:
            child = space.cross(mother, self.parents[self._winner(rng)], rng, self.probabilities)
        child = child or space.mutate(mother, rng, MUTATION_SHARES, self.probabilities)
        return child or space.restore(mother), self.scores[place]

    def _winner(self, rng: Random) -> int:
        """The best place of a tournament, in one draw: the least of k uniform numbers."""
        return int((1 - (1 - rng.random()) ** (1 / TOURNAMENT)) * len(self.parents))

    def _smallest(self, rng: Random) -> int:
        places = sorted(rng.choices(range(len(self.parents)), k=SMALL_TOURNAMENT))
        return min(places, key=lambda place: len(self.parents[place].weights))


class Strategy:
    """Proposes candidates and learns from their scores. All that it knows is in `members`."""

    def __init__(
        self, name: str, space: Space, population: int, breeder: Breeder | None = None
    ) -> None:
        if name not in STRATEGIES:
            help = suggest(name, STRATEGIES) or f"choose from {', '.join(STRATEGIES)}"
            raise InputError(f"there is no strategy `{name}`: {help}")
        self.design = STRATEGIES[name]
        self.space = space
        self.population = population
        self.breeder = (breeder or Breeder()) if name == "breeder" else None
        self.members: list[Trial] = []
        """The trials that survive, the fittest first."""
        ample = max(AMPLE_LEARNED, round(LEARNED_SHARE * population))
        self._capacity = population if self.design.breeds else ample
        self._learned: tuple[list[Derivation], Learned] | None = None

    def ask(self, count: int, rng: Random) -> list[Candidate]:
        proposer = self.proposer()
        return [proposer.propose(self.space, rng) for _ in range(count)]

    def tell(self, trials: Iterable[Trial]) -> None:
        """Report one generation."""
        finite = [trial for trial in trials if trial.score < inf]
        if self.breeder:
            self.members = self.breeder.mating_pool(
                self.space, self.members[:1], finite, self.population
            )
        elif self.design.breeds:
            self.members = survivors([*self.members, *finite], self._capacity)
        else:
            # Duplicates teach: forty distinct variants of one good tree would each be a flawed one.
            # The distinct ones behind them are for the report and for committees.
            known = by_rank([*self.members, *finite])
            teaching = known[: self._capacity]
            keys = {trial.key for trial in teaching}
            others = [trial for trial in ranked(known) if trial.key not in keys]
            self.members = teaching + others[: self._capacity - len(keys)]

    def fittest(self, untold: Sequence[Trial]) -> Trial | None:
        """For the breeder, whose fitness has the last word over the score."""
        pool = self.breeder and self.breeder.mating_pool(self.space, self.members[:1], untold, 1)
        return pool[0] if pool else None

    def is_stale(self, evaluations: int) -> bool:
        """Whether what it draws from has long yielded nothing better."""
        if self.design.breeds or self.design.max_parents is None or not self.members:
            return False
        return evaluations - self.members[0].number > (STALE_GENERATIONS + 1) * self.population

    def proposer(self) -> Proposer:
        learned = self.learned()
        parents = self.members if self.design.breeds else []
        return Proposer(
            [member.parent for member in parents],
            [member.score for member in parents],
            Probabilities(learned.tables) if learned else None,
            self.breeder,
        )

    def teachers(self, trials: Iterable[Trial] | None = None) -> list[Derivation]:
        """The top-ranked derivations, by default of the members, if this strategy learns."""
        if self.design.max_parents is None:
            return []
        known = by_rank(self.members if trials is None else trials)
        tried = max((trial.number for trial in known), default=0)
        grown = min(AMPLE_LEARNED, round(LEARNED_SHARE * tried))
        count = max(FEWEST_LEARNED, round(LEARNED_SHARE * self.population), grown)
        return [trial.derivation for trial in known[:count]]

    def learned(self) -> "Learned | None":
        if not (teachers := self.teachers()):
            return None
        if self._learned is None or self._learned[0] != teachers:
            from ntc.search.bayesnet.learning import learn

            self._learned = teachers, learn(self.space, teachers, self.design.max_parents or 0)
        return self._learned[1]

    @property
    def pace(self) -> float:
        """A costly candidate may be given up once it is unlikely to score better than this."""
        is_guided = self.design.breeds or self.design.max_parents is not None
        if not is_guided or self.breeder or len(self.members) < PACE_SETTER:
            return inf
        return sorted(member.score for member in self.members)[PACE_SETTER - 1]

    @property
    def cutoff(self) -> float:
        """A trial that scores worse than this cannot become a member."""
        is_full = len({each.key for each in self.members}) == self._capacity and not self.breeder
        return max(member.score for member in self.members) if is_full else inf
