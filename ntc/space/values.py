"""Compiled expressions that yield a number or text, and the checks on what they yield."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ntc.diagnostics import suggest
from ntc.grammar import expressions as ex
from ntc.grammar.limits import MAX_OPTIONS
from ntc.grammar.numbers import ARITHMETIC, FUNCTIONS, Number, NumberError, exact, format_number
from ntc.space.menus import Menu
from ntc.space.walk import Env, Genes, Run, Walk, reject


def fixed(value: Any) -> Run:
    return lambda walk, x, env, old, new: value


def local(slot: int) -> Run:
    return lambda walk, x, env, old, new: env[slot]


def let(name: str) -> Run:
    return lambda walk, x, env, old, new: walk.lets[name]


def incoming_size(size: ex.Size) -> Run:
    axis = 0 if size.name == "channels" else -1

    def measure(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        shape = walk.rows[x][3]
        if axis and len(shape) < 2:
            raise reject("shape", "what flows in here has no length", size.span)
        return shape[axis] if shape else 1

    return measure


def computed(expression: ex.Expression, operands: Sequence[Run]) -> Run:
    compute = _computation(expression)

    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> Number:
        try:
            return exact(compute(*[operand(walk, x, env, old, new) for operand in operands]))
        except NumberError as failure:
            raise reject("number", str(failure), expression.span) from None

    return run


def _computation(expression: ex.Expression) -> Callable[..., Number]:
    if isinstance(expression, ex.Function):
        return FUNCTIONS[expression.name][0]
    if not isinstance(expression, ex.Arithmetic):
        return lambda value: -value

    def chain(result: Number, *rest: Number) -> Number:
        for symbol, value in zip(expression.symbols, rest, strict=True):
            result = exact(ARITHMETIC[symbol](result, value))
        return result

    return chain


def range_menu(expression: ex.Range, ends: Sequence[Run]) -> Run:
    @lru_cache(maxsize=64)
    def menu(low: Number, high: Number, step: Number = 1) -> Menu:
        written = f"{format_number(low)}..{format_number(high)}"
        if step <= 0:
            raise reject("range", "a range's step must be above zero", expression.span)
        if high < low:
            help = "write the lower end first"
            raise reject("range", f"the range {written} is empty", expression.span, help)
        count = (high - low) // step + 1
        if count > MAX_OPTIONS:
            message = f"the range {written} has more than {MAX_OPTIONS:,} values"
            raise reject("limit", message, expression.span, "take larger steps with `by`")
        if len(expression.items) == 2 and (high - low) % 1:
            message = f"steps of 1 do not lead to the end of {written}"
            raise reject("range", message, expression.span, "give a step, as in `0..0.5 by 0.1`")
        values = [exact(low + step * index) for index in range(count)]
        return Menu(values, values, [1.0] * count)

    return lambda walk, x, env, old, new: menu(*[end(walk, x, env, old, new) for end in ends])


_NUMBER_KINDS: dict[str, tuple[str, Callable[[Number], bool]]] = {
    "count": ("a whole number from 1", lambda value: type(value) is int and value >= 1),
    "whole": ("a whole number from 0", lambda value: type(value) is int and value >= 0),
    "share": ("at least 0 and below 1", lambda value: 0 <= value < 1),
    "positive": ("above 0", lambda value: value > 0),
    "number": ("a number", lambda value: True),
}


def checked(run: Run, kind: str, role: str, expression: ex.Expression) -> Run:
    """Rejects numbers that are not of a parameter's kind, and turns fractions into floats."""
    wanted, holds = _NUMBER_KINDS[kind]
    is_whole = kind in ("count", "whole")

    def check(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int | float:
        value = run(walk, x, env, old, new)
        if holds(value):
            return value if is_whole else float(value)
        is_fraction = is_whole and type(value) is not int
        raise reject(
            "fraction" if is_fraction else "number",
            f"{role} must be {wanted}, not {format_number(value)}",
            expression.span,
            "round it with `floor(...)` or `ceil(...)`" if is_fraction else "",
        )

    return check


def one_of(run: Run, words: Sequence[str], role: str, expression: ex.Expression) -> Run:
    def check(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> str:
        if (value := run(walk, x, env, old, new)) not in words:
            help = suggest(value, words) or f"choose from {', '.join(words)}"
            raise reject("number", f"{role} cannot be `{value}`", expression.span, help)
        return value

    return check
