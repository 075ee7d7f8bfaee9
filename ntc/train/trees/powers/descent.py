"""The errors of a form on some rows, and Levenberg-Marquardt steps on some of its weights."""

from typing import Any, NamedTuple

import numpy as np

from ntc.train.simd.jit import allocating, inlined, internal
from ntc.train.simd.lanes import (
    LANES,
    load,
    log,
    magnitude,
    maximum,
    sign,
    spread,
    store,
    total,
)
from ntc.train.trees.fitting.linear_algebra import (
    OVERHANG,
    add_gram,
    clear,
    factorise,
    make_system,
    solve,
)
from ntc.train.trees.powers.form import COEFFICIENT, EXPONENT, FEATURE_EXPONENT, NONE, Form
from ntc.train.trees.powers.lengths import is_simple
from ntc.train.trees.powers.passes import (
    NODE_ROWS,
    adjoint_row,
    backward,
    forward,
    set_units,
)

PLAIN, RELATIVE, OVER_TARGET = range(3)
"""Errors are differences, logarithms of ratios, or differences over the target's size."""
TARGET, ROOTS, INVERSE = 0, 1, 4
"""The columns of `y`. From `ROOTS` on is the factor on each kind of error: 0 in padding."""

ALL, UNROUNDED, OUTER_OR_UNROUNDED, OUTER_COEFFICIENTS, MONOMIALS, FEATURE_EXPONENTS = range(6)
"""Which weights are free. `MONOMIALS` leaves out the rounded exponents of all but features, and
`FEATURE_EXPONENTS` the rounded inner coefficients too."""

EXPONENT_VARIANCE = 4.0
"""Exponents are believed to be about so large. That ridge vanishes on clean data."""
LEAST_DAMPING = 3e-7  # what float32 sums may be wrong by
_PANEL_BLOCKS = 4
_TRIES = 4
_GRACE, _HOPE = 4, 30.0  # after so many steps, all others gain at most as so many like the last
_CORRECTIONS, _CORRECTING = 3, 3e-3  # steps, and their least damping

STATE = np.dtype([(name, np.int64) for name in ("errors", "rows", "free")] + [("random", "u8", 1)])


class Cases(NamedTuple):
    x: np.ndarray
    """As blocks, with the logarithm and the sign of each feature over its unit."""
    y: np.ndarray
    size: float
    """The logarithm of the target's unit."""
    floor: float
    """Below this size, relative errors turn into plain ones."""


class Work(NamedTuple):
    form: Form
    cases: Cases
    state: np.ndarray
    """One record: the kind of errors, and how many rows and weights are fitted."""
    values: np.ndarray
    panel: np.ndarray
    system: np.ndarray
    factor: np.ndarray
    added: np.ndarray
    step: np.ndarray
    trial: np.ndarray
    best: np.ndarray


@allocating
def make_work(form: Form, cases: Cases, state: np.ndarray) -> Work:
    size = len(form.roles)
    values = np.empty((len(form.nodes) * NODE_ROWS, LANES), np.float32)
    panel = np.empty((_PANEL_BLOCKS, (size + 1 + OVERHANG) | 1, LANES), np.float32)
    systems = make_system(size + 1), make_system(size + 1)
    vectors = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    return Work(form, cases, state, values, panel, *systems, *vectors)


@internal
def copy(source: np.ndarray, to: np.ndarray) -> None:
    for at in range(len(source)):
        to[at] = source[at]


@inlined
def _is_always_free(which: int, kind: int, is_outer: bool) -> bool:
    if which in (ALL, UNROUNDED) or kind == EXPONENT:
        return which == ALL
    return is_outer or which == MONOMIALS or (which, kind) == (FEATURE_EXPONENTS, FEATURE_EXPONENT)


@internal
def set_free(work: Work, weights: np.ndarray, which: int) -> None:
    """Give the free weights their columns."""
    nodes, _, roles = work.form
    count = 0
    for at in range(len(roles)):
        role, node = roles[at], nodes[roles[at].node]
        if which == OUTER_COEFFICIENTS:
            is_free = node.is_outer != 0 and node.coefficient == at
        elif _is_always_free(which, role.kind, node.is_outer != 0):
            is_free = weights[at] != 0 or not role.stays_zero
        else:
            is_free = not is_simple(role, weights[at])
        role.column = count if is_free else NONE
        count += is_free
    for at in range(len(roles)):
        role, partner = roles[at], nodes[roles[at].node].coefficient
        is_own = role.kind != COEFFICIENT and role.uses == 1 and partner != NONE
        role.partner = partner if is_own and roles[partner].column != NONE else NONE
    work.state[0].free = count


@internal
def block_errors(work: Work, cases: Cases, block: int, with_slopes: bool) -> Any:
    """Leaves their slope by the output as its adjoint."""
    form, values, errors = work.form, work.values, work.state[0].errors
    forward(form, values, cases.x, block, with_slopes)
    last, first = len(form.nodes) - 1, block * cases.y.shape[1]
    unit = form.nodes[last].sign * np.exp(form.nodes[last].size - cases.size)
    fitted, target = unit * load(values, last * NODE_ROWS), load(cases.y, first + TARGET)
    root = load(cases.y, first + ROOTS + errors)
    if errors != RELATIVE:
        store(values, adjoint_row(last), unit * root)
        return (target - fitted) * root
    # The errors of the loss `relative`, as the logarithm of one ratio, which keeps its digits.
    size, inverse = magnitude(fitted) + cases.floor, load(cases.y, first + INVERSE)
    agrees = maximum(sign(fitted * sign(target)), 0.0)
    ratio = agrees * size * inverse + (1 - agrees) * (cases.floor * inverse) * (cases.floor / size)
    store(values, adjoint_row(last), unit * root / size)
    return log(ratio) * (0.0 - sign(target)) * root


@inlined
def _blocks(work: Work) -> int:
    return -(-work.state[0].rows // LANES)


@internal
def measure(work: Work, weights: np.ndarray, limit: float) -> float:
    """The sum of the squared errors, or infinity as soon as it is not below `limit`."""
    set_units(work.form, weights)
    loss = 0.0
    for block in range(_blocks(work)):
        errors = block_errors(work, work.cases, block, np.bool_(False))
        loss += total(errors * errors)
        if not loss < limit:
            return np.inf
    return loss


@internal
def linearise(work: Work, weights: np.ndarray) -> float:
    """Fill the system for the free weights, with the ridge on its right side. Returns the loss."""
    form, panel, system, free = work.form, work.panel, work.system, work.state[0].free
    set_units(form, weights)
    clear(system[: free + 1 + OVERHANG])
    for start in range(0, _blocks(work), _PANEL_BLOCKS):
        blocks = min(_PANEL_BLOCKS, _blocks(work) - start)
        for block in range(start, start + blocks):
            first = (block - start) * panel.shape[1]
            for vector in range(first, first + free + 1 + OVERHANG):
                store(panel, vector, spread(0.0))
            store(panel, first + free, block_errors(work, work.cases, block, np.bool_(True)))
            backward(form, weights, work.values, work.cases.x, block, panel, first)
        add_gram(system, np.int64(0), free + 1, panel, blocks, np.int64(0), 1.0)
    loss = system[free, free]
    for at in range(len(weights)):
        role = form.roles[at]
        if role.column != NONE and role.kind != COEFFICIENT:
            system[role.column, free] -= _ridge(work, loss) * weights[at]
    return loss if loss < np.inf else np.inf


@inlined
def _ridge(work: Work, loss: float) -> float:
    return loss / work.state[0].rows / EXPONENT_VARIANCE


@internal
def _exponents_squared(work: Work, weights: np.ndarray) -> float:
    result = 0.0
    for at in range(len(weights)):
        result += weights[at] ** 2 * (work.form.roles[at].kind != COEFFICIENT)
    return result


@internal
def find_step(work: Work, loss: float, damping: float) -> float:
    """From the system, into `work.step`. Returns what it promises to gain, or NaN."""
    roles, free = work.form.roles, work.state[0].free
    for at in range(len(roles)):
        column = roles[at].column
        if column != NONE:
            work.added[column] = damping * work.system[column, column] + 1e-36
            if roles[at].kind != COEFFICIENT:
                # By the diagonal alone, an exponent with next to no effect could jump anywhere.
                work.added[column] += _ridge(work, loss) + damping * loss
    if not factorise(work.system, free, work.added, work.factor):
        return np.nan
    return solve(work.factor, work.step[:free])


@internal
def take_step(work: Work, weights: np.ndarray) -> None:
    """Into `work.trial`."""
    nodes, _, roles = work.form
    trial = work.trial
    copy(weights, trial)
    for at in range(len(roles)):
        role = roles[at]
        if role.column == NONE:
            continue
        step = work.step[role.column]
        if role.kind != COEFFICIENT:
            trial[at] += step
            if role.partner != NONE:
                trial[role.partner] *= np.exp(-step * role.shift)
        elif work.state[0].errors == RELATIVE and role.node == len(nodes) - 1:
            trial[at] *= np.exp(step)
        else:
            trial[at] *= 1 + step if step != -1 else 1e-9  # zero would stay so for good
    for at in range(len(roles)):
        trial[at] = min(max(trial[at], roles[at].low), roles[at].high)


@internal
def descend(work: Work, weights: np.ndarray, steps: int, enough: float, needed: float) -> float:
    """Move the free weights, and return the loss. The losses `enough` and `needed` are per row.

    It stops at the first, and gives up once it is unlikely to reach the second.
    """
    state, best, damping = work.state[0], work.best, 1e-4
    loss, failures = linearise(work, weights), 0
    for step in range(steps):
        if not enough * state.rows < loss < np.inf:
            break
        ridge, promised = _ridge(work, loss), find_step(work, loss, damping)
        if promised < 0.1 * loss / state.rows:
            break
        if not promised > 0:
            damping *= 10
            continue
        objective = loss + ridge * _exponents_squared(work, weights)
        take_step(work, weights)
        copy(work.trial, best)
        for correction in range(_CORRECTIONS + 1):
            found = linearise(work, best)
            gained = objective - found - ridge * _exponents_squared(work, best)
            if gained > promised / 4 or correction == _CORRECTIONS or not found < np.inf:
                break
            # The step left a curved valley. A more damped one goes back to its floor.
            if not find_step(work, found, max(damping, _CORRECTING)) > 0:
                break
            take_step(work, best)
            copy(work.trial, best)
        if gained > 0:
            copy(best, weights)
            loss, failures = found, 0
            if gained > promised / 4:
                damping = max(damping / 10, LEAST_DAMPING)
            hoped = loss * (1 - gained / objective) ** _HOPE / state.rows
            if gained < 0.3 * loss / state.rows or (step >= _GRACE and hoped > needed):
                break
        elif failures == _TRIES:
            break
        else:
            linearise(work, weights)
            damping, failures = max(damping * 10, np.sqrt(damping) / 100), failures + 1
    return loss
