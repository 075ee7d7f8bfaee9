"""Operators without weights that change the length: pooling, upsampling and flattening."""

from functools import partial
from math import prod

from ntc.ops import layers
from ntc.ops.operator import Operator, Parameter, define
from ntc.ops.shapes import Shape, not_scalar, rank, spatial, windowed

NUMPY_HELPERS = (
    layers.NUMPY_HELPERS
    + '''
def pooled(join, x, size, stride, fill):
    """Join the values in each window. Windows that overlap are centred."""
    first, *rest = windows(x, size, size // 2 if size > stride else 0, stride, fill=fill)
    for values in rest:
        first = join(first, values)
    return first

def maxpool(x, size, stride):
    return pooled(np.maximum, x, size, stride, -np.inf)

def avgpool(x, size, stride):
    counts = pooled(np.add, np.ones_like(x[:1, :1]), size, stride, 0.0)
    return pooled(np.add, x, size, stride, 0.0) / counts

def resize(x, n):
    """Cut each axis into n equal stretches, and average the values that each one touches."""
    for axis in range(2, x.ndim):
        length = x.shape[axis]
        starts, stops = np.arange(n) * length // n, -(-np.arange(1, n + 1) * length // n)
        sums = np.insert(x.cumsum(axis), 0, 0.0, axis).swapaxes(axis, -1)
        x = ((sums[..., stops] - sums[..., starts]) / (stops - starts)).swapaxes(axis, -1)
    return x
'''
)


def _pool_shape(incoming: Shape, size: int, stride: int) -> Shape:
    return (*incoming[:1], *windowed(incoming, size, stride or size))


def _pool_torch(kind: str, incoming: Shape, size: int, stride: int) -> str:
    call = f"F.{kind}_pool{rank(incoming)}d($x, $size"
    if stride not in (0, size):
        call += ", stride=$stride"
    if size <= (stride or size):
        return f"{call}, ceil_mode=True)"
    call += f", padding={size // 2}" + (", count_include_pad=False)" if kind == "avg" else ")")
    if size % 2 == 0 and any(length % stride == 0 for length in incoming[1:]):
        # Padding both ends of an even window makes one step too many.
        call += f"[..., {', '.join(f':{length}' for length in windowed(incoming, size, stride))}]"
    return call


def _pool(kind: str, meaning: str) -> Operator:
    return define(
        f"{kind}pool",
        f"The {meaning} of each window. The length is divided by `stride`, rounding up; "
        "without one, by `size`",
        (Parameter("size"), Parameter("stride", default=0)),
        _pool_shape,
        flops=lambda incoming, size, stride: (
            prod(_pool_shape(incoming, size, stride)) * size ** rank(incoming)
        ),
        torch=partial(_pool_torch, kind),
        numpy=lambda _, size, stride: f"{kind}pool($x, $size, stride={stride or size})",
        numpy_helpers=NUMPY_HELPERS,
    )


def _position_axes(incoming: Shape) -> str:
    """The axes of a batch that come after the channels, as source."""
    return "2" if rank(incoming) == 1 else "(2, 3)"


def _global_pool(kind: str, meaning: str, torch: str, numpy: str) -> Operator:
    return define(
        f"global_{kind}",
        f"The {meaning} of each channel, as a vector",
        shape=lambda incoming: spatial(incoming)[:1],
        flops=prod,
        torch=lambda incoming: f"$x.{torch}(dim={_position_axes(incoming)})",
        numpy=lambda incoming: f"$x.{numpy}(axis={_position_axes(incoming)})",
    )


def _repeated(call: str, incoming: Shape, factor: int) -> str:
    return "$x" + "".join(call.format(axis + 2) for axis in range(rank(incoming)))


def _resized(incoming: Shape, n: int) -> Shape:
    return (spatial(incoming)[0], *[n] * rank(incoming))


MAXPOOL = _pool("max", "maximum")
AVGPOOL = _pool("avg", "mean")
_global_pool("avg", "mean", "mean", "mean")
GLOBAL_MAX = _global_pool("max", "maximum", "amax", "max")
define(
    "upsample",
    "Repeats each value `factor` times along the length, or along both sides of an image",
    (Parameter("factor"),),
    lambda incoming, factor: (spatial(incoming)[0], *(n * factor for n in incoming[1:])),
    torch=partial(_repeated, ".repeat_interleave($factor, dim={})"),
    numpy=partial(_repeated, ".repeat($factor, axis={})"),
)
define(
    "resize",
    "Averages or repeats values to reach the length `n`, or `n` by `n` for an image",
    (Parameter("n"),),
    _resized,
    flops=lambda incoming, n: max(prod(incoming), prod(_resized(incoming, n))),
    torch=lambda incoming, n: f"F.adaptive_avg_pool{rank(incoming)}d($x, $n)",
    numpy="resize($x, $n)",
    numpy_helpers=NUMPY_HELPERS,
)
define(
    "flatten",
    "All values as one vector, channel by channel",
    shape=lambda incoming: (prod(not_scalar(incoming)),),
    flops=lambda _: 0,
    torch="$x.flatten(1)",
    numpy="$x.reshape(len($x), -1)",
)
