"""Bounds a formula's value, given the ranges of its symbols."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
from sympy import Expr, Symbol

from ntc.emit.evaluation import NUMBERS
from ntc.emit.formula.signs import function_name

Interval = tuple[float, float]
ANY = -np.inf, np.inf

_RISING = ("exp", "log", "sqrt", "tanh", "arcsin", "arctan", "min", "max")


@np.errstate(all="ignore")
def interval(value: Expr, ranges: Mapping[Symbol, Interval]) -> Interval:
    """It may be wider than the true range, and never narrower."""
    if value.is_Atom:
        return (float(value),) * 2 if value.is_Number else ranges.get(value, ANY)
    operands, name = [interval(each, ranges) for each in value.args], function_name(value)
    if value.is_Add:
        return _hull(np.sum(operands, axis=0))
    if value.is_Mul:
        return reduce(lambda a, b: _hull(np.outer(a, b)), operands)
    if name in _RISING:
        return _hull(NUMBERS[name](*np.array(operands)))
    if name in ("sin", "cos", "step"):
        return -1.0, 1.0
    low, high = operands[0]
    # A magnitude or a power has its extremes at the ends, or on either side of zero.
    corners = [low, high, *[0.0] * (low <= 0 <= high), *[-0.0] * (low < 0 <= high)]
    if name == "abs":
        return _hull(np.abs(corners))
    if value.is_Pow and (low >= 0 or value.exp.is_Integer):
        return _hull(np.power.outer(corners, operands[1]))
    return ANY


def _hull(values: np.ndarray) -> Interval:
    return ANY if np.isnan(values).any() else (float(values.min()), float(values.max()))
