"""Shapes, and what the operators' shape rules have in common."""

from typing import Any

Shape = tuple[int, ...]
"""The shape of one case: `()`, `(features,)`, `(channels, samples)` or `(channels, h, w)`."""


class ShapeError(Exception):
    """An operator cannot take what flows into it. The message completes "`name` ..."."""

    def __init__(self, message: str, operands: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.operands = operands  # the positions of the branches at fault, in a merge


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"


def describe(shape: Shape) -> str:
    kinds = ("a scalar", "a vector of {}", "a signal of {}", "an image of {}")
    return kinds[len(shape)].format(format_shape(shape))


def spatial(incoming: Shape, *_: Any) -> Shape:
    """The shape rule that passes signals and images."""
    if len(incoming) < 2:
        raise ShapeError(f"needs a signal or an image, but gets {describe(incoming)}")
    return incoming


def signal(incoming: Shape, *_: Any) -> Shape:
    if len(incoming) != 2:
        raise ShapeError(f"needs a signal, but gets {describe(incoming)}")
    return incoming


def not_scalar(incoming: Shape, *_: Any) -> Shape:
    if not incoming:
        raise ShapeError("needs a vector, a signal or an image, but gets a scalar")
    return incoming


def rank(incoming: Shape) -> int:
    """1 for a signal and 2 for an image."""
    return len(incoming) - 1
