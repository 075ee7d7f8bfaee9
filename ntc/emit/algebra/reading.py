"""A trained tree as terms, in the data's units."""

from functools import partial
from typing import Any

import numpy as np

from ntc.emit.algebra.numbers import is_fraction, new_key
from ntc.emit.algebra.rules import Algebra
from ntc.emit.algebra.terms import MINUS_ONE, ONE, Term, number, term
from ntc.emit.evaluation import NUMBERS, apply, walk_tree
from ntc.ir import Graph, Weights
from ntc.ops import POWER, PRODUCT, SUM, WHOLE_POWER, Operator
from ntc.ops.guards import FAR
from ntc.ops.primitives import FUNCTIONS, LIBRARY_FUNCTIONS, NEARLY_ZERO
from ntc.prepare.steps.scaling import Scaling

GUARD = number(NEARLY_ZERO)


def telling_cases(x: np.ndarray, count: int) -> np.ndarray:
    """The places of about so many, among them each feature's extremes and nearest to zero."""
    ends = x.argmin(axis=0), x.argmax(axis=0), abs(x).argmin(axis=0)
    return np.unique(np.concatenate([np.arange(0, len(x), -(-len(x) // count)), *ends]))


@np.errstate(all="ignore")
def read_tree(
    algebra: Algebra,
    graph: Graph,
    weights: Weights,
    inputs: Scaling,
    targets: Scaling,
    holds_simple: bool = False,
) -> list[Term]:
    """A term for each output. The scalings' numbers count as weights.

    With `holds_simple`, a weight that is exactly a simple fraction counts as rounded already.
    """

    def weight(value: float, *sources: int) -> Term:
        return ONE if value == 1 else number(value, new_key(*sources))

    def feature(at: int) -> Term:
        offset, scale = inputs.at(at)
        centred = algebra.sum([term("input", key=at), weight(-offset, at, 1)])
        return algebra.product([weight(1 / scale, at, 2), centred])

    leaves = {
        node: term("constant", value=float(value), key=at)
        if node in graph.constants
        else number(value, 0 if holds_simple and is_fraction(value) else new_key(node))
        for at, (node, value) in enumerate(graph.by_owner(weights).items())
    }
    reader, features = _Reader(algebra), [feature(at) for at in range(graph.shapes[0][0])]
    outputs = []
    for at, each in enumerate(
        walk_tree(
            graph, weights, features, number, lambda n, own: reader(graph.operators[n], own), leaves
        )
    ):
        offset, scale = targets.at(at)
        scaled = algebra.product([weight(scale, at, 3), each])
        outputs.append(algebra.sum([scaled, weight(offset, at, 4)]))
    return outputs


class _Reader:
    """Gives an operator's term, without a guard that no case meets."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self.primitives: dict[str, Any] = {
            **{name: partial(algebra.call, name) for name in FUNCTIONS},
            "add": lambda a, b: algebra.sum([a, b]),
            "sub": lambda a, b: algebra.sum([a, algebra.product([MINUS_ONE, b])]),
            "mul": lambda a, b: algebra.product([a, b]),
            "div": lambda a, b: algebra.product([a, algebra.power(b, MINUS_ONE)]),
            "neg": lambda a: algebra.product([MINUS_ONE, a]),
            "pow": algebra.power,
        }

    def __call__(self, operator: Operator, operands: list[Term]) -> Term:
        algebra = self.algebra
        if operator is SUM or operator is PRODUCT:
            return algebra.sum(operands) if operator is SUM else algebra.product(operands)
        if operator in FAR:
            values = [algebra.values(each) for each in operands]
            if np.array_equal(apply(operator, values), apply(FAR[operator], values)):
                operator = FAR[operator]
        if operator.name in LIBRARY_FUNCTIONS:
            values = [algebra.values(each) for each in operands]
            if np.array_equal(apply(operator, values), NUMBERS[operator.name](*values)):
                return algebra.call(operator.name, *operands)
        if operator in (POWER, WHOLE_POWER) and not isinstance(algebra, Verbatim):
            base, exponent = operands
            base = algebra.call("abs", base) if operator is POWER else base
            if (algebra.values(exponent) < 0).any():
                base = algebra.call("nonzero", base, GUARD)
            return algebra.power(base, exponent)
        return apply(operator, operands, self.primitives, number)


class Verbatim(Algebra):
    """Applies no rule, for a tree whose numbers would overflow or cancel if they were merged."""

    def sum(self, terms: Any) -> Term:
        kept = [each for each in terms if each is not number(0)] or [number(0)]
        return term("sum", *kept) if kept[1:] else kept[0]

    def product(self, factors: Any) -> Term:
        kept = [each for each in factors if each is not ONE] or [ONE]
        return term("product", *kept) if kept[1:] else kept[0]

    def power(self, base: Term, exponent: Term) -> Term:
        return term("power", base, exponent)

    def call(self, name: str, *operands: Term) -> Term:
        is_idle = name == "nonzero" and self.values(operands[0]).all()
        return operands[0] if is_idle else term(name, *operands)
