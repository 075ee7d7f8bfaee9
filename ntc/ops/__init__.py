"""One record per operator: arguments, shape rule, weights, cost and meaning."""

from ntc.ops import (  # noqa: F401  (they register their operators)
    elementwise,
    layers,
    resampling,
    sequences,
    stochastic,
)
from ntc.ops.operator import (
    BUILT_IN,
    OPERATORS,
    Operator,
    Parameter,
    Shape,
    ShapeError,
    Tensor,
    add_operator,
    format_shape,
)
from ntc.ops.structure import (
    COMMITTEE,
    CONCAT,
    CONSTANT,
    DIVIDE,
    INDEX,
    INPUT,
    NEGATE,
    PRODUCT,
    STRUCTURE,
    SUBTRACT,
    SUM,
    WEIGHT,
)

__all__ = [
    "BUILT_IN",
    "COMMITTEE",
    "CONCAT",
    "CONSTANT",
    "DIVIDE",
    "INDEX",
    "INPUT",
    "NEGATE",
    "OPERATORS",
    "PRODUCT",
    "STRUCTURE",
    "SUBTRACT",
    "SUM",
    "WEIGHT",
    "Operator",
    "Parameter",
    "Shape",
    "ShapeError",
    "Tensor",
    "add_operator",
    "format_shape",
]
