"""Builds terms in a normal form, by rules that hold on some given cases.

A product is a number times powers of distinct bases, and a sum has no like terms. No weight
is left that another absorbs, and no magnitude or guard that the cases do not need.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import pi
from typing import Any, TypeAlias

import numpy as np

from ntc.emit.algebra.numbers import negated, new_key, over, plus, raised, size_of, times
from ntc.emit.algebra.terms import MINUS_ONE, ONE, ZERO, Term, compute, fold, number, term

Powers: TypeAlias = dict[Term, Term]
"""Each base's exponent, which is a number."""

LEAST_UNGUARDED = 0.25  # under this exponent, what stands in for zero is not nearly zero
_LARGEST_MOVED = 200  # of a number in an exponential, which would overflow as a factor


def split(product: Term) -> tuple[Term, Powers]:
    factors = product.args if product.kind == "product" else (product,)
    coefficient = factors[0] if factors[0].is_number else ONE
    rest = factors[factors[0].is_number :]
    return coefficient, dict(f.args if f.kind == "power" else (f, ONE) for f in rest)  # type: ignore[misc]


def joined(coefficient: Term, powers: Mapping[Term, Term]) -> Term:
    """The reverse of `split`, with no rule applied."""
    bases = sorted((base for base in powers if powers[base] is not ZERO), key=_factor_order)
    factors = [b if powers[b] is ONE else term("power", b, powers[b]) for b in bases]
    if coefficient is ZERO or not factors:
        return coefficient
    factors[:0] = [coefficient] * (coefficient is not ONE)
    return factors[0] if len(factors) == 1 else term("product", *factors)


def added(terms: Iterable[Term]) -> Term:
    ordered = sorted(terms, key=lambda each: (each.first, each.size, each.rank))
    return term("sum", *ordered) if len(ordered) > 1 else ordered[0] if ordered else ZERO


def addends(each: Term) -> tuple[Term, ...]:
    return each.args if each.kind == "sum" else (each,)


def inside(base: Term) -> Term:
    """Without its magnitude."""
    return base.args[0] if base.kind == "abs" else base


def multiply(powers: Powers, base: Term, exponent: Term) -> None:
    powers[base] = plus(powers.get(base, ZERO), exponent)


def divided(total: Term, coefficient: Term, powers: Mapping[Term, Term] = {}) -> Term:
    """A sum, term by term."""
    terms = []
    for own, factors in map(split, addends(total)):
        for base, exponent in powers.items():
            multiply(factors, base, negated(exponent))
        terms.append(joined(over(own, coefficient), factors))
    return added(terms)


def _factor_order(base: Term) -> tuple[Any, ...]:
    place = {"constant": 0, "input": 1, "sum": 2}.get(inside(base).kind, 3)
    return place, base.first, base.key, base.rank


def is_plain(base: Term) -> bool:
    """Whether it is an input, but for a magnitude or a guard."""
    return inside(base.args[0] if base.kind == "nonzero" else base).kind == "input"


class Algebra:
    def __init__(self, x: np.ndarray) -> None:
        self.x = x
        self._values: dict[Term, Any] = {}

    @np.errstate(all="ignore")
    def values(self, each: Term) -> np.ndarray:
        if each not in self._values:
            fold([each], lambda own, operands: compute(own, operands, self.x), self._values)
        return np.asarray(self._values[each])

    def rebuilt(self, roots: Sequence[Term], swaps: Mapping[Term, Term] = {}) -> list[Term]:
        return fold(roots, self.build, dict(swaps))

    def build(self, like: Term, operands: list[Term]) -> Term:
        if like.kind in ("sum", "product"):
            return self.sum(operands) if like.kind == "sum" else self.product(operands)
        if like.kind == "power":
            return self.power(*operands)
        return self.call(like.kind, *operands) if operands else like

    def sum(self, terms: Iterable[Term]) -> Term:
        found: dict[Term, Term] = {}
        for each in terms:
            for coefficient, powers in map(split, addends(each)):
                multiply(found, joined(ONE, powers), coefficient)
        return added(joined(own, split(rest)[1]) for rest, own in found.items() if own is not ZERO)

    def product(self, factors: Iterable[Term]) -> Term:
        coefficient, powers = ONE, Powers()
        for own, others in map(split, factors):
            coefficient = times(coefficient, own)
            for base, exponent in others.items():
                multiply(powers, base, exponent)
        return self._settled(coefficient, powers)

    def power(self, base: Term, exponent: Term) -> Term:
        if not exponent.is_number:
            return self.call("exp", self.product([exponent, self.call("log", base)]))
        coefficient, own = split(base)
        powers, is_whole = Powers(), exponent.is_whole
        for each, power in own.items():
            multiply(powers, each if is_whole else self._unsigned(each), times(power, exponent))
        coefficient = coefficient if is_whole else size_of(coefficient)
        return self._settled(raised(coefficient, exponent), powers)

    def call(self, name: str, *operands: Term) -> Term:
        first = operands[0]
        if all(each.is_number for each in operands):
            whole = term(name, *operands)
            is_free = name != "sign" and any(each.key for each in operands)
            return number(float(self.values(whole)), new_key(whole.rank) if is_free else 0)
        if name == "abs":
            coefficient, own = split(first)
            sizes = (joined(ONE, {self._unsigned(base): own[base]}) for base in own)
            return self.product([size_of(coefficient), *sizes])
        if name == "sqrt":
            return self.power(first, number(0.5))
        if name == "nonzero" and self.values(first).all():
            return first
        if name in ("exp", "log"):
            return self._exp(first) if name == "exp" else self._log(first)
        while name == "arcsin" and first.kind in ("min", "max"):  # its guard, where that is idle
            if not np.array_equal(self.values(first), self.values(first.args[0])):
                break
            first = first.args[0]
        if name in ("sin", "cos", "tanh", "arcsin", "arctan"):
            return self._symmetric(name, first)
        return term(name, *operands)

    def _unsigned(self, base: Term) -> Term:
        """A base for the magnitude of this one."""
        if not (self.values(base) < 0).any():
            return base
        if base.kind == "nonzero" and not split(base.args[0])[1].keys() - {base.args[0]}:
            return term("nonzero", self._unsigned(base.args[0]), base.args[1])
        if base.kind == "sum" and not (self.values(base) > 0).any():
            return divided(base, MINUS_ONE)
        return term("abs", base)

    def _settled(self, coefficient: Term, powers: Powers) -> Term:
        factors = [b for b in powers if b.kind == "exp"]
        if len(factors) > 1 or (factors and powers[factors[0]] is not ONE):
            inner = self.sum([self.product([powers.pop(b), b.args[0]]) for b in factors])
            return self.product([joined(coefficient, powers), self._exp(inner)])
        for base in list(powers):
            if base.kind == "nonzero" and powers[base].value >= LEAST_UNGUARDED:
                bare = self.power(base.args[0], powers.pop(base))
                return self.product([joined(coefficient, powers), bare])
        for base in [each for each in powers if each.kind == "abs"]:
            coefficient = times(coefficient, self._share_sign(base, powers))
        powers = {base: exponent for base, exponent in powers.items() if exponent is not ZERO}
        others = [base for base in powers if not is_plain(base)]
        if len(others) == 1 and others[0].kind == "sum" and powers[others[0]] is ONE:
            rest = joined(coefficient, powers | {others[0]: ZERO})
            return self.sum(self.product([rest, each]) for each in others[0].args)
        for base in others:
            if inside(base).kind == "sum":
                coefficient = times(coefficient, self._pull_out(base, powers, coefficient))
        return joined(coefficient, powers)

    def _share_sign(self, size: Term, powers: Powers) -> Term:
        """Of a base and its magnitude, leaves one if it can. Gives the sign that this costs."""
        base, exponent = size.args[0], powers[size]
        is_negative = not (self.values(base) > 0).any()
        if exponent.is_whole:
            odd = number(0 if is_negative else exponent.value % 2)
            moved, powers[size] = plus(exponent, negated(odd)), odd
            multiply(powers, base, moved)
        elif (moved := powers.get(base, ZERO)).value % 2 == 0 or is_negative:
            multiply(powers, size, powers.pop(base, ZERO))
        else:
            return ONE
        return MINUS_ONE if moved.value % 2 else ONE

    def _pull_out(self, base: Term, powers: Powers, outer: Term) -> Term:
        """Takes out of a sum what the rest of its product absorbs, and gives the number."""
        total, exponent = inside(base), powers.pop(base)
        parts = [split(each) for each in total.args]
        common = {
            each: min((own[each] for _, own in parts), key=lambda power: power.value)
            for each in parts[0][1]
            if all(own.get(each, ZERO).key for _, own in parts)
        }
        scale, free = ONE, [own.is_weight for own, _ in parts]
        if all(free) or (any(free) and outer.is_weight):
            sizes = [np.abs(self.values(each)).mean() for each in total.args]
            scale = size_of(parts[int(np.argmax(sizes))][0])
        if (exponent.is_whole or base is not total) and self.values(total).mean() < 0:
            scale = negated(scale)
        if common or scale is not ONE:
            rest = divided(total, scale, common)
            base, scale = (rest, scale) if base is total else (term("abs", rest), size_of(scale))
        multiply(powers, base, exponent)
        for each, power in common.items():
            multiply(powers, each, times(power, exponent))
        return raised(scale, exponent)

    def _exp(self, argument: Term) -> Term:
        factors, kept = [], []
        for each in addends(argument):
            coefficient, powers = split(each)
            if not powers and abs(each.value) < _LARGEST_MOVED:
                factors.append(self.call("exp", each))
            elif [(base.kind, powers[base]) for base in powers] == [("log", ONE)]:
                factors.append(self.power(next(iter(powers)).args[0], coefficient))
            else:
                kept.append(each)
        rest = [term("exp", added(kept))] if kept else []
        return self.product(factors + rest) if factors else rest[0]

    def _log(self, argument: Term) -> Term:
        coefficient, powers = split(argument)
        terms = [self.call("log", size_of(coefficient))]
        for base, exponent in powers.items():
            own = base.args[0] if base.kind == "exp" else term("log", self._unsigned(base))
            terms.append(self.product([exponent, own]))
        return self.sum(terms)

    def _symmetric(self, name: str, argument: Term) -> Term:
        """With a positive first term, a trained phase within ±π, and no fixed quarter turns."""
        sign = ONE
        if split(addends(argument)[0])[0].value < 0:
            argument, sign = divided(argument, MINUS_ONE), ONE if name == "cos" else MINUS_ONE
        phase = next((each for each in addends(argument) if each.is_number), ZERO)
        if name in ("sin", "cos") and 1 < abs(phase.value) < 1e6:
            quarters = round(phase.value / (pi / 2))
            if phase.key or abs(phase.value - quarters * pi / 2) > 1e-14 * abs(phase.value):
                quarters = 4 * round(phase.value / (2 * pi)) * phase.is_weight
            argument = self.sum([argument, number(-quarters * pi / 2)])
            quarters += name == "cos"
            name = "cos" if quarters % 2 else "sin"
            sign = negated(sign) if quarters % 4 > 1 else sign
        return joined(sign, {term(name, argument): ONE})
