"""Ridge regression in float32 at a few penalties, and the elimination of features by it."""

from collections.abc import Sequence

import torch
from torch import Tensor

KEPT_SHARE = 0.6
"""Of a layer's features, in each round of elimination."""
PRUNING_PENALTY = 0.05
EVENING = 0.5
"""Of a layer's mean spread, which is added to each feature's, so that rare events stay small."""


class Regression:
    """Of `y` on `x`, with row weights and a free bias. A penalty counts for each feature."""

    def __init__(self, x: Tensor, y: Tensor, row_weights: Tensor) -> None:
        shares, roots = row_weights / row_weights.sum(), row_weights.sqrt()[:, None]
        self.means, self.middle = shares @ x, shares @ y
        self.x, self.y = (x - self.means).mul_(roots), roots * (y - self.middle)

    def fits(self, penalties: Sequence[float]) -> list[tuple[Tensor, Tensor]]:
        """The slopes and the bias at each penalty."""
        return [
            (slopes, self.middle - self.means @ slopes)
            for slopes in _slopes(self.x, self.y, penalties)
        ]

    def strongest(self, sizes: Sequence[int], quotas: Sequence[int]) -> Tensor:
        """The columns that are left of each run of `sizes`, as those of small slopes go."""
        x, kept = self.x.T.contiguous(), torch.arange(self.x.shape[1])
        while list(sizes) != list(quotas):
            strengths = _slopes(x.T, self.y, [PRUNING_PENALTY])[0].square().sum(1)
            left = [max(q, int(KEPT_SHARE * size)) for size, q in zip(sizes, quotas, strict=True)]
            runs = zip(torch.arange(len(kept)).split(list(sizes)), left, strict=True)
            best = torch.cat([run[strengths[run].topk(n).indices.sort().values] for run, n in runs])
            x, kept, sizes = x[best], kept[best], left
        return kept


def _slopes(x: Tensor, y: Tensor, penalties: Sequence[float]) -> list[Tensor]:
    """By the products of the rows or of the columns: the fewer."""
    is_wide = len(x) < x.shape[1]
    products, aimed = (x @ x.T, y) if is_wide else (x.T @ x, x.T @ y)
    products, found = products.double(), []
    least = 1e-6 * products.trace().item()  # what rounding may have taken from any direction
    for penalty in penalties:
        shifted = products.clone()
        shifted.diagonal().add_(max(penalty * x.shape[1], least))
        solved = torch.cholesky_solve(aimed.double(), torch.linalg.cholesky(shifted)).float()
        found.append(x.T @ solved if is_wide else solved)
    return found


def scales(x: Tensor, is_pruned: bool) -> Tensor:
    """Factors after which a layer's features have a mean variance of 1."""
    means = x.mean(0)
    spreads = (x - means).square_().mean(0).sqrt()
    varies = spreads > 1e-5 * means.abs()  # by more than float32's rounding
    factors = torch.where(varies, 1 / (spreads + EVENING * is_pruned * spreads.mean()), 0.0)
    return factors / (factors * spreads).square().mean().sqrt().clamp(min=1e-6)
