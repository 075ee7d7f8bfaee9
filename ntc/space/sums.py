"""Outputs that are sums of terms, as genes that can be lowered and edited one output at a time.

A grammar has them where each output is a rule such as `output = sum(link{1..9}, w)`, and each
term begins with its weight, as `link = w * (x[0] | unit)` does. Terms can be added to any sum of
that form, however deep. A choice such as `w | sum(link{1..3}, w)` is a weight that can become one.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from random import Random
from typing import NamedTuple

from ntc.grammar import expressions as ex
from ntc.grammar.constraints import RejectionError
from ntc.ir import Graph
from ntc.ops import CONCAT, CONSTANT, SUM
from ntc.space.breeding import Point, replaced
from ntc.space.derive.walk import FrugalWalk, Walk
from ntc.space.genes import CAN_GROW, CAN_SHRINK, Gene, Role
from ntc.space.space import Candidate, Space

_DRAWN_TERMS = 90  # of the derivation, which ends the draw of a large one early


class Lowered(NamedTuple):
    genes: list[Gene]
    graph: Graph
    """It has an output for each gene."""
    tags: list[int]
    """For each of `graph.owners`."""


class Opening(NamedTuple):
    """Where a term can be added. It then acts on the output as the weight `tag` does."""

    point: Point
    tag: int
    depth: int
    """How many terms it is inside."""


class Term(NamedTuple):
    without: Point
    rest: Gene
    """What takes the place of the gene at that point, once the term is gone."""
    factors: list[int]
    """The tags of the weights that the term is proportional to."""
    tags: list[int]


@lru_cache(1)
def sums_of(space: Space) -> "Sums | None":
    """None where the grammar's outputs are not such sums, or its `let`s have choices."""
    program, grammar = space.program, space.grammar
    if not all(program.is_fixed(let.body) for let in grammar.lets.values()):
        return None
    calls = [each for each in ex.walk(grammar.start.body) if isinstance(each, ex.Call)]
    for call in (program.start_call, *calls):
        if not call.items and (repeat := _repeat_in(grammar.rules[call.name].body)):
            return Sums(space, call, repeat)
    return None


def _repeat_in(expression: ex.Expression) -> ex.Repeat | None:
    match expression:
        case ex.Merge(items=[ex.Repeat(item=ex.Call(items=[])) as repeat, ex.Weight()]):
            return repeat if expression.operator is SUM else None
    return None


class Sums:
    def __init__(self, space: Space, output: ex.Call, repeat: ex.Repeat) -> None:
        self.space, self.program = space, space.program
        kinds = self.kinds = space.program.kinds
        self._output_kind = kinds.of(Role.CALL, output)
        self._repeat_kind = kinds.of(Role.REPEAT, repeat)
        self._output, self._term = map(self.program.block, (output, repeat.item))
        walk = self.program.start_walk(Random(0))
        self._lets = self.program.bind_lets(walk, [], [])
        self._gates: dict[int, tuple[int, int]] = {}
        """By the kind of a choice, its options of a weight and of a sum."""
        for choice in space.grammar.sites:
            items = choice.items if isinstance(choice, ex.Choice) else ()
            plain = [at for at, item in enumerate(items) if isinstance(item, ex.Weight)]
            summed = [
                at
                for at, item in enumerate(items)
                if (own := _repeat_in(item)) and kinds.of(Role.REPEAT, own) == self._repeat_kind
            ]
            if plain and summed:
                self._gates[kinds.of(Role.DECISION, choice)] = plain[0], summed[0]

    def outputs(self, root: Gene) -> list[Point]:
        """In order. One that is a fixed number has none."""

        def inside(point: Point) -> Iterator[Point]:
            if point[0][0] == self._output_kind:
                yield point
            else:
                for position, gene in enumerate(point[0][2]):
                    yield from inside((gene, point, position))

        return list(inside((root, None, 0)))

    def covers(self, candidate: Candidate) -> bool:
        """Whether its outputs are such sums and nothing else, after any that are fixed numbers."""
        graph, points = candidate.graph, self.outputs(candidate.derivation.root)
        fixed = len(graph.operands[-1]) - len(points)
        if fixed < 0 or any(graph.operators[n] is not CONSTANT for n in graph.operands[-1][:fixed]):
            return False
        nodes = sum(len(self.lowered(point[0], 0).graph.rows) - 2 for point in points)
        return bool(points) and nodes + fixed + 2 == len(graph.rows)

    def with_outputs(self, root: Gene, genes: Sequence[Gene], next_tag: int) -> Gene:
        for place, gene in enumerate(genes):
            root = replaced(self.outputs(root)[place], gene)
        return root[0], next_tag, root[2]

    def lowered(self, output: Gene, next_tag: int) -> Lowered:
        """What did not fit its place is drawn afresh, and has tags from `next_tag` on."""
        walk = self._walk(Walk, Random(0))
        walk.next_tag = next_tag
        genes: list[Gene] = []
        node = self._output(walk, 0, (), [output], genes)
        return Lowered(genes, walk.finish(walk.merge(CONCAT, (node,))), walk.tags)

    def drawn_terms(self, rng: Random, count: int) -> Iterator[tuple[Gene, int, Hashable]]:
        """Small ones, of `count` draws, each with its number of weights and its nodes."""
        for _ in range(count):
            walk, genes = self._walk(FrugalWalk, rng), list[Gene]()
            walk.terms_left = _DRAWN_TERMS
            with suppress(RejectionError):
                self._term(walk, 0, (), [], genes)
                yield genes[0], len(walk.tags), tuple(walk.rows)

    def side_by_side(self, terms: list[Gene]) -> Lowered:
        """The terms' tags count from 0 in each, as they were drawn."""
        walk, genes = self._walk(Walk, Random(0)), list[Gene]()
        nodes = tuple(self._term(walk, 0, (), [term], genes) for term in terms)
        return Lowered(genes, walk.finish(walk.merge(CONCAT, nodes)), walk.tags)

    def added(self, opening: Opening, term: Gene, next_tag: int) -> tuple[Gene, dict[int, int]]:
        """The output with the term, and for each new tag the one that the term had."""
        tags: dict[int, int] = {}
        term = self.space.moves.retagged(term, next_tag, tags)
        kind, value, inside = opening.point[0]
        if kind == self._repeat_kind:
            return replaced(opening.point, (kind, value, (*inside, term))), tags
        gate = kind, self._gates[kind][1], ((self._repeat_kind, 0, (term,)), *inside)
        return replaced(opening.point, gate), tags

    def parts(self, output: Gene) -> tuple[list[Opening], list[Term]]:
        """Where terms can be added, and those that can be removed."""
        openings: list[Opening] = []
        terms: list[Term] = []
        roles, tags = self.kinds.roles, list[int]()

        def visit(point: Point, depth: int) -> None:
            kind, value, inside = point[0]
            if roles[kind] is Role.WEIGHT:
                tags.append(value)
            elif (gate := self._gates.get(kind)) and value == gate[0]:
                openings.append(Opening(point, inside[0][1], depth))
            for position, gene in enumerate(inside):
                here, after = (gene, point, position), inside[position + 1 : position + 2]
                if gene[0] == self._repeat_kind and after and roles[after[0][0]] is Role.WEIGHT:
                    visit_sum(here, point, after[0], depth)
                else:
                    visit(here, depth)

        def visit_sum(point: Point, outer: Point, bias: Gene, depth: int) -> None:
            kind, flags, copies = point[0]
            if flags & CAN_GROW:
                openings.append(Opening(point, bias[1], depth))
            for position, copy in enumerate(copies):
                first = len(tags)
                visit((copy, point, position), depth + 1)
                own = self.factors(copy), tags[first:]
                if flags & CAN_SHRINK:
                    rest = kind, flags, copies[:position] + copies[position + 1 :]
                    terms.append(Term(point, rest, *own))
                elif len(copies) == 1 and (gate := self._gates.get(outer[0][0])):
                    terms.append(Term(outer, (outer[0][0], gate[0], (bias,)), *own))

        visit((output, None, 0), 0)
        return openings, terms

    def factors(self, gene: Gene) -> list[int]:
        """The tags of the weights that a term is proportional to."""
        kind, value, inside = gene
        if self.kinds.roles[kind] is Role.WEIGHT:
            return [value]
        if inside and inside[0][0] == self._repeat_kind:
            return [tag for each in (*inside[0][2], *inside[1:2]) for tag in self.factors(each)]
        return self.factors(inside[0]) if inside else []

    def _walk(self, kind: type[Walk], rng: Random) -> Walk:
        walk = kind(self.space.signature.input, self.program.depths.root, rng, self._lets)
        walk.lets = self._lets
        return walk
