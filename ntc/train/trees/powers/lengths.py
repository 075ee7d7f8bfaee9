"""The length of a formula's description, in nats. Simple numbers are short."""

from math import pi

import numpy as np

from ntc.emit.algebra.factoring import ADDEND, CALL
from ntc.train.simd.jit import inlined, internal
from ntc.train.trees.powers.form import (
    COEFFICIENT,
    FEATURE_EXPONENT,
    IS_PRODUCT,
    IS_SUM,
    NONE,
    OF_FEATURE,
    OF_NODE,
    Form,
)

_RARE_POWERS = dict.fromkeys([1 / 3, 2 / 3, 1 / 4, 3 / 4, 2.5, 5, 6], 4.8)
_MAGNITUDES = (
    {1: 0.7, 2: 2.5, 0.5: 2.5, 2 * pi: 3.5}
    | dict.fromkeys([3, 1 / 3, 4, 1 / 4, pi, 1 / (2 * pi)], 4.0),
    {1: 0.7, 2: 1.5, 0.5: 2.5, 3: 3.0, 4: 3.5, 1.5: 4.0} | _RARE_POWERS,
    {1: 0.7, 2: 1.4, 0.5: 1.2, 3: 3.5, 4: 3.5, 1.5: 3.5} | _RARE_POWERS,
)
SIMPLE = np.array(
    [
        [*((sign * size, nats) for size, nats in sizes.items() for sign in (1, -1))]
        + [(np.inf, np.inf)] * 2 * (16 - len(sizes))
        for sizes in _MAGNITUDES
    ]
)
"""For each kind of weight, its simple values with their lengths. Zero is apart."""


@inlined
def is_idle(role: np.record, value: float) -> bool:
    return value == 0 and role.kind == FEATURE_EXPONENT and not role.is_named


@internal
def simple_nats(kind: int, value: float) -> float:
    """Infinity for a number that is not simple."""
    for option in range(SIMPLE.shape[1]):
        if SIMPLE[kind, option, 0] == value:
            return SIMPLE[kind, option, 1]
    return np.inf


@inlined
def is_simple(role: np.record, value: float) -> bool:
    return is_idle(role, value) or (not role.is_named and simple_nats(role.kind, value) < np.inf)


@internal
def shape_nats(form: Form, feature_nats: float) -> float:
    """What no weight can change."""
    nodes, terms, _ = form
    nats = 0.0
    for index in range(len(nodes)):
        node = nodes[index]
        if node.kind != IS_PRODUCT:
            nats += ADDEND * (node.stop - node.start) if node.kind == IS_SUM else CALL
            continue
        nats += min(simple_nats(COEFFICIENT, node.scale), CALL) * (node.coefficient == NONE)
        for place in range(node.start, node.stop):
            term = terms[place]
            if term.base == OF_NODE:
                nats += ADDEND
            if term.exponent == NONE and (term.base == OF_NODE or term.base == OF_FEATURE):
                nats += min(simple_nats(FEATURE_EXPONENT, term.power), CALL)
                nats += feature_nats * (term.base == OF_FEATURE)
    return nats


@internal
def weights_nats(form: Form, weights: np.ndarray, feature_nats: float, number_nats: float) -> float:
    nats = 0.0
    for at in range(len(weights)):
        role = form.roles[at]
        if not is_idle(role, weights[at]):
            nats += min(simple_nats(role.kind, weights[at]), number_nats)
            nats += feature_nats * (role.kind == FEATURE_EXPONENT)
    return nats
