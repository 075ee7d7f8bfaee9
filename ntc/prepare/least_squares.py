"""The linear model, fitted in one pass over blocks of rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

_CAUTION = 1.2  # plain generalised cross-validation may interpolate a wide table


class Line(NamedTuple):
    intercept: np.ndarray
    slopes: np.ndarray
    """(inputs, targets)."""

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), -1) @ self.slopes + self.intercept


def fit_line(
    blocks: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray | None]], has_ridge: bool = False
) -> Line:
    """From blocks of inputs, targets and row weights. Collinear inputs share their slope."""
    sums: Any = 0.0
    count = 0
    for number, (x, y, row_weights) in enumerate(blocks):
        rows = np.column_stack([np.ones(len(x)), x.reshape(len(x), -1), y])
        if not number:  # sums about a far origin would cancel
            origin = np.append(0, rows[:, 1:].mean(axis=0))
        rows -= origin
        count += len(x) if row_weights is None else int(np.count_nonzero(row_weights))
        sums += rows.T @ (rows if row_weights is None else rows * row_weights[:, None])
    means, size = sums[0, 1:] / sums[0, 0], len(sums) - 1 - y.shape[1]
    covariance = sums[1:, 1:] / sums[0, 0] - np.outer(means, means)
    sizes, axes = np.linalg.eigh(covariance[:size, :size])
    is_real = sizes > 1e-12 * sizes.max()
    sizes, axes = sizes[is_real, None], axes[:, is_real]
    pulls = axes.T @ covariance[:size, size:]
    ridges = _ridges(sizes, pulls, covariance.diagonal()[size:], count) if has_ridge else 0
    slopes, means = axes @ (pulls / (sizes + ridges)), means + origin[1:]
    return Line(means[size:] - means[:size] @ slopes, slopes)


def _ridges(sizes: np.ndarray, pulls: np.ndarray, variances: np.ndarray, rows: int) -> np.ndarray:
    """For each target, by generalised cross-validation, which needs no second pass."""
    tried = np.append(0, 10 ** np.arange(-6, 4, 0.25) / rows)
    kept = sizes / (sizes + tried)
    errors = np.maximum(variances - (kept * (2 - kept)).T @ (pulls**2 / sizes), 1e-14 * variances)
    freedom = np.maximum(rows - 1 - _CAUTION * kept.sum(axis=0), 1e-9)
    return tried[(errors / freedom[:, None] ** 2).argmin(axis=0)]


def residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """What a line leaves of `y`. Without squaring `x`, it suits unscaled columns too."""
    x, y = x - x.mean(axis=0, dtype=float), y - y.mean(axis=0, dtype=float)
    return y - x @ np.linalg.lstsq(x, y)[0]
