"""A layer's arrays as the C loops read them, as floats or in 8 bits."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ntc.ir import Graph, Weights
from ntc.ir.folding import scale_and_shift
from ntc.ir.footprint import spare_weights
from ntc.ops import Operator
from ntc.ops.tensors.convolution import CONV, Convolution
from ntc.ops.tensors.layers import BATCHNORM

LARGEST_BYTE = 127


def _is_matrix(name: str, array: Any) -> bool:
    return "weight" in name and np.ndim(array) > 1


def _in_bytes(matrix: np.ndarray, operator: Operator) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and a scale for each output channel, which spreads over them.

    The features of a ridge head differ vastly in size, so it has a scale for each of those.
    """
    axes = (0,) if operator.is_head else tuple(range(1, np.ndim(matrix)))
    scale = (np.abs(matrix).max(axes, keepdims=True) / LARGEST_BYTE).astype(np.float32)
    whole = np.rint(matrix / np.where(scale > 0, scale, 1)).clip(-LARGEST_BYTE, LARGEST_BYTE)
    return whole.astype(np.int8), scale


def rounded(graph: Graph, weights: Weights) -> Weights:
    """The weights that 8 bits stand for."""
    return [
        {
            name: np.multiply(*_in_bytes(array, graph.operators[owner]))
            if _is_matrix(name, array)
            else array
            for name, array in layer.items()
        }
        if isinstance(layer, Mapping)
        else layer
        for owner, layer in graph.by_owner(weights).items()
    ]


def arrays_of(graph: Graph, owner: int, layer: Any, int8: bool) -> dict[str, np.ndarray]:
    """By names that C can take. A matrix has its output channels last, for loops over them."""
    operator, _, arguments, _ = graph.rows[owner]
    if operator is BATCHNORM:
        scale, shift = scale_and_shift(layer)
        return {"scale": scale, "shift": shift}
    arrays = {}
    for name, array in layer.items():
        plain = name.replace(".", "_").removesuffix("_l0")
        if _is_matrix(name, array):
            if int8:
                array, arrays[f"{plain}_scale"] = _in_bytes(array, operator)
            array = np.moveaxis(array, (1, 0), (-2, -1)).ravel()
            if operator is CONV:
                array = np.pad(array, (0, spare_weights(Convolution(*arguments))))
        arrays[plain] = np.asarray(array)
    return arrays
