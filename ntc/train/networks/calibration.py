"""Temperature scaling of a classifier, folded into its last linear layer.

Logits are scaled about `centre`, those of the classes' shares, so a rare class stays as rare.
"""

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
import torch
from torch import Tensor

from ntc.ir import Graph, Weights
from ntc.ops import BUILT_IN

FACTORS = np.geomspace(1 / 8, 8, 85).tolist()
HEAD_FACTORS = np.geomspace(1 / 4, 256, 61).tolist()
NEWTON_STEPS = 25
"""Each moves the logits by at most 1 in the root mean square."""
SPREAD = 0.5
"""Of the normal prior on a factor's logarithm. A few cases, all right, then earn no certainty."""


def can_rescale(graph: Graph) -> bool:
    is_linear = graph.operators[-1] is BUILT_IN["dense"] or graph.operators[-1].is_head
    return is_linear and len(graph.rows) - 1 not in graph.shared_layers


def head_factor(outputs: Tensor, labels: Tensor, row_weights: Tensor) -> float:
    """What turns a regression's outputs for unseen cases into logits.

    One more case is imagined, of no class in particular. So a few cases earn no certainty.
    """
    shares, count = row_weights.double() / row_weights.sum(), row_weights.count_nonzero().item()
    aimed = outputs.gather(1, labels[:, None])[:, 0].lerp(outputs.mean(1), 1 / (count + 1))
    return min(
        HEAD_FACTORS,
        key=lambda factor: (shares @ ((factor * outputs).logsumexp(1) - factor * aimed)).item(),
    )


def label_logits(outputs: Tensor, answers: Tensor, row_weights: Tensor) -> tuple[Tensor, Tensor]:
    """For labels that are 0 or 1, the factors and shifts from a regression's outputs to logits.

    It is a logistic regression for each, with one more case imagined that is half yes.
    """
    shares, count = row_weights.double() / row_weights.sum(), row_weights.count_nonzero().item()
    aimed = (answers.double() * count + 0.5) / (count + 1)
    middle, usual = shares @ outputs.double(), (shares @ aimed).logit()
    x = torch.stack([outputs - middle, torch.ones_like(aimed)], -1)
    line = torch.stack([torch.zeros_like(usual), usual], -1)
    for _ in range(NEWTON_STEPS):
        chances = (x * line).sum(-1).sigmoid()
        slope = torch.einsum("r,rl,rli->li", shares, aimed - chances, x)
        bend = torch.einsum(
            "rli,rlj->lij", x * (shares[:, None] * chances * (1 - chances))[..., None], x
        )
        step = torch.linalg.solve(bend + 1e-9 * torch.eye(2, device=x.device), slope)
        line += step / ((x * step).sum(-1).square().T @ shares).sqrt().clamp(min=1)[:, None]
    # Left-out outputs that tell nothing fall where the label is yes, which is no use on new cases.
    factors, shifts = line.where(line[:, :1] > 0, torch.stack([0 * usual, usual], -1)).T
    return factors, shifts - factors * middle


def best_factor(loss: Callable[[float], float]) -> float:
    """The most probable factor on the logits, given the summed log-loss of held-out cases."""
    return min(FACTORS, key=lambda factor: loss(factor) + (np.log(factor) / SPREAD) ** 2 / 2)


def matching_factor(logits: Tensor, wanted: Tensor, centre: Tensor) -> float:
    """The factor that makes logits as confident as the `wanted` ones, on the same cases."""
    aimed, found = ((each - centre).var(1).sum() for each in (wanted, logits))
    return (aimed / found.clamp(min=1e-12)).sqrt().item()


def rescaled(weights: Weights, factor: float, centre: Tensor) -> Weights:
    last = {name: factor * array for name, array in cast(Mapping, weights[-1]).items()}
    last["bias"] += (1 - factor) * centre.cpu().numpy()
    return [*weights[:-1], last]
