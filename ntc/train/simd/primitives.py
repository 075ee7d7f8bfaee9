"""This backend's table of primitives: each as SIMD code, with its partial derivatives.

The transcendental ones are float32 polynomials, since LLVM would call libm lane by lane.
"""

from collections.abc import Callable, Sequence
from math import factorial, inf, log, nan, pi, sqrt
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core.cgutils import get_or_insert_function

from ntc.ops.primitives import NEARLY_ZERO

_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest whole number in a float32's low bits
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127
_POWER_BITS = 4


def _arithmetic(instruction: str, reflected: bool = False) -> Callable[..., "Vector"]:
    def method(self: "Vector", other: "Vector | float") -> "Vector":
        pair = self.value, self.like(other).value
        emit = getattr(self.builder, instruction)
        # `contract` allows fused multiply-adds and, unlike fastmath, keeps NaN and infinity.
        return self.wrap(emit(*(pair[::-1] if reflected else pair), flags=("contract",)))

    return method


class Vector:
    """An LLVM vector of floats. Arithmetic on it writes instructions."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.value = value

    __add__ = __radd__ = _arithmetic("fadd")
    __mul__ = __rmul__ = _arithmetic("fmul")
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv"), _arithmetic("fdiv", reflected=True)

    def __neg__(self) -> "Vector":
        return self.wrap(self.builder.fneg(self.value))

    def wrap(self, value: ir.Value) -> "Vector":
        return Vector(self.builder, value)

    def like(self, other: "Vector | float") -> "Vector":
        if isinstance(other, Vector):
            return other
        return self.wrap(self.value.type([float(other)] * self.value.type.count))

    def where(self, relation: str, other: Any, then: Any, otherwise: Any) -> "Vector":
        holds = self.builder.fcmp_ordered(relation, self.value, self.like(other).value)
        return self.wrap(
            self.builder.select(holds, self.like(then).value, self.like(otherwise).value)
        )

    def intrinsic(self, name: str) -> "Vector":
        kind = self.value.type
        function = get_or_insert_function(
            self.builder.module, ir.FunctionType(kind, [kind]), f"llvm.{name}.v{kind.count}f32"
        )
        return self.wrap(self.builder.call(function, [self.value]))

    def on_bits(self, instruction: str, other: "Vector | int") -> "Vector":
        """An integer instruction on the bits of the floats."""
        count = self.value.type.count
        integers = ir.VectorType(ir.IntType(32), count)
        cast = self.builder.bitcast
        right = (
            cast(other.value, integers) if isinstance(other, Vector) else integers([other] * count)
        )
        result = getattr(self.builder, instruction)(cast(self.value, integers), right)
        return self.wrap(cast(result, self.value.type))


def _bits(number: float) -> int:
    return int(np.float32(number).view(np.int32))


def _maximum(a: Vector, b: Vector) -> Vector:
    if isinstance(a.value, ir.Constant):  # only the first operand's NaN comes through
        a, b = b, a
    return a.where("<", b, b, a)


def _minimum(a: Vector, b: Vector) -> Vector:
    if isinstance(a.value, ir.Constant):
        a, b = b, a
    return a.where(">", b, b, a)


def clip(x: Vector, low: float, high: float) -> Vector:
    return _minimum(_maximum(x, x.like(low)), x.like(high))


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    result = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result = result * x + coefficient
    return result


def _remainder(x: Vector, multiple: Vector, period: float) -> Vector:
    """`x - multiple * period`, with the period in two parts to keep the low digits."""
    coarse = round(period * 1024) / 1024
    return x - multiple * coarse - multiple * (period - coarse)


def _split_exp(x: Vector) -> tuple[Vector, Vector]:
    """A power of two and a small excess, where `exp(x) = power * (1 + excess)`."""
    rounded = x * (1 / log(2)) + (_ROUNDER + _EXPONENT_BIAS)
    rest = _remainder(x, rounded - (_ROUNDER + _EXPONENT_BIAS), log(2))
    excess = rest * _polynomial(rest, [1 / factorial(n) for n in range(1, 7)])
    return rounded.on_bits("shl", _MANTISSA_BITS), excess


def _exp(x: Vector) -> Vector:
    power, excess = _split_exp(clip(x, -88, 89))  # the ends give 0 and infinity
    return power * (excess + 1)


def _tanh(x: Vector) -> Vector:
    power, excess = _split_exp(clip(x + x, -20, 20))
    grown = power * excess + (power - 1)  # exp(2x) - 1, without cancellation near zero
    return grown / (grown + 2)


def _log(x: Vector) -> Vector:
    exponent = x.on_bits("sub", _bits(sqrt(0.5))).on_bits("ashr", _MANTISSA_BITS)
    mantissa = x.on_bits("sub", exponent.on_bits("shl", _MANTISSA_BITS))
    ratio = (mantissa - 1) / (mantissa + 1)
    series = ratio * _polynomial(ratio * ratio, [2 / n for n in range(1, 11, 2)])
    result = (exponent.on_bits("add", _bits(_ROUNDER)) - _ROUNDER) * log(2) + series
    return x.where(">", 0, x.where("<", inf, result, inf), x.where("==", 0, -inf, nan))


def _wave(x: Vector, phase: float) -> Vector:
    """`sin(x + phase * pi)`."""
    rounded = (x * (1 / pi) + phase) + _ROUNDER
    rest = _remainder(x, rounded - _ROUNDER - phase, pi)
    rest = clip(rest, -1.6, 1.6)  # bounded even where a float32 is coarser than the period
    series = [(-1) ** n / factorial(2 * n + 1) for n in range(6)]
    odd_half_turn = rounded.on_bits("shl", 31)
    return (rest * _polynomial(rest * rest, series)).on_bits("xor", odd_half_turn)


def _angle(sine: Vector, cosine: Vector) -> Vector:
    """Within a right angle of zero. The series is in the tangent of a quarter of it."""
    half = sine / (1 + cosine)
    quarter = half / (1 + (1 + half * half).intrinsic("sqrt"))
    return quarter * _polynomial(quarter * quarter, [4 * (-1) ** n / (2 * n + 1) for n in range(9)])


def _cosine_of(sine: Vector) -> Vector:
    return ((1 - sine) * (1 + sine)).intrinsic("sqrt")


def _arctan(x: Vector) -> Vector:
    x = clip(x, -1e10, 1e10)
    cosine = 1 / (1 + x * x).intrinsic("sqrt")
    return _angle(x * cosine, cosine)


def _sign(x: Vector) -> Vector:
    return x.where(">=", 0, 1, -1)


def _power(a: Vector, b: Vector) -> Vector:
    """Small whole powers are products, which are exact where the logarithm would round."""
    size, count = a.intrinsic("fabs"), b.intrinsic("fabs")
    rounded = count + _ROUNDER
    product, square = a.like(1), size
    for bit in range(_POWER_BITS):
        is_set = rounded.on_bits("shl", 30 - bit).on_bits("and_", 1 << 30)
        product, square = is_set.where(">", 0, product * square, product), square * square
    general = _exp(b * _log(size))
    whole = count.where("<", 2**_POWER_BITS, b.where("<", 0, 1 / product, product), general)
    signed = a.where("<", 0, whole.on_bits("xor", rounded.on_bits("shl", 31)), whole)
    return count.where("==", rounded - _ROUNDER, signed, a.where("<", 0, nan, general))


def _unless_guarded(x: Vector, slope: Vector) -> Vector:
    """The slope by a guard's stand-in for zero is not needed, and would overflow."""
    return x.where("==", NEARLY_ZERO, 0, slope)


def _power_slopes(a: Vector, b: Vector, result: Vector) -> tuple[Vector, Vector]:
    by_base = a.where("==", 0, b.where("==", 1, 1, 0), _unless_guarded(a, b * (result / a)))
    return by_base, a.where("==", 0, 0, result * _log(a.intrinsic("fabs")))


def _picked(a: Vector, result: Vector) -> tuple[Vector, Vector]:
    return a.where("==", result, 1, 0), a.where("==", result, 0, 1)


TABLE: dict[str, tuple[Callable[..., Vector], Callable[..., tuple[Any, ...]]]] = {
    "add": (lambda a, b: a + b, lambda a, b, result: (1, 1)),
    "sub": (lambda a, b: a - b, lambda a, b, result: (1, -1)),
    "mul": (lambda a, b: a * b, lambda a, b, result: (b, a)),
    "div": (lambda a, b: a / b, lambda a, b, result: (1 / b, _unless_guarded(b, -result / b))),
    "neg": (lambda a: -a, lambda a, result: (-1,)),
    "pow": (_power, _power_slopes),
    "max": (_maximum, lambda a, b, result: _picked(a, result)),
    "min": (_minimum, lambda a, b, result: _picked(a, result)),
    "nonzero": (
        lambda a, b: a.where("==", 0, b, a),
        lambda a, b, result: (a.where("==", 0, 0, 1), a.where("==", 0, 1, 0)),
    ),
    "abs": (lambda a: a.intrinsic("fabs"), lambda a, result: (a.where("==", 0, 0, _sign(a)),)),
    "sign": (_sign, lambda a, result: (None,)),
    "relu": (lambda a: _maximum(a, a.like(0)), lambda a, result: (a.where(">", 0, 1, 0),)),
    "sqrt": (lambda a: a.intrinsic("sqrt"), lambda a, result: (a.where("==", 0, 0, 0.5 / result),)),
    "exp": (_exp, lambda a, result: (result,)),
    "log": (_log, lambda a, result: (1 / a,)),
    "sin": (lambda a: _wave(a, 0), lambda a, result: (_wave(a, 0.5),)),
    "cos": (lambda a: _wave(a, 0.5), lambda a, result: (-_wave(a, 0),)),
    "tanh": (_tanh, lambda a, result: (1 - result * result,)),
    "arcsin": (
        lambda a: _angle(a, _cosine_of(a)),
        lambda a, result: (a.intrinsic("fabs").where("<", 1, 1 / _cosine_of(a), 0),),
    ),
    "arctan": (_arctan, lambda a, result: (1 / (1 + a * a),)),
    "sigmoid": (lambda a: 1 / (1 + _exp(-a)), lambda a, result: (result * (1 - result),)),
}
"""Each primitive's value, and its derivative by each operand (None where that is always 0)."""
