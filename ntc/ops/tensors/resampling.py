"""Operators without weights that change the shape: pooling, upsampling and reshaping."""

from functools import lru_cache, partial
from math import prod

from ntc.ops.operator import Operator, Parameter, define
from ntc.ops.shapes import Shape, ShapeError, describe, not_scalar, rank, signal, spatial
from ntc.ops.tensors import windows
from ntc.ops.tensors.windows import PLACEMENT, Axis, axes_of, spelled

NUMPY_HELPERS = (
    windows.NUMPY_HELPERS
    + '''
def pooled(join, x, size, stride, before, fill):
    """Join the values in each window. The first starts `before` the first sample."""
    seen = windows(x, size, before, stride, fill=fill)
    for _ in x.shape[2:]:
        joined = seen[:, :, 0].copy()
        for place in range(1, seen.shape[2]):
            join(joined, seen[:, :, place], out=joined)
        seen = joined
    return seen

def maxpool(x, size, stride, before=0):
    return pooled(np.maximum, x, size, stride, before, -np.inf)

def avgpool(x, size, stride, before=0):
    counts = pooled(np.add, np.ones_like(x[:1, :1]), size, stride, before, 0.0)
    return pooled(np.add, x, size, stride, before, 0.0) / counts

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


@lru_cache(maxsize=4096)
def pool_axes(incoming: Shape, *arguments: int) -> tuple[Axis, ...]:
    """Windows that overlap are centred, and others start at the first sample."""
    size, stride, height, vertical_stride, centred = arguments
    return tuple(
        axis.placed(axis.size // 2 if axis.size > axis.stride else 0, centred)
        for axis in axes_of(incoming, size, stride, height, vertical_stride)
    )


@lru_cache(maxsize=4096)
def _pool_shape(incoming: Shape, *arguments: int) -> Shape:
    return (*incoming[:1], *(axis.steps for axis in pool_axes(incoming, *arguments)))


def _pool_flops(incoming: Shape, *arguments: int) -> int:
    return incoming[0] * prod(axis.size * axis.steps for axis in pool_axes(incoming, *arguments))


def _pool_torch(kind: str, incoming: Shape, *arguments: int) -> str:
    axes = pool_axes(incoming, *arguments)
    call = f"F.{kind}_pool{len(axes)}d($x, {spelled(axis.size for axis in axes)}"
    if any(axis.stride != axis.size for axis in axes):
        call += f", stride={spelled(axis.stride for axis in axes)}"
    if is_padded := any(axis.before for axis in axes):
        call += f", padding={spelled(axis.before for axis in axes)}"
        call += ", count_include_pad=False" * (kind == "avg")
    rounds_up = any(axis.size <= axis.stride for axis in axes)
    call += ", ceil_mode=True)" if rounds_up else ")"
    # Padding both ends can make one step too many.
    overshoots = (a.length + 2 * a.before - a.size >= a.steps * a.stride for a in axes)
    if is_padded and (rounds_up or any(overshoots)):
        call += f"[..., {', '.join(f':{axis.steps}' for axis in axes)}]"
    return call


def _pool_numpy(kind: str, incoming: Shape, *arguments: int) -> str:
    axes = pool_axes(incoming, *arguments)
    sizes, strides = spelled(a.size for a in axes), spelled(a.stride for a in axes)
    before = f", before={spelled(a.before for a in axes)}" * any(a.before for a in axes)
    return f"{kind}pool($x, {sizes}, stride={strides}{before})"


def _pool(kind: str, meaning: str) -> Operator:
    return define(
        f"{kind}pool",
        f"The {meaning} of each window. The length is divided by `stride`, rounding up; "
        "without one, by `size`",
        (Parameter("size"), Parameter("stride", default=0), *PLACEMENT),
        _pool_shape,
        flops=_pool_flops,
        torch=partial(_pool_torch, kind),
        numpy=partial(_pool_numpy, kind),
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


def _rows_as_channels(incoming: Shape) -> Shape:
    if len(incoming) != 3:
        raise ShapeError(f"needs an image, but gets {describe(incoming)}")
    return (incoming[0] * incoming[1], incoming[2])


MAXPOOL = _pool("max", "maximum")
AVGPOOL = _pool("avg", "mean")
_global_pool("avg", "mean", "mean", "mean")
GLOBAL_MAX = _global_pool("max", "maximum", "amax", "max")
define(
    "last_step",
    "The last sample of each channel of a signal, as a vector",
    shape=lambda incoming: signal(incoming)[:1],
    flops=lambda _: 0,
    torch="$x[:, :, -1]",
    numpy="$x[:, :, -1]",
)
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
define(
    "to_image",
    "A signal as an image of one channel, with a row for each of the signal's channels",
    shape=lambda incoming: (1, *signal(incoming)),
    flops=lambda _: 0,
    torch="$x[:, None]",
    numpy="$x[:, None]",
)
define(
    "to_signal",
    "An image as a signal, with a channel for each row: first all rows of the first channel",
    shape=_rows_as_channels,
    flops=lambda _: 0,
    torch="$x.flatten(1, 2)",
    numpy="$x.reshape(len($x), -1, $length)",
)
