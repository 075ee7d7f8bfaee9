"""The record that describes an operator, and the registry of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from string import Template
from typing import Any, Literal, NamedTuple, get_args

from ntc.diagnostics import InputError
from ntc.ops.primitives import FUNCTIONS, PRIMITIVES, fold_expression
from ntc.ops.shapes import Shape

Text = str | Callable[..., str]
"""Python source with `$fields`, or a function of what flows in and the arguments that gives it."""

ParameterKind = Literal["count", "share", "flag", "number"]


@dataclass(frozen=True)
class Parameter:
    """A number: a `count` is whole and from 1, a `share` lies in [0, 1), a `flag` is 0 or 1."""

    name: str
    kind: ParameterKind = "count"
    default: int | float | None = None


class Tensor(NamedTuple):
    """One stored array of a layer. Running statistics are stored but not trained."""

    shape: Shape
    trained: bool = True
    start: float = 0.0
    """Where numpy's `init` starts a vector. It draws arrays of more axes at random."""


def same_shape(incoming: Shape, *arguments: Any) -> Shape:
    return incoming


@dataclass(frozen=True, eq=False, repr=False)
class Operator:
    """All that is known about one operator.

    Its functions, such as `shape` and `flops`, are called with what flows in and then the
    arguments, in the order of `parameters`. A shape flows in, or a tuple of them into a merge.
    """

    name: str
    summary: str = ""
    parameters: tuple[Parameter, ...] = ()
    shape: Callable[..., Shape] = same_shape
    weights: Callable[..., Mapping[str, Tensor]] | None = None
    flops: Callable[..., int] | None = None
    """Without it, a user's torch text is measured, and all else costs one operation a value."""
    merges: bool = field(default=False, kw_only=True)
    """Whether it joins branches, which are then its only arguments."""
    expression: str | None = None
    """An elementwise meaning, guard included, over `x` (and `y`) and `primitives.PRIMITIVES`."""
    layer: Text | None = None
    """Constructs the `nn.Module` that holds its weights, whose `state_dict` has their names."""
    torch: Text | None = None
    """An expression over the batch `$x`. With a `layer`, it defaults to `$layer($x)`."""
    numpy: Text | None = None
    """The same for inference in numpy, where `$layer` maps the weights' names to arrays."""
    torch_helpers: str = ""
    """Functions and classes for `layer` and `torch` to call. Only those in use are emitted."""
    numpy_helpers: str = ""
    training_only: bool = False
    """Whether it changes nothing outside training, so that exports leave it out."""
    scratch: Callable[..., int] | None = None
    """The values for each case that it holds while it works, where those far exceed its result."""
    from_inputs: Callable[..., Mapping[str, Any]] | None = None
    """Gives its weights from an array of cases as they flow in. No gradient changes them."""
    is_head: bool = False
    """Whether it is a last linear layer, which is fitted to the targets in closed form."""

    @property
    def is_fitted(self) -> bool:
        """Whether its weights are worked out from the data."""
        return self.is_head or self.from_inputs is not None

    @property
    def is_built_in(self) -> bool:
        """Its name does not tell, since a user's operator may shadow a built-in one."""
        return self is BUILT_IN.get(self.name) or self is _INTERNAL.get(self.name)

    def fields(self, incoming: Any, *arguments: Any) -> dict[str, Any]:
        """The numbers that its texts can name."""
        shape = incoming[0] if self.merges else incoming
        return {
            "in_channels": shape[0] if shape else 1,
            "length": shape[-1] if shape else 1,
            **{each.name: value for each, value in zip(self.parameters, arguments, strict=True)},
        }

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        # Operators compare by identity, so a copy must be the registered one.
        return find_operator, (self.name, self.is_built_in)


OPERATORS: dict[str, Operator] = {}
"""The operators that a grammar can name."""

BUILT_IN: dict[str, Operator] = {}
"""ntc's own, those included that a user's operator shadows in `OPERATORS`."""

_INTERNAL: dict[str, Operator] = {}
RESERVED = (
    *("let", "train", "require", "use", "weights", "by", "else"),
    *("x", "w", "seq", "inputs", "outputs", "channels", "length"),
    *("min", "max", "floor", "ceil", "log2", "input", "constant", "negate"),
)
"""No user's operator takes these names. Any word that the language gains must stay free."""
_JOINS = ("sum", "prod", "concat", "committee")
"""Built-in operators that cannot be shadowed: ntc writes them into architectures."""


def define(*fields: Any, **named: Any) -> Operator:
    """Make a built-in operator, and add it."""
    check_operator(operator := Operator(*fields, **named))
    OPERATORS[operator.name] = BUILT_IN[operator.name] = operator
    return operator


def define_internal(name: str, *fields: Any, **named: Any) -> Operator:
    """Make an operator that grammars reach through syntax, such as `w` or `/`."""
    return _INTERNAL.setdefault(name, Operator(name, *fields, **named))


def find_operator(name: str, is_built_in: bool = False) -> Operator:
    return (BUILT_IN if is_built_in else OPERATORS).get(name) or _INTERNAL[name]


def added_operators() -> dict[str, Operator]:
    return {name: each for name, each in OPERATORS.items() if not each.is_built_in}


def template(text: Text, incoming: Any, *arguments: Any) -> Template:
    return Template(text if isinstance(text, str) else text(incoming, *arguments))


def check_operator(operator: Operator) -> None:
    name = operator.name
    if not name.isidentifier():
        raise InputError(f"a grammar could not name an operator {name!r}: choose another name")
    if name in RESERVED or (name in _JOINS and name in BUILT_IN):
        raise InputError(f"`{name}` has a meaning that grammars rely on: choose another name")
    kinds = get_args(ParameterKind)
    if not all(isinstance(each, Parameter) and each.kind in kinds for each in operator.parameters):
        raise InputError(f"each parameter of `{name}` must be a `Parameter` of a kind in {kinds}")
    if operator.expression is not None:
        _check_expression(operator, operator.expression)
    elif not (operator.merges or operator.layer or operator.torch):
        raise InputError(f"`{name}` has no meaning: give it `expression`, `torch` or `layer`")
    elif operator.weights and not operator.layer:
        raise InputError(f"`{name}` has weights, so it needs a `layer` to hold them")
    known = {"x", "layer", "in_channels", "length", *(each.name for each in operator.parameters)}
    for text in (operator.layer, operator.torch, operator.numpy):
        if isinstance(text, str) and not set(Template(text).get_identifiers()) <= known:
            choices = ", ".join(f"${each}" for each in sorted(known))
            raise InputError(f"`{name}` has an unknown field in `{text}`: use {choices}")


def _check_expression(operator: Operator, expression: str) -> None:
    if operator.parameters or operator.weights or operator.layer:
        raise InputError(
            f"`{operator.name}` has an expression, which takes no parameters or weights: "
            "write it as `torch` or `layer` text"
        )
    variables = dict.fromkeys("xy" if operator.merges else "x", True)
    reads_any = dict.fromkeys(PRIMITIVES, lambda *operands: any(operands))
    try:
        if not fold_expression(expression, variables, lambda _: False, reads_any):
            raise ValueError("it does not use x")
    except (SyntaxError, ValueError) as error:
        raise InputError(
            f"the expression of `{operator.name}` is wrong: {error}. "
            f"It can use x, numbers, + - * / and {', '.join(FUNCTIONS)}"
        ) from None
