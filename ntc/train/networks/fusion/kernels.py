"""Augmentation, and both passes of batch norm, `relu`, convolution and max pooling, in numba.

A signal is (channels, samples * cases), with the cases innermost. Moving by a sample is then a
fixed offset, so every loop runs over whole vectors, however narrow or short the signal is.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from ntc.ops.tensors.layers import EPSILON
from ntc.train.simd.jit import entry
from ntc.train.simd.tiles import INDEX, REGISTER, Tile, add_lanes, broadcast, intrinsic

LANES = REGISTER.count
ROWS, COLUMNS = 4, 3
SPAN = COLUMNS * LANES
STRETCH = 40 * SPAN  # `ROWS` rows of this length stay in the first cache

_entry: Callable[..., Any] = partial(entry, fastmath={"reassoc", "contract"}, _nrt=False)


class _Tile(Tile):
    """A tile over an intrinsic's first four arguments, which are arrays."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        super().__init__(builder, ROWS, COLUMNS)
        self.arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], values, strict=False)
        ]

    def at(self, array: Any, *offsets: Any) -> Any:
        pointer = array.data
        for offset in offsets:
            pointer = self.builder.gep(pointer, [INDEX(offset) if type(offset) is int else offset])
        return pointer

    def row(self, array: Any, row: int) -> Any:
        return self.builder.mul(self.builder.extract_value(array.shape, 1), INDEX(row))

    def vector(self, array: Any, *offsets: Any) -> Any:
        return self.builder.bitcast(self.at(array, *offsets), REGISTER.as_pointer())

    def add_products(self, row: int, factor: Any, columns: list[Any]) -> None:
        for column, other in enumerate(columns):
            self.add_product(row, column, factor, other)


@intrinsic
def _mix_tile(typing: Any, y: Any, weight: Any, x: Any, taps: Any, start: Any) -> Any:
    """y[i, p] = sum(weight[i, t] * x.flat[taps[t] + p]), for `SPAN` places p from `start`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        tile, start = _Tile(context, builder, signature, values), values[4]
        y, weight, x, taps = tile.arrays
        with cgutils.for_range(builder, taps.nitems) as loop:
            tap = builder.load(tile.at(taps, loop.index))
            seen = [
                builder.load(tile.vector(x, start, tap, at), align=4)
                for at in range(0, SPAN, LANES)
            ]
            for row in range(ROWS):
                number = builder.load(tile.at(weight, tile.row(weight, row), loop.index))
                tile.add_products(row, broadcast(builder, number, REGISTER), seen)
        for (row, column), total in tile.sums.items():
            place = tile.vector(y, tile.row(y, row), start, column * LANES)
            builder.store(builder.load(total), place, align=4)

    return types.void(y, weight, x, taps, types.int64), lower


@intrinsic
def _dot_tile(typing: Any, dots: Any, y: Any, x: Any, taps: Any, tap: Any, stretch: Any) -> Any:
    """dots[i, t] += sum(y[i, p] * x.flat[taps[t] + p]), for `COLUMNS` taps t from `tap`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        tile, tap = _Tile(context, builder, signature, values), values[4]
        dots, y, x, taps = tile.arrays
        start, stop = cgutils.unpack_tuple(builder, values[5])
        offsets = [builder.load(tile.at(taps, tap, column)) for column in range(COLUMNS)]
        with cgutils.for_range_slice(builder, start, stop, INDEX(LANES)) as (place, _):
            seen = [builder.load(tile.vector(x, offset, place), align=4) for offset in offsets]
            for row in range(ROWS):
                factor = builder.load(tile.vector(y, tile.row(y, row), place), align=4)
                tile.add_products(row, factor, seen)
        for (row, column), total in tile.sums.items():
            place = tile.at(dots, tile.row(dots, row), tap, column)
            builder.store(add_lanes(builder, builder.load(place), builder.load(total)), place)

    return types.void(dots, y, x, taps, types.int64, stretch), lower


@_entry
def mix(y: Any, weight: Any, x: Any, taps: Any, size: int) -> None:
    """A convolution, as weighted sums of shifted rows. It works in whole tiles."""
    for start in range(0, size, SPAN):
        for row in range(0, len(weight), ROWS):
            _mix_tile(y[row:], weight[row:], x, taps, start)


@_entry
def correlate(dots: Any, y: Any, x: Any, taps: Any, first: int, size: int) -> None:
    """The gradient of `mix`'s weights, from that of its result at `y[:, first:]`."""
    for start in range(first, first + size, STRETCH):
        stretch = start, min(start + STRETCH, first + size)
        for row in range(0, len(dots), ROWS):
            for tap in range(0, len(taps), COLUMNS):
                _dot_tile(dots[row:], y[row:], x, taps, tap, stretch)


@_entry
def normalise(h: Any, first: int, x: Any, scale: Any, shift: Any, floor: Any, moments: Any) -> None:
    """Each branch's batch norm of x, held above `floor`, into `h[:, first:]`."""
    channels, size = x.shape
    for channel in range(channels):
        row = x[channel]
        total = np.float32(0)
        for at in range(size):
            total += row[at]
        mean, squares = total / np.float32(size), np.float32(0)
        for at in range(size):
            squares += (row[at] - mean) * (row[at] - mean)
        moments[0, channel], moments[1, channel] = mean, squares / size
        for branch in range(len(scale)):
            gain = np.float32(scale[branch, channel] / np.sqrt(squares / size + EPSILON))
            offset, out = shift[branch, channel], h[branch * channels + channel, first:]
            for at in range(size):
                value = (row[at] - mean) * gain + offset
                out[at] = floor if value < floor else value


@_entry
def normalise_back(
    dx: Any, found: Any, dh: Any, h: Any, first: int, x: Any, scale: Any, floor: Any, moments: Any
) -> None:
    """From the gradient `dh` to `dx`, and to those of the scales and shifts in `found`."""
    channels, size = x.shape
    for channel in range(channels):
        row, out, mean = x[channel], dx[channel], moments[0, channel]
        inverse = np.float32(1 / np.sqrt(moments[1, channel] + EPSILON))
        level = slope = np.float32(0)
        for branch in range(len(scale)):
            held, flowing = h[branch * channels + channel, first:], dh[branch * channels + channel]
            gain = scale[branch, channel] * inverse
            total = moment = np.float32(0)
            for at in range(size):
                passed = flowing[at] * np.float32(held[at] > floor)
                total += passed
                moment += passed * (row[at] - mean)
                out[at] = gain * passed + (out[at] if branch else np.float32(0))
            found[0, branch, channel], found[1, branch, channel] = moment * inverse, total
            level += gain * total / np.float32(size)
            slope += gain * moment * inverse * inverse / np.float32(size)
        for at in range(size):
            out[at] -= level + slope * (row[at] - mean)


@_entry
def pool(out: Any, winners: Any, y: Any, bias: Any, length: int, window: int) -> None:
    """The biased maximum of each window of y, and where in the window it was first reached."""
    channels, steps, cases = out.shape
    for channel in range(channels):
        offset = bias[channel]
        for step in range(steps):
            best, winner = out[channel, step], winners[channel, step]
            values = y[channel, step * window * cases :]
            for case in range(cases):
                best[case], winner[case] = values[case] + offset, 0
            for place in range(1, min(window, length - step * window)):
                values = y[channel, (step * window + place) * cases :]
                for case in range(cases):
                    value = values[case] + offset
                    winner[case] = place if value > best[case] else winner[case]
                    best[case] = value if value > best[case] else best[case]


@_entry
def pool_back(dy: Any, first: int, dout: Any, winners: Any, length: int, window: int) -> None:
    channels, steps, cases = dout.shape
    for channel in range(channels):
        for step in range(steps):
            flowing, winner = dout[channel, step], winners[channel, step]
            for place in range(min(window, length - step * window)):
                values = dy[channel, first + (step * window + place) * cases :]
                for case in range(cases):
                    values[case] = flowing[case] * np.float32(winner[case] == place)


@_entry
def resample(out: Any, x: Any, sources: Any, gains: Any, shifts: Any, speeds: Any) -> None:
    """Each of (cases, channels, samples) rotated, then played at its speed about the middle."""
    cases, channels, length = x.shape
    middle = np.float32(length / 2)
    for case in range(cases):
        speed, shift = speeds[case], shifts[case] % length
        for channel in range(channels):
            row, into, gain = (
                x[case, sources[case, channel]],
                out[case, channel],
                gains[case, channel],
            )
            if speed == 1:
                late, wrapped = row[shift:], into[length - shift :]
                for at in range(length - shift):
                    into[at] = gain * late[at]
                for at in range(shift):
                    wrapped[at] = gain * row[at]
                continue
            # In fixed point, a step along the signal is one addition.
            whole, step = length << 32, np.int64(speed * 2.0**32)
            place = np.int64((middle - np.float64(speed) * middle + shift) * 2.0**32) % whole
            step %= whole
            for at in range(length):
                before = np.uint64(place >> 32)
                after = before + np.uint64(1) if place + (1 << 32) < whole else np.uint64(0)
                share = np.float32(place & 0xFFFFFFFF) * np.float32(2.0**-32)
                into[at] = gain * (row[before] + share * (row[after] - row[before]))
                place += step
                place -= whole if place >= whole else 0
