"""One record per operator: arguments, shape rule, weights, cost and meaning."""

# ruff: noqa: F401 (the modules register their operators, and the package offers the other names)
from ntc.ops import convolution, elementwise, layers, resampling, sequences, stochastic
from ntc.ops.operator import BUILT_IN, OPERATORS, Operator, Parameter, Tensor, add_operator
from ntc.ops.shapes import Shape, ShapeError, format_shape
from ntc.ops.structure import (
    COMMITTEE,
    CONCAT,
    CONSTANT,
    DIVIDE,
    INDEX,
    INPUT,
    NEGATE,
    POWER,
    PRODUCT,
    SLICE,
    STRUCTURE,
    SUBTRACT,
    SUM,
    WEIGHT,
    WHOLE_POWER,
)

__all__ = ["Operator", "Parameter", "ShapeError", "Tensor", "add_operator"]  # for users
