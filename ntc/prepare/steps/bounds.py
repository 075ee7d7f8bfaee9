"""The step that holds inputs or predictions within bounds, and the range that training saw."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ntc.prepare.source import Source

NO_LIMIT = 1e38
"""An upper bound that stands for none. Unlike infinity, every format can hold it."""


@dataclass(frozen=True)
class Bounds:
    """In raw units, along the second axis. Empty means unbounded."""

    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.low)

    def not_negative(self, columns: int) -> "Bounds":
        low = tuple(max(each, 0.0) for each in self.low or (0.0,) * columns)
        return Bounds(low, self.high or (NO_LIMIT,) * columns)

    def apply(self, raw: np.ndarray) -> np.ndarray:
        return np.clip(raw, self.low, self.high) if self else raw

    def torch(self, x: Any) -> Any:
        return x.clamp(x.new_tensor(self.low), x.new_tensor(self.high)) if self else x

    def numpy(self, source: Source) -> list[str]:
        return self.clipping(source, "x", "INPUT")

    def clipping(self, source: Source, value: str, name: str) -> list[str]:
        """The statement that bounds the variable `value`, by constants that begin with `name`."""
        if not self:
            return []
        why = f"The range of the {name.lower()}s in training, with a margin."
        low = source.array(f"{name}_LOW", self.low, why=why)
        return [f"{value} = np.clip({value}, {low}, {source.array(f'{name}_HIGH', self.high)})"]


@dataclass(frozen=True)
class Range:
    """What training saw of one column of numbers."""

    count: int
    low: float
    high: float
    fences: tuple[float, float]
    """Beyond these, a single value is more than chance."""
