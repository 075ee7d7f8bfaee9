"""Runs a form on one block of rows: forwards for its values, backwards for its Jacobian.

A product is the exponential of a sum of logarithms. Units are kept apart in float64, so weights
stay in the data's units, however large, while the float32 values are near 1.
"""

from typing import Any

import numpy as np

from ntc.train.simd.expressions import OPERATOR_ROWS, X_SLOPE, Y_SLOPE
from ntc.train.simd.jit import inlined, internal
from ntc.train.simd.lanes import (
    call_operator,
    exp,
    load,
    log,
    magnitude,
    maximum,
    sign,
    spread,
    store,
)
from ntc.train.trees.powers.form import (
    COEFFICIENT,
    IS_PRODUCT,
    IS_SUM,
    NONE,
    OF_FEATURE,
    OF_NODE,
    OF_WEIGHT,
    Form,
)

LOG_OF_ZERO = -1e30
"""Finite, so that zero to the power of zero is 1."""
_LOG, _ADJOINT = OPERATOR_ROWS, OPERATOR_ROWS + 1
NODE_ROWS = OPERATOR_ROWS + 2
_TINY = 1e-30


@internal
def set_unit(form: Form, index: int, weights: np.ndarray) -> None:
    """Of one node, from those of its operands."""
    nodes, terms, _ = form
    node = nodes[index]
    if node.kind == IS_PRODUCT:
        node.size, node.sign = np.log(abs(node.scale)), -1.0 if node.scale < 0 else 1.0
        for place in range(node.start, node.stop):
            term, is_negative = terms[place], False
            if term.exponent != NONE:
                term.power = weights[term.exponent]
            if term.base == OF_WEIGHT:
                term.size, is_negative = np.log(abs(weights[term.source])), weights[term.source] < 0
            elif term.base == OF_NODE:
                term.size, is_negative = nodes[term.source].size, nodes[term.source].sign < 0
            if term.power:
                node.size += term.power * term.size
            if is_negative and term.is_odd:
                node.sign = -node.sign
        return
    node.size = -700.0 if node.kind == IS_SUM else 0.0
    for place in range(node.start, node.stop if node.kind == IS_SUM else 0):
        node.size = max(node.size, nodes[terms[place].source].size)
    for place in range(node.start, node.stop):
        operand = nodes[terms[place].source]
        terms[place].power = operand.sign * np.exp(operand.size - node.size)


@internal
def set_units(form: Form, weights: np.ndarray) -> None:
    for index in range(len(form.nodes)):
        set_unit(form, index, weights)


@inlined
def _feature(x: np.ndarray, block: int, column: int) -> Any:
    """A feature's logarithm is in an even column, and its sign in the next."""
    return load(x, block * x.shape[1] + column)


@internal
def forward(form: Form, values: np.ndarray, x: np.ndarray, block: int, with_slopes: bool) -> None:
    nodes, terms, _ = form
    for index in range(len(nodes)):
        node, row, result = nodes[index], index * NODE_ROWS, spread(0.0)
        if node.kind == IS_PRODUCT:
            for place in range(node.start, node.stop):
                term = terms[np.uint64(place)]
                if term.base == OF_NODE:
                    size = magnitude(load(values, term.source * NODE_ROWS))
                    is_zero = maximum(sign(0.0 - size), 0.0)
                    logarithm = log(maximum(size, _TINY)) + LOG_OF_ZERO * is_zero
                    store(values, term.source * NODE_ROWS + _LOG, logarithm)
                    result += term.power * logarithm
                elif term.base == OF_FEATURE and term.power:
                    result += term.power * _feature(x, block, 2 * term.source)
            if node.stop - node.start > (node.coefficient != NONE):
                store(values, row, exp(result))
            else:
                store(values, row, spread(1.0))
            for place in range(node.start, node.stop):
                term = terms[np.uint64(place)]
                if term.is_odd and term.base == OF_NODE:
                    signs = sign(load(values, term.source * NODE_ROWS))
                    store(values, row, load(values, row) * signs)
                elif term.is_odd and term.base == OF_FEATURE:
                    store(values, row, load(values, row) * _feature(x, block, 2 * term.source + 1))
        elif node.kind == IS_SUM:
            for place in range(node.start, node.stop):
                term = terms[np.uint64(place)]
                result += term.power * load(values, term.source * NODE_ROWS)
            store(values, row, result)
        else:
            for place in range(node.start, node.stop):
                term, to = terms[np.uint64(place)], row + Y_SLOPE * (place - node.start)
                store(values, to, term.power * load(values, term.source * NODE_ROWS))
            call_operator(node.function, values, row, with_slopes)


@inlined
def adjoint_row(node: int) -> int:
    return node * NODE_ROWS + _ADJOINT


@inlined
def _add(array: np.ndarray, row: int, lanes: Any) -> None:
    store(array, row, load(array, row) + lanes)


@internal
def backward(
    form: Form,
    weights: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    block: int,
    panel: np.ndarray,
    first: int,
) -> None:
    """Add each free weight's slopes to its column, from the last node's adjoint.

    A coefficient's step is a share of its value. An exponent with a `partner` leaves the product's
    unit as it is, since that coefficient makes up for it.
    """
    nodes, terms, roles = form
    for index in range(len(nodes) - 1):
        store(values, adjoint_row(index), spread(0.0))
    for index in range(len(nodes) - 1, -1, -1):
        node, row = nodes[index], index * NODE_ROWS
        adjoint = load(values, adjoint_row(index))
        if node.kind == IS_PRODUCT:
            adjoint *= load(values, row)
        for place in range(node.start, node.stop):
            term = terms[np.uint64(place)]
            if node.kind == IS_SUM:
                _add(values, adjoint_row(term.source), term.power * adjoint)
            elif node.kind != IS_PRODUCT:
                slope = load(values, row + X_SLOPE + place - node.start)
                _add(values, adjoint_row(term.source), term.power * slope * adjoint)
            elif term.base == OF_NODE:
                base = load(values, term.source * NODE_ROWS)
                base = sign(base) * maximum(magnitude(base), _TINY)
                _add(values, adjoint_row(term.source), term.power * adjoint / base)
            elif term.base == OF_WEIGHT and roles[term.source].column != NONE:
                role = roles[term.source]
                share = 1.0 if role.kind == COEFFICIENT else 1 / weights[term.source]
                _add(panel, first + role.column, term.power * share * adjoint)
            if term.exponent != NONE and roles[term.exponent].column != NONE:
                role = roles[term.exponent]
                logarithm = spread(term.size if role.partner == NONE else 0.0)
                if term.base == OF_FEATURE:
                    logarithm += _feature(x, block, 2 * term.source)
                elif term.base == OF_NODE:
                    logarithm += load(values, term.source * NODE_ROWS + _LOG)
                role.shift = term.size
                _add(panel, first + role.column, logarithm * adjoint)
