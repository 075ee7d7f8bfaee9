"""How numpy and torch spell elementwise operators and the few things that join values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from ntc.emit.evaluation import NUMBERS, apply
from ntc.emit.names import operator_name
from ntc.emit.python import wrapping
from ntc.emit.python.code import ARITHMETIC, Code, call, literal, power
from ntc.emit.python.helpers import Helpers, is_taken
from ntc.ops.operator import Operator, Text
from ntc.ops.primitives import LIBRARY_FUNCTIONS


@dataclass(frozen=True)
class Dialect:
    name: str
    text: Callable[[Operator], Text | None]
    helpers_of: Callable[[Operator], str]
    primitives: Mapping[str, Callable[..., Code]]
    helpers: str
    stack: str
    concatenate: str
    array: str
    """A literal where an array is needed."""
    repeat: str
    """A value without a batch axis, once for each case of `x`."""

    def as_array(self, value: Code) -> Code:
        return value if value.constant is None else Code(self.array.format(value.text))

    def elementwise(self, operator: Operator, values: list[Code], helpers: Helpers) -> Code:
        """Inline if it takes one step, and else a call of a function named after the operator."""
        inline, steps = self._expanded(operator, values)
        if steps == [sum(value.constant is None for value in values)]:
            return inline
        name = operator_name(operator)
        if is_taken(name):
            name += "_"
        variables = [Code(each) for each in "xy"[: len(values)]]
        body, _ = self._expanded(operator, variables)
        lines = [f"def {call(name, *variables).text}:"]
        if operator.summary:
            lines.append(wrapping.INDENT + wrapping.docstring(operator.summary.rstrip(".") + "."))
        helpers.offer("\n".join(lines + wrapping.statement("return ", body.text)))
        return call(name, *map(self.as_array, values))

    def _expanded(self, operator: Operator, values: list[Code]) -> tuple[Code, list[int]]:
        """The expression with constants worked out, and how many arrays each step left takes."""
        steps = []

        def step(name: str, *operands: Code) -> Code:
            constants = [operand.constant for operand in operands]
            if None not in constants:
                return literal(NUMBERS[name](*constants))
            if name == "nonzero" and constants[1] == 0:
                return operands[0]
            steps.append(constants.count(None))
            return self.primitives[name](*operands)

        primitives = {name: partial(step, name) for name in NUMBERS}
        return apply(operator, values, primitives, literal), steps


def _torch_extreme(function: str, bound: str, left: Code, right: Code) -> Code:
    """torch's `maximum` and `minimum` take no plain number."""
    if left.constant is not None:
        left, right = right, left
    if right.constant is None:
        return call(function, left, right)
    return Code(f"torch.clamp({left.text}, {bound}={right.text})")


def _torch_power(base: Code, exponent: Code) -> Code:
    is_whole = exponent.constant is not None and exponent.constant.is_integer()
    return (
        power(base, exponent)
        if is_whole or base.constant is not None
        else call("raised", base, exponent)
    )


NUMPY = Dialect(
    "numpy",
    lambda operator: operator.numpy,
    lambda operator: operator.numpy_helpers,
    {
        **ARITHMETIC,
        **{name: partial(call, f"np.{name}") for name in LIBRARY_FUNCTIONS},
        "max": partial(call, "np.maximum"),
        "min": partial(call, "np.minimum"),
        **{name: partial(call, name) for name in ("sign", "relu", "sigmoid", "nonzero")},
    },
    helpers='''
def sign(x):
    return np.where(x >= 0, 1.0, -1.0)

def nonzero(x, other):
    return np.where(x == 0, other, x)

def relu(x):
    return np.maximum(x, 0.0)

def sigmoid(x):
    """1 / (1 + exp(-x)), arranged so that it cannot overflow."""
    return np.exp(np.minimum(x, 0.0)) / (1.0 + np.exp(-np.abs(x)))
''',
    stack="np.stack([{}], axis=1)",
    concatenate="np.concatenate([{}], axis=1)",
    array="{}",
    repeat="np.full(len(x), {})",
)

TORCH = Dialect(
    "torch",
    lambda operator: operator.torch or ("$layer($x)" if operator.layer else None),
    lambda operator: operator.torch_helpers,
    {
        **ARITHMETIC,
        **{name: partial(call, f"torch.{name}") for name in LIBRARY_FUNCTIONS},
        "max": partial(_torch_extreme, "torch.maximum", "min"),
        "min": partial(_torch_extreme, "torch.minimum", "max"),
        "pow": _torch_power,
        "sqrt": partial(call, "root"),
        **{name: partial(call, name) for name in ("sign", "nonzero")},
        "relu": partial(call, "F.relu"),
        "sigmoid": partial(call, "torch.sigmoid"),
    },
    helpers="""
def sign(x):
    return torch.where(x >= 0, 1.0, -1.0).to(x.dtype)

def nonzero(x, other):
    return torch.where(x == 0, other, x)

def root(x):
    # At 0 the slope is infinite, so none is passed back from there.
    return torch.sqrt(torch.where(x == 0, x.detach(), x))

def raised(x, y):
    # At 0 the slope may be infinite, so none is passed back from there.
    return torch.where(x == 0, x.detach(), x) ** y
""",
    stack="torch.stack([{}], dim=1)",
    concatenate="torch.cat([{}], dim=1)",
    array="x.new_tensor({})",
    repeat="torch.broadcast_to({}, x.shape[:1])",
)
