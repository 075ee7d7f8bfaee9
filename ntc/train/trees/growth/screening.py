"""What adding or removing a term would gain, to second order and with all weights free to move."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ntc.train.simd.blocks import to_blocks
from ntc.train.simd.lanes import LANES
from ntc.train.trees.growth.fitting import Fitted, Problem

_SHORTLIST, _FINALISTS = 48, 8
_THRIFT = 0.5  # a gain is divided by this power of the term's weights


class Addition(NamedTuple):
    worth: float
    """Its gain, for its size."""
    opening: int
    term: int
    factor: float
    """On the term's values."""
    move: np.ndarray
    """Of the weights that the tree has."""


def landmarks(problem: Problem, fitted: Fitted, chance: np.random.Generator) -> np.ndarray:
    """A block of rows to place units by. The worse a row is fitted, the likelier it is there."""
    shares = np.cumsum(np.abs(fitted.tangent.residuals) + 1e-30, dtype=float)
    picked = np.searchsorted(shares, chance.random(LANES) * shares[-1])
    return to_blocks(problem.x[np.arange(len(problem.y))[fitted.tangent.rows][picked]])


def best_additions(
    fitted: Fitted, openings: Sequence[int], values: np.ndarray, sizes: np.ndarray
) -> list[Addition]:
    """The best few of the terms with these `values` in the tangent's rows.

    Each may go to any of the `openings`, which are the weights that a term can be added to.
    """
    tangent, kind = fitted.tangent, fitted.whitened.dtype
    slopes = tangent.slopes[openings].astype(np.float32)
    scaled, ridge = slopes * tangent.roots, 0.5 * fitted.noise
    curvatures = scaled * scaled
    pulls = slopes * tangent.residuals
    totals = curvatures.sum(axis=1, keepdims=True) + 1e-30
    pulls -= curvatures * (pulls.sum(axis=1, keepdims=True) / totals)
    # A first look lets only the opening's own weight move.
    gradients, means = np.split(np.vstack([pulls, curvatures]) @ values.T, 2)
    squares = curvatures @ np.square(values).T
    rough = gradients**2 / (np.maximum(squares - means**2 / totals, 1e-4 * squares) + ridge)
    rough = np.nan_to_num(rough / sizes**_THRIFT, nan=0, posinf=0).ravel()
    short = np.argsort(-rough)[:_SHORTLIST]
    at, term = np.divmod(short, len(values))

    columns = (scaled[at] * values[term]).astype(kind, copy=False)
    shared = fitted.whitened @ columns.T
    own = np.einsum("cr,cr->c", columns, columns)
    curvature = np.maximum(own - np.einsum("wc,wc->c", shared, shared), 1e-4 * own) + ridge
    unfinished = fitted.root @ (tangent.slopes @ tangent.residuals - fitted.ridge * fitted.weights)
    gradient = np.einsum("cr,cr->c", (slopes * tangent.residuals)[at], values[term])
    gradient = gradient - unfinished @ shared
    gains = gradient**2 / curvature / fitted.noise
    worth = np.nan_to_num(gains / sizes[term] ** _THRIFT, nan=0, posinf=0)
    factors = gradient / curvature
    return [
        Addition(worth[i], at[i], term[i], factors[i], -factors[i] * (shared[:, i] @ fitted.root))
        for i in np.argsort(-worth)[:_FINALISTS]
        if worth[i] > 0
    ]


def removal(
    covariance: np.ndarray, weights: np.ndarray, factors: list[int], own: list[int]
) -> tuple[float, np.ndarray]:
    """What the loss rises by without a term, and how the weights move: optimal brain surgeon.

    `own` are all of its weights. Its `factors` go to zero and the rest of them stay.
    """
    if len(own) == 1:
        pull = -weights[own[0]] / covariance[own[0], own[0]]
        return -pull * weights[own[0]], covariance[own[0]] * pull
    change = np.array([-weights[each] * (each in factors) for each in own])
    rows = covariance[own]
    pulls = np.linalg.solve(rows[:, own], change)
    return float(change @ pulls), pulls @ rows
