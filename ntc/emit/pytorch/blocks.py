"""Finds the uses of rules that are worth a class of their own."""

from collections import Counter
from itertools import accumulate
from zlib import crc32

from ntc.emit.names import stem
from ntc.emit.python.body import Block
from ntc.emit.python.dialects import TORCH
from ntc.ir import Graph, Scope
from ntc.ops import COVARIATES
from ntc.ops.operator import template

DEEPEST_BLOCK = 4
LARGEST_BLOCK = 2000


def repeated_blocks(graph: Graph) -> list[Block]:
    """The outermost uses of rules that hold layers and look like another use of their rule."""
    layers = [0, *accumulate(bool(operator.layer) for operator in graph.operators)]
    if not layers[-1]:
        return []
    # A likeness only nominates: blocks share a class only once their text is equal.
    sums = [0, *accumulate(_likeness(graph, index) for index in range(len(graph.rows)))]
    keys = {
        scope: (stem(scope.rule), sums[scope.stop] - sums[scope.start])
        for scope in graph.scopes
        if layers[scope.stop] > layers[scope.start]
        and 1 < scope.stop - scope.start <= LARGEST_BLOCK
    }
    counts = Counter(key for key, *_ in {(key, s.start) for s, key in keys.items()})
    stack: list[Block] = []
    for scope, key in keys.items():
        first = len(stack)
        while first and stack[first - 1].scope.start >= scope.start:
            first -= 1
        inner = stack[first:]
        height = 1 + max((block.height for block in inner), default=0)
        only_wraps = bool(inner) and inner[0].scope[1:3] == scope[1:3]
        if counts[key] > 1 and not only_wraps and height <= DEEPEST_BLOCK and _sealed(graph, scope):
            stack[first:] = [Block(scope, inner, height)]
    return stack


def _likeness(graph: Graph, index: int) -> int:
    operator, _, arguments, shape = graph.rows[index]
    incoming = graph.incoming(index)
    texts = [operator.name, str(len(shape))]
    if operator.layer:
        texts.append(template(operator.layer, incoming, *arguments).template)
    if text := TORCH.text(operator):
        fields = operator.fields(incoming, *arguments)
        texts.append(template(text, incoming, *arguments).safe_substitute(fields))
    return crc32(" ".join(texts).encode())


def _sealed(graph: Graph, scope: Scope) -> bool:
    """Whether only its input flows in, which has a shape, only its output flows out, and it
    shares no weight.
    """
    nodes = range(scope.start, scope.stop)
    sources = {each for node in nodes for each in graph.operands[node] if each < nodes[0]}
    escaping = [node for node in nodes if graph.last_user[node] >= scope.stop]
    has_shape = bool(graph.shapes[scope.input] and graph.shapes[scope.output])
    is_tied = any(node in graph.shared_layers or node in graph.constants for node in nodes)
    sources |= {node for node in nodes if graph.operators[node] is COVARIATES}
    return has_shape and not is_tied and sources == {scope.input} and escaping == [scope.output]
