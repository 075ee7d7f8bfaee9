"""Takes batch norm out of a trained network: into a layer where that is exact."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from ntc.ir.graph import Graph, Weights
from ntc.ops import SUM, Operator, Tensor
from ntc.ops.layers import BATCHNORM, CONV, DENSE, EPSILON
from ntc.ops.resampling import AVGPOOL, MAXPOOL

SCALE_SHIFT = Operator(
    "scale_shift",
    weights=lambda incoming: dict.fromkeys(("scale", "shift"), Tensor(_spread(incoming))),
    flops=lambda incoming: 2 * prod(incoming),
    layer=lambda incoming: f"ScaleShift($in_channels{', 1' * len(incoming[1:])})",
    numpy='$x * $layer["scale"] + $layer["shift"]',
    torch_helpers='''
class ScaleShift(nn.Module):
    """What is left of a batch norm after training."""

    def __init__(self, *shape):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(shape))
        self.shift = nn.Parameter(torch.zeros(shape))

    def forward(self, x):
        return torch.addcmul(self.shift, x, self.scale)
''',
)


def fold_norms(graph: Graph, weights: Weights, dtype: type) -> tuple[Graph, Weights]:
    """Nodes keep their places. Arrays that change are worked out in float64, and get `dtype`."""
    if BATCHNORM not in graph.operators:
        return graph, weights
    folder = _Folder(graph, weights, dtype)
    rows = list(graph.rows)
    for index, (operator, operands, _, shape) in enumerate(graph.rows):
        if operator is BATCHNORM:
            rows[index] = SUM if folder.fold(index) else SCALE_SHIFT, operands, (), shape
    owners = sorted(folder.weights)
    return Graph(rows, owners, graph.scope_rows), [folder.weights[owner] for owner in owners]


class _Folder:
    def __init__(self, graph: Graph, weights: Weights, dtype: type) -> None:
        self.graph, self.dtype = graph, dtype
        self.weights = graph.by_owner(weights)

    def fold(self, index: int) -> bool:
        """Whether it went into other layers. If not, it is left as a scale and a shift."""
        norm = _in_float64(self.weights.pop(index))
        scale = norm["weight"] / np.sqrt(norm["running_var"] + EPSILON)
        shift = norm["bias"] - scale * norm["running_mean"]
        if sources := self._sources(self.graph.operands[index][0], keeps_order=all(scale > 0)):
            for source in sources:
                weight, bias = map(_in_float64(self.weights[source]).get, ("weight", "bias"))
                self._keep(source, weight=(weight.T * scale).T, bias=bias * scale + shift)
                shift = np.zeros_like(shift)  # a sum is shifted once
            return True
        if (user := self._unpadded_user(index)) is not None:
            weight, bias = map(_in_float64(self.weights[user]).get, ("weight", "bias"))
            flat = weight.reshape(len(weight), -1)
            self._keep(user, weight=(flat * scale).reshape(weight.shape), bias=bias + flat @ shift)
            return True
        shape = _spread(self.graph.shapes[index])
        self._keep(index, scale=scale.reshape(shape), shift=shift.reshape(shape))
        return False

    def _sources(self, index: int, keeps_order: bool) -> list[int]:
        """The layers that a node's values come from, if scaling those scales just these."""
        operator, operands, _, shape = self.graph.rows[index]
        if self.graph.uses[index] > 1:
            return []
        if operator is CONV or operator is DENSE:
            return [index]
        if operator is SUM or operator is AVGPOOL or (operator is MAXPOOL and keeps_order):
            found = [self._sources(each, keeps_order) for each in operands]
            is_even = all(self.graph.shapes[each][:1] == shape[:1] for each in operands)
            return [source for each in found for source in each] if is_even and all(found) else []
        return []

    def _unpadded_user(self, index: int) -> int | None:
        """Zeros around a signal would not be shifted with it."""
        for user, (operator, operands, arguments, _) in enumerate(self.graph.rows):
            if operands == (index,) and self.graph.uses[index] == 1:
                is_pointwise = operator is CONV and arguments[1] == arguments[4] == 1
                return user if operator is DENSE or is_pointwise else None
        return None

    def _keep(self, index: int, **arrays: np.ndarray) -> None:
        self.weights[index] = {name: array.astype(self.dtype) for name, array in arrays.items()}


def _in_float64(arrays: Mapping[str, np.ndarray]) -> Any:
    return {name: np.asarray(array, float) for name, array in arrays.items()}


def _spread(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Of a value for each channel, which spreads over the positions."""
    return (shape[0], *[1] * len(shape[1:]))
