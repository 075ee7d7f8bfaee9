"""Pools that describe a channel's values: where they are above zero, and their quantiles."""

from math import ceil, log2, prod

from ntc.ops.operator import Parameter, define
from ntc.ops.shapes import Shape, ShapeError, describe, signal

RAMP = 1e-4
"""A value counts as above zero by degrees, and fully from here. Were it a step, rounding would
decide, and two targets would not agree."""

_SHARED = f'''
def count_above(x, places=None):
    """Count the samples above zero, or add up their `places`.

    They count by degrees up to {RAMP}, which keeps rounding from mattering.
    """
    ramp = x.clip(0.0, {RAMP})
    return (ramp.sum(2) if places is None else ramp @ places) / {RAMP}

def quantile_places(length, n, size, windows):
    """The samples of each window. For each quantile, the ranks around it and its mix of them."""
    starts = np.arange(windows) * (length - size) // max(1, windows - 1)
    ranks = np.linspace(0, size - 1, n) if n > 1 else np.array([(size - 1) / 2])
    low = ranks.astype(np.int64)
    return starts[:, None] + np.arange(size), low, np.minimum(low + 1, size - 1), ranks - low
'''

TORCH_HELPERS = (
    _SHARED
    + """
def mean_above(x):
    return x.relu().sum(dim=2) / count_above(x).clip(min=1.0)

def position_above(x):
    length = x.shape[2]
    places = (torch.arange(length, dtype=x.dtype, device=x.device) + 0.5) / length - 0.5
    return count_above(x, places) / count_above(x).clip(min=1.0)

def quantiles(x, n, size, windows):
    *places, mix = quantile_places(x.shape[2], n, size, windows)
    samples, low, high = (torch.tensor(each, device=x.device) for each in places)
    ranked = x.index_select(2, samples.flatten()).unflatten(2, samples.shape).sort(dim=3).values
    lower, upper = ranked.index_select(3, low), ranked.index_select(3, high)
    return (lower + x.new_tensor(mix) * (upper - lower)).transpose(2, 3).flatten(1, 2)
"""
)

NUMPY_HELPERS = (
    _SHARED
    + """
def mean_above(x):
    return x.clip(min=0).sum(axis=2) / count_above(x).clip(min=1.0)

def position_above(x):
    length = x.shape[2]
    places = (np.arange(length) + 0.5) / length - 0.5
    return count_above(x, places) / count_above(x).clip(min=1.0)

def quantiles(x, n, size, windows):
    samples, low, high, mix = quantile_places(x.shape[2], n, size, windows)
    ranked = np.sort(x[:, :, samples])
    found = ranked[..., low] + mix * (ranked[..., high] - ranked[..., low])
    return found.swapaxes(2, 3).reshape(len(x), -1, windows)
"""
)


def _pool_above(name: str, meaning: str, operations: int, text: str) -> None:
    define(
        name,
        f"For each channel of a signal, {meaning}",
        shape=lambda incoming: signal(incoming)[:1],
        flops=lambda incoming: operations * prod(incoming),
        torch=text,
        numpy=text,
        torch_helpers=TORCH_HELPERS,
        numpy_helpers=NUMPY_HELPERS,
        scratch=prod,
    )


def _quantiles_shape(incoming: Shape, n: int, size: int, windows: int) -> Shape:
    channels, length = signal(incoming)
    size = size or length
    if size + windows - 1 > length:
        raise ShapeError(
            f"needs {size + windows - 1} samples for {windows} different "
            f"window{'s' * (windows > 1)} of {size}, but gets {describe(incoming)}"
        )
    if n > size:
        raise ShapeError(f"cannot take {n} quantiles of {size} sample{'s' * (size > 1)}")
    return (channels * n, windows)


def _quantiles_flops(incoming: Shape, n: int, size: int, windows: int) -> int:
    """A comparison in sorting counts as one."""
    size = size or incoming[1]
    return incoming[0] * windows * (ceil(size * log2(size)) + 3 * n)


def _quantiles_text(incoming: Shape, n: int, size: int, windows: int) -> str:
    return f"quantiles($x, $n, size={'$size' if size else '$length'}, windows=$windows)"


_pool_above(
    "share_above",
    "the share of its samples that are [above zero](#fixed-filters)",
    3,
    "count_above($x) / $length",
)
_pool_above("mean_above", "the mean of those samples, or 0", 5, "mean_above($x)")
_pool_above(
    "position_above",
    "the mean position of those samples, from -0.5 at the start to 0.5 at the end, or 0",
    7,
    "position_above($x)",
)
define(
    "quantiles",
    "`n` evenly spaced quantiles of each channel, as `n` channels with a sample for each of "
    "`windows` windows of `size`. Without a size, of the whole signal",
    (Parameter("n"), Parameter("size", default=0), Parameter("windows", default=1)),
    _quantiles_shape,
    flops=_quantiles_flops,
    torch=_quantiles_text,
    numpy=_quantiles_text,
    torch_helpers=TORCH_HELPERS,
    numpy_helpers=NUMPY_HELPERS,
    scratch=lambda incoming, n, size, windows: 2 * incoming[0] * windows * (size or incoming[1]),
)
