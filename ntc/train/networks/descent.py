"""Minibatch gradient descent on a module."""

from collections.abc import Callable, Iterator
from math import ceil
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from ntc.ops.settings import Settings, setting

FEWEST_EPOCHS = 10
WARM_UP = 0.2
"""The share of a cycle in which the learning rate rises."""


def descend(
    module: nn.Module, loss_of: Callable[[Tensor], Tensor], cases: Tensor, settings: Settings
) -> None:
    """Lower `loss_of(batch)` over batches of `cases`, and stop early if it diverges."""
    parameters = [each for each in module.parameters() if each.requires_grad]
    if not parameters:
        return
    step = _optimiser(parameters, settings)
    norms: list[Any] = [each for each in module.modules() if hasattr(each, "running_mean")]
    size = max(2, min(setting(settings, "batch"), len(cases)))  # batch norm needs two
    steps = ceil((setting(settings, "epochs") or FEWEST_EPOCHS) * len(cases) / size)
    if not setting(settings, "epochs"):
        steps = max(steps, setting(settings, "updates"))
    for done, (rate, batch) in enumerate(
        zip(_rates(settings, steps), _batches(cases, size), strict=False)
    ):
        # A plain mean at first, so that a short training keeps nothing of the starting values.
        for norm in norms if done < 10 else ():
            norm.momentum = 1 / (done + 1)
        loss = loss_of(batch)
        if not loss.requires_grad:
            return
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        with torch.no_grad():
            # The fused steps read each gradient in its parameter's order of memory.
            step([each.contiguous() for each in gradients], rate)
        if done % 16 == 0 and not loss.isfinite():  # seldom, since it waits for a GPU
            return


def _batches(cases: Tensor, size: int) -> Iterator[Tensor]:
    """Shuffled epochs, end to end. All batches are full, so none gives batch norm a lone case."""
    waiting = cases[:0]
    while True:
        while len(waiting) < size:
            waiting = torch.cat([waiting, cases[torch.randperm(len(cases), device=cases.device)]])
        yield waiting[:size]
        waiting = waiting[size:]


def _rates(settings: Settings, steps: int) -> Iterator[float]:
    peak, is_constant = float(setting(settings, "lr")), setting(settings, "schedule") == "constant"
    for step in range(steps):
        done = (step + 0.5) / steps
        yield peak if is_constant else peak * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))


def _optimiser(parameters: list, settings: Settings) -> Callable[[list[Tensor], float], None]:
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
