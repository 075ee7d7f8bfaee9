"""The operators that `train guards = near` puts in the place of `/`, `sqrt`, `exp` and `log`."""

from ntc.ops import elementwise
from ntc.ops.operator import Operator, define_internal
from ntc.ops.structure import DIVIDE

NEAR: dict[Operator, Operator] = {
    far: define_internal(name, summary, shape=far.shape, merges=far.merges, expression=expression)
    for far, name, summary, expression in (
        (
            DIVIDE,
            "near /",
            "The quotient, with the divisor kept at least 1e-6 from zero",
            "x / (sign(y) * max(abs(y), 1e-6))",
        ),
        (elementwise.SQRT, "near sqrt", "The root, from 1e-12 on", "sqrt(max(abs(x), 1e-12))"),
        (elementwise.EXP, "near exp", "The exponential, up to 30", "exp(min(x, 30))"),
        (elementwise.LOG, "near log", "The logarithm, from 1e-12 on", "log(max(abs(x), 1e-12))"),
    )
}
FAR = {near: far for far, near in NEAR.items()}
