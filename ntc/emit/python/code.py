"""Python expressions as text, with only the parentheses that they need."""

import ast
from collections.abc import Callable
from math import isfinite
from typing import NamedTuple

UNKNOWN, SUM, PRODUCT, ATOM = range(4)


class Code(NamedTuple):
    text: str
    level: int = ATOM
    """How tightly it binds. A leading minus binds like a product."""
    constant: float | None = None
    """Its value, if it is a literal."""

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def literal(value: float) -> Code:
    value = float(value)
    text = repr(value) if isfinite(value) else f'float("{value}")'
    return Code(text, PRODUCT if text.startswith("-") else ATOM, value)


def batch_shape(shape: tuple[int, ...]) -> str:
    return f"(cases, {', '.join(map(str, shape))})"


def parsed(text: str) -> Code:
    """An operator's own text, about which nothing is known."""
    is_atom = isinstance(
        ast.parse(text, mode="eval").body, ast.Call | ast.Subscript | ast.Attribute
    )
    return Code(text, ATOM if is_atom else UNKNOWN)


def call(function: str, *arguments: Code) -> Code:
    return Code(f"{function}({', '.join(each.text for each in arguments)})")


def add(first: Code, *rest: Code) -> Code:
    texts = (term.within(SUM) for term in rest)
    terms = (f" - {text[1:]}" if text.startswith("-") else f" + {text}" for text in texts)
    return Code(first.within(SUM) + "".join(terms), SUM)


def multiply(*factors: Code) -> Code:
    return Code(" * ".join(factor.within(PRODUCT) for factor in factors), PRODUCT)


def negate(operand: Code) -> Code:
    text = operand.within(PRODUCT)
    return Code(text[1:] if text.startswith("-") else f"-{text}", PRODUCT)


def power(base: Code, exponent: Code) -> Code:
    is_plain = exponent.constant is not None
    right = exponent.text.removesuffix(".0") if is_plain else exponent.within(ATOM)
    return Code(f"{base.within(ATOM)} ** {right}", PRODUCT)


ARITHMETIC: dict[str, Callable[..., Code]] = {
    "add": add,
    "sub": lambda left, right: add(left, negate(right)),
    "mul": multiply,
    "div": lambda left, right: Code(f"{left.within(PRODUCT)} / {right.within(ATOM)}", PRODUCT),
    "neg": negate,
    "pow": power,
}
