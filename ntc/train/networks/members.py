"""The networks of a committee, which train apart, and the cases that each one holds out."""

from collections.abc import Iterator, Sequence
from itertools import repeat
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
    leaves_one_out: bool = False
    """Whether it is fitted on all cases in closed form, which holds out each in turn."""

    @property
    def fitted(self) -> np.ndarray:
        return self.held_out if self.leaves_one_out else ~self.held_out

    def own(self, weights: Sequence[Any]) -> list[Any]:
        return [weights[place] for place in self.places]


def has_head(graph: Graph) -> bool:
    return graph.operators[-1].is_head and len(graph.rows) - 1 not in graph.shared_layers


def descended(graph: Graph) -> list[int]:
    """The nodes whose weights only gradient descent can fit."""
    inner = graph.operators[:-1] if has_head(graph) else graph.operators
    return [
        at for at, operator in enumerate(inner) if operator.weights and not operator.from_inputs
    ]


def part_of(graph: Graph, output: int) -> tuple[Graph, list[int]]:
    """The graph of one node, and where its weights are among the whole graph's."""
    builder = GraphBuilder(graph.shapes[0])
    builder.rows, builder.owners = list(graph.rows), list(graph.owners)
    builder.annotations = graph.annotations
    needed = builder.heirs(live_nodes(graph.rows, output))
    return builder.finish(output), [at for at, owner in enumerate(graph.owners) if owner in needed]


def members_of(graph: Graph, prepared: Prepared) -> list[Member]:
    """Any other graph, and a committee whose branches share weights, is one member."""
    is_valid = np.arange(len(prepared.train) + len(prepared.valid)) >= len(prepared.train)
    outputs = graph.operands[-1] if graph.operators[-1] is COMMITTEE else ()
    parts = [part_of(graph, output) for output in outputs]
    if not parts or sum(len(places) for _, places in parts) > len(graph.owners):
        parts = [(graph, list(range(len(graph.owners))))]
    leaves = [
        has_head(part) and not descended(part) and _stand_alone(prepared) for part, _ in parts
    ]
    count = leaves.count(False)
    turns = prepared.fold_order if count > 1 else None
    folds = repeat(is_valid) if turns is None or count > turns.max() + 1 else _folds(turns, count)
    return [
        Member(*part, np.ones_like(is_valid), True) if leaves_one else Member(*part, next(folds))
        for part, leaves_one in zip(parts, leaves, strict=True)
    ]


def _folds(turns: np.ndarray, count: int) -> Iterator[np.ndarray]:
    return (turns % count == at for at in range(count))


def _stand_alone(prepared: Prepared) -> bool:
    """Whether a case may be scored by a fit to all the others."""
    turns = prepared.fold_order
    return turns is not None and turns.max() + 1 == len(turns)


def joined(members: Sequence[Member], weights: Sequence[Sequence[Any]]) -> list[Any]:
    """The whole graph's weights, from each member's."""
    by_place = {
        place: weight
        for member, own in zip(members, weights, strict=True)
        for place, weight in zip(member.places, own, strict=True)
    }
    return [by_place[place] for place in range(len(by_place))]
