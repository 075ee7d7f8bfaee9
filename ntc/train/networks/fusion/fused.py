"""The torch layer that trains a fused unit on the kernels."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from ntc.train.networks.fusion import kernels
from ntc.train.networks.fusion.kernels import COLUMNS, LANES, ROWS, SPAN
from ntc.train.networks.fusion.rewrites import Unit


class FusedUnit(nn.Module):
    """A `Unit` in training mode. Its result is a view whose cases lie innermost in memory.

    Each backward pass must come before the next forward pass, which reuses its buffers.
    """

    weight: torch.Tensor
    bias: torch.Tensor
    running_mean: torch.Tensor
    running_var: torch.Tensor

    def __init__(self, *fields: Any) -> None:
        super().__init__()
        self.unit = Unit(*fields)
        self.momentum = 0.1
        self.passes: _Passes | None = None
        for name, (shape, trained, _) in self.unit.tensors().items():
            if trained:
                self.register_parameter(name, nn.Parameter(torch.zeros(shape)))
            else:
                self.register_buffer(name, torch.zeros(shape))
        if not self.unit.has_bias:  # the kernels add one that stays at zero
            self.bias = torch.zeros(len(self.unit.kernels), self.unit.channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        unit, weight = self.unit, self.weight
        if unit.stride > 1:
            x, weight, shifts = _phases(unit, x, weight)
        else:
            shifts = unit.shifts()
        cases, channels, length = x.shape
        if not self.passes or self.passes.shape != (channels, length, cases):
            self.passes = _Passes(unit, shifts, channels, length, cases)
        passes = self.passes
        affine = (self.scale, self.shift) if unit.normalises else ()
        y = _Function.apply(passes, x, weight, self.bias, *affine)
        if unit.normalises:
            mean, variance = passes.moments
            unbiased = variance * (passes.size / (passes.size - 1))
            for running, now in (
                (self.running_mean.numpy(), mean),
                (self.running_var.numpy(), unbiased),
            ):
                running += self.momentum * (now - running)
        return y


def _phases(
    unit: Unit, x: torch.Tensor, weight: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, list[range]]:
    """A strided convolution as a plain one, with a channel for each phase of the stride."""
    ((size, _, before),), stride = unit.kernels, unit.stride
    front = -before % stride
    weight = F.pad(weight.unflatten(1, (-1, size)), (front, -(front + size) % stride))
    first = -((before + front) // stride)
    shifts = range(first, first + weight.shape[2] // stride)
    if extra := -x.shape[2] % stride:
        x = F.pad(x, (0, extra))
    x = x.unflatten(2, (-1, stride)).permute(1, 3, 2, 0).flatten(0, 1).permute(2, 0, 1)
    return x, weight.unflatten(2, (-1, stride)).transpose(2, 3).flatten(1), [shifts]


def _whole(size: int, step: int) -> int:
    return -(-size // step) * step


def _zeros(*shape: int) -> np.ndarray:
    return torch.zeros(shape).numpy()  # torch aligns its storage to cache lines


class _Passes:
    """Both passes at one batch size. Buffers have margins of zeros, which pad the signals."""

    def __init__(
        self, unit: Unit, shifts: list[range], channels: int, length: int, cases: int
    ) -> None:
        self.unit, self.shape, self.size = unit, (channels, length, cases), length * cases
        self.floor = np.float32(0 if unit.rectifies else -np.inf)
        self.first = _whole(cases * max(max(-each[0], each[-1]) for each in shifts), 2 * LANES)
        # An odd number of cache lines keeps the rows out of each other's cache sets.
        width = _whole(self.size + 2 * self.first + SPAN, 4 * LANES) + 2 * LANES
        inner, outer = len(shifts) * channels, _whole(unit.channels, ROWS)
        self.h, self.dh = _zeros(inner, width), _zeros(inner + ROWS, width)
        self.y, self.dy = _zeros(outer, width), _zeros(outer, width)
        self.moments = _zeros(2, channels)
        self.pooled = unit.channels, -(-length // unit.window), cases
        self.winners = np.zeros(self.pooled, np.int32)

        def taps(rows: np.ndarray, moves: np.ndarray) -> np.ndarray:
            return (rows[:, None] * width + self.first + moves * cases).ravel()

        rows = np.arange(inner).reshape(-1, channels)
        self.taps = np.concatenate(
            [taps(*each) for each in zip(rows, map(np.array, shifts), strict=True)]
        )
        self.back_taps = [taps(np.arange(unit.channels), -np.array(each)) for each in shifts]
        self.dot_taps = np.resize(self.taps - self.first, _whole(len(self.taps), COLUMNS))
        self.weight = _zeros(outer, len(self.taps))
        self.back_weights = [_zeros(_whole(channels, ROWS), len(each)) for each in self.back_taps]

    def forward(
        self, x: np.ndarray, weight: np.ndarray, bias: np.ndarray, *affine: np.ndarray
    ) -> np.ndarray:
        unit, first = self.unit, self.first
        if affine:
            kernels.normalise(self.h, first, x, *affine, self.floor, self.moments)
        else:
            inputs = self._signals(self.h, first).reshape(-1, *x.shape)
            np.maximum(x, self.floor, out=inputs) if unit.rectifies else np.copyto(inputs, x)
        self.weight[: unit.channels] = weight
        kernels.mix(self.y, self.weight, self.h, self.taps, self.size)
        out = np.empty(self.pooled, np.float32)
        if unit.window > 1:
            kernels.pool(out, self.winners, self.y, bias.sum(0), self.shape[1], unit.window)
        else:
            y = self._signals(self.y[: unit.channels], 0)
            np.add(y, bias.sum(0)[:, None], out=out.reshape(y.shape))
        return out

    def backward_weights(self, dout: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        unit, first = self.unit, self.first
        flat = dout.reshape(unit.channels, -1)
        if unit.window > 1:
            kernels.pool_back(self.dy, first, dout, self.winners, self.shape[1], unit.window)
        else:
            self._signals(self.dy, first)[: unit.channels] = flat
        dots = np.zeros((len(self.dy), len(self.dot_taps)), np.float32)
        kernels.correlate(dots, self.dy, self.h, self.dot_taps, first, self.size)
        bias = np.einsum("ij->i", flat)[None].repeat(len(unit.kernels), 0)
        return np.ascontiguousarray(dots[: unit.channels, : len(self.taps)]), bias

    def backward_input(self, x: np.ndarray, scale: np.ndarray | None) -> list[np.ndarray]:
        """The gradients of x, and of the scales and shifts if there are any."""
        channels, outputs, start = self.shape[0], self.unit.channels, 0
        for branch, (taps, weight) in enumerate(
            zip(self.back_taps, self.back_weights, strict=True)
        ):
            stop = start + len(taps) // outputs * channels
            kernel = self.weight[:outputs, start:stop].reshape(outputs, channels, -1)
            weight[:channels] = kernel.swapaxes(0, 1).reshape(channels, -1)
            kernels.mix(self.dh[branch * channels :], weight, self.dy, taps, self.size)
            start = stop
        if scale is None:
            dx = self._signals(self.dh[: len(self.h)], 0).reshape(-1, *x.shape).sum(0)
            return [dx * (x > 0) if self.unit.rectifies else dx]
        dx, found = np.empty_like(x), np.empty((2, *scale.shape), np.float32)
        kernels.normalise_back(
            dx, found, self.dh, self.h, self.first, x, scale, self.floor, self.moments
        )
        return [dx, *found]

    def _signals(self, buffer: np.ndarray, first: int) -> np.ndarray:
        return buffer[:, first : first + self.size]


def _cases_last(x: torch.Tensor) -> np.ndarray:
    return x.permute(1, 2, 0).contiguous().numpy()


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, passes: _Passes, x: torch.Tensor, *weights: torch.Tensor
    ) -> torch.Tensor:
        rows = _cases_last(x).reshape(x.shape[1], -1)
        arrays = [each.numpy() for each in weights]
        context.kept = passes, rows, arrays[2] if passes.unit.normalises else None
        return torch.from_numpy(passes.forward(rows, *arrays).transpose(2, 0, 1))

    @staticmethod
    def backward(context: Any, *flowing: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        passes, rows, scale = context.kept
        weights = passes.backward_weights(_cases_last(flowing[0]))
        if scale is None and not context.needs_input_grad[1]:
            return None, None, *map(torch.from_numpy, weights)
        dx, *affine = passes.backward_input(rows, scale)
        dx = dx.reshape(passes.shape).transpose(2, 0, 1)
        return None, *map(torch.from_numpy, (dx, *weights, *affine))
