"""What the writers need to know of a graph before they start: uses, names and repeated blocks."""

import builtins
import keyword
import re
import unicodedata
from collections import Counter
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple
from zlib import crc32

from ntc.emit.python.dialects import TORCH
from ntc.ir import Graph, GraphBuilder, Scope
from ntc.ops import CONCAT, DIVIDE, INDEX, PRODUCT, SUBTRACT, SUM, Operator
from ntc.ops.operator import template

LONGEST_NAME = 20
DEEPEST_BLOCK = 4
LARGEST_BLOCK = 2000

_TAKEN = re.compile(
    r"[A-Z].*|.*_\d+|h\d*|[xywl]|np|nn|torch|self|weights|init|forward|network|tree|trained|unpack"
    r"|cache|prepare|predict(_proba)?|clean|encode|next_input|fit_length|carry_forward"
    r"|sign|relu|sigmoid|draw"
)


class Block(NamedTuple):
    """A use of a rule that is written as a function of its input."""

    scope: Scope
    inner: dict[int, "Block"]
    """The blocks directly inside it, by their first node."""
    height: int = 0


class Outline:
    """The graph here has lost the nodes that pass their operand on. Its owners keep their order."""

    def __init__(self, graph: Graph, training: bool) -> None:
        self.graph = graph = _without_identities(graph, training)
        count = len(graph.rows)
        self.position = {owner: position for position, owner in enumerate(graph.owners)}
        self.uses, self.last_user = [0] * count, [count] * count
        self.feeds_scalar: set[int] = set()
        for index, (_, operands, _, shape) in enumerate(graph.rows):
            for operand in operands:
                self.uses[operand] += 1
                self.last_user[operand] = index
            if not shape:
                self.feeds_scalar.update(operands)
        self.result_of: dict[int, Scope] = {}
        """For a node, the innermost scope of several nodes that yields it."""
        for scope in graph.scopes:
            if scope.start <= scope.output < scope.stop and scope.stop - scope.start > 1:
                self.result_of.setdefault(scope.output, scope)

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

    def whole(self, inner: dict[int, Block]) -> Block:
        count = len(self.graph.rows)
        return Block(Scope("start", 1, count, 0, count - 1), inner)

    def repeated_blocks(self) -> dict[int, Block]:
        """The outermost uses of rules that hold layers and look like another use of their rule."""
        graph = self.graph
        layers = [0, *accumulate(bool(operator.layer) for operator in graph.operators)]
        if not layers[-1]:
            return {}
        # A likeness only nominates: blocks share a class only once their text is equal.
        sums = [0, *accumulate(map(self._likeness, range(len(graph.rows))))]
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
            if (
                counts[key] > 1
                and not only_wraps
                and height <= DEEPEST_BLOCK
                and self._sealed(scope)
            ):
                stack[first:] = [Block(scope, _by_start(inner), height)]
        return _by_start(stack)

    def _likeness(self, index: int) -> int:
        operator, _, arguments, shape = self.graph.rows[index]
        incoming = self.graph.incoming(index)
        texts = [operator.name, str(len(shape))]
        if operator.layer:
            texts.append(template(operator.layer, incoming, *arguments).template)
        if text := TORCH.text(operator):
            fields = operator.fields(incoming, *arguments)
            texts.append(template(text, incoming, *arguments).safe_substitute(fields))
        return crc32(" ".join(texts).encode())

    def _sealed(self, scope: Scope) -> bool:
        """Whether only its input flows in, which has a shape, and only its output flows out."""
        nodes = range(scope.start, scope.stop)
        sources = {each for node in nodes for each in self.graph.operands[node] if each < nodes[0]}
        escaping = [node for node in nodes if self.last_user[node] >= scope.stop]
        has_shape = bool(self.graph.shapes[scope.input] and self.graph.shapes[scope.output])
        return has_shape and sources == {scope.input} and escaping == [scope.output]


@lru_cache(maxsize=1024)
def stem(name: str) -> str:
    """A rule's name, fit to take a number. Python compares names in their NFKC form."""
    plain = re.sub(r"(_\d+)+$", "", unicodedata.normalize("NFKC", name)).strip("_")
    plain = re.sub(r"\W", "_", plain)[:LONGEST_NAME].rstrip("_")
    return plain if plain.isidentifier() else "rule"


def is_taken(name: str) -> bool:
    """Whether Python or the emitted file may already use a name."""
    return bool(_TAKEN.fullmatch(name)) or keyword.iskeyword(name) or hasattr(builtins, name)


def operator_name(operator: Operator) -> str:
    words = {SUBTRACT: "subtract", DIVIDE: "divide", INDEX: "pick"}
    return words.get(operator, operator.name)


def _by_start(blocks: list[Block]) -> dict[int, Block]:
    return {block.scope.start: block for block in blocks}


def _without_identities(graph: Graph, training: bool) -> Graph:
    builder = GraphBuilder(graph.shapes[0])
    same = [0]
    for index, (operator, operands, arguments, shape) in enumerate(graph.rows[1:], 1):
        lone = len(operands) == 1 and graph.shapes[operands[0]] == shape
        idle = operator in (SUM, PRODUCT, CONCAT) or (operator.training_only and not training)
        same.append(same[operands[0]] if lone and idle else index)
        builder.rows.append((operator, tuple(same[each] for each in operands), arguments, shape))
    builder.owners += graph.owners
    builder.scopes += [
        (rule, start, stop, same[source], same[result])
        for rule, start, stop, source, result in graph.scope_rows
    ]
    return builder.finish(same[-1])
