"""All that happens to one candidate: many starts, a race over ever more rows, and rounding."""

from typing import NamedTuple

import numpy as np

from ntc.train.simd.jit import allocating, entry, internal
from ntc.train.simd.lanes import LANES, sign, store, total
from ntc.train.trainer import HOPELESS
from ntc.train.trees.powers.descent import (
    ALL,
    LEAST_DAMPING,
    OUTER_COEFFICIENTS,
    OUTER_OR_UNROUNDED,
    OVER_TARGET,
    PLAIN,
    RELATIVE,
    UNROUNDED,
    Cases,
    Work,
    block_errors,
    copy,
    descend,
    find_step,
    linearise,
    make_work,
    measure,
    set_free,
    take_step,
)
from ntc.train.trees.powers.form import Form
from ntc.train.trees.powers.lengths import shape_nats, weights_nats
from ntc.train.trees.powers.passes import set_units
from ntc.train.trees.powers.rounding import Prices, description, round_weights, variance_of
from ntc.train.trees.powers.starts import draw_weights

FINALISTS, FINALISTS_STEPS = 5, 3
CLOSE = 1e5
"""A fit is nearly exact within this factor on the variance."""


class Plan(NamedTuple):
    """For one candidate."""

    few_rows: int
    more_rows: int
    all_rows: int
    starts: int
    steps: int
    freed: int
    """Which weights move in the first fit."""
    may_change_errors: bool
    daring: float
    breadth: float
    noisy: float
    """Errors are mostly noise where the signs of neighbours' errors correlate less than this."""


@internal
def _solve_outer(work: Work, weights: np.ndarray) -> None:
    """The outer coefficients enter linearly. One that shrinks a lot has lost its digits."""
    state = work.state[0]
    errors, state.errors = state.errors, OVER_TARGET if state.errors == RELATIVE else PLAIN
    set_free(work, weights, np.int64(OUTER_COEFFICIENTS))
    for _ in range(3):
        if not find_step(work, linearise(work, weights), LEAST_DAMPING) >= 0:
            break
        take_step(work, weights)
        copy(work.trial, weights)
        least = 1.0
        for column in range(state.free):
            least = min(least, abs(1 + work.step[column]))
        if least > 1e-3:
            break
    state.errors = errors


@internal
def _choose_errors(work: Work, prices: Prices, plan: Plan, weights: np.ndarray) -> bool:
    """Take the likelier kind. Returns whether that is a change."""
    if not plan.may_change_errors:
        return False
    state = work.state[0]
    before = variance_of(work, prices, measure(work, weights, np.inf))
    state.errors = RELATIVE - state.errors
    if variance_of(work, prices, measure(work, weights, np.inf)) < before:
        return True
    state.errors = RELATIVE - state.errors
    return False


@internal
def _fit(
    work: Work, prices: Prices, weights: np.ndarray, freed: int, steps: int, needed: float
) -> float:
    errors = work.state[0].errors
    set_free(work, weights, freed)
    return descend(
        work, weights, steps, prices.floors[errors] / 100, needed / prices.variances[errors]
    )


@allocating
def _best_start(
    work: Work,
    pairs: Cases,
    prices: Prices,
    plan: Plan,
    weights: np.ndarray,
    starts: int,
    needed: float,
) -> float:
    """Starts are ranked by what their first step promises. Returns the winner's variance."""
    kept, promises = np.empty((FINALISTS, len(weights))), np.empty(FINALISTS)
    drawn, is_fresh = np.empty(len(weights)), np.empty(len(work.form.nodes), np.bool_)
    for place in range(FINALISTS):
        promises[place] = np.inf
    for _ in range(starts):
        copy(weights, drawn)
        draw_weights(
            work.form, drawn, is_fresh, work.cases.size, plan.breadth, work.state[0].random
        )
        _solve_outer(work, drawn)
        set_free(work, drawn, np.int64(OUTER_OR_UNROUNDED))
        loss = linearise(work, drawn)
        promise, worst = loss - find_step(work, loss, 1e-4), 0
        for place in range(FINALISTS):
            worst = place if promises[place] > promises[worst] else worst
        if promise < promises[worst]:
            promises[worst] = promise
            copy(drawn, kept[worst])
    best = np.inf
    for place in range(FINALISTS):
        if promises[place] < np.inf:
            _fit(work, prices, kept[place], np.int64(OUTER_OR_UNROUNDED), np.int64(2), np.inf)
            loss = _fit(work, prices, kept[place], plan.freed, np.int64(FINALISTS_STEPS), np.inf)
            if loss < best:
                best = loss
                copy(kept[place], weights)
    if best < np.inf:
        _choose_errors(work, prices, plan, weights)
        best = _fit(work, prices, weights, plan.freed, plan.steps, needed)
        if not _is_noisy(work, pairs, plan, weights):
            best = _fit(work, prices, weights, np.int64(ALL), plan.steps, needed)
    return variance_of(work, prices, best)


@internal
def _is_noisy(work: Work, pairs: Cases, plan: Plan, weights: np.ndarray) -> bool:
    """Each odd block of `pairs` holds the nearest neighbours of the block before it."""
    set_units(work.form, weights)
    agreement = 0.0
    for block in range(0, len(pairs.x), 2):
        first = sign(block_errors(work, pairs, block, np.bool_(False)))
        agreement += total(first * sign(block_errors(work, pairs, block + 1, np.bool_(False))))
    return agreement < plan.noisy * LANES * len(pairs.x) / 2


@internal
def _needed(work: Work, plan: Plan, bar: float) -> float:
    """A sample may be unlucky by four standard errors."""
    return bar * np.exp(4 * np.sqrt(2 / work.state[0].rows - 2 / plan.all_rows))


@allocating
def _improve(work: Work, prices: Prices, plan: Plan, weights: np.ndarray, bar: float) -> float:
    """On the present rows: keep what is rounded, or free it and round anew. Returns the loss."""
    _choose_errors(work, prices, plan, weights)
    rows, needed = work.state[0].rows, _needed(work, plan, bar)
    loss = _fit(work, prices, weights, np.int64(UNROUNDED), plan.steps, needed)
    if variance_of(work, prices, loss) < needed:
        loss = round_weights(work, prices, weights, plan.daring)
    held = work.state[0].free
    set_free(work, weights, np.int64(ALL))
    held = work.state[0].free - held
    if held <= 0 or not loss < np.inf:
        return loss
    promised = find_step(work, linearise(work, weights), LEAST_DAMPING)
    noise = max(loss / rows, prices.floors[work.state[0].errors])
    if not promised > (held + 8) * noise:  # freeing them would gain no more than luck does
        return loss
    freed = np.empty(len(weights))
    copy(weights, freed)
    found = _fit(work, prices, freed, np.int64(ALL), plan.steps, needed)
    if variance_of(work, prices, found) < needed:
        found = round_weights(work, prices, freed, plan.daring)
    if description(work, prices, freed, found) < description(work, prices, weights, loss):
        copy(freed, weights)
        return found
    return loss


@entry
def fit(
    form: Form,
    weights: np.ndarray,
    cases: Cases,
    pairs: Cases,
    state: np.ndarray,
    prices: Prices,
    plan: Plan,
    bar: float,
    misses: np.ndarray,
) -> tuple[float, float]:
    """Write over `weights`, where NaN marks a fresh one, and the errors into `misses`.

    Returns the variance of the errors, and the formula's nats. The variance is `HOPELESS` if it
    will not get below `bar`. Without starts, only the weights that are not simple are fitted.
    """
    work, now = make_work(form, cases, state), state[0]
    nats = shape_nats(form, prices.feature)
    bar *= np.exp(-2 * nats / plan.all_rows)
    if plan.starts:
        inherited = np.empty(len(weights))
        copy(weights, inherited)
        now.rows = plan.few_rows
        variance = _best_start(
            work, pairs, prices, plan, weights, plan.starts, _needed(work, plan, bar)
        )
        if not variance < _needed(work, plan, bar):
            return HOPELESS if variance < np.inf else np.inf, nats
        is_close = variance < CLOSE * variance_of(work, prices, 0.0)
        if now.rows < plan.more_rows and not is_close and _is_noisy(work, pairs, plan, weights):
            # So few rows cannot show a small part of the law.
            now.rows = plan.more_rows
            copy(inherited, weights)
            _best_start(work, pairs, prices, plan, weights, (plan.starts + 2) // 3, np.inf)
        else:
            if is_close:  # rounding may free a fit that is stuck in a narrow valley
                _improve(work, prices, plan, weights, bar)
            now.rows = plan.more_rows
        if now.rows < plan.all_rows and not _is_noisy(work, pairs, plan, weights):
            loss = _improve(work, prices, plan, weights, bar)
            if not variance_of(work, prices, loss) < _needed(work, plan, bar):
                return HOPELESS if loss < np.inf else np.inf, nats
        if now.rows == plan.all_rows or _is_noisy(work, pairs, plan, weights):
            now.rows = plan.all_rows
            _improve(work, prices, plan, weights, bar)
    now.rows = plan.all_rows
    _choose_errors(work, prices, plan, weights)
    if not plan.starts and plan.steps:
        _fit(work, prices, weights, np.int64(UNROUNDED), plan.steps, np.inf)
    loss = measure(work, weights, np.inf)
    for block in range(len(misses)):
        store(misses, block, block_errors(work, cases, block, np.bool_(False)))
    nats += weights_nats(form, weights, prices.feature, prices.number)
    return variance_of(work, prices, loss), nats
