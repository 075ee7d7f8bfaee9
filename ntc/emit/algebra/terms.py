"""Formulas as shared, immutable terms, and their values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from math import inf, isfinite
from typing import Any, TypeAlias, TypeVar
from weakref import WeakValueDictionary
from zlib import crc32

import numpy as np

from ntc.emit.evaluation import NUMBERS

T = TypeVar("T")

TermRow: TypeAlias = tuple[str, tuple[int, ...], float, int]
"""A term's kind, the places of its operands among earlier rows, its value and its key."""


class Term:
    """Equal terms are one object, so that comparing and hashing never descend.

    The kinds are `sum`, `product`, `power`, the primitives that are calls, and three leaves:

    - `input`: `key` is the feature's position.
    - `constant`: a named one. `key` is its position among the model's weights.
    - `number`: fixed if `key` is 0. Those of another key are one weight, and keep their ratios.
    """

    __slots__ = ("__weakref__", "args", "first", "key", "kind", "rank", "size", "value")

    def __init__(self, kind: str, args: tuple["Term", ...], value: float, key: int) -> None:
        self.kind, self.args, self.value, self.key = kind, args, value, key
        self.size: int = 1 + sum([each.size for each in args])
        self.first: float = key if kind == "input" else min([inf, *[a.first for a in args]])
        """The earliest input in it."""
        self.rank: int = hash((crc32(kind.encode()), repr(value) == "nan" or value, key))
        """The same in every process."""
        if args:
            self.rank = hash((self.rank, *[each.rank for each in args]))

    @property
    def is_number(self) -> bool:
        return self.kind == "number"

    @property
    def is_weight(self) -> bool:
        return self.kind == "number" and self.key != 0

    @property
    def is_whole(self) -> bool:
        return self.kind == "number" and not self.key and self.value.is_integer()


_KNOWN: WeakValueDictionary[tuple[Any, ...], Term] = WeakValueDictionary()


def term(kind: str, *args: Term, value: float = 0.0, key: int = 0) -> Term:
    if (known := _KNOWN.get(fields := (kind, args, value, key))) is None:
        known = _KNOWN[fields] = Term(*fields)
    return known


def number(value: float, key: int = 0) -> Term:
    value = float(value)
    if not key and isfinite(value) and abs(value - round(value)) < 1e-15 * abs(value):
        value = float(round(value))  # as three thirds are
    return term("number", value=value + 0.0, key=key if value else 0)


ZERO, ONE, MINUS_ONE = number(0), number(1), number(-1)


def in_order(roots: Iterable[Term], known: Mapping[Term, Any] = {}) -> list[Term]:
    """Each term once, after its operands, without those that are `known`."""
    done: dict[Term, None] = {}
    pending = list(roots)[::-1]
    while pending:
        top = pending[-1]
        if top in done or top in known:
            pending.pop()
        elif waiting := [each for each in top.args if each not in done and each not in known]:
            pending += waiting[::-1]
        else:
            done[pending.pop()] = None
    return list(done)


def fold(
    roots: Sequence[Term],
    combine: Callable[[Term, list[T]], T],
    known: dict[Term, T] | None = None,
) -> list[T]:
    """A result for each root, from those of its operands. `known` gains them all."""
    known = {} if known is None else known
    for each in in_order(roots, known):
        known[each] = combine(each, [known[operand] for operand in each.args])
    return [known[root] for root in roots]


def compute(each: Term, operands: Sequence[Any], x: np.ndarray) -> Any:
    """A term's values on the cases `x`. A power that is not whole is of the magnitude."""
    if not operands:
        return x[:, each.key] if each.kind == "input" else np.float64(each.value)
    if each.kind == "power":
        base, exponent = operands
        return (base if each.args[1].is_whole else np.abs(base)) ** exponent
    if each.kind in ("sum", "product"):
        return reduce(np.add if each.kind == "sum" else np.multiply, operands)
    if each.kind == "arcsin":  # as the operator, for a fit may cross what no case did
        return np.arcsin(np.clip(operands[0], -1, 1))
    return NUMBERS[each.kind](*operands)


@np.errstate(all="ignore")
def evaluate(
    roots: Sequence[Term], x: np.ndarray, known: dict[Term, Any] | None = None
) -> np.ndarray:
    """(cases, roots), or with one more axis before them if `known` values have one."""
    values = fold(roots, lambda each, operands: compute(each, operands, x), known)
    return np.stack(np.broadcast_arrays(x[:, 0], *values)[1:], axis=-1)


def to_rows(roots: Sequence[Term]) -> list[TermRow]:
    """For storing. The last row lists the roots."""
    places = {each: at for at, each in enumerate(in_order([term("outputs", *roots)]))}
    return [(t.kind, tuple(places[each] for each in t.args), t.value, t.key) for t in places]


def from_rows(rows: Iterable[TermRow]) -> tuple[Term, ...]:
    made: list[Term] = []
    for kind, operands, value, key in rows:
        made.append(term(kind, *(made[at] for at in operands), value=value, key=key))
    return made[-1].args
