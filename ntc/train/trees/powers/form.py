"""A tree as sums, products of powers and functions, in three arrays for the kernel."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from ntc.ir import Graph
from ntc.ops import (
    CONSTANT,
    DIVIDE,
    INDEX,
    NEGATE,
    OPERATORS,
    POWER,
    PRODUCT,
    SUBTRACT,
    SUM,
    WEIGHT,
    WHOLE_POWER,
)
from ntc.train.trees.interpreter.encoding import code_of

IS_PRODUCT, IS_SUM, IS_FUNCTION = range(3)
OF_FEATURE, OF_NODE, OF_WEIGHT = range(3)
"""What the base of a term is."""
COEFFICIENT, FEATURE_EXPONENT, EXPONENT = range(3)
NONE = -1

_DEGREES = {OPERATORS["abs"]: 1.0, OPERATORS["square"]: 2.0, OPERATORS["sqrt"]: 0.5}


def _record(integers: str, floats: str) -> np.dtype:
    fields = [(name, np.int64) for name in integers.split()]
    return np.dtype(fields + [(name, np.float64) for name in floats.split()])


# `size` is the logarithm of a unit. The kernel holds each value over its unit, and so near 1.
_NODE = _record("kind start stop function coefficient is_outer is_argument", "scale size sign")
_TERM = _record("base source exponent is_odd", "power size")
_ROLE = _record("kind node uses is_named stays_zero column partner", "low high shift")


_KIND, _START, _STOP, _FUNCTION, _COEFFICIENT, _IS_OUTER, _IS_ARGUMENT = range(7)
_OWNER, _USES, _IS_NAMED, _STAYS_ZERO, _BOUNDS = 1, 2, 3, 4, slice(7, 9)
"""Places in a node and in a role, which are lists while they are built, for speed."""


class Form(NamedTuple):
    nodes: np.ndarray
    """Operands come first, and the output last. A product is `scale` times its terms, and may have
    a `coefficient` that nothing else uses. The outer ones add up to the output."""
    terms: np.ndarray
    """A factor is its base to a fixed `power`, or to the weight `exponent`. It keeps the base's
    sign if it `is_odd`. In a sum or a function, `power` is the factor on an operand."""
    roles: np.ndarray
    """For each weight. `column`, `partner` and `shift` belong to the step under way."""


class Columns(NamedTuple):
    """Of each feature."""

    sizes: list[float]
    has_zeros: list[bool]
    has_negatives: list[bool]


class _Builder:
    def __init__(self, graph: Graph, columns: Columns) -> None:
        self.rows, self.uses, self.columns = graph.rows, graph.uses, columns
        self.owners, self.constants = graph.owners, graph.constants
        self.places = {node: at for at, node in enumerate(graph.owners)}
        self.nodes: list[list[Any]] = []
        self.terms: list[tuple[Any, ...]] = []
        self.roles = [[COEFFICIENT, NONE, 0, 0, 0, NONE, NONE, -inf, inf, 0.0] for _ in self.places]
        self.made: dict[int, int] = {}
        self.offsets = [0.0] * len(self.places)

    def add(self, kind: int, terms: list[Any], function: int = 0, scale: float = 1.0) -> int:
        start = len(self.terms)
        self.terms += terms
        self.nodes.append([kind, start, len(self.terms), function, NONE, 0, 0, scale, 0.0, 1.0])
        return len(self.nodes) - 1

    def value(self, node: int) -> int:
        if node not in self.made:
            operator, operands, _, _ = self.rows[node]
            if operator is SUM or operator is SUBTRACT:
                made = self.add(IS_SUM, _operands(self.summands(node, 1.0)))
            elif self.is_function(node):
                made = self.add(
                    IS_FUNCTION, _operands(map(self.value, operands)), code_of(operator)
                )
                self.nodes[self.value(operands[0])][_IS_ARGUMENT] = True
            else:
                made = self.product(node, 1.0)
            self.made[node] = made
        return self.made[node]

    def is_function(self, node: int) -> bool:
        operator, operands, _, _ = self.rows[node]
        if operator is POWER:
            return self.rows[operands[1]][0] not in (WEIGHT, CONSTANT)
        powers = DIVIDE, NEGATE, WHOLE_POWER, SUBTRACT
        return bool(operator.expression) and operator not in powers and operator not in _DEGREES

    def summands(self, node: int, sign: float) -> list[int]:
        operator, operands, _, _ = self.rows[node]
        found = []
        for place, each in enumerate(operands):
            own = -sign if place and operator is SUBTRACT else sign
            if self.rows[each][0] in (SUM, SUBTRACT) and self.uses[each] == 1:
                found += self.summands(each, own)
            else:
                found.append(self.product(each, own))
        return found

    def product(self, top: int, scale: float) -> int:
        terms, pending = [], [(top, 1.0, True)]
        while pending:
            node, power, is_odd = pending.pop()
            operator, operands, arguments, _ = self.rows[node]
            if operator is CONSTANT:
                size = np.float64(abs(arguments[0])) ** power
                scale *= -size if is_odd and arguments[0] < 0 else size
            elif operator is INDEX or operator is WEIGHT or (node != top and self.uses[node] > 1):
                terms.append(self.term(node, NONE, power, is_odd))
            elif operator is PRODUCT:
                pending += [(each, power, is_odd) for each in operands]
            elif operator is POWER and operands[1] in self.places and power == 1:
                terms.append(self.term(operands[0], self.places[operands[1]], 0.0, False))
            elif operator is DIVIDE:
                pending += [(operands[0], power, is_odd), (operands[1], -power, is_odd)]
            elif operator is NEGATE:
                scale *= -1 if is_odd else 1
                pending.append((operands[0], power, is_odd))
            elif operator in _DEGREES:
                pending.append((operands[0], power * _DEGREES[operator], False))
            elif operator in (POWER, WHOLE_POWER) and self.rows[operands[1]][0] is CONSTANT:
                (degree,) = self.rows[operands[1]][2]
                keeps_sign = is_odd and operator is WHOLE_POWER and degree % 2 == 1
                pending.append((operands[0], power * degree, keeps_sign))
            else:
                terms.append(self.term(node, NONE, power, is_odd))
        terms = self.merged(terms)
        made = self.add(IS_PRODUCT, terms, scale=scale)
        for base, source, exponent, is_odd, power, _ in terms:
            if exponent != NONE:
                role = self.roles[exponent]
                role[_KIND] = FEATURE_EXPONENT if base == OF_FEATURE else EXPONENT
                role[_OWNER], role[_USES] = made, role[_USES] + 1
                role[_STAYS_ZERO] = base == OF_FEATURE and self.columns.has_zeros[source]
            if base == OF_WEIGHT:
                role = self.roles[source]
                role[_OWNER], role[_USES] = made, role[_USES] + 1
                if power == 1 and is_odd:
                    self.nodes[made][_COEFFICIENT] = source
        return made

    def merged(self, terms: list[Any]) -> list[Any]:
        """`x * x^w` is one power that keeps the sign, with an exponent of `w + 1`."""
        fitted = {
            source: place
            for place, (base, source, exponent, *_) in enumerate(terms)
            if base == OF_FEATURE and exponent != NONE and not self.columns.has_zeros[source]
        }
        for place, (base, source, exponent, is_odd, power, size) in enumerate(terms):
            if base == OF_FEATURE and exponent == NONE and source in fitted:
                _, _, at, was_odd, _, _ = terms[fitted[source]]
                if self.uses[node := self.owners[at]] == 1 and node not in self.constants:
                    is_odd = is_odd != was_odd and self.columns.has_negatives[source]
                    terms[place], terms[fitted[source]] = None, (base, source, at, is_odd, 0, size)
                    self.offsets[at] += power
        return [term for term in terms if term]

    def term(self, node: int, exponent: int, power: float, is_odd: bool) -> tuple[Any, ...]:
        operator, _, arguments, _ = self.rows[node]
        if operator is INDEX:
            return (
                OF_FEATURE,
                arguments[0],
                exponent,
                is_odd,
                power,
                self.columns.sizes[arguments[0]],
            )
        if operator is WEIGHT:
            return OF_WEIGHT, self.places[node], exponent, is_odd, power, 0.0
        return OF_NODE, self.value(node), exponent, is_odd, power, 0.0


def _operands(nodes: Any) -> list[tuple[Any, ...]]:
    return [(OF_NODE, each, NONE, True, 1.0, 0.0) for each in nodes]


@np.errstate(all="ignore")
def form_of(graph: Graph, columns: Columns) -> tuple[Form, np.ndarray]:
    """Of a tree with one output. With it comes what to add to the tree's weights."""
    builder = _Builder(graph, columns)
    nodes, roles = builder.nodes, builder.roles
    root = nodes[builder.value(graph.operands[-1][0])]
    root[_IS_OUTER] = root[_KIND] == IS_PRODUCT
    for _, source, *_ in builder.terms[root[_START] : root[_STOP]] if root[_KIND] == IS_SUM else ():
        nodes[source][_IS_OUTER] = True
    for at, constant in graph.named_weights.items() if graph.constants else ():
        roles[at][_IS_NAMED], roles[at][_BOUNDS] = True, (constant.min, constant.max)
    for node in nodes:
        if node[_COEFFICIENT] != NONE and roles[node[_COEFFICIENT]][_USES] > 1:
            node[_COEFFICIENT] = NONE
    form = Form(
        np.array([*map(tuple, nodes)], _NODE),
        np.array(builder.terms, _TERM),
        np.array([*map(tuple, roles)], _ROLE),
    )
    return form, np.array(builder.offsets)
