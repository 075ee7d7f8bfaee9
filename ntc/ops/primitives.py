"""The primitives that elementwise operators are written in. Each back end has a table of them."""

import ast
from collections.abc import Callable, Mapping
from functools import cache
from typing import TypeVar

T = TypeVar("T")

LIBRARY_FUNCTIONS = ("abs", "sqrt", "exp", "log", "sin", "cos", "tanh", "arcsin", "arctan")
"""Those that numpy, torch and formulas have under the same names."""

_UNARY = (*LIBRARY_FUNCTIONS, "sign", "relu", "sigmoid")

FUNCTIONS = {"max": 2, "min": 2, "pow": 2, "nonzero": 2, **dict.fromkeys(_UNARY, 1)}
"""The primitives that are written as calls. `sign` is 1 from zero upwards, else -1.

`nonzero(a, b)` is `a`, or `b` where `a` is exactly 0. `pow` of a negative number needs a whole
exponent. The infinite slope of `pow` or `sqrt` at 0 counts as 0.
"""

PRIMITIVES = {"add": 2, "sub": 2, "mul": 2, "div": 2, "neg": 1, **FUNCTIONS}
"""Each primitive's number of operands."""

NEARLY_ZERO = 1e-30
"""What guards put in the place of an exact zero. It is the same in float32 and float64."""

_SYMBOLS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}


def fold_expression(
    expression: str,
    variables: Mapping[str, T],
    number: Callable[[float], T],
    primitives: Mapping[str, Callable[..., T]],
) -> T:
    """Interpret an operator's expression bottom-up with a back end's table of primitives."""

    def fold(node: ast.expr) -> T:
        match node:
            case ast.Name(name) if name in variables:
                return variables[name]
            case ast.Constant(int() | float() as value):
                return number(float(value))
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
                return number(-float(value))
            case ast.UnaryOp(ast.USub(), operand):
                return primitives["neg"](fold(operand))
            case ast.BinOp(left, symbol, right) if type(symbol) in _SYMBOLS:
                return primitives[_SYMBOLS[type(symbol)]](fold(left), fold(right))
            case ast.Call(ast.Name(name), operands, []) if PRIMITIVES.get(name) == len(operands):
                return primitives[name](*map(fold, operands))
        raise ValueError(f"`{ast.unparse(node)}` is not built from the primitives")

    return fold(_parse(expression))


@cache
def _parse(expression: str) -> ast.expr:
    return ast.parse(expression, mode="eval").body
