"""All that happens to one candidate, in one call from Python."""

from typing import NamedTuple

import numpy as np

from ntc.train.simd.jit import entry
from ntc.train.simd.lanes import LANES
from ntc.train.trees.fitting.gauss_newton import Cases, make_work, measure
from ntc.train.trees.fitting.generalisation import leave_one_out, linear_terms, overshoot
from ntc.train.trees.fitting.initialisation import start_weights
from ntc.train.trees.fitting.optimisers import GIVEN_UP, TRAINED, Plan, climb, descend
from ntc.train.trees.interpreter.program import fuse

HOPELESS = 1e100
"""Finite, because such a tree has not diverged."""

_EXACT = 1e-10  # of the variance: well above rounding, so the smallest exact tree wins
MOST_PRICE = 100.0


class Rows(NamedTuple):
    """As blocks. `x` and `y` are those of `Cases`, with the fitted rows first."""

    x: np.ndarray
    y: np.ndarray
    probes: np.ndarray
    bounds: np.ndarray
    """For each output, the range that it should keep to on the probes."""
    has_classes: bool


@entry
def fit(
    encoded: np.ndarray,
    arguments: np.ndarray,
    inherited: np.ndarray,
    seed: int,
    rows: Rows,
    loss_function: int,
    plan: Plan,
    bar: float,
) -> tuple[float, float, float]:
    """Fit the first rows, and write the weights over `inherited`, where NaN marks a fresh one.

    Returns the loss summed over all rows, the penalty that multiplies it, and the spread that a
    loss function had. A tree whose product of the two will not get below `bar` gives `HOPELESS`.
    """
    program = fuse(encoded, arguments)
    x, y, probes, bounds, has_classes = rows
    split = -(-plan.rows // LANES)
    fitted = Cases(x[:split], y[:split], has_classes, loss_function)
    others = Cases(x[split:], y[split:], has_classes, loss_function)
    work = make_work(program, fitted)
    values = work.registers.values
    state = np.empty(1, np.uint64)
    state[0] = seed

    weights = start_weights(program, inherited, values, state)
    if plan.climbs and len(weights):
        climb(program, work, fitted, weights, plan, state)
    count, price = len(x) * LANES, plan.price
    cost = price * len(program.terms) + (plan.linear_price - price) * linear_terms(program)
    penalty = np.exp(min(cost, MOST_PRICE))
    # Leaving a row out costs about twice this share, unless weights are redundant.
    optimism = min(len(weights) / count, 0.5) * plan.unseen
    outcome = descend(program, work, fitted, others, weights, plan, bar / penalty * (1 - optimism))
    for index in range(len(weights)):
        inherited[program.weights[index].owner] = weights[index]
    if outcome != TRAINED:
        return HOPELESS if outcome == GIVEN_UP else np.inf, 1.0, 1.0
    if plan.unseen:
        loss = leave_one_out(program, work, fitted) + _EXACT * plan.variance * count
        penalty *= 1 + np.log1p(overshoot(program, values, probes, bounds))
    else:
        loss, others = 0.0, Cases(x, y, has_classes, loss_function)
    loss += measure(program, values, work.misses, others, np.inf)
    return loss, penalty, np.float64(work.misses[-1, 0]) if loss_function else 1.0
