"""One record per operator: arguments, shape rule, weights, cost and meaning."""

# ruff: noqa: F401 (the modules register their operators, and the package offers the other names)
from ntc.ops import elementwise
from ntc.ops.data_blocks import COVARIATES
from ntc.ops.operator import BUILT_IN, OPERATORS, Operator, Parameter, Tensor, added_operators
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
from ntc.ops.tensors import (
    convolution,
    filters,
    fitted,
    layers,
    pruned,
    resampling,
    sequences,
    statistics,
    stochastic,
)
from ntc.ops.user_operators import add_operator

__all__ = ["Operator", "Parameter", "ShapeError", "Tensor", "add_operator"]  # for users
