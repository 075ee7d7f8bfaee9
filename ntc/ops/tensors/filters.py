"""Fixed transforms of a signal. Their numbers follow from formulas, so they store no weights."""

from math import ceil, log2, prod

from ntc.ops.operator import Parameter, define
from ntc.ops.shapes import Shape, ShapeError, describe, signal

ROCKET_FILTERS = 84
"""The ways to pick three taps of nine."""

_FORMULAS = f'''
@cache
def rocket_taps(n, dilation, padded, channels):
    """For n of MiniRocket's filters: their nine taps, and which channels each one adds up."""
    peaks = [(a, b, c) for a in range(9) for b in range(a + 1, 9) for c in range(b + 1, 9)]
    taps, reads = np.full((n, 9), -1.0), np.zeros((n, channels))
    for row in range(n):
        k = row + n * (2 * dilation + padded)  # so that small banks differ from each other
        taps[row, list(peaks[37 * k % {ROCKET_FILTERS}])] = 2.0
        turn = k // channels
        step = 1 + turn % max(1, channels - 1)
        count = (1, 2, 1, 4, 8)[(k % channels + turn) % 5]
        reads[row, (k + step * np.arange(count)) % channels] = 1.0
    return taps, reads

@cache
def trend_taps(size):
    """LITE's filters for a rise, a fall and a peak, centred among an odd number of taps."""
    half = size // 2
    bump = (np.minimum(np.arange(half) + 1, half - np.arange(half)) / ((half + 1) // 2)) ** 2
    rise = np.tile([-1.0, 1.0], half)
    taps = np.zeros((3, 3 * half // 2 * 2 + 1))
    for row, values in zip(taps, (rise, -rise, np.concatenate([-bump, 2 * bump, -bump]))):
        start = len(row) // 2 - (len(values) - 1) // 2
        row[start : start + len(values)] = values
    return taps
'''

TORCH_HELPERS = (
    _FORMULAS
    + """
def rocket_filters(x, n, dilation, padded):
    taps, reads = (x.new_tensor(each) for each in rocket_taps(n, dilation, padded, x.shape[1]))
    x, groups = (x, 1) if x.shape[1] == 1 else (reads @ x, n)
    return F.conv1d(x, taps[:, None], None, 1, 4 * dilation * padded, dilation, groups)

def trend_filters(x, size):
    taps = x.new_tensor(trend_taps(size))
    return F.conv1d(x.sum(dim=1, keepdim=True), taps[:, None], padding=taps.shape[1] // 2)
"""
)

NUMPY_HELPERS = (
    _FORMULAS
    + '''
def filtered(x, taps, dilation=1, padded=1):
    """Each row of taps along its own channel of x, or all along the only one."""
    reach = dilation * (taps.shape[1] - 1)
    x = np.pad(x, ((0, 0), (0, 0), (padded * reach // 2,) * 2))
    seen = np.lib.stride_tricks.sliding_window_view(x, reach + 1, axis=2)[..., ::dilation]
    if x.shape[1] == 1:
        return taps @ seen[:, 0].swapaxes(1, 2).copy()
    return np.einsum("cktw,kw->ckt", seen, taps)

def rocket_filters(x, n, dilation, padded):
    taps, reads = rocket_taps(n, dilation, padded, x.shape[1])
    return filtered(x if x.shape[1] == 1 else reads @ x, taps, dilation, padded)

def trend_filters(x, size):
    return filtered(x.sum(axis=1, keepdims=True), trend_taps(size))
'''
)


def _rocket_shape(incoming: Shape, n: int, dilation: int, padded: int) -> Shape:
    length = signal(incoming)[1]
    if n > ROCKET_FILTERS:
        raise ShapeError(f"has {ROCKET_FILTERS} filters, not {n}: `concat` several dilations")
    if not padded and length <= 8 * dilation:
        raise ShapeError(
            f"spans {8 * dilation + 1} samples without padding, but gets {describe(incoming)}"
        )
    if dilation > length:
        raise ShapeError(f"has taps {dilation} samples apart, but gets {describe(incoming)}")
    return (n, length if padded else length - 8 * dilation)


def _rocket_flops(incoming: Shape, n: int, *arguments: int) -> int:
    mixing = 2 * n * prod(incoming) if incoming[0] > 1 else 0
    return mixing + 18 * prod(_rocket_shape(incoming, n, *arguments))


def _trend_shape(incoming: Shape, size: int) -> Shape:
    length = signal(incoming)[1]
    if size % 2:
        raise ShapeError(f"needs an even size, not {size}")
    if size > 2 * length:
        raise ShapeError(f"of size {size} is over twice as long as {describe(incoming)}")
    return (3, length)


def trend_width(size: int) -> int:
    return 3 * size // 4 * 2 + 1


def _difference_shape(incoming: Shape) -> Shape:
    channels, length = signal(incoming)
    if length < 2:
        raise ShapeError(f"needs two samples or more, but gets {describe(incoming)}")
    return (channels, length - 1)


def _spectrum_flops(incoming: Shape) -> int:
    """The usual count for a fast transform of real values, and four for each magnitude."""
    channels, length = incoming
    return channels * (ceil(2.5 * length * log2(length)) + 4 * (length // 2 + 1))


_ROCKET = define(
    "rocket_filters",
    f"`n` of MiniRocket's {ROCKET_FILTERS} [fixed filters](#fixed-filters) of nine taps",
    (Parameter("n"), Parameter("dilation", default=1), Parameter("padded", "flag", 1)),
    _rocket_shape,
    flops=_rocket_flops,
    torch="rocket_filters($x, $n, dilation=$dilation, padded=$padded)",
    numpy="rocket_filters($x, $n, dilation=$dilation, padded=$padded)",
    torch_helpers=TORCH_HELPERS,
    numpy_helpers=NUMPY_HELPERS,
    scratch=lambda incoming, n, *_: (9 if incoming[0] == 1 else 3 * n) * incoming[1],
)
_TREND = define(
    "trend_filters",
    "LITE's three [fixed filters](#fixed-filters) for a rise, a fall and a peak",
    (Parameter("size"),),
    _trend_shape,
    flops=lambda incoming, size: (incoming[0] - 1 + 6 * trend_width(size)) * incoming[1],
    torch="trend_filters($x, $size)",
    numpy="trend_filters($x, $size)",
    torch_helpers=TORCH_HELPERS,
    numpy_helpers=NUMPY_HELPERS,
    scratch=lambda incoming, size: trend_width(size) * incoming[1],
)
FIXED_FILTERS = frozenset({_ROCKET, _TREND})

define(
    "difference",
    "Each sample of a signal less the one before. It is one sample shorter",
    shape=_difference_shape,
    torch="$x[:, :, 1:] - $x[:, :, :-1]",
    numpy="np.diff($x)",
)
define(
    "spectrum",
    "The magnitudes of each channel's Fourier transform over the root of the length, "
    "from frequency zero to half the sampling rate",
    shape=lambda incoming: (signal(incoming)[0], incoming[1] // 2 + 1),
    flops=_spectrum_flops,
    torch='torch.fft.rfft($x, norm="ortho").abs()',
    numpy='np.abs(np.fft.rfft($x, norm="ortho"))',
)
