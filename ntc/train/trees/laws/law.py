"""A tree with its cases and its loss: the fit, its score, and its weights' standard errors."""

from dataclasses import replace
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from ntc.emit.evaluation import apply, evaluate_tree
from ntc.ir import Graph, Weights
from ntc.tasks.losses import LEAST_MEDIAN, LOSSES, NORMAL_MEDIAN, PARABOLA, Loss
from ntc.train.noise import Noise
from ntc.train.normal_errors import as_variance
from ntc.train.trees.fitting.generalisation import LEAST_FREEDOM
from ntc.train.trees.laws.descent import Problem
from ntc.train.trees.laws.restarts import best_weights, converged
from ntc.train.trees.laws.slopes import slope_of
from ntc.train.trees.units import moments

_REWEIGHTINGS, _STEPS_AFTER_SEARCH = 60, 40
_HALVINGS, _LEAST_GAIN = 8, 1e-13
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
        self,
        graph: Graph,
        x: np.ndarray,
        y: np.ndarray,
        row_weights: np.ndarray | None,
        loss: Loss,
        zero: np.ndarray | float = 0.0,
    ) -> None:
        """`zero` is what a raw target of 0 is scaled to."""
        shares = np.ones(len(y)) if row_weights is None else row_weights / row_weights.mean()
        self.graph, self.loss, self.zero = graph, loss, zero
        self.x, self.y, self.shares = x[shares > 0], y[shares > 0], shares[shares > 0, None]
        self.deviations = moments(self.y, self.shares[:, 0]).deviation

    def suited_to(self, weights: Weights) -> "Law":
        """Under `auto`, the law with the loss that is likelier for these weights' errors."""
        if not self.loss.may_be_squared:
            return self
        return self.settled(evaluate_tree(self.graph, weights, self.x))

    def settled(self, predicted: np.ndarray) -> "Law":
        """The same, for these predictions."""
        if not self.loss.may_be_squared:
            return self
        own = predicted / self.deviations
        return self._either[self._noise.is_likelier(own, self._y, self.shares)]

    @cached_property
    def _either(self) -> list["Law"]:
        return [
            Law(self.graph, self.x, self.y, self.shares[:, 0], LOSSES[name], self.zero)
            for name in ("squared", "relative")
        ]

    @cached_property
    def _y(self) -> np.ndarray:
        return self.y / self.deviations

    @cached_property
    def _noise(self) -> Noise:
        return Noise.fit(self.loss, self._y, self.zero / self.deviations, self.shares[:, 0])

    @cached_property
    def _problem(self) -> Problem:
        """Where the noise grows with the value, the targets stand in for the true values."""
        roots = np.sqrt(self.shares) / self.deviations
        if self.loss.deviation and not self.loss.may_be_squared:
            roots = roots * self._noise.target_roots(self._y)
        return Problem(self.graph, self.x, self.y, roots)

    @np.errstate(all="ignore")
    def fit(self, weights: Weights, seed: int | None = None) -> list[float]:
        """To convergence from `weights`, and with a seed from new starts too."""
        found = np.nan_to_num(np.array(weights, float), nan=1.0)
        if not len(found):
            return []
        if self.loss.may_be_squared:
            laws = [self.suited_to(weights)] if seed is None else self._either
            fits = [law.fit(weights, seed) for law in laws]
            return fits[0] if seed is None else min(fits, key=lambda f: self.uncertainty(f).score)
        if self.loss.deviation:
            starts = [found] if seed is None else [best_weights(self._problem, found, seed), found]
            return min(map(self._least_deviance, starts), key=self._deviance).tolist()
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
        if self.loss.may_be_squared:
            return self.suited_to(weights).uncertainty(weights)
        values = np.array(weights, float)
        misses = self._misses(values)
        result = np.full(len(values), np.nan)
        if not np.isfinite(np.square(misses).sum()):
            return Uncertainty(result, inf)
        is_inside = (values != self._problem.bounds).all(axis=0)
        problem = self._reweighted(values) if self.loss.deviation else self._problem
        system = problem.system(values[None])[0]
        slopes = system[:-1][is_inside]
        lengths = np.maximum(np.linalg.norm(slopes, axis=1), 1e-300)
        axes, sizes, cases = np.linalg.svd(slopes / lengths[:, None], full_matrices=False)
        kept = sizes > _NULL
        # The scatter is measured, since counts may have more or less of it than Poisson's.
        noise = np.mean(system[-1] ** 2) if self.loss.deviation else self._variance(misses)
        variance = noise * misses.size / np.float64(misses.size - kept.sum())
        errors = np.sqrt(variance * np.square(axes[:, kept] / sizes[kept]).sum(axis=1)) / lengths
        is_seen = np.square(axes[:, kept]).sum(axis=1) > 1 - 1e-8
        result[is_inside] = np.where(is_seen & (errors < inf), errors, inf)

        leverages = np.square(cases[kept]).sum(axis=0).reshape(misses.shape[::-1]).T
        spread, freedom = self._spread(misses), np.maximum(1 - leverages, LEAST_FREEDOM)
        if self.loss.deviation:
            mean = self._deviance(values, freedom)
        else:
            left_out = apply(self.loss.operator, [misses / freedom / spread])
            mean = np.mean(self.shares * left_out) * spread**2
        share = np.mean(self.deviations**2) / (self.y.var(axis=0).mean() or 1.0)
        return Uncertainty(result, float(as_variance(self.loss, mean, spread) * share))

    def weighed(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Aims and factors, so that the squared error has the loss's slope at these predictions."""
        if self.loss.is_built_in:
            return self.y, self._problem.roots
        if self.loss.deviation:
            noise, predicted = self._noise, predicted / self.deviations
            x, roots = noise.in_floors(predicted), noise.roots(predicted)
            slopes = slope_of(self.loss.operator, x, noise.in_floors(self._y))
            aims = predicted - slopes / 2 * noise.floor * (noise.factor / noise.floor / roots) ** 2
            return aims * self.deviations, roots * np.sqrt(self.shares) / self.deviations
        misses = (self.y - predicted) / self.deviations
        away = np.maximum(abs(misses) / self._spread(misses), PARABOLA)
        factors = np.nan_to_num(slope_of(self.loss.operator, away) / (2 * away))
        return self.y, self._problem.roots * np.sqrt(factors)

    def variance(self, predicted: np.ndarray) -> float:
        """That of normal errors as likely as these predictions', in the targets' deviations."""
        if self.loss.deviation:
            mean = np.mean(self.shares * self._noise.losses(predicted / self.deviations, self._y))
        elif self.loss.is_built_in:
            errors = ((self.y - predicted) * self._problem.roots).ravel()
            mean = errors @ errors / errors.size
        else:
            spread = self._spread(misses := (self.y - predicted) / self.deviations)
            mean = np.mean(self.shares * apply(self.loss.operator, [misses / spread])) * spread**2
            mean = as_variance(self.loss, mean, spread)
        return float(mean) if mean < inf else inf

    def take(self, cases: np.ndarray) -> "Law":
        own = self.x[cases], self.y[cases], self.shares[cases, 0]
        return Law(self.graph, *own, self.loss, self.zero)

    def _misses(self, weights: np.ndarray) -> np.ndarray:
        return (self.y - evaluate_tree(self.graph, weights.tolist(), self.x)) / self.deviations

    def _predicted(self, weights: np.ndarray) -> np.ndarray:
        return evaluate_tree(self.graph, weights.tolist(), self.x) / self.deviations

    def _deviance(self, weights: np.ndarray, freedom: np.ndarray | float = 1.0) -> float:
        losses = self._noise.losses(self._predicted(weights), self._y)
        return float(np.nan_to_num(np.mean(self.shares * losses / freedom**2), nan=inf))

    def _least_deviance(self, weights: np.ndarray) -> np.ndarray:
        """Fisher's scoring. A reweighted fit may overshoot, and is then followed in part."""
        least = self._deviance(weights)
        for _ in range(_REWEIGHTINGS):
            step = converged(self._reweighted(weights), weights, 4) - weights
            tries = (weights + step / 2**halved for halved in range(_HALVINGS))
            limit = least * (1 - _LEAST_GAIN)
            if (better := next((t for t in tries if self._deviance(t) < limit), None)) is None:
                break
            weights, least = better, self._deviance(better)
        return np.clip(weights, *self._problem.bounds)

    def _spread(self, misses: np.ndarray) -> float:
        """From their median by row weight."""
        order = np.argsort(sizes := abs(misses).ravel())
        passed = np.cumsum(np.broadcast_to(self.shares, misses.shape).ravel()[order])
        median = sizes[order[np.searchsorted(passed, passed[-1] / 2)]]
        return max(float(median), LEAST_MEDIAN**2) / NORMAL_MEDIAN

    def _reweighted(self, weights: np.ndarray) -> Problem:
        if self.loss.is_built_in:
            return self._problem
        aims, roots = self.weighed(evaluate_tree(self.graph, weights.tolist(), self.x))
        return replace(self._problem, y=aims, roots=roots)

    def _variance(self, misses: np.ndarray) -> float:
        """Huber's variance of an M-estimate, which for the squared error is the errors' own."""
        spread = self._spread(misses)
        below, at, above = (
            slope_of(self.loss.operator, misses / spread + shift)
            for shift in (-_BANDWIDTH, 0, _BANDWIDTH)
        )
        curvature = np.average(above - below, 0, self.shares[:, 0]).mean() / (2 * _BANDWIDTH)
        return np.mean(self.shares * at**2) * (spread / curvature) ** 2
