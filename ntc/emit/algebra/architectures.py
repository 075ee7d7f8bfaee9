"""Terms as an architecture, in the grammar language."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from math import isfinite

from ntc.emit.algebra.printing import ATOM, POWER, PRODUCT, Piece, Printer
from ntc.emit.algebra.terms import Term, in_order
from ntc.ir.annotations import Constant

_MARK = re.compile(r"<(-?\d+)>")


def write_architecture(
    roots: Sequence[Term], constants: Mapping[int, Constant]
) -> tuple[str, list[float]]:
    """Its `let`s and `start`, and the values of its `w`s in their order."""
    printer = _Language(roots, constants)
    outputs = printer.write(roots)
    outputs = [f"seq({o})" if r.is_number else o for r, o in zip(roots, outputs, strict=True)]
    lines = [" = ".join(part) for part in printer.parts]
    lines.append(f"concat({', '.join(outputs)})" if outputs[1:] else outputs[0])
    uses = Counter(_MARK.findall(", ".join(lines)))
    shared = [key for key in uses if uses[key] > 1]
    names = {key: f"{printer.prefix}w{at}" for at, key in enumerate(shared, 1)}
    lines[:0] = [f"{name} = w" for name in names.values()]
    body = _MARK.sub(lambda mark: names.get(mark[1], "w"), ", ".join(lines))
    start = f"start = {{ {body} }}" if lines[1:] else f"start = {body}"
    order = [*shared, *(key for key in uses if uses[key] == 1)]
    text = "\n".join([*map(_let, constants.values()), start, ""])
    return text, [printer.weights[int(key)] for key in order]


def _let(constant: Constant) -> str:
    given = {name: getattr(constant, name) for name in ("start", "min", "max")}
    arguments = [f"{n}={v!r}" for n, v in given.items() if v is not None and isfinite(v)]
    return f"let {constant.name} = constant({', '.join(arguments)})"


class _Language(Printer):
    """A weight is marked by its key, since only the whole text tells which are shared."""

    largest_repeated = 3

    def __init__(self, roots: Sequence[Term], constants: Mapping[int, Constant]) -> None:
        super().__init__()
        self.constants, self.prefix = constants, "u"
        while any(each.name.startswith(self.prefix) for each in constants.values()):
            self.prefix += "u"
        sizes = ((each.key, abs(each.value)) for each in in_order(roots) if each.is_weight)
        self.weights = dict(sorted(sizes, reverse=True))

    def piece(self, each: Term) -> Piece:
        if each.kind != "power" or each.args[0].kind != "nonzero":
            return super().piece(each)
        base, exponent = (self._pieces[own] for own in each.args)
        if each.args[1].value < 0:  # `^` guards only negative powers
            return self.power(base, Piece(exponent.signed, PRODUCT))
        return Piece(f"exp({self.within(exponent, PRODUCT)}*log({base.signed}))")

    def is_divisor(self, each: Term) -> bool:
        """The guard of a quotient would act on its whole divisor."""
        return super().is_divisor(each) and each.args[0].kind != "nonzero"

    def fraction_of(self, value: Term) -> tuple[list[Piece], list[Piece]]:
        return [self.number(value)] * (value.is_weight or value.value != 1), []

    def number(self, value: Term) -> Piece:
        if not value.key:
            return super().number(value)
        ratio = float(f"{value.value / self.weights[value.key]:.15g}")
        return Piece(f"<{value.key}>") if ratio == 1 else Piece(f"{ratio}*<{value.key}>", PRODUCT)

    def power(self, base: Piece, exponent: Piece) -> Piece:
        """Small powers are multiplied out, which is far cheaper in C."""
        square, is_short = f"square({base.signed})", re.fullmatch(r"x\[\d+]", base.signed)
        if exponent.text in ("2", "4"):
            return Piece(square if exponent.text == "2" else f"square({square})")
        if exponent.text in ("3", "1.5") and is_short:
            other = square if exponent.text == "3" else f"sqrt({base.text})"
            return Piece(f"{base.text}*{other}", PRODUCT)
        return Piece(f"{self.within(base, ATOM)}^{self.within(exponent, ATOM)}", POWER)

    def call(self, name: str, operands: list[Piece]) -> Piece:
        if name == "nonzero":  # a quotient, a power and a logarithm bring that guard
            return operands[0]
        if name in ("min", "max"):
            a, b = (self.within(each, PRODUCT) for each in operands)
            return Piece(
                f"({b} - relu({b} - {a}))" if name == "min" else f"({b} + relu({a} - {b}))"
            )
        return super().call("threshold" if name == "sign" else name, operands)

    def part(self, count: int) -> str:
        return f"{self.prefix}{count}"

    def leaf(self, each: Term) -> Piece:
        return Piece(f"x[{each.key}]" if each.kind == "input" else self.constants[each.key].name)
