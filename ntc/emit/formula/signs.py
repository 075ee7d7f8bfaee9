"""Tells the guards against zero that a formula can do without."""

from collections.abc import Mapping
from math import prod

from sympy import Expr, Symbol


class Named(Symbol):
    """A trained constant, which gets a line of its own."""


def never_zero(value: Expr, signs: Mapping[Symbol, int]) -> bool:
    """`signs` has 1 or -1 for each symbol that keeps its sign."""
    if value.is_Add:
        # Only by chance would the other terms cancel a trained one.
        return any(_is_trained(term, signs) for term in value.args) or bool(_sign(value, signs))
    if value.is_Mul:
        return all(never_zero(factor, signs) for factor in value.args)
    if value.is_Pow or function_name(value) in ("abs", "sqrt"):
        return never_zero(value.args[0], signs)
    return function_name(value) == "nonzero" or bool(_sign(value, signs))


def _is_trained(term: Expr, signs: Mapping[Symbol, int]) -> bool:
    """Whether a trained number has a say in every case. One without a name has all its digits."""
    if term.is_Number:
        return float(f"{float(term):.6g}") != float(term)
    symbols = term.free_symbols
    is_named = any(isinstance(each, Named) for each in symbols)
    return is_named and all(signs.get(each) for each in symbols) and never_zero(term, signs)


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
    if value.is_Pow or function_name(value) in ("abs", "sqrt"):
        return never_zero(value.args[0], signs)
    return 1 if function_name(value) == "exp" else signs.get(value, 0)


def function_name(value: Expr) -> str:
    return value.name.removeprefix("guarded_") if value.is_Function else ""
