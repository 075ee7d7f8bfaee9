"""A grammar's default model, which a search tries first and leaves only on evidence."""

from random import Random
from typing import Any

import numpy as np

from ntc.grammar.constraints import RejectionError
from ntc.space import Candidate, Probabilities, Space
from ntc.space.derive.distributions import Distribution
from ntc.space.genes import BLANK

STANDARD_ERRORS = 2.0
"""The best of many candidates gains about one by luck alone."""


class _Likeliest(Probabilities):
    def distribution(self, *situation: Any) -> Distribution:
        found = super().distribution(*situation)
        at = max(range(len(found.options)), key=found.priors.__getitem__)
        return Distribution([found.options[at]], [found.names[at]], [1.0])


def likeliest_candidate(space: Space) -> Candidate | None:
    """With the likeliest option at each decision, or the first of several, if that is valid."""
    tables = {"": (), **space.grammar.tables}  # a replay passes over probabilities without any
    try:
        return space.replay(BLANK, Random(0), _Likeliest(tables))
    except RejectionError:
        return None


def is_clearly_better(losses: np.ndarray, default: np.ndarray, groups: np.ndarray | None) -> bool:
    """By each case's loss, which is NaN where it was not held out. A group counts as one case."""
    gains = default - losses
    scored = ~np.isnan(gains)
    members = np.arange(len(gains)) if groups is None else groups
    sums = np.bincount(np.unique(members[scored], return_inverse=True)[1], gains[scored])
    return len(sums) > 1 and sums.mean() > STANDARD_ERRORS * sums.std(ddof=1) / len(sums) ** 0.5
