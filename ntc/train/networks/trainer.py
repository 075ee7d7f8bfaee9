"""The trainer of networks."""

from collections.abc import Sequence
from math import inf, isfinite, nan, prod

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ntc.data.prepared import Prepared
from ntc.emit import build_module, read_weights
from ntc.ir import Graph, Weight, Weights
from ntc.ops import BUILT_IN
from ntc.ops.settings import Settings, setting
from ntc.train.networks.calibration import best_factor, can_rescale, matching_factor, rescaled
from ntc.train.networks.descent import descend
from ntc.train.networks.process import borrowed_torch, find_device
from ntc.train.networks.rewrites import Fusion
from ntc.train.trainer import Fit

SCORED_VALUES = 2**20
"""Cases are scored in chunks that make about this many values in the largest layer."""


class NetworkTrainer:
    def __init__(self, prepared: Prepared, device: str = "cpu") -> None:
        self.device = find_device(device)
        self.classes = len(prepared.preparation.labels)
        train, valid = prepared.train, prepared.valid
        with borrowed_torch(self.device, 0):
            self.x = torch.from_numpy(np.concatenate([train.x, valid.x])).to(self.device)
            self.y = torch.from_numpy(np.concatenate([train.y, valid.y])).to(self.device)
            weights = prepared.weights
            self.shares = None if weights is None else torch.from_numpy(weights).to(self.device)
            self.cases = torch.arange(len(self.x), device=self.device)
        self.fitted, self.held_out = self.cases[: len(train)], self.cases[len(train) :]

    def train(
        self, graph: Graph, settings: Settings, inherited: Sequence[Weight | None], seed: int
    ) -> Fit:
        """Fit on the training cases. Calibrate and score on the validation cases, if any."""
        with borrowed_torch(self.device, seed):
            weights = self._fit(graph, settings, inherited, self.fitted)
            scored = self.held_out if len(self.held_out) else self.fitted
            outputs = self._outputs(graph, weights, scored)
            if self._calibrates(graph):
                factor = best_factor(lambda f: self._score(f * outputs, scored) * len(scored))
                weights, outputs = rescaled(weights, factor), factor * outputs
            return Fit(self._score(outputs, scored), weights)

    def finish(self, graph: Graph, settings: Settings, weights: Weights, seed: int) -> Weights:
        """Train once more, on all cases, and keep the result only if it fits them better."""
        with borrowed_torch(self.device, seed):
            refitted = self._fit(graph, settings, weights, self.cases)
            old, new = (self._outputs(graph, each, self.cases) for each in (weights, refitted))
            if self._calibrates(graph):
                # No case is held out any more, so the confidence that was earned is carried over.
                factor = matching_factor(new[self.fitted], old[self.fitted])
                refitted, new = rescaled(refitted, factor), factor * new
            is_better = self._score(new, self.cases) < self._score(old, self.cases)
            return refitted if is_better else weights

    def _calibrates(self, graph: Graph) -> bool:
        return bool(self.classes and len(self.held_out)) and can_rescale(graph)

    def _fit(
        self, graph: Graph, settings: Settings, start: Sequence[Weight | None], cases: Tensor
    ) -> Weights:
        if self.device.type != "cpu" or not _takes_any_layout(graph):
            return self._descend(graph, settings, start, cases)
        fusion = Fusion(graph)
        joined = fusion.join(read_weights(graph, build_module(graph, start)))
        return fusion.split(self._descend(fusion.graph, settings, joined, cases))

    def _descend(
        self, graph: Graph, settings: Settings, start: Sequence[Weight | None], cases: Tensor
    ) -> Weights:
        module, targets = self._module(graph, start), self._targets(settings, cases)
        channels_last = self.x.ndim == 4 and _takes_any_layout(graph)

        def loss_of(batch: Tensor) -> Tensor:
            x = self.x.index_select(0, batch)
            x = x.contiguous(memory_format=torch.channels_last) if channels_last else x
            return self._loss(module(x), targets[batch], batch)

        descend(module, loss_of, cases, settings)
        return read_weights(graph, module)

    def _targets(self, settings: Settings, cases: Tensor) -> Tensor:
        """Labels are smoothed towards the classes' shares, so that a rare class stays rare."""
        if not (self.classes and (smoothing := float(setting(settings, "smoothing")))):
            return self.y
        targets = F.one_hot(self.y, self.classes).float()
        return targets.lerp(targets[cases].mean(0), smoothing)

    def _outputs(self, graph: Graph, weights: Weights, cases: Tensor) -> Tensor:
        """By the graph's own source, without rewrites. Weights that overflowed give NaN."""
        module = self._module(graph, weights).eval()
        chunks = cases.split(max(1, SCORED_VALUES // max(map(prod, graph.shapes))))
        with torch.no_grad():
            outputs = torch.cat([module(self.x[chunk]) for chunk in chunks])
        is_sound = all(each.isfinite().all() for each in module.state_dict().values())
        return outputs if is_sound else outputs * nan

    def _module(self, graph: Graph, weights: Sequence[Weight | None]) -> nn.Module:
        return build_module(graph, weights).to(self.device, torch.float32)

    def _loss(self, outputs: Tensor, targets: Tensor, cases: Tensor) -> Tensor:
        loss = F.cross_entropy if self.classes else F.mse_loss
        if self.shares is None:
            return loss(outputs, targets)
        losses = loss(outputs, targets, reduction="none").reshape(len(cases), -1)
        return (self.shares[cases, None] * losses).mean()

    def _score(self, outputs: Tensor, cases: Tensor) -> float:
        score = self._loss(outputs, self.y[cases], cases).item()
        return score if isfinite(score) else inf


def _takes_any_layout(graph: Graph) -> bool:
    """A user's torch text may call `view`, which needs the usual order of memory."""
    return all(BUILT_IN.get(op.name) is op for op in graph.operators if op.torch or op.layer)
