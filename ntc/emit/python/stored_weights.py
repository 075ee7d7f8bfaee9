"""Trained weights as source, exact to the last bit."""

from base64 import b64encode
from collections.abc import Mapping
from textwrap import indent

import numpy as np

from ntc.diagnostics import InputError
from ntc.emit.python.wrapping import INDENT, quoted
from ntc.ir import Graph, Weight, Weights
from ntc.ops import WEIGHT, Tensor

LINE = 84

UNPACK = """
def unpack(dtype, shape, text):
    return np.frombuffer(b64decode(text), dtype).reshape(shape)
"""


def tensors(graph: Graph, owner: int) -> Mapping[str, Tensor]:
    operator, _, arguments, _ = graph.rows[owner]
    assert operator.weights
    return operator.weights(graph.incoming(owner), *arguments)


def fits(graph: Graph, owner: int, weight: Weight | None) -> bool:
    """Whether a weight has the names and shapes that a node needs."""
    if not isinstance(weight, Mapping):
        return weight is not None and graph.operators[owner] is WEIGHT
    expected = {name: tensor.shape for name, tensor in tensors(graph, owner).items()}
    found = {name: np.shape(array) for name, array in weight.items()}
    return graph.operators[owner] is not WEIGHT and found == expected


def check_weights(graph: Graph, weights: Weights) -> None:
    if len(weights) != len(graph.owners):
        raise InputError(
            f"the model has {len(graph.owners)} weights, but {len(weights)} were given"
        )
    for position, (owner, weight) in enumerate(zip(graph.owners, weights, strict=True)):
        if not fits(graph, owner, weight):
            name = graph.operators[owner].name
            raise InputError(f"weight {position} does not fit the model's `{name}` at that place")


def entry(name: str, array: np.ndarray) -> str:
    """One item of a dictionary, which `unpack` turns back into the array."""
    array = np.asarray(array, array.dtype.newbyteorder("<"))
    text = b64encode(array.tobytes()).decode()
    arguments = [f'"{array.dtype.str}"', str(array.shape)]
    if len(line := f'{quoted(name)}: unpack({", ".join(arguments)}, "{text}"),') <= LINE:
        return line
    pieces = "\n".join(f'"{text[start : start + LINE]}"' for start in range(0, len(text), LINE))
    return enclosed(f"{quoted(name)}: unpack(", [f"{each}," for each in (*arguments, pieces)], "),")


def enclosed(opening: str, items: list[str], closing: str) -> str:
    return "\n".join([opening, *(indent(item, INDENT) for item in items), closing])
