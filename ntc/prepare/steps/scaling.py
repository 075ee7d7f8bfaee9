"""The steps that scale inputs and targets."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ntc.diagnostics import InputError
from ntc.prepare.source import Source, per_channel

UNIT_RANGE = (0.1, 0.9)


@dataclass(frozen=True)
class Scaling:
    """Scaled values are (raw - offset) / scale, along the second axis. Empty means unscaled."""

    offset: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    axes: int = 0
    """How many axes follow the second: 1 for a signal, and 2 for an image."""

    @classmethod
    def fit(cls, batches: Iterable[np.ndarray], method: str) -> "Scaling":
        """`method` is a value of the setting `scale`."""
        rows = []
        with np.errstate(over="ignore", invalid="ignore"):
            for x in batches:
                axes = (0, *range(2, x.ndim))
                size = np.full(x.shape[1], x.size / x.shape[1])
                rows.append((size, x.mean(axes), x.var(axes), x.min(axes), x.max(axes)))
            sizes, means, variances, lows, highs = np.array(rows).transpose(1, 0, 2)
            mean = np.average(means, axis=0, weights=sizes)
            variance = np.average(variances + (means - mean) ** 2, axis=0, weights=sizes)
        if not np.isfinite(variance).all():
            raise InputError(
                "the data has values beyond 1e150, too large to scale: change their unit"
            )
        low, span = lows.min(axis=0), highs.max(axis=0) - lows.min(axis=0)
        varies = (span > 0) & (variance > 0)
        offset, scale = np.zeros_like(mean), np.ones_like(mean)
        if method == "magnitude":
            scale = np.where((magnitude := np.sqrt(variance + mean**2)) > 0, magnitude, 1.0)
        elif method == "unit":
            scale = np.where(varies, span / (UNIT_RANGE[1] - UNIT_RANGE[0]), 1.0)
            offset = low - np.where(varies, UNIT_RANGE[0], 0.5) * scale
        elif method != "none":
            offset, scale = np.where(varies, mean, low), np.where(varies, np.sqrt(variance), 1.0)
        return cls(tuple(offset.tolist()), tuple(scale.tolist()), len(axes) - 1)

    def at(self, position: int) -> tuple[float, float]:
        return (self.offset[position], self.scale[position]) if self.scale else (0.0, 1.0)

    def apply(self, raw: Any) -> Any:
        """For a numpy array or a torch tensor, as is `undo`."""
        offset, scale = self.arrays(raw)
        return (raw - offset) / scale

    def torch(self, x: Any) -> Any:
        return self.apply(x)

    def undo(self, scaled: Any) -> Any:
        offset, scale = self.arrays(scaled)
        return scaled * scale + offset

    def arrays(self, batch: Any = None) -> list[Any]:
        """The offset and the scale, to broadcast against a batch."""
        make, shape = getattr(batch, "new_tensor", np.array), (-1, *[1] * self.axes)
        return [make(each).reshape(shape) for each in (self.offset or [0.0], self.scale or [1.0])]

    def numpy(self, source: Source) -> list[str]:
        value, suffix = "x", per_channel(self.axes)
        divides = any(scale != 1 for scale in self.scale)
        if any(self.offset):
            value += f" - {source.array('INPUT_OFFSET', self.offset, suffix)}"
            value = f"({value})" if divides else value
        if divides:
            value += f" / {source.array('INPUT_SCALE', self.scale, suffix)}"
        return [] if value == "x" else [f"x = {value}"]

    def numpy_undo(self, source: Source, value: str) -> str:
        if any(scale != 1 for scale in self.scale):
            value += f" * {source.array('TARGET_SCALE', self.scale)}"
        if any(self.offset):
            value += f" + {source.array('TARGET_OFFSET', self.offset)}"
        return value


class CaseScaling(NamedTuple):
    """Standardises each channel of each case by itself, except those in `levels`."""

    axes: int
    levels: tuple[int, ...] = ()

    def numpy(self, source: Source) -> list[str]:
        axis = 2 if self.axes == 1 else (2, 3)
        lines = [
            f"flat = np.ptp(x, axis={axis}, keepdims=True) == 0",
            f"x = np.where(flat, 0.0, x - x.mean(axis={axis}, keepdims=True))",
            f"x = x / np.where(flat, 1.0, x.std(axis={axis}, keepdims=True))",
        ]
        kept = f"x[:, {list(self.levels)}]"
        return [f"levels = {kept}", *lines, f"{kept} = levels"] if self.levels else lines

    def torch(self, x: Any) -> Any:
        values = x.flatten(2)
        values = values - values[..., :1]  # so that a flat channel is exactly zero
        values = values - values.mean(dim=2, keepdim=True)
        spread = values.square().mean(dim=2, keepdim=True).sqrt()
        values = values / spread.masked_fill(spread == 0, 1.0)
        if self.levels:
            kept = x.new_tensor([[float(at in self.levels)] for at in range(x.shape[1])])
            values = values * (1 - kept) + x.flatten(2) * kept
        return values.reshape(x.shape)
