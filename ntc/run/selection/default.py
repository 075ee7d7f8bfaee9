"""A grammar's default model, which a search tries first and leaves only on evidence."""

import numpy as np

from ntc.space import Candidate, Space
from ntc.space.likeliest import likeliest_first

STANDARD_ERRORS = 2.0
"""The best of many candidates gains about one by luck alone."""


def likeliest_candidate(space: Space) -> Candidate | None:
    """With the likeliest option at each decision, or the first of several, if that is valid."""
    return next(likeliest_first(space))


def is_clearly_better(losses: np.ndarray, default: np.ndarray, groups: np.ndarray | None) -> bool:
    """By each case's loss, which is NaN where it was not held out. A group counts as one case."""
    gains = default - losses
    scored = ~np.isnan(gains)
    members = np.arange(len(gains)) if groups is None else groups
    sums = np.bincount(np.unique(members[scored], return_inverse=True)[1], gains[scored])
    return len(sums) > 1 and sums.mean() > STANDARD_ERRORS * sums.std(ddof=1) / len(sums) ** 0.5
