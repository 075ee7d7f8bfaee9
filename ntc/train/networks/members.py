"""The networks of a committee, which train apart, and the cases that each one holds out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ntc.ir import Graph, GraphBuilder
from ntc.ir.builder import live_nodes
from ntc.ops import COMMITTEE
from ntc.prepare.prepared import Prepared


class Member(NamedTuple):
    graph: Graph
    places: Sequence[int]
    """Where its weights are among the whole graph's."""
    held_out: np.ndarray
    """Whether each case is."""

    def own(self, weights: Sequence[Any]) -> list[Any]:
        return [weights[place] for place in self.places]


def members_of(graph: Graph, prepared: Prepared) -> list[Member]:
    """Any other graph, and a committee whose branches share weights, is one member."""
    is_valid = np.arange(len(prepared.train) + len(prepared.valid)) >= len(prepared.train)
    whole = [Member(graph, range(len(graph.owners)), is_valid)]
    outputs = graph.operands[-1]
    if graph.operators[-1] is not COMMITTEE:
        return whole
    lives = [live_nodes(graph.rows, output) for output in outputs]
    builder = GraphBuilder(graph.shapes[0])
    builder.rows, builder.owners = list(graph.rows), list(graph.owners)
    builder.annotations = graph.annotations
    needed = map(builder.heirs, lives)
    places = [[at for at, owner in enumerate(graph.owners) if owner in each] for each in needed]
    if sum(map(len, places)) > len(graph.owners):
        return whole
    turns, count = prepared.fold_order, len(outputs)
    folds = turns % count if turns is not None and 1 < count <= turns.max() + 1 else None
    return [
        Member(builder.finish(output), places[at], is_valid if folds is None else folds == at)
        for at, output in enumerate(outputs)
    ]


def joined(members: Sequence[Member], weights: Sequence[Sequence[Any]]) -> list[Any]:
    """The whole graph's weights, from each member's."""
    by_place = {
        place: weight
        for member, own in zip(members, weights, strict=True)
        for place, weight in zip(member.places, own, strict=True)
    }
    return [by_place[place] for place in range(len(by_place))]
