"""Minibatch gradient descent on a module."""

from collections.abc import Callable, Iterator
from math import ceil

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from ntc.ops.settings import Settings, setting

FEWEST_EPOCHS = 10
WARM_UP = 0.2
"""The share of a cycle in which the learning rate rises."""


def batches_per_epoch(settings: Settings, cases: int) -> int:
    """Batches are of even size, and never of one case, on which batch norm fails."""
    return max(1, min(ceil(cases / setting(settings, "batch")), cases // 2))


def count_epochs(settings: Settings, cases: int) -> int:
    """What `epochs` comes to for this many training cases."""
    if epochs := setting(settings, "epochs"):
        return epochs
    return max(
        FEWEST_EPOCHS, ceil(setting(settings, "updates") / batches_per_epoch(settings, cases))
    )


def descend(
    module: nn.Module, loss_of: Callable[[Tensor], Tensor], cases: Tensor, settings: Settings
) -> None:
    """Lower `loss_of(batch)` over batches of `cases`. It stops after an epoch that diverged."""
    parameters = [each for each in module.parameters() if each.requires_grad]
    if not parameters:
        return
    step = _optimiser(parameters, settings)
    norms = [each for each in module.modules() if hasattr(each, "running_mean")]
    epochs, batches = count_epochs(settings, len(cases)), batches_per_epoch(settings, len(cases))
    rates = _rates(settings, epochs * batches)
    cases = cases.repeat(2) if len(cases) == 1 else cases
    for epoch in range(epochs):
        order = cases[torch.randperm(len(cases), device=cases.device)]
        for done, batch in enumerate(order.tensor_split(batches), epoch * batches):
            # A plain mean at first, so that a short training keeps nothing of the starting values.
            for norm in norms if done < 10 else ():
                norm.momentum = 1 / (done + 1)  # type: ignore[assignment]
            loss = loss_of(batch)
            if not loss.requires_grad:
                return
            gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
            with torch.no_grad():
                # The fused steps read each gradient in its parameter's order of memory.
                step([each.contiguous() for each in gradients], next(rates))
        if not loss.isfinite():
            return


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
