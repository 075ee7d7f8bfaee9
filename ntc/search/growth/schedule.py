"""Which model a spurt begins with, and what it does. Half of them serve the smaller sizes."""

from collections.abc import Sequence
from itertools import cycle, islice
from random import Random
from typing import cast

import numpy as np

from ntc.search.growth.spurts import MOST_REMOVALS, DivergedError, Spurt
from ntc.search.trials import Evaluate, Stairs, Trial
from ntc.space import Candidate
from ntc.space.sums import Sums
from ntc.train.evaluator import Evaluator
from ntc.train.trees.growth.trainer import ForestTrainer

ADDITIONS, SMALL_ADDITIONS = 10, 4
PATIENCE = 3
"""Failed additions in a row, beyond one for each output, that end a spurt."""
MOST_KICKS = 3
FURTHER = 0.8
"""A spurt for a smaller size prunes on to this share of it."""
MOST_TREES, MOST_FORESTS = 12, 3
"""Children of one spurt."""


def children(
    sums: Sums, evaluate: Evaluate, front: Sequence[Trial], turn: int, rng: Random
) -> list[Candidate]:
    """`front` goes from the best to the smallest, and `turn` counts the spurts."""
    space, most = sums.space, sums.space.most_params
    is_small = turn % 4 >= 2
    mother, size = _smaller(front, rng) if is_small else (front[0], most)
    candidate = space.restore(mother.parent)
    trainer = cast(ForestTrainer, cast(Evaluator, evaluate).trainer(candidate)[0])
    try:
        with np.errstate(all="ignore"):
            spurt = Spurt(sums, trainer, candidate, turn, rng)
            for _ in range(turn % 2 * rng.randint(1, MOST_KICKS)):
                spurt.kick()
            spurt.prune(size)
            outputs = len(spurt.trees)
            _add(spurt, SMALL_ADDITIONS if is_small else max(ADDITIONS, 2 * outputs), rng)
            spurt.prune(FURTHER * size if is_small else size)
    except (DivergedError, np.linalg.LinAlgError):
        return []
    found = spurt.children(Stairs.of(front, "params"), most)
    kept = islice(found, MOST_FORESTS if outputs > 1 else MOST_TREES)
    return [child._replace(mother=mother.number) for child in kept]


def _smaller(front: Sequence[Trial], rng: Random) -> tuple[Trial, int]:
    """A size, even in its logarithm, and the model next to it on either side."""
    least = max(1, front[-1].params // 2)
    size = round(least * (front[0].params / least) ** rng.random())
    above = [each for each in front if each.params > size] or front[:1]
    below = [each for each in front if each.params <= size]
    mother = below[0] if below and rng.random() < 0.5 else above[-1]
    return mother, max(size, mother.params - MOST_REMOVALS)


def _add(spurt: Spurt, tries: int, rng: Random) -> None:
    outputs, failures = rng.sample(list(spurt.trees), len(spurt.trees)), 0
    for output in islice(cycle(outputs), tries):
        failures = 0 if spurt.grow(output) else failures + 1
        if failures > PATIENCE + len(outputs):
            return
