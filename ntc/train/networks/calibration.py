"""Temperature scaling of a classifier, folded into its last dense layer."""

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
import torch

from ntc.ir import Graph, Weights
from ntc.ops import BUILT_IN

FACTORS = np.geomspace(1 / 8, 8, 85).tolist()
SPREAD = 0.5
"""Of the normal prior on a factor's logarithm. A few cases, all right, then earn no certainty."""


def can_rescale(graph: Graph) -> bool:
    return graph.operators[-1] is BUILT_IN["dense"]


def best_factor(loss: Callable[[float], float]) -> float:
    """The most probable factor on the logits, given the summed log-loss of held-out cases."""
    return min(FACTORS, key=lambda factor: loss(factor) + (np.log(factor) / SPREAD) ** 2 / 2)


def matching_factor(logits: torch.Tensor, wanted: torch.Tensor) -> float:
    """The factor that makes logits as confident as the `wanted` ones, on the same cases."""
    return (wanted.var(1).sum() / logits.var(1).sum().clamp(min=1e-12)).sqrt().item()


def rescaled(weights: Weights, factor: float) -> Weights:
    *earlier, last = weights
    return [*earlier, {name: factor * array for name, array in cast(Mapping, last).items()}]
