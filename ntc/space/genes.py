"""How a derivation is stored: nested tuples of decisions, never computed values."""

import pickle
from collections import OrderedDict
from collections.abc import Sequence
from enum import Enum, auto
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeAlias

from ntc.grammar import expressions as ex
from ntc.grammar.syntax.printer import format_expression

Gene: TypeAlias = tuple[int, Any, tuple["Gene", ...]]
"""A kind, a value whose meaning depends on the kind's role, and the genes inside."""

BLANK: Gene = (-1, None, ())
"""Replaying a gene without a value or anything inside draws all of it afresh."""

CAN_SHRINK, CAN_GROW = 1, 2
IS_STEPPED = 4
"""The count can change, but not by one."""


class Role(Enum):
    CALL = auto()
    """One use of a rule. The value may be the `CachedSubgraph` of the nodes that it made."""
    DECISION = auto()
    """The value is the index of a choice's alternative, or a range's number."""
    REPEAT = auto()
    """Holds one gene per copy. The value has the flags above."""
    GROUP = auto()
    """One copy, or the block that an argument or a `let` stands for."""
    WEIGHT = auto()
    """The value is a tag, which these weights keep from parent to child."""
    REUSE = auto()
    """A later use of an argument or a `let`. The value has the tags of its weights."""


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
        self.of = cache(self._number)

    def _number(self, role: Role, expression: ex.Expression) -> int:
        key = role, _name(role, expression)
        if key not in self._numbers:
            self._numbers[key] = len(self.roles)
            self.roles.append(role)
            self.names.append(key[1])
        return self._numbers[key]

    def gene(self, role: Role, of: ex.Expression, value: Any = None, inside: Any = ()) -> Gene:
        return self.of(role, of), value, inside

    def as_copy(self, repeat: ex.Repeat, genes: tuple[Gene, ...]) -> tuple[Gene, ...]:
        """The genes of a repeat's item, as one gene."""
        return genes if is_own_group(repeat.item) else ((self.of_copy(repeat), None, genes),)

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

    lowered: Any = None
    """What this process lowered it to, if it has."""
    points: Any = None
    """Breeding keeps its index of the genes here."""
    _tagged: tuple[Any, dict[int, Any]] = None, {}

    def __init__(self, root: Gene, tags: Sequence[int]) -> None:
        self._content = root, tags

    @property
    def root(self) -> Gene:
        """Its value is the first tag that no gene inside has."""
        return self._content[0]

    def by_tag(self, weights: Sequence[Any]) -> dict[int, Any]:
        """Not to be changed: a mother's is kept for her next child."""
        if self._tagged[0] is not weights:
            self._tagged = weights, dict(zip(self._content[1], weights, strict=True))
        return self._tagged[1]

    def adopt(self, other: "Derivation") -> None:
        """Take over what lowering left in an equal derivation."""
        self._content, self.lowered = other._content, other.lowered

    # A population travels to the workers and back in every generation. As bytes it is only
    # copied, and each process unpacks just the derivations that it breeds from, once.

    @cached_property
    def _content(self) -> tuple[Gene, Sequence[int]]:
        return pickle.loads(self._packed)

    @cached_property
    def _packed(self) -> bytes:
        return pickle.dumps(self._content)

    def __reduce__(self) -> tuple[Any, ...]:
        _remember(self)
        return _unpack, (self._packed,)


_travelled: OrderedDict[bytes, Derivation] = OrderedDict()
_MOST_TRAVELLED = 1024


def _remember(derivation: Derivation) -> Derivation:
    _travelled.setdefault(derivation._packed, derivation)
    _travelled.move_to_end(derivation._packed)
    if len(_travelled) > _MOST_TRAVELLED:
        _travelled.popitem(last=False)
    return derivation


def _unpack(packed: bytes) -> Derivation:
    if (derivation := _travelled.get(packed)) is None:
        derivation = Derivation.__new__(Derivation)
        derivation._packed = packed
    return _remember(derivation)
