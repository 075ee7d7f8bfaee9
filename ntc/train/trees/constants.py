"""Starts and bounds of named constants, of which the kernel knows nothing."""

from random import Random

import numpy as np

from ntc.ir import Graph
from ntc.ir.annotations import Annotations
from ntc.ops import CONSTANT


def start_constants(graph: Graph, weights: np.ndarray, seed: int) -> None:
    """Those without a start are set a little apart, or two that stand alike would never part."""
    chance = Random(seed)
    for at, constant in graph.named_weights.items():
        if np.isnan(weights[at]):
            varied = constant.initial * chance.uniform(0.75, 1.25)
            is_free = constant.start is None and constant.min < varied < constant.max
            weights[at] = varied if is_free else constant.initial


def out_of_bounds(graph: Graph, weights: np.ndarray) -> dict[int, float]:
    """The bound that each such constant has passed, by its position."""
    return {
        at: min(max(float(weights[at]), constant.min), constant.max)
        for at, constant in graph.named_weights.items()
        if weights[at] < constant.min or weights[at] > constant.max
    }


def holding(graph: Graph, held: dict[int, float]) -> Graph:
    """With fixed numbers in the place of those constants."""
    rows, constants = list(graph.rows), dict(graph.constants)
    for at, value in held.items():
        rows[graph.owners[at]] = CONSTANT, (), (value,), ()
        del constants[graph.owners[at]]
    owners = [node for at, node in enumerate(graph.owners) if at not in held]
    return Graph(rows, owners, annotations=Annotations({}, constants, {}))
