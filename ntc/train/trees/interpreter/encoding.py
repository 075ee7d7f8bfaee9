"""A graph as two flat arrays. This runs for every candidate, so every loop is inside C."""

from array import array
from functools import reduce
from operator import iadd

import numpy as np

from ntc.diagnostics import InputError
from ntc.ir import Graph
from ntc.ops import CONCAT, CONSTANT, INDEX, INPUT, PRODUCT, SUM, WEIGHT, Operator
from ntc.train.simd.expressions import Compiled, compile_expression

IS_INPUT, IS_FEATURE, IS_CONSTANT, IS_WEIGHT, IS_SUM, IS_PRODUCT, IS_OUTPUT = range(7)
"""The codes of the structural nodes. Any other node's code is the address of its function."""

_COMPILED: dict[Operator, Compiled] = {}  # keeps the code behind the addresses alive
_STEPS: set[Operator] = set()


class _Codes(dict[Operator, int]):
    def __missing__(self, operator: Operator) -> int:
        if operator.expression is None:
            raise InputError(
                f"`{operator.name}` cannot be trained in a tree of scalars, which takes only sums, "
                "products and elementwise operators: give it an `expression`"
            )
        compiled = _COMPILED.setdefault(
            operator, compile_expression(operator.expression, operator.merges)
        )
        if compiled.is_step:
            _STEPS.add(operator)
        return self.setdefault(operator, compiled.address)


code_of = _Codes(
    {
        INPUT: IS_INPUT,
        INDEX: IS_FEATURE,
        CONSTANT: IS_CONSTANT,
        WEIGHT: IS_WEIGHT,
        SUM: IS_SUM,
        PRODUCT: IS_PRODUCT,
        CONCAT: IS_OUTPUT,
    }
).__getitem__


def encode(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """The nodes (their count, codes, numbers of operands, and operands), and their arguments."""
    operands = graph.operands
    nodes = [len(operands), *map(code_of, graph.operators), *map(len, operands), *graph.edges]
    arguments: list[float] = reduce(iadd, filter(None, graph.arguments), [])
    # An unsigned `array` reads a list of integers faster than numpy does.
    return np.frombuffer(array("Q", nodes), np.int64), np.array(arguments, np.float64)


def has_steps(graph: Graph) -> bool:
    """Whether a graph that has been encoded has a unit such as `threshold`, without a slope."""
    return bool(_STEPS) and not _STEPS.isdisjoint(graph.operators)
