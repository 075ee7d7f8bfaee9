"""Reads a graph from its output backwards, as the blocks of a grammar could have built it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any

from ntc.grammar import expressions as ex
from ntc.grammar.analysis.evaluator import NOTHING, Closure, Place
from ntc.ir import Constant, Feature, Graph
from ntc.ops import (
    CONSTANT,
    COVARIATES,
    INDEX,
    NEGATE,
    POWER,
    PRODUCT,
    SUM,
    WEIGHT,
    WHOLE_POWER,
    Operator,
)
from ntc.space.derive.data_blocks import nodes_of
from ntc.space.genes import Role
from ntc.space.match.branches import ANYTHING, Branches, Reading, listed
from ntc.space.match.reuse import braces_readings, shared_reading
from ntc.space.match.solving import Genes, NeedsShapeError, Solutions, Solver


class Recogniser:
    def __init__(self, solver: Solver, graph: Graph) -> None:
        self.solver = solver
        self.grammar = solver.grammar
        self.agreed, self.gene, self.as_copy = solver.agreed, solver.gene, solver.kinds.as_copy
        self.graph = graph
        self.offered: dict[int, dict[ex.Expression, None]] = defaultdict(dict)
        """For each node that was met, what the grammar could have put there."""
        self.accepted = {0}
        self.read = cache(self._read)
        self._nested = cache(self._nest)
        self.branches = Branches(solver, graph, self.read)

    def _read(self, block: Closure, node: int) -> Solutions:
        if node == ANYTHING:
            return {(ANYTHING, NOTHING): self.solver.undecided(block.expression)}
        found: Solutions = {}
        for source, assumed, genes in self._sized(*block, node):
            found.setdefault((source, assumed), genes)
        self.solver.spend(1 + len(found))
        return found

    def _sized(self, expression: ex.Expression, place: Place, node: int) -> list[Reading]:
        """What flows in is found last, so each shape is tried where a number depends on it."""
        try:
            return list(self._readings(expression, place, node))
        except NeedsShapeError:
            shapes = self.graph.shapes
            return [
                reading
                for shape in dict.fromkeys(shapes[: node + 1])
                for reading in self._readings(expression, place.given(shape), node)
                if reading[0] == ANYTHING or shapes[reading[0]] == shape
            ]

    def _readings(self, expression: ex.Expression, place: Place, node: int) -> Iterator[Reading]:
        solver = self.solver
        match expression:
            case ex.Incoming():
                yield node, NOTHING, ()
            case ex.Local() if isinstance(argument := place.env[expression.slot], Closure):
                yield from self._once(argument, argument, node)
            case ex.NamedValue() if solver.is_block(expression):
                yield ANYTHING, frozenset([(place.env[expression.slot], (node,))]), ()
            case ex.Braces() if solver.is_block(expression):
                yield from braces_readings(self.branches, expression, place, node)
            case ex.Repeat():
                yield from self._copies(expression, place, node)
            case ex.Merge():
                yield from self._merge(expression, place, node)
            case _ if isinstance(expression, ex.Local) or not solver.is_block(expression):
                if self._offer(expression, node, CONSTANT):
                    wanted = {expression: self.graph.arguments[node][0]}
                    yield from self._accept(node, ANYTHING, wanted, place)
            case ex.LetUse():
                let = self.grammar.lets[expression.name]
                for reading in self._once(let.name, Closure(let.body, Place()), node):
                    yield (
                        shared_reading(self.graph, let.name, node, reading)
                        if let.is_shared
                        else reading
                    )
            case ex.Choice():
                for option, item in solver.nestings.open_options(expression, place.nesting):
                    for key, genes in self.read(place.closure(item), node).items():
                        yield *key, (self.gene(Role.DECISION, expression, option, genes),)
            case ex.Call():
                yield from self._call(expression, place, node)
            case ex.Series():
                yield from self._series([place.closure(each) for each in expression.items], node)
            case ex.Arithmetic():
                yield from listed(self.read(place.closure(self._nested(expression)), node))
            case ex.Negate() if self._offer(expression, node, NEGATE):
                self.accepted.add(node)
                (operand,) = self.graph.operands[node]
                yield from listed(self.read(place.closure(expression.items[0]), operand))
            case ex.Weight() if self._offer(expression, node, WEIGHT):
                yield from self._accept(node, ANYTHING, {}, place)
            case ex.Constant() if self._offer(expression, node, WEIGHT):
                yield from self._constant(expression, place, node)
            case ex.Apply() if self._offer(expression, node, expression.operator):
                yield from self._apply(expression, place, node)
            case ex.DataBlock():
                yield from self._data_block(expression, place, node)
            case ex.Pick() if self._offer(expression, node, INDEX):
                yield from self._pick(expression, place, node)

    def _offer(self, expression: ex.Expression, node: int, operator: Operator) -> bool:
        self.offered[node][expression] = None
        found = self.graph.operators[node]
        return found is operator or (found is WHOLE_POWER and operator is POWER)

    def _accept(self, node: int, source: int, wanted: Any, place: Place) -> Iterator[Reading]:
        """The readings of a node whose operator fits, if its arguments can be as `wanted`."""
        for (_, assumed), genes in self.solver.yielding(wanted, place).items():
            self.accepted.add(node)
            yield source, assumed, genes

    def _apply(self, apply: ex.Apply, place: Place, node: int) -> Iterator[Reading]:
        _, (source,), arguments, _ = self.graph.rows[node]
        given, wanted = apply.given, {}
        for parameter, value in zip(apply.operator.parameters, arguments, strict=True):
            if parameter.name in given:
                wanted[given[parameter.name]] = value
            elif parameter.default != value:
                return
        yield from self._accept(node, source, wanted, place.given(self.graph.shapes[source]))

    def _data_block(self, block: ex.DataBlock, place: Place, node: int) -> Iterator[Reading]:
        self.offered[node][block] = None
        for (values, assumed), genes in self.solver.jointly(block.items, place).items():
            if nodes := nodes_of(self.solver.signature, block, values, self.graph, node):
                self.accepted.update(nodes)
                yield ANYTHING, assumed, genes

    def _pick(self, pick: ex.Pick, place: Place, node: int) -> Iterator[Reading]:
        _, (source,), (position,), _ = self.graph.rows[node]
        features: Sequence[Feature] = () if source else self.solver.signature.features
        if self.graph.operators[source] is COVARIATES:
            features = self.solver.signature.covariates
        named = [(each.name, each.lag) for each in features[position : position + 1]]
        here = place.given(self.graph.shapes[source])
        for name, lag in [(position, None), *named]:
            if (lag is None) == (pick.lag is None):
                wanted = dict(zip(pick.parts, (name, lag), strict=False))
                yield from self._accept(node, source, wanted, here)

    def _once(self, subject: Any, block: Closure, node: int) -> Iterator[Reading]:
        for (source, assumed), genes in self.read(block, node).items():
            yield source, self.solver.assuming(subject, genes, assumed), ()

    def _constant(self, constant: ex.Constant, place: Place, node: int) -> Iterator[Reading]:
        """Its name does not matter, but its start and its bounds do."""
        found = self.graph.constants.get(node, Constant(""))
        wanted = {name: getattr(found, name) for name in constant.parameters}
        if found == Constant(found.name, **wanted):
            values = dict(zip(constant.items, wanted.values(), strict=True))
            yield from self._accept(node, ANYTHING, values, place)

    def _call(self, call: ex.Call, place: Place, node: int) -> Iterator[Reading]:
        solver = self.solver
        nesting = solver.nestings.entering(place.nesting, call.name)
        for (env, assumed), genes in solver.arguments(call, place).items():
            passed = [place.closure(item) for item in call.items if solver.is_block(item)]
            body = Closure(self.grammar.rules[call.name].body, Place(env, nesting))
            for (source, others), inside in self.read(body, node).items():
                if (both := self.agreed(assumed, others)) is not None:
                    kept = dict(both)
                    groups = [
                        self.gene(Role.GROUP, one[0], None, kept.pop(one, ())) for one in passed
                    ]
                    own = self.gene(Role.CALL, call, None, inside)
                    yield source, frozenset(kept.items()), (*genes, own, *groups)

    def _series(
        self, stages: Sequence[Closure], node: int, repeat: ex.Repeat | None = None
    ) -> list[Reading]:
        found: Solutions = {(node, NOTHING): ()}
        for stage in reversed(stages):
            self.solver.spend(len(found))
            found = {
                (source, both): (*(self.as_copy(repeat, genes) if repeat else genes), *later)
                for (middle, assumed), later in found.items()
                for (source, others), genes in self.read(stage, middle).items()
                if (both := self.agreed(assumed, others)) is not None
            }
            if not found:
                break
        return listed(found)

    def _copies(self, repeat: ex.Repeat, place: Place, node: int) -> Iterator[Reading]:
        for (count, assumed), genes in self.solver.counts(repeat, place).items():
            stages = self._closures(repeat, place, count)
            for source, others, copies in self._series(stages, node, repeat):
                if (both := self.agreed(assumed, others)) is not None:
                    yield source, both, (*genes, self.gene(Role.REPEAT, repeat, 0, copies))

    def _merge(self, merge: ex.Merge, place: Place, node: int) -> Iterator[Reading]:
        any_order = merge.operator in (SUM, PRODUCT)
        options = [(node,)] if any_order else []  # the sum of one branch is that branch
        if self._offer(merge, node, merge.operator):
            options.append(self.graph.operands[node])
        one: Solutions = {(1, NOTHING): ()}
        counts = [
            self.solver.counts(item, place) if isinstance(item, ex.Repeat) else one
            for item in merge.items
        ]
        for nodes in options:
            for sizes, assumed, counting in self._adding_up(counts, len(nodes)):
                self.accepted.update([node] if nodes != (node,) else [])
                items = zip(merge.items, sizes, strict=True)
                blocks = [one for item, size in items for one in self._closures(item, place, size)]
                for source, others, branches in self.branches.together(blocks, nodes, any_order):
                    if (both := self.agreed(assumed, others)) is not None:
                        genes = self._branch_genes(merge, sizes, counting, iter(branches))
                        yield source, both, genes

    def _adding_up(self, counts: Sequence[Solutions], total: int) -> list[Any]:
        """Each choice of a count for every item, with its genes, that gives `total` branches."""
        found: list[Any] = [((), NOTHING, ())]
        for position, ways in enumerate(counts, 1):
            self.solver.spend(len(found) * len(ways))
            found = [
                ((*sizes, size), both, (*counting, genes))
                for sizes, assumed, counting in found
                for (size, others), genes in ways.items()
                if (left := total - sum(sizes) - size) == 0 or (left > 0 and position < len(counts))
                if (both := self.agreed(assumed, others)) is not None
            ]
        return found

    def _branch_genes(
        self, merge: ex.Merge, sizes: Sequence[int], counting: Sequence[Genes], branches: Any
    ) -> Genes:
        genes: list[Any] = []
        for item, size, count in zip(merge.items, sizes, counting, strict=True):
            if isinstance(item, ex.Repeat):
                copies = [
                    gene for one in islice(branches, size) for gene in self.as_copy(item, one)
                ]
                genes += [*count, self.gene(Role.REPEAT, item, 0, tuple(copies))]
            else:
                genes += next(branches)
        return tuple(genes)

    def _closures(self, item: ex.Expression, place: Place, count: int) -> list[Closure]:
        self.solver.spend(1 + count // 10)
        if not isinstance(item, ex.Repeat):
            return [place.closure(item)]
        if item.index is None:
            return [place.closure(item.item)] * count
        return [place._replace(env=(*place.env, i + 1)).closure(item.item) for i in range(count)]

    def _nest(self, chain: ex.Arithmetic) -> ex.Expression:
        """The merges that a chain of arithmetic on blocks builds."""
        chain = self.grammar.with_numbers_grouped(chain)
        merge = chain.items[0]
        for symbol, i, stop in chain.joins():
            merge = ex.Merge(chain.span, (merge, *chain.items[i:stop]), ex.BLOCK_ARITHMETIC[symbol])
        return merge
