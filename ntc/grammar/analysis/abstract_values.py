"""Sets of results that an expression can have, and joining them within a budget."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

from ntc.diagnostics import Diagnostic, Span
from ntc.grammar.constraints import RejectionError

World: TypeAlias = frozenset[tuple[str, Any]]
"""The values of the `let`s that have been read on the way."""

Outcomes: TypeAlias = dict[tuple[Any, World], int]
"""Each result, with one bit for each alternative that some way to it uses.

A result is a number, text, a shape, a tuple of results, None where it is not known, or the
diagnostic of a failure.
"""


class Combiner:
    """Keeps about `width` results at each place, and only one once its `steps` are spent.

    If it `goes_on`, a failure is noted among the mistakes, and the result is then not known.
    """

    def __init__(self, width: int, steps: int, goes_on: bool) -> None:
        self.width = width
        self.steps_left = steps
        self.goes_on = goes_on
        self.is_complete = True
        """Whether no result was left out."""
        self.mistakes: dict[Span, tuple[Diagnostic, World]] = {}
        self.outer_world: World = frozenset()
        """What led to the present place, though nothing here reads it."""

    def then(self, before: Outcomes, step: Callable[[Any, World], Outcomes]) -> Outcomes:
        found: Outcomes = defaultdict(int)
        widest = len(before)
        for position, ((result, world), used) in enumerate(before.items()):
            if type(result) is Diagnostic:
                found[result, world] |= used
            elif not (position and self.is_late()):
                after = step(result, world)
                widest = max(widest, len(after))
                self.steps_left -= len(after)
                for key, more in after.items():
                    found[key] |= used | more
        return self.narrowed(found, widest)

    def mapped(
        self, before: Outcomes, change: Callable[[Any], Any], world: World | None = None
    ) -> Outcomes:
        """With a `world`, the results forget which other `let`s they have read."""
        found: Outcomes = defaultdict(int)
        for (result, own_world), used in before.items():
            if type(result) is not Diagnostic:
                try:
                    result = change(result)
                except RejectionError as rejection:
                    result = self.failure(rejection, own_world)
            found[result, own_world if world is None else world] |= used
        return found

    def failure(self, rejection: RejectionError, world: World) -> Diagnostic | None:
        mistake = rejection.diagnostic
        if not self.goes_on:
            return mistake
        self.mistakes.setdefault(mistake.span, (mistake, world | self.outer_world))
        return None

    def narrowed(self, found: Outcomes, at_least: int) -> Outcomes:
        """Prefers the results that show alternatives which the others do not."""
        width = max(self.width, at_least)
        if len(found) <= width:
            return found
        self.is_complete = False
        shown = 0

        def rank(key: tuple[Any, World]) -> int:
            nonlocal shown
            if type(key[0]) is Diagnostic:
                return 2
            before, shown = shown, shown | found[key]
            return before == shown

        return {key: found[key] for key in sorted(found, key=rank)[:width]}

    def ends(self, values: Sequence[Any]) -> list[Any]:
        half = self.width // 2 if self.steps_left >= 0 else 1
        if len(values) <= 2 * half:
            return list(values)
        self.is_complete = False
        return [values[place] for place in (*range(half), *range(-half, 0))]

    def is_late(self) -> bool:
        self.is_complete &= self.steps_left >= 0
        return self.steps_left < 0


def is_number(result: Any) -> bool:
    return type(result) in (int, Fraction)


def on_number(function: Callable[..., Any], *first: Any, **rest: Any) -> Callable[[Any], Any]:
    """A function of a number, whose result is not known where that number is not."""
    return lambda value: function(*first, value, **rest) if is_number(value) else None


def on_numbers(function: Callable[..., Any], first: Any) -> Callable[[Any], Any]:
    return lambda values: function(first, values) if all(map(is_number, values)) else None
