"""Trains and scores trees."""

from collections.abc import Sequence
from functools import lru_cache
from math import inf, sqrt
from typing import Any, NamedTuple

import numpy as np

from ntc.ir import Graph, GraphBuilder, Weight, Weights
from ntc.ops import CONCAT
from ntc.ops.settings import Settings, setting
from ntc.prepare.design_effect import price_in_groups
from ntc.prepare.prepared import Prepared
from ntc.tasks.lookup import task_of
from ntc.tasks.losses import EXACT, Loss
from ntc.train.noise import Noise
from ntc.train.normal_errors import as_variance, mean_losses
from ntc.train.simd.blocks import count_blocks, from_blocks, joined, to_blocks
from ntc.train.simd.expressions import compile_deviance, compile_loss
from ntc.train.simd.jit import announcing
from ntc.train.trainer import Fit
from ntc.train.trees import many_classes
from ntc.train.trees.anchors import Anchors
from ntc.train.trees.constants import holding, out_of_bounds, start_constants
from ntc.train.trees.fitting import kernel
from ntc.train.trees.fitting.optimisers import Plan
from ntc.train.trees.interpreter.encoding import encode, has_steps

FITTED_ROWS = 4096
"""A candidate is fitted on at most this many rows, a whole number of blocks."""
SCORED_ROWS = 32768
"""It is scored on at most this many, the fitted ones included."""
COMPILING = "Compiling the tree kernel. That takes some seconds, once on this machine."

_PROBES = 256
_PROBE_STRETCH = 1.25  # of the distance from the mean
_PROBE_NOISE = 0.1  # of a feature's standard deviation
_TOLERANCE, _FINISHING_TOLERANCE = 1e-3, 1e-8
_FINISHING_ROUNDS = 30
_FINISHING_STEPS = 8
_PRICE_IN_SERIES = 3.0  # neighbouring rows repeat each other's evidence
_LINEAR_SHARE = 0.1  # of the price: there are few such terms to choose among, so little luck
_LINEAR_PRICE_IN_SERIES = -1.9  # nearly cancels leave-one-out's 2: anchoring needs these terms
_SKEWED = 0.5  # a constant's loss, over its squared error
_ANCHORED_STEPS = 16
_ANCHORING_TRIES = 4  # each with a quarter of the weight


class _Sample(NamedTuple):
    rows: kernel.Rows
    fitted: int
    scored: int


class TreeTrainer:
    """Fits on the training and validation cases together, and scores by leave-one-out."""

    def __init__(self, prepared: Prepared, views: int = 1) -> None:
        """The data is scaled. With several `views`, each feature comes so often, scaled anew."""
        parts = [part for part in (prepared.train, prepared.valid) if len(part)]
        targets, outputs = prepared.targets, prepared.preparation.outputs
        rows = len(targets)
        self._task = task_of(prepared.preparation)
        self._has_classes = self._task.loss({}).link == "softmax"
        self._is_series = prepared.ordered
        self._repeats = (prepared.design_effect - 1) / rows
        self._shape = parts[0].x.shape[1:], outputs
        chance = np.random.default_rng(0)
        order = chance.permutation(rows) if rows > FITTED_ROWS else None

        x = to_blocks(*(part.x for part in parts), order=order)
        if self._has_classes:
            targets = targets[:, None] == np.arange(outputs)
        if prepared.preparation.classifies:
            self._variance = 1.0
            bounds = np.tile([-1e30, 1e30], (outputs, 1))  # a logit need only be finite
        else:
            self._variance = float(targets.var(axis=0, dtype=np.float64).sum()) or 1.0
            if views > 1:  # row weights may span as many decades as raw targets do
                self._variance = float(outputs)
            low, high = targets.min(axis=0).astype(float), targets.max(axis=0).astype(float)
            margin = np.where(high > low, high - low, 1.0) / 2
            bounds = np.stack([low - margin, high + margin], axis=1)
        y = _target_blocks(targets, prepared.row_weights, order)
        whole = kernel.Rows(x, y, probes_around(x, views, chance), bounds, self._has_classes)
        self._all = _Sample(whole, rows, rows)
        scored = min(rows, SCORED_ROWS)
        first = whole._replace(x=x[: count_blocks(scored)], y=y[: count_blocks(scored)])
        self._sample = _Sample(first, min(scored, FITTED_ROWS), scored)
        self._plan = lru_cache(self._new_plan)
        self._prepared, self._objective = prepared, lru_cache(self._new_objective)
        self._load_kernel()

    def _load_kernel(self) -> None:
        """Now, so that compiling is not charged to the first candidate of a timed search."""
        builder = GraphBuilder(self._shape[0])
        graph = builder.finish(builder.merge(CONCAT, (builder.constant(0),) * self._shape[1]))
        self._kernel = kernel.fit
        with announcing(kernel.fit, COMPILING):
            self.train(graph, {}, [], 0)
        # The types never change, and checking the records' would add a tenth to a small tree.
        self._kernel = kernel.fit.get_overload(kernel.fit.signatures[0])

    def train(
        self,
        graph: Graph,
        settings: Settings,
        inherited: Sequence[Weight | None],
        seed: int,
        give_up_above: float = inf,
    ) -> Fit:
        steps = setting(settings, "steps")
        return self._fit(
            graph, settings, inherited, seed, self._sample, steps, _TOLERANCE, give_up_above
        )

    def finish(self, graph: Graph, settings: Settings, weights: Weights, seed: int) -> Weights:
        """Train on all rows in rounds, for as long as that improves the score."""
        best = self._fit(graph, settings, weights, seed, self._all, 0, climbs=False)
        for round_ in range(_FINISHING_ROUNDS):
            fit = self._fit(
                graph, settings, best.weights, seed + round_, self._all, _FINISHING_STEPS
            )
            if not fit.score < best.score:
                break
            best = fit
        is_short_series = self._is_series and self._all.scored <= SCORED_ROWS
        is_regression = not self._prepared.preparation.classifies
        if is_short_series and is_regression and _shrinkage(settings):
            return self._anchored(graph, settings, best.weights)
        return best.weights

    def exact_score(self, settings: Settings) -> float:
        return EXACT * self._objective(self._task.loss(settings))[1] / self._shape[1]

    def _anchored(self, graph: Graph, settings: Settings, weights: Weights) -> Weights:
        """Pull the tree towards the linear model, by at most one standard error of its loss."""
        real, rows, _ = self._all

        def loss_of(weights: Weights) -> float:
            plain = {**settings, "score": "training"}
            score = self._fit(graph, plain, weights, 0, self._all, 0, climbs=False).score
            return score * rows * self._shape[1]

        anchors, loss = Anchors.around(real.x, real.y), loss_of(weights)
        share = anchors.share(loss, len(weights) / rows)
        x = joined(real.x, anchors.x)
        for _ in range(_ANCHORING_TRIES):
            count = x[:, 0].size
            both = _Sample(
                real._replace(x=x, y=joined(real.y, anchors.weighted(share))), count, count
            )
            pulled = self._fit(graph, settings, weights, 0, both, _ANCHORED_STEPS, climbs=False)
            if loss_of(pulled.weights) < loss * (1 + sqrt(2 / rows)):
                return pulled.weights
            share /= 4
        return weights

    def _fit(
        self,
        graph: Graph,
        settings: Settings,
        inherited: Sequence[Weight | None],
        seed: int,
        sample: _Sample,
        steps: int,
        tolerance: float = _FINISHING_TOLERANCE,
        give_up_above: float = inf,
        climbs: bool = True,
    ) -> Fit:
        shape = graph.shapes[0], len(graph.operands[-1])
        if shape != self._shape or len(inherited) != len(graph.owners):
            raise ValueError("the graph does not match the data or the weights")
        encoded = encode(graph)
        effort = steps, tolerance, climbs, climbs and has_steps(graph)
        plan, loss, objective = self._plan(tuple(settings.items()), *sample[1:], *effort)
        count = sample.scored * (2 if self._has_classes else shape[1])
        bar = give_up_above * count
        weights = np.array(inherited, np.float64)
        if graph.constants:
            start_constants(graph, weights, seed)
        seed &= 2**63 - 1
        is_large = len(weights) > many_classes.FEW_WEIGHTS
        total, penalty, spread = (
            is_large and many_classes.fit(encoded, weights, seed, sample.rows, plan, bar)
        ) or self._kernel(*encoded, weights, seed, sample.rows, objective, plan, bar)
        mean = total / count
        score = mean if total == kernel.HOPELESS else as_variance(loss, mean, spread) * penalty
        if graph.constants and (held := out_of_bounds(graph, weights)):
            rest = [weight for at, weight in enumerate(weights) if at not in held]
            others_only = holding(graph, held), settings, rest, seed
            fit = self._fit(*others_only, sample, steps, tolerance, climbs=climbs)
            others = iter(fit.weights)
            return Fit(
                fit.score, [held[at] if at in held else next(others) for at in range(len(weights))]
            )
        return Fit(score if score < inf else inf, weights.tolist())

    def _new_plan(
        self,
        items: tuple[tuple[str, Any], ...],
        fitted: int,
        scored: int,
        steps: int,
        tolerance: float,
        may_climb: bool,
        must_climb: bool,
    ) -> tuple[Plan, Loss, kernel.Objective]:
        settings = dict(items)
        loss = self._task.loss(settings)
        objective, variance = self._objective(loss)
        only_climbs = setting(settings, "fit") == "climb"
        unseen = setting(settings, "score") == "unseen"
        price = setting(settings, "parsimony")
        linear_price = _LINEAR_SHARE * price
        if self._is_series:
            price, linear_price = _PRICE_IN_SERIES * price, _LINEAR_PRICE_IN_SERIES
        repeats = self._repeats * fitted
        price, linear_price = (price_in_groups(own, repeats) for own in (price, linear_price))
        plan = Plan(
            rows=fitted,
            variance=variance,
            shrinkage=_shrinkage(settings),
            climbs=int(setting(settings, "climbs")) * (must_climb or (may_climb and only_climbs)),
            steps=0 if only_climbs else int(steps),
            tolerance=tolerance,
            unseen=unseen,
            price=price * unseen / scored,
            linear_price=linear_price * unseen / scored,
        )
        return plan, loss, objective

    def _new_objective(self, loss: Loss) -> tuple[kernel.Objective, float]:
        """With what a constant loses on a row."""
        function, rows, variance = 0, np.empty((0, 3)), self._variance
        if loss.deviation:
            noise = Noise.of(loss, self._prepared)
            function = compile_deviance(loss.expression, loss.deviation).address
            rows = noise.table
            variance = min(noise.variance * len(rows), variance if loss.may_be_squared else inf)
        elif not loss.is_built_in:
            function = compile_loss(loss.expression).address
        # On targets that span decades, the true law leaves their range by far on the probes.
        is_probed = variance > _SKEWED * self._variance
        curve = mean_losses(loss)
        return kernel.Objective(function, rows, curve, loss.may_be_squared, is_probed), variance


def _shrinkage(settings: Settings) -> float:
    return float(setting(settings, "shrinkage") * (setting(settings, "score") == "unseen"))


def _target_blocks(
    columns: np.ndarray, row_weights: np.ndarray | None, order: np.ndarray | None
) -> np.ndarray:
    presence = np.ones(len(columns), columns.dtype) if row_weights is None else np.sqrt(row_weights)
    blocks = to_blocks(np.column_stack([columns, presence]), order=order)
    padding = blocks[:, -1].size - len(columns)
    blocks[-1, -1, blocks.shape[2] - padding :] = 0
    return blocks


def probes_around(blocks: np.ndarray, views: int, chance: np.random.Generator) -> np.ndarray:
    """Cases a little further out than real ones, where a tree should still be sane."""
    rows = from_blocks(blocks[: count_blocks(FITTED_ROWS)])
    centre, deviation = rows.mean(axis=0), rows.std(axis=0)
    picked = rows[chance.integers(len(rows), size=_PROBES)]
    draws = chance.standard_normal((_PROBES, rows.shape[1] // views))
    noise = _PROBE_NOISE * deviation * np.tile(draws, views)
    return to_blocks(centre + _PROBE_STRETCH * (picked - centre) + noise)
