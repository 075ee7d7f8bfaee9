"""The strategies that draw every candidate afresh."""

from math import inf
from typing import ClassVar

from ntc.search.strategies.strategy import AMPLE_LEARNED, LEARNED_SHARE, MAX_PARENTS, Strategy
from ntc.search.trials import Trial, by_rank, ranked

STALE_GENERATIONS = 8
"""Without a better tree for so long, learning starts again."""


class Bayes(Strategy, name="bayes"):
    summary = "draws from a Bayesian network per alternative"
    max_parents: ClassVar[int | None] = MAX_PARENTS

    @property
    def capacity(self) -> int:
        return max(AMPLE_LEARNED, round(LEARNED_SHARE * self.population))

    def select(self, children: list[Trial]) -> list[Trial]:
        # Duplicates stay, since forty distinct variants of one good tree would each be flawed.
        # The distinct ones behind them are for the report and for committees.
        known = by_rank([*self.members, *children])
        best = known[: self.capacity]
        keys = {trial.key for trial in best}
        others = [trial for trial in ranked(known) if trial.key not in keys]
        return best + others[: self.capacity - len(keys)]

    def starts_again(self, barren: int, evaluations: int, is_costly: bool) -> bool:
        if barren or is_costly or self.max_parents is None or not self.members:
            return bool(barren)
        return evaluations - self.members[0].number > (STALE_GENERATIONS + 1) * self.population


class ContextFree(Bayes, name="context-free"):
    summary = "draws from learned probabilities without dependencies"
    max_parents = 0


class RandomSearch(Bayes, name="random"):
    summary = "draws from the grammar's own probabilities"
    max_parents = None
    pace = inf
