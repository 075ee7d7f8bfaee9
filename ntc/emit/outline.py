"""A graph as it is shown: without idle nodes, and with the rule that each node belongs to."""

from functools import cached_property

from ntc.emit.names import stem
from ntc.ir import Graph, Scope, Weights
from ntc.ir.builder import without_identities


class Outline:
    def __init__(self, graph: Graph, weights: Weights | None, training: bool) -> None:
        self.graph = graph = without_identities(graph, training)
        self.weights = None if weights is None else graph.by_owner(weights)
        self.feeds_scalar = {each for row in graph.rows if not row[3] for each in row[1]}
        self.yielded_by: dict[int, str] = {}
        """For a node, the name of the innermost rule of several nodes that yields it."""
        for scope in graph.scopes:
            if scope.start <= scope.output < scope.stop and scope.stop - scope.start > 1:
                self.yielded_by.setdefault(scope.output, stem(scope.rule))

    @cached_property
    def made_by(self) -> dict[int, Scope]:
        return self.innermost_scopes(least=1)

    def innermost_scopes(self, least: int) -> dict[int, Scope]:
        """For a node, the innermost scope of at least so many nodes that made it."""
        scopes: dict[int, Scope] = {}
        waiting: list[int] = []
        seen = 0
        for scope in self.graph.scopes:
            waiting += range(seen, scope.stop)
            seen = max(seen, scope.stop)
            while scope.stop - scope.start >= least and waiting and waiting[-1] >= scope.start:
                scopes[waiting.pop()] = scope
        return scopes
