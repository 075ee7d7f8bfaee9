"""Made-up cases that hold a tree near the linear model outside the range of a series.

A series often wanders to levels that it has not had before. Nothing in the data says what a tree
should do there, and a line is the safer guess.
"""

from typing import NamedTuple

import numpy as np

from ntc.prepare.least_squares import fit_line
from ntc.train.simd.blocks import from_blocks, to_blocks

_STRETCH = 2.5  # of a real case's distance from the mean
_LUCK = 3.0  # how many rows' loss each weight may gain by chance
_MOST_SHARE = 3.0  # of a real case's row weight


class Anchors(NamedTuple):
    """As blocks, with one anchor for each real case."""

    x: np.ndarray
    y: np.ndarray
    linear_loss: float
    """On the real cases."""

    @classmethod
    def around(cls, x_blocks: np.ndarray, y_blocks: np.ndarray) -> "Anchors":
        x, y = from_blocks(x_blocks), from_blocks(y_blocks)
        targets, presence = y[:, :-1], y[:, -1:]
        centre, level = (np.average(each, 0, presence[:, 0] ** 2) for each in (x, targets))
        line = (x - centre) @ fit_line([(x, targets, presence[:, 0] ** 2)]).slopes
        return cls(
            to_blocks(centre + _STRETCH * (x - centre)),
            to_blocks(np.hstack([level + _STRETCH * line, presence])),
            float(np.sum(((level + line - targets) * presence) ** 2)),
        )

    def share(self, loss: float, weights_per_row: float) -> float:
        """An anchor's row weight for a tree of this loss: small where it beats the line by far.

        As in James and Stein's estimator, it is the gain due to luck over the gain seen.
        """
        luck, gain = _LUCK * weights_per_row * loss, self.linear_loss - loss
        return (luck / gain if luck < _MOST_SHARE * gain else _MOST_SHARE) / _STRETCH**2

    def weighted(self, share: float) -> np.ndarray:
        y = self.y.copy()
        y[:, -1] *= np.sqrt(share)
        return y
