"""Rounds weights to simple values, wherever that shortens the description of the data.

The surest weight goes first. The others then move as the errors' parabola says, which makes them
surer in turn. After each round they are fitted again.
"""

from typing import NamedTuple

import numpy as np

from ntc.train.simd.jit import allocating, internal
from ntc.train.trees.fitting.random_numbers import uniform
from ntc.train.trees.powers.descent import (
    LEAST_DAMPING,
    UNROUNDED,
    Work,
    copy,
    descend,
    find_step,
    linearise,
    set_free,
    take_step,
)
from ntc.train.trees.powers.form import COEFFICIENT, FEATURE_EXPONENT, NONE
from ntc.train.trees.powers.lengths import SIMPLE, weights_nats

_ROUNDS, _FAILURES = 12, 3
_FAR = 0.5  # a round ends once a weight has moved so far that the parabola may not hold


class Prices(NamedTuple):
    feature: float
    number: float
    """The nats of naming a feature, and of a number that is not simple."""
    floors: np.ndarray
    """For each kind of errors, the mean square that counts as exact."""
    variances: np.ndarray
    """For each, the factor that gives the variance of plain errors that are as likely."""


@internal
def variance_of(work: Work, prices: Prices, loss: float) -> float:
    state = work.state[0]
    return max(loss / state.rows, prices.floors[state.errors]) * prices.variances[state.errors]


@internal
def description(work: Work, prices: Prices, weights: np.ndarray, loss: float) -> float:
    """The nats of the weights and of the fitted rows' errors."""
    errors = work.state[0].rows / 2 * np.log(variance_of(work, prices, loss))
    return errors + weights_nats(work.form, weights, prices.feature, prices.number)


@internal
def _invert(factor: np.ndarray, size: int, inverse: np.ndarray) -> None:
    """Of U'U, from U."""
    for row in range(size - 1, -1, -1):
        for column in range(size - 1, row - 1, -1):
            value = 1 / factor[row, row] if row == column else 0.0
            for inner in range(row + 1, size):
                value -= factor[row, inner] * inverse[column, inner]
            inverse[row, column] = inverse[column, row] = value / factor[row, row]


@internal
def _best_value(
    prices: Prices, kind: int, mean: float, variance: float, daring: float, random: np.ndarray
) -> tuple[float, float]:
    """A simple value, or NaN, and by how many nats it beats the next best."""
    value, best, second = np.nan, prices.number, np.inf
    for option in range(-(kind == FEATURE_EXPONENT), SIMPLE.shape[1]):
        simple, nats = (0.0, -prices.feature)
        if option >= 0:
            simple, nats = SIMPLE[kind, option, 0], SIMPLE[kind, option, 1]
        nats += (simple - mean) ** 2 / (2 * variance)
        if daring and nats < prices.number:
            nats += daring * np.log(-np.log(uniform(random) + 1e-300))
        if nats < best:
            value, best, second = simple, nats, best
        elif nats < second:
            second = nats
    return value, second - best


@internal
def _choose(
    work: Work,
    prices: Prices,
    weights: np.ndarray,
    noise: float,
    most: int,
    daring: float,
    covariance: np.ndarray,
    chosen: np.ndarray,
    is_barred: np.ndarray,
) -> int:
    """Fill `chosen` with values or NaN, and `work.step` with the move there. Returns how many."""
    roles, step, free = work.form.roles, work.step, work.state[0].free
    for at in range(len(roles)):
        chosen[at] = np.nan
    for column in range(free):
        step[column] = 0.0
    for count in range(most):
        surest, lead, value = NONE, -1.0, 0.0
        for at in range(len(roles)):
            role, column = roles[at], roles[at].column
            if column == NONE or role.is_named or is_barred[at] or not np.isnan(chosen[at]):
                continue
            # A coefficient's value in the data's units hangs on the exponents beside it.
            unit, is_settled = weights[at] if role.kind == COEFFICIENT else 1.0, True
            for other in range(len(roles) if role.kind == COEFFICIENT else 0):
                is_settled &= roles[other].column == NONE or roles[other].partner != at
            if is_settled:
                mean = weights[at] + unit * step[column]
                variance = noise * covariance[column, column] * unit**2
                random = work.state[0].random
                own, margin = _best_value(prices, role.kind, mean, variance, daring, random)
                if margin > lead and not np.isnan(own):
                    surest, lead, value = at, margin, own
        if surest == NONE:
            return count
        chosen[surest], pivot = value, roles[surest].column
        unit = weights[surest] if roles[surest].kind == COEFFICIENT else 1.0
        move = ((value - weights[surest]) / unit - step[pivot]) / covariance[pivot, pivot]
        farthest = 0.0
        for row in range(free):
            step[row] += move * covariance[row, pivot]
            farthest = max(farthest, abs(step[row]))
            if row != pivot:
                share = covariance[row, pivot] / covariance[pivot, pivot]
                for column in range(free):
                    covariance[row, column] -= share * covariance[pivot, column]
        for column in range(free):
            covariance[pivot, column] = 0.0
        if farthest > _FAR:
            return count + 1
    return most


@allocating
def round_weights(work: Work, prices: Prices, weights: np.ndarray, daring: float) -> float:
    """From fitted weights. Returns the loss. With `daring`, a less likely value has its chance."""
    size, state, roles = len(weights), work.state[0], work.form.roles
    covariance, chosen, trial = np.empty((size, size)), np.empty(size), np.empty(size)
    is_barred = np.zeros(size, np.bool_)
    most, failures, loss, floor = size, 0, np.inf, prices.floors[state.errors]
    for _ in range(_ROUNDS):
        set_free(work, weights, np.int64(UNROUNDED))
        loss = linearise(work, weights)
        noise = max(loss / state.rows, floor)
        if not find_step(work, noise * state.rows, LEAST_DAMPING) >= 0:
            break
        _invert(work.factor, state.free, covariance)
        count = _choose(work, prices, weights, noise, most, daring, covariance, chosen, is_barred)
        if not count:
            break
        for at in range(size):
            if roles[at].column != NONE and roles[at].kind == COEFFICIENT:
                step = work.step[roles[at].column]
                work.step[roles[at].column] = max(step, -0.9)  # it keeps its sign
        take_step(work, weights)
        for at in range(size):
            trial[at] = work.trial[at] if np.isnan(chosen[at]) else chosen[at]
        set_free(work, trial, np.int64(UNROUNDED))
        found = descend(work, trial, np.int64(8), floor / 10, np.inf)
        if description(work, prices, trial, found) < description(work, prices, weights, loss):
            copy(trial, weights)
            most, loss = size, found
        elif failures == _FAILURES:
            break
        else:
            most, failures = count // 2 if count > 1 else size, failures + 1
            for at in range(size if count == 1 else 0):
                is_barred[at] |= not np.isnan(chosen[at])
    return loss
