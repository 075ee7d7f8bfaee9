"""The search: generations of propose, evaluate and tell, until a budget is spent.

Its state after n candidates depends on the seed and on nothing else: not on the workers, not on
the budget, and not on whether it was stopped and restored on the way.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import inf
from statistics import median
from typing import Any, Literal

from ntc.search.batches import Batch, Outcome, collection, rng_for
from ntc.search.budget import Budget, Counts
from ntc.search.interrupts import uninterrupted
from ntc.search.strategies import Proposer, Strategy
from ntc.search.trials import Bar, Trial
from ntc.search.workers import Pool
from ntc.space import Candidate

MOST_REMEMBERED = 200_000
DRAWS_PER_PLACE = 20
"""A generation ends with fewer distinct candidates after this many draws for each place in it."""
BARREN_GENERATIONS = 3

Reason = Literal["evaluations", "generations", "time", "exhausted", "found", "interrupted"]


@dataclass
class Search:
    strategy: Strategy
    seed: int = 0
    is_costly: bool = False
    """Whether a candidate takes so long that each is worth a check for duplicates, and a batch."""
    starts: Sequence[Candidate] = ()
    patience: Callable[[Trial], float] | None = None
    """After how many candidates it may end with a trial as its best."""
    logged: int = 0
    """The journal gets so many cheap candidates each time that their number doubles, and unless
    this is 0, every costly one."""
    counts: Counts = field(default_factory=Counts)
    front: list[Trial] = field(default_factory=list)
    pending: list[Trial] = field(default_factory=list)
    """From the generation under way. The strategy hears of them when that is complete."""
    pending_keys: list[int] = field(default_factory=list)
    seen: dict[int, None] = field(default_factory=dict)
    journal: list[dict[str, Any]] = field(default_factory=list)
    _repeats: list[int] = field(default_factory=list)
    """The keys of this generation's duplicates that count. Resuming draws them again."""

    def best_trials(self) -> list[Trial]:
        """The front of score against size so far, from the worst to the best."""
        return self.strategy.front(self.front, self.pending)

    def leader(self) -> Trial | None:
        """The best so far, cheaply enough for a progress line."""
        untold = self.pending if self.strategy.capacity or not self.front else []
        return min([*self.front[-1:], *untold], key=lambda trial: trial[:3], default=None)

    def run(self, pool: Pool, budget: Budget) -> Iterator[None]:
        """Search, pausing after each batch, when the state is whole and may be saved."""
        began = time.perf_counter() - self.counts.seconds
        deadline = began + (budget.seconds or inf)
        while not self.reason_to_stop(budget):
            batches = self._batches(pool, budget.evaluations or inf, deadline)
            for outcome in pool.run(_uncollected(batches)):
                with uninterrupted(), collection(False):
                    self.counts.seconds = time.perf_counter() - began
                    self._absorb(outcome)
                yield
            self.counts.seconds = time.perf_counter() - began

    def reason_to_stop(self, budget: Budget) -> Reason | None:
        counts = self.counts
        if counts.evaluations >= (budget.evaluations or inf):
            return "evaluations"
        if counts.generations >= (budget.generations or inf):
            return "generations"
        if counts.barren >= BARREN_GENERATIONS:
            return "exhausted"
        if (
            self.patience
            and self.front
            and counts.generation_start >= self.patience(self.front[-1])
        ):
            return "found"
        return "time" if counts.evaluations and counts.seconds >= (budget.seconds or inf) else None

    def _batches(self, pool: Pool, most: float, deadline: float) -> Iterator[Batch]:
        """What is left of the generation under way, as far as the budget goes."""
        self.strategy.evaluations = self.counts.generation_start
        proposer = self.strategy.proposer()
        is_bred = proposer.breeds and not self.is_costly
        strategy = self.strategy
        places = strategy.brood(self.counts.generation_start) if is_bred else strategy.population
        size = pool.batch_size(places, is_bred)
        bar = Bar.of(strategy.pace if self.is_costly else strategy.cutoff, self.front)
        first = self.counts.evaluations
        if is_bred:
            plan = self._bred(proposer, first, most, size, places)
        else:
            plan = self._drawn(proposer, first, most, 1 if self.is_costly else size)
        for stop, candidates, ends_generation in plan:
            if first and time.perf_counter() >= deadline:
                return
            terms = self.is_costly, deadline, self.logged
            yield Batch(self.seed, first, stop, candidates, bar, ends_generation, *terms)
            first = stop

    def _bred(
        self, proposer: Proposer, first: int, most: float, size: int, places: int
    ) -> Iterator[tuple[int, Any, bool]]:
        """Children train on from inherited weights, so workers can breed them unchecked."""
        end = self.counts.generation_start + places
        last = int(min(end, most))
        for start in range(first, last, size):
            stop = min(start + size, last)
            yield stop, proposer, stop == end

    def _drawn(
        self, proposer: Proposer, first: int, most: float, size: int
    ) -> Iterator[tuple[int, Any, bool]]:
        """Candidates are proposed here until enough are distinct, and only those go out.

        Where cheap ones are drawn by learned probabilities, a duplicate fills a place too.
        """
        population, start = self.strategy.population, self.counts.generation_start
        repeats_count = bool(proposer.probabilities) and not self.is_costly
        end = start + population * (1 if repeats_count else DRAWS_PER_PLACE)
        end = max(end, first + 1)  # an earlier release may have drawn more
        self._repeats = []
        distinct: set[int] = set()
        chosen: list[tuple[int, Candidate]] = []
        for number in range(start, end):
            if number < len(self.starts):
                candidate = self.starts[number]
            else:
                candidate = proposer.propose(self.strategy.space, rng_for(self.seed, number))
            if (key := candidate.key) not in self.seen and key not in distinct:
                distinct.add(key)
                if number >= first:
                    chosen.append((number, candidate))
            elif repeats_count:
                self._repeats.append(key)
            if number < first:
                continue
            is_complete = len(distinct) >= population or number + 1 == end
            if is_complete or number + 1 >= most or len(chosen) == size:
                yield number + 1, chosen, is_complete
                if is_complete or number + 1 >= most:
                    return
                chosen = []

    def _absorb(self, outcome: Outcome) -> None:
        counts = self.counts
        counts.evaluations = outcome.stop
        counts.trained += outcome.trained
        counts.diverged += outcome.diverged
        counts.failed += len(outcome.failures)
        self.journal += [
            {"event": "failure", "evaluations": number + 1, "reason": reason}
            for number, reason in outcome.failures
        ]
        self.journal += [
            {"event": "trial", "evaluations": number + 1, **entry}
            for number, entry in outcome.entries
        ]
        self.pending += outcome.trials
        self.pending_keys += outcome.keys
        if outcome.ends_generation:
            self._end_generation()

    def _end_generation(self) -> None:
        counts = self.counts
        is_barren = all(key in self.seen for key in self.pending_keys)
        self.seen.update(dict.fromkeys(self.pending_keys))
        if len(self.seen) > MOST_REMEMBERED:
            self.seen = dict.fromkeys(islice(self.seen, MOST_REMEMBERED // 4, None))
        strategy = self.strategy
        learned = strategy.learned()  # what this generation was drawn from
        known = {trial.key: trial for trial in (*strategy.members, *self.pending)}
        strategy.tell([*self.pending, *(known[key] for key in self._repeats if key in known)])
        members = strategy.members
        self.front = strategy.front([*self.front, *self.pending], ())
        counts.generations += 1
        self.journal.append(
            {
                "event": "generation",
                "generation": counts.generations,
                "evaluations": counts.evaluations,
                "trained": counts.trained - counts.trained_before,
                "seconds": round(counts.seconds, 3),
                "score": self.front[-1].score if self.front else None,
                "params": self.front[-1].params if self.front else None,
                "median_score": median(each.score for each in members) if members else None,
                "median_params": median(each.params for each in members) if members else None,
                "networks": len(learned.networks) if learned else 0,
                "edges": sum(len(n.edges) for n in learned.networks.values()) if learned else 0,
                **strategy.journal_fields(),
            }
        )
        counts.barren = counts.barren + 1 if is_barren else 0
        if strategy.starts_again(counts.barren, counts.evaluations, self.is_costly):
            strategy.members = []  # it has settled in one corner: look at the rest again
        counts.generation_start, counts.trained_before = counts.evaluations, counts.trained
        self.pending, self.pending_keys = [], []


def _uncollected(batches: Iterator[Batch]) -> Iterator[Batch]:
    while True:
        with collection(False):
            batch = next(batches, None)
        if batch is None:
            return
        yield batch
