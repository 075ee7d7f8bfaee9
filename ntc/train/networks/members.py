"""The networks of a committee, which train apart, and the cases that each one holds out."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ntc.ir import Graph, GraphBuilder
from ntc.ir.builder import live_nodes
from ntc.ops import COMMITTEE, CONCAT
from ntc.ops.tensors.pruned import PRUNABLE
from ntc.prepare.prepared import Prepared

PRUNING_FOLDS = 4
LONE_SHARE = 0.9
"""With so many groups for each case, as where a few have copies, each group is left out in turn."""


class Member(NamedTuple):
    graph: Graph
    places: Sequence[int]
    """Where its weights are among the whole graph's."""
    held_out: np.ndarray
    """Whether each case is."""
    scores_itself: bool = False
    """Whether it is fitted on all cases in closed form, which holds out each in turn."""

    @property
    def stands_apart(self) -> bool:
        """Whether it takes no fold among the others."""
        return self.scores_itself or bool(pruned_layers(self.graph))

    @property
    def fitted(self) -> np.ndarray:
        return self.held_out if self.scores_itself else ~self.held_out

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


def head_inputs(graph: Graph, node: int = -1) -> list[int]:
    """The nodes whose values the head reads, side by side."""
    return [
        leaf
        for each in graph.operands[node]
        for leaf in (head_inputs(graph, each) if graph.operators[each] is CONCAT else [int(each)])
    ]


def pruned_layers(graph: Graph) -> list[int]:
    """Those that the head alone reads, once, in a network without gradient descent."""
    if PRUNABLE.isdisjoint(graph.operators) or not has_head(graph) or descended(graph):
        return []
    inputs = head_inputs(graph)
    others = (live_nodes(graph.rows, each) for each in inputs)
    readers = np.sum(list(others), axis=0)
    return [
        node
        for node in inputs
        if graph.operators[node] in PRUNABLE and readers[node] == 1
        if node not in graph.shared_layers
    ]


def part_of(graph: Graph, output: int) -> tuple[Graph, list[int]]:
    """The graph of one node, and where its weights are among the whole graph's."""
    builder = GraphBuilder(graph.shapes[0])
    builder.rows, builder.owners = list(graph.rows), list(graph.owners)
    builder.annotations = graph.annotations
    needed = builder.heirs(live_nodes(graph.rows, output))
    return builder.finish(output), [at for at, owner in enumerate(graph.owners) if owner in needed]


def members_of(graph: Graph, prepared: Prepared) -> list[Member]:
    """Any other graph, and a committee whose branches share weights, is one member.

    The members that do not stand apart hold out a fold each. A lone one holds out the validation
    cases, and then only those are scored.
    """
    is_valid = np.arange(len(prepared.train) + len(prepared.valid)) >= len(prepared.train)
    outputs = graph.operands[-1] if graph.operators[-1] is COMMITTEE else ()
    parts = [part_of(graph, output) for output in outputs]
    if not parts or sum(len(places) for _, places in parts) > len(graph.owners):
        parts = [(graph, list(range(len(graph.owners))))]
    members = [Member(*part, is_valid) for part in parts]
    members = [
        each._replace(held_out=np.ones_like(is_valid), scores_itself=True)
        if _can_score_itself(each.graph, prepared.fold_order)
        else each
        for each in members
    ]
    count, turns = sum(not each.stands_apart for each in members), prepared.fold_order
    needs_valid = any(each.stands_apart and not each.scores_itself for each in members)
    if turns is None or needs_valid or not 1 < count <= turns.max() + 1:
        return members
    folds = _folds(turns, count)
    return [each if each.stands_apart else each._replace(held_out=next(folds)) for each in members]


def _folds(turns: np.ndarray, count: int) -> Iterator[np.ndarray]:
    return (turns % count == at for at in range(count))


def _can_score_itself(graph: Graph, turns: np.ndarray | None) -> bool:
    """By folds of its own if it is pruned, and else by a fit to all other cases for each one."""
    if turns is None or not has_head(graph) or descended(graph):
        return False
    return turns.max() + 1 >= (PRUNING_FOLDS if pruned_layers(graph) else LONE_SHARE * len(turns))


def joined(members: Sequence[Member], weights: Sequence[Sequence[Any]]) -> list[Any]:
    """The whole graph's weights, from each member's."""
    by_place = {
        place: weight
        for member, own in zip(members, weights, strict=True)
        for place, weight in zip(member.places, own, strict=True)
    }
    return [by_place[place] for place in range(len(by_place))]
