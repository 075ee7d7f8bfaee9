"""All that happens to one candidate, in one call from Python."""

import numpy as np

from ntc.train.simd.jit import entry
from ntc.train.simd.lanes import LANES
from ntc.train.trees.loss import Cases, make_work, measure
from ntc.train.trees.optimise import GIVEN_UP, TRAINED, Plan, climb, descend
from ntc.train.trees.program import fuse
from ntc.train.trees.score import leave_one_out, linear_terms, overshoot
from ntc.train.trees.start import start_weights

HOPELESS = 1e100
"""Finite, because such a tree has not diverged."""

_EXACT = 1e-10  # of the variance: well above rounding, so the smallest exact tree wins
_MOST_PRICE = 100.0


@entry
def fit(
    encoded: np.ndarray,
    arguments: np.ndarray,
    inherited: np.ndarray,
    seed: int,
    x: np.ndarray,
    y: np.ndarray,
    probes: np.ndarray,
    bounds: np.ndarray,
    has_classes: bool,
    variance: float,
    fitted_rows: int,
    is_scaled: bool,
    shrinkage: float,
    climbs: int,
    steps: int,
    tolerance: float,
    unseen: bool,
    price: float,
    linear_price: float,
    bar: float,
) -> float:
    """Fit the first rows, and write the weights over `inherited`, where NaN marks a fresh one.

    Returns the loss summed over all rows. With `unseen`, the fitted rows count as if each had
    been left out, and the penalties apply. A tree that will not get below `bar` gives `HOPELESS`.
    """
    program = fuse(encoded, arguments)
    split = -(-fitted_rows // LANES)
    fitted = Cases(x[:split], y[:split], has_classes)
    others = Cases(x[split:], y[split:], has_classes)
    work = make_work(program, fitted)
    values = work.registers.values
    state = np.empty(1, np.uint64)
    state[0] = seed

    weights = start_weights(program, inherited, values, state)
    if climbs and len(weights):
        climb(program, work, fitted, weights, climbs, state)
    rows = len(x) * LANES
    cost = price * len(program.terms) + (linear_price - price) * linear_terms(program)
    penalty = np.exp(min(cost, _MOST_PRICE))
    # Leaving a row out costs about twice this share, unless weights are redundant.
    optimism = min(len(weights) / rows, 0.5) * unseen
    needed = bar / penalty * (1 - optimism)
    plan = Plan(float(fitted_rows), variance, is_scaled, shrinkage, steps, tolerance, needed)
    outcome = descend(program, work, fitted, others, weights, plan)
    for index in range(len(weights)):
        inherited[program.weights[index].owner] = weights[index]
    if outcome != TRAINED:
        return HOPELESS if outcome == GIVEN_UP else np.inf
    if not unseen:
        return measure(program, values, work.misses, Cases(x, y, has_classes), np.inf)

    loss = leave_one_out(program, work, fitted) + _EXACT * variance * rows
    loss += measure(program, values, work.misses, others, np.inf)
    return loss * penalty * (1 + np.log1p(overshoot(program, values, probes, bounds)))
