"""Trains trees on unscaled data, by handing the kernel a rescaled copy of each."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from ntc.ir import Graph, Weight, Weights
from ntc.ops.settings import Settings
from ntc.prepare.prepared import Part, Prepared
from ntc.prepare.steps.scaling import Scaling
from ntc.train.noise import NEAR_ZERO
from ntc.train.trainer import Fit
from ntc.train.trees.sample import Sample
from ntc.train.trees.trainer import TreeTrainer
from ntc.train.trees.units import Moments, Rescaled, moments

_WIDE = 30.0  # a column's root mean square over its smallest values


class RawTreeTrainer:
    """Weights come and go in the data's units. Each target counts in its own deviation."""

    def __init__(self, prepared: Prepared, keeps_small_values: bool = False) -> None:
        """Centring would round off the small values, which a relative error needs."""
        raw = prepared.inputs
        x, ones = moments(raw), np.ones(prepared.preparation.outputs)
        has_classes = prepared.preparation.classifies
        y = (
            Moments(0 * ones, ones, ones)
            if has_classes
            else moments(prepared.targets, prepared.row_weights)
        )
        if keeps_small_values and not has_classes:
            x = _uncentred(raw, x)
            x = x._replace(deviation=np.where(x.mean == 0, x.size, x.deviation))
            y = _uncentred(prepared.targets, y)
        self._sample = Sample(raw, _middle if keeps_small_values else np.mean)
        self._variance = float(np.mean(y.deviation**2))
        self._moments = [Moments(*(each.tolist() for each in own)) for own in (x, y)]

        def scaled(part: Part) -> Part:
            both = np.hstack([part.x / x.size, (part.x - x.mean) / x.deviation], dtype=np.float32)
            targets = part.y if has_classes else (part.y - y.mean) / y.deviation
            return replace(part, x=both, y=targets.astype(part.y.dtype))

        scaling = Scaling(tuple(y.mean), tuple(y.deviation))
        parts = replace(
            prepared,
            preparation=replace(prepared.preparation, target_scaling=scaling),
            train=scaled(prepared.train),
            valid=scaled(prepared.valid),
        )
        self._trainer = TreeTrainer(parts, views=2)

    def train(
        self,
        graph: Graph,
        settings: Settings,
        inherited: Sequence[Weight | None],
        seed: int,
        give_up_above: float = inf,
    ) -> Fit:
        tree = self.rescaled(graph, inherited)
        start, bar = tree.scaled(inherited, is_child=True), give_up_above / self._variance
        fit = self._trainer.train(tree.graph, settings, start, seed, bar)
        return Fit(fit.score * self._variance, tree.unscaled(fit.weights))

    def finish(self, graph: Graph, settings: Settings, weights: Weights, seed: int) -> Weights:
        tree = self.rescaled(graph, weights)
        return tree.unscaled(self._trainer.finish(tree.graph, settings, tree.scaled(weights), seed))

    def exact_score(self, settings: Settings) -> float:
        return self._trainer.exact_score(settings) * self._variance

    def rescaled(self, graph: Graph, weights: Sequence[Any]) -> Rescaled:
        x, y = self._moments
        return Rescaled(graph, weights, x, y, self._sample)


def _middle(values: np.ndarray) -> float:
    """A median, without the overhead of numpy's."""
    return np.sort(values, axis=None)[values.size // 2]


def _uncentred(columns: np.ndarray, plain: Moments) -> Moments:
    """A column that spans decades gets a mean of 0, and its geometric mean as its size."""
    mean, size = plain.mean.copy(), plain.size.copy()
    for at, column in enumerate(columns.T):
        sizes = abs(column[column != 0]).astype(float)
        if len(sizes) and np.sqrt(np.mean(sizes**2)) > _WIDE * np.quantile(sizes, NEAR_ZERO):
            mean[at], size[at] = 0.0, np.exp(np.log(sizes).mean())
    return Moments(mean, plain.deviation, size)
