"""The trainer of networks."""

from collections.abc import Sequence
from math import inf, isfinite, prod

import numpy as np
import torch
import torch.nn.functional as F

from ntc.data.prepared import Prepared
from ntc.emit import build_module, read_weights
from ntc.ir import Graph, Weight, Weights
from ntc.ops.settings import Settings, setting
from ntc.train.networks.descent import descend
from ntc.train.networks.process import borrowed_torch, find_device
from ntc.train.networks.rewrites import Fusion
from ntc.train.trainer import Fit

REFIT_RATE = 0.3
"""The share of the learning rate with which `finish` goes on."""
SCORED_VALUES = 2**20
"""Cases are scored in chunks that make about this many values in the largest layer."""


class NetworkTrainer:
    def __init__(self, prepared: Prepared, device: str = "cpu") -> None:
        self.device = find_device(device)
        train, valid = prepared.train, prepared.valid
        with borrowed_torch(self.device, 0):
            self.x = torch.from_numpy(np.concatenate([train.x, valid.x])).to(self.device)
            self.y = torch.from_numpy(np.concatenate([train.y, valid.y])).to(self.device)
            self.cases = torch.arange(len(self.x), device=self.device)
        self.fitted, self.held_out = self.cases[: len(train)], self.cases[len(train) :]

    def train(
        self, graph: Graph, settings: Settings, inherited: Sequence[Weight | None], seed: int
    ) -> Fit:
        """Fit on the training cases, and score on the validation cases if there are any."""
        with borrowed_torch(self.device, seed):
            weights = self._fit(graph, settings, inherited, self.fitted)
            scored = self.held_out if len(self.held_out) else self.fitted
            return Fit(self._score(graph, weights, scored), weights)

    def finish(self, graph: Graph, settings: Settings, weights: Weights, seed: int) -> Weights:
        """Go on gently with all cases, and keep the result only if it fits them better."""
        gentler = {**settings, "lr": REFIT_RATE * setting(settings, "lr")}
        with borrowed_torch(self.device, seed):
            refitted = self._fit(graph, gentler, weights, self.cases)
            return min(weights, refitted, key=lambda each: self._score(graph, each, self.cases))

    def _fit(
        self, graph: Graph, settings: Settings, start: Sequence[Weight | None], cases: torch.Tensor
    ) -> Weights:
        if self.device.type != "cpu":
            return self._descend(graph, settings, start, cases)
        fusion = Fusion(graph)
        joined = fusion.join(read_weights(graph, build_module(graph, start)))
        return fusion.split(self._descend(fusion.graph, settings, joined, cases))

    def _descend(
        self, graph: Graph, settings: Settings, start: Sequence[Weight | None], cases: torch.Tensor
    ) -> Weights:
        module = self._module(graph, start)
        smoothing = float(settings.get("smoothing", 0))
        descend(module, lambda batch: self._loss(module, batch, smoothing), cases, settings)
        return read_weights(graph, module)

    def _score(self, graph: Graph, weights: Weights, cases: torch.Tensor) -> float:
        """The mean loss of the graph's own source, without rewrites."""
        module = self._module(graph, weights).eval()
        if not all(each.isfinite().all() for each in module.state_dict().values()):
            return inf
        chunks = cases.split(max(1, SCORED_VALUES // max(map(prod, graph.shapes))))
        with torch.no_grad():
            total = sum(len(chunk) * self._loss(module, chunk).item() for chunk in chunks)
        return total / len(cases) if isfinite(total) else inf

    def _module(self, graph: Graph, weights: Sequence[Weight | None]) -> torch.nn.Module:
        return build_module(graph, weights).to(self.device, torch.float32)

    def _loss(
        self, module: torch.nn.Module, cases: torch.Tensor, smoothing: float = 0.0
    ) -> torch.Tensor:
        x, y = self.x.index_select(0, cases), self.y.index_select(0, cases)
        outputs = module(x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x)
        return (
            F.mse_loss(outputs, y)
            if y.is_floating_point()
            else F.cross_entropy(outputs, y, label_smoothing=smoothing)
        )
