"""A checked grammar: its definitions, bounds, decision sites and probability tables."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from ntc.diagnostics import Diagnostic, GrammarError, Span, error
from ntc.grammar.expressions import Arithmetic, Expression, Size, Start, Value, walk
from ntc.grammar.numbers import Number, format_number

Kind: TypeAlias = Literal["number", "text", "block"]

START = "start"

CONTEXT = ("depth", "caller", "position", "count", "previous", "outer", "outer_position")
"""What a condition can test besides earlier decisions."""
TRAITS = ("length", "cases", "channels", "classes")
"""What it can test of the data."""
ROOT = "root"
"""The `caller` of the decisions that no alternative encloses."""
ABSENT = "none"
"""What a condition sees of a site that has not been reached."""


@dataclass(frozen=True, eq=False)
class Definition:
    """A rule, a `let` or a setting. The span is that of its name."""

    name: str
    span: Span
    body: Expression
    parameters: tuple[str, ...] = ()
    is_shared: bool = False
    """Whether all uses of this `let` have the same weights: it is `shared(body)` or a constant."""


@dataclass(frozen=True, eq=False)
class Bound:
    """`require measure <= limit`, where the measure is one of `MEASURES` or a rule's `depth`."""

    span: Span
    measure: str
    rule: str | None
    comparison: str
    limit: Expression

    def greatest(self, limit: float | Number) -> int:
        """The greatest whole number that an upper bound allows, given its limit's value."""
        return math.ceil(limit) - 1 if self.comparison == "<" else math.floor(limit)


class Site(NamedTuple):
    """A place where a decision is made. A range has no `options`: its values name themselves."""

    path: str
    options: tuple[Value, ...]
    texts: tuple[str, ...] = ()
    """For each option that only its place tells from another, how it is written. Else empty."""

    def spell(self, option: Value) -> str:
        """The clearest name: `lfe(5, 0)`, and not `lfe_2`."""
        if not isinstance(option, str):
            return format_number(option)
        return (option in self.options and self.texts[self.options.index(option)]) or option

    def alternative(self, option: Value) -> str:
        return f"{self.path}.{option}"


class Variable(NamedTuple):
    """Context, or an earlier decision at the site `name`: the nth, or with 0 the latest."""

    name: str
    is_context: bool = False
    nth: int = 0


class Condition(NamedTuple):
    variable: Variable
    comparison: str
    value: Value


class Line(NamedTuple):
    """Where all its conditions hold, these priors replace those that the rule gives its options."""

    conditions: tuple[Condition, ...]
    priors: Mapping[Value, Number]
    remark: str = ""


Tables: TypeAlias = Mapping[str, tuple[Line, ...]]
"""The lines of each site's `weights` block. The first line that holds is used."""


@dataclass(frozen=True, eq=False)
class Grammar:
    """Holds no `use`: what it takes from other files is among its own definitions."""

    rules: Mapping[str, Definition]
    lets: Mapping[str, Definition]
    """Each listed after those that it needs."""
    settings: Mapping[str, Definition]
    bounds: tuple[Bound, ...] = ()
    tables: Tables = field(default_factory=dict)
    kinds: Mapping[Expression, Kind] = field(default_factory=dict, repr=False)
    sites: Mapping[Expression, Site] = field(default_factory=dict, repr=False)
    warnings: tuple[Diagnostic, ...] = ()

    @property
    def is_library(self) -> bool:
        return START not in self.rules

    @property
    def start(self) -> Definition:
        if self.is_library:
            span = next(iter(self.rules.values())).span
            message = "this is a library: it has no `start` to derive from"
            help = "write `use` and its name in a grammar of your own, and call its rules there"
            raise GrammarError(error("start", message, span, help))
        return self.rules[START]

    def definitions(self) -> list[Definition]:
        return [*self.lets.values(), *self.settings.values(), *self.rules.values()]

    def expressions(self) -> Iterator[Expression]:
        bodies = [each.body for each in self.definitions()] + [each.limit for each in self.bounds]
        return (each for body in bodies for each in walk(body))

    def is_block(self, expression: Expression) -> bool:
        return self.kinds.get(expression) == "block" or type(expression) is Start

    def with_numbers_grouped(self, chain: Arithmetic) -> Arithmetic:
        """A chain of blocks whose leading numbers are one item, so `1/3 * x` holds no division."""
        span, items, symbols = chain.span, chain.items, chain.symbols
        numbers = next(place for place, item in enumerate(items) if self.is_block(item))
        if numbers < 2:
            return chain
        head = Arithmetic(span, items[:numbers], symbols[: numbers - 1])
        return Arithmetic(span, (head, *items[numbers:]), symbols[numbers - 1 :])

    def sizes_used(self) -> dict[str, Size]:
        """One use of each of `inputs`, `cases`, `max_params` and the like that occurs."""
        return {each.name: each for each in reversed([*self.kinds]) if type(each) is Size}

    def upper_bounds(self, measure: str) -> list[Bound]:
        return [
            each for each in self.bounds if (each.measure, each.comparison[0]) == (measure, "<")
        ]

    def depth_limits(self, limit_of: Callable[[Bound], float | Number | None]) -> dict[str, int]:
        """The greatest depth of each bounded rule. A limit that is not known admits one level."""
        limits: dict[str, int] = {}
        for bound in self.bounds:
            if bound.rule:
                limit = limit_of(bound)
                deepest = 1 if limit is None else bound.greatest(limit)
                limits[bound.rule] = min(deepest, limits.get(bound.rule, deepest))
        return limits
