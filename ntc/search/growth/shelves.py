"""Terms are drawn from the grammar once, and given new weights for each screening."""

from functools import lru_cache
from random import Random
from typing import NamedTuple

import numpy as np

from ntc.space.genes import Gene
from ntc.space.sums import Sums
from ntc.train.trees.growth.trainer import begin
from ntc.train.trees.interpreter.program import Program

SHELVES, SHELF_DRAWS = 16, 256
LARGEST_UNIT = 7
"""In weights. A unit grows larger once it is in a tree."""
_DRAWS_PER_INPUT = 12


class Shelf(NamedTuple):
    """Terms, as one program with an output for each."""

    genes: list[Gene]
    program: Program
    tags: np.ndarray
    """Of the program's weights."""

    @classmethod
    def of(cls, sums: Sums, terms: list[Gene]) -> "Shelf | None":
        if not terms:
            return None
        genes, graph, tags = sums.side_by_side(terms)
        program = begin(graph, np.ones(len(tags)), 0)[0]
        return cls(genes, program, np.array(tags)[program.weights["owner"]])


@lru_cache(1)
def plain_terms(sums: Sums) -> Shelf | None:
    """Those of one weight, such as a weighted input."""
    drawn = sums.drawn_terms(
        Random(0), SHELF_DRAWS + _DRAWS_PER_INPUT * sums.space.signature.inputs
    )
    distinct = {nodes: gene for gene, size, nodes in drawn if size == 1}
    return Shelf.of(sums, list(distinct.values()))


@lru_cache(SHELVES)
def units(sums: Sums, number: int) -> Shelf | None:
    drawn = sums.drawn_terms(Random(1 + number), SHELF_DRAWS)
    return Shelf.of(sums, [gene for gene, size, _ in drawn if 1 < size <= LARGEST_UNIT])
