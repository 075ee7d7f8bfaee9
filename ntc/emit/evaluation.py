"""Runs scalar operators directly, with no source in between."""

import operator as arithmetic
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ntc.ir import Graph, Weights
from ntc.ops import CONSTANT, INDEX, PRODUCT, SUM, WEIGHT, Operator
from ntc.ops.primitives import LIBRARY_FUNCTIONS, fold_expression

Primitives = Mapping[str, Callable[..., Any]]

NUMBERS: Primitives = {
    **{name: getattr(np, name) for name in LIBRARY_FUNCTIONS},
    **{name: getattr(arithmetic, name) for name in ("add", "sub", "mul", "neg")},
    "div": np.divide,
    "pow": np.power,
    "max": np.maximum,
    "min": np.minimum,
    "nonzero": lambda x, other: np.where(x == 0, other, x),
    "sign": lambda x: np.where(x >= 0, 1.0, -1.0),
    "relu": lambda x: np.maximum(x, 0.0),
    "sigmoid": lambda x: np.exp(-np.logaddexp(0.0, -x)),
}


def apply(
    operator: Operator,
    operands: Sequence[Any],
    primitives: Primitives = NUMBERS,
    number: Callable[[float], Any] = float,
) -> Any:
    """The value of a sum, a product or an operator with an expression."""
    if operator is SUM or operator is PRODUCT:
        return reduce(primitives["add" if operator is SUM else "mul"], operands)
    assert operator.expression
    variables = dict(zip("xy", operands, strict=False))
    with np.errstate(all="ignore"):
        return fold_expression(operator.expression, variables, number, primitives)


def walk_tree(
    graph: Graph,
    weights: Weights,
    features: Sequence[Any] | np.ndarray,
    number: Callable[[float], Any],
    compute: Callable[[int, list[Any]], Any],
    symbols: Mapping[int, Any] = {},
) -> Iterator[Any]:
    """A tree's outputs, given its leaves' values and how to compute a node from its operands.

    `symbols` stand in for the weights of some nodes.
    """
    weight_of = graph.by_owner(weights)
    values: list[Any] = [None]
    for index, (operator, operands, arguments, _) in enumerate(graph.rows[1:-1], 1):
        if operator is INDEX:
            values.append(features[arguments[0]])
        elif index in symbols:
            values.append(symbols[index])
        elif operator is WEIGHT or operator is CONSTANT:
            values.append(number(float(weight_of[index] if operator is WEIGHT else arguments[0])))
        else:
            values.append(compute(index, [values[operand] for operand in operands]))
    return (values[operand] for operand in graph.operands[-1])


def evaluate_tree(graph: Graph, weights: Weights, x: np.ndarray) -> np.ndarray:
    outputs = walk_tree(
        graph, weights, x.T, float, lambda index, operands: apply(graph.operators[index], operands)
    )
    return np.stack([np.broadcast_to(output, len(x)) for output in outputs], axis=1)
