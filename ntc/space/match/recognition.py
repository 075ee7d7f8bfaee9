"""Reads a graph from its output backwards, as the blocks of a grammar could have built it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import networkx as nx

from ntc.grammar import expressions as ex
from ntc.ir import Feature, Graph
from ntc.ops import CONSTANT, INDEX, NEGATE, PRODUCT, SUM, WEIGHT, Operator, Shape
from ntc.space.genes import Role, is_own_group
from ntc.space.match.solving import (
    NO_PROMISES,
    Genes,
    NeedsShapeError,
    Promises,
    Scope,
    Solutions,
    Solver,
    agreed,
)

ANYTHING = -1
"""What flows into a block that ignores it, and what a block yields that nothing reads."""

Reading: TypeAlias = tuple[int, Promises, Genes]
"""One way in which a block yields a node: what flows in, what it takes for granted, and how."""


class Slot(NamedTuple):
    """A block in its scope: an argument, a stage or a branch."""

    expression: ex.Expression
    scope: Scope


class Recogniser:
    def __init__(self, solver: Solver, graph: Graph) -> None:
        self.solver = solver
        self.grammar = solver.grammar
        self.graph = graph
        self.offered: dict[int, dict[ex.Expression, None]] = defaultdict(dict)
        """For each node that was met, what the grammar could have put there."""
        self.accepted = {0}
        self.read = cache(self._read)
        self._nested = cache(self._nest)
        self._shared = _shared_ancestors(graph)

    def together(
        self, slots: Sequence[Slot], nodes: Sequence[int], any_order: bool
    ) -> Iterator[Any]:
        """Each way for the slots to yield the nodes from one input, with each slot's genes."""
        distinct = list(dict.fromkeys(slots))
        contexts = {(ANYTHING, NO_PROMISES): None}
        for slot, node in zip(slots, nodes, strict=True):
            offers = {
                key: None
                for one in (distinct if any_order else [slot])
                for key in self.read(one, node)
            }
            self.solver.spend(len(contexts) * len(offers) + len(distinct) * any_order)
            contexts = {
                (max(source, other), both): None
                for source, promises in contexts
                for other, others in offers
                if source == other or ANYTHING in (source, other)
                if (both := agreed(promises, others)) is not None
            }
        for source, promises in contexts:
            reading = cache(partial(self._within, source, promises))
            order: Sequence[int] | None = nodes
            if not all(map(reading, slots, nodes)):
                order = _assignment(slots, nodes, reading) if any_order else None
            chosen = [each for each in map(reading, slots, order or ()) if each]
            if order and self._are_separate(source, order, [each[0] for each in chosen]):
                yield source, promises, [genes for _, _, genes in chosen]

    def _read(self, slot: Slot, node: int) -> Solutions:
        if node == ANYTHING:
            return {(ANYTHING, NO_PROMISES): self.solver.undecided(slot.expression)}
        found: Solutions = {}
        for source, promises, genes in self._sized(partial(self._readings, *slot, node), node):
            found.setdefault((source, promises), genes)
        self.solver.spend(1 + len(found))
        return found

    def _sized(
        self, readings: Callable[[Shape | None], Iterator[Reading]], node: int
    ) -> list[Reading]:
        """What flows in is found last, so each shape is tried where a number depends on it."""
        try:
            return list(readings(None))
        except NeedsShapeError:
            shapes = self.graph.shapes
            return [
                reading
                for shape in dict.fromkeys(shapes[: node + 1])
                for reading in readings(shape)
                if reading[0] == ANYTHING or shapes[reading[0]] == shape
            ]

    def _readings(
        self, expression: ex.Expression, scope: Scope, node: int, shape: Shape | None
    ) -> Iterator[Reading]:
        solver = self.solver
        match expression:
            case ex.Incoming():
                yield node, NO_PROMISES, ()
            case ex.Local() if isinstance(argument := scope.env[expression.slot], Slot):
                yield from self._once(argument, argument, node)
            case _ if isinstance(expression, ex.Local) or not solver.is_block(expression):
                if self._offer(expression, node, CONSTANT):
                    ways = solver.yielding(expression, self.graph.arguments[node][0], scope, shape)
                    yield from self._accept(node, ANYTHING, ways)
            case ex.LetUse():
                body = self.grammar.lets[expression.name].body
                yield from self._once(expression.name, Slot(body, Scope()), node)
            case ex.Choice():
                for option, item in enumerate(expression.items):
                    if solver.nestings.allows(item, scope.nesting):
                        for key, genes in self.read(Slot(item, scope), node).items():
                            yield *key, (solver.gene(Role.DECISION, expression, option, genes),)
            case ex.Call():
                yield from self._call(expression, scope, node, shape)
            case ex.Series():
                yield from self._series([Slot(each, scope) for each in expression.items], node)
            case ex.Repeat():
                yield from self._copies(expression, scope, node, shape)
            case ex.Arithmetic():
                yield from _listed(self.read(Slot(self._nested(expression), scope), node))
            case ex.Merge():
                yield from self._merge(expression, scope, node, shape)
            case ex.Negate() if self._offer(expression, node, NEGATE):
                self.accepted.add(node)
                (operand,) = self.graph.operands[node]
                yield from _listed(self.read(Slot(expression.items[0], scope), operand))
            case ex.Weight() if self._offer(expression, node, WEIGHT):
                yield from self._accept(node, ANYTHING, {(None, NO_PROMISES): ()})
            case ex.Apply() if self._offer(expression, node, expression.operator):
                yield from self._apply(expression, scope, node)
            case ex.Pick() if self._offer(expression, node, INDEX):
                yield from self._pick(expression, scope, node)

    def _offer(self, expression: ex.Expression, node: int, operator: Operator) -> bool:
        self.offered[node][expression] = None
        return self.graph.operators[node] is operator

    def _accept(self, node: int, source: int, ways: Solutions) -> Iterator[Reading]:
        for (_, promises), genes in ways.items():
            self.accepted.add(node)
            yield source, promises, genes

    def _apply(self, apply: ex.Apply, scope: Scope, node: int) -> Iterator[Reading]:
        _, (source,), arguments, _ = self.graph.rows[node]
        given = dict(zip(apply.parameters, apply.items, strict=True))
        shape, parts = self.graph.shapes[source], []
        for parameter, wanted in zip(apply.operator.parameters, arguments, strict=True):
            if parameter.name in given:
                parts.append(self.solver.yielding(given[parameter.name], wanted, scope, shape))
            elif parameter.default != wanted:
                return
        yield from self._accept(node, source, self.solver.jointly(parts))

    def _pick(self, pick: ex.Pick, scope: Scope, node: int) -> Iterator[Reading]:
        _, (source,), (position,), _ = self.graph.rows[node]
        features: Sequence[Feature] = () if source else self.solver.signature.features
        spellings = [
            (position, None),
            *((f.name, f.lag) for f in features[position : position + 1]),
        ]
        for name, lag in spellings:
            if (lag is None) == (pick.lag is None):
                parts = [
                    self.solver.yielding(part, wanted, scope, self.graph.shapes[source])
                    for part, wanted in zip(pick.parts, (name, lag), strict=False)
                ]
                yield from self._accept(node, source, self.solver.jointly(parts))

    def _once(self, subject: Any, slot: Slot, node: int) -> Iterator[Reading]:
        for (source, promises), genes in self.read(slot, node).items():
            yield source, self.solver.promise(subject, genes, promises), ()

    def _call(
        self, call: ex.Call, scope: Scope, node: int, shape: Shape | None
    ) -> Iterator[Reading]:
        solver = self.solver
        blocks = {item: Slot(item, scope) for item in call.items if solver.is_block(item)}
        numbers = [solver.values(item, scope, shape) for item in call.items if item not in blocks]
        nesting = solver.nestings.entering(scope.nesting, call.name)
        for (values, promises), genes in solver.jointly(numbers).items():
            given = iter(values)
            env = tuple([blocks[item] if item in blocks else next(given) for item in call.items])
            body = Slot(self.grammar.rules[call.name].body, Scope(env, nesting))
            for (source, others), inside in self.read(body, node).items():
                if (both := agreed(promises, others)) is not None:
                    kept = dict(both)
                    groups = [
                        solver.gene(Role.GROUP, i, None, kept.pop(s, ())) for i, s in blocks.items()
                    ]
                    own = solver.gene(Role.CALL, call, None, inside)
                    yield source, frozenset(kept.items()), (*genes, own, *groups)

    def _series(
        self, stages: Sequence[Slot], node: int, repeat: ex.Repeat | None = None
    ) -> list[Reading]:
        found: Solutions = {(node, NO_PROMISES): ()}
        for stage in reversed(stages):
            self.solver.spend(len(found))
            found = {
                (source, both): (*(self._copy(repeat, genes) if repeat else genes), *later)
                for (middle, promises), later in found.items()
                for (source, others), genes in self.read(stage, middle).items()
                if (both := agreed(promises, others)) is not None
            }
            if not found:
                break
        return _listed(found)

    def _copies(
        self, repeat: ex.Repeat, scope: Scope, node: int, shape: Shape | None
    ) -> Iterator[Reading]:
        for (count, promises), genes in self.solver.counts(repeat, scope, shape).items():
            for source, others, copies in self._series(
                self._slots(repeat, scope, count), node, repeat
            ):
                if (both := agreed(promises, others)) is not None:
                    yield source, both, (*genes, self.solver.gene(Role.REPEAT, repeat, 0, copies))

    def _merge(
        self, merge: ex.Merge, scope: Scope, node: int, shape: Shape | None
    ) -> Iterator[Reading]:
        any_order = merge.operator in (SUM, PRODUCT)
        options = [(node,)] if any_order else []  # the sum of one branch is that branch
        if self._offer(merge, node, merge.operator):
            options.append(self.graph.operands[node])
        one: Solutions = {(1, NO_PROMISES): ()}
        counts = [
            self.solver.counts(item, scope, shape) if isinstance(item, ex.Repeat) else one
            for item in merge.items
        ]
        for nodes in options:
            for sizes, promises, counting in self._adding_up(counts, len(nodes)):
                self.accepted.update([node] if nodes != (node,) else [])
                items = zip(merge.items, sizes, strict=True)
                slots = [slot for item, size in items for slot in self._slots(item, scope, size)]
                for source, others, branches in self.together(slots, nodes, any_order):
                    if (both := agreed(promises, others)) is not None:
                        yield (
                            source,
                            both,
                            self._branch_genes(merge, sizes, counting, iter(branches)),
                        )

    def _adding_up(self, counts: Sequence[Solutions], total: int) -> list[Any]:
        """Each choice of a count for every item, with its genes, that gives `total` branches."""
        found: list[Any] = [((), NO_PROMISES, ())]
        for position, ways in enumerate(counts, 1):
            self.solver.spend(len(found) * len(ways))
            found = [
                ((*sizes, size), both, (*counting, genes))
                for sizes, promises, counting in found
                for (size, others), genes in ways.items()
                if (left := total - sum(sizes) - size) == 0 or (left > 0 and position < len(counts))
                if (both := agreed(promises, others)) is not None
            ]
        return found

    def _branch_genes(
        self,
        merge: ex.Merge,
        sizes: Sequence[int],
        counting: Sequence[Genes],
        branches: Iterator[Genes],
    ) -> Genes:
        genes: list[Any] = []
        for item, size, count in zip(merge.items, sizes, counting, strict=True):
            if isinstance(item, ex.Repeat):
                copies = [
                    gene for each in islice(branches, size) for gene in self._copy(item, each)
                ]
                genes += [*count, self.solver.gene(Role.REPEAT, item, 0, tuple(copies))]
            else:
                genes += next(branches)
        return tuple(genes)

    def _slots(self, item: ex.Expression, scope: Scope, count: int) -> list[Slot]:
        self.solver.spend(1 + count // 10)
        if not isinstance(item, ex.Repeat):
            return [Slot(item, scope)]
        if item.index is None:
            return [Slot(item.item, scope)] * count
        return [Slot(item.item, scope._replace(env=(*scope.env, i + 1))) for i in range(count)]

    def _copy(self, repeat: ex.Repeat, genes: Genes) -> Genes:
        if is_own_group(repeat.item):
            return genes
        return ((self.solver.kinds.of_copy(repeat), None, genes),)

    def _nest(self, chain: ex.Arithmetic) -> ex.Merge:
        """The merges that a chain of arithmetic on blocks builds."""
        span, items, symbols = chain.span, chain.items, chain.symbols
        first = max(
            1, next(place for place, item in enumerate(items) if self.solver.is_block(item))
        )
        operands = [
            ex.Arithmetic(span, items[:first], symbols[: first - 1]) if first > 1 else items[0]
        ]
        last = symbols[first - 1]
        for symbol, item in zip(symbols[first - 1 :], items[first:], strict=True):
            if len(operands) > 1 and (symbol != last or symbol in "-/"):
                operands = [ex.Merge(span, tuple(operands), ex.BLOCK_ARITHMETIC[last])]
            operands.append(item)
            last = symbol
        return ex.Merge(span, tuple(operands), ex.BLOCK_ARITHMETIC[last])

    def _within(self, source: int, promises: Promises, slot: Slot, node: int) -> Reading | None:
        """A reading that takes no more for granted, by preference one that reads the source."""
        readings = _listed(self.read(slot, node))
        fitting = [
            each for each in readings if each[0] in (source, ANYTHING) and each[1] <= promises
        ]
        return max(fitting, key=lambda reading: reading[0], default=None)

    def _are_separate(self, source: int, nodes: Sequence[int], sources: Sequence[int]) -> bool:
        """Branches share what flows in and nothing else: `e * e` is not `e -> x * x`."""
        taken = self._shared[source]
        for node, own_source in zip(nodes, sources, strict=True):
            built = self._shared[node] & ~self._shared[own_source]
            if built & taken:
                return False
            taken |= built
        return True


def _listed(found: Solutions) -> list[Reading]:
    return [(source, promises, genes) for (source, promises), genes in found.items()]


def _assignment(
    slots: Sequence[Slot], nodes: Sequence[int], reading: Callable[[Slot, int], Reading | None]
) -> list[int] | None:
    """For each slot a node of its own that it can yield."""
    size = len(slots)
    fits = nx.empty_graph(2 * size)
    fits.add_edges_from(
        (place, size + position)
        for place, slot in enumerate(slots)
        for position, node in enumerate(nodes)
        if reading(slot, node)
    )
    pairs = nx.bipartite.maximum_matching(fits, range(size))
    return [nodes[pairs[place] - size] for place in range(size)] if len(pairs) == 2 * size else None


def _shared_ancestors(graph: Graph) -> dict[int, int]:
    """For each node, a bit for each node that is used twice and feeds it or is it."""
    uses = graph.uses
    bits = {node: 1 << place for place, node in enumerate(n for n in uses if uses[n] > 1)}
    shared = {ANYTHING: 0}
    for node, operands in enumerate(graph.operands):
        shared[node] = bits.get(node, 0)
        for operand in operands:
            shared[node] |= shared[operand]
    return shared
