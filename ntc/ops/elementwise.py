"""Operators that act on each value alone, in trees and networks alike."""

from ntc.ops.operator import define
from ntc.ops.primitives import NEARLY_ZERO

define("sigmoid", "The logistic function, in (0, 1)", expression="sigmoid(x)")
define("tanh", "The hyperbolic tangent, in (-1, 1)", expression="tanh(x)")
define("threshold", "1 from zero upwards, else -1", expression="sign(x)")
define("relu", "Zero below zero", expression="relu(x)")
define(
    "relu6",
    "A `relu` that is level from 6 upwards",
    expression="min(relu(x), 6)",
    torch="F.relu6($x)",
)
define(
    "elu",
    "Like `relu`, but falls smoothly to -1 below zero",
    expression="relu(x) + (exp(x - relu(x)) - 1)",
    torch="F.elu($x)",
)
define(
    "leaky_relu",
    "A hundredth of the slope below zero",
    expression="max(x, 0.01 * x)",
    torch="F.leaky_relu($x)",
)
define(
    "silu", "A smooth `relu`, also called swish", expression="x * sigmoid(x)", torch="F.silu($x)"
)
define(
    "gelu",
    "A smooth `relu`, in its tanh form",
    expression="0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))",
    torch='F.gelu($x, approximate="tanh")',
)
define("softsign", "Like `tanh`, but slower to level off", expression="x / (1 + abs(x))")
define("gauss", "A bell around zero", expression="exp(-(x * x))")
define("square", "The square", expression="x * x")
define("abs", "The magnitude", expression="abs(x)")
SQRT = define("sqrt", "The square root of the magnitude", expression="sqrt(abs(x))")
EXP = define("exp", "The exponential, level from 700 upwards", expression="exp(min(x, 700))")
LOG = define(
    "log",
    "The natural logarithm of the magnitude",
    expression=f"log(nonzero(abs(x), {NEARLY_ZERO}))",
)
define("sin", "The sine", expression="sin(x)")
define("cos", "The cosine", expression="cos(x)")
define("arcsin", "The inverse sine, level beyond -1 and 1", expression="arcsin(min(max(x, -1), 1))")
define("arctan", "The inverse tangent", expression="arctan(x)")
