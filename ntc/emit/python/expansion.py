"""Writes an operator that is given as an expression over the primitives."""

from functools import partial

from ntc.emit.evaluation import NUMBERS, apply
from ntc.emit.names import operator_name
from ntc.emit.python import wrapping
from ntc.emit.python.code import Code, call, literal
from ntc.emit.python.dialects import Dialect
from ntc.emit.python.helpers import Helpers, is_taken
from ntc.ops import Operator


def elementwise(operator: Operator, values: list[Code], dialect: Dialect, helpers: Helpers) -> Code:
    """Inline if it takes one step, and else as a call of a function named after the operator."""
    inline, steps = _expanded(operator, values, dialect)
    arrays = [value for value in values if value.constant is None]
    if len(steps) == 1 and sum(each.constant is None for each in steps[0]) == len(arrays):
        return inline
    name = operator_name(operator)
    if is_taken(name):
        name += "_"
    variables = [Code(each) for each in "xy"[: len(values)]]
    body, _ = _expanded(operator, variables, dialect)
    lines = [f"def {call(name, *variables).text}:"]
    if operator.summary:
        lines.append(wrapping.INDENT + wrapping.docstring(operator.summary.rstrip(".") + "."))
    helpers.offer("\n".join(lines + wrapping.statement("return ", body.text)))
    return call(name, *map(dialect.as_array, values))


def _expanded(
    operator: Operator, values: list[Code], dialect: Dialect
) -> tuple[Code, list[tuple[Code, ...]]]:
    """The expression with its constants worked out, and the operands of each step that is left."""
    steps = []

    def step(name: str, *operands: Code) -> Code:
        constants = [operand.constant for operand in operands]
        if None not in constants:
            return literal(NUMBERS[name](*constants))
        steps.append(operands)
        return dialect.primitives[name](*operands)

    return apply(operator, values, {name: partial(step, name) for name in NUMBERS}, literal), steps
