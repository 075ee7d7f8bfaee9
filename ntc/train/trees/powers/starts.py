"""Draws fresh weights as laws have them: a few small, whole exponents, and coefficients that bring
their products to the size of their neighbours, or to where a function bends."""

import numpy as np

from ntc.train.simd.jit import internal
from ntc.train.trees.fitting.random_numbers import bell, uniform
from ntc.train.trees.powers.form import (
    COEFFICIENT,
    FEATURE_EXPONENT,
    IS_PRODUCT,
    IS_SUM,
    NONE,
    OF_FEATURE,
    Form,
)
from ntc.train.trees.powers.lengths import SIMPLE
from ntc.train.trees.powers.passes import set_unit

COPIED_SHARE = 0.35
"""Of fresh products, those that take the exponents of another: laws repeat their parts."""
LONE_SHARE = 0.35
"""Of a function's fresh arguments, those that are in proportion to one feature."""
_LIKELIHOODS = np.cumsum(np.exp(-1.5 * SIMPLE[:, :, 1]), axis=1)
_STRANGE = 14.0  # in the logarithm: an inherited coefficient that is so far off had other factors


@internal
def _simple(kind: int, random: np.ndarray) -> float:
    drawn, option = uniform(random) * _LIKELIHOODS[kind, -1], 0
    while _LIKELIHOODS[kind, option] < drawn:
        option += 1
    return SIMPLE[kind, option, 0]


@internal
def _exponent_in(form: Form, node: np.record, feature: int, weights: np.ndarray) -> float:
    result = 0.0
    for place in range(node.start, node.stop):
        term = form.terms[place]
        if term.base == OF_FEATURE and term.source == feature:
            result += term.power if term.exponent == NONE else weights[term.exponent]
    return result


@internal
def _draw_exponents(form: Form, index: int, weights: np.ndarray, random: np.ndarray) -> bool:
    """Of one product. Returns whether it had fresh ones."""
    nodes, terms, roles = form
    node, count, is_changed = nodes[index], 0, False
    for place in range(node.start, node.stop):
        at = terms[place].exponent
        if at != NONE and np.isnan(weights[at]):
            is_changed = True
            if roles[at].kind == FEATURE_EXPONENT:
                count += 1
            else:
                weights[at] = _simple(roles[at].kind, random)
    if not count:
        return is_changed
    wanted = 1 + int(-2.0 * np.log(1 - uniform(random)) + 0.3)
    if index == len(nodes) - 1:
        wanted = 0  # the first step finds them
    model = roles[int(uniform(random) * len(roles))].node
    copies = wanted > 0 and model != index and uniform(random) < COPIED_SHARE
    common = 2.0 if uniform(random) < 0.2 else 1.0
    is_lone = node.is_argument and not copies and uniform(random) < LONE_SHARE
    wanted = 1 if is_lone else wanted
    # What an outer product's exponents have beyond whole numbers hints at a missing factor.
    takes_rest, largest = nodes[model].is_outer and uniform(random) < 0.7, 0.0
    for place in range(node.start, node.stop if copies else 0):
        if terms[place].base == OF_FEATURE:
            value = _exponent_in(form, nodes[model], terms[place].source, weights)
            largest = max(largest, abs(value - takes_rest * np.rint(value)))
    copies &= largest > 0
    stretch = common / largest * (1 if uniform(random) < 0.6 else -1)
    for place in range(node.start, node.stop):
        at = terms[place].exponent
        if at != NONE and np.isnan(weights[at]):
            value = _exponent_in(form, nodes[model], terms[place].source, weights)
            value = np.rint((value - takes_rest * np.rint(value)) * stretch)
            if not copies or np.isnan(value):
                value = 0.0
                if uniform(random) * count < wanted:
                    value, wanted = _simple(FEATURE_EXPONENT, random), wanted - 1
                    value = 1.0 if is_lone else value * (common if abs(value) <= 1 else 1.0)
            if terms[place].is_odd and value % 2 != 1:
                value = -1.0 if uniform(random) < 0.25 else 1.0
            weights[at] = abs(value) if roles[at].stays_zero == 1 else value
            count -= 1
    return True


@internal
def _draw_coefficient(
    form: Form, index: int, weights: np.ndarray, low: float, high: float, random: np.ndarray
) -> None:
    """A simple one, if that keeps the product's size near the range, or else one within it."""
    node = form.nodes[index]
    weights[node.coefficient] = _simple(COEFFICIENT, random)
    if high > 2 and uniform(random) < 0.3:  # an angle may be counted in turns
        weights[node.coefficient] = SIMPLE[COEFFICIENT, int(uniform(random) * 20), 0]
    set_unit(form, index, weights)
    if uniform(random) < 0.3 or not low - 1.5 < node.size < high + 1.5:
        weights[node.coefficient] *= np.exp(low + (high - low) * uniform(random) - node.size)
        set_unit(form, index, weights)


@internal
def draw_weights(
    form: Form,
    weights: np.ndarray,
    is_fresh: np.ndarray,
    target_size: float,
    breadth: float,
    random: np.ndarray,
) -> None:
    """Fill in the NaNs. `breadth` is the spread of the features' logarithms.

    Outer coefficients only get the target's size, since they are solved for.
    """
    nodes, terms, roles = form
    for index in range(len(nodes)):
        node = nodes[index]
        is_changed = node.kind == IS_PRODUCT and _draw_exponents(form, index, weights, random)
        is_fresh[index] = False
        if node.coefficient != NONE:
            is_redrawn = is_changed and not roles[node.coefficient].is_named
            is_fresh[index] = is_redrawn or not abs(weights[node.coefficient]) > 0
            if is_fresh[index]:
                weights[node.coefficient] = 1.0
    for at in range(len(weights)):
        if np.isnan(weights[at]):
            weights[at] = np.exp(bell(random))

    for index in range(len(nodes)):
        node = nodes[index]
        if node.kind != IS_PRODUCT:
            middle = -np.inf
            for place in range(node.start, node.stop if node.kind == IS_SUM else 0):
                if not is_fresh[terms[place].source]:
                    middle = max(middle, nodes[terms[place].source].size)
            for place in range(node.start, node.stop):
                operand = terms[place].source
                if nodes[operand].coefficient == NONE or nodes[operand].is_outer:
                    continue
                centre = 0.0 if middle == -np.inf else middle
                if is_fresh[operand] or not abs(nodes[operand].size - centre) < _STRANGE:
                    low, high = (-2.5, 1.0) if node.kind == IS_SUM else (-1.0, 2.5)
                    low, high = centre + low - breadth, centre + high + breadth * (high < 2)
                    _draw_coefficient(form, operand, weights, low, high, random)
        set_unit(form, index, weights)
        if node.is_outer and node.coefficient != NONE:
            weights[node.coefficient] *= np.exp(target_size - node.size)
            set_unit(form, index, weights)
