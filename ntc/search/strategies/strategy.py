"""What the search asks of a strategy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar

from ntc.diagnostics import InputError, suggest
from ntc.search.trials import Gain, Trial, by_rank, front
from ntc.space import Candidate, Derivation, Probabilities, Space

if TYPE_CHECKING:
    from ntc.search.bayesnet.learning import Learned

STRATEGIES: dict[str, type["Strategy"]] = {}

MAX_PARENTS = 3
PACE_SETTER = 3
"""The rank that a costly candidate must be able to reach."""
LEARNED_SHARE = 0.2
FEWEST_LEARNED, AMPLE_LEARNED = 6, 40
"""A small population learns from so few derivations at first, and from so many later."""

_PATIENCE = 20  # once one derivation is known, a run of misses must not end a search


@dataclass(frozen=True)
class Proposer:
    """All that it takes to propose one generation, here or on a worker. This one draws afresh."""

    probabilities: Probabilities | None
    breeds: ClassVar[bool] = False

    def propose(self, space: Space, rng: Random) -> Candidate:
        return space.derive(rng, self.probabilities, _PATIENCE)

    def breed(self, space: Space, rng: Random) -> tuple[Candidate, float]:
        """A cheap candidate, and the score that it must match to be kept."""
        return self.propose(space, rng), inf

    def numbered(self, space: Space, rng: Random, number: int) -> tuple[Candidate, float]:
        """The same, as the search's candidate of this number."""
        return self.breed(space, rng)


def find_strategy(name: str) -> type["Strategy"]:
    if name not in STRATEGIES:
        help = suggest(name, STRATEGIES) or f"choose from {', '.join(STRATEGIES)}"
        raise InputError(f"there is no strategy `{name}`: {help}")
    return STRATEGIES[name]


class Strategy:
    """Proposes candidates and learns from their scores. It knows only `members` and `gains`.

    `Strategy(name, ...)` makes the subclass of that name.
    """

    summary: ClassVar[str]
    tree_population: ClassVar[int] = 200
    option_names: ClassVar[tuple[str, ...]] = ()
    """The search options that only this strategy takes."""
    max_parents: ClassVar[int | None] = None
    """The most parents of a variable in its Bayesian networks. None learns nothing."""

    def __init_subclass__(cls, name: str) -> None:
        STRATEGIES[name] = cls

    def __new__(cls, name: str, *arguments: Any, **options: Any) -> "Strategy":
        return super().__new__(find_strategy(name))

    def __getnewargs__(self) -> tuple[str]:
        return (self.name,)

    def __init__(self, name: str, space: Space, population: int, **options: float) -> None:
        """`options` are its own, with the data's number of `cases` and its `variance`."""
        self.name, self.space, self.population, self.options = name, space, population, options
        self.members: list[Trial] = []
        """The trials that survive, the fittest first."""
        self.gains: list[Gain] = []
        """What it remembers of its breeding, the oldest first."""
        self.evaluations = 0
        """How many candidates came before the generation under way. The search sets it."""
        self._learned: tuple[list[Any], Learned] | None = None

    def ask(self, count: int, rng: Random) -> list[Candidate]:
        proposer = self.proposer()
        return [proposer.propose(self.space, rng) for _ in range(count)]

    def tell(self, trials: Iterable[Trial]) -> None:
        """Report one generation."""
        self.members = self.select([trial for trial in trials if trial.score < inf])

    def select(self, children: list[Trial]) -> list[Trial]:
        """The next members."""
        raise NotImplementedError

    def proposer(self) -> Proposer:
        learned = self.learned()
        return Proposer(Probabilities(learned.tables) if learned else None)

    def brood(self, evaluations: int) -> int:
        """How many cheap children the generation has that begins after so many candidates."""
        return self.population

    def front(self, known: Sequence[Trial], untold: Sequence[Trial]) -> list[Trial]:
        """Of score against size, from the worst to the best."""
        return front([*known, *untold])

    def starts_again(self, barren: int, evaluations: int, is_costly: bool) -> bool:
        """Whether to forget the members. `barren` generations in a row have had nothing new."""
        return False

    def journal_fields(self) -> dict[str, float]:
        """On the generation that was just told."""
        return {}

    @property
    def capacity(self) -> int | None:
        """How many distinct members it keeps, where it keeps those of the best scores."""
        return None

    @property
    def cutoff(self) -> float:
        """A trial that scores worse than this cannot become a member."""
        is_full = len({each.key for each in self.members}) == self.capacity
        return max(member.score for member in self.members) if is_full else inf

    @property
    def pace(self) -> float:
        """A costly candidate may be given up once it is unlikely to score better than this."""
        scores = sorted(member.score for member in self.members)
        return scores[PACE_SETTER - 1] if self.capacity and len(scores) >= PACE_SETTER else inf

    def top_ranked(self, trials: Iterable[Trial] | None = None) -> list[Derivation]:
        """The derivations that it learns from, if any: by default the best of its members."""
        if self.max_parents is None:
            return []
        known = by_rank(self.members if trials is None else trials)
        tried = max((trial.number for trial in known), default=0)
        grown = min(AMPLE_LEARNED, round(LEARNED_SHARE * tried))
        count = max(FEWEST_LEARNED, round(LEARNED_SHARE * self.population), grown)
        return [trial.derivation for trial in known[:count]]

    def learned(self) -> "Learned | None":
        if not (examples := self.examples()):
            return None
        if self._learned is None or self._learned[0] != examples:
            self._learned = examples, self.learn(examples)
        return self._learned[1]

    def examples(self) -> list[Any]:
        """What `learn` is given. It learns again only when these change."""
        return self.top_ranked()

    def learn(self, examples: list[Any]) -> "Learned":
        from ntc.search.bayesnet.learning import learn

        return learn(self.space, examples, self.max_parents or 0)
