"""Minibatch gradient descent on a module."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import ceil, inf
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from ntc.ir import Constant
from ntc.ops.settings import Settings, setting
from ntc.train.networks.replay import EAGER_STEPS, Replayed, Step

AMPLE_EPOCHS = 10
SEARCH_UPDATES = 3
"""Where ample epochs take more steps, a candidate gets at most so many times `updates`."""
WARM_UP = 0.2
"""The share of a cycle in which the learning rate rises."""


class Effort(NamedTuple):
    is_final: bool
    deadline: float = inf
    """On the clock of `perf_counter`."""
    until: float = inf
    """When a descent is to end. If it would be late, its schedule follows the clock."""

    def steps(self, settings: Settings, cases: int) -> int:
        epochs, updates = setting(settings, "epochs"), setting(settings, "updates")
        steps = ceil((epochs or AMPLE_EPOCHS) * cases / _batch_size(settings, cases))
        if epochs:
            return steps
        return max(updates, steps if self.is_final else min(steps, SEARCH_UPDATES * updates))


def descend(
    module: nn.Module,
    loss_of: Callable[[Tensor], Tensor],
    cases: Tensor,
    settings: Settings,
    steps: int,
    effort: Effort,
    bounded: Sequence[tuple[Tensor, Constant]] = (),
) -> None:
    """Lower `loss_of(batch)` over batches of `cases`, and stop early if it diverges.

    The `bounded` values are put back within their constants' bounds after each step.
    """
    parameters = [each for each in module.parameters() if each.requires_grad]
    if not parameters:
        return
    update = _optimiser(parameters, settings)

    def step(batch: Tensor, rate: Tensor) -> Tensor | None:
        loss = loss_of(batch)
        if not loss.requires_grad:
            return None
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        with torch.no_grad():
            # The fused steps read each gradient in its parameter's order of memory.
            update([each.contiguous() for each in gradients], rate)
            for value, constant in bounded:
                value.clamp_(*_inside(constant))
        return loss.detach()

    take: Step = Replayed(step, cases.device) if cases.is_cuda else step
    norms: list[Any] = [each for each in module.modules() if hasattr(each, "running_mean")]
    batches, rate = _batches(cases, _batch_size(settings, len(cases))), cases.new_zeros(()).float()
    for done, value in enumerate(_rates(settings, steps, effort.until)):
        # A plain mean at first, so that a short training keeps nothing of the starting values.
        for norm in norms if done < EAGER_STEPS else ():
            norm.momentum = 1 / (done + 1)
        loss = take(next(batches), rate.fill_(value))
        if perf_counter() > effort.deadline:
            raise TimeoutError
        if loss is None or (done % 16 == 0 and not loss.isfinite()):  # seldom: it waits for a GPU
            return


@cache
def _inside(constant: Constant) -> tuple[float, float]:
    """The bounds as float32, rounded inwards."""
    with np.errstate(over="ignore"):
        low, high = np.float32(constant.min), np.float32(constant.max)
    low = np.nextafter(low, high) if float(low) < constant.min else low
    return float(low), float(np.nextafter(high, low) if float(high) > constant.max else high)


def _batch_size(settings: Settings, cases: int) -> int:
    return max(2, min(setting(settings, "batch"), cases))  # batch norm needs two


def _batches(cases: Tensor, size: int) -> Iterator[Tensor]:
    """Shuffled epochs, end to end. All batches are full, so none gives batch norm a lone case."""
    waiting = cases[:0]
    while True:
        while len(waiting) < size:
            waiting = torch.cat([waiting, cases[torch.randperm(len(cases), device=cases.device)]])
        yield waiting[:size]
        waiting = waiting[size:]


def _rates(settings: Settings, steps: int, until: float) -> Iterator[float]:
    """The default schedule ends at zero, which settles the weights without averaging them."""
    peak, schedule = float(setting(settings, "lr")), setting(settings, "schedule")
    began = perf_counter()
    for step in range(steps):
        spent = (perf_counter() - began) / max(until - began, 1e-9) if step >= EAGER_STEPS else 0
        if (done := max((step + 0.5) / steps, spent)) >= 1:
            return
        cycle = min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
        falling = 1 - max(step / steps, spent)
        yield peak * {"one_cycle": cycle, "falling": falling, "constant": 1}[schedule]


def _optimiser(parameters: list, settings: Settings) -> Callable[[list[Tensor], Any], None]:
    """torch's functional steps. Its optimiser classes take seconds to import `torch._dynamo`."""
    decay, momentum = float(setting(settings, "weight_decay")), float(setting(settings, "momentum"))
    means: list = [torch.zeros_like(each) for each in parameters]
    if setting(settings, "optimizer") == "sgd":
        return lambda gradients, lr: sgd(
            parameters, gradients, means, fused=True, lr=lr, weight_decay=decay, momentum=momentum,
            dampening=0.0, nesterov=False, maximize=False,
        )  # fmt: skip
    squares = [torch.zeros_like(each) for each in parameters]
    counts = [each.new_zeros(()) for each in parameters]
    return lambda gradients, lr: adamw(
        parameters, gradients, means, squares, [], counts, fused=True, lr=lr, weight_decay=decay,
        beta1=0.9, beta2=0.99, eps=1e-8, amsgrad=False, maximize=False,
    )  # fmt: skip
