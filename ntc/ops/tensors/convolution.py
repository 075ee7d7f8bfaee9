"""The convolution."""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from ntc.ops.operator import Parameter, Tensor, define
from ntc.ops.shapes import Shape, ShapeError, rank
from ntc.ops.tensors import layers, windows
from ntc.ops.tensors.windows import PLACEMENT, Axis, axes_of, spelled

NUMPY_HELPERS = (
    layers.NUMPY_HELPERS
    + windows.NUMPY_HELPERS
    + '''
def conv(x, layer, stride=1, dilation=1, groups=1, before=None):
    """Convolve with zero padding: `before` zeros at the start, or else half at each end."""
    channels, size = len(layer["weight"]), layer["weight"].shape[2:]
    before = tuple(dilation * (k - 1) // 2 for k in size) if before is None else before
    kernel = layer["weight"].reshape(groups, channels // groups, -1).astype(float)
    seen = windows(x, size, before, stride, dilation)
    y = kernel @ np.ascontiguousarray(seen).reshape(len(x), groups, kernel.shape[2], -1)
    y = y.reshape(len(x), channels, *seen.shape[x.ndim :])
    if "bias" in layer:
        y += per_channel(layer["bias"], x)
    return y
'''
)


class Convolution(NamedTuple):
    """The arguments of `conv`."""

    channels: int
    size: int
    stride: int = 1
    dilation: int = 1
    groups: int = 1
    bias: int = 1
    causal: int = 0
    height: int = 0
    vertical_stride: int = 0
    centred: int = 0

    def axes(self, incoming: Shape) -> list[Axis]:
        loose = axes_of(
            incoming, self.size, self.stride, self.height, self.vertical_stride, self.dilation
        )
        axes = [axis.placed(axis.reach // 2, self.centred) for axis in loose]
        if self.causal:
            axes[-1] = axes[-1]._replace(before=axes[-1].flush)
        return axes

    def padding(self, axes: list[Axis]) -> list[tuple[int, int, int]]:
        """For each axis, the zeros that torch's layer puts at both ends, then more for each end.

        The layer's share is the same at every length, since a shared layer may meet several.
        """
        found = []
        for at, axis in enumerate(axes, 1):
            may_move = axis.size // 2 + 1 < axis.stride <= axis.size and self.dilation == 1
            if (self.causal and at == len(axes)) or (may_move and not self.centred):
                found.append((0, axis.before, axis.flush - axis.before))
            else:
                found.append((axis.before, 0, axis.reach % 2))
        return found

    def keywords(self, *names: str) -> str:
        """The tail of a call that passes on those of the arguments that are not 1."""
        return "".join(f", {name}=${name}" for name in names if getattr(self, name) != 1)

    def stride_keyword(self, axes: list[Axis]) -> str:
        strides = [axis.stride for axis in axes]
        return f", stride={spelled(strides, stride=self.stride)}" * (max(strides) > 1)


@lru_cache(maxsize=4096)
def _shape(incoming: Shape, *arguments: int) -> Shape:
    conv = Convolution(*arguments)
    axes = conv.axes(incoming)
    if incoming[0] % conv.groups or conv.channels % conv.groups:
        raise ShapeError(
            f"cannot split {incoming[0]} channels in and {conv.channels} out "
            f"into {conv.groups} equal groups"
        )
    if conv.causal and conv.centred:
        raise ShapeError("cannot be both `causal` and `centred`")
    return (conv.channels, *(axis.steps for axis in axes))


@lru_cache(maxsize=4096)
def _weights(incoming: Shape, *arguments: int) -> dict[str, Tensor]:
    conv = Convolution(*arguments)
    sizes = (conv.height or conv.size, conv.size)[-rank(incoming) :]
    kernel = {"weight": Tensor((conv.channels, incoming[0] // conv.groups, *sizes))}
    return kernel | {"bias": Tensor((conv.channels,))} if conv.bias else kernel


def _flops(incoming: Shape, *arguments: int) -> int:
    kernel = _weights(incoming, *arguments)["weight"].shape
    return 2 * prod(kernel) * prod(_shape(incoming, *arguments)[1:])


def _scratch(incoming: Shape, *arguments: int) -> int:
    """The numpy text lays out all windows at once."""
    return incoming[0] * prod(a.size * a.steps for a in Convolution(*arguments).axes(incoming))


@lru_cache(maxsize=4096)
def _layer(incoming: Shape, *arguments: int) -> str:
    conv = Convolution(*arguments)
    axes = conv.axes(incoming)
    # torch refuses "same" with a stride, and warns of it where the two ends differ.
    is_same = all(axis.stride == 1 and axis.reach == 2 * axis.before for axis in axes)
    padding = '"same"' if is_same else spelled(both for both, _, _ in conv.padding(axes))
    return (
        f"nn.Conv{len(axes)}d($in_channels, $channels, "
        f"{'($height, $size)' if conv.height else '$size'}{conv.stride_keyword(axes)}, "
        f"padding={padding}{conv.keywords('dilation', 'groups')}{', bias=False' * (not conv.bias)})"
    )


@lru_cache(maxsize=4096)
def _torch(incoming: Shape, *arguments: int) -> str:
    conv = Convolution(*arguments)
    ends = tuple(n for zeros in reversed(conv.padding(conv.axes(incoming))) for n in zeros[1:])
    return f"$layer(F.pad($x, {ends}))" if any(ends) else "$layer($x)"


def _numpy(incoming: Shape, *arguments: int) -> str:
    conv = Convolution(*arguments)
    axes = conv.axes(incoming)
    call = f"conv($x, $layer{conv.stride_keyword(axes)}{conv.keywords('dilation', 'groups')}"
    if any(axis.before != axis.reach // 2 for axis in axes):
        call += f", before={spelled(axis.before for axis in axes)}"
    return f"{call})"


CONV = define(
    "conv",
    "A convolution. It keeps the length, or divides it by `stride`, rounding up",
    (
        Parameter("channels"),
        Parameter("size"),
        Parameter("stride", default=1),
        Parameter("dilation", default=1),
        Parameter("groups", default=1),
        Parameter("bias", "flag", 1),
        Parameter("causal", "flag", 0),
        *PLACEMENT,
    ),
    _shape,
    _weights,
    _flops,
    layer=_layer,
    torch=_torch,
    numpy=_numpy,
    numpy_helpers=NUMPY_HELPERS,
    scratch=_scratch,
)
