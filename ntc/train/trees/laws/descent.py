"""Levenberg-Marquardt from many starts at once, within bounds and with variable projection."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ntc.ir import Graph
from ntc.ir.annotations import Constant
from ntc.train.trees.laws.slopes import linear_weights, linearised

_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-2, 1e-26, 1e8
_DEPENDENT = 1e-11  # a column of length 1 that lies so near the others' span adds only rounding


@dataclass(frozen=True)
class Problem:
    """To make the sum of the squares of `roots * (y - tree(x))` small."""

    graph: Graph
    x: np.ndarray
    y: np.ndarray
    roots: np.ndarray
    """(cases, outputs), like `y`."""

    @cached_property
    def linear(self) -> list[int]:
        return linear_weights(self.graph)

    @cached_property
    def bounds(self) -> np.ndarray:
        """The weights' lower bounds, and their upper ones."""
        each = (self.graph.constants.get(node, Constant("")) for node in self.graph.owners)
        return np.array([(constant.min, constant.max) for constant in each]).reshape(-1, 2).T

    def take(self, cases: np.ndarray) -> "Problem":
        return replace(self, x=self.x[cases], y=self.y[cases], roots=self.roots[cases])

    def system(self, weights: np.ndarray, wanted: list[int] | None = None) -> np.ndarray:
        """(sets, the Jacobian's columns and then the residuals, outputs * cases)."""
        wanted = list(range(weights.shape[1])) if wanted is None else wanted
        system = linearised(self.graph, weights, self.x, wanted)
        system[:, -1] = self.y.T - system[:, -1]
        system *= self.roots.T
        slopes = system[:, :-1]
        slopes[~np.isfinite(slopes)] = 0  # an overflow that a later step has levelled off
        return system.reshape(len(weights), len(wanted) + 1, -1)

    def losses(self, weights: np.ndarray) -> np.ndarray:
        return _losses(self.system(weights, []))

    def projected(self, weights: np.ndarray) -> np.ndarray:
        """With the linear weights at their best for the others."""
        weights = np.clip(weights, *self.bounds)
        if linear := self.linear:
            solved = weights.copy()
            solved[:, linear] = 0
            solved[:, linear] = _solve(self.system(solved, linear), _LEAST_DAMPING)
            is_inside = (solved == np.clip(solved, *self.bounds)).all(axis=1)
            weights[is_inside] = solved[is_inside]
        return weights


def descend(
    problem: Problem, weights: np.ndarray, steps: int, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and their losses, best first. A set stops once it gains less than `tolerance`."""
    weights = problem.projected(weights)
    system = problem.system(weights)
    losses, first = _losses(system), abs(weights)
    damping = np.full(len(weights), _FIRST_DAMPING)
    low, high = problem.bounds
    is_bounded = np.isfinite(problem.bounds).any(axis=0)
    is_damped = is_bounded | ~np.isin(range(weights.shape[1]), problem.linear)
    going = np.flatnonzero(losses < np.inf)
    for _ in range(steps):
        if not len(going):
            break
        own, now, before = system[going], weights[going], losses[going]
        if is_bounded.any():
            pull = np.einsum("kwr,kr->kw", own[:, :-1], own[:, -1])
            own[:, :-1][np.where(pull > 0, now >= high, now <= low)] = 0
        # Damping by the diagonal alone would let a weight with next to no effect jump anywhere.
        effects = np.square(own[:, :-1] * np.maximum(abs(now), first[going])[..., None]).sum(axis=2)
        floors = np.where(effects > 0, np.minimum(before[:, None] / effects, 1e30), 0)
        added = damping[going, None] * (1 + floors) * is_damped + _LEAST_DAMPING
        trial = problem.projected(now + _solve(own, added))
        found = problem.system(trial)
        after = _losses(found)
        gains = after < before
        moved = going[gains]
        weights[moved], system[moved], losses[moved] = trial[gains], found[gains], after[gains]
        is_level = (abs(before - after) <= tolerance * before) & (damping[going] < 1e-7)
        damping[going] *= np.where(gains | (after <= (1 + tolerance) * before), 0.1, 7)
        going = going[~is_level & (damping[going] < _MOST_DAMPING)]
    order = np.argsort(losses, kind="stable")
    return weights[order], losses[order]


def _losses(system: np.ndarray) -> np.ndarray:
    losses = np.square(system[:, -1]).sum(axis=1)
    return np.where(losses < np.inf, losses, np.inf)


def _solve(system: np.ndarray, damping: np.ndarray | float) -> np.ndarray:
    """By QR of columns of length 1, so that neither units nor collinearity cost digits."""
    sets, size, rows = system.shape
    lengths = np.sqrt(np.einsum("kwr,kwr->kw", system, system))
    is_sound = (lengths > 0) & (lengths < np.inf)
    lengths[~is_sound] = 1
    stacked = np.zeros((sets, size, rows + size))
    stacked[..., :rows] = system / lengths[..., None]
    stacked[~is_sound] = 0
    diagonal = np.arange(size - 1)
    stacked[:, diagonal, rows + diagonal] = np.sqrt(damping)
    triangle = np.asarray(np.linalg.qr(stacked.transpose(0, 2, 1), mode="r"))
    factor, right = triangle[:, :-1, :-1], triangle[:, :-1, -1:]
    step = np.linalg.solve(factor, right)
    # Dependent columns, such as a bias and all of a column's categories, share the shortest step.
    is_loose = ((abs(factor[:, diagonal, diagonal]) < _DEPENDENT) & is_sound[:, :-1]).any(axis=1)
    if is_loose.any():
        step[is_loose] = np.linalg.pinv(factor[is_loose], _DEPENDENT) @ right[is_loose]
    return step[..., 0] * lengths[:, -1:] / lengths[:, :-1]
