"""The search with any objective in place of training: a grammar-guided optimiser."""

import gc
from collections.abc import Callable
from math import inf
from typing import NamedTuple

from ntc.api.architectures import Architecture
from ntc.diagnostics import InputError
from ntc.run.search_options import BudgetOptions, SearchOptions, TrainingOptions, WorkerOptions
from ntc.search.batches import collection
from ntc.search.loop import Search
from ntc.search.strategies import Strategy
from ntc.search.workers import open_pool
from ntc.space import Candidate, Space
from ntc.train.trainer import Fit


class Optimum(NamedTuple):
    architecture: Architecture
    score: float
    found_at: int
    """How many candidates had been proposed when it came, duplicates and itself included."""
    evaluations: int


def minimise(
    space: Space,
    objective: Callable[[Architecture], float],
    evaluations: int,
    *,
    goal: float = -inf,
    strategy: str = "gp",
    population: int = 200,
    seed: int = 0,
    jobs: int = 1,
) -> Optimum:
    """Find the architecture with the lowest objective, stopping early on reaching `goal`.

    `space` comes from `bind`. Graphs that differ only in the order within a sum or a product
    count as the same.
    """

    collects = gc.isenabled()

    def evaluate(candidate: Candidate, seed: int, give_up_above: float = inf) -> Fit:
        with collection(collects):
            return Fit(float(objective(Architecture(space, candidate))), ())

    options = SearchOptions(strategy=strategy, population=population)
    search = Search(Strategy(options.strategy, space, population), TrainingOptions(seed).seed)
    with open_pool(space, evaluate, WorkerOptions(jobs).processes) as pool:
        for _ in search.run(pool, BudgetOptions(evaluations).budget()):
            if any(trial.score <= goal for trial in (*search.front, *search.pending)):
                break
    if not (trials := search.best_trials()):
        raise InputError("the objective was not finite for any candidate")
    best = trials[-1]
    architecture = Architecture(space, space.restore(best.parent))
    return Optimum(architecture, best.score, best.number + 1, search.counts.evaluations)
