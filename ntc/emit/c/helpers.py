"""The C functions and types that do not depend on a model's shapes. Each follows those it uses."""

from ntc.ir.footprint import MOST_LANES
from ntc.ops.tensors.statistics import RAMP

_PRIMITIVES = {
    "maximum": "static $real maximum($real a, $real b) { return a > b || isnan(a) ? a : b; }",
    "minimum": "static $real minimum($real a, $real b) { return a < b || isnan(a) ? a : b; }",
    "larger": "static $real larger($real a, $real b) { return a > b ? a : b; }",
    "smaller": "static $real smaller($real a, $real b) { return a < b ? a : b; }",
    "nonzero": "static $real nonzero($real x, $real other) { return x == 0 ? other : x; }",
    "sign": "static $real sign($real x) { return x >= 0 ? 1 : -1; }",
    "relu": "static $real relu($real x) { return x < 0 ? 0 : x; }",
    "sigmoid": "static $real sigmoid($real x) { return 1 / (1 + exp$f(-x)); }",
    "clip": """
static $real clip($real x, $real low, $real high)
{
    return x < low ? low : x > high ? high : x;
}
""",
    "filled": "static $real filled($real x, $real fill) { return isnan(x) ? fill : x; }",
    "above": f"""
/* 1 above zero and 0 below. A short ramp between them keeps rounding from mattering. */
static float above(float x) {{ return smaller(larger(x * {1 / RAMP}f, 0), 1); }}
""",
}

_STREAMING = {
    "LANES": f"""
/* The channels that a convolution works on at once. Any power of two up to {MOST_LANES} will do. */
#ifndef LANES
#if defined(__AVX__) || defined(__aarch64__)
#define LANES {MOST_LANES}
#elif defined(__SSE2__)
#define LANES 8
#else
#define LANES 4
#endif
#endif

/* Left to itself, gcc moves a convolution's sums out of the registers, and loads weights anew. */
#if LANES > 4 && !defined(__clang__) && defined(__GNUC__) && __GNUC__ >= 8
#pragma GCC optimize("no-predictive-commoning", "no-loop-unroll-and-jam")
#ifdef __AVX__
#pragma GCC target("tune=generic")
#endif
#endif
""",
    "ROLLED": """
/* clang would unroll a convolution until its sums no longer fit the registers. */
#ifdef __clang__
#define ROLLED _Pragma("clang loop unroll(disable)")
#else
#define ROLLED
#endif
""",
    "Place": """
/*
 * A signal lies in the arena column by column, and a column is the `width` values at one time.
 * One that slides keeps only its newest columns and a `history` before them. Zeros stand before
 * the very first column, and a `margin` of them after the very last.
 */
typedef struct { int start, width, columns, history, margin, slides; } Place;
typedef struct { int from, to; } Span;
""",
    "column": """
static float *column(const Span *spans, int signal, int t)
{
    const Place *place = &$data.places[signal];
    const int oldest = (place->slides ? spans[signal].from : 0) - place->history;
    return $arena + place->start + (t - oldest) * place->width;
}
""",
    "advance": """
/* Makes room for a signal's columns up to `to`. Returns how many of them are new. */
static int advance(Span *spans, int signal, int to)
{
    const Place *place = &$data.places[signal];
    Span *span = &spans[signal];
    float *values = $arena + place->start;
    const int kept = place->history * place->width, gone = (span->to - span->from) * place->width;
    if (to > place->columns) to = place->columns;
    if (to <= span->to) return 0;
    if (span->to == 0)
        for (int i = 0; i < kept; i++) values[i] = 0;
    else if (place->slides)
        for (int i = 0; i < kept; i++) values[i] = values[gone + i];
    span->from = span->to;
    span->to = to;
    if (to == place->columns) {
        float *end = column(spans, signal, to);
        for (int i = 0; i < place->margin * place->width; i++) end[i] = 0;
    }
    return to - span->from;
}
""",
    "ready": """
/* The columns that can be made of a signal so far, in whole tiles: any number once it has ended. */
static int ready(const Span *spans, int signal, int lag, int repeat, int stride, int tile)
{
    if (spans[signal].to == $data.places[signal].columns) return INT32_MAX;
    return ((spans[signal].to - lag) * repeat + stride - 1) / stride / tile * tile;
}
""",
    "least": "static int least(int a, int b) { return a < b ? a : b; }",
}

_LAYERS = {
    "dense": """
/* The weights are by input, then by output. Those of 8 bits have a scale for each output. */
static void dense(const float *restrict x, int inputs, float *restrict y, int outputs,
        const $matrix *weight, const float *scale, const float *bias)
{
    for (int j = 0; j < outputs; j++) y[j] = 0;
    for (int i = 0; i < inputs; i++)
        for (int j = 0; j < outputs; j++) y[j] += x[i] * weight[i * outputs + j];
    for (int j = 0; j < outputs; j++) y[j] = (scale ? scale[j] * y[j] : y[j]) + bias[j];
}
""",
    "copy_rows": """
static void copy_rows(const float *restrict x, int x_step, float *restrict y, int y_step,
        int rows, int n)
{
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < n; i++) y[row * y_step + i] = x[row * x_step + i];
}
""",
    "normalise": """
/* Standardises some rows all together, then scales and shifts each channel. */
static void normalise(const float *restrict x, float *restrict y, int rows, int channels,
        const float *weight, const float *bias, float epsilon)
{
    const int n = rows * channels;
    float mean = 0, variance = 0;
    for (int i = 0; i < n; i++) mean += x[i] - x[0];
    mean = x[0] + mean / n;
    for (int i = 0; i < n; i++) variance += (x[i] - mean) * (x[i] - mean);
    const float factor = 1 / sqrtf(variance / n + epsilon);
    for (int i = 0; i < n; i += channels)
        for (int c = 0; c < channels; c++)
            y[i + c] = (x[i + c] - mean) * factor * weight[c] + bias[c];
}
""",
    "softmax": """
static void softmax($real *x, int n)
{
    $real top = x[0], total = 0;
    for (int i = 1; i < n; i++) top = larger(top, x[i]);
    for (int i = 0; i < n; i++) total += x[i] = exp$f(x[i] - top);
    for (int i = 0; i < n; i++) x[i] /= total;
}
""",
    "shell_sort": """
static void shell_sort(float *x, int n)
{
    for (int gap = n / 3 + 1;; gap = gap / 3 + 1) {
        for (int i = gap; i < n; i++) {
            const float value = x[i];
            int at = i;
            for (; at >= gap && x[at - gap] > value; at -= gap) x[at] = x[at - gap];
            x[at] = value;
        }
        if (gap == 1) return;
    }
}
""",
    "fourier": """
/*
 * Stockham's transform of n complex values, with a pass for each prime factor of n. `turns` has the
 * n roots of one. The result is in x or in `spare`, whichever it returns.
 */
static float *fourier(float *x, float *spare, const float *turns, int n)
{
    for (int done = 1, factor = 2; done < n; done *= factor) {
        while (n / done % factor) factor++;
        const int rest = n / done / factor;
        for (int k = 0; k < done * factor; k++)
            for (int i = 0; i < rest; i++) {
                float re = 0, im = 0;
                for (int j = 0, turn = 0; j < factor; j++, turn = (turn + k * rest) % n) {
                    const float *a = x + 2 * ((k % done * factor + j) * rest + i);
                    const float *b = turns + 2 * turn;
                    re += a[0] * b[0] - a[1] * b[1];
                    im += a[0] * b[1] + a[1] * b[0];
                }
                spare[2 * (k * rest + i)] = re;
                spare[2 * (k * rest + i) + 1] = im;
            }
        float *result = spare;
        spare = x;
        x = result;
    }
    return x;
}
""",
}

_PREPARATION = {
    "Feature": """
/* A number from one raw column, or else 1 where that column holds a category's code. */
typedef struct { $real fill, low, high, offset, scale; int raw, code; } Feature;
""",
    "Channel": "typedef struct { float fill, offset, scale; int is_scaled_by_case; } Channel;",
    "Target": "typedef struct { $real low, high, offset, scale; } Target;",
    "prepared": """
static $real prepared($real raw, const Feature *feature)
{
    const $real x = feature->code < 0 ? filled(raw, feature->fill) : raw == feature->code;
    return (clip(x, feature->low, feature->high) - feature->offset) / feature->scale;
}
""",
    "in_units": """
static $real in_units($real y, const Target *target)
{
    return clip(y * target->scale + target->offset, target->low, target->high);
}
""",
    "moment": """
/* The mean of a channel's distances from a centre, or of their squares, with its gaps filled. */
static float moment(const float *x, int n, float fill, int carries, float centre, int squared)
{
    float sums[16] = {0}, total = 0;
    int i = 0;
    for (; i + 16 <= n; i += 16)
        for (int lane = 0; lane < 16; lane++) {
            const float distance = x[i + lane] - centre;
            sums[lane] += squared ? distance * distance : distance;
        }
    for (int lane = 0; lane < 16; lane++) total += sums[lane];
    if (isnan(total))
        total = 0, i = 0; /* there are gaps, so begin again in order */
    else if (carries && i > 0)
        fill = x[i - 1];
    for (; i < n; i++) {
        const float value = filled(x[i], fill), distance = value - centre;
        total += squared ? distance * distance : distance;
        if (carries) fill = value;
    }
    return total / n;
}
""",
    "begin_channel": """
/* Sets what a gap becomes, the offset, and the factor. A flat channel scaled by case becomes 0. */
static void begin_channel(const float *x, int n, int carries, const Channel *channel, float *state)
{
    float offset = channel->offset, scale = channel->scale;
    if (channel->is_scaled_by_case) {
        const float first = filled(x[0], channel->fill);
        offset = first + moment(x, n, channel->fill, carries, first, 0);
        scale = sqrtf(moment(x, n, channel->fill, carries, offset, 1));
    }
    state[0] = channel->fill;
    state[1] = offset;
    state[2] = scale > 0 ? 1 / scale : 1;
}
""",
    "fill_lags": """
/* The newest is first. A gap takes the next older value, or else the next newer, or else `fill`. */
static void fill_lags($real *x, int n, $real fill)
{
    for (int i = n - 2; i >= 0; i--) x[i] = filled(x[i], x[i + 1]);
    for (int i = 0; i < n; i++) fill = x[i] = filled(x[i], fill);
}
""",
    "push": """
static void push($real *lags, int n, $real newest)
{
    for (int i = n - 1; i > 0; i--) lags[i] = lags[i - 1];
    lags[0] = newest;
}
""",
}

HELPERS = _PRIMITIVES | _STREAMING | _LAYERS | _PREPARATION
