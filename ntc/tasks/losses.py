"""The losses that models train on. Both trainers make their code from these records."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from ntc.ops import Operator

NORMAL_MEDIAN = 0.6745
"""The median size of a normal error of spread 1. The spread of errors is their median over it."""
LEAST_MEDIAN = 1e-5
"""As a share of the targets' standard deviation, so that an exact fit has a spread too."""
PARABOLA = 0.01
"""For errors below this share of the spread, a parabola stands in for a loss in trees."""
EXACT = 1e-10
"""Of a constant's loss. It is well above float32's rounding, so the smallest exact tree wins."""


@dataclass(frozen=True, eq=False)
class Loss:
    expression: str = ""
    """Over the primitives, of an error `x` that is measured in robust spreads of the errors.

    Its gradient is derived. It must rise with the size of `x`, and no faster than `x * x`.
    """
    torch: str = ""
    """The same in `torch.nn.functional`, which is faster, for a loss that needs no spread."""
    link: Literal["identity", "softmax", "sigmoid"] = "identity"
    is_built_in: bool = False
    """Whether the trees' kernel has it written out. Its mean is then a score as it stands."""
    deviation: str = ""
    """How the noise grows with the true value `x`, if it does.

    `expression` is then the deviance of a prediction `x` from a target `y`. All are measured in a
    floor, which is a small size that `train/noise.py` takes from the targets.
    """
    needs_positive: bool = False
    """Whether negative targets are refused, and predictions held at 0 or above."""
    may_be_squared: bool = False
    """Whether it gives way to the squared error where a tree's errors make that likelier."""

    @cached_property
    def operator(self) -> Operator:
        return Operator("loss", expression=self.expression)

    @cached_property
    def deviation_operator(self) -> Operator:
        return Operator("deviation", expression=self.deviation)


_SIZE = "(1 + x * sign(x))"  # unlike `abs`, it has a slope at 0
_LOG_RATIO = f"(sign(y) * log(1 + abs(y)) - sign(x) * log({_SIZE}))"
# Normal noise of 10% leaves its predictions 0.5% low. Row weights of 1 / y^2 leave them 2% low.
_RELATIVE = Loss(f"{_LOG_RATIO} * {_LOG_RATIO}", deviation=_SIZE)
_RATIO = f"((1 + y) / {_SIZE})"  # written in it, the deviance of large counts keeps its digits
_POISSON = f"2 * {_SIZE} * ({_RATIO} * log({_RATIO}) - ({_RATIO} - 1))"

LOSSES = {
    "log": Loss(torch="cross_entropy", link="softmax", is_built_in=True),
    # Of a logit, as a deviance: twice the log-loss, and noise of 1 / sqrt(p * (1 - p)).
    "binary": Loss(
        "abs(x) + x * (1 - 2 * y) + 2 * log(1 + exp(-abs(x)))",
        "binary_cross_entropy_with_logits",
        "sigmoid",
        deviation="exp(min(abs(x), 30) / 2) + exp(-abs(x) / 2)",
    ),
    "squared": Loss("x * x", "mse_loss", is_built_in=True),
    "absolute": Loss("abs(x)", "l1_loss"),
    # The square up to 1.345 spreads, and its tangent beyond: 95% as efficient on normal errors.
    "huber": Loss("min(abs(x), 1.345) * (2 * abs(x) - min(abs(x), 1.345))"),
    "relative": _RELATIVE,
    # The second term makes it go on rising as a prediction falls below zero.
    "poisson": Loss(
        f"{_POISSON} + 4 * (1 + y) * log(1 + relu(-x))",
        deviation=f"sqrt({_SIZE})",
        needs_positive=True,
    ),
    "auto": replace(_RELATIVE, may_be_squared=True),
}
