"""Builds a graph node by node, inferring shapes, and leaves out the nodes that do nothing."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from ntc.ir.annotations import Annotations
from ntc.ir.graph import Graph, NodeRow, ScopeRow
from ntc.ops import CONCAT, CONSTANT, INPUT, PRODUCT, SUM, WEIGHT, Operator, Shape

WEIGHT_ROW: NodeRow = (WEIGHT, (), (), ())


class GraphBuilder:
    """Each method returns the index of the node that it added. The input is node 0."""

    __slots__ = ("annotations", "owners", "rows", "scopes")

    def __init__(self, input_shape: Shape) -> None:
        self.rows: list[NodeRow] = [(INPUT, (), (), input_shape)]
        self.owners: list[int] = []
        self.scopes: list[ScopeRow] = []
        self.annotations: Annotations | None = None

    def annotated(self) -> Annotations:
        self.annotations = self.annotations or Annotations({}, {}, {})
        return self.annotations

    def constant(self, value: float) -> int:
        self.rows.append((CONSTANT, (), (value,), ()))
        return len(self.rows) - 1

    def weight(self) -> int:
        index = len(self.rows)
        self.rows.append(WEIGHT_ROW)
        self.owners.append(index)
        return index

    def apply(self, operator: Operator, operand: int, arguments: tuple[Any, ...] = ()) -> int:
        """Add an operator of one operand, given all of its arguments."""
        rows = self.rows
        index = len(rows)
        rows.append((operator, (operand,), arguments, operator.shape(rows[operand][3], *arguments)))
        if operator.weights:
            self.owners.append(index)
        return index

    def merge(self, operator: Operator, operands: tuple[int, ...]) -> int:
        rows = self.rows
        shape: Shape = ()
        for operand in operands:
            if rows[operand][3] or operator is CONCAT:  # sums of scalars skip the shape rule
                shape = operator.shape(tuple([rows[each][3] for each in operands]))
                break
        rows.append((operator, operands, (), shape))
        return len(rows) - 1

    def finish(self, output: int) -> Graph:
        """The graph of `output`, which is a vector, without the nodes that do not feed it."""
        graph = Graph(self.rows, self.owners, self.scopes, self.annotations)
        used = set(graph.edges)
        used.add(0)
        if output == len(self.rows) - 1 and len(used) >= output:
            return graph
        return self._pruned(output)

    def _pruned(self, output: int) -> Graph:
        live = live_nodes(self.rows, output)
        moved = [0, *accumulate(live)]
        rows = [
            (operator, tuple(moved[operand] for operand in operands), arguments, shape)
            for (operator, operands, arguments, shape), kept in zip(self.rows, live, strict=True)
            if kept
        ]
        scopes = [
            (rule, moved[start], moved[stop], moved[source] if live[source] else 0, moved[result])
            for rule, start, stop, source, result in self.scopes
            if live[result]
        ]
        if not self.annotations:
            return Graph(rows, [moved[owner] for owner in self.owners if live[owner]], scopes)
        heirs = self.heirs(live)
        ties = {node: heirs[owner] for node, owner in self.annotations.ties.items() if live[node]}
        kept = self.annotations._replace(ties={n: heir for n, heir in ties.items() if n != heir})
        places = {node: moved[node] for node, is_live in enumerate(live) if is_live}
        owners = [moved[heirs[owner]] for owner in self.owners if owner in heirs]
        return Graph(rows, owners, scopes, kept.moved(places))

    def heirs(self, live: Sequence[bool]) -> dict[int, int]:
        """For each owner whose weights are needed, the first live node that uses them."""
        heirs = {owner: owner for owner in self.owners if live[owner]}
        for node, owner in sorted(self.annotations.ties.items()) if self.annotations else ():
            if live[node]:
                heirs.setdefault(owner, node)
        return heirs


def live_nodes(rows: Sequence[NodeRow], output: int) -> list[bool]:
    """Whether each node is the input, or `output`, or feeds that."""
    live = [index in (0, output) for index in range(len(rows))]
    for index in range(output, 0, -1):
        if live[index]:
            for operand in rows[index][1]:
                live[operand] = True
    return live


def with_operators(graph: Graph, swaps: Mapping[Operator, Operator]) -> Graph:
    rows = [(swaps.get(row[0], row[0]), *row[1:]) for row in graph.rows]
    return Graph(rows, graph.owners, graph.scope_rows, graph.annotations)


def without_identities(graph: Graph, training: bool) -> Graph:
    """Without the nodes that only pass their operand on. The owners keep their order."""
    builder = GraphBuilder(graph.shapes[0])
    same = [0]
    for index, (operator, operands, arguments, shape) in enumerate(graph.rows[1:], 1):
        lone = len(operands) == 1 and graph.shapes[operands[0]] == shape
        idle = operator in (SUM, PRODUCT, CONCAT) or (operator.training_only and not training)
        same.append(same[operands[0]] if lone and idle else index)
        builder.rows.append((operator, tuple(same[each] for each in operands), arguments, shape))
    builder.owners += graph.owners
    if graph.annotations:
        names = {same[node]: name for node, name in reversed(graph.annotations.names.items())}
        builder.annotations = graph.annotations._replace(names=names)
    builder.scopes += [
        (rule, start, stop, same[source], same[result])
        for rule, start, stop, source, result in graph.scope_rows
    ]
    return builder.finish(same[-1])
