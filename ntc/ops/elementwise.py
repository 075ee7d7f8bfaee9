"""Operators that act on each value alone, in trees and networks alike."""

from ntc.ops.operator import Operator, add_operator


def _elementwise(name: str, expression: str, summary: str, torch: str | None = None) -> None:
    add_operator(Operator(name, summary, expression=expression, torch=torch))


_elementwise("sigmoid", "sigmoid(x)", "The logistic function, in (0, 1)")
_elementwise("tanh", "tanh(x)", "The hyperbolic tangent, in (-1, 1)")
_elementwise("threshold", "sign(x)", "1 from zero upwards, else -1")
_elementwise("relu", "relu(x)", "Zero below zero")
_elementwise(
    "leaky_relu", "max(x, 0.01 * x)", "A hundredth of the slope below zero", "F.leaky_relu($x)"
)
_elementwise("silu", "x * sigmoid(x)", "A smooth `relu`, also called swish", "F.silu($x)")
_elementwise(
    "gelu",
    "0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))",
    "A smooth `relu`, in its tanh form",
    'F.gelu($x, approximate="tanh")',
)
_elementwise("softsign", "x / (1 + abs(x))", "Like `tanh`, but slower to level off")
_elementwise("gauss", "exp(-(x * x))", "A bell around zero")
_elementwise("square", "x * x", "The square")
_elementwise("abs", "abs(x)", "The magnitude")
_elementwise("sqrt", "sqrt(max(abs(x), 1e-12))", "The square root of the magnitude")
_elementwise("exp", "exp(min(x, 30))", "The exponential, level from 30 upwards")
_elementwise("log", "log(max(abs(x), 1e-12))", "The natural logarithm of the magnitude")
_elementwise("sin", "sin(x)", "The sine")
_elementwise("cos", "cos(x)", "The cosine")
