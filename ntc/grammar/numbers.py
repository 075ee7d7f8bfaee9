"""The language's exact numbers: reading, arithmetic and spelling."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal, InvalidOperation, localcontext
from fractions import Fraction
from typing import TypeAlias

from ntc.grammar.limits import MAX_DIGITS

Number: TypeAlias = int | Fraction
"""Whole numbers are always `int`."""

_LARGEST = 10**MAX_DIGITS
_TOO_LONG = f"a number may have at most {MAX_DIGITS} digits before or after the point"


class NumberError(ArithmeticError):
    pass


def exact(value: Number) -> Number:
    if abs(value.numerator) > _LARGEST or value.denominator > _LARGEST:
        raise NumberError(_TOO_LONG)
    return value.numerator if value.denominator == 1 else value


def parse_number(text: str) -> Number:
    try:
        decimal = Decimal(text)
    except InvalidOperation:
        raise NumberError(_TOO_LONG) from None
    if len(text) > 4 * MAX_DIGITS or abs(decimal.adjusted()) > MAX_DIGITS:
        raise NumberError(_TOO_LONG)
    return exact(Fraction(decimal))


def format_number(value: Number) -> str:
    """A decimal where one is exact, else a quotient."""
    if 10**MAX_DIGITS % value.denominator:
        return str(value)
    with localcontext(prec=2 * MAX_DIGITS + 1):
        return f"{Decimal(value.numerator) / value.denominator:f}"


def _divide(dividend: Number, divisor: Number) -> Number:
    if not divisor:
        raise NumberError("this divides by zero")
    return Fraction(dividend, divisor)


def _log2(value: Number) -> int:
    if value < 1:
        raise NumberError(f"`log2` needs a number from 1, not {format_number(value)}")
    return math.floor(value).bit_length() - 1


ARITHMETIC: dict[str, Callable[[Number, Number], Number]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
}

FUNCTIONS: dict[str, tuple[Callable[..., Number], tuple[str, ...]]] = {
    "min": (min, ("a", "b")),
    "max": (max, ("a", "b")),
    "floor": (math.floor, ("n",)),
    "ceil": (math.ceil, ("n",)),
    "log2": (_log2, ("n",)),
}
"""Functions of numbers, with their parameters. `log2` rounds down."""

COMPARISONS: dict[str, Callable[..., bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
