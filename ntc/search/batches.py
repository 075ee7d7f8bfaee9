"""The unit of work: a run of candidates, each seeded by its number alone.

So neither the size of a batch nor the worker that runs it can change a result.
"""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from math import inf
from random import Random
from time import perf_counter
from typing import NamedTuple, TypeAlias, cast

from ntc.search.strategies import Proposer
from ntc.search.strategies.growth import SPURT, Spurts
from ntc.search.trial_log import Entry, Status, entry_of, is_logged
from ntc.search.trials import Bar, Evaluate, Trial
from ntc.space import Candidate, Space
from ntc.train.trainer import HOPELESS

_NOVELTY_SAMPLE = 8  # hashing costs a tenth of a tree's training, so most losers go without


class Batch(NamedTuple):
    """Candidates `first` up to `stop`: bred by a proposer, or given without the duplicates."""

    seed: int
    first: int
    stop: int
    candidates: Proposer | Sequence[tuple[int, Candidate]]
    bar: Bar
    ends_generation: bool
    is_costly: bool
    deadline: float = inf
    """When a pool may cut it short, by the coordinator's `perf_counter`."""
    logged: int = 0
    """See `Search.logged`."""

    @property
    def is_bred(self) -> bool:
        return isinstance(self.candidates, Proposer)

    def logs(self, number: int) -> bool:
        return is_logged(0 if self.is_costly else number, self.logged)

    def cut_at(self, stop: int) -> "Batch":
        return self._replace(stop=stop, ends_generation=False) if stop < self.stop else self


class Result(NamedTuple):
    """What became of one candidate."""

    key: int | None
    trial: Trial | None = None
    has_diverged: bool = False
    lacked: str | None = None
    siblings: Sequence["Result"] = ()
    entry: Entry | None = None


Results: TypeAlias = dict[int, Result]
"""By the candidates' numbers."""

_FORGOTTEN = Result(None)


class Outcome(NamedTuple):
    stop: int
    ends_generation: bool
    trials: list[Trial]
    """Those that cleared the bar, and costly ones that were trained to the end."""
    keys: list[int]
    trained: int
    diverged: int
    failures: list[tuple[int, str]]
    """A candidate's number, and what it ran out of."""
    entries: list[tuple[int, Entry]]
    """Each with the number at which it was proposed."""


def rng_for(seed: int, number: int) -> Random:
    return Random((seed << 64) + number)


@contextmanager
def collection(is_on: bool) -> Iterator[None]:
    """Deriving makes many small tuples and no cycles: looking for cycles would be a third of it."""
    was_on = gc.isenabled()
    (gc.enable if is_on else gc.disable)()
    try:
        yield
    finally:
        (gc.enable if was_on else gc.disable)()


def run_batch(space: Space, evaluate: Evaluate, batch: Batch) -> Outcome:
    return outcome_of(batch, run_some(space, evaluate, batch, range(batch.first, batch.stop)))


def run_some(space: Space, evaluate: Evaluate, batch: Batch, numbers: Iterable[int]) -> Results:
    with collection(False) if batch.is_bred else nullcontext():
        if isinstance(spurts := batch.candidates, Spurts):
            return {number: _grown(space, evaluate, batch, spurts, number) for number in numbers}
        return {
            number: _result(space, evaluate, batch, number, candidate, mother, batch.logs(number))
            for number, candidate, mother in _candidates(space, batch, numbers)
        }


def _grown(space: Space, evaluate: Evaluate, batch: Batch, spurts: Spurts, number: int) -> Result:
    """The children of a spurt take the numbers after its own, which stand for what it screened."""
    if not spurts.begins_at(number):
        return _FORGOTTEN
    children = spurts.children(space, evaluate, number, rng_for(batch.seed, number))
    turn = number // SPURT
    sampled = number + turn % len(children) if children and batch.logs(turn) else None
    results = [
        _result(space, evaluate, batch, at, each, 0.0, at == sampled)
        for at, each in enumerate(children, number)
    ]
    return Result(hash((batch.seed, number)), siblings=results)


def _result(
    space: Space,
    evaluate: Evaluate,
    batch: Batch,
    number: int,
    candidate: Candidate,
    mother: float,
    logs: bool,
) -> Result:
    bar = batch.bar.height(candidate.graph, mother)
    limit = bar if batch.is_bred or batch.is_costly else inf
    began, lacked = perf_counter(), None
    try:
        score, weights = evaluate(
            candidate, hash((batch.seed, number)) % 2**63, give_up_above=limit
        )
    except (MemoryError, TimeoutError) as failure:
        score, weights, lacked = inf, (), "memory" if isinstance(failure, MemoryError) else "time"
    seconds = perf_counter() - began
    status: Status = "given up" if candidate.graph.owners and not weights else "trained"
    if lacked:
        result, status = Result(candidate.key, lacked=lacked), "failed"
    elif not score < inf:
        result, status = Result(candidate.key, has_diverged=True), "diverged"
    elif score <= bar or (batch.is_costly and weights):
        trial = Trial.of(candidate, score, weights, number)
        result = Result(trial.key, trial)
    else:
        result = _FORGOTTEN if batch.is_bred and number % _NOVELTY_SAMPLE else Result(candidate.key)
    if not logs:
        return result
    if max(limit, HOPELESS**0.5) < score < inf:  # the root, since it may have been scaled
        score, status = inf, "given up"
    return result._replace(entry=entry_of(space, candidate, number, score, status, seconds))


def outcome_of(batch: Batch, results: Results) -> Outcome:
    known = [
        (number, each)
        for number, result in sorted(results.items())
        for each in (result, *result.siblings)
        if each.key is not None
    ]
    return Outcome(
        batch.stop,
        batch.ends_generation,
        trials=[each.trial for _, each in known if each.trial],
        keys=[cast(int, each.key) for _, each in known],
        trained=len(results),
        diverged=sum(each.has_diverged for _, each in known),
        failures=[(number, each.lacked) for number, each in known if each.lacked],
        entries=[
            (number, each.entry)
            for number, result in sorted(results.items())
            for each in (result, *result.siblings)
            if each.entry
        ],
    )


def fatal_outcome(batch: Batch) -> Outcome:
    """For costly candidates that kill their worker, as the system does when memory runs out."""
    assert not isinstance(batch.candidates, Proposer)
    return outcome_of(batch, {n: Result(each.key, lacked="memory") for n, each in batch.candidates})


def _candidates(
    space: Space, batch: Batch, numbers: Iterable[int]
) -> Iterator[tuple[int, Candidate, float]]:
    """Each with its number and its mother's score."""
    if not isinstance(batch.candidates, Proposer):
        given = dict(batch.candidates)
        yield from ((number, given[number], inf) for number in numbers if number in given)
        return
    for number in numbers:
        yield number, *batch.candidates.numbered(space, rng_for(batch.seed, number), number)
