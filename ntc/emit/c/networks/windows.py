"""Convolution and pooling. Their innermost loops run over channels, which compilers vectorise."""

from collections.abc import Iterator
from contextlib import contextmanager

from ntc.emit.c.networks.site import Site
from ntc.emit.c.text import Block, linear
from ntc.ir.footprint import is_depthwise, lanes_of
from ntc.ir.stages import TILE
from ntc.ops.tensors.convolution import Convolution
from ntc.ops.tensors.resampling import pool_axes
from ntc.ops.tensors.windows import Axis

_ONE_ROW = Axis(1, 1, 1)


@contextmanager
def _kernel_rows(body: Block, axis: Axis, row: str) -> Iterator[tuple[str, str]]:
    """Each row of a kernel that lies on the image, and the image's row under it."""
    with body.loop("down", axis.size) as down:
        source = linear((row, axis.stride), (down, axis.dilation), -axis.before)
        if source not in ("0", row):
            body.add(f"const int source = {source};")
            source = "source"
        if axis.size > 1:
            body.add(f"if ({source} < 0 || {source} >= {axis.length}) continue;")
        yield down, source


def convolution(site: Site) -> None:
    conv, body, x, y = Convolution(*site.arguments), site.body, site.x, site.y
    *_, vertical, axis = _ONE_ROW, *conv.axes(site.shapes[0])
    # Lanes run over the output channels of a group, or over all where each has its own input.
    own = is_depthwise(conv, x.channels)
    groups = 1 if own else conv.groups
    inputs, outputs = x.channels // conv.groups, y.channels // groups
    step = axis.stride * x.width

    def finished(total: str, channel: str) -> str:
        total += f" * weight_scale[{channel}]" * ("weight_scale" in site.arrays)
        return total + f" + bias[{channel}]" * conv.bias

    def window(t: str, k: str, source: str, *channel: str | tuple[str, int]) -> str:
        return linear((t, step), (k, axis.dilation * x.width), (source, x.channels), *channel)

    if own:
        with body.loop("t", "count") as t, body.loop("row", y.rows) as row:
            body.add(f"float *out = y + {linear((t, y.width), (row, outputs))};")
            body.add(f"for (int c = 0; c < {outputs}; c++) out[c] = 0;")
            with (
                _kernel_rows(body, vertical, row) as (down, source),
                body.loop("k", axis.size) as k,
            ):
                tap = linear((down, axis.size * outputs), (k, outputs), "c")
                body.add(f"for (int c = 0; c < {outputs}; c++)")
                body.add(f"    out[c] += x[{window(t, k, source, 'c')}] * weight[{tap}];")
            if (value := finished("out[c]", "c")) != "out[c]":
                body.add(f"for (int c = 0; c < {outputs}; c++) out[c] = {value};")
        return
    lanes = lanes_of(conv)
    body.add(f"enum {{ lanes = LANES < {lanes} ? LANES : {lanes} }};")
    # Without gaps between the taps, all that they cover is one run of values.
    is_run = axis.dilation == 1 and inputs == x.width
    taps, run = (1, axis.size * inputs) if is_run else (axis.size, inputs)
    with (
        body.loop("t", "count", TILE) as t,
        body.loop("row", y.rows) as row,
        body.loop("group", groups) as group,
        body.loop("c", outputs, "lanes") as c,
    ):
        body.add(f"float sums[{TILE}][lanes] = {{{{0}}}};")
        with (
            _kernel_rows(body, vertical, row) as (down, source),
            body.loop("k", taps) as k,
            body.loop("i", run, hint="ROLLED ") as i,
        ):
            body.add(f"const float *in = x + {window(t, k, source, (group, inputs), i)};")
            size = inputs * y.channels
            taps_before = (down, axis.size * size), (k, size), (i, y.channels), (group, outputs), c
            with body.loop("lane", "lanes"):
                body.add(f"const float w = weight[{linear(*taps_before, 'lane')}];")
                body.add(*(f"sums[{p}][lane] += in[{p * step}] * w;" for p in range(TILE)))
        channel = linear((group, outputs), c, "lane")
        out = linear(("(t + p)", y.width), (row, y.channels), channel)
        body.add(
            f"for (int p = 0; p < {TILE} && t + p < count; p++)",
            f"    for (int lane = 0; lane < least(lanes, {outputs} - {c}); lane++)",
            f"        y[{out}] = {finished('sums[p][lane]', channel)};",
        )


def _pool(
    site: Site, is_maximum: bool, across: tuple[str, str], downwards: tuple[str, str]
) -> None:
    """Windows are given by their first column or row and the one after their last."""
    body, x, y = site.body, site.x, site.y
    each = f"for (int c = 0; c < {y.channels}; c++)"
    origin = site.window
    start = f"first * {origin.stride}" + f" / {origin.repeat}" * (origin.repeat > 1)
    body.add(f"const int origin = {linear(start, -origin.before)};")
    with body.under("for (int t = first; t < first + count; t++)"), body.loop("row", y.rows) as row:
        body.add(f"const int left = {across[0]}, right = {across[1]};")
        if x.rows > 1:
            top, bottom = (text.replace("row", row) for text in downwards)
            body.add(f"const int top = {top}, bottom = {bottom};")
        body.add(f"float *out = y + {linear(('(t - first)', y.width), (row, y.channels))};")
        body.add(f"{each} out[c] = {'-INFINITY' if is_maximum else '0'};")
        loops, r, area = ["for (int k = left; k < right; k++)"], "0", "(right - left)"
        if x.rows > 1:
            loops.append("for (int r = top; r < bottom; r++)")
            r, area = "r", f"({area} * (bottom - top))"
        value = f"x[{linear(('(k - origin)', x.width), (r, x.channels), 'c')}]"
        loops.append(
            f"{each} out[c] {f'= larger(out[c], {value})' if is_maximum else f'+= {value}'};"
        )
        body.add(*("    " * depth + line for depth, line in enumerate(loops)))
        if not is_maximum:
            body.add(f"{each} out[c] /= {area};")


def _covered(axis: Axis, at: str) -> tuple[str, str]:
    start = linear((at, axis.stride), -axis.before)
    stop = linear((at, axis.stride), axis.size - axis.before)
    overhangs = (axis.steps - 1) * axis.stride + axis.size - axis.before > axis.length
    return (
        f"{start} < 0 ? 0 : {start}" if axis.before else start,
        f"least({stop}, {axis.length})" if overhangs else stop,
    )


def pooling(is_maximum: bool, site: Site) -> None:
    *_, vertical, axis = _ONE_ROW, *pool_axes(site.shapes[0], *site.arguments)
    _pool(site, is_maximum, _covered(axis, "t"), _covered(vertical, "row"))


def resizing(site: Site) -> None:
    """Repeating values, as `upsample` does, is resizing to a multiple."""

    def stretch(at: str, old: int, new: int) -> tuple[str, str]:
        return f"{at} * {old} / {new}", f"(({at} + 1) * {old} + {new - 1}) / {new}"

    across = stretch("t", site.window.stride, site.window.repeat)
    _pool(site, False, across, stretch("row", site.x.rows, site.y.rows))
