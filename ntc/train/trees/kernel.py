"""All that happens to one candidate, in one call from Python."""

import numpy as np

from ntc.train.trees.jit import entry
from ntc.train.trees.lanes import LANES
from ntc.train.trees.loss import Cases, make_work, measure
from ntc.train.trees.optimise import Plan, climb, descend
from ntc.train.trees.program import fuse
from ntc.train.trees.score import leave_one_out, overshoot
from ntc.train.trees.start import start_weights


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
) -> tuple[float, float, int]:
    """Fit the first rows, and write the weights over `inherited`, where NaN marks a fresh one.

    Returns the loss summed over all rows, the overshoot on the probes, and the number of terms.
    With `unseen`, the fitted rows count as if each had been left out.
    """
    program = fuse(encoded, arguments)
    split = -(-fitted_rows // LANES)
    fitted = Cases(x[:split], y[:split], has_classes)
    work = make_work(program, fitted)
    values = work.registers.values
    state = np.empty(1, np.uint64)
    state[0] = seed

    weights = start_weights(program, inherited, values, state)
    if climbs and len(weights):
        climb(program, work, fitted, weights, climbs, state)
    plan = Plan(float(fitted_rows), variance, is_scaled, shrinkage, steps, tolerance)
    is_finite = descend(program, work, fitted, weights, plan)
    for index in range(len(weights)):
        inherited[program.weights[index].owner] = weights[index]
    if not is_finite:
        return np.inf, 0.0, 0

    loss = leave_one_out(program, work, fitted) if unseen else 0.0
    start = split if unseen else 0
    loss += measure(program, values, work.misses, Cases(x[start:], y[start:], has_classes), np.inf)
    return loss, overshoot(program, values, probes, bounds), len(program.terms)
