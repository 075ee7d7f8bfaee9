"""Tells the guards against zero that a formula can do without."""

from collections.abc import Mapping
from math import prod

from sympy import Expr, Symbol


def never_zero(value: Expr, signs: Mapping[Symbol, int]) -> bool:
    """`signs` has 1 or -1 for each symbol that keeps its sign."""
    if value.is_Add:
        # Only by chance would the other terms cancel a trained number, which has all its digits.
        number = float(value.as_coeff_Add()[0])
        return float(f"{number:.6g}") != number or bool(_sign(value, signs))
    if value.is_Mul:
        return all(never_zero(factor, signs) for factor in value.args)
    if value.is_Pow or _name(value) in ("abs", "sqrt"):
        return never_zero(value.args[0], signs)
    return _name(value) == "nonzero" or bool(_sign(value, signs))


def _sign(value: Expr, signs: Mapping[Symbol, int]) -> int:
    """0 where it may vary or vanish."""
    if value.is_Number:
        return bool(value > 0) - bool(value < 0)
    if value.is_Add:
        found = {_sign(term, signs) for term in value.args}
        return found.pop() if len(found) == 1 else 0
    if value.is_Mul:
        return prod(_sign(factor, signs) for factor in value.args)
    if value.is_Pow and value.exp.is_odd:
        return _sign(value.base, signs)
    if value.is_Pow or _name(value) in ("abs", "sqrt"):
        return never_zero(value.args[0], signs)
    return 1 if _name(value) == "exp" else signs.get(value, 0)


def _name(value: Expr) -> str:
    return value.name.removeprefix("guarded_") if value.is_Function else ""
