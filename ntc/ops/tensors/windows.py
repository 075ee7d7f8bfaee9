"""Where the windows of a convolution or a pooling lie on a signal or an image."""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

from ntc.ops.operator import Parameter
from ntc.ops.shapes import Shape, ShapeError, describe, spatial

MAX_WINDOW = 1_000_000

PLACEMENT = (
    Parameter("height", default=0),
    Parameter("vertical_stride", default=0),
    Parameter("centred", "flag", 0),
)
"""The last parameters of both."""

NUMPY_HELPERS = '''
def per_axis(value, x):
    return value if isinstance(value, tuple) else (value,) * (x.ndim - 2)

def windows(x, size, before, stride=1, dilation=1, fill=0.0):
    """A view by case, channel, place in a sliding window, and position of that window."""
    size, before, stride = per_axis(size, x), per_axis(before, x), per_axis(stride, x)
    steps, extent, read, inner = [], [], [], []
    for length, k, n, step in zip(x.shape[2:], size, before, stride, strict=True):
        steps.append(-(-length // step))
        extent.append((steps[-1] - 1) * step + dilation * (k - 1) + 1)
        read.append(slice(max(-n, 0), extent[-1] - n))
        inner.append(slice(max(n, 0), max(n + length, 0)))
    x = x[(..., *read)]
    if x.shape[2:] != tuple(extent):
        x, values = np.full((*x.shape[:2], *extent), fill), x
        x[(..., *inner)] = values
    x = np.ascontiguousarray(x)
    within = [dilation * each for each in x.strides[2:]]
    between = [step * each for step, each in zip(stride, x.strides[2:], strict=True)]
    shape = (*x.shape[:2], *size, *steps)
    return np.ndarray(shape, x.dtype, x, 0, (*x.strides[:2], *within, *between))
'''


class Axis(NamedTuple):
    """The windows along one axis."""

    length: int
    size: int
    stride: int
    dilation: int = 1
    before: int = 0
    """How far the first window starts before the first sample."""

    @property
    def reach(self) -> int:
        return self.dilation * (self.size - 1)

    @property
    def steps(self) -> int:
        """A last partial step counts."""
        return -(-self.length // self.stride)

    @property
    def flush(self) -> int:
        """The `before` at which the last window ends on the last sample."""
        return self.reach - (self.length - 1) % self.stride

    def placed(self, before: int, centred: int) -> "Axis":
        """Windows that cover their stride move on just far enough to read the last sample."""
        may_move = self.size >= self.stride and not centred
        return self._replace(before=min(before, self.flush) if may_move else before)


def axes_of(
    incoming: Shape, size: int, stride: int, height: int, vertical_stride: int, dilation: int = 1
) -> list[Axis]:
    """Not yet placed. A stride of 0 stands for the window's own size."""
    *rows, length = spatial(incoming)[1:]
    axes = [Axis(length, size, stride or size, dilation)]
    if rows:
        height = height or size
        axes.insert(0, Axis(rows[0], height, vertical_stride or stride or height, dilation))
    elif height or vertical_stride:
        raise ShapeError(
            f"has a `{'height' if height else 'vertical_stride'}`, but gets {describe(incoming)}: "
            "put `to_image` before it"
        )
    # The input is padded to the window's extent, which costs memory and no weights.
    values = prod(axis.reach + 1 for axis in axes)
    for axis in axes:
        if values > MAX_WINDOW and axis.reach >= axis.length:
            raise ShapeError(
                f"has a window {axis.reach + 1:,} wide, far past the ends of {describe(incoming)}"
            )
    return axes


def spelled(values: Iterable[int], **fields: int) -> str:
    """A number for each axis, as source. One will do for all, and a field for its own value."""
    names = {value: f"${name}" for name, value in fields.items()}
    texts = [names.get(value, str(value)) for value in values]
    return texts[0] if len(set(texts)) == 1 else f"({', '.join(texts)})"
