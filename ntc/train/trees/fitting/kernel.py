"""All that happens to one candidate, in one call from Python."""

from typing import NamedTuple

import numpy as np

from ntc.tasks.losses import EXACT
from ntc.train.simd.jit import entry
from ntc.train.simd.lanes import LANES
from ntc.train.trainer import HOPELESS
from ntc.train.trees.fitting.gauss_newton import (
    Cases,
    has_spread,
    is_squared_likelier,
    make_work,
    measure,
)
from ntc.train.trees.fitting.generalisation import leave_one_out, linear_terms, overshoot
from ntc.train.trees.fitting.initialisation import start_weights
from ntc.train.trees.fitting.optimisers import DIVERGED, GIVEN_UP, TRAINED, Plan, climb, descend
from ntc.train.trees.interpreter.program import fuse, set_weights

MOST_PRICE = 100.0
_GLANCE = 4  # blocks, which choose the loss that a tree starts on


class Rows(NamedTuple):
    """As blocks. `x` and `y` are those of `Cases`, with the fitted rows first."""

    x: np.ndarray
    y: np.ndarray
    probes: np.ndarray
    bounds: np.ndarray
    """For each output, the range that it should keep to on the probes."""
    has_classes: bool


class Objective(NamedTuple):
    """A loss. `function` and `noise` are those of `Cases`, and `curve` that of `descend`."""

    function: int
    noise: np.ndarray
    curve: np.ndarray
    may_be_squared: bool
    is_probed: bool


@entry
def fit(
    encoded: np.ndarray,
    arguments: np.ndarray,
    inherited: np.ndarray,
    seed: int,
    rows: Rows,
    objective: Objective,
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
    function, noise, curve, may_be_squared, is_probed = objective
    fitted = given = Cases(x[:split], y[:split], has_classes, function, noise)
    squared = Cases(x[:split], y[:split], has_classes, np.int64(0), noise[:0])  # type: ignore[arg-type]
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
    needed, exact = bar / penalty * (1 - optimism), EXACT * plan.variance
    outcome, others, was_squared = DIVERGED, given, False
    for turn in range(1 + may_be_squared):  # the fit may show that the other loss is likelier
        if may_be_squared:
            set_weights(program, weights)
            stride = 1 if outcome == TRAINED else max(1, split // _GLANCE)
            is_squared = is_squared_likelier(program, work, squared, given, stride, exact)
            if turn and is_squared == was_squared:
                break
            fitted, was_squared = squared if is_squared else given, is_squared
        others = Cases(x[split:], y[split:], has_classes, fitted.function, fitted.noise)
        outcome = descend(program, work, fitted, others, weights, plan, needed, curve)
    for index in range(len(weights)):
        inherited[program.weights[index].owner] = weights[index]
    if outcome != TRAINED:
        return HOPELESS if outcome == GIVEN_UP else np.inf, 1.0, 1.0
    if plan.unseen:
        loss = leave_one_out(program, work, fitted) + exact * count
        if is_probed:
            penalty *= 1 + np.log1p(overshoot(program, values, probes, bounds))
    else:
        loss, others = 0.0, Cases(x, y, has_classes, fitted.function, fitted.noise)
    loss += measure(program, values, work.misses, others, np.inf)
    return loss, penalty, np.float64(work.misses[-1, 0]) if has_spread(fitted) else 1.0
