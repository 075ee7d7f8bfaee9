"""Expressions with their names resolved. They compare by identity, so analyses can key on them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias

from ntc.diagnostics import Span
from ntc.grammar.numbers import Number
from ntc.ops import DIVIDE, POWER, PRODUCT, SUBTRACT, SUM, Operator

Value: TypeAlias = Number | str

MEASURES = ("params", "nodes", "flops", "ram", "flash")
BUDGETS = {f"max_{measure}": measure for measure in MEASURES}
"""The names of the greatest values that the bounds in force allow."""
DATA_SIZES = ("cases", "rate")
"""What only data can tell, and `--set` where there is none."""
INCOMING_SIZES = ("channels", "length", "axes")
SHAPE_SIZES = ("inputs", "outputs", "logits", "lags", "covariate_count")
SIZES = (*SHAPE_SIZES, *INCOMING_SIZES, *DATA_SIZES, *BUDGETS)
BLOCK_ARITHMETIC = {"+": SUM, "-": SUBTRACT, "*": PRODUCT, "/": DIVIDE, "^": POWER}


@dataclass(frozen=True, eq=False)
class Expression:
    span: Span

    @property
    def parts(self) -> tuple["Expression", ...]:
        """The expressions directly inside, in the order in which they are derived."""
        return ()


class Invalid(Expression):
    """Stands where an error has been reported, so that checking can go on."""


@dataclass(frozen=True, eq=False)
class Literal(Expression):
    value: Value


@dataclass(frozen=True, eq=False)
class Size(Expression):
    name: str


class Incoming(Expression):
    """`x`."""


class Weight(Expression):
    """`w`."""


@dataclass(frozen=True, eq=False)
class Local(Expression):
    """A parameter of `rule`, or without a rule the index of a repeat.

    Slots number a rule's parameters, and then the indices and named values that are in scope.
    """

    name: str
    slot: int
    rule: str | None


@dataclass(frozen=True, eq=False)
class NamedValue(Local):
    """A use of the name that the braces around it give to `value`."""

    value: Expression


@dataclass(frozen=True, eq=False)
class LetUse(Expression):
    name: str


@dataclass(frozen=True, eq=False)
class Pick(Expression):
    """`x[position]` or `x["name", lag=lag]`."""

    position: Expression
    lag: Expression | None

    @property
    def parts(self) -> tuple[Expression, ...]:
        return (self.position, self.lag) if self.lag else (self.position,)


@dataclass(frozen=True, eq=False)
class Compound(Expression):
    items: tuple[Expression, ...]

    @property
    def parts(self) -> tuple[Expression, ...]:
        return self.items


@dataclass(frozen=True, eq=False)
class Choice(Compound):
    labels: tuple[str | None, ...]
    priors: tuple[Number, ...]


class Range(Compound):
    """Its items are the first value, the last, and the step if one is written."""


class Series(Compound):
    pass


class Piped(Series):
    """A series of two that is written like a call: `sin(e)`."""


@dataclass(frozen=True, eq=False)
class Merge(Compound):
    operator: Operator


@dataclass(frozen=True, eq=False)
class Arithmetic(Compound):
    """Items of one precedence level, with a symbol between each two. A power has two items."""

    symbols: tuple[str, ...]

    def joins(self) -> list[tuple[str, int, int]]:
        """For each node that a chain of blocks builds: its symbol, and the slice of new items.

        A run of `+`, or of `*`, is one node. The rest go from left to right.
        """
        pairs = enumerate(pairwise(("", *self.symbols)), 1)
        starts = [place for place, (last, symbol) in pairs if symbol != last or symbol in "-/"]
        return [(self.symbols[i - 1], i, stop) for i, stop in pairwise([*starts, len(self.items)])]


class Negate(Compound):
    pass


@dataclass(frozen=True, eq=False)
class Braces(Compound):
    """`{ a = e, b = f, g }`: an item for each name, and then the result."""

    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Application(Compound):
    """Something named, with an item for each parameter in `parameters`."""

    name: str
    parameters: tuple[str, ...]

    @property
    def given(self) -> dict[str, Expression]:
        return dict(zip(self.parameters, self.items, strict=True))


class Call(Application):
    """A use of a rule."""


class Start(Call):
    """The use of `start` that begins a derivation. It is written nowhere."""


class Constant(Application):
    """`constant(start, min, max)`, the whole body of the `let` that names it."""


class DataBlock(Application):
    """A block that reads the data itself, whatever flows in, such as `covariates`."""


class Function(Application):
    """A function of numbers."""


@dataclass(frozen=True, eq=False)
class Apply(Application):
    """A use of an operator. Parameters that are left out take their defaults."""

    operator: Operator


class Slice(Apply):
    """`x[start:stop]`."""


@dataclass(frozen=True, eq=False)
class Repeat(Expression):
    """`item{index: count}`, directly inside a `Merge` or a `Series`."""

    count: Expression
    item: Expression
    index: str | None

    @property
    def parts(self) -> tuple[Expression, ...]:
        return self.count, self.item


def walk(expression: Expression) -> Iterator[Expression]:
    """An expression and all inside it, outermost and leftmost first."""
    pending = [expression]
    while pending:
        expression = pending.pop()
        yield expression
        pending += reversed(expression.parts)


def renamed(expression: Expression, names: Mapping[str, str]) -> Expression:
    """An architecture's expression, with the rules and `let`s that it uses under new names."""
    if isinstance(expression, Call | LetUse):
        return replace(expression, name=names[expression.name])
    if isinstance(expression, Compound):
        return replace(expression, items=tuple([renamed(i, names) for i in expression.items]))
    return expression
