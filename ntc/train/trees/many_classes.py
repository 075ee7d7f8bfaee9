"""Trains a large forest of logits in time that grows with its weights, not with their square.

The steps are those of `descend`, but conjugate gradients solve for them, and only each class's own
block of the Hessian is ever formed.
"""

from math import exp, inf

import numpy as np

from ntc.train.simd.lanes import LANES
from ntc.train.trainer import HOPELESS
from ntc.train.trees.fitting import forests
from ntc.train.trees.fitting import optimisers as lm
from ntc.train.trees.fitting.generalisation import LARGEST_SHIFT, LEAST_FREEDOM
from ntc.train.trees.fitting.kernel import MOST_PRICE, Rows
from ntc.train.trees.interpreter.program import Program

FEW_CLASSES, FEW_WEIGHTS = 10, 256
"""Up to either, the whole Hessian is cheap enough."""
MOST_SLOPES = 1 << 25
"""Values in the Jacobian. Rows beyond that are scored, but not fitted."""

_ITERATIONS, _RESIDUAL_SHARE = 12, 0.03
_LEAST_LOGIT = -25.0  # below the highest, which keeps products of probabilities normal floats
_NO_JACOBIAN = np.empty((0, 0), np.float32)
_SCORED_BLOCKS = 64


def fit(
    encoded: tuple[np.ndarray, ...],
    inherited: np.ndarray,
    seed: int,
    rows: Rows,
    plan: lm.Plan,
    bar: float,
) -> tuple[float, float, float] | None:
    """As `kernel.fit`, or None for a tree that is better left to that."""
    classes = rows.y.shape[1] - 1
    if not rows.has_classes or classes <= FEW_CLASSES or plan.climbs:
        return None
    program, weights, linear = forests.begin(*encoded, inherited, np.array([seed], np.uint64))
    if (program.spans["high"] - program.spans["low"])[:-1].sum() != len(weights):
        return None  # the outputs share weights
    cost = plan.price * len(program.terms) + (plan.linear_price - plan.price) * linear
    penalty = exp(min(cost, MOST_PRICE))
    split = min(-(-plan.rows // LANES), max(1, MOST_SLOPES // (LANES * len(weights))))
    needed = bar / penalty * split / len(rows.x)  # of the fitted rows, which are the easier ones
    with np.errstate(all="ignore"):
        try:
            loss = _Forest(program, rows, split).descend(weights, plan, needed)
        except np.linalg.LinAlgError:
            loss = inf
    inherited[program.weights["owner"]] = weights
    return loss, 1.0 if loss == HOPELESS else penalty, 1.0


class _Forest:
    """Arrays over the fitted rows are (classes, rows)."""

    def __init__(self, program: Program, rows: Rows, split: int) -> None:
        self.program, self.rows, self.split = program, rows, split
        self.starts = np.append(program.spans["low"][:-1], len(program.weights)).astype(np.int64)
        sizes = np.diff(self.starts)
        self.filled = np.arange(sizes.max()) < sizes[:, None]
        """Which places of each class's padded block hold a weight."""
        self.jacobian = np.empty((len(program.weights), split * LANES), np.float32)
        self.true, self.row_weights = _targets(rows.y[:split])

    def descend(self, weights: np.ndarray, plan: lm.Plan, needed: float) -> float:
        """Moves `weights` in place, and returns the loss on all rows."""
        damping = lm.FIRST_DAMPING
        for step in range(plan.steps + 1):
            loss, p = self._measure(weights, self.jacobian)
            if not loss < inf:
                return inf
            squares = np.square(weights).sum()
            ridge = (
                plan.shrinkage * (len(weights) + lm.PRIOR_WEIGHTS) / (squares + lm.PRIOR_WEIGHTS)
            )
            factors = p * (1 - p) * self.row_weights
            blocks = forests.grams(self.jacobian, self.starts, factors, self.filled.shape[1])
            diagonal = np.einsum("kii->ki", blocks)[self.filled]
            if step == plan.steps:
                break
            residuals = -p
            residuals[self.true] += 1
            slope = self._gathered(residuals) - ridge * weights
            objective, gained = loss + ridge * squares, 0.0
            floor = 1e-30 + min(loss, p.shape[1])
            for _ in range(lm.TRIES):
                added = ridge + damping * (diagonal + floor)
                move = self._solve(p, self._roots(blocks, added), added, slope)
                if not (promised := (move * slope).sum()) > plan.tolerance * objective:
                    break
                trial = weights + move
                trial_loss = self._measure(trial, _NO_JACOBIAN)[0]
                if (gained := objective - trial_loss - ridge * np.square(trial).sum()) > 0:
                    weights[:] = trial
                    if step >= lm.GRACE and trial_loss - lm.HOPE * gained > needed:
                        return HOPELESS
                    if gained > promised / 2:
                        damping = max(damping / 10, lm.LEAST_DAMPING)
                    break
                damping *= 10
            if not gained > 0:
                break
        if plan.unseen:
            loss += self._optimism(p, self._roots(blocks, ridge + 1e-5 * diagonal + 1e-30))
        return loss + self._loss_of_others(weights)

    def _measure(self, weights: np.ndarray, jacobian: np.ndarray) -> tuple[float, np.ndarray]:
        logits = forests.run(self.program, weights, self.rows.x[: self.split], jacobian)
        return _softmax(logits, self.true, self.row_weights)

    def _loss_of_others(self, weights: np.ndarray) -> float:
        loss = 0.0
        for start in range(self.split, len(self.rows.x), _SCORED_BLOCKS):
            own = slice(start, start + _SCORED_BLOCKS)
            logits = forests.run(self.program, weights, self.rows.x[own], _NO_JACOBIAN)
            loss += _softmax(logits, *_targets(self.rows.y[own]))[0]
        return loss

    def _gathered(self, by_class: np.ndarray) -> np.ndarray:
        by_class *= self.row_weights
        return forests.gathered(self.jacobian, self.starts, by_class)

    def _roots(self, blocks: np.ndarray, added: np.ndarray) -> np.ndarray:
        """The inverse of each block's Cholesky factor, once `added` is on the diagonal."""
        padded = np.ones(self.filled.shape)
        padded[self.filled] = added
        sums = blocks * (1 + 1e-5 * np.eye(blocks.shape[1]))  # float32 sums are that far off
        np.einsum("kii->ki", sums)[:] += padded
        return np.linalg.inv(np.linalg.cholesky(sums))

    def _solve(
        self, p: np.ndarray, roots: np.ndarray, added: np.ndarray, slope: np.ndarray
    ) -> np.ndarray:
        """Conjugate gradients, with the classes' own blocks as the preconditioner."""

        def conditioned(residual: np.ndarray) -> np.ndarray:
            padded = np.zeros(self.filled.shape)
            padded[self.filled] = residual
            white = np.einsum("kij,kj->ki", roots, padded)
            return np.einsum("kij,ki->kj", roots, white)[self.filled]

        move, residual = np.zeros_like(slope), slope.copy()
        direction = conditioned(residual)
        first = size = (residual * direction).sum()
        for _ in range(_ITERATIONS):
            if not size > _RESIDUAL_SHARE * first:
                break
            shifts = forests.shifts(self.jacobian, self.starts, direction)
            shifts -= np.einsum("kr,kr->r", p, shifts)
            shifts *= p
            curved = self._gathered(shifts) + added * direction
            length = size / (direction * curved).sum()
            move += length * direction
            residual -= length * curved
            own = conditioned(residual)
            size, before = (residual * own).sum(), size
            direction = own + size / before * direction
        return move

    def _optimism(self, p: np.ndarray, roots: np.ndarray) -> float:
        """What leaving each row out adds to the loss, as in `leave_one_out`."""
        seeds = p.copy()
        seeds[self.true] = 0
        wrong = seeds.sum(axis=0)
        right = np.maximum(1 - wrong, 0)
        seeds /= wrong
        seeds[self.true] = 1
        influence = (seeds**2 * forests.leverages(self.jacobian, self.starts, roots)).sum(axis=0)
        pull = self.row_weights * wrong * influence
        shift = np.minimum(pull / np.maximum(1 - right * pull, LEAST_FREEDOM), LARGEST_SHIFT)
        return 2 * float(
            (np.log(right + wrong * np.exp(shift)) * self.row_weights).sum(dtype=float)
        )


def _targets(blocks: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """The index of each row's true class in (classes, rows), and the row weights."""
    classes = blocks[:, :-1].argmax(axis=1).ravel()
    return (classes, np.arange(len(classes))), blocks[:, -1].ravel() ** 2


def _softmax(
    logits: np.ndarray, true: tuple[np.ndarray, np.ndarray], row_weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """Twice the log-loss, and the probabilities, which take the place of the logits."""
    logits -= logits.max(axis=0)
    own = logits[true]
    p = np.exp(np.maximum(logits, _LEAST_LOGIT, out=logits), out=logits)
    p /= (mass := p.sum(axis=0))
    return 2 * float(((np.log(mass) - own) * row_weights).sum(dtype=float)), p
