"""Counts a grammar's derivations, before size bounds and shapes, without listing them."""

import decimal
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from ntc.grammar import expressions as ex
from ntc.grammar.analysis.recursion import Nesting, Nestings, may_be_zero
from ntc.grammar.constraints import RejectionError, checked_count, computed, range_of
from ntc.grammar.definitions import START, Grammar
from ntc.grammar.resolve.kinds import feeding
from ntc.ir import Signature

EXACT_UP_TO = 10**18
STEPS = 150_000
STEPS_PER_EXPRESSION = 20

# Counts can have more digits than memory holds. Rounding down keeps each one a lower bound.
_ARITHMETIC = decimal.Context(40, decimal.ROUND_DOWN, Emax=decimal.MAX_EMAX, traps=[])
_ONE = Decimal(1)
_BLOCK = object()

Used: TypeAlias = frozenset[int | str]
Ways: TypeAlias = dict[tuple[Any, Used], Decimal]
"""The number of ways, by the value that results and by the blocks that get used.

A value is None where no range or count depends on it. A block that an argument (by slot) or a
`let` (by name) stands for is decided once if it is used, and else not at all.
"""

_NOTHING: Used = frozenset()
_ONE_WAY: Ways = {(None, _NOTHING): _ONE}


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


def count_derivations(nestings: Nestings, signature: Signature, starts: int) -> Count:
    """`starts` is the number of times that `start` is derived.

    The count is a lower bound where `channels` or `length` feeds a range or a count, and where
    so many numbers do that their combinations are past counting.
    """
    counter = _Counter(nestings, signature)
    with decimal.localcontext(_ARITHMETIC):
        try:
            total = counter.total(starts)
        except RecursionError:
            return Count(_ONE, True)
    overflowed = total.adjusted() == decimal.MAX_EMAX
    return Count(total, counter.is_lower_bound or overflowed)


class _Counter:
    def __init__(self, nestings: Nestings, signature: Signature) -> None:
        self.grammar = nestings.uses.grammar
        self.nestings = nestings
        self.sizes = {"inputs": signature.input[0], "outputs": signature.outputs}
        self.steering = _steering(self.grammar)
        self.steering_slots = cache(self._steering_slots)
        self.steps_left = STEPS + STEPS_PER_EXPRESSION * len(self.grammar.kinds)
        self.is_lower_bound = False
        self.lets: dict[str, Any] = {}
        self.calls: dict[tuple[Any, ...], Ways] = {}

    def total(self, starts: int) -> Decimal:
        reachable = self.nestings.uses.reachable()
        lets = {name: let.body for name, let in self.grammar.lets.items() if name in reachable}
        blocks = {name: body for name, body in lets.items() if self._is_block(body)}
        numbers = [name for name in lets if name not in blocks]
        total = Decimal(0)
        for share in self._assignments(numbers):
            ways = {(None, _NOTHING): share}
            for setting in self.grammar.settings.values():
                ways = self._both(ways, self._ways(setting.body, (), ()))
            start = self._rule(START, (), ())
            for _ in self._while_there_is_time(range(starts)):
                ways = self._both(ways, start)
            for name in reversed(blocks):
                ways = self._deciding(ways, name, self._ways(blocks[name], (), ()))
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
                if pending and self._is_late():
                    return
            else:
                ways = self._ways(self.grammar.lets[names[position + 1]].body, (), ())
                pending += [(position + 1, each, share * n) for (each, _), n in ways.items()]

    def _ways(self, expression: ex.Expression, env: tuple[Any, ...], nesting: Nesting) -> Ways:
        self.steps_left -= 1
        steers = expression in self.steering
        ways: Ways = defaultdict(Decimal)
        for value, used, number in self._cases(expression, env, nesting):
            ways[value if steers else None, used] += number
        return ways

    def _cases(
        self, expression: ex.Expression, env: tuple[Any, ...], nesting: Nesting
    ) -> Iterable[tuple[Any, Used, Decimal]]:
        match expression:
            case ex.Literal():
                return [(expression.value, _NOTHING, _ONE)]
            case ex.Size():
                return [(self.sizes.get(expression.name), _NOTHING, _ONE)]
            case ex.Local() if env[expression.slot] is _BLOCK:
                return [(None, frozenset([expression.slot]), _ONE)]
            case ex.Local():
                return [(env[expression.slot], _NOTHING, _ONE)]
            case ex.LetUse() if self._is_block(expression):
                return [(None, frozenset([expression.name]), _ONE)]
            case ex.LetUse():
                return [(self.lets[expression.name], _NOTHING, _ONE)]
            case ex.Choice():
                items = [each for each in expression.items if self.nestings.allows(each, nesting)]
                return _listed([self._ways(item, env, nesting) for item in items])
            case ex.Repeat():
                return self._repeat(expression, env, nesting)
            case ex.Call():
                return self._call(expression, env, nesting)
            case ex.Range():
                return self._range(expression, env, nesting)
            case ex.Arithmetic() | ex.Negate() | ex.Function() if expression in self.steering:
                operands = self._jointly(expression.parts, env, nesting)
                return [(_known(computed, expression, v), used, n) for v, used, n in operands]
        ways = _ONE_WAY
        for part in expression.parts:
            ways = self._both(ways, self._ways(part, env, nesting))
        return _listed([ways])

    def _range(self, expression: ex.Range, env: tuple[Any, ...], nesting: Nesting) -> list[Any]:
        cases = []
        for ends, used, number in self._jointly(expression.items, env, nesting):
            values = _known(range_of, expression, ends)
            if values is None:
                self.is_lower_bound = True
                cases.append((ends[0], used, number))
            elif expression in self.steering:
                cases += [(each, used, number) for each in self._while_there_is_time(values)]
            else:
                cases.append((None, used, number * len(values)))
        return cases

    def _call(self, call: ex.Call, env: tuple[Any, ...], nesting: Nesting) -> list[Any]:
        numbers = [item for item in call.items if not self._is_block(item)]
        blocks = {
            slot: self._ways(item, env, nesting)
            for slot, item in enumerate(call.items)
            if self._is_block(item)
        }
        cases = []
        for values, _, share in self._jointly(numbers, env, nesting):
            given = iter(values)
            inner = tuple([_BLOCK if i in blocks else next(given) for i in range(len(call.items))])
            for (value, used), number in self._rule(call.name, inner, nesting).items():
                lets: Used = frozenset(each for each in used if isinstance(each, str))
                ways = {(None, lets): share * number}
                for slot in blocks.keys() & used:
                    ways = self._both(ways, blocks[slot])
                cases += [(value, outer, total) for (_, outer), total in ways.items()]
        return cases

    def _rule(self, name: str, env: tuple[Any, ...], nesting: Nesting) -> Ways:
        key = name, env, self.nestings.entering(nesting, name)
        if key not in self.calls:
            if self._is_late():
                return _ONE_WAY
            self.calls[key] = self._ways(self.grammar.rules[name].body, env, key[2])
        return self.calls[key]

    def _repeat(self, repeat: ex.Repeat, env: tuple[Any, ...], nesting: Nesting) -> list[Any]:
        if may_be_zero(repeat.count) and not self.nestings.allows(repeat.item, nesting):
            return _listed([_ONE_WAY])
        shares: dict[int, Decimal] = defaultdict(Decimal)
        for (count, _), share in self._ways(repeat.count, env, nesting).items():
            known = _known(lambda _, values: checked_count(repeat, *values), repeat, (count,))
            self.is_lower_bound |= known is None
            shares[known or 0] += share
        is_indexed = repeat.index and len(env) in self.steering_slots(repeat.item)
        copies, copy = _ONE_WAY, None
        cases = [(None, _NOTHING, shares.pop(0))] if 0 in shares else []
        for index in self._while_there_is_time(range(1, max(shares, default=0) + 1)):
            if copy is None or is_indexed:
                copy = self._ways(repeat.item, (*env, index) if repeat.index else env, nesting)
            copies = self._both(copies, copy)
            if share := shares.pop(index, Decimal(0)):
                cases += [(None, used, share * number) for (_, used), number in copies.items()]
        return cases + [(None, _NOTHING, share) for share in shares.values()]

    def _jointly(
        self, numbers: Iterable[ex.Expression], env: tuple[Any, ...], nesting: Nesting
    ) -> list[tuple[tuple[Any, ...], Used, Decimal]]:
        cases: list[tuple[tuple[Any, ...], Used, Decimal]] = [((), _NOTHING, _ONE)]
        for each in numbers:
            ways = self._ways(each, env, nesting).items()
            cases = [
                ((*values, value), used, share * number)
                for values, used, share in self._while_there_is_time(cases, len(ways))
                for (value, _), number in ways
            ]
        return cases

    def _both(self, first: Ways, second: Ways) -> Ways:
        ways: Ways = defaultdict(Decimal)
        for (_, used), share in self._while_there_is_time(first.items(), len(second)):
            for (_, more), number in second.items():
                ways[None, used | more] += share * number
        return ways

    def _deciding(self, ways: Ways, let: str, block: Ways) -> Ways:
        decided: Ways = defaultdict(Decimal)
        for (_, used), share in ways.items():
            rest = {(None, used - {let}): share}
            for key, number in (self._both(rest, block) if let in used else rest).items():
                decided[key] += number
        return decided

    def _while_there_is_time(self, items: Iterable[Any], cost: int = 1) -> Iterator[Any]:
        for position, item in enumerate(items):
            if position and self._is_late():
                return
            self.steps_left -= cost
            yield item

    def _steering_slots(self, expression: ex.Expression) -> set[int]:
        used = (each for each in ex.walk(expression) if isinstance(each, ex.Local))
        return {each.slot for each in used if each in self.steering}

    def _is_late(self) -> bool:
        self.is_lower_bound |= self.steps_left < 0
        return self.steps_left < 0

    def _is_block(self, expression: ex.Expression) -> bool:
        return self.grammar.kinds.get(expression) == "block"


def _listed(parts: Iterable[Ways]) -> list[tuple[Any, Used, Decimal]]:
    return [(value, used, number) for ways in parts for (value, used), number in ways.items()]


def _known(compute: Any, expression: ex.Expression, operands: tuple[Any, ...]) -> Any:
    try:
        return None if None in operands else compute(expression, operands)
    except RejectionError:
        return None


def _steering(grammar: Grammar) -> set[Hashable]:
    """All whose value can reach the end of a range, or a count."""
    sinks: list[ex.Expression] = []
    for each in grammar.expressions():
        sinks += each.items if isinstance(each, ex.Range) else ()
        sinks += [each.count] if isinstance(each, ex.Repeat) else ()
    return feeding(grammar, sinks)
