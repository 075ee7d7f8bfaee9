"""Works out all the values that a number can take, over all derivations.

Checking, counting and matching each subclass `Evaluator`. They differ in what they record of the
decisions behind a value: which alternatives, how many ways, or the genes of one way.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import partial
from itertools import count
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from ntc.diagnostics import Diagnostic
from ntc.grammar import constraints
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.recursion import Nesting, Nestings, may_be_zero
from ntc.grammar.numbers import Number
from ntc.ops import Shape

Record = TypeVar("Record")

Assumptions: TypeAlias = frozenset[Any]
"""What a value takes for granted of the things that are decided once: `let`s and arguments."""
Results: TypeAlias = dict[tuple[Any, Assumptions], Record]
"""A record for each value and its assumptions. A value that is not known is None."""

NOTHING: Assumptions = frozenset()


class Place(NamedTuple):
    """Where an expression is evaluated. `env` has the values of the locals, by slot."""

    env: tuple[Any, ...] = ()
    nesting: Nesting = ()
    incoming: Any = None
    assumed: Assumptions = NOTHING

    def given(self, incoming: Any) -> "Place":
        return Place(self.env, self.nesting, incoming, self.assumed)

    def closure(self, block: ex.Expression) -> "Closure":
        return Closure(block, Place(self.env, self.nesting))


class Closure(NamedTuple):
    """A block, such as an argument, with the place where it is written."""

    expression: ex.Expression
    place: Place


class Evaluator(ABC, Generic[Record]):
    no_decision: Record
    both: Callable[[Record, Record], Record]
    """The record of making these decisions and then those."""
    either: Callable[[Record, Record], Record]
    """The record of two ways to one value."""

    def __init__(self, nestings: Nestings, sizes: Mapping[str, Number], steps: int) -> None:
        self.grammar = nestings.uses.grammar
        self.is_block = self.grammar.is_block
        self.nestings = nestings
        self.sizes = sizes
        self.steps_left = steps
        self.is_complete = True
        """Whether no result was left out."""

    @abstractmethod
    def let(self, use: ex.LetUse, place: Place) -> Results[Record]: ...

    @abstractmethod
    def choice(self, choice: ex.Choice, place: Place) -> Results[Record]: ...

    @abstractmethod
    def from_range(self, expression: ex.Range, ends: Results[Record]) -> Results[Record]: ...

    @abstractmethod
    def call(self, call: ex.Call, place: Place) -> Results[Record]: ...

    def evaluate(self, expression: ex.Expression, place: Place) -> Results[Record]:
        match expression:
            case ex.Literal():
                return self.only(expression.value, place)
            case ex.LetUse():
                return self.let(expression, place)
            case ex.Arithmetic() | ex.Function() | ex.Negate():
                operands = self.jointly(expression.items, place)
                return self.mapped(operands, on_numbers(constraints.computed, expression))
            case ex.Local():
                return self.only(place.env[expression.slot], place)
            case ex.Call():
                return self.call(expression, place)
            case ex.Choice():
                return self.choice(expression, place)
            case ex.Range():
                return self.from_range(expression, self.jointly(expression.items, place))
            case ex.Size() if expression.name not in ex.INCOMING_SIZES:
                return self.only(self.sizes.get(expression.name), place)
            case ex.Size() if (shape := self.shape_of(place.incoming)) is not None:
                size = partial(constraints.incoming_size, expression)
                return self.mapped(self.only(shape, place), size)
            case ex.Braces():
                return self.braces(expression, place)
        return self.only(None, place)

    def braces(self, braces: ex.Braces, place: Place) -> Results[Record]:
        """Each named value joins the locals. That of a block is its shape, where one is known."""

        def step(item: ex.Expression, env: tuple[Any, ...], assumed: Assumptions) -> Any:
            if next(tries) and self.is_late():
                return {}
            found = self.evaluate(item, Place(env, place.nesting, place.incoming, assumed))
            return found if item is braces.items[-1] else self.mapped(found, lambda v: (*env, v))

        results = self.only(place.env, place)
        for item in braces.items:
            tries = count()
            results = self.then(results, partial(step, item))
        return results

    def counts(self, repeat: ex.Repeat, place: Place) -> Results[Record]:
        """Where the depth bounds leave no room for a copy, an optional repeat has none."""
        if may_be_zero(repeat.count) and not self.nestings.allows(repeat.item, place.nesting):
            return self.only(0, place)
        check = on_number(partial(constraints.checked_count, repeat))
        return self.mapped(self.evaluate(repeat.count, place), check)

    def arguments(self, call: ex.Call, place: Place) -> Results[Record]:
        """Each `env` that the rule can be entered with. A block in it is a `Closure`."""
        numbers = [item for item in call.items if not self.is_block(item)]
        found = self.jointly(numbers, place)
        if len(numbers) == len(call.items):
            return found

        def env(values: tuple[Any, ...]) -> tuple[Any, ...]:
            given = iter(values)
            return tuple(place.closure(i) if self.is_block(i) else next(given) for i in call.items)

        return self.mapped(found, env)

    def jointly(
        self,
        items: Iterable[ex.Expression],
        place: Place,
        evaluate: Callable[[ex.Expression, Place], Results[Record]] | None = None,
    ) -> Results[Record]:
        """Tuples of one value from each item."""
        found = self.only((), place)
        for item in items:
            found = self.extended(found, partial(evaluate or self.evaluate, item), place)
        return found

    def extended(
        self, tuples: Results[Record], part: Callable[[Place], Results[Record]], place: Place
    ) -> Results[Record]:
        results = part(place).items()
        return {
            ((*values, value), agreed): self.both(record, more)
            for (values, assumed), record in self.affordable(tuples.items(), len(results))
            for (value, others), more in results
            if (agreed := self.agreed(assumed, others)) is not None
        }

    def only(self, value: Any, place: Place) -> Results[Record]:
        return {(value, place.assumed): self.no_decision}

    def then(
        self, before: Results[Record], step: Callable[[Any, Assumptions], Results[Record]]
    ) -> Results[Record]:
        """The results of `step`, taken after each of the results before."""
        return self.gathered(
            ((result, agreed), self.both(record, more))
            for (value, assumed), record in before.items()
            for (result, others), more in step(value, assumed).items()
            if (agreed := self.agreed(assumed, others)) is not None
        )

    def mapped(
        self,
        before: Results[Record],
        change: Callable[[Any], Any],
        assumed: Assumptions | None = None,
    ) -> Results[Record]:
        """Changes each value that is no failure. `assumed` replaces their own assumptions."""
        found: Results[Record] = {}
        for (value, own), record in before.items():
            if type(value) is not Diagnostic:
                try:
                    value = change(value)
                except constraints.RejectionError as rejection:
                    value = self.failure(rejection, own)
            key = value, own if assumed is None else assumed
            found[key] = self.either(found[key], record) if key in found else record
        return found

    def gathered(self, cases: Iterable[tuple[tuple[Any, Assumptions], Record]]) -> Results[Record]:
        found: Results[Record] = {}
        for key, record in cases:
            found[key] = self.either(found[key], record) if key in found else record
        return found

    def agreed(self, first: Assumptions, second: Assumptions) -> Assumptions | None:
        """Both together, or None if they contradict each other."""
        return first | second

    def shape_of(self, incoming: Any) -> Shape | None:
        return incoming

    def failure(self, rejection: constraints.RejectionError, assumed: Assumptions) -> Any:
        """What stands for a value that breaks a constraint."""
        return None

    def affordable(self, items: Iterable[Any], cost: int = 1) -> Iterator[Any]:
        """The first item, and more until the steps are spent."""
        for position, item in enumerate(items):
            if position and self.is_late():
                return
            self.steps_left -= cost
            yield item

    def is_late(self) -> bool:
        self.is_complete &= self.steps_left >= 0
        return self.steps_left < 0


def is_number(value: Any) -> bool:
    return type(value) in (int, Fraction)


def on_number(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A function of a number, whose result is not known where that number is not."""
    return lambda value: function(value) if is_number(value) else None


def on_numbers(function: Callable[..., Any], first: Any) -> Callable[[Any], Any]:
    return lambda values: function(first, values) if all(map(is_number, values)) else None
