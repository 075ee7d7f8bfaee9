"""The trainer of networks."""

from collections.abc import Sequence
from math import ceil, inf, isfinite

import torch
import torch.nn.functional as F

from ntc.data.prepared import Prepared
from ntc.emit import build_module, read_weights
from ntc.ir import Graph, Weight, Weights
from ntc.ops.settings import Settings, setting
from ntc.train.networks.process import borrowed_torch, find_device
from ntc.train.trainer import Fit


class NetworkTrainer:
    def __init__(self, prepared: Prepared, device: str = "cpu") -> None:
        self.device = find_device(device)
        parts = prepared.train, prepared.valid
        self.x = torch.cat([torch.tensor(part.x) for part in parts]).to(self.device)
        self.y = torch.cat([torch.tensor(part.y) for part in parts]).to(self.device)
        self.fitted = len(prepared.train)

    def train(
        self, graph: Graph, settings: Settings, inherited: Sequence[Weight | None], seed: int
    ) -> Fit:
        with borrowed_torch(self.device, seed):
            module = self._fit(graph, settings, inherited, self.fitted)
            held = slice(self.fitted if self.fitted < len(self.x) else 0, None)
            with torch.no_grad():
                score = self._loss(module.eval()(self.x[held]), self.y[held]).item()
            return Fit(score if isfinite(score) else inf, read_weights(graph, module))

    def finish(self, graph: Graph, settings: Settings, weights: Weights, seed: int) -> Weights:
        with borrowed_torch(self.device, seed):
            return read_weights(graph, self._fit(graph, settings, weights, len(self.x)))

    def _loss(self, outputs: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return F.mse_loss(outputs, y) if y.is_floating_point() else F.cross_entropy(outputs, y)

    def _fit(
        self, graph: Graph, settings: Settings, weights: Sequence[Weight | None], cases: int
    ) -> torch.nn.Module:
        module = build_module(graph, weights).to(self.device, torch.float32)
        if not graph.owners:
            return module
        lr, decay = setting(settings, "lr"), float(setting(settings, "weight_decay"))
        optimiser: torch.optim.Optimizer
        if setting(settings, "optimizer") == "sgd":
            momentum = float(setting(settings, "momentum"))
            optimiser = torch.optim.SGD(module.parameters(), lr, momentum, weight_decay=decay)
        else:
            optimiser = torch.optim.AdamW(module.parameters(), lr, weight_decay=decay, fused=True)
        batches = max(1, min(ceil(cases / setting(settings, "batch")), cases // 2))
        epochs = setting(settings, "epochs")
        for epoch in range(epochs):
            order = torch.randperm(cases, device=self.device).repeat(1 + (cases == 1))
            for at, batch in enumerate(order.tensor_split(batches)):
                if setting(settings, "schedule") == "one_cycle":
                    done = (epoch * batches + at + 0.5) / (epochs * batches)
                    optimiser.param_groups[0]["lr"] = lr * min(done / 0.25, (1 - done) / 0.75)
                optimiser.zero_grad()
                self._loss(module(self.x[batch]), self.y[batch]).backward()
                optimiser.step()
        return module
