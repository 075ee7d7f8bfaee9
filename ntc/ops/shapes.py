"""What the shape rules of the tensor operators have in common."""

from typing import Any

from ntc.ops.operator import Shape, ShapeError, format_shape

MAX_WINDOW = 1_000_000


def describe(shape: Shape) -> str:
    kinds = ("a scalar", "a vector of {}", "a signal of {}", "an image of {}")
    return kinds[len(shape)].format(format_shape(shape))


def spatial(incoming: Shape, *_: Any) -> Shape:
    """The shape rule that passes signals and images."""
    if len(incoming) < 2:
        raise ShapeError(f"needs a signal or an image, but gets {describe(incoming)}")
    return incoming


def not_scalar(incoming: Shape, *_: Any) -> Shape:
    if not incoming:
        raise ShapeError("needs a vector, a signal or an image, but gets a scalar")
    return incoming


def rank(incoming: Shape) -> int:
    """1 for a signal and 2 for an image."""
    return len(incoming) - 1


def strided(incoming: Shape, stride: int) -> Shape:
    """The sizes after the channels. A last partial step counts."""
    return tuple(-(-size // stride) for size in spatial(incoming)[1:])


def check_window(incoming: Shape, width: int) -> None:
    """The input is padded to the window's width, which costs memory and no weights."""
    if width ** rank(spatial(incoming)) > MAX_WINDOW and width > max(incoming[1:]):
        raise ShapeError(f"has a window {width:,} wide, far past the ends of {describe(incoming)}")


def position_axes(incoming: Shape) -> str:
    """The axes of a batch that come after the channels, as source."""
    return "2" if rank(incoming) == 1 else "(2, 3)"


def keywords(**arguments: int) -> str:
    """The tail of a call that passes on those of an operator's arguments that are not 1."""
    return "".join(f", {name}=${name}" for name, value in arguments.items() if value != 1)
