"""Ridge regression with row weights, and its exact leave-one-out predictions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

PENALTIES = np.geomspace(1e-5, 1e3, 17).tolist()
"""For each feature, so that copying all features changes nothing."""
VALUES_AT_ONCE = 2**21
LEAST_SPREAD = 1e-3
"""Of the median feature's. A feature that hardly moved in training is magnified no further."""


class Ridge(NamedTuple):
    weight: Tensor
    bias: Tensor
    penalty: float
    unseen: Tensor
    """For each row, what the fit to all other rows predicts."""


def ridge(
    x: Tensor,
    y: Tensor,
    fitted: Tensor,
    judged: Tensor,
    penalties: Sequence[float] = PENALTIES,
    together: Sequence[Tensor] = (),
) -> Ridge:
    """Fit `y` to the standardised `x`, with a bias that is not penalised.

    `fitted` holds the row weights of the fit, which are zero for rows that are held out. `judged`
    holds those of the squared errors in `unseen`, by which one of the `penalties` is chosen.
    The rows of each group in `together` are left out as one, and have no say in the penalty.
    """
    y, fitted, judged = y.double(), fitted.double(), judged.to(torch.float64, copy=True)
    for group in together:
        judged[group] = 0
    features = _Standardised(x, fitted)
    middle = fitted @ y / fitted.sum()
    y = y - middle
    basis = _Basis(features, fitted, y)
    shrunk = 1 / (basis.variances[:, None] + x.shape[1] * y.new_tensor(penalties))
    paths = (shrunk[:, :, None] * basis.products[:, None]).flatten(1)
    errors, kept = y.new_zeros(len(penalties)), y.new_empty(len(y), len(penalties))
    for rows, scores in basis.scores():
        # A row's residual, over one less its leverage, is its error when it is left out.
        kept[rows] = 1 - fitted[rows, None] * (scores.square() @ shrunk + 1 / fitted.sum())
        kept[rows] = kept[rows].clamp(min=1e-12)  # a lone row leaves nothing to fit on
        residuals = y[rows, None] - (scores @ paths).unflatten(1, (len(penalties), -1))
        errors += judged[rows] @ (residuals.square().sum(2) / kept[rows].square())
    best = int(errors.argmin())
    slopes = basis.slopes(shrunk[:, best, None] * basis.products)
    residuals = y - torch.cat([block @ slopes for _, block in features.blocks()])
    weight = slopes.T * features.factors
    unseen = middle + y - residuals / kept[:, best, None]
    for group in together:
        scores = basis.scores_of(group)
        leverages = ((scores * shrunk[:, best]) @ scores.T + 1 / fitted.sum()) * fitted[group]
        left = torch.diag(y.new_full(group.shape, 1 + 1e-12)) - leverages
        unseen[group] = middle + y[group] - torch.linalg.solve(left, residuals[group])
    return Ridge(weight, middle - weight @ features.means, penalties[best], unseen)


def _spans(rows: int, columns: int) -> list[slice]:
    step = max(1, VALUES_AT_ONCE // columns)
    return [slice(start, start + step) for start in range(0, rows, step)]


class _Standardised:
    """The features in float64, a block of rows at a time."""

    def __init__(self, x: Tensor, row_weights: Tensor) -> None:
        self.x, self.spans = x, _spans(*x.shape)
        shares = row_weights / row_weights.sum()
        self.means = torch.stack([shares[rows] @ x[rows].double() for rows in self.spans]).sum(0)
        squares = [shares[rows] @ self._centred(rows).square_() for rows in self.spans]
        spreads = torch.stack(squares).sum(0).sqrt()
        varies = spreads > 1e-6 * self.means.abs()  # by more than float32's rounding
        least = LEAST_SPREAD * spreads[varies].median().item() if varies.any() else 0.0
        self.factors = torch.where(varies, 1 / spreads.clamp(min=least), 0.0)

    def _centred(self, rows: slice | Tensor) -> Tensor:
        return self.x[rows].to(torch.float64, copy=True).sub_(self.means)

    def block(self, rows: slice | Tensor) -> Tensor:
        return self._centred(rows).mul_(self.factors)

    def blocks(self) -> Iterator[tuple[slice, Tensor]]:
        return ((rows, self.block(rows)) for rows in self.spans)


class _Basis:
    """The features' principal axes, from the products of their rows or columns: the fewer."""

    def __init__(self, features: _Standardised, row_weights: Tensor, y: Tensor) -> None:
        self.features, (count, width) = features, features.x.shape
        self.wide: Tensor | None = None
        roots = row_weights.sqrt()[:, None]
        if count < width:
            self.wide = features.block(slice(None))
            self.kernel = self.wide @ self.wide.T
            self.variances, axes = _eigen(roots * self.kernel * roots.T)
            self.axes = roots * axes / self.variances.sqrt()
            self.products = self.axes.T @ (self.kernel @ (row_weights[:, None] * y))
            return
        gram, moments = y.new_zeros(width, width), y.new_zeros(width, y.shape[1])
        for rows, block in features.blocks():
            block *= roots[rows]
            gram.addmm_(block.T, block)
            moments.addmm_(block.T, roots[rows] * y[rows])
        self.variances, self.axes = _eigen(gram)
        self.products = self.axes.T @ moments

    def scores(self) -> Iterator[tuple[slice, Tensor]]:
        """The rows along the axes."""
        return ((rows, self.scores_of(rows)) for rows in self.features.spans)

    def scores_of(self, rows: slice | Tensor) -> Tensor:
        return (self.features.block(rows) if self.wide is None else self.kernel[rows]) @ self.axes

    def slopes(self, along_axes: Tensor) -> Tensor:
        slopes = self.axes @ along_axes
        return slopes if self.wide is None else self.wide.T @ slopes


def _eigen(products: Tensor) -> tuple[Tensor, Tensor]:
    """Without the directions that only rounding gives."""
    values, vectors = torch.linalg.eigh(products)
    is_real = values > 1e-13 * values[-1]
    return values[is_real], vectors[:, is_real]
