"""Constraints on the numbers and shapes at each place, shared by deriving and checking."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from operator import le, lt
from typing import Any

from ntc.diagnostics import Diagnostic, Span, error, suggest
from ntc.grammar import expressions as ex
from ntc.grammar.limits import MAX_COPIES, MAX_OPTIONS, MAX_TERMS
from ntc.grammar.numbers import ARITHMETIC, FUNCTIONS, Number, NumberError, exact, format_number
from ntc.ops import Shape
from ntc.ops.data_blocks import CYCLES, DATA_BLOCKS
from ntc.ops.settings import SETTINGS
from ntc.ops.shapes import describe

_ROUNDING = "round it with `floor(...)` or `ceil(...)`"
_LEAST_LAGS = {"window": 1, "period": 2}

_NUMBER_KINDS: dict[str, tuple[str, Callable[[Number], bool]]] = {
    "count": ("a whole number from 1", lambda value: type(value) is int and value >= 1),
    "whole": ("a whole number from 0", lambda value: type(value) is int and value >= 0),
    "share": ("at least 0 and below 1", lambda value: 0 <= value < 1),
    "gain": ("above 0 and at most 1", lambda value: 0 < value <= 1),
    "order": ("a whole number from 1 to 50", lambda value: value in range(1, 51)),
    "flag": ("0 or 1", lambda value: value in (0, 1)),
    "positive": ("above 0", lambda value: value > 0),
    "amount": ("at least 0", lambda value: value >= 0),
    "number": ("a number", lambda value: True),
}


class RejectionError(Exception):
    """This expression or derivation is refused, though work can go on with the others."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        self.diagnostic = diagnostic


def reject(code: str, message: str, span: Span, help: str = "") -> RejectionError:
    return RejectionError(error(code, message, span, help))


@dataclass(frozen=True)
class Steps(Sequence[Number]):
    """The values of a range, each worked out when it is asked for."""

    low: Number
    step: Number
    places: range

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, place: Any) -> Any:
        value = self.low + self.step * self.places[place]
        return value.numerator if value.denominator == 1 else value

    def __contains__(self, value: Any) -> bool:
        if not isinstance(value, int | Fraction):
            return False
        place, rest = divmod(value - self.low, self.step)
        return not rest and 0 <= place < len(self)


def range_of(expression: ex.Range, ends: Sequence[Number]) -> Steps:
    low, high, step = (*ends, 1)[:3]
    written = f"{format_number(low)}..{format_number(high)}"
    if step <= 0:
        raise reject("range", "a range's step must be above zero", expression.items[2].span)
    if high < low:
        is_literal = all(isinstance(each, ex.Literal) for each in expression.items)
        help = "write the lower end first" if is_literal else "keep its end up with `max(...)`"
        raise reject("range", f"the range {written} is empty", expression.span, help)
    count = (high - low) // step + 1
    if count > MAX_OPTIONS:
        message = f"the range {written} has more than {MAX_OPTIONS:,} values"
        raise reject("limit", message, expression.span, "take larger steps with `by`")
    if len(ends) == 2 and (high - low) % 1:
        message = f"steps of 1 do not lead to the end of {written}"
        raise reject("range", message, expression.span, "give a step, as in `0..0.5 by 0.1`")
    return Steps(low, step, range(count))


def computed(expression: ex.Expression, operands: Sequence[Number]) -> Number:
    """The value of a function, a negation or a chain of arithmetic."""
    try:
        if isinstance(expression, ex.Function):
            return exact(FUNCTIONS[expression.name][0](*operands))
        if not isinstance(expression, ex.Arithmetic):
            return -operands[0]
        result = operands[0]
        for symbol, value in zip(expression.symbols, operands[1:], strict=True):
            result = exact(ARITHMETIC[symbol](result, value))
        return result
    except NumberError as failure:
        raise reject("number", str(failure), expression.span) from None


def incoming_size(size: ex.Size, shape: Shape) -> int:
    """The value of `channels`, `length` or `axes`."""
    if size.name == "axes":
        return len(shape[1:])
    if size.name == "channels":
        return shape[0] if shape else 1
    if len(shape) < 2:
        help = "only signals and images have one; for a table or a series, try `sigma-pi`"
        raise reject("shape", "what flows in here has no length", size.span, help)
    return shape[-1]


def checked_number(kind: str, role: str, span: Span, value: Number) -> int | float:
    """A number that is of a parameter's kind, as a float unless the kind is whole."""
    wanted, holds = _NUMBER_KINDS[kind]
    is_whole = kind in ("count", "whole", "order")
    if holds(value):
        return int(value) if is_whole or kind == "flag" else float(value)
    message = f"{role} must be {wanted}, not {format_number(value)}"
    if is_whole and type(value) is not int:
        raise reject("fraction", message, span, _ROUNDING)
    is_meant_as_range = re.fullmatch(r"\d+-\d+", span.text)
    help = f"a range is written `{span.text.replace('-', '..')}`" if is_meant_as_range else ""
    raise reject("number", message, span, help)


def argument_checks(apply: ex.Apply) -> dict[ex.Expression, Callable[[Number], int | float]]:
    kinds = {each.name: each.kind for each in apply.operator.parameters}
    return {
        item: partial(checked_number, kinds[name], f"`{name}` of `{apply.name}`", item.span)
        for name, item in apply.given.items()
    }


def data_arguments(block: ex.DataBlock, values: Sequence[Any]) -> list[Any]:
    """Its arguments, checked as far as they can be without the data. None is not known."""
    return [
        _data_argument(DATA_BLOCKS[block.name].kinds[name], f"`{name}` of `{block.name}`", *pair)
        for name, *pair in zip(block.parameters, block.items, values, strict=True)
    ]


def _data_argument(kind: str, role: str, item: ex.Expression, value: Any) -> Any:
    if kind == "cycle" and isinstance(value, str) and value not in CYCLES:
        help = suggest(value, CYCLES) or f"choose from {', '.join(CYCLES)}"
        raise reject("argument", f"there is no cycle `{value}`", item.span, help)
    if kind == "cycle" or not isinstance(value, int | Fraction):
        return value
    if kind not in _LEAST_LAGS:
        return checked_number("whole" if kind == "column" else kind, role, item.span, value)
    if not _LEAST_LAGS[kind] <= checked_number("count", role, item.span, value) <= MAX_COPIES:
        message = f"{role} must be from {_LEAST_LAGS[kind]} to {MAX_COPIES:,}, not {value}"
        raise reject("number", message, item.span)
    return value


def checked_setting(name: str, span: Span, value: Any) -> int | float | str:
    setting = SETTINGS[name]
    if not setting.words:
        return checked_number(setting.kind, f"`{name}`", span, value)
    if value not in setting.words:
        help = suggest(value, setting.words) or f"choose from {', '.join(setting.words)}"
        raise reject("setting", f"`{name}` cannot be `{value}`", span, help)
    return value


def checked_count(repeat: ex.Repeat, value: Number) -> int:
    count = int(checked_number("whole", "a count", repeat.count.span, value))
    if count > MAX_COPIES:
        message = f"{count:,} copies are past the limit of {MAX_COPIES:,}"
        raise reject("limit", message, repeat.count.span)
    return count


def checked_position(pick: ex.Pick, position: Number) -> int:
    if pick.lag:
        help = 'write `x["rate", lag=2]`; to pick several features, write `concat(x[0], x[1])`'
        raise reject("argument", "a lag goes with a column's name", pick.lag.span, help)
    return int(checked_number("whole", "a position", pick.position.span, position))


def checked_divisor(divisor: ex.Expression, value: Number) -> Number:
    if not value:
        raise reject("number", "this divides by zero", divisor.span)
    return value


def checked_constant(constant: ex.Constant, values: Sequence[Number]) -> dict[str, float]:
    """Its arguments by name."""
    given = dict(zip(constant.parameters, values, strict=True))
    for low, high in ("min", "max"), ("min", "start"), ("start", "max"):
        relation, holds = ("at most", le) if "start" in (low, high) else ("below", lt)
        if {low, high} <= given.keys() and not holds(given[low], given[high]):
            shown = [f"`{name}`, {format_number(given[name])}" for name in (low, high)]
            message = f"a constant's {shown[0]}, must be {relation} its {shown[1]}"
            raise reject("number", message, constant.span)
    return {name: float(value) for name, value in given.items()}


def no_branches(merge: ex.Merge) -> RejectionError:
    message = f"this `{merge.operator.name}` has no branches when its count is 0"
    return reject("empty", message, merge.span, "start the count at 1")


def check_output(shape: Shape, wanted: int, span: Span) -> None:
    if shape != (wanted,):
        head = "dense(outputs)" if len(shape) == 1 else "global_avg -> dense(outputs)"
        numbers = f"{wanted} number{'s' * (wanted > 1)}"
        message = f"`start` must yield {numbers}, but yields {describe(shape)}"
        raise reject("shape", message, span, f"end it with `-> {head}`")


def nameless(pick: ex.Pick) -> RejectionError:
    help = "after another block, pick by position"
    return reject("shape", "only the model's input has names", pick.span, help)


def too_large(span: Span) -> RejectionError:
    message = f"written out, this grows past the limit of {MAX_TERMS:,} terms"
    return reject("limit", message, span, "lower a depth bound or a count")
