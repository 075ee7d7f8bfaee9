"""The linear model, which a search starts from and a forecast has to beat."""

from ntc.ir import Graph, GraphBuilder, Signature
from ntc.ops import CONCAT, INDEX, PRODUCT, SUM
from ntc.space import Candidate, Space
from ntc.space.match.matching import match_graph


def linear_candidate(space: Space) -> Candidate | None:
    """Where the grammar can say it within its bounds."""
    return match_graph(space, _linear_graph(space.signature))


def _linear_graph(signature: Signature) -> Graph:
    graph = GraphBuilder(signature.input)

    def output() -> int:
        terms = [
            graph.merge(PRODUCT, (graph.weight(), graph.apply(INDEX, 0, (feature,))))
            for feature in range(signature.inputs)
        ]
        return graph.merge(SUM, (*terms, graph.weight()))

    return graph.finish(graph.merge(CONCAT, tuple(output() for _ in range(signature.outputs))))
