"""The unit of work: a run of candidates, each seeded by its number alone.

So neither the size of a batch nor the worker that runs it can change a result.
"""

import gc
from collections.abc import Iterator, Sequence
from math import inf
from random import Random
from typing import NamedTuple

from ntc.ops.settings import BAR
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


class Outcome(NamedTuple):
    stop: int
    ends_generation: bool
    trials: list[Trial]
    """Those that cleared the bar."""
    keys: list[int]
    trained: int
    diverged: int


def rng_for(seed: int, number: int) -> Random:
    return Random((seed << 64) + number)


def run_batch(space: Space, evaluate: Evaluate, batch: Batch) -> Outcome:
    if not (isinstance(batch.candidates, Proposer) and gc.isenabled()):
        return _run(space, evaluate, batch)
    gc.disable()  # breeding makes many small tuples and no cycles: collecting is a third of it
    try:
        return _run(space, evaluate, batch)
    finally:
        gc.enable()


def _run(space: Space, evaluate: Evaluate, batch: Batch) -> Outcome:
    trials, keys = [], []
    trained = diverged = 0
    is_bred = isinstance(batch.candidates, Proposer)
    for number, candidate, mother in _candidates(space, batch):
        bar = batch.bar.height(candidate.graph.params, mother)
        told = (
            candidate._replace(settings={**candidate.settings, BAR: bar}) if is_bred else candidate
        )
        score, weights = evaluate(told, hash((batch.seed, number)) % 2**63)
        trained += 1
        if not score < inf:
            diverged += 1
        elif score <= bar:
            trials.append(Trial.of(candidate, score, weights, number))
        elif is_bred and number % _NOVELTY_SAMPLE:
            continue
        keys.append(candidate.key)
    return Outcome(batch.stop, batch.ends_generation, trials, keys, trained, diverged)


def _candidates(space: Space, batch: Batch) -> Iterator[tuple[int, Candidate, float]]:
    """Each with its number and its mother's score."""
    if not isinstance(batch.candidates, Proposer):
        yield from ((number, candidate, inf) for number, candidate in batch.candidates)
        return
    for number in range(batch.first, batch.stop):
        yield number, *batch.candidates.breed(space, rng_for(batch.seed, number))
