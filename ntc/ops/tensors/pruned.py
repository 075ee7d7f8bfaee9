"""Layers that keep `n` features of a large catalogue, and compute no others.

Each feature stores its number in the catalogue and a level, and nothing that it shares with
another. So a layer that is cut down to some of its features gives just those.
"""

from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ntc.ops.operator import Parameter, Tensor, define
from ntc.ops.shapes import Shape, ShapeError, describe, signal
from ntc.ops.tensors.filters import ROCKET_FILTERS
from ntc.ops.tensors.statistics import RAMP

if TYPE_CHECKING:
    import numpy as np

SCALES = 16
"""The dilations, which rise evenly on a log scale. A short signal has fewer distinct ones."""
MOST_PARTS = 16
"""More channels than this are added up into so many."""
STRETCH_SHARES = (0.46, 0.39, 0.05, 0.05, 0.05)
"""How often a drawn feature reads the whole signal, what needs no padding, and each of 3 halves."""
STRETCHES = len(STRETCH_SHARES)

_CATALOGUE = f'''
@cache
def rocket_sources(channels):
    """The mixes that filters read: each channel, and sums and differences of neighbours."""
    parts = min(channels, {MOST_PARTS})
    alone = 1.0 * (np.arange(channels) % parts == np.arange(parts)[:, None])
    paired = alone + (-1.0) ** np.arange(parts)[:, None] * np.roll(alone, -1, axis=0)
    return alone if channels == 1 else np.concatenate([alone, paired])

@cache
def rocket_peaks():
    """For each filter, the three of its nine taps that are 2. The others are -1."""
    return np.array([(a, b, c) for a in range(9) for b in range(a + 1, 9) for c in range(b + 1, 9)])

@cache
def rocket_stretches(length, dilations):
    """For each dilation, 1 at the samples of the whole, the unpadded part and three halves."""
    inside, half = np.zeros((len(dilations), {STRETCHES}, length)), (length + 1) // 2
    for rows, dilation in zip(inside, dilations, strict=True):
        edge = min(4 * dilation, (length - 1) // 2)
        rows[0] = rows[1, edge : length - edge] = 1.0
        for k in range(3):
            rows[2 + k, k * (length - half) // 2 :][:half] = 1.0
    return inside

def rocket_choices(kept):
    """A number in the catalogue as a source and dilation, a stretch, and a filter."""
    place = kept // {ROCKET_FILTERS}
    return place // {STRETCHES}, place % {STRETCHES}, kept % {ROCKET_FILTERS}
'''

TORCH_HELPERS = (
    _CATALOGUE
    + f'''
class Kept(nn.Module):
    """Each feature's number in a catalogue, and its level."""

    def __init__(self, n, catalogue):
        super().__init__()
        self.kept = nn.Parameter(torch.randint(catalogue, (n,)) * 1.0, requires_grad=False)
        self.levels = nn.Parameter(torch.randn(n), requires_grad=False)

class RocketFeatures(Kept):
    """For each kept filter, the samples of its stretch that pass its level, over the length."""

    def __init__(self, n, catalogue, dilations):
        super().__init__(n, catalogue)
        self.dilations = dilations

    def forward(self, x):
        (channels, length), dilations = x.shape[1:], self.dilations
        reach = 4 * dilations[-1]
        row, stretch, kind = rocket_choices(self.kept.long())
        x = F.pad(x.new_tensor(rocket_sources(channels)) @ x, (reach, reach))
        starts = torch.tensor([reach + (k - 4) * d for d in dilations for k in range(9)])
        samples = (starts[:, None] + torch.arange(length)).flatten().to(x.device)
        seen = x.index_select(2, samples).unflatten(2, (-1, length)).flatten(1, 2)
        peaks = torch.tensor(rocket_peaks(), device=x.device).index_select(0, kind)
        a, b, c = (seen.index_select(1, 9 * row + peaks[:, k]) for k in range(3))
        y = 3 * (a + b + c) - seen.unflatten(1, (-1, 9)).sum(dim=2).index_select(1, row)
        inside = x.new_tensor(rocket_stretches(length, dilations)).flatten(0, 1)
        inside = inside.index_select(0, row % len(dilations) * {STRETCHES} + stretch)
        above = (y - self.levels[:, None]).clip(0.0, {RAMP})
        return (above * inside).sum(dim=2) / ({RAMP} * length)

class Stumps(Kept):
    """Whether each kept feature is above its level."""

    def forward(self, x):
        return (x.index_select(1, self.kept.long()) - self.levels).clip(0.0, {RAMP}) / {RAMP}
'''
)

NUMPY_HELPERS = (
    _CATALOGUE
    + f'''
def rocket_features(x, layer, dilations):
    """For each kept filter, the samples of its stretch that pass its level, over the length."""
    (cases, channels, length), reach = x.shape, 4 * dilations[-1]
    row, stretch, kind = rocket_choices(layer["kept"].astype(int))
    taps = np.full((len(row), 10), -1.0)
    np.put_along_axis(taps, rocket_peaks()[kind], 2.0, axis=1)
    taps[:, 9] = -layer["levels"]
    padded = np.zeros((cases, len(rocket_sources(channels)), length + 2 * reach))
    padded[:, :, reach:-reach] = rocket_sources(channels) @ x
    seen, y = np.ones((10, cases, length)), np.empty((len(row), cases))
    for each in np.unique(row):
        source, scale = divmod(each, len(dilations))
        for k in range(9):
            seen[k] = padded[:, source, reach + (k - 4) * dilations[scale] :][:, :length]
        own = np.flatnonzero(row == each)
        above = (taps[own] @ seen.reshape(10, -1)).reshape(-1, cases, length)
        inside = rocket_stretches(length, dilations)[scale, stretch[own], :, None]
        y[own] = (above.clip(0.0, {RAMP}, out=above) @ inside)[..., 0]
    return y.T / ({RAMP} * length)

def stumps(x, layer):
    """Whether each kept feature is above its level."""
    return (x[:, layer["kept"].astype(int)] - layer["levels"]).clip(0.0, {RAMP}) / {RAMP}
'''
)


@cache
def formulas() -> ModuleType:
    """The numpy helpers, ready to call."""
    module = ModuleType("formulas")
    exec(f"from functools import cache\nimport numpy as np\n{NUMPY_HELPERS}", vars(module))
    return module


def _scales(length: int) -> list[int]:
    """Up to the dilation at which a filter spans the signal."""
    return [int(max(1, (length - 1) / 8) ** (at / (SCALES - 1))) for at in range(SCALES)]


def dilations_for(length: int) -> tuple[int, ...]:
    return tuple(dict.fromkeys(_scales(length)))


def _rows(incoming: Shape) -> int:
    """The pairs of a source and a dilation."""
    channels, length = incoming
    return (2 * min(channels, MOST_PARTS) - (channels == 1)) * len(dilations_for(length))


def catalogue_size(incoming: Shape) -> int:
    return _rows(incoming) * STRETCHES * ROCKET_FILTERS if incoming[1:] else incoming[0]


def _drawn_filters(x: "np.ndarray", n: int) -> "dict[str, np.ndarray]":
    """Each level is what its filter gives at one sample of one case: a random quantile."""
    import numpy as np

    (cases, channels, length), rng = x.shape, np.random.default_rng([n, *x.shape[1:]])
    dilations, sources = dilations_for(length), formulas().rocket_sources(channels)
    scale = np.searchsorted(dilations, rng.choice(_scales(length), n))
    source, kind = rng.integers(len(sources), size=n), rng.integers(ROCKET_FILTERS, size=n)
    stretch = rng.choice(STRETCHES, n, p=STRETCH_SHARES)
    inside = formulas().rocket_stretches(length, dilations)
    first, size = inside.argmax(2)[scale, stretch], inside.sum(2).astype(int)[scale, stretch]
    samples = (first + rng.integers(size))[:, None] + np.outer(
        np.take(dilations, scale), range(-4, 5)
    )
    seen = (sources @ x)[rng.integers(cases, size=(n, 1)), source[:, None], samples % length]
    seen *= (samples >= 0) & (samples < length)
    levels = 3 * np.take_along_axis(seen, formulas().rocket_peaks()[kind], 1).sum(1) - seen.sum(1)
    kept = ((source * len(dilations) + scale) * STRETCHES + stretch) * ROCKET_FILTERS + kind
    return _in_order(kept, levels)


def _drawn_stumps(x: "np.ndarray", n: int) -> "dict[str, np.ndarray]":
    """Each level lies halfway between the values of two cases."""
    import numpy as np

    rng = np.random.default_rng([n, x.shape[1]])
    kept = np.resize(rng.permutation(x.shape[1]), n)
    pairs = x[rng.integers(len(x), size=(2, n)), kept]
    # A level at the top would part no cases, so a yes-or-no feature is cut at its "no".
    levels = np.where(pairs.min(0) < x.max(0)[kept], pairs.mean(0), x.min(0)[kept])
    return _in_order(kept, levels)


def _in_order(kept: "np.ndarray", levels: "np.ndarray") -> "dict[str, np.ndarray]":
    """So that features which share work are neighbours. A level clears the values that tie."""
    order = kept.argsort(kind="stable")
    return {"kept": kept[order].astype("f4"), "levels": (levels[order] + RAMP).astype("f4")}


def _filters_shape(incoming: Shape, n: int) -> Shape:
    signal(incoming)
    return (n,)


def _stumps_shape(incoming: Shape, n: int) -> Shape:
    if len(incoming) != 1:
        raise ShapeError(f"needs a vector, but gets {describe(incoming)}")
    return (n,)


def _filters_flops(incoming: Shape, n: int) -> int:
    """For each sample, a source and a sum of nine for each dilation, and eight for a feature."""
    return incoming[1] * (8 * n + min(n, _rows(incoming)) * 9 + 3 * (incoming[0] - 1))


def _filters_layer(incoming: Shape, n: int) -> str:
    size, dilations = catalogue_size(incoming), dilations_for(incoming[1])
    return f"RocketFeatures($n, catalogue={size}, dilations={dilations})"


def _filters_text(incoming: Shape, n: int) -> str:
    return f"rocket_features($x, $layer, dilations={dilations_for(incoming[1])})"


_KEPT: dict[str, Any] = {
    "weights": lambda _, n: {"kept": Tensor((n,)), "levels": Tensor((n,))},
    "torch_helpers": TORCH_HELPERS,
    "numpy_helpers": NUMPY_HELPERS,
}
ROCKET_FEATURES = define(
    "rocket_features",
    "`n` pruned features of a signal. Each counts the samples "
    "at which one of MiniRocket's filters, at some dilation, is above a level",
    (Parameter("n"),),
    _filters_shape,
    flops=_filters_flops,
    layer=_filters_layer,
    numpy=_filters_text,
    scratch=lambda incoming, n: (n + 9 * _rows(incoming)) * incoming[1],
    from_inputs=_drawn_filters,
    **_KEPT,
)
STUMPS = define(
    "stumps",
    "`n` pruned features of a vector. Each is 1 where one of its "
    "values is above a level, and else 0",
    (Parameter("n"),),
    _stumps_shape,
    flops=lambda _, n: 4 * n,
    layer="Stumps($n, catalogue=$in_channels)",
    numpy="stumps($x, $layer)",
    from_inputs=_drawn_stumps,
    **_KEPT,
)
PRUNABLE = frozenset({ROCKET_FEATURES, STUMPS})
