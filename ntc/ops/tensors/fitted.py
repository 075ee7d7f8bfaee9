"""Layers whose weights are worked out from the training cases, without a gradient."""

from typing import TYPE_CHECKING

from ntc.ops.operator import Parameter, Tensor, define
from ntc.ops.shapes import Shape, not_scalar
from ntc.ops.tensors.layers import DENSE

if TYPE_CHECKING:
    import numpy as np

GOLDEN = (3 - 5**0.5) / 2
"""Its multiples, less their whole parts, cover (0, 1) evenly however many are taken."""
MOST_VALUES = 2048
"""Of one channel, from which its quantiles are taken."""
CLEARANCE = 1e-5
"""The share of a channel's magnitude by which a threshold clears values that tie with it."""

TORCH_HELPERS = '''
class Thresholds(nn.Module):
    """Each channel less each of its n thresholds."""

    def __init__(self, channels, n):
        super().__init__()
        self.levels = nn.Parameter(torch.randn(channels, n), requires_grad=False)

    def forward(self, x):
        levels = self.levels.reshape(*self.levels.shape, *[1] * (x.ndim - 2))
        return (x.unsqueeze(2) - levels).flatten(1, 2)
'''

NUMPY_HELPERS = '''
def thresholds(x, layer):
    """Each channel less each of its thresholds."""
    levels = layer["levels"].reshape(layer["levels"].shape + (1,) * (x.ndim - 2))
    return (x[:, :, None] - levels).reshape(len(x), -1, *x.shape[2:])
'''


def _thresholds_shape(incoming: Shape, n: int) -> Shape:
    return (not_scalar(incoming)[0] * n, *incoming[1:])


def _levels(x: "np.ndarray", n: int) -> "dict[str, np.ndarray]":
    import numpy as np

    cases, channels = x.shape[:2]
    x = x.reshape(cases, channels, -1)
    count = cases * x.shape[2]
    picked = np.random.default_rng(0).choice(count, min(count, MOST_VALUES), replace=False)
    values = np.sort(x[picked % cases, :, picked // cases].T.copy())
    shares = (np.arange(n) + np.arange(1, channels + 1)[:, None] * GOLDEN % 1) / n
    levels = np.take_along_axis(values, (shares * values.shape[1]).astype(int), axis=1)
    return {"levels": levels + CLEARANCE * np.abs(values[:, [0, -1]]).max(axis=1, keepdims=True)}


define(
    "thresholds",
    "Each channel or feature less each of `n` thresholds, which are "
    "quantiles of its training values. It yields `n` times as many",
    (Parameter("n"),),
    _thresholds_shape,
    lambda incoming, n: {"levels": Tensor((incoming[0], n))},
    layer="Thresholds($in_channels, $n)",
    numpy="thresholds($x, $layer)",
    torch_helpers=TORCH_HELPERS,
    numpy_helpers=NUMPY_HELPERS,
    from_inputs=_levels,
)
define(
    "ridge",
    "A `dense` layer that ends a network, and is fitted by ridge regression",
    DENSE.parameters,
    DENSE.shape,
    DENSE.weights,
    DENSE.flops,
    layer=DENSE.layer,
    torch=DENSE.torch,
    numpy=DENSE.numpy,
    numpy_helpers=DENSE.numpy_helpers,
    is_head=True,
)
