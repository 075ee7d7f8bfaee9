"""What the text of one operator is written from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import prod
from string import Template
from typing import Any, NamedTuple

import numpy as np

from ntc.emit.c.text import Block
from ntc.ir.stages import Window
from ntc.ops import Shape


class Layout(NamedTuple):
    """Values lie by column, then by row, then by channel. A vector is one column of one row."""

    channels: int
    rows: int
    columns: int

    @classmethod
    def of(cls, shape: Shape) -> "Layout":
        return cls(prod(shape[:1]), prod(shape[1:-1]), prod(shape[1:][-1:]))

    @property
    def width(self) -> int:
        return self.channels * self.rows


@dataclass
class Site:
    """An operator's text makes `count` columns of `y`, which are those from `first` on.

    `x` begins at the first column that those read, and a merge has `x0`, `x1` and so on. The text
    can also name `scratch` and each of `arrays`.
    """

    shapes: list[Shape]
    shape: Shape
    arguments: tuple[Any, ...]
    window: Window
    arrays: dict[str, np.ndarray]
    body: Block = field(default_factory=Block)

    @property
    def x(self) -> Layout:
        return Layout.of(self.shapes[0])

    @property
    def y(self) -> Layout:
        return Layout.of(self.shape)

    def write(self, text: str, **fields: Any) -> None:
        """Its `$channels`, `$rows`, `$columns` and `$width` are those of `x`."""
        sizes = self.x._asdict() | {"width": self.x.width}
        self.body.add(Template(text).substitute(sizes, **fields).strip("\n"))

    def matrix(self, name: str) -> str:
        """The arguments of `dense` for a matrix, but for the bias."""
        return f"{name}, {name}_scale" if f"{name}_scale" in self.arrays else f"{name}, 0"


Kernel = Callable[[Site], None]
