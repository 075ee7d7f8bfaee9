"""Follows numbers, choices and rules through all derivations, keeping few values at each place."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, TypeAlias

from ntc.diagnostics import Diagnostic, Span
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.evaluator import (
    NOTHING,
    Assumptions,
    Closure,
    Evaluator,
    Place,
    Results,
    is_number,
    on_numbers,
)
from ntc.grammar.analysis.recursion import Nestings
from ntc.grammar.constraints import RejectionError, range_of
from ntc.grammar.numbers import Number
from ntc.ops import Shape

STEPS_PER_EXPRESSION = 4
MOST_BITS = 10_000
"""The alternatives whose fit is followed. The bits of more would fill the memory."""

INPUT = object()
"""The shape of the model's input itself, which alone has names."""
SECOND_INPUT = object()
"""The shape of the covariates, which have names of their own."""

Values: TypeAlias = Results[int]
"""Each value, with one bit for each alternative that some way to it uses.

A value is a number, text, a shape, a tuple of values, None, or the diagnostic of a failure. Its
assumptions are the names and values of the `let`s that were read on the way.
"""


class Known(NamedTuple):
    """What is known of the data. `column` gives the position of a name and a lag, or rejects."""

    sizes: Mapping[str, Number] = {}
    shape: Shape | None = None
    column: Callable[[str, Any, Span], int] | None = None
    covariate: Callable[[str, Any, Span], int] | None = None
    data_block: Callable[[ex.DataBlock, Sequence[Any]], Shape] | None = None
    """Gives the shape of one that has these arguments, or rejects."""


class AbstractEvaluator(Evaluator[int]):
    """Keeps about `width` values at each place, and only one once its `steps` are spent.

    Where the input's shape is known, a failure is a value. Else it is noted among the `mistakes`.
    """

    no_decision = 0
    both = either = staticmethod(or_)

    def __init__(self, nestings: Nestings, known: Known, width: int, steps: int) -> None:
        steps += STEPS_PER_EXPRESSION * len(nestings.uses.grammar.kinds)
        super().__init__(nestings, known.sizes, steps)
        self.known = known
        self.width = width
        self.mistakes: dict[Span, tuple[Diagnostic, Assumptions]] = {}
        self.bits: dict[ex.Expression, int] = {}
        """The alternatives that were reached, outermost first."""
        self.inside: dict[ex.Expression, int] = defaultdict(int)
        self.masked: dict[ex.Expression, None] = {}
        """The alternatives that a depth bound ruled out somewhere."""
        self.ranges: dict[ex.Expression, set[Any]] = defaultdict(set)
        self.input = INPUT if known.shape else None
        self.scalar: Shape | None = () if known.shape else None
        self._assumed_outside = NOTHING
        """What led to the present place, though nothing here reads it."""
        self._known_uses: dict[str, dict[Place, Values]] = defaultdict(dict)

    def use(self, name: str, place: Place) -> Values:
        """The values of a rule or a `let`, remembered for the `let`s that it can read."""
        uses, (env, nesting, incoming, assumed) = self._known_uses[name], place
        read = assumed
        if read and not any(type(each) is Closure for each in env):
            read = frozenset([let for let in read if self.nestings.uses.reads(name, let[0])])
        inner = Place(env, self.nestings.entering(nesting, name), incoming, read)
        if inner not in uses:
            if uses and self.is_late():
                return self.only(None, place)
            uses[inner] = self.only(None, inner)
            outer, self._assumed_outside = self._assumed_outside, self._assumed_outside | assumed
            uses[inner] = self.evaluate(self.nestings.uses.definitions[name].body, inner)
            self._assumed_outside = outer
        return {(value, own | assumed): used for (value, own), used in uses[inner].items()}

    def bits_behind(self, name: str) -> int:
        """The alternatives that give a rule or a `let` a value, wherever it was used."""
        found = (each for values in self._known_uses[name].values() for each in values.items())
        return reduce(or_, (used for (value, _), used in found if type(value) is not Diagnostic), 0)

    def block(self, expression: ex.Expression, place: Place) -> Values:
        """The shapes of a block. A number in its place is a scalar."""

        def shape(value: Any) -> Any:
            return self.scalar if is_number(value) or type(value) is str else value

        return self.mapped(self.evaluate(expression, place), shape, place.assumed)

    def choice(self, choice: ex.Choice, place: Place) -> Values:
        found: Values = defaultdict(int)
        each = self.block if self.is_block(choice) else self.evaluate
        for item in choice.items:
            if not self.nestings.allows(item, place.nesting):
                self.masked[item] = None
                continue
            has_bit = self.known.shape and len(self.bits) < MOST_BITS
            bit = self.bits.setdefault(item, 1 << len(self.bits) if has_bit else 0)
            for key, used in each(item, place).items():
                found[key] |= used | bit
                self.inside[item] |= used
        return self.narrowed(found, len(choice.items)) or self.only(None, place)

    def call(self, call: ex.Call, place: Place) -> Values:
        if call.name in self.nestings.blocked(place.nesting):
            return self.only(None, place)
        before = len(self.mistakes)
        values = self.then(
            self.arguments(call, place),
            lambda env, lets: self.use(call.name, Place(env, place.nesting, place.incoming, lets)),
        )
        if len(self.mistakes) > before:
            rule = self.nestings.uses.definitions[call.name].span
            for span, (mistake, assumed) in list(self.mistakes.items())[before:]:
                self.mistakes[span] = mistake.through(call.span, rule), assumed
        return values

    def let(self, use: ex.LetUse, place: Place) -> Values:
        if self.is_block(use):
            return self.use(use.name, Place((), (), place.incoming, place.assumed))
        for name, value in place.assumed:
            if name == use.name:
                return self.only(value, place)
        values = self.use(use.name, Place((), (), self.input, place.assumed))
        if use.name not in self.nestings.uses.drawn:
            return values
        return {(value, lets | {(use.name, value)}): n for (value, lets), n in values.items()}

    def from_range(self, expression: ex.Range, ends: Values) -> Values:
        ranges = self.mapped(ends, on_numbers(range_of, expression))
        self.ranges[expression].update(values for values, _ in ranges)
        return self.then(
            ranges, lambda values, lets: {(each, lets): 0 for each in self.ends(values or [None])}
        )

    def extended(self, tuples: Values, part: Callable[[Place], Values], place: Place) -> Values:
        """Each part is evaluated under the `let`s that the parts before it have read."""

        def extend(values: tuple[Any, ...], assumed: Assumptions) -> Values:
            is_same = assumed is place.assumed
            found = part(place if is_same else Place(*place[:3], assumed))
            return {
                (value if type(value) is Diagnostic else (*values, value), own): used
                for (value, own), used in found.items()
            }

        return self.then(tuples, extend)

    def shape_of(self, incoming: Any) -> Any:
        if incoming is SECOND_INPUT:
            return self.known.shape and (self.sizes["covariate_count"],)
        return self.known.shape if incoming is INPUT else incoming

    def then(self, before: Values, step: Callable[[Any, Assumptions], Values]) -> Values:
        if (widest := len(before)) == 1:  # the usual case, which has nothing to merge
            (((result, assumed), used),) = before.items()
            if not used and type(result) is not Diagnostic:
                after = step(result, assumed)
                self.steps_left -= len(after)
                return after
        found: Values = defaultdict(int)
        for position, ((result, assumed), used) in enumerate(before.items()):
            if type(result) is Diagnostic:
                found[result, assumed] |= used
            elif not (position and self.is_late()):
                after = step(result, assumed)
                widest = max(widest, len(after))
                self.steps_left -= len(after)
                for key, more in after.items():
                    found[key] |= used | more
        return self.narrowed(found, widest)

    def failure(self, rejection: RejectionError, assumed: Assumptions) -> Diagnostic | None:
        mistake = rejection.diagnostic
        if self.known.shape:
            return mistake
        self.mistakes.setdefault(mistake.span, (mistake, assumed | self._assumed_outside))
        return None

    def narrowed(self, found: Values, at_least: int) -> Values:
        """Cuts to the width, preferring values that show alternatives which the others do not."""
        if len(found) <= self.width or len(found) <= at_least:
            return found
        width = max(self.width, at_least)
        self.is_complete = False
        shown = 0

        def rank(key: tuple[Any, Assumptions]) -> int:
            nonlocal shown
            if type(key[0]) is Diagnostic:
                return 2
            before, shown = shown, shown | found[key]
            return before == shown

        return {key: found[key] for key in sorted(found, key=rank)[:width]}

    def ends(self, values: Sequence[Any]) -> list[Any]:
        """The first and last values, where mistakes are likeliest."""
        half = self.width // 2 if self.steps_left >= 0 else 1
        if len(values) <= 2 * half:
            return list(values)
        self.is_complete = False
        return [values[place] for place in (*range(half), *range(-half, 0))]
