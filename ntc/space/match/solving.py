"""Works backwards from a number to the decisions that yield it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from ntc.diagnostics import InputError
from ntc.grammar import constraints
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.recursion import Nesting, Nestings, may_be_zero
from ntc.grammar.definitions import START
from ntc.ops import Shape
from ntc.space.derive.compiler import Program
from ntc.space.genes import Gene, Role

STEPS = 1_000_000

Genes: TypeAlias = tuple[Gene, ...]
Promises: TypeAlias = frozenset[tuple[Hashable, Any]]
"""How each thing that is decided once must have been decided: a `let`, or an argument's block."""

Solutions: TypeAlias = dict[tuple[Any, Promises], Genes]
"""For each result and what it takes for granted, one way to get it."""

NO_PROMISES: Promises = frozenset()


class Scope(NamedTuple):
    env: tuple[Any, ...] = ()
    nesting: Nesting = ()


class NeedsShapeError(Exception):
    """A number depends on what flows in, which was not given."""


class Solver:
    """`loose` promises need not be kept, which tells whether they stand in the way."""

    def __init__(self, program: Program, nestings: Nestings, loose: Hashable = None) -> None:
        self.grammar = program.grammar
        self.start = ex.Call(self.grammar.start.span, (), START, ())
        self.kinds = program.kinds
        self.signature = program.signature
        self.nestings = nestings
        self.loose = loose
        self.steps_left = STEPS
        self.values = cache(self._values)
        self._by_value = cache(self._index)

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise InputError("the grammar has too many ways to come near this architecture")

    def is_block(self, expression: ex.Expression) -> bool:
        if expression is self.start or isinstance(expression, ex.Merge | ex.Repeat):
            return True
        return self.grammar.kinds.get(expression) == "block"

    def promise(self, subject: Hashable, decided: Any, others: Promises) -> Promises:
        is_loose = self.loose in (subject, type(subject))
        return others if is_loose else others | {(subject, decided)}

    def yielding(
        self, expression: ex.Expression, wanted: Any, scope: Scope, shape: Shape | None
    ) -> Solutions:
        """The ways to a value as a graph holds it, where fractions are floats."""
        return self._by_value(expression, scope, shape).get(wanted, {})

    def jointly(self, parts: Iterable[Solutions]) -> Solutions:
        """Tuples of a result from each part, where their promises agree."""
        found: Solutions = {((), NO_PROMISES): ()}
        for part in parts:
            self.spend(len(found) * len(part))
            found = {
                ((*values, value), both): (*genes, *more)
                for (values, promises), genes in found.items()
                for (value, others), more in part.items()
                if (both := agreed(promises, others)) is not None
            }
        return found

    def counts(self, repeat: ex.Repeat, scope: Scope, shape: Shape | None) -> Solutions:
        """A range's own decision is left out: the gene of the repeat holds it."""
        if may_be_zero(repeat.count) and not self.nestings.allows(repeat.item, scope.nesting):
            return {(0, NO_PROMISES): ()}
        own = isinstance(repeat.count, ex.Range)
        counts = self.values(repeat.count, scope, shape).items()
        return {key: genes[:-1] if own else genes for key, genes in counts if type(key[0]) is int}

    def undecided(self, expression: ex.Expression) -> Genes:
        """Genes that leave an expression to be drawn, so that it takes none of its neighbours'."""
        match expression:
            case ex.Choice():
                return (self.gene(Role.DECISION, expression),)
            case ex.Repeat():
                own = isinstance(expression.count, ex.Range)
                count = self.undecided(expression.count)
                return (*(count[:-1] if own else count), self.gene(Role.REPEAT, expression))
        is_call = isinstance(expression, ex.Call)
        genes = [
            (self.gene(Role.GROUP, each),)
            if is_call and self.is_block(each)
            else self.undecided(each)
            for each in expression.parts
        ]
        if is_call or isinstance(expression, ex.Range):
            genes.append((self.gene(Role.CALL if is_call else Role.DECISION, expression),))
        return tuple(gene for each in genes for gene in each)

    def gene(self, role: Role, of: ex.Expression, value: Any = None, inside: Genes = ()) -> Gene:
        return self.kinds.of(role, of), value, inside

    def _values(self, expression: ex.Expression, scope: Scope, shape: Shape | None) -> Solutions:
        found: Solutions = {}
        for value, promises, genes in self._cases(expression, scope, shape):
            self.spend(1)
            found.setdefault((value, promises), genes)
        return found

    def _cases(
        self, expression: ex.Expression, scope: Scope, shape: Shape | None
    ) -> Iterable[tuple[Any, Promises, Genes]]:
        match expression:
            case ex.Literal():
                yield expression.value, NO_PROMISES, ()
            case ex.Local():
                yield scope.env[expression.slot], NO_PROMISES, ()
            case ex.Size(name="inputs"):
                yield self.signature.input[0], NO_PROMISES, ()
            case ex.Size(name="outputs"):
                yield self.signature.outputs, NO_PROMISES, ()
            case ex.Size():
                if shape is None:
                    raise NeedsShapeError
                with suppress(constraints.RejectionError):
                    yield constraints.incoming_size(expression, shape), NO_PROMISES, ()
            case ex.LetUse():
                body = self.grammar.lets[expression.name].body
                values = self.values(body, Scope(), self.signature.input)
                for (value, promises), genes in values.items():
                    yield value, self.promise(expression.name, genes, promises), ()
            case ex.Choice():
                for option, item in enumerate(expression.items):
                    if self.nestings.allows(item, scope.nesting):
                        for (value, promises), genes in self.values(item, scope, shape).items():
                            yield (
                                value,
                                promises,
                                (self.gene(Role.DECISION, expression, option, genes),),
                            )
            case _:
                parts = [self.values(part, scope, shape) for part in expression.parts]
                for (operands, promises), genes in self.jointly(parts).items():
                    with suppress(constraints.RejectionError):
                        for value, others, more in self._from(expression, operands, scope, shape):
                            if (both := agreed(promises, others)) is not None:
                                yield value, both, (*genes, *more)

    def _from(
        self,
        expression: ex.Expression,
        operands: tuple[Any, ...],
        scope: Scope,
        shape: Shape | None,
    ) -> Iterable[tuple[Any, Promises, Genes]]:
        if isinstance(expression, ex.Range):
            for value in constraints.range_of(expression, operands):
                yield value, NO_PROMISES, (self.gene(Role.DECISION, expression, value),)
        elif isinstance(expression, ex.Call):
            inner = Scope(operands, self.nestings.entering(scope.nesting, expression.name))
            body = self.grammar.rules[expression.name].body
            for (value, promises), genes in self.values(body, inner, shape).items():
                yield value, promises, (self.gene(Role.CALL, expression, None, genes),)
        else:
            yield constraints.computed(expression, operands), NO_PROMISES, ()

    def _index(
        self, expression: ex.Expression, scope: Scope, shape: Shape | None
    ) -> dict[Any, Solutions]:
        index: dict[Any, Solutions] = defaultdict(dict)
        for (value, promises), genes in self.values(expression, scope, shape).items():
            index[value if isinstance(value, str) else float(value)][value, promises] = genes
        return index


def agreed(first: Promises, second: Promises) -> Promises | None:
    if not first or not second:
        return first or second
    both = first | second
    return both if len(dict(both)) == len(both) else None
