"""The table of operators in C, but for the elementwise ones, which follow from the primitives."""

from functools import partial
from math import prod

import numpy as np

from ntc.emit.c.networks.site import Kernel, Layout, Site
from ntc.emit.c.networks.windows import convolution, pooling, resizing
from ntc.emit.c.text import linear, number
from ntc.ops.tensors import filters, pruned
from ntc.ops.tensors.layers import EPSILON
from ntc.prepare.source import load_source


def _text(text: str) -> Kernel:
    return lambda site: site.write(text, epsilon=number(EPSILON))


def _dense(site: Site) -> None:
    site.write(f"dense(x, $channels, y, {site.y.channels}, {site.matrix('weight')}, bias);")


def _ridge(site: Site) -> None:
    if "weight_scale" not in site.arrays:
        return _dense(site)
    site.write(_RIDGE_IN_8_BITS, n=site.y.channels)


def _pick(site: Site) -> None:
    n = site.y.channels
    site.write(f"copy_rows(x + {site.arguments[0]}, $channels, y, {n}, count * $rows, {n});")


def _concat(site: Site) -> None:
    at, (channels, rows, _) = 0, site.y
    for position, shape in enumerate(site.shapes):
        n, source = Layout.of(shape).channels, f"x{position}" if site.shapes[1:] else "x"
        site.write(
            f"copy_rows({source}, {n}, y + {at}, {channels}, {linear(('count', rows))}, {n});"
        )
        at += n


def _reducer(start: str, step: str, end: str = "") -> Kernel:
    """`step` takes in one `value`. Those that count keep a total for each channel in `scratch`."""
    each = "for (int c = 0; c < $channels; c++)"
    ending = f"if (first + count == $columns)\n    {each} {end};" if end else ""
    return _text(f"""
if (first == 0)
    {each} {start};
for (int t = 0; t < count * $rows; t++)
    {each} {{
        const float value = x[t * $channels + c];
        {step};
    }}
{ending}""")


_COUNTED = "y[c] /= larger(scratch[c], 1)"
_POSITION = "((first + t + 0.5f) / $columns - 0.5f)"

_RIDGE_IN_8_BITS = """
for (int j = 0; j < $n; j++) y[j] = bias[j];
for (int i = 0; i < $channels; i++)
    for (int j = 0; j < $n; j++) y[j] += x[i] * weight_scale[i] * weight[i * $n + j];"""

_GRU = """
float *state = scratch, *driven = scratch + $n, *held = scratch + 4 * $n;
if (first == 0)
    for (int c = 0; c < $n; c++) state[c] = 0;
for (int t = 0; t < count; t++) {
    dense(x + t * $channels, $channels, driven, 3 * $n, $inward, bias_ih);
    dense(state, $n, held, 3 * $n, $onward, bias_hh);
    for (int c = 0; c < $n; c++) {
        const float reset = sigmoid(driven[c] + held[c]);
        const float keep = sigmoid(driven[$n + c] + held[$n + c]);
        const float fresh = tanhf(driven[2 * $n + c] + reset * held[2 * $n + c]);
        y[t * $n + c] = state[c] = keep * state[c] + (1 - keep) * fresh;
    }
}"""

_ATTENTION = """
enum { n = $channels, positions = $positions, share = $share };
float *keys = scratch, *values = keys + positions * n, *qkv = values + positions * n;
float *mixed = qkv + 3 * n, *scores = mixed + n;
for (int t = 0; t < positions; t++) { /* the queries wait in y */
    dense(x + t * n, n, qkv, 3 * n, $inward, qkv_bias);
    for (int c = 0; c < n; c++) {
        y[t * n + c] = qkv[c] / sqrtf(share);
        keys[c * positions + t] = qkv[n + c];
        values[t * n + c] = qkv[2 * n + c];
    }
}
for (int t = 0; t < positions; t++) {
    for (int head = 0; head < n; head += share) {
        for (int s = 0; s < positions; s++) scores[s] = 0;
        for (int c = head; c < head + share; c++) {
            mixed[c] = 0;
            for (int s = 0; s < positions; s++) scores[s] += y[t * n + c] * keys[c * positions + s];
        }
        softmax(scores, positions);
        for (int s = 0; s < positions; s++)
            for (int c = head; c < head + share; c++) mixed[c] += scores[s] * values[s * n + c];
    }
    dense(mixed, n, y + t * n, n, $outward, out_bias);
}"""

_POSITION_ENCODING = """
for (int c = 0; c < $channels; c++) {
    const double rate = pow(10000.0, (c % 2 - c) / $channels.0);
    for (int i = 0; i < count * $rows; i++) {
        const double angle = rate * (i % $rows * $columns + first + i / $rows);
        y[i * $channels + c] = x[i * $channels + c] + (float)(c % 2 ? cos(angle) : sin(angle));
    }
}"""

_FLATTEN = """
for (int t = 0; t < $columns; t++)
    for (int i = 0; i < $width; i++)
        y[(i % $channels * $rows + i / $channels) * $columns + t] = x[t * $width + i];"""

_TO_SIGNAL = """
for (int t = 0; t < count; t++)
    for (int i = 0; i < $width; i++)
        y[t * $width + i % $channels * $rows + i / $channels] = x[t * $width + i];"""

_THRESHOLDS = """
for (int i = 0; i < count * $rows; i++)
    for (int c = 0; c < $channels; c++)
        for (int k = 0; k < $n; k++)
            y[(i * $channels + c) * $n + k] = x[i * $channels + c] - levels[c * $n + k];"""

_SPECTRUM = """
enum { n = $columns };
float *turns = scratch + 4 * n;
for (int t = 0; t < n; t++) {
    turns[2 * t] = cosf(6.2831855f * t / n);
    turns[2 * t + 1] = -sinf(6.2831855f * t / n);
}
for (int c = 0; c < $channels; c++) {
    for (int t = 0; t < n; t++) {
        scratch[2 * t] = x[t * $channels + c];
        scratch[2 * t + 1] = 0;
    }
    const float *z = fourier(scratch, scratch + 2 * n, turns, n);
    for (int k = 0; k <= n / 2; k++)
        y[k * $channels + c] = hypotf(z[2 * k], z[2 * k + 1]) / sqrtf(n);
}"""

_QUANTILES = """
for (int window = 0; window < $windows; window++)
    for (int c = 0; c < $channels; c++) {
        const int start = (int)((int64_t)window * $room / $gaps);
        copy_rows(x + start * $channels + c, $channels, scratch, 1, $size, 1);
        shell_sort(scratch, $size);
        for (int k = 0; k < $n; k++) {
            const int64_t rank = (int64_t)$place * ($size - 1); /* over $parts */
            const int low = (int)(rank / $parts), high = least(low + 1, $size - 1);
            const float mix = (float)(rank % $parts) / $parts;
            float *out = y + (window * $channels + c) * $n;
            out[k] = scratch[low] + mix * (scratch[high] - scratch[low]);
        }
    }"""

_ROCKET = """
for (int t = 0; t < count; t++)
    for (int f = 0; f < $n; f++) {
        float taps[9] = {0}, total = 0;
        for (int k = 0; k < 9; k++) {
            for (int c = 0; c < $channels; c++)
                taps[k] += ${reads}x[(t + k * $dilation) * $channels + c];
            total += taps[k];
        }
        const uint8_t *peak = peaks + 3 * f;
        y[t * $n + f] = 3 * (taps[peak[0]] + taps[peak[1]] + taps[peak[2]]) - total;
    }"""

_ROCKET_FEATURES = """
enum { n = $columns, reach = $reach };
float *source = scratch + reach, *totals = source + n + reach;
int last = -1;
for (int t = 0; t < reach; t++) scratch[t] = source[n + t] = 0;
for (int f = 0; f < $count; f++) {
    const int place = (int)kept[f] / $filters, row = place / $stretches;
    const int stretch = place % $stretches, step = (int)dilations[row % $scales];
    if (row != last) { /* the filters of one source and dilation share the sum of their taps */
        const int part = row / $scales % $parts, next = (part + 1) % $parts;
        const float other = row / $scales < $parts ? 0.0f : part % 2 ? -1.0f : 1.0f;
        for (int t = 0; t < n; t++) {
            source[t] = totals[t] = 0;
            for (int c = part; c < $channels; c += $parts) source[t] += x[t * $channels + c];
            for (int c = next; c < $channels; c += $parts)
                source[t] += other * x[t * $channels + c];
        }
        for (int k = -4; k <= 4; k++)
            for (int t = 0; t < n; t++) totals[t] += source[t + k * step];
        last = row;
    }
    const int edge = stretch == 1 ? least(4 * step, (n - 1) / 2) : 0;
    const int from = stretch > 1 ? (stretch - 2) * (n / 2) / 2 : edge;
    const int to = stretch > 1 ? from + (n + 1) / 2 : n - edge;
    const uint8_t *peak = peaks + 3 * ((int)kept[f] % $filters);
    const float *a = source + (peak[0] - 4) * step, *b = source + (peak[1] - 4) * step;
    const float *c = source + (peak[2] - 4) * step;
    float share = 0, lanes[32] = {0}; /* separate sums, so that the compiler may use vectors */
    for (int t = from; t < to; t += 32)
        for (int k = 0, width = least(32, to - t); k < width; k++)
            lanes[k] += above(3 * (a[t + k] + b[t + k] + c[t + k]) - totals[t + k] - levels[f]);
    for (int k = 0; k < 32; k++) share += lanes[k];
    y[f] = share / n;
}"""

_STUMPS = "for (int f = 0; f < $n; f++) y[f] = above(x[(int)kept[f]] - levels[f]);"

_TREND = """
for (int t = 0; t < count; t++) {
    for (int f = 0; f < 3; f++) y[3 * t + f] = 0;
    for (int k = 0; k < $extent; k++) {
        float total = 0;
        for (int c = 0; c < $channels; c++) total += x[(t + k) * $channels + c];
        for (int f = 0; f < 3; f++) y[3 * t + f] += total * taps[3 * k + f];
    }
}"""


def _gru(site: Site) -> None:
    inward, onward = site.matrix("weight_ih"), site.matrix("weight_hh")
    site.write(_GRU, n=site.y.channels, inward=inward, onward=onward)


def _attention(site: Site) -> None:
    share, positions = site.x.channels // site.arguments[0], prod(site.shape[1:])
    inward, outward = site.matrix("qkv_weight"), site.matrix("out_weight")
    site.write(_ATTENTION, share=share, positions=positions, inward=inward, outward=outward)


def _quantiles(site: Site) -> None:
    n, size, windows = site.arguments
    size, (place, parts) = size or site.x.columns, ("k", n - 1) if n > 1 else ("1", 2)
    spread = {"windows": windows, "room": site.x.columns - size, "gaps": max(1, windows - 1)}
    site.write(_QUANTILES, n=n, size=size, place=place, parts=parts, **spread)


_FILTERS = load_source(f"from functools import cache\nimport numpy as np\n{filters.NUMPY_HELPERS}")


def _rocket(site: Site) -> None:
    taps, reads = _FILTERS.rocket_taps(*site.arguments, site.x.channels)
    site.arrays["peaks"] = np.nonzero(taps > 0)[1].astype(np.uint8)
    if mixes := site.x.channels > 1:
        site.arrays["reads"] = reads.astype(np.uint8)
    factor = f"reads[f * {site.x.channels} + c] * " * mixes
    site.write(_ROCKET, n=site.y.channels, dilation=site.arguments[1], reads=factor)


def _rocket_features(site: Site) -> None:
    dilations = pruned.dilations_for(site.x.columns)
    site.arrays["dilations"] = np.array(dilations, np.float32)
    site.arrays["peaks"] = pruned.formulas().rocket_peaks().astype(np.uint8)
    site.write(
        _ROCKET_FEATURES,
        count=site.y.channels,
        reach=4 * dilations[-1],
        scales=len(dilations),
        parts=min(site.x.channels, pruned.MOST_PARTS),
        filters=filters.ROCKET_FILTERS,
        stretches=pruned.STRETCHES,
    )


def _trend(site: Site) -> None:
    site.arrays["taps"] = _FILTERS.trend_taps(*site.arguments).T
    site.write(_TREND, extent=site.window.extent)


KERNELS: dict[str, Kernel] = {
    "conv": convolution,
    "dense": _dense,
    "ridge": _ridge,
    "maxpool": partial(pooling, True),
    "avgpool": partial(pooling, False),
    "resize": resizing,
    "upsample": resizing,
    "x[...]": _pick,
    "x[:]": _pick,
    "concat": _concat,
    "flatten": _text(_FLATTEN),
    "to_image": _text("for (int i = 0; i < count * $width; i++) y[i] = x[i];"),
    "to_signal": _text(_TO_SIGNAL),
    "layernorm": _text("normalise(x, y, $columns * $rows, $channels, weight, bias, $epsilon);"),
    "channelnorm": _text(
        "for (int i = 0; i < count * $width; i += $channels)\n"
        "    normalise(x + i, y + i, 1, $channels, weight, bias, $epsilon);"
    ),
    "gru": _gru,
    "attention": _attention,
    "position_encoding": _text(_POSITION_ENCODING),
    "global_avg": _reducer("y[c] = 0", "y[c] += value", "y[c] /= $columns * $rows"),
    "global_max": _reducer("y[c] = -INFINITY", "y[c] = larger(y[c], value)"),
    "last_step": _text("copy_rows(x + (count - 1) * $channels, 0, y, 0, 1, $channels);"),
    "share_above": _reducer("y[c] = 0", "y[c] += above(value)", "y[c] /= $columns"),
    "mean_above": _reducer(
        "y[c] = scratch[c] = 0", "y[c] += relu(value), scratch[c] += above(value)", _COUNTED
    ),
    "position_above": _reducer(
        "y[c] = scratch[c] = 0",
        f"y[c] += above(value) * {_POSITION}, scratch[c] += above(value)",
        _COUNTED,
    ),
    "difference": _text("for (int i = 0; i < count * $width; i++) y[i] = x[$width + i] - x[i];"),
    "thresholds": lambda site: site.write(_THRESHOLDS, n=site.arguments[0]),
    "spectrum": _text(_SPECTRUM),
    "quantiles": _quantiles,
    "rocket_filters": _rocket,
    "rocket_features": _rocket_features,
    "stumps": lambda site: site.write(_STUMPS, n=site.y.channels),
    "trend_filters": _trend,
}
