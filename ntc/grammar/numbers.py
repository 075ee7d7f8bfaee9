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
_WRITTEN_OUT = range(-12, 21)  # the powers of ten that need no exponent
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
    if _LARGEST % value.denominator:
        return str(value)
    with localcontext(prec=2 * MAX_DIGITS + 1):
        decimal = (Decimal(value.numerator) / value.denominator).normalize()
    return f"{decimal:f}" if decimal.adjusted() in _WRITTEN_OUT else f"{decimal:e}".replace("+", "")


def _divide(dividend: Number, divisor: Number) -> Number:
    if not divisor:
        raise NumberError("this divides by zero")
    return Fraction(dividend, divisor)


def _power(base: Number, exponent: Number) -> Number:
    """Exact where the result is a fraction, and else the nearest float."""
    if not base and exponent < 0:
        raise NumberError("this divides by zero")
    if base < 0 and exponent.denominator > 1:
        raise NumberError(f"a negative number has no power {format_number(exponent)}")
    roots = [_whole_root(part, exponent.denominator) for part in base.as_integer_ratio()]
    if roots[0] is None or roots[1] is None:
        if abs(exponent * Fraction(math.log10(base))) > MAX_DIGITS:
            raise NumberError(_TOO_LONG)
        return Fraction(repr(float(base) ** float(exponent)))
    root = Fraction(roots[0], roots[1])
    # Checked first, since working out `9 ^ 9 ^ 9` would take minutes.
    bits = max(abs(root.numerator), root.denominator).bit_length() - 1
    if bits * abs(exponent.numerator) > _LARGEST.bit_length():
        raise NumberError(_TOO_LONG)
    return root**exponent.numerator


def _whole_root(value: int, degree: int) -> int | None:
    if degree == 1 or value < 2:
        return value
    if degree > value.bit_length():
        return None
    root = 1 << -(-value.bit_length() // degree)  # Newton's steps come down from above
    while (lower := ((degree - 1) * root + value // root ** (degree - 1)) // degree) < root:
        root = lower
    return root if root**degree == value else None


def _log2(value: Number) -> int:
    if value < 1:
        raise NumberError(f"`log2` needs a number from 1, not {format_number(value)}")
    return math.floor(value).bit_length() - 1


ARITHMETIC: dict[str, Callable[[Number, Number], Number]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "^": _power,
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
