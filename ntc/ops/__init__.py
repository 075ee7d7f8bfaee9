"""One record per operator: arguments, shape rule, weights, cost and meaning."""

from ntc.ops import (  # noqa: F401  (they register their operators)
    elementwise,
    layers,
    resampling,
    sequences,
    stochastic,
)
from ntc.ops.operator import (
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
    CONCAT,
    CONSTANT,
    DIVIDE,
    INDEX,
    INPUT,
    NEGATE,
    PRODUCT,
    SUBTRACT,
    SUM,
    WEIGHT,
)

BUILT_IN = dict(OPERATORS)
"""Any other operator is a user's, which a worker process has to be told of."""

__all__ = [
    "BUILT_IN",
    "CONCAT",
    "CONSTANT",
    "DIVIDE",
    "INDEX",
    "INPUT",
    "NEGATE",
    "OPERATORS",
    "PRODUCT",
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
