"""Convolution, dense layers and normalisation."""

from math import prod

from ntc.ops.operator import Parameter, Tensor, define
from ntc.ops.shapes import Shape, ShapeError, describe, not_scalar, rank, spatial, windowed

EPSILON = 1e-5
"""What torch's normalisations add to a variance."""

NUMPY_HELPERS = f'''
def windows(x, size, before, stride=1, dilation=1, fill=0.0):
    """For each place in a sliding window, the values that pass under it."""
    lengths = x.shape[2:]
    padding = [(0, 0), (0, 0)] + [(before, dilation * (size - 1) - before)] * len(lengths)
    padded = np.pad(x, padding, constant_values=fill)
    for place in np.ndindex((size,) * len(lengths)):
        starts = zip(dilation * np.array(place), lengths, strict=True)
        yield padded[(..., *(slice(start, start + n, stride) for start, n in starts))]

def conv(x, layer, stride=1, dilation=1, groups=1):
    """Convolve with zero padding, which keeps the length unless it strides."""
    channels, _, size = layer["weight"].shape[:3]
    kernel = layer["weight"].reshape(groups, channels // groups, -1).astype(float)
    seen = np.stack(list(windows(x, size, dilation * (size - 1) // 2, stride, dilation)), axis=2)
    y = kernel @ seen.reshape(len(x), groups, kernel.shape[2], -1)
    return y.reshape(len(x), channels, *seen.shape[3:]) + per_channel(layer["bias"], x)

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
'''


def _conv_shape(
    incoming: Shape, channels: int, size: int, stride: int, dilation: int, groups: int
) -> Shape:
    if spatial(incoming)[0] % groups or channels % groups:
        raise ShapeError(
            f"cannot split {incoming[0]} channels in and {channels} out into {groups} equal groups"
        )
    return (channels, *windowed(incoming, dilation * (size - 1) + 1, stride))


def _conv_weights(incoming: Shape, *arguments: int) -> dict[str, Tensor]:
    channels, size, _, _, groups = arguments
    kernel = (channels, incoming[0] // groups, *[size] * rank(incoming))
    return {"weight": Tensor(kernel), "bias": Tensor((channels,))}


def _conv_flops(incoming: Shape, *arguments: int) -> int:
    kernel = _conv_weights(incoming, *arguments)["weight"].shape
    return 2 * prod(kernel) * prod(_conv_shape(incoming, *arguments)[1:])


def _conv_scratch(incoming: Shape, channels: int, size: int, stride: int, *_: int) -> int:
    """The numpy text lays out all windows at once."""
    return incoming[0] * size ** rank(incoming) * prod(windowed(incoming, size, stride))


def _keywords(**arguments: int) -> str:
    """The tail of a call that passes on those of an operator's arguments that are not 1."""
    return "".join(f", {name}=${name}" for name, value in arguments.items() if value != 1)


def _conv_layer(
    incoming: Shape, channels: int, size: int, stride: int, dilation: int, groups: int
) -> str:
    reach = dilation * (size - 1)
    # torch refuses "same" with a stride, and warns of it where the two ends differ.
    padding = '"same"' if stride == 1 and reach % 2 == 0 else reach // 2
    return (
        f"nn.Conv{rank(incoming)}d($in_channels, $channels, $size{_keywords(stride=stride)}, "
        f"padding={padding}{_keywords(dilation=dilation, groups=groups)})"
    )


def _conv_torch(incoming: Shape, *arguments: int) -> str:
    _, size, _, dilation, _ = arguments
    uneven = dilation * (size - 1) % 2
    return f"$layer(F.pad($x, {(0, 1) * rank(incoming)}))" if uneven else "$layer($x)"


def _conv_numpy(incoming: Shape, *arguments: int) -> str:
    _, _, stride, dilation, groups = arguments
    return f"conv($x, $layer{_keywords(stride=stride, dilation=dilation, groups=groups)})"


CONV = define(
    "conv",
    "A convolution with a bias. It keeps the length, or divides it by `stride`, rounding up",
    (
        Parameter("channels"),
        Parameter("size"),
        Parameter("stride", default=1),
        Parameter("dilation", default=1),
        Parameter("groups", default=1),
    ),
    _conv_shape,
    _conv_weights,
    _conv_flops,
    layer=_conv_layer,
    torch=_conv_torch,
    numpy=_conv_numpy,
    numpy_helpers=NUMPY_HELPERS,
    scratch=_conv_scratch,
)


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
