"""A tree's outputs and Jacobian in float64, for many sets of weights at once."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from ntc.emit.evaluation import NUMBERS, apply, walk_tree
from ntc.ir import Graph
from ntc.ops import DIVIDE, PRODUCT, SUBTRACT, SUM, Operator
from ntc.ops.structure import NEGATE

Dual = tuple[Any, dict[int, Any]]
"""A value, and its slopes by the weights that it depends on."""

PARTIALS: dict[str, tuple[Callable[..., Any], ...]] = {
    "add": (lambda a, b, result: 1.0, lambda a, b, result: 1.0),
    "sub": (lambda a, b, result: 1.0, lambda a, b, result: -1.0),
    "mul": (lambda a, b, result: b, lambda a, b, result: a),
    "div": (lambda a, b, result: 1 / b, lambda a, b, result: -result / b),
    "neg": (lambda a, result: -1.0,),
    "pow": (
        lambda a, b, result: np.where(a == 0, b == 1, b * result / a),
        lambda a, b, result: result * np.log(np.where(a == 0, 1.0, abs(a))),
    ),
    "max": (lambda a, b, result: a == result, lambda a, b, result: a != result),
    "min": (lambda a, b, result: a == result, lambda a, b, result: a != result),
    "nonzero": (lambda a, b, result: a != 0, lambda a, b, result: a == 0),
    "abs": (lambda a, result: np.sign(a),),
    "sign": (),
    "relu": (lambda a, result: a > 0,),
    "sqrt": (lambda a, result: np.where(a == 0, 0.0, 0.5 / result),),
    "exp": (lambda a, result: result,),
    "log": (lambda a, result: 1 / a,),
    "sin": (lambda a, result: np.cos(a),),
    "cos": (lambda a, result: -np.sin(a),),
    "tanh": (lambda a, result: 1 - result * result,),
    "arcsin": (lambda a, result: np.where(abs(a) < 1, 1 / np.sqrt(1 - a * a), 0.0),),
    "arctan": (lambda a, result: 1 / (1 + a * a),),
    "sigmoid": (lambda a, result: result * (1 - result),),
}
"""Each primitive's derivative by each operand."""


def _chain_rule(primitive: str, *operands: Dual) -> Dual:
    values = [value for value, _ in operands]
    result = NUMBERS[primitive](*values)
    slopes: dict[int, Any] = {}
    for (_, own), derivative in zip(operands, PARTIALS[primitive], strict=False):
        if own:
            factor = derivative(*values, result)
            for at, slope in own.items():
                slopes[at] = slopes[at] + factor * slope if at in slopes else factor * slope
    return result, slopes


_DUALS = {name: partial(_chain_rule, name) for name in PARTIALS}


def _number(value: float) -> Dual:
    return np.float64(value), {}


def slope_of(operator: Operator, x: np.ndarray, *others: np.ndarray) -> np.ndarray:
    return apply(operator, [(x, {0: 1.0}), *((y, {}) for y in others)], _DUALS, _number)[1][0]


def linearised(
    graph: Graph, weights: np.ndarray, x: np.ndarray, wanted: Collection[int] = ()
) -> np.ndarray:
    """(sets, slopes by the `wanted` weights and then the value, outputs, cases)."""
    leaves = {
        node: (weights[:, at, None], {at: 1.0} if at in wanted else {})
        for at, node in enumerate(graph.owners)
    }

    def compute(index: int, operands: list[Dual]) -> Dual:
        return apply(graph.operators[index], operands, _DUALS, _number)

    features = [(column, dict[int, Any]()) for column in x.T]
    result = np.empty((len(weights), len(wanted) + 1, len(graph.operands[-1]), len(x)))
    outputs = walk_tree(graph, weights[0].tolist(), features, _number, compute, leaves)
    for output, (value, slopes) in enumerate(outputs):
        for place, each in enumerate([*(slopes.get(at, 0.0) for at in wanted), value]):
            result[:, place, output] = each
    return result


def linear_weights(graph: Graph) -> list[int]:
    """Some in which the outputs are linear, all at once, so that one step solves for them."""
    found: list[int] = []
    for at in range(len(graph.owners)):
        degrees = [0] * len(graph.rows)
        for each in (*found, at):
            degrees[graph.owners[each]] = 1
        for index, (operator, operands, _, _) in enumerate(graph.rows[:-1]):
            if any(own := [degrees[operand] for operand in operands]):
                if operator in (SUM, SUBTRACT, NEGATE) or (operator is DIVIDE and not own[1]):
                    degrees[index] = max(own)
                else:
                    degrees[index] = sum(own) if operator is PRODUCT else 2
        if max(degrees) < 2:
            found.append(at)
    return found
