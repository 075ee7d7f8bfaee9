"""Fits a head to pruned features: it draws many, keeps the best, and scores that by folds."""

from collections.abc import Mapping, Sequence
from math import nan
from time import perf_counter
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ntc.ir import Graph, Weights
from ntc.ops.tensors.pruned import ROCKET_FEATURES, STUMPS, formulas
from ntc.train.networks.features.regression import Regression, scales
from ntc.train.networks.fitting import SCORED_VALUES, Fitter
from ntc.train.networks.fusion.filters import rocket_features
from ntc.train.networks.members import head_inputs, part_of, pruned_layers

POOL = 4
"""The features that are drawn for each one that is kept."""
AMPLE_POOL = 6000
"""A pool is no larger than this, unless that is under one and a half times what is kept."""
PRUNING_CASES, FOLD_CASES = 800, 1200
"""The most cases by which features are chosen, and on which a fold's head is fitted."""
HELD_VALUES = 2**24
"""Of the pool, and of the kept features. Beyond that, only a sample of the cases has them."""
PENALTIES = (0.003, 0.03, 0.3, 3.0, 30.0, 300.0)


class Pruning:
    """`weights` has those of the layers before the pruned ones. All of it runs on the CPU."""

    def __init__(
        self, fitter: Fitter, graph: Graph, weights: Weights, cases: Tensor, deadline: float
    ) -> None:
        self.fitter, self.graph, self.weights, self.deadline = fitter, graph, weights, deadline
        self.y, self.row_weights = fitter.aims.cpu().float(), fitter.counts.cpu()
        self.offsets = torch.zeros(self.y.shape[1])
        """As in descent, rare classes count more, and these keep that out of the logits."""
        if fitter.boosts is not None:
            self.row_weights = self.row_weights * fitter.boosts[fitter.y].cpu()
            self.offsets = (fitter.boosts.log().mean() - fitter.boosts.log()).cpu()
        cases = cases.cpu()[self.row_weights[cases.cpu()] > 0]
        cases = cases[np.random.default_rng(0).permutation(len(cases))]
        self.inputs, self.pruned = head_inputs(graph), pruned_layers(graph)
        self.quotas = [int(np.prod(graph.shapes[node])) for node in self.inputs]
        self.judges = self._with_rare_classes_first(cases)[:PRUNING_CASES]
        self.cases = cases[: max(PRUNING_CASES, HELD_VALUES // sum(self.quotas))]
        self.times = min(POOL, max(1.5, AMPLE_POOL / sum(self.quotas)))
        has_room = len(cases) * self.times * sum(self.quotas) <= HELD_VALUES
        self.known = cases if has_room else self.judges
        """The cases whose whole pool is held, in `x`."""
        self.rows = torch.full((len(self.y),), -1)
        self.rows[self.known] = torch.arange(len(self.known))
        self.pool: dict[int, Mapping[str, np.ndarray]] = {}
        drawn = [self._drawn(node) for node in self.inputs]
        self.sizes = [each.shape[1] for each in drawn]
        self.scales = torch.cat(
            [scales(x, node in self.pruned) for node, x in zip(self.inputs, drawn, strict=True)]
        )
        self.x = torch.cat(drawn, 1).mul_(self.scales)

    @property
    def is_sound(self) -> bool:
        return bool(len(self.cases) and self.x.isfinite().all())

    def unseen(self, held_out: list[Tensor], judged: Tensor) -> tuple[Tensor, float]:
        """The outputs for each fold, of a pruning and a head without it, and their best penalty."""
        outputs = self.y.new_zeros(len(PENALTIES), *self.y.shape)
        for is_out in held_out:
            if not (is_out[self.cases].all() or is_out[self.judges].all()):
                kept, fits = self._fit(~is_out, PENALTIES, FOLD_CASES)
                for part in is_out.nonzero()[:, 0].split(len(self.cases)):
                    x = self._features(kept, part)
                    outputs[:, part] = torch.stack([x @ slopes + bias for slopes, bias in fits])
        best = int(((outputs - self.y).square().sum(2) @ judged).argmin())
        return outputs[best], PENALTIES[best]

    def fitted(self, penalty: float, factor: float | Tensor, shift: float | Tensor) -> Weights:
        """The graph's weights from all its cases, with the head's outputs scaled and shifted."""
        weights = list(self.weights)
        if self.is_sound:
            kept, [(slopes, bias)] = self._fit(torch.ones(len(self.y), dtype=torch.bool), [penalty])
        else:
            runs = zip(torch.arange(sum(self.sizes)).split(self.sizes), self.quotas, strict=True)
            kept = torch.cat([run[:quota] for run, quota in runs])
            slopes, bias = torch.full((len(kept), self.y.shape[1]), nan), nan * self.y[0]
        for node, layer in self._layers(kept).items():
            weights[self.graph.owners.index(node)] = layer
        factor, shift = (torch.as_tensor(each).float().cpu() for each in (factor, shift))
        weight = ((factor * slopes).T * self.scales[kept]).contiguous()
        bias = factor * bias + shift + self.offsets
        return [*weights[:-1], {"weight": weight.numpy(), "bias": bias.numpy()}]

    def _fit(
        self, is_in: Tensor, penalties: Sequence[float], most: int | None = None
    ) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        judges, cases = self.judges[is_in[self.judges]], self.cases[is_in[self.cases]][:most]
        regression = Regression(self.x[self.rows[judges]], self.y[judges], self.row_weights[judges])
        kept = regression.strongest(self.sizes, self.quotas)
        x = self._features(kept, cases)
        return kept, Regression(x, self.y[cases], self.row_weights[cases]).fits(penalties)

    def _with_rare_classes_first(self, cases: Tensor) -> Tensor:
        """So that a sample of many cases has each class, in proportion to the root of its size."""
        if not self.fitter.classes:
            return cases
        labels = self.fitter.y.cpu()[cases]
        places = torch.arange(len(cases)) * labels.bincount()[labels].sqrt()
        return cases[places.argsort(stable=True)]

    def _drawn(self, node: int) -> Tensor:
        """One input of the head for the known cases, with a pruned layer as large as its pool."""
        if node in self.pruned:
            operator, (before,), (n,), _ = self.graph.rows[node]
            sample = self.judges[: max(32, 4 * SCORED_VALUES // np.prod(self.graph.shapes[before]))]
            draw: Any = operator.from_inputs
            self.pool[node] = draw(self._values(before, sample).numpy(), int(self.times * n))
        return self._input(node, self.pool.get(node), self.known)

    def _layers(self, kept: Tensor) -> dict[int, Mapping[str, np.ndarray]]:
        starts = np.cumsum([0, *self.sizes[:-1]])
        return {
            node: {name: array[own.numpy() - start] for name, array in self.pool[node].items()}
            for node, own, start in zip(self.inputs, kept.split(self.quotas), starts, strict=True)
            if node in self.pool
        }

    def _features(self, kept: Tensor, cases: Tensor) -> Tensor:
        """Scaled."""
        if (self.rows[cases] >= 0).all():
            return self.x[self.rows[cases]].index_select(1, kept)
        layers = self._layers(kept)
        found = [self._input(node, layers.get(node), cases) for node in self.inputs]
        return torch.cat(found, 1).mul_(self.scales[kept])

    def _input(self, node: int, layer: Any, cases: Tensor) -> Tensor:
        if layer is None:
            return self._values(node, cases).reshape(len(cases), -1)
        operator, (before,), _, _ = self.graph.rows[node]
        step = 64 * max(1, SCORED_VALUES // 16 // int(np.prod(self.graph.shapes[before])))
        compute = _KERNELS[operator]
        parts = [compute(self._values(before, part).numpy(), layer) for part in cases.split(step)]
        return torch.from_numpy(np.concatenate(parts))

    def _values(self, node: int, cases: Tensor) -> Tensor:
        if perf_counter() > self.deadline:
            raise TimeoutError
        part, places = part_of(self.graph, node)
        own = [self.weights[at] for at in places]
        return self.fitter.outputs(part, own, cases.to(self.fitter.device), self.deadline).cpu()


_KERNELS = {ROCKET_FEATURES: rocket_features, STUMPS: formulas().stumps}
