"""The record that describes an operator, and the registry of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any, Literal, NamedTuple

Shape = tuple[int, ...]
"""The shape of one case: `()`, `(features,)`, `(channels, samples)` or `(channels, h, w)`."""


class ShapeError(Exception):
    """An operator cannot take what flows into it. The message completes "`name` ..."."""

    def __init__(self, message: str, operands: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.operands = operands  # the positions of the branches at fault, in a merge


@dataclass(frozen=True)
class Parameter:
    """A numeric argument: a `count` is a whole number from 1, a `share` lies in [0, 1)."""

    name: str
    kind: Literal["count", "share", "number"] = "count"
    default: int | float | None = None


class Tensor(NamedTuple):
    """One stored array of a layer. Running statistics are stored but not trained."""

    shape: Shape
    trained: bool = True


def same_shape(incoming: Shape, *arguments: Any) -> Shape:
    return incoming


@dataclass(frozen=True, eq=False, repr=False)
class Operator:
    """All that is known about one operator.

    `shape`, `weights` and `flops` are called with what flows in and then the arguments, in the
    order of `parameters`. What flows in is a shape, or a tuple of shapes for a merge.
    """

    name: str
    summary: str = ""
    parameters: tuple[Parameter, ...] = ()
    shape: Callable[..., Shape] = same_shape
    weights: Callable[..., Mapping[str, Tensor]] | None = None
    flops: Callable[..., int] | None = None
    """Without it, an operator costs one operation per value that it yields and operand it joins."""
    merges: bool = field(default=False, kw_only=True)
    """Whether it joins branches, which are then its only arguments."""
    expression: str | None = None
    """An elementwise meaning, guard included, over `x` (and `y`) and `primitives.PRIMITIVES`."""

    def count_params(self, incoming: Any, *arguments: Any) -> int:
        tensors = self.weights(incoming, *arguments).values() if self.weights else ()
        return sum(prod(tensor.shape) for tensor in tensors if tensor.trained)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        # Operators compare by identity, so a copy must be the registered one.
        return find_operator, (self.name,)


OPERATORS: dict[str, Operator] = {}
"""The operators that a grammar can name."""

_INTERNAL: dict[str, Operator] = {}


def add_operator(operator: Operator) -> Operator:
    """Make an operator available to every grammar that is loaded afterwards."""
    OPERATORS[operator.name] = operator
    return operator


def add_internal(operator: Operator) -> Operator:
    """Register an operator that grammars reach through syntax, such as `w` or `/`."""
    _INTERNAL[operator.name] = operator
    return operator


def find_operator(name: str) -> Operator:
    return _INTERNAL.get(name) or OPERATORS[name]


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"
