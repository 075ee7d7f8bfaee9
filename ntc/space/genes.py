"""How a derivation is stored: nested tuples of decisions, never computed values."""

import pickle
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

from ntc.grammar import expressions as ex
from ntc.grammar.printer import format_expression

Gene: TypeAlias = tuple[int, Any, tuple["Gene", ...]]
"""A kind, a value whose meaning depends on the kind's role, and the genes inside."""

BLANK: Gene = (-1, None, ())
"""Replaying a gene without a value or anything inside draws all of it afresh."""

CAN_SHRINK, CAN_GROW = 1, 2
IS_STEPPED = 4
"""The count can change, but not by one."""


class Role(Enum):
    CALL = auto()
    """One use of a rule."""
    DECISION = auto()
    """The value is the index of a choice's alternative, or a range's number."""
    REPEAT = auto()
    """Holds one gene per copy. The value has the flags above."""
    GROUP = auto()
    """One copy, or the block that an argument or a `let` stands for."""
    WEIGHT = auto()
    """The value is a slot: the position of these weights among those of the derivation."""
    REUSE = auto()
    """A later use of an argument or a `let`. The value is the range of its slots."""


class Other(NamedTuple):
    """As a decision's value, asks for any option but this one."""

    option: Any


class Kinds:
    """Numbers the kinds of genes. Expressions that are written alike share one.

    Replay matches genes by kind, so `sum(link{1..4})` keeps its links on turning into
    `prod(link{1..4})`, and crossover swaps any two genes of one kind.
    """

    def __init__(self) -> None:
        self.roles: list[Role] = []
        self.names: list[str] = []
        self._numbers: dict[tuple[Role, str], int] = {}
        self._known: dict[tuple[Role, ex.Expression], int] = {}

    def of(self, role: Role, expression: ex.Expression) -> int:
        if (role, expression) not in self._known:
            key = role, _name(role, expression)
            if key not in self._numbers:
                self._numbers[key] = len(self.roles)
                self.roles.append(role)
                self.names.append(key[1])
            self._known[role, expression] = self._numbers[key]
        return self._known[role, expression]

    def of_copy(self, repeat: ex.Repeat) -> int:
        return self.of(Role.CALL if is_own_group(repeat.item) else Role.GROUP, repeat.item)


def is_own_group(item: ex.Expression) -> bool:
    """A plain use of a rule is one gene already, so as a copy it needs none around it."""
    return isinstance(item, ex.Call) and not item.items


def _name(role: Role, expression: ex.Expression) -> str:
    if role is Role.REPEAT and isinstance(expression, ex.Repeat):
        return format_expression(expression.item)
    if role is not Role.GROUP and isinstance(expression, ex.Application):
        return expression.name
    return format_expression(expression)


def take(old: list[Gene], kind: int) -> Gene:
    """Remove the next gene of a kind from `old`, which lists genes last first."""
    if not old:
        return BLANK
    if old[-1][0] == kind:
        return old.pop()
    for position in range(len(old) - 2, -1, -1):
        if old[position][0] == kind:
            return old.pop(position)
    return BLANK


class Derivation:
    """The decisions behind one candidate. They mean something only to the space that made them."""

    def __init__(self, root: Gene, live_slots: Sequence[bool] | None = None) -> None:
        self._content = root, live_slots
        self.points: Any = None
        """Breeding keeps its index of the genes here."""

    @property
    def root(self) -> Gene:
        return self._content[0]

    def by_slot(self, weights: Sequence[Any]) -> list[Any]:
        """Spread a graph's weights over the slots, of which some may have fed nothing."""
        live_slots = self._content[1]
        if live_slots is None:
            return list(weights)
        remaining = iter(weights)
        return [next(remaining) if live else None for live in live_slots]

    # A population travels to the workers and back in every generation. As bytes it is only
    # copied, and each process unpacks just the derivations that it breeds from, once.

    @cached_property
    def _content(self) -> tuple[Gene, Sequence[bool] | None]:
        return pickle.loads(self._packed)

    @cached_property
    def _packed(self) -> bytes:
        return pickle.dumps(self._content)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self._packed,)


@lru_cache(maxsize=1024)
def _unpack(packed: bytes) -> Derivation:
    derivation = Derivation.__new__(Derivation)
    derivation._packed = packed
    derivation.points = None
    return derivation
