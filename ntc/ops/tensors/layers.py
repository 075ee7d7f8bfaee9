"""Dense layers and normalisation."""

from math import prod

from ntc.ops.operator import Parameter, Tensor, define
from ntc.ops.shapes import Shape, ShapeError, describe, not_scalar, rank, spatial

EPSILON = 1e-5
"""What torch's normalisations add to a variance."""

NUMPY_HELPERS = f'''
def dense(x, layer):
    return x @ layer["weight"].T + layer["bias"]

def per_channel(values, x):
    """Shape a value for each channel so that it spreads over the positions of x."""
    return values.reshape((-1,) + (1,) * (x.ndim - 2)).astype(float)

def normalise(x, mean, variance, layer):
    scale = per_channel(layer["weight"], x) / np.sqrt(variance + {EPSILON})
    return (x - mean) * scale + per_channel(layer["bias"], x)

def batchnorm(x, layer):
    mean, variance = per_channel(layer["running_mean"], x), per_channel(layer["running_var"], x)
    return normalise(x, mean, variance, layer)

def layernorm(x, layer):
    axes = tuple(range(1, x.ndim))
    return normalise(x, x.mean(axes, keepdims=True), x.var(axes, keepdims=True), layer)

def channelnorm(x, layer):
    return normalise(x, x.mean(1, keepdims=True), x.var(1, keepdims=True), layer)
'''


def _dense_shape(incoming: Shape, n: int) -> Shape:
    if len(incoming) > 1:
        raise ShapeError(
            f"needs a vector, but gets {describe(incoming)}: "
            "put `global_avg` or `flatten` before it"
        )
    return (n,)


DENSE = define(
    "dense",
    "A linear layer with a bias, from a vector or a scalar to a vector of `n`",
    (Parameter("n"),),
    _dense_shape,
    lambda incoming, n: {"weight": Tensor((n, prod(incoming))), "bias": Tensor((n,))},
    lambda incoming, n: 2 * n * prod(incoming),
    layer="nn.Linear($in_channels, $n)",
    torch=lambda incoming, n: "$layer($x)" if incoming else "$layer($x[:, None])",
    numpy=lambda incoming, n: "dense($x, $layer)" if incoming else "dense($x[:, None], $layer)",
    numpy_helpers=NUMPY_HELPERS,
)


def _affine(incoming: Shape) -> dict[str, Tensor]:
    return {"weight": Tensor(incoming[:1], start=1.0), "bias": Tensor(incoming[:1])}


def _batchnorm_weights(incoming: Shape) -> dict[str, Tensor]:
    return {
        **_affine(incoming),
        "running_mean": Tensor(incoming[:1], trained=False),
        "running_var": Tensor(incoming[:1], trained=False, start=1.0),
    }


def _layernorm_shape(incoming: Shape) -> Shape:
    if prod(incoming) == 1:
        raise ShapeError(f"needs more than one value to normalise, but gets {describe(incoming)}")
    return incoming


def _channelnorm_shape(incoming: Shape) -> Shape:
    if spatial(incoming)[0] == 1:
        raise ShapeError(f"needs more than one channel to normalise, but gets {describe(incoming)}")
    return incoming


BATCHNORM = define(
    "batchnorm",
    "Standardises each channel or feature over the batch, then scales and shifts it",
    shape=not_scalar,
    weights=_batchnorm_weights,
    flops=lambda incoming: 2 * prod(incoming),
    layer=lambda incoming: f"nn.BatchNorm{max(1, rank(incoming))}d($in_channels)",
    numpy="batchnorm($x, $layer)",
    numpy_helpers=NUMPY_HELPERS,
)
define(
    "layernorm",
    "Standardises each case over all its values, then scales and shifts each channel",
    shape=_layernorm_shape,
    weights=_affine,
    flops=lambda incoming: 7 * prod(incoming),
    layer=lambda incoming: (
        "nn.GroupNorm(1, $in_channels)" if rank(incoming) else "nn.LayerNorm($in_channels)"
    ),
    numpy="layernorm($x, $layer)",
    numpy_helpers=NUMPY_HELPERS,
)
define(
    "channelnorm",
    "Standardises each position over its channels, then scales and shifts each channel. "
    "It is a transformer's layer norm",
    shape=_channelnorm_shape,
    weights=_affine,
    flops=lambda incoming: 7 * prod(incoming),
    layer="nn.LayerNorm($in_channels)",
    torch="$layer($x.transpose(1, -1)).transpose(1, -1)",
    numpy="channelnorm($x, $layer)",
    numpy_helpers=NUMPY_HELPERS,
)
