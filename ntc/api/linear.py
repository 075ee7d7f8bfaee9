"""The linear model, which a search starts from and a forecast has to beat."""

from dataclasses import replace
from random import Random

from ntc.api.architectures import Architecture
from ntc.diagnostics import GrammarError
from ntc.grammar import parse_grammar
from ntc.ir import Graph, GraphBuilder, Signature
from ntc.ops import CONCAT, INDEX, PRODUCT, SUM
from ntc.space import Space
from ntc.space.matching import match_graph


def linear_architecture(space: Space) -> Architecture | None:
    """In `space` itself where the grammar can say it.

    Where the grammar has linear models but of fewer inputs, it comes in a space of its own, if it
    meets the grammar's bounds on size.
    """
    signature, inputs = space.signature, space.signature.input[0]
    if candidate := match_graph(space, _linear_graph(signature, inputs)):
        return Architecture(space, candidate)
    if not (short := match_graph(space, _linear_graph(signature, min(inputs, 2)))):
        return None
    lines = ["start = sum((w * x[i - 1]){i: inputs}, w)"] + [
        f"require {bound.measure} {bound.comparison} {space.program.limit(bound)}"
        for bound in space.grammar.bounds
        if not bound.rule
    ]
    settings = parse_grammar(space.architecture(short.derivation)).settings
    try:
        own = Space(replace(parse_grammar("\n".join(lines)), settings=settings), signature)
        return Architecture(own, own.derive(Random(0)))
    except GrammarError:
        return None


def _linear_graph(signature: Signature, inputs: int) -> Graph:
    graph = GraphBuilder(signature.input)

    def output() -> int:
        terms = [
            graph.merge(PRODUCT, (graph.weight(), graph.apply(INDEX, 0, (feature,))))
            for feature in range(inputs)
        ]
        return graph.merge(SUM, (*terms, graph.weight()))

    return graph.finish(graph.merge(CONCAT, tuple(output() for _ in range(signature.outputs))))
