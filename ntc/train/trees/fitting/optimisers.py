"""The two ways to fit weights: Levenberg-Marquardt, and the breeder hill climb."""

from typing import NamedTuple

import numpy as np

from ntc.train.normal_errors import CURVE_REACH, CURVE_STEP
from ntc.train.simd.jit import allocating, inlined
from ntc.train.simd.lanes import LANES
from ntc.train.trees.fitting.gauss_newton import (
    Cases,
    Work,
    find_spread,
    has_spread,
    linearise,
    measure,
)
from ntc.train.trees.fitting.linear_algebra import factorise, solve
from ntc.train.trees.fitting.random_numbers import uniform
from ntc.train.trees.interpreter.program import Program, set_weights

CLIMB_RANGE, CLIMB_SLOPE = 2.0, 3.0
"""R and K in equation 8 of Zhang and Joung."""

DIVERGED, GIVEN_UP, TRAINED = range(3)

GRACE = 2  # steps: a new branch starts faint, so its inner weights move only from the second
HOPE = 10.0  # all further steps are expected to gain at most this many times the last one
FIRST_DAMPING = 1e-3
LEAST_DAMPING = 1e-9
TRIES = 6  # at one step, each with ten times the damping
_ROUNDING = 1e-6  # of the diagonal: what float32 sums may be wrong by
_FACTOR_LIKE = 0.25, 1.5  # the mean square of d log(output) / d log(weight)
_MOST_GROWTH = 30.0  # of a factor's logarithm in one step
PRIOR_WEIGHTS = 4.0  # the belief that weights are of size 1 counts as this many weights


class Plan(NamedTuple):
    rows: int
    """How many are fitted. Any others are only scored."""
    variance: float
    """Of the targets, summed over the outputs; 1 for classes."""
    shrinkage: float
    climbs: int
    steps: int
    tolerance: float
    """The share of the loss that a step must promise to remove."""
    unseen: bool
    """Whether fitted rows are scored as if each had been left out."""
    price: float
    linear_price: float
    """Of a term, and of one that the linear model has too, in the logarithm of the score."""


@inlined
def _squares(weights: np.ndarray) -> float:
    result = 0.0
    for index in range(len(weights)):
        result += weights[index] * weights[index]
    return result


@inlined
def _ridge(loss: float, weights: np.ndarray, cases: Cases, plan: Plan) -> float:
    """The noise's variance over the weights'. It vanishes on clean data, so laws come out exact."""
    outputs = cases.y.shape[1] - 1
    noise = 1.0 if cases.has_classes else min(loss / plan.rows, plan.variance) / outputs
    return (
        plan.shrinkage
        * noise
        * (len(weights) + PRIOR_WEIGHTS)
        / (_squares(weights) + PRIOR_WEIGHTS)
    )


@inlined
def _as_loss(variance: float, count: int, spread: float, curve: np.ndarray) -> float:
    """The loss of `count` normal errors whose squares add up to `variance`."""
    unit = count * spread * spread
    place = (np.log(variance / unit) + CURVE_REACH) / CURVE_STEP
    if not 0 <= place < len(curve) - 1:
        return np.inf
    at = int(place)
    return unit * np.exp(curve[at] + (place - at) * (curve[at + 1] - curve[at]))


@inlined
def _is_hopeless(
    program: Program, work: Work, others: Cases, loss: float, gained: float, needed: float
) -> bool:
    hoped = loss - HOPE * gained
    if hoped <= 0 or needed == np.inf:
        return False
    room = needed * loss / hoped - loss
    return room < 0 or measure(program, work.registers.values, work.misses, others, room) > room


@inlined
def _bend(
    work: Work, cases: Cases, rows: int, weights: np.ndarray, trial: np.ndarray, bent: np.ndarray
) -> bool:
    """The step to `trial`, in the logarithms of weights that act as factors, if there are any.

    A relative error is linear in those, and they may be wrong by many decades.
    """
    whole, is_bent = 0.0, False
    for output in range(len(cases.noise)):
        whole = max(whole, rows * cases.noise[output, 2] ** 2)
    for index in range(len(weights)):
        weight, bent[index] = weights[index], trial[index]
        if _FACTOR_LIKE[0] < work.system[index, index] * weight * weight / whole < _FACTOR_LIKE[1]:
            growth = min(max(trial[index] / weight - 1, -_MOST_GROWTH), _MOST_GROWTH)
            bent[index] = weight * np.exp(growth)
            is_bent |= abs(growth) > 0.1
    return is_bent


@allocating
def descend(
    program: Program,
    work: Work,
    cases: Cases,
    others: Cases,
    weights: np.ndarray,
    plan: Plan,
    bar: float,
    curve: np.ndarray,
) -> int:
    """Take Levenberg-Marquardt steps on the loss plus a ridge. `others` are scored, not fitted.

    It gives up once the loss on all rows is unlikely to get below `bar`, which is a sum of
    squares. A loss with a spread has its `mean_losses` as `curve`.
    A tree that is `TRAINED` is left at its final weights, with their system in `work.factor`.
    """
    system, factor, size = work.system, work.factor, len(weights)
    added, trial, bent = np.empty(size), np.empty(size), np.empty(size)
    damping, ridge, loss, needed = FIRST_DAMPING, 0.0, 0.0, bar
    for step in range(plan.steps + 1):
        set_weights(program, weights)
        if has_spread(cases):
            find_spread(program, work, cases, plan.variance)
            count = (len(cases.x) + len(others.x)) * LANES * (cases.y.shape[1] - 1)
            needed = _as_loss(bar, count, np.float64(work.misses[-1, 0]), curve)
        loss = linearise(program, work, cases)
        if not loss < np.inf:
            return DIVERGED
        ridge = _ridge(loss, weights, cases, plan)
        if step == plan.steps:
            break
        # Damping by the diagonal alone would let a weight with next to no effect jump anywhere.
        floor = 1e-30 + min(loss, plan.rows * plan.variance)
        objective, moved = loss + ridge * _squares(weights), False
        for index in range(size):
            system[index, size] -= ridge * weights[index]
        for _ in range(TRIES):
            for index in range(size):
                reach = max(weights[index] ** 2, 1.0) if len(cases.noise) else 1.0
                added[index] = ridge + damping * (system[index, index] + floor / reach)
            if factorise(system, size, added, factor):
                promised = solve(factor, trial)
                if not promised > plan.tolerance * objective:
                    break
                for index in range(size):
                    trial[index] += weights[index]
                set_weights(program, trial)
                limit = objective - ridge * _squares(trial)
                gained = limit - measure(program, work.registers.values, work.misses, cases, limit)
                if len(cases.noise) and _bend(work, cases, plan.rows, weights, trial, bent):
                    set_weights(program, bent)
                    own = objective - ridge * _squares(bent)
                    more = own - measure(program, work.registers.values, work.misses, cases, own)
                    if more > gained:
                        trial, bent, limit, gained = bent, trial, own, more
                    set_weights(program, trial)
                if gained > 0:
                    for index in range(size):
                        weights[index] = trial[index]
                    if step >= GRACE and _is_hopeless(
                        program, work, others, limit - gained, gained, needed
                    ):
                        return GIVEN_UP
                    if gained > promised / 2:
                        damping = max(damping / 10, LEAST_DAMPING)
                    moved = True
                    break
            damping *= 10
        if not moved:
            set_weights(program, weights)
            break

    if _is_hopeless(program, work, others, loss, 0.0, needed):
        return GIVEN_UP
    rounding = _ROUNDING
    for _ in range(TRIES):
        for index in range(size):
            added[index] = ridge + rounding * abs(system[index, index]) + 1e-30
        if factorise(system, size, added, factor):
            return TRAINED
        rounding *= 10
    return DIVERGED


@allocating
def climb(
    program: Program,
    work: Work,
    cases: Cases,
    weights: np.ndarray,
    plan: Plan,
    state: np.ndarray,
) -> None:
    """Each iteration moves one weight by equation 8, up or down, and keeps it if the loss falls."""
    values, misses = work.registers.values, work.misses
    set_weights(program, weights)
    if has_spread(cases):
        find_spread(program, work, cases, plan.variance)
    best = measure(program, values, misses, cases, np.inf)
    for _ in range(plan.climbs):
        index = int(uniform(state) * len(weights))
        step = CLIMB_RANGE * 2.0 ** (-uniform(state) * CLIMB_SLOPE)
        trial = weights[index] + (step if uniform(state) < 0.5 else -step)
        term = program.terms[program.weights[index].term]
        term.coefficient = trial
        loss = measure(program, values, misses, cases, best)
        if loss < best:
            best, weights[index] = loss, trial
        term.coefficient = weights[index]
