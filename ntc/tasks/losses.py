"""The losses that models train on. Both trainers make their code from these records."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ntc.ops import Operator

NORMAL_MEDIAN = 0.6745
"""The median size of a normal error of spread 1. The spread of errors is their median over it."""
LEAST_MEDIAN = 1e-5
"""As a share of the targets' standard deviation, so that an exact fit has a spread too."""
PARABOLA = 0.01
"""For errors below this share of the spread, a parabola stands in for a loss in trees."""


@dataclass(frozen=True, eq=False)
class Loss:
    expression: str = ""
    """Over the primitives, of an error `x` that is measured in robust spreads of the errors.

    Its gradient is derived. It must rise with the size of `x`, and no faster than `x * x`.
    """
    torch: str = ""
    """The same in `torch.nn.functional`, which is faster, for a loss that needs no spread."""
    link: Literal["identity", "softmax"] = "identity"
    is_built_in: bool = False
    """Whether the trees' kernel has it written out. Its mean is then a score as it stands."""

    @cached_property
    def operator(self) -> Operator:
        return Operator("loss", expression=self.expression)


LOSSES = {
    "log": Loss(torch="cross_entropy", link="softmax", is_built_in=True),
    "squared": Loss("x * x", "mse_loss", is_built_in=True),
    "absolute": Loss("abs(x)", "l1_loss"),
    # The square up to 1.345 spreads, and its tangent beyond: 95% as efficient on normal errors.
    "huber": Loss("min(abs(x), 1.345) * (2 * abs(x) - min(abs(x), 1.345))"),
}
