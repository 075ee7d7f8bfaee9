"""Temperature scaling of a classifier, folded into its last dense layer.

Logits are scaled about `centre`, those of the classes' shares, so a rare class stays as rare.
"""

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
from torch import Tensor

from ntc.ir import Graph, Weights
from ntc.ops import BUILT_IN

FACTORS = np.geomspace(1 / 8, 8, 85).tolist()
SPREAD = 0.5
"""Of the normal prior on a factor's logarithm. A few cases, all right, then earn no certainty."""


def can_rescale(graph: Graph) -> bool:
    last = len(graph.rows) - 1
    return graph.operators[last] is BUILT_IN["dense"] and last not in graph.shared_layers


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
