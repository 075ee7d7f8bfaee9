"""A readable formula as text, as LaTeX and for SymPy."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from math import pi
from typing import TYPE_CHECKING, Any

from ntc.diagnostics import InputError
from ntc.emit.algebra.numbers import as_simple
from ntc.emit.algebra.printing import ATOM, POWER, PRODUCT, SUM, Piece, Printer, digits
from ntc.emit.algebra.rules import split
from ntc.emit.algebra.terms import Term, fold, in_order
from ntc.emit.backend import ModelSpec
from ntc.emit.formula.notation import (
    constant_names,
    idle_letters,
    latex_name,
    latex_text,
    one_logit_remark,
    plain_name,
    plain_output,
    why_no_formula,
)
from ntc.emit.formula.readable import readable_terms
from ntc.ir import Feature
from ntc.ir.annotations import Constant
from ntc.ops.primitives import LIBRARY_FUNCTIONS
from ntc.prepare.preparation import Preparation
from ntc.tasks.lookup import task_of

if TYPE_CHECKING:
    import sympy

_LARGEST_EVALUATED, _LARGEST_CALL = 40, 16


class Formula:
    """`str` gives a Python assignment for each output. `constants` are by their weights' places."""

    def __init__(
        self,
        terms: Sequence[Term],
        preparation: Preparation | None,
        features: Sequence[Feature],
        constants: Mapping[int, Constant],
    ) -> None:
        self._terms, self._preparation, self._features = terms, preparation, features
        self._outputs = task_of(preparation).formula_outputs() if preparation else ()
        self._constants = constant_names(constants, [*features, *self._outputs])
        labels = preparation.labels if preparation else ()
        self._has_one_logit = len(labels) == 2 and terms[0].is_number and not terms[0].value
        if self._has_one_logit:
            self._terms, self._outputs = terms[1:], self._outputs[1:]

    @classmethod
    def of(cls, model: ModelSpec) -> "Formula":
        """Without the data."""
        if reason := why_no_formula(model.graph):
            raise InputError(reason)
        terms = readable_terms(model)
        return cls(terms, model.preparation, model.features, model.graph.named_weights)

    def __str__(self) -> str:
        return "\n".join(" = ".join(each) for each in self._equations(_Text))

    __repr__ = __str__

    def remarks(self) -> list[str]:
        """On how predictions follow from it."""
        if not (preparation := self._preparation):
            return []
        remarks = task_of(preparation).formula_remarks()
        remarks += [one_logit_remark(preparation.labels)] if self._has_one_logit else []
        return self.omissions() + remarks

    def omissions(self) -> list[str]:
        """What the model does to a value, and this formula does not."""
        found = []
        if (own := self._preparation) and own.forecast and own.forecast.non_negative:
            found.append("The model raises a forecast below 0 to a floor of 0.")
        if own and (own.input_bounds or own.target_bounds):
            found.append("The model also holds values within bounds, as the exact formula shows.")
        return found

    def latex(self) -> str:
        lines, equations = [f"% {remark}" for remark in self.remarks()], self._equations(_Latex)
        if len(equations) == 1:
            lines.append(" = ".join(equations[0]))
        else:
            rows = " \\\\\n".join(" &= ".join(each) for each in equations)
            lines += [r"\begin{aligned}", rows, r"\end{aligned}"]
        return "\n".join(lines) + "\n"

    def sympy(self) -> "sympy.Expr | dict[Any, sympy.Expr]":
        """With several outputs, by target or by label. A lone logit is the second label's."""
        found = fold(self._terms, lambda each, own: _in_sympy(each, own, self._features))
        names = [each.name if isinstance(each, Feature) else each for each in self._outputs]
        return dict(zip(names or range(len(found)), found, strict=True)) if found[1:] else found[0]

    def _equations(self, notation: type["_Text"]) -> list[tuple[str, str]]:
        terms = in_order(self._terms)
        constants = {t: self._constants[t.key] for t in terms if t.kind == "constant"}
        inputs = [self._features[t.key] for t in terms if t.kind == "input" and self._features]
        letters = idle_letters(inputs, self._outputs) if self._features else set()
        printer = notation(self._features, constants, letters)
        sides = printer.write(self._terms)
        values = [
            (
                printer.leaf(each).text,
                "-" * (each.value < 0) + printer.decimal(abs(each.value)).text,
            )
            for each in sorted(constants, key=lambda each: each.key)
        ]
        outputs = [(printer.output(at, self._outputs), side) for at, side in enumerate(sides)]
        return [*values, *printer.parts, *outputs]


class _Text(Printer):
    def __init__(
        self, features: Sequence[Feature], constants: dict[Term, str], letters: set[Feature]
    ) -> None:
        super().__init__()
        self.features, self.constants, self.letters = features, constants, letters
        if self.pi in (*constants.values(), *(each.name for each in features)):
            self.pi = digits(pi)

    def leaf(self, each: Term) -> Piece:
        if each.kind == "constant":
            return Piece(self.constants[each])
        if not self.features:
            return Piece(f"x[{each.key}]")
        feature = self.features[each.key]
        return Piece(feature.name if feature in self.letters else plain_name(feature, "x"))

    def addends(self, total: Term) -> Sequence[Term]:
        """A polynomial in one input goes by its powers, from the end that has no minus."""
        parts = {each: split(each) for each in total.args}
        bases = {base for _, powers in parts.values() for base in powers}
        if len(bases) > 1 or any(base.kind != "input" for base in bases):
            return total.args
        rising = sorted(parts, key=lambda each: sum(own.value for own in parts[each][1].values()))
        return rising if parts[rising[-1]][0].value < 0 else rising[::-1]

    def decimal(self, value: float) -> Piece:
        return Piece(digits(value))

    def number(self, value: Term) -> Piece:
        return self.decimal(value.value)

    def call(self, name: str, operands: list[Piece]) -> Piece:
        first = operands[0].signed
        if name == "nonzero":
            return Piece(f"({first} + {operands[1].signed}*({first} == 0))")
        if name == "sign":
            return Piece(f"(2*({first} >= 0) - 1)")
        if name == "sigmoid":
            return Piece(f"1/(1 + exp({self._opposite(operands[0])}))", PRODUCT)
        return Piece(f"max({first}, 0)") if name == "relu" else super().call(name, operands)

    def _opposite(self, piece: Piece) -> str:
        return piece.text if piece.is_negative else f"-{self.within(piece, PRODUCT)}"

    def output(self, at: int, names: Sequence[object]) -> str:
        return str(names[at]) if names and names[at] in self.letters else plain_output(at, names)


class _Latex(_Text):
    brackets, pi = r"\left({}\right)", r"\pi"

    def leaf(self, each: Term) -> Piece:
        if each.kind == "constant":
            return Piece(latex_name(Feature(self.constants[each])))
        if not self.features:
            return Piece(f"x_{{{each.key}}}")
        feature = self.features[each.key]  # a power of several words needs brackets
        return Piece(latex_name(feature), ATOM if feature.name.isidentifier() else POWER)

    def decimal(self, value: float) -> Piece:
        mantissa, _, exponent = digits(value).partition("e")
        if not exponent:
            return Piece(mantissa)
        return Piece(rf"{mantissa} \times " * (mantissa != "1") + f"10^{{{exponent}}}", PRODUCT)

    def fraction(self, above: list[Piece], below: list[Piece]) -> Piece:
        if below:
            top, bottom = (self.fraction(each, []).signed for each in (above, below))
            return Piece(rf"\frac{{{top}}}{{{bottom}}}", POWER)
        text = r" \, ".join(self.within(each, PRODUCT) for each in above)
        return Piece(re.sub(r"\\, (?=\d)", r"\\cdot ", text), PRODUCT) if above[1:] else above[0]

    def power(self, base: Piece, exponent: Piece) -> Piece:
        is_call = base.level == ATOM and not base.is_negative
        if is_call and (call := re.match(r"\\(sin|cos|tanh|log)(?=\\left)", base.text)):
            return Piece(f"{call[0]}^{{{exponent.signed}}}{base.text[call.end() :]}", POWER)
        return Piece(f"{self.within(base, ATOM)}^{{{exponent.signed}}}", POWER)

    def call(self, name: str, operands: list[Piece]) -> Piece:
        inner = ", ".join(each.signed for each in operands)
        if name == "nonzero":
            value, other = (each.signed for each in operands)
            return Piece(rf"{value} + {other} \, \left[{value} = 0\right]", SUM)
        if name == "sign":
            return Piece(rf"2 \left[{inner} \geq 0\right] - 1", SUM)
        if name == "sigmoid":
            below = rf"1 + \exp\left({self._opposite(operands[0])}\right)"
            return Piece(rf"\frac{{1}}{{{below}}}", POWER)
        texts = {
            "abs": rf"\left|{inner}\right|",
            "sqrt": rf"\sqrt{{{inner}}}",
            "relu": rf"\max\left({inner}, 0\right)",
        }
        return Piece(texts.get(name, rf"\{name}\left({inner}\right)"))

    def part(self, count: int) -> str:
        return f"u_{{{count}}}"

    def output(self, at: int, names: Sequence[object]) -> str:
        if not names:
            return f"y_{{{at}}}"
        if isinstance(name := names[at], Feature):
            return latex_name(name)
        return rf"\text{{logit}}_{{\text{{{latex_text(str(name))}}}}}"


def _is_small(each: Term) -> bool:
    """Whether SymPy may tidy it. It asks if values are real, which nested calls make endless."""
    if each.size > _LARGEST_EVALUATED:
        return False
    calls = [t for t in in_order([each]) if t.args and t.kind not in ("sum", "product", "power")]
    if any(call.kind in ("sign", "nonzero") for call in calls):
        return False
    is_nested = any(set(in_order(call.args)).intersection(calls) for call in calls)
    return not is_nested and all(call.size <= _LARGEST_CALL for call in calls)


def _in_sympy(each: Term, operands: list[Any], features: Sequence[Feature]) -> Any:
    """Names become symbols as they are: nothing is parsed."""
    import sympy

    if each.kind == "input":
        return sympy.Symbol(str(features[each.key]) if features else f"x{each.key}")
    if not operands:
        if each.is_number and (simple := as_simple(each)):
            size = sympy.Rational(simple.top, simple.bottom) * sympy.pi**simple.pis
            return (sympy.sqrt(size) if simple.is_root else size) * (1 if each.value > 0 else -1)
        is_whole = each.value.is_integer() and abs(each.value) < 1e6
        return sympy.Integer(int(each.value)) if is_whole else sympy.Float(each.value)
    first, is_small = operands[0], _is_small(each)
    if each.kind in ("sum", "product", "power"):
        kind = {"sum": sympy.Add, "product": sympy.Mul, "power": sympy.Pow}[each.kind]
        return kind(*operands, evaluate=is_small)
    if each.kind in LIBRARY_FUNCTIONS and each.kind != "abs":
        return getattr(sympy, each.kind.replace("arc", "a"))(first, evaluate=is_small)
    if each.kind == "sigmoid":
        falling = sympy.exp(sympy.Mul(-1, first, evaluate=is_small), evaluate=is_small)
        return sympy.Pow(sympy.Add(1, falling, evaluate=is_small), -1, evaluate=is_small)
    if each.kind in ("sign", "nonzero"):  # SymPy would rearrange a `Piecewise` within another
        add, times = (partial(kind, evaluate=False) for kind in (sympy.Add, sympy.Mul))
        sign = sympy.sign(first, evaluate=False)
        if each.kind == "sign":
            return sympy.sign(add(times(2, sign), 1), evaluate=False)
        is_zero = add(1, times(-1, sympy.Pow(sign, 2, evaluate=False)))
        return add(first, times(operands[1], is_zero))
    kind = {"abs": sympy.Abs, "min": sympy.Min}.get(each.kind, sympy.Max)
    return kind(*operands, *[0] * (each.kind == "relu"), evaluate=False)
