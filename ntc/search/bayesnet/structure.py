"""Searches for a network's edges with pgmpy, under a score that is right on sparse tables."""

from collections.abc import Mapping, Sequence
from math import inf, log, prod

import numpy as np
import pandas as pd
from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch
from pgmpy.structure_score import BaseStructureScore
from scipy.special import gammaln

MAX_CELLS = 20_000
"""In one conditional table."""
EDGE_ODDS = 20
"""Against any one variable having a parent by chance, however many could be its parent."""

Rows = Mapping[int, np.ndarray]
"""For each variable that is decided: its rows, with the state of every variable as a number."""


class SparseK2(BaseStructureScore):
    """Cooper and Herskovits' K2 score, summed over the parent states that occur.

    pgmpy's own K2 and BDeu miscount where most parent states are never seen. Here each variable
    also has its own rows: one per use of the alternative, or one per copy.
    """

    def __init__(
        self, data: pd.DataFrame, rows: Rows, sizes: Sequence[int], row_weight: float = 1
    ) -> None:
        self.rows = rows
        self.row_weight = row_weight
        self.sizes = sizes
        super().__init__(data)

    def _local_score(self, variable: int, parents: tuple[int, ...]) -> float:
        if variable not in self.rows:
            return -inf if parents else 0.0
        family = (*parents, variable)
        shape = [self.sizes[each] for each in family]
        if parents and prod(shape) > MAX_CELLS:
            return -inf
        cells = np.ravel_multi_index(tuple(self.rows[variable][:, family].T), shape)
        counts = np.bincount(cells, minlength=prod(shape)).reshape(-1, shape[-1])
        seen = counts[counts.any(axis=1)] * self.row_weight
        states = shape[-1]
        by_parents = gammaln(states) - gammaln(seen.sum(axis=1) + states)
        return float(by_parents.sum() + gammaln(seen + 1).sum())

    def structure_prior_ratio(self, operation: str) -> float:
        cost = log(EDGE_ODDS * len(self.sizes))
        return {"+": -cost, "-": cost}.get(operation, 0.0)


def search_edges(
    rows: Rows, sizes: Sequence[int], max_parents: int, row_weight: float = 1
) -> list[tuple[int, int]]:
    """Edges from earlier variables to later ones.

    Variables are numbers because pgmpy breaks ties in the order of a set, and for text that
    order differs from process to process.
    """
    varying = {
        variable
        for table in rows.values()
        for variable in np.flatnonzero((table != table[0]).any(axis=0)).tolist()
    }
    if not max_parents or len(varying) < 2 or varying.isdisjoint(rows):
        return []
    order = sorted(varying)
    columns = pd.DataFrame(0, index=range(2), columns=order)  # the score holds the real rows
    search = HillClimbSearch(
        scoring_method=SparseK2(columns, rows, sizes, row_weight),
        max_indegree=max_parents,
        expert_knowledge=ExpertKnowledge(temporal_order=[[variable] for variable in order]),
        return_type="dag",
        show_progress=False,
    )
    return sorted(search.fit(columns).causal_graph_.edges())
