"""Trains and scores trees."""

from collections.abc import Sequence
from math import exp, inf, log1p

import numpy as np

from ntc.data.prepared import Prepared
from ntc.ir import Graph, GraphBuilder, Weight, Weights
from ntc.ops import CONCAT
from ntc.ops.settings import Settings, setting
from ntc.train.trainer import Fit
from ntc.train.trees import kernel
from ntc.train.trees.blocks import count_blocks, to_blocks
from ntc.train.trees.encoding import encode, has_steps
from ntc.train.trees.jit import announcing

FITTED_ROWS = 4096
"""A candidate is fitted on at most this many rows, a whole number of blocks."""
SCORED_ROWS = 32768
"""It is scored on at most this many, the fitted ones included."""

_PROBES = 256
_PROBE_STRETCH = 1.25  # of the distance from the mean
_PROBE_NOISE = 0.1  # of a feature's standard deviation
_EXACT = 1e-12  # of the variance: below it, float32 cannot tell one fit from another
_TOLERANCE, _FINISHING_TOLERANCE = 1e-3, 1e-8
_FINISHING_ROUNDS = 30
_FINISHING_STEPS = 8


class TreeTrainer:
    """Fits on the training and validation cases together, and scores by leave-one-out."""

    def __init__(self, prepared: Prepared) -> None:
        parts = [part for part in (prepared.train, prepared.valid) if len(part)]
        classes = len(prepared.preparation.labels)
        targets = np.concatenate([part.y for part in parts])
        self._rows = len(targets)
        self._has_classes = bool(classes)
        self._shape = parts[0].x.shape[1:], classes or targets.shape[1]
        chance = np.random.default_rng(0)
        order = chance.permutation(self._rows) if self._rows > FITTED_ROWS else None

        self._x = to_blocks(*(part.x for part in parts), order=order)
        self._y = _target_blocks(targets, classes, prepared.weights, order)
        self._probes = _probes(self._x, chance)
        if classes:
            self._variance = 1.0
            self._bounds = np.tile([-1e30, 1e30], (classes, 1))  # a logit need only be finite
        else:
            self._variance = float(targets.var(axis=0, dtype=np.float64).sum()) or 1.0
            low, high = targets.min(axis=0).astype(float), targets.max(axis=0).astype(float)
            margin = np.where(high > low, high - low, 1.0) / 2
            self._bounds = np.stack([low - margin, high + margin], axis=1)
        self._load_kernel()

    def _load_kernel(self) -> None:
        """Now, so that compiling is not charged to the first candidate of a timed search."""
        builder = GraphBuilder(self._shape[0])
        graph = builder.finish(builder.merge(CONCAT, (builder.constant(0),) * self._shape[1]))
        message = "Compiling the tree kernel. That takes some seconds, once on this machine."
        with announcing(kernel.fit, message):
            self.train(graph, {}, [], 0)

    def train(
        self, graph: Graph, settings: Settings, inherited: Sequence[Weight | None], seed: int
    ) -> Fit:
        rows = min(self._rows, FITTED_ROWS), min(self._rows, SCORED_ROWS)
        steps = setting(settings, "steps")
        return self._fit(graph, settings, inherited, seed, *rows, steps, _TOLERANCE)

    def finish(self, graph: Graph, settings: Settings, weights: Weights, seed: int) -> Weights:
        """Train on all rows in rounds, for as long as that improves the score."""
        rows = self._rows, self._rows
        best = self._fit(graph, settings, weights, seed, *rows, 0, 0.0, climbs=False)
        for round_ in range(_FINISHING_ROUNDS):
            fit = self._fit(
                graph,
                settings,
                best.weights,
                seed + round_,
                *rows,
                _FINISHING_STEPS,
                _FINISHING_TOLERANCE,
            )
            if not fit.score < best.score:
                break
            best = fit
        return best.weights

    def _fit(
        self,
        graph: Graph,
        settings: Settings,
        inherited: Sequence[Weight | None],
        seed: int,
        fitted_rows: int,
        scored_rows: int,
        steps: int,
        tolerance: float,
        climbs: bool = True,
    ) -> Fit:
        shape = graph.shapes[0], len(graph.operands[-1])
        if shape != self._shape or len(inherited) != len(graph.owners):
            raise ValueError("the graph does not match the data or the weights")
        encoded = encode(graph)
        method = setting(settings, "fit")
        climbs = climbs and (method == "climb" or has_steps(graph))
        unseen = setting(settings, "score") == "unseen"
        is_scaled = setting(settings, "scale") != "none"
        weights = np.array(inherited, np.float64)
        blocks = count_blocks(scored_rows)
        loss, overshoot, terms = kernel.fit(
            *encoded,
            weights,
            seed & (2**63 - 1),
            self._x[:blocks],
            self._y[:blocks],
            self._probes,
            self._bounds,
            self._has_classes,
            self._variance,
            fitted_rows,
            is_scaled,
            float(setting(settings, "shrinkage") * (unseen and is_scaled)),
            int(setting(settings, "climbs")) if climbs else 0,
            0 if method == "climb" else int(steps),
            tolerance,
            unseen,
        )

        score = loss / scored_rows / (2 if self._has_classes else shape[1])
        if unseen:
            complexity = setting(settings, "parsimony") * terms / scored_rows
            score += _EXACT * self._variance
            score *= exp(min(complexity, 100)) * (1 + log1p(overshoot))
        return Fit(score if score < inf else inf, weights.tolist())


def _target_blocks(
    targets: np.ndarray, classes: int, weights: np.ndarray | None, order: np.ndarray | None
) -> np.ndarray:
    columns = targets[:, None] == np.arange(classes) if classes else targets
    presence = np.ones(len(targets), columns.dtype) if weights is None else np.sqrt(weights)
    blocks = to_blocks(np.column_stack([columns, presence]), order=order)
    padding = blocks[:, -1].size - len(targets)
    blocks[-1, -1, blocks.shape[2] - padding :] = 0
    return blocks


def _probes(blocks: np.ndarray, chance: np.random.Generator) -> np.ndarray:
    """Cases a little further out than real ones, where a tree should still be sane."""
    rows = np.concatenate(blocks[: count_blocks(FITTED_ROWS)].transpose(0, 2, 1), dtype=np.float64)
    centre, deviation = rows.mean(axis=0), rows.std(axis=0)
    picked = rows[chance.integers(len(rows), size=_PROBES)]
    noise = _PROBE_NOISE * deviation * chance.standard_normal(picked.shape)
    return to_blocks(centre + _PROBE_STRETCH * (picked - centre) + noise)
