"""A tree with its cases and its loss: the fit, its score, and its weights' standard errors."""

from dataclasses import replace
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from ntc.emit.evaluation import apply, evaluate_tree
from ntc.ir import Graph, Weights
from ntc.tasks.losses import LEAST_MEDIAN, NORMAL_MEDIAN, PARABOLA, Loss
from ntc.train.normal_errors import as_variance
from ntc.train.trees.fitting.generalisation import LEAST_FREEDOM
from ntc.train.trees.laws.descent import Problem
from ntc.train.trees.laws.restarts import best_weights, converged
from ntc.train.trees.laws.slopes import slope_of
from ntc.train.trees.units import moments

_REWEIGHTINGS, _STEPS_AFTER_SEARCH = 60, 40
_NULL = 1e-10  # a singular value of columns of length 1 that only rounding keeps from 0
_BANDWIDTH = 0.5  # spreads, over which a loss's curvature is averaged


class Uncertainty(NamedTuple):
    errors: np.ndarray
    """Each weight's standard error: NaN at a bound, and infinity if it is not identifiable."""
    score: float
    """The leave-one-out loss, as a share of the targets' variance."""


class Law:
    """`y` is (cases, outputs). Each output's errors count in its own standard deviation."""

    def __init__(
        self, graph: Graph, x: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None, loss: Loss
    ) -> None:
        shares = np.ones(len(y)) if row_weights is None else row_weights / row_weights.mean()
        self.graph, self.loss = graph, loss
        self.x, self.y, self.shares = x[shares > 0], y[shares > 0], shares[shares > 0, None]
        self.deviations = moments(self.y, self.shares[:, 0]).deviation

    @cached_property
    def _problem(self) -> Problem:
        return Problem(self.graph, self.x, self.y, np.sqrt(self.shares) / self.deviations)

    @np.errstate(all="ignore")
    def fit(self, weights: Weights, seed: int | None = None) -> list[float]:
        """To convergence from `weights`, and with a seed from new starts too."""
        found = np.nan_to_num(np.array(weights, float), nan=1.0)
        if not len(found):
            return []
        if seed is not None and not self.loss.is_built_in:
            fits = [self.fit(weights), self.fit(best_weights(self._problem, found, seed).tolist())]
            found = np.array(min(fits, key=lambda fit: self.uncertainty(fit).score))
        if seed is not None:
            found = best_weights(self._reweighted(found), found, seed)
        elif self.loss.is_built_in:
            found = converged(self._problem, found, _STEPS_AFTER_SEARCH)
        for _ in range(0 if self.loss.is_built_in else _REWEIGHTINGS):
            found, before = converged(self._reweighted(found), found, 4), found
            if np.allclose(found, before, rtol=1e-9, atol=0):
                break
        return found.tolist()

    @np.errstate(all="ignore")
    def uncertainty(self, weights: Weights) -> Uncertainty:
        values = np.array(weights, float)
        misses = self._misses(values)
        result = np.full(len(values), np.nan)
        if not np.isfinite(np.square(misses).sum()):
            return Uncertainty(result, inf)
        is_inside = (values != self._problem.bounds).all(axis=0)
        slopes = self._problem.system(values[None])[0, :-1][is_inside]
        lengths = np.maximum(np.linalg.norm(slopes, axis=1), 1e-300)
        axes, sizes, cases = np.linalg.svd(slopes / lengths[:, None], full_matrices=False)
        kept = sizes > _NULL
        variance = self._noise(misses) * misses.size / np.float64(misses.size - kept.sum())
        errors = np.sqrt(variance * np.square(axes[:, kept] / sizes[kept]).sum(axis=1)) / lengths
        is_seen = np.square(axes[:, kept]).sum(axis=1) > 1 - 1e-8
        result[is_inside] = np.where(is_seen & (errors < inf), errors, inf)

        leverages = np.square(cases[kept]).sum(axis=0).reshape(misses.shape[::-1]).T
        spread = self._spread(misses)
        left_out = misses / np.maximum(1 - leverages, LEAST_FREEDOM) / spread
        mean = np.mean(self.shares * apply(self.loss.operator, [left_out])) * spread**2
        share = np.mean(self.deviations**2) / (self.y.var(axis=0).mean() or 1.0)
        return Uncertainty(result, float(as_variance(self.loss, mean, spread) * share))

    def _misses(self, weights: np.ndarray) -> np.ndarray:
        return (self.y - evaluate_tree(self.graph, weights.tolist(), self.x)) / self.deviations

    def _spread(self, misses: np.ndarray) -> float:
        """From their median by row weight."""
        order = np.argsort(sizes := abs(misses).ravel())
        passed = np.cumsum(np.broadcast_to(self.shares, misses.shape).ravel()[order])
        median = sizes[order[np.searchsorted(passed, passed[-1] / 2)]]
        return max(float(median), LEAST_MEDIAN**2) / NORMAL_MEDIAN

    def _reweighted(self, weights: np.ndarray) -> Problem:
        """So that the squared error has the loss's slope at these weights."""
        if self.loss.is_built_in:
            return self._problem
        misses = self._misses(weights)
        away = np.maximum(abs(misses) / self._spread(misses), PARABOLA)
        factors = np.nan_to_num(slope_of(self.loss.operator, away) / (2 * away))
        return replace(self._problem, roots=self._problem.roots * np.sqrt(factors))

    def _noise(self, misses: np.ndarray) -> float:
        """Huber's variance of an M-estimate, which for the squared error is the errors' own."""
        spread = self._spread(misses)
        below, at, above = (
            slope_of(self.loss.operator, misses / spread + shift)
            for shift in (-_BANDWIDTH, 0, _BANDWIDTH)
        )
        curvature = np.average(above - below, 0, self.shares[:, 0]).mean() / (2 * _BANDWIDTH)
        return np.mean(self.shares * at**2) * (spread / curvature) ** 2
