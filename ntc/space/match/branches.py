"""Pairs the branches of a merge with the operands of a node, so that all read one input."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, partial, reduce
from operator import or_
from typing import Any, NamedTuple, TypeAlias

from ntc.grammar.analysis.evaluator import NOTHING, Assumptions, Closure
from ntc.ir import Graph
from ntc.space.match.solving import Genes, Solutions, Solver

ANYTHING = -1
"""What flows into a block that ignores it, and what a block yields that nothing reads."""

Reading: TypeAlias = tuple[int, Assumptions, Genes]
"""One way in which a block yields a node: what flows in, what it assumes, and its genes."""


class Reused(NamedTuple):
    """Among assumptions, it goes with the nodes that every use of a name stands for."""

    name: Hashable


class Branches:
    def __init__(self, solver: Solver, graph: Graph, read: Callable[..., Solutions]) -> None:
        self.solver = solver
        self.read = read
        self._shared = _shared_ancestors(graph)
        # In `f -> f`, a shared `w` has already fed what flows into the second use.
        may_recur = any(let.is_shared for let in solver.grammar.lets.values())
        self._scalars = {node for node in graph.owners if may_recur and not graph.operands[node]}
        self._recurring = reduce(or_, map(self._shared.__getitem__, self._scalars), 0)

    def together(
        self, blocks: Sequence[Closure], nodes: Sequence[int], any_order: bool
    ) -> Iterator[Any]:
        """Each way for the blocks to yield the nodes from one input, with each block's genes."""
        distinct = list(dict.fromkeys(blocks))
        contexts = {(ANYTHING, NOTHING): None}
        for block, node in zip(blocks, nodes, strict=True):
            offers = {
                key: None
                for one in (distinct if any_order else [block])
                for key in self.read(one, node)
            }
            self.solver.spend(len(contexts) * len(offers) + len(distinct) * any_order)
            contexts = {
                (max(source, other), both): None
                for source, assumed in contexts
                for other, others in offers
                if source == other or ANYTHING in (source, other)
                if (both := self.solver.agreed(assumed, others)) is not None
            }
        for source, assumed in contexts:
            reading = cache(partial(self._within, source, assumed))
            order: Sequence[int] | None = nodes
            if not all(map(reading, blocks, nodes)):
                order = _assignment(blocks, nodes, reading) if any_order else None
            chosen = [each for each in map(reading, blocks, order or ()) if each]
            if order and self.are_separate(source, assumed, order, chosen):
                yield source, assumed, [genes for _, _, genes in chosen]

    def _within(
        self, source: int, assumed: Assumptions, block: Closure, node: int
    ) -> Reading | None:
        """A reading that assumes nothing more. By preference it reads names, and the source."""
        readings = listed(self.read(block, node))
        fitting = [
            each for each in readings if each[0] in (source, ANYTHING) and each[1] <= assumed
        ]
        return max(fitting, key=lambda each: (len(_reused(each[1])), each[0]), default=None)

    def are_separate(
        self, source: int, assumed: Assumptions, nodes: Sequence[int], readings: Sequence[Reading]
    ) -> bool:
        """Branches share only what flows in and what has a name: `e * e` is not `e -> x * x`."""
        named = (self._shared[node] for node in _reused(assumed) if node in self._scalars)
        taken = reduce(or_, named, self._given(source, assumed) & ~self._recurring)
        for node, (own_source, own, _) in zip(nodes, readings, strict=True):
            built = self._shared[node] & ~self._given(own_source, own)
            if built & taken:
                return False
            taken |= built
        return True

    def _given(self, source: int, assumed: Assumptions) -> int:
        return reduce(or_, map(self._shared.__getitem__, _reused(assumed)), self._shared[source])


def _reused(assumed: Assumptions) -> list[int]:
    return [node for subject, nodes in assumed if type(subject) is Reused for node in nodes]


def listed(found: Solutions) -> list[Reading]:
    return [(source, assumed, genes) for (source, assumed), genes in found.items()]


def _assignment(
    blocks: Sequence[Closure],
    nodes: Sequence[int],
    reading: Callable[[Closure, int], Reading | None],
) -> list[int] | None:
    """For each block a node of its own that it can yield."""
    import networkx as nx

    size = len(blocks)
    fits = nx.empty_graph(2 * size)
    fits.add_edges_from(
        (place, size + position)
        for place, block in enumerate(blocks)
        for position, node in enumerate(nodes)
        if reading(block, node)
    )
    pairs = nx.bipartite.maximum_matching(fits, range(size))
    return [nodes[pairs[place] - size] for place in range(size)] if len(pairs) == 2 * size else None


def _shared_ancestors(graph: Graph) -> dict[int, int]:
    """For each node, a bit for each node that is used twice and feeds it or is it.

    The input has none: a block such as `moving_mean` reads it from anywhere.
    """
    uses = graph.uses
    bits = {node: 1 << place for place, node in enumerate(n for n in uses if n and uses[n] > 1)}
    shared = {ANYTHING: 0}
    for node, operands in enumerate(graph.operands):
        shared[node] = bits.get(node, 0)
        for operand in operands:
            shared[node] |= shared[operand]
    return shared
