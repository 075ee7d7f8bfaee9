"""Works backwards from a number to the decisions that yield it."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import cache, partial
from operator import add
from typing import Any, TypeAlias

from ntc.diagnostics import InputError
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.evaluator import Assumptions, Evaluator, Place, Results
from ntc.grammar.analysis.recursion import Nestings
from ntc.grammar.constraints import range_of
from ntc.ops import Shape
from ntc.space.derive.compiler import Program
from ntc.space.genes import Gene, Role

STEPS = 1_000_000

Genes: TypeAlias = tuple[Gene, ...]
Solutions: TypeAlias = Results[Genes]
"""One way to each result. An assumption pairs a `let` or an argument with the genes it needs."""


class NeedsShapeError(Exception):
    """A number depends on what flows in, which was not given."""


class Solver(Evaluator[Genes]):
    """What is `loose` may differ from use to use, which tells whether it stands in the way."""

    no_decision = ()
    both, either = staticmethod(add), staticmethod(lambda first, _: first)

    def __init__(self, program: Program, nestings: Nestings, loose: Hashable = None) -> None:
        super().__init__(nestings, program.sizes, STEPS)
        self.signature = program.signature
        self.kinds, self.gene = program.kinds, program.kinds.gene
        self.loose = loose
        self._known: dict[tuple[ex.Expression, Place], Solutions] = {}
        self._by_value = cache(self._index)

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        self.is_late()

    def is_late(self) -> bool:
        if self.steps_left < 0:
            raise InputError("the grammar has too many ways to come near this architecture")
        return False

    def assuming(self, subject: Hashable, decided: Genes, others: Assumptions) -> Assumptions:
        is_loose = self.loose in (subject, type(subject))
        return others if is_loose else others | {(subject, decided)}

    def agreed(self, first: Assumptions, second: Assumptions) -> Assumptions | None:
        if not first or not second:
            return first or second
        both = first | second
        return both if len(dict(both)) == len(both) else None

    def yielding(self, wanted: Mapping[ex.Expression, Any], place: Place) -> Solutions:
        """The ways for each expression to yield its value. As in a graph, fractions are floats."""
        return self.jointly(
            wanted, place, lambda item, place: self._by_value(item, place).get(wanted[item], {})
        )

    def evaluate(self, expression: ex.Expression, place: Place) -> Solutions:
        if (expression, place) not in self._known:
            found = super().evaluate(expression, place).items()
            self.spend(0 if isinstance(expression, ex.Range) else len(found))  # it has paid
            self._known[expression, place] = {key: way for key, way in found if key[0] is not None}
        return self._known[expression, place]

    def let(self, use: ex.LetUse, place: Place) -> Solutions:
        body = self.grammar.lets[use.name].body
        found = self.evaluate(body, Place(incoming=self.signature.input)).items()
        return {(value, self.assuming(use.name, way, lets)): () for (value, lets), way in found}

    def choice(self, choice: ex.Choice, place: Place) -> Solutions:
        return self.gathered(
            (key, (self.gene(Role.DECISION, choice, option, genes),))
            for option, item in self.nestings.open_options(choice, place.nesting)
            for key, genes in self.evaluate(item, place).items()
        )

    def from_range(self, expression: ex.Range, ends: Solutions) -> Solutions:
        return self.gathered(
            ((value, assumed), (*genes, self.gene(Role.DECISION, expression, value)))
            for (values, assumed), genes in self.mapped(ends, partial(range_of, expression)).items()
            for value in self.affordable(values or ())
        )

    def call(self, call: ex.Call, place: Place) -> Solutions:
        def enter(env: tuple[Any, ...], _: Assumptions) -> Solutions:
            inner = Place(env, self.nestings.entering(place.nesting, call.name), place.incoming)
            found = self.evaluate(self.grammar.rules[call.name].body, inner).items()
            return {key: (self.gene(Role.CALL, call, None, genes),) for key, genes in found}

        return self.then(self.arguments(call, place), enter)

    def counts(self, repeat: ex.Repeat, place: Place) -> Solutions:
        """A range's own decision is left out: the gene of the repeat holds it."""
        own = isinstance(repeat.count, ex.Range)
        counts = super().counts(repeat, place).items()
        return {key: genes[:-1] if own else genes for key, genes in counts if key[0] is not None}

    def shape_of(self, incoming: Shape | None) -> Shape:
        if incoming is None:
            raise NeedsShapeError
        return incoming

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

    def _index(self, expression: ex.Expression, place: Place) -> dict[Any, Solutions]:
        index: dict[Any, Solutions] = defaultdict(dict)
        for (value, assumed), genes in self.evaluate(expression, place).items():
            index[value if isinstance(value, str) else float(value)][value, assumed] = genes
        return index
