"""Fits one output's tree, with a ridge for each group of its weights.

The loss is the sum of squared errors, or twice the log-loss of one class against all others, whose
logits are held. Rows that are classed right beyond doubt take no part in a step, so it costs little
where classes are all but separable.
"""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from ntc.tasks.losses import EXACT
from ntc.train.simd.blocks import count_blocks, to_blocks
from ntc.train.simd.lanes import LANES
from ntc.train.trees.fitting import forests
from ntc.train.trees.fitting.generalisation import LARGEST_SHIFT, LEAST_FREEDOM
from ntc.train.trees.interpreter.program import ONE, Program

_BIAS, _LINEAR, _OUTER, _INNER = range(4)
# Before the data speaks, the first three groups' variances count as one weight each.
_TARGET_VARIANCES, _LOGIT_VARIANCES = (100, 0.02, 0.1), (100, 0.2, 1.0)
_UNIT_BELIEF = 2.0  # that a unit's weights are of size 1 counts as this many weights
_SURE = 3e-4  # a row whose probability is this near its label is left out of a step
_FEW_SLOPES = 100_000  # up to so many, a Jacobian is worked on in float64
_TRIES = 5
_NO_JACOBIAN = np.empty((0, 0), np.float32)


class Problem(NamedTuple):
    """Vectors are float32, and have a value for each row of the blocks."""

    x: np.ndarray
    blocks: np.ndarray
    """The same, as the interpreter takes it."""
    y: np.ndarray
    row_weights: np.ndarray
    """0 in rows of padding."""
    offset: np.ndarray | None
    """For a class, the logit of all others together."""
    shrinkage: float

    def loss(self, values: np.ndarray) -> float:
        if self.offset is None:
            losses = np.square(values - self.y)
        else:
            margins = (self.offset - values) * (2 * self.y - 1)
            losses = 2 * (np.maximum(margins, 0) + np.log(1 + np.exp(-np.abs(margins))))
        loss = float(losses @ self.row_weights)
        return loss if loss < inf else inf


class Tangent(NamedTuple):
    """The least-squares problem that stands for the loss near some weights."""

    rows: np.ndarray | slice
    blocks: np.ndarray
    """Of the rows that matter."""
    roots: np.ndarray
    """Of the loss's curvature in each."""
    residuals: np.ndarray
    """Times the row weights."""
    slopes: np.ndarray
    """(weights, rows)."""
    gram: np.ndarray


class Fitted(NamedTuple):
    weights: np.ndarray
    values: np.ndarray
    loss: float
    optimism: float
    """What leaving each row out adds to the loss."""
    noise: float
    """The variance of the errors, and 1 for a class."""
    tangent: Tangent
    ridge: np.ndarray
    root: np.ndarray
    """The inverse of the Cholesky factor of the Hessian, with the ridge."""
    whitened: np.ndarray
    """`root` times the slopes, each row by the root of its curvature."""

    @property
    def freedom(self) -> float:
        """How many weights the ridge leaves to the data."""
        return len(self.weights) - float(np.einsum("vw,vw->w", self.root, self.root) @ self.ridge)


def values_of(program: Program, weights: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    return forests.run(program, weights, blocks, _NO_JACOBIAN)


def fit(
    problem: Problem, program: Program, starts: Sequence[np.ndarray], steps: int, tolerance: float
) -> Fitted | None:
    """Levenberg-Marquardt from the best start, until a step promises under `tolerance` times the
    noise. None if it diverges."""
    tried = [values_of(program, each, problem.blocks)[0] for each in starts]
    loss, at = min((problem.loss(each), at) for at, each in enumerate(tried))
    if loss == inf:
        return None
    weights, values = starts[at], tried[at]
    prior, damping = _Prior(problem, program), 1e-4
    try:
        for step in range(steps + 1):
            tangent = _tangent(problem, program, weights, values)
            if step % 4 == 0:
                ridge, noise = prior.ridge(weights, tangent.gram, loss)
            if step == steps:
                break
            slope = tangent.slopes @ tangent.residuals - ridge * weights
            objective, floor = loss + ridge @ weights**2, tangent.gram.diagonal() + noise
            for _ in range(_TRIES):
                move = dpotrs(_factor(tangent.gram, ridge + damping * floor), slope, lower=True)[0]
                if not (promised := move @ slope) > tolerance * noise:
                    gained = 0.0
                    break
                trial = weights + move
                trial_values = values_of(program, trial, problem.blocks)[0]
                trial_loss = problem.loss(trial_values)
                if (gained := objective - trial_loss - ridge @ trial**2) > 0:
                    weights, values, loss = trial, trial_values, trial_loss
                    damping = max(damping / (10 if gained > promised / 2 else 1), 1e-9)
                    break
                damping = max(10 * damping, 1e-5)
            if not gained > 0:
                break
        root = _root(tangent.gram, ridge)
    except np.linalg.LinAlgError:
        return None
    white = root.astype(tangent.slopes.dtype) @ tangent.slopes
    optimism = _optimism(problem, values, tangent, np.einsum("wr,wr->r", white, white))
    white *= tangent.roots
    fitted = Fitted(weights, values, loss, optimism, noise, tangent, ridge, root, white)
    return fitted if optimism < inf else None


class _Prior:
    """A variance for the linear weights, one for those of the other terms, and one for each unit.

    Each is what the data makes likeliest, by MacKay's update. So a unit may be as steep as a
    threshold needs, while the linear model is shrunk as cross-validation would shrink it.
    """

    def __init__(self, problem: Problem, program: Program) -> None:
        instructions, places = program.instructions, program.weights["term"]
        owners = np.searchsorted(instructions["start"], places, "right") - 1
        sources = program.terms["source"][places]
        groups = np.where(instructions["function"][owners] != 0, _INNER + owners, _OUTER)
        is_top = owners == len(instructions) - 1
        groups[is_top & (sources < ONE)] = _LINEAR
        groups[is_top & (sources == ONE)] = _BIAS
        self.groups, self.problem = groups, problem
        self.beliefs = np.full(_INNER + len(instructions), _UNIT_BELIEF)
        self.squares = self.beliefs.copy()
        self.beliefs[:_INNER] = 1
        self.squares[:_INNER] = _TARGET_VARIANCES if problem.offset is None else _LOGIT_VARIANCES
        self.rows = float(problem.row_weights.sum())

    def ridge(self, weights: np.ndarray, gram: np.ndarray, loss: float) -> tuple[np.ndarray, float]:
        """With the noise."""
        groups, size = self.groups, len(self.beliefs)
        squares = np.bincount(groups, weights**2, size) + self.squares

        def given(shares: np.ndarray) -> tuple[np.ndarray, float]:
            free = max(self.rows - shares.sum(), self.rows / 10)
            noise = 1.0 if self.problem.offset is not None else min(loss / free, 1.0) + EXACT
            precisions = (np.bincount(groups, shares, size) + self.beliefs) / squares
            return self.problem.shrinkage * noise * precisions[groups], noise

        ridge, _ = given(np.full(len(weights), 0.6))
        variances = np.square(_root(gram, ridge)).sum(axis=0)
        return given(np.clip(1 - ridge * variances, 0, 1))


def _factor(gram: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Cholesky's lower triangle, once the `diagonal` is added."""
    result = gram.copy()
    result.flat[:: len(gram) + 1] += diagonal + 1e-12
    factor, failure = dpotrf(result.T, lower=True, overwrite_a=True)
    if failure:
        raise np.linalg.LinAlgError
    return factor


def _root(gram: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    return dtrtri(_factor(gram, ridge), lower=True, overwrite_c=True)[0]


def _tangent(
    problem: Problem, program: Program, weights: np.ndarray, values: np.ndarray
) -> Tangent:
    rows: np.ndarray | slice = slice(None)
    blocks, row_weights = problem.blocks, problem.row_weights
    if problem.offset is None:
        residuals, curvatures = (problem.y - values) * row_weights, row_weights
    else:
        p = 1 / (1 + np.exp(np.clip(problem.offset - values, -15, 15)))
        residuals, curvatures = (problem.y - p) * row_weights, p * (1 - p) * row_weights
        sizes = np.abs(residuals)
        count = LANES * max(1, count_blocks(int(np.count_nonzero(sizes > _SURE))))
        if count < 0.7 * len(values):
            rows = np.argpartition(sizes, -count)[-count:]
            blocks = to_blocks(problem.x[rows])
            residuals, curvatures = residuals[rows], curvatures[rows]
    slopes = np.empty((len(weights), len(residuals)), np.float32)
    forests.run(program, weights, blocks, slopes)
    rounding = 2e-6  # of the diagonal: what the sums may be wrong by
    if slopes.size <= _FEW_SLOPES:
        slopes, rounding = slopes.astype(float), 1e-12
    roots = np.sqrt(curvatures)
    scaled = slopes * roots
    gram = (scaled @ scaled.T).astype(float)
    gram.flat[:: len(gram) + 1] *= 1 + rounding
    return Tangent(rows, blocks, roots, residuals, slopes, gram)


def _optimism(problem: Problem, values: np.ndarray, tangent: Tangent, spreads: np.ndarray) -> float:
    """To first order. `spreads` are the variances of the rows' values, over the noise."""
    freedom = np.maximum(1 - tangent.roots**2 * spreads, LEAST_FREEDOM)
    shifts = np.clip(tangent.residuals * spreads / freedom, -LARGEST_SHIFT, LARGEST_SHIFT)
    rows, offset = tangent.rows, problem.offset
    own = problem._replace(
        y=problem.y[rows],
        row_weights=problem.row_weights[rows],
        offset=None if offset is None else offset[rows],
    )
    floor = EXACT * float(problem.row_weights.sum())
    return max(own.loss(values[rows] - shifts) - own.loss(values[rows]), 0) + floor
