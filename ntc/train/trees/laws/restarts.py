"""Looks for a form's best weights from thousands of starts, of which ever fewer go on."""

import numpy as np

from ntc.train.trees.laws.aliases import plainest
from ntc.train.trees.laws.descent import Problem, descend
from ntc.train.trees.laws.starts import draw_starts

MOST_NODES, MOST_WEIGHTS = 200, 24
"""A larger tree is no law, and is not restarted."""

_ROUNDS, _DRAWS = 5, 1500
_CROSSED_FROM = 2  # the round from which half of the starts take some of the best weights so far
_HEATS = (120, 8), (30, 25)  # how many starts go on, and for how many steps
_FINALISTS, _FINAL_STEPS = 4, 300
_MOST_WORK, _LEAST_STEPS = 30_000_000, 10  # values of the Jacobian, over all steps
_SAMPLE, _LARGE_SAMPLE = 128, 2048
_FULL_EFFORT = 8  # weights; with more, there are fewer starts
_TIE, _EXACT = 1e-7, 1e-24  # of the loss, and of the targets' squares


def converged(problem: Problem, weights: np.ndarray, steps: int = _FINAL_STEPS) -> np.ndarray:
    affordable = _MOST_WORK // (problem.y.size * len(weights))
    return descend(problem, weights[None], min(steps, max(affordable, _LEAST_STEPS)), 1e-14)[0][0]


def best_weights(problem: Problem, known: np.ndarray, seed: int) -> np.ndarray:
    """`known` are weights to go on from. Those that the grammar's starts lead to win a tie."""
    graph, chance = problem.graph, np.random.default_rng(seed % 2**63)
    is_large = len(graph.rows) > MOST_NODES or len(known) > MOST_WEIGHTS
    if is_large or len(problem.linear) == len(known):
        return converged(problem, known)
    starts = {at: c.start for at, c in graph.named_weights.items() if c.start is not None}
    effort = min(1.0, _FULL_EFFORT / len(known)) ** 2
    exact = _EXACT * np.square(problem.y * problem.roots).sum()
    large = problem.take(chance.permutation(len(problem.x))[:_LARGE_SAMPLE])
    found = [known[None]]
    for round_ in range(_ROUNDS):
        sample = large.take(chance.permutation(len(large.x))[: _SAMPLE << (round_ == _ROUNDS - 1)])
        given = {} if round_ else starts
        count = 1 if len(given) == len(known) else int(_DRAWS * effort) + 1
        weights = draw_starts(graph, sample.x, sample.y, given, count, chance)
        if round_ >= _CROSSED_FROM:
            best = (so_far := np.vstack(found))[np.argmin(large.losses(so_far))]
            weights[::2] = np.where(chance.random(weights[::2].shape) < 0.5, best, weights[::2])
        weights = sample.projected(weights)
        weights = weights[np.argsort(sample.losses(weights))]
        for kept, steps in _HEATS:
            weights, _ = descend(sample, weights[: int(kept * effort) + 1], steps, 1e-6)
        found.append(weights[:_FINALISTS])
        if large.losses(weights[:1])[0] <= exact:
            break
    weights, losses = descend(large, np.vstack(found), _FINAL_STEPS // 3, 1e-10)
    limit = losses[0] * (1 + _TIE) + exact
    if starts:
        begun, loss = descend(large, found[1][:1], _FINAL_STEPS // 3, 1e-10)
        if loss[0] <= limit:
            return converged(problem, begun[0])
    return converged(problem, plainest(large, weights[losses <= limit], limit))
