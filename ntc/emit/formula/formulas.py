"""A trained tree as an exact formula for each output, in the user's names and units."""

import re
from functools import partial
from math import isfinite

import sympy
from sympy import Expr, Float, Function, Integer, Symbol
from sympy.printing.str import StrPrinter

from ntc.diagnostics import InputError
from ntc.emit.algebra.printing import DEEPEST, LARGEST_REPEATED
from ntc.emit.backend import ModelSpec
from ntc.emit.evaluation import NUMBERS, Primitives, apply, walk_tree
from ntc.emit.formula.intervals import Interval, interval
from ntc.emit.formula.notation import (
    FUNCTIONS,
    constant_names,
    has_one_logit,
    one_logit_remark,
    plain_name,
    plain_output,
)
from ntc.emit.formula.signs import Named, function_name, never_zero
from ntc.ir import Feature, Graph
from ntc.ops.elementwise import EXP
from ntc.prepare.steps.bounds import NO_LIMIT, Bounds
from ntc.prepare.steps.scaling import Scaling

FARTHEST_FOLDED = 1e4  # an offset of more scales than this would cancel away too many digits
LARGEST_UNGUARDED = 350  # of an exponential's argument in training: half way to its guard


def formulas(model: ModelSpec) -> str:
    preparation, task = model.preparation, model.task
    if model.weights is None:
        raise InputError("a formula needs trained weights: train the architecture first")
    algebra = _Algebra(model.graph, preparation.input_scaling if preparation else Scaling())
    names = task.formula_outputs() if task else ()
    constants = constant_names(model.graph.constants, [*model.features, *names])
    symbols = {node: Named(name) for node, name in constants.items()}
    values = model.graph.by_owner(model.weights)
    algebra.constants = {name: _number(values[node]) for node, name in symbols.items()}
    algebra.signs = {name: int(sympy.sign(value)) for name, value in algebra.constants.items()}
    algebra.ranges = {name: (float(value),) * 2 for name, value in algebra.constants.items()}
    for leaf, (at, offset) in algebra.leaves.items():
        if preparation and (seen := preparation.ranges.get(model.features[at].name)):
            algebra.signs[leaf] = (seen.low > offset) - (seen.high < offset)
            algebra.ranges[leaf] = seen.low - offset, seen.high - offset
    results = walk_tree(
        model.graph, model.weights, algebra.features, _number, algebra.compute, symbols
    )
    targets = preparation.target_scaling if preparation else Scaling()
    outputs = []
    for at, result in enumerate(results):
        offset, scale = map(_number, targets.at(at))
        outputs.append(algebra.folded(result * scale + offset))
    printer = _Printer(algebra, model.features)
    sides = [(printer.doprint(name), value) for name, value in algebra.constants.items()]
    sides += [(printer.doprint(name), part) for part, name in algebra.parts.items()]
    skipped = has_one_logit(model.graph, preparation.labels if preparation else ())
    sides += [(plain_output(at, names), output) for at, output in enumerate(outputs)][skipped:]
    equations = [(left, printer.doprint(right)) for left, right in sides]
    first = len(algebra.constants) + len(algebra.parts)  # the line of the first output
    if preparation and (bounds := preparation.target_bounds):
        for at, (left, right) in enumerate(equations[first:]):
            equations[first + at] = left, printer.bounded(right, bounds, at)
    if preparation and preparation.forecast:
        for at, name in enumerate(preparation.targets, first):
            if name in preparation.forecast.non_negative:
                equations[at] = equations[at][0], f"max({equations[at][1]}, 0)"
    if preparation and (bounds := preparation.input_bounds):
        read = {
            algebra.leaves.get(leaf, (-1,))[0] for _, side in sides for leaf in side.free_symbols
        }
        equations[:0] = [
            (printer.input(at), printer.bounded(printer.input(at), bounds, at))
            for at, feature in enumerate(model.features)
            if at in read and feature.name in preparation.ranges
        ]
    lines = [f"# {remark}" for remark in (task.formula_remarks() if task else [])]
    lines += [f"# {one_logit_remark(names)}"] if skipped else []
    return "\n".join(lines + [" = ".join(each) for each in equations]) + "\n"


def _number(value: float) -> Expr:
    if not isfinite(value):
        raise InputError("the model holds a number that is not finite: train it again")
    return Integer(int(value)) if value in (-1, 0, 1) else Float(float(value))


class _Algebra:
    """Multiplies weights into sums and collects like terms, which SymPy does as it builds.

    Functions are opaque to SymPy, which would otherwise move constants out past their guards.
    """

    def __init__(self, graph: Graph, scaling: Scaling) -> None:
        self.graph = graph
        self.leaves: dict[Symbol, tuple[int, float]] = {}
        """For each symbol, a feature's position and what is subtracted from it."""
        self.parts: dict[Expr, Symbol] = {}
        """What is too large to repeat or too deep to nest gets a line of its own."""
        self.constants: dict[Symbol, Expr] = {}
        self.signs: dict[Symbol, int] = {}
        """Of the constants, and of the features that had one sign throughout training."""
        self.ranges: dict[Symbol, Interval] = {}
        self._unfolded: dict[Symbol, Expr] = {}
        self._extents: dict[int, tuple[int, int]] = {}
        self.features = [self._feature(at, *scaling.at(at)) for at in range(graph.shapes[0][0])]
        self._primitives: Primitives = {
            **{name: partial(self._function, name) for name in FUNCTIONS},
            **{name: NUMBERS[name] for name in ("add", "sub", "neg")},
            "mul": self._times,
            "div": lambda a, b: a / Float(b) if b.is_Number else self._times(a, 1 / self.folded(b)),
            "pow": self._power,
            "nonzero": self._nonzero,
            "relu": lambda z: self._function("max", z, Integer(0)),
            "sign": lambda z: Float(2) * self._function("step", z) - 1,
            # Unlike 1 / (1 + exp(-z)), this cannot overflow.
            "sigmoid": lambda z: 0.5 * self._function("tanh", 0.5 * z) + 0.5,
        }

    def compute(self, index: int, operands: list[Expr]) -> Expr:
        operator = self.graph.operators[index]
        size, depth = 1, 0
        for at, operand in enumerate(self.graph.operands[index]):
            copies = len(re.findall(rf"\b{'xy'[at > 0]}\b", operator.expression or "")) or 1
            copies += len(
                re.findall(rf"nonzero\((abs\()?{'xy'[at > 0]}", operator.expression or "")
            )
            own_size, own_depth = self._extents.get(operand, (1, 0))
            is_repeated = copies > 1 or self.graph.uses[operand] > 1
            if own_depth > DEEPEST or (is_repeated and own_size > LARGEST_REPEATED):
                part = self.folded(operands[at])
                operands[at] = self.parts.setdefault(part, Symbol(f"u{len(self.parts) + 1}"))
                own_size, own_depth = 1, 0
            size, depth = size + copies * own_size, max(depth, own_depth + 1)
        is_constant = all(operand.is_Number for operand in operands)
        if is_constant:
            value = _number(apply(operator, [float(operand) for operand in operands]))
        elif operator is EXP and interval(operands[0], self.ranges)[1] < LARGEST_UNGUARDED:
            value = self._function("exp", *operands)
        else:
            value = apply(operator, operands, self._primitives, _number)
        self._extents[index] = (1, 0) if value.is_Atom else (size, depth)
        return value

    def folded(self, value: Expr) -> Expr:
        """Move the features' offsets into a sum's constant.

        A sum without one keeps them, so that it is exactly zero wherever the model's sum is.
        """
        if not (value.is_Add and value.as_coeff_Add()[0]):
            return value
        terms = (term.as_coeff_Mul() for term in value.args)
        return sympy.Add(*(factor * self._unfolded.get(rest, rest) for factor, rest in terms))

    def _feature(self, at: int, offset: float, scale: float) -> Expr:
        raw, centred = Symbol(f"a{at:06}"), Symbol(f"a{at:06}c")
        self.leaves |= {raw: (at, 0.0), centred: (at, float(offset))}
        if abs(offset) <= FARTHEST_FOLDED * abs(scale):
            self._unfolded[centred] = raw - _number(offset)
        return (centred if offset else raw) * _number(1 / scale)

    def _times(self, left: Expr, right: Expr) -> Expr:
        if left.is_Number or right.is_Number:
            return left * right
        return self.folded(left) * self.folded(right)

    def _power(self, base: Expr, exponent: Expr) -> Expr:
        is_whole = exponent.is_Number and float(exponent).is_integer()
        return self.folded(base) ** (Integer(int(exponent)) if is_whole else self.folded(exponent))

    def _nonzero(self, value: Expr, other: Expr) -> Expr:
        """The guard is left out where no case like the training cases would meet it."""
        if value.is_Number:
            return value or other
        value = self.folded(value)
        low, high = interval(value, self.ranges)
        if low > 0 or high < 0 or never_zero(value, self.signs) or self._worked_out(other) == 0:
            return value
        return Function("guarded_nonzero")(value, other)

    def _worked_out(self, value: Expr) -> Expr:
        def again(call: Function) -> Expr:
            return self._function(call.name.removeprefix("guarded_"), *call.args)

        return value.subs(self.constants).replace(lambda each: each.is_Function, again)

    def _function(self, name: str, *operands: Expr) -> Expr:
        if all(operand.is_Number for operand in operands):
            numbers = [float(operand) for operand in operands]
            return _number(numbers[0] >= 0 if name == "step" else NUMBERS[name](*numbers))
        if name == "abs" and isinstance(operands[0], Named) and self.signs[operands[0]] > 0:
            return operands[0]
        return Function(f"guarded_{name}")(*map(self.folded, operands))


class _Printer(StrPrinter):
    """SymPy calls the methods named after its classes."""

    def __init__(self, algebra: _Algebra, features: tuple[Feature, ...]) -> None:
        super().__init__()
        self.leaves, self.features = algebra.leaves, features

    def _print_Symbol(self, symbol: Symbol) -> str:
        if symbol not in self.leaves:
            return symbol.name
        at, offset = self.leaves[symbol]
        if not offset:
            return self.input(at)
        return f"({self.input(at)} {'-' if offset > 0 else '+'} {self._print(Float(abs(offset)))})"

    def _print_Float(self, number: Float) -> str:
        return repr(float(number)).removesuffix(".0")

    def _print_Function(self, call: Function) -> str:
        name, operands = function_name(call), list(map(self._print, call.args))
        if name == "nonzero":
            return f"({operands[0]} + {operands[1]}*({operands[0]} == 0))"
        return f"({operands[0]} >= 0)" if name == "step" else f"{name}({', '.join(operands)})"

    def bounded(self, value: str, bounds: Bounds, at: int) -> str:
        if (bounds.low[at], bounds.high[at]) == (0, NO_LIMIT):
            return f"max({value}, 0)"
        low, high = (self._print(Float(ends[at])) for ends in (bounds.low, bounds.high))
        return f"min(max({value}, {low}), {high})"

    def input(self, at: int) -> str:
        return plain_name(self.features[at], "x") if self.features else f"x[{at}]"
