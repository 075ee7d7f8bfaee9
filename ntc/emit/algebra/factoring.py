"""The shortest way to write a term of the normal form, and its length."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from ntc.emit.algebra.numbers import TENTH, TENTHS, as_simple, over, raised, size_of, times
from ntc.emit.algebra.rules import (
    Algebra,
    Powers,
    added,
    addends,
    divided,
    inside,
    joined,
    multiply,
    split,
)
from ntc.emit.algebra.terms import MINUS_ONE, ONE, ZERO, Term, fold, in_order, number, term

# Lengths, in nats.
INPUT, CALL, ADDEND, MINUS, RECIPROCAL = 2.0, 3.0, 1.0, 0.3, 0.7
BARE_ONE, POLE = 1.0, 1.5
WEIGHT = 4.5
"""At each of its places. Where there is data, its digits take the place of this at the first."""
_OTHER_NUMBER = 12.0
_LARGEST_MOVED = 60  # terms in a sum that is tried with other factors taken out
_LARGEST_PAIRED = 30


def number_length(value: Term, role: str) -> float:
    simple = as_simple(value)
    if role == "exponent" and not value.key and abs(value.value) in TENTHS:
        return TENTH
    return (
        WEIGHT if value.key else simple.cost(role) if simple else _OTHER_NUMBER * bool(value.value)
    )


class Factoring:
    """Its results have the same values, but are no longer in the normal form."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self._shortest: dict[Term, Term] = {}
        self._lengths: dict[Term, float] = {}

    def __call__(self, roots: Sequence[Term]) -> list[Term]:
        for each in in_order(roots, self._shortest):  # so that no recursion runs deep
            self._short(each)
        return [self._shortest[root] for root in roots]

    def length(self, each: Term) -> float:
        return self._lengths.get(each) or fold([each], self._measure, self._lengths)[0]

    def _measure(self, each: Term, lengths: list[float]) -> float:
        return _length(each, lengths)

    def _short(self, each: Term) -> Term:
        if each not in self._shortest:
            if each.kind == "sum":
                found = self._sum(list(each.args))
            elif each.kind in ("product", "power"):
                found = self._product(*split(each))
            elif each.kind == "exp":
                found = self._exponential(each.args[0])
            else:
                found = term(each.kind, *map(self._short, each.args)) if each.args else each
            self._shortest[each] = found
        return self._shortest[each]

    def _sum(self, terms: list[Term]) -> Term:
        """Takes out the factors that save most, then those of the other terms."""
        done = []
        while True:
            sharing = defaultdict(list)
            for each in terms:
                coefficient, powers = split(each)
                for factor in (*powers.items(), coefficient.key or size_of(coefficient)):
                    sharing[factor].append(each)
            groups = [own for factor, own in sharing.items() if own[1:] and factor is not ONE]
            if not groups:
                break
            group = max(groups, key=lambda own: len(own[1:]) * self.length(joined(*_common(own))))
            coefficient, powers = _common(group)
            rest = self._short(divided(added(group), coefficient, powers))
            done.append(self._written(coefficient, powers, rest))
            terms = [each for each in terms if each not in group]
        logarithms = [each for each in terms if _is_logarithm(each)]
        if logarithms[1:]:
            powers = {next(iter(own)).args[0]: power for power, own in map(split, logarithms)}
            done.append(term("log", self._written(ONE, powers)))
            terms = [each for each in terms if each not in logarithms]
        return added([*done, *map(self._short, terms)])

    def _product(self, coefficient: Term, powers: Powers) -> Term:
        """Moves factors in and out of its sums, for as long as that shortens it."""
        best = self._written(coefficient, powers)
        while True:
            pairs = self._pairs(coefficient, powers) if best.size <= _LARGEST_PAIRED else ()
            for move in chain(self._moves(coefficient, powers), pairs):
                if self.length(written := self._written(*move)) < self.length(best) - 1e-9:
                    best, (coefficient, powers) = written, move
                    break
            else:
                return best

    def _pairs(self, outer: Term, powers: Powers) -> Iterator[tuple[Term, Powers]]:
        """A factor goes out of one sum and into another, as from above a line to below it."""
        if sum(inside(base).kind == "sum" for base in powers) > 1:
            for first in self._moves(outer, powers):
                if len(first[1]) > len(powers):
                    yield from (own for own in self._moves(*first) if len(own[1]) <= len(powers))

    def _moves(self, outer: Term, powers: Powers) -> Iterator[tuple[Term, Powers]]:
        for base, exponent in powers.items():
            if (total := inside(base)).kind != "sum" or total.size > _LARGEST_MOVED:
                continue
            keeps_sign = exponent.is_whole and base is total
            for scale, factors in self._divisors(total, keeps_sign):
                rest, moved = divided(total, scale, factors), powers | {base: ZERO}
                multiply(moved, rest if base is total else term("abs", rest), exponent)
                for each, power in factors.items():
                    multiply(moved, each, times(power, exponent))
                kept = {each: power for each, power in moved.items() if power is not ZERO}
                yield times(outer, raised(scale, exponent)), kept

    def _divisors(self, total: Term, keeps_sign: bool) -> list[tuple[Term, Powers]]:
        parts = [split(each) for each in total.args]
        scales = [size_of(own) for own, _ in parts if size_of(own) is not ONE]
        options: list[tuple[Term, Powers]] = [
            (own, {}) for own in [MINUS_ONE] * keeps_sign + scales
        ]
        for each, power in (factor for _, own in parts for factor in own.items()):
            values = self.algebra.values(each)
            if (values.all() if keeps_sign else (values > 0).all()) and inside(each).kind != "sum":
                options += [(own, {each: power}) for own in [ONE, *scales * (len(parts) == 2)]]
        return options

    def _written(self, coefficient: Term, powers: Powers, last: Term = ONE) -> Term:
        """Bases under one root, or under one trained exponent, are written together."""
        alike: dict[Term, Powers] = defaultdict(dict)
        for base, exponent in powers.items():
            shared = ONE if exponent.is_whole else size_of(exponent)
            alike[shared][self._short(base)] = over(exponent, shared)
        factors = alike.pop(ONE, {})
        for exponent, own in alike.items():
            if all(power is MINUS_ONE for power in own.values()):
                own, exponent = dict.fromkeys(own, ONE), times(exponent, MINUS_ONE)
            multiply(factors, joined(ONE, own), exponent)
        if last is not ONE:
            multiply(factors, last, ONE)
        return joined(coefficient, factors)

    def _exponential(self, argument: Term) -> Term:
        """`exp(n*log(a))` is a power."""
        powers, others = defaultdict(list), []
        for each in addends(argument):
            coefficient, own = split(each)
            if base := next((b for b in own if b.kind == "log" and own[b] is ONE), None):
                powers[base.args[0]].append(joined(coefficient, own | {base: ZERO}))
            else:
                others.append(each)
        factors = [term("power", self._short(b), self._short(added(powers[b]))) for b in powers]
        factors += [term("exp", self._short(added(others)))] if others else []
        return term("product", *factors) if factors[1:] else factors[0]


class ForReader(Factoring):
    """Accepts a longer formula if it has no fraction within a divisor that has trained numbers.

    One without them, such as `1 - v/c`, is usually meant as it stands.
    """

    def _measure(self, each: Term, lengths: list[float]) -> float:
        length = _length(each, lengths)
        is_divisor = each.kind == "power" and each.args[1] is MINUS_ONE
        if is_divisor and (total := each.args[0]).kind == "sum":
            parts = [split(own) for own in total.args]
            is_named = any(base.kind == "constant" for _, own in parts for base in own)
            if is_named or any(coefficient.is_weight for coefficient, _ in parts):
                below = {(b, e) for _, own in parts for b, e in own.items() if e.value < 0}
                length += sum(self.length(term("power", *own)) + BARE_ONE for own in below)
        return length


def _common(terms: Sequence[Term]) -> tuple[Term, Powers]:
    coefficients, powers = zip(*map(split, terms), strict=True)
    least = min(map(size_of, coefficients), key=lambda each: each.value)
    is_shared = all(c.key == least.key and (c.key or size_of(c) is least) for c in coefficients)
    scale = least if is_shared else ONE
    if all(each.value < 0 for each in coefficients):
        scale = number(-scale.value, scale.key)
    return scale, {b: e for b, e in powers[0].items() if all(own.get(b) is e for own in powers)}


def _is_logarithm(each: Term) -> bool:
    coefficient, powers = split(each)
    return size_of(coefficient) is ONE and [(b.kind, e) for b, e in powers.items()] == [
        ("log", ONE)
    ]


def _length(each: Term, lengths: list[float]) -> float:
    if each.is_number:
        return number_length(each, "factor") + MINUS * (each.value < 0)
    if each.kind == "power" and (exponent := each.args[1]).is_number:
        return lengths[0] + number_length(exponent, "exponent") + RECIPROCAL * (exponent.value < 0)
    if each.kind == "sum":
        signs = [split(own)[0].value < 0 for own in each.args]
        length = sum(lengths) + ADDEND * len(lengths[1:]) - MINUS * (sum(signs) - all(signs))
        bare = [own for own in each.args if own.is_number]
        # `S/(S + K)` is to be preferred to `1/(1 + K/S)`, which has no value at 0.
        poles = sum(all(e.value < 0 for e in split(own)[1].values()) for own in each.args)
        return length + sum(BARE_ONE * (size_of(own) is ONE) + POLE * (poles - 1) for own in bare)
    if each.kind in ("product", "power", "nonzero"):
        return lengths[0] if each.kind == "nonzero" else sum(lengths)
    return CALL + sum(lengths) if lengths else INPUT
