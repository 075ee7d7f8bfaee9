"""Chooses among weights that fit alike."""

from itertools import combinations

import numpy as np

from ntc.ir import Graph
from ntc.ops import SUBTRACT, SUM
from ntc.train.trees.laws.descent import Problem


def plainest(problem: Problem, tied: np.ndarray, limit: float) -> np.ndarray:
    """Of weights that fit alike, the small and positive: no alias, and no negative width."""
    best = tied[np.argmin((np.log(abs(tied) + 1e-300) + (tied < 0)).sum(axis=1))]
    negative = np.flatnonzero((best < 0) & (-best <= problem.bounds[1])).tolist()
    for places in [negative, *combinations(negative, 1), *combinations(negative, 2)]:
        flipped = best.copy()
        flipped[[*places]] = abs(best[[*places]])
        if problem.losses(flipped[None])[0] <= limit:
            best = flipped
    for phase in _phases(problem.graph):
        for at in [phase, *np.flatnonzero(best < 0)]:
            best = _turned(problem, best, phase, at, limit)
    return best


def _phases(graph: Graph) -> list[int]:
    """The weights that are added to the argument of a sine or a cosine."""
    angles = [row[1][0] for row in graph.rows[1:-1] if row[0].name in ("sin", "cos")]
    sums = [node for node in angles if graph.operators[node] in (SUM, SUBTRACT)]
    terms = {each for node in sums for each in graph.operands[node]}
    return [at for at, node in enumerate(graph.owners) if node in terms]


def _turned(problem: Problem, weights: np.ndarray, phase: int, at: int, limit: float) -> np.ndarray:
    """With the weight `at` positive and the phase within ±π, if some such phase fits as well."""
    tries = np.tile(weights, (4, 1))
    tries[:, at] = abs(weights[at])
    angles = weights[phase] * np.array([1, 1, -1, -1]) + np.pi * np.array([0, 1, 0, 1])
    tries[:, phase] = angles - 2 * np.pi * np.round(angles / (2 * np.pi))
    is_inside = (tries == np.clip(tries, *problem.bounds)).all(axis=1)
    return next(iter(tries[is_inside & (problem.losses(tries) <= limit)]), weights)
