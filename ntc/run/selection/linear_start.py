"""The linear model, which a search starts from and a forecast has to beat."""

from ntc.ir import Graph, GraphBuilder, Signature
from ntc.ops import CONCAT, INDEX, PRODUCT, SUM
from ntc.space import Candidate, Space
from ntc.space.match.matching import match_graph


def linear_candidate(space: Space) -> Candidate | None:
    """Where the grammar can say it within its bounds."""
    signature = space.signature
    is_binary = signature.has_classes and signature.outputs == 2
    with_one_logit = is_binary and match_graph(space, _linear_graph(signature, fixed=1))
    return with_one_logit or match_graph(space, _linear_graph(signature))


def _linear_graph(signature: Signature, fixed: int = 0) -> Graph:
    """The first `fixed` outputs are 0."""
    graph = GraphBuilder(signature.input)

    def output() -> int:
        terms = [
            graph.merge(PRODUCT, (graph.weight(), graph.apply(INDEX, 0, (feature,))))
            for feature in range(signature.inputs)
        ]
        return graph.merge(SUM, (*terms, graph.weight()))

    outputs = (graph.constant(0.0) if at < fixed else output() for at in range(signature.outputs))
    return graph.finish(graph.merge(CONCAT, tuple(outputs)))
