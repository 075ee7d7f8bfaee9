"""Writes terms with fractions, roots and few brackets. A subclass has one notation's spelling."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ntc.emit.algebra.numbers import as_simple, size_of
from ntc.emit.algebra.terms import ONE, Term, in_order

SUM, PRODUCT, POWER, ATOM = range(4)
LARGEST_REPEATED, DEEPEST = 400, 32
"""A larger term that is used twice gets a name, as does one that is nested more deeply."""


class Piece(NamedTuple):
    text: str
    """Without its minus."""
    level: int = ATOM
    is_negative: bool = False
    depth: int = 0

    @property
    def signed(self) -> str:
        return "-" * self.is_negative + self.text


class Printer:
    largest_repeated = LARGEST_REPEATED
    brackets, pi = "({})", "pi"

    def __init__(self) -> None:
        self.parts: list[tuple[str, str]] = []
        self._pieces: dict[Term, Piece] = {}

    def write(self, roots: Sequence[Term]) -> list[str]:
        terms = in_order(roots)
        uses = Counter([*roots, *(operand for each in terms for operand in each.args)])
        for each in terms:
            depth = 1 + max((self._pieces[own].depth for own in each.args), default=0)
            piece = self.piece(each)._replace(depth=depth)
            is_repeated = uses[each] > 1 and each.size > self.largest_repeated
            if (is_repeated or depth > DEEPEST) and not self.is_divisor(each):
                self.parts.append((self.part(len(self.parts) + 1), piece.signed))
                piece = Piece(self.parts[-1][0])
            self._pieces[each] = piece
        return [self._pieces[root].signed for root in roots]

    def piece(self, each: Term) -> Piece:
        ordered = self.addends(each) if each.kind == "sum" else each.args
        operands = [self._pieces[own] for own in ordered]
        if each.kind == "sum":
            first = next((at for at, own in enumerate(operands) if not own.is_negative), 0)
            text = operands.pop(first).signed
            rest = (f" {'-' if own.is_negative else '+'} {own.text}" for own in operands)
            return Piece(text + "".join(rest), SUM)
        if each.kind == "product":
            return self._product(each.args)
        if each.is_number or self.is_divisor(each):
            return self._product([each])
        if each.kind == "power":
            return self._power(*each.args)
        return self.call(each.kind, operands) if operands else self.leaf(each)

    def addends(self, total: Term) -> Sequence[Term]:
        return total.args

    def is_divisor(self, each: Term) -> bool:
        return each.kind == "power" and each.args[1].is_number and each.args[1].value < 0

    def within(self, piece: Piece, level: int) -> str:
        is_bare = piece.level >= level and not piece.is_negative
        return piece.text if is_bare else self.brackets.format(piece.signed)

    def _product(self, factors: Sequence[Term]) -> Piece:
        above: list[Piece] = []
        below: list[Piece] = []
        is_negative = factors[0].is_number and factors[0].value < 0
        if factors[0].is_number:
            above, below = self.fraction_of(size_of(factors[0]))
        for each in factors[factors[0].is_number :]:
            if self.is_divisor(each):
                below.append(self._power(each.args[0], size_of(each.args[1])))
            else:
                above.append(self._pieces[each])
        whole = self.fraction(above or [Piece("1")], below)
        if is_negative and (whole.level == SUM or whole.is_negative):
            whole = Piece(self.within(whole, PRODUCT))
        return whole._replace(is_negative=is_negative or whole.is_negative)

    def _power(self, base: Term, exponent: Term) -> Piece:
        if exponent is ONE:
            return self._pieces[base]
        if exponent.is_number and exponent.value == 0.5 and not exponent.key:
            return self.call("sqrt", [self._pieces[base]])
        simple = exponent.is_number and as_simple(exponent)
        if simple and simple.is_fraction and not simple.bottom % 3:  # its digits never end
            fraction = Piece(f"{simple.top}/{simple.bottom}", PRODUCT, exponent.value < 0)
            return self.power(self._pieces[base], fraction)
        own = self.number(exponent) if exponent.is_number else self._pieces[exponent]
        return self.power(self._pieces[base], own)

    def fraction_of(self, value: Term) -> tuple[list[Piece], list[Piece]]:
        """The factors of a positive number, above the line and below it."""
        if not (simple := as_simple(value)):
            return [self.number(value)], []
        pi = Piece(self.pi) if abs(simple.pis) < 2 else self.power(Piece(self.pi), Piece("2"))
        sides = [
            [Piece(str(whole))] * (whole > 1) + [pi] * (pis > 0)
            for whole, pis in ((simple.top, simple.pis), (simple.bottom, -simple.pis))
        ]
        if simple.is_root:
            sides = [own and [self.call("sqrt", [self.fraction(own, [])])] for own in sides]
        return sides[0], sides[1]

    def fraction(self, above: list[Piece], below: list[Piece]) -> Piece:
        top = above[0]
        if above[1:]:
            top = Piece("*".join(self.within(each, PRODUCT) for each in above), PRODUCT)
        if not below:
            return top
        bottom = self.within(self.fraction(below, []), POWER)
        return Piece(f"{self.within(top, PRODUCT)}/{bottom}", PRODUCT)

    def power(self, base: Piece, exponent: Piece) -> Piece:
        return Piece(f"{self.within(base, ATOM)}**{self.within(exponent, ATOM)}", POWER)

    def number(self, value: Term) -> Piece:
        """It is not negative."""
        return Piece(digits(value.value))

    def call(self, name: str, operands: list[Piece]) -> Piece:
        return Piece(f"{name}({', '.join(each.signed for each in operands)})")

    def part(self, count: int) -> str:
        return f"u{count}"

    def leaf(self, each: Term) -> Piece:
        raise NotImplementedError


def digits(value: float) -> str:
    """The fewest that give the number, with an exponent in the place of many zeros."""
    plain = repr(value).removesuffix(".0")
    count = len(plain.split("e")[0].replace(".", "").strip("-0")) or 1
    mantissa, _, exponent = f"{value:.{count - 1}e}".partition("e")
    is_plain = not exponent or -4 < int(exponent) < max(count, 6)
    return plain if is_plain else f"{mantissa}e{int(exponent)}"
