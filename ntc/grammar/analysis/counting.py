"""Counts a grammar's derivations, before size bounds and shapes, without listing them."""

import decimal
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cache
from operator import add, mul
from typing import Any, NamedTuple, TypeAlias

from ntc.grammar import expressions as ex
from ntc.grammar.analysis.evaluator import NOTHING, Closure, Evaluator, Place, Results, on_numbers
from ntc.grammar.analysis.recursion import Nesting, Nestings
from ntc.grammar.constraints import RejectionError, range_of
from ntc.grammar.definitions import START, Grammar
from ntc.grammar.numbers import Number
from ntc.grammar.resolve.kinds import feeding

EXACT_UP_TO = 10**18
STEPS = 150_000
STEPS_PER_EXPRESSION = 20

# Counts can have more digits than memory holds. Rounding down keeps each one a lower bound.
_ARITHMETIC = decimal.Context(40, decimal.ROUND_DOWN, Emax=decimal.MAX_EMAX, traps=[])
_ONE = Decimal(1)
_BLOCK = object()
_STEERING_OTHERS = ex.Choice, ex.Range, ex.Call, ex.LetUse, ex.Braces

Ways: TypeAlias = Results[Decimal]
"""The number of ways, by the value that results and by the blocks that get used.

A value is None where no range or count depends on it. A block that an argument (by slot) or a
`let` (by name) stands for is decided once if it is used, and else not at all.
"""

_ONE_WAY: Ways = {(None, NOTHING): _ONE}


class Count(NamedTuple):
    number: Decimal
    is_lower_bound: bool

    @property
    def whole(self) -> int | None:
        return int(self.number) if self.number <= EXACT_UP_TO else None

    @property
    def power_of_ten(self) -> int:
        """The nearest, or for a lower bound the one below."""
        return (
            self.number.adjusted() if self.is_lower_bound else round(self.number.log10(_ARITHMETIC))
        )

    def __str__(self) -> str:
        if self.whole is not None:
            return "at least " * self.is_lower_bound + f"{self.whole:,}"
        return f"{'at least' if self.is_lower_bound else 'about'} 10^{self.power_of_ten}"


def count_derivations(nestings: Nestings, sizes: Mapping[str, Number], starts: int) -> Count:
    """`starts` is the number of times that `start` is derived.

    The count is a lower bound where `channels` or `length` feeds a range or a count, and where
    so many numbers do that their combinations are past counting.
    """
    counter = _Counter(nestings, sizes)
    with decimal.localcontext(_ARITHMETIC):
        try:
            total = counter.total(starts)
        except RecursionError:
            return Count(_ONE, True)
    overflowed = total.adjusted() == decimal.MAX_EMAX
    return Count(total, overflowed or not counter.is_complete)


class _Counter(Evaluator[Decimal]):
    no_decision = _ONE
    both, either = staticmethod(mul), staticmethod(add)

    def __init__(self, nestings: Nestings, sizes: Mapping[str, Number]) -> None:
        steps = STEPS + STEPS_PER_EXPRESSION * len(nestings.uses.grammar.kinds)
        super().__init__(nestings, sizes, steps)
        self.steering = _steering(self.grammar)
        self.steering_slots = cache(self._steering_slots)
        self.lets: dict[str, Any] = {}
        self.calls: dict[tuple[Any, ...], Ways] = {}

    def total(self, starts: int) -> Decimal:
        reachable = self.nestings.uses.reachable()
        lets = {name: let.body for name, let in self.grammar.lets.items() if name in reachable}
        blocks = {name: body for name, body in lets.items() if self.is_block(body)}
        numbers = [name for name in lets if name not in blocks]
        total = Decimal(0)
        for share in self._assignments(numbers):
            ways = {(None, NOTHING): share}
            for setting in self.grammar.settings.values():
                ways = self._product(ways, self.evaluate(setting.body, Place()))
            start = self._rule(START, (), ())
            for _ in self.affordable(range(starts)):
                ways = self._product(ways, start)
            for name in reversed(blocks):
                ways = self._deciding(ways, name, self.evaluate(blocks[name], Place()))
            total += sum(ways.values())
        return total

    def _assignments(self, names: list[str]) -> Iterator[Decimal]:
        """Sets `lets` to each combination of values in turn, and yields the ways to draw it."""
        pending: list[tuple[int, Any, Decimal]] = [(-1, None, _ONE)]
        while pending:
            position, value, share = pending.pop()
            if position >= 0:
                self.lets[names[position]] = value
                self.calls = {}
            if position + 1 == len(names):
                yield share
                if pending and self.is_late():
                    return
            else:
                ways = self.evaluate(self.grammar.lets[names[position + 1]].body, Place())
                pending += [(position + 1, each, share * n) for (each, _), n in ways.items()]

    def evaluate(self, expression: ex.Expression, place: Place) -> Ways:
        self.steps_left -= 1
        steers = expression in self.steering
        if isinstance(expression, ex.Local) and place.env[expression.slot] is _BLOCK:
            return {(None, frozenset([expression.slot])): _ONE}
        if isinstance(expression, ex.Repeat):
            return self._repeat(expression, place)
        if steers or isinstance(expression, _STEERING_OTHERS):
            ways = super().evaluate(expression, place)
            return ways if steers else self.mapped(ways, lambda _: None)
        ways = _ONE_WAY
        for part in expression.parts:
            ways = self._product(ways, self.evaluate(part, place))
        return ways

    def let(self, use: ex.LetUse, place: Place) -> Ways:
        if self.is_block(use):
            return {(None, frozenset([use.name])): _ONE}
        return self.only(self.lets[use.name], place)

    def choice(self, choice: ex.Choice, place: Place) -> Ways:
        options = self.nestings.open_options(choice, place.nesting)
        parts = [self.evaluate(item, place) for _, item in options]
        return self.gathered(case for ways in parts for case in ways.items())

    def from_range(self, expression: ex.Range, ends: Ways) -> Ways:
        def spread(numbers: tuple[Any, ...], _: Any) -> Ways:
            values = None
            with suppress(RejectionError):
                values = on_numbers(range_of, expression)(numbers)
            if values is None:
                self.is_complete = False
                return {(numbers[0], NOTHING): _ONE}
            if expression in self.steering:
                return {(each, NOTHING): _ONE for each in self.affordable(values)}
            return {(None, NOTHING): Decimal(len(values))}

        return self.then(ends, spread)

    def call(self, call: ex.Call, place: Place) -> Ways:
        blocks = {
            slot: self.evaluate(item, place)
            for slot, item in enumerate(call.items)
            if self.is_block(item)
        }
        cases: list[Any] = []
        for (env, _), share in self.arguments(call, place).items():
            env = tuple([_BLOCK if type(each) is Closure else each for each in env])
            for (value, used), number in self._rule(call.name, env, place.nesting).items():
                ways = {(value, used.difference(blocks)): share * number}
                for slot in blocks.keys() & used:
                    ways = self._product(ways, blocks[slot])
                cases += ways.items()
        return self.gathered(cases)

    def _rule(self, name: str, env: tuple[Any, ...], nesting: Nesting) -> Ways:
        key = name, Place(env, self.nestings.entering(nesting, name))
        if key not in self.calls:
            if self.is_late():
                return _ONE_WAY
            self.calls[key] = self.evaluate(self.grammar.rules[name].body, key[1])
        return self.calls[key]

    def _repeat(self, repeat: ex.Repeat, place: Place) -> Ways:
        shares: dict[int, Decimal] = defaultdict(Decimal)
        for (count, _), share in self.counts(repeat, place).items():
            self.is_complete &= count is not None
            shares[count or 0] += share
        is_indexed = repeat.index and len(place.env) in self.steering_slots(repeat.item)
        copies, copy = _ONE_WAY, None
        cases = [((None, NOTHING), shares.pop(0))] if 0 in shares else []
        for index in self.affordable(range(1, max(shares, default=0) + 1)):
            if copy is None or is_indexed:
                env = (*place.env, index) if repeat.index else place.env
                copy = self.evaluate(repeat.item, Place(env, place.nesting))
            copies = self._product(copies, copy)
            if share := shares.pop(index, Decimal(0)):
                cases += [(key, share * number) for key, number in copies.items()]
        return self.gathered(cases + [((None, NOTHING), share) for share in shares.values()])

    def _product(self, first: Ways, second: Ways) -> Ways:
        ways: Ways = defaultdict(Decimal)
        for (_, used), share in self.affordable(first.items(), len(second)):
            for (_, more), number in second.items():
                ways[None, used | more] += share * number
        return ways

    def _deciding(self, ways: Ways, let: str, block: Ways) -> Ways:
        """Adds the decisions of a `let`'s block to the ways that use it."""
        cases: list[Any] = []
        for (_, used), share in ways.items():
            rest = {(None, used - {let}): share}
            cases += (self._product(rest, block) if let in used else rest).items()
        return self.gathered(cases)

    def _steering_slots(self, expression: ex.Expression) -> set[int]:
        used = (each for each in ex.walk(expression) if isinstance(each, ex.Local))
        return {each.slot for each in used if each in self.steering}


def _steering(grammar: Grammar) -> set[Hashable]:
    """The expressions whose value can reach a range's end or a count. Only these are computed."""
    sinks: list[ex.Expression] = []
    for each in grammar.expressions():
        sinks += each.items if isinstance(each, ex.Range) else ()
        sinks += [each.count] if isinstance(each, ex.Repeat) else ()
    return feeding(grammar, sinks)
