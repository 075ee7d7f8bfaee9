"""The linear model, fitted in one pass over blocks of rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np


class Line(NamedTuple):
    intercept: np.ndarray
    slopes: np.ndarray
    """(inputs, targets)."""

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), -1) @ self.slopes + self.intercept


def fit_line(blocks: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray | None]]) -> Line:
    """From blocks of inputs, targets and row weights. Collinear inputs share their slope."""
    sums: Any = 0.0
    for number, (x, y, row_weights) in enumerate(blocks):
        rows = np.column_stack([np.ones(len(x)), x.reshape(len(x), -1), y])
        if not number:  # sums about a far origin would cancel
            origin = np.append(0, rows[:, 1:].mean(axis=0))
        rows -= origin
        sums += rows.T @ (rows if row_weights is None else rows * row_weights[:, None])
    means, size = sums[0, 1:] / sums[0, 0], len(sums) - 1 - y.shape[1]
    covariance = sums[1:, 1:] / sums[0, 0] - np.outer(means, means)
    inverse = np.linalg.pinv(covariance[:size, :size], rcond=1e-12, hermitian=True)
    slopes, means = inverse @ covariance[:size, size:], means + origin[1:]
    return Line(means[size:] - means[:size] @ slopes, slopes)


def residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """What a line leaves of `y`. Without squaring `x`, it suits unscaled columns too."""
    x, y = x - x.mean(axis=0, dtype=float), y - y.mean(axis=0, dtype=float)
    return y - x @ np.linalg.lstsq(x, y)[0]
