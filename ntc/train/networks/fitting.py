"""Fits one network to some of the cases, which lie on the device, and runs it on others."""

from collections.abc import Sequence
from functools import cache
from math import inf, nan, prod
from time import perf_counter
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ntc.emit import bounded_constants, build_module, read_weights
from ntc.ir import Graph, GraphBuilder, Weight, Weights
from ntc.ops import BUILT_IN, CONCAT, INDEX
from ntc.ops.settings import Settings, setting
from ntc.ops.tensors.convolution import Convolution
from ntc.ops.tensors.filters import FIXED_FILTERS
from ntc.prepare.prepared import Prepared
from ntc.tasks.lookup import task_of
from ntc.tasks.losses import LEAST_MEDIAN, LOSSES, NORMAL_MEDIAN, Loss
from ntc.tasks.thresholds import boosts
from ntc.train.networks.descent import Effort, descend
from ntc.train.networks.fusion.depthwise import with_phases
from ntc.train.networks.fusion.filters import rocket_features, with_kernel
from ntc.train.networks.fusion.rewrites import Fusion, split_preamble
from ntc.train.noise import Noise
from ntc.train.normal_errors import as_variance

SCORED_VALUES = 2**20
"""Cases are scored in chunks that make about this many values in the largest layer."""

_EVERY_KERNEL: tuple[tuple[Any, ...], ...] = (
    ("random_flip",),
    ("batchnorm",),
    ("conv", *Convolution(2, 1)),
    ("maxpool", 2, 0, 0, 0, 0),
    ("global_avg",),
)

Start = Sequence[Weight | None]


@cache
def _loss_module(loss: Loss, outputs: int) -> nn.Module:
    builder = GraphBuilder((outputs,))
    return build_module(builder.finish(builder.apply(loss.operator, 0)), [])


@cache
def _deviance_module(loss: Loss) -> nn.Module:
    """Of rows that hold a prediction and its target."""
    builder = GraphBuilder((2,))
    pair = tuple(builder.apply(INDEX, 0, (at,)) for at in range(2))
    return build_module(
        builder.finish(builder.merge(CONCAT, (builder.merge(loss.operator, pair),))), []
    )


class Fitter:
    def __init__(self, prepared: Prepared, device: torch.device, metric: str | None) -> None:
        def on_device(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(device)

        self.device, self.metric, self.task = device, metric, task_of(prepared.preparation)
        self.classes = prepared.preparation.outputs * (self.task.loss({}).link == "softmax")
        self.least_median = LEAST_MEDIAN * prepared.variance**0.5
        self._noise = cache(
            lambda loss: on_device(Noise.of(loss, prepared).table.T.astype(np.float32))
        )
        self._preamble: tuple[Graph, Tensor] | None = None
        self.x = on_device(prepared.inputs)
        beside = [
            p.covariates for p in (prepared.train, prepared.valid) if p.covariates is not None
        ]
        self.covariates = [on_device(np.concatenate(beside))] if beside else []
        self.y = on_device(prepared.targets)
        self.row_weights = None if prepared.row_weights is None else on_device(prepared.row_weights)
        self.turns = prepared.fold_order
        self.boosts = on_device(boosts(prepared.class_shares)) if self.classes else None

    @property
    def aims(self) -> Tensor:
        """What a closed-form head is fitted to: the numbers, or an indicator for each class."""
        return F.one_hot(self.y, self.classes) - 1 / self.classes if self.classes else self.y

    @property
    def counts(self) -> Tensor:
        """Each case's row weight."""
        return self.x.new_ones(len(self.x)) if self.row_weights is None else self.row_weights

    def load_kernels(self) -> None:
        """Now, so that loading or compiling them is not charged to the first candidate."""
        if self.device.type != "cpu" or self.x.ndim != 3:
            return
        builder, node = GraphBuilder(tuple(self.x.shape[1:])), 0
        for name, *arguments in (*_EVERY_KERNEL, ("dense", self.classes or self.y.shape[1])):
            node = builder.apply(BUILT_IN[name], node, tuple(arguments))
        graph, cases = builder.finish(node), torch.arange(1)
        zero = np.zeros(1, np.float32)
        rocket_features(zero[None, None], {"kept": zero, "levels": zero})
        self.fit(graph, {"epochs": 1}, [None] * len(graph.owners), cases, Effort(is_final=False))

    def fit(
        self, graph: Graph, settings: Settings, start: Start, cases: Tensor, effort: Effort
    ) -> Weights:
        if self.device.type != "cpu" or not graph.takes_any_layout:
            return self._descend(graph, settings, start, self.x, cases, effort)
        # The phases round differently, so networks without fixed filters keep their seeded results.
        has_filters = not FIXED_FILTERS.isdisjoint(graph.operators)
        preamble, graph = split_preamble(graph)
        x = self._after(preamble) if preamble else self.x
        fusion = Fusion(graph)
        joined = fusion.join(read_weights(graph, build_module(graph, start)))
        trained = with_phases(fusion.graph) if has_filters else fusion.graph
        return fusion.split(self._descend(trained, settings, joined, x, cases, effort))

    def outputs(
        self, graph: Graph, weights: Weights, cases: Tensor, deadline: float = inf
    ) -> Tensor:
        """By the graph's own source, or its kernel. Weights that overflowed give NaN."""
        module = self._module(with_kernel(graph), weights).eval()
        step = max(1, SCORED_VALUES // max(map(prod, graph.shapes)))
        outputs = self.x.new_empty(len(cases), *graph.shapes[-1])
        with torch.no_grad():
            for chunk, part in zip(cases.split(step), outputs.split(step), strict=True):
                part.copy_(module(self.x[chunk], *self._beside(graph, chunk)))
                if perf_counter() > deadline:
                    raise TimeoutError
        is_sound = all(each.isfinite().all() for each in module.state_dict().values())
        return outputs if is_sound else outputs * nan

    def loss(self, settings: Settings) -> Loss:
        """A network is trained once, so it cannot try both of the losses of `auto`."""
        loss = self.task.loss(settings, self.metric)
        return LOSSES["squared"] if loss.may_be_squared else loss

    def losses(
        self, loss: Loss, outputs: Tensor, cases: Tensor, targets: Tensor | None = None
    ) -> Tensor:
        """One for each case, times its row weight."""
        targets = (self.y if targets is None else targets)[cases]
        if loss.torch:
            losses = getattr(F, loss.torch)(outputs, targets, reduction="none")
        elif loss.deviation:
            zero, per_floor, factor = self._noise(loss)
            pairs = torch.stack([(each - zero) * per_floor for each in (outputs, targets)], -1)
            losses = _deviance_module(loss)(pairs.view(-1, 2)).view_as(outputs) * factor**2
        else:
            spread = self._spread(outputs, cases)
            losses = _loss_module(loss, outputs.shape[1])((targets - outputs) / spread) * spread**2
        losses = losses if self.classes else losses.mean(1)
        return losses if self.row_weights is None else losses * self.row_weights[cases]

    def score(self, loss: Loss, outputs: Tensor, cases: Tensor, less: float = 0.0) -> float:
        """The mean loss, `less` some, on the scale that all losses share."""
        mean = self.losses(loss, outputs, cases).mean().item() - less
        spread = 1.0 if loss.torch or loss.deviation else self._spread(outputs, cases).item()
        return as_variance(loss, mean, spread) if mean < inf else inf

    def _beside(self, graph: Graph, cases: Tensor) -> list[Tensor]:
        """The covariates, for a graph that reads them. A committee's member may not."""
        return [each.index_select(0, cases) for each in self.covariates if graph.covariates]

    def _spread(self, outputs: Tensor, cases: Tensor) -> Tensor:
        """Of the errors, from their median by row weight."""
        sizes, order = (self.y[cases] - outputs.detach()).abs().flatten().sort()
        counts = torch.ones_like(cases) if self.row_weights is None else self.row_weights[cases]
        passed = counts.repeat_interleave(outputs.shape[1])[order].cumsum(0)
        median = sizes.where(2 * passed >= passed[-1], inf).min()
        return median.clamp(min=self.least_median) / NORMAL_MEDIAN

    def _after(self, preamble: Graph) -> Tensor:
        """The last result is kept, since a committee's members begin alike."""
        if self._preamble is None or self._preamble[0].rows != preamble.rows:
            self._preamble = preamble, self.outputs(preamble, [], torch.arange(len(self.x)))
        return self._preamble[1]

    def _descend(
        self,
        graph: Graph,
        settings: Settings,
        start: Start,
        inputs: Tensor,
        cases: Tensor,
        effort: Effort,
    ) -> Weights:
        module, count, offsets = self._module(graph, start), len(cases), None
        if self.boosts is not None and self.boosts.max() > 1:
            # Rare cases come round more often. The offsets keep that out of its probabilities.
            cases, offsets = cases.repeat_interleave(self.boosts[self.y[cases]]), self.boosts.log()
        loss, targets = self.loss(settings), self._targets(settings, cases)
        channels_last = inputs.ndim == 4 and graph.takes_any_layout

        def loss_of(batch: Tensor) -> Tensor:
            x = inputs.index_select(0, batch)
            x = x.contiguous(memory_format=torch.channels_last) if channels_last else x
            y = module(x, *self._beside(graph, batch))
            return self.losses(loss, y if offsets is None else y + offsets, batch, targets).mean()

        steps, bounded = effort.steps(settings, count), bounded_constants(graph, module)
        descend(module, loss_of, cases, settings, steps, effort, bounded)
        return read_weights(graph, module)

    def _targets(self, settings: Settings, cases: Tensor) -> Tensor:
        """Labels are smoothed towards the classes' shares, so that a rare class stays rare."""
        smoothing = float(setting(settings, "smoothing"))
        if not (self.task.preparation.classifies and smoothing):
            return self.y
        targets = F.one_hot(self.y, self.classes).float() if self.classes else self.y
        return targets.lerp(targets[cases].mean(0), smoothing)

    def _module(self, graph: Graph, weights: Start) -> nn.Module:
        return build_module(graph, weights).to(self.device, torch.float32)
