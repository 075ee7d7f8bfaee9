"""Compiled expressions that yield a number or text, and the checks on what they yield."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ntc.grammar import constraints
from ntc.grammar import expressions as ex
from ntc.grammar.numbers import Number
from ntc.space.derive import distributions
from ntc.space.derive.walk import Run


def fixed(value: Any) -> Run:
    return lambda walk, x, env, old, new: value


def local(slot: int) -> Run:
    return lambda walk, x, env, old, new: env[slot]


def let(name: str) -> Run:
    return lambda walk, x, env, old, new: walk.lets[name]


def incoming_size(size: ex.Size) -> Run:
    return lambda walk, x, env, old, new: constraints.incoming_size(size, walk.rows[x][3])


def computed(expression: ex.Expression, operands: Sequence[Run]) -> Run:
    return lambda walk, x, env, old, new: constraints.computed(
        expression, [operand(walk, x, env, old, new) for operand in operands]
    )


def range_distribution(expression: ex.Range, ends: Sequence[Run]) -> Run:
    @lru_cache(maxsize=64)
    def between(*numbers: Number) -> distributions.Distribution:
        return distributions.range_distribution(constraints.range_of(expression, numbers))

    return lambda walk, x, env, old, new: between(*[end(walk, x, env, old, new) for end in ends])


def checked(run: Run, check: Callable[[Any], Any]) -> Run:
    return lambda walk, x, env, old, new: check(run(walk, x, env, old, new))
