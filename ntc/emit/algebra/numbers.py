"""Arithmetic on numbers that may be weights, and the numbers that count as simple."""

from collections.abc import Iterator
from functools import cache
from math import gcd, log, pi
from typing import NamedTuple

import numpy as np

from ntc.emit.algebra.terms import ONE, ZERO, Term, number


def new_key(*sources: float) -> int:
    """The same for the same sources, so that copies of a term keep sharing their weights."""
    return hash(sources) | 1


def times(a: Term, b: Term) -> Term:
    if a is ONE or b is ONE:
        return b if a is ONE else a
    key = new_key(*sorted((a.key, b.key))) if a.key and b.key else a.key or b.key
    return number(a.value * b.value, key)


def plus(a: Term, b: Term) -> Term:
    if a is ZERO or b is ZERO:
        return b if a is ZERO else a
    if a.key != b.key:
        return number(a.value + b.value, new_key(a.rank, b.rank))
    is_cancelled = abs(total := a.value + b.value) < 1e-15 * abs(a.value)
    return ZERO if is_cancelled else number(total, a.key)


def negated(a: Term) -> Term:
    return number(-a.value, a.key)


def size_of(a: Term) -> Term:
    return negated(a) if a.value < 0 else a


def over(a: Term, b: Term) -> Term:
    if a.key == b.key or not b.key:
        return number(a.value / b.value, 0 if b.key else a.key)
    return number(a.value / b.value, new_key(a.key, b.key, -1))


@np.errstate(all="ignore")
def raised(a: Term, exponent: Term) -> Term:
    if a is ONE or exponent is ONE:
        return a
    key = new_key(a.rank if exponent.key else a.key, exponent.rank) if a.key or exponent.key else 0
    return number(np.float64(a.value) ** exponent.value, key)


class Simple(NamedTuple):
    """`top / bottom * pi**pis`, or the square root of that."""

    top: int
    bottom: int
    pis: int = 0
    is_root: bool = False

    @property
    def value(self) -> float:
        return (self.top / self.bottom * pi**self.pis) ** (0.5 if self.is_root else 1)

    @property
    def is_fraction(self) -> bool:
        return not (self.pis or self.is_root)

    def cost(self, role: str) -> float:
        """In nats. The roles are `exponent`, `factor` and `angle`."""
        if self == (1, 1, 0, False):
            return 0.0
        fraction = (1.7 if role == "exponent" else 2.5) * log(self.top * self.bottom)
        if role == "exponent":
            return fraction + 20 * (not self.is_fraction)
        is_turn = role == "angle" and self.pis == 1
        return 1 + fraction + (0.5 if is_turn else 3) * abs(self.pis) + 4 * self.is_root


def _simple_numbers() -> Iterator[Simple]:
    def fractions(tops: range, bottoms: tuple[int, ...]) -> list[tuple[int, int]]:
        return [(top, bottom) for top in tops for bottom in bottoms if gcd(top, bottom) == 1]

    yield from (Simple(*each) for each in fractions(range(1, 13), (1, 2, 3, 4)))
    yield from (Simple(*each) for each in fractions(range(1, 2), (5, 6, 8, 12)))
    for pis in (1, -1, 2, -2):
        yield from (Simple(*each, pis) for each in fractions(range(1, 9), (1, 2, 3, 4, 6, 8)))
    for pis in (0, 1, -1):
        yield from (Simple(*each, pis, True) for each in ((2, 1), (1, 2), (3, 1), (1, 3)))
    yield from (Simple(1, 1, pis, True) for pis in (1, -1))


SIMPLE = tuple(_simple_numbers())
TENTHS, TENTH = tuple(count / 10 for count in range(1, 40) if count % 5), 7.0
"""The exponents of empirical laws, and the nats that one costs."""
_BY_DIGITS = {f"{each.value:.13g}": each for each in SIMPLE}


@cache
def simple_table(role: str) -> np.ndarray:
    """The positive simple values, and their costs."""
    tenths = [(each, TENTH) for each in TENTHS if role == "exponent"]
    return np.array([(each.value, each.cost(role)) for each in SIMPLE] + tenths).T


def is_fraction(value: float) -> bool:
    """Whether it is a simple one, to 13 digits."""
    return bool((simple := as_simple(number(value))) and simple.is_fraction)


def as_simple(a: Term) -> Simple | None:
    """Of a fixed number's magnitude."""
    return None if a.key else _BY_DIGITS.get(f"{abs(a.value):.13g}")
