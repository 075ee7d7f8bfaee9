"""Takes batch norm out of a trained network: into a layer where that is exact."""

from math import prod
from typing import Any

import numpy as np

from ntc.ir.graph import Graph, NodeRow, Weights
from ntc.ops import SUM, Operator, Tensor
from ntc.ops.tensors.convolution import CONV, Convolution
from ntc.ops.tensors.layers import BATCHNORM, DENSE, EPSILON
from ntc.ops.tensors.resampling import AVGPOOL, MAXPOOL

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
    rows, layers = list(graph.rows), graph.by_owner(weights)
    # Each use of a shared norm is folded by itself.
    ties = {node: at for node, at in graph.ties.items() if graph.operators[at] is not BATCHNORM}
    layers |= {node: layers[owner] for node, owner in graph.ties.items() if node not in ties}
    for index, (operator, operands, _, shape) in enumerate(graph.rows):
        if operator is BATCHNORM:
            changed = _folded(graph, index, layers)
            del layers[index]
            for owner, arrays in changed.items():
                layers[owner] = {name: array.astype(dtype) for name, array in arrays.items()}
                rows[owner] = _with_bias(graph.rows[owner])
            rows[index] = SCALE_SHIFT if index in changed else SUM, operands, (), shape
    owners = sorted(layers)
    annotations = graph.annotations and graph.annotations._replace(ties=ties)
    return Graph(rows, owners, graph.scope_rows, annotations), [layers[owner] for owner in owners]


def scale_and_shift(layer: Any) -> tuple[np.ndarray, np.ndarray]:
    """What a trained batch norm does to each channel, in float64."""
    norm = {name: np.asarray(array, float) for name, array in layer.items()}
    scale = norm["weight"] / np.sqrt(norm["running_var"] + EPSILON)
    return scale, norm["bias"] - scale * norm["running_mean"]


def _folded(graph: Graph, index: int, layers: dict[int, Any]) -> dict[int, Any]:
    """New arrays for the layers that take a norm in, or else its own scale and shift."""
    scale, shift = scale_and_shift(layers[index])
    if sources := _sources(graph, graph.operands[index][0], keeps_order=all(scale > 0)):
        changed = {}
        for source in sources:
            weight, bias = _weight_and_bias(layers[source])
            changed[source] = {"weight": (weight.T * scale).T, "bias": bias * scale + shift}
            shift = np.zeros_like(shift)  # a sum is shifted once
        return changed
    if (user := _unpadded_user(graph, index)) is not None:
        weight, bias = _weight_and_bias(layers[user])
        flat = weight.reshape(len(weight), -1)
        return {user: {"weight": (flat * scale).reshape(weight.shape), "bias": bias + flat @ shift}}
    shape = _spread(graph.shapes[index])
    return {index: {"scale": scale.reshape(shape), "shift": shift.reshape(shape)}}


def _weight_and_bias(layer: Any) -> tuple[np.ndarray, np.ndarray]:
    return np.asarray(layer["weight"], float), np.asarray(layer.get("bias", 0), float)


def _with_bias(row: NodeRow) -> NodeRow:
    """A convolution that takes a norm in needs a bias for its shift."""
    operator, operands, arguments, shape = row
    if operator is not CONV:
        return row
    return operator, operands, tuple(Convolution(*arguments)._replace(bias=1)), shape


def _sources(graph: Graph, index: int, keeps_order: bool) -> list[int]:
    """The layers that a node's values come from, if scaling those scales just these."""
    operator, operands, _, shape = graph.rows[index]
    if graph.uses[index] > 1 or index in graph.shared_layers:
        return []
    if operator is CONV or operator is DENSE:
        return [index]
    if operator is SUM or operator is AVGPOOL or (operator is MAXPOOL and keeps_order):
        found = [_sources(graph, each, keeps_order) for each in operands]
        is_even = all(graph.shapes[each][:1] == shape[:1] for each in operands)
        return [source for each in found for source in each] if is_even and all(found) else []
    return []


def _unpadded_user(graph: Graph, index: int) -> int | None:
    """Zeros around a signal would not be shifted with it."""
    if graph.uses[index] != 1 or graph.last_user[index] in graph.shared_layers:
        return None
    operator, _, arguments, _ = graph.rows[user := graph.last_user[index]]
    conv = Convolution(*arguments) if operator is CONV else None
    is_pointwise = conv and max(conv.size, conv.height, conv.groups) == 1
    return user if operator is DENSE or is_pointwise else None


def _spread(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Of a value for each channel, which spreads over the positions."""
    return (shape[0], *[1] * len(shape[1:]))
