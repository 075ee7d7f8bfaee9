"""The unit of work: a run of candidates, each seeded by its number alone.

So neither the size of a batch nor the worker that runs it can change a result.
"""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from math import inf
from random import Random
from typing import NamedTuple

from ntc.search.strategies import Proposer
from ntc.search.trials import Bar, Evaluate, Trial
from ntc.space import Candidate, Space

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
    with collection(False) if isinstance(batch.candidates, Proposer) else nullcontext():
        return _run(space, evaluate, batch)


def _run(space: Space, evaluate: Evaluate, batch: Batch) -> Outcome:
    trials, keys, failures = [], [], []
    trained = diverged = 0
    is_bred = isinstance(batch.candidates, Proposer)
    for number, candidate, mother in _candidates(space, batch):
        bar = batch.bar.height(candidate.graph, mother)
        limit = bar if is_bred or batch.is_costly else inf
        trained += 1
        try:
            score, weights = evaluate(
                candidate, hash((batch.seed, number)) % 2**63, give_up_above=limit
            )
        except (MemoryError, TimeoutError) as failure:
            failures.append((number, "memory" if isinstance(failure, MemoryError) else "time"))
        else:
            if not score < inf:
                diverged += 1
            elif score <= bar or (batch.is_costly and weights):
                trials.append(Trial.of(candidate, score, weights, number))
            elif is_bred and number % _NOVELTY_SAMPLE:
                continue
        keys.append(candidate.key)
    return Outcome(batch.stop, batch.ends_generation, trials, keys, trained, diverged, failures)


def fatal_outcome(batch: Batch) -> Outcome:
    """For costly candidates that kill their worker, as the system does when memory runs out."""
    assert not isinstance(batch.candidates, Proposer)
    keys = [candidate.key for _, candidate in batch.candidates]
    failures = [(number, "memory") for number, _ in batch.candidates]
    return Outcome(batch.stop, batch.ends_generation, [], keys, len(keys), 0, failures)


def _candidates(space: Space, batch: Batch) -> Iterator[tuple[int, Candidate, float]]:
    """Each with its number and its mother's score."""
    if not isinstance(batch.candidates, Proposer):
        yield from ((number, candidate, inf) for number, candidate in batch.candidates)
        return
    for number in range(batch.first, batch.stop):
        yield number, *batch.candidates.breed(space, rng_for(batch.seed, number))
